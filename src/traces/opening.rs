//! The first round, which reads each file for its signals.

use std::borrow::Cow;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::Traces;
use super::file::{File, Shelf, stamp};
use super::warnings::Warnings;
use crate::error::Result;
use crate::round::Merge;
use crate::schema::{Points, Schema};
use crate::trace::Trace;

/// What one file shows.
#[derive(Serialize, Deserialize)]
struct Opened {
    file: File,
    names: Names,
    warnings: Vec<String>,
    parsed_on_gpu: bool,
}

#[derive(Default, Serialize, Deserialize)]
struct AllOpened {
    files: Vec<File>,
    names: Option<Names>,
    warnings: Warnings,
    parsed_on_gpu: bool,
}

/// `TOP` stays in the names only if every trace has it, which is not known until the last is read.
#[derive(Serialize, Deserialize)]
struct Names {
    with_top: Option<Points>,
    without_top: Points,
}

impl Names {
    fn of(traces: &[Trace], is_only_file: bool) -> Self {
        let with_top =
            traces.iter().all(Trace::is_inside_top).then(|| Points::of(traces.iter().map(Cow::Borrowed)));
        let is_settled = is_only_file && with_top.is_some();
        Self {
            with_top,
            without_top: Points::of(traces.iter().filter(|_| !is_settled).map(Trace::without_top)),
        }
    }
}

impl Merge for Names {
    fn merge(&mut self, other: Self) {
        match (&mut self.with_top, other.with_top) {
            (Some(own), Some(more)) => own.merge(more),
            (own, _) => *own = None,
        }
        self.without_top.merge(other.without_top);
    }
}

impl Traces<'_> {
    /// Gives a schema for each program point, in the order of the files.
    pub(super) fn read_schemas(&mut self) -> Result<Vec<Schema>> {
        let inputs = &self.given;
        let mut shelf = Shelf::new(self.job.store.clone());
        let mut held = Vec::new();
        // One file shows how much of it is read, and several show how many are.
        let progress = &self.job.progress;
        progress.begin("reading", Some(inputs.len() as u64));
        let of_file = if inputs.len() == 1 { progress.clone() } else { progress.within_step() };
        let open = |position: usize| {
            progress.go_on()?;
            let input = &inputs[position];
            let store = shelf.store_for(input);
            let reading = self.read(input, &store, &of_file)?;
            progress.advance(1);
            let names = Names::of(&reading.traces, inputs.len() == 1);
            let mut file = shelf.file(input, position, reading.traces, store);
            held.extend(file.held.take().map(|content| (position, content)));
            Ok(Some(Opened { file, names, warnings: reading.warnings, parsed_on_gpu: reading.parsed_on_gpu }))
        };
        let take = |all: &mut AllOpened, position: usize, opened: Opened| {
            all.files.push(opened.file);
            all.names.merge(Some(opened.names));
            all.warnings.add(inputs[position].name(), opened.warnings);
            all.parsed_on_gpu |= opened.parsed_on_gpu;
            Ok(())
        };
        let stamps = inputs.iter().map(|input| (input.name(), stamp(input))).collect_vec();
        let all = self.job.round(0..inputs.len()).asking(stamps).fold(AllOpened::default(), open, take)?;

        self.files = all.files;
        held.into_iter().for_each(|(position, content)| self.files[position].held = Some(content));
        self.warnings = all.warnings.finish();
        self.parsed_on_gpu = all.parsed_on_gpu;
        let Some(Names { with_top, without_top }) = all.names else { return Ok(Vec::new()) };
        self.drops_top = with_top.is_none();
        with_top.unwrap_or(without_top).schemas(&self.wanted.kinds)
    }
}
