//! From one trace to the columns that formulas read: matched to the schema, delayed for `past`, and cut
//! down to the instants that `--reset` and `--when` leave.

mod delay;
mod flow;
mod monitors;
mod segments;
mod truth;

pub use segments::{Segment, Segments};
pub use truth::{Columns, Truth};

use std::sync::{Arc, Mutex, PoisonError};

use foldhash::HashMap;
use itertools::Itertools;
use rayon::prelude::*;

use crate::bits;
use crate::engine::cpu::Machine;
use crate::error::{Result, bail};
use crate::read::Unknown;
use crate::schema::{Formula, Schema, SignalId, Source};
use crate::template::{Definition, Template};
use crate::trace::{Chunk, Column, Store, Table, Timeline, Trace};
use crate::value::Kind;
use delay::Recorded;
use flow::{Instants, Step};

/// The formulas that choose instants, resolved against one schema.
#[derive(Clone, Debug, Default)]
pub struct Conditions {
    pub reset: Option<Template>,
    pub when: Option<Template>,
}

impl Conditions {
    pub fn resolve(
        reset: Option<&Definition>,
        when: Option<&Definition>,
        schema: &Schema,
        tolerance: f64,
    ) -> Result<Self> {
        let resolve = |formula: &Definition| formula.resolve(&schema.names(), tolerance);
        let conditions =
            Self { reset: reset.map(resolve).transpose()?, when: when.map(resolve).transpose()? };
        if let Some(reset) = conditions.reset.as_ref().filter(|reset| reset.is_tried_one_by_one()) {
            bail!(
                "--reset `{}`: a reset may read signals and their past, but no window and no function that starts at a reset",
                reset.name
            );
        }
        Ok(conditions)
    }
}

/// The option that leaves an instant out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DroppedBy {
    Reset,
    When,
}

/// Columns of longer delays than this are derived anew for each round.
const KEPT_DELAY: usize = 2;

/// Some formulas over the whole of one trace, a bit for each instant. In reset they are unknown.
pub struct Timing {
    pub len: usize,
    /// The instants that follow the one before with no reset and no pause between them.
    pub follows: Vec<u64>,
    pub truths: Vec<Truth>,
}

/// One trace in the terms of a schema. It derives each column when that is first asked for.
pub struct View {
    /// The file, as the user named it.
    pub path: String,
    pub timeline: Timeline,
    /// The schema's signals that the trace lacks.
    pub missing: Vec<SignalId>,
    recorded: Recorded,
    /// The instants out of reset, through which `past` may reach.
    live: Instants,
    /// Those of them at which formulas are tested.
    kept: Instants,
    /// For each derived block, the recorded block that it comes from, and its own length.
    blocks: Vec<(usize, usize)>,
    derived: Mutex<HashMap<Source, Vec<Chunk>>>,
}

impl View {
    /// `unknown` says what stands in for a signal that the trace lacks.
    pub fn new(
        trace: &Trace,
        schema: &Schema,
        conditions: &Conditions,
        unknown: Unknown,
        store: Arc<Store>,
    ) -> Result<Self> {
        let (table, missing) = align(trace, schema, unknown, &store)?;
        let recorded = Recorded { table, gaps: trace.gaps.clone(), resets: trace.resets.clone(), store };

        let mut live = Instants::all(&recorded.table);
        if let Some(reset) = &conditions.reset {
            live = instants_where(&recorded, schema, reset, false, &live)?;
        }
        let kept = match &conditions.when {
            Some(when) => instants_where(&recorded, schema, when, true, &live)?,
            None => live.clone(),
        };

        let lengths = kept.lengths(&recorded.table).enumerate();
        let blocks = lengths.filter(|&(_, len)| len > 0).collect();
        let path = trace.path.clone();
        let timeline = trace.timeline.clone();
        Ok(Self { path, timeline, missing, recorded, live, kept, blocks, derived: Mutex::default() })
    }

    /// Every instant of the trace, chosen or not. Column `i` is signal `i`.
    pub fn recorded(&self) -> &Table {
        &self.recorded.table
    }

