use std::sync::Arc;

use fastrand::Rng;

use super::*;
use crate::audit::{self, Action, Source, Space};
use crate::candidate::Candidate;
use crate::engine::Reference;
use crate::gpu::{Limits, Options};
use crate::template::{self, Program};
use crate::testing;
use crate::trace::{Column, Store};
use crate::value::{Int, Kind, Value};
use crate::wgsl::{Keep, Shader, Shape, Target};

const PLENTY: u64 = 1 << 30;

fn engine(options: Options, budget: u64, shape: Shape) -> GpuEngine {
    let gpu = Gpu::open_with(None, options).unwrap();
    let shape = Shape { subgroups: shape.subgroups && gpu.has_subgroups(), ..shape };
    GpuEngine::with_shapes(gpu, budget, Shapes::all(shape)).unwrap()
}

fn pack(name: &str) -> Vec<Arc<Program>> {
    template::programs(&[name.to_owned()]).unwrap().into_iter().map(|(_, program)| program).collect()
}

#[test]
fn random_programs_agree_with_the_reference() {
    let seeds = std::env::var("SEEDS").map_or(0..2, |s| {
        let (a, b) = s.split_once('-').unwrap();
        a.parse().unwrap()..b.parse().unwrap()
    });
    for seed in seeds {
        let mut engine =
            engine(Options::default(), PLENTY, [Shape::HARDWARE, Shape::SOFTWARE][seed as usize % 2]);
        let rng = &mut Rng::with_seed(seed);
        let len = testing::length(rng);
        let table = testing::table(rng, len);
        let batches = testing::batches(rng, &table, 20);
        testing::assert_agrees(&mut engine, &table, &batches);
    }
}

#[test]
fn the_audit_finds_no_fault_and_no_waste() {
    for audit::Specimen { name, shader, launch } in specimens(&pack("paper")).unwrap() {
        let source = Source::parse(&name, &shader.source).unwrap();
        for subgroup in [32, 64] {
            let report = audit::audit(&source, &launch, audit::Options { subgroup, function: None }).unwrap();
            let faults = report.faults.iter().map(|fault| source.show_fault(fault)).join("\n");
            assert!(faults.is_empty(), "{faults}");
            assert_eq!(report.costs.iter().any(|cost| cost.variable == "page"), name != "compact");
            for cost in report.costs {
                assert!(cost.variable != "page" || cost.sector_ratio() <= 1.1, "{name}: {cost:?}");
                assert!(cost.bank_ways <= 2, "{name}: {cost:?}");
            }
        }
    }
}
