//! Evaluates subjects over short ranges of one trace.
//!
//! Instants are numbered as they were recorded, with those that `--reset` and `--when` drop. A set of them has a
//! bit for each instant of the range that was asked for.

use std::ops::Range;
use std::sync::Arc;

use foldhash::HashMap;
use itertools::Itertools;

use super::subject::Subject;
use crate::bits;
use crate::derive::{Columns, Truth, View};
use crate::engine::cpu::Machine;
use crate::error::Result;
use crate::schema::{Formula, Source};
use crate::trace::{Column, ColumnId, Table};
use crate::value::Kind;

pub struct Probe<'v> {
    view: &'v View,
    columns: Columns,
    table: Table,
    /// Thousands of subjects ask for the same few signals over the same range, so answers are kept.
    cuts: HashMap<(ColumnId, Range<u64>), Arc<Column>>,
    changes: HashMap<(ColumnId, Range<u64>), Arc<[u64]>>,
    kept: HashMap<Range<u64>, Vec<u64>>,
}

impl<'v> Probe<'v> {
    /// It can be asked about these subjects only, and about ranges that are in the trace and not empty.
    pub fn new<'s>(view: &'v View, subjects: impl Iterator<Item = &'s Subject>) -> Result<Self> {
        let mut columns = Columns::default();
        subjects.flat_map(Subject::sources).for_each(|source| _ = columns.add(source));
        let table = view.table_of_all(&columns.sources)?;
        Ok(Self {
            view,
            columns,
            table,
            cuts: HashMap::default(),
            changes: HashMap::default(),
            kept: HashMap::default(),
        })
    }

    pub fn instants(&self) -> u64 {
        self.view.recorded().instants()
    }

    /// Frees what was kept of the ranges so far.
    pub fn move_on(&mut self) {
        self.cuts.clear();
        self.changes.clear();
        self.kept.clear();
    }

    pub fn kind(&self, source: &Source) -> Kind {
        self.table.kinds[self.columns.of(source) as usize]
    }

    pub fn column(&mut self, source: &Source, range: &Range<u64>) -> Result<Arc<Column>> {
        let key = (self.columns.of(source), range.clone());
        if let Some(cut) = self.cuts.get(&key) {
            return Ok(cut.clone());
        }
        let cut = Arc::new(self.table.stretches(key.0, std::slice::from_ref(range))?);
        self.cuts.insert(key, cut.clone());
        Ok(cut)
    }

    /// The instants at which the source has another value than at the one before.
    pub fn changes(&mut self, source: &Source, range: &Range<u64>) -> Result<Arc<[u64]>> {
        let key = (self.columns.of(source), range.clone());
        if let Some(changes) = self.changes.get(&key) {
            return Ok(changes.clone());
        }
        let mut changes = self.column(source, range)?.changes();
        bits::clear(&mut changes, 0);
        Ok(self.changes.entry(key).or_insert(changes.into()).clone())
    }

    /// The formula has no value at an instant that is dropped.
    pub fn truth(&mut self, formula: &Formula, range: &Range<u64>) -> Result<Truth> {
        let kinds = formula.sources.iter().map(|source| self.kind(source)).collect_vec();
        let columns: Vec<_> =
            formula.sources.iter().map(|source| self.column(source, range)).try_collect()?;
        let mut truth = Truth::on_tile(&mut Machine::over(&kinds, &columns, length(range)), formula);

        let is_kept = |instant: u64| self.view.dropped_by(instant).is_none();
        let kept =
            self.kept.entry(range.clone()).or_insert_with(|| bits::collect(range.clone().map(is_kept)));
        bits::retain(&mut truth.yes, kept);
        bits::retain(&mut truth.no, kept);
        Ok(truth)
    }

    /// The instants at which some member has a value, true or false.
    pub fn tests(&mut self, subject: &Subject, range: &Range<u64>) -> Result<Vec<u64>> {
        let mut tests = vec![0; bits::words(length(range))];
        for member in &subject.members {
            let truth = self.truth(member, range)?;
            bits::include(&mut tests, &truth.yes);
            bits::include(&mut tests, &truth.no);
        }
        Ok(tests)
    }

    /// The instants at which some member is false.
    pub fn failures(&mut self, subject: &Subject, range: &Range<u64>) -> Result<Vec<u64>> {
        let mut failures = vec![0; bits::words(length(range))];
        for member in &subject.members {
            bits::include(&mut failures, &self.truth(member, range)?.no);
        }
        Ok(failures)
    }

    /// The tests at which `guard`, the subject's own, is true.
    pub fn guarded_tests(
        &mut self,
        subject: &Subject,
        guard: &Formula,
        range: &Range<u64>,
    ) -> Result<Vec<u64>> {
        let mut tests = self.truth(guard, range)?.yes;
        if bits::first(&tests).is_some() {
            bits::retain(&mut tests, &self.tests(subject, range)?);
        }
        Ok(tests)
    }
}

pub fn length(range: &Range<u64>) -> usize {
    (range.end - range.start) as usize
}
