//! The part of the coordinator: to ask, to keep the tasks alive, and to add up what they answer.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fs::File;
use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use itertools::Itertools;

use super::Patience;
use super::folder::{Folder, Plan, RoundFolder, RoundNames};
use super::slurm::{self, Jobs};
use crate::error::{Result, bail};
use crate::job::Pace;
use crate::progress::Progress;
use crate::round::{Cluster, Exchange};

/// The times that one task may end within one round, before the run does.
const TRIES: usize = 3;
/// How often Slurm is asked after the tasks: at first, and at least. Its controller serves many users.
const ROLL_CALL: (Duration, Duration) = (Duration::from_secs(1), Duration::from_secs(30));
/// For how long it may give no answer.
const OUTAGE: Duration = Duration::from_secs(10 * 60);
/// How often a log hears of a round that goes on.
const REPORT: Duration = Duration::from_secs(60);
/// The last lines of a failed task's log that the error shows.
const LOG_LINES: usize = 8;

pub struct Request<'a> {
    pub folder: &'a Path,
    /// What each task runs, and a hash of it with the files that it names.
    pub command_line: Vec<OsString>,
    pub command: u64,
    pub tasks: usize,
    pub pace: Pace,
    pub sbatch_options: Vec<String>,
    pub progress: Progress,
}

pub struct Coordinator {
    folder: Folder,
    _lock: File,
    plan: Plan,
    jobs: Jobs,
    command_line: Vec<OsString>,
    sbatch_options: Vec<String>,
    progress: Progress,
    state: Mutex<State>,
}

struct State {
    names: RoundNames,
    /// The rounds so far.
    asked: BTreeSet<String>,
    /// Each task's latest name in Slurm. Empty until a round needs the tasks.
    tasks: BTreeMap<usize, String>,
    started: Instant,
    /// When Slurm was last asked after them, and last answered.
    roll_call: [Instant; 2],
    reported: Instant,
    /// The bytes of all answers and of all totals.
    moved: [u64; 2],
}

impl Coordinator {
    pub fn new(request: Request<'_>) -> Result<Self> {
        let Request { folder, command_line, command, tasks, pace, sbatch_options, progress } = request;
        slurm::require()?;
        let folder = Folder::create(folder)?;
        // The same pace gives the same rounds, so that the totals of an earlier run can be used.
        let earlier = folder.plan().ok().filter(|plan| plan.command == command);
        let plan = Plan { command, pace: earlier.map_or(pace, |plan| plan.pace), shares: tasks };
        let lock = folder.lock()?;
        folder.start(&plan)?;
        let jobs = Jobs::of(folder.path());
        // A coordinator that was killed has left its tasks.
        jobs.cancel()?;

        let now = Instant::now();
        let state = Mutex::new(State {
            names: RoundNames::new(&plan),
            asked: BTreeSet::new(),
            tasks: BTreeMap::new(),
            started: now,
            roll_call: [now; 2],
            reported: now,
            moved: [0; 2],
        });
        Ok(Self { folder, _lock: lock, plan, jobs, command_line, sbatch_options, progress, state })
    }

    pub fn pace(&self) -> Pace {
        self.plan.pace
    }

    /// Ends the tasks. The folder stays, for a second run to resume from.
    pub fn cancel(&self) {
        if let Err(cause) = self.jobs.cancel() {
            self.progress.note(&format!("the tasks may still be running: {cause}"));
        }
    }

