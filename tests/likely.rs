//! What `--keep likely` keeps, and what `explain` says of the rest.

mod common;

use std::fmt::Write;

use common::{Sandbox, corpus};
use fastrand::Rng;
use serde_json::{Value, json};

fn table(header: &str, rows: usize, mut row: impl FnMut(usize) -> Vec<u32>) -> String {
    let line = |at| row(at).iter().map(u32::to_string).collect::<Vec<_>>().join(",");
    format!("{header}\n{}\n", (0..rows).map(line).collect::<Vec<_>>().join("\n"))
}

fn mine(sandbox: &Sandbox, args: &[&str]) -> Vec<Value> {
    let mut list = sandbox.run(&[&["mine", "--format", "json"], args].concat()).exits(0).json();
    serde_json::from_value(list["invariants"].take()).unwrap()
}

fn formulas(sandbox: &Sandbox, args: &[&str]) -> Vec<String> {
    mine(sandbox, args).iter().map(|invariant| invariant["formula"].as_str().unwrap().to_owned()).collect()
}

fn explain(sandbox: &Sandbox, args: &[&str], formula: &str) -> Value {
    sandbox.run(&[&["explain", "--format", "json"], args, &[formula]].concat()).json()
}

/// Runs in which `x` is free, but for the one at `special`, where `go` comes and loads it with 5.
fn runs_with_one_special(sandbox: &Sandbox, runs: usize, special: usize) -> Vec<String> {
    let write = |run: usize| {
        let mut rng = Rng::with_seed(if run == special { 0 } else { 1 + run as u64 });
        let row = |_| {
            let go = run == special && rng.u8(..3) == 0;
            vec![go.into(), if go { 5 } else { rng.u32(..16) }]
        };
        let name = format!("{run:02}.csv");
        sandbox.write(&name, table("go,x", 120, row));
        name
    };
    (0..runs).map(write).collect()
}

#[test]
fn a_rule_that_one_trace_of_forty_exercises_is_reported_wherever_it_stands() {
    for special in [0, 17, 39] {
        let sandbox = Sandbox::new();
        let names = runs_with_one_special(&sandbox, 40, special);
        let args: Vec<&str> = names.iter().map(String::as_str).chain(["-t", "hardware"]).collect();
        assert!(formulas(&sandbox, &args).contains(&"go -> x == 5".into()), "trace {special}");
    }
}

#[test]
fn a_long_quiet_trace_does_not_hide_a_short_busy_one() {
    let sandbox = Sandbox::new();
    runs_with_one_special(&sandbox, 1, 0);
    sandbox.write("quiet.csv", table("go,x", 300_000, |_| vec![0, 5]));
    assert!(formulas(&sandbox, &["quiet.csv", "00.csv", "-t", "hardware"]).contains(&"go -> x == 5".into()));
}

#[test]
fn evidence_adds_up_over_traces() {
    let sandbox = Sandbox::new();
    let mut rng = Rng::with_seed(1);
    let names: Vec<String> = (0..8).map(|run| format!("{run}.csv")).collect();
    for name in &names {
        let row = |at| if at % 50 == 25 { vec![1, 5] } else { vec![0, rng.u32(..16)] };
        sandbox.write(name, table("go,x", 200, row));
    }
    let fate = |runs: usize| {
        let args: Vec<&str> = names[..runs].iter().map(String::as_str).chain(["-t", "hardware"]).collect();
        explain(&sandbox, &args, "go -> x == 5")["fate"].take()
    };
    assert_eq!([fate(1), fate(8)], ["weak", "reported"]);
}

#[test]
fn a_counter_seen_over_25_steps_is_reported() {
    let sandbox = Sandbox::new();
    sandbox.write("t.csv", table("count", 26, |at| vec![at as u32]));
    assert_eq!(formulas(&sandbox, &["t.csv", "-t", "hardware"]), ["count == wrap(past(count) + 1, 5)"]);
}

