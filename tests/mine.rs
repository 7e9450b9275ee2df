//! `mine`, `check`, `info` and `convert` on small traces of our own.

mod common;

use common::Sandbox;
use serde_json::{Value, json};

/// A CSV trace of `rows` instants.
fn table<const N: usize>(header: &str, rows: i64, row: impl Fn(i64) -> [String; N]) -> String {
    (0..rows).fold(format!("{header}\n"), |text, at| text + &row(at).join(",") + "\n")
}

macro_rules! cells {
    ($($cell:expr),*) => { [$($cell.to_string()),*] };
}

fn scrambled(at: i64, salt: u64) -> i64 {
    fastrand::Rng::with_seed(at as u64 * 97 + salt).i64(0..1000)
}

fn adder() -> String {
    table("a,b,sum", 200, |at| {
        cells![scrambled(at, 1), scrambled(at, 2), scrambled(at, 1) + scrambled(at, 2)]
    })
}

fn formulas(result: &Value) -> Vec<&str> {
    result["invariants"]
        .as_array()
        .unwrap()
        .iter()
        .map(|invariant| invariant["formula"].as_str().unwrap())
        .collect()
}

/// Every instance of `template` that holds.
fn all(trace: &str, template: &str, flags: &[&str]) -> Vec<String> {
    let sandbox = Sandbox::new();
    let run = sandbox
        .write("t.csv", trace)
        .run(&[&["mine", "t.csv", "-t", template, "--keep", "all", "--format", "json"], flags].concat());
    formulas(&run.exits(0).json()).into_iter().map(String::from).collect()
}

#[test]
fn each_format_reports_the_invariant() {
    let sandbox = Sandbox::new();
    let mine = |more: &[&str]| {
        sandbox
            .write("t.csv", adder())
            .run(&[&["mine", "t.csv", "-t", "sum: nVar0 == nVar1 + nVar2", "--keep", "all"], more].concat())
            .exits(0)
    };
    assert_eq!(
        mine(&[]).stdout.lines().filter(|line| !line.starts_with('#')).collect::<Vec<_>>(),
        ["sum == a + b"]
    );
    assert_eq!(
        mine(&["--format", "csv"]).stdout,
        "template,variables,formula,support,evidence\nsum,sum a b,sum == a + b,200,\n"
    );
    mine(&["-o", "out.json", "--stats", "--no-inference"]);
    let result: Value = serde_json::from_str(&sandbox.read("out.json")).unwrap();
    assert_eq!(
        [&result["format"], &result["version"], &result["instants"]],
        [&json!("mangrove-invariants"), &json!(1), &json!(200)]
    );
    assert_eq!(
        result["invariants"],
        json!([{"template": "sum", "variables": ["sum", "a", "b"], "formula": "sum == a + b", "support": 200}])
    );
    assert_eq!(
        [&result["stats"]["engine"], &result["stats"]["candidates"], &result["stats"]["scanned"]],
        [&json!("cpu"), &json!(3), &json!(3)]
    );
}

#[test]
fn constants_are_mined_in_each_shape() {
    let trace = table("x,y,z,on", 50, |at| {
        cells![6 * at + 2, 18 * at - 1, if at % 2 == 0 { 7 } else { -(at % 3) }, 1 - at % 2]
    });
    assert_eq!(all(&trace, "nVar0 == const0 * nVar1 + const1", &[]), ["y == 3 * x - 7"]);
    assert_eq!(all(&trace, "nVar0 <= const0", &[]), ["x <= 296", "y <= 881", "z <= 7"]);
    assert_eq!(all(&trace, "const0 <= nVar0", &[]), ["2 <= x", "-1 <= y", "-2 <= z"]);
    assert_eq!(all(&trace, "nVar0 in const0", &[]), ["z in {-2, -1, 0, 7}"]);
    // -1 % 18 is -1, so `y` has no modulus.
    assert_eq!(all(&trace, "nVar0 % const0 == const1", &[]), ["x % 6 == 2"]);
    assert_eq!(all(&trace, "bVar0 -> nVar0 == const0", &[]), ["on -> z == 7"]);
    assert_eq!(
        all(&trace, "on |=> nVar0 == past(nVar0) + const0", &[]),
        ["on |=> x == past(x) + 6", "on |=> y == past(y) + 18"]
    );
}

