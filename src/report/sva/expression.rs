//! A program as a SystemVerilog expression that means the same.
//!
//! SystemVerilog wraps at the operands' width, and one unsigned operand makes all unsigned. So every
//! integer of a formula is cast to one type, wide enough for all its intermediate values.

use std::collections::BTreeSet;

use itertools::Itertools;

use crate::template::scalar::MAX_BITS;
use crate::template::{Binary, Comparison, Interval, Op, Program, Unary};
use crate::value::{Int, Kind, Value};

/// Longer text than this comes only from functions that double at each level.
const MAX_LENGTH: usize = 1 << 16;
/// With a width after it, a function that the module must define.
pub const POPCOUNT: &str = "mangrove_popcount";

/// An input, as a variable of its declared width.
pub struct Operand {
    pub name: String,
    pub width: u32,
    pub signed: bool,
}

struct Part {
    value: String,
    /// Where it has a value, unless that is everywhere.
    defined: Option<String>,
}

struct Writer {
    bits: u32,
    signed: bool,
}

/// The operands of its outermost `||`, or the one expression. `None` if SystemVerilog cannot say it
/// exactly. Adds to `popcounts` the width of a function that it calls.
pub fn expression(
    program: &Program,
    operands: &[Operand],
    parameters: &[Value],
    popcounts: &mut BTreeSet<u32>,
) -> Option<Vec<String>> {
    let range = |input: usize| match (program.inputs[input], &operands[input]) {
        (Kind::Integer, &Operand { width, signed, .. }) => {
            let low = -(i128::from(signed) << width >> 1);
            Interval::between(&Value::int(low), &Value::int(low + (1 << width) - 1))
        }
        (kind, _) => Interval::of_any(kind),
    };
    let intervals = program.intervals(range, |index| Interval::of(&parameters[index]));
    let integers = program
        .nodes
        .iter()
        .zip(&intervals)
        .filter(|(node, _)| node.kind == Kind::Integer)
        .map(|(_, interval)| *interval);
    let all = integers.fold(Interval::BOOLEAN, Interval::hull);
    let signed = all.low < 0.0;
    let writer =
        Writer { bits: (2..=MAX_BITS as u32).find(|&bits| all.fits(bits))? - u32::from(!signed), signed };

    let mut parts: Vec<Part> = Vec::new();
    for node in &program.nodes {
        // A plain unsigned comparison needs no cast, and reads better without.
        let bare = |at: usize| match program.nodes[at].op {
            Op::Input(input) if !signed => operands[input].name.clone(),
            _ => parts[at].value.clone(),
        };
        let zero = |at: usize| writer.zero(program.nodes[at].kind);
        let needs = |own: Option<String>| {
            both(node.op.operands().iter().map(|&operand| parts[operand].defined.clone()).chain([own]))
        };
        let (value, defined) = match node.op {
            Op::Input(input) => (writer.input(&operands[input], node.kind), None),
            Op::Parameter(index) => (writer.literal(&parameters[index]), None),
            Op::Literal(ref value) => (writer.literal(value), None),
            Op::Unary(Unary::Not, a) if let Op::Binary(Binary::Xor, left, right) = program.nodes[a].op => {
                (format!("({} == {})", parts[left].value, parts[right].value), needs(None))
            }
            Op::Unary(op, a) => {
                let (value, operand) = (writer.unary(op, node.kind, &parts[a].value), &parts[a].value);
                popcounts.extend((op == Unary::Popcount).then_some(writer.bits));
                let domain =
                    matches!(op, Unary::Popcount | Unary::Sqrt | Unary::Log) && intervals[a].low < 0.0;
                (value, needs(domain.then(|| format!("({operand} >= {})", zero(a)))))
            }
            Op::Binary(op @ (Binary::And | Binary::Or), a, b) => {
                let left = &parts[a].value;
                let (symbol, decides) =
                    if op == Binary::And { ("&&", not(left)) } else { ("||", left.clone()) };
                let right = parts[b].defined.as_ref().map(|defined| format!("({decides} || {defined})"));
                (format!("({left} {symbol} {})", parts[b].value), both([parts[a].defined.clone(), right]))
            }
            Op::Binary(op, a, b) => {
                let (left, right) = if matches!(op, Binary::Compare(_)) {
                    (bare(a), bare(b))
                } else {
                    (parts[a].value.clone(), parts[b].value.clone())
                };
                let kinds = [a, b].map(|side| program.nodes[side].kind);
                if kinds[0] != kinds[1]
                    && [a, b]
                        .iter()
                        .any(|&side| program.nodes[side].kind == Kind::Integer && !intervals[side].fits(54))
                {
                    return None;
                }
                let as_real = |text: String, kind: Kind| {
                    if kinds[0] != kinds[1] && kind == Kind::Integer {
                        writer.unary(Unary::ToReal, Kind::Real, &text)
                    } else {
                        text
                    }
                };
                let count = intervals[b]
                    .only_value(Kind::Integer)
                    .and_then(|count| u32::try_from(count.to_int()?).ok());
                let value = writer.binary(
                    op,
                    node.kind,
                    &as_real(left, kinds[0]),
                    &as_real(right.clone(), kinds[1]),
                    count,
                )?;
                let own = match op {
                    _ if !intervals[parts.len()].partial => None,
                    Binary::Divide | Binary::Remainder => Some(format!("({right} != {})", zero(b))),
                    // Not NaN, and not a division by zero.
                    Binary::Power if node.kind == Kind::Real => {
                        Some(format!("({value} == {value} && ({} != 0.0 || {right} >= 0.0))", parts[a].value))
                    }
                    _ if node.kind != Kind::Integer => None,
                    Binary::Signed => Some(format!("({right} > {})", zero(b))),
                    Binary::ShiftLeft | Binary::ShiftRight | Binary::Wrap | Binary::Power => {
                        Some(format!("({right} >= {})", zero(b)))
                    }
                    _ => None,
                };
                (value, needs(own))
            }
            Op::Select(condition, a, b) => {
                let (choice, side) =
                    (&parts[condition].value, |side: usize| parts[side].defined.as_deref().unwrap_or("1'b1"));
                let chosen = (parts[a].defined.is_some() || parts[b].defined.is_some())
                    .then(|| format!("({choice} ? {} : {})", side(a), side(b)));
                (
                    format!("({choice} ? {} : {})", parts[a].value, parts[b].value),
                    both([parts[condition].defined.clone(), chosen]),
                )
            }
        };
        (value.len() + defined.as_ref().map_or(0, String::len) <= MAX_LENGTH).then_some(())?;
        parts.push(Part { value, defined });
    }
    let root = parts.pop()?;
    match (root.defined, &program.nodes[program.root()].op) {
        (None, &Op::Binary(Binary::Or, a, b)) => Some(vec![parts[a].value.clone(), parts[b].value.clone()]),
        (defined, _) => both([defined, Some(root.value)]).map(|whole| vec![whole]),
    }
}

