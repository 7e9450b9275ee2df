//! Takes good runs into a list. Each line that they break is loosened until it holds, or else dropped.
//!
//! A repair only ever weakens its line, so it still holds on the runs that were mined, which are not at hand.

mod family;
mod guard;
mod range;
mod window;

use itertools::Itertools;

use crate::check::{Checked, Settings, Violation, check};
use crate::error::Result;
use crate::list::{Edit, Entry, Rewording};
use crate::logic::{Theory, Unknowns};
use crate::schema::{Formula, Schema, Speller, pinned_signals};
use crate::template::syntax::build::{self, Tree};
use crate::template::syntax::{Expr, Functions, Head, Pattern};
use crate::template::{Definition, Template};
use crate::traces::Recording;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Repair {
    /// A bound, a set or a window.
    Widened,
    /// A guard has one more condition.
    Narrowed,
    /// A family has fewer members.
    Shrunk,
    Dropped,
}

pub struct Change {
    pub repair: Repair,
    pub edit: Edit,
}

/// A line that the runs break.
struct Broken<'a> {
    entry: usize,
    formula: Template,
    violations: Vec<&'a Violation>,
}

/// Tries one kind of repair on some lines. It need not be sure of its results, as all are checked afterwards.
type Attempt = fn(Recording<'_>, &[&Broken<'_>]) -> Result<Vec<Option<Template>>>;

/// Those that give up the least come first.
const ATTEMPTS: [(Repair, Attempt); 4] = [
    (Repair::Widened, range::widened),
    (Repair::Widened, window::widened),
    (Repair::Narrowed, guard::narrowed),
    (Repair::Shrunk, family::shrunk),
];

/// A change for each line that is broken, in the order of the list. `functions` are the list's own.
pub fn changes(checked: &Checked<'_>, functions: &Functions) -> Result<Vec<Change>> {
    let Checked { traces, entries, .. } = checked;
    let by_entry = checked.violations.iter().into_group_map_by(|violation| violation.entry);
    let mut changes = Vec::new();
    for (index, recording) in traces.recordings().enumerate() {
        let names = recording.schema.names();
        let mut lines = Vec::new();
        for (&entry, violations) in by_entry.iter().sorted_by_key(|(entry, _)| **entry) {
            if violations[0].place.recording == index {
                let formula = entries[entry].definition.resolve(&names, recording.tolerance())?;
                lines.push(Broken { entry, formula, violations: violations.clone() });
            }
        }

        let mut open = lines.iter().collect_vec();
        for (repair, attempt) in ATTEMPTS {
            let repaired = open.iter().zip(attempt(recording, &open)?);
            let repaired = repaired.filter_map(|(line, formula)| Some((*line, formula?))).collect_vec();
            let edits = confirmed(checked, recording, functions, repaired)?;
            open.retain(|line| edits.binary_search_by_key(&line.entry, |edit| edit.entry).is_err());
            changes.extend(edits.into_iter().map(|edit| Change { repair, edit }));
        }
        let dropped = open.iter().map(|line| Edit { entry: line.entry, new: None });
        changes.extend(dropped.map(|edit| Change { repair: Repair::Dropped, edit }));
    }
    changes.sort_by_key(|change| change.edit.entry);
    Ok(changes)
}

/// Those repairs that still say something, and whose text holds on all the runs.
fn confirmed(
    checked: &Checked<'_>,
    recording: Recording<'_>,
    functions: &Functions,
    repaired: Vec<(&Broken<'_>, Template)>,
) -> Result<Vec<Edit>> {
    if repaired.is_empty() {
        return Ok(Vec::new());
    }
    let schema = recording.schema;
    let [full, short] = [Speller::full(schema), Speller::short(schema)];
    let names = schema.names();
    let mut edits = Vec::new();
    let mut entries = Vec::new();
    for (line, formula) in repaired.into_iter().filter(|(_, formula)| !is_always_true(formula, schema)) {
        let Entry { definition, point, .. } = &checked.entries[line.entry];
        let print = if definition.has_hexadecimal() { Pattern::in_hexadecimal } else { Pattern::of };
        let signals = pinned_signals(&formula);
        let is_written = |speller: &Speller<'_>| {
            speller.formula(&print(&line.formula.expr), &signals) == definition.text()
        };
        let speller = if is_written(&short) { &short } else { &full };
        let text = speller.formula(&print(&formula.expr), &signals);

        // It may not read back: a function of the list's may hide a built-in one, or a limit be passed.
        let Ok(reworded) = Definition::parse_one("a repair", &text, &mut functions.clone()) else { continue };
        let as_text = |own: Template| speller.formula(&print(&own.expr), &pinned_signals(&own));
        if !reworded.resolve(&names, recording.tolerance()).is_ok_and(|own| as_text(own) == text) {
            continue;
        }
        entries.push(Entry::new(reworded, point.clone()));
        let named = formula.expr.variables().map(|variable| signals[variable]).unique();
        let signals = named.map(|signal| schema.signals[signal].clone()).collect();
        edits.push(Edit { entry: line.entry, new: Some(Rewording { formula: text, signals }) });
    }

    let rechecked = check(checked.traces, &entries, Settings::FIRST_FAILURES)?;
    let mut holds = rechecked.support.iter().map(|&support| support > 0).collect_vec();
    rechecked.violations.iter().for_each(|violation| holds[violation.entry] = false);
    Ok(edits.into_iter().zip(holds).filter_map(|(edit, holds)| holds.then_some(edit)).collect())
}

/// As `count <= 15` is, of four bits.
fn is_always_true(formula: &Template, schema: &Schema) -> bool {
    let unknowns = Unknowns(schema.signals.iter().map(|_| None).collect());
    let nothing = Theory::new(schema, &unknowns, false);
    let mut prover = nothing.prover();
    Formula::members(formula, schema).is_ok_and(|members| members.iter().all(|member| prover.derives(member)))
}

/// The formula's guards, around another [`Expr::body`].
fn with_body(formula: &Expr, new: Tree) -> Tree {
    match formula.head {
        Head::Infix(op) if op.is_implication() => {
            build::infix(formula.args[0].clone(), op, with_body(&formula.args[1], new))
        }
        _ => new,
    }
}
