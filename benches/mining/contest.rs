//! Runs the programs in turn on one file, and keeps each one's fastest run.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use serde::Deserialize;

use crate::process::{self, Run, Stages};
use crate::workload::{Workload, Written};
use crate::{Args, Result, answers, peer, reference};

pub struct Contest<'a> {
    pub args: &'a Args,
    pub folder: &'a Path,
}

pub struct Outcome {
    pub megabytes: f64,
    pub ours: Run,
    pub peer: Option<Run>,
    /// `None` on a system without `wc`.
    pub wc: Option<f64>,
    /// How the answers were checked.
    pub check: String,
}

impl Contest<'_> {
    /// Where [`Self::mine`] leaves its invariants.
    pub fn report(&self) -> PathBuf {
        self.folder.join("report.json")
    }

    /// One run of `mangrove mine -t paper`.
    pub fn mine(&self, trace: &Path, options: &[&str]) -> Result<Run> {
        let mut command = Command::new(&self.args.mangrove);
        command.arg("mine").arg(trace).args(["-t", "paper"]).args(options);
        self.with_stages(command)
    }

    /// One run of a `mine` command, which is asked for the times of its stages.
    pub fn with_stages(&self, mut command: Command) -> Result<Run> {
        #[derive(Deserialize)]
        struct Report {
            stats: Stats,
        }
        #[derive(Deserialize)]
        struct Stats {
            seconds: Seconds,
        }
        #[derive(Deserialize)]
        struct Seconds {
            read: f64,
            scan: f64,
            total: f64,
        }
        command.args(["--format", "json", "--stats"]);
        let run = process::measure(&command, &self.report())?;
        let report: Report = serde_json::from_slice(&std::fs::read(self.report())?)?;
        let Seconds { read, scan, total } = report.stats.seconds;
        Ok(Run { stages: Stages { read, mine: total - read, scan }, ..run })
    }

    pub fn mine_all(&self, trace: &Written) -> Result<Run> {
        self.mine(&trace.path, &["--keep", "all"])
    }

    /// Repeats `round`, which runs each program once, so that a slow spell falls on all alike.
    pub fn fastest<R: AsMut<[Run]>>(&self, mut round: impl FnMut(usize) -> Result<R>) -> Result<R> {
        let mut best = round(0)?;
        for number in 1..self.args.runs.get() {
            for (best, run) in best.as_mut().iter_mut().zip(round(number)?.as_mut()) {
                if run.seconds < best.seconds {
                    *best = *run;
                }
            }
        }
        Ok(best)
    }

    /// Mangrove, the peer where it can take the workload, and `wc -l`.
    pub fn hold(&self, workload: &Workload) -> Result<Outcome> {
        let trace = workload.write(self.folder)?;
        let peer = self.args.peer.as_deref().filter(|_| trace.largest.len() <= peer::MAX_SIGNALS);
        let (theirs, log) = (self.folder.join("peer.txt"), self.folder.join("wc.txt"));
        let count_lines = || process::measure(Command::new("wc").arg("-l").arg(&trace.path), &log);
        let runs = self.fastest(|round| {
            let answers = (round == 0).then_some(theirs.as_path());
            let mut runs = vec![self.mine_all(&trace)?];
            runs.extend(peer.map(|peer| peer::run(peer, &trace, answers)).transpose()?);
            runs.extend(cfg!(unix).then(count_lines).transpose()?);
            Ok(runs)
        })?;
        let (ours, peer) = (runs[0], peer.map(|_| runs[1]));
        let wc = cfg!(unix).then(|| runs[runs.len() - 1].seconds);
        let found = answers::from_json(&self.report())?;
        let mut check = format!("{} invariants", found.len());
        if peer.is_some() {
            check += &format!(
                "; the peer agrees on the {} where it is exact",
                peer::check(&found, &theirs, &trace)?
            );
        }
        Ok(Outcome { megabytes: trace.megabytes, ours, peer, wc, check })
    }

    /// Checks and times Mangrove against the scalar reference, on the start of a workload.
    pub fn against_reference(&self, workload: &Workload) -> Result<String> {
        let instants = workload.instants.min(reference::PREFIX);
        let trace = workload.with_instants(instants).write(self.folder)?;
        let ours = self.mine_all(&trace)?.seconds;
        let started = Instant::now();
        let expected = reference::mine(&trace)?;
        let seconds = started.elapsed().as_secs_f64();
        let count = answers::agree(&answers::from_json(&self.report())?, &expected, "the reference")?;
        Ok(format!(
            "on the first {instants} instants the scalar reference finds the same {count} invariants \
             in {seconds:.2} s, {:.1} times as long",
            seconds / ours
        ))
    }

    pub fn wellen(&self, dump: &Path) -> Result<Run> {
        let mut command = Command::new(std::env::current_exe()?);
        process::measure(command.arg("wellen").arg(dump), &self.folder.join("wellen.txt"))
    }
}

/// The other end of [`Contest::wellen`].
pub fn load_with_wellen(dump: &Path) -> Result<()> {
    let waveform = Box::leak(Box::new(wellen::simple::read(dump)?));
    waveform.load_signals_multi_threaded(&Vec::from_iter(waveform.hierarchy().signals()));
    Ok(())
}
