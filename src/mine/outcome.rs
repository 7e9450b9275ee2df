//! What a run of the miner gives.

use serde::Serialize;

use super::Keep;
use crate::invariant::Invariants;
use crate::job::Input;
use crate::trace::{ColumnId, Table};
use crate::view::Recording;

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
    /// Choosing what to keep.
    pub reduce: f64,
    pub total: f64,
}

/// What was mined from one recording.
pub struct Section<'a> {
    pub recording: &'a Recording,
    /// The instants that `--reset` and `--when` leave.
    pub instants: u64,
    /// For each signal, whether it is unknown at any of those instants.
    pub has_unknowns: Vec<bool>,
    pub invariants: Invariants,
    /// How many minimal invariants `likely` left out.
    pub left_out: usize,
}

impl<'a> Section<'a> {
    pub(super) fn new(
        recording: &'a Recording,
        table: &Table,
        invariants: Invariants,
        left_out: usize,
    ) -> Self {
        let has_unknowns = (0..recording.signals.len() as ColumnId)
            .map(|signal| table.chunks(signal).any(|chunk| chunk.mask().is_some()));
        Self {
            recording,
            instants: table.instants(),
            has_unknowns: has_unknowns.collect(),
            invariants,
            left_out,
        }
    }
}

pub struct Mined<'a> {
    pub input: &'a Input,
    pub keep: Keep,
    pub sections: Vec<Section<'a>>,
    pub stats: Stats,
}
