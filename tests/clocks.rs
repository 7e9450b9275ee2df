//! Several clocks in one run.

mod common;

use common::Sandbox;
use common::tools::{icarus, mangrove};
use serde_json::Value;

/// A counter on each clock, and a copy of the first that is brought over to the second.
const DESIGN: &str = r#"`timescale 1ns / 1ps
module tb;
  parameter FAST = 3.0, SLOW = 7.1, STEP = 1;
  reg fast = 0, slow = 0;
  reg [3:0] up = 0, down = 0, first = 0, second = 0;
  always #FAST fast = !fast;
  always #SLOW slow = !slow;
  always @(posedge fast) up <= up + 1;
  always @(posedge slow) {down, first, second} <= {down - STEP[3:0], up, first};
  initial begin $dumpfile("t.vcd"); $dumpvars(0, fast, slow, up, down, first, second); #9000 $finish; end
endmodule"#;

fn mined() -> (Sandbox, Value) {
    let sandbox = Sandbox::new();
    icarus(sandbox.write("tb.v", DESIGN), "tb.v", "");
    let list = mangrove(&sandbox, "mine t.vcd --clock fast --clock slow --format json").exits(0);
    sandbox.write("list.json", &list.stdout);
    (sandbox, list.json())
}

#[test]
fn each_signal_is_mined_on_its_own_clock_and_no_clock_is_data() {
    let (_, list) = mined();
    let lines = list["invariants"].as_array().unwrap();
    for (formula, clock) in
        [("tb.up == wrap(past(tb.up) + 1, 4)", "tb.fast"), ("tb.second == past(tb.first)", "tb.slow")]
    {
        assert!(lines.iter().any(|line| line["formula"] == formula && line["clock"] == clock), "{list:#}");
    }
    let mut variables = lines.iter().flat_map(|line| line["variables"].as_array().unwrap());
    assert!(variables.all(|name| name != "tb.fast" && name != "tb.slow"));
}

#[test]
fn a_run_with_other_periods_passes_and_a_bug_is_found_on_its_clock() {
    let (sandbox, _) = mined();
    for periods in ["-Ptb.FAST=5.3 -Ptb.SLOW=2.0", "-Ptb.FAST=4.0 -Ptb.SLOW=4.0"] {
        icarus(&sandbox, &format!("{periods} tb.v"), "");
        mangrove(&sandbox, "check t.vcd -i list.json --strict").exits(0);
    }

    icarus(&sandbox, "-Ptb.STEP=2 tb.v", "");
    let report = mangrove(&sandbox, "check t.vcd -i list.json --format json").exits(1).json();
    let violation = &report["violations"][0];
    assert!(violation["formula"].as_str().unwrap().contains("tb.down") && violation["clock"] == "tb.slow");
}

#[test]
fn the_pace_of_a_synchronised_value_is_no_rule() {
    let sandbox = Sandbox::new();
    icarus(sandbox.write("tb.v", DESIGN), "-Ptb.FAST=5.3 -Ptb.SLOW=2.0 tb.v", "");
    let options = "t.vcd --clock fast --clock slow";
    let answer = mangrove(&sandbox, &format!("explain {options} signed(first-past(first),4)<=1")).exits(0);
    assert!(answer.stdout.contains("left out"), "{}", answer.stdout);
    mangrove(&sandbox, &format!("mine {options} -o list.txt")).exits(0);
    let list = std::fs::read_to_string(sandbox.path("list.txt")).unwrap();
    assert!(list.contains("tb.up == wrap(past(tb.up) + 1, 4)"), "its source keeps its rule: {list}");

    icarus(&sandbox, "tb.v", "");
    mangrove(&sandbox, "check t.vcd -i list.txt --strict").exits(0);
}

#[test]
fn assertions_run_on_both_clocks() {
    let (sandbox, _) = mined();
    mangrove(&sandbox, "export list.json --sva immediate -o checks.sv").exits(0);
    let clean = icarus(&sandbox, "tb.v checks.sv", "");
    assert!(!clean.contains("checks.sv"), "{clean}");
    assert!(icarus(&sandbox, "-Ptb.STEP=2 tb.v checks.sv", "").contains("violated: down"));
}

#[test]
fn clocks_that_keep_step_get_a_warning_and_one_command_takes_one_clock() {
    let (sandbox, _) = mined();
    mangrove(&sandbox, "convert t.vcd --clock auto").refuses("one clock at a time");
    let mine = "mine t.vcd --clock fast --clock slow";
    assert!(!mangrove(&sandbox, mine).exits(0).stderr.contains("keep step"));
    icarus(&sandbox, "-Ptb.SLOW=6.0 tb.v", "");
    assert!(mangrove(&sandbox, mine).exits(0).stderr.contains("keep step"));
}

#[test]
fn a_signal_can_be_put_in_another_domain() {
    let (sandbox, _) = mined();
    let mine = "mine t.vcd --clock fast --clock slow -t nVar0<16 --keep all --format json";
    let list = mangrove(&sandbox, &format!("{mine} --domain *.up=slow")).exits(0).json();
    let line = list["invariants"].as_array().unwrap().iter().find(|line| line["formula"] == "tb.up < 16");
    assert_eq!(line.unwrap()["clock"], "tb.slow");
}
