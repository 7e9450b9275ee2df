//! Finds the faults and costs of a kernel that a software adapter hides.
//!
//! [`uniformity`] finds divergent barriers without running anything. The [`machine`] runs a kernel in
//! lockstep and shows each access to two observers, [`hazards`] and [`cost`].

mod cost;
mod expression;
mod fault;
mod hazards;
mod launch;
mod layout;
mod machine;
mod mark;
mod memory;
mod observer;
mod scalar;
mod source;
mod statement;
mod subgroup;
mod support;
#[cfg(test)]
mod tests;
mod uniformity;

use naga::{Module, Span};

pub use cost::Cost;
pub use fault::{Fault, FaultKind};
pub use launch::{Buffers, Launch, Options, Specimen};
pub use observer::{Action, Space};
pub use source::Source;

use crate::error::{Result, bail};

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
    let outcome = statement::run(source, entry, launch, options, &mut [&mut hazards, &mut costs])?;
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