#[test]
fn real_constants_come_out_short() {
    let trace = table("celsius,fahrenheit", 80, |at| {
        cells![at as f64 * 0.37 - 9.1, (at as f64 * 0.37 - 9.1) * 1.8 + 32.0]
    });
    assert_eq!(
        all(&trace, "fahrenheit == const0 * nVar0 + const1", &[]),
        ["fahrenheit == 1.8 * celsius + 32.0"]
    );
    let rounded = "a,b,c\n0.1,0.2,0.3\n1.5,2.25,3.75\n";
    assert_eq!(all(rounded, "nVar0 == nVar1 + nVar2", &[]), ["c == a + b"]);
    assert!(all(rounded, "nVar0 == nVar1 + nVar2", &["--tolerance", "0"]).is_empty());
}

#[test]
fn past_crosses_when_but_no_reset() {
    let trace = "rst,on,n\n1,0,9\n0,1,2\n0,0,3\n0,1,4\n1,0,0\n0,1,7\n0,1,8\n";
    assert!(all(trace, "nVar0 == past(nVar0) + 1", &[]).is_empty());
    assert_eq!(all(trace, "nVar0 == past(nVar0) + 1", &["--reset", "rst"]), ["n == past(n) + 1"]);
    assert_eq!(all(trace, "nVar0 - past(nVar0) in const0", &["--when", "on"]), ["n - past(n) in {-7, 1, 7}"]);
}

#[test]
fn several_traces_are_mined_together() {
    let sandbox = Sandbox::new();
    sandbox.write("one.csv", "a,b\n0,0\n1,1\n").write("two.csv", "b,a\n5,5\n6,6\n");
    let result = sandbox
        .run(&[
            "mine",
            "one.csv",
            "two.csv",
            "-t",
            "nVar0 == nVar1",
            "-t",
            "a == past(a) + 1",
            "--keep",
            "all",
            "--format",
            "json",
        ])
        .json();
    assert_eq!(formulas(&result), ["a == b", "a == past(a) + 1"]);
    assert_eq!([&result["invariants"][0]["support"], &result["invariants"][1]["support"]], [4, 2]);
}

#[test]
fn with_unknowns_equality_is_not_transitive() {
    let sandbox = Sandbox::new();
    sandbox.write("t.csv", "a,b,c\n2,2,\n,3,3\n4,,5\n");
    let result = sandbox
        .run(&[
            "mine",
            "t.csv",
            "-t",
            "nVar0 == nVar1",
            "-t",
            "nVar0 != nVar1",
            "--keep",
            "minimal",
            "--format",
            "json",
        ])
        .json();
    assert_eq!(formulas(&result), ["a == b", "b == c", "a != c"]);
}

#[test]
fn a_family_is_tested_member_by_member() {
    let trace = "a,b,c\n1,0,0\n1,1,\n0,0,1\n";
    assert!(all(trace, "onehot0(bVar0, bVar1, bVar2)", &[]).is_empty());
    let sandbox = Sandbox::new();
    sandbox.write("t.csv", trace).write("rules.txt", "onehot0(a, b, c)\n");
    let result =
        sandbox.run(&["check", "t.csv", "--invariants", "rules.txt", "--format", "json"]).exits(1).json();
    assert_eq!(result["violations"][0]["values"], json!({"a": 1, "b": 1}));
}

#[test]
fn likely_keeps_what_has_evidence_and_merges_families() {
    let sandbox = Sandbox::new();
    let state = |at: i64| scrambled(at, 3) % 4;
    sandbox.write(
        "t.csv",
        table("s_idle,s_load,s_run,len,tag", 400, |at| {
            cells![state(at) == 0, state(at) == 1, state(at) == 2, 3 + scrambled(at, 4) % 12, at]
        }),
    );
    let result = sandbox
        .run(&["mine", "t.csv", "-t", "software", "-t", "!(bVar0 && bVar1)", "--format", "json"])
        .json();
    let mut found = formulas(&result);
    found.sort_unstable();
    assert_eq!(found, ["len <= 14", "len >= 3", "onehot0(s_idle, s_load, s_run)"]);
    assert!(result["left_out"].as_u64() >= Some(2));
}

