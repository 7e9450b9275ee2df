//! Why a formula is, or is not, among the results.

use std::cell::Cell;

use itertools::Itertools;

use crate::check::{Violation, check};
use crate::error::Result;
use crate::invariant::{Invariant, Minimal, likely};
use crate::job::{Input, Job};
use crate::mine::{Keep, Miner};
use crate::saved::Entry;
use crate::search::{Finding, Stated};
use crate::spelling::Speller;
use crate::template::{Definition, Template};
use crate::trace::Table;
use crate::view::{Recording, pinned_signals};

/// Premises shown, at most.
const PREMISES: usize = 12;

pub enum Explanation {
    Fails(Vec<Violation>),
    /// No instant has all its values known.
    Untested,
    /// It holds, with this support. A family has a standing for each member, and Daikon for each point.
    Holds(u64, Vec<Standing>),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Standing {
    /// Its place in the list, counted from 1, and how it is written there.
    Reported {
        rank: usize,
        of: usize,
        formula: String,
    },
    /// With no premise, it is true of any values.
    Follows(Vec<String>),
    Weak {
        evidence: u64,
    },
    /// It is not among the templates' instances and follows from none of them.
    NoTemplate,
}

pub fn explain(
    job: &Job,
    miner: &mut Miner<'_>,
    input: &Input,
    definition: &Definition,
) -> Result<Explanation> {
    let entries = [Entry { definition: definition.clone(), point: None }];
    let checked = check(job, input, &entries, Some(0))?;
    if !checked.violations.is_empty() {
        return Ok(Explanation::Fails(checked.violations));
    }
    if checked.support[0] == 0 {
        return Ok(Explanation::Untested);
    }
    let mut standings = Vec::new();
    for recording in input
        .recordings
        .iter()
        .filter(|recording| input.is_place_for(definition, recording, &recording.scope()))
    {
        let members = definition.resolve(&recording.scope(), input.sampling.tolerance())?.members();
        standings.extend(standings_in(miner, input, recording, members)?);
    }
    Ok(Explanation::Holds(checked.support[0], standings.into_iter().unique().collect()))
}

/// The members ride along as templates, so that they are read in the same terms as all that is found.
fn standings_in(
    miner: &mut Miner<'_>,
    input: &Input,
    recording: &Recording,
    members: Vec<Template>,
) -> Result<Vec<Standing>> {
    let mut templates = miner.templates(input, recording)?;
    let (own, signals, first) =
        (templates.len(), members.iter().map(pinned_signals).collect_vec(), Cell::new(0));
    templates.extend(members);
    let without_riders = |catalog: &crate::search::Catalog, findings: &mut Vec<Finding>| {
        first.set(catalog.dictionaries.partition_point(|dictionary| dictionary.template < own) as u32);
        findings.retain(|finding| finding.dictionary < first.get());
    };
    miner.with_minimal(input, recording, templates, Keep::Likely, without_riders, |minimal, excerpt| {
        let Some(excerpt) = excerpt else { return Ok(Vec::new()) };
        let riders = signals.into_iter().zip(first.get()..).map(|(signals, dictionary)| Finding {
            dictionary,
            signals,
            constants: Box::default(),
        });
        let riders = riders.map(|finding| minimal.reducer.state(finding)).collect_vec();
        Judge::new(minimal, excerpt, &riders)?.standings()
    })
}

struct Judge<'a, 'm> {
    minimal: &'a Minimal<'m>,
    excerpt: &'a Table,
    riders: &'a [Stated],
    speller: Speller<'m>,
    likely: crate::invariant::Likely,
    /// For each finding and then each rider, the findings that it follows from, if it does.
    premises: Vec<Option<Vec<u32>>>,
}

impl<'a, 'm> Judge<'a, 'm> {
    fn new(minimal: &'a mut Minimal<'m>, excerpt: &'a Table, riders: &'a [Stated]) -> Result<Self> {
        let (count, Minimal { reducer, stated, .. }) = (minimal.stated.len(), &mut *minimal);
        let mut premises = vec![None; count + riders.len()];
        reducer.reduce(&[], stated, |index, used| premises[index] = Some(used.to_vec()));
        reducer.reduce(stated, riders, |index, used| premises[count + index] = Some(used.to_vec()));
        let (speller, likely) = (Speller::short(minimal.space.view.recording), likely(minimal, excerpt)?);
        Ok(Self { minimal, excerpt, riders, speller, likely, premises })
    }

