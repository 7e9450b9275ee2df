//! One instance's signals over the study, and what is plain to see of each.

use std::cmp::Reverse;
use std::sync::Arc;

use foldhash::HashMap;
use itertools::Itertools;
use rayon::prelude::*;

use super::study::Study;
use crate::bits;
use crate::derive::Truth;
use crate::naming::{is_next_state, words};
use crate::policy::learn::{FEW_VALUES, NARROW_BITS};
use crate::schema::SignalId;
use crate::space::Class;
use crate::template::syntax::build::{self, Tree};
use crate::template::syntax::{Function, Head, Infix};
use crate::trace::{Column, match_values};
use crate::value::{Kind, Value};

/// A signal with more values than this has them counted no further.
const COUNTED_VALUES: usize = 1024;

/// The signals that vary, one for each class.
pub struct Scope<'a> {
    pub study: &'a Study<'a>,
    pub flags: Vec<Flag>,
    pub numbers: Vec<Number>,
}

/// What flags and numbers have in common.
pub struct Net {
    /// The leader of its class, by which formulas name it.
    pub id: SignalId,
    /// The instance's own names for it, best first.
    pub names: Vec<SignalId>,
    /// The instants at which it differs from the one before, both being known.
    pub changes: Vec<u64>,
    /// Whether it is named as a register's input. It then foretells that register, and explains nothing.
    pub is_next_state: bool,
}

pub struct Flag {
    pub net: Net,
    pub now: Truth,
    pub before: Truth,
}

/// An integer or an enumeration. Its values are taken as their low bits.
pub struct Number {
    pub net: Net,
    pub width: u32,
    pub is_signed: bool,
    pub is_text: bool,
    columns: [Arc<Column>; 2],
    /// Its values, each with the times that it came, most frequent first. Empty if there are very many.
    pub values: Vec<(u64, u64)>,
    /// Whether most of its changes are steps of one.
    pub is_counter: bool,
}

impl<'a> Scope<'a> {
    /// `classes` come with their names in the instance.
    pub fn new(study: &'a Study<'a>, classes: &[(&Class, Vec<SignalId>)]) -> Self {
        let net = |(class, names): &(&Class, Vec<SignalId>)| {
            let changes =
                study.truth(&build::call(Function::Stable, [build::variable(class.leader().index())])).no;
            let is_next_state = names.iter().all(|&name| is_next_state(study.schema.signals[name].leaf()));
            Net { id: class.leader(), names: names.clone(), changes, is_next_state }
        };
        let of_kind = |kind: Kind| classes.par_iter().filter(move |(class, _)| class.kind == kind).map(net);
        let flag = |net: Net| {
            let [now, before] = [0, 1].map(|delay| Truth::of_column(study.column(net.id, delay)));
            Flag { net, now, before }
        };
        let flags = of_kind(Kind::Boolean).map(flag).collect();
        let numbers = of_kind(Kind::Integer).map(|net| Number::new(study, net)).collect();
        Self { study, flags, numbers }
    }

    /// The flags that may explain others.
    pub fn causes(&self) -> impl Iterator<Item = &Flag> + Clone {
        self.flags.iter().filter(|flag| !flag.net.is_next_state)
    }

    /// The words of the name of a signal.
    pub fn words(&self, name: SignalId) -> Vec<String> {
        words(self.study.schema.signals[name].leaf()).collect()
    }

    /// Whether any of its names has a word that ends in one of `hints`.
    pub fn is_named(&self, net: &Net, hints: &[&str]) -> bool {
        net.names.iter().any(|&name| self.has_word(name, hints))
    }

    pub fn has_word(&self, name: SignalId, hints: &[&str]) -> bool {
        self.words(name).iter().any(|word| hints.iter().any(|hint| word.ends_with(hint)))
    }
}

impl Net {
    pub fn tree(&self) -> Tree {
        build::variable(self.id.index())
    }

    pub fn change_count(&self) -> u64 {
        bits::count(&self.changes)
    }
}

impl Flag {
    /// The flag, or its opposite.
    pub fn literal(&self, value: bool) -> Tree {
        if value { self.net.tree() } else { build::not(self.net.tree()) }
    }
}

impl Number {
    fn new(study: &Study<'_>, net: Net) -> Self {
        let signal = &study.schema.signals[net.id];
        let mut number = Self {
            width: if signal.is_text() { 64 } else { study.schema.widths[net.id] },
            is_signed: signal.signed,
            is_text: signal.is_text(),
            columns: [0, 1].map(|delay| study.column(net.id, delay).clone()),
            values: Vec::new(),
            is_counter: false,
            net,
        };
        let mut arrivals: HashMap<u64, u64> = HashMap::default();
        let known_since =
            number.columns[0].known().map(|known| bits::flips(known.iter().copied()).collect_vec());
        let news = bits::union(
            study.len,
            [&number.columns[0].changes()].into_iter().chain(&known_since).map(|set| &set[..]),
        );
        for value in bits::ones(news).take_while(|&at| at < study.len).filter_map(|at| number.at(at, 0)) {
            *arrivals.entry(value).or_default() += 1;
            if arrivals.len() > COUNTED_VALUES {
                arrivals.clear();
                break;
            }
        }
        number.values =
            arrivals.into_iter().sorted_by_key(|&(value, count)| (Reverse(count), value)).collect();

        let sample = spread(&number.net.changes, 64);
        let units = [1, -1].map(|unit| sample.iter().filter(|&&at| number.step(at) == Some(unit)).count());
        number.is_counter = !number.is_text && number.width > 1 && 2 * (units[0] + units[1]) > sample.len();
        number
    }

