//! What users stored with a release, and what they wrote against it, keeps working.

mod common;

use std::fmt::Debug;
use std::path::{Path, PathBuf};

use common::{Run, Sandbox, corpus};
use mangrove::{Error, Invariant, Keep, Options, Processor, Violation};
use serde_json::{Value, json};

fn in_project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

fn expected() -> Value {
    serde_json::from_slice(&std::fs::read(corpus("released").join("expected.json")).unwrap()).unwrap()
}

fn strings(array: &Value) -> impl Iterator<Item = &str> {
    array.as_array().unwrap().iter().map(|item| item.as_str().unwrap())
}

/// The formula, first instant and count of each violation.
fn verdicts(report: &Value) -> Value {
    let violations = report["violations"].as_array().unwrap().iter();
    violations.map(|it| json!([it["formula"], it["instant"], it["count"]])).collect()
}

#[test]
#[cfg_attr(not(corpus), ignore = "needs MANGROVE_CORPUS")]
fn the_corpus_of_released_lists_gives_its_verdicts() {
    let sandbox = Sandbox::new();
    for case in expected()["check"].as_array().unwrap() {
        let mut command = sandbox.command();
        command.current_dir(corpus("released")).args(["check", "--format", "json"]);
        let run = Run::from(command.args(strings(&case["arguments"])).output().unwrap());
        let report = run.exits(case["status"].as_i64().unwrap() as i32).json();
        assert_eq!([&report["held"], &report["untested"]], [&case["held"], &case["untested"]], "{case}");
        assert_eq!(verdicts(&report), case["violations"], "{case}");
    }
}

#[test]
#[cfg_attr(not(corpus), ignore = "needs MANGROVE_CORPUS")]
fn every_released_flag_is_still_there() {
    let sandbox = Sandbox::new();
    for (command, flags) in expected()["flags"].as_object().unwrap() {
        let help = sandbox.run(&[command, "--help"]).text();
        let words: Vec<&str> = help.split([' ', ',', '.', '\n']).collect();
        for flag in strings(flags) {
            assert!(words.contains(&flag), "{command} lacks {flag}");
        }
    }
}

/// `tests/fixtures/released` holds what commit 5040ee5 mined from the FIFO example, and its verdicts.
#[test]
fn released_lists_check_export_and_compare() {
    let sandbox = Sandbox::new();
    let [failing, passing] = ["fail", "pass"].map(|run| in_project(&format!("examples/fifo/{run}.vcd")));
    let [failing, passing] = [&failing, &passing].map(|path| path.to_str().unwrap());
    let then: Value = serde_json::from_str(include_str!("fixtures/released/verdicts.json")).unwrap();
    sandbox.write("fifo.txt", include_str!("fixtures/released/fifo.txt"));
    sandbox.write("fifo.json", include_str!("fixtures/released/fifo.json"));

    for list in ["fifo.txt", "fifo.json"] {
        sandbox.run(&["export", list, "--trace", passing, "-o", "again.json"]).exits(0);
        for list in [list, "again.json"] {
            let report = sandbox.run(&["check", failing, "-i", list, "--format", "json"]).exits(1).json();
            assert_eq!(verdicts(&report), then, "{list}");
        }
        sandbox.run(&["diff", list, "again.json"]).exits(0);
    }
}

/// It uses each public item of commit 5040ee5, and must compile and pass as it stands.
#[test]
fn a_program_written_against_the_released_library_works() -> mangrove::Result<()> {
    fn is_plain_data<T: Clone + Debug + Eq + Send + Sync>(_: &T) {}

    let options = Options::default().clock("clk").reset("rst").engine(Processor::Cpu);
    let search = options.clone().templates("bound: nVar0 <= const0").signals("*.count").keep(Keep::All);
    let found: Vec<Invariant> = mangrove::mine(&[in_project("examples/fifo/pass.vcd")], &search)?;
    let [Invariant { template, variables, formula, support, point, .. }] = &found[..] else {
        panic!("{found:?}")
    };
    assert_eq!([template, formula], ["bound", "tb.dut.count <= 8"]);
    assert_eq!((&variables[..], point), (&["tb.dut.count".to_owned()][..], &None::<String>));
    assert!(*support > 100_u64);
    is_plain_data(&found[0]);

    let failing = in_project("examples/fifo/fail.vcd");
    let list = in_project("tests/fixtures/released/fifo.txt");
    let violations: Vec<Violation> = mangrove::check(&[&failing], list, &options)?;
    let Violation { formula, trace, instant, time, count, .. } = &violations[0];
    assert_eq!(formula, "tb.dut.tail == wrap(tb.dut.count + tb.dut.head, 3)");
    assert_eq!((Path::new(trace), time.as_deref()), (&*failing, Some("945 ns")));
    assert_eq!([*instant, *count], [94_u64, 359]);
    is_plain_data(&violations[0]);

    let error: Error = mangrove::mine(&["no-such-trace.vcd"], &options).unwrap_err();
    is_plain_data(&error);
    assert!(Box::<dyn std::error::Error>::from(error).to_string().contains("no-such-trace.vcd"));
    is_plain_data(&[Keep::All, Keep::Minimal, Keep::Likely]);
    is_plain_data(&[Processor::Auto, Processor::Gpu, Processor::Cpu]);
    assert_eq!((Keep::default(), Processor::default()), (Keep::Likely, Processor::Auto));
    Ok(())
}
