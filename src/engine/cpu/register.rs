//! One node's values over a tile of instants, in whichever forms its users ask for.

use std::sync::Arc;

use super::lanes::{self, Lane};
use crate::bits;
use crate::template::Interval;
use crate::trace::{Column, match_values};
use crate::value::{Int, Kind, Value};

/// A way to hold values. The integer forms are in order of width.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Form {
    Bits,
    I16,
    I32,
    I64,
    I128,
    Big,
    Real,
}

impl Form {
    /// The narrowest that holds integers of this interval.
    pub fn fitting(interval: Interval) -> Self {
        let widths = [(16, Self::I16), (32, Self::I32), (64, Self::I64), (128, Self::I128)];
        widths.into_iter().find(|&(bits, _)| interval.fits(bits)).map_or(Self::Big, |(_, form)| form)
    }
}

/// Runs `$body` with `$lane` as the machine integer of a form, or `$otherwise` if it has none.
macro_rules! with_lane {
    ($form:expr, $lane:ident => $body:expr, _ => $otherwise:expr) => {
        match $form {
            Form::I16 => {
                type $lane = i16;
                $body
            }
            Form::I32 => {
                type $lane = i32;
                $body
            }
            Form::I64 => {
                type $lane = i64;
                $body
            }
            Form::I128 => {
                type $lane = i128;
                $body
            }
            _ => $otherwise,
        }
    };
}
pub(crate) use with_lane;

#[derive(Clone, Debug)]
enum Origin {
    Constant(Value),
    Column { column: Arc<Column>, start: usize },
    Computed(Form),
}

/// Its buffers outlive each use, so that a scan allocates nothing once it is warm.
#[derive(Clone, Debug)]
pub struct Register {
    pub kind: Kind,
    pub interval: Interval,
    /// A set bit for each instant with no value. Empty when there is none.
    pub void: Vec<u64>,
    origin: Origin,
    /// Words of 64 instants in the tile.
    words: usize,
    /// A bit for each [`Form`] whose buffer is current.
    ready: u8,
    pub bits: Vec<u64>,
    pub bigs: Vec<Int>,
    pub reals: Vec<f64>,
    ints: (Vec<i16>, Vec<i32>, Vec<i64>, Vec<i128>),
}

/// A lane that a register has a buffer for.
pub trait Buffered: Lane {
    fn of(register: &Register) -> &Vec<Self>;
    fn of_mut(register: &mut Register) -> &mut Vec<Self>;
}

macro_rules! buffered {
    ($($int:ty: $field:tt),*) => {$(
        impl Buffered for $int {
            fn of(register: &Register) -> &Vec<Self> {
                &register.ints.$field
            }

            fn of_mut(register: &mut Register) -> &mut Vec<Self> {
                &mut register.ints.$field
            }
        }
    )*};
}
buffered!(i16: 0, i32: 1, i64: 2, i128: 3);

impl Default for Register {
    fn default() -> Self {
        let (void, bits, bigs, reals, ints) = Default::default();
        let origin = Origin::Computed(Form::Bits);
        Self {
            kind: Kind::Boolean,
            interval: Interval::BOOLEAN,
            void,
            origin,
            words: 0,
            ready: 0,
            bits,
            bigs,
            reals,
            ints,
        }
    }
}

impl Register {
    pub fn set_constant(&mut self, value: &Value, words: usize) {
        if self.words != words || self.constant() != Some(value) {
            self.reset(value.kind(), Interval::of(value), Origin::Constant(value.clone()), words);
        }
    }

    /// Stands for the column from `start`, a multiple of 64.
    pub fn set_column(&mut self, column: Arc<Column>, kind: Kind, start: usize, words: usize) {
        match column.summary().constant() {
            Some(value) if kind == Kind::Boolean => {
                self.set_constant(&Value::Bool(value.to_real() != 0.0), words)
            }
            Some(value) => self.set_constant(&value.clone().widen(kind), words),
            None => self.reset(
                kind,
                Interval::of_summary(column.summary()),
                Origin::Column { column, start },
                words,
            ),
        }
    }

    /// Promises that the caller fills the buffer of `form`.
    pub fn set_computed(&mut self, kind: Kind, interval: Interval, form: Form, words: usize) {
        self.reset(kind, interval, Origin::Computed(form), words);
        self.ready = 1 << form as u8;
    }

