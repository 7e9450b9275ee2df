//! `devices`, `shader`, `doctor` and `tune`, and mining on a GPU that fails.

mod common;

use common::{Run, Sandbox};
use serde_json::{Value, json};

const TRACE: &str = "a,b,c\n1,2,3\n2,3,5\n4,4,8\n";
const MINE: [&str; 11] =
    ["mine", "t.csv", "-t", "paper", "--keep", "all", "--engine", "gpu", "--no-inference", "-o", "out.txt"];

/// No adapter of this back end is compiled in.
const NO_ADAPTER: (&str, &str) = ("WGPU_BACKEND", "gl");

fn run_with(sandbox: &Sandbox, (name, value): (&str, &str), args: &[&str]) -> Run {
    sandbox.command().env(name, value).args(args).output().unwrap().into()
}

#[test]
fn devices_lists_adapters_and_auto_picks_none_that_is_not_measured() {
    let sandbox = Sandbox::new();
    let run = sandbox.run(&["devices", "--format", "json"]).exits(0);
    assert_eq!(run.stderr, "");
    let (report, text) = (run.json(), sandbox.run(&["devices"]).text());
    let best = &report["adapters"][0];
    assert!(text.starts_with(best["name"].as_str().unwrap()), "{text}");
    assert_eq!(report["auto"]["engine"], "cpu");

    let none = run_with(&sandbox, NO_ADAPTER, &["devices"]).text();
    assert!(none.contains("No GPU adapter") && none.contains("picks cpu"), "{none}");
}

#[test]
fn shader_prints_one_module_in_each_language() {
    let sandbox = Sandbox::new();
    let print =
        |target| run_with(&sandbox, NO_ADAPTER, &["shader", "-t", "paper", "--target", target]).text();
    for (target, mark) in [("wgsl", "@compute"), ("msl", "kernel void"), ("hlsl", "[numthreads(")] {
        assert!(print(target).matches(mark).count() > 1, "{target}");
    }
    sandbox.run(&["shader", "-t", "paper", "--target", "spirv", "-o", "k.spv"]).exits(0);
    assert_eq!(std::fs::read(sandbox.path("k.spv")).unwrap()[..4], 0x0723_0203u32.to_le_bytes());

    let formula = ["shader", "-t", "`secret name` && bVar0"];
    let source = sandbox.run(&formula).text();
    assert!(source.contains("subgroupAny") && !source.contains("secret"));
    assert!(!sandbox.run(&[&formula[..], &["--no-subgroups"]].concat()).text().contains("subgroupAny"));
    sandbox.run(&["shader", "-t", "nVar0 +"]).refuses("nVar0 +");
}

#[test]
fn doctor_passes_a_sound_adapter_and_fails_a_wrong_kernel() {
    let sandbox = Sandbox::new();
    let report = sandbox.run(&["doctor"]).text();
    assert!(report.contains("ok      a lone counterexample after 20 million instants"), "{report}");
    assert!(report.contains("ok      random tests of a circuit"), "{report}");
    assert!(report.contains("checks passed") && !report.contains("FAILED"), "{report}");

    let report = run_with(&sandbox, ("MANGROVE_GPU", "wrong-kernel"), &["doctor"]).exits(1).stdout;
    assert!(report.contains("FAILED  packed booleans") && report.contains("FAILED  64-bit"), "{report}");
    assert!(report.contains("FAILED  random tests of a circuit"), "{report}");
}

