//! Parses a piece of a VCD's body into a list of changes per word, knowing nothing of the pieces before.

use std::hint::select_unpredictable;
use std::sync::{Mutex, PoisonError};

use fearless_simd::{dispatch, prelude::*, u8x64};
use foldhash::HashMap;

use super::follower::Level;
use super::header::{EXTENDED, Header, Net};
use super::plan::Plan;
use super::strings::{REAL_WORD, Spellings};
use crate::read::limits::{LONG_TOKEN, TOKEN};
use crate::read::table::cell::non_finite;
use crate::read::text::{count_lines, digits, quote};
use crate::simd;
use crate::trace::{Run, Time};

/// A timestamp or a `$dumpoff`. Step `n` of a piece is what follows its `n`th mark.
#[derive(Clone, Copy, Debug)]
pub enum Mark {
    Time(Time),
    DumpOff,
}

/// What a piece holds. Lines count from 0 at its start.
#[derive(Debug, Default)]
pub struct Changes {
    /// For each word of the plan, its new values; `start` is the step, and unknown bits are 0.
    pub words: Vec<Vec<Run>>,
    pub marks: Vec<Mark>,
    /// Whether any value, kept or not, comes before the first timestamp.
    pub opens_with_values: bool,
    pub first_time_line: u64,
    pub lines: u64,
    /// The first value with more bits than its net has: its line, and the net.
    pub overflow: Option<(u64, usize)>,
    /// For each word, the sorts of value that it was given, whatever it is declared as.
    pub spellings: Vec<Spellings>,
    pub fault: Option<(u64, String)>,
    last_time: Option<Time>,
}

impl Changes {
    pub fn first_time(&self) -> Option<Time> {
        self.marks.iter().find_map(|mark| if let Mark::Time(time) = mark { Some(*time) } else { None })
    }
}

/// Where the changes of a net go, if it is a plain one: a vector of 1 to 64 bits.
#[derive(Clone, Copy, Default)]
struct Route {
    /// [`Self::UNWANTED`] for nowhere.
    word: u32,
    /// 0 for a net that is not plain, or a code that is not declared.
    width: u32,
}

impl Route {
    const UNWANTED: u32 = u32::MAX;
}

/// The identifier codes, arranged for speed.
pub struct Lexicon<'a> {
    header: &'a Header,
    /// For each net, which of its words are kept, and as which word of the plan.
    kept: Vec<Vec<(u32, usize)>>,
    /// How many words the plan has.
    pub words: usize,
    /// By the bytes of a code of one or two.
    short: Box<[Route; 1 << 16]>,
    /// By the bytes of a code of three to seven.
    long: HashMap<u64, Route>,
    /// Lists that have been emptied, kept for their capacity.
    spare: Mutex<Vec<Vec<Vec<Run>>>>,
}

impl<'a> Lexicon<'a> {
    pub fn new(header: &'a Header, plan: &Plan) -> Self {
        let mut kept = vec![Vec::new(); header.nets.len()];
        for (word, &(net, position)) in plan.words.iter().enumerate() {
            kept[net].push((position, word));
        }
        let (mut short, mut long) = (Box::new([Route::default(); 1 << 16]), HashMap::default());
        for (code, &net) in header.codes.iter().filter(|(code, _)| code.len() < 8 && !code.contains(&0)) {
            let Net::Bits(width @ 1..=64) = header.nets[net] else { continue };
            let route =
                Route { word: kept[net].first().map_or(Route::UNWANTED, |(_, word)| *word as u32), width };
            let key = code.iter().rfold(0, |key, &byte| key << 8 | u64::from(byte));
            *short.get_mut(key as usize).unwrap_or_else(|| long.entry(key).or_default()) = route;
        }
        Self { header, kept, words: plan.words.len(), short, long, spare: Mutex::default() }
    }

    /// The changes in `text`, and how many bytes of it they take.
    pub fn parse(&self, text: &[u8]) -> (Changes, usize) {
        let spare = self.spare.lock().unwrap_or_else(PoisonError::into_inner).pop();
        let words = spare.unwrap_or_else(|| vec![Vec::new(); self.words]);
        let spellings = vec![Spellings::default(); self.words];
        let mut changes = Changes { words, spellings, ..Changes::default() };
        let at = dispatch!(simd::level(), simd => self.items(simd, text, &mut changes));
        changes.lines = count_lines(&text[..at]);
        (changes, at)
    }

