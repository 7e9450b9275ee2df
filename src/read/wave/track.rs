//! Makes one column of a waveform, a block at a time, from the words that were sampled.

use std::borrow::Cow;

use smallvec::SmallVec;

use super::plan::{Part, Recipe, low_bits};
use super::shard::{Sampled, Samples, Shard, Slot};
use crate::bits;
use crate::error::Result;
use crate::trace::{Chunk, Column, Encoding, Runs, Store};

pub struct Track<'a> {
    recipe: &'a Recipe,
    /// Where each part's word is.
    slots: SmallVec<[Slot; 1]>,
    unknown_is_zero: bool,
    /// The last chunk, if no word changed in its block: an idle signal needs no other.
    idle: Option<Chunk>,
}

impl<'a> Track<'a> {
    /// `slots` has one for each word of the plan.
    pub fn new(recipe: &'a Recipe, slots: &[Slot], unknown_is_zero: bool) -> Self {
        let slots = recipe.parts.iter().map(|part| slots[part.word]).collect();
        Self { recipe, slots, unknown_is_zero, idle: None }
    }

    /// How often a one-bit signal has gone from 0 to 1 or back, sampled or not. It is 0 for any other.
    pub fn flips(&self, shards: &[Shard]) -> u64 {
        match self.slots[..] {
            [slot] if self.recipe.width() == 1 => shards[usize::from(slot.shard)].flips(slot.position),
            _ => 0,
        }
    }

    /// The chunk of the block that the shards hold, which has `len` instants.
    pub fn seal(&mut self, shards: &[Shard], len: usize, store: &Store) -> Result<Chunk> {
        let words = self.slots.iter().map(|slot| (&shards[usize::from(slot.shard)], slot.position));
        let is_idle = words.clone().all(|(shard, position)| shard.is_idle(position));
        if let Some(chunk) = self.idle.as_ref().filter(|chunk| is_idle && chunk.len() == len) {
            return Ok(chunk.clone());
        }
        let samples = words.map(|(shard, position)| shard.samples(position, len)).collect();
        let chunk = self.chunk(samples, len, store)?;
        self.idle = is_idle.then(|| chunk.clone());
        Ok(chunk)
    }

    /// `samples` has one for each part.
    fn chunk(&self, mut samples: SmallVec<[Samples; 1]>, len: usize, store: &Store) -> Result<Chunk> {
        let Recipe { parts, encoding } = self.recipe;
        let known = (!self.unknown_is_zero).then(|| {
            let mut known = bits::full(len);
            samples.iter().for_each(|part| bits::retain(&mut known, &part.known));
            known
        });
        let spare = if *encoding == Encoding::Signed { 64 - self.recipe.width() } else { 0 };
        let extend_sign = |bits: u64| ((bits << spare).cast_signed() >> spare).cast_unsigned();

        let runs = match &mut samples[..] {
            [Samples { values: Sampled::Flag(flag), .. }] => {
                return store.put(Column::from_bits(len, std::mem::take(flag), known));
            }
            [Samples { values: Sampled::Runs { starts, values }, .. }] => {
                let part = parts[0];
                // A lone part that starts its word also ends it.
                let is_whole_word = part.shift == 0 && spare == 0;
                let values = match is_whole_word {
                    true => Cow::Borrowed(*values),
                    false => values.iter().map(|&word| extend_sign(bits_of(part, word))).collect(),
                };
                Runs { len, starts: std::mem::take(starts), values, known, encoding: *encoding }
            }
            samples => {
                let (starts, mut values) = side_by_side(parts, samples, len);
                values.iter_mut().for_each(|bits| *bits = extend_sign(*bits));
                Runs { len, starts, values: values.into(), known, encoding: *encoding }
            }
        };
        store.put_runs(runs)
    }
}

/// Joins the parts of a vector, from its low end. Returns the instants at which any part changes
/// or becomes known or unknown, and the vector's value at each.
fn side_by_side(parts: &[Part], samples: &[Samples], len: usize) -> (Vec<u64>, Vec<u64>) {
    let mut starts = vec![0; bits::words(len)];
    bits::set(&mut starts, 0);
    // For each instant, the bits of the vector that flip there.
    let mut flips = vec![0; len.next_multiple_of(64)];
    let mut offset = 0;
    for (&part, Samples { known, values }) in parts.iter().zip(samples) {
        let mut flip = |instant: usize, flipped: u64| {
            flips[instant] ^= flipped << offset;
            bits::set(&mut starts, instant);
        };
        bits::ones(bits::flips(known.iter().copied())).for_each(|instant| flip(instant, 0));
        match values {
            Sampled::Flag(flag) => {
                bits::ones(bits::flips(flag.iter().copied())).for_each(|instant| flip(instant, 1));
            }
            Sampled::Runs { starts, values } => {
                let mut before = 0;
                for (instant, &word) in bits::ones(starts.iter().copied()).zip(*values) {
                    flip(instant, bits_of(part, word ^ before));
                    before = word;
                }
            }
        }
        offset += part.width;
    }
    let value_at = |value: &mut u64, instant: usize| {
        *value ^= flips[instant];
        Some(*value)
    };
    let values = bits::ones(starts.iter().copied()).scan(0, value_at).collect();
    (starts, values)
}

/// How often a column of flags differs from the instant before. An unknown counts as 0.
pub fn toggles<'a>(chunks: impl Iterator<Item = &'a Chunk>) -> Result<u64> {
    let mut toggles = 0;
    let mut before = None;
    for chunk in chunks {
        let column = chunk.load()?;
        let first = bits::get(column.words(), 0);
        toggles += u64::from(before.is_some_and(|before| before != first));
        // The first instant is always among the changes.
        toggles += bits::count(&column.changes()) - 1;
        before = Some(bits::get(column.words(), column.len() - 1));
    }
    Ok(toggles)
}

fn bits_of(part: Part, word: u64) -> u64 {
    word >> part.shift & low_bits(part.width)
}
