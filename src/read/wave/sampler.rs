//! Turns changes into instants.
//!
//! Only the timestamps and the clock are followed in order. That gives each change its instant,
//! after which the columns are filled side by side.

use std::cmp::Reverse;

use foldhash::HashSet;
use itertools::Itertools;
use rayon::prelude::*;

use super::changes::{Changes, Mark, goes_back};
use super::header::{Header, Net};
use super::plan::{Plan, is_named_like_a_clock};
use super::track::{OPEN, Track};
use crate::error::{Error, Result, bail};
use crate::read::{Reader, Unknown, no_edge};
use crate::trace::{Edge, LeftOut, Shape, Table, Time, Timeline, Times, Trace};

pub struct Sampler<'a> {
    reader: Reader<'a>,
    file: &'a str,
    header: &'a Header,
    plan: &'a Plan,
    tracks: Vec<Track<'a>>,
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
    overflow: Option<(u64, usize)>,
    texts: HashSet<usize>,
}

impl<'a> Sampler<'a> {
    pub fn new(reader: &Reader<'a>, file: &'a str, header: &'a Header, plan: &'a Plan) -> Self {
        let zero = reader.options.unknown == Some(Unknown::Zero);
        Self {
            reader: *reader,
            file,
            header,
            plan,
            tracks: plan.recipes.iter().map(|recipe| Track::new(recipe, zero)).collect(),
            table: Table::default(),
            times: Times::new(header.timescale.clone()),
            pending: Vec::new(),
            gaps: Vec::new(),
            line: header.line,
            now: None,
            clock: [None, zero.then_some(false)],
            dumped_off: false,
            overflow: None,
            texts: HashSet::default(),
        }
    }

    pub fn absorb(&mut self, pieces: &[Changes]) -> Result<()> {
        // For the timestamp that was open, then for each step of each piece.
        let mut instants = vec![OPEN];
        let mut closed = 0;
        for piece in pieces {
            self.follow(piece, &mut instants, &mut closed)?;
        }
        let block = self.block_length();
        self.advance(pieces, &instants, &vec![block; self.pending.len() / block])
    }

    fn block_length(&self) -> usize {
        // A run takes twice the room of a value, and a block's runs should stay in the cache.
        self.reader.store.block_length(2 * self.tracks.len()).min(1 << 14)
    }

    /// Appends the piece's steps to `instants`, of which the first `closed` are settled.
    fn follow(&mut self, piece: &Changes, instants: &mut Vec<u32>, closed: &mut usize) -> Result<()> {
        if piece.opens_with_values {
            self.now.get_or_insert_default();
        }
        let zero = self.reader.options.unknown == Some(Unknown::Zero);
        let mut clock = self.plan.clock.iter().flat_map(|(_, word)| &piece.words[*word]).peekable();
        for (step, mark) in std::iter::once(None).chain(piece.marks.iter().map(Some)).enumerate() {
            match (mark, self.now) {
                (Some(&Mark::Time(time)), Some(now)) if time < now => {
                    return Err(Error::at_line(
                        self.file,
                        self.line + piece.first_time_line,
                        goes_back(now, time),
                    ));
                }
                (Some(&Mark::Time(time)), Some(now)) if time > now => {
                    instants[*closed..].fill(self.close(now));
                    (*closed, self.now) = (instants.len(), Some(time));
                }
                (Some(&Mark::Time(time)), _) => self.now = Some(time),
                (Some(Mark::DumpOff), _) => self.dumped_off = true,
                (None, _) => {}
            }
            instants.push(OPEN);
            while let Some(change) = clock.next_if(|change| change.start as usize == step) {
                self.clock[1] = (change.known || zero).then_some(change.bits == 1);
            }
        }
        if let Some((line, cause)) = &piece.fault {
            return Err(Error::at_line(self.file, self.line + line, cause));
        }
        self.overflow = self.overflow.or(piece.overflow.map(|(line, net)| (self.line + line, net)));
        self.texts.extend(&piece.texts);
        self.line += piece.lines;
        Ok(())
    }

    /// Ends the open timestamp, and returns the first pending instant that sees its changes.
    fn close(&mut self, now: Time) -> u32 {
        let rising = self.reader.options.edge.unwrap_or_default() == Edge::Rising;
        let clocked = self.plan.clock.is_some();
        if !clocked || self.clock == [Some(!rising), Some(rising)] {
            self.pending.push(now);
        }
        self.clock[0] = self.clock[1];
        let next = self.table.instants() + self.pending.len() as u64;
        if std::mem::take(&mut self.dumped_off) && next > 0 && self.gaps.last() != Some(&next) {
            self.gaps.push(next);
        }
        self.pending.len() as u32 - u32::from(!clocked)
    }