#[test]
fn likely_finds_a_guarded_sum_once_and_not_the_reset() {
    let sandbox = Sandbox::new();
    let row = |at: i64| {
        let [op, a, b, noise] =
            [(1, 4), (2, 256), (3, 256), (4, 2)].map(|(salt, range)| scrambled(at, salt) % range);
        let (add, y) = (op == 0, if op == 0 { a + b } else { scrambled(at, 5) % 512 });
        cells![at < 3, add, add && noise == 1, a, b, y]
    };
    sandbox.write("t.csv", table("rst,add,add_fast,a,b,y", 2000, row));
    let templates =
        ["-t", "bVar0 -> nVar0 == nVar1 + nVar2", "-t", "!bVar0", "-t", "bVar0 -> bVar1", "--reset", "rst"];
    let result = sandbox.run(&[&["mine", "t.csv", "--format", "json"], &templates[..]].concat()).json();
    assert_eq!(formulas(&result), ["add_fast -> add", "add -> y == a + b"]);
    let answer =
        sandbox.run(&[&["explain", "t.csv", "add_fast -> y == a + b"], &templates[..]].concat()).exits(0);
    assert!(
        answer.stdout.contains("follows from:\n  add_fast -> add\n  add -> y == a + b\n"),
        "{}",
        answer.stdout
    );
}

#[test]
fn likely_keeps_rare_guards_fan_outs_and_guarded_sets() {
    let sandbox = Sandbox::new();
    let row = |at: i64| {
        let (error, on, data) = (at % 125 == 60, scrambled(at, 1) % 2 == 0, scrambled(at, 2));
        let gated = |salt| if on { data } else { scrambled(at, salt) };
        let reading = if error { String::new() } else { scrambled(at, 3).to_string() };
        cells![error, if error { 77 } else { scrambled(at, 4) }, reading, on, data, gated(5), gated(6)]
    };
    sandbox.write("t.csv", table("error,code,reading,on,data,first,second", 5000, row));
    let mine = |template| sandbox.run(&["mine", "t.csv", "-t", template, "--format", "json"]).json();
    assert_eq!(formulas(&mine("bVar0 -> nVar0 in const0")), ["error -> code == 77"]);
    let copies = mine("bVar0 -> nVar0 == nVar1");
    assert_eq!(formulas(&copies).len(), 2, "{copies}");
}

#[test]
fn explain_finds_whatever_is_listed() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "t.csv",
        table("x,y", 200, |at| cells![scrambled(at, 1) as f64 / 4.0, scrambled(at, 1) as f64 / 2.0 - 3.5]),
    );
    let result = sandbox.run(&["mine", "t.csv", "--format", "json"]).json();
    assert!(formulas(&result).contains(&"y == 2.0 * x - 3.5"), "{result}");
    for (place, formula) in formulas(&result).into_iter().enumerate() {
        let answer = sandbox.run(&["explain", "t.csv", formula]).text();
        assert!(answer.contains(&format!("reported, as number {} of", place + 1)), "{formula}: {answer}");
    }
}

#[test]
fn a_seldom_known_signal_is_no_evidence() {
    let sandbox = Sandbox::new();
    // `rare` is known only while `small` is 0, so the order says nothing about `rare`.
    let row = |at: i64| match scrambled(at, 1) % 4 {
        0 => cells![0, scrambled(at, 2) % 100],
        _ => cells![scrambled(at, 3) % 100, ""],
    };
    sandbox.write("t.csv", table("small,rare", 2000, row));
    let mine = |keep| {
        sandbox.run(&["mine", "t.csv", "-t", "nVar0 <= nVar1", "--keep", keep, "--format", "json"]).json()
    };
    assert_eq!(formulas(&mine("minimal")), ["small <= rare"]);
    assert!(formulas(&mine("likely")).is_empty());
}

#[test]
fn a_program_point_that_keeps_no_instant_is_passed_over() {
    let sandbox = Sandbox::new();
    sandbox.write("t.dtrace", include_str!("../fuzz/seeds/daikon/calls.dtrace"));
    let result =
        sandbox.run(&["mine", "t.dtrace", "--when", "n > 1000000", "--format", "json"]).exits(0).json();
    assert!(formulas(&result).iter().all(|formula| !formula.starts_with("n ")), "{result}");
}

