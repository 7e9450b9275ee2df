//! Decides, before any value is read, which bits of which nets make each column.

use std::ops::Range;
use std::sync::Arc;

use foldhash::HashMap;
use itertools::Itertools;
use smallvec::{SmallVec, smallvec};

use super::follower::Level;
use super::header::{Header, Net};
use super::naming::{self, Declared};
use super::strings::{INTEGER_WORD, REAL_WORD, Spellings, TEXT_WORD};
use crate::error::{Error, Result, bail};
use crate::read::reader::Reader;
use crate::read::select::{Choice, Selection};
use crate::trace::{Encoding, LeftOut, Names, Signal, TOP};
use crate::value::{Kind, Value};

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

impl Recipe {
    pub fn width(&self) -> u32 {
        self.parts.iter().map(|part| part.width).sum()
    }

    /// The value that the words make, given the `level` of each.
    pub fn value(&self, level: impl Fn(usize) -> Level, kind: Kind) -> Option<Value> {
        let mut bits = 0;
        let mut width = 0;
        for part in &self.parts {
            let level = Some(level(part.word)).filter(|level| level.known)?;
            bits |= (level.bits >> part.shift & low_bits(part.width)) << width;
            width += part.width;
        }
        let value = match self.encoding {
            _ if kind == Kind::Boolean => Value::Bool(bits == 1),
            Encoding::Unsigned => Value::int(bits),
            Encoding::Signed => Value::int((bits << (64 - width)).cast_signed() >> (64 - width)),
            Encoding::Real => Value::Real(f64::from_bits(bits)),
        };
        Some(value)
    }
}

pub fn low_bits(width: u32) -> u64 {
    u64::MAX >> (64 - width)
}

/// How a signal's column is made.
#[derive(Clone, Copy, Debug)]
pub enum Making {
    /// By this recipe.
    Bits(usize),
    /// The net has no bits, and its values may come as text. It has a recipe for each type that
    /// they may turn out to have.
    Undecided {
        real: usize,
        signed: usize,
        unsigned: usize,
        text: usize,
        flag_kind: Kind,
        must_be_text: bool,
    },
}

impl Making {
    fn recipes(self) -> SmallVec<[usize; 4]> {
        match self {
            Self::Bits(recipe) => smallvec![recipe],
            Self::Undecided { real, signed, unsigned, text, .. } => smallvec![real, signed, unsigned, text],
        }
    }
}

/// The other signals that `--clock` matches. They must have the same edges as the one that is chosen.
#[derive(Debug, Default)]
pub struct Namesakes {
    pub words: Vec<usize>,
    /// What to say if one of them does not.
    pub ambiguity: String,
}

