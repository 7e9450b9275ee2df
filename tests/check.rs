//! `check`, `explain` and `templates`, and names that must stay text in every report.

mod common;

use common::{Run, Sandbox};
use serde_json::{Value, json};

/// A sandbox with the FIFO's `pass.vcd` and `fail.vcd`.
fn fifo() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox
        .write("pass.vcd", include_str!("../examples/fifo/pass.vcd"))
        .write("fail.vcd", include_str!("../examples/fifo/fail.vcd"));
    sandbox
}

fn mangrove(sandbox: &Sandbox, line: &str) -> Run {
    sandbox.run(&line.split_whitespace().collect::<Vec<_>>())
}

const RULES: &str = "count <= 8\nfreed: pop |=> in_ready\ncount < 8\npast(count, 1000) < 9\n";

#[test]
fn violations_come_earliest_first_with_time_values_and_count() {
    let sandbox = fifo();
    sandbox.write("rules.txt", RULES);
    let check = "check fail.vcd -i rules.txt --clock clk --reset rst";
    let expected = json!({"format": "mangrove-check", "version": 1, "held": 1, "untested": 1, "violations": [
        {"formula": "count < 8", "trace": "fail.vcd", "instant": 88, "time": "885 ns", "count": 412, "episodes": 1,
         "values": {"tb.dut.count": 8}, "last_right": {"instant": 87, "time": "875 ns"}},
        {"formula": "pop |=> in_ready", "name": "freed", "trace": "fail.vcd", "instant": 94, "time": "945 ns",
         "count": 226, "episodes": 1, "values": {"past(tb.dut.pop)": 1, "tb.dut.in_ready": 0},
         "last_right": {"instant": 86, "time": "865 ns"}},
        ],
        "events": [{"trace": "fail.vcd", "instant": 88, "time": "885 ns", "scope": "tb.dut", "signals": [], "violations": [0, 1]}],
        "alike": [{"formula": "count < 8", "traces": ["fail.vcd"]}],
        "warnings": [], "waived": [], "never_fired": [], "idle_runs": []});
    for engine in ["cpu", "gpu"] {
        assert_eq!(
            mangrove(&sandbox, &format!("{check} --format json --engine {engine}")).exits(1).json(),
            expected
        );
    }
    assert_eq!(
        mangrove(&sandbox, check).exits(1).stdout,
        "== 2 invariants break together in fail.vcd, from 885 ns (instant 88), in tb.dut

violated: count < 8
  412 times in fail.vcd, first at 885 ns (instant 88)
  tb.dut.count = 8
  last right at 875 ns (instant 87)

violated: freed: pop |=> in_ready
  226 times in fail.vcd, first at 945 ns (instant 94)
  past(tb.dut.pop) = 1, tb.dut.in_ready = 0
  last right at 865 ns (instant 86)

2 violated, 1 held, 1 untested
"
    );
}

#[test]
fn junit_has_a_case_for_each_formula() {
    let sandbox = fifo();
    sandbox.write("rules.txt", RULES.replace("count < 8\n", ""));
    let run =
        mangrove(&sandbox, "check fail.vcd -i rules.txt --clock clk --reset rst -o report.xml").exits(1);
    assert_eq!((&*run.stdout, &*run.stderr), ("", "1 violated, 1 held, 1 untested\n"));
    assert_eq!(
        sandbox.read("report.xml"),
        r#"<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="mangrove" tests="3" failures="1" errors="0" skipped="1">
  <testsuite name="mangrove check" tests="3" failures="1" errors="0" skipped="1">
    <testcase classname="invariants" name="count &lt;= 8"/>
    <testcase classname="invariants" name="freed">
      <failure type="violation" message="fails in fail.vcd at 945 ns (instant 94): past(tb.dut.pop) = 1, tb.dut.in_ready = 0">violated: freed: pop |=&gt; in_ready
  226 times in fail.vcd, first at 945 ns (instant 94)
  past(tb.dut.pop) = 1, tb.dut.in_ready = 0
  last right at 865 ns (instant 86)</failure>
    </testcase>
    <testcase classname="invariants" name="past(count, 1000) &lt; 9">
      <skipped message="no instant has all its values known"/>
    </testcase>
  </testsuite>
</testsuites>
"#
    );
}