    fn reset(&mut self, kind: Kind, interval: Interval, origin: Origin, words: usize) {
        (self.kind, self.interval, self.origin, self.words, self.ready) = (kind, interval, origin, words, 0);
        self.void.clear();
    }

    pub fn constant(&self) -> Option<&Value> {
        if let Origin::Constant(value) = &self.origin { Some(value) } else { None }
    }

    pub fn is_computed(&self) -> bool {
        matches!(self.origin, Origin::Computed(_))
    }

    /// One lane, the slow way. It means nothing where the register is void or an input unknown.
    pub fn value(&self, lane: usize) -> Value {
        let stored = match &self.origin {
            Origin::Constant(value) => value.clone(),
            Origin::Column { column, start } => match_values!(column.values(),
                Bits(words) => Value::Bool(bits::get(words, start + lane)),
                Ints(ints) => Value::int(ints[start + lane]),
                Real(reals) => Value::Real(reals[start + lane]),
            ),
            Origin::Computed(Form::Bits) => Value::Bool(bits::get(&self.bits, lane)),
            Origin::Computed(Form::Real) => {
                Value::Real(if self.reals[lane].is_nan() { 0.0 } else { self.reals[lane] })
            }
            Origin::Computed(form) => {
                with_lane!(form, L => Value::int(L::of(self)[lane]), _ => Value::Int(self.bigs[lane].clone()))
            }
        };
        stored.widen(self.kind)
    }

    /// Makes the buffer of `form` current. `Bits` is for booleans, and `Big` is never asked for.
    pub fn prepare(&mut self, form: Form) {
        if self.ready >> form as u8 & 1 == 0 {
            self.ready |= 1 << form as u8;
            match form {
                Form::Bits => self.prepare_bits(),
                Form::Real => {
                    self.reals =
                        self.converted(|this| &mut this.reals, |int| int as f64, |real| real, Value::to_real)
                }
                _ => with_lane!(form, L => self.prepare_ints::<L>(), _ => {}),
            }
        }
    }

    fn prepare_bits(&mut self) {
        self.bits.clear();
        match &self.origin {
            Origin::Column { column, start } => {
                self.bits.extend_from_slice(
                    &bytemuck::cast_slice(column.values().bytes())[start / 64..][..self.words],
                );
            }
            origin => self.bits.resize(
                self.words,
                if matches!(origin, Origin::Constant(Value::Bool(true))) { !0 } else { 0 },
            ),
        }
    }

    fn prepare_ints<L: Buffered>(&mut self) {
        let narrow =
            |value: &Value| L::truncate(value.to_int().and_then(|int| int.try_into().ok()).unwrap_or(0));
        *L::of_mut(self) = self.converted(L::of_mut, L::truncate, |_| L::default(), narrow);
    }

    /// The origin's values as `T`, in the allocation that `buffer` points to.
    fn converted<T: Copy + Default>(
        &mut self,
        buffer: impl Fn(&mut Self) -> &mut Vec<T>,
        int: impl Fn(i128) -> T,
        real: impl Fn(f64) -> T,
        any: impl Fn(&Value) -> T,
    ) -> Vec<T> {
        let (mut out, len) = (std::mem::take(buffer(self)), self.words * 64);
        match &self.origin {
            Origin::Constant(value) => {
                out.clear();
                out.resize(len, any(value));
            }
            Origin::Column { column, start } => match_values!(column.values(),
                Bits(words) => lanes::unpack(&words[start / 64..][..self.words], int(1), &mut out),
                Ints(ints) => lanes::map(&ints[*start..][..len], &mut out, |each| int(each.into())),
                Real(reals) => lanes::map(&reals[*start..][..len], &mut out, real),
            ),
            Origin::Computed(Form::Bits) => lanes::unpack(&self.bits, int(1), &mut out),
            Origin::Computed(form) => {
                with_lane!(form, L => lanes::map(L::of(self), &mut out, |each| int(each.widen())), _ => {
                    out.clear();
                    out.extend((0..len).map(|lane| any(&self.value(lane))));
                })
            }
        }
        out
    }
}
