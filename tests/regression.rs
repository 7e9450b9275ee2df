//! What makes `check` a gate: several lists, waivers, moved scopes, idle runs, and reports that lead to a cause.

mod common;

use common::Sandbox;
use common::tools::mangrove;
use serde_json::{Value, json};

const PASS: &str = include_str!("../examples/fifo/pass.vcd");

fn formulas(violations: &Value) -> Vec<&str> {
    violations.as_array().unwrap().iter().map(|violation| violation["formula"].as_str().unwrap()).collect()
}

/// With the list of the FIFO's passing run in `fifo.txt`.
fn mined_fifo() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("pass.vcd", PASS).write("fail.vcd", include_str!("../examples/fifo/fail.vcd"));
    mangrove(&sandbox, "mine pass.vcd --clock clk --reset rst -o fifo.txt").exits(0);
    sandbox
}

#[test]
fn a_written_list_takes_the_options_of_a_mined_one_but_never_its_when() {
    let sandbox = mined_fifo();
    sandbox.write("own.txt", "count < 8\n");
    for lists in ["-i fifo.txt -i own.txt", "-i own.txt -i fifo.txt"] {
        let report = mangrove(&sandbox, &format!("check pass.vcd {lists} --format json")).exits(1).json();
        assert_eq!(
            (formulas(&report["violations"]), &report["violations"][0]["count"]),
            (vec!["count < 8"], &json!(499))
        );
    }
    mangrove(&sandbox, "mine pass.vcd --clock clk --reset rst --when !full -t paper -o when.txt").exits(0);
    mangrove(&sandbox, "check pass.vcd -i own.txt -i when.txt")
        .refuses("own.txt and when.txt differ in --when");
    mangrove(&sandbox, "check pass.vcd -i own.txt -i when.txt --when !full").exits(0);
    sandbox.write("own.txt", "rst -> count == 5\n");
    mangrove(&sandbox, "check pass.vcd -i fifo.txt -i own.txt").refuses("differ in --reset");
}

#[test]
fn waivers_are_labels_formulas_or_members_of_a_family() {
    let sandbox = Sandbox::new();
    sandbox.write("t.csv", "top.a,top.b,top.c\n2,2,2\n9,3,2\n");
    sandbox.write("list.txt", "cap: top.a <= 8\ntop.b <= 2\nstable(top.a, top.b, top.c)\n");
    let check = |waivers: &str| {
        mangrove(
            sandbox.write("waive.txt", waivers),
            "check t.csv -i list.txt --waive waive.txt --format json",
        )
    };

    let report = check("cap\n(b <= 0x2)  # known\nstable(a)\n").exits(1).json();
    assert_eq!(formulas(&report["waived"]), ["top.a <= 8", "top.b <= 2", "stable(top.a, top.b, top.c)"]);
    assert_eq!(report["violations"][0]["values"], json!({"top.b": 3, "past(top.b)": 2}));
    assert_eq!(formulas(&report["violations"]), ["stable(top.a, top.b, top.c)"]);
    let run = check("cap\nb <= 2\n$stable(a)\nstable(b)\nb <= 7\n").exits(0);
    assert_eq!(run.stderr, "warning: the waiver `b <= 7` matches nothing\n");
    let text = mangrove(&sandbox, "check t.csv -i list.txt --waive waive.txt").text();
    assert!(
        text.contains("waived: cap: ") && text.ends_with("0 violated, 3 waived, 0 held, 0 untested\n"),
        "{text}"
    );
}

#[test]
fn a_list_follows_its_design_into_another_testbench() {
    let sandbox = mined_fifo();
    let moved = |trace: &str| {
        sandbox.read(trace).replace("module tb ", "module top ").replace("module dut ", "module u_fifo ")
    };
    sandbox.write("moved-pass.vcd", moved("pass.vcd")).write("moved-fail.vcd", moved("fail.vcd"));
    mangrove(&sandbox, "check moved-pass.vcd -i fifo.txt").refuses("no signal is named `tb.");
    let map = "--map tb=top --map tb.dut=top.u_fifo";
    mangrove(&sandbox, &format!("check moved-pass.vcd -i fifo.txt {map}")).exits(0);

    let report =
        |line: &str| mangrove(&sandbox, &format!("{line} -i fifo.txt --format json")).exits(1).json();
    let [here, there] = [report("check fail.vcd"), report(&format!("check moved-fail.vcd {map}"))];
    assert_eq!(formulas(&here["violations"]), formulas(&there["violations"]));
    assert_eq!(there["events"][0]["scope"], "top.u_fifo");
    let run = mangrove(&sandbox, "check pass.vcd -i fifo.txt --map tb.du=top").exits(0);
    assert_eq!(run.stderr, "warning: --map: no name is moved from `tb.du`\n");
}

