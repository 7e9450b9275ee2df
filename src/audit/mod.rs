//! Finds the faults and costs of a kernel that a software adapter hides.
//!
//! [`uniformity`] finds divergent barriers without running anything. [`machine`] runs a kernel in
//! lockstep and shows each access to two observers, [`hazards`] and [`cost`].

mod cost;
mod expression;
mod hazards;
mod layout;
mod machine;
mod mark;
mod memory;
mod observer;
mod scalar;
mod source;
mod subgroup;
mod support;
#[cfg(test)]
mod tests;
mod uniformity;

use std::collections::BTreeMap;

use naga::{Module, Span};
use serde::Serialize;

pub use cost::Cost;
pub use observer::{Action, Space};
pub use source::Source;

use crate::error::{Result, bail};
use crate::wgsl::Shader;

/// How deep blocks and calls may nest, which bounds the stack.
const MAX_DEPTH: usize = 256;

/// The contents of buffers, by group and binding.
pub type Buffers = BTreeMap<(u32, u32), Vec<u32>>;

/// One dispatch of a kernel.
#[derive(Clone, Debug)]
pub struct Launch {
    pub entry: String,
    pub workgroups: [u32; 3],
    /// A buffer that is not here holds zeros.
    pub buffers: Buffers,
}

impl Launch {
    /// One workgroup, on zeroed buffers.
    pub fn zeroed(entry: &str) -> Self {
        Self { entry: entry.to_owned(), workgroups: [1; 3], buffers: Buffers::new() }
    }
}

/// A kernel that ships, with a small dispatch of it.
pub struct Specimen {
    /// Distinct among those of one list.
    pub name: String,
    pub shader: Shader,
    pub launch: Launch,
}

impl Specimen {
    /// `buffers` go by their names in the WGSL. Those that the entry point does not use are ignored.
    pub fn new(
        name: String,
        shader: Shader,
        entry: &str,
        grid: [u32; 2],
        buffers: &[(&str, &[u32])],
    ) -> Result<Self> {
        let mut launch = Launch { workgroups: [grid[0], grid[1], 1], ..Launch::zeroed(entry) };
        for (wanted, binding) in shader.bindings(entry)? {
            let given = buffers.iter().find(|(name, _)| *name == wanted);
            let mut words = given.map_or_else(Vec::new, |(_, words)| words.to_vec());
            words.resize(words.len().max(1).next_multiple_of(4), 0);
            launch.buffers.insert((0, binding), words);
        }
        Ok(Self { name, shader, launch })
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Options<'a> {
    /// Threads in a subgroup: a power of two, up to 128.
    pub subgroup: usize,
    /// Observe only this function and all that it calls.
    pub function: Option<&'a str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum FaultKind {
    Race,
    DivergentBarrier,
    OutOfBounds,
    /// WGSL allows it, so it is only a warning. It is what a missing barrier between atomics looks like.
    UnorderedAtomic,
}

#[derive(Clone, Debug)]
pub struct Fault {
    pub kind: FaultKind,
    pub message: String,
    pub place: Place,
    /// The other access of a race, or the condition that makes a barrier divergent.
    pub cause: Option<Place>,
}

/// A piece of the source, and what happens there.
#[derive(Clone, Debug)]
pub struct Place {
    pub span: Span,
    pub label: String,
}

#[derive(Clone, Debug)]
pub struct Report {
    pub faults: Vec<Fault>,
    pub warnings: Vec<Fault>,
    pub costs: Vec<Cost>,
    /// The barriers in the source, which split the kernel into phases.
    pub barriers: Vec<Span>,
    /// The most phases that a workgroup went through.
    pub phases: u32,
    /// The buffers after the run.
    pub buffers: Buffers,
}

impl Report {
    /// The sectors that all loads, or all stores and updates, touched over the fewest possible.
    pub fn sector_ratio(&self, of_loads: bool) -> f64 {
        let costs = self.costs.iter().filter(|cost| (cost.action == Action::Load) == of_loads);
        cost::ratio(costs.clone().map(|cost| cost.sectors).sum(), costs.map(|cost| cost.fewest_sectors).sum())
    }

    /// The worst bank conflict, or 1 if there is none.
    pub fn bank_ways(&self) -> u64 {
        self.costs.iter().fold(1, |worst, cost| worst.max(cost.bank_ways))
    }

    /// The share of lanes that were idle at accesses.
    pub fn idle_share(&self) -> f64 {
        let idle: u64 = self.costs.iter().map(|cost| cost.idle_lanes).sum();
        idle as f64 / (idle + self.costs.iter().map(|cost| cost.accesses).sum::<u64>()).max(1) as f64
    }
}

/// Analyses a kernel, and runs it under both observers.
pub fn audit(source: &Source, launch: &Launch, options: Options) -> Result<Report> {
    let entry = source.entry(&launch.entry)?;
    let analysis = uniformity::analyse(&source.module, &source.module.entry_points[entry], options.function)?;
    let mut hazards = hazards::Hazards::new(options.subgroup);
    let mut costs = cost::Costs::new(source, options.subgroup, &analysis.data_dependent);
    let outcome = machine::run(source, entry, launch, options, &mut [&mut hazards, &mut costs])?;
    let costs = costs.finish();
    let mut faults = analysis.faults;
    faults.extend(hazards.finish());
    faults.sort_by_key(|fault| source.line(fault.place.span));
    let warnings = faults.extract_if(.., |fault| fault.kind == FaultKind::UnorderedAtomic).collect();
    Ok(Report {
        faults,
        warnings,
        costs,
        barriers: analysis.barriers,
        phases: outcome.phases,
        buffers: outcome.buffers,
    })
}

/// Fails if some threads of a workgroup could miss a barrier that others wait at.
pub fn check_barriers(module: &Module, text: &str) -> Result<()> {
    for entry in &module.entry_points {
        if let Some(fault) = uniformity::analyse(module, entry, None)?.faults.first() {
            let line = fault.place.span.location(text).line_number;
            bail!("kernel `{}`, line {line}: {}", entry.name, fault.message);
        }
    }
    Ok(())
}
