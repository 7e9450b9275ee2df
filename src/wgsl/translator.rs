//! Turns a program's nodes into lines of code, tracking where each has a value.

use super::class::{Bounds, Lanes, words_before};
use super::code::Word::Constant;
use super::code::{ALL, Code, NONE, Needs, Word};
use super::integer::Integer;
use super::real::Real;
use crate::template::scalar::MAX_BITS;
use crate::template::{Binary, Comparison, Interval, NodeId, Op, Program, Unary};
use crate::value::{Kind, Value};

/// A power is multiplied out.
const MOST_EXPONENT: u32 = 16;
/// Any larger count gives the same result as this one, or equally none.
const MOST_COUNT: u32 = MAX_BITS as u32 + 2;
const LIMIT_WORDS: usize = MAX_BITS / 32;

/// The code and its result, unless it passes `most_lines`. `bounds` are those of the parameters.
pub fn translate(
    program: &Program,
    lanes: Lanes,
    bounds: &[Bounds],
    most_lines: usize,
) -> Option<(Code, Flag)> {
    let of_kind = |kind, bounds: Option<Bounds>| match (kind, bounds) {
        (Kind::Integer, Some(bounds)) => bounds.interval(),
        (Kind::Boolean, _) => Interval::BOOLEAN,
        _ => Interval::ANY,
    };
    let of_inputs = match lanes {
        Lanes::Packed => None,
        Lanes::Narrow(bounds) | Lanes::Wide(bounds) => Some(bounds),
    };
    let intervals = program.intervals(
        |index| of_kind(program.inputs[index], of_inputs),
        |index| of_kind(program.parameters[index], Some(bounds[index])),
    );
    let mut translator =
        Translator { program, lanes, bounds, intervals: intervals.into_vec(), code: Code::default(), terms: Vec::new() };
    for node in 0..program.nodes.len() {
        let term = translator.node(node);
        translator.terms.push(term);
        if translator.code.len() > most_lines {
            return None;
        }
    }
    let root = translator.flag(program.root());
    Some((translator.code, root))
}

/// Masks of where a boolean may be true and may be false. Without a value, it is neither.
#[derive(Clone, Copy, Debug)]
pub struct Flag {
    pub yes: Word,
    no: Word,
    /// Whether "may be" is "is".
    pub exact: bool,
}

#[derive(Clone, Debug)]
enum Number {
    Integer(Integer),
    Real(Real),
    /// An integer of which nothing is known.
    Unknown,
}

#[derive(Clone, Debug)]
enum Term {
    Flag(Flag),
    /// With a mask of where it has a value, or may have one if it is not exact.
    Number(Number, Word),
}

struct Translator<'a> {
    program: &'a Program,
    lanes: Lanes,
    bounds: &'a [Bounds],
    intervals: Vec<Interval>,
    code: Code,
    terms: Vec<Term>,
}