/// `!!a` is not Verilog. All else that [`expression`] writes is a name or in brackets.
fn not(condition: &str) -> String {
    condition.strip_prefix('!').map_or_else(|| format!("!{condition}"), str::to_owned)
}

/// The conjunction of those that are given.
fn both(conditions: impl IntoIterator<Item = Option<String>>) -> Option<String> {
    let mut conditions = conditions.into_iter().flatten().unique().collect_vec();
    if conditions.len() > 1 { Some(format!("({})", conditions.join(" && "))) } else { conditions.pop() }
}

impl Writer {
    fn input(&self, Operand { name, width, signed }: &Operand, kind: Kind) -> String {
        let spare = self.bits.saturating_sub(*width);
        let extended = match (kind, spare, signed) {
            (Kind::Boolean | Kind::Real, ..) => return name.clone(),
            (_, 0, _) => name.clone(),
            (_, _, true) => format!("{{{{{spare}{{{name}[{}]}}}}, {name}}}", width - 1),
            (_, _, false) => format!("{{{spare}'b0, {name}}}"),
        };
        if self.signed { format!("$signed({extended})") } else { extended }
    }

    fn literal(&self, value: &Value) -> String {
        match value {
            Value::Bool(flag) => format!("1'b{}", u8::from(*flag)),
            Value::Int(int) if *int < Int::ZERO => format!("(-{}'sd{})", self.bits, -int),
            Value::Int(int) => format!("{}'{}d{int}", self.bits, if self.signed { "s" } else { "" }),
            Value::Real(real) if real.is_finite() => format!("({real:e})"),
            Value::Real(real) => format!("$bitstoreal(64'h{:x})", real.to_bits()),
        }
    }

