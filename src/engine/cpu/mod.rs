//! The engine for machines without a GPU: a vector interpreter on every core.

mod counting;
mod lanes;
mod machine;
mod operate;
mod ranking;
mod register;

pub use machine::Machine;
pub use register::{Buffered, Form};

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use self::counting::Counter;
use super::bulk::{Bulk, Ranker, Rows, Sifting, Stretch, Worksheet};
use super::{Engine, Scan};
use crate::binding::{Batch, Binding, Verdict};
use crate::error::Result;
use crate::progress::Progress;
use crate::template::{Interval, Program};
use crate::trace::{Block, Table};
use crate::value::Kind;
use crate::{bits, parallel};

/// Stands for "no counterexample yet".
const LIVE: u64 = u64::MAX;
/// Candidates in one task, at most.
const SHARE: usize = 1 << 12;
/// Candidates in one worksheet, whose sets then stay in cache.
const WORKSHEET_SIZE: usize = 256;

#[derive(Default)]
pub struct Cpu;

/// A candidate, and where its counterexample goes.
#[derive(Clone, Copy)]
struct Entry<'a> {
    program: &'a Program,
    candidate: Binding<'a>,
    counterexample: &'a AtomicU64,
}

impl Engine for Cpu {
    fn scan(&mut self, table: &Table, batches: &[Batch], progress: &Progress) -> Result<Scan> {
        let counterexamples: Vec<Vec<AtomicU64>> =
            batches.iter().map(|batch| (0..batch.len()).map(|_| LIVE.into()).collect()).collect();
        let entries = batches.iter().zip(&counterexamples).flat_map(|(batch, counterexamples)| {
            batch.iter().zip(counterexamples).map(|(candidate, counterexample)| Entry {
                program: batch.program(),
                candidate,
                counterexample,
            })
        });
        let entries: Vec<Entry<'_>> = entries.collect();

        // With few blocks, the threads share out the candidates instead, some of which cost far more.
        let wanted_shares = (16 * rayon::current_num_threads()).div_ceil(table.blocks.len().max(1));
        let shares: Vec<&[Entry<'_>]> =
            entries.chunks(entries.len().div_ceil(wanted_shares).clamp(1, SHARE)).collect();
        // Tasks go out in order, so that an early block spares the later ones its failures.
        parallel::in_order(
            table.blocks.len() * shares.len(),
            || Machine::new(table),
            |machine, task| {
                let (block, share) = (&table.blocks[task / shares.len()], task % shares.len());
                progress.go_on()?;
                scan_block(machine, block, shares[share])?;
                progress.advance(if share == 0 { block.len as u64 } else { 0 });
                Ok(())
            },
        )?;

        let verdict = |found: &AtomicU64| match found.load(Relaxed) {
            LIVE => Verdict::Holds,
            instant => Verdict::Fails(instant),
        };
        Ok(Scan {
            verdicts: counterexamples.iter().map(|batch| batch.iter().map(verdict).collect()).collect(),
            on_gpu: 0,
        })
    }
}

impl Bulk for Cpu {
    fn worksheet_size(&self) -> usize {
        WORKSHEET_SIZE
    }

    fn count(&self, stretch: Stretch<'_>, worksheets: &[Worksheet]) -> Result<Vec<Vec<u32>>> {
        let answer = |counter: &mut Counter<'_>, at: usize| Ok(counter.answers(&worksheets[at]));
        parallel::in_order(worksheets.len(), || Counter::new(stretch), answer)
    }

    fn with_ranker(&self, rows: &Rows, work: &mut (dyn FnMut(&dyn Ranker) + Send)) -> Result<()> {
        work(rows);
        Ok(())
    }

    /// A processor does better to solve for a variable, as the sieve itself does, than to try every binding.
    fn sifts(&self, _: f64, _: f64) -> bool {
        false
    }

    fn sift(&self, _: &Sifting<'_>) -> Result<Option<Vec<u32>>> {
        Ok(None)
    }
}

fn scan_block(machine: &mut Machine<'_>, block: &Block, entries: &[Entry<'_>]) -> Result<()> {
    let ranges_prove = |Entry { program, candidate, .. }: &Entry<'_>| {
        let range =
            |input: usize| Interval::of_summary(block.chunks[candidate.columns[input] as usize].summary());
        program.bounds(range, candidate.parameters).verdict() == Some(true)
    };
    let open =
        entries.iter().filter(|entry| entry.counterexample.load(Relaxed) == LIVE && !ranges_prove(entry));
    let (booleans, numbers): (Vec<&Entry<'_>>, Vec<_>) =
        open.partition(|entry| entry.program.nodes.iter().all(|node| node.kind == Kind::Boolean));

    let mut failures = Vec::new();
    for (mut live, only_booleans) in [(booleans, true), (numbers, false)] {
        let Some(nodes) = live.iter().map(|entry| entry.program.nodes.len()).max() else { continue };
        let columns = live.iter().flat_map(|entry| entry.candidate.columns).copied();
        let registers = nodes + columns.clone().count().min(block.chunks.len());
        machine.load(block, columns)?;
        for tile in Machine::tiles(block, registers, only_booleans) {
            machine.set_tile(tile.clone());
            let mut latest: Option<Entry<'_>> = None;
            live.retain(|&&entry| {
                let Entry { program, candidate, .. } = entry;
                match latest.replace(entry).filter(|previous| std::ptr::eq(previous.program, program)) {
                    Some(previous) => machine.run_after(program, candidate, previous.candidate),
                    None => machine.run(program, candidate),
                }
                machine.known(candidate.columns.iter().copied(), &mut failures);
                machine.retain(program.root(), false, &mut failures);
                let first = bits::first(&failures);
                if let Some(lane) = first {
                    entry.counterexample.fetch_min(block.start + (tile.start + lane) as u64, Relaxed);
                }
                first.is_none()
            });
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing;

    #[test]
    fn agrees_with_the_reference() {
        for seed in 0..150 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let len = if seed % 30 == 0 { 8193 } else { testing::length(&mut rng) };
            let table = testing::table(&mut rng, len);
            testing::assert_agrees(&mut Cpu, &table, &testing::batches(&mut rng, &table, 8));
        }
    }

    /// A verdict hides all but the first wrong lane, so this looks at every lane of every node.
    #[test]
    fn every_node_agrees_with_the_scalar_arithmetic() {
        for seed in 0..400 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let table = testing::table(&mut rng, 20);
            let columns: Vec<_> = table.blocks[0].chunks.iter().map(|chunk| chunk.load().unwrap()).collect();
            let mut machine = Machine::new(&table);
            machine.load(&table.blocks[0], 0..table.kinds.len() as u32).unwrap();
            for batch in testing::batches(&mut rng, &table, 10) {
                let program = batch.program();
                for candidate in batch.iter().take(8) {
                    machine.run(program, candidate);
                    for lane in 0..20 {
                        let row = candidate
                            .columns
                            .iter()
                            .zip(&program.inputs)
                            .map(|(&at, &kind)| columns[at as usize].value(lane, kind));
                        let Some(row) = row.collect::<Option<Vec<_>>>() else { continue };
                        for (node, expected) in
                            program.evaluate(&row, candidate.parameters).into_iter().enumerate()
                        {
                            let register = machine.register(node);
                            let found = (register.void.is_empty() || !bits::get(&register.void, lane))
                                .then(|| register.value(lane));
                            assert_eq!(found, expected, "node {node} of {program:?} on {row:?}");
                        }
                    }
                }
            }
        }
    }
}
