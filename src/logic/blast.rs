//! Turns a program into gates that compute just what `template::scalar` specifies.
//!
//! What would take too many gates, as arithmetic on reals or a wide product would, is *opaque*: it may
//! have any value, but the same for the same operands. That loses proofs, and never makes a false one.
//! A real is the integer key that orders as it does.

use foldhash::HashMap;
use itertools::Itertools;
use smallvec::SmallVec;

use super::gates::{Bit, Gates};
use super::term::key;
use super::words::{Arithmetic, Word};
use crate::template::scalar::MAX_BITS;
use crate::template::{Binary, Comparison, Op, Program, Unary};
use crate::value::{Int, Kind, Value, whole};

/// The adder cells that one product or division may take.
const MOST_CELLS: usize = 3000;
/// The bits of a count that a word may be shifted left by.
const SHIFT_BITS: usize = 7;
pub const REAL_BITS: usize = 64;

/// The value of a node. A boolean is 0 or 1.
#[derive(Clone)]
pub struct Wires {
    word: Word,
    kind: Kind,
    /// False where it has no value.
    is_defined: Bit,
    constant: Option<Value>,
}

#[derive(Default)]
pub struct Blaster<G> {
    pub circuit: G,
    /// How often an operation has been opaque.
    pub approximations: usize,
    opaque: HashMap<(Op, Vec<(Word, Kind)>), Wires>,
}

impl<G: Gates> Blaster<G> {
    /// Any value of `kind` that has so many bits.
    pub fn input(&mut self, kind: Kind, bits: usize, is_signed: bool) -> Wires {
        let word = self.circuit.input_word(bits, is_signed);
        self.total(word, kind)
    }

    pub fn constant(&self, value: &Value) -> Wires {
        let word = self.circuit.word_of(&value.to_int().unwrap_or_else(|| key(value.to_real()).into()));
        Wires { constant: Some(value.clone()), ..self.total(word, value.kind()) }
    }

    pub fn flag(&self, bit: Bit) -> Wires {
        self.total(self.circuit.word_of_bit(bit), Kind::Boolean)
    }

    /// The bit that is true where two inputs of one kind differ.
    pub fn differ(&mut self, a: &Wires, b: &Wires) -> Bit {
        !self.circuit.equal(&a.word, &b.word)
    }

    /// The bit that is true where the program is.
    pub fn holds(&mut self, program: &Program, inputs: &[Wires], parameters: &[Value]) -> Bit {
        let mut nodes: Vec<Wires> = Vec::with_capacity(program.nodes.len());
        for node in &program.nodes {
            nodes.push(match node.op {
                Op::Input(index) => inputs[index].clone(),
                Op::Parameter(index) => self.constant(&parameters[index]),
                Op::Literal(ref value) => self.constant(value),
                Op::Select(condition, a, b) => self.select(&nodes[condition], &nodes[a], &nodes[b]),
                Op::Binary(Binary::And, a, b) => self.connective(&nodes[a], &nodes[b], false),
                Op::Binary(Binary::Or, a, b) => self.connective(&nodes[a], &nodes[b], true),
                ref op => self.strict(
                    op,
                    node.kind,
                    &op.operands().iter().map(|&operand| &nodes[operand]).collect::<SmallVec<[_; 3]>>(),
                ),
            });
        }
        let root = &nodes[program.root()];
        self.circuit.and(root.is_defined, root.word.bit(0))
    }

    /// A value that is defined everywhere.
    pub fn total(&self, word: Word, kind: Kind) -> Wires {
        Wires { word, kind, is_defined: self.circuit.constant(true), constant: None }
    }

    /// `&&` if the `decisive` value is false, and else `||`. Where `a` has that value, `b` needs none.
    fn connective(&mut self, a: &Wires, b: &Wires, decisive: bool) -> Wires {
        let decides = |wires: &Wires| if decisive { wires.word.bit(0) } else { !wires.word.bit(0) };
        let is_decided = self.circuit.or(decides(a), decides(b));
        let rest_is_defined = self.circuit.or(decides(a), b.is_defined);
        Wires {
            is_defined: self.circuit.and(a.is_defined, rest_is_defined),
            ..self.flag(if decisive { is_decided } else { !is_decided })
        }
    }

    /// Only the chosen side needs a value.
    fn select(&mut self, condition: &Wires, a: &Wires, b: &Wires) -> Wires {
        let choice = condition.word.bit(0);
        let side_is_defined = self.circuit.select(choice, a.is_defined, b.is_defined);
        let word = self.circuit.select_word(choice, &a.word, &b.word);
        Wires {
            is_defined: self.circuit.and(condition.is_defined, side_is_defined),
            ..self.total(word, a.kind)
        }
    }