    /// Its bits at an instant, or one before that.
    #[inline]
    pub fn at(&self, instant: usize, delay: usize) -> Option<u64> {
        let column = &self.columns[delay];
        let bits = match_values!(column.values(),
            Bits(words) => u64::from(bits::get(words, instant)),
            Ints(ints) => i128::from(ints[instant]) as u64,
            Real(_) => return None,
        );
        column.is_known(instant).then_some(bits & self.mask())
    }

    pub fn mask(&self) -> u64 {
        u64::MAX >> (64 - self.width.clamp(1, 64))
    }

    /// Bits of its width, read in two's complement.
    pub fn as_signed(&self, bits: u64) -> i64 {
        let spare = 64 - self.width.clamp(1, 64);
        (bits << spare).cast_signed() >> spare
    }

    /// How far it has moved since the instant before, as a register counts.
    pub fn step(&self, instant: usize) -> Option<i64> {
        Some(self.as_signed(self.at(instant, 0)?.wrapping_sub(self.at(instant, 1)?)))
    }

    /// Whether it has few enough values to be a state, an opcode or an address of registers.
    pub fn has_few_values(&self) -> bool {
        (1..=FEW_VALUES).contains(&self.values.len())
    }

    /// Whether its bits may each mean something, as those of a byte mask or a request vector do.
    pub fn is_packed(&self) -> bool {
        let is_noise = self.width > 5 && self.values.len() > FEW_VALUES;
        (2..=NARROW_BITS).contains(&self.width)
            && !self.is_counter
            && !self.is_signed
            && !self.values.is_empty()
            && !is_noise
    }

    pub fn known(&self) -> Option<&[u64]> {
        self.columns[0].known()
    }

    pub fn literal(&self, bits: u64, study: &Study<'_>) -> Tree {
        let value = if self.is_signed { Value::int(self.as_signed(bits)) } else { Value::int(bits) };
        match study.schema.signals[self.net.id].text(&value) {
            Some(text) => build::node(Head::Text(text.into()), []),
            None => build::literal(value),
        }
    }

    pub fn is(&self, bits: u64, study: &Study<'_>) -> Tree {
        build::equal(self.net.tree(), self.literal(bits, study))
    }

    /// `value` as its register would hold it.
    pub fn wrapped(&self, value: Tree) -> Tree {
        build::call(
            if self.is_signed { Function::Signed } else { Function::Wrap },
            [value, build::int(self.width)],
        )
    }

    pub fn slice(&self, high: u32, low: u32) -> Tree {
        build::node(Head::Bits, [self.net.tree(), build::int(high), build::int(low)])
    }

    /// Whether `self == value` may be stated with no `wrap`, if it never wrapped. A narrow counter that has yet
    /// to reach its end would break that in a longer run.
    pub fn stays_in_range(&self) -> bool {
        let Some((low, high)) = self.columns[0].summary().integer_range() else { return false };
        let is_far_from_end = self.width >= 32 && low.abs().max(high) < 1 << (self.width - 2);
        let arrivals = |end: i128| {
            self.values.iter().find(|(value, _)| *value == end as u64 & self.mask()).map(|it| it.1)
        };
        is_far_from_end || [low, high].into_iter().all(|end| arrivals(end) >= Some(5))
    }
}

/// `base + amount`, or `base - amount` where that reads better.
pub fn offset(base: Tree, amount: i64) -> Tree {
    match amount {
        0 => base,
        1.. => build::infix(base, Infix::Add, build::int(amount)),
        _ => build::infix(base, Infix::Subtract, build::int(amount.unsigned_abs())),
    }
}

/// The formula with `past` around each signal, as in `past(a) + past(b)`.
pub fn of_past(tree: &Tree, delay: usize) -> Tree {
    tree.substitute(|node| {
        matches!(node.head, Head::Variable(_)).then(|| build::past(Arc::new(node.clone()), delay))
    })
}

/// Up to `most` of some instants, from all over.
#[inline]
pub fn spread(instants: &[u64], most: usize) -> Vec<usize> {
    let count = bits::count(instants) as usize;
    if count <= most {
        return bits::ones(instants.iter().copied()).collect();
    }
    // One from each equal share, at a place that differs from share to share, so as not to beat with a period.
    let rank = |share: usize| {
        let start = share * count / most;
        let end = (share + 1) * count / most;
        start + (share.wrapping_mul(0x9e37_79b9) >> 7) % (end - start)
    };
    bits::nth_ones(instants, (0..most).map(rank))
}
