//! Invariants as a SystemVerilog module of assertions.
//!
//! The module copies each signal into a variable of its own, so that widths and bit numbers are
//! those that were mined, and keeps earlier values in registers, which every tool supports.

mod expression;
mod identifiers;
mod layout;
mod monitors;
mod translate;
mod wiring;

use std::io::{self, Write};
use std::sync::Arc;

use itertools::Itertools;

use crate::derive::Conditions;
use crate::error::{Result, bail};
use crate::list::{Invariant, List, Proof, Section};
use crate::read::Unknown;
use crate::schema::{Formula, Schema, SignalId, Signals, Speller};
use crate::template::Template;
use crate::template::syntax::{Expr, Function, Head};
use crate::tier::Tier;
use crate::trace::Shape;
use identifiers::{Identifiers, harmless};
use translate::{Reading, Translation, Translator};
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
    for schema in schemas {
        if schema.shape == Shape::Waveform && schema.clock.is_none() {
            bail!("assertions sample on a clock; name it with --clock");
        }
        if schema.program_point().is_some() {
            bail!("a program's invariants cannot be written as SystemVerilog");
        }
    }
    Wiring::new(schemas, scope).map(drop)
}

/// Writes the module `mangrove_checks`. With a `scope`, it takes that scope's signals as ports.
pub fn module(
    out: &mut dyn Write,
    list: &List,
    options: Options,
    scope: Option<&str>,
) -> io::Result<Omissions> {
    let schemas = list.sections.iter().map(|section| &*section.schema).collect_vec();
    let wiring = Wiring::new(&schemas, scope).map_err(io::Error::other)?;
    let mut omissions = Omissions::default();
    let mut labels = Identifiers::default();
    let mut modules = Vec::new();
    for section in &list.sections {
        let mut module = Module {
            translator: Translator::new(section, list.sampling.read.unknown == Some(Unknown::Zero)),
            tolerance: list.sampling.tolerance(),
            labels,
            assumes_known: options.assume_known,
            live: None,
            live_between_edges: None,
            chosen: None,
            assertions: Vec::new(),
        };
        module.choose_instants(&section.conditions).map_err(io::Error::other)?;
        module.add_assertions(&wiring, &mut omissions)?;
        labels = std::mem::take(&mut module.labels);
        modules.push(module);
    }
    layout::write(out, &modules, wiring, options.style).map(|()| omissions)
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

/// The part of the module that runs on one clock.
struct Module<'a> {
    translator: Translator<'a>,
    tolerance: f64,
    labels: Identifiers,
    assumes_known: bool,
    /// True out of reset, if there is a reset.
    live: Option<String>,
    /// The same on the design's own signals, which show a reset that no clock edge sees, and those signals.
    live_between_edges: Option<(String, Signals)>,
    /// True where `--when` is, if it is given.
    chosen: Option<String>,
    assertions: Vec<Assertion>,
}

struct Assertion {
    label: String,
    /// It passes if any of these is true. The likeliest and cheapest come first.
    ways: Vec<String>,
    message: String,
    tier: Tier,
    /// Whether it is a rule of the environment, which a formal tool keeps and does not check.
    is_assumed: bool,
    /// Whether it holds only by skipping unknown values, at instants that a two-state tool cannot tell.
    needs_four_states: bool,
}

impl Module<'_> {
    fn add_assertions(&mut self, wiring: &Wiring<'_>, omissions: &mut Omissions) -> io::Result<()> {
        let section = self.translator.section;
        let schema = &section.schema;
        let speller = Speller::short(schema);
        let is_reached = schema.signals.iter().map(|signal| wiring.reaches(signal)).collect_vec();
        section.invariants.each(|invariant| {
            for part in parts(section, invariant, &is_reached, self.assumes_known) {
                if part.signals.iter().any(|&signal| schema.signals[signal].is_text()) {
                    omissions.text += 1;
                } else if !part.signals.iter().all(|&signal| is_reached[signal.index()]) {
                    omissions.unreachable += 1;
                } else if let Some(assertion) = self.assertion(&part, &speller) {
                    omissions.four_state += usize::from(assertion.needs_four_states);
                    self.assertions.push(assertion);
                } else {
                    omissions.inexact += 1;
                }
            }
            Ok(())
        })
    }

    fn choose_instants(&mut self, Conditions { reset, when }: &Conditions) -> Result<()> {
        if let Some(reset) = reset {
            self.live = Some(self.condition(reset, Reading::Reset)?.0);
            self.live_between_edges = Some(self.condition(reset, Reading::BetweenEdges)?);
        }
        if let Some(when) = when {
            self.chosen = Some(self.condition(when, Reading::When)?.0);
        }
        Ok(())
    }

    /// True where the formula's signals are known, and it leaves the instant to be tested. Also gives those.
    fn condition(&mut self, condition: &Template, reading: Reading) -> Result<(String, Signals)> {
        let schema = &self.translator.section.schema;
        let formula = Formula::of(condition, schema)?;
        let signals = formula.signals();
        if let Some(text) =
            signals.iter().map(|&signal| &schema.signals[signal]).find(|signal| signal.is_text())
        {
            bail!("`{}` is text, and the dump does not tell how the design encodes it", text.name);
        }
        let Some(translation) = self.translator.translate(&formula, reading) else {
            bail!("SystemVerilog cannot say `{}` exactly", condition.name)
        };
        let value =
            format!("{}({})", if reading == Reading::When { "" } else { "!" }, translation.ways.join(" || "));
        Ok((translation.skips().map(|skip| format!("!({skip})")).chain([value]).join(" && "), signals))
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
            tier: invariant.tier.unwrap_or(Tier::Firm),
            is_assumed: invariant.proof == Some(Proof::Assumed),
            needs_four_states: !self.assumes_known
                && invariant
                    .signals
                    .iter()
                    .any(|&signal| is_unknown_in_mid_run(self.translator.section, signal)),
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
            let written =
                self.translator.unwritten(flag, 0).map(|test| format!(" && !{test}")).unwrap_or_default();
            format!("({} === 1'b1{written})", self.translator.copy(flag, 0))
        });
        Some(format!("{} <= 1", highs.join("\n        + ")))
    }

    /// The formula is true, or else each member of it is true or skipped.
    fn ways(&mut self, invariant: &Invariant) -> Option<Vec<String>> {
        let schema = &self.translator.section.schema;
        let formula = invariant.template(schema, self.tolerance);
        let mut translate = |formula: &Template| {
            self.translator.translate(&Formula::of(formula, schema).ok()?, Reading::Invariant)
        };
        let whole = translate(&formula)?;
        let members = formula.members();
        let otherwise = if members.len() == 1 {
            whole.skips().join(" || ")
        } else {
            let members: Vec<Translation> = members.iter().map(translate).collect::<Option<_>>()?;
            let passes =
                |member: &Translation| format!("({})", member.ways.iter().chain(member.skips()).join(" || "));
            members.iter().map(passes).join("\n        && ")
        };
        Some(whole.ways.into_iter().chain(Some(otherwise).filter(|way| !way.is_empty())).collect())
    }
}
