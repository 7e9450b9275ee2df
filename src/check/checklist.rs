//! What a list asks of one recording.

use itertools::Itertools;

use super::settings::{Missing, Settings};
use crate::error::Result;
use crate::list::Entry;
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
    pub trial: Trial,
    pub missing: Missing,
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
}

pub fn opposite_of_guard(formula: &Template, schema: &Schema) -> Option<Formula> {
    opposite(&formula.guard()?, schema)
}

/// `None` for a condition that reads nothing, and so has no instants of its own.
fn opposite(condition: &Template, schema: &Schema) -> Option<Formula> {
    let opposite = condition.with(build::negated(condition.expr.clone()));
    Formula::of(&opposite, schema).ok().filter(|opposite| !opposite.sources.is_empty())
}
