//! Turns a program into the clauses that are true exactly where it is.

use itertools::Itertools;

use super::clauses::Clauses;
use super::set::{ABOVE_ALL, BELOW_ALL, Set};
use super::term::{Factor, Operator, Term};
use crate::template::{Binary, Comparison, Interval, Op, Program, Unary};
use crate::value::{Int, Kind, Value, whole};

/// Larger programs, counted as trees, are not reasoned about.
const MAX_SIZE: usize = 400;
const MAX_CASES: usize = 16;

/// What an input or a parameter stands for.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Argument {
    Fixed(Value),
    /// A boolean may be the opposite of its variable. An integer may be known to be unsigned, of `bits`.
    Variable {
        index: u32,
        negated: bool,
        bits: Option<u32>,
    },
}

impl Argument {
    pub fn plain(index: usize) -> Self {
        Self::Variable { index: index as u32, negated: false, bits: None }
    }
}

/// Where a boolean is true and where it is false. Elsewhere it has no value.
#[derive(Clone)]
struct Truth {
    yes: Clauses,
    no: Clauses,
}

/// A number as cases, which cover all instants and agree where they overlap.
#[derive(Clone)]
struct Number {
    defined: Clauses,
    cases: Vec<Case>,
}

#[derive(Clone)]
struct Case {
    /// Where the case does not apply.
    unless: Clauses,
    term: Term,
}

#[derive(Clone)]
enum Meant {
    Truth(Truth),
    Number(Number),
}

impl Truth {
    fn constant(truth: bool) -> Self {
        Self { yes: Clauses::constant(truth), no: Clauses::constant(!truth) }
    }

    fn not(&self) -> Self {
        Self { yes: self.no.clone(), no: self.yes.clone() }
    }

    fn select(&self, a: &Self, b: &Self) -> Option<Self> {
        let side =
            |a: &Clauses, b: &Clauses| Some(self.yes.clone().and(a)?.or(&self.no.clone().and(b)?)?.closed());
        Some(Self { yes: side(&a.yes, &b.yes)?, no: side(&a.no, &b.no)? })
    }

    fn select_number(&self, a: &Number, b: &Number) -> Option<Number> {
        let defined = self.yes.clone().and(&a.defined)?.or(&self.no.clone().and(&b.defined)?)?.closed();
        let sides =
            a.cases.iter().map(|case| (case, &self.no)).chain(b.cases.iter().map(|case| (case, &self.yes)));
        let cases =
            sides.map(|(case, other)| Some(Case { unless: case.unless.or(other)?, term: case.term.clone() }));
        Some(Number { defined, cases: cases.collect::<Option<_>>()? })
    }
}

impl Number {
    fn of(term: Term) -> Self {
        Self {
            defined: Clauses::constant(true),
            cases: vec![Case { unless: Clauses::constant(false), term }],
        }
    }

    fn nothing() -> Self {
        Self { defined: Clauses::constant(false), ..Self::of(Term::default()) }
    }

    fn folded(value: Option<Value>) -> Self {
        value.map_or_else(Self::nothing, |value| Self::of(Term::of_value(&value)))
    }
}

/// Numbers the terms of all that it translates, so that their clauses can be compared.
#[derive(Default)]
pub struct Translator {
    pub terms: Vec<Term>,
    /// The known widths among the current variables.
    bits: Vec<(u32, u32)>,
}

