//! Turns changes into instants.
//!
//! Only the timestamps and the clock are followed in order. That gives each change its instant,
//! after which the shards are filled side by side, and then the columns are made from them.

use std::cmp::Reverse;
use std::ops::Range;

use itertools::Itertools;
use rayon::prelude::*;

use super::changes::{Changes, Mark, goes_back};
use super::follower::{Follower, Level};
use super::harness::Harness;
use super::header::{Header, Net};
use super::plan::{Plan, is_named_like_a_clock};
use super::shard::{self, Change, FOLLOWED, OPEN, Shard, Slot};
use super::strings::Spellings;
use super::track::{Track, toggles};
use crate::error::{Error, Result, bail};
use crate::read::Unknown;
use crate::read::reader::{Reader, no_edge};
use crate::read::reset::Unsampled;
use crate::trace::{ColumnId, Edge, Shape, Signal, Table, Time, Timeline, Times, Trace};

pub struct Sampler<'a> {
    reader: Reader<'a>,
    file: &'a str,
    /// The file that is being read, which differs once a dump is rolled over.
    current_file: String,
    header: &'a Header,
    plan: &'a Plan,
    shards: Vec<Shard>,
    /// For each word.
    pub slots: Vec<Slot>,
    tracks: Vec<Track<'a>>,
    block_length: usize,
    /// A column per track.
    table: Table,
    times: Times,
    /// The times of the instants that are in no block yet.
    pending: Vec<Time>,
    gaps: Vec<u64>,
    /// The line on which the next piece starts.
    pub line: u64,
    /// The open timestamp.
    pub now: Option<Time>,
    /// The clock's level after the timestamp before the open one, and now.
    clock: [Option<bool>; 2],
    /// Whether the open timestamp has a `$dumpoff`.
    dumped_off: bool,
    /// The warning on the first value that had too many bits.
    overflow: Option<String>,
    /// For each word.
    spellings: Vec<Spellings>,
    namesakes: Follower,
    harness: Harness,
    /// The words that `--reset` reads, and their states that no instant saw.
    reset: Follower,
    unsampled: Unsampled<Vec<Level>>,
}

impl<'a> Sampler<'a> {
    pub fn new(reader: &Reader<'a>, file: &'a str, header: &'a Header, plan: &'a Plan) -> Self {
        let zero = reader.options.unknown == Some(Unknown::Zero);
        let names = plan.signals.iter().map(|(signal, _)| &*signal.name);
        let reset = reader.reset.filter(|_| plan.clock.is_some());
        let reset_signals = reset.map(|reset| reset.reads(names)).unwrap_or_default();

        let clock = plan.clock.as_ref().map(|(_, recipe)| plan.recipes[*recipe].parts[0].word);
        let namesakes = plan.namesakes.words.clone();
        let ports = plan.ports.iter().map(|(_, word)| *word).collect_vec();
        let reset = plan.words_of(&reset_signals);
        // The clock comes first, where `note` looks for it.
        let followed = itertools::chain!(&clock, &namesakes, &ports, &reset).copied().unique().collect_vec();
        let (shards, slots) = shard::deal(header, plan, &followed);
        Self {
            reader: *reader,
            file,
            current_file: file.to_owned(),
            header,
            plan,
            tracks: plan.recipes.iter().map(|recipe| Track::new(recipe, &slots, zero)).collect(),
            shards,
            slots,
            block_length: block_length(reader, plan),
            table: Table::default(),
            times: Times::new(header.timescale.clone()),
            pending: Vec::new(),
            gaps: Vec::new(),
            line: header.line,
            now: None,
            clock: [None, zero.then_some(false)],
            dumped_off: false,
            overflow: None,
            spellings: vec![Spellings::default(); plan.words.len()],
            namesakes: Follower::new(namesakes, &followed),
            harness: Harness::new(Follower::new(ports, &followed)),
            reset: Follower::new(reset, &followed),
            unsampled: Unsampled::new(),
        }
    }

    pub fn shard_count(&self) -> usize {
        self.shards.len()
    }

    /// The next piece is the first of this file.
    pub fn go_on_in(&mut self, file: &str) {
        file.clone_into(&mut self.current_file);
        self.line = 1;
    }

