//! How long work tells a watcher where it is. The library itself never prints.

use std::fmt;
use std::sync::Arc;

/// Receives the progress of one stage after another, from any thread.
pub trait Watcher: Send + Sync {
    /// A stage of `total` steps starts; `None` when the total is not known.
    fn begin(&self, stage: &str, total: Option<u64>);
    /// `steps` more are done.
    fn advance(&self, steps: u64);
    /// Something went wrong, and the work goes on.
    fn warn(&self, message: &str) {
        tracing::warn!("{message}");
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
        if let Some(watcher) = &self.0 {
            watcher.begin(stage, total);
        }
    }

    pub fn advance(&self, steps: u64) {
        if let Some(watcher) = &self.0 {
            watcher.advance(steps);
        }
    }

    pub fn warn(&self, message: &str) {
        match &self.0 {
            Some(watcher) => watcher.warn(message),
            None => tracing::warn!("{message}"),
        }
    }
}

impl fmt::Debug for Progress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Progress").field(&self.0.is_some()).finish()
    }
}
