//! Invariants as a SystemVerilog module of assertions.
//!
//! The module copies each signal into a variable of its own, so that widths and bit numbers are
//! those that were mined, and keeps earlier values in registers, which every tool supports.

mod expression;
mod identifiers;
mod layout;
mod wiring;

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};
use std::sync::Arc;

use itertools::Itertools;

use crate::derive::Conditions;
use crate::error::{Error, Result, bail};
use crate::list::{Invariant, List, Section, UnknownAt};
use crate::read::Unknown;
use crate::schema::{Schema, SignalId, Signals, Speller, pinned_signals};
use crate::template::syntax::{Expr, Function, Head};
use crate::template::{self, Lowered, Parameter, Template};
use crate::trace::{Shape, Signal};
use crate::value::{Kind, Value};
use expression::{Operand, expression};
use identifiers::{Identifiers, harmless};
use wiring::Wiring;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Style {
    /// `assert property`
    #[default]
    Concurrent,
    /// Plain assertions in an always block, for Icarus and Yosys
    Immediate,
}

/// How a module is to be written.
#[derive(Clone, Copy, Debug, Default, clap::Args)]
#[group(skip)]
pub struct Options {
    /// The style of exported assertions
    #[arg(long = "sva", value_enum, default_value_t, value_name = "STYLE")]
    pub style: Style,
    /// Let a two-state tool check even the invariants of signals that were unknown in mid-run, where they may fail
    #[arg(long)]
    pub assume_known: bool,
}

/// The counter of the instants just before this one that were out of reset.
const HISTORY: &str = "mangrove_history";
/// The counter of all instants so far. The reset's own `past` sees through a reset.
const AGE: &str = "mangrove_age";
/// The counter of the earlier instants that `--reset` and `--when` left.
const TESTS: &str = "mangrove_tests";

/// How many invariants the module does not check everywhere, by cause.
#[derive(Default)]
pub struct Omissions {
    /// SystemVerilog cannot say them exactly.
    pub inexact: usize,
    /// They read a signal that SystemVerilog cannot name.
    pub unreachable: usize,
    /// They read a signal that the dump gives as text, whose encoding it does not tell.
    pub text: usize,
    /// They read a signal that was unknown in mid-run, so only a four-state simulator checks them.
    pub four_state: usize,
}

/// Fails unless the schemas are those of something that a simulator could run again.
pub fn check(schemas: &[&Schema], scope: Option<&str>) -> Result<()> {
    match schemas {
        [schema] if schema.shape == Shape::Waveform && schema.clock.is_none() => {
            bail!("assertions sample on a clock; name it with --clock")
        }
        [schema @ Schema { point: None, .. }] => Wiring::new(schema, scope).map(drop),
        _ => bail!("a program's invariants cannot be written as SystemVerilog"),
    }
}

/// Writes the module `mangrove_checks`. With a `scope`, it takes that scope's signals as ports.
pub fn module(
    out: &mut dyn Write,
    list: &List,
    options: Options,
    scope: Option<&str>,
) -> io::Result<Omissions> {
    let section = list.sections.first().ok_or_else(|| io::Error::other(Error::new("there is no trace")))?;
    let schema = &section.schema;
    let sampling = &list.sampling;
    let wiring = Wiring::new(schema, scope).map_err(io::Error::other)?;
    let mut module = Module {
        section,
        reads_zero: sampling.read.unknown == Some(Unknown::Zero),
        tolerance: sampling.tolerance(),
        names: Identifiers::default(),
        labels: Identifiers::default(),
        copies: BTreeMap::new(),
        popcounts: BTreeSet::new(),
        first_writes: BTreeSet::new(),
        assumes_known: options.assume_known,
        live: None,
        live_between_edges: None,
        chosen: None,
        assertions: Vec::new(),
    };
    module.choose_instants(&section.conditions).map_err(io::Error::other)?;

    let speller = Speller::short(schema);
    let mut omissions = Omissions::default();
    let is_reached = schema.signals.iter().map(|signal| wiring.reaches(signal)).collect_vec();
    section.invariants.each(|invariant| {
        for part in parts(section, invariant, &is_reached, options.assume_known) {
            if part.signals.iter().any(|&signal| schema.signals[signal].is_text()) {
                omissions.text += 1;
            } else if !part.signals.iter().all(|&signal| is_reached[signal.index()]) {
                omissions.unreachable += 1;
            } else if let Some(assertion) = module.assertion(&part, &speller) {
                omissions.four_state += usize::from(assertion.needs_four_states);
                module.assertions.push(assertion);
            } else {
                omissions.inexact += 1;
            }
        }
        Ok::<(), io::Error>(())
    })?;
    layout::write(out, &module, wiring, options.style).map(|()| omissions)
}

