//! Applies one operation to whole registers, in the narrowest lanes that its intervals allow.

use super::lanes::{self, Lane};
use super::register::{Buffered, Form, Register, with_lane};
use crate::bits;
use crate::template::{Binary, Comparison, Interval, Op, Unary};
use crate::value::{Kind, Value};

/// Computes `op`, whose operands are positions in `registers`, into `out`.
pub fn operate(op: &Op, kind: Kind, registers: &mut [Register], out: &mut Register, words: usize) {
    let interval = match *op {
        Op::Unary(op, a) => Interval::unary(op, kind, registers[a].interval),
        Op::Binary(op, a, b) => Interval::binary(op, kind, registers[a].interval, registers[b].interval),
        Op::Select(condition, a, b) => {
            Interval::select(registers[condition].interval, registers[a].interval, registers[b].interval)
        }
        _ => return,
    };
    if let Some(value) = interval.only_value(kind) {
        return out.set_constant(&value, words);
    }
    let mut step = Step { registers, out, kind, interval, words };
    match *op {
        Op::Unary(op, a) => step.unary(op, a),
        Op::Binary(op, a, b) => step.binary(op, a, b),
        Op::Select(condition, a, b) => step.select(condition, a, b),
        _ => {}
    }
}

struct Step<'a> {
    registers: &'a mut [Register],
    out: &'a mut Register,
    kind: Kind,
    interval: Interval,
    words: usize,
}

