//! One line of a list, as plain data.

use std::convert::Infallible;

use itertools::Itertools;

use crate::list::{self, Entry, ListFile, Proof};
use crate::schema::Speller;
use crate::tier::Tier;

/// A relation that held throughout the traces, or that a list states.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Invariant {
    /// The name of its template. A list in text form does not keep that, and gives the label or else `formula`.
    pub template: String,
    /// The full names of its signals.
    pub variables: Vec<String>,
    /// The relation, in the template language.
    pub formula: String,
    /// The instants at which it was tested, or 0 if its list does not say.
    pub support: u64,
    /// Its program point, in a Daikon trace.
    pub point: Option<String>,
    /// The clock whose edges are its instants.
    pub clock: Option<String>,
    /// The path of the innermost instance that holds all its signals. It is empty for a table.
    pub scope: String,
    /// How far it is trusted. Only [`Keep::Likely`](crate::Keep::Likely) gives tentative ones.
    pub tier: Tier,
    /// How many violations chance alone would have given, if that was worked out.
    pub evidence: Option<f64>,
    /// The chance that a run like the mined ones breaks it, if that was worked out.
    pub risk: Option<f64>,
    /// What `mangrove prove` made of it.
    pub proof: Option<Proof>,
    /// The name that a person wrote before it.
    pub label: Option<String>,
}

/// Its reals are never NaN.
impl Eq for Invariant {}

impl Invariant {
    pub(super) fn all_of(list: &list::List) -> Vec<Self> {
        let mut invariants = Vec::new();
        for section in &list.sections {
            let schema = &section.schema;
            let speller = Speller::full(schema);
            let clock = schema.clock.as_ref().map(|(clock, _)| schema.domain().unwrap_or(&clock.name));
            let Ok(()) = section.invariants.each(|line| {
                invariants.push(Self {
                    template: line.wording.template.clone(),
                    variables: line
                        .signals
                        .iter()
                        .map(|&signal| schema.signals[signal].name.clone())
                        .collect(),
                    formula: speller.formula(&line.wording.pattern, &line.signals),
                    support: line.support.unwrap_or(0),
                    point: schema.program_point().map(String::from),
                    clock: clock.map(String::from),
                    scope: schema.common_instance(&line.signals).join("."),
                    tier: line.tier.unwrap_or(Tier::Firm),
                    evidence: line.evidence,
                    risk: line.risk,
                    proof: line.proof,
                    label: line.wording.label.clone(),
                });
                Ok::<(), Infallible>(())
            });
        }
        invariants
    }

    /// Each formula stays as it is written, which is how a violation names it.
    pub(super) fn all_in(file: &ListFile) -> Vec<Self> {
        // A person's lines may make sense only with a trace. If they make none, checking them says why.
        let Ok(list) = file.resolve(None) else { return file.entries.iter().map(Self::unresolved).collect() };
        let lines = Self::all_of(&list).into_iter().zip(&file.entries);
        lines.map(|(line, entry)| Self { formula: entry.definition.text().to_owned(), ..line }).collect()
    }

    fn unresolved(entry: &Entry) -> Self {
        let Entry { definition, point, findings } = entry;
        Self {
            template: entry.template().to_owned(),
            variables: definition.plain_names().unique().collect(),
            formula: definition.text().to_owned(),
            support: findings.support.unwrap_or(0),
            point: point.clone(),
            clock: None,
            scope: String::new(),
            tier: findings.tier.unwrap_or(Tier::Firm),
            evidence: findings.evidence,
            risk: findings.risk,
            proof: findings.proof,
            label: definition.label.clone(),
        }
    }
}
