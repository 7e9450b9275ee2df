//! A solver, and the formulas over signals that have been turned into its gates.

use std::sync::Arc;

use foldhash::HashMap;
use itertools::Itertools;

use super::blast::{Blaster, REAL_BITS, Wires};
use super::circuit::Circuit;
use super::gates::{Bit, Gates};
use super::unknowns::{Mask, Unknowns};
use crate::schema::{Formula, Monitor, Schema, Source, Stream};
use crate::template::Watch;
use crate::value::Kind;

/// No trace has 2^48 instants.
pub const COUNT_BITS: usize = 48;
/// A longer window is not spelled out instant by instant. All that is known of it is which others it contains.
const LONGEST_SPELLED: usize = 1024;

/// Monitors that are shown to have the same output as another, and that other.
pub type Twins = HashMap<Arc<Monitor>, Arc<Monitor>>;

pub struct Context<'a> {
    schema: &'a Schema,
    unknowns: &'a Unknowns,
    twins: Twins,
    pub blaster: Blaster<Circuit>,
    sources: HashMap<Source, Wires>,
    /// The bits that say that a column is known.
    knowns: HashMap<Mask, Bit>,
    /// For each window that is not spelled out: what it waits for, its nearest and farthest delay, and its bit.
    long_windows: Vec<(Formula, [usize; 2], Bit)>,
}

impl<'a> Context<'a> {
    pub fn new(schema: &'a Schema, unknowns: &'a Unknowns, twins: Twins) -> Self {
        Self {
            schema,
            unknowns,
            twins,
            blaster: Blaster::default(),
            sources: HashMap::default(),
            knowns: HashMap::default(),
            long_windows: Vec::new(),
        }
    }

    /// The bit that is true where the formula was, `shift` instants ago.
    pub fn holds(&mut self, formula: &Formula, shift: usize) -> Bit {
        let inputs = formula.sources.iter().map(|source| self.source(&source.earlier(shift))).collect_vec();
        self.blaster.holds(&formula.program, &inputs, &formula.parameters)
    }

    /// The bit that is true where two arguments of monitors differ. Each is a condition, or one column.
    pub fn differ(&mut self, a: &Formula, b: &Formula) -> Bit {
        if a.program.nodes[a.program.root()].kind != Kind::Boolean {
            let [a, b] = [a, b].map(|column| self.source(&column.sources[0]));
            return self.blaster.differ(&a, &b);
        }
        let [a, b] = [a, b].map(|condition| self.holds(condition, 0));
        self.blaster.circuit.xor(a, b)
    }

    fn source(&mut self, source: &Source) -> Wires {
        if let Some(twin) = source.stream.monitor().and_then(|monitor| self.twins.get(monitor)) {
            return self.source(&Source { stream: Stream::Monitor(twin.clone()), delay: source.delay });
        }
        if let Some(known) = self.sources.get(source) {
            return known.clone();
        }
        let wires = match source.stream.monitor() {
            Some(monitor) if let Some(bit) = self.defined(monitor, source.delay) => self.blaster.flag(bit),
            Some(monitor) if monitor.watch == Watch::Times => {
                self.blaster.input(Kind::Integer, COUNT_BITS, false)
            }
            _ => self.any_value(&source.stream),
        };
        self.sources.entry(source.clone()).or_insert(wires).clone()
    }

    /// The output of a monitor that is a function of columns. The others may have any value.
    fn defined(&mut self, monitor: &Monitor, delay: usize) -> Option<Bit> {
        let args = &monitor.args;
        match monitor.watch {
            Watch::Within(span) if span > LONGEST_SPELLED => {
                Some(self.long_window(&args[0], [delay, delay + span]))
            }
            Watch::Within(span) => {
                let misses = (delay..=delay + span).map(|shift| !self.holds(&args[0], shift)).collect_vec();
                Some(!self.blaster.circuit.all(misses))
            }
            Watch::Gated => {
                let [gate, body] = [0, 1].map(|arg| self.holds(&args[arg], delay));
                Some(self.blaster.circuit.or(!gate, body))
            }
            Watch::Known => {
                let masks =
                    args[0].sources.iter().map(|source| self.unknowns.own_mask(&source.earlier(delay)));
                let circuit = &mut self.blaster.circuit;
                let known = masks.map(|mask| *self.knowns.entry(mask).or_insert_with(|| circuit.input()));
                let known = known.collect_vec();
                Some(circuit.all(known))
            }
            Watch::Times | Watch::Last | Watch::Oldest | Watch::AfterReset => None,
        }
    }

    fn long_window(&mut self, response: &Formula, [nearest, farthest]: [usize; 2]) -> Bit {
        let circuit = &mut self.blaster.circuit;
        let bit = circuit.input();
        for (_, [near, far], other) in self.long_windows.iter().filter(|(other, ..)| other == response) {
            if nearest <= *near && *far <= farthest {
                circuit.require_any([!*other, bit]);
            }
            if *near <= nearest && farthest <= *far {
                circuit.require_any([!bit, *other]);
            }
        }
        self.long_windows.push((response.clone(), [nearest, farthest], bit));
        bit
    }

    fn any_value(&mut self, stream: &Stream) -> Wires {
        let Some(signal) = stream.carried_signal().map(|signal| &self.schema.signals[signal]) else {
            let kind = stream.monitor().map_or(Kind::Boolean, |monitor| monitor.kind);
            return self.blaster.input(kind, if kind == Kind::Boolean { 1 } else { COUNT_BITS }, false);
        };
        let (bits, is_signed) = match (signal.kind, signal.width) {
            (Kind::Boolean, _) => (1, false),
            (Kind::Integer, Some(width)) => (width as usize, signal.signed),
            // Another table may hold any 64-bit number there, of either sign.
            (Kind::Integer, None) => (65, true),
            (Kind::Real, _) => (REAL_BITS, true),
        };
        self.blaster.input(signal.kind, bits, is_signed)
    }
}