    pub fn recycle(&self, changes: Changes) {
        let mut words = changes.words;
        words.iter_mut().for_each(Vec::clear);
        self.spare.lock().unwrap_or_else(PoisonError::into_inner).push(words);
    }

    /// Whether `change`, which ends the file, ends in the start of a longer code.
    pub fn may_go_on(&self, change: &[u8]) -> bool {
        let code = match change.trim_ascii_start() {
            [b'#' | b'$', ..] | [] => return false,
            vector if vector.iter().any(u8::is_ascii_whitespace) => {
                vector.rsplit(u8::is_ascii_whitespace).next()
            }
            scalar => scalar.get(1..),
        };
        self.header
            .codes
            .keys()
            .any(|other| code.is_some_and(|code| other.len() > code.len() && other.starts_with(code)))
    }

    #[inline(always)]
    fn items<S: Simd>(&self, simd: S, text: &[u8], changes: &mut Changes) -> usize {
        let mut at = 0;
        loop {
            if changes.last_time.is_some() || changes.opens_with_values {
                at = self.plain_lines(simd, text, at, changes);
            }
            at = text.len() - text[at..].trim_ascii_start().len();
            match self.item(simd, text, at, changes) {
                Ok(Some(end)) => at = end + 1,
                Ok(None) => return at,
                Err(cause) => {
                    changes.fault = Some((count_lines(&text[..at]), cause));
                    return text.len();
                }
            }
        }
    }

    /// Takes the changes of plain nets to 0, 1 and x, which are nearly all, until another item comes.
    #[inline(always)]
    fn plain_lines<S: Simd>(&self, simd: S, text: &[u8], mut at: usize, changes: &mut Changes) -> usize {
        let (step, words) = (changes.marks.len() as u32, &mut changes.words[..]);
        while let Some(line) = text[at..].first_chunk::<80>() {
            // A scalar and a vector take the same steps, since which comes next cannot be foreseen.
            let is_vector = line[0] == b'b';
            let first = usize::from(is_vector);
            let digits = u8x64::from_slice(simd, &line[first..first + 64]);
            let known = (digits | 1).simd_eq(b'1').to_bitmask();
            let taken =
                (known | digits.simd_eq(b'x').to_bitmask()) & select_unpredictable(is_vector, u64::MAX, 1);
            let len = taken.trailing_ones();
            let code_at = len as usize + 2 * first;
            if len == 0 || is_vector & (line[code_at - 1] != b' ') {
                if line[0] != b'\n' {
                    break;
                }
                at += 1;
                continue;
            }
            let bytes = u64::from_le_bytes(*line[code_at..].first_chunk().unwrap_or(&[0; 8]));
            // The lowest set bit is the top one of the first byte that is a space or less.
            let blanks = bytes.wrapping_sub(0x2121_2121_2121_2121) & !bytes & 0x8080_8080_8080_8080;
            let end = code_at + blanks.trailing_zeros() as usize / 8;
            let key = bytes & ((blanks & blanks.wrapping_neg()) >> 7).wrapping_sub(1);
            let route =
                self.short.get(key as usize).or_else(|| self.long.get(&key)).copied().unwrap_or_default();
            if len > route.width || !line[end].is_ascii_whitespace() {
                break;
            }
            if let Some(word) = words.get_mut(route.word as usize) {
                let bits = digits.simd_eq(b'1').to_bitmask().reverse_bits() >> (64 - len);
                word.push(Run { start: step, known: known.trailing_ones() >= len, bits });
            }
            // The newline is found sooner than the code's end, so the next line need not wait for this one.
            let newline =
                u8x64::from_slice(simd, &line[..64]).simd_eq(b'\n').to_bitmask().trailing_zeros() as usize;
            if end >= 63 || end + usize::from(line[end] == b'\r') < newline {
                return at + end;
            }
            at += newline + 1;
        }
        at
    }

