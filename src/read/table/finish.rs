//! From a table's headings and parsed cells to a trace: selection, types and the checks on both.

use std::ops::RangeInclusive;

use itertools::Itertools;
use rayon::prelude::*;

use super::body::Cells;
use super::heading::{Heading, Role};
use super::{Tally, total};
use crate::error::{Error, Result, bail};
use crate::read::Unknown;
use crate::read::reader::{FAIL_IS_SET, Reader, Reading};
use crate::read::select::{Choice, Globs, Selection};
use crate::trace::{Chunk, LeftOut, Names, Shape, Signal, Store, Summary, Timeline, Trace};
use crate::value::{Kind, Value};

/// What is to become of a table's columns.
pub struct Columns<'a> {
    reader: &'a Reader<'a>,
    file: &'a str,
    selection: Selection<'a>,
    headings: Vec<Heading>,
    choices: Vec<Choice>,
    pub header_line: Option<u64>,
    pub time: Option<usize>,
    clock: Option<usize>,
    /// Whether to look for a spreadsheet's sums in the last row.
    pub may_end_in_sums: bool,
    pub warnings: Vec<String>,
}

impl<'a> Columns<'a> {
    pub fn new(reader: &'a Reader<'a>, file: &'a str) -> Result<Self> {
        let (selection, (headings, choices, warnings)) = (Selection::new(reader)?, Default::default());
        Ok(Self {
            reader,
            file,
            selection,
            headings,
            choices,
            header_line: None,
            time: None,
            clock: None,
            may_end_in_sums: false,
            warnings,
        })
    }

    pub fn selects(&self, name: &str) -> bool {
        self.selection.choose(&[name]) != Choice::Skipped
    }

    /// Gives each column that `--radix` matches its base. Of several matches, the last counts.
    pub fn apply_radixes(&mut self, headings: &mut [Heading]) -> Result<()> {
        for radix in &self.reader.options.radix {
            let globs = Globs::new("--radix", std::slice::from_ref(&radix.glob))?;
            let matched = headings.iter_mut().filter(|heading| globs.matches(&heading.name));
            matched.for_each(|heading| heading.radix = Some(radix.base));
            let names = headings.iter().map(|heading| &*heading.name).collect_vec();
            self.warnings
                .extend(globs.complaints(&names).map(|complaint| format!("{}: {complaint}", self.file)));
        }
        Ok(())
    }

    /// Takes the headings, and applies the options that name columns.
    pub fn name(&mut self, headings: Vec<Heading>) -> Result<()> {
        let (file, options) = (self.file, self.reader.options);
        let names = headings.iter().map(|heading| &*heading.name).collect_vec();
        if let Some(name) = names.iter().filter(|name| !name.is_empty()).duplicates().next() {
            let line = self.header_line.map(|line| format!(":{line}")).unwrap_or_default();
            bail!("{file}{line}: two columns are named `{name}`");
        }
        if let Some(column) = names.iter().position(|name| name.is_empty()) {
            self.warnings.push(format!("{file}: column {} has no name, and is skipped", column + 1));
        }
        let index = Names::new(names.iter().copied());
        let find = |flag, name: &str| {
            index.find(name).map_err(|cause| Error::new(format!("{file}: {flag}: {cause}")))
        };
        self.time = options.time.as_ref().map(|name| find("--time", name)).transpose()?;
        match options.clock() {
            // A table that was sampled from a waveform has lost its clock.
            Some(name) if index.matches(name).is_empty() => {
                self.warnings.push(format!("{file}: no column is named `{name}`, so each row is an instant"));
            }
            clock => self.clock = clock.as_ref().map(|name| find("--clock", name)).transpose()?,
        }
        let is_label = |column: usize| Some(column) == self.time || headings[column].role != Role::Signal;
        let choose = |(column, name): (usize, &&str)| match self.selection.choose(&[name]) {
            _ if name.is_empty() => Choice::Skipped,
            _ if is_label(column) && self.selection.is_named(name) => Choice::Named,
            _ if is_label(column) => Choice::Skipped,
            choice => choice,
        };
        self.choices = names.iter().enumerate().map(choose).collect();
        self.selection.review(file, &names, &mut self.warnings)?;
        self.headings = headings;
        Ok(())
    }

    /// Whether each column's values are needed.
    pub fn wanted(&self) -> Vec<bool> {
        let is_wanted = |column: usize| {
            self.choices[column] != Choice::Skipped
                || Some(column) == self.clock
                || self.headings[column].role == Role::PlaceInWindow
        };
        (0..self.choices.len()).map(is_wanted).collect()
    }

