//! Signals that a dump writes as text, through every command.

mod common;

use std::fmt::Write;

use common::{Run, Sandbox};
use itertools::Itertools;
use serde_json::json;

/// A machine that goes through `states` for 400 cycles. `busy` is high but in `IDLE`, `before` is the state
/// of a cycle ago, `mode` is another enumeration, and `n` is a number.
fn dump(states: &[&str]) -> String {
    let mut dump = "$scope module top $end $var wire 1 ! clk $end $var string 1 s state $end \
        $var string 1 p before $end $var string 1 m mode $end $var wire 1 y busy $end $var wire 4 n n $end \
        $upscope $end $enddefinitions $end\n"
        .to_owned();
    let mut before = states[states.len() - 1];
    for (cycle, &state) in states.iter().cycle().take(400).enumerate() {
        let mode = ["slow", "fast"][cycle / 7 % 2];
        let busy = u8::from(!state.starts_with("IDLE"));
        let n = cycle * cycle % 13;
        writeln!(dump, "#{cycle}0\n0!\ns{state} s\ns{before} p\ns{mode} m\n{busy}y\nb{n:b} n\n#{cycle}5\n1!")
            .unwrap();
        before = state;
    }
    dump
}

fn machine() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("a.vcd", dump(&["IDLE", "LOAD", "SEND"])).write("b.vcd", dump(&["SEND", "IDLE", "LOAD"]));
    sandbox.write("new.vcd", dump(&["SEND", "HALT", "IDLE"]));
    sandbox
}

/// Runs a command line whose arguments hold no space.
fn run(sandbox: &Sandbox, line: &str) -> Run {
    sandbox.run(&line.split(' ').collect_vec())
}

fn formulas(list: &str) -> Vec<String> {
    list.lines()
        .filter(|line| !line.starts_with('#'))
        .map(|line| line.replace("top.", "").replace("  # tentative", ""))
        .collect()
}

