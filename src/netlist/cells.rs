//! Yosys's combinational cells as gates.

use itertools::Itertools;

use super::graph::Graph;
use super::json::{Cell, Net};
use super::ternary::{Trit, Unknowns};
use crate::logic::{Arithmetic, Bit, Gates, Word};
use crate::value::Int;

/// Each output bit of these reads one bit of each operand, so a vector may feed its own other bits through them.
const BITWISE: [&str; 8] = ["$not", "$pos", "$buf", "$and", "$or", "$xor", "$xnor", "$mux"];
const OTHERS: [&str; 31] = [
    "$pmux",
    "$reduce_and",
    "$reduce_or",
    "$reduce_bool",
    "$reduce_xor",
    "$reduce_xnor",
    "$logic_not",
    "$logic_and",
    "$logic_or",
    "$eq",
    "$ne",
    "$eqx",
    "$nex",
    "$lt",
    "$le",
    "$gt",
    "$ge",
    "$neg",
    "$add",
    "$sub",
    "$mul",
    "$div",
    "$mod",
    "$shl",
    "$sshl",
    "$shr",
    "$sshr",
    "$shift",
    "$shiftx",
    "$pow",
    "$tribuf",
];

pub fn is_bitwise(cell: &Cell) -> bool {
    BITWISE.contains(&&*cell.kind)
}

pub fn is_combinational(cell: &Cell) -> bool {
    is_bitwise(cell) || OTHERS.contains(&&*cell.kind)
}

/// What one output bit of a bitwise cell reads: a bit of `A`, one of `B`, and a multiplexer's condition.
pub fn operands_of_bit(cell: &Cell, position: usize) -> [Net; 3] {
    let is_signed = is_signed(cell);
    let extended = |port: &str| {
        let nets = cell.port(port);
        nets.get(position).or(nets.last().filter(|_| is_signed)).copied().unwrap_or(Net::Constant('0'))
    };
    [extended("A"), extended("B"), cell.port("S").first().copied().unwrap_or(Net::Constant('0'))]
}

/// An operation is signed only if all its operands are.
fn is_signed(cell: &Cell) -> bool {
    cell.flag("A_SIGNED") && (cell.port("B").is_empty() || cell.flag("B_SIGNED"))
}

pub struct Builder<'a> {
    pub graph: &'a mut Graph,
    pub unknowns: Unknowns,
    pub name: &'a str,
    pub cell: &'a Cell,
}

