//! Decides the survivors of the sieve while scanning as few as it can.
//!
//! Nearly all survivors are true. So it scans only those that the rest follow from, and if they
//! hold, all do. Otherwise it tries the counterexamples on the rest, and picks again.

use itertools::Itertools;

use super::Scanner;
use super::scan::Scanned;
use crate::engine::Cpu;
use crate::error::Result;
use crate::logic::Effort;
use crate::progress::Progress;
use crate::round::{Tables, fold};
use crate::space::{Candidate, Covers, Meanings, Reducer, Space, Stated};
use crate::trace::Table;

/// After this many rounds with a failure, all that is open is scanned.
const ROUNDS: usize = 4;
/// Traces of more instants than this get a rehearsal on a few blocks.
const REHEARSED_ABOVE: u64 = 1 << 20;

/// Those of `candidates` that hold, and are tested at some instant.
pub fn settle(
    space: &Space,
    tables: &dyn Tables,
    scanner: &mut Scanner<'_>,
    candidates: Vec<Candidate>,
) -> Result<Vec<Candidate>> {
    let covers = Covers::of_candidates(space, tables, candidates.iter())?;
    let meanings = Meanings::new(space, None);
    let mut reducer = Reducer::new(space, &meanings, &covers, Effort::Quick);
    let stated = candidates.into_iter().map(|candidate| reducer.state(candidate));
    let tested = stated.filter(|stated| covers.support(stated.cover) > 0);
    let (mut held, mut open): (Vec<_>, Vec<_>) = tested.partition(Stated::is_tautology);
    tracing::info!("constants and classes prove {} survivors, and leave {}", held.len(), open.len());

    // Whole blocks are too large to send round a cluster.
    if space.instants > REHEARSED_ABOVE && !tables.round().is_on_a_cluster() {
        // A failure costs another pass over the traces, so most should be met before the first.
        let mut cpu = Cpu;
        let mut rehearser = Scanner::new(&mut cpu, Progress::default());
        open = in_rounds(space, &excerpt(tables)?, &mut rehearser, &mut reducer, open)?;
    }
    held.extend(in_rounds(space, tables, scanner, &mut reducer, open)?);
    Ok(held.into_iter().map(|stated| stated.candidate).collect())
}

/// The first and the last block of the longest trace.
fn excerpt(tables: &dyn Tables) -> Result<Table> {
    let of_trace = |table: &Table| {
        let mut excerpt = Table { kinds: table.kinds.clone(), blocks: Vec::new() };
        let ends = table.blocks.iter().step_by((table.blocks.len() - 1).max(1));
        ends.for_each(|block| excerpt.push(block.len, block.chunks.clone()));
        Ok((table.instants(), excerpt))
    };
    let take = |longest: &mut (u64, Table), own: (u64, Table)| {
        if own.0 > longest.0 {
            *longest = own;
        }
        Ok(())
    };
    Ok(fold(tables, (), (0, Table::default()), of_trace, take)?.1)
}

fn in_rounds(
    space: &Space,
    tables: &dyn Tables,
    scanner: &mut Scanner<'_>,
    reducer: &mut Reducer<'_>,
    mut open: Vec<Stated>,
) -> Result<Vec<Stated>> {
    let mut held: Vec<Stated> = Vec::new();
    for round in 0.. {
        let mut needed = if round < ROUNDS { reducer.needed(&held, &open) } else { Vec::new() }.into_iter();
        let premises = open.extract_if(.., |_| needed.next() != Some(false)).collect_vec();

        let candidates = premises.iter().map(|stated| &stated.candidate);
        let Scanned { holds, counterexamples, .. } =
            scanner.scan(space, tables, candidates, !open.is_empty())?;
        let failed = holds.iter().filter(|holds| !**holds).count();
        held.extend(premises.into_iter().zip(holds).filter(|(_, holds)| *holds).map(|(stated, _)| stated));
        tracing::debug!(
            "round {round}: {} hold, {failed} fail, {} follow if none does",
            held.len(),
            open.len()
        );
        if failed == 0 || open.is_empty() {
            break;
        }

        let candidates = open.iter().map(|stated| &stated.candidate);
        let scanned =
            Scanner::new(&mut Cpu, Progress::default()).scan(space, &counterexamples, candidates, false)?;
        let mut holds = scanned.holds.into_iter();
        open.retain(|_| holds.next() == Some(true));
    }
    held.append(&mut open);
    Ok(held)
}