#[test]
fn check_reads_back_any_name_with_the_saved_options() {
    let sandbox = Sandbox::new();
    let header = "rst,\"a`b\",\\u{41},in,x[3],\"say \"\"#\"\"\"";
    sandbox.write("good.csv", format!("{header}\n1,9,9,9,9,8\n0,2,2,2,2,2\n0,3,3,3,3,3\n"));
    sandbox.write("bad.csv", format!("{header}\n1,9,8,9,9,9\n0,1,1,1,1,1\n0,1,0,1,1,1\n0,1,0,1,1,1\n"));
    for saved in ["saved.json", "saved.txt"] {
        sandbox
            .run(&[
                "mine",
                "good.csv",
                "-t",
                "nVar0 == nVar1",
                "--keep",
                "all",
                "--reset",
                "rst",
                "-o",
                saved,
            ])
            .exits(0);
        assert_eq!(
            sandbox.run(&["check", "good.csv", "--invariants", saved]).text(),
            "0 violated, 10 held, 0 untested\n"
        );
        let result =
            sandbox.run(&["check", "bad.csv", "--invariants", saved, "--format", "json"]).exits(1).json();
        let first = &result["violations"][0];
        assert_eq!([&result["held"], &first["instant"], &first["count"]], [6, 2, 2]);
        assert_eq!(
            [&first["formula"], &first["values"]],
            [&json!("`a``b` == `\\u{5c}u{41}`"), &json!({"a`b": 1, "\\u{41}": 0})]
        );
    }
}

