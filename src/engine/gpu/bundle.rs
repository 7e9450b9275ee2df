//! Groups a kernel's candidates into entries, and entries into bundles that share their columns.

use std::collections::VecDeque;
use std::ops::Range;

use itertools::Itertools;
use rayon::prelude::*;
use smallvec::SmallVec;

use super::plan::{Member, Work};
use crate::binding::Batch;
use crate::trace::ColumnId;

/// Candidates with the same columns and different formulas.
#[derive(Debug)]
pub struct Entry<'a> {
    pub columns: &'a [ColumnId],
    /// A bit for each formula.
    pub live: u32,
    /// In [`Bundler::members`], by rising formula.
    members: Range<usize>,
}

#[derive(Debug)]
pub struct Bundle<'a> {
    /// The column in each slot.
    pub columns: SmallVec<[ColumnId; 16]>,
    pub entries: Vec<Entry<'a>>,
}

impl Bundle<'_> {
    /// The columns of an entry that it does not have yet.
    fn lacks(&self, entry: &Entry<'_>) -> SmallVec<[ColumnId; 4]> {
        let mut lacking = SmallVec::new();
        for column in entry.columns {
            if !self.columns.contains(column) && !lacking.contains(column) {
                lacking.push(*column);
            }
        }
        lacking
    }
}

pub struct Bundler<'a> {
    work: &'a Work,
    batches: &'a [Batch],
    /// With a key that puts like columns side by side, and their formula.
    sorted: Vec<(u64, u8, Member)>,
    taken: usize,
    /// The next entries, among which a bundle chooses.
    window: VecDeque<Entry<'a>>,
    window_length: usize,
}

impl<'a> Bundler<'a> {
    pub fn new(work: &'a Work, batches: &'a [Batch], instants: u64) -> Self {
        // Tuples come in cells, each a few neighbouring columns a side, that about fill a bundle.
        let side = (work.kernel.shape.slots / work.kernel.class.inputs as u32).max(1);
        let key = |member: Member| {
            let columns = member.of(batches).columns.iter();
            let cell =
                columns.clone().fold(0u64, |key, &column| key.rotate_left(13) ^ u64::from(column / side));
            columns.fold(cell, |key, &column| key.rotate_left(3) ^ u64::from(column % side))
        };
        let mut sorted = Vec::with_capacity(work.members.iter().map(Vec::len).sum());
        for (formula, members) in work.members.iter().enumerate() {
            sorted.extend(members.iter().map(|&member| (key(member), formula as u8, member)));
        }
        sorted.par_sort_unstable_by_key(|&(key, formula, _)| (key, formula));
        // A wider search pays only if the scan is long.
        let window_length =
            (instants / 256).min((1 << 24) / (sorted.len() as u64 + 1)).clamp(32, 2048) as usize;
        Self { work, batches, sorted, taken: 0, window: VecDeque::new(), window_length }
    }

    /// The candidates of an entry, each with its formula.
    pub fn members(&self, entry: &Entry<'_>) -> impl Iterator<Item = (usize, Member)> {
        self.sorted[entry.members.clone()].iter().map(|&(_, formula, member)| (formula.into(), member))
    }

    fn next_entry(&mut self) -> Option<Entry<'a>> {
        let (start, mut live) = (self.taken, 0u32);
        let columns = self.sorted.get(start)?.2.of(self.batches).columns;
        while let Some(&(_, formula, member)) = self.sorted.get(self.taken)
            && live >> formula == 0
            && member.of(self.batches).columns == columns
        {
            live |= 1 << formula;
            self.taken += 1;
        }
        Some(Entry { columns, live, members: start..self.taken })
    }

    /// Moves in the entries that need no further column. Returns the columns best added next: the
    /// one that completes most entries, or else the fewest that complete one.
    fn absorb(&mut self, bundle: &mut Bundle<'a>) -> Option<SmallVec<[ColumnId; 4]>> {
        let kernel = &self.work.kernel;
        let free = kernel.shape.slots as usize - bundle.columns.len();
        let (mut votes, mut fewest) = (Vec::new(), None::<SmallVec<_>>);
        for _ in 0..self.window.len() {
            let entry = self.window.pop_front()?;
            let lacking = bundle.lacks(&entry);
            if lacking.is_empty() && bundle.entries.len() < kernel.most_entries() {
                bundle.entries.push(entry);
                continue;
            }
            if let [column] = lacking[..] {
                votes.push(column);
            } else if fewest.as_ref().is_none_or(|fewest| lacking.len() < fewest.len()) {
                fewest = Some(lacking);
            }
            self.window.push_back(entry);
        }
        votes.sort_unstable();
        let best = votes.into_iter().dedup_with_count().min_by_key(|&(count, _)| std::cmp::Reverse(count));
        let next = best.map(|(_, column)| SmallVec::from_slice(&[column])).or(fewest)?;
        (next.len() <= free && bundle.entries.len() < kernel.most_entries()).then_some(next)
    }
}

impl<'a> Iterator for Bundler<'a> {
    type Item = Bundle<'a>;

    fn next(&mut self) -> Option<Bundle<'a>> {
        while self.window.len() < self.window_length
            && let Some(entry) = self.next_entry()
        {
            self.window.push_back(entry);
        }
        let kernel = &self.work.kernel;
        let columns = self.window.front()?.columns;
        let mut bundle = Bundle { columns: SmallVec::new(), entries: Vec::new() };
        if kernel.shares_columns() {
            let mut next = Some(bundle.lacks(&self.window[0]));
            while let Some(columns) = next {
                bundle.columns.extend(columns);
                next = self.absorb(&mut bundle);
            }
        } else {
            let alike = self.window.iter().take_while(|entry| entry.columns == columns).count();
            bundle.columns.extend_from_slice(columns);
            bundle.entries.extend(self.window.drain(..alike.min(kernel.most_entries())));
        }
        Some(bundle)
    }
}