/// The invariant itself, or the parts of a family that not all tools can check alike. One signal that is
/// out of reach must not cost the assertions on the others.
fn parts(
    section: &Section,
    invariant: &Invariant,
    is_reached: &[bool],
    assumes_known: bool,
) -> Vec<Invariant> {
    invariant.split_by(|signal| {
        let is_left_out = section.schema.signals[signal].is_text() || !is_reached[signal.index()];
        (is_left_out, !assumes_known && is_unknown_in_mid_run(section, signal))
    })
}

fn is_unknown_in_mid_run(section: &Section, signal: SignalId) -> bool {
    section.unknowns[signal].is_some_and(|unknown| unknown.until.is_none())
}

struct Module<'a> {
    section: &'a Section,
    reads_zero: bool,
    tolerance: f64,
    names: Identifiers,
    labels: Identifiers,
    /// For each signal in use, the stem of its copies' names and how far back it is read.
    copies: BTreeMap<SignalId, (String, usize)>,
    /// The widths whose bits an expression counts.
    popcounts: BTreeSet<u32>,
    /// The signals whose first write a two-state tool waits for.
    first_writes: BTreeSet<SignalId>,
    assumes_known: bool,
    /// True out of reset, if there is a reset.
    live: Option<String>,
    /// The same on the design's own signals, which show a reset that no clock edge sees, and those signals.
    live_between_edges: Option<(String, Signals)>,
    /// True where `--when` is, if it is given.
    chosen: Option<String>,
    assertions: Vec<Assertion>,
}

/// What a formula is translated for, which decides the values that it reads.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Reading {
    Invariant,
    When,
    /// Its `past` sees through a reset.
    Reset,
    /// The reset again, on the design's own signals. There is no earlier instant here, so `past(x)` is `x`.
    BetweenEdges,
}

/// A formula in SystemVerilog.
struct Translation {
    /// It is true if any of these is.
    ways: Vec<String>,
    /// It is not to be tested if any of these is true.
    skips: Vec<String>,
}

struct Assertion {
    label: String,
    /// It passes if any of these is true. The likeliest and cheapest come first.
    ways: Vec<String>,
    message: String,
    /// Whether it holds only by skipping unknown values, at instants that a two-state tool cannot tell.
    needs_four_states: bool,
}

