//! The values of a waveform's words over one block of instants, while it is being sampled.
//!
//! Words are dealt into *shards*. The parser keeps a list of changes for each shard, and one thread
//! applies it, in the order of the text. A list for each word would take a short loop, and so a
//! mispredicted branch, for every few changes.

use std::ops::Range;

use fearless_simd::dispatch;

use super::follower::Level;
use super::header::{Header, Net};
use super::plan::Plan;
use crate::trace::running_parity;
use crate::{bits, simd};

/// Stands for the instant of a change whose timestamp is still open, so that it is not yet known
/// whether the clock has an edge there.
pub const OPEN: u32 = u32::MAX;

/// The shard of the words that the sampler follows from timestamp to timestamp, such as the clock.
pub const FOLLOWED: usize = 0;

/// A new value for a word of a shard.
#[derive(Clone, Copy, Debug)]
pub struct Change {
    /// Unknown bits are 0.
    bits: u64,
    /// How many marks come before it in its piece.
    pub step: u32,
    /// The word's position in the shard, above a bit that tells whether the value is known.
    tag: u32,
}

impl Change {
    const EVERY_WORD: u32 = u32::MAX >> 1;

    #[inline(always)]
    pub fn new(step: u32, position: u32, level: Level) -> Self {
        Self { bits: level.bits, step, tag: position << 1 | u32::from(level.known) }
    }

    /// Makes every word of the shard unknown, as `$dumpoff` does.
    pub fn blackout(step: u32) -> Self {
        Self::new(step, Self::EVERY_WORD, Level::default())
    }

    pub fn is_blackout(self) -> bool {
        self.tag >> 1 == Self::EVERY_WORD
    }

    #[inline(always)]
    pub fn position(self) -> usize {
        (self.tag >> 1) as usize
    }

    #[inline(always)]
    pub fn level(self) -> Level {
        Level { known: self.tag & 1 != 0, bits: self.bits }
    }
}

/// Where a word of the plan is kept.
#[derive(Clone, Copy, Debug, Default)]
pub struct Slot {
    pub shard: u16,
    pub position: u32,
}

/// The shards of a dump, and a slot for each of the plan's words. The `followed` words, which
/// must be distinct, take the positions of [`FOLLOWED`] in their order.
pub fn deal(header: &Header, plan: &Plan, followed: &[usize]) -> (Vec<Shard>, Vec<Slot>) {
    /// The state of this many words stays in the fastest cache.
    const MOST_WORDS: usize = 128;
    /// The parser writes to the end of each shard's list, and those ends should stay there too.
    const MOST_SHARDS: usize = 256;

    let mut slots = vec![None; plan.words.len()];
    for (position, &word) in followed.iter().enumerate() {
        slots[word] = Some(Slot { shard: FOLLOWED as u16, position: position as u32 });
    }
    let mut shards = vec![Shard::new(Content::Followed, followed.len())];

    let is_flag = |word: &usize| {
        let (net, position) = plan.words[*word];
        // The top word of a wide bus may have just one bit too.
        matches!(header.nets[net], Net::Bits(width) if u64::from(width) == 64 * u64::from(position) + 1)
    };
    let (flags, buses): (Vec<_>, Vec<_>) =
        (0..slots.len()).filter(|&word| slots[word].is_none()).partition(is_flag);
    for (words, content) in [(buses, Content::Buses), (flags, Content::Flags)] {
        let wanted = words.len().div_ceil(MOST_WORDS).max(2 * rayon::current_num_threads());
        let count = wanted.min(MOST_SHARDS).min(words.len());
        // Neighbours in a header tend to be equally busy, so dealing them in turn evens out the work.
        for first in 0..count {
            let hand = words.iter().skip(first).step_by(count);
            for (position, &word) in hand.clone().enumerate() {
                slots[word] = Some(Slot { shard: shards.len() as u16, position: position as u32 });
            }
            shards.push(Shard::new(content, hand.len()));
        }
    }
    (shards, slots.into_iter().flatten().collect())
}