impl Builder<'_> {
    pub fn bitwise(&mut self, [a, b, condition]: [Trit; 3]) -> Trit {
        let graph = &mut *self.graph;
        match &*self.cell.kind {
            "$not" => !a,
            "$and" => Trit::all(graph, &[a, b]),
            "$or" => Trit::any(graph, &[a, b]),
            "$xor" => Trit::xor(graph, a, b),
            "$xnor" => !Trit::xor(graph, a, b),
            // Yosys names the multiplexers that it makes of `if` and `case`, and `?:` treats `x` differently.
            "$mux" if self.name.contains("$procmux$") => {
                let is_taken = self.unknowns.is_taken(graph, condition);
                Trit::pick(graph, is_taken, b, a)
            }
            "$mux" => Trit::select(graph, condition, b, a),
            _ => a,
        }
    }

    /// The output of any other cell, given its ports `A`, `B` and `S` (or `EN`).
    pub fn whole(&mut self, a: &[Trit], b: &[Trit], conditions: &[Trit]) -> Vec<Trit> {
        let width = self.cell.port("Y").len();
        let mut output = match &*self.cell.kind {
            "$pmux" => self.cases(a, b, conditions),
            "$tribuf" => self.buffer(a, conditions),
            "$neg" | "$add" | "$sub" | "$mul" | "$div" | "$mod" | "$pow" => self.arithmetic(a, b, width),
            "$shl" | "$sshl" | "$shr" | "$sshr" | "$shift" | "$shiftx" => self.shift(a, b, width),
            _ => vec![self.test(a, b)],
        };
        output.resize(width, Trit::constant(self.graph, false));
        output
    }

    fn cases(&mut self, default: &[Trit], values: &[Trit], conditions: &[Trit]) -> Vec<Trit> {
        let mut output = default.to_vec();
        for (&condition, value) in conditions.iter().zip(values.chunks(default.len().max(1))) {
            let is_taken = self.unknowns.is_taken(self.graph, condition);
            for (old, &new) in output.iter_mut().zip(value) {
                *old = Trit::pick(self.graph, is_taken, new, *old);
            }
        }
        output
    }

    fn buffer(&mut self, value: &[Trit], enable: &[Trit]) -> Vec<Trit> {
        let enable = Trit::all(self.graph, enable);
        let driven = |&bit: &Trit| {
            let floating = self.unknowns.fresh(self.graph);
            Trit::select(self.graph, enable, bit, floating)
        };
        value.iter().map(driven).collect()
    }

    /// An operation whose result is one bit.
    fn test(&mut self, a: &[Trit], b: &[Trit]) -> Trit {
        let graph = &mut *self.graph;
        let parity = |graph: &mut Graph| {
            a.iter().fold(Trit::constant(graph, false), |sum, &bit| Trit::xor(graph, sum, bit))
        };
        let truths = |graph: &mut Graph| [a, b].map(|operand| Trit::any(graph, operand));
        match &*self.cell.kind {
            "$reduce_and" => Trit::all(graph, a),
            "$reduce_or" | "$reduce_bool" => Trit::any(graph, a),
            "$reduce_xor" => parity(graph),
            "$reduce_xnor" => !parity(graph),
            "$logic_not" => !Trit::any(graph, a),
            "$logic_and" => {
                let truths = truths(graph);
                Trit::all(graph, &truths)
            }
            "$logic_or" => {
                let truths = truths(graph);
                Trit::any(graph, &truths)
            }
            "$eq" => self.equal(a, b),
            "$ne" => !self.equal(a, b),
            "$eqx" => self.identical(a, b),
            "$nex" => !self.identical(a, b),
            "$lt" => self.less(a, b),
            "$gt" => self.less(b, a),
            "$le" => !self.less(b, a),
            _ => !self.less(a, b),
        }
    }

    /// The operands' bits side by side, the shorter one extended.
    fn pairs(&self, a: &[Trit], b: &[Trit]) -> Vec<(Trit, Trit)> {
        let [a, b] = [a, b].map(|own| self.extended(own, is_signed(self.cell), a.len().max(b.len())));
        a.into_iter().zip(b).collect()
    }

    fn extended(&self, trits: &[Trit], is_signed: bool, width: usize) -> Vec<Trit> {
        let fill = trits.last().copied().filter(|_| is_signed).unwrap_or(Trit::constant(self.graph, false));
        trits.iter().copied().pad_using(width, |_| fill).collect()
    }

    fn equal(&mut self, a: &[Trit], b: &[Trit]) -> Trit {
        let same = self.pairs(a, b).into_iter().map(|(a, b)| !Trit::xor(self.graph, a, b)).collect_vec();
        Trit::all(self.graph, &same)
    }

    /// `===`, for which a simulator's `x` is a value of its own.
    fn identical(&mut self, a: &[Trit], b: &[Trit]) -> Trit {
        let mut same = Vec::new();
        for (a, b) in self.pairs(a, b) {
            let graph = &mut *self.graph;
            let difference = Trit::xor(graph, a, b);
            let sees_unknown = graph.and(difference.unknown, !self.unknowns.is_hardware);
            let both_unknown = graph.and(a.unknown, b.unknown);
            same.push(graph.select(sees_unknown, both_unknown, !difference.value));
        }
        let value = self.graph.all(same);
        Trit::known(self.graph, value)
    }

    fn less(&mut self, a: &[Trit], b: &[Trit]) -> Trit {
        let unknown = Trit::any_unknown(self.graph, &[a, b].concat());
        let [a, b] = [a, b].map(|operand| self.word(operand, is_signed(self.cell)));
        Trit { value: self.graph.less(&a, &b), unknown }
    }

    fn word(&self, trits: &[Trit], is_signed: bool) -> Word {
        let sign = (!is_signed || trits.is_empty()).then(|| self.graph.constant(false));
        Word::new(trits.iter().map(|trit| trit.value).chain(sign))
    }

    /// One unknown bit makes the whole result unknown.
    fn arithmetic(&mut self, a: &[Trit], b: &[Trit], width: usize) -> Vec<Trit> {
        let unknown = Trit::any_unknown(self.graph, &[a, b].concat());
        let kind = &*self.cell.kind;
        if kind == "$pow" {
            let base = self.word(a, self.cell.flag("A_SIGNED"));
            let exponent = self.word(b, self.cell.flag("B_SIGNED"));
            let is_zero = self.graph.equal(&base, &self.graph.word_of(&Int::ZERO));
            let is_undefined = self.graph.and(is_zero, exponent.sign());
            let power = self.power(base, &exponent, width);
            return self.unless(is_undefined, &power, unknown, width);
        }
        let [a, b] = [a, b].map(|operand| self.word(operand, is_signed(self.cell)));
        let graph = &mut *self.graph;
        let mut is_undefined = graph.constant(false);
        let result = match kind {
            "$neg" => graph.negated(&a),
            "$add" => graph.sum((&a).min(&b), (&a).max(&b)),
            "$sub" => graph.difference(&a, &b),
            "$mul" => graph.product(&a, &b),
            _ => {
                is_undefined = graph.equal(&b, &graph.word_of(&Int::ZERO));
                let [quotient, remainder] = graph.division(&a, &b);
                if kind == "$div" { quotient } else { remainder }
            }
        };
        self.unless(is_undefined, &result, unknown, width)
    }

    /// The low bits of `result`, and `x` where it `is_undefined`.
    fn unless(&mut self, is_undefined: Bit, result: &Word, unknown: Bit, width: usize) -> Vec<Trit> {
        let bit = |position: usize| {
            let defined = Trit { value: result.bit(position), unknown };
            if self.graph.value(is_undefined) == Some(false) {
                return defined;
            }
            let undefined = self.unknowns.fresh(self.graph);
            Trit::pick(self.graph, is_undefined, undefined, defined)
        };
        (0..width).map(bit).collect()
    }

    /// By repeated squaring. Designs raise constants, for which the squares fold away.
    fn power(&mut self, mut base: Word, exponent: &Word, width: usize) -> Word {
        let graph = &mut *self.graph;
        let mut power = graph.word_of(&Int::ONE);
        // With a negative exponent, only 1 and -1 give more than a fraction.
        let magnitude = graph.magnitude(&base);
        let is_unit = graph.equal(&magnitude, &power);
        let vanishes = graph.and(exponent.sign(), !is_unit);
        for position in 0..exponent.len() - 1 {
            let product = graph.product(&power, &base).signed(width.max(1));
            power = graph.select_word(exponent.bit(position), &product, &power);
            base = graph.product(&base, &base).signed(width.max(1));
        }
        graph.select_word(vanishes, &graph.word_of(&Int::ZERO), &power)
    }

    /// Unknown bits move along, but an unknown count makes the whole result unknown.
    fn shift(&mut self, a: &[Trit], count: &[Trit], width: usize) -> Vec<Trit> {
        let kind = &*self.cell.kind;
        let is_signed = self.cell.flag("A_SIGNED");
        let may_turn = matches!(kind, "$shift" | "$shiftx") && self.cell.flag("B_SIGNED");
        let count_unknown = Trit::any_unknown(self.graph, count);
        let count = self.word(count, may_turn);
        let distance = self.graph.magnitude(&count);

        let shifted = |this: &mut Self, is_left: bool| {
            if kind == "$shiftx" {
                // Each bit that lies outside the vector is an `x` of its own.
                let [no, yes] = [false, true].map(|value| Trit::constant(this.graph, value));
                let inside = this.barrel(vec![yes; a.len()], &distance, is_left, no, width);
                let selected = this.barrel(a.to_vec(), &distance, is_left, no, width);
                let bit = |(inside, selected): (Trit, Trit)| {
                    let outside = this.unknowns.fresh(this.graph);
                    Trit::pick(this.graph, inside.value, selected, outside)
                };
                return inside.into_iter().zip(selected).map(bit).collect();
            }
            let value = this.extended(a, is_signed, width);
            let sign = value.last().copied().filter(|_| kind == "$sshr" && is_signed);
            this.barrel(value, &distance, is_left, sign.unwrap_or(Trit::constant(this.graph, false)), width)
        };
        let mut output: Vec<Trit> = shifted(self, matches!(kind, "$shl" | "$sshl"));
        if self.graph.value(count.sign()) != Some(false) {
            for (bit, turned) in output.iter_mut().zip(shifted(self, true)) {
                *bit = Trit::pick(self.graph, count.sign(), turned, *bit);
            }
        }
        output.iter().map(|bit| Trit { unknown: self.graph.or(bit.unknown, count_unknown), ..*bit }).collect()
    }

    fn barrel(
        &mut self,
        mut bits: Vec<Trit>,
        distance: &Word,
        is_left: bool,
        fill: Trit,
        width: usize,
    ) -> Vec<Trit> {
        bits.resize(bits.len().max(width), fill);
        // The long moves come first, as each stage then needs fewer bits of the one before.
        for stage in (0..distance.len() - 1).rev() {
            let step = 1usize << stage.min(31);
            let moved = |position: usize| {
                let source = if is_left { position.checked_sub(step) } else { Some(position + step) };
                let source = source.and_then(|source| bits.get(source)).copied().unwrap_or(fill);
                Trit::pick(self.graph, distance.bit(stage), source, bits[position])
            };
            let needed = if is_left { width } else { width + step - 1 };
            bits = (0..bits.len().min(needed)).map(moved).collect();
        }
        bits.truncate(width);
        bits
    }
}