impl Translator {
    /// `None` if the program is too large.
    pub fn translate(
        &mut self,
        program: &Program,
        inputs: &[Argument],
        parameters: &[Argument],
    ) -> Option<Clauses> {
        let mut sizes: Vec<usize> = Vec::new();
        for node in &program.nodes {
            sizes.push(
                Some(node.op.operands().iter().map(|&operand| sizes[operand]).sum::<usize>() + 1)
                    .filter(|&size| size <= MAX_SIZE)?,
            );
        }
        let width = |binding: &Argument| {
            if let Argument::Variable { index, bits, .. } = *binding { Some((index, bits?)) } else { None }
        };
        self.bits = inputs.iter().filter_map(width).collect();
        let range = |argument: &Argument, any: Interval| match argument {
            Argument::Fixed(value) => Interval::of(value),
            _ => any,
        };
        let intervals = program.intervals(
            |at| range(&inputs[at], Interval::of_any(program.inputs[at])),
            |at| range(&parameters[at], Interval::of_any(program.parameters[at])),
        );
        let total = |node: usize| Interval { partial: false, ..intervals[node] };

        let mut meant: Vec<Meant> = Vec::new();
        for node in &program.nodes {
            let kind = node.kind;
            let kinds = node.op.operands().iter().map(|&operand| program.nodes[operand].kind).collect_vec();
            let operands = node.op.operands().iter().map(|&operand| &meant[operand]).collect_vec();
            let next = match (&node.op, &operands[..]) {
                (&Op::Input(index), _) => self.leaf(&inputs[index], kind),
                (&Op::Parameter(index), _) => self.leaf(&parameters[index], kind),
                (Op::Literal(value), _) => self.leaf(&Argument::Fixed(value.clone()), kind),
                (Op::Unary(Unary::Not, _), [Meant::Truth(a)]) => Meant::Truth(a.not()),
                (Op::Unary(..), [Meant::Truth(a)]) => Meant::Number(
                    a.select_number(&Number::of(Term::constant(1)), &Number::of(Term::default()))?,
                ),
                (&Op::Unary(op, a), [Meant::Number(number)]) => {
                    let partial = Interval::unary(op, kind, total(a)).partial;
                    Meant::Number(self.by_cases(number, &Number::of(Term::default()), |this, a, _| {
                        this.unary(op, kinds[0], kind, a, partial)
                    })?)
                }
                (Op::Binary(op, ..), [Meant::Truth(a), Meant::Truth(b)]) => Meant::Truth(match op {
                    Binary::And => a.select(b, &Truth::constant(false))?,
                    Binary::Or => a.select(&Truth::constant(true), b)?,
                    _ => a.select(&b.not(), b)?,
                }),
                (&Op::Binary(op, ..), [Meant::Number(a), Meant::Number(b)]) if kind == Kind::Boolean => {
                    Meant::Truth(self.test(op, [kinds[0], kinds[1]], a, b)?)
                }
                (&Op::Binary(op, left, right), [Meant::Number(a), Meant::Number(b)]) => {
                    let partial = Interval::binary(op, kind, total(left), total(right)).partial;
                    Meant::Number(self.by_cases(a, b, |this, a, b| this.binary(op, kind, a, b, partial))?)
                }
                (_, [Meant::Truth(condition), Meant::Truth(a), Meant::Truth(b)]) => {
                    Meant::Truth(condition.select(a, b)?)
                }
                (_, [Meant::Truth(condition), Meant::Number(a), Meant::Number(b)]) => {
                    Meant::Number(condition.select_number(a, b)?)
                }
                _ => return None,
            };
            meant.push(next);
        }
        if let Meant::Truth(root) = meant.pop()? { Some(root.yes.closed()) } else { None }
    }

    fn leaf(&mut self, binding: &Argument, kind: Kind) -> Meant {
        match (binding, kind) {
            (Argument::Fixed(value), Kind::Boolean) => Meant::Truth(Truth::constant(value.to_real() != 0.0)),
            (Argument::Fixed(value), _) => Meant::Number(Number::of(Term::of_value(value))),
            (&Argument::Variable { index, negated, .. }, Kind::Boolean) => {
                let truth = self.literal(Term::variable(index), Set::truth());
                Meant::Truth(if negated { truth.not() } else { truth })
            }
            (&Argument::Variable { index, .. }, _) => Meant::Number(Number::of(Term::variable(index))),
        }
    }

