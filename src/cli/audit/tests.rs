//! The audit on the kernels that ship.

use super::*;
use crate::audit::{Action, Buffers};
use crate::gpu::{Gpu, Recording};

/// Those of the paper's pack, and of formulas that bring in more of the kernels' arithmetic.
fn specimens() -> Vec<Specimen> {
    let formulas = [
        "paper",
        "nVar0 / nVar1 == nVar2 % 7",
        "popcount(nVar0 << 3) <= abs(nVar1 >> 2)",
        "bVar0 |=> stable(nVar0)",
    ];
    shipped(&formulas.map(String::from)).unwrap()
}

fn report(name: &str, wgsl: &str, launch: &Launch, subgroup: usize) -> Report {
    audit::audit(&Source::parse(name, wgsl).unwrap(), launch, Options { subgroup, function: None }).unwrap()
}

fn run_on(gpu: &Gpu, Specimen { shader, launch, .. }: &Specimen) -> Buffers {
    let bindings = shader.bindings(&launch.entry).unwrap();
    let upload = |binding| gpu.upload(bytemuck::cast_slice(&launch.buffers[&(0, binding)])).unwrap();
    let buffers = bindings.iter().map(|(name, binding)| (name.as_str(), upload(*binding))).collect_vec();
    let (mut recording, named) =
        (Recording::default(), buffers.iter().map(|(name, buffer)| (*name, buffer)).collect_vec());
    recording.dispatch(&gpu.pipeline(shader, &launch.entry).unwrap(), &named, launch.workgroups);
    buffers.iter().for_each(|(_, buffer)| _ = recording.read(buffer, 0..buffer.size()));
    bindings
        .iter()
        .map(|&(_, binding)| (0, binding))
        .zip(gpu.submit(recording).unwrap().wait().unwrap())
        .collect()
}

#[test]
fn the_interpreter_runs_the_same_program_as_the_adapter() {
    let gpu = Gpu::open(None).unwrap();
    let (subgroup, _) = gpu.adapter().subgroups.unwrap_or((32, 32));
    for specimen in specimens() {
        let Specimen { name, shader, launch } = &specimen;
        if !gpu.has_subgroups() && shader.source.contains("subgroupAny(") {
            continue;
        }
        let mut both =
            [report(name, &shader.source, launch, subgroup as usize).buffers, run_on(&gpu, &specimen)];
        assert_ne!(both[0], launch.buffers, "{name} wrote nothing");
        for (variable, binding) in shader.bindings(&launch.entry).unwrap() {
            // Threads append to it in any order.
            if name == "compact" && variable == "worklist" {
                both.iter_mut().for_each(|buffers| buffers.get_mut(&(0, binding)).unwrap().sort());
            }
            assert!(both[0][&(0, binding)] == both[1][&(0, binding)], "`{variable}` of {name}");
        }
    }
}

#[test]
fn shipped_kernels_have_no_fault_and_little_waste() {
    for (Specimen { name, shader, launch }, subgroup) in specimens().iter().cartesian_product([32, 64]) {
        let report = report(name, &shader.source, launch, subgroup);
        assert!(report.faults.is_empty() && report.warnings.is_empty(), "{name}: {report:?}");
        assert!(report.bank_ways() <= 2, "{name}");
        for cost in report.costs.iter().filter(|cost| cost.action == Action::Load) {
            // The engine's hot loops load from `page` alone, and the tokenizer is all hot loops.
            let bound = if name.starts_with("tokenizer") {
                1.5
            } else if cost.variable == "page" {
                1.1
            } else {
                continue;
            };
            assert!(cost.sector_ratio() <= bound, "{name}: {cost:?}");
        }
    }
}

/// The kernel's source without each `workgroupBarrier` of its own in turn.
fn without_a_barrier(Specimen { name, shader, launch }: &Specimen) -> Vec<String> {
    let cut = |span: &naga::Span| {
        let (before, rest) = shader.source.split_at(span.to_range()?.start);
        Some([before, rest.strip_prefix("workgroupBarrier();")?].concat())
    };
    report(name, &shader.source, launch, 32).barriers.iter().filter_map(cut).collect()
}

#[test]
fn every_barrier_is_missed_when_it_is_taken_out() {
    // The scan kernels share their barriers, but not every one's input needs them all.
    let families =
        specimens().into_iter().into_group_map_by(|of| of.name.split('-').next().map(String::from));
    let mut barriers = 0;
    for family in families.values() {
        for barrier in 0..without_a_barrier(&family[0]).len() {
            let is_missed = |specimen: &Specimen| {
                let report =
                    report(&specimen.name, &without_a_barrier(specimen)[barrier], &specimen.launch, 32);
                report.faults.len() + report.warnings.len() > 0
            };
            assert!(family.iter().any(is_missed), "barrier {barrier} of {}", family[0].name);
            barriers += 1;
        }
    }
    assert!(barriers >= 10);
}
