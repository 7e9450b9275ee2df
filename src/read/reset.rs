//! Finds the resets that no instant sees, because they begin and end between two clock edges.
//!
//! An asynchronous reset acts all the same, so `past` must not reach over it. While it samples, a
//! reader notes each state of the reset's signals that came and went unsampled. Once the signals'
//! types are known, the formula tells which of those states were resets.

use std::hash::Hash;

use foldhash::HashMap;
use itertools::Itertools;

use crate::template::{Definition, Lowered, Parameter, Scope, Variable};
use crate::trace::{Names, Signal, Trace};
use crate::value::{Kind, Value};

/// The formula of `--reset`.
#[derive(Clone, Copy)]
pub struct Reset<'a> {
    pub formula: &'a Definition,
    pub tolerance: f64,
}

impl Reset<'_> {
    /// The positions among `names` of all that the formula may read.
    pub(super) fn reads<'n>(&self, names: impl IntoIterator<Item = &'n str>) -> Vec<usize> {
        let names = Names::new(names);
        self.formula.signal_names().flat_map(|name| names.matches(&name)).unique().collect()
    }

    /// Adds a reset to the trace for each of the `unsampled` states in which the formula is true or
    /// unknown. `value` gives a signal's value in a state, by its position in the trace.
    pub(super) fn add_resets<S>(
        &self,
        trace: &mut Trace,
        unsampled: Unsampled<S>,
        value: impl Fn(&S, usize) -> Option<Value>,
    ) {
        // A formula that does not fit the trace is reported where it is applied to the instants.
        let Some(condition) = Condition::new(self, trace) else { return };
        for (state, instants) in unsampled.missed {
            if condition.is_active(|signal| value(&state, signal)) {
                trace.resets.extend(instants);
            }
        }
        let end = trace.table.instants();
        trace.resets.retain(|&next| 0 < next && next < end);
        trace.resets.sort_unstable();
        trace.resets.dedup();
    }
}

/// The states of some signals that began and ended with no instant in between.
pub(super) struct Unsampled<S> {
    /// The latest state, and the number of instants before it began.
    current: Option<(S, u64)>,
    /// For each such state, the instants that came next.
    missed: HashMap<S, Vec<u64>>,
}

impl<S: Eq + Hash> Unsampled<S> {
    pub fn new() -> Self {
        Self { current: None, missed: HashMap::default() }
    }

    /// Notes that the signals are in `state`, after `instants` have been sampled.
    pub fn observe(&mut self, state: S, instants: u64) {
        if self.current.as_ref().is_some_and(|(current, _)| *current == state) {
            return;
        }
        if let Some((ended, since)) = self.current.replace((state, instants))
            && since == instants
        {
            let following = self.missed.entry(ended).or_default();
            if following.last() != Some(&instants) {
                following.push(instants);
            }
        }
    }
}

/// The formula, bound to one trace's signals.
struct Condition {
    formula: Lowered,
    /// The signal of each variable.
    signals: Vec<usize>,
    parameters: Vec<Value>,
}

impl Condition {
    fn new(reset: &Reset, trace: &Trace) -> Option<Self> {
        let names = Names::new(trace.signals.iter().map(|signal| &*signal.name));
        let template = reset.formula.resolve(&TraceScope { trace, names }, reset.tolerance).ok()?;
        let formula = template.concrete().ok().filter(|formula| formula.monitors.is_empty())?;
        let pinned = |variable: &Variable| match variable {
            Variable::Pinned { signal, .. } => Some(*signal),
            _ => None,
        };
        let signals: Vec<usize> = template.variables.iter().map(pinned).collect::<Option<_>>()?;
        let parameter = |parameter: &Parameter| match *parameter {
            Parameter::Width { variable } => Some(Value::int(width(trace, signals[variable]))),
            Parameter::Mined(_) => None,
        };
        let parameters = formula.parameters.iter().map(parameter).collect::<Option<_>>()?;
        Some(Self { formula, signals, parameters })
    }

    /// There is no earlier instant between two edges, so `past(x)` is `x` here.
    fn is_active(&self, value: impl Fn(usize) -> Option<Value>) -> bool {
        let inputs = self.formula.operands.iter().map(|operand| value(self.signals[operand.variable]));
        let Some(inputs) = inputs.collect::<Option<Vec<_>>>() else { return true };
        self.formula.program.holds(&inputs, &self.parameters)
    }
}

/// The declared width, or else the fewest bits that hold the signal's values.
fn width(trace: &Trace, signal: usize) -> u32 {
    let (min, max) = trace.table.summary(signal as u32).integer_range().unwrap_or_default();
    let needed = i128::BITS - max.max(!min).leading_zeros() + u32::from(min < 0);
    trace.signals[signal].width.unwrap_or(needed.max(1))
}

struct TraceScope<'a> {
    trace: &'a Trace,
    names: Names<'a>,
}

impl Scope for TraceScope<'_> {
    fn knows(&self, name: &str) -> bool {
        !self.names.matches(name).is_empty()
    }

    fn find(&self, name: &str) -> Result<(usize, Kind), String> {
        self.names.find(name).map(|signal| (signal, self.trace.signals[signal].kind))
    }

    fn signal(&self, position: usize) -> Option<&Signal> {
        self.trace.signals.get(position)
    }
}