#[derive(Debug, Default)]
pub struct Plan {
    /// The 64-bit words whose changes are kept: a net, and which word of it, from the low end.
    pub words: Vec<(usize, u32)>,
    pub recipes: Vec<Recipe>,
    pub signals: Vec<(Signal, Making)>,
    /// With its recipe, which is of one word.
    pub clock: Option<(Signal, usize)>,
    pub namesakes: Namesakes,
    /// If a Verilator harness drives the clock, the model's other ports, each with its lowest word.
    pub ports: Vec<(String, usize)>,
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
        if let Some(name) = reader.options.clock() {
            let clock = plan
                .choose_clock(name, &declared, header)
                .map_err(|cause| Error::new(format!("{file}: --clock: {cause}")))?;
            clock_net = Some(&clock.nets);
            if !reader.only_named {
                plan.add_ports(clock, &declared, header);
            }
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
                Net::Bits(0) if choice == Choice::Skipped => LeftOut::NoValue,
                _ if width > 64 && reader.options.split_wide => {
                    slices += width.div_ceil(64);
                    if slices > SLICES {
                        bail!("{file}: --split-wide passes its limit of 262,144 slices at `{}`", each.name);
                    }
                    plan.add_slices(each, header, &selection);
                    continue;
                }
                _ if choice == Choice::Skipped => LeftOut::NotSelected,
                Net::Real | Net::Text | Net::Bits(0) => {
                    plan.add_undecided(each, &selection, choice);
                    continue;
                }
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
            };
            plan.left_out.push((each.name.clone(), reason));
        }
        selection.review(file, &names, warnings)?;
        Ok(plan)
    }

    /// The outermost signal that `name` matches. A simulator may give a clock a code of its own in
    /// each module, so whether the others are the same clock shows only in their values.
    fn choose_clock<'a>(
        &mut self,
        name: &str,
        declared: &'a [Declared],
        header: &Header,
    ) -> Result<&'a Declared, String> {
        let names = Names::new(declared.iter().map(|signal| &*signal.name));
        let objection = names.find(name).err().unwrap_or_default();
        let matches = names.matches(name).into_iter().map(|index| &declared[index]).collect_vec();
        let Some(&clock) = matches.iter().min_by_key(|signal| signal.scope.len()) else {
            return Err(objection);
        };
        let others = matches.iter().filter(|other| other.nets != clock.nets).collect_vec();
        if !others.is_empty() && matches.iter().any(|signal| width(signal, header) != 1) {
            return Err(objection);
        }
        if width(clock, header) != 1 {
            return Err(format!("`{}` is not a one-bit signal", clock.name));
        }
        let parts = self.parts(clock, 0..1, header);
        let recipe = self.recipe(Recipe { parts, encoding: Encoding::Unsigned });
        self.clock = Some((signal(clock, Kind::Boolean, Some(1)), recipe));
        let words = others.iter().map(|other| self.word(other.nets[0], 0)).unique().collect();
        self.namesakes = Namesakes { words, ambiguity: objection };
        Ok(clock)
    }

    fn add_ports(&mut self, clock: &Declared, declared: &[Declared], header: &Header) {
        let is_port = |signal: &&Declared| signal.scope.len() == 1 && signal.name.starts_with(TOP);
        let ports = declared.iter().filter(is_port).filter(|port| !port.valueless && width(port, header) > 0);
        let (clocks, others): (Vec<_>, Vec<_>) = ports.partition(|port| port.nets == clock.nets);
        if !clocks.is_empty() {
            for port in others.into_iter().unique_by(|port| port.nets[0]) {
                let word = self.word(port.nets[0], 0);
                self.ports.push((port.name.clone(), word));
            }
        }
    }

    fn add_undecided(&mut self, of: &Declared, selection: &Selection, choice: Choice) {
        let mut recipe = |position, encoding| {
            let parts = smallvec![Part { word: self.word(of.nets[0], position), shift: 0, width: 64 }];
            self.recipe(Recipe { parts, encoding })
        };
        let making = Making::Undecided {
            real: recipe(REAL_WORD, Encoding::Real),
            signed: recipe(INTEGER_WORD, Encoding::Signed),
            unsigned: recipe(INTEGER_WORD, Encoding::Unsigned),
            text: recipe(TEXT_WORD, Encoding::Unsigned),
            must_be_text: selection.text.matches(&of.name),
            flag_kind: if selection.numeric.matches(&of.name) { Kind::Integer } else { Kind::Boolean },
        };
        self.signals
            .push((Signal { mined: choice == Choice::Mined, ..signal(of, Kind::Real, None) }, making));
    }

    /// The words that the signals at these positions are made of.
    pub fn words_of(&self, signals: &[usize]) -> Vec<usize> {
        let recipes = signals.iter().flat_map(|&signal| self.signals[signal].1.recipes());
        recipes.flat_map(|recipe| &self.recipes[recipe].parts).map(|part| part.word).unique().collect()
    }

    /// A signal with its type, and its recipe, once the `spellings` of each word are known, or why it has none.
    pub fn settle(
        &self,
        (signal, making): &(Signal, Making),
        spellings: &[Spellings],
        header: &Header,
    ) -> Result<(Signal, usize), LeftOut> {
        match *making {
            Making::Bits(recipe)
                if self.recipes[recipe].parts.iter().any(|part| spellings[part.word].other) =>
            {
                Err(LeftOut::Text)
            }
            Making::Bits(recipe) => Ok((signal.clone(), recipe)),
            Making::Undecided { real, signed, unsigned, text, flag_kind, must_be_text } => {
                let word = self.recipes[real].parts[0].word;
                let number = spellings[word].settle(header.nets[self.words[word].0]);
                if must_be_text || number == Err(LeftOut::Text) {
                    let texts = spellings[self.recipes[text].parts[0].word].enumeration();
                    let texts = texts.filter(|_| !spellings[word].is_no_enumeration).ok_or(LeftOut::Text)?;
                    return Ok((signal.clone().with_texts(texts.clone()), text));
                }
                let (kind, recipe) = match number? {
                    (Kind::Boolean, _) => (flag_kind, unsigned),
                    (kind, Encoding::Unsigned) => (kind, unsigned),
                    (kind, Encoding::Signed) => (kind, signed),
                    (kind, Encoding::Real) => (kind, real),
                };
                Ok((Signal { kind, ..signal.clone() }, recipe))
            }
        }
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
                    let mut slice =
                        Signal { name, indices: Some(indices), ..signal(bus, Kind::Integer, None) };
                    if let Some(leaf) =
                        slice.outer_path.as_mut().and_then(|path| Arc::make_mut(path).last_mut())
                    {
                        *leaf += &format!("[{}:{}]", indices.0, indices.1);
                    }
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
        let holds_sign = bits.end == width(of, header) && selection.is_signed(&of.name).unwrap_or(of.signed);
        signal.signed = len > 1 && selection.is_signed(&signal.name).unwrap_or(holds_sign);
        if bits == (0..1) && !selection.numeric.matches(&signal.name) {
            signal.kind = Kind::Boolean;
        }
        (signal.width, signal.mined) = (Some(len), choice == Choice::Mined);
        let parts = self.parts(of, bits, header);
        let encoding = if signal.signed { Encoding::Signed } else { Encoding::Unsigned };
        let recipe = self.recipe(Recipe { parts, encoding });
        self.signals.push((signal, Making::Bits(recipe)));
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

fn signal(declared: &Declared, kind: Kind, width: Option<u32>) -> Signal {
    let Declared { name, scope, instance_depth, is_port, indices, .. } = declared;
    Signal {
        scope: scope.clone(),
        instance_depth: *instance_depth,
        is_port: *is_port,
        is_in_subroutine: declared.is_in_subroutine,
        outer_path: declared.outer_path.clone(),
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
