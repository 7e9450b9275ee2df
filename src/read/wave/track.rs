//! One column of a waveform while it is being sampled.

use super::changes::Changes;
use super::plan::{Part, Recipe};
use crate::error::Result;
use crate::trace::{Chunk, Column, Encoding, Run, Store};

/// Stands for the instant of a change whose timestamp is still open, so that it is not yet known
/// whether the clock has an edge there.
pub const OPEN: u32 = u32::MAX;

pub struct Track<'a> {
    recipe: &'a Recipe,
    unknown_is_zero: bool,
    /// The latest bits of all parts, and a set bit for each that is unknown.
    bits: u64,
    unknown: u64,
    /// The latest value, if it was given in the open timestamp.
    open: Option<Run>,
    /// From the first instant that is in no chunk yet; never empty.
    runs: Vec<Run>,
    /// The last chunk, if it holds one value: an idle signal needs no other.
    idle: Option<(Run, Chunk)>,
    /// How often the sampled value has changed.
    pub toggles: u64,
    /// How often a one-bit signal has gone from 0 to 1 or back, sampled or not.
    pub flips: u64,
    /// That signal's latest value.
    level: Option<u64>,
}

impl<'a> Track<'a> {
    pub fn new(recipe: &'a Recipe, unknown_is_zero: bool) -> Self {
        let unknown = low_bits(recipe.width());
        let runs = vec![Run { start: 0, known: unknown_is_zero, bits: 0 }];
        Self {
            recipe,
            unknown_is_zero,
            bits: 0,
            unknown,
            open: None,
            runs,
            idle: None,
            toggles: 0,
            flips: 0,
            level: None,
        }
    }

    /// Gives the change in the timestamp that was open its instant.
    pub fn settle(&mut self, instant: u32) {
        if let Some(run) = self.open.take() {
            self.place(Run { start: instant, ..run });
        }
    }

    /// `instants` has, for each step of the piece, the first instant that sees its changes.
    pub fn absorb(&mut self, piece: &Changes, instants: &[u32]) {
        let parts = &self.recipe.parts[..];
        let width = self.recipe.width();
        let spare = if self.recipe.encoding == Encoding::Signed { 64 - width } else { 0 };
        let extend = |bits: u64| ((bits << spare).cast_signed() >> spare).cast_unsigned();
        if let [Part { word, shift, .. }] = *parts {
            let mask = low_bits(width);
            if width == 1 {
                self.count_flips(&piece.words[word]);
            }
            for change in &piece.words[word] {
                self.change(
                    instants[change.start as usize],
                    change.known,
                    extend(change.bits >> shift & mask),
                );
            }
            return;
        }
        let (mut merged, mut offset) = (Vec::new(), 0);
        for part in parts {
            merged.extend(piece.words[part.word].iter().map(|change| (change, part, offset)));
            offset += part.width;
        }
        merged.sort_by_key(|(change, ..)| change.start);
        for (change, part, offset) in merged {
            let mask = low_bits(part.width) << offset;
            self.bits = self.bits & !mask | (change.bits >> part.shift) << offset & mask;
            self.unknown = self.unknown & !mask | if change.known { 0 } else { mask };
            self.change(instants[change.start as usize], self.unknown == 0, extend(self.bits));
        }
    }

    fn count_flips(&mut self, changes: &[Run]) {
        for change in changes {
            let level = change.known.then_some(change.bits);
            self.flips += u64::from(self.level.zip(level).is_some_and(|(before, now)| before != now));
            self.level = level;
        }
    }

    #[inline(always)]
    fn change(&mut self, start: u32, known: bool, bits: u64) {
        let known = known || self.unknown_is_zero;
        self.place(Run { start, known, bits: if known { bits } else { 0 } });
    }

    #[inline(always)]
    fn place(&mut self, run: Run) {
        match self.runs.last_mut() {
            _ if run.start == OPEN => self.open = Some(run),
            Some(last) if last.start == run.start => *last = run,
            Some(last) if (last.known, last.bits) == (run.known, run.bits) => {}
            _ => self.runs.push(run),
        }
    }

    /// Turns the first instants into chunks of these lengths.
    pub fn seal(&mut self, lengths: &[usize], store: &Store) -> Result<Vec<Chunk>> {
        let (mut chunks, mut first, mut start) = (Vec::with_capacity(lengths.len()), 0, 0);
        for &len in lengths {
            let end = start + len as u32;
            let runs = &mut self.runs[first..];
            let count = runs.partition_point(|run| run.start < end);
            runs[..count].iter_mut().for_each(|run| run.start -= start);
            let chunk = match (&runs[..count], &self.idle) {
                ([only], Some((run, chunk))) if only == run && chunk.len() == len => chunk.clone(),
                (runs, _) => store.put(Column::from_runs(len, runs, self.recipe.encoding))?,
            };
            self.idle = (count == 1).then(|| (runs[0], chunk.clone()));
            chunks.push(chunk);
            // The last run goes on into the next chunk, unless another starts just there.
            let passed =
                if runs.get(count).is_some_and(|next| next.start == end) { count } else { count - 1 };
            self.toggles +=
                runs[..=passed].windows(2).filter(|pair| pair[0].bits != pair[1].bits).count() as u64;
            runs[passed].start = end;
            (first, start) = (first + passed, end);
        }
        if !lengths.is_empty() {
            self.runs.drain(..first);
            self.runs.iter_mut().for_each(|run| run.start -= start);
        }
        Ok(chunks)
    }
}

pub fn low_bits(width: u32) -> u64 {
    u64::MAX >> (64 - width)
}
