//! Runs monitors over a trace, a block at a time. Each keeps a few words of state, whatever the trace's length.

use std::sync::Arc;

use itertools::Itertools;

use super::flow::Step;
use super::truth::{Columns, Truth};
use crate::bits;
use crate::engine::cpu::Machine;
use crate::error::Result;
use crate::schema::Monitor;
use crate::template::Watch;
use crate::trace::{Chunk, Column, Store, Table};
use crate::value::Value;

/// One monitor, part of the way through a trace.
pub struct Run<'a> {
    monitor: &'a Monitor,
    /// Its output for each block so far.
    pub chunks: Vec<Chunk>,
    /// `times`: the count. `Oldest`: the puts less the gets. `None` while it is unknown.
    count: Option<i64>,
    /// `Within`: the instants since the argument was true, and since it was unknown.
    since: [usize; 2],
    /// `last`: its value, as a column of one instant.
    held: Column,
    queue: Queue,
}

/// The puts of `inorder`. They are not copied: a second cursor reads the trace again behind the first. So
/// the queue has no limit, and its memory is that of the store, which spills.
#[derive(Default)]
struct Queue {
    /// For each block so far, where a value was put, and the values.
    blocks: Vec<[Chunk; 2]>,
    /// The block and the offset from which to look for the oldest put that is still to be got.
    cursor: (usize, usize),
    loaded: Option<(usize, [Arc<Column>; 2])>,
}

/// One block of the columns that monitors read.
pub struct Input<'a> {
    pub table: &'a Table,
    pub columns: &'a Columns,
    pub index: usize,
    pub steps: &'a [Step],
    pub store: &'a Store,
}

impl<'a> Run<'a> {
    pub fn new(monitor: &'a Monitor) -> Self {
        Self {
            monitor,
            chunks: Vec::new(),
            count: None,
            since: [usize::MAX; 2],
            held: Column::unknown(1),
            queue: Queue::default(),
        }
    }

    pub fn advance(&mut self, machine: &mut Machine<'_>, input: &Input<'_>) -> Result<()> {
        let Input { table, columns, index, steps, .. } = *input;
        let block = &table.blocks[index];
        let args = &self.monitor.args;
        let mut truth = |arg: usize| Truth::of(machine, block, &args[arg], columns);
        let mut condition = |arg: usize| Ok(truth(arg)?.false_without_history(steps, args[arg].depth()));
        let values = || &block.chunks[columns.of(&args[0].sources[0]) as usize];
        let output = match self.monitor.watch {
            Watch::Times => self.times(steps, &condition(0)?),
            Watch::Last => self.last(steps, &*values().load()?, &condition(1)?),
            Watch::Oldest => self.oldest(input, values(), &condition(1)?, &condition(2)?)?,
            Watch::Within(span) => self.within(steps, span, &truth(0)?),
            Watch::Gated => {
                let gate = condition(0)?;
                gated(&gate, truth(1)?, block.len)
            }
            Watch::AfterReset => flags(steps.iter().map(|&step| Some(step == Step::First))),
            Watch::Known => {
                let mut known = bits::full(block.len);
                let chunks = args[0].sources.iter().map(|source| &block.chunks[columns.of(source) as usize]);
                for mask in chunks.filter_map(Chunk::mask) {
                    bits::retain(&mut known, mask.load()?.words());
                }
                Column::from_bits(block.len, known, None)
            }
        };
        self.chunks.push(input.store.put(output)?);
        Ok(())
    }

    fn restart_count(&mut self, step: Step) {
        match step {
            Step::First => self.count = Some(0),
            Step::InReset | Step::Resumed => self.count = None,
            Step::After(_) => {}
        }
    }

    fn times(&mut self, steps: &[Step], event: &Truth) -> Column {
        let mut counts = Vec::with_capacity(steps.len());
        let known = bits::collect(steps.iter().enumerate().map(|(at, &step)| {
            self.restart_count(step);
            let before = self.count;
            counts.push(before.unwrap_or(0));
            self.count = before.zip(event.at(at)).map(|(count, happens)| count + i64::from(happens));
            before.is_some()
        }));
        Column::from_integers(&counts, Some(known))
    }

