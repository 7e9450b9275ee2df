//! How long work tells a watcher where it is. The library itself never prints.

use std::fmt;
use std::sync::Arc;

use crate::error::{Result, bail};

/// Hears how a job goes, from any thread, and may stop it. By default messages go to the `tracing` log.
pub trait Watcher: Send + Sync {
    /// A stage of `total` steps starts; `None` when the total is not known.
    fn begin(&self, _stage: &str, _total: Option<u64>) {}

    /// So many more steps are done.
    fn advance(&self, _steps: u64) {}

    /// Something went wrong, and the work goes on.
    fn warn(&self, message: &str) {
        tracing::warn!("{message}");
    }

    /// Other options may serve better.
    fn hint(&self, message: &str) {
        tracing::info!("{message}");
    }

    /// The job made a choice, such as that of `--clock auto`.
    fn note(&self, message: &str) {
        tracing::info!("{message}");
    }

    /// Once this is true, the job ends with an error after the step that it is at.
    fn wants_to_stop(&self) -> bool {
        false
    }
}

/// A handle on the watcher, if there is one.
#[derive(Clone, Default)]
pub struct Progress(Option<Arc<dyn Watcher>>);

impl Progress {
    pub fn to(watcher: Arc<dyn Watcher>) -> Self {
        Self(Some(watcher))
    }

    pub fn begin(&self, stage: &str, total: Option<u64>) {
        self.watcher().begin(stage, total);
    }

    pub fn advance(&self, steps: u64) {
        self.watcher().advance(steps);
    }

    /// For work within a step of the current stage. The watcher hears that it goes on, and nothing of its stages.
    pub fn within_step(&self) -> Self {
        Self::to(Arc::new(WithinStep(self.clone())))
    }

    pub fn warn(&self, message: &str) {
        self.watcher().warn(message);
    }

    pub fn hint(&self, message: &str) {
        self.watcher().hint(message);
    }

    pub fn note(&self, message: &str) {
        self.watcher().note(message);
    }

    /// An error if the watcher wants the job to stop. Long work asks this between its steps.
    pub fn go_on(&self) -> Result<()> {
        if self.watcher().wants_to_stop() {
            bail!("the job was stopped");
        }
        Ok(())
    }

    fn watcher(&self) -> &dyn Watcher {
        self.0.as_deref().unwrap_or(&Unwatched)
    }
}

struct Unwatched;

impl Watcher for Unwatched {}

struct WithinStep(Progress);

impl Watcher for WithinStep {
    fn begin(&self, _: &str, _: Option<u64>) {
        self.0.advance(0);
    }

    fn advance(&self, _: u64) {
        self.0.advance(0);
    }

    fn warn(&self, message: &str) {
        self.0.warn(message);
    }

    fn wants_to_stop(&self) -> bool {
        self.0.watcher().wants_to_stop()
    }
}

impl fmt::Debug for Progress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Progress").field(&self.0.is_some()).finish()
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Mutex;

    use super::*;

    #[derive(Default)]
    struct Log(Mutex<Vec<String>>);

    impl Watcher for Log {
        fn begin(&self, stage: &str, _: Option<u64>) {
            self.0.lock().unwrap().push(stage.to_owned());
        }

        fn advance(&self, steps: u64) {
            self.0.lock().unwrap().push(steps.to_string());
        }
    }

    #[test]
    fn work_within_a_step_leaves_the_stage_as_it_is() {
        let log = Arc::new(Log::default());
        let progress = Progress::to(log.clone());
        progress.begin("weighing", Some(10));
        progress.within_step().begin("reading", Some(500));
        progress.within_step().advance(500);
        progress.advance(1);
        assert_eq!(*log.0.lock().unwrap(), ["weighing", "0", "0", "1"]);
    }
}
