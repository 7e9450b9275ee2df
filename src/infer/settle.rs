//! Decides the survivors of the sieve while scanning as few as it can.
//!
//! Nearly all survivors are true. So it scans only those that the rest follow from, and if they
//! hold, all do. Otherwise it tries the counterexamples on the rest, and picks again.

use itertools::Itertools;

use super::{Tally, sample};
use crate::candidate::Verdict;
use crate::engine::{Cpu, Engine};
use crate::error::Result;
use crate::progress::Progress;
use crate::search::{Finding, Reducer, Space, Stated};
use crate::trace::{ColumnId, Table};

/// After this many rounds with a failure, all that is open is scanned.
const ROUNDS: usize = 4;
const MAX_COUNTEREXAMPLES: usize = 2048;
/// A trace of more blocks than this gets a rehearsal on a few of them.
const REHEARSED_ABOVE: usize = 16;

pub struct Settler<'a> {
    pub space: Space<'a>,
    pub reducer: Reducer<'a>,
    /// The columns that findings may read.
    pub columns: &'a [ColumnId],
    pub progress: &'a Progress,
}

impl Settler<'_> {
    /// Those of `open` that hold.
    pub fn settle(
        &mut self,
        engine: &mut dyn Engine,
        mut open: Vec<Stated>,
        tally: &mut Tally,
    ) -> Result<Vec<Finding>> {
        let table = &self.space.view.table;
        if table.blocks.len() > REHEARSED_ABOVE {
            // A failure costs another pass over the trace, so most should be met before the first.
            let mut excerpt = Table { kinds: table.kinds.clone(), blocks: Vec::new() };
            table
                .blocks
                .iter()
                .step_by(table.blocks.len() - 1)
                .for_each(|block| excerpt.push(block.len, block.chunks.clone()));
            open = self.rounds(&mut Cpu, &excerpt, open, &mut Tally::default())?;
        }
        Ok(self.rounds(engine, table, open, tally)?.into_iter().map(|stated| stated.finding).collect())
    }

    fn rounds(
        &mut self,
        engine: &mut dyn Engine,
        table: &Table,
        mut open: Vec<Stated>,
        tally: &mut Tally,
    ) -> Result<Vec<Stated>> {
        let mut held: Vec<Stated> = Vec::new();
        for round in 0.. {
            let needed =
                if round < ROUNDS { self.reducer.needed(&held, &open) } else { vec![true; open.len()] };
            let (scanned, implied): (Vec<_>, Vec<_>) =
                open.into_iter().zip(needed).partition(|(_, needed)| *needed);
            let (verdicts, on_gpu) = self.space.scan(
                engine,
                table,
                scanned.iter().map(|(stated, _)| &stated.finding),
                self.progress,
            )?;
            tally.add(verdicts.len(), on_gpu);
            let mut counterexamples = Vec::new();
            for ((stated, _), verdict) in scanned.into_iter().zip(verdicts) {
                match verdict {
                    Verdict::Holds => held.push(stated),
                    Verdict::Fails(instant) => counterexamples.push(instant),
                }
            }
            open = implied.into_iter().map(|(stated, _)| stated).collect();
            tracing::debug!(
                "round {round}: {} hold, {} fail, {} follow if none does",
                held.len(),
                counterexamples.len(),
                open.len()
            );
            if counterexamples.is_empty() || open.is_empty() {
                break;
            }
            let instants = counterexamples.into_iter().unique().take(MAX_COUNTEREXAMPLES).collect_vec();
            let refuting = sample::gather(table, self.columns, &instants)?;
            let (verdicts, _) = self.space.scan(
                &mut Cpu,
                &refuting,
                open.iter().map(|stated| &stated.finding),
                &Progress::default(),
            )?;
            open = open
                .into_iter()
                .zip(verdicts)
                .filter(|(_, verdict)| *verdict == Verdict::Holds)
                .map(|(stated, _)| stated)
                .collect();
        }
        held.append(&mut open);
        Ok(held)
    }
}
