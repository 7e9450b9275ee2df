//! Decides, before any value is read, which bits of which nets make each column.

use std::ops::Range;

use foldhash::HashMap;
use itertools::Itertools;
use smallvec::{SmallVec, smallvec};

use super::header::{Header, Net};
use super::naming::{self, Declared};
use crate::error::{Error, Result, bail};
use crate::read::Reader;
use crate::read::select::{Choice, Selection};
use crate::trace::{Encoding, LeftOut, Names, Signal};
use crate::value::Kind;

/// The most slices that `--split-wide` makes of one dump, since a declared width is not trusted.
const SLICES: u64 = 1 << 18;

/// A run of bits in one word.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Part {
    pub word: usize,
    pub shift: u32,
    pub width: u32,
}

/// How to make a column. Aliases share one.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Recipe {
    /// From the low end.
    pub parts: SmallVec<[Part; 1]>,
    pub encoding: Encoding,
}

#[derive(Debug, Default)]
pub struct Plan {
    /// The 64-bit words whose changes are kept: a net, and which word of it, from the low end.
    pub words: Vec<(usize, u32)>,
    pub recipes: Vec<Recipe>,
    /// Each with its recipe.
    pub signals: Vec<(Signal, usize)>,
    /// With its word.
    pub clock: Option<(Signal, usize)>,
    /// One-bit signals that may turn out to be clocks, each with its recipe.
    pub suspects: Vec<(String, usize)>,
    pub left_out: Vec<(String, LeftOut)>,
    word_numbers: HashMap<(usize, u32), usize>,
    recipe_numbers: HashMap<Recipe, usize>,
}

impl Plan {
    pub fn new(reader: &Reader, file: &str, header: &Header, warnings: &mut Vec<String>) -> Result<Self> {
        let declared = naming::signals(header);
        let names = declared.iter().map(|signal| &*signal.name).collect_vec();
        let selection = Selection::new(reader)?;
        let mut plan = Self::default();
        let mut clock_net = None;
        if let Some(name) = &reader.options.clock {
            let clock = find_clock(name, &declared, &names, header)
                .map_err(|cause| Error::new(format!("{file}: --clock: {cause}")))?;
            plan.clock = Some((signal(clock, Kind::Boolean, Some(1)), plan.word(clock.nets[0], 0)));
            clock_net = Some(&clock.nets);
        }
        if reader.options.time.is_some() {
            warnings.push(format!("{file}: --time is ignored, since a waveform has its own timestamps"));
        }
        let mut slices = 0;
        for each in &declared {
            let (choice, width) = (selection.choose(&[&each.name]), width(each, header));
            if width == 1 && clock_net.is_none() && !each.valueless {
                plan.suspect(each, header, choice);
            }
            let reason = match header.nets[each.nets[0]] {
                _ if clock_net == Some(&each.nets) => LeftOut::Clock,
                _ if each.valueless => LeftOut::NoValue,
                Net::Bits(0) => LeftOut::NoValue,
                _ if width > 64 && reader.options.split_wide => {
                    slices += width.div_ceil(64);
                    if slices > SLICES {
                        bail!("{file}: --split-wide passes its limit of 262,144 slices at `{}`", each.name);
                    }
                    plan.add_slices(each, header, &selection);
                    continue;
                }
                _ if choice == Choice::Skipped => LeftOut::NotSelected,
                Net::Text => LeftOut::Text,
                Net::Bits(_) if width > 64 => LeftOut::TooWide,
                Net::Bits(_) => {
                    plan.add_bits(
                        signal(each, Kind::Integer, None),
                        each,
                        0..width,
                        header,
                        &selection,
                        choice,
                    );
                    continue;
                }
                Net::Real => {
                    let parts = smallvec![Part { word: plan.word(each.nets[0], 0), shift: 0, width: 64 }];
                    let recipe = plan.recipe(Recipe { parts, encoding: Encoding::Real });
                    let real = Signal { mined: choice == Choice::Mined, ..signal(each, Kind::Real, None) };
                    plan.signals.push((real, recipe));
                    continue;
                }
            };
            plan.left_out.push((each.name.clone(), reason));
        }
        selection.review(file, &names, warnings)?;
        Ok(plan)
    }

    fn suspect(&mut self, bit: &Declared, header: &Header, choice: Choice) {
        if choice != Choice::Skipped || is_named_like_a_clock(&bit.name) {
            let parts = self.parts(bit, 0..1, header);
            let recipe = self.recipe(Recipe { parts, encoding: Encoding::Unsigned });
            self.suspects.push((bit.name.clone(), recipe));
        }
    }

