//! Takes steps of searches for guards on the device.
//!
//! One search asks for a few steps and cannot go on without them, which is far too little for a dispatch. So the
//! searches run on many more threads than there are cores, and each dispatch takes the steps of all that wait.

use std::sync::{Condvar, Mutex, OnceLock, PoisonError};

use foldhash::HashMap;
use itertools::Itertools;
use rayon::{ThreadPool, ThreadPoolBuilder};

use super::device::{Device, Kernel, Stop};
use super::planted::PlantedSteps;
use crate::engine::bulk::keys::{self, Gain};
use crate::engine::bulk::{Ranker, Rows, Shortlist, Step};
use crate::error::{Error, Result};
use crate::gpu::{Buffer, Pending, Recording};

/// With a beam of four each, enough to give every multiprocessor of a large card a workgroup.
const SEARCHES: usize = 96;
const NO_THREADS: Stop = Stop::Unfit("its threads cannot be started");
pub const SHORTLIST_WORDS: usize = Shortlist::FLAWLESS + Shortlist::PROMISING;

#[derive(Default)]
pub struct Ranking {
    kernel: OnceLock<Result<Kernel>>,
    threads: OnceLock<Result<ThreadPool>>,
}

/// Steps as the words that `ranking.wgsl` reads.
pub struct Steps {
    pub steps: Vec<[u32; 8]>,
    pub instants: Vec<u32>,
    pub masks: Vec<u64>,
}

impl Steps {
    pub fn new(rows: &Rows) -> Self {
        Self { steps: Vec::new(), instants: Vec::new(), masks: rows.always_known.clone() }
    }

    pub fn push(&mut self, step: &Step<'_>) {
        if !self.masks.ends_with(step.allowed) {
            self.masks.extend_from_slice(step.allowed);
        }
        let quads = step.allowed.len() as u32 / 2;
        let allowed = self.masks.len() as u32 / 2 - quads;
        let wanted = self.instants.len() as u32;
        let fails = wanted + step.wanted.len() as u32;
        self.instants.extend_from_slice(&step.wanted);
        self.instants.extend_from_slice(&step.fails);
        let [of_wanted, of_fails, before] = step
            .weights
            .map_or([0; 3], |weights| [weights.wanted, weights.fails, Gain::new(step, weights).before]);
        self.steps.push([
            wanted,
            fails,
            self.instants.len() as u32,
            allowed,
            of_wanted,
            of_fails,
            before,
            quads,
        ]);
    }
}

/// Conditions on the device.
struct ResidentConditions<'a> {
    device: &'a Device,
    kernel: &'a Kernel,
    rows: Buffer,
}

/// Gathers the steps of many threads. Whichever finds the device idle dispatches for all.
struct Gatherer<'a> {
    resident: ResidentConditions<'a>,
    rows: &'a Rows,
    queue: Mutex<Queue>,
    answered: Condvar,
}

struct Queue {
    /// Steps are numbered as they come. These are the latest, and end before `next`.
    waiting: Steps,
    next: usize,
    is_running: bool,
    shortlists: HashMap<usize, Shortlist>,
    stop: Option<Stop>,
}

impl Ranking {
    pub fn with_ranker(
        &self,
        device: &Device,
        rows: &Rows,
        work: &mut (dyn FnMut(&dyn Ranker) + Send),
    ) -> Result<(), Stop> {
        let kernel = self.kernel.get_or_init(|| device.compile(device.kernels.ranking()));
        let kernel = kernel.as_ref().map_err(Clone::clone)?;
        let start_threads = || ThreadPoolBuilder::new().num_threads(SEARCHES).build().map_err(Error::new);
        let threads = self.threads.get_or_init(start_threads).as_ref();
        let threads = threads.map_err(|_| NO_THREADS)?;

        let planted = (!kernel.is_trusted()).then(PlantedSteps::new);
        let start_trial = |planted: &PlantedSteps| {
            let mut steps = Steps::new(&planted.rows);
            planted.steps().iter().for_each(|step| steps.push(step));
            ResidentConditions { device, kernel, rows: device.upload(&planted.rows.bits)? }.start(&steps)
        };
        let trial = planted.as_ref().map(start_trial).transpose()?;
        let resident = ResidentConditions { device, kernel, rows: device.upload(&rows.bits)? };
        // The host follows what a shortlist says, so none is taken from a kernel that is not yet trusted.
        if let Some((planted, trial)) = planted.zip(trial) {
            device.judge(&[kernel], finish(trial)? == planted.rows.shortlists(&planted.steps()))?;
        }

        let waiting = Steps::new(rows);
        let queue = Queue { waiting, next: 0, is_running: false, shortlists: HashMap::default(), stop: None };
        let gatherer = Gatherer { resident, rows, queue: queue.into(), answered: Condvar::new() };
        // A worker of the job's pool that waits for another pool takes up more of its own pool's work meanwhile,
        // and would hold the conditions of every instance at once. One that waits for a plain thread does not.
        std::thread::scope(|scope| {
            let searching =
                std::thread::Builder::new().spawn_scoped(scope, || threads.install(|| work(&gatherer)));
            searching.map(drop).map_err(|_| NO_THREADS)
        })?;
        gatherer.queue.into_inner().unwrap_or_else(PoisonError::into_inner).stop.map_or(Ok(()), Err)
    }
}