    #[inline(always)]
    fn each_follower(&mut self, action: impl Fn(&mut Follower)) {
        action(&mut self.namesakes);
        action(&mut self.harness.ports);
        action(&mut self.reset);
    }

    pub fn absorb(&mut self, pieces: &[Changes]) -> Result<()> {
        // For the timestamp that was open, then for each step of each piece.
        let mut instants = vec![OPEN];
        let mut closed = 0;
        for piece in pieces {
            self.follow(piece, &mut instants, &mut closed)?;
        }
        // A block at a time, since a few changes may span many blocks of many words.
        let length = self.block_length;
        let sealed = self.pending.len() / length * length;
        for start in (0..sealed).step_by(length) {
            self.fill(pieces, &instants, start..start + length);
            self.seal(start..start + length)?;
        }
        // With a clock, the last changes are those that the next edge will see.
        self.fill(pieces, &instants, sealed..self.pending.len() + 1);
        self.pending.drain(..sealed);
        Ok(())
    }

    /// Appends the piece's steps to `instants`, of which the first `closed` are settled.
    fn follow(&mut self, piece: &Changes, instants: &mut Vec<u32>, closed: &mut usize) -> Result<()> {
        if piece.opens_with_values {
            self.now.get_or_insert_default();
        }
        let mut followed = piece.shards[FOLLOWED].iter().peekable();
        for (step, mark) in std::iter::once(None).chain(piece.marks.iter().map(Some)).enumerate() {
            match (mark, self.now) {
                (Some(&Mark::Time(time)), Some(now)) if time < now => {
                    return Err(Error::at_line(
                        &self.current_file,
                        self.line + piece.first_time_line,
                        goes_back(now, time),
                    ));
                }
                (Some(&Mark::Time(time)), Some(now)) if time > now => {
                    instants[*closed..].fill(self.close(now)?);
                    (*closed, self.now) = (instants.len(), Some(time));
                }
                (Some(&Mark::Time(time)), _) => self.now = Some(time),
                (Some(Mark::DumpOff), _) => self.dumped_off = true,
                (None, _) => {}
            }
            instants.push(OPEN);
            while let Some(&change) = followed.next_if(|change| change.step as usize == step) {
                self.note(change);
            }
        }
        if let Some((line, cause)) = &piece.fault {
            return Err(Error::at_line(&self.current_file, self.line + line, cause));
        }
        if self.overflow.is_none()
            && let Some((line, net)) = piece.overflow
        {
            self.overflow = self.overflow_warning(self.line + line, net);
        }
        self.spellings.iter_mut().zip(&piece.spellings).for_each(|(so_far, more)| so_far.merge(more));
        self.line += piece.lines;
        Ok(())
    }

    /// Takes a change of a followed word.
    #[inline(always)]
    fn note(&mut self, change: Change) {
        let level = change.level();
        if self.plan.clock.is_some() && (change.position() == 0 || change.is_blackout()) {
            let zero = self.reader.options.unknown == Some(Unknown::Zero);
            self.clock[1] = (level.known || zero).then_some(level.bits == 1);
        }
        if change.is_blackout() {
            self.each_follower(Follower::black_out);
        } else {
            self.each_follower(|follower| follower.note(change.position(), level));
        }
    }

    /// Ends the open timestamp, and returns the first pending instant that sees its changes.
    fn close(&mut self, now: Time) -> Result<u32> {
        let rising = self.reader.options.edge.unwrap_or_default() == Edge::Rising;
        let clocked = self.plan.clock.is_some();
        let is_edge = self.clock == [Some(!rising), Some(rising)];
        if !clocked || is_edge {
            self.pending.push(now);
        }
        if !self.namesakes.words.is_empty() && self.has_dissenting_namesake(rising, is_edge) {
            return Err(self.ambiguous_clock());
        }
        self.clock[0] = self.clock[1];

        let next = self.table.instants() + self.pending.len() as u64;
        if std::mem::take(&mut self.dumped_off) && next > 0 && self.gaps.last() != Some(&next) {
            self.gaps.push(next);
        }
        if self.reset.has_changed {
            self.unsampled.observe(self.reset.now.clone(), next);
        }
        self.harness.note(is_edge);
        self.each_follower(Follower::close_timestamp);
        Ok(self.pending.len() as u32 - u32::from(!clocked))
    }