#[test]
fn each_trace_has_its_own_violation_and_its_own_past() {
    let sandbox = Sandbox::new();
    sandbox
        .write("one.csv", "n\n2\n3\n4\n9\n")
        .write("two.csv", "n\n20\n30\n40\n")
        .write("rules.txt", "n == past(n) + 1\n");
    let result = mangrove(&sandbox, "check one.csv two.csv -i rules.txt --format json").exits(1).json();
    let place = |violation: &Value| json!([violation["trace"], violation["instant"], violation["count"]]);
    let places: Vec<Value> = result["violations"].as_array().unwrap().iter().map(place).collect();
    assert_eq!(places, [json!(["two.csv", 1, 2]), json!(["one.csv", 3, 1])]);
}

#[test]
fn saved_options_apply_until_a_flag_overrides_them() {
    let sandbox = fifo();
    for saved in ["saved.json", "saved.txt"] {
        let mine = "mine pass.vcd -t count>=const0 --keep all --clock clk --when !empty --signed count";
        mangrove(&sandbox, &format!("{mine} -o {saved}")).exits(0);
        assert!(sandbox.read(saved).contains("tb.dut.count >= -8"));
        sandbox.write(saved, sandbox.read(saved).replace(">= -8", "in {1, 2, 3, 4, 5, 6, 7, -8}"));
        mangrove(&sandbox, &format!("check pass.vcd -i {saved}")).exits(0);
        for (flag, value) in [("--when !full", 0), ("--signed head", 8)] {
            let result = mangrove(&sandbox, &format!("check pass.vcd -i {saved} --format json {flag}"))
                .exits(1)
                .json();
            assert_eq!(result["violations"][0]["values"], json!({"tb.dut.count": value}));
        }
    }
}

#[test]
fn a_missing_signal_is_an_error_even_in_one_trace_of_several() {
    let sandbox = Sandbox::new();
    sandbox.write("both.csv", "a,b\n2,2\n").write("one.csv", "a\n2\n").write("rules.txt", "a == 2\na == b\n");
    mangrove(&sandbox, "check one.csv -i rules.txt").refuses("rules.txt:2:6: no signal is named `b`");
    mangrove(&sandbox, "check both.csv one.csv -i rules.txt").refuses("one.csv: it has no signal `b`");
}

