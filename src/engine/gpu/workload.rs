//! Seeded traces with the `paper` pack's candidates, for `tune`, `doctor` and the benchmarks.

use fastrand::Rng;
use itertools::Itertools;

use crate::binding::{Batch, Binding, Verdict};
use crate::bits;
use crate::engine::{Cpu, Engine};
use crate::error::Result;
use crate::progress::Progress;
use crate::template;
use crate::trace::{Column, ColumnId, Store, Table};
use crate::value::Kind;

const BLOCK_LENGTH: usize = 1 << 16;
/// Signals come in groups of eight, as the parts of a design do.
const GROUPS: usize = 4;

pub struct Workload {
    pub table: Table,
    pub batches: Vec<Batch>,
}

impl Workload {
    /// Every candidate of two or three signals. No row repeats, and one signal of each group
    /// breaks its relations at the last instant.
    pub fn generate(kind: Kind, instants: usize) -> Result<Self> {
        let (mut rng, store) = (Rng::with_seed(1), Store::new(u64::MAX));
        let mut table = Table { kinds: vec![kind; 8 * GROUPS], blocks: Vec::new() };
        for start in (0..instants).step_by(BLOCK_LENGTH) {
            let len = BLOCK_LENGTH.min(instants - start);
            let group = if kind == Kind::Boolean { gates } else { datapath };
            let columns =
                (0..GROUPS).flat_map(|number| group(&mut rng, number, len, start + len == instants));
            table.push(len, columns.map(|column| store.put(column)).try_collect()?);
        }
        Self::dictionary(table)
    }

    pub fn dictionary(table: Table) -> Result<Self> {
        let mut batches = Vec::new();
        for (_, program) in template::programs(&["paper".to_owned()])? {
            let (kind, inputs) = (program.inputs[0], program.inputs.len());
            let columns = table.kinds.iter().positions(|&each| each == kind).map(|at| at as ColumnId);
            let mut batch = Batch::new(program);
            for columns in columns.permutations(inputs).filter(|_| inputs > 1) {
                batch.push(Binding { columns: &columns, parameters: &[] });
            }
            batches.extend((batch.len() > 0).then_some(batch));
        }
        Ok(Self { table, batches })
    }

    /// Keeps what a sieve would: the candidates that the first block does not refute, and of a
    /// template's on the same signals only one.
    pub fn survivors(&self) -> Result<Self> {
        let first = Table {
            kinds: self.table.kinds.clone(),
            blocks: self.table.blocks.iter().take(1).cloned().collect(),
        };
        let verdicts = Cpu.scan(&first, &self.batches, &Progress::default())?.verdicts;
        let survivors = |(batch, verdicts): (&Batch, Vec<Verdict>)| {
            let mut kept = Batch::new(batch.program().clone());
            let live = batch.iter().zip(verdicts).filter(|(_, verdict)| *verdict == Verdict::Holds);
            let distinct = live.unique_by(|(candidate, _)| candidate.columns.iter().sorted().collect_vec());
            distinct.for_each(|(candidate, _)| kept.push(candidate));
            (kept.len() > 0).then_some(kept)
        };
        Ok(Self {
            table: self.table.clone(),
            batches: self.batches.iter().zip(verdicts).filter_map(survivors).collect(),
        })
    }

    /// Whether each candidate holds, by `engine`.
    pub fn answers(&self, engine: &mut dyn Engine) -> Result<Vec<bool>> {
        let verdicts = engine.scan(&self.table, &self.batches, &Progress::default())?.verdicts;
        Ok(verdicts.iter().flatten().map(|verdict| *verdict == Verdict::Holds).collect())
    }
}

/// Three random flags, and five gates over them.
fn gates(rng: &mut Rng, _group: usize, len: usize, is_last: bool) -> [Column; 8] {
    let word = |_| {
        let [a, b, c] = [(); 3].map(|()| rng.u64(..));
        [a, b, c, a & b, a | b, a ^ b, !(a & b & c), !a | c]
    };
    let mut words = (0..bits::words(len)).map(word).collect_vec();
    words[(len - 1) / 64][5] ^= u64::from(is_last) << ((len - 1) % 64);
    std::array::from_fn(|signal| Column::from_bits(len, words.iter().map(|all| all[signal]).collect(), None))
}

/// Two random operands, results of them, and an address that is above the next group's operands.
fn datapath(rng: &mut Rng, group: usize, len: usize, is_last: bool) -> [Column; 8] {
    let row = |_| {
        let [a, b] = [(); 2].map(|()| rng.u32(2..1 << (16 - 2 * group)));
        let address = rng.u32(1 << (14 - 2 * group)..1 << 31);
        [a, b, a.min(b), a.max(b), a + b, a * b, address, address + a]
    };
    let mut rows = (0..len).map(row).collect_vec();
    rows[len - 1][4] ^= u32::from(is_last);
    std::array::from_fn(|signal| {
        Column::from_integers(&rows.iter().map(|all| all[signal]).collect_vec(), None)
    })
}