    /// An operation that has a value only where all its operands have.
    fn strict(&mut self, op: &Op, kind: Kind, operands: &[&Wires]) -> Wires {
        let constants: Option<SmallVec<[&Value; 3]>> =
            operands.iter().map(|operand| operand.constant.as_ref()).collect();
        let exact = match (op, operands, constants.as_deref()) {
            (Op::Unary(op, _), _, Some([a])) => Some(self.folded(op.apply(a), kind)),
            (Op::Binary(op, ..), _, Some([a, b])) => Some(self.folded(op.apply(a, b), kind)),
            (&Op::Unary(op, _), [a], _) => self.unary(op, kind, a),
            (&Op::Binary(op, ..), [a, b], _) if kind == Kind::Boolean => self.test(op, a, b),
            (&Op::Binary(op, ..), [a, b], _) => self.binary(op, kind, a, b),
            _ => None,
        };
        // A longer result may pass the language's limit, and then has no value.
        let exact = exact.filter(|result| result.word.len() <= MAX_BITS || result.constant.is_some());
        let mut result = exact.unwrap_or_else(|| self.opaque(op, kind, operands));
        result.is_defined =
            self.circuit.all(operands.iter().map(|operand| operand.is_defined).chain([result.is_defined]));
        result
    }

    fn folded(&self, value: Option<Value>, kind: Kind) -> Wires {
        let nothing = || Wires {
            is_defined: self.circuit.constant(false),
            ..self.total(self.circuit.word_of(&Int::ZERO), kind)
        };
        value.map_or_else(nothing, |value| self.constant(&value))
    }

    fn opaque(&mut self, op: &Op, kind: Kind, operands: &[&Wires]) -> Wires {
        self.approximations += 1;
        let mut words = operands.iter().map(|operand| (operand.word.clone(), operand.kind)).collect_vec();
        if matches!(op, Op::Binary(Binary::Add | Binary::Multiply | Binary::Close(_), ..)) {
            words.sort();
        }
        let length: usize = words.iter().map(|(word, _)| word.len()).sum();
        let call = (op.map_operands(|_| 0), words);
        if let Some(known) = self.opaque.get(&call) {
            return known.clone();
        }
        let is_bounded = matches!(op, Op::Binary(Binary::Multiply | Binary::Divide | Binary::Remainder, ..))
            && length <= MAX_BITS;
        let mut result = match kind {
            Kind::Boolean => self.input(kind, 1, false),
            Kind::Integer => self.input(kind, if is_bounded { length } else { MAX_BITS + 1 }, true),
            Kind::Real => self.input(kind, REAL_BITS, true),
        };
        let is_total_product =
            kind == Kind::Integer && is_bounded && matches!(op, Op::Binary(Binary::Multiply, ..));
        if kind != Kind::Boolean && !is_total_product && !matches!(op, Op::Unary(Unary::ToReal, _)) {
            result.is_defined = self.circuit.input();
        }
        if let (Op::Binary(Binary::Close(_), ..), [a, b]) = (op, operands) {
            let are_equal = self.circuit.equal(&a.word, &b.word);
            let are_close = self.circuit.or(are_equal, result.word.bit(0));
            result.word = self.circuit.word_of_bit(are_close);
        }
        self.opaque.entry(call).or_insert(result).clone()
    }

    fn unary(&mut self, op: Unary, kind: Kind, a: &Wires) -> Option<Wires> {
        let circuit = &mut self.circuit;
        let mut is_defined = circuit.constant(true);
        let word = match op {
            Unary::Not => circuit.word_of_bit(!a.word.bit(0)),
            Unary::ToInteger => a.word.clone(),
            Unary::Negate => circuit.negated(&a.word),
            Unary::Abs => circuit.magnitude(&a.word),
            Unary::BitNot => a.word.inverted(),
            Unary::Popcount => {
                is_defined = !a.word.sign();
                circuit.ones(&a.word)
            }
            Unary::ToReal | Unary::Sqrt | Unary::Log | Unary::Exp => return None,
        };
        Some(Wires { word, kind, is_defined, constant: None })
    }

    fn test(&mut self, op: Binary, a: &Wires, b: &Wires) -> Option<Wires> {
        let recast = |wires: &Wires| Some(self.constant(&in_other_kind(wires.constant.as_ref()?)?).word);
        let [a, b] = match (recast(a), recast(b)) {
            _ if a.kind == b.kind => [a.word.clone(), b.word.clone()],
            (Some(a), _) => [a, b.word.clone()],
            (_, b) => [a.word.clone(), b?],
        };
        let bit = match op {
            Binary::Xor => self.circuit.xor(a.bit(0), b.bit(0)),
            Binary::Compare(Comparison::Equal) => self.circuit.equal(&a, &b),
            Binary::Compare(Comparison::Less) => self.circuit.less(&a, &b),
            Binary::Compare(Comparison::LessEqual) => !self.circuit.less(&b, &a),
            _ => return None,
        };
        Some(self.total(self.circuit.word_of_bit(bit), Kind::Boolean))
    }