    fn int(&self, int: impl Into<Int>) -> String {
        self.literal(&Value::int(int))
    }

    /// A bare `0` has 32 bits, and would widen what it is compared with.
    fn zero(&self, kind: Kind) -> String {
        if kind == Kind::Real { "0.0".to_owned() } else { self.int(0) }
    }

    /// Braces make an integer expression keep its own width and sign inside a wider or a real one.
    fn sealed(&self, int: &str) -> String {
        if self.signed { format!("$signed({{{int}}})") } else { format!("{{{int}}}") }
    }

    fn unary(&self, op: Unary, kind: Kind, a: &str) -> String {
        match op {
            Unary::Not => not(a),
            Unary::ToInteger => format!("({a} ? {} : {})", self.int(1), self.int(0)),
            Unary::Negate => format!("(-{a})"),
            Unary::Abs if kind == Kind::Integer && !self.signed => a.to_owned(),
            Unary::Abs => format!("({a} < {} ? -{a} : {a})", self.zero(kind)),
            Unary::BitNot => format!("(~{a})"),
            Unary::Popcount => self.sealed(&format!("{POPCOUNT}{}({a})", self.bits)),
            Unary::ToReal => format!("(1.0 * {})", self.sealed(a)),
            Unary::Sqrt => format!("$sqrt({a})"),
            Unary::Log => format!("$ln({a})"),
            Unary::Exp => format!("$exp({a})"),
        }
    }

    /// `count` is the right operand, if that is a fixed small number.
    fn binary(&self, op: Binary, kind: Kind, a: &str, b: &str, count: Option<u32>) -> Option<String> {
        let (infix, bits) = (|symbol: &str| format!("({a} {symbol} {b})"), self.bits);
        let is_short = format!("{} < {bits}", self.sealed(b));
        let size = |real: &str| self.unary(Unary::Abs, Kind::Real, real);
        Some(match (op, count) {
            (Binary::Xor, _) => infix("!="),
            (Binary::Compare(Comparison::Equal), _) => infix("=="),
            (Binary::Compare(Comparison::Less), _) => infix("<"),
            (Binary::Compare(Comparison::LessEqual), _) => infix("<="),
            (Binary::Close(tolerance), _) => {
                let (gap, share) = (size(&infix("-")), f64::from_bits(tolerance));
                format!(
                    "({a} == {b} || {gap} <= {share:e} * {} || {gap} <= {share:e} * {})",
                    size(a),
                    size(b)
                )
            }
            (Binary::Add, _) => infix("+"),
            (Binary::Subtract, _) => infix("-"),
            (Binary::Multiply, _) => infix("*"),
            (Binary::Divide, _) => infix("/"),
            (Binary::Remainder, _) if kind == Kind::Integer => infix("%"),
            (Binary::Power, _) => infix("**"),
            (Binary::Min, _) => format!("({a} < {b} ? {a} : {b})"),
            (Binary::Max, _) => format!("({a} < {b} ? {b} : {a})"),
            (Binary::BitAnd, _) => infix("&"),
            (Binary::BitOr, _) => infix("|"),
            (Binary::BitXor, _) => infix("^"),
            (Binary::ShiftLeft, Some(count)) => format!("({a} << {})", count.min(bits)),
            (Binary::ShiftRight, Some(count)) => format!("({a} >>> {})", count.min(bits)),
            // Simulators cut a count to 32 bits.
            (Binary::ShiftLeft, _) => format!("({is_short} ? {a} << {b} : {a} << {bits})"),
            (Binary::ShiftRight, _) => format!("({is_short} ? {a} >>> {b} : {a} >>> {bits})"),
            (Binary::Wrap | Binary::Signed, Some(count)) if count >= bits => a.to_owned(),
            (Binary::Wrap, Some(count)) => format!("({a} & {})", self.int((Int::ONE << count as usize) - 1)),
            (Binary::Wrap, _) => format!("({is_short} ? {a} & ~(~{} << {b}) : {a})", self.int(0)),
            (Binary::Signed, Some(count)) => format!("({a} << {0} >>> {0})", bits - count),
            (Binary::Signed, _) => {
                format!("({is_short} ? {a} << ({bits} - {0}) >>> ({bits} - {0}) : {a})", self.sealed(b))
            }
            _ => return None,
        })
    }
}
