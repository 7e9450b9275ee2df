//! Small kernels with known answers.

use super::*;

const PRELUDE: &str = "@group(0) @binding(0) var<storage, read> input: array<u32>; \
    @group(0) @binding(1) var<storage, read_write> output: array<u32>; \
    var<workgroup> tile: array<u32, 1056>; var<workgroup> flag: atomic<u32>;";

/// A kernel of 64 threads, numbered `t`, whose first line holds everything but the body.
fn kernel(items: &str, body: &str) -> Source {
    let main = "@compute @workgroup_size(64) \
        fn main(@builtin(local_invocation_index) t: u32, @builtin(workgroup_id) group: vec3u)";
    Source::parse("test.wgsl", &format!("{PRELUDE} {items} {main} {{\n{body}\n}}")).unwrap()
}

fn try_run(source: &Source, workgroups: u32, function: Option<&str>) -> Result<Report> {
    let launch = Launch { workgroups: [workgroups, 1, 1], ..Launch::zeroed("main") };
    audit(source, &launch, Options { subgroup: 32, function })
}

fn run(body: &str) -> Report {
    try_run(&kernel("", body), 1, None).unwrap()
}

/// Each fault's kind, and its line in the body.
fn faults_with(items: &str, body: &str, workgroups: u32) -> Vec<(FaultKind, usize)> {
    let source = kernel(items, body);
    let faults = try_run(&source, workgroups, None).unwrap().faults;
    faults.iter().map(|fault| (fault.kind, source.line(fault.place.span) - 1)).collect()
}

fn faults(body: &str) -> Vec<(FaultKind, usize)> {
    faults_with("", body, 1)
}

fn cost(body: &str, variable: &str, action: Action) -> Cost {
    run(body).costs.into_iter().find(|cost| cost.variable == variable && cost.action == action).unwrap()
}

fn refusal(items: &str, body: &str) -> String {
    try_run(&kernel(items, body), 1, None).unwrap_err().to_string()
}

#[test]
fn strides_cost_sectors_and_banks() {
    for (stride, sectors, ways) in [(0, 2, 1), (1, 8, 1), (2, 16, 2), (32, 64, 32)] {
        let load = cost(&format!("output[t] = input[t * {stride}];"), "input", Action::Load);
        assert_eq!((load.sectors, load.fewest_sectors), (sectors, sectors.min(8)), "stride {stride}");
        assert!(load.exact);
        let shared = cost(&format!("output[t] = tile[t % 32 * {stride}];"), "tile", Action::Load);
        assert_eq!(shared.bank_ways, ways, "stride {stride}");
    }
    assert_eq!(cost("output[t] = input[t + 1];", "input", Action::Load).sectors, 10);
}

#[test]
fn neighbouring_vectors_do_not_conflict() {
    let source =
        kernel("var<workgroup> wide: array<vec4u, 256>;", "wide[t] = vec4(t);\nlet far = wide[t * 4];");
    let ways: Vec<_> = try_run(&source, 1, None).unwrap().costs.iter().map(|cost| cost.bank_ways).collect();
    assert_eq!(ways, [1, 4]);
}

#[test]
fn padding_cures_a_transpose() {
    let transpose = |pitch: u32| {
        format!(
            "for (var y = t / 32; y < 32; y += 2) {{ tile[y * {pitch} + t % 32] = y * 32 + t % 32; }}
             workgroupBarrier();
             for (var y = t / 32; y < 32; y += 2) {{ output[y * 32 + t % 32] = tile[t % 32 * {pitch} + y]; }}"
        )
    };
    for (pitch, ways) in [(32, 32), (33, 1)] {
        assert_eq!(cost(&transpose(pitch), "tile", Action::Load).bank_ways, ways);
        let report = run(&transpose(pitch));
        assert!(report.faults.is_empty());
        assert_eq!((report.barriers.len(), report.phases), (1, 2));
        assert!((0..1024).all(|at| report.buffers[&(0, 1)][at] as usize == at % 32 * 32 + at / 32));
    }
    assert_eq!(faults(&transpose(33).replace("workgroupBarrier();", "")), [(FaultKind::Race, 3)]);
}

#[test]
fn a_triangular_loop_idles_half_its_lanes() {
    let load = cost("if t < 32 { for (var x = 0u; x <= t; x++) {\n_ = input[x];\n} }", "input", Action::Load);
    assert_eq!((load.accesses, load.idle_lanes, load.exact), ((32 * 32 + 32) / 2, (32 * 32 - 32) / 2, true));
}

