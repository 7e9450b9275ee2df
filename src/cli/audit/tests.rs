//! The audit on the kernels that ship.

use super::*;
use crate::audit::{Action, Buffers};
use crate::gpu::{Gpu, Recording};

/// Those of every pack, and of formulas that bring in more of the kernels' arithmetic.
fn specimens() -> Vec<Specimen> {
    let formulas = ["nVar0 / nVar1 == nVar2 % 7", "popcount(nVar0 << 3) <= abs(nVar1 >> 2)"];
    let packs = template::PACKS.map(|(name, _)| name);
    shipped(&packs.into_iter().chain(formulas).map(String::from).collect_vec()).unwrap()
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

#[track_caller]
fn assert_runs_alike(gpu: &Gpu, specimen: &Specimen, subgroup: u32) {
    let Specimen { name, shader, launch } = specimen;
    let mut both = [report(name, &shader.source, launch, subgroup as usize).buffers, run_on(gpu, specimen)];
    assert_ne!(both[0], launch.buffers, "{name} wrote nothing");
    for (variable, binding) in shader.bindings(&launch.entry).unwrap() {
        // Threads append to it in any order.
        if ["worklist", "survivors"].contains(&variable.as_str()) {
            both.iter_mut().for_each(|buffers| buffers.get_mut(&(0, binding)).unwrap().sort());
        }
        let [ours, theirs] = both.each_ref().map(|buffers| &buffers[&(0, binding)]);
        let difference = ours.iter().zip_eq(theirs).enumerate().find(|(_, (ours, theirs))| ours != theirs);
        assert_eq!(difference, None, "`{variable}` of {name}");
    }
}

#[test]
fn the_interpreter_runs_the_same_program_as_the_adapter() {
    let gpu = Gpu::open(None).unwrap();
    let (subgroup, _) = gpu.adapter().subgroups.unwrap_or((32, 32));
    let can_run =
        |specimen: &&Specimen| gpu.has_subgroups() || !specimen.shader.source.contains("subgroupAny(");
    specimens().iter().filter(can_run).for_each(|specimen| assert_runs_alike(&gpu, specimen, subgroup));
}

#[test]
fn so_it_does_for_what_no_shipped_kernel_uses() {
    const PLAIN: &str = "bitcast<u32>(i / (j >> 20u)); bitcast<u32>(abs(i) % 1000);
        bitcast<u32>(clamp(i, -99999, 5) * sign(j)); extractBits(a, t % 16u, 9u);
        bitcast<u32>(extractBits(i, t % 16u, 9u)); insertBits(a, b, t % 16u, 11u); reverseBits(a);
        firstLeadingBit(a >> (t % 32u)); bitcast<u32>(firstLeadingBit(i >> (t % 32u)));
        countTrailingZeros(a << (t % 32u)); pack4xU8(unpack4xU8(a).wzyx); dot4U8Packed(a, b);
        dot(vec2(a, b), vec2(3u, t)); u32(i < j) + 2u * u32(x >= 0.25);
        bitcast<u32>(i32(floor(x) + 3.0 * ceil(x) + 9.0 * round(x) + 27.0 * trunc(x) + 8.0 * fract(x)));
        bitcast<u32>(ldexp(abs(x), 3) + fma(x, 2.0, step(0.0, x)) + saturate(x));
        choose(a % 5u); TABLE[t % 3u]; pairs[63u - t].flags.y; u32(pairs[t ^ 1u].odd);
        id.x + 100u * id.y + 10000u * id.z";
    const SHARED: &str = "subgroupAdd(a); subgroupExclusiveAdd(a); subgroupInclusiveMul(a | 1u);
        subgroupXor(a); bitcast<u32>(subgroupMin(i)); subgroupMax(a); u32(subgroupAll(a > 1000000000u));
        subgroupBallot(i < 0).x; subgroupBroadcastFirst(a); subgroupBroadcast(a, 2u);
        subgroupShuffle(a, b % 4u); subgroupShuffleXor(a, 1u)";
    let gpu = Gpu::open(None).unwrap();
    // Only a software adapter is sure to number its lanes as the interpreter does.
    let lanes = gpu.adapter().subgroups.filter(|(least, most)| least == most && gpu.is_software());
    let expressions = PLAIN.split(';').chain(SHARED.split(';').filter(|_| lanes.is_some())).collect_vec();
    let stores = expressions
        .iter()
        .enumerate()
        .map(|(row, value)| format!("output[{row}][group.z * 64u + t] = {value};"));
    let wgsl = format!("{EXERCISE}{}}}", stores.format("\n"));
    let mut rng = fastrand::Rng::with_seed(1);
    let input = (0..128).map(|_| rng.u32(..)).collect_vec();
    let buffers = [("input", &input[..]), ("output", &vec![0; 128 * expressions.len()])];
    let shader = crate::wgsl::Shader::new("exercise", wgsl).unwrap();
    let mut specimen = Specimen::new("exercise".into(), shader, "main", [1, 1], &buffers).unwrap();
    specimen.launch.workgroups = [1, 1, 2];
    assert_runs_alike(&gpu, &specimen, lanes.map_or(32, |(lanes, _)| lanes));
}

/// A kernel that lacks its stores and its last brace.
const EXERCISE: &str = "
    @group(0) @binding(0) var<storage, read> input: array<vec2u>;
    @group(0) @binding(1) var<storage, read_write> output: array<array<u32, 128>>;
    struct Pair { odd: bool, flags: vec3u }
    var<workgroup> pairs: array<Pair, 64>;
    const TABLE = array(7u, 11u, 13u);
    fn choose(which: u32) -> u32 {
        var sum = 0u;
        for (var lap = 0u; lap < 4u; lap++) {
            switch which + lap {
                case 0u, 5u: { continue; }
                case 1u: { if lap == 0u { break; } sum += 100u; }
                case 7u: { return sum + 1000u; }
                default: { sum += 10u; }
            }
            sum++;
        }
        return sum;
    }
    @compute @workgroup_size(16, 2, 2)
    fn main(
        @builtin(local_invocation_index) t: u32,
        @builtin(global_invocation_id) id: vec3u,
        @builtin(workgroup_id) group: vec3u,
    ) {
        let a = input[t].x;
        let b = input[t].y;
        let i = bitcast<i32>(a);
        let j = bitcast<i32>(b);
        let x = f32(i >> 24u) / 8.0;
        pairs[t] = Pair(a % 2u == 1u, vec3(a, b, t));
        workgroupBarrier();
";

#[test]
fn shipped_kernels_have_no_fault_and_little_waste() {
    for (Specimen { name, shader, launch }, subgroup) in specimens().iter().cartesian_product([32, 64]) {
        let report = report(name, &shader.source, launch, subgroup);
        assert!(report.faults.is_empty() && report.warnings.is_empty(), "{name}: {report:?}");
        assert!(report.bank_ways() <= 2, "{name}");
        for cost in report.costs.iter().filter(|cost| cost.action == Action::Load) {
            // These two look up single values, at instants that each thread picks for itself.
            if name.starts_with("sieve") || name == "queries" {
                continue;
            }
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