impl Module<'_> {
    fn signal(&self, signal: SignalId) -> &Signal {
        &self.section.schema.signals[signal]
    }

    /// A table declares no widths, and a later run may need more bits than this one.
    fn width(&self, signal: SignalId) -> (u32, bool) {
        let declared = self.signal(signal);
        match declared.width {
            Some(width) => (width, declared.signed),
            None if declared.kind == Kind::Boolean => (1, false),
            None => (64, declared.signed),
        }
    }

    fn copy(&mut self, signal: SignalId, delay: usize) -> String {
        let leaf = self.section.schema.signals[signal].leaf();
        let (stem, depth) = self.copies.entry(signal).or_insert_with(|| (self.names.fresh(leaf), 0));
        *depth = delay.max(*depth);
        copy_name(stem, delay)
    }

    /// For a signal that was unknown only at the start: true, in a two-state tool, while its value of `delay`
    /// instants ago may be one that nothing wrote. That ends once the signal has changed, and the run is
    /// past the latest first write of the mined runs, as garbage may change too.
    fn unwritten(&mut self, signal: SignalId, delay: usize) -> Option<String> {
        let UnknownAt { until, .. } = self.section.unknowns[signal]?;
        let tests = until? + delay as u64;
        self.copy(signal, 1);
        self.first_writes.insert(signal);
        let stem = &self.copies[&signal].0;
        Some(format!("`MANGROVE_UNWRITTEN({stem}__written < {} || {TESTS} < 64'd{tests})", delay.max(1)))
    }

    fn translate(
        &mut self,
        formula: &Lowered,
        signals: &[SignalId],
        reading: Reading,
    ) -> Option<Translation> {
        let operand = |read: &template::Operand| {
            let signal = signals[read.variable];
            let (width, signed) = self.width(signal);
            let mut name = self.copy(signal, read.delay);
            if reading == Reading::BetweenEdges {
                name = format!("{}__raw", self.copies[&signal].0);
            }
            Operand { name, width, signed }
        };
        let operands = formula.operands.iter().map(operand).collect_vec();
        let width = |parameter: &Parameter| match *parameter {
            Parameter::Width { variable } => Some(Value::int(self.section.schema.widths[signals[variable]])),
            Parameter::Mined(_) => None,
        };
        let widths: Vec<Value> = formula.parameters.iter().map(width).collect::<Option<_>>()?;
        let ways = expression(&formula.program, &operands, &widths, &mut self.popcounts)?;

        let mut skips = Vec::new();
        match (reading, formula.depth()) {
            (Reading::BetweenEdges, _) | (_, 0) => {}
            (Reading::Reset, depth) => skips.push(format!("{AGE} < {depth}")),
            (_, depth) => skips.push(format!("{HISTORY} < {depth}")),
        }
        if !self.reads_zero {
            let names = operands.iter().map(|operand| &operand.name).zip(&formula.program.inputs);
            let (reals, vectors): (Vec<_>, Vec<_>) = names.partition(|(_, kind)| **kind == Kind::Real);
            let vectors = vectors.iter().map(|(name, _)| name).join(", ");
            skips.extend((!vectors.is_empty()).then(|| format!("`MANGROVE_UNKNOWN({{{vectors}}})")));
            // NaN is a real's unknown.
            skips.extend(reals.iter().map(|(name, _)| format!("!({name} <= 0.0 || {name} > 0.0)")));
        }
        for variable in formula.variables().filter(|_| reading == Reading::Invariant) {
            skips.extend(self.unwritten(signals[variable], formula.delays(variable).max().unwrap_or(0)));
        }
        Some(Translation { ways, skips })
    }

    fn choose_instants(&mut self, Conditions { reset, when }: &Conditions) -> Result<()> {
        if let Some(reset) = reset {
            self.live = Some(self.condition(reset, Reading::Reset)?);
            self.live_between_edges =
                Some((self.condition(reset, Reading::BetweenEdges)?, pinned_signals(reset)));
        }
        self.chosen = when.as_ref().map(|when| self.condition(when, Reading::When)).transpose()?;
        Ok(())
    }

    /// True where the formula's signals are known, and it leaves the instant to be tested.
    fn condition(&mut self, formula: &Template, reading: Reading) -> Result<String> {
        let signals = pinned_signals(formula);
        if let Some(text) = signals.iter().map(|&signal| self.signal(signal)).find(|signal| signal.is_text())
        {
            bail!("`{}` is text, and the dump does not tell how the design encodes it", text.name);
        }
        let Some(Translation { ways, skips }) = self.translate(&formula.concrete()?, &signals, reading)
        else {
            bail!("SystemVerilog cannot say `{}` exactly", formula.name)
        };
        let value = format!("{}({})", if reading == Reading::When { "" } else { "!" }, ways.join(" || "));
        Ok(skips.iter().map(|skip| format!("!({skip})")).chain([value]).join(" && "))
    }

    /// `None` if it cannot be said exactly.
    fn assertion(&mut self, invariant: &Invariant, speller: &Speller<'_>) -> Option<Assertion> {
        let ways = self.exclusion(invariant).map(|count| vec![count]).or_else(|| self.ways(invariant))?;
        let formula = speller.formula(&invariant.wording.pattern, &invariant.signals);
        // Labels share their names with ports and keywords, so each has a prefix that no port has.
        let number = self.assertions.len() + 1;
        let (label, message) = match &invariant.wording.label {
            Some(label) => (format!("invariant_{label}"), format!("{label}: {formula}")),
            None => (format!("invariant_{number}"), formula),
        };
        Some(Assertion {
            label: self.labels.fresh(&label),
            ways,
            message: harmless(&message),
            needs_four_states: !self.assumes_known
                && invariant.signals.iter().any(|&signal| is_unknown_in_mid_run(self.section, signal)),
        })
    }

    /// A `onehot0` of flags, as a count of those known to be high. Its members would be all their pairs.
    fn exclusion(&mut self, Invariant { wording, signals, .. }: &Invariant) -> Option<String> {
        let (Head::Call(Function::Onehot0), flags @ [_, _, ..]) =
            (&wording.expr.head, &wording.expr.args[..])
        else {
            return None;
        };
        let signal = |flag: &Arc<Expr>| {
            if let Head::Variable(variable) = flag.head { Some(signals[variable]) } else { None }
        };
        let flags: Vec<SignalId> = flags.iter().map(signal).collect::<Option<_>>()?;
        let mut highs = flags.into_iter().map(|flag| {
            let written = self.unwritten(flag, 0).map(|test| format!(" && !{test}")).unwrap_or_default();
            format!("({} === 1'b1{written})", self.copy(flag, 0))
        });
        Some(format!("{} <= 1", highs.join("\n        + ")))
    }

    /// The formula is true, or else each member of it is true or skipped.
    fn ways(&mut self, invariant: &Invariant) -> Option<Vec<String>> {
        let formula = invariant.template(&self.section.schema, self.tolerance);
        let mut translate = |formula: &Template| {
            self.translate(&formula.concrete().ok()?, &invariant.signals, Reading::Invariant)
        };
        let (Translation { mut ways, skips }, members) = (translate(&formula)?, formula.members());
        if members.len() == 1 {
            ways.extend((!skips.is_empty()).then(|| skips.join(" || ")));
        } else {
            let members: Vec<Translation> = members.iter().map(translate).collect::<Option<_>>()?;
            let passes =
                |member: &Translation| format!("({})", member.ways.iter().chain(&member.skips).join(" || "));
            ways.push(members.iter().map(passes).join("\n        && "));
        }
        Some(ways)
    }
}

fn copy_name(stem: &str, delay: usize) -> String {
    if delay == 0 { format!("{stem}__now") } else { format!("{stem}__past{delay}") }
}
