//! The kernels that the engine's are measured against. They test the same generated formulas.

use std::collections::BTreeMap;

use itertools::Itertools;
use mangrove::Result;
use mangrove::unstable::engine::gpu::Workload;
use mangrove::unstable::gpu::{Buffer, Gpu, Pipeline, Recording};
use mangrove::unstable::trace::{ColumnId, Table};
use mangrove::unstable::value::Kind;
use mangrove::unstable::wgsl::{Bounds, COLUMNS, Class, Formula, Lanes, ScanKernel, Shader, Shape};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Design {
    /// One value per load, and no early exit.
    Plain,
    /// One workgroup per entry, with packed booleans, `vec4` loads and an early exit.
    PerEntry,
}

/// A workload on the device, ready to run. Its length must be a power of two.
pub struct Rival {
    gpu: Gpu,
    columns: Buffer,
    dispatches: Vec<Dispatch>,
    stretches: u32,
    /// The dispatch, entry and template of each candidate.
    candidates: Vec<(usize, usize, usize)>,
}

struct Dispatch {
    pipeline: Pipeline,
    entries: Buffer,
    live: Vec<u32>,
}

impl Rival {
    pub fn new(gpu: &Gpu, workload: &Workload, design: Design, threads: u32) -> Result<Self> {
        let Workload { table, batches } = workload;
        let packed = table.kinds[0] == Kind::Boolean;
        let words = words(table, packed && design == Design::PerEntry)?;
        let per_load = if design == Design::Plain { 1 } else { 4 };
        let length = (words.len() / table.kinds.len() / per_load) as u32;
        let stretch = length.min(256 * threads);
        let ranges = (0..table.kinds.len()).filter_map(|column| table.summary(column as ColumnId).range);
        let bounds = Bounds::covering(&ranges.flat_map(<[_; 2]>::from).collect_vec());
        let lanes = if packed { Lanes::Packed } else { Lanes::Narrow(bounds) };

        let (mut dispatches, mut candidates) = (Vec::new(), Vec::new());
        for (inputs, batches) in &batches.iter().chunk_by(|batch| batch.program().inputs.len()) {
            let (mut formulas, mut entries, mut live) = (Vec::new(), BTreeMap::new(), Vec::new());
            for (template, batch) in batches.enumerate() {
                formulas.push(Formula::new(batch.program(), lanes, Vec::new()).expect("a small template"));
                for candidate in batch.iter() {
                    let entry = *entries.entry(candidate.columns).or_insert(live.len());
                    live.resize(entries.len(), 0);
                    live[entry] |= 1 << template;
                    candidates.push((dispatches.len(), entry, template));
                }
            }
            let start =
                |columns: &[ColumnId], input: usize| columns.get(input).map_or(0, |column| column * length);
            let starts = entries.iter().sorted_by_key(|&(_, entry)| entry);
            let starts =
                starts.flat_map(|(columns, _)| (0..4).map(|input| start(columns, input))).collect_vec();
            let kernel = ScanKernel {
                class: Class { lanes, inputs, masked: false },
                shape: Shape::SOFTWARE,
                formulas,
            };
            let entry = if design == Design::Plain { "plain" } else { "per_entry" };
            let pipeline = gpu.pipeline(&shader(&kernel, threads, stretch)?, entry)?;
            dispatches.push(Dispatch { pipeline, entries: gpu.upload(bytemuck::cast_slice(&starts))?, live });
        }
        let columns = gpu.upload(bytemuck::cast_slice(&words))?;
        Ok(Self { gpu: gpu.clone(), columns, dispatches, stretches: length / stretch, candidates })
    }

    /// Whether each candidate holds.
    pub fn answers(&self) -> Result<Vec<bool>> {
        let mut recording = Recording::default();
        for Dispatch { pipeline, entries, live } in &self.dispatches {
            let (count, live) = (live.len() as u32, self.gpu.upload(bytemuck::cast_slice(live))?);
            let buffers =
                [("quads", &self.columns), ("values", &self.columns), ("entries", entries), ("live", &live)];
            recording.dispatch(pipeline, &buffers, [count, self.stretches, 1]);
            recording.read(&live, 0..live.size());
        }
        let live = self.gpu.submit(recording)?.wait()?;
        Ok(self
            .candidates
            .iter()
            .map(|&(dispatch, entry, template)| live[dispatch][entry] >> template & 1 == 1)
            .collect())
    }
}

/// The columns end to end: a word for each value, or else as packed bits.
fn words(table: &Table, packed: bool) -> Result<Vec<u32>> {
    let mut words = Vec::new();
    for chunk in (0..table.kinds.len()).flat_map(|column| table.chunks(column as ColumnId)) {
        let column = chunk.load()?;
        if packed {
            words.extend(bytemuck::cast_slice::<_, u32>(column.values().bytes()));
        } else {
            let value = |at| column.value(at, Kind::Integer).map_or(0, |value| value.to_real() as i64 as u32);
            words.extend((0..column.len()).map(value));
        }
    }
    Ok(words)
}

fn shader(kernel: &ScanKernel, threads: u32, stretch: u32) -> Result<Shader> {
    let inputs = kernel.class.inputs;
    let operands = (0..inputs).map(|input| format!("Operand(operands[{input}])")).join(", ");
    let test = |template: usize| {
        format!(
            "    if (live & {bit}u) != 0u {{
        let at = tested & ~formula_{template}({operands}, 0u);
        failing |= select(0u, {bit}u, (at.x | at.y | at.z | at.w) != 0u);
    }}\n",
            bit = 1 << template
        )
    };
    let source = format!(
        "{COLUMNS}{}{}
const THREADS = {threads}u;
const LOADS = {}u;
const STRETCH = {stretch}u;
const INPUTS = {inputs}u;

fn false_templates(live: u32, operands: array<vec4u, 3>, tested: vec4u) -> u32 {{
    var failing = 0u;
{}    return failing;
}}",
        include_str!("rival.wgsl"),
        mangrove::unstable::wgsl::formulas_source(&kernel.formulas),
        (stretch / threads).min(16),
        (0..kernel.formulas.len()).map(test).join(""),
    );
    Shader::new("rival", source)
}