    /// After a run that succeeded.
    pub fn finish(&self) {
        let state = self.state();
        let [answers, totals] = state.moved;
        tracing::info!(
            "{} rounds moved {answers} bytes of answers and {totals} of totals",
            state.names.count
        );
        self.cancel();
        self.folder.remove();
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn start_tasks(&self, state: &mut State) -> Result<()> {
        // They would take the rounds of another run for this one's.
        for name in self.folder.round_names()?.difference(&state.asked) {
            self.folder.round(name, &self.plan).remove()?;
        }
        if state.names.count > 1 {
            self.progress.note(&format!("resuming at round {}", state.names.count));
        }
        let job = self.submit(state, &(0..self.plan.shares).collect_vec())?;
        let logs = self.folder.path().join("logs");
        self.progress.note(&format!(
            "submitted job {job}, an array of {}; its logs are in {}",
            self.plan.shares,
            logs.display()
        ));
        Ok(())
    }

    fn submit(&self, state: &mut State, tasks: &[usize]) -> Result<String> {
        let job = self.jobs.submit(tasks, &self.sbatch_options, &self.command_line)?;
        state.tasks.extend(tasks.iter().map(|&task| (task, format!("{job}_{task}"))));
        Ok(job)
    }

    fn await_answers(&self, state: &mut State, round: &RoundFolder, wanted: &BTreeSet<usize>) -> Result<()> {
        self.progress.begin(&format!("round {}", state.names.count), Some(wanted.len() as u64));
        let patience = Patience::new();
        let mut endings = vec![0; self.plan.shares];
        let mut done = 0;
        loop {
            self.progress.go_on()?;
            let answered = round.answered()?.intersection(wanted).count();
            self.progress.advance(answered.saturating_sub(done) as u64);
            done = answered;
            if done == wanted.len() {
                return Ok(());
            }
            if state.reported.elapsed() > REPORT {
                state.reported = Instant::now();
                let running = self.folder.present_tasks()?.len();
                let (number, of) = (state.names.count, wanted.len());
                self.progress.note(&format!(
                    "round {number}: {done} of {of} shares are done; tasks running: {running}"
                ));
            }
            if state.roll_call[0].elapsed() > (state.started.elapsed() / 10).clamp(ROLL_CALL.0, ROLL_CALL.1) {
                self.replace_ended_tasks(state, round, &mut endings)?;
            }
            patience.pause();
        }
    }

    /// `endings` counts how often each task has ended in this round.
    fn replace_ended_tasks(
        &self,
        state: &mut State,
        round: &RoundFolder,
        endings: &mut [usize],
    ) -> Result<()> {
        state.roll_call[0] = Instant::now();
        let live = match self.jobs.live() {
            Ok(live) => live,
            Err(_) if state.roll_call[1].elapsed() < OUTAGE => return Ok(()),
            Err(cause) => return Err(cause),
        };
        state.roll_call[1] = Instant::now();

        let mut ended = Vec::new();
        for (&task, name) in state.tasks.iter().filter(|(_, name)| !live.contains(*name)) {
            let log = self.jobs.log(name);
            endings[task] += 1;
            if endings[task] == TRIES {
                bail!(
                    "task {name} failed, on the last of {TRIES} tries; the same command resumes from here\n{}",
                    ending_of(&log)
                );
            }
            self.progress
                .note(&format!("task {name} ended early, and is tried again; its log is {}", log.display()));
            self.folder.set_present(task, false)?;
            round.release_claims_of(task)?;
            ended.push(task);
        }
        if !ended.is_empty() {
            self.submit(state, &ended)?;
        }
        Ok(())
    }
}

impl Cluster for Coordinator {
    fn run(&self, question: u64, traces: &[usize], exchange: &mut dyn Exchange) -> Result<()> {
        let state = &mut *self.state();
        let name = state.names.next(question);
        let round = self.folder.round(&name, &self.plan);
        state.asked.insert(name);
        if let Some(total) = round.total()? {
            return exchange.set_total(&total);
        }
        round.open()?;
        if state.tasks.is_empty() {
            self.start_tasks(state)?;
        }

        let share_of = |trace: usize| trace % self.plan.shares;
        let counts = traces.iter().copied().counts_by(share_of);
        self.await_answers(state, &round, &counts.keys().copied().collect())?;

        let mut extents = BTreeMap::new();
        for (share, count) in counts {
            extents.insert(share, round.extents(share, count)?.into_iter());
        }
        for &trace in traces {
            let share = share_of(trace);
            let Some(extent) = extents.get_mut(&share).and_then(Iterator::next) else {
                bail!("share {share} of round {} lacks an answer", state.names.count);
            };
            state.moved[0] += extent.length;
            if let Err(cause) = exchange.take(trace, &round.read_answer(share, extent)?) {
                round.forget_answers(share)?;
                return Err(cause);
            }
        }
        let total = exchange.total()?;
        state.moved[1] += total.len() as u64;
        round.close(&total)
    }
}

fn ending_of(log: &Path) -> String {
    match std::fs::read(log) {
        Ok(bytes) => {
            let text = String::from_utf8_lossy(&bytes);
            let lines = text.lines().tail(LOG_LINES).map(|line| format!("\n  {line}"));
            format!("its log, {}, ends:{}", log.display(), lines.format(""))
        }
        Err(_) => format!("it left no log at {}; do the nodes see that folder?", log.display()),
    }
}
