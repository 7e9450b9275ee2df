//! Turns formulas into SystemVerilog, and notes the copies and the monitors that the module must hold for them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use foldhash::HashMap;
use itertools::Itertools;

use super::expression::{Operand, expression};
use super::identifiers::Identifiers;
use super::monitors::{Argument, Circuit, circuit};
use crate::list::{Section, UnknownAt};
use crate::schema::{Formula, Monitor, SignalId, Source, Stream};
use crate::template::Watch;
use crate::value::Kind;

/// The counter of the instants just before this one that were out of reset.
pub const HISTORY: &str = "mangrove_history";
/// The counter of all instants so far. The reset's own `past` sees through a reset.
pub const AGE: &str = "mangrove_age";
/// The counter of the earlier instants that `--reset` and `--when` left.
pub const TESTS: &str = "mangrove_tests";
/// The bits of `times`.
pub const COUNT_BITS: u32 = 48;

/// What a formula is translated for, which decides the values that it reads.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reading {
    Invariant,
    When,
    /// Its `past` sees through a reset.
    Reset,
    /// The reset again, on the design's own signals. There is no earlier instant here, so `past(x)` is `x`.
    BetweenEdges,
}

/// A formula in SystemVerilog.
pub struct Translation {
    /// It is true if any of these is.
    pub ways: Vec<String>,
    /// It is not tested where it would look back too far, where any of its values is unknown, or where a
    /// two-state tool must take one to be.
    early: Option<String>,
    unknown: Vec<String>,
    unwritten: Vec<String>,
}

/// A value that the module holds, now and at some delays.
pub struct Taps {
    pub stem: String,
    pub delays: BTreeSet<usize>,
}

pub struct HeldMonitor {
    pub value: Taps,
    /// The flag that says whether it has one.
    pub known: Taps,
    pub kind: Kind,
    pub width: u32,
    pub circuit: Circuit,
}

pub struct Translator<'a> {
    pub section: &'a Section,
    pub reads_zero: bool,
    names: Identifiers,
    pub copies: BTreeMap<SignalId, Taps>,
    /// Each comes after those that it reads.
    pub monitors: Vec<HeldMonitor>,
    positions: HashMap<Arc<Monitor>, usize>,
    /// The widths whose bits an expression counts.
    pub popcounts: BTreeSet<u32>,
    /// The signals whose first write a two-state tool waits for.
    pub first_writes: BTreeSet<SignalId>,
    /// The furthest that any formula looks back.
    pub depth: usize,
}

impl Translation {
    /// It is not to be tested if any of these is true.
    pub fn skips(&self) -> impl Iterator<Item = &String> {
        self.early.iter().chain(&self.unknown).chain(&self.unwritten)
    }
}

impl Taps {
    pub fn new(stem: String) -> Self {
        Self { stem, delays: BTreeSet::from([0]) }
    }

    pub fn name(&self, delay: usize) -> String {
        let stem = &self.stem;
        if delay == 0 { format!("{stem}__now") } else { format!("{stem}__past{delay}") }
    }

    pub fn tap(&mut self, delay: usize) -> String {
        self.delays.insert(delay);
        self.name(delay)
    }
}

impl<'a> Translator<'a> {
    pub fn new(section: &'a Section, reads_zero: bool) -> Self {
        Self {
            section,
            reads_zero,
            names: Identifiers::default(),
            copies: BTreeMap::new(),
            monitors: Vec::new(),
            positions: HashMap::default(),
            popcounts: BTreeSet::new(),
            first_writes: BTreeSet::new(),
            depth: 0,
        }
    }

    /// A table declares no widths, and a later run may need more bits than this one.
    pub fn width(&self, signal: SignalId) -> (u32, bool) {
        let declared = &self.section.schema.signals[signal];
        match declared.width {
            Some(width) => (width, declared.signed),
            None if declared.kind == Kind::Boolean => (1, false),
            None => (64, declared.signed),
        }
    }

    pub fn copy(&mut self, signal: SignalId, delay: usize) -> String {
        let leaf = self.section.schema.signals[signal].leaf();
        // The module's own names start alike.
        let prefix = if leaf.starts_with("mangrove") { "s_" } else { "" };
        let taps = || Taps::new(self.names.fresh(&format!("{prefix}{leaf}")));
        self.copies.entry(signal).or_insert_with(taps).tap(delay)
    }

    /// For a signal that was unknown only at the start: true, in a two-state tool, while its value of `delay`
    /// instants ago may be one that nothing wrote. That ends once the signal has changed, and the run is
    /// past the latest first write of the mined runs, as garbage may change too.
    pub fn unwritten(&mut self, signal: SignalId, delay: usize) -> Option<String> {
        let UnknownAt { until, .. } = self.section.unknowns[signal]?;
        let tests = until?.saturating_add(delay as u64);
        self.copy(signal, 1);
        self.first_writes.insert(signal);
        self.depth = self.depth.max(1);
        let stem = &self.copies[&signal].stem;
        Some(format!("`MANGROVE_UNWRITTEN({stem}__written < {} || {TESTS} < 64'd{tests})", delay.max(1)))
    }