#[test]
fn spellings_have_one_fate() {
    let sandbox = Sandbox::new();
    let mut rng = Rng::with_seed(2);
    let row = |_| {
        let state = rng.u32(..6);
        vec![state, (state == 3).into(), if state == 3 { 5 } else { rng.u32(..16) }]
    };
    sandbox.write("t.csv", table("state,s3,y", 600, row));
    let mut evidence = Vec::new();
    for spelling in ["s3 -> y == 5", "!s3 || y == 5", "!(s3 && y != 5)", "state == 3 -> y == 5"] {
        let found = mine(&sandbox, &["t.csv", "-t", spelling]);
        assert_eq!(found.len(), 1, "{spelling}");
        evidence.push(found[0]["evidence"].clone());
    }
    assert!(evidence.iter().all(|each| *each == evidence[0]), "{evidence:?}");
}

#[test]
fn a_crowded_list_gives_up_its_weakest_lines_and_explain_says_so() {
    // Each of 30 rare flags implies each of 30 common ones, which makes 900 rules on 60 signals.
    let mut rng = Rng::with_seed(1);
    let names: Vec<String> = (0..60).map(|index| format!("f{index}")).collect();
    let text = table(&names.join(","), 20_000, |_| {
        let rare: Vec<bool> = (0..30).map(|index| rng.u32(..4000) < 8 + 2 * index).collect();
        let common: Vec<bool> = (0..30).map(|_| rare.contains(&true) || rng.bool()).collect();
        rare.into_iter().chain(common).map(u32::from).collect()
    });
    let sandbox = Sandbox::new();
    sandbox.write("t.csv", &text);
    let args = ["t.csv", "-t", "bVar0 -> bVar1"];
    let lines = formulas(&sandbox, &args);
    assert!((500..=600).contains(&lines.len()), "{} lines", lines.len());
    assert!(lines.contains(&"f29 -> f30".to_owned()));

    let answer = explain(&sandbox, &args, "f2 -> f30").to_string();
    assert!(answer.contains("the list has room only for those with"), "{answer}");
}

#[test]
fn a_crowded_list_of_families_still_fills_its_room() {
    // Any two of 30 flags hold all four numbers, which makes 435 families on 34 signals.
    let mut rng = Rng::with_seed(1);
    let names: Vec<String> = (0..34).map(|index| format!("s{index}")).collect();
    let mut numbers = [0; 4];
    let text = table(&names.join(","), 60_000, |_| {
        let flags: Vec<u32> = (0..30).map(|_| u32::from(rng.u8(..16) == 0)).collect();
        let row = [&flags[..], &numbers].concat();
        if flags.iter().sum::<u32>() < 2 {
            numbers = numbers.map(|_| rng.u32(..256));
        }
        row
    });
    let sandbox = Sandbox::new();
    sandbox.write("t.csv", &text);
    let lines = formulas(&sandbox, &["t.csv", "-t", "bVar0 && bVar1 |=> stable(nVar0)"]);
    assert!((300..=340).contains(&lines.len()), "{} lines", lines.len());
}

#[test]
fn explain_tells_each_fate_in_json() {
    let sandbox = Sandbox::new();
    let mut rng = Rng::with_seed(3);
    let row = |at| {
        let level = rng.u32(..4);
        let noise = rng.u32(..1000);
        let flags = [level > 2, level > 1, level > 0, at == 9 && level > 0];
        flags.into_iter().map(u32::from).chain([noise, noise * noise]).collect()
    };
    sandbox.write("t.csv", table("a,b,c,once,n,square", 400, row));
    let args = ["t.csv", "-t", "bVar0 -> bVar1"];
    let listed = formulas(&sandbox, &args);
    assert_eq!(listed.len(), 2);
    for (place, formula) in listed.iter().enumerate() {
        let answer = explain(&sandbox, &args, formula);
        assert_eq!([&answer["fate"], &answer["rank"]], [&json!("reported"), &json!(place + 1)]);
    }

    let implied = explain(&sandbox, &args, "a -> c");
    assert_eq!([&implied["format"], &implied["fate"]], ["mangrove-explain", "implied"]);
    assert_eq!(implied["by"], json!(listed));
    assert_eq!(explain(&sandbox, &args, "!c || !once || c")["by"], json!([]));
    for (formula, fate) in
        [("c -> a", "fails"), ("square == n * n", "no_template"), ("past(a, 500)", "untested")]
    {
        assert_eq!(explain(&sandbox, &args, formula)["fate"], fate, "{formula}");
    }
    assert_eq!(
        explain(&sandbox, &[&args[..], &["--exclude", "a"]].concat(), "a -> b")["fate"],
        "not_searched"
    );
}