#[test]
fn an_enumeration_is_only_ever_tested_for_equality_with_text() {
    let sandbox = machine();
    let mine = "mine a.vcd --clock clk --signals state --signals mode --signals n --keep all -t paper -t hardware -t software";
    for flags in ["", " --no-inference"] {
        let mut found = formulas(&run(&sandbox, &format!("{mine}{flags}")).text());
        found.retain(|line| line.contains("state") || line.contains("mode"));
        assert_eq!(
            found,
            ["state != mode", r#"state in {"IDLE", "LOAD", "SEND"}"#, r#"mode in {"fast", "slow"}"#]
        );
    }
}

#[test]
fn every_kind_of_list_reads_back_and_holds() {
    let sandbox = machine();
    for keep in ["likely", "minimal", "all"] {
        run(&sandbox, &format!("mine a.vcd --clock clk -t paper -t hardware --keep {keep} -o list.txt"))
            .exits(0);
        let found = formulas(&sandbox.read("list.txt"));
        for expected in [r#"!busy -> state == "IDLE""#, "before == past(state)"] {
            assert!(found.iter().any(|line| line == expected), "{keep}: {found:#?}");
        }
        run(&sandbox, "export list.txt -o list.json").exits(0);
        assert_eq!(formulas(&run(&sandbox, "export list.json").text()), found);
        assert!(run(&sandbox, "check b.vcd -i list.json").text().starts_with("0 violated"));
        run(&sandbox, "diff list.txt list.json").exits(0);
    }
}

#[test]
fn the_order_of_traces_changes_nothing() {
    let sandbox = machine();
    let [forward, backward] = ["a.vcd new.vcd", "new.vcd a.vcd"]
        .map(|traces| run(&sandbox, &format!("mine {traces} --clock clk")).text());
    assert_eq!(forward, backward);
    assert!(forward.contains(r#"state in {"HALT", "IDLE", "LOAD", "SEND"}"#), "{forward}");
}

#[test]
fn a_new_text_is_a_violation_that_is_shown_as_text() {
    let sandbox = machine();
    run(&sandbox, "mine a.vcd --clock clk --signals state -o list.txt").exits(0);
    let check =
        |format: &str| run(&sandbox, &format!("check new.vcd -i list.txt --format {format}")).exits(1);
    assert!(check("text").stdout.contains(r#"top.state = "HALT""#));
    assert_eq!(check("json").json()["violations"][0]["values"], json!({"top.state": "HALT"}));
    assert!(check("html").stdout.contains(r#"[1,"HALT"]"#));
}

#[test]
fn text_is_never_a_number() {
    let sandbox = machine();
    for formula in
        ["state<before", "state==1", "state+0==before", "state==n", "n==\"A\"", "state", "state[0]"]
    {
        let refusal = run(&sandbox, &format!("check a.vcd --clock clk -i {}", rules(&sandbox, formula)));
        refusal.refuses("this is text");
    }
    run(&sandbox, &format!("check a.vcd -i {}", rules(&sandbox, "state == \"A"))).refuses("no closing quote");
    let chosen = "(busy ? past(state) : \"SEND\") == before && !stable(state)";
    run(&sandbox, &format!("check a.vcd --clock clk -i {}", rules(&sandbox, chosen))).exits(0);
}

fn rules(sandbox: &Sandbox, formulas: &str) -> &'static str {
    sandbox.write("rules.txt", formulas);
    "rules.txt"
}

#[test]
fn explain_and_diff_reason_about_texts() {
    let sandbox = machine();
    let fate = |formula: &str| {
        sandbox
            .run(&["explain", "a.vcd", formula, "--clock", "clk", "-t", "hardware", "--format", "json"])
            .json()["fate"]
            .clone()
    };
    assert_eq!(fate(r#"busy || state == "IDLE""#), "reported");
    assert_eq!(fate(r#"state != "HALT""#), "implied");
    assert_eq!(fate(r#"state != "LOAD""#), "fails");

    sandbox.write("a.txt", "s == t\nt == \"A\"\n").write("b.txt", "s in {\"A\", \"B\"}\n");
    let difference = run(&sandbox, "diff a.txt b.txt --format json").exits(1).json();
    assert_eq!(difference["only_in_a"], json!(["s == t", "t == \"A\""]));
    assert_eq!(difference["only_in_b"], json!([]));
}

#[test]
fn odd_texts_stay_text() {
    let sandbox = Sandbox::new();
    sandbox.write("t.vcd", dump(&["=1+1", r#"a"\\\040#"#, r"</script>\033"]));
    let table = run(&sandbox, "convert t.vcd --clock clk --signals state").text();
    assert_eq!(table.lines().take(4).join("|"), r#"top.state|'=1+1|"a""\ #"|</script>\u{1b}"#);
    run(&sandbox, "mine t.vcd --clock clk --signals state -t hardware -o list.txt").exits(0);
    assert_eq!(formulas(&sandbox.read("list.txt")), [r#"state in {"</script>\u{1b}", "=1+1", "a\"\\ #"}"#]);
    assert_eq!(run(&sandbox, "check t.vcd -i list.txt").text(), "0 violated, 1 held, 0 untested\n");
    let page = run(&sandbox, "export list.txt --trace t.vcd --format html").text();
    assert!(page.contains(r"\u003c/script>") && !page.contains('\u{1b}'));
    let info = run(&sandbox, "info t.vcd --signals mode --format json").json();
    assert_eq!(info["signals"][0]["type"], "text");
    assert_eq!(info["signals"][0]["texts"], json!(["fast", "slow"]));
}

#[test]
fn a_state_that_is_dumped_with_its_number_goes_by_its_name_too() {
    let sandbox = Sandbox::new();
    sandbox.write("t.vcd", dump(&["IDLE/0", "LOAD/1"]));
    let list = rules(&sandbox, "busy == (state != \"IDLE\")\nbusy == (state == \"LOAD/1\")\n");
    let verdict = run(&sandbox, &format!("check t.vcd --clock clk -i {list}")).text();
    assert_eq!(verdict, "0 violated, 2 held, 0 untested\n");
}

#[test]
fn traces_that_disagree_on_a_signal_give_no_false_invariant() {
    let sandbox = Sandbox::new();
    sandbox.write("mixed.vcd", dump(&["1", "A"])).write("digits.vcd", dump(&["1"]));
    let mine = "--clock clk --signals state --signals busy -t nVar0==const0 -t nVar0!=\"B\" --keep all";
    run(&sandbox, &format!("mine mixed.vcd digits.vcd {mine}")).refuses("--text reads");
    run(&sandbox, &format!("mine mixed.vcd digits.vcd {mine} --text state")).exits(0);
    run(&sandbox, &format!("mine mixed.vcd {mine} -o list.txt")).exits(0);
    assert_eq!(run(&sandbox, "check digits.vcd -i list.txt").text(), "0 violated, 1 held, 0 untested\n");

    let messages = (0..300).map(|number| format!("m{number}")).chain(["B".to_owned()]).collect_vec();
    sandbox.write("log.vcd", dump(&messages.iter().map(String::as_str).collect_vec()));
    assert_eq!(formulas(&run(&sandbox, &format!("mine mixed.vcd log.vcd {mine}")).text()), [""; 0]);
}

#[test]
fn formats_without_text_say_what_they_leave_out() {
    let sandbox = machine();
    let warning = run(&sandbox, "convert a.vcd --clock clk -o t.mangrove").exits(0).stderr;
    assert!(warning.contains("left out the signals of text"), "{warning}");
    assert_eq!(sandbox.read("t.variables"), "top.busy\ntop.n\n");

    let export = format!(
        "export {} --trace a.vcd --clock clk --format sva",
        rules(&sandbox, "!busy |=> stable(state, n)")
    );
    let module = run(&sandbox, &export).exits(0);
    assert!(module.stderr.contains("left out 1 invariant on signals of text"), "{module:?}");
    assert!(module.stdout.contains("top.n;") && !module.stdout.contains("top.state"), "{module:?}");
    run(&sandbox, &format!("{export} --reset state==\"IDLE\"")).refuses("`top.state` is text");
}
