//! What a list asks of one recording, and what each of its traces answers.

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::failures::Describer;
use super::{Missing, Place, Settings, Violation};
use crate::derive::View;
use crate::engine::Engine;
use crate::error::{Result, bail};
use crate::list::Entry;
use crate::progress::Progress;
use crate::schema::{Formula, Schema};
use crate::template::syntax::build;
use crate::template::{Scope, Template};
use crate::traces::Recording;
use crate::trial::Trial;

pub struct Checklist<'a> {
    pub schema: &'a Schema,
    pub entries: &'a [Entry],
    /// In the order of their entries, and within one the waived last.
    pub members: Vec<Member>,
    /// For each entry that has a guard, its opposite, which is false where the entry is put to the test.
    pub at_rest: Vec<Option<Formula>>,
    /// The same, but false where a window opens and not where it closes. It fails if the guard is ever true.
    pub untriggered: Vec<Option<Formula>>,
    /// Of the members, and then of `untriggered`.
    trial: Trial,
    missing: Missing,
    /// The entries that name a signal which no trace has, with that name.
    pub skipped: Vec<(usize, String)>,
}

/// A formula, or a member of a family.
pub struct Member {
    pub entry: usize,
    /// Its place in its family.
    pub position: usize,
    pub formula: Formula,
    pub is_waived: bool,
}

/// What one trace shows.
#[derive(Serialize, Deserialize)]
pub struct Answer {
    /// For each entry, the instants at which it was tested, and whether its guard was ever true.
    pub support: Vec<u64>,
    pub fired: Vec<bool>,
    pub violations: Vec<Violation>,
    /// What the user should hear of formulas that were skipped.
    pub warning: Option<String>,
}

impl<'a> Checklist<'a> {
    /// A formula with no program point goes to each that has its signals.
    pub fn new(recording: Recording<'a>, entries: &'a [Entry], settings: Settings<'_>) -> Result<Self> {
        let Settings { missing, waivers, .. } = settings;
        let schema = recording.schema;
        let names = schema.names();
        let mut members = Vec::new();
        let mut at_rest = vec![None; entries.len()];
        let mut untriggered = at_rest.clone();
        let mut skipped = Vec::new();
        for (entry, Entry { definition, point, .. }) in entries.iter().enumerate() {
            let applies = match (point, &schema.point) {
                (Some(clock), _) if schema.clock.is_some() => schema.has_clock(clock),
                (Some(point), Some(own)) => point == own,
                _ => recording.is_place_for(definition, &names),
            };
            if !applies {
                continue;
            }
            let template = match definition.resolve(&names, recording.tolerance()) {
                Ok(template) => template,
                Err(cause) => {
                    let absent = definition.plain_names().find(|name| !names.knows(name));
                    skipped.push((entry, absent.filter(|_| missing == Missing::Skip).ok_or(cause)?));
                    continue;
                }
            };
            let formulas = Formula::members(&template, schema)?.into_iter().enumerate();
            let waived = waivers.map(|waivers| waivers.members(&entries[entry])).unwrap_or_default();
            let member = |(position, formula)| Member {
                entry,
                position,
                formula,
                is_waived: waived.contains(&position),
            };
            members.extend(formulas.map(member).sorted_by_key(|member| member.is_waived));
            untriggered[entry] = template.trigger().and_then(|trigger| opposite(&trigger, schema));
            at_rest[entry] = opposite_of_guard(&template, schema);
        }
        let trial =
            Trial::new(members.iter().map(|member| &member.formula).chain(untriggered.iter().flatten()));
        Ok(Self { schema, entries, members, at_rest, untriggered, trial, missing, skipped })
    }

    /// `listed` tells how many failing instants to keep of each violation, given how many violations there are.
    pub fn answer(
        &self,
        place: Place,
        view: &View,
        engine: &mut dyn Engine,
        progress: &Progress,
        listed: impl Fn(usize) -> usize,
    ) -> Result<Answer> {
        let (is_skipped, warning) = self.lacking_signals(view)?;
        let entries = self.entries.len();
        let mut answer = Answer {
            support: vec![0; entries],
            fired: vec![false; entries],
            violations: Vec::new(),
            warning,
        };
        let table = view.table(&self.trial.columns.wanted())?;
        if table.instants() == 0 {
            return Ok(answer);
        }

        let mut support = vec![0; self.trial.bindings.len()];
        self.trial.add_support(&table, &mut support)?;
        for (member, support) in self.members.iter().zip(support).filter(|(own, _)| !is_skipped[own.entry]) {
            answer.support[member.entry] = answer.support[member.entry].max(support);
        }

        let guarded = self.untriggered.iter().positions(Option::is_some).collect_vec();
        let mut failed = Vec::new();
        for position in self.trial.run(engine, &table, progress)?.failed {
            match position.checked_sub(self.members.len()) {
                Some(guard) => answer.fired[guarded[guard]] = !is_skipped[guarded[guard]],
                None => failed.push(&self.members[position]),
            }
        }
        failed.retain(|member| !is_skipped[member.entry]);
        let listed = listed(failed.chunk_by(|a, b| a.entry == b.entry).count());
        answer.violations = Describer::new(self, view, place, listed, &failed)?.describe(&failed)?;
        Ok(answer)
    }

    /// For each entry, whether it names a signal that other traces have and this one lacks; and a warning if any does.
    fn lacking_signals(&self, view: &View) -> Result<(Vec<bool>, Option<String>)> {
        let mut is_skipped = vec![false; self.entries.len()];
        let mut example = None;
        for member in self.members.iter().filter(|_| !view.missing.is_empty()) {
            let mut signals = member.formula.signals().into_iter();
            let Some(signal) = signals.find(|signal| view.missing.contains(signal)) else { continue };
            let name = &self.schema.signals[signal].name;
            if self.missing == Missing::Error {
                let formula = self.entries[member.entry].definition.text();
                bail!("{}: it has no signal `{name}`, which `{formula}` names", view.path);
            }
            is_skipped[member.entry] = true;
            example.get_or_insert(name);
        }
        let count = is_skipped.iter().filter(|&&is_skipped| is_skipped).count();
        let warning = example.map(|name| format!("{}: {}", view.path, untested_for_want_of(name, count)));
        Ok((is_skipped, warning))
    }
}

pub fn untested_for_want_of(signal: &str, formulas: usize) -> String {
    match formulas {
        1 => format!("1 formula is untested, as there is no signal `{signal}`"),
        _ => format!("{formulas} formulas are untested, as signals such as `{signal}` are missing"),
    }
}

pub fn opposite_of_guard(formula: &Template, schema: &Schema) -> Option<Formula> {
    opposite(&formula.guard()?, schema)
}

/// `None` for a condition that reads nothing, and so has no instants of its own.
fn opposite(condition: &Template, schema: &Schema) -> Option<Formula> {
    let opposite = condition.with(build::negated(condition.expr.clone()));
    Formula::of(&opposite, schema).ok().filter(|opposite| !opposite.sources.is_empty())
}