    fn last(&mut self, steps: &[Step], values: &Column, capture: &Truth) -> Column {
        // The values to choose from: an unknown, the one held so far, and the block's.
        const UNKNOWN: usize = 0;
        const HELD: usize = 1;
        let unknown = Column::unknown(1);
        let choices = Column::join(&[(&unknown, 0..1), (&self.held, 0..1), (values, 0..steps.len())]);
        let mut choice = HELD;
        let choose = |(at, &step): (usize, &Step)| {
            let before = if matches!(step, Step::After(_)) { choice } else { UNKNOWN };
            choice = match capture.at(at) {
                Some(true) => HELD + 1 + at,
                Some(false) => before,
                None => UNKNOWN,
            };
            before
        };
        let chosen = steps.iter().enumerate().map(choose).collect_vec();
        self.held = choices.pick(&[choice]);
        choices.pick(&chosen)
    }

    /// It has a value only where `get` is true, as `inorder` asks for none elsewhere.
    fn oldest(&mut self, input: &Input<'_>, values: &Chunk, put: &Truth, get: &Truth) -> Result<Column> {
        let puts = Column::from_bits(input.steps.len(), put.yes.clone(), None);
        self.queue.blocks.push([input.store.put(puts)?, values.clone()]);
        let kind = self.monitor.kind;
        let mut gotten = vec![None];
        let mut chosen = vec![0; input.steps.len()];
        for (at, &step) in input.steps.iter().enumerate() {
            self.restart_count(step);
            let (Some(pending), Some(puts), Some(gets)) = (self.count, put.at(at), get.at(at)) else {
                self.count = None;
                continue;
            };
            // A put that a get has run ahead of is passed over.
            if pending <= 0 {
                self.queue.cursor = (input.index, at);
            }
            if gets {
                let is_empty = pending + i64::from(puts) <= 0;
                let value = if is_empty {
                    Some(Value::Bool(false).widen(kind))
                } else {
                    self.queue.pop()?.and_then(|(values, at)| values.value(at, kind))
                };
                chosen[at] = gotten.len();
                gotten.push(value);
            }
            self.count = Some(pending + i64::from(puts) - i64::from(gets));
        }
        Ok(Column::from_values(&gotten).pick(&chosen))
    }

    fn within(&mut self, steps: &[Step], span: usize, event: &Truth) -> Column {
        let [since_true, since_unknown] = &mut self.since;
        flags(steps.iter().enumerate().map(|(at, step)| {
            *since_true = if event.at(at) == Some(true) { 0 } else { since_true.saturating_add(1) };
            *since_unknown = if event.at(at).is_none() { 0 } else { since_unknown.saturating_add(1) };
            (step.depth() >= Some(span) && *since_unknown > span).then_some(*since_true <= span)
        }))
    }
}

impl Queue {
    /// The column and the offset of the oldest value that is still to be got.
    fn pop(&mut self) -> Result<Option<(&Column, usize)>> {
        while let Some([puts, values]) = self.blocks.get(self.cursor.0) {
            let (block, from) = self.cursor;
            let columns = match self.loaded.take() {
                Some((loaded, columns)) if loaded == block => columns,
                _ => [puts.load()?, values.load()?],
            };
            let found = (from..puts.len()).find(|&at| bits::get(columns[0].words(), at));
            self.loaded = Some((block, columns));
            if let Some(at) = found {
                self.cursor = (block, at + 1);
                return Ok(self.loaded.as_ref().map(|(_, [_, values])| (&**values, at)));
            }
            self.cursor = (block + 1, 0);
        }
        Ok(None)
    }
}

fn gated(gate: &Truth, mut body: Truth, len: usize) -> Column {
    bits::retain(&mut body.yes, &gate.yes);
    bits::retain(&mut body.no, &gate.yes);
    bits::include(&mut body.yes, &gate.no);
    body.into_column(len)
}

fn flags(values: impl ExactSizeIterator<Item = Option<bool>>) -> Column {
    let len = values.len();
    let mut truth = Truth::unknown(len);
    for (at, value) in values.enumerate() {
        if let Some(value) = value {
            bits::set(if value { &mut truth.yes } else { &mut truth.no }, at);
        }
    }
    truth.into_column(len)
}