#[test]
fn tune_stores_shapes_that_mine_uses_unless_they_are_damaged() {
    let sandbox = Sandbox::new();
    sandbox.write("t.csv", TRACE);
    let table = sandbox.run(&["tune"]).text();
    assert!(table.matches("  best\n").count() == 2 && table.contains("All shapes agree"), "{table}");

    let mine = || (sandbox.run(&[&MINE[..], &["-v"]].concat()).exits(0).stderr, sandbox.read("out.txt"));
    let (log, tuned) = mine();
    assert!(log.contains("tuned kernel shapes"), "{log}");
    let stored = sandbox.read("cache/tuning.json");
    let mut released: Value = serde_json::from_str(&stored).unwrap();
    released.as_object_mut().unwrap().remove("crossovers").unwrap();
    sandbox.write("cache/tuning.json", released.to_string());
    assert!(mine().0.contains("tuned kernel shapes"));
    auto_follows_the_crossover_and_outlives_a_fault(&sandbox, &stored);

    for damaged in [&stored[..stored.len() / 2], &stored.replace("\"threads\": ", "\"threads\": 3")] {
        sandbox.write("cache/tuning.json", damaged);
        let (log, untuned) = mine();
        assert!(log.contains("default kernel shapes") && untuned == tuned, "{log}");
    }
}

fn auto_follows_the_crossover_and_outlives_a_fault(sandbox: &Sandbox, tuning: &str) {
    let set_crossover = |engine: u64, parser: u64| {
        let mut tuning: Value = serde_json::from_str(tuning).unwrap();
        let crossovers = tuning["crossovers"].as_object_mut().unwrap();
        crossovers.values_mut().for_each(|own| *own = json!({"engine": engine, "parser": parser}));
        sandbox.write("cache/tuning.json", tuning.to_string());
    };
    sandbox.write("long.csv", TRACE.to_owned() + &"4,4,8\n".repeat(50_000));
    let mine = ["mine", "long.csv", "-t", "paper", "--keep", "all", "--no-inference"];
    let places = || {
        let stats =
            sandbox.run(&[&mine[..], &["--stats", "--format", "json"]].concat()).json()["stats"].take();
        json!([stats["engine"], stats["parser"]])
    };
    set_crossover(1 << 40, 1 << 40);
    assert_eq!(places(), json!(["cpu", "cpu"]));
    let expected = sandbox.run(&mine).text();
    set_crossover(1, 1);
    assert_eq!(places(), json!(["gpu", "gpu"]));
    for fault in ["lost-device", "wrong-kernel"] {
        let run = run_with(sandbox, ("MANGROVE_GPU", fault), &mine).exits(0);
        assert!(run.stderr.contains("warning: the job goes on without the GPU"), "{}", run.stderr);
        assert_eq!(run.stdout, expected);
    }
}

/// Only Vulkan has a cache of pipelines.
#[cfg(target_os = "linux")]
#[test]
fn compiled_kernels_are_kept_on_disk_unless_the_file_is_damaged_or_read_only() {
    let sandbox = Sandbox::new();
    sandbox.write("t.csv", TRACE);
    let mine = || (sandbox.run(&[&MINE[..], &["-v"]].concat()).exits(0).stderr, sandbox.read("out.txt"));
    let (log, expected) = mine();
    assert!(!log.contains("bytes of kernels in"), "{log}");
    let mine = |message: &str| {
        let (log, list) = mine();
        assert!(log.contains(message) && list == expected, "{log}");
    };
    mine("bytes of kernels in");

    let path = std::fs::read_dir(sandbox.path("cache")).unwrap().next().unwrap().unwrap().path();
    let mut damaged = std::fs::read(&path).unwrap();
    *damaged.last_mut().unwrap() ^= 1;
    std::fs::write(&path, &damaged).unwrap();
    mine("it is damaged");
    mine("bytes of kernels in");

    std::fs::write(&path, "cut").unwrap();
    let mut permissions = path.metadata().unwrap().permissions();
    permissions.set_readonly(true);
    std::fs::set_permissions(&path, permissions).unwrap();
    mine("it is damaged");
    assert_eq!(std::fs::read(&path).unwrap(), b"cut");
}

