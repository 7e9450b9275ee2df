//! Parses a piece of a VCD's body into a list of changes per shard, knowing nothing of the pieces before.

use std::ops::ControlFlow;
use std::sync::{Mutex, PoisonError};

use fearless_simd::{dispatch, prelude::*, u8x64};
use foldhash::HashMap;
use smallvec::SmallVec;

use super::follower::Level;
use super::header::{EXTENDED, Header, Net};
use super::lines::{Assignment, BAND, Band, LONGEST_CODE};
use super::plan::Plan;
use super::shard::{Change, Slot};
use super::strings::{REAL_WORD, Spellings};
use crate::read::limits::{LONG_TOKEN, TOKEN};
use crate::read::table::cell::non_finite;
use crate::read::text::{count_lines, digits, quote};
use crate::simd;
use crate::trace::Time;

/// A timestamp or a `$dumpoff`. Step `n` of a piece is what follows its `n`th mark.
#[derive(Clone, Copy, Debug)]
pub enum Mark {
    Time(Time),
    DumpOff,
}

/// What a piece holds. Lines count from 0 at its start.
#[derive(Debug, Default)]
pub struct Changes {
    /// For each shard, the new values of its words, in order.
    pub shards: Vec<Vec<Change>>,
    pub marks: Vec<Mark>,
    /// Whether any value, kept or not, comes before the first timestamp.
    pub opens_with_values: bool,
    pub first_time_line: u64,
    pub lines: u64,
    /// The first value with more bits than its net has: its line, and the net.
    pub overflow: Option<(u64, usize)>,
    /// For each word, the sorts of value that it was given, whatever it is declared as. It is empty
    /// if all were bits for vectors.
    pub spellings: Vec<Spellings>,
    pub fault: Option<(u64, String)>,
    last_time: Option<Time>,
    /// For each word of a bus of several, its last value in the piece. It is empty until one is needed.
    latest: Vec<Option<Level>>,
}

impl Changes {
    pub fn first_time(&self) -> Option<Time> {
        self.marks.iter().find_map(|mark| if let Mark::Time(time) = mark { Some(*time) } else { None })
    }
}

/// Where the changes of a net go, if it is a plain one: a vector of 1 to 64 bits, or a wider
/// one that is not wanted.
#[derive(Clone, Copy, Default, bytemuck::Zeroable)]
struct Route {
    /// The word's position in its shard.
    position: u32,
    /// [`Self::UNWANTED`] for nowhere.
    shard: u16,
    /// The most digits to take: 0 for a net that is not plain, or a code that is not declared.
    width: u16,
}

impl Route {
    const UNWANTED: u16 = u16::MAX;
}

/// A word of a net whose changes are wanted.
#[derive(Clone, Copy)]
struct Kept {
    /// Which word of the net it is, from the low end.
    position: u32,
    /// Which word of the plan it is.
    word: usize,
    slot: Slot,
}

/// The identifier codes, arranged for speed.
pub struct Lexicon<'a> {
    header: &'a Header,
    /// For each net, those of its words that are kept.
    kept: Vec<SmallVec<[Kept; 1]>>,
    /// How many words the plan has.
    pub words: usize,
    shards: usize,
    /// By the bytes of a code of one or two.
    short: Box<[Route; 1 << 16]>,
    /// By the bytes of a code of three to seven.
    long: HashMap<u64, Route>,
    /// Lists that have been emptied, kept for their capacity.
    spare: Mutex<Vec<Vec<Vec<Change>>>>,
}