    /// `None` if SystemVerilog cannot say it exactly.
    pub fn translate(&mut self, formula: &Formula, reading: Reading) -> Option<Translation> {
        let (operands, mut translation) = self.operands(formula, reading)?;
        translation.ways = expression(&formula.program, &operands, &formula.parameters, &mut self.popcounts)?;
        Some(translation)
    }

    /// The variables that a formula reads, and where it is skipped.
    fn operands(&mut self, formula: &Formula, reading: Reading) -> Option<(Vec<Operand>, Translation)> {
        let mut translation =
            Translation { ways: Vec::new(), early: None, unknown: Vec::new(), unwritten: Vec::new() };
        let depth = formula.depth();
        self.depth = self.depth.max(depth);
        if depth > 0 && reading != Reading::BetweenEdges {
            let counter = if reading == Reading::Reset { AGE } else { HISTORY };
            translation.early = Some(format!("{counter} < {depth}"));
        }

        let mut operands = Vec::new();
        let mut vectors = Vec::new();
        for (Source { stream, delay }, &kind) in formula.sources.iter().zip(&formula.program.inputs) {
            let name = match *stream {
                Stream::Signal(signal) => {
                    let mut name = self.copy(signal, *delay);
                    if reading == Reading::BetweenEdges {
                        name = format!("{}__raw", self.copies[&signal].stem);
                    }
                    match kind {
                        _ if self.reads_zero => {}
                        // NaN is a real's unknown.
                        Kind::Real => translation.unknown.push(format!("!({name} <= 0.0 || {name} > 0.0)")),
                        _ => vectors.push(name.clone()),
                    }
                    if reading == Reading::Invariant {
                        translation.unwritten.extend(self.unwritten(signal, *delay));
                    }
                    name
                }
                Stream::Monitor(ref monitor) => {
                    let held = self.monitor(monitor)?;
                    translation.unknown.push(format!("!{}", held.known.tap(*delay)));
                    held.value.tap(*delay)
                }
            };
            let (width, signed) = self.type_of(stream);
            operands.push(Operand { name, width, signed });
        }
        if !vectors.is_empty() {
            translation.unknown.insert(0, format!("`MANGROVE_UNKNOWN({{{}}})", vectors.join(", ")));
        }
        Some((operands, translation))
    }

    fn type_of(&self, stream: &Stream) -> (u32, bool) {
        match (stream.carried_signal(), stream.monitor()) {
            (Some(signal), _) => self.width(signal),
            (_, Some(monitor)) if monitor.kind == Kind::Integer => (COUNT_BITS, false),
            _ => (1, false),
        }
    }

    fn monitor(&mut self, monitor: &Arc<Monitor>) -> Option<&mut HeldMonitor> {
        if !self.positions.contains_key(monitor) {
            let args =
                monitor.args.iter().enumerate().map(|(place, arg)| self.argument(monitor.watch, place, arg));
            let args: Vec<Argument> = args.collect::<Option<_>>()?;
            let stem = format!("mangrove_monitor{}", self.monitors.len() + 1);
            let (width, _) = self.type_of(&Stream::Monitor(monitor.clone()));
            self.positions.insert(monitor.clone(), self.monitors.len());
            self.monitors.push(HeldMonitor {
                circuit: circuit(monitor, &stem, width, &args),
                known: Taps::new(format!("{stem}_known")),
                value: Taps::new(stem),
                kind: monitor.kind,
                width,
            });
        }
        self.monitors.get_mut(self.positions[monitor])
    }

    fn argument(&mut self, watch: Watch, place: usize, arg: &Formula) -> Option<Argument> {
        let is_value = place == 0 && matches!(watch, Watch::Last | Watch::Oldest | Watch::Known);
        // A two-state tool cannot tell that a value is unknown, so there `known` is true.
        let reading = if watch == Watch::Known { Reading::When } else { Reading::Invariant };
        let (value, translation) = if is_value {
            let (operands, translation) = self.operands(arg, reading)?;
            (operands.into_iter().map(|operand| operand.name).next().unwrap_or_default(), translation)
        } else {
            let translation = self.translate(arg, reading)?;
            (format!("({})", translation.ways.join(" || ")), translation)
        };
        let any = |tests: String| if tests.is_empty() { "1'b0".to_owned() } else { format!("({tests})") };
        Some(Argument {
            value,
            early: any(translation.early.iter().join("")),
            unknown: any(translation.unknown.iter().chain(&translation.unwritten).join(" || ")),
        })
    }
}