    /// Takes the item at `at` and returns its end, or `None` if the text ends first.
    #[inline(always)]
    fn item<S: Simd>(
        &self,
        simd: S,
        text: &[u8],
        at: usize,
        changes: &mut Changes,
    ) -> Result<Option<usize>, String> {
        let Some((token, end)) = word(text, at) else { return Ok(None) };
        if token.len() > TOKEN {
            return Err(LONG_TOKEN.into());
        }
        let (form, value, code, end) = match token {
            [b'#', time @ ..] => {
                let time = parse_time(time).ok_or_else(|| format!("{} is no timestamp", quote(token)))?;
                match changes.last_time.replace(time) {
                    Some(before) if time < before => return Err(goes_back(before, time)),
                    Some(_) => {}
                    None => changes.first_time_line = count_lines(&text[..at]),
                }
                changes.marks.push(Mark::Time(time));
                return Ok(Some(end));
            }
            b"$dumpvars" | b"$dumpall" | b"$dumpon" | b"$end" => return Ok(Some(end)),
            b"$dumpoff" => {
                changes.marks.push(Mark::DumpOff);
                let off = Run { start: changes.marks.len() as u32, known: false, bits: 0 };
                for word in &mut changes.words {
                    if word.last().is_none_or(|last| last.known || last.bits != 0) {
                        word.push(off);
                    }
                }
                return Ok(Some(end));
            }
            b"$comment" | b"$date" | b"$version" | b"$attrbegin" | b"$attrend" | b"$timezero"
            | b"$vcdclose" => {
                let mut words = std::iter::successors(word(text, end), |(_, end)| word(text, *end));
                return Ok(words.find(|(word, _)| word.ends_with(b"$end")).map(|(_, end)| end));
            }
            [form @ (b'b' | b'B' | b'r' | b'R' | b's' | b'S'), value @ ..] => {
                let Some((code, end)) = word(text, end) else { return Ok(None) };
                let form = form.to_ascii_lowercase();
                // PyMTL3 writes Python's prefix too, as in `b0b0101`.
                let bare = value.strip_prefix(b"0b").filter(|_| form == b'b');
                (form, bare.unwrap_or(value), code, end)
            }
            [digit] if level(*digit).is_some() => {
                let Some((code, end)) = word(text, end) else { return Ok(None) };
                (b'b', token, code, end)
            }
            [digit, code @ ..] if level(*digit).is_some() => (b'b', &token[..1], code, end),
            _ if token.starts_with(b"$dumpports") || is_port_value(token) => return Err(EXTENDED.into()),
            _ => return Err(format!("expected a timestamp or a value change, found {}", quote(token))),
        };
        let &net = self
            .header
            .codes
            .get(code)
            .ok_or_else(|| format!("no $var declares the code {}", quote(code)))?;
        changes.opens_with_values |= changes.last_time.is_none();
        if self.change(simd, form, value, net, changes)? && changes.overflow.is_none() {
            changes.overflow = Some((count_lines(&text[..at]), net));
        }
        Ok(Some(end))
    }

    /// Records a value of any form, and tells whether it has more bits than the net.
    #[inline(always)]
    fn change<S: Simd>(
        &self,
        simd: S,
        form: u8,
        value: &[u8],
        net: usize,
        changes: &mut Changes,
    ) -> Result<bool, String> {
        let start = changes.marks.len() as u32;
        let no_bits = || format!("{} is no binary value", quote(value));
        let mut overflows = false;
        if form == b'b' && self.header.nets[net] != Net::Text && !is_binary(value) {
            return Err(no_bits());
        }
        for &(position, word) in &self.kept[net] {
            let spellings = &mut changes.spellings[word];
            let (bits, known) = match (form, self.header.nets[net]) {
                (b'b', Net::Bits(width @ 1..)) => {
                    let (excess, value) = value.split_at(value.len().saturating_sub(width as usize));
                    overflows = !excess.is_empty();
                    word_of(simd, value, position)
                }
                (b'r', Net::Bits(1..)) => {
                    return Err(format!("the real {} is given to a vector", quote(value)));
                }
                (b's', net) => {
                    let Level { known, bits } = spellings.read(value, net, position);
                    (bits, known)
                }
                _ if position != REAL_WORD => (0, false),
                (b'b', Net::Bits(0)) => (0, false),
                (b'b', Net::Text) => {
                    let has_bits = value.iter().any(|&digit| level(digit) != Some(None));
                    spellings.other |= has_bits;
                    spellings.is_no_enumeration |= has_bits;
                    (0, false)
                }
                (b'b', _) => {
                    let (bits, known) = word_of(simd, value, 0);
                    spellings.real |= known;
                    spellings.is_no_enumeration |= known;
                    ((bits as f64).to_bits(), known)
                }
                _ => {
                    let real = parse_real(value)?;
                    spellings.real |= real.is_some();
                    spellings.is_no_enumeration |= real.is_some();
                    real.map_or((0, false), |real| (real.to_bits(), true))
                }
            };
            // A short value gives every word of a wide bus one, mostly the one that it had.
            if changes.words[word].last().is_none_or(|last| (last.known, last.bits) != (known, bits)) {
                changes.words[word].push(Run { start, known, bits });
            }
        }
        Ok(overflows)
    }
}