impl Step<'_> {
    /// The form that holds the result and the operands.
    fn common_form(&self, operands: &[usize]) -> Form {
        let parts = operands.iter().map(|&slot| (self.registers[slot].kind, self.registers[slot].interval));
        let form = |(kind, interval): (Kind, Interval)| match kind {
            Kind::Boolean => Form::Bits,
            Kind::Integer => Form::fitting(interval),
            Kind::Real => Form::Real,
        };
        parts.map(form).fold(form((self.kind, self.interval)), Form::max)
    }

    /// A form whose bits tell two integers apart, though it may not hold them: `u32` values are
    /// equal just if they are as `i32`. Computed operands stay as they are, which costs less.
    fn telling_form(&self, a: usize, b: usize) -> Form {
        let (a, b) = (&self.registers[a], &self.registers[b]);
        match a.interval.high.max(b.interval.high) - a.interval.low.min(b.interval.low) {
            _ if a.is_computed() || b.is_computed() => Form::I64,
            ..65_536.0 => Form::I16,
            ..4_294_967_296.0 => Form::I32,
            _ => Form::I64,
        }
    }

    /// Readies the operands in `form`, and the result in that or, for a boolean, as bits.
    fn begin(&mut self, form: Form, operands: &[usize]) {
        operands.iter().for_each(|&slot| self.registers[slot].prepare(form));
        let result = if self.kind == Kind::Boolean { Form::Bits } else { form };
        self.out.set_computed(self.kind, self.interval, result, self.words);
    }

    /// The result has no value wherever `slot` has none, among the instants that `needed` gives.
    fn inherit_void(&mut self, slot: usize, needed: impl Fn(&[Register], usize) -> u64) {
        let void = &self.registers[slot].void;
        if !void.is_empty() {
            self.out.void.resize(self.words, 0);
            for (word, out) in self.out.void.iter_mut().enumerate() {
                *out |= void[word] & needed(self.registers, word);
            }
        }
    }

    fn void_where_nan(&mut self) {
        if self.interval.partial {
            lanes::test(&self.out.reals, &self.out.reals, &mut self.out.void, |real, _| real.is_nan());
        }
    }

    fn unary(&mut self, op: Unary, a: usize) {
        let form = self.common_form(&[a]);
        self.begin(form, &[a]);
        let (operand, out) = (&self.registers[a], &mut *self.out);
        match (form, op) {
            (Form::Bits, _) => lanes::map(&operand.bits, &mut out.bits, |word| !word),
            (Form::Real, Unary::ToReal) => out.reals.clone_from(&operand.reals),
            (Form::Real, _) => {
                lanes::map(&operand.reals, &mut out.reals, |real| op.on_real(real));
                self.void_where_nan();
            }
            (_, Unary::ToInteger) => {
                with_lane!(form, L => L::of_mut(out).clone_from(L::of(operand)), _ => {})
            }
            _ => with_lane!(form, L => {
                L::unary(op, L::of(operand), L::of_mut(out));
                if op == Unary::Popcount && operand.interval.low < 0.0 {
                    lanes::negative(L::of(operand), &mut out.void);
                }
            }, _ => self.lane_by_lane(|registers, lane| op.apply(&registers[a].value(lane)))),
        }
        self.inherit_void(a, |_, _| !0);
    }

    fn binary(&mut self, op: Binary, a: usize, b: usize) {
        let rounds = |slot: usize| {
            self.registers[slot].kind == Kind::Integer && !self.registers[slot].interval.fits(54)
        };
        let form = match self.common_form(&[a, b]) {
            Form::Real if rounds(a) || rounds(b) => Form::Big,
            form if form < Form::Real && op == Binary::Power => Form::Big,
            form @ (Form::I32 | Form::I64) if op == Binary::Compare(Comparison::Equal) => {
                form.min(self.telling_form(a, b))
            }
            form => form,
        };
        self.begin(form, &[a, b]);
        let (left, right, out) = (&self.registers[a], &self.registers[b], &mut *self.out);
        match (form, op) {
            (Form::Bits, Binary::And) => lanes::zip(&left.bits, &right.bits, &mut out.bits, |a, b| a & b),
            (Form::Bits, Binary::Or) => lanes::zip(&left.bits, &right.bits, &mut out.bits, |a, b| a | b),
            (Form::Bits, _) => lanes::zip(&left.bits, &right.bits, &mut out.bits, |a, b| a ^ b),
            (Form::Real, Binary::Compare(comparison)) => {
                lanes::compare(comparison, &left.reals, &right.reals, &mut out.bits)
            }
            (Form::Real, Binary::Close(tolerance)) => {
                lanes::close_reals(&left.reals, &right.reals, f64::from_bits(tolerance), &mut out.bits)
            }
            (Form::Real, _) => {
                lanes::binary_reals(op, &left.reals, &right.reals, &mut out.reals);
                self.void_where_nan();
            }
            _ => with_lane!(form, L => binary_integers::<L>(op, left, right, out), _ => {
                self.lane_by_lane(|registers, lane| op.apply(&registers[a].value(lane), &registers[b].value(lane)));
            }),
        }
        self.inherit_void(a, |_, _| !0);
        self.inherit_void(b, |registers, word| match op {
            Binary::And => registers[a].bits[word],
            Binary::Or => !registers[a].bits[word],
            _ => !0,
        });
    }

    fn select(&mut self, condition: usize, a: usize, b: usize) {
        let form = self.common_form(&[a, b]);
        self.begin(form, &[a, b]);
        self.registers[condition].prepare(Form::Bits);
        let (choice, left, right, out) =
            (&self.registers[condition].bits, &self.registers[a], &self.registers[b], &mut *self.out);
        match form {
            Form::Bits => {
                out.bits.clear();
                out.bits.extend(
                    (0..self.words)
                        .map(|word| choice[word] & left.bits[word] | !choice[word] & right.bits[word]),
                );
            }
            Form::Real => lanes::select(choice, &left.reals, &right.reals, &mut out.reals),
            _ => {
                with_lane!(form, L => lanes::select(choice, L::of(left), L::of(right), L::of_mut(out)), _ => {
                    self.lane_by_lane(|registers, lane| Some(registers[if bits::get(&registers[condition].bits, lane) { a } else { b }].value(lane)));
                })
            }
        }
        self.inherit_void(condition, |_, _| !0);
        self.inherit_void(a, |registers, word| registers[condition].bits[word]);
        self.inherit_void(b, |registers, word| !registers[condition].bits[word]);
    }

    /// For what no machine type holds: a boolean or integer result from the scalar arithmetic.
    fn lane_by_lane(&mut self, value: impl Fn(&[Register], usize) -> Option<Value>) {
        let Register { void, bits: flags, bigs, .. } = &mut *self.out;
        *void = vec![0; self.words];
        *flags = vec![0; self.words];
        bigs.resize(self.words * 64, 0.into());
        for (lane, big) in bigs.iter_mut().enumerate() {
            match value(self.registers, lane) {
                Some(Value::Int(int)) => *big = int,
                Some(Value::Bool(true)) => bits::set(flags, lane),
                Some(_) => {}
                None => bits::set(void, lane),
            }
        }
    }
}

fn binary_integers<L: Buffered>(op: Binary, left: &Register, right: &Register, out: &mut Register) {
    use Binary::*;
    if let Compare(comparison) = op {
        return lanes::compare(comparison, L::of(left), L::of(right), &mut out.bits);
    }
    // Vectors have no division, and those of 64-bit lanes often no signed shift.
    let constant = right.constant().and_then(|constant| u64::try_from(constant.to_int()?).ok());
    let low_bits = constant.and_then(|constant| match op {
        Wrap | Signed => Some(constant),
        Remainder if constant.is_power_of_two() && left.interval.low >= 0.0 => Some(constant.ilog2().into()),
        _ => None,
    });
    match low_bits.filter(|count| (1..8 * size_of::<L>() as u64).contains(count)) {
        Some(count) => L::cut(L::of(left), count as u32, op == Signed, L::of_mut(out)),
        None => L::binary(op, L::of(left), L::of(right), L::of_mut(out)),
    }
    if out.interval.partial && matches!(op, Divide | Remainder | ShiftLeft | ShiftRight | Wrap | Signed) {
        lanes::void(op, L::of(right), &mut out.void);
    }
}