/// What words a shard has.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Content {
    /// Of one bit. Their flips are counted.
    Flags,
    Buses,
    /// Of any width. They are kept as buses are, and their flips are counted.
    Followed,
}

pub struct Shard {
    content: Content,
    words: Vec<Word>,
    /// For each 64 instants of the block so far, if not more, an entry for each word.
    marks: Vec<Marks>,
}

#[derive(Clone)]
struct Word {
    /// As the block began.
    first: Level,
    /// After its last change, whose timestamp may still be open.
    latest: Level,
    /// Its value before that timestamp, if that is open.
    before_open: Option<Level>,
    /// The last instant of the block at which it was given a value, or [`OPEN`] if there is none.
    instant: u32,
    /// How often it has gone from one known value to another, sampled or not.
    flips: u64,
    /// Unless it is a flag: its bits as the block began, and then at each marked instant.
    values: Vec<u64>,
}

/// A bit for each of 64 instants.
#[derive(Clone, Copy, Default)]
struct Marks {
    /// Where a flag flips, or where any other word is given a value.
    value: u64,
    /// Where the word becomes known, or unknown.
    known: u64,
}

/// A word over a block. Its bit sets may hold anything past the block's end.
pub struct Samples<'a> {
    pub known: Vec<u64>,
    pub values: Sampled<'a>,
}

pub enum Sampled<'a> {
    /// A bit for each instant.
    Flag(Vec<u64>),
    /// A value for each set bit of `starts`, which has the first instant.
    Runs { starts: Vec<u64>, values: &'a [u64] },
}

impl Shard {
    fn new(content: Content, words: usize) -> Self {
        let unknown = Level::default();
        let values = if content == Content::Flags { Vec::new() } else { vec![0] };
        let word =
            Word { first: unknown, latest: unknown, before_open: None, instant: OPEN, flips: 0, values };
        Self { content, words: vec![word; words], marks: Vec::new() }
    }

    /// Makes room for changes at the block's first `instants`.
    pub fn reserve(&mut self, instants: usize) {
        let len = bits::words(instants) * self.words.len();
        self.marks.resize(len.max(self.marks.len()), Marks::default());
    }

    /// Gives the changes in the timestamp that was open their instant in the block.
    pub fn settle(&mut self, instant: u32) {
        let row = instant as usize / 64 * self.words.len();
        for (word, marks) in self.words.iter_mut().zip(&mut self.marks[row..]) {
            if let Some(before) = word.before_open.take() {
                word.record(before, instant, marks, self.content);
            }
        }
    }

    /// Applies those of a piece's changes that fall in `block`. `instants` has, for each step of
    /// the piece, the first instant that sees its changes.
    pub fn absorb(&mut self, changes: &[Change], instants: &[u32], block: Range<u32>) {
        let changes =
            &changes[seen_before(block.start, changes, instants)..seen_before(block.end, changes, instants)];
        // Each call gets a loop of its own, which does not ask again.
        dispatch!(simd::level(), _ => match self.content {
            Content::Flags => self.apply(changes, instants, block.start, Content::Flags),
            Content::Buses => self.apply(changes, instants, block.start, Content::Buses),
            Content::Followed => self.apply(changes, instants, block.start, Content::Followed),
        });
    }

    #[inline(always)]
    fn apply(&mut self, changes: &[Change], instants: &[u32], start: u32, content: Content) {
        let words = &mut self.words[..];
        let marks = &mut self.marks[..];
        let count = words.len();
        for change in changes {
            let instant = instants[change.step as usize] - start;
            let position = change.position();
            let row = instant as usize / 64 * count;
            if let Some(word) = words.get_mut(position) {
                let before = word.change(change.level(), content);
                word.record(before, instant, &mut marks[row + position], content);
            } else {
                for (word, marks) in words.iter_mut().zip(&mut marks[row..]) {
                    let before = word.change(Level::default(), content);
                    word.record(before, instant, marks, content);
                }
            }
        }
    }