#[test]
fn a_failing_gpu_gives_one_message_and_no_file() {
    let sandbox = Sandbox::new();
    sandbox.write("t.csv", TRACE);
    let faults = [
        (NO_ADAPTER, "no GPU adapter was found"),
        (("MANGROVE_GPU", "lost-device"), "the device was lost"),
        (("MANGROVE_GPU", "wrong-kernel"), "planted candidate"),
        (("MANGROVE_GPU", "faster"), "MANGROVE_GPU holds `faster`"),
    ];
    for (variable, message) in faults {
        run_with(&sandbox, variable, &MINE).refuses(message);
        assert_eq!(std::fs::read_dir(sandbox.path(".")).unwrap().count(), 1, "{message}");
    }
    sandbox.run(&["doctor", "--adapter", "abacus"]).refuses("no GPU adapter matches `abacus`");
}

/// A dump this small would leave all but the scan to the CPU.
#[test]
fn every_family_of_kernels_gives_the_cpus_list() {
    const TEMPLATES: &str = "
        bVar0 == (nVar0 == nVar1)
        bVar0 == (bVar1 && !bVar2)
        bVar0 && !bVar1 |=> stable(bVar2)
        bVar0 |=> nVar0 == wrap(past(nVar1) + 1, width(nVar0))
        bVar0 -> nVar0 == wrap(nVar1 - nVar2, width(nVar0))
        bVar0 -> nVar0 == const0
        nVar0 <= nVar1 + nVar2";
    let sandbox = Sandbox::new();
    sandbox.write("own.tpl", TEMPLATES);
    let dump = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/fifo/pass.vcd");
    let mine = ["mine", dump, "--clock", "auto", "-t", "own.tpl", "-vv"];
    let jobs: [(&[&str], &[&str]); 2] =
        [(&["--keep", "all"], &["sieve"]), (&["-t", "guards"], &["sieve", "failures", "queries", "ranking"])];
    for (flags, kernels) in jobs {
        let on = |engine| [&mine[..], flags, &["--engine", engine]].concat();
        let expected = sandbox.run(&on("cpu")).exits(0).stdout;
        assert!(expected.lines().count() > 20, "{expected}");
        let run = run_with(&sandbox, ("MANGROVE_GPU", "small-work"), &on("gpu")).exits(0);
        assert_eq!(run.stdout, expected);
        assert!(
            kernels.iter().all(|kernel| run.stderr.contains(&format!("compiling {kernel}"))),
            "{}",
            run.stderr
        );
        assert!(!run.stderr.contains("the CPU takes"), "{}", run.stderr);
    }
}

/// A thread of the sieve takes 128 choices for a flag, and these need two. The reals make its lanes wide.
#[test]
fn the_sieve_takes_many_flags_and_reals() {
    let mut rng = fastrand::Rng::with_seed(1);
    let names = (0..140).map(|flag| format!("f{flag},")).collect::<String>() + "a,b,real";
    let row = |_| {
        let flags: Vec<bool> = (0..140).map(|_| rng.u8(..4) == 0).collect();
        let a = rng.i32(-50..50);
        let b = if flags[3] || flags[135] { a + 1 } else { rng.i32(-50..50) };
        let real = f64::from(a) + if flags[130] { 0.5 } else { rng.f64() - 0.5 };
        flags.iter().map(|&flag| format!("{},", u8::from(flag))).collect::<String>()
            + &format!("{a},{b},{real}\n")
    };
    let sandbox = Sandbox::new();
    sandbox.write("t.csv", names + "\n" + &(0..300).map(row).collect::<String>());
    let on = |engine| {
        ["mine", "t.csv", "-t", "bVar0 -> nVar0 < nVar1", "--keep", "all", "-vv", "--engine", engine]
    };
    let expected = sandbox.run(&on("cpu")).exits(0).stdout;
    assert!(
        ["f3 -> a < b", "f135 -> a < b", "f130 -> a < real"].iter().all(|it| expected.contains(it)),
        "{expected}"
    );
    let run = run_with(&sandbox, ("MANGROVE_GPU", "small-work"), &on("gpu")).exits(0);
    assert_eq!(run.stdout, expected);
    assert!(
        run.stderr.contains("compiling sieve") && !run.stderr.contains("the CPU takes"),
        "{}",
        run.stderr
    );
}
