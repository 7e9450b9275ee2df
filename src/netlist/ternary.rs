//! Bits that may be `x`, and Verilog's rules for them.

use std::ops::Not;

use super::graph::Graph;
use crate::logic::{Bit, Gates};

/// Where it is unknown, `value` is what hardware would happen to hold there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Trit {
    pub value: Bit,
    pub unknown: Bit,
}

impl Not for Trit {
    type Output = Self;

    fn not(self) -> Self {
        Self { value: !self.value, ..self }
    }
}

impl Trit {
    pub fn known(graph: &Graph, value: Bit) -> Self {
        Self { value, unknown: graph.constant(false) }
    }

    pub fn constant(graph: &Graph, value: bool) -> Self {
        Self::known(graph, graph.constant(value))
    }

    pub fn rails(self) -> [Bit; 2] {
        [self.value, self.unknown]
    }

    pub fn map(self, rename: impl Fn(Bit) -> Bit) -> Self {
        Self { value: rename(self.value), unknown: rename(self.unknown) }
    }

    /// True where it is known to be 1.
    pub fn is_high(self, graph: &mut Graph) -> Bit {
        graph.and(self.value, !self.unknown)
    }

    pub fn any_unknown(graph: &mut Graph, trits: &[Self]) -> Bit {
        graph.any(trits.iter().map(|trit| trit.unknown))
    }

    /// A known 0 decides, whatever else is unknown.
    pub fn all(graph: &mut Graph, trits: &[Self]) -> Self {
        let value = graph.all(trits.iter().map(|trit| trit.value));
        let some_unknown = Self::any_unknown(graph, trits);
        if graph.value(some_unknown) == Some(false) {
            return Self::known(graph, value);
        }
        let lows: Vec<Bit> = trits.iter().map(|&trit| (!trit).is_high(graph)).collect();
        let some_low = graph.any(lows);
        Self { value, unknown: graph.and(some_unknown, !some_low) }
    }

    pub fn any(graph: &mut Graph, trits: &[Self]) -> Self {
        let opposites: Vec<Self> = trits.iter().map(|&trit| !trit).collect();
        !Self::all(graph, &opposites)
    }

    pub fn xor(graph: &mut Graph, a: Self, b: Self) -> Self {
        Self { value: graph.xor(a.value, b.value), unknown: graph.or(a.unknown, b.unknown) }
    }

    /// One side or the other, unknown or not.
    pub fn pick(graph: &mut Graph, condition: Bit, a: Self, b: Self) -> Self {
        Self {
            value: graph.select(condition, a.value, b.value),
            unknown: graph.select(condition, a.unknown, b.unknown),
        }
    }

    /// `condition ? a : b`. With an unknown condition, it is known only where both sides agree.
    pub fn select(graph: &mut Graph, condition: Self, a: Self, b: Self) -> Self {
        let picked = Self::pick(graph, condition.value, a, b);
        if graph.value(condition.unknown) == Some(false) {
            return picked;
        }
        let difference = Self::xor(graph, a, b);
        let may_differ = graph.or(difference.value, difference.unknown);
        Self { unknown: graph.select(condition.unknown, may_differ, picked.unknown), ..picked }
    }
}

/// What is done with `x` where a simulator and the hardware part ways.
#[derive(Clone, Copy)]
pub struct Unknowns {
    /// True in runs that follow the hardware. The others follow a simulator, where `if (x)` takes the `else`.
    pub is_hardware: Bit,
}

impl Unknowns {
    /// Whether an `if`, a `case` or a write goes ahead on this condition.
    pub fn is_taken(self, graph: &mut Graph, condition: Trit) -> Bit {
        let is_ignored = graph.and(condition.unknown, !self.is_hardware);
        graph.and(condition.value, !is_ignored)
    }

    /// A new `x`. Its value matters only if some runs follow the hardware.
    pub fn fresh(self, graph: &mut Graph) -> Trit {
        let value = if self.are_simulated(graph) { graph.constant(false) } else { graph.input() };
        Trit { value, unknown: graph.constant(true) }
    }

    /// A bit of a register. It is not yet driven.
    pub fn register(self, graph: &mut Graph, initial: Option<bool>) -> Trit {
        let first_value = initial.or(self.are_simulated(graph).then_some(false));
        Trit { value: graph.latch(first_value), unknown: graph.latch(Some(initial.is_none())) }
    }

    fn are_simulated(self, graph: &Graph) -> bool {
        graph.value(self.is_hardware) == Some(false)
    }
}