    fn literal(&mut self, term: Term, set: Set) -> Truth {
        let term = crate::template::position_or_push(&mut self.terms, term);
        Truth { no: Clauses::literal(term, set.complement()), yes: Clauses::literal(term, set) }
    }

    /// `difference` against zero.
    fn sign(&mut self, comparison: Comparison, difference: &Term) -> Option<Truth> {
        let (scale, core, offset) = difference.factored();
        if scale.is_zero() {
            return Some(Truth::constant(comparison.accepts(offset.cmp(&Int::ZERO))));
        }
        let small = |int: Int| i128::try_from(int).ok().filter(|int| int.unsigned_abs() < 1 << 120);
        let (scale, limit) = (small(scale)?, -small(offset)? - i128::from(comparison == Comparison::Less));
        let floor = limit.div_euclid(scale.abs());
        let set = match comparison {
            Comparison::Equal if limit % scale == 0 => Set::run(limit / scale, limit / scale),
            Comparison::Equal => Set::default(),
            _ if scale > 0 => Set::run(BELOW_ALL, floor),
            _ => Set::run(-floor, ABOVE_ALL),
        };
        Some(self.literal(core, set))
    }

    fn by_cases(
        &mut self,
        a: &Number,
        b: &Number,
        mut each: impl FnMut(&mut Self, &Term, &Term) -> Option<Number>,
    ) -> Option<Number> {
        let mut all = Number { defined: a.defined.clone().and(&b.defined)?, cases: Vec::new() };
        for (a, b) in a.cases.iter().cartesian_product(&b.cases) {
            let (unless, part) = (a.unless.or(&b.unless)?, each(self, &a.term, &b.term)?);
            all.defined = all.defined.and(&unless.or(&part.defined)?)?;
            for case in part.cases {
                all.cases.push(Case { unless: unless.or(&case.unless)?, term: case.term });
            }
            all.cases.retain(|case| case.unless != Clauses::constant(true));
            (all.cases.len() <= MAX_CASES).then_some(())?;
        }
        Some(all)
    }

    fn test(&mut self, op: Binary, kinds: [Kind; 2], a: &Number, b: &Number) -> Option<Truth> {
        let defined = a.defined.clone().and(&b.defined)?;
        let mut all = Truth { yes: defined.clone(), no: defined };
        for (a, b) in a.cases.iter().cartesian_product(&b.cases) {
            let (unless, part) = (a.unless.or(&b.unless)?, self.compare(op, kinds, &a.term, &b.term)?);
            all = Truth { yes: all.yes.and(&unless.or(&part.yes)?)?, no: all.no.and(&unless.or(&part.no)?)? };
        }
        Some(Truth { yes: all.yes.closed(), no: all.no.closed() })
    }

    fn compare(&mut self, op: Binary, kinds: [Kind; 2], a: &Term, b: &Term) -> Option<Truth> {
        if let (Some(a), Some(b)) = (a.value(kinds[0]), b.value(kinds[1])) {
            return Some(Truth::constant(op.apply(&a, &b)? == Value::Bool(true)));
        }
        let comparison = match op {
            Binary::Compare(comparison) => comparison,
            _ if a == b => return Some(Truth::constant(true)),
            _ => return Some(self.literal(commutative(op, Kind::Boolean, a, b), Set::truth())),
        };
        // A constant that both kinds hold exactly takes the other side's kind.
        let recast = |term: &Term, from: Kind| {
            let value = term.value(from)?;
            let other = if from == Kind::Real {
                Value::Int(whole(value.to_real())?)
            } else {
                Value::Real(value.to_real())
            };
            other.compare(&value).is_eq().then(|| Term::of_value(&other))
        };
        let difference = match kinds {
            [Kind::Integer, Kind::Integer] if comparison == Comparison::Equal => self.inequality(a, b),
            [left, right] if left == right => a.plus(-1, b),
            [left, right] => match (recast(a, left), recast(b, right)) {
                (Some(a), _) => a.plus(-1, b),
                (_, Some(b)) => a.plus(-1, &b),
                _ if left == Kind::Integer => Term::apply(Operator::Order, vec![a.clone(), b.clone()]),
                _ => Term::apply(Operator::Order, vec![b.clone(), a.clone()]).negated(),
            },
        };
        self.sign(comparison, &difference)
    }