#[test]
fn formulas_on_missing_signals_may_be_skipped_and_then_are_untested() {
    let sandbox = Sandbox::new();
    sandbox
        .write("both.csv", "a,b\n2,2\n")
        .write("one.csv", "a\n2\n")
        .write("rules.txt", "a == 2\na == b\nknown(b)\n");
    for unknown in ["skip", "zero"] {
        for (traces, untested) in [("one.csv", 2), ("both.csv one.csv", 0)] {
            let check =
                format!("check {traces} -i rules.txt --missing skip --unknown {unknown} --format json");
            let run = mangrove(&sandbox, &check).exits(0);
            assert!(run.stderr.contains("2 formulas are untested, as signals such as `b`"), "{}", run.stderr);
            assert_eq!(run.json()["untested"], untested);
        }
    }
    sandbox.write("rules.txt", "a == 2\na + \"IDLE\" > 1\n");
    mangrove(&sandbox, "check one.csv -i rules.txt --missing skip").refuses("rules.txt:2");
}

#[test]
fn a_guard_that_was_never_true_is_named_and_still_holds() {
    let sandbox = Sandbox::new();
    sandbox.write("t.csv", "a,b,n\n1,0,2\n1,0,3\n0,0,4\n0,0,5\n");
    let idle = ["b -> n > 9", "a && b |=> a", "b |-> ##[1:2] a", "a -> b -> n == 0", "inorder(a, n, b, n)"];
    sandbox.write("rules.txt", format!("a |=> n > 2\n!(a && b)\n{}\n", idle.join("\n")));
    for engine in ["cpu", "gpu"] {
        let report = mangrove(&sandbox, &format!("check t.csv -i rules.txt --format json --engine {engine}"))
            .exits(0)
            .json();
        assert_eq!((&report["never_fired"], &report["held"]), (&json!(idle), &json!(7)));
    }
}

#[test]
fn a_run_in_which_little_happens_is_told_so() {
    let sandbox = mined_fifo();
    sandbox.write("idle.vcd", &PASS[..PASS.find("\n#65").unwrap()]);
    let run = mangrove(&sandbox, "check pass.vcd idle.vcd -i fifo.txt --format json").exits(0);
    assert!(
        run.stderr.starts_with("warning: idle.vcd tests little of the list: it fires "),
        "{}",
        run.stderr
    );
    assert_eq!(run.json()["idle_runs"].as_array().unwrap().len(), 1);
}

#[test]
fn violations_are_grouped_by_event_and_traces_by_how_they_fail() {
    let sandbox = Sandbox::new();
    let trace = |name: &str, faults: &[(usize, &str)]| {
        let mut rows = vec!["1,2,2,2"; 60];
        rows[7..10].fill("0,2,2,2");
        faults.iter().for_each(|&(at, row)| rows[at] = row);
        sandbox.write(name, format!("u.go,u.a,u.b,v.c\n{}\n", rows.join("\n")));
    };
    trace("one.csv", &[(10, "1,3,2,2"), (12, "1,5,2,2"), (40, "1,2,2,7")]);
    trace("two.csv", &[(20, "1,2,3,2")]);
    trace("three.csv", &[(30, "1,2,2,9")]);
    sandbox.write("rules.txt", "a <= 4\ngo -> a == b\nc == 2\n");
    let check = "check one.csv two.csv three.csv -i rules.txt --list 0";
    let report = mangrove(&sandbox, &format!("{check} --format json")).exits(1).json();
    assert_eq!(report["violations"][0]["last_right"]["instant"], 6);
    assert_eq!(
        (&report["events"][0]["violations"], &report["events"][0]["signals"]),
        (&json!([0, 1]), &json!(["u.a"]))
    );
    assert_eq!(report["events"].as_array().unwrap().len(), 4);
    assert_eq!(
        report["alike"],
        json!([{"formula": "go -> a == b", "traces": ["one.csv", "two.csv"]}, {"formula": "c == 2", "traces": ["three.csv"]}])
    );
    let text = mangrove(&sandbox, check).exits(1).stdout;
    assert!(
        text.starts_with("3 traces fail, in 2 ways:\n  2 first at go -> a == b\n    one.csv, two.csv\n"),
        "{text}"
    );
    assert!(text.contains("== 2 invariants break together in one.csv, from instant 10"), "{text}");
}

#[test]
fn a_window_fires_and_is_last_right_at_its_trigger() {
    let sandbox = Sandbox::new();
    sandbox.write("t.csv", "a,b,c\n1,0,0\n0,1,0\n0,0,0\n1,0,0\n0,0,0\n0,0,0\n0,0,0\n0,0,1\n");
    sandbox.write("rules.txt", "a |-> ##[1:3] b\nc |-> ##[1:3] b\n");
    let report = mangrove(&sandbox, "check t.csv -i rules.txt --format json").exits(1).json();
    let violation = &report["violations"][0];
    assert_eq!(
        json!([violation["instant"], violation["last_right"]["instant"], report["never_fired"]]),
        json!([6, 0, []])
    );
}