#[test]
fn a_file_that_holds_no_invariants_is_no_silent_pass() {
    let sandbox = Sandbox::new();
    sandbox.write("t.csv", "a\n2\n");
    let check = |content: &str| mangrove(sandbox.write("saved", content), "check t.csv -i saved");
    check(r#"{"format": "mangrove-invariants", "version": 1}"#).refuses("no list of `invariants`");
    check(r#"{"format": "mangrove-check", "version": 1}"#).refuses("the format is `mangrove-check`");
    check(r#"{"format": "mangrove-invariants", "version": 1, "invariants": [{"formula": "a"#)
        .refuses("saved:1:");
    check(&mangrove(&sandbox, "mine t.csv --format csv").text()).refuses("save them as .json or .txt");
    check("nVar0 == 2").refuses("only a template may hold this");
    check("# nothing\n").refuses("the list is empty");
}

#[test]
fn every_failing_test_vector_is_listed_by_its_label() {
    let sandbox = Sandbox::new();
    let wrong = [0, 63, 64, 4096, 65_535, 65_536, 69_999];
    let row = |at: u64| {
        let (a, b) = (at * 0x9e37_79b9 % (1 << 32), at * 0x85eb_ca6b % (1 << 32));
        format!("test{at},{a:#x},{b:#x},{}\n", ((a * b) >> 32) + u64::from(wrong.contains(&at)))
    };
    sandbox.write("vectors.csv", "name,a,b,high\n".to_owned() + &(0..70_000).map(row).collect::<String>());
    sandbox.write("model.txt", "fn top(x) = x >> 32\nfn mulhu(a, b) = top(a * b)\nhigh == mulhu(a, b)\n");
    for engine in ["cpu", "gpu"] {
        let check = format!("check vectors.csv -i model.txt --time name --format json --engine {engine}");
        let result = mangrove(&sandbox, &check).exits(1).json();
        let failures = result["violations"][0]["failures"].as_array().unwrap();
        let listed: Vec<Value> =
            failures.iter().map(|failure| json!([failure["instant"], failure["time"]])).collect();
        assert_eq!(listed, wrong.map(|at| json!([at, format!("test{at}")])));
    }
    let two = mangrove(&sandbox, "check vectors.csv -i model.txt --time name --list 2").exits(1).stdout;
    assert!(two.contains("at test63 (instant 63): ") && two.contains("and 5 more"), "{two}");
}

#[test]
fn many_violations_share_the_rows_that_are_listed() {
    let sandbox = Sandbox::new();
    sandbox.write("t.csv", "n\n".to_owned() + &"2\n".repeat(6000)).write("rules.txt", "n > 2\n".repeat(20));
    let text = mangrove(&sandbox, "check t.csv -i rules.txt").exits(1).stdout;
    assert_eq!([text.matches("  at instant").count(), text.matches("and 1,000 more").count()], [100_000, 20]);
}

#[test]
fn program_points_are_saved_and_checked_apart() {
    let sandbox = Sandbox::new();
    let trace = include_str!("../fuzz/seeds/daikon/calls.dtrace");
    sandbox.write("good.dtrace", trace).write("bad.dtrace", trace.replace("\n-5\n", "\n-4\n"));
    for saved in ["saved.json", "saved.txt"] {
        mangrove(&sandbox, &format!("mine good.dtrace -t n<=const0 --keep all -o {saved}")).exits(0);
        let result =
            mangrove(&sandbox, &format!("check bad.dtrace -i {saved} --format json")).exits(1).json();
        let (held, first) = (&result["held"], &result["violations"][0]);
        assert_eq!(
            json!([held, first["formula"], first["point"]]),
            json!([1, "n <= -5", "f(int, char):::EXIT"])
        );
    }
}

const NAMES: [&str; 14] = [
    "<script>",
    "=1+1",
    "*/",
    "\x1b[31mred",
    "\u{9b}2J",
    "\u{202e}txt",
    "]]>",
    "@sum",
    "a\"b",
    "a`b",
    "two\nlines",
    "# point \"x\"",
    "größe",
    "const0",
];

/// A sandbox whose `good.csv` has each of the names at 2 or more, and whose `bad.csv` does not.
fn oddly_named() -> Sandbox {
    let sandbox = Sandbox::new();
    let header = NAMES.map(|name| format!("\"{}\"", name.replace('"', "\"\""))).join(",");
    for (file, low) in [("good.csv", "2"), ("bad.csv", "-2")] {
        sandbox.write(
            file,
            format!("{header}\n{}\n{}\n", NAMES.map(|_| "3").join(","), NAMES.map(|_| low).join(",")),
        );
    }
    sandbox
}

#[test]
fn any_name_reads_back_as_the_same_signal() {
    let sandbox = oddly_named();
    let mine = "mine good.csv -t nVar0>=const0 --keep all";
    let mined = mangrove(&sandbox, &format!("{mine} --format json")).json();
    for saved in ["saved.json", "saved.txt"] {
        mangrove(&sandbox, &format!("{mine} -o {saved}")).exits(0);
        let result = mangrove(&sandbox, &format!("check bad.csv -i {saved} --format json")).exits(1).json();
        for (index, name) in NAMES.into_iter().enumerate() {
            let (invariant, violation) = (&mined["invariants"][index], &result["violations"][index]);
            assert_eq!([&invariant["variables"], &violation["values"]], [&json!([name]), &json!({name: -2})]);
            assert_eq!(violation["formula"], invariant["formula"]);
        }
    }
}

#[test]
fn names_stay_text_in_every_report() {
    let sandbox = oddly_named();
    let mine = "mine good.csv -t nVar0>=const0 --keep all";
    mangrove(&sandbox, &format!("{mine} -o saved.txt")).exits(0);
    let report = |line: &str| {
        let Run { stdout, stderr, .. } = mangrove(&sandbox, line);
        let text = stdout + &stderr;
        assert!(text.contains("[31mred"), "{line}: {text}");
        assert!(
            !text.contains(|next: char| next.is_control() && next != '\n' || next == '\u{202e}'),
            "{line}"
        );
        text
    };
    let mined = |format: &str| report(&format!("{mine} --format {format}"));
    let checked = |format: &str| report(&format!("check bad.csv -i saved.txt --format {format}"));
    for format in ["text", "json"] {
        assert!(mined(format).contains("<script>") && checked(format).contains("<script>"));
    }
    report("explain bad.csv `\\u{1b}[31mred`>0");
    report("explain good.csv `\\u{1b}[31mred`>0 --exclude *red");
    report("explain good.csv red>0");

    for page in [mined("html"), checked("html")] {
        assert_eq!(page.matches("<script").count(), 2);
    }
    let junit = checked("junit");
    assert!(junit.contains("&lt;script&gt;") && !junit.contains("<script") && !junit.contains("]]>"));
    let module = mined("sva");
    assert!(
        module.is_ascii() && !module.contains("*/") && module.matches("\"violated: ").count() == NAMES.len()
    );
    assert!(module.lines().all(|line| line.matches('"').count() % 2 == 0));
    let table =
        mangrove(&sandbox, "mine good.csv -t -nVar0<0 --keep all --format csv").text() + &mined("csv");
    for row in csv::Reader::from_reader(table.as_bytes()).records() {
        assert!(!row.unwrap().iter().any(|cell| cell.starts_with(['=', '+', '-', '@'])));
    }
}

/// What `explain` says of the FIFO's passing run, with a few templates so that the ranks stay put.
fn explain(formula: &str, more: &[&str]) -> Run {
    let sandbox = fifo();
    sandbox
        .write("few.tpl", "bVar0 != bVar1\n!(bVar0 && bVar1)\nnVar0 <= const0\n!bVar0 |=> stable(nVar0)\n");
    sandbox.run(
        &[&["explain", "pass.vcd", "--clock", "clk", "--reset", "rst", "-t", "few.tpl"], more, &[formula]]
            .concat(),
    )
}

#[track_caller]
fn assert_explains(formula: &str, more: &[&str], parts: &[&str]) {
    let text = explain(formula, more).text();
    assert!(parts.iter().all(|part| text.contains(part)), "{formula}: {text}");
}

#[test]
fn explain_says_where_a_formula_fails() {
    assert_eq!(
        explain("count < 8", &[]).exits(1).stdout,
        "It fails 499 times in pass.vcd, first at 1025 ns (instant 102):\n  tb.dut.count = 8\n"
    );
    assert_explains("count < 8", &["--when", "count > 8"], &["never tested"]);
    explain("cuont < 8", &[]).refuses("near matches: tb.dut.count");
    mangrove(&fifo(), "explain pass.vcd").refuses("a trace and then a formula");
}

#[test]
fn explain_finds_a_reported_formula_in_other_words() {
    assert_explains(
        "9 > count",
        &[],
        &["It holds, tested at 2,996 instants.\nIt is reported", ":\n  count <= 8\n"],
    );
    assert_explains("full == !in_ready", &[], &["It is reported", "  in_ready != full\n"]);
    assert_explains("in_ready || !push", &[], &["follows from:\n  !(push && full)\n  in_ready != full\n"]);
}

#[test]
fn explain_says_why_a_true_formula_is_left_out() {
    assert_explains("count < 12", &[], &["follows from:\n  count <= 8\n"]);
    assert_explains("in_data != 256", &[], &["true of any values"]);
    assert_explains("head == head", &[], &["true of any values"]);
    assert_explains("in_data <= 255", &[], &["true of any values"]);
    assert_explains("tail == wrap(head + count, 3)", &[], &["no template has its form"]);
    assert_explains("count <= 8", &["--exclude", "count"], &["--exclude leaves out count"]);
}

#[test]
fn explain_gives_the_rank_that_mine_does() {
    let sandbox = fifo();
    let mined = mangrove(&sandbox, "mine pass.vcd --clock clk --reset rst").text();
    let mined = mined.replace("tb.dut.", "").replace("  # tentative", "");
    let formulas: Vec<&str> =
        mined.lines().filter(|line| !line.is_empty() && !line.starts_with('#')).collect();
    assert!(formulas.len() > 10);
    for (formula, rank) in formulas.iter().zip(1..) {
        let text =
            sandbox.run(&["explain", "pass.vcd", "--clock", "clk", "--reset", "rst", "--", formula]).text();
        assert!(
            text.ends_with(&format!("number {rank} of {}:\n  {formula}\n", formulas.len())),
            "{formula}: {text}"
        );
    }
}

#[test]
fn explain_takes_a_family_member_by_member() {
    let members =
        ["Its member !pop |=> stable(head) is reported", "Its member !pop |=> stable(rst) is left out"];
    assert_explains("!pop |=> stable(head, rst)", &[], &members);
}

#[test]
fn templates_lists_a_file_with_its_own_examples() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "my.tpl",
        "fn gap(a, b) = abs(a - b)\nnear: gap(nVar0, nVar1) <= const0\nack: bVar0 |=> bVar1  # req |=> ack\n",
    );
    assert_eq!(
        mangrove(&sandbox, "templates my.tpl").text(),
        "my.tpl
  near  gap(nVar0, nVar1) <= const0
          e.g. abs(x - y) <= 4
  ack   bVar0 |=> bVar1
          e.g. req |=> ack
"
    );
}

/// What a terminal shows, which `script` stands in for.
#[cfg(target_os = "linux")]
fn on_a_terminal(sandbox: &Sandbox, line: &str) -> String {
    let mut script = std::process::Command::new("script");
    script.args(["-qc", &format!("'{}' {line}", env!("CARGO_BIN_EXE_mangrove")), "/dev/null"]);
    Run::from(script.current_dir(sandbox.path("")).env("NO_COLOR", "1").output().unwrap()).stdout
}

#[test]
#[cfg(target_os = "linux")]
fn a_terminal_gets_the_best_few_and_is_told_how_to_see_the_rest() {
    let sandbox = Sandbox::new();
    let header: Vec<String> = (0..50).map(|index| format!("top.\x1b[31m{index}")).collect();
    let row = |at: u64| {
        let mut random = fastrand::Rng::with_seed(at);
        (0..50).map(|_| random.u8(3..=14).to_string()).collect::<Vec<_>>().join(",") + "\n"
    };
    sandbox.write("good.csv", header.join(",") + "\n" + &(0..600).map(row).collect::<String>());
    sandbox.write("bad.csv", header.join(",") + "\n" + &["15"; 50].join(",") + "\n");
    let mine = "mine good.csv -t 'cap: nVar0 <= const0'";
    let shown = on_a_terminal(&sandbox, mine);
    assert_eq!(shown.matches(" <= 14").count(), 40, "{shown}");
    assert!(shown.contains("cap  `\\u{1b}[31m") && !shown.contains("\x1b[31m"), "{shown}");
    assert!(shown.contains("50 likely invariants") && shown.contains("-o FILE"), "{shown}");

    on_a_terminal(&sandbox, &format!("{mine} -o saved.txt"));
    let shown = on_a_terminal(&sandbox, "check bad.csv -i saved.txt");
    assert_eq!(shown.matches("violated: ").count(), 10, "{shown}");
    assert!(shown.contains("and 40 more; -o FILE") && shown.contains("50 violated"), "{shown}");
}
