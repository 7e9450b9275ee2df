//! The rules that the default packs learn of a small design, and what they guess of its clock, reset and ports.

mod common;

use common::Sandbox;
use common::tools::{icarus, mangrove};
use serde_json::{Value, json};

const MINE: &str = "mine 1.vcd 2.vcd 3.vcd --clock clock --reset !clear_n";

fn simulated() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("tb.v", include_str!("fixtures/engine.v"));
    for seed in 1..=4 {
        icarus(&sandbox, "tb.v", &format!("+seed={seed} +vcd={seed}.vcd"));
    }
    sandbox
}

#[test]
fn the_list_implies_what_a_designer_would_write() {
    const WRITTEN: &str = "
        phase in {0, 1, 3}
        phase == 0 && ask |=> phase == 1
        phase == 0 && !ask |=> phase == 0
        phase == 1 && timer == 3 |=> phase == 3
        out_valid == (phase == 3)
        ask && !take |=> ask && stable(left) && stable(right)
        out_valid && !out_ready |=> out_valid && stable(result)
        ask && take |-> ##5 out_valid
        times(ask && take) - times(out_valid && out_ready) <= 1
        ask && take |=> result == wrap(past(left) + past(right), 8)
        out_valid && out_ready |=> jobs == wrap(past(jobs) + 1, 4)
        gray == (jobs ^ (jobs >> 1))
        echo == past(noise, 3)
        after_reset() -> phase == 0 && jobs == 0
        known(result)";
    let sandbox = simulated();
    mangrove(&sandbox, &format!("{MINE} -o mined.txt")).exits(0);
    sandbox.write("written.txt", WRITTEN);
    assert_eq!(mangrove(&sandbox, "diff written.txt mined.txt --format json").json()["only_in_a"], json!([]));

    assert!(!sandbox.read("mined.txt").contains("encode."), "a function's variables are not mined");

    // Whatever was learnt is true of the mined runs, and a new run passes.
    mangrove(&sandbox, "check 1.vcd 2.vcd 3.vcd -i mined.txt --strict").exits(0);
    mangrove(&sandbox, "check 4.vcd -i mined.txt").exits(0);
}

#[test]
fn neither_the_engine_nor_the_order_of_the_traces_changes_what_is_learnt() {
    let sandbox = simulated();
    let expected = mangrove(&sandbox, &format!("{MINE} --engine cpu")).text();
    let reordered = MINE.replace("1.vcd 2.vcd 3.vcd", "3.vcd 1.vcd 2.vcd");
    assert_eq!(mangrove(&sandbox, &format!("{reordered} --engine gpu")).text(), expected);
}

#[test]
fn a_learner_needs_likely() {
    mangrove(&simulated(), &format!("{MINE} -t machines --keep all")).refuses("needs --keep likely");
}

#[test]
fn the_clock_and_the_reset_are_guessed_said_and_saved() {
    let sandbox = simulated();
    let guessed = mangrove(&sandbox, "mine 1.vcd --clock auto --reset auto").exits(0);
    assert!(
        guessed.stderr.contains("tb.dut.clock") && guessed.stderr.contains("!tb.dut.clear_n"),
        "{guessed:?}"
    );
    assert_eq!(
        guessed.stdout,
        mangrove(&sandbox, "mine 1.vcd --clock tb.dut.clock --reset !tb.dut.clear_n").text()
    );
}

#[test]
fn ports_leaves_out_what_stays_inside() {
    let sandbox = simulated();
    sandbox.write("tb.v", sandbox.read("tb.v").replace("$dumpvars(0, dut)", "$dumpvars(0, tb)"));
    icarus(&sandbox, "tb.v", "+vcd=all.vcd");
    let list = mangrove(&sandbox, "mine all.vcd --clock tb.clock --scope tb.dut --ports --format json")
        .exits(0)
        .json();
    let variables = |line: &Value| serde_json::from_value::<Vec<String>>(line["variables"].clone()).unwrap();
    let named: Vec<String> = list["invariants"].as_array().unwrap().iter().flat_map(variables).collect();
    assert!(
        named.contains(&"tb.dut.out_valid".into()) && named.contains(&"tb.dut.result".into()),
        "{named:?}"
    );
    for inner in ["phase", "timer", "jobs", "hidden"] {
        assert!(!named.contains(&format!("tb.dut.{inner}")), "{inner}");
    }
}