    fn standings(&self) -> Result<Vec<Standing>> {
        (0..self.riders.len()).map(|rider| self.standing(rider)).collect()
    }

    fn spell(&self, invariant: &Invariant) -> String {
        self.speller.formula(&invariant.statement.pattern, &invariant.signals)
    }

    fn standing(&self, index: usize) -> Result<Standing> {
        let (Minimal { stated, needed, definitions, .. }, rider) = (self.minimal, &self.riders[index]);
        let own = self.minimal.invariant(&rider.finding);
        let alike =
            stated.iter().positions(|other| other.says_the_same_as(rider)).max_by_key(|&other| needed[other]);
        let defining = definitions
            .iter()
            .filter(|definition| definition.signals.iter().any(|signal| own.signals.contains(signal)));
        let defining = defining.map(|definition| self.minimal.invariant(definition)).collect_vec();
        let found = match alike {
            Some(other) => Some(self.minimal.invariant(&self.minimal.named(&stated[other].finding))),
            None => defining
                .iter()
                .find(|definition| rider.is_tautology() && self.restates(definition, rider))
                .cloned(),
        };
        if let Some(standing) = found.as_ref().and_then(|found| self.listed(found)) {
            return Ok(standing);
        }
        let Some(premises) = &self.premises[alike.unwrap_or(stated.len() + index)] else {
            let evidence = self.minimal.evidence(self.excerpt, std::slice::from_ref(&rider.finding))?[0];
            let is_weak = alike.is_some() || evidence < crate::invariant::THRESHOLD;
            return Ok(if is_weak {
                Standing::Weak { evidence: evidence as u64 }
            } else {
                Standing::NoTemplate
            });
        };
        let premises = premises.iter().filter_map(|&premise| stated.get(premise as usize));
        let premises = premises
            .map(|premise| self.minimal.invariant(&self.minimal.named(&premise.finding)))
            .collect_vec();
        // A definition matters where it links the formula's signals to each other or to a premise's.
        let mentioned = premises.iter().chain([&own]).flat_map(|invariant| &invariant.signals).collect_vec();
        let (links, others): (Vec<_>, Vec<_>) = defining
            .iter()
            .partition(|definition| definition.signals.iter().all(|signal| mentioned.contains(&signal)));
        let links = if links.is_empty() && premises.is_empty() { others } else { links };
        Ok(Standing::Follows(
            premises.iter().chain(links).map(|premise| self.spell(premise)).unique().take(PREMISES).collect(),
        ))
    }

    /// Whether the rider is a definition, perhaps written the other way round.
    fn restates(&self, definition: &Invariant, rider: &Stated) -> bool {
        let (space, own) = (self.minimal.space, &rider.finding);
        let program = |finding: &Finding| &space.dictionary(finding).typed.formula.program;
        let is_it = |other: &&Finding| {
            other.signals == definition.signals
                && other.signals.iter().sorted().eq(own.signals.iter().sorted())
        };
        self.minimal.definitions.iter().find(is_it).is_some_and(|other| {
            crate::logic::equivalent(
                (program(other), &space.bind(other).parameters),
                (program(own), &space.bind(own).parameters),
            )
        })
    }

    /// Its place among the likely invariants, alone or in a family, or among the weak ones.
    fn listed(&self, found: &Invariant) -> Option<Standing> {
        let (text, list) = (self.spell(found), &self.likely.invariants);
        let has_it = |invariant: &Invariant| {
            let members = crate::template::members(&invariant.statement.expr);
            let spell = |member: &std::sync::Arc<_>| {
                self.speller.formula(&crate::template::syntax::Pattern::of(member), &invariant.signals)
            };
            found.signals.iter().all(|signal| invariant.signals.contains(signal))
                && members.iter().any(|member| spell(member) == text)
        };
        if let Some(place) = list.iter().position(has_it) {
            return Some(Standing::Reported {
                rank: place + 1,
                of: list.len(),
                formula: self.spell(&list[place]),
            });
        }
        self.likely
            .weak
            .iter()
            .find(|weak| has_it(weak))
            .map(|weak| Standing::Weak { evidence: weak.evidence.unwrap_or(0.0) as u64 })
    }
}
