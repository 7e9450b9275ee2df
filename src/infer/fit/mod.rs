//! The round that finds candidates' mined constants. It only proposes: an engine then tests each formula.

mod exact;
mod fitter;
mod rounded;

pub use fitter::Fitter;

use itertools::Itertools;

use crate::binding::OwnedBinding;
use crate::engine::cpu::Machine;
use crate::error::Result;
use crate::parallel;
use crate::round::{Tables, round};
use crate::space::{Candidate, Space};
use crate::template::{Fit, Goal, Interval};
use crate::trace::Table;
use crate::value::Value;

/// Candidates that one task fits.
const SHARE: usize = 64;

/// One candidate's fit, bound to its columns.
pub struct Problem<'a> {
    pub fit: &'a Fit,
    pub binding: OwnedBinding,
}

/// Gives each candidate the constants that all the traces fix, and drops those that they fix none for.
pub fn fit(
    space: &Space,
    tables: &dyn Tables,
    ranges: &[Interval],
    candidates: Vec<Candidate>,
) -> Result<Vec<Candidate>> {
    let problem = |candidate: Candidate| {
        let fit = space.dictionary(&candidate).typed.fit.as_ref()?;
        let problem = Problem { fit, binding: space.layout.bind(&fit.lowered, &candidate.variables, &[]) };
        problem.may_have_one_solution(ranges).then_some((problem, candidate))
    };
    let (problems, candidates): (Vec<_>, Vec<_>) = candidates.into_iter().filter_map(problem).unzip();
    let fitted = candidates.into_iter().zip(fit_constants(tables, &problems)?);
    Ok(fitted
        .filter_map(|(candidate, constants)| Some(Candidate { constants: constants?, ..candidate }))
        .collect())
}

/// For each problem, the constants that all the traces fix, if they fix any.
pub fn fit_constants(tables: &dyn Tables, problems: &[Problem<'_>]) -> Result<Vec<Option<Box<[Value]>>>> {
    if problems.is_empty() {
        return Ok(Vec::new());
    }
    let question = problems.iter().map(|problem| (&problem.fit.lowered, &problem.binding)).collect_vec();
    let fitters = round(tables, question, |table| of_trace(table, problems))?.unwrap_or_default();
    Ok(fitters.iter().map(Fitter::constants).collect())
}

impl Problem<'_> {
    /// Two constants whose factors never change can be traded for each other, so no trace fixes them.
    fn may_have_one_solution(&self, ranges: &[Interval]) -> bool {
        let Self { fit, binding } = self;
        if fit.goal != Goal::Equation {
            return true;
        }
        let input = |input: usize| ranges[binding.columns[input] as usize];
        let intervals =
            fit.lowered.program.intervals(input, |index| Interval::of(&binding.parameters[index]));
        fit.terms[1..].iter().filter(|&&term| intervals[term].only_value(fit.kind).is_some()).count() < 2
    }
}

fn of_trace(table: &Table, problems: &[Problem<'_>]) -> Result<Vec<Fitter>> {
    let shares = problems.chunks(SHARE).collect_vec();
    let fitters = parallel::in_order(
        shares.len(),
        || Machine::new(table),
        |machine, share| feed(machine, table, shares[share]),
    )?;
    Ok(fitters.into_iter().flatten().collect())
}

fn feed(machine: &mut Machine<'_>, table: &Table, problems: &[Problem<'_>]) -> Result<Vec<Fitter>> {
    let mut fitters = problems.iter().map(|problem| Fitter::new(problem.fit)).collect_vec();
    let mut active = Vec::new();
    let nodes = problems.iter().map(|problem| problem.fit.lowered.program.nodes.len()).max().unwrap_or(0);
    for block in &table.blocks {
        let open = problems.iter().zip(&fitters).filter(|(_, fitter)| !fitter.is_settled());
        machine.load(block, open.flat_map(|(problem, _)| problem.binding.columns.iter().copied()))?;
        for tile in Machine::tiles(block, 4 * SHARE + nodes, false) {
            machine.set_tile(tile);
            for (Problem { fit, binding }, fitter) in problems.iter().zip(&mut fitters) {
                if !fitter.is_settled() {
                    machine.run(&fit.lowered.program, binding.borrowed());
                    fitter.feed(fit, machine, &binding.columns, &mut active);
                }
            }
        }
    }
    Ok(fitters)
}