    /// Hands the changes to the tracks, and seals blocks of these lengths.
    fn advance(&mut self, pieces: &[Changes], instants: &[u32], lengths: &[usize]) -> Result<()> {
        let store = self.reader.store;
        let fill = |track: &mut Track| {
            track.settle(instants[0]);
            let mut rest = &instants[1..];
            for piece in pieces {
                track.absorb(piece, rest);
                rest = &rest[piece.marks.len() + 1..];
            }
            track.seal(lengths, store)
        };
        let chunks: Vec<_> = self.tracks.par_iter_mut().map(fill).collect::<Result<_>>()?;
        let mut sealed = 0;
        for (block, &len) in lengths.iter().enumerate() {
            self.table.push(len, chunks.iter().map(|track| track[block].clone()).collect());
            self.times.extend(&self.pending[sealed..sealed + len], store)?;
            sealed += len;
        }
        self.pending.drain(..sealed);
        Ok(())
    }

    pub fn finish(mut self, warnings: &mut Vec<String>) -> Result<Trace> {
        let last = self.now.map_or(OPEN, |now| self.close(now));
        let lengths = self.pending.chunks(self.block_length()).map(<[Time]>::len).collect_vec();
        self.advance(&[], &[last], &lengths)?;

        let (file, plan, instants) = (self.file, self.plan, self.table.instants());
        let edge = self.reader.options.edge.unwrap_or_default();
        match &plan.clock {
            Some((clock, _)) if instants == 0 => return Err(no_edge(file, clock, edge)),
            None if instants == 0 => {
                bail!("{file}: the dump has no timestamp and no value, so there is no instant")
            }
            _ => {}
        }
        warnings.extend(self.overflow.and_then(|(line, net)| self.overflow_warning(line, net)));
        let is_text =
            |recipe: usize| plan.recipes[recipe].parts.iter().any(|part| self.texts.contains(&part.word));
        let (texts, kept): (Vec<_>, Vec<_>) = plan.signals.iter().partition(|(_, recipe)| is_text(*recipe));
        let mut table =
            Table { kinds: kept.iter().map(|(signal, _)| signal.kind).collect(), blocks: Vec::new() };
        for block in &self.table.blocks {
            table.push(block.len, kept.iter().map(|(_, recipe)| block.chunks[*recipe].clone()).collect());
        }
        let texts = texts.into_iter().map(|(signal, _)| (signal.name.clone(), LeftOut::Text));
        self.gaps.retain(|&gap| gap < instants);
        Ok(Trace {
            path: file.to_owned(),
            point: None,
            shape: Shape::Waveform,
            signals: kept.into_iter().map(|(signal, _)| signal.clone()).collect(),
            table,
            likely_clocks: self.likely_clocks(),
            timeline: Timeline::Times(self.times),
            gaps: self.gaps,
            clock: plan.clock.as_ref().map(|(clock, _)| (clock.clone(), edge)),
            left_out: plan.left_out.iter().cloned().chain(texts).collect(),
        })
    }

    fn overflow_warning(&self, line: u64, net: usize) -> Option<String> {
        let Net::Bits(width) = self.header.nets[net] else { return None };
        let name = &self.header.variables.iter().find(|variable| variable.net == net)?.reference;
        Some(format!(
            "{}:{line}: a value has more bits than the {width} declared for `{name}`; the low bits are kept",
            self.file
        ))
    }

    /// Bits that are named like a clock and move, or that flip at nearly every timestamp: one name a net.
    fn likely_clocks(&self) -> Vec<String> {
        let instants = self.table.instants();
        let rank = |(name, recipe): &'a (String, usize)| {
            let toggles = self.tracks[*recipe].toggles;
            let named = toggles >= 2 && is_named_like_a_clock(name);
            let busy = toggles >= 8 && 10 * toggles >= 9 * (instants - 1);
            (named || busy)
                .then(|| (!named, Reverse(toggles), name.matches('.').count(), name.len(), name, *recipe))
        };
        let ranked = self.plan.suspects.iter().filter_map(rank).sorted();
        ranked.unique_by(|(.., recipe)| *recipe).map(|(.., name, _)| name.clone()).take(5).collect()
    }
}
