//! `diff` and `export`: what becomes of a list without its traces.

mod common;

use common::Sandbox;
use serde_json::{Value, json};

const FIFO: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/fifo/pass.vcd");
const HEADER: &str = r#"# mangrove-invariants 1 {"signals":[{"types":{"x":"u8","y":"u8","wide":"u16","a":"bool","b":"bool","c":"bool"}}]}"#;

/// The formulas of `goals` that do not follow from `premises`, which alone declare the widths.
fn not_derived(premises: &str, goals: &str) -> Value {
    let sandbox = Sandbox::new();
    sandbox.write("a.txt", goals).write("b.txt", format!("{HEADER}\n{premises}"));
    sandbox.run(&["diff", "a.txt", "b.txt", "--format", "json"]).json()["only_in_a"].take()
}

fn mined_fifo(sandbox: &Sandbox, name: &str) {
    sandbox.run(&["mine", FIFO, "--clock", "clk", "--reset", "rst", "-o", name]).exits(0);
}

#[test]
fn diff_reasons_with_widths() {
    let step = "signed(x - past(x), 8) in {1}\nsigned(wide - past(wide), 8) in {1}";
    let counts = "x == wrap(past(x) + 1, 8)\nwide == wrap(past(wide) + 1, 8)";
    assert_eq!(not_derived(step, counts), json!(["wide == wrap(past(wide) + 1, 8)"]));
    assert_eq!(not_derived(counts, step), json!([]));
    assert_eq!(not_derived("a", "x <= 255\nwide <= 255"), json!(["wide <= 255"]));
}

#[test]
fn diff_follows_chains_through_time_and_no_further() {
    let premises = "a |=> b\nb -> x == 3\nx < y";
    assert_eq!(
        not_derived(premises, "a |=> y >= 4\na |=> y >= 5\na -> b"),
        json!(["a |=> y >= 5", "a -> b"])
    );
}

#[test]
fn diff_has_a_status_and_names_both_sides() {
    let sandbox = Sandbox::new();
    sandbox.write("a.txt", format!("{HEADER}\nbound: x <= 8\n!a || b\n"));
    sandbox.write("b.txt", "x <= 9\na -> b\nc\n").write("c.txt", "a -> b\nx < 9\n");
    assert_eq!(
        sandbox.run(&["diff", "a.txt", "b.txt", "--format", "json"]).exits(1).json(),
        json!({"format": "mangrove-diff", "version": 1, "only_in_a": ["x <= 8"], "only_in_b": ["c"]})
    );
    assert!(sandbox.run(&["diff", "a.txt", "b.txt"]).exits(1).stdout.contains("  bound: x <= 8\n"));
    assert!(sandbox.run(&["diff", "a.txt", "c.txt"]).text().contains("mean the same"));
    sandbox.run(&["diff", "a.txt", "gone.txt"]).refuses("gone.txt");
}

#[test]
fn diff_does_not_lean_on_a_signal_that_was_unknown() {
    let sandbox = Sandbox::new();
    sandbox.write("t.csv", "a,b,c\n2,2,2\n3,3,3\n4,,5\n");
    sandbox.run(&["mine", "t.csv", "-t", "nVar0 == nVar1", "--keep", "all", "-o", "b.txt"]).exits(0);
    let report =
        sandbox.write("a.txt", "a == c\nb == a\n").run(&["diff", "a.txt", "b.txt", "--format", "json"]);
    assert_eq!(report.json()["only_in_a"], json!(["a == c"]));
}

#[test]
fn export_gives_what_mine_would_have_written() {
    let sandbox = Sandbox::new();
    mined_fifo(&sandbox, "fifo.json");
    for format in ["txt", "json", "csv", "sv"] {
        let [mined, exported] = ["mined", "exported"].map(|name| format!("{name}.{format}"));
        mined_fifo(&sandbox, &mined);
        sandbox.run(&["export", "fifo.json", "-o", &exported]).exits(0);
        assert_eq!(sandbox.read(&exported), sandbox.read(&mined), "{format}");
    }
}

#[test]
fn export_keeps_labels_and_asks_for_the_widths_that_it_lacks() {
    let sandbox = Sandbox::new();
    sandbox.write("own.txt", "never_overfills: count <= 8\n");
    let export = |more: &[&str]| sandbox.run(&[&["export", "own.txt", "--clock", "clk"], more].concat());
    export(&["--format", "sva"]).refuses("--trace");
    assert!(export(&["--format", "sva", "--trace", FIFO]).text().contains("never_overfills"));

    export(&["-o", "own.json", "--trace", FIFO]).exits(0);
    assert!(sandbox.run(&["export", "own.json"]).text().contains("\nnever_overfills: tb.dut.count <= 8\n"));
    export(&["-o", "own.txt"]).refuses("own.txt");
}

#[test]
fn diff_takes_names_with_and_without_top_for_the_same() {
    let sandbox = Sandbox::new();
    for name in ["with-TOP", "without-TOP"] {
        let trace = format!("{}/tests/fixtures/faults/{name}.vcd", env!("CARGO_MANIFEST_DIR"));
        sandbox.run(&["mine", &trace, "-t", "nVar0 == nVar1", "--keep", "all", "-o", name]).exits(0);
        assert!(sandbox.read(name).contains(" == "));
    }
    sandbox.run(&["diff", "with-TOP", "without-TOP"]).exits(0);
}