    /// The chosen instants, with a column for each source. One that is `None` is unknown throughout.
    pub fn table(&self, sources: &[Option<Source>]) -> Result<Table> {
        let mut derived = self.derived.lock().unwrap_or_else(PoisonError::into_inner);
        let new = sources.iter().flatten().filter(|source| !derived.contains_key(source));
        let new = new.cloned().collect_vec();
        if !new.is_empty() {
            let table = self.recorded.derive(&new, &self.live, &self.kept)?;
            let columns = (0..).map(|column| table.chunks(column).cloned().collect());
            derived.extend(new.into_iter().zip(columns));
        }

        let kind = |source: &Option<Source>| {
            source.as_ref().map_or(Kind::Boolean, |source| self.recorded.kind(source))
        };
        let mut table = Table { kinds: sources.iter().map(kind).collect(), blocks: Vec::new() };
        let columns = sources.iter().map(|source| derived.get(source.as_ref()?)).collect_vec();
        for (index, &(_, len)) in self.blocks.iter().enumerate() {
            let unknown = self.recorded.store.put(Column::unknown(len))?;
            let chunk =
                |column: &Option<&Vec<Chunk>>| column.map_or(&unknown, |chunks| &chunks[index]).clone();
            table.push(len, columns.iter().map(chunk).collect());
        }
        // Every round reads the present and the instant before. Monitors and long delays are without number.
        derived.retain(|source, _| source.stream.monitor().is_none() && source.delay <= KEPT_DELAY);
        Ok(table)
    }

    /// Every instant of the trace, chosen or not, with a column for each source.
    pub fn table_of_all(&self, sources: &[Source]) -> Result<Table> {
        self.recorded.derive(sources, &self.live, &Instants::all(&self.recorded.table))
    }

    /// Which option, if any, keeps formulas from being tested at a recorded instant.
    pub fn dropped_by(&self, instant: u64) -> Option<DroppedBy> {
        let (block, offset) = self.recorded.table.locate(instant);
        if !self.live.has(block, offset) {
            return Some(DroppedBy::Reset);
        }
        (!self.kept.has(block, offset)).then_some(DroppedBy::When)
    }

    /// The truth of each formula at every recorded instant, even those that `--when` passes over.
    pub fn truths(&self, formulas: &[&Formula]) -> Result<Timing> {
        let columns = Columns::of_formulas(formulas.iter().copied());
        let table = self.table_of_all(&columns.sources)?;
        let over_blocks = |machine: &mut Machine<'_>, formula: &&Formula| {
            let mut pieces = Vec::new();
            for (block, live) in table.blocks.iter().zip(&self.live.0) {
                let mut truth = Truth::of(machine, block, formula, &columns)?;
                for live in live.iter() {
                    bits::retain(&mut truth.yes, live);
                    bits::retain(&mut truth.no, live);
                }
                pieces.push(truth.into_column(block.len));
            }
            let pieces = pieces.iter().map(|piece| (piece, 0..piece.len())).collect_vec();
            Ok(Truth::of_column(&Column::join(&pieces)))
        };
        let truths =
            formulas.par_iter().map_init(|| Machine::new(&table), over_blocks).collect::<Result<_>>()?;
        let mut flow = self.recorded.flow(&self.live);
        let steps = (0..table.blocks.len()).flat_map(|index| flow.advance(&table, index));
        let follows = bits::collect(steps.map(|step| matches!(step, Step::After(_))));
        Ok(Timing { len: table.instants() as usize, follows, truths })
    }

    /// The first instant that comes after a pause in the recording, or after a reset that no instant saw.
    pub fn first_break(&self) -> Option<u64> {
        self.recorded.gaps.iter().chain(&self.recorded.resets).copied().min()
    }

    /// The recorded instant that lies at `offset` in a block of a derived table.
    pub fn origin(&self, block: usize, offset: usize) -> u64 {
        let (origin, _) = self.blocks[block];
        self.recorded.table.blocks[origin].start + self.kept.nth(origin, offset) as u64
    }
}

