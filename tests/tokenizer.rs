//! `--parser gpu`, as a user runs it.

mod common;

use common::Sandbox;
use itertools::Itertools;

const INSTANTS: i64 = 3000;

fn row(value: impl Fn(i64) -> String) -> Vec<String> {
    (0..INSTANTS).map(value).collect()
}

fn mangrove(rows: &[Vec<String>]) -> String {
    format!("{} {INSTANTS}\n{}", rows.len(), rows.iter().map(|row| row.join(" ") + " \n").join(""))
}

#[test]
fn both_parsers_lead_to_the_same_invariants() {
    let flag = |of: fn(i64) -> bool| row(|at| u8::from(of(at)).to_string());
    let flags = [flag(|at| at % 3 == 0), flag(|at| at % 7 < 4), flag(|at| at % 3 == 0 && at % 7 < 4)];
    let int = |of: fn(i64) -> i64| row(|at| of(at).to_string());
    let ints = [int(|at| at % 200), int(|at| -7 * at), int(|at| at % 200 - 7 * at), int(|at| at << 40)];
    let real = row(|at| if at % 50 == 0 { String::new() } else { format!("{}.25", at % 200) });
    let columns = flags.iter().chain(&ints).chain([&real]).collect_vec();
    let lines = (0..INSTANTS as usize).map(|at| columns.iter().map(|column| &column[at]).join(","));
    let csv = format!("a,b,c,d,e,f,g,h\r\n{}", lines.format("\r\n"));

    for (text, template) in [(mangrove(&flags), "and"), (mangrove(&ints), "sum"), (csv, "less")] {
        let sandbox = Sandbox::new();
        sandbox.write("trace", text);
        let mine = |on: &str| {
            let flags = ["-t", "paper", "--keep", "all", "--no-inference", "--stats", "--format", "json"];
            sandbox
                .run(&[&["mine", "trace", "--parser", on, "--engine", on], &flags[..]].concat())
                .exits(0)
                .json()
        };
        let (gpu, cpu) = (mine("gpu"), mine("cpu"));
        assert_eq!((&gpu["stats"]["parser"], &cpu["stats"]["parser"]), (&"gpu".into(), &"cpu".into()));
        assert_eq!(gpu["invariants"], cpu["invariants"]);
        assert!(gpu["invariants"].as_array().unwrap().iter().any(|found| found["template"] == template));
    }
}

#[test]
fn what_it_cannot_take_is_an_error_only_when_it_is_asked_for() {
    let vcd = "$var wire 1 ! a $end $enddefinitions $end\n#0\n1!\n#1\n";
    for (text, why) in [("a,b\n1,\"2\"\n", "quoted cells"), (vcd, "not VCD")] {
        let sandbox = Sandbox::new();
        sandbox.write("trace", text).run(&["mine", "trace", "--parser", "gpu"]).refuses(why);
        sandbox.run(&["mine", "trace", "--parser", "auto"]).exits(0);
    }
}

#[test]
fn a_malformed_token_is_named_with_its_place() {
    let sandbox = Sandbox::new();
    sandbox.write("t.mangrove", "2 3\n1 2 3\n4 5q 6\n");
    sandbox
        .run(&["mine", "t.mangrove", "--parser", "gpu"])
        .refuses("t.mangrove:3: column 2: `5q` is not a number");
}

#[test]
fn only_the_flag_chooses_the_gpu_parser() {
    let sandbox = Sandbox::new();
    sandbox.write("t.csv", "a,b\n1,2\n");
    let parser = |flags: &[&str]| {
        let args = [&["mine", "t.csv", "--stats", "--format", "json"], flags].concat();
        sandbox.run(&args).exits(0).json()["stats"]["parser"].take()
    };
    assert_eq!(parser(&["--engine", "gpu"]), "cpu");
    assert_eq!(parser(&["--engine", "cpu", "--parser", "gpu"]), "gpu");
}