    fn add_slices(&mut self, bus: &Declared, header: &Header, selection: &Selection) {
        let width = width(bus, header);
        let (left, right) = bus.indices.unwrap_or((width as i64 - 1, 0));
        let index = |bit: u64| if left > right { right + bit as i64 } else { right - bit as i64 };
        for low in (0..width.div_ceil(64)).rev().map(|word| word * 64) {
            let bits = low..width.min(low + 64);
            let indices = (index(bits.end - 1), index(low));
            let name = format!("{}[{}:{}]", bus.name, indices.0, indices.1);
            match selection.choose(&[&name, &bus.name]) {
                Choice::Skipped => self.left_out.push((name, LeftOut::NotSelected)),
                choice => {
                    let slice = Signal { name, indices: Some(indices), ..signal(bus, Kind::Integer, None) };
                    self.add_bits(slice, bus, bits, header, selection, choice);
                }
            }
        }
    }

    fn add_bits(
        &mut self,
        mut signal: Signal,
        of: &Declared,
        bits: Range<u64>,
        header: &Header,
        selection: &Selection,
        choice: Choice,
    ) {
        let len = (bits.end - bits.start) as u32;
        let holds_sign = bits.end == width(of, header) && (of.signed || selection.signed.matches(&of.name));
        signal.signed = len > 1 && (holds_sign || selection.signed.matches(&signal.name));
        if bits == (0..1) && !selection.numeric.matches(&signal.name) {
            signal.kind = Kind::Boolean;
        }
        (signal.width, signal.mined) = (Some(len), choice == Choice::Mined);
        let parts = self.parts(of, bits, header);
        let encoding = if signal.signed { Encoding::Signed } else { Encoding::Unsigned };
        let recipe = self.recipe(Recipe { parts, encoding });
        self.signals.push((signal, recipe));
    }

    fn parts(&mut self, of: &Declared, bits: Range<u64>, header: &Header) -> SmallVec<[Part; 1]> {
        let (mut parts, mut base) = (SmallVec::new(), 0);
        for &net in &of.nets {
            let end = base + net_width(header.nets[net]);
            let mut at = bits.start.max(base);
            while at < bits.end.min(end) {
                let (word, shift) = ((at - base) / 64, (at - base) % 64);
                let width = (bits.end.min(end) - at).min(64 - shift);
                parts.push(Part {
                    word: self.word(net, word as u32),
                    shift: shift as u32,
                    width: width as u32,
                });
                at += width;
            }
            base = end;
        }
        parts
    }

    fn word(&mut self, net: usize, word: u32) -> usize {
        *self.word_numbers.entry((net, word)).or_insert_with(|| {
            self.words.push((net, word));
            self.words.len() - 1
        })
    }

    fn recipe(&mut self, recipe: Recipe) -> usize {
        *self.recipe_numbers.entry(recipe).or_insert_with_key(|recipe| {
            self.recipes.push(recipe.clone());
            self.recipes.len() - 1
        })
    }
}

pub fn is_named_like_a_clock(name: &str) -> bool {
    let leaf = name.rsplit(['.', '/']).next().unwrap_or(name).to_ascii_lowercase();
    let mut words = leaf.split(|c: char| !c.is_ascii_alphabetic());
    let named = leaf.contains("clk")
        || leaf.contains("clock")
        || words.clone().any(|word| word.len() <= 3 && word.ends_with("ck") && word != "ack");
    named && !words.any(|word| matches!(word, "en" | "clken" | "enable" | "sel"))
}

fn find_clock<'a>(
    name: &str,
    declared: &'a [Declared],
    names: &[&str],
    header: &Header,
) -> Result<&'a Declared, String> {
    let names = Names::new(names.iter().copied());
    let matches = names.matches(name).into_iter().map(|index| &declared[index]).collect_vec();
    let clock = match matches.iter().min_by_key(|signal| signal.scope.len()) {
        Some(outermost) if matches.iter().all(|alias| alias.nets == outermost.nets) => outermost,
        _ => &declared[names.find(name)?],
    };
    match width(clock, header) {
        1 => Ok(clock),
        _ => Err(format!("`{}` is not a one-bit signal", clock.name)),
    }
}

fn signal(declared: &Declared, kind: Kind, width: Option<u32>) -> Signal {
    let Declared { name, scope, instance_depth, is_port, indices, .. } = declared;
    Signal {
        scope: scope.clone(),
        instance_depth: *instance_depth,
        is_port: *is_port,
        width,
        indices: *indices,
        ..Signal::new(name, kind)
    }
}

fn width(signal: &Declared, header: &Header) -> u64 {
    signal.nets.iter().map(|&net| net_width(header.nets[net])).sum()
}

fn net_width(net: Net) -> u64 {
    if let Net::Bits(width) = net { width.into() } else { 0 }
}