impl ResidentConditions<'_> {
    fn start(&self, steps: &Steps) -> Result<Pending, Stop> {
        let device = self.device;
        let words = steps.steps.len() * SHORTLIST_WORDS;
        let shortlists = device.zeros(words)?;
        let buffers = [
            ("rows", &self.rows),
            ("steps", &device.upload(&steps.steps)?),
            ("instants", &device.upload(&steps.instants)?),
            ("masks", &device.upload(&steps.masks)?),
            ("shortlists", &shortlists),
        ];
        let mut recording = Recording::default();
        recording.dispatch(&self.kernel.pipeline, &buffers, [steps.steps.len() as u32, 1, 1]);
        recording.read(&shortlists, 0..4 * words as u64);
        device.submit(recording)
    }
}

fn finish(pending: Pending) -> Result<Vec<Shortlist>> {
    let conditions =
        |keys: &[u32]| keys.iter().copied().take_while(|&key| key != 0).map(keys::condition).collect();
    let shortlist = |words: &[u32]| {
        let (flawless, promising) = words.split_at(Shortlist::FLAWLESS);
        Shortlist { flawless: conditions(flawless), promising: conditions(promising) }
    };
    Ok(pending.wait()?[0].chunks(SHORTLIST_WORDS).map(shortlist).collect())
}

impl Ranker for Gatherer<'_> {
    /// After a fault all shortlists are empty, which soon ends the searches.
    fn shortlists(&self, steps: &[Step<'_>]) -> Vec<Shortlist> {
        let lock = || self.queue.lock().unwrap_or_else(PoisonError::into_inner);
        let mut queue = lock();
        let own = queue.next..queue.next + steps.len();
        steps.iter().for_each(|step| queue.waiting.push(step));
        queue.next = own.end;

        while !steps.is_empty() && queue.stop.is_none() && !queue.shortlists.contains_key(&own.start) {
            if queue.is_running {
                queue = self.answered.wait(queue).unwrap_or_else(PoisonError::into_inner);
                continue;
            }
            let batch = std::mem::replace(&mut queue.waiting, Steps::new(self.rows));
            let first = queue.next - batch.steps.len();
            queue.is_running = true;
            drop(queue);
            let found = self.resident.start(&batch).and_then(|pending| Ok(finish(pending)?));
            queue = lock();
            queue.is_running = false;
            match found {
                Ok(found) => queue.shortlists.extend((first..).zip(found)),
                Err(stop) => queue.stop = Some(stop),
            }
            self.answered.notify_all();
        }

        let found = own.map(|number| queue.shortlists.remove(&number).unwrap_or_default()).collect_vec();
        let is_allowed = |(shortlist, step): (&Shortlist, &Step<'_>)| {
            let mut ids = shortlist.flawless.iter().chain(&shortlist.promising);
            ids.all(|&id| id < 64 * step.allowed.len() && crate::bits::get(step.allowed, id))
        };
        if !found.iter().zip(steps).all(is_allowed) {
            queue.stop = Some(self.resident.device.distrust("named a condition that does not exist").into());
            return vec![Shortlist::default(); steps.len()];
        }
        found
    }
}