    /// Takes those of a piece's changes whose timestamp is still open.
    pub fn absorb_open(&mut self, changes: &[Change], instants: &[u32]) {
        for change in &changes[seen_before(OPEN, changes, instants)..] {
            match self.words.get_mut(change.position()) {
                Some(word) => word.change_while_open(change.level(), self.content),
                None => self
                    .words
                    .iter_mut()
                    .for_each(|word| word.change_while_open(Level::default(), self.content)),
            }
        }
    }

    /// Whether a word has had no change in the block.
    pub fn is_idle(&self, position: u32) -> bool {
        self.words[position as usize].instant == OPEN
    }

    pub fn flips(&self, position: u32) -> u64 {
        self.words[position as usize].flips
    }

    /// A word over the block, which has `len` instants.
    pub fn samples(&self, position: u32, len: usize) -> Samples<'_> {
        let word = &self.words[position as usize];
        let rows = self.marks.chunks_exact(self.words.len()).take(bits::words(len));
        let marks = rows.map(|row| row[position as usize]);
        let known = running_parity(word.first.known, marks.clone().map(|marks| marks.known).collect());
        if self.content == Content::Flags {
            let flag = running_parity(word.first.bits == 1, marks.map(|marks| marks.value).collect());
            return Samples { known, values: Sampled::Flag(flag) };
        }
        let mut starts: Vec<u64> = marks.map(|marks| marks.value).collect();
        // A change at the first instant hides the value that the block began with.
        let hidden = usize::from(bits::get(&starts, 0));
        bits::set(&mut starts, 0);
        Samples { known, values: Sampled::Runs { starts, values: &word.values[hidden..] } }
    }

    pub fn begin_block(&mut self) {
        let count = self.words.len();
        // In a large design most words are idle, and their marks are clear already.
        let is_busy = 8 * self.words.iter().filter(|word| word.instant != OPEN).count() > count;
        if is_busy {
            self.marks.clear();
        }
        for (position, word) in self.words.iter_mut().enumerate().filter(|(_, word)| word.instant != OPEN) {
            self.marks.iter_mut().skip(position).step_by(count).for_each(|marks| *marks = Marks::default());
            word.first = word.before_open.unwrap_or(word.latest);
            word.instant = OPEN;
            word.values.truncate(1);
            word.values.fill(word.first.bits);
        }
    }
}

/// How many of a piece's changes are seen before the instant `end`.
fn seen_before(end: u32, changes: &[Change], instants: &[u32]) -> usize {
    // Most pieces lie wholly on one side, and a search would miss the cache at each step.
    match instants {
        [first, ..] if *first >= end => 0,
        [.., last] if *last < end => changes.len(),
        _ => {
            let steps = instants.partition_point(|&instant| instant < end) as u32;
            changes.partition_point(|change| change.step < steps)
        }
    }
}

impl Word {
    /// Returns the value before.
    #[inline(always)]
    fn change(&mut self, level: Level, content: Content) -> Level {
        if content != Content::Buses {
            self.flips += u64::from(level.known & self.latest.known & (level.bits != self.latest.bits));
        }
        std::mem::replace(&mut self.latest, level)
    }

    fn change_while_open(&mut self, level: Level, content: Content) {
        let before = self.change(level, content);
        self.before_open.get_or_insert(before);
    }

    /// Notes that the word went from `before` to its latest value at `instant`, which `marks` cover.
    /// No branch depends on the values.
    #[inline(always)]
    fn record(&mut self, before: Level, instant: u32, marks: &mut Marks, content: Content) {
        let is_first = instant != self.instant;
        let value_flips = if content == Content::Flags { self.latest.bits != before.bits } else { is_first };
        let known_flips = self.latest.known != before.known;
        marks.value ^= u64::from(value_flips) << (instant % 64);
        marks.known ^= u64::from(known_flips) << (instant % 64);
        if content != Content::Flags {
            // A second value at one instant replaces the first.
            self.values.truncate(self.values.len() - usize::from(!is_first));
            self.values.push(self.latest.bits);
        }
        self.instant = instant;
    }
}