/// Whether the token is `p` and the states of a port's bits, as in an extended VCD.
fn is_port_value(token: &[u8]) -> bool {
    let is_state = |state: &u8| b"DUNZduLHXTlh01?FAaBbCcf".contains(state);
    matches!(token, [b'p', states @ ..] if !states.is_empty() && states.iter().all(is_state))
}

pub fn goes_back(before: Time, time: Time) -> String {
    let spell = |time| crate::trace::Timescale::default().spell(time);
    format!("time goes back from #{} to #{}", spell(before), spell(time))
}

/// The next word and its end, if a space follows it.
#[inline]
fn word(text: &[u8], at: usize) -> Option<(&[u8], usize)> {
    let rest = text[at..].trim_ascii_start();
    // A wide bus makes a long word, most of which can be passed in strides.
    let strides = rest.get(1..)?.chunks_exact(16).take_while(|digits| is_plain(digits)).count();
    let plain = 1 + 16 * strides;
    let len = plain + rest[plain..].iter().position(u8::is_ascii_whitespace)?;
    Some((&rest[..len], text.len() - rest.len() + len))
}

/// A digit of nine-valued logic: its bit, or `None` inside if it is unknown.
#[inline(always)]
fn level(digit: u8) -> Option<Option<bool>> {
    match digit {
        b'0' | b'l' | b'L' => Some(Some(false)),
        b'1' | b'h' | b'H' => Some(Some(true)),
        b'x' | b'X' | b'z' | b'Z' | b'u' | b'U' | b'w' | b'W' | b'-' => Some(None),
        _ => None,
    }
}

#[inline(always)]
fn is_binary(value: &[u8]) -> bool {
    is_plain(value) || value.iter().all(|&digit| level(digit).is_some())
}

/// Whether all digits are 0 or 1. It has no early exit, so that it is vectorised.
#[inline(always)]
fn is_plain(digits: &[u8]) -> bool {
    digits.iter().fold(0, |odd, digit| odd | (digit | 1) ^ b'1') == 0
}

/// The 64 bits at `position` from the low end, and whether all are known. A short value extends
/// with zeros, or with unknowns if it starts with one.
#[inline(always)]
fn word_of<S: Simd>(simd: S, value: &[u8], position: u32) -> (u64, bool) {
    let Some(digits) = value.rchunks(64).nth(position as usize) else {
        return (0, value.first().is_some_and(|&digit| level(digit).flatten().is_some()));
    };
    if digits.len() == 64 {
        let digits = u8x64::from_slice(simd, digits);
        if (digits | 1).simd_eq(b'1').all_true() {
            return (digits.simd_eq(b'1').to_bitmask().reverse_bits(), true);
        }
    }
    digits.iter().map(|&digit| level(digit).flatten()).fold((0, true), |(bits, known), bit| {
        (bits << 1 | u64::from(bit == Some(true)), known && bit.is_some())
    })
}

fn parse_time(text: &[u8]) -> Option<Time> {
    if let Some(steps) = digits(text) {
        return Some(Time { steps, billionths: 0 });
    }
    let real =
        fast_float2::parse::<f64, _>(text).ok().filter(|real| (0.0..u64::MAX as f64).contains(real))?;
    Some(Time { steps: real as u64, billionths: (real.fract() * 1e9).round() as u32 })
}

/// `None` for a NaN, however the simulator's C library spells it, and for unknown bits.
fn parse_real(text: &[u8]) -> Result<Option<f64>, String> {
    match fast_float2::parse::<f64, _>(text).ok().or_else(|| non_finite(text)) {
        Some(real) => Ok(Some(real).filter(|real| !real.is_nan())),
        None if is_binary(text) => Ok(None),
        None => Err(format!("{} is no real", quote(text))),
    }
}