    /// Whether some namesake of the clock disagrees with it on whether the open timestamp has an edge.
    fn has_dissenting_namesake(&self, rising: bool, is_edge: bool) -> bool {
        let levels = self.namesakes.before.iter().zip(&self.namesakes.now);
        let mut known = levels.filter(|(before, now)| before.known && now.known);
        let has_edge = |before: &Level, now: &Level| before.bits != now.bits && now.bits == u64::from(rising);
        !self.clock.contains(&None) && known.any(|(before, now)| has_edge(before, now) != is_edge)
    }

    fn ambiguous_clock(&self) -> Error {
        Error::new(format!("{}: --clock: {}", self.file, self.plan.namesakes.ambiguity))
    }

    /// Gives the shards the changes at these pending instants, the first of which starts a block.
    /// If they include the instant that is still to come, the shards get the open timestamp's too.
    fn fill(&mut self, pieces: &[Changes], instants: &[u32], block: Range<usize>) {
        let takes_open = block.end > self.pending.len();
        let block = block.start as u32..block.end as u32;
        self.shards.par_iter_mut().with_max_len(1).enumerate().for_each(|(number, shard)| {
            shard.reserve(block.len());
            if block.contains(&instants[0]) {
                shard.settle(instants[0] - block.start);
            }
            let mut rest = &instants[1..];
            for piece in pieces {
                let own;
                (own, rest) = rest.split_at(piece.marks.len() + 1);
                shard.absorb(&piece.shards[number], own, block.clone());
                if takes_open {
                    shard.absorb_open(&piece.shards[number], own);
                }
            }
        });
    }

    /// Makes a block of these pending instants, which the shards hold.
    fn seal(&mut self, block: Range<usize>) -> Result<()> {
        let store = self.reader.store;
        let chunks = self.tracks.par_iter_mut().map(|track| track.seal(&self.shards, block.len(), store));
        self.table.push(block.len(), chunks.collect::<Result<_>>()?);
        self.shards.iter_mut().for_each(Shard::begin_block);
        self.times.extend(&self.pending[block], store)
    }

    pub fn finish(mut self, warnings: &mut Vec<String>) -> Result<Trace> {
        let last = self.now.map_or(Ok(OPEN), |now| self.close(now))?;
        // Less than a block was pending, and the last timestamp adds one instant at most.
        let rest = 0..self.pending.len();
        if !rest.is_empty() {
            self.fill(&[], &[last], rest.clone());
            self.seal(rest)?;
        }

        let file = self.file;
        let plan = self.plan;
        let edge = self.reader.options.edge.unwrap_or_default();
        match &plan.clock {
            _ if self.table.instants() > 0 => {}
            Some(_) if !plan.namesakes.words.is_empty() => return Err(self.ambiguous_clock()),
            Some((clock, _)) => return Err(no_edge(file, clock, edge)),
            None => bail!("{file}: the dump has no timestamp and no value, so there is no instant"),
        }
        warnings.extend(self.overflow.take());
        warnings.extend(self.harness.warning(plan, file));

        let mut trace = Trace::new(file, Shape::Waveform);
        let recipes = self.add_signals(&mut trace);
        trace.clock = plan.clock.as_ref().map(|(clock, _)| (clock.clone(), edge));
        trace.likely_clocks = self.likely_clocks()?;
        trace.timeline = Timeline::Times(self.times);
        trace.gaps = self.gaps.into_iter().filter(|&gap| gap < self.table.instants()).collect();

        if let Some(reset) = self.reader.reset {
            let zero = self.reader.options.unknown == Some(Unknown::Zero);
            let kinds = trace.table.kinds.clone();
            reset.add_resets(&mut trace, self.unsampled, |levels, signal| {
                let level = |word: usize| {
                    let position = self.reset.words.iter().position(|&followed| followed == word);
                    let level = position.map_or_else(Level::default, |position| levels[position]);
                    Level { known: level.known || zero, ..level }
                };
                plan.recipes[recipes[signal]].value(level, kinds[signal])
            });
        }
        Ok(trace)
    }