impl Translator<'_> {
    fn flag(&self, node: NodeId) -> Flag {
        match self.terms[node] {
            Term::Flag(flag) => flag,
            Term::Number(..) => Flag { yes: ALL, no: ALL, exact: false },
        }
    }

    fn number(&self, node: NodeId) -> (Number, Word) {
        match &self.terms[node] {
            Term::Number(number, valued) => (number.clone(), *valued),
            Term::Flag(_) => (Number::Unknown, ALL),
        }
    }

    fn certain(&mut self, yes: Word, valued: Word) -> Term {
        Term::Flag(Flag { yes: self.code.and(yes, valued), no: self.code.and_not(valued, yes), exact: true })
    }

    fn node(&mut self, node: NodeId) -> Term {
        let interval = self.intervals[node];
        match self.program.nodes[node].op {
            Op::Input(index) => self.input(index),
            Op::Parameter(index) => Term::Number(self.parameter(index), ALL),
            Op::Literal(Value::Bool(flag)) => self.certain(if flag { ALL } else { NONE }, ALL),
            Op::Literal(Value::Int(ref int)) => Term::Number(Number::Integer(Integer::constant(int)), ALL),
            Op::Literal(Value::Real(real)) => Term::Number(Number::Real(Real::constant(real)), ALL),
            Op::Unary(Unary::Not, a) => {
                let Flag { yes, no, exact } = self.flag(a);
                Term::Flag(Flag { yes: no, no: yes, exact })
            }
            Op::Unary(Unary::ToInteger, a) => {
                let flag = self.flag(a);
                let bit = Number::Integer(Integer::unsigned(vec![self.code.and(flag.yes, Constant(1))]));
                Term::Number(if flag.exact { bit } else { Number::Unknown }, self.has_value(flag))
            }
            Op::Unary(op, a) => self.unary(op, a, interval),
            Op::Binary(op @ (Binary::And | Binary::Or | Binary::Xor), a, b) => {
                Term::Flag(self.logic(op, self.flag(a), self.flag(b)))
            }
            Op::Binary(op, a, b) => self.binary(op, a, b, interval),
            Op::Select(condition, a, b) => self.select(self.flag(condition), a, b, interval),
        }
    }

    fn input(&mut self, index: usize) -> Term {
        let code = &mut self.code;
        let [low, high] = ["low", "high"].map(|part| code.line(format!("x{index}.{part}"), &[]));
        let (mut words, bounds) = match (self.program.inputs[index], self.lanes) {
            (_, Lanes::Packed) => return self.certain(low, ALL),
            (Kind::Boolean, _) => {
                let yes = code.subtract(NONE, low);
                return self.certain(yes, ALL);
            }
            (Kind::Real, _) => return Term::Number(Number::Real(code.real_from_bits(low, high)), ALL),
            (Kind::Integer, Lanes::Narrow(bounds)) => (vec![low], bounds),
            (Kind::Integer, Lanes::Wide(bounds)) => (vec![low, high], bounds),
        };
        let magnitude_words = words.len().min(bounds.words());
        if self.lanes.has_mixed_signs() {
            let signed = code.line(format!("mask(vec4u(x{index}.flags & IS_SIGNED) != NONE)"), &[]);
            let top_bit = code.sign(words[words.len() - 1]);
            words.push(code.and(signed, top_bit));
        }
        words.truncate(bounds.words());
        Term::Number(Number::Integer(Integer { words, signed: bounds.signed, magnitude_words }), ALL)
    }

    fn parameter(&mut self, index: usize) -> Number {
        let words = words_before(self.program, self.bounds, index)
            ..words_before(self.program, self.bounds, index + 1);
        let needs = Needs { size: 4, ..Needs::default() };
        let read =
            |word| self.code.costly_line(format!("vec4u(parameters[at + {word}u])"), &[], needs.clone());
        let words = words.map(read).collect();
        match self.program.parameters[index] {
            Kind::Real => Number::Real(Real::Exact(Integer::new(words, true))),
            _ => Number::Integer(Integer::new(words, self.bounds[index].signed)),
        }
    }

    fn has_value(&mut self, flag: Flag) -> Word {
        if self.code.not(flag.yes) == flag.no { ALL } else { self.code.or(flag.yes, flag.no) }
    }

    /// `a` where the condition may be true, and `b` where it may be false.
    fn blend(&mut self, condition: Flag, a: Word, b: Word) -> Word {
        if a == b {
            let valued = self.has_value(condition);
            return self.code.and(valued, a);
        }
        let sides = [self.code.and(condition.yes, a), self.code.and(condition.no, b)];
        self.code.any(&sides)
    }

    fn choose(&mut self, condition: Flag, a: Flag, b: Flag) -> Flag {
        let flags = [condition, a, b];
        let (yes, exact) = (self.blend(condition, a.yes, b.yes), flags.iter().all(|flag| flag.exact));
        let total = flags.into_iter().all(|flag| self.code.not(flag.yes) == flag.no);
        Flag { yes, no: if total { self.code.not(yes) } else { self.blend(condition, a.no, b.no) }, exact }
    }

    fn logic(&mut self, op: Binary, a: Flag, b: Flag) -> Flag {
        let never = Flag { yes: NONE, no: ALL, exact: true };
        let not = |Flag { yes, no, exact }| Flag { yes: no, no: yes, exact };
        match op {
            Binary::And => self.choose(a, b, never),
            Binary::Or => not(self.choose(not(a), not(b), never)),
            _ if [a, b].into_iter().all(|flag| self.code.not(flag.yes) == flag.no) => {
                let yes = self.code.xor(a.yes, b.yes);
                Flag { yes, no: self.code.not(yes), exact: a.exact && b.exact }
            }
            _ => self.choose(a, not(b), b),
        }
    }

    fn select(&mut self, condition: Flag, a: NodeId, b: NodeId, interval: Interval) -> Term {
        if let Term::Flag(a) = self.terms[a] {
            return Term::Flag(self.choose(condition, a, self.flag(b)));
        }
        let ((a, a_valued), (b, b_valued)) = (self.number(a), self.number(b));
        let valued = self.blend(condition, a_valued, b_valued);
        let number = match (a, b) {
            (Number::Integer(a), Number::Integer(b)) if condition.exact => {
                let chosen = self.code.pick_integer(condition.yes, &a, &b);
                return self.fitted(&chosen, interval, valued);
            }
            (Number::Real(Real::Exact(a)), Number::Real(Real::Exact(b))) if condition.exact => {
                Number::Real(Real::Exact(self.code.pick_integer(condition.yes, &a, &b)))
            }
            (Number::Real(a), Number::Real(b)) => {
                let (a, b) = (self.code.bounds(&a), self.code.bounds(&b));
                let first = self.code.call("real_pick", &[condition.yes, a, b], 3);
                let second = self.code.call("real_pick", &[condition.no, b, a], 3);
                Number::Real(Real::Between(self.code.call("real_hull", &[first, second], 2)))
            }
            _ => Number::Unknown,
        };
        Term::Number(number, valued)
    }

    fn unary(&mut self, op: Unary, a: NodeId, interval: Interval) -> Term {
        let ((a, mut valued), code) = (self.number(a), &mut self.code);
        let a = match (op, a) {
            (_, Number::Real(a)) => return Term::Number(Number::Real(code.real_unary(op, &a)), valued),
            (Unary::ToReal, Number::Integer(a)) => {
                return Term::Number(Number::Real(code.nearest_real(&a)), valued);
            }
            (Unary::ToReal, Number::Unknown) => return Term::Number(Number::Real(code.any_real()), valued),
            (_, Number::Unknown) => return Term::Number(Number::Unknown, valued),
            (_, Number::Integer(a)) => a,
        };
        let result = match op {
            Unary::Negate => Integer::new(code.negate_where(ALL, &a, a.words.len() + 1), true),
            Unary::Abs => code.magnitude(&a),
            Unary::BitNot => {
                let words = code.resize(&a, a.signed_words());
                Integer::new(words.into_iter().map(|word| code.not(word)).collect(), true)
            }
            Unary::Popcount => {
                let negative = code.is_negative(&a);
                valued = code.and_not(valued, negative);
                Integer::unsigned(vec![code.count_ones(&a)])
            }
            _ => return Term::Number(Number::Unknown, valued),
        };
        self.fitted(&result, interval, valued)
    }

    fn binary(&mut self, op: Binary, left: NodeId, right: NodeId, interval: Interval) -> Term {
        let ((a, a_valued), (b, b_valued)) = (self.number(left), self.number(right));
        let valued = self.code.and(a_valued, b_valued);
        match (op, a, b) {
            (Binary::Compare(comparison), a, b) => self.compare(comparison, a, b, valued),
            (Binary::Close(tolerance), Number::Real(a), Number::Real(b)) => {
                let close = self.code.may_be_close(&a, &b, f64::from_bits(tolerance));
                Term::Flag(Flag { yes: self.code.and(close, valued), no: valued, exact: false })
            }
            (_, Number::Real(a), Number::Real(b)) => {
                Term::Number(Number::Real(self.code.real_binary(op, &a, &b)), valued)
            }
            (Binary::Power, Number::Integer(a), Number::Integer(b)) => match (&a.words[..], &b.words[..]) {
                (_, &[Constant(exponent @ 0..=MOST_EXPONENT)]) => self.power(&a, left, exponent, valued),
                (&[Constant(2)], _) => {
                    let one = Integer::unsigned(vec![Constant(1)]);
                    self.on_integers(Binary::ShiftLeft, &one, (&b, self.intervals[right]), interval, valued)
                }
                _ => Term::Number(Number::Unknown, valued),
            },
            (_, Number::Integer(a), Number::Integer(b)) => {
                self.on_integers(op, &a, (&b, self.intervals[right]), interval, valued)
            }
            _ => Term::Number(Number::Unknown, valued),
        }
    }

    fn compare(&mut self, comparison: Comparison, a: Number, b: Number, valued: Word) -> Term {
        use {Number::Integer as Whole, Real::Exact};
        let code = &mut self.code;
        let doubled = |code: &mut Code, key: &Integer| Integer::new(code.sum(key, key, 3), true);
        let (a, b) = match (a, b) {
            (Whole(a), Whole(b)) | (Number::Real(Exact(a)), Number::Real(Exact(b))) => (a, b),
            (Whole(a), Number::Real(Exact(b))) => (code.doubled_key(&a), doubled(code, &b)),
            (Number::Real(Exact(a)), Whole(b)) => (doubled(code, &a), code.doubled_key(&b)),
            (a, b) => return self.compare_bounds(comparison, [a, b], valued),
        };
        let yes = match comparison {
            Comparison::Equal => code.is_equal(&a, &b),
            Comparison::Less => code.is_less(&a, &b),
            Comparison::LessEqual => {
                let greater = code.is_less(&b, &a);
                code.not(greater)
            }
        };
        self.certain(yes, valued)
    }

    fn compare_bounds(&mut self, comparison: Comparison, sides: [Number; 2], valued: Word) -> Term {
        let code = &mut self.code;
        let [a, b] = sides.map(|side| match side {
            Number::Integer(integer) => code.enclosing_reals(&integer),
            Number::Real(real) => real,
            Number::Unknown => code.any_real(),
        });
        let orders = [[&a, &b], [&b, &a]];
        let less = orders.map(|sides| code.on_bounds("real_may_be_less", &sides, 1));
        let at_most = orders.map(|sides| code.on_bounds("real_may_be_at_most", &sides, 1));
        let (yes, no) = match comparison {
            Comparison::Equal => (code.and(at_most[0], at_most[1]), code.any(&less)),
            Comparison::Less => (less[0], at_most[1]),
            Comparison::LessEqual => (at_most[0], less[1]),
        };
        Term::Flag(Flag { yes: code.and(yes, valued), no: code.and(no, valued), exact: false })
    }

    fn power(&mut self, base: &Integer, node: NodeId, exponent: u32, valued: Word) -> Term {
        let mut term = Term::Number(Number::Integer(Integer::unsigned(vec![Constant(1)])), valued);
        let (mut interval, factor) = (Interval::new(1.0, 1.0), self.intervals[node]);
        for _ in 0..exponent {
            let Term::Number(Number::Integer(so_far), valued) = term else { break };
            interval = Interval::binary(Binary::Multiply, Kind::Integer, interval, factor);
            term = self.on_integers(Binary::Multiply, &so_far, (base, factor), interval, valued);
        }
        term
    }

    fn on_integers(
        &mut self,
        op: Binary,
        a: &Integer,
        (b, b_interval): (&Integer, Interval),
        interval: Interval,
        mut valued: Word,
    ) -> Term {
        let code = &mut self.code;
        let (negative, b_negative) = (code.is_negative(a), code.is_negative(b));
        if matches!(op, Binary::ShiftLeft | Binary::ShiftRight | Binary::Wrap | Binary::Signed) {
            valued = code.and_not(valued, b_negative);
        }
        if matches!(op, Binary::Divide | Binary::Remainder | Binary::Signed) {
            let any = code.any(&b.words);
            let zero = code.equal(any, NONE);
            valued = code.and_not(valued, zero);
        }
        let most = b_interval.high.clamp(0.0, MOST_COUNT.into()) as u32;
        // A result that may pass the limit is computed whole, to see whether it does.
        let count = match op {
            Binary::Multiply if at_limit(interval) => a.magnitude_words + b.magnitude_words + 1,
            Binary::ShiftLeft if at_limit(interval) => a.signed_words() + most.div_ceil(32) as usize,
            _ => words_for(interval),
        };
        let words = match op {
            Binary::Add => code.sum(a, b, count),
            Binary::Subtract => code.difference(a, b, count),
            Binary::Multiply => code.product(a, b, count),
            Binary::Divide => {
                let (quotient, differ) = (code.divide(a, b).0, code.xor(negative, b_negative));
                code.negate_where(differ, &quotient, count)
            }
            Binary::Remainder => {
                let remainder = code.divide(a, b).1;
                code.negate_where(negative, &remainder, count)
            }
            Binary::BitAnd => code.word_by_word(a, b, count, Code::and),
            Binary::BitOr => code.word_by_word(a, b, count, Code::or),
            Binary::BitXor => code.word_by_word(a, b, count, Code::xor),
            Binary::ShiftLeft => code.shifted_left(a, b, most, count),
            Binary::Wrap => {
                let bits = code.clamp_count(b, most);
                let kept = code.low_ones(bits, count);
                code.word_by_word(a, &kept, count, Code::and)
            }
            _ => {
                let result = match op {
                    Binary::Min | Binary::Max => {
                        let first = if op == Binary::Min { code.is_less(a, b) } else { code.is_less(b, a) };
                        code.pick_integer(first, a, b)
                    }
                    Binary::ShiftRight => code.shifted_right(a, b, most),
                    Binary::Signed => code.sign_extended(a, b),
                    _ => return Term::Number(Number::Unknown, valued),
                };
                return self.fitted(&result, interval, valued);
            }
        };
        self.fitted(&Integer::new(words, interval.low < 0.0), interval, valued)
    }

    /// Drops the words that the interval shows to be idle. Past the limit, there is no value.
    fn fitted(&mut self, whole: &Integer, interval: Interval, mut valued: Word) -> Term {
        let code = &mut self.code;
        if at_limit(interval) {
            let magnitude = code.magnitude(whole).words;
            let beyond = code.any(magnitude.get(LIMIT_WORDS..).unwrap_or_default());
            let within = code.equal(beyond, NONE);
            valued = code.and(valued, within);
        }
        let count = words_for(interval);
        let mut fitted = match whole.words.len() < count {
            true => whole.clone(),
            false => Integer::new(code.resize(whole, count), interval.low < 0.0),
        };
        let magnitude = Interval::new(0.0, interval.high.max(-interval.low));
        fitted.magnitude_words = fitted.magnitude_words.min(words_for(magnitude)).min(LIMIT_WORDS);
        Term::Number(Number::Integer(fitted), valued)
    }
}

fn at_limit(interval: Interval) -> bool {
    interval.high.max(-interval.low) >= 2f64.powi(MAX_BITS as i32)
}

/// In two's complement if it may be negative.
fn words_for(interval: Interval) -> usize {
    let spare_sign = u32::from(interval.low >= 0.0);
    (1..=LIMIT_WORDS).find(|&words| interval.fits(32 * words as u32 + spare_sign)).unwrap_or(LIMIT_WORDS + 1)
}
