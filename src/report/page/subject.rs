//! A formula as its waveform needs it: the parts to evaluate, and the lanes to draw.

use itertools::Itertools;

use crate::error::Result;
use crate::schema::{Formula, Schema, SignalId, Source, Speller, Stream, pinned_signals};
use crate::template::syntax::{Expr, Head, Infix, build};
use crate::template::{Template, Watch, windows};

pub struct Subject {
    /// The members of its family, or else the formula alone.
    pub members: Vec<Formula>,
    /// It is true at the instant where the formula is decided, which is `lead` instants after the guard fires.
    pub guard: Option<Formula>,
    pub lead: u64,
    /// For a bound, such as `count <= 8`, that the value is at that limit.
    pub limit: Option<Formula>,
    pub lanes: Vec<Lane>,
}

/// A signal, or a count or a remembered value that the formula makes of signals.
pub struct Lane {
    pub source: Source,
    /// As the formula spells it.
    pub name: String,
}

impl Subject {
    /// The variables of `formula` are all pinned.
    pub fn new(formula: &Template, schema: &Schema, speller: &Speller<'_>) -> Result<Self> {
        let bind = |part: Template| Formula::of(&part, schema).ok().filter(|part| !part.sources.is_empty());
        let members = Formula::members(formula, schema)?;

        let signals = pinned_signals(formula);
        let as_written = formula.expr.variables().map(|variable| signals[variable]).unique();
        let of_signal = |signal| Lane { source: Source::now(signal), name: speller.name(signal).to_owned() };
        let mut lanes = as_written.map(of_signal).collect_vec();
        members.iter().for_each(|member| add_monitors(member, speller, &mut lanes));

        Ok(Self {
            members,
            guard: formula.guard().and_then(bind),
            lead: lead(&formula.expr) as u64,
            limit: limit(formula.expr.body()).and_then(|limit| bind(formula.with(limit))),
            lanes,
        })
    }

    /// Every column that is evaluated or drawn.
    pub fn sources(&self) -> impl Iterator<Item = &Source> {
        let formulas = self.members.iter().chain(&self.guard).chain(&self.limit);
        formulas.flat_map(|formula| &formula.sources).chain(self.lanes.iter().map(|lane| &lane.source))
    }

    /// Keeps the members at these positions, and moves their lanes before the others.
    pub fn narrow_to(&mut self, positions: &[usize]) {
        self.members = positions.iter().filter_map(|&position| self.members.get(position).cloned()).collect();
        let read: Vec<SignalId> = self.members.iter().flat_map(Formula::signals).unique().collect();
        self.lanes
            .sort_by_key(|lane| !lane.source.stream.signals().iter().all(|signal| read.contains(signal)));
    }
}

/// Adds a lane for each monitor that has a value to show. The others only tell whether the formula holds.
fn add_monitors(formula: &Formula, speller: &Speller<'_>, lanes: &mut Vec<Lane>) {
    for monitor in formula.monitors() {
        monitor.args.iter().for_each(|arg| add_monitors(arg, speller, lanes));
        let source = Source { stream: Stream::Monitor(monitor.clone()), delay: 0 };
        let has_value = matches!(monitor.watch, Watch::Times | Watch::Last | Watch::Oldest);
        if has_value && lanes.iter().all(|lane| lane.source != source) {
            lanes.push(Lane { source, name: speller.formula(&monitor.pattern, &monitor.signals) });
        }
    }
}

/// The instants from the guard to the verdict: 1 for `a |=> b`, and 5 for `a |-> ##[1:5] b`.
fn lead(formula: &Expr) -> usize {
    match (windows::wait(formula), &formula.head) {
        (0, Head::Infix(Infix::ImpliesNext)) => 1,
        (0, Head::Infix(Infix::Implies)) => lead(&formula.args[1]),
        (wait, _) => wait,
    }
}

fn limit(body: &Expr) -> Option<build::Tree> {
    let (Head::Infix(Infix::LessEqual | Infix::GreaterEqual), [value, bound]) = (&body.head, &body.args[..])
    else {
        return None;
    };
    matches!(bound.head, Head::Literal(_)).then(|| build::equal(value.clone(), bound.clone()))
}