    /// Gives the trace its signals, their columns and the names left out. Returns each signal's recipe.
    fn add_signals(&self, trace: &mut Trace) -> Vec<usize> {
        let mut recipes = Vec::new();
        trace.left_out.clone_from(&self.plan.left_out);
        for planned @ (signal, _) in &self.plan.signals {
            match self.plan.settle(planned, &self.spellings, self.header) {
                Ok((signal, recipe)) => {
                    let mined = signal.mined && !self.copies_the_clock(recipe);
                    trace.table.kinds.push(signal.kind);
                    trace.signals.push(Signal { mined, ..signal });
                    recipes.push(recipe);
                }
                Err(reason) => trace.left_out.push((signal.name.clone(), reason)),
            }
        }
        for block in &self.table.blocks {
            trace.table.push(block.len, recipes.iter().map(|&recipe| block.chunks[recipe].clone()).collect());
        }
        recipes
    }

    /// Whether a bit flips as often as the clock and yet is the same at every instant. That is true
    /// of a copy, delayed or inverted or not, and all that could be mined of it is that constant.
    /// It is still read, as a list may name it.
    fn copies_the_clock(&self, recipe: usize) -> bool {
        /// In fewer cycles, data may look like a clock by chance.
        const LEAST_CYCLES: u64 = 3;
        let Some((_, clock)) = self.plan.clock else { return false };
        let flips = self.tracks[recipe].flips(&self.shards);
        if flips == 0 {
            return false;
        }
        let summary = self.table.summary(recipe as ColumnId);
        // It may start late, and miss two flips in each cycle that it is unknown.
        let clock_flips = self.tracks[clock].flips(&self.shards);
        let expected = clock_flips.saturating_sub(2 * (self.table.instants() - summary.known));
        let is_in_step = (expected.saturating_sub(1)..=clock_flips + 1).contains(&flips);
        summary.known >= LEAST_CYCLES && summary.constant().is_some() && is_in_step
    }

    fn overflow_warning(&self, line: u64, net: usize) -> Option<String> {
        let Net::Bits(width) = self.header.nets[net] else { return None };
        let name = &self.header.variables.iter().find(|variable| variable.net == net)?.reference;
        Some(format!(
            "{}:{line}: a value has more bits than the {width} declared for `{name}`; the low bits are kept",
            self.current_file
        ))
    }

    /// Bits that are named like a clock and move, or that flip at nearly every timestamp: one name a net.
    fn likely_clocks(&self) -> Result<Vec<String>> {
        let table = &self.table;
        let instants = table.instants();
        let suspects = &self.plan.suspects;
        let counts = suspects.par_iter().map(|(_, recipe)| toggles(table.chunks(*recipe as ColumnId)));
        let counts: Vec<u64> = counts.collect::<Result<_>>()?;
        let rank = |((name, recipe), toggles): (&'a (String, usize), u64)| {
            let named = toggles >= 2 && is_named_like_a_clock(name);
            let busy = toggles >= 8 && 10 * toggles >= 9 * (instants - 1);
            (named || busy)
                .then(|| (!named, Reverse(toggles), name.matches('.').count(), name.len(), name, *recipe))
        };
        let ranked = suspects.iter().zip(counts).filter_map(rank).sorted();
        Ok(ranked.unique_by(|(.., recipe)| *recipe).map(|(.., name, _)| name.clone()).take(5).collect())
    }
}

fn block_length(reader: &Reader, plan: &Plan) -> usize {
    // The store sizes a block for columns of 64 bits. Most signals of a dump are far narrower, and to count
    // each as such a column would make the blocks short and their index large.
    let bits: usize = plan.recipes.iter().map(|recipe| recipe.width() as usize).sum();
    // A growing list of values may take twice their room.
    let columns_by_width = 2 * bits.div_ceil(64);
    // A narrow bus's values are as large as a wide one's, so each signal counts as half a column at least.
    let fewest_columns = plan.recipes.len() / 2;
    // A block's values should stay in the cache.
    reader.store.block_length(columns_by_width.max(fewest_columns)).min(1 << 14)
}
