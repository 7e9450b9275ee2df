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

use itertools::Itertools;

use crate::error::{Error, Result, bail};
use crate::invariant::Invariant;
use crate::mine::{Mined, Section};
use crate::read::Unknown;
use crate::spelling::Speller;
use crate::template::{Lowered, Parameter, Template};
use crate::trace::{Shape, Signal};
use crate::value::{Kind, Value};
use crate::view::{Recording, pinned_signals};
use expression::{Operand, both, expression};
use identifiers::{Identifiers, harmless};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Style {
    /// `assert property`
    #[default]
    Concurrent,
    /// Plain assertions in an always block, for Icarus and Yosys
    Immediate,
}

/// Fails unless the recordings are something that a simulator could run again.
pub fn check(recordings: &[Recording]) -> Result<()> {
    match recordings {
        [recording] if recording.shape == Shape::Waveform && recording.clock.is_none() => {
            bail!("assertions sample on a clock; name it with --clock")
        }
        [Recording { point: None, .. }] => Ok(()),
        _ => bail!("a program's invariants cannot be written as SystemVerilog"),
    }
}

/// Writes the module, and gives the number of invariants that SystemVerilog cannot say exactly.
pub fn module(
    out: &mut dyn Write,
    mined: &Mined<'_>,
    style: Style,
    scope: Option<&str>,
) -> io::Result<usize> {
    let section = mined.sections.first().ok_or_else(|| io::Error::other(Error::new("there is no trace")))?;
    let (recording, sampling) = (section.recording, &mined.input.sampling);
    let reads_zero = sampling.read.unknown == Some(Unknown::Zero);
    let mut module = Module {
        section,
        reads_zero,
        tolerance: sampling.tolerance(),
        names: Identifiers::default(),
        copies: BTreeMap::new(),
        popcounts: BTreeSet::new(),
        assertions: Vec::new(),
    };
    let conditions = mined.input.conditions(&recording.scope()).map_err(io::Error::other)?;
    let mut condition = |formula: &Option<Template>, wanted: &str| match formula {
        Some(formula) => module.condition(formula, wanted).ok_or_else(|| {
            io::Error::other(Error::new(format!("SystemVerilog cannot say `{}` exactly", formula.name)))
        }),
        None => Ok("1'b1".to_owned()),
    };
    let (live, chosen) = (condition(&conditions.reset, "!")?, condition(&conditions.when, "")?);

    let (speller, mut left_out) = (Speller::short(recording), 0);
    section.invariants.each(|invariant| {
        left_out += usize::from(!module.assert(invariant, &speller));
        Ok::<(), io::Error>(())
    })?;
    layout::write(out, &module, style, scope, [&live, &chosen]).map(|()| left_out)
}

struct Module<'a> {
    section: &'a Section<'a>,
    reads_zero: bool,
    tolerance: f64,
    names: Identifiers,
    /// For each signal in use, the stem of its copies' names and how far back it is read.
    copies: BTreeMap<u32, (String, usize)>,
    /// The widths whose bits an expression counts.
    popcounts: BTreeSet<u32>,
    assertions: Vec<Assertion>,
}

struct Assertion {
    test: String,
    message: String,
    /// Whether it was mined from signals with unknown values.
    skipped_unknowns: bool,
}

impl Module<'_> {
    fn signal(&self, signal: u32) -> &Signal {
        &self.section.recording.signals[signal as usize]
    }

    /// A table declares no widths, and a later run may need more bits than this one.
    fn width(&self, signal: u32) -> (u32, bool) {
        let (recording, declared) = (self.section.recording, self.signal(signal));
        match declared.width {
            Some(width) => (width, declared.signed),
            None if declared.kind == Kind::Boolean => (1, false),
            None => (64, recording.table.summary(signal).range.is_some_and(|(low, _)| low.to_real() < 0.0)),
        }
    }

    fn copy(&mut self, signal: u32, delay: usize) -> String {
        let leaf = self.section.recording.signals[signal as usize].leaf();
        let (stem, depth) = self.copies.entry(signal).or_insert_with(|| (self.names.fresh(leaf), 0));
        *depth = delay.max(*depth);
        copy_name(stem, delay)
    }

    /// When the formula is not to be tested, and the formula.
    fn translate(&mut self, formula: &Lowered, signals: &[u32]) -> Option<(Vec<String>, String)> {
        let mut operand = |operand: &crate::template::Operand| {
            let (width, signed) = self.width(signals[operand.variable]);
            Operand { name: self.copy(signals[operand.variable], operand.delay), width, signed }
        };
        let operands = formula.operands.iter().map(&mut operand).collect_vec();
        let width = |parameter: &Parameter| {
            if let Parameter::Width { variable } = *parameter {
                Some(Value::int(self.section.recording.width(signals[variable] as usize)))
            } else {
                None
            }
        };
        let value = expression(
            &formula.program,
            &operands,
            &formula.parameters.iter().filter_map(width).collect_vec(),
            &mut self.popcounts,
        )?;

        let vectors = operands
            .iter()
            .zip(&formula.program.inputs)
            .filter(|(_, kind)| **kind != Kind::Real)
            .map(|(operand, _)| &operand.name)
            .join(", ");
        let depth = formula.operands.iter().map(|operand| operand.delay).max().filter(|&depth| depth > 0);
        let unknown =
            (!vectors.is_empty() && !self.reads_zero).then(|| format!("`MANGROVE_UNKNOWN({{{vectors}}})"));
        Some((
            depth.map(|depth| format!("mangrove_history < {depth}")).into_iter().chain(unknown).collect(),
            value,
        ))
    }

    /// True where the formula's signals are known and it is true, or with `!` false.
    fn condition(&mut self, formula: &Template, wanted: &str) -> Option<String> {
        let (skips, value) = self.translate(&formula.concrete().ok()?, &pinned_signals(formula))?;
        both(skips.iter().map(|skip| Some(format!("!({skip})"))).chain([Some(format!("{wanted}({value})"))]))
    }

    /// False if it cannot be said.
    fn assert(&mut self, invariant: &Invariant, speller: &Speller<'_>) -> bool {
        let pin = |&signal: &u32| (signal as usize, self.signal(signal).kind);
        let formula = Template::pinned(
            invariant.statement.expr.clone(),
            invariant.signals.iter().map(pin),
            self.tolerance,
        );
        let mut tests = Vec::new();
        for member in formula.members() {
            let Some((skips, value)) =
                member.concrete().ok().and_then(|member| self.translate(&member, &invariant.signals))
            else {
                return false;
            };
            tests.push(skips.into_iter().chain([value]).join(" || "));
        }
        let test = if let [only] = &tests[..] {
            only.clone()
        } else {
            tests.iter().map(|test| format!("({test})")).join("\n        && ")
        };
        let message =
            harmless(&speller.formula(&invariant.statement.pattern, &invariant.signals)).replace('%', "%%");
        let skipped_unknowns =
            invariant.signals.iter().any(|&signal| self.section.has_unknowns[signal as usize]);
        self.assertions.push(Assertion { test, message, skipped_unknowns });
        true
    }
}

fn copy_name(stem: &str, delay: usize) -> String {
    if delay == 0 { format!("{stem}__now") } else { format!("{stem}__past{delay}") }
}