impl<'a> Lexicon<'a> {
    /// `slots` has one for each of the plan's words, in one of so many `shards`.
    pub fn new(header: &'a Header, plan: &Plan, slots: &[Slot], shards: usize) -> Self {
        let mut kept = vec![SmallVec::new(); header.nets.len()];
        for (word, (&(net, position), &slot)) in plan.words.iter().zip(slots).enumerate() {
            kept[net].push(Kept { position, word, slot });
        }
        let mut short = bytemuck::zeroed_box::<[Route; 1 << 16]>();
        let mut long = HashMap::default();
        for (code, &net) in
            header.codes.iter().filter(|(code, _)| code.len() <= LONGEST_CODE && !code.contains(&0))
        {
            let Net::Bits(width @ 1..) = header.nets[net] else { continue };
            if width > 64 && !kept[net].is_empty() {
                continue;
            }
            let nowhere = Slot { shard: Route::UNWANTED, position: 0 };
            let Slot { shard, position } = kept[net].first().map_or(nowhere, |kept: &Kept| kept.slot);
            let route = Route { position, shard, width: width.min(64) as u16 };
            let key = code.iter().rfold(0, |key, &byte| key << 8 | u64::from(byte));
            *usize::try_from(key)
                .ok()
                .and_then(|key| short.get_mut(key))
                .unwrap_or_else(|| long.entry(key).or_default()) = route;
        }
        Self { header, kept, words: plan.words.len(), shards, short, long, spare: Mutex::default() }
    }

    /// The changes in `text`, and how many bytes of it they take.
    pub fn parse(&self, text: &[u8]) -> (Changes, usize) {
        /// About the length of a change, in a processor's dump.
        const LINE: usize = 12;
        /// A longer text is most often one long token, which is parsed again and again as it grows.
        const MOST_EXPECTED: usize = 1 << 20;
        let spare = self.spare.lock().unwrap_or_else(PoisonError::into_inner).pop();
        let new_list = |_| Vec::with_capacity(text.len().min(MOST_EXPECTED) / LINE / self.shards);
        let shards = spare.unwrap_or_else(|| (0..self.shards).map(new_list).collect());
        let mut changes = Changes { shards, ..Changes::default() };
        let at = dispatch!(simd::level(), simd => self.items(simd, text, &mut changes));
        changes.latest = Vec::new();
        (changes, at)
    }