    /// A term that is zero just where two integers are equal, and the same for rearranged equations.
    fn inequality(&self, a: &Term, b: &Term) -> Term {
        let on_integers = |op: Binary| Operator::Binary(op, Kind::Integer);
        for (side, other) in [(a, b), (b, a)] {
            if side.operands_of(on_integers(Binary::BitXor)).is_some() {
                return bitwise(Binary::BitXor, a, b);
            }
            if let Some([inner, bits]) = side.operands_of(on_integers(Binary::Wrap))
                && self.fits(other, bits, 0)
            {
                return Term::apply(
                    on_integers(Binary::Wrap),
                    vec![inner.plus(-1, other).up_to_sign(), bits.clone()],
                );
            }
        }
        a.plus(-1, b)
    }

    /// Whether `term` is a variable that `bits` hold with `spare` left over.
    fn fits(&self, term: &Term, bits: &Term, spare: u32) -> bool {
        let Some((Factor::Variable(index), Value::Int(bits))) = term.factor().zip(bits.value(Kind::Integer))
        else {
            return false;
        };
        self.bits.iter().any(|(variable, width)| variable == index && Int::from(width + spare) <= bits)
    }

    /// `term`, which has a value where the uninterpreted `whole` has one.
    fn number(&mut self, term: Term, whole: Term, partial: bool) -> Number {
        let mut number = Number::of(term);
        if partial {
            number.defined = self.literal(Term::apply(Operator::Defined, vec![whole]), Set::truth()).yes;
        }
        number
    }

    /// `lesser` where `difference` is at most zero, and `greater` where it is at least zero.
    fn either(&mut self, difference: &Term, lesser: &Term, greater: &Term) -> Option<Number> {
        let above = self.sign(Comparison::Less, &difference.negated())?.yes;
        let below = self.sign(Comparison::Less, difference)?.yes;
        let cases =
            vec![Case { unless: above, term: lesser.clone() }, Case { unless: below, term: greater.clone() }];
        Some(Number { defined: Clauses::constant(true), cases })
    }

    fn unary(&mut self, op: Unary, from: Kind, kind: Kind, a: &Term, partial: bool) -> Option<Number> {
        if let Some(value) = a.value(from) {
            return Some(Number::folded(op.apply(&value)));
        }
        let subtraction = Operator::Binary(Binary::Subtract, Kind::Real);
        let whole = match (op, a.operands_of(subtraction)) {
            (Unary::Abs, Some(sides)) => Term::apply(
                Operator::Unary(op, kind),
                vec![commutative(Binary::Subtract, kind, &sides[0], &sides[1])],
            ),
            _ => Term::apply(Operator::Unary(op, kind), vec![a.clone()]),
        };
        let term = match (op, kind) {
            (Unary::Abs, Kind::Integer) if !partial => return self.either(a, &a.negated(), a),
            (Unary::Negate, _) => a.negated(),
            (Unary::BitNot, _) => Term::constant(-1).plus(-1, a),
            _ => whole.clone(),
        };
        Some(self.number(term, whole, partial))
    }

