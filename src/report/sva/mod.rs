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
use crate::list::{Invariant, List, Section};
use crate::read::Unknown;
use crate::schema::{Schema, SignalId, Speller, pinned_signals};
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

/// The counter of the instants just before this one that were out of reset.
const HISTORY: &str = "mangrove_history";
/// The counter of all instants so far. The reset's own `past` sees through a reset.
const AGE: &str = "mangrove_age";

/// How many invariants the module does not check everywhere, by cause.
#[derive(Default)]
pub struct Omissions {
    /// SystemVerilog cannot say them exactly.
    pub inexact: usize,
    /// They read a signal that SystemVerilog cannot name.
    pub unreachable: usize,
    /// They read a signal with unknown values, so only a four-state simulator checks them.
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
pub fn module(out: &mut dyn Write, list: &List, style: Style, scope: Option<&str>) -> io::Result<Omissions> {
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
        live: None,
        chosen: None,
        assertions: Vec::new(),
    };
    module.choose_instants(&section.conditions).map_err(io::Error::other)?;

    let speller = Speller::short(schema);
    let mut omissions = Omissions::default();
    let is_reached = schema.signals.iter().map(|signal| wiring.reaches(signal)).collect_vec();
    section.invariants.each(|invariant| {
        if !invariant.signals.iter().all(|&signal| is_reached[signal.index()]) {
            omissions.unreachable += 1;
        } else if let Some(assertion) = module.assertion(invariant, &speller) {
            omissions.four_state += usize::from(assertion.skipped_unknowns);
            module.assertions.push(assertion);
        } else {
            omissions.inexact += 1;
        }
        Ok::<(), io::Error>(())
    })?;
    layout::write(out, &module, wiring, style).map(|()| omissions)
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
    /// True out of reset, if there is a reset.
    live: Option<String>,
    /// True where `--when` is, if it is given.
    chosen: Option<String>,
    assertions: Vec<Assertion>,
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
    /// Whether it was mined from signals with unknown values.
    skipped_unknowns: bool,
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

    /// `counter` says how far back the formula may read.
    fn translate(&mut self, formula: &Lowered, signals: &[SignalId], counter: &str) -> Option<Translation> {
        let operand = |read: &template::Operand| {
            let (width, signed) = self.width(signals[read.variable]);
            Operand { name: self.copy(signals[read.variable], read.delay), width, signed }
        };
        let operands = formula.operands.iter().map(operand).collect_vec();
        let width = |parameter: &Parameter| match *parameter {
            Parameter::Width { variable } => Some(Value::int(self.section.schema.widths[signals[variable]])),
            Parameter::Mined(_) => None,
        };
        let widths: Vec<Value> = formula.parameters.iter().map(width).collect::<Option<_>>()?;
        let ways = expression(&formula.program, &operands, &widths, &mut self.popcounts)?;

        let depth = formula.operands.iter().map(|operand| operand.delay).max().filter(|&depth| depth > 0);
        let mut skips = Vec::from_iter(depth.map(|depth| format!("{counter} < {depth}")));
        if !self.reads_zero {
            let names = operands.iter().map(|operand| &operand.name).zip(&formula.program.inputs);
            let (reals, vectors): (Vec<_>, Vec<_>) = names.partition(|(_, kind)| **kind == Kind::Real);
            let vectors = vectors.iter().map(|(name, _)| name).join(", ");
            skips.extend((!vectors.is_empty()).then(|| format!("`MANGROVE_UNKNOWN({{{vectors}}})")));
            // NaN is a real's unknown.
            skips.extend(reals.iter().map(|(name, _)| format!("!({name} <= 0.0 || {name} > 0.0)")));
        }
        Some(Translation { ways, skips })
    }

    fn choose_instants(&mut self, Conditions { reset, when }: &Conditions) -> Result<()> {
        self.live = reset.as_ref().map(|reset| self.condition(reset, false, AGE)).transpose()?;
        self.chosen = when.as_ref().map(|when| self.condition(when, true, HISTORY)).transpose()?;
        Ok(())
    }

    /// True where the formula's signals are known and it is as `wanted`.
    fn condition(&mut self, formula: &Template, wanted: bool, counter: &str) -> Result<String> {
        let Some(Translation { ways, skips }) =
            self.translate(&formula.concrete()?, &pinned_signals(formula), counter)
        else {
            bail!("SystemVerilog cannot say `{}` exactly", formula.name)
        };
        let value = format!("{}({})", if wanted { "" } else { "!" }, ways.join(" || "));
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
            skipped_unknowns: invariant.signals.iter().any(|&signal| self.section.unknowns[signal].is_some()),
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
        let mut highs = flags.into_iter().map(|flag| format!("({} === 1'b1)", self.copy(flag, 0)));
        Some(format!("{} <= 1", highs.join("\n        + ")))
    }

    /// The formula is true, or else each member of it is true or skipped.
    fn ways(&mut self, invariant: &Invariant) -> Option<Vec<String>> {
        let formula = invariant.template(&self.section.schema, self.tolerance);
        let mut translate =
            |formula: &Template| self.translate(&formula.concrete().ok()?, &invariant.signals, HISTORY);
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
