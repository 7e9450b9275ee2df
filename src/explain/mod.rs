//! Why a formula is, or is not, among the results.

mod judge;

use std::cell::Cell;

use itertools::Itertools;

use crate::check::{Violation, check};
use crate::error::Result;
use crate::invariant::likely;
use crate::job::{Input, Job};
use crate::mine::{Keep, Miner};
use crate::saved::Entry;
use crate::search::{Catalog, Finding};
use crate::spelling::Speller;
use crate::template::syntax::Pattern;
use crate::template::{Definition, Template};
use crate::view::{Recording, pinned_signals};
use judge::Judge;

pub enum Explanation {
    Fails(Vec<Violation>),
    /// No instant has all its values known.
    Untested,
    Holds {
        support: u64,
        parts: Vec<Part>,
    },
}

/// The formula at one program point, or those members of a family that stand alike.
pub struct Part {
    pub point: Option<String>,
    /// Empty if this is about the whole formula.
    pub members: Vec<String>,
    pub standing: Standing,
}

/// What `--keep likely` does with a formula that holds.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Standing {
    Reported {
        /// Its place in the list, counted from 1.
        rank: usize,
        of: usize,
        /// How it is written there.
        formula: String,
        /// The equalities that make the two the same, if they name different signals.
        given: Vec<String>,
    },
    /// With no premise, it is true of any values.
    Follows(Vec<Premise>),
    /// These say as much at nearly all its instants, though it need not follow from them.
    Repeats(Vec<String>),
    Weak {
        evidence: u64,
    },
    /// It reads this signal, which is not mined.
    NotSelected(String),
    /// It is not among the templates' instances and follows from none of them.
    NoTemplate,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Premise {
    pub formula: String,
    /// Whether it is itself left out, for too little evidence.
    pub is_weak: bool,
}

pub fn explain(job: &Job, miner: &mut Miner<'_>, input: &Input, formula: &Definition) -> Result<Explanation> {
    let entries = [Entry { definition: formula.clone(), point: None }];
    let checked = check(job, input, &entries, Some(0))?;
    if !checked.violations.is_empty() {
        return Ok(Explanation::Fails(checked.violations));
    }
    let (support, mut parts) = (checked.support[0], Vec::new());
    if support == 0 {
        return Ok(Explanation::Untested);
    }
    for recording in &input.recordings {
        let scope = recording.scope();
        if input.is_place_for(formula, recording, &scope) {
            let members = formula.resolve(&scope, input.sampling.tolerance())?.members();
            parts.extend(parts_of(recording, &members, &standings(miner, input, recording, &members)?));
        }
    }
    Ok(Explanation::Holds { support, parts })
}

/// Most often the formula is copied from the list, which then gives its exact place.
fn standings(
    miner: &mut Miner<'_>,
    input: &Input,
    recording: &Recording,
    members: &[Template],
) -> Result<Vec<Standing>> {
    let (templates, speller) = (miner.templates(input, recording)?, Speller::short(recording));
    let listed = miner.with_minimal(
        input,
        recording,
        templates,
        Keep::Likely,
        |_, _| {},
        |minimal, evidence| {
            evidence.map_or(Ok(Vec::new()), |evidence| Ok(likely(minimal, evidence)?.invariants))
        },
    )?;
    let place = |member: &Template| {
        let signals = pinned_signals(member);
        let text = speller.formula(&Pattern::of(&member.expr), &signals);
        let place = listed.iter().position(|invariant| judge::has_member(&speller, invariant, &text))?;
        let formula = speller.formula(&listed[place].statement.pattern, &listed[place].signals);
        Some(Standing::Reported { rank: place + 1, of: listed.len(), formula, given: Vec::new() })
    };
    let places = members.iter().map(place).collect_vec();
    if places.iter().all(Option::is_some) {
        return Ok(places.into_iter().flatten().collect());
    }
    let judged = judged(miner, input, recording, members)?;
    Ok(places.into_iter().zip(judged).map(|(place, judged)| place.unwrap_or(judged)).collect())
}

/// The members ride along as the last templates, so that they are read in the same terms as all that
/// is found. What they themselves find is dropped.
fn judged(
    miner: &mut Miner<'_>,
    input: &Input,
    recording: &Recording,
    members: &[Template],
) -> Result<Vec<Standing>> {
    let mut templates = miner.templates(input, recording)?;
    let (mined, first_rider) = (templates.len(), Cell::new(0));
    templates.extend_from_slice(members);
    let without_riders = |catalog: &Catalog, findings: &mut Vec<Finding>| {
        first_rider
            .set(catalog.dictionaries.partition_point(|dictionary| dictionary.template < mined) as u32);
        findings.retain(|finding| finding.dictionary < first_rider.get());
    };
    miner.with_minimal(input, recording, templates, Keep::Likely, without_riders, |minimal, evidence| {
        let Some(evidence) = evidence else { return Ok(Vec::new()) };
        let rider = |(member, dictionary)| Finding {
            dictionary,
            signals: pinned_signals(member),
            constants: Box::default(),
        };
        let riders = members.iter().zip(first_rider.get()..).map(rider).collect_vec();
        Judge::new(minimal, evidence, riders)?.standings()
    })
}

fn parts_of(recording: &Recording, members: &[Template], standings: &[Standing]) -> Vec<Part> {
    let (speller, distinct) = (Speller::short(recording), standings.iter().unique().collect_vec());
    let spell = |member: &Template| speller.formula(&Pattern::of(&member.expr), &pinned_signals(member));
    let part = |&standing: &&Standing| {
        let alike =
            members.iter().zip(standings).filter(|(_, other)| distinct.len() > 1 && *other == standing);
        Part {
            point: recording.point.clone(),
            members: alike.map(|(member, _)| spell(member)).collect(),
            standing: standing.clone(),
        }
    };
    distinct.iter().map(part).collect()
}