    fn binary(&mut self, op: Binary, kind: Kind, a: &Term, b: &Term, partial: bool) -> Option<Number> {
        use Binary::*;
        if let (Some(a), Some(b)) = (a.value(kind), b.value(kind)) {
            return Some(Number::folded(op.apply(&a, &b)));
        }
        let is = |term: &Term, int: u8| term.value(kind) == Some(Value::int(int).widen(kind));
        let divisor = b.value(kind).and_then(|divisor| u64::try_from(divisor.to_int()?).ok());
        match op {
            // On an unsigned signal, `x % 4` is `x[1:0]`.
            Remainder
                if let Some(divisor) =
                    divisor.filter(|divisor| *divisor > 1 && divisor.is_power_of_two())
                    && kind == Kind::Integer
                    && self.fits(a, &Term::constant(64), 0) =>
            {
                return self.binary(Wrap, kind, a, &Term::constant(divisor.ilog2()), false);
            }
            Min => return self.either(&a.plus(-1, b), a, b),
            Max => return self.either(&a.plus(-1, b), b, a),
            Add | Subtract | BitOr | BitXor | ShiftLeft | ShiftRight if is(b, 0) => {
                return Some(Number::of(a.clone()));
            }
            Multiply | Divide if is(b, 1) => return Some(Number::of(a.clone())),
            Add if is(a, 0) => return Some(Number::of(b.clone())),
            Multiply if is(a, 1) => return Some(Number::of(b.clone())),
            _ => {}
        }
        let whole = match op {
            Add | Multiply | BitAnd | BitOr | BitXor => commutative(op, kind, a, b),
            _ => Term::apply(Operator::Binary(op, kind), vec![a.clone(), b.clone()]),
        };
        let shift = b.value(kind).and_then(|count| u8::try_from(count.to_int()?).ok());
        let simpler = match op {
            _ if kind == Kind::Real => None,
            Add => Some(a.plus(1, b)),
            Subtract => Some(a.plus(-1, b)),
            Multiply => a.times(b),
            BitAnd | BitOr | BitXor => Some(bitwise(op, a, b)),
            Divide | Remainder | ShiftLeft | ShiftRight if a.is(0) => Some(Term::default()),
            Divide | Remainder if a == b => Some(Term::constant(op == Divide)),
            Remainder if b.is(1) => Some(Term::default()),
            ShiftLeft => shift.map(|count| Term::default().plus(Int::ONE << usize::from(count), a)),
            Wrap | Signed if self.fits(a, b, u32::from(op == Signed)) => Some(a.clone()),
            _ => None,
        };
        let term = simpler.unwrap_or_else(|| whole.clone());
        match op {
            Divide | Remainder if kind == Kind::Integer => {
                Some(Number { defined: self.sign(Comparison::Equal, b)?.no, ..Number::of(term) })
            }
            ShiftRight => Some(Number { defined: self.sign(Comparison::Less, b)?.no, ..Number::of(term) }),
            // `a - b` has a value just where `b - a` has.
            Subtract => Some(self.number(term, commutative(op, kind, a, b), partial)),
            _ => Some(self.number(term, whole, partial)),
        }
    }
}

fn commutative(op: Binary, kind: Kind, a: &Term, b: &Term) -> Term {
    Term::apply(Operator::Binary(op, kind), vec![a.min(b).clone(), a.max(b).clone()])
}

/// One flat, sorted list for a run of `&`, `|` or `^`.
fn bitwise(op: Binary, a: &Term, b: &Term) -> Term {
    let operator = Operator::Binary(op, Kind::Integer);
    let (neutral, absorbing) = if op == Binary::BitAnd { (-1, 0) } else { (0, -1) };
    let all =
        [a, b].into_iter().flat_map(|side| side.operands_of(operator).unwrap_or(std::slice::from_ref(side)));
    let counted = all.filter(|term| !term.is(neutral)).sorted().dedup_with_count();
    let mut operands = counted
        .filter(|(count, _)| op != Binary::BitXor || count % 2 == 1)
        .map(|(_, term)| term.clone())
        .collect_vec();
    match operands.len() {
        _ if op != Binary::BitXor && operands.iter().any(|term| term.is(absorbing)) => {
            Term::constant(absorbing)
        }
        0 | 1 => operands.pop().unwrap_or_else(|| Term::constant(neutral)),
        _ => Term::apply(operator, operands),
    }
}
