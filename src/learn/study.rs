//! The round that takes the instants from which learners draw their guesses.
//!
//! Most jobs fit whole. Of a larger one it keeps the starts of traces, where counts since reset can be
//! followed, and the segments in which the rarest signals move. It does not depend on the memory budget.

use std::ops::Range;
use std::sync::Arc;

use foldhash::HashMap;
use itertools::Itertools;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::bits;
use crate::derive::{Segment, Segments, Truth};
use crate::engine::cpu::Machine;
use crate::error::Result;
use crate::policy::learn::{STUDIED_INSTANTS, STUDIED_SEGMENTS, STUDIED_VALUES};
use crate::round::Tables;
use crate::schema::{Formula, Schema, SignalId, Source};
use crate::space::Class;
use crate::template::Template;
use crate::template::syntax::{Expr, Function, build};
use crate::trace::{Column, ColumnId};
use crate::traces::Recording;

pub struct Study<'a> {
    pub schema: &'a Schema,
    tolerance: f64,
    pub len: usize,
    /// The instants that come from each trace.
    pub traces: Vec<Range<usize>>,
    /// The first instant of each trace, and the first after each reset.
    pub firsts: Vec<u64>,
    /// The stretches that start at one of those, and have every instant from there on.
    pub histories: Vec<Range<usize>>,
    /// Each signal now, and one instant ago.
    columns: HashMap<Source, Arc<Column>>,
}

/// A segment that is kept, so far.
#[derive(Hash, Serialize, Deserialize)]
struct Piece {
    /// A position among the traces that the user gave.
    trace: usize,
    start: u64,
    len: usize,
}

impl<'a> Study<'a> {
    /// Of the leaders of `classes`, which are at least one.
    pub fn of(recording: Recording<'a>, classes: &[&Class]) -> Result<Self> {
        let schema = &**recording.schema;
        let tolerance = recording.tolerance();
        let at = |delay: usize| classes.iter().map(move |class| Source::at(class.leader(), delay));
        let after_reset = formula(&build::call(Function::AfterReset, []), schema, tolerance)?.sources;
        let sources = at(0).chain(at(1)).chain(after_reset).collect_vec();
        let room = (STUDIED_VALUES / sources.len()).clamp(STUDIED_INSTANTS.0, STUDIED_INSTANTS.1);

        let present = recording.tables(at(0).map(Some).collect());
        let pieces = choose_pieces(&present, classes, room)?;
        let by_column =
            fetch(&recording.tables(sources.iter().cloned().map(Some).collect()), &pieces, sources.len())?;
        let len = pieces.iter().map(|piece| piece.len).sum();
        let join = |parts: Vec<Column>| {
            Arc::new(Column::join(&parts.iter().map(|part| (part, 0..part.len())).collect_vec()))
        };
        let joined: Vec<Arc<Column>> = by_column.into_par_iter().map(join).collect();
        let firsts = joined[sources.len() - 1].words().to_vec();
        // Under `--when` there are instants between these, which monitors see and the study does not.
        let histories =
            if recording.conditions.when.is_some() { Vec::new() } else { histories(&pieces, &firsts) };
        let lengths = pieces
            .chunk_by(|a, b| a.trace == b.trace)
            .map(|own| own.iter().map(|piece| piece.len).sum::<usize>());
        let traces = lengths.scan(0, |end, len| Some(std::mem::replace(end, *end + len)..*end)).collect();
        Ok(Self {
            schema,
            tolerance,
            len,
            traces,
            firsts,
            histories,
            columns: sources.into_iter().zip(joined).collect(),
        })
    }

    /// `delay` is 0 or 1.
    pub fn column(&self, signal: SignalId, delay: usize) -> &Arc<Column> {
        &self.columns[&Source::at(signal, delay)]
    }

    /// The number of each of `tree`'s variables is that of a signal.
    pub fn formula(&self, tree: &Expr) -> Result<Formula> {
        formula(tree, self.schema, self.tolerance)
    }

    /// Unknown throughout, if the formula reads a column that the study lacks.
    pub fn truth(&self, tree: &Expr) -> Truth {
        let truth = self.formula(tree).ok().and_then(|formula| {
            let columns = formula.sources.iter().map(|source| self.columns.get(source).cloned());
            let columns: Vec<Arc<Column>> = columns.collect::<Option<_>>()?;
            let mut machine = Machine::of_kinds(&formula.program.inputs);
            machine.take_up(columns.into_iter(), self.len);
            Some(Truth::on_tile(&mut machine, &formula))
        });
        truth.unwrap_or_else(|| Truth::unknown(self.len))
    }
}

