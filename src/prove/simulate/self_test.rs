//! Holds an adapter's simulation against the CPU's, on a small circuit with each kind of gate, state and input.

use std::sync::Arc;
use std::time::Duration;

use super::{Batch, Program, cpu, gpu};
use crate::error::{Result, bail};
use crate::gpu::Gpu;
use crate::logic::{Bit, Gates};
use crate::netlist::tape::{ROW_WORDS, Tape, mix};
use crate::netlist::{Deadline, Graph};

const LATCHES: usize = 24;
const BATCH: Batch = Batch { seed: 1, threads: 256, cycles: 64 };
/// So short that a cycle takes several kernels, and the batch several submissions, as those of a real design do.
const PART_LENGTH: usize = 32;
const BUDGET: u64 = 64 << 20;
const TIME_LIMIT: Duration = Duration::from_secs(600);

pub fn self_test(gpu: &Gpu) -> Result<()> {
    let program = shift_register();
    let deadline = Deadline::new(TIME_LIMIT, Arc::default());
    let expected = cpu::run(&program, BATCH, &deadline);
    let kernels = gpu::Kernels::with_part_length(gpu.clone(), &program, PART_LENGTH, BUDGET, &deadline)?;
    let found = kernels.map(|kernels| kernels.run(&program, BATCH, &deadline)).transpose()?;
    let Some(found) = found.filter(|_| !deadline.has_passed()) else { bail!("it did not finish in time") };
    match found.iter().zip(&expected).find(|(found, expected)| found != expected) {
        Some((found, expected)) => bail!("the GPU found {found:?} where the CPU finds {expected:?}"),
        None => Ok(()),
    }
}

/// A shift register with random input. The N-th check is that its first N bits are set. Each is half as likely as the
/// one before, so the first hits spread over the cycles and the threads, and the last checks have none.
fn shift_register() -> Program {
    let mut graph = Graph::default();
    let [coin, row] = [graph.input(), graph.input()];
    let initial_values = [Some(false), None, Some(true)].into_iter().cycle().take(LATCHES);
    let latches: Vec<Bit> = initial_values.map(|initial| graph.latch(initial)).collect();
    let feedback = graph.select(row, latches[LATCHES - 1], !latches[LATCHES / 2]);
    let mut incoming = graph.xor(coin, feedback);
    let mut checks = Vec::new();
    for (position, &latch) in latches.iter().enumerate() {
        graph.drive(latch, incoming);
        incoming = latch;
        checks.push(graph.all(latches[..=position].iter().copied()));
    }
    Program {
        tape: Tape::new(&graph, &checks, &[row]),
        checks: checks.len(),
        rows: (0..ROW_WORDS as u32).map(mix).collect(),
    }
}