#[test]
fn loaded_data_makes_a_count_inexact() {
    for (body, exact) in [
        ("let a = input[t];\noutput[t] = a;", true),
        ("let a = input[t];\noutput[t + a] = 1;", false),
        ("if input[0] == 0 {\noutput[t] = 1;\n}", false),
        ("if input[0] == 1 { return; }\noutput[t] = 1;", false),
        ("var at = t; if input[0] == 1 { at *= 2; }\noutput[at] = 1;", false),
        ("var at = input[t]; at = t;\noutput[at] = 1;", true),
        ("if t < arrayLength(&input) {\noutput[t] = 1;\n}", false),
    ] {
        assert_eq!(cost(body, "output", Action::Store).exact, exact, "{body}");
    }
}

#[test]
fn barriers_need_uniform_control() {
    let items = "fn wait() { workgroupBarrier(); } fn same(a: u32) -> u32 { return a; } \
        fn put(to: ptr<function, u32>, a: u32) { *to = a; } var<private> mine: u32; \
        fn sign_of(a: u32) -> u32 { if a > 0 { return 1; } return 0; }";
    let divergent = [
        "if t < 8 { wait(); }",
        "if t < 8 { return; } wait();",
        "for (var i = 0u; i < 4; i++) { if subgroupAny(input[t] != 0) { break; } wait(); }",
        "for (var i = 0u; i < 4; i++) { wait(); if t == i { break; } }",
        "for (var i = 0u; i < 4; i++) { if t == i { continue; } wait(); }",
        "var i = 0u; loop { wait(); continuing { i++; break if i > t; } }",
        "var i = 0u; while i < t { i++; } if i == 3 { wait(); }",
        "var a = 0u; var b = 0u; for (var i = 0; i < 4; i++) { if a == 0 { wait(); } a = b; b = t; }",
        "switch t { case 1: { wait(); } default: {} }",
        "if same(t) == 0 { wait(); }",
        "if sign_of(t) == 0 { wait(); }",
        "var a = 0u; put(&a, t); if a == 0 { wait(); }",
        "var a = vec2(t); a.x = 0; if a.y == 0 { wait(); }",
        "mine = t; if mine == 0 { wait(); }",
        "mine = 4; for (var i = 0u; i < mine; i++) { wait(); }",
        "if atomicLoad(&flag) == 0 { wait(); }",
        "if output[0] == 0 { storageBarrier(); }",
        "if t == 0 { _ = workgroupUniformLoad(&tile[0]); }",
        "if t == 0 { subgroupBarrier(); }",
    ];
    let uniform = [
        "if group.x == 0 && input[0] == 0 { wait(); }",
        "if t < 8 { output[t] = 1; } wait();",
        "for (var i = 0u; i < t; i++) { if i == 3 { break; } } wait();",
        "for (var i = 0u; i < 4; i++) { if workgroupUniformLoad(&tile[0]) != 0 { break; } wait(); }",
        "switch t { case 1: { break; } default: {} } wait();",
        "output[t] = same(t); if same(1) == 1 { wait(); }",
        "output[t] = sign_of(t); wait();",
        "var a = t; put(&a, 1); if a == 1 { wait(); }",
        "if subgroupAny(t == 0) { subgroupBarrier(); }",
    ];
    for (bodies, expected) in [(&divergent[..], &[FaultKind::DivergentBarrier][..]), (&uniform, &[])] {
        for body in bodies {
            let kinds: Vec<_> = faults_with(items, body, 1).into_iter().map(|(kind, _)| kind).collect();
            assert_eq!(kinds, expected, "{body}");
            assert_eq!(
                check_barriers(&kernel(items, body).module, &" ".repeat(2000)).is_ok(),
                expected.is_empty()
            );
        }
    }
}