    /// `kept` tells which columns `cells` has.
    pub fn finish(mut self, cells: Cells, kept: &[bool], timeline: Timeline) -> Result<Reading> {
        let Cells { mut table, tallies } = cells;
        if table.instants() == 0 {
            bail!("{}: the table has no rows, so there is no instant", self.file);
        }
        let mut stored = vec![Vec::new(); table.blocks[0].chunks.len()];
        for block in &mut table.blocks {
            stored.iter_mut().zip(block.chunks.drain(..)).for_each(|(column, chunk)| column.push(chunk));
        }
        let mut stored = stored.into_iter();
        let stored = kept.iter().map(|&kept| if kept { stored.next() } else { None }).collect_vec();
        self.refuse_faults(&stored, &tallies)?;

        let mut trace = Trace::new(self.file, Shape::Table);
        trace.timeline = timeline;
        let mut clock = None;
        for (column, chunks) in stored.into_iter().enumerate() {
            let name = self.headings[column].name.clone();
            let (is_clock, is_time) = (Some(column) == self.clock, Some(column) == self.time);
            if let (true, Some(chunks), Timeline::Unlabelled) = (is_time, &chunks, &trace.timeline) {
                trace.timeline = Timeline::Numbers(chunks.clone());
            }
            if self.headings[column].role == Role::PlaceInWindow
                && let Some(chunks) = &chunks
            {
                trace.gaps = window_starts(chunks)?;
            }
            let typed = match chunks.filter(|_| self.choices[column] != Choice::Skipped || is_clock) {
                Some(chunks) => self.typed(column, chunks, &tallies[column])?,
                None if name.is_empty() => continue,
                None => Err(LeftOut::NotSelected),
            };
            match typed {
                Ok((signal, chunks))
                    if is_clock && chunks.iter().all(|chunk| chunk.summary().fits_bits()) =>
                {
                    trace.left_out.push((name, LeftOut::Clock));
                    trace.clock = Some((signal, self.reader.options.edge.unwrap_or_default()));
                    clock = Some(chunks);
                }
                _ if is_clock => bail!("{}: --clock: `{name}` is not a column of 0 and 1", self.file),
                Ok((signal, chunks)) => {
                    table.blocks.iter_mut().zip(chunks).for_each(|(block, chunk)| block.chunks.push(chunk));
                    table.kinds.push(signal.kind);
                    trace.signals.push(signal);
                }
                Err(reason) => trace.left_out.push((name, reason)),
            }
        }
        trace.table = table;
        if let Some(clock) = clock {
            super::edges::sample(&mut trace, &clock, self.reader)?;
        } else if self.may_end_in_sums && total::ends_in_sums(&trace.table)? {
            let warning =
                format!("{}: the last row is the total of those above it, {}", self.file, total::IS_KEPT);
            self.warnings.push(warning);
        }
        Ok(Reading { traces: vec![trace], warnings: self.warnings, parsed_on_gpu: false })
    }

    /// Refuses the first stray word, value that its column cannot hold, or unknown under `--unknown fail`.
    fn refuse_faults(&self, stored: &[Option<Vec<Chunk>>], tallies: &[Tally]) -> Result<()> {
        let mut faults = Vec::new();
        for (column, wanted) in self.wanted().into_iter().enumerate() {
            let (Some(chunks), true) = (&stored[column], wanted) else { continue };
            let tally = &tallies[column];
            let heading = &self.headings[column];
            let name = &heading.name;
            if tally.words > chunks.iter().map(|chunk| chunk.summary().known).sum() {
                continue;
            }
            let place = format!("column {} (`{name}`)", column + 1);
            if let Some((line, value)) = &tally.first_misfit
                && let Some(range) = &heading.range
            {
                faults.push((
                    *line,
                    format!("{place}: {value} does not fit the declared type, {}", describe(range)),
                ));
            }
            // In a column declared as an integer, the fault is the real.
            let is_real = (tally.real && heading.range.is_none()) || heading.kind == Kind::Real;
            if let Some((line, value)) = tally.first_inexact.as_ref().filter(|_| is_real) {
                let cure = "write it with a decimal point to have it rounded, or leave the column out with --exclude";
                faults.push((
                    *line,
                    format!(
                        "{place}: the column is real, and no real holds the integer {value} exactly; {cure}"
                    ),
                ));
            }
            if let Some((line, objection)) = &tally.first_word {
                let is_early = self.header_line.is_some_and(|header| *line <= header + 3);
                let hint = if is_early {
                    format!(", or give --header-line {line} if this is the header")
                } else {
                    String::new()
                };
                let base = heading.radix.map(|radix| format!(" in base {radix}")).unwrap_or_default();
                let radix = if tally.hexadecimal { " give the column's base with --radix," } else { "" };
                faults.push((*line, format!("{place}: {objection}{base}; correct it,{radix} or leave the column out with --exclude{hint}")));
            }
            if let (Some(line), Some(Unknown::Fail)) = (tally.first_unknown, self.reader.options.unknown) {
                faults.push((line, format!("a value of `{name}` is unknown, {FAIL_IS_SET}")));
            }
        }
        faults
            .into_iter()
            .min_by_key(|(line, _)| *line)
            .map_or(Ok(()), |(line, cause)| Err(Error::at_line(self.file, line, cause)))
    }

