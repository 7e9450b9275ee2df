//! `mangrove audit`, as a user runs it.

mod common;

use common::{Run, Sandbox};
use serde_json::json;

const FAULTY: &str = "\
@group(0) @binding(0) var<storage, read_write> data: array<u32>;
var<workgroup> tile: array<u32, 64>;

@compute @workgroup_size(64)
fn main(@builtin(local_invocation_index) t: u32) {
    tile[t] = data[t * 2];
    data[t * 2] = tile[t + 1];
    if subgroupAny(t == 0) {
        workgroupBarrier();
    }
}
";

fn audit(wgsl: impl AsRef<[u8]>, flags: &[&str]) -> Run {
    Sandbox::new().write("k.wgsl", wgsl).run(&[&["audit", "--wgsl", "k.wgsl"], flags].concat())
}

#[test]
fn faults_come_with_their_kind_and_line() {
    let report = audit(FAULTY, &["--format", "json"]).exits(1).json();
    let faults = report["faults"].as_array().unwrap().iter();
    let faults: Vec<_> = faults.map(|fault| json!([fault["kind"], fault["line"]])).collect();
    assert_eq!(json!(faults), json!([["out_of_bounds", 7], ["race", 7], ["divergent_barrier", 9]]));
    let load = &report["costs"][0];
    assert_eq!(
        json!([load["line"], load["sectors"], load["fewest_sectors"], load["exact"]]),
        json!([6, 16, 8, true])
    );
}

#[test]
fn text_underlines_the_source() {
    insta::assert_snapshot!(audit(FAULTY, &[]).exits(1).stdout);
}

#[test]
fn the_subgroup_size_is_the_one_asked_for() {
    let broadcast = FAULTY.split("    tile[t]").next().unwrap().to_owned() + "tile[t] = data[0]; }";
    for (size, sectors) in [("8", 8), ("16", 4), ("32", 2), ("64", 1)] {
        let report = audit(&broadcast, &["--format", "json", "--subgroup", size]).exits(0).json();
        assert_eq!(report["costs"][0]["sectors"], sectors);
    }
}

#[test]
fn bad_input_gets_one_error() {
    audit("fn main( {", &[]).refuses("k.wgsl:1");
    audit("fn main() {}", &[]).refuses("no compute entry point");
    audit([0xff, 0xfe], &[]).refuses("not UTF-8");
    audit(" ".repeat(1 << 20), &[]).refuses("too large");
    audit(FAULTY, &["--function", "mian"]).refuses("no function `mian`, only main");
    audit("@compute @workgroup_size(1) fn main() { loop {} }", &[]).refuses("may never end");
    Sandbox::new().run(&["audit", "--wgsl", "absent.wgsl"]).refuses("cannot read absent.wgsl");
}

#[test]
fn the_longest_chain_of_operators_fits_the_stack() {
    let chain =
        format!("@compute @workgroup_size(1) fn main() {{ var a = 1; a = a{}; }}", "+a".repeat(130_000));
    let run = audit(chain, &[]);
    assert!(matches!(run.status, Some(0 | 2)), "{:?}", run.status);
}

#[test]
fn templates_bring_their_kernels_and_all_others() {
    let audit = |flags: &[&str]| Sandbox::new().run(&[&["audit", "-t", "nVar0 < nVar1"], flags].concat());
    let report = audit(&["--format", "json", "--subgroup", "64"]).exits(0).json();
    let names: Vec<_> = report["kernels"].as_array().unwrap().iter().map(|kernel| &kernel["name"]).collect();
    assert!(
        names.len() >= 10
            && names.contains(&&json!("statistics"))
            && names.contains(&&json!("tokenizer.count"))
    );
    assert_eq!(report["faults"], json!([]));

    let narrowed = audit(&["--format", "json", "--function", "prefix_sum"]).exits(0).json();
    let costs = narrowed["costs"].as_array().unwrap();
    assert!(!costs.is_empty() && costs.iter().all(|cost| cost["function"] == "prefix_sum"));
    Sandbox::new().run(&["audit", "-t", "nVar0 <"]).refuses("nVar0 <");
}