    fn binary(&mut self, op: Binary, kind: Kind, left: &Wires, right: &Wires) -> Option<Wires> {
        let circuit = &mut self.circuit;
        let [a, b] = [&left.word, &right.word];
        let count = right.constant.as_ref().and_then(|count| usize::try_from(count.to_int()?).ok());
        let count = count.filter(|&count| count <= MAX_BITS);
        let mut is_defined = circuit.constant(true);
        let word = match op {
            Binary::Min | Binary::Max => {
                let is_less = circuit.less(a, b);
                circuit.select_word(if op == Binary::Min { is_less } else { !is_less }, a, b)
            }
            _ if kind == Kind::Real => return None,
            Binary::Add => circuit.sum(a.min(b), a.max(b)),
            Binary::Subtract => circuit.difference(a, b),
            Binary::Multiply if circuit.cost_of_product(a, b) <= MOST_CELLS => circuit.product(a, b),
            Binary::Divide | Binary::Remainder if a.len() * b.len() <= MOST_CELLS => {
                is_defined = !circuit.equal(b, &circuit.word_of(&Int::ZERO));
                let [quotient, remainder] = circuit.division(a, b);
                if op == Binary::Divide { quotient } else { remainder }
            }
            Binary::BitAnd => circuit.bitwise(a, b, G::and),
            Binary::BitOr => circuit.bitwise(a, b, G::or),
            Binary::BitXor => circuit.bitwise(a, b, G::xor),
            Binary::ShiftLeft if let Some(count) = count => circuit.shifted_left(a, count),
            Binary::ShiftLeft if b.len() <= SHIFT_BITS + 1 => {
                is_defined = !b.sign();
                circuit.barrel(a, b, G::shifted_left)
            }
            Binary::ShiftRight => {
                is_defined = !b.sign();
                circuit.barrel(a, b, |_, word, count| word.shifted_right(count))
            }
            Binary::Wrap => circuit.wrapped(a, count?),
            Binary::Signed => a.signed(count.filter(|&count| count > 0)?),
            _ => return None,
        };
        Some(Wires { word, kind, is_defined, constant: None })
    }
}

/// A real as an integer, or an integer as a real, if that loses nothing.
fn in_other_kind(value: &Value) -> Option<Value> {
    let other = if value.kind() == Kind::Real {
        Value::Int(whole(value.to_real())?)
    } else {
        Value::Real(value.to_real())
    };
    other.compare(value).is_eq().then_some(other)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::logic::circuit::Circuit;
    use crate::testing;

    /// With its inputs forced, the circuit must allow the answer of the scalar arithmetic, and mostly no other.
    #[test]
    fn gates_agree_with_the_scalar_arithmetic() {
        let mut rng = fastrand::Rng::with_seed(7);
        let mut decided = 0;
        for _ in 0..1500 {
            let template = testing::template(&mut rng, false);
            let number = if rng.u8(..4) == 0 { Kind::Real } else { Kind::Integer };
            let Some(typed) = template.typed(&template.kinds(number)) else { continue };
            let program = &typed.formula.program;
            let parameters = typed.formula.arguments(&[], |_| 5);
            let values =
                program.inputs.iter().map(|&kind| testing::pool(&mut rng, kind).remove(0)).collect_vec();

            let mut blaster = Blaster::<Circuit>::default();
            let mut forced = Vec::new();
            let input = |value: &Value| {
                let constant = blaster.constant(value);
                let is_flag = value.kind() == Kind::Boolean;
                let input =
                    blaster.input(value.kind(), if is_flag { 1 } else { constant.word.len() }, !is_flag);
                forced.push(blaster.circuit.equal(&input.word, &constant.word));
                input
            };
            let inputs = values.iter().map(input).collect_vec();
            let holds = blaster.holds(program, &inputs, &parameters);
            let right = if program.holds(&values, &parameters) { holds } else { !holds };
            let mut excludes =
                |answer: Bit| blaster.circuit.excludes(&[&forced[..], &[answer]].concat(), 10_000);
            assert!(!excludes(right), "{} on {values:?}", template.name);
            decided += usize::from(excludes(!right));
        }
        assert!(decided > 900, "{decided}");
    }
}
