//! Decides the survivors of the sieve while scanning as few as it can.
//!
//! Nearly all survivors are true. So it scans only those that the rest follow from, and if they
//! hold, all do. Otherwise it tries the counterexamples on the rest, and picks again.

use itertools::Itertools;

use super::{Scanner, gather};
use crate::engine::Cpu;
use crate::error::Result;
use crate::logic::Effort;
use crate::progress::Progress;
use crate::round::Tables;
use crate::space::{Candidate, Covers, Meanings, Reducer, Space, Stated};
use crate::trace::Table;

/// After this many rounds with a failure, all that is open is scanned.
const ROUNDS: usize = 4;
/// The counterexamples that are kept of one round: instants in all, and traces that they come from.
const MAX_COUNTEREXAMPLES: usize = 2048;
const MAX_REFUTING_TRACES: usize = 16;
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

    if space.instants > REHEARSED_ABOVE {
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
    let mut excerpt = Table::default();
    let mut longest = 0;
    tables.each(&mut |table| {
        if table.instants() > longest {
            longest = table.instants();
            excerpt = Table { kinds: table.kinds.clone(), blocks: Vec::new() };
            let ends = table.blocks.iter().step_by((table.blocks.len() - 1).max(1));
            ends.for_each(|block| excerpt.push(block.len, block.chunks.clone()));
        }
        Ok(())
    })?;
    Ok(excerpt)
}

fn in_rounds(
    space: &Space,
    tables: &dyn Tables,
    scanner: &mut Scanner<'_>,
    reducer: &mut Reducer<'_>,
    mut open: Vec<Stated>,
) -> Result<Vec<Stated>> {
    let columns = space.columns();
    let mut held: Vec<Stated> = Vec::new();
    for round in 0.. {
        let mut needed = if round < ROUNDS { reducer.needed(&held, &open) } else { Vec::new() }.into_iter();
        let premises = open.extract_if(.., |_| needed.next() != Some(false)).collect_vec();

        let mut counterexamples: Vec<Table> = Vec::new();
        let mut room = if open.is_empty() { 0 } else { MAX_COUNTEREXAMPLES };
        let mut keep = |table: &Table, instants: Vec<u64>| {
            let instants = instants.into_iter().unique().take(room).collect_vec();
            if !instants.is_empty() && counterexamples.len() < MAX_REFUTING_TRACES {
                room -= instants.len();
                counterexamples.push(gather(table, &columns, &instants)?);
            }
            Ok(())
        };
        let holds =
            scanner.scan(space, tables, premises.iter().map(|stated| &stated.candidate), &mut keep)?;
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
        let holds = Scanner::new(&mut Cpu, Progress::default()).scan(
            space,
            &counterexamples,
            candidates,
            &mut |_, _| Ok(()),
        )?;
        let mut holds = holds.into_iter();
        open.retain(|_| holds.next() == Some(true));
    }
    held.append(&mut open);
    Ok(held)
}