/// Two lanes under `top`. Each has the ports `go` and `done`, which `top` names too, and a flag of its own.
/// By the stimulus alone, the first lane's `armed` implies the second's.
fn two_lanes() -> String {
    let mut text = "$scope module top $end $var wire 1 c clk $end\n".to_owned();
    for lane in 0..2 {
        writeln!(text, "$var wire 1 g{lane} start{lane} $end $var wire 1 d{lane} finished{lane} $end")
            .unwrap();
    }
    for lane in 0..2 {
        writeln!(
            text,
            "$scope module lane{lane} $end $var wire 1 g{lane} go $end $var wire 1 d{lane} done $end"
        )
        .unwrap();
        writeln!(text, "$var reg 1 r{lane} done_reg $end $var reg 1 a{lane} armed $end").unwrap();
        writeln!(text, "$var wire 1 k{lane} tied $end $upscope $end").unwrap();
    }
    text += "$upscope $end $enddefinitions $end\n";

    let mut rng = Rng::with_seed(4);
    let mut before = [0; 2];
    for cycle in 0..600 {
        let level = rng.u8(..3);
        writeln!(text, "#{} 0c", 10 * cycle).unwrap();
        for (lane, before) in before.iter_mut().enumerate() {
            let go = rng.u8(..2);
            let done = std::mem::replace(before, go);
            let armed = u8::from(level as usize + lane >= 2);
            writeln!(text, "{go}g{lane} {done}d{lane} {done}r{lane} {armed}a{lane} 1k{lane}").unwrap();
        }
        writeln!(text, "#{} 1c", 10 * cycle + 5).unwrap();
    }
    text
}

#[test]
fn rules_are_said_by_scope_on_the_ports_of_their_instance() {
    let sandbox = Sandbox::new();
    let args = ["t.vcd", "--clock", "top.clk"];
    let found = mine(sandbox.write("t.vcd", two_lanes()), &args);
    let of_scope = |scope: &str| -> Vec<String> {
        let own = found.iter().filter(|invariant| invariant["scope"] == scope);
        own.map(|invariant| invariant["formula"].as_str().unwrap().replace(&format!("{scope}."), ""))
            .collect()
    };
    for lane in ["top.lane0", "top.lane1"] {
        assert_eq!(of_scope(lane), ["done == past(go)", "done == done_reg", "tied"]);
    }
    let mut scopes: Vec<&Value> = found.iter().map(|invariant| &invariant["scope"]).collect();
    scopes.dedup();
    assert_eq!(scopes, ["top.lane0", "top.lane1", "top"]);

    let distant = "top.lane0.armed -> top.lane1.armed";
    assert_eq!(explain(&sandbox, &args, distant)["fate"], "not_searched");
    let across = [&args[..], &["--across-scopes"]].concat();
    assert_eq!(explain(&sandbox, &across, distant)["fate"], "reported");
    let scoped = [&args[..], &["--scope", "top.lane1"]].concat();
    assert_eq!(explain(&sandbox, &scoped, "top.lane1.done == past(top.lane1.go)")["rank"], 1);
}

#[test]
#[cfg_attr(not(corpus), ignore = "needs MANGROVE_CORPUS")]
fn the_corpus_spellings_have_one_fate() {
    let trace = corpus("faults").join("spelling.csv");
    let sandbox = Sandbox::new();
    // The state comes just once, though for 400 instants.
    for spelling in ["s3 -> y == 5", "!s3 || y == 5", "state == 3 -> y == 5"] {
        let answer = explain(&sandbox, &[trace.to_str().unwrap(), "-t", spelling], spelling);
        assert_eq!(answer["fate"], "weak", "{spelling}");
    }
}