/// The trace's columns in the order and the kinds of the schema's signals, and the signals that it lacks.
fn align(trace: &Trace, schema: &Schema, unknown: Unknown, store: &Store) -> Result<(Table, Vec<SignalId>)> {
    let positions: HashMap<&str, usize> = trace.signals.iter().map(|signal| &*signal.name).zip(0..).collect();
    let columns = schema.signals.iter().map(|signal| positions.get(&*signal.name).copied()).collect_vec();
    let missing = columns.iter().positions(Option::is_none).map(SignalId::new).collect_vec();
    if let (Some(&signal), Unknown::Fail) = (missing.first(), unknown) {
        let name = &schema.signals[signal].name;
        bail!("{}: it lacks the other traces' `{name}`, which --unknown fail forbids", trace.path);
    }

    let mut table =
        Table { kinds: schema.signals.iter().map(|signal| signal.kind).collect(), blocks: Vec::new() };
    for block in &trace.table.blocks {
        let chunk = |(column, &kind): (&Option<usize>, &Kind)| match *column {
            Some(column) if kind == Kind::Real && trace.signals[column].kind != Kind::Real => {
                trace.chunk_as_reals(block, column, store)
            }
            Some(column) => Ok(block.chunks[column].clone()),
            None if unknown != Unknown::Zero => store.put(Column::unknown(block.len)),
            None if kind == Kind::Real => store.put(Column::from_reals(&vec![0.0; block.len], None)),
            None => store.put(Column::from_bits(block.len, Vec::new(), None)),
        };
        let chunks = columns.iter().zip(&table.kinds).map(chunk).try_collect()?;
        table.push(block.len, chunks);
    }
    Ok((table, missing))
}

/// Those of the `live` instants at which the condition's signals are known and it is `wanted`.
fn instants_where(
    recorded: &Recorded,
    schema: &Schema,
    condition: &Template,
    wanted: bool,
    live: &Instants,
) -> Result<Instants> {
    let formula = Formula::of(condition, schema)?;
    let columns = Columns::of_formulas([&formula]);
    let table = recorded.derive(&columns.sources, live, &Instants::all(&recorded.table))?;

    let mut machine = Machine::new(&table);
    let mut chosen = Vec::new();
    for (block, live) in table.blocks.iter().zip(&live.0) {
        let Truth { yes, no } = Truth::of(&mut machine, block, &formula, &columns)?;
        let mut in_block = if wanted { yes } else { no };
        if let Some(live) = live {
            bits::retain(&mut in_block, live);
        }
        chosen.push((bits::count(&in_block) < block.len as u64).then_some(in_block));
    }
    Ok(Instants(chosen))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::template::DEFAULT_TOLERANCE;
    use crate::template::syntax::Functions;
    use crate::testing;

    #[test]
    fn past_sees_what_when_hides_but_not_through_a_reset() {
        let trace = testing::trace("n,rst,on\n10,0,1\n11,0,0\n12,0,1\n13,1,1\n14,0,1\n15,0,1\n");
        let schema = testing::schema(&trace);
        let condition = |text| {
            let definition = Definition::parse_one("test", text, &mut Functions::default()).unwrap();
            definition.resolve(&schema.names(), DEFAULT_TOLERANCE).ok()
        };
        let conditions = Conditions { reset: condition("rst"), when: condition("on") };
        let view =
            View::new(&trace, &schema, &conditions, Unknown::Skip, Arc::new(Store::scratch())).unwrap();

        let sources = [0, 1].map(|delay| Some(Source::at(SignalId::new(0), delay)));
        let table = view.table(&sources).unwrap();
        assert_eq!(testing::cells(&table, 0), "10 12 14 15");
        assert_eq!(testing::cells(&table, 1), "x 11 x 14");
        assert_eq!([0, 1, 2, 3].map(|offset| view.origin(0, offset)), [0, 2, 4, 5]);
    }
}
