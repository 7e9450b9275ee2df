//! What a run of the miner took.

use serde::Serialize;

use crate::infer::Tally;

#[derive(Clone, Debug, Default, Serialize)]
pub struct Stats {
    pub engine: &'static str,
    pub parser: &'static str,
    pub adapter: Option<String>,
    pub candidates: u64,
    pub scanned: u64,
    pub scanned_on_gpu: u64,
    pub seconds: Seconds,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Seconds {
    pub read: f64,
    pub infer: f64,
    pub scan: f64,
    /// Weighing, and choosing what to keep.
    pub reduce: f64,
    pub total: f64,
}

impl Stats {
    pub(super) fn add(&mut self, tally: Tally) {
        self.scanned += tally.scanned;
        self.scanned_on_gpu += tally.on_gpu;
        self.seconds.scan += tally.seconds;
    }
}