fn formula(tree: &Expr, schema: &Schema, tolerance: f64) -> Result<Formula> {
    let (expr, signals) = tree.renumbered();
    let pins = signals.into_iter().map(|signal| (signal, schema.signals[SignalId::new(signal)].kind));
    Formula::of(&Template::pinned(expr, pins, tolerance), schema)
}

/// The starts of the first traces, and then the segments in which most happens, up to `room` instants.
fn choose_pieces(tables: &dyn Tables, classes: &[&Class], room: usize) -> Result<Vec<Piece>> {
    let weigh = |trace: usize| {
        let Some(table) = tables.table(trace)? else { return Ok(None) };
        let weighed = Segments::new(&table, 0..classes.len() as ColumnId).map_ok(|segment| {
            (Piece { trace, start: segment.start, len: segment.len }, worth(&segment, classes))
        });
        weighed.collect::<Result<Vec<_>>>().map(Some)
    };
    let mut traces = 0;
    let take = |kept: &mut Vec<(Piece, f64)>, _, weighed: Vec<(Piece, f64)>| {
        for (piece, worth) in weighed {
            let starts = kept.iter().filter(|(_, worth)| worth.is_infinite()).map(|(piece, _)| piece.len);
            let is_kept_start = piece.start == 0
                && 2 * (starts.sum::<usize>() + piece.len) <= room
                && 2 * traces < STUDIED_SEGMENTS;
            kept.push((piece, if is_kept_start { f64::INFINITY } else { worth }));
            while kept.len() > STUDIED_SEGMENTS
                || kept.iter().map(|(piece, _)| piece.len).sum::<usize>() > room
            {
                let least = kept.iter().rev().position_min_by(|a, b| a.1.total_cmp(&b.1));
                kept.remove(kept.len() - 1 - least.unwrap_or(0));
            }
        }
        traces += 1;
        Ok(())
    };
    let kept = tables.round().asking(room).fold(Vec::new(), weigh, take)?;
    Ok(kept.into_iter().map(|(piece, _)| piece).collect())
}

/// For each of the `columns`, its values over the pieces of each trace that has some.
fn fetch(tables: &dyn Tables, pieces: &[Piece], columns: usize) -> Result<Vec<Vec<Column>>> {
    let of_trace = |trace: usize| {
        let Some(table) = tables.table(trace)? else { return Ok(None) };
        let own = pieces.iter().filter(|piece| piece.trace == trace);
        let stretches = own.map(|piece| piece.start..piece.start + piece.len as u64).collect_vec();
        let cut = (0..columns as ColumnId).into_par_iter().map(|column| table.stretches(column, &stretches));
        cut.collect::<Result<Vec<_>>>().map(Some)
    };
    let take = |all: &mut Vec<Vec<Column>>, _, own: Vec<Column>| {
        all.iter_mut().zip(own).for_each(|(all, own)| all.push(own));
        Ok(())
    };
    let round = tables.round().asking(pieces).only(|trace| pieces.iter().any(|piece| piece.trace == trace));
    round.fold(vec![Vec::new(); columns], of_trace, take)
}

/// The share of each signal's changes that fall in the segment, summed. Its root lets a few changes of a quiet
/// signal count for more than many of a busy one.
fn worth(segment: &Segment, classes: &[&Class]) -> f64 {
    let share = |(class, changes): (&&Class, &Vec<u64>)| {
        let own = bits::count(changes) - (changes[0] & 1);
        (own as f64 / class.changes.max(1) as f64).sqrt()
    };
    classes.iter().zip(&segment.changes).map(share).sum()
}

fn histories(pieces: &[Piece], firsts: &[u64]) -> Vec<Range<usize>> {
    let follows = |a: &Piece, b: &Piece| a.trace == b.trace && a.start + a.len as u64 == b.start;
    let mut histories = Vec::new();
    let mut start = 0;
    for run in pieces.chunk_by(follows) {
        let end = start + run.iter().map(|piece| piece.len).sum::<usize>();
        let starts = (start..end).filter(|&at| bits::get(firsts, at));
        histories.extend(starts.chain([end]).tuple_windows().map(|(from, to)| from..to));
        start = end;
    }
    histories
}