#[test]
fn races_are_found_within_a_phase() {
    let race = |line| vec![(FaultKind::Race, line)];
    for (body, expected) in [
        ("tile[0] = t;", race(1)),
        ("tile[t] = t;\noutput[t] = tile[t ^ 1];", race(2)),
        ("output[t] = tile[t ^ 1];\ntile[t] = t;", race(2)),
        ("let a = tile[0];\nif t == 63 { tile[0] = a; }", race(2)),
        ("tile[t] = t; tile[t] += 1;", vec![]),
        ("tile[t] = t; workgroupBarrier(); output[t] = tile[t ^ 1];", vec![]),
        ("tile[t] = t; storageBarrier(); output[t] = tile[t ^ 1];", race(1)),
        ("output[t] = t; workgroupBarrier(); tile[t] = output[t ^ 1];", race(1)),
        ("output[t] = t; storageBarrier(); tile[t] = output[t ^ 1];", vec![]),
        ("tile[t] = t; subgroupBarrier(); output[t] = tile[t ^ 1];", vec![]),
        ("tile[t] = t; subgroupBarrier(); output[t] = tile[t ^ 32];", race(1)),
        ("let a = tile[0]; subgroupBarrier(); if t == 63 { tile[0] = a; }", race(1)),
        ("atomicAdd(&flag, 1); output[t] = atomicLoad(&flag);", vec![]),
    ] {
        assert_eq!(faults(body), expected, "{body}");
    }
    assert_eq!(faults_with("", "output[t] = 1;", 2), race(1));
    assert_eq!(
        faults_with("", "let a = output[t]; storageBarrier(); if group.x == 1 { output[t] = a; }", 2),
        race(1)
    );
    assert_eq!(faults_with("", "tile[t ^ group.x] = 1; output[group.x * 64 + t] = 1;", 2), []);
}

#[test]
fn atomics_that_chance_orders_get_a_warning() {
    for (body, warnings) in [
        ("atomicAdd(&flag, 1); output[t] = atomicLoad(&flag);", 1),
        ("if t == 0 { atomicStore(&flag, 0); } atomicOr(&flag, t);", 1),
        ("atomicAdd(&flag, 1); workgroupBarrier(); output[t] = atomicLoad(&flag);", 0),
        ("atomicAdd(&flag, 1); atomicMax(&flag, t);", 0),
        ("while atomicLoad(&flag) == 0 { atomicStore(&flag, 1); }", 0),
    ] {
        assert_eq!((run(body).warnings.len(), run(body).faults.len()), (warnings, 0), "{body}");
    }
}

#[test]
fn indices_are_checked_at_each_level() {
    for body in [
        "tile[t * 17] = 1;",
        "output[t] = input[t - 1];",
        "output[t] = input[arrayLength(&input)];",
        "var own: array<array<u32, 2>, 64>; own[0][t % 3] = 1;",
        "let own = vec2(t, 1); output[t] = own[t];",
    ] {
        assert_eq!(faults(body), [(FaultKind::OutOfBounds, 1)], "{body}");
    }
    assert_eq!(faults("let far = &tile[t * 17]; if t * 17 < 1056 { *far = 1; }"), []);
    assert_eq!(faults("if t > 0 && input[t - 1] == 0 { output[t] = 1; }"), []);
}

#[test]
fn observation_can_be_limited_to_a_function_and_its_callees() {
    let items = "fn inner() { tile[0] = 1; } fn outer(t: u32) { output[t] = 1; inner(); }";
    let source = kernel(items, "tile[1] = input[t]; outer(t); if t == 0 { storageBarrier(); }");
    let seen = |function| {
        let report = try_run(&source, 1, function).unwrap();
        (report.faults.len(), report.costs.len())
    };
    assert_eq!([seen(None), seen(Some("outer")), seen(Some("inner"))], [(3, 4), (1, 2), (1, 1)]);
}

#[test]
fn what_is_not_covered_is_refused_by_name() {
    assert!(refusal("", "var m: mat2x2f; output[t] = u32(m[0].x);").contains("matrix"));
    assert!(refusal("@group(0) @binding(2) var image: texture_2d<f32>;", "").contains("texture"));
    assert!(refusal("", "output[t] = u32(u64(t) >> 1);").contains("`u64`"));
    assert!(
        refusal("", "if t > 99 { output[t] = u32(atan(f32(t))); }")
            .contains("test.wgsl:2: the audit does not cover the built-in function `atan`")
    );
}

#[test]
fn endless_and_huge_kernels_are_errors() {
    assert!(refusal("", "loop { if input[t] == 1 { break; } }").contains("may never end"));
    assert!(refusal("var<workgroup> huge: array<u32, 100000000>;", "huge[t] = 1;").contains("too large"));
    assert!(refusal("", "var huge: array<u32, 1000000>; huge[t] = 1;").contains("too large"));
    let nested = format!("var deep: {}u32{};", "array<".repeat(16), ", 1>".repeat(16));
    assert!(refusal("", &nested).contains("types that nest"));
    let chain = |calls: usize, length: usize| {
        let links =
            (0..length).map(|at| format!("fn f{at}() {{ {} }}", format!("f{}();", at + 1).repeat(calls)));
        format!("{} fn f{length}() {{}}", links.collect::<String>())
    };
    assert!(refusal(&chain(2, 60), "f0();").contains("too large"));
    assert!(refusal(&chain(1, 300), "f0();").contains("nest"));
}
