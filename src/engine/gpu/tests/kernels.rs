//! The kernels themselves: their translations, their audit, and their proof that they finished.

use std::process::Command;

use super::*;
use crate::audit::{self, Specimen};
use crate::gpu::Recording;
use crate::logic::Gates;
use crate::netlist::Graph;
use crate::netlist::tape::Tape;
use crate::wgsl::{Shader, SimulationKernels, Target};

fn programs(sources: &[&str]) -> Vec<Arc<Program>> {
    let named = crate::template::programs(&sources.iter().map(ToString::to_string).collect_vec()).unwrap();
    named.into_iter().map(|(_, program)| program).collect()
}

/// The engine's kernels for these templates, the tokenizer, and those of a design with each kind of statement.
fn shaders(templates: &[&str]) -> Vec<(String, Shader)> {
    let mut graph = Graph::default();
    let [coin, row] = [graph.input(), graph.input()];
    let free = graph.latch(None);
    let set = graph.latch(Some(true));
    let both = graph.and(coin, !row);
    let differ = graph.xor(free, set);
    let chosen = graph.select(set, both, differ);
    graph.drive(set, chosen);
    let tape = Tape::new(&graph, &[!chosen], &[row]);
    let design = SimulationKernels::new(&tape, 1, 100);

    let tokenizer = crate::read::gpu::specimens().unwrap().pop();
    let fixed = specimens(&programs(templates)).unwrap().into_iter().chain(tokenizer);
    let simulation = [design.start(), design.part(0)].map(|shader| ("simulation".into(), shader.unwrap()));
    fixed.map(|Specimen { name, shader, .. }| (name, shader)).chain(simulation).collect()
}

#[test]
fn every_kernel_translates_to_valid_spirv_msl_and_hlsl() {
    let templates = ["paper", "hardware", "software", "pow(nVar0, nVar1) < sqrt(nVar0) / log(exp(nVar1))"];
    let file = tempfile::NamedTempFile::new().unwrap();
    for (name, shader) in shaders(&templates) {
        audit::check_barriers(&shader.module, &shader.source).unwrap();
        let text = |target| String::from_utf8(shader.translate(target).unwrap()).unwrap();
        assert!(
            text(Target::Msl).contains("[[buffer(") && text(Target::Hlsl).contains("[numthreads("),
            "{name}"
        );
        std::fs::write(file.path(), shader.translate(Target::Spirv).unwrap()).unwrap();
        match Command::new("spirv-val").args(["--target-env", "vulkan1.1"]).arg(file.path()).output() {
            Ok(run) => assert!(run.status.success(), "{name}: {}", String::from_utf8_lossy(&run.stderr)),
            Err(cause) => assert_ne!(std::env::consts::OS, "linux", "install spirv-tools: {cause}"),
        }
    }
}

#[test]
#[ignore = "needs `npm ci --prefix tests/browser`"]
fn tint_accepts_every_kernel() {
    let folder = tempfile::tempdir().unwrap();
    let mut tint = Command::new("node");
    tint.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/browser/tint.js"));
    for (number, (_, shader)) in shaders(&["paper", "hardware", "software"]).into_iter().enumerate() {
        let path = folder.path().join(format!("{number}.wgsl"));
        std::fs::write(&path, shader.translate(Target::Wgsl).unwrap()).unwrap();
        tint.arg(path);
    }
    let run = tint.output().unwrap();
    assert!(run.status.success(), "{}", String::from_utf8_lossy(&run.stderr));
}

/// The engine never gives a workgroup so much. Mesa 22.3 leaves the loop early.
#[test]
fn a_kernel_that_is_cut_short_does_not_claim_its_instants() {
    const INSTANTS: u32 = 8 * 128 * 70_000;
    let gpu = Gpu::open(None).unwrap();
    let shape = Shape { keep: Keep::Thread, threads: 8, ..Shape::SOFTWARE };
    let kernel = &Setting { shape, wide: false, unknowns: false }.kernels(&programs(&["!bVar0"]))[0];
    let mut page = vec![0; INSTANTS as usize / 32];
    page[INSTANTS as usize / 32 - 1] = 1;
    let contents: [(&str, &[u32]); _] = [
        ("tallies", &[1, 0]),
        ("page", &page),
        ("places", &[INSTANTS, 1, 0, 0, 0, 0, 0, 0]),
        ("this_round", &[0, 1, 0, INSTANTS, INSTANTS, INSTANTS, 1, 2, 1, 2]),
        ("grid", &[1, 1, 1, INSTANTS]),
        ("worklist", &[0]),
        ("bundles", &[0, 1, 0]),
        ("entries", &[1]),
        ("failures", &[0, 0]),
    ];
    let buffers = contents.map(|(name, words)| (name, gpu.upload(bytemuck::cast_slice(words)).unwrap()));
    let (mut recording, pipeline) =
        (Recording::default(), gpu.pipeline(&kernel.shader(false).unwrap(), "main").unwrap());
    recording.dispatch(&pipeline, &buffers.each_ref().map(|(name, buffer)| (*name, buffer)), [1; 3]);
    recording.read(&buffers[0].1, 0..8);
    let tally = gpu.submit(recording).unwrap().wait().unwrap().concat();
    assert!(
        tally[0] == 0 || tally[1] < INSTANTS,
        "the counterexample was missed, yet all instants were claimed"
    );
}
