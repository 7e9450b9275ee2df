//! Why a formula is, or is not, among the results.

mod inquiry;
mod searched;

use itertools::Itertools;

use crate::check::{Settings, Violation, check};
use crate::error::Result;
use crate::list::{Entry, Keep};
use crate::mine::Miner;
use crate::schema::{Formula, Speller, pinned_signals};
use crate::score::Shortfall;
use crate::template::Definition;
use crate::template::syntax::Pattern;
use crate::traces::Traces;
use inquiry::Inquiry;

pub enum Explanation {
    Fails(Vec<Violation>),
    /// No instant has all its values known.
    Untested,
    Holds {
        support: u64,
        /// At least one.
        parts: Vec<Part>,
    },
}

/// The formula at one program point, or those members of a family that stand alike.
pub struct Part {
    pub point: Option<String>,
    /// Empty if this is about the whole formula.
    pub members: Vec<Spelled>,
    pub standing: Standing,
}

/// A formula as the list writes it, and with the shortest names.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Spelled {
    pub full: String,
    pub short: String,
}

/// What `--keep likely` does with a formula that holds.
#[derive(Clone, Debug, PartialEq)]
pub enum Standing {
    Reported {
        /// Its place in the list, counted from 1.
        rank: usize,
        of: usize,
        line: Spelled,
        /// The lines that make the two the same, if they name different signals.
        given: Vec<Spelled>,
    },
    /// It follows from these lines. With none, it is true of any values.
    Implied(Vec<Spelled>),
    Weak(Shortfall),
    NotSearched(Obstacle),
    /// It is no instance of a template, and does not follow from the list.
    NoTemplate,
}

/// Why the search did not get to a formula.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Obstacle {
    /// It reads this signal, which is not mined.
    NotSelected(String),
    /// It reads this variable of a function or a task.
    InSubroutine(String),
    /// No one instance names all its signals.
    FarApart,
    /// Its numbers have different widths.
    Widths,
    /// Its instance is large, and its signals are not all neighbours.
    NotNeighbours,
    /// These two of its signals are equal throughout, and are mined as one.
    EqualSignals(String, String),
    /// The declarations of a Daikon trace say that its signals are not comparable.
    Incomparable,
    /// Its signal is constant only because `--reset` or `--when` chooses instants by it.
    FixedByConditions,
}

pub fn explain(miner: &mut Miner<'_>, traces: &Traces<'_>, formula: &Definition) -> Result<Explanation> {
    let entries = [Entry::new(formula.clone(), None)];
    let checked = check(traces, &entries, Settings::FIRST_FAILURES)?;
    if !checked.violations.is_empty() {
        return Ok(Explanation::Fails(checked.violations));
    }
    let mut parts = Vec::new();
    for recording in traces.recordings().filter(|_| checked.support[0] > 0) {
        let schema = recording.schema;
        let names = schema.names();
        if !recording.is_place_for(formula, &names) {
            continue;
        }
        let Some(surveyed) = miner.survey(traces, recording, Keep::Likely)? else { continue };
        let likely = miner.likely(&surveyed)?;
        let tolerance = traces.sampling.tolerance();
        let formula = formula.resolve(&names, tolerance)?;
        let inquiry = Inquiry::new(recording, &likely, tolerance)?;

        let signals = pinned_signals(&formula);
        let spellers = [Speller::full(schema), Speller::short(schema)];
        let mut own: Vec<Part> = Vec::new();
        for (member, goal) in formula.members().iter().zip(Formula::members(&formula, schema)?) {
            let Some(standing) = inquiry.standing(&goal)? else { continue };
            let [full, short] =
                spellers.each_ref().map(|speller| speller.formula(&Pattern::of(&member.expr), &signals));
            match own.iter_mut().find(|part| part.standing == standing) {
                Some(alike) => alike.members.push(Spelled { full, short }),
                None => own.push(Part {
                    point: schema.program_point().map(String::from),
                    members: vec![Spelled { full, short }],
                    standing,
                }),
            }
        }
        if let Ok(whole) = own.iter_mut().exactly_one() {
            whole.members.clear();
        }
        parts.append(&mut own);
    }
    Ok(if parts.is_empty() {
        Explanation::Untested
    } else {
        Explanation::Holds { support: checked.support[0], parts }
    })
}
