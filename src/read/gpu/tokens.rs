//! What the kernels made of a passage, and the columns that it gives.

use std::ops::Range;

use bytemuck::cast_slice;

use super::kernels::{Job, tag};
use super::passage::Passage;
use super::queue::Scratch;
use crate::read::table::cell::Cell;
use crate::read::table::{Body, Exceptions, Layout, Tally};
use crate::trace::Column;

pub struct Tokens {
    pub passage: Passage,
    pub count: usize,
    /// For each line end, the tokens before it.
    pub line_ends: Vec<u32>,
    /// Tells each token's place among the words.
    pub job: Job,
    pub words: Words,
    pub planes: Planes,
}

pub enum Words {
    /// Four unsigned values to a word.
    Bytes(Vec<u32>),
    /// Two signed values to a word.
    Halves(Vec<u32>),
    Unsigned(Vec<u32>),
    Signed(Vec<u32>),
    Tagged {
        low: Vec<u32>,
        high: Vec<u32>,
        tags: Vec<u32>,
    },
}

/// The words, where they still are on the device.
#[derive(Clone)]
pub struct Planes {
    pub low: Scratch,
    pub high: Option<Scratch>,
}

/// Some of one signal's values.
pub struct Stretch {
    pub column: Column,
    /// Where the device has them too, unless the host had a hand in them.
    pub origin: Option<Origin>,
}

pub struct Origin {
    pub planes: Planes,
    pub place: usize,
    pub is_real: bool,
}

/// What a stretch's tokens were besides their values.
#[derive(Default)]
pub struct Notes {
    pub tally: Tally,
    pub any_ambiguous: bool,
}

impl Tokens {
    /// The tokens at neighbouring places. `line` gives the line of each, by its position among them.
    pub fn stretch(
        &self,
        body: &Body,
        places: Range<usize>,
        line: impl Fn(usize) -> u64,
    ) -> (Stretch, Notes) {
        let origin = |is_real| Origin { planes: self.planes.clone(), place: places.start, is_real };
        let column = match &self.words {
            Words::Bytes(words) => Column::from_integers::<u8>(&cast_slice(words)[places.clone()], None),
            Words::Halves(words) => Column::from_integers::<i16>(&cast_slice(words)[places.clone()], None),
            Words::Unsigned(words) => Column::from_integers(&words[places.clone()], None),
            Words::Signed(words) => Column::from_integers::<i32>(cast_slice(&words[places.clone()]), None),
            Words::Tagged { tags, .. } => {
                let (stretch, notes) =
                    self.gather(body, places.clone().enumerate().map(|(index, place)| (place, line(index))));
                let seen = tags[places.clone()].iter().fold(0u32, |seen, &tag| seen | 1u32.wrapping_shl(tag));
                let only = |tags: &[u32]| tags.iter().fold(seen, |left, tag| left & !(1 << tag)) == 0;
                let integers = only(&[tag::FLAG, tag::INTEGER, tag::PAST_I64, tag::EMPTY]);
                let origin = (integers || only(&[tag::REAL, tag::EMPTY])).then(|| origin(!integers));
                return (Stretch { origin, ..stretch }, notes);
            }
        };
        (Stretch { column, origin: Some(origin(false)) }, Notes::default())
    }

    /// The tokens at any places, each given with its line.
    pub fn gather(&self, body: &Body, places: impl Iterator<Item = (usize, u64)>) -> (Stretch, Notes) {
        let mut lines = Vec::new();
        let (mut exceptions, mut any_ambiguous) = (Exceptions::default(), false);
        let values: Vec<i64> = places
            .inspect(|&(_, line)| lines.push(line))
            .enumerate()
            .map(|(index, (place, line))| match &self.words {
                Words::Bytes(words) => cast_slice::<_, u8>(words)[place].into(),
                Words::Halves(words) => cast_slice::<_, i16>(words)[place].into(),
                Words::Unsigned(words) => words[place].into(),
                Words::Signed(words) => words[place].cast_signed().into(),
                Words::Tagged { low, high, tags } => {
                    let bits = u64::from(high[place]) << 32 | u64::from(low[place]);
                    let (cell, token) = match tags[place] {
                        tag::FLAG => return bits.cast_signed(),
                        tag::INTEGER => {
                            exceptions.tally.numeric = true;
                            return bits.cast_signed();
                        }
                        tag::PAST_I64 => (Cell::Int(bits.into()), &[][..]),
                        tag::REAL => (Cell::Real(f64::from_bits(bits)), &[][..]),
                        tag::EMPTY => (Cell::Unknown, &[][..]),
                        _ => {
                            let token = self.token_before(body, low[place] as usize);
                            (body.notation.read(token), token)
                        }
                    };
                    any_ambiguous |= cell == Cell::Ambiguous;
                    exceptions.add(index, cell, token, line)
                }
            })
            .collect();
        let column = exceptions.column(&values);
        exceptions.note_inexact(&values, &column, |index| lines[index]);
        (Stretch { column, origin: None }, Notes { tally: exceptions.tally, any_ambiguous })
    }

    /// Whether a token is white space or nothing.
    pub fn is_blank(&self, body: &Body, token: usize) -> bool {
        let (Words::Tagged { low, tags, .. }, place) = (&self.words, self.job.place(token)) else {
            return false;
        };
        tags[place] == tag::EMPTY
            || (tags[place] > tag::EMPTY
                && self.token_before(body, low[place] as usize).trim_ascii().is_empty())
    }

    fn token_before(&self, body: &Body, end: usize) -> &[u8] {
        let before = self.passage.text().get(..end).unwrap_or_default();
        let separator = match body.layout {
            Layout::Mangrove { .. } => before.iter().rposition(u8::is_ascii_whitespace),
            Layout::Csv { delimiter, .. } => memchr::memrchr2(delimiter, b'\n', before),
        };
        &before[separator.map_or(0, |last| last + 1)..]
    }

    /// The tokens of each line that ends in the passage.
    pub fn lines(&self) -> impl Iterator<Item = Range<usize>> {
        let starts = std::iter::once(&0).chain(&self.line_ends);
        starts.zip(&self.line_ends).map(|(&start, &end)| start as usize..end as usize)
    }
}