    pub fn recycle(&self, changes: Changes) {
        let mut shards = changes.shards;
        shards.iter_mut().for_each(Vec::clear);
        self.spare.lock().unwrap_or_else(PoisonError::into_inner).push(shards);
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

    /// Returns how many bytes it took.
    #[inline(always)]
    fn items<S: Simd>(&self, simd: S, text: &[u8], changes: &mut Changes) -> usize {
        let mut at = 0;
        let mut band = Band::new();
        let mut goes_on = true;
        while goes_on && at < text.len() {
            let base = at;
            band.read(simd, &text[base..]);
            goes_on = self.band_items(simd, text, &mut at, &band, changes).is_continue();
            let end = base + band.start(band.lines());
            changes.lines += if at == end { band.lines() as u64 } else { count_lines(&text[base..at]) };
        }
        at
    }

    /// Takes the items that start in the lines of the band at `at`, or anywhere in it if it has no whole line.
    #[inline(always)]
    fn band_items<S: Simd>(
        &self,
        simd: S,
        text: &[u8],
        at: &mut usize,
        band: &Band,
        changes: &mut Changes,
    ) -> ControlFlow<()> {
        let base = *at;
        if band.lines() == 0 {
            return self.any_items(simd, text, at, text.len().min(base + BAND), changes);
        }
        let mut line = 0;
        while line < band.lines() {
            // An item of several lines may have taken the start of this one.
            let is_untouched = *at == base + band.start(line);
            if is_untouched && (changes.last_time.is_some() || changes.opens_with_values) {
                line = self.plain_lines(band, line, changes);
                *at = base + band.start(line);
            }
            if line < band.lines() {
                line += 1;
                self.any_items(simd, text, at, base + band.start(line), changes)?;
            }
        }
        ControlFlow::Continue(())
    }

    /// Takes the lines from `first` on that are a timestamp or a change of a plain net, and returns the next.
    #[inline(always)]
    fn plain_lines(&self, band: &Band, first: usize, changes: &mut Changes) -> usize {
        let Changes { shards, marks, last_time, .. } = changes;
        let shards = &mut shards[..];
        let short = &*self.short;
        let mut step = marks.len() as u32;
        for line in first..band.lines() {
            let Assignment { code, digits, level } = band.assignment(line);
            let route = match usize::try_from(code).ok().and_then(|code| short.get(code)) {
                Some(route) => *route,
                None => self.long.get(&code).copied().unwrap_or_default(),
            };
            if u16::from(digits) <= route.width {
                if let Some(shard) = shards.get_mut(usize::from(route.shard)) {
                    shard.push(Change::new(step, route.position, level));
                }
                continue;
            }
            // A piece's first timestamp, and one that goes back, need their line's number.
            let is_in_order = |time: &Time| last_time.is_some_and(|last| last <= *time);
            let Some(time) = band.timestamp(line).filter(is_in_order) else { return line };
            *last_time = Some(time);
            marks.push(Mark::Time(time));
            step += 1;
        }
        band.lines()
    }

    /// Takes the items from `at` that start before `end`. It breaks at a fault, or if the text ends inside an item.
    // Inlined, this would take registers from the loops over plain lines.
    #[inline(never)]
    fn any_items<S: Simd>(
        &self,
        simd: S,
        text: &[u8],
        at: &mut usize,
        end: usize,
        changes: &mut Changes,
    ) -> ControlFlow<()> {
        simd.vectorize(
            #[inline(always)]
            || loop {
                let Some(line) = text.get(*at..end) else { return ControlFlow::Continue(()) };
                *at = end - line.trim_ascii_start().len();
                if *at == end {
                    return ControlFlow::Continue(());
                }
                match self.item(simd, text, *at, changes) {
                    Ok(Some(item_end)) => *at = item_end + 1,
                    Ok(None) => return ControlFlow::Break(()),
                    Err(cause) => {
                        changes.fault = Some((count_lines(&text[..*at]), cause));
                        *at = text.len();
                        return ControlFlow::Break(());
                    }
                }
            },
        )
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
                let blackout = Change::blackout(changes.marks.len() as u32);
                // Only the first of several with no value between them does anything.
                let is_dark = |shard: &Vec<Change>| shard.last().is_some_and(|last| last.is_blackout());
                changes
                    .shards
                    .iter_mut()
                    .filter(|shard| !is_dark(shard))
                    .for_each(|shard| shard.push(blackout));
                changes.latest.fill(Some(Level::default()));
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
        let step = changes.marks.len() as u32;
        let no_bits = || format!("{} is no binary value", quote(value));
        let mut overflows = false;
        if form == b'b' && self.header.nets[net] != Net::Text && !is_binary(value) {
            return Err(no_bits());
        }
        let kept = &self.kept[net];
        if kept.len() > 1 {
            changes.latest.resize(self.words, None);
        }
        if form != b'b' || !matches!(self.header.nets[net], Net::Bits(1..)) {
            changes.spellings.resize_with(self.words, Spellings::default);
        }
        for &Kept { position, word, slot } in kept {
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
                    let Level { known, bits } = changes.spellings[word].read(value, net, position);
                    (bits, known)
                }
                _ if position != REAL_WORD => (0, false),
                (b'b', Net::Bits(0)) => (0, false),
                (b'b', Net::Text) => {
                    let has_bits = value.iter().any(|&digit| level(digit) != Some(None));
                    let spellings = &mut changes.spellings[word];
                    spellings.other |= has_bits;
                    spellings.is_no_enumeration |= has_bits;
                    (0, false)
                }
                (b'b', _) => {
                    let (bits, known) = word_of(simd, value, 0);
                    let spellings = &mut changes.spellings[word];
                    spellings.real |= known;
                    spellings.is_no_enumeration |= known;
                    ((bits as f64).to_bits(), known)
                }
                _ => {
                    let real = parse_real(value)?;
                    let spellings = &mut changes.spellings[word];
                    spellings.real |= real.is_some();
                    spellings.is_no_enumeration |= real.is_some();
                    real.map_or((0, false), |real| (real.to_bits(), true))
                }
            };
            // A short value gives every word of a wide bus one, mostly the one that it had.
            let level = Level { known, bits };
            if kept.len() == 1 || changes.latest[word].replace(level) != Some(level) {
                changes.shards[usize::from(slot.shard)].push(Change::new(step, slot.position, level));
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
