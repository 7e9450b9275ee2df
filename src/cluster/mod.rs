//! Runs a command's rounds on a Slurm cluster.
//!
//! The process that the user started is the *coordinator*. It submits an array of *tasks*, each of which runs
//! the very same command. At each [round](crate::round) the tasks work out the answers of their *shares* of
//! the traces, the coordinator adds those up, and all go on from its total. They talk through files in a
//! [folder](folder) that all nodes see. A task that starts late, or again, catches up by reading the totals so
//! far, and so does a coordinator that resumes.

mod coordinator;
mod folder;
mod options;
mod slurm;
mod task;

pub use options::{ClusterOptions, Invocation};

use std::time::{Duration, Instant};

/// Waits between looks at the folder: briefly at first, and then for a tenth of the time so far.
struct Patience(Instant);

impl Patience {
    fn new() -> Self {
        Self(Instant::now())
    }

    fn waited(&self) -> Duration {
        self.0.elapsed()
    }

    fn pause(&self) {
        std::thread::sleep((self.waited() / 10).clamp(Duration::from_millis(5), Duration::from_secs(1)));
    }
}