#[test]
fn files_of_version_1_still_open() {
    let sandbox = Sandbox::new();
    sandbox.write("t.csv", "rst,n\n1,1\n0,0\n");
    sandbox.write(
        "v1.txt",
        "# mangrove-invariants 1 {\"options\":{\"reset\":\"rst\"},\"types\":{\"n\":\"integer\"}}\n~n == -1\n",
    );
    sandbox.write("v1.json", r#"{"format": "mangrove-invariants", "version": 1, "options": {"reset": "rst"}, "types": {"n": "integer"}, "invariants": [{"formula": "~n == -1"}]}"#);
    for saved in ["v1.txt", "v1.json"] {
        assert_eq!(sandbox.run(&["check", "t.csv", "-i", saved]).text(), "0 violated, 1 held, 0 untested\n");
    }
    sandbox
        .write("v9.txt", "# mangrove-invariants 9\nn == 0\n")
        .run(&["check", "t.csv", "-i", "v9.txt"])
        .refuses("version 9");
}

#[test]
fn test_vectors_list_each_failing_row_on_both_engines() {
    let sandbox = Sandbox::new();
    sandbox.write("vectors.csv", "op,a,b,out\n0,200,100,44\n1,3,5,254\n0,1,1,3\n1,9,9,1\n");
    sandbox
        .write("model.txt", "fn alu(op, a, b) = wrap(op ? a - b : a + b, 8)\nmodel: out == alu(op, a, b)\n");
    for engine in ["cpu", "gpu"] {
        let run = sandbox.run(&["check", "vectors.csv", "-i", "model.txt", "--engine", engine]).exits(1);
        let expected = "violated: model: out == alu(op, a, b)\n  2 times in vectors.csv\n  at instant 2: out = 3, op = 0, a = 1, b = 1\n  \
                        at instant 3: out = 1, op = 1, a = 9, b = 9\n\n1 violated, 0 held, 0 untested\n";
        assert_eq!(run.stdout, expected);
    }
    sandbox.run(&["check", "vectors.csv", "-i", "model.txt", "-o", "report.xml"]).exits(1);
    assert!(
        sandbox.read("report.xml").contains(r#"<testsuite name="mangrove check" tests="1" failures="1""#)
    );
}

#[test]
fn convert_and_info_show_the_sampled_table() {
    let sandbox = Sandbox::new();
    sandbox.write("t.csv", "rst,n,r\n1,5,0.5\n0,-3,\n0,4,2\n");
    assert_eq!(
        sandbox.run(&["convert", "t.csv", "--reset", "rst", "--exclude", "rst"]).text(),
        "n,r\n-3,\n4,2.0\n"
    );
    sandbox.run(&["convert", "t.csv", "-o", "t.mangrove"]).refuses("--unknown zero");
    sandbox.run(&["convert", "t.csv", "--signals", "n", "-o", "t.mangrove"]).exits(0);
    assert_eq!([sandbox.read("t.mangrove"), sandbox.read("t.variables")], ["1 3\n5 -3 4 \n", "n\n"]);
    let info = sandbox.run(&["info", "t.csv", "--format", "json"]).json();
    assert_eq!(
        info["signals"][1],
        json!({"name": "n", "type": "integer", "width": 4, "signed": true, "min": -3, "max": 5, "unknowns": 0})
    );
}

#[test]
fn bad_input_gets_one_message_and_leaves_the_output_alone() {
    let sandbox = Sandbox::new();
    sandbox
        .write("t.csv", adder())
        .write("bad.tpl", "ok: bVar0\nnot_ok: nVar0 +\n")
        .write("rules.txt", "sun == 1\n")
        .write("out.json", "before");
    let cases: [(&[&str], &str); 8] = [
        (&["mine", "gone.csv"], "gone.csv"),
        (&["mine", "t.csv", "-t", "bad.tpl"], "bad.tpl:2:16: expected a value"),
        (&["mine", "t.csv", "-t", "gone.tpl"], "cannot read gone.tpl"),
        (&["mine", "t.csv", "-t", "papr"], "`mangrove templates` lists the packs"),
        (&["mine", "t.csv", "--reset", "a"], "expected a boolean"),
        (&["mine", "t.csv", "--reset", "a >= 0"], "leave none of its instants"),
        (&["mine", "t.csv", "--max-candidates", "5"], "narrow it with --signals"),
        (&["check", "t.csv", "-i", "rules.txt"], "near matches: sum"),
    ];
    for (args, cause) in cases {
        sandbox.run(&[args, &["-o", "out.json"]].concat()).refuses(cause);
        assert_eq!(sandbox.read("out.json"), "before");
    }
    sandbox.run(&["mine", "t.csv", "-o", "no/such/folder.json"]).refuses("cannot write no/such/folder.json");
}

#[test]
fn templates_completions_and_the_manual_are_printed() {
    let sandbox = Sandbox::new();
    assert!(sandbox.run(&["templates"]).text().contains("e.g. a && !b |=> stable(x)"));
    assert!(sandbox.run(&["completions", "bash"]).text().contains("--no-inference"));
    assert!(sandbox.run(&["man"]).text().contains(".SH \"MANGROVE CHECK\""));
}

#[cfg(unix)]
mod endings {
    use std::io::Read;
    use std::process::{Command, Stdio};

    use super::*;

    /// Constant flags, whose invariants take gigabytes to write.
    fn endless(sandbox: &Sandbox) -> Command {
        let names: Vec<String> = (0..600).map(|index| format!("s{index}")).collect();
        sandbox.write("t.csv", format!("{}\n{}\n", names.join(","), ["0"; 600].join(",")));
        let mut command = sandbox.command();
        command
            .args(["mine", "t.csv", "-t", "paper", "--keep", "all"])
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
    }

    fn files(sandbox: &Sandbox) -> usize {
        std::fs::read_dir(sandbox.path("")).unwrap().count()
    }

    #[test]
    fn a_closed_pipe_is_quiet() {
        for format in ["text", "json", "csv"] {
            let sandbox = Sandbox::new();
            let mut child = endless(&sandbox).args(["--format", format]).spawn().unwrap();
            child.stdout.take().unwrap().read_exact(&mut [0; 100]).unwrap();
            assert_eq!(common::Run::from(child.wait_with_output().unwrap()).exits(0).stderr, "");
        }
    }

    #[test]
    fn an_interrupt_is_quiet_and_leaves_no_file() {
        let sandbox = Sandbox::new();
        let mut child = endless(&sandbox).args(["-o", "out.txt"]).spawn().unwrap();
        let is_written = |entry: std::fs::DirEntry| entry.metadata().is_ok_and(|file| file.len() > 100_000);
        while !std::fs::read_dir(sandbox.path("")).unwrap().flatten().any(is_written) {
            assert!(child.try_wait().unwrap().is_none());
        }
        assert!(
            Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]).status().unwrap().success()
        );
        assert_eq!(common::Run::from(child.wait_with_output().unwrap()).exits(130).stderr, "");
        assert_eq!(files(&sandbox), 1);
    }

    #[test]
    fn a_full_disk_leaves_no_file() {
        let sandbox = Sandbox::new();
        let mine = endless(&sandbox);
        let mut limited = Command::new("sh");
        limited
            .current_dir(sandbox.path(""))
            .args(["-c", "ulimit -f 8; exec \"$@\" -o out.txt", "sh"])
            .arg(mine.get_program())
            .args(mine.get_args());
        common::Run::from(limited.output().unwrap()).refuses("cannot write out.txt");
        assert_eq!(files(&sandbox), 1);
    }
}
