//! How traces arrive: on standard input, with companion files, as FST, and past the limits.

mod common;

use std::io::Write;
use std::process::{Command, Stdio};

use common::{Run, Sandbox};

const DUMP: &str = "$timescale 1ns $end $scope module t $end $var wire 1 ! clk $end
$var reg 4 # n [3:0] $end $var real 64 % r $end $var reg 1 & \\q[0] $end $var reg 1 ' \\q[1] $end
$var reg 1 ( one [0:0] $end $upscope $end $enddefinitions $end\n";

fn piped(sandbox: &Sandbox, args: &[&str], input: &[u8]) -> Run {
    let mut command = sandbox.command();
    let mut child = command
        .args(args)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    child.stdin.take().unwrap().write_all(input).unwrap();
    child.wait_with_output().unwrap().into()
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn the_format_is_told_from_the_content_of_a_file_or_a_pipe() {
    let sandbox = Sandbox::new();
    for text in ["v0,v1\n1,7\n2,8\n", "2 2\n1 2 \n7 8 \n"] {
        assert_eq!(
            sandbox.write("wrong.vcd", text).run(&["convert", "wrong.vcd"]).text(),
            "v0,v1\n1,7\n2,8\n"
        );
        assert_eq!(piped(&sandbox, &["convert", "-"], &gzip(text.as_bytes())).text(), "v0,v1\n1,7\n2,8\n");
    }
    piped(&sandbox, &["convert", "-"], b"a\n1\n2\noops\n").refuses("standard input:4: column 1");
    for command in ["mine", "convert"] {
        let source = b"module top;\nendmodule\n";
        piped(&sandbox, &[command, "-"], source).refuses("no boolean or numeric signal");
    }
    sandbox.run(&["convert", "missing.vcd"]).refuses("cannot read missing.vcd");
}

#[test]
fn names_and_declarations_come_from_the_files_beside_a_trace() {
    let sandbox = Sandbox::new();
    sandbox.write("t.mangrove.gz", gzip(b"2 1\n4 \n5 \n")).write("t.variables", "=a\r\nb");
    let table = sandbox.run(&["convert", "t.mangrove.gz"]).text();
    assert_eq!(table, "'=a,b\n4,5\n");
    assert_eq!(
        sandbox.write("t.csv", &table).run(&["info", "t.csv", "--format", "json"]).json()["signals"][0]["name"],
        "=a"
    );
    sandbox
        .write("t.variables", "a\nb\nc\n")
        .run(&["convert", "t.mangrove.gz"])
        .refuses("3 names here, but the trace declares 2");

    let declarations = "decl-version 2.0\n\nppt p:::POINT\nvariable x\nrep-type int\n";
    sandbox.write("run.dtrace", "p:::POINT\nx\n3\n1\n").write("other.decls", declarations);
    let convert = ["convert", "run.dtrace", "--point", "p:::POINT"];
    sandbox.run(&convert).refuses("name its .decls file with --decls");
    assert_eq!(sandbox.run(&[&convert[..], &["--decls", "other.decls"]].concat()).text(), "x\n3\n");
    assert_eq!(sandbox.write("run.decls", declarations).run(&convert).text(), "x\n3\n");
}

#[test]
fn a_programs_invariants_are_checked_at_their_own_points() {
    let declarations = "decl-version 2.0\n\nppt f:::ENTER\nvariable x\nrep-type int\n\n\
        ppt f:::EXIT1\nvariable return\nrep-type int\n\n";
    let trace = |calls: &[(i32, i32)]| {
        let call =
            |(x, result): &(_, _)| format!("f:::ENTER\nx\n{x}\n1\n\nf:::EXIT1\nreturn\n{result}\n1\n\n");
        declarations.to_owned() + &calls.iter().map(call).collect::<String>()
    };
    let sandbox = Sandbox::new();
    sandbox.write("good", trace(&[(1, 2), (4, 5), (7, 8)])).write("bad", trace(&[(2, 3), (5, 9)]));
    for saved in ["saved.txt", "saved.json"] {
        sandbox.run(&["mine", "good", "-t", "nVar0 == nVar1 + 1", "--keep", "all", "-o", saved]).exits(0);
        let check =
            |flags: &[&str]| sandbox.run(&[&["check", "-i", saved, "--format", "json"], flags].concat());
        assert_eq!(check(&["good"]).exits(0).json()["held"], 1);
        let violation = &check(&["bad"]).exits(1).json()["violations"][0];
        assert_eq!(violation["point"], "f:::EXIT");
        assert_eq!(violation["values"], serde_json::json!({"return": 9, "orig(x)": 5}));
        // The entry has no `return`.
        assert_eq!(check(&["bad", "--when", "return < 9"]).exits(0).json()["held"], 1);
        check(&["bad", "--when", "y < 9"]).refuses("no signal is named `y`");
    }
}

/// `fixtures/paused.fst` is `vcd2fst`'s rendering of this text.
#[test]
fn an_fst_has_the_names_values_and_gaps_of_its_vcd() {
    let body = "#0\n0!\nb1 #\nr0.5 %\n0&\n1'\n1(\n#5\n1!\n#10\n0!\nb10 #\n#15\n1!\n#20\n$dumpoff\nx!\nbx #\nx&\nx'\nx(\n$end\n\
        #40\n$dumpon\n0!\nb1001 #\nr0.5 %\n1&\n0'\n1(\n$end\n#45\n1!\n#50\n0!\nb1010 #\n#55\n1!\n";
    let (sandbox, fst) = (Sandbox::new(), include_bytes!("fixtures/paused.fst"));
    sandbox.write("t.vcd", format!("{DUMP}{body}")).write("t.fst", fst);
    let table = "t.n,t.r,t.\\q[0],t.\\q[1],t.one\n1,0.5,0,1,1\n2,0.5,0,1,1\n9,0.5,1,0,1\n10,0.5,1,0,1\n";
    assert_eq!(piped(&sandbox, &["convert", "-", "--clock", "clk"], fst).text(), table);
    for file in ["t.vcd", "t.fst"] {
        assert_eq!(sandbox.run(&["convert", file, "--clock", "clk"]).text(), table);
        let steps = [
            "mine",
            file,
            "--clock",
            "clk",
            "--keep",
            "all",
            "--format",
            "json",
            "-t",
            "nVar0 == past(nVar0) + 1",
        ];
        assert_eq!(sandbox.run(&steps).json()["invariants"][0]["support"], 2, "{file}");
        sandbox.run(&["convert", file, "--clock", "nope"]).refuses("no signal is named `nope`");
    }
    sandbox
        .write("cut.fst", &fst[..fst.len() - 40])
        .run(&["info", "cut.fst"])
        .refuses("this FST file is damaged");
}

/// The fixture is three million cycles of a clock and an idle bit, packed by `vcd2fst -Z -c`.
#[test]
fn a_tiny_fst_may_hold_a_long_run() {
    let sandbox = Sandbox::new();
    sandbox.write("t.fst", include_bytes!("fixtures/idle.fst"));
    assert_eq!(
        sandbox.run(&["info", "t.fst", "--clock", "clk", "--format", "json"]).json()["instants"],
        3_000_000
    );
}

/// Runs `info`, on Linux within 300 MB and five seconds of processor time.
fn capped(content: impl AsRef<[u8]>, flags: &[&str]) -> Run {
    let sandbox = Sandbox::new();
    sandbox.write("t", content);
    let mut command = sandbox.command();
    if cfg!(target_os = "linux") {
        command = Command::new("sh");
        command.args([
            "-c",
            "ulimit -d 300000 && ulimit -t 5 && exec \"$0\" \"$@\"",
            env!("CARGO_BIN_EXE_mangrove"),
        ]);
    }
    command.args(["info", "--threads", "2"]).arg(sandbox.path("t")).args(flags).output().unwrap().into()
}

#[test]
fn each_limit_is_met_and_then_refused() {
    let nested = |depth| {
        format!("{}$var wire 1 ! a $end $enddefinitions $end #0 1!\n", "$scope module m $end\n".repeat(depth))
    };
    capped(nested(1024), &[]).exits(0);
    capped(nested(1025), &[]).refuses("t:1025: scopes nest deeper than the limit of 1,024");

    let named = |len| format!("$var wire 1 ! {} $end $enddefinitions $end #0 1!\n", "n".repeat(len));
    capped(named(1 << 16), &[]).exits(0);
    let long = "n".repeat((1 << 16) + 1);
    for text in
        [named(long.len()), format!("{long}\n1\n"), format!("decl-version 2.0\nppt p\nvariable {long}\n")]
    {
        capped(text, &[]).refuses("a name is longer than the limit of 64 KiB");
    }
    let scope = format!("$scope module {} $end\n", "s".repeat(60_000));
    capped(scope + &"$var wire 1 ! a $end\n".repeat(20_000), &[])
        .refuses("the full names are over 32 times as long");

    let value = |len| format!("{DUMP}#0\nb{} #\n#1\n", "1".repeat(len));
    capped(value((16 << 20) - 1), &[]).exits(0);
    capped(value(16 << 20), &[]).refuses("t:5: a token is longer than the limit of 16 MiB");
    let endless = "1".repeat(40 << 20);
    for start in ["$comment ", &format!("{DUMP}#0\nb"), "1 1\n", "", "a,b\n1,2\n", "decl-version 2.0\n"] {
        capped(format!("{start}{endless}"), &[]).refuses("longer than the limit of 16 MiB");
    }
}

#[test]
fn each_limit_on_a_formula_is_met_and_then_refused() {
    let when = |formula: &str| capped("a\n1\n1\n", &["--when", formula]);
    type Formula = fn(usize) -> String;
    let limits: [(usize, Formula, &str); _] = [
        (256, |depth| format!("{}a{}", "(".repeat(depth), ")".repeat(depth)), "256 levels"),
        (256, |depth| format!("a{}", " && a".repeat(depth)), "256 levels"),
        (1024, |delay| format!("past(past(a), {})", delay - 1), "1024 instants at most"),
        (512, |flags| format!("onehot0({})", vec!["a"; flags].join(",")), "512 signals at most"),
        (256, |bits| format!("a < 0b{}", "1".repeat(bits)), "256 bits at most"),
    ];
    for (limit, formula, message) in limits {
        when(&formula(limit)).exits(0);
        when(&formula(limit + 1)).refuses(message);
    }
    let doubling = (1..60).map(|level| format!("fn f{level}(x) = f{0}(x) && f{0}(x)\n", level - 1));
    when(&format!("fn f0(x) = x\n{}f59(a)", doubling.collect::<String>())).refuses("too deep");
    when(&format!("{}a{}", "stable(".repeat(100), ")".repeat(100))).refuses("too deep");
}

#[test]
fn a_declared_size_is_never_trusted() {
    let wide = "$var wire 4000000000 ! w $end $var wire 1 # a $end $enddefinitions $end #0 b1 ! 1#\n";
    assert!(capped(wide, &[]).exits(0).stderr.contains("--split-wide"));
    capped(wide, &["--split-wide"]).refuses("--split-wide passes its limit");
    capped("4000000000 4000000000\n1 0\n", &[]).refuses("the row has 2 values, not the 4000000000 declared");
    capped("18446744073709551615 1\n1\n", &[]).refuses("the file ends after 1 row");
    capped(format!("a,b\n1,2\n{}\n", ",".repeat(15 << 20)), &[]).exits(0);
}