    /// The column as a signal, or why it cannot be one.
    fn typed(
        &mut self,
        column: usize,
        chunks: Vec<Chunk>,
        tally: &Tally,
    ) -> Result<Result<(Signal, Vec<Chunk>), LeftOut>> {
        let (file, heading, store) = (self.file, &self.headings[column], self.reader.store);
        let name = &heading.name;
        let summary: Summary = chunks.iter().map(Chunk::summary).collect();
        let is_real = tally.real || heading.kind == Kind::Real;
        let (min, max) = summary.integer_range().unwrap_or_default();
        if tally.words > 0 {
            return Ok(Err(LeftOut::Text));
        } else if !is_real && !fits_integers(chunks.iter()) {
            return Ok(Err(LeftOut::TooWide));
        }
        let is_spelled_as_flags = !tally.numeric || heading.range == Some(0..=1);
        let is_flag = summary.fits_bits() && is_spelled_as_flags && !self.selection.numeric.matches(name);
        let kind = if is_real {
            Kind::Real
        } else if is_flag {
            heading.kind
        } else {
            Kind::Integer
        };
        let mut signal = Signal { mined: self.choices[column] == Choice::Mined, ..Signal::new(name, kind) };

        let fits = |width: u32| max >> width <= 0 && min >> (width - 1) >= -1;
        let width = heading
            .width
            .or(tally.width)
            .filter(|&width| kind == Kind::Integer && width <= 64 && fits(width));
        let flagged = self.selection.is_signed(name);
        let signed = flagged.or(heading.signed.then_some(true));
        let is_unmet =
            flagged.is_some_and(|signed| if signed { min >= 0 && !heading.signed } else { min < 0 });
        if kind == Kind::Integer && width.is_none() && is_unmet {
            let flag = if min < 0 { "--unsigned" } else { "--signed" };
            self.warnings.push(format!("{file}: {flag} leaves `{name}` as it is written, since it has no width; a header such as `logic [7:0] {name}` gives one"));
        }
        // The width, if some values are written with the other sign than the one that is asked for.
        let wraps = width.filter(|&width| match signed {
            Some(true) => width > 1 && max >> (width - 1) > 0,
            Some(false) => min < 0,
            None => false,
        });
        // A width goes with values that its bits can spell, signed or not.
        if let Some(width) = width.filter(|&width| min >= 0 || wraps.is_some() || max >> (width - 1) <= 0) {
            signal.width = Some(width);
            signal.indices = heading.indices;
            signal.signed = signed != Some(false) && (min < 0 || (signed.is_some() && width > 1));
        }

        let zero = self.reader.options.unknown == Some(Unknown::Zero);
        let convert = |chunk: Chunk| match wraps {
            Some(width) if signal.signed => {
                conform(store.put(chunk.load()?.to_signed(width))?, kind, zero, store)
            }
            Some(width) => conform(store.put(chunk.load()?.to_unsigned(width))?, kind, zero, store),
            None => conform(chunk, kind, zero, store),
        };
        let converts = wraps.is_some() || is_real || (zero && tally.first_unknown.is_some());
        let chunks =
            if converts { chunks.into_par_iter().map(convert).collect::<Result<_>>()? } else { chunks };
        Ok(Ok((signal, chunks)))
    }
}

/// A declared type, by its values.
fn describe(range: &RangeInclusive<i128>) -> String {
    match (*range.start(), *range.end()) {
        (i128::MIN, _) => "which holds integers".to_owned(),
        (min, i128::MAX) => format!("which holds the integers from {min} up"),
        (min, max) => format!("which holds the integers from {min} to {max}"),
    }
}

/// The rows, but for the first, at which a count starts again from 0.
fn window_starts(counts: &[Chunk]) -> Result<Vec<u64>> {
    let mut starts = Vec::new();
    let mut first_row = 0;
    for chunk in counts {
        let column = chunk.load()?;
        let zeros = (0..column.len()).filter(|&row| column.value(row, Kind::Integer) == Some(Value::int(0)));
        starts.extend(zeros.map(|row| first_row + row as u64).filter(|&row| row > 0));
        first_row += column.len() as u64;
    }
    Ok(starts)
}

/// Whether a column that has no real in it was kept exactly, in one 64-bit type.
pub fn fits_integers<'a>(chunks: impl Iterator<Item = &'a Chunk>) -> bool {
    let mut summaries = chunks.map(Chunk::summary).filter(|summary| summary.known > 0);
    let range = summaries.try_fold((0, 0), |(min, max), summary| {
        summary.integer_range().map(|(low, high)| (low.min(min), high.max(max)))
    });
    range.is_some_and(|(min, max)| min >= 0 || max <= i64::MAX.into())
}

/// The chunk as a column of `kind` holds it, with 0 for its unknowns if `zero` is set.
pub fn conform(mut chunk: Chunk, kind: Kind, zero: bool, store: &Store) -> Result<Chunk> {
    if zero && chunk.mask().is_some() {
        chunk = store.put(chunk.load()?.with_unknown_as_zero())?;
    }
    if kind == Kind::Real && chunk.summary().integer_range().is_some() {
        chunk = store.put(chunk.load()?.to_reals())?;
    }
    Ok(chunk)
}
