//! Mining real traces whose answers are known.

mod common;

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::Stdio;

use common::{Sandbox, corpus};
use serde_json::Value;

/// The invariants of each template, and the statistics. The output is read as it comes: it may be a gigabyte.
fn mine(trace: &Path, flags: &[&str]) -> (BTreeMap<String, u64>, Value) {
    let sandbox = Sandbox::new();
    let mut command = sandbox.command();
    command
        .arg("mine")
        .arg(trace)
        .args(["-t", "paper", "--unknown", "zero", "--format", "json", "--stats"])
        .args(flags);
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let (mut counts, mut stats) = (BTreeMap::new(), Value::Null);
    for line in BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap) {
        if let Some(rest) = line.strip_prefix("    {\"template\": \"") {
            *counts.entry(rest.split('"').next().unwrap().to_owned()).or_default() += 1;
        } else if let Some(rest) = line.strip_prefix("  \"stats\": ") {
            stats = serde_json::from_str(rest).unwrap();
        }
    }
    assert!(child.wait().unwrap().success(), "{trace:?} {flags:?}");
    (counts, stats)
}

fn expected(folder: &Path) -> Vec<(String, BTreeMap<String, u64>)> {
    let files: BTreeMap<String, Value> =
        serde_json::from_slice(&std::fs::read(folder.join("expected.json")).unwrap()).unwrap();
    files
        .into_iter()
        .map(|(name, entry)| (name, serde_json::from_value(entry["invariants"].clone()).unwrap()))
        .collect()
}

#[test]
#[cfg_attr(not(corpus), ignore = "needs MANGROVE_CORPUS")]
fn the_papers_traces_give_the_papers_counts_with_less_to_scan() {
    let folder = corpus("paper");
    let left_by_the_paper = [
        ("apb_bool", 199),
        ("fpadd_bool", 1056),
        ("uart_bool", 12_904),
        ("jpeg_enc_bool", 9227),
        ("uart_numeric", 3640),
        ("jpeg_qnr_numeric", 56_938),
    ];
    for (name, expected) in expected(&folder) {
        for engine in ["cpu", "gpu"] {
            let (counts, stats) = mine(&folder.join(&name), &["--keep", "all", "--engine", engine]);
            assert_eq!(counts, expected, "{name} on the {engine}");
            let limit = left_by_the_paper
                .iter()
                .find(|(trace, _)| name.starts_with(trace))
                .map_or(u64::MAX, |(_, left)| *left);
            assert!(stats["scanned"].as_u64().unwrap() <= limit, "{name}: {stats}");
        }
    }
}

#[test]
#[cfg_attr(not(corpus), ignore = "needs MANGROVE_CORPUS")]
fn without_inference_kernels_decide_the_same() {
    let folder = corpus("paper");
    for (name, expected) in expected(&folder).into_iter().filter(|(name, _)| name != "uart_bool.vcd") {
        let (counts, stats) =
            mine(&folder.join(&name), &["--keep", "all", "--engine", "gpu", "--no-inference"]);
        assert_eq!(counts, expected, "{name}");
        assert!(
            stats["scanned_on_gpu"].as_f64().unwrap() >= 0.99 * stats["candidates"].as_f64().unwrap(),
            "{name}: {stats}"
        );
    }
}

#[test]
#[cfg_attr(not(corpus), ignore = "needs MANGROVE_CORPUS")]
fn minimal_is_under_a_fifth_of_all() {
    let folder = corpus("paper");
    for name in ["apb_bool.vcd", "jpeg_zig_bool.vcd", "uart_numeric.vcd"] {
        let [all, minimal] = ["all", "minimal"]
            .map(|keep| mine(&folder.join(name), &["--keep", keep]).0.values().sum::<u64>());
        assert!(minimal > 0 && 5 * minimal < all, "{name}: {minimal} of {all}");
    }
}

#[test]
#[cfg_attr(not(corpus), ignore = "needs MANGROVE_CORPUS")]
fn a_bound_met_five_times_is_likely_and_a_counters_is_not() {
    let folder = corpus("reports");
    let text = Sandbox::new()
        .run(&["mine".as_ref(), folder.join("range.csv").as_os_str()])
        .text()
        .replace("  # tentative", "");
    assert!(text.contains("\nlen >= 3\n") && text.contains("\nlen <= 14\n"), "{text}");
    assert!(!text.lines().skip(1).any(|line| line.contains("tag")), "{text}");
}
