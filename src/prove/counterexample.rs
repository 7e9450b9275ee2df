//! Runs through the exact design. A failure counts only once `check`'s own code has found it in one.

use std::sync::Arc;

use itertools::Itertools;
use rayon::prelude::*;

use super::dump::Run;
use super::line::Line;
use super::model::Model;
use super::subject::Subject;
use crate::derive::View;
use crate::engine::Cpu;
use crate::error::Result;
use crate::netlist::{LANES, Replay, index};
use crate::progress::Progress;
use crate::read::Unknown;
use crate::schema::{Formula, SignalId};
use crate::trace::{Column, Signal, Store, Table, Trace};
use crate::trial::Trial;
use crate::value::{Kind, Value};

/// The instants in a block of a replayed trace.
const BLOCK_LENGTH: usize = 1 << 16;

/// Runs up to [`LANES`] runs side by side. `visit` sees each cycle of each: its position, the cycle, and the values.
pub fn replay(
    model: &Model,
    runs: &[&Run],
    signals: &[SignalId],
    mut visit: impl FnMut(usize, usize, &Replay<'_>),
) {
    let bits = signals.iter().flat_map(|&signal| model.signals[signal].iter().flatten());
    let mut replay = Replay::new(&model.design, bits.flat_map(|trit| trit.rails()), runs.len());
    let mut driven = vec![0; model.graph().nodes().len()];
    for cycle in 0..runs.iter().map(|run| run.cycles.len()).max().unwrap_or(0) {
        let rows = runs
            .iter()
            .enumerate()
            .filter_map(|(lane, run)| Some((lane, run.cycles.get(cycle)?)))
            .collect_vec();
        for (position, input) in model.inputs.iter().flatten().enumerate() {
            driven[index(input.value)] =
                rows.iter().map(|(lane, row)| u64::from(row[position]) << lane).sum();
        }
        replay.settle(|input| driven[index(input)]);
        rows.iter().for_each(|&(lane, _)| visit(lane, cycle, &replay));
        replay.advance();
    }
}

/// For each run, whether it keeps the assumptions and violates its line.
pub fn confirm(
    subject: &Subject<'_>,
    model: &Model,
    assumptions: &[Line],
    claims: &[(&Line, &Run)],
) -> Result<Vec<bool>> {
    let conditions = subject.reset.iter().chain(&subject.when).flat_map(Formula::signals);
    let shared = conditions.chain(assumptions.iter().flat_map(Line::signals)).collect_vec();
    let side_by_side = |claims: &[(&Line, &Run)]| -> Result<Vec<bool>> {
        let read =
            |(line, _): &(&Line, &Run)| line.signals().chain(shared.iter().copied()).unique().collect_vec();
        let signals = claims.iter().map(read).collect_vec();
        let mut values = signals.iter().map(|own| vec![Vec::new(); own.len()]).collect_vec();
        let runs = claims.iter().map(|&(_, run)| run).collect_vec();
        replay(model, &runs, &signals.concat(), |lane, _, replay| {
            for (&signal, values) in signals[lane].iter().zip(&mut values[lane]) {
                let digits = model.signals[signal].iter().flatten().map(|&trit| replay.digit(trit, lane));
                values.push(value_of(subject, &subject.schema.signals[signal], digits));
            }
        });
        let traces = claims.iter().zip(&signals).zip(&values);
        traces
            .map(|(((line, _), signals), values)| is_refuted(subject, assumptions, line, signals, values))
            .collect()
    };
    Ok(claims.par_chunks(LANES).map(side_by_side).collect::<Result<Vec<_>>>()?.concat())
}

/// What a reader would make of these digits, from the low end.
fn value_of(
    subject: &Subject<'_>,
    signal: &Signal,
    digits: impl Iterator<Item = Option<bool>>,
) -> Option<Value> {
    let stand_in = subject.meaning.reads_unknown_as_zero.then_some(false);
    let digits: Vec<bool> = digits.map(|digit| digit.or(stand_in)).collect::<Option<_>>()?;
    let is_negative = signal.signed && digits.last() == Some(&true);
    let int = digits.iter().rev().fold(-i128::from(is_negative), |high, &digit| 2 * high + i128::from(digit));
    Some(if signal.kind == Kind::Boolean { Value::Bool(int != 0) } else { Value::int(int) })
}

fn is_refuted(
    subject: &Subject<'_>,
    assumptions: &[Line],
    line: &Line,
    signals: &[SignalId],
    values: &[Vec<Option<Value>>],
) -> Result<bool> {
    let store = Arc::new(Store::scratch());
    let mut trace = Trace::new("a counterexample", subject.schema.shape);
    trace.signals = signals.iter().map(|&signal| subject.schema.signals[signal].clone()).collect();
    let columns =
        trace.signals.iter().zip(values).map(|(signal, values)| (signal.kind, Column::from_values(values)));
    trace.table = Table::from_columns(&columns.collect_vec(), BLOCK_LENGTH, &store)?;
    let view = View::new(&trace, subject.schema, subject.recording.conditions, Unknown::Skip, store)?;

    let rules = assumptions.iter().flat_map(|assumption| &assumption.members);
    let trial = Trial::new(rules.clone().chain(&line.members));
    let table = view.table(&trial.columns.wanted())?;
    let failed = trial.run(&mut Cpu, &table, &Progress::default())?.failed;
    Ok(failed.first().is_some_and(|&first| first >= rules.count()))
}
