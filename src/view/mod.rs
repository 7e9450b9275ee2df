//! From traces to the table that is mined or checked: joined, delayed, and cut down to the
//! instants that `--reset` and `--when` leave.

mod derive;
mod masks;
mod recording;

pub use masks::{Cover, MaskSet, Masks};
pub use recording::{Recording, SignalScope};

use itertools::Itertools;
use smallvec::SmallVec;

use crate::bits;
use crate::candidate::Candidate;
use crate::engine::cpu::Machine;
use crate::error::Result;
use crate::template::{Lowered, MAX_MEMBERS, Parameter, Template, Variable};
use crate::trace::{Chunk, ColumnId, Signal, Store, Table};
use crate::value::Value;
use derive::{Instants, derive};

/// Positions among a recording's signals, one for each variable of a template.
pub type Signals = SmallVec<[u32; 4]>;

/// The formulas that choose instants, resolved against one recording.
#[derive(Clone, Debug, Default)]
pub struct Conditions {
    pub reset: Option<Template>,
    pub when: Option<Template>,
}

/// Every signal at every delay in use, over the chosen instants.
pub struct View<'a> {
    pub recording: &'a Recording,
    pub table: Table,
    /// Rising, from 0.
    pub delays: Vec<usize>,
    /// Whether the instant before a chosen one may be left out while `past` still sees it.
    pub guarded: bool,
    /// The signals that `--reset` and `--when` read.
    pub chosen_by: Signals,
    widths: Vec<u32>,
    kept: Instants,
    origins: Vec<usize>,
}

/// A candidate that owns its columns and parameters.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Bound {
    pub columns: SmallVec<[ColumnId; 6]>,
    pub parameters: SmallVec<[Value; 2]>,
}

impl Bound {
    pub fn candidate(&self) -> Candidate<'_> {
        Candidate { columns: &self.columns, parameters: &self.parameters }
    }
}

impl<'a> View<'a> {
    /// A view for these formulas to read.
    pub fn new<'f>(
        recording: &'a Recording,
        conditions: &Conditions,
        formulas: impl IntoIterator<Item = &'f Lowered>,
        store: &Store,
    ) -> Result<Self> {
        let mut live = Instants::all(&recording.table);
        if let Some(reset) = &conditions.reset {
            live = instants_where(recording, reset, false, &live, store)?;
        }
        let kept = match &conditions.when {
            Some(when) => instants_where(recording, when, true, &live, store)?,
            None => live.clone(),
        };
        let read = formulas.into_iter().flat_map(|formula| &formula.operands).map(|operand| operand.delay);
        let delays = read.chain([0]).unique().sorted().collect_vec();
        let signals = 0..recording.signals.len();
        let operands =
            delays.iter().flat_map(|&delay| signals.clone().map(move |signal| (signal, delay))).collect_vec();
        let (table, origins) = derive(recording, &operands, &live, &kept, store)?;
        let widths = signals.map(|signal| recording.width(signal)).collect();
        let chosen_by = conditions.reset.iter().chain(&conditions.when).flat_map(pinned_signals).collect();
        Ok(Self {
            recording,
            table,
            delays,
            guarded: conditions.when.is_some(),
            chosen_by,
            widths,
            kept,
            origins,
        })
    }

    /// `delay` is one of those in use.
    pub fn column(&self, signal: u32, delay: usize) -> ColumnId {
        (self.delays.partition_point(|&other| other < delay) * self.widths.len()) as ColumnId + signal
    }

    /// Equal for signals that are alike in their values, their unknowns and what they may be related to.
    pub fn identity(&self, signal: u32) -> (Vec<&Chunk>, impl Eq + std::hash::Hash + use<>) {
        let Signal { kind, mined, comparability, .. } = self.recording.signals[signal as usize];
        let chunks = self.delays.iter().flat_map(|&delay| self.table.chunks(self.column(signal, delay)));
        (chunks.collect(), (kind, mined, comparability))
    }

    pub fn width(&self, signal: u32) -> u32 {
        self.widths[signal as usize]
    }

    pub fn bind(&self, formula: &Lowered, signals: &[u32], constants: &[Value]) -> Bound {
        let columns =
            formula.operands.iter().map(|operand| self.column(signals[operand.variable], operand.delay));
        Bound {
            columns: columns.collect(),
            parameters: parameters(formula, constants, |variable| self.width(signals[variable])),
        }
    }

    /// The recording's instant that the view's is.
    pub fn origin(&self, instant: u64) -> u64 {
        let (block, offset) = self.table.locate(instant);
        let origin = self.origins[block];
        let kept = self.kept.0[origin].as_ref().and_then(|kept| bits::ones(kept.iter().copied()).nth(offset));
        self.recording.table.blocks[origin].start + kept.unwrap_or(offset) as u64
    }
}

/// A set of fewer than [`MAX_MEMBERS`] values repeats its last.
fn parameters(formula: &Lowered, constants: &[Value], width: impl Fn(usize) -> u32) -> SmallVec<[Value; 2]> {
    debug_assert!(constants.len() <= MAX_MEMBERS);
    let value = |parameter: &Parameter| match *parameter {
        Parameter::Width { variable } => Value::int(width(variable)),
        Parameter::Mined(index) => constants[index.min(constants.len() - 1)].clone(),
    };
    formula.parameters.iter().map(value).collect()
}

/// The signals of a formula that has no free variable.
pub fn pinned_signals(formula: &Template) -> Signals {
    let signal = |variable: &Variable| {
        if let Variable::Pinned { signal, .. } = variable { Some(*signal as u32) } else { None }
    };
    formula.variables.iter().filter_map(signal).collect()
}

/// Those of the `live` instants at which the condition's signals are known and it is `wanted`.
fn instants_where(
    recording: &Recording,
    condition: &Template,
    wanted: bool,
    live: &Instants,
    store: &Store,
) -> Result<Instants> {
    let (formula, signals) = (condition.concrete()?, pinned_signals(condition));
    let operands = formula
        .operands
        .iter()
        .map(|operand| (signals[operand.variable] as usize, operand.delay))
        .collect_vec();
    let (table, _) = derive(recording, &operands, live, &Instants::all(&recording.table), store)?;
    let columns = (0..operands.len() as ColumnId).collect_vec();
    let parameters = parameters(&formula, &[], |variable| recording.width(signals[variable] as usize));

    let (mut machine, mut found, mut chosen) = (Machine::new(&table), Vec::new(), Vec::new());
    for (block, live) in table.blocks.iter().zip(&live.0) {
        let mut words = Vec::new();
        machine.load(block, columns.iter().copied())?;
        for tile in Machine::tiles(block, formula.program.nodes.len(), false) {
            machine.set_tile(tile);
            let candidate = Candidate { columns: &columns, parameters: &parameters };
            machine.instants_where(&formula.program, candidate, wanted, &mut found);
            words.extend_from_slice(&found);
        }
        if let Some(live) = live {
            bits::retain(&mut words, live);
        }
        chosen.push((bits::count(&words) < block.len as u64).then_some(words));
    }
    Ok(Instants(chosen))
}
