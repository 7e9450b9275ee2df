//! The operators that look far back in time, against their plain definitions.

mod common;

use std::fmt::Write;

use common::Sandbox;
use common::tools::mangrove;
use fastrand::Rng;
use serde_json::{Value, json};

#[derive(Clone, Copy)]
struct Row {
    rst: bool,
    a: Option<bool>,
    b: Option<bool>,
    x: Option<u8>,
    y: Option<u8>,
}

/// Whether a formula holds at the last of the rows since reset. `None` where it is not tested.
type Definition = Box<dyn Fn(&[Row]) -> Option<bool>>;

fn ago(rows: &[Row], instants: usize) -> Option<Row> {
    rows.iter().rev().nth(instants).copied()
}

fn earlier(rows: &[Row]) -> &[Row] {
    &rows[..rows.len() - 1]
}

fn times(rows: &[Row], event: fn(&Row) -> Option<bool>) -> Option<usize> {
    rows.iter().map(|row| event(row).map(usize::from)).sum()
}

fn window(rows: &[Row], start: usize, end: usize) -> Option<bool> {
    let is_asked = ago(rows, end)?.a?;
    let answers = times(&rows[rows.len() - 1 - (end - start)..], |row| row.b)?;
    Some(!is_asked || answers > 0)
}

fn last(rows: &[Row]) -> Option<u8> {
    let capture = earlier(rows).iter().rfind(|row| row.a != Some(false))?;
    capture.a.and(capture.y)
}

fn inorder(rows: &[Row]) -> Option<bool> {
    let now = ago(rows, 0)?;
    times(rows, |row| row.a)?;
    let gets = times(rows, |row| row.b)?;
    if !now.b? {
        return Some(true);
    }
    let out = now.y?;
    match rows.iter().filter(|row| row.a == Some(true)).nth(gets - 1) {
        Some(put) => Some(put.x? == out),
        None => Some(false),
    }
}

fn formulas(rng: &mut Rng) -> Vec<(String, Definition)> {
    let start = rng.usize(..4);
    let end = start + rng.usize(1..4);
    let gap = rng.usize(1..70);
    let sequence = move |rows: &[Row]| {
        let fires = ago(rows, gap + 1)?.a? & ago(rows, 1)?.b?;
        Some(!fires | (ago(rows, 0)?.x? > 1))
    };
    let outstanding = |rows: &[Row]| {
        let asked = times(earlier(rows), |row| row.a)?;
        let answered = times(earlier(rows), |row| row.b)?;
        Some(asked != answered + usize::from(ago(rows, 0)?.x?))
    };
    let spelt = |rows: &[Row]| {
        let rose = !ago(rows, 1)?.a? & ago(rows, 0)?.a?;
        Some(!rose | [1, 2].contains(&ago(rows, 1)?.x?))
    };
    vec![
        (format!("a |-> ##[{start}:{end}] b"), Box::new(move |rows| window(rows, start, end))),
        (format!("a |=> ##[{start}:{end}] b"), Box::new(move |rows| window(rows, start + 1, end + 1))),
        (format!("a |-> ##{gap} b"), Box::new(move |rows| window(rows, gap, gap))),
        (format!("a ##{gap} b |=> x > 1"), Box::new(sequence)),
        ("times(a) - times(b) != x".into(), Box::new(outstanding)),
        ("x == last(y, a)".into(), Box::new(|rows| Some(ago(rows, 0)?.x? == last(rows)?))),
        ("inorder(a, x, b, y)".into(), Box::new(inorder)),
        ("known(x)".into(), Box::new(|rows| Some(ago(rows, 0)?.x.is_some()))),
        ("after_reset() -> a".into(), Box::new(|rows| Some(ago(rows, 0)?.a? || rows.len() > 1))),
        ("$rose(a) -> $past(x) inside {1, 2}".into(), Box::new(spelt)),
    ]
}

fn random_rows(rng: &mut Rng, len: usize, run: usize) -> Vec<Row> {
    let mut row = |_| {
        let mut known = |value: u8| (rng.usize(..2 * run) > 0).then(|| rng.u8(..value));
        let [a, b, x, y] = [2, 3, 3, 3].map(&mut known);
        Row { rst: rng.usize(..run) == 0, a: a.map(|a| a == 0), b: b.map(|b| b == 0), x, y }
    };
    (0..len).map(&mut row).collect()
}

fn csv(rows: &[Row]) -> String {
    let mut text = "rst,a,b,x,y\n".to_owned();
    for row in rows {
        let cells = [Some(row.rst.into()), row.a.map(u8::from), row.b.map(u8::from), row.x, row.y];
        let cells = cells.map(|cell| cell.map_or("x".into(), |value| value.to_string()));
        writeln!(text, "{}", cells.join(",")).unwrap();
    }
    text
}

fn failing_instants(rows: &[Row], holds: &Definition) -> Vec<u64> {
    let mut start = 0;
    let mut failing = Vec::new();
    for (at, row) in rows.iter().enumerate() {
        if row.rst {
            start = at + 1;
        } else if holds(&rows[start..=at]) == Some(false) {
            failing.push(at as u64);
        }
    }
    failing
}

/// The last trace is longer than a block. The shortest leave some formulas unbroken, which an engine must see.
#[test]
fn each_fails_exactly_where_its_definition_does_on_both_engines() {
    const LISTED: usize = 1000;
    let mut unbroken = 0;
    for (seed, (len, run)) in
        [(9, 9), (14, 5), (40, 20), (900, 12), (900, 150), (70_000, 150)].into_iter().enumerate()
    {
        let mut rng = Rng::with_seed(seed as u64);
        let rows = random_rows(&mut rng, len, run);
        let formulas = formulas(&mut rng);
        let sandbox = Sandbox::new();
        let list = formulas.iter().map(|(formula, _)| &**formula).collect::<Vec<_>>().join("\n");
        sandbox.write("t.csv", csv(&rows)).write("list.txt", list);
        let reports = ["cpu", "gpu"].map(|engine| {
            let check = format!("check t.csv -i list.txt --reset rst --list {LISTED} --format json");
            mangrove(&sandbox, &format!("{check} --engine {engine} --memory 1M")).json()
        });
        assert_eq!(reports[0], reports[1], "seed {seed}");

        for (formula, definition) in &formulas {
            let expected = failing_instants(&rows, definition);
            let mut violations = reports[0]["violations"].as_array().unwrap().iter();
            let Some(violation) = violations.find(|violation| violation["formula"] == **formula) else {
                assert_eq!(expected, [0; 0], "seed {seed}: {formula}");
                assert!(len < 70_000, "{formula} never fails, and so tests nothing");
                unbroken += 1;
                continue;
            };
            let failures = violation["failures"].as_array().unwrap().iter();
            let instants: Vec<u64> = failures.map(|failure| failure["instant"].as_u64().unwrap()).collect();
            assert_eq!(instants, expected[..expected.len().min(LISTED)], "seed {seed}: {formula}");
            assert_eq!(violation["count"], expected.len(), "seed {seed}: {formula}");
        }
    }
    assert!(unbroken > 5, "{unbroken}");
}

fn mined(sandbox: &Sandbox, template: &str) -> Vec<String> {
    let [on_cpu, on_gpu] = ["cpu", "gpu"].map(|engine| {
        let args = ["mine", "t.csv", "--keep", "all", "--format", "json", "--engine", engine, "-t", template];
        sandbox.run(&args).exits(0).json()["invariants"].take()
    });
    assert_eq!(on_cpu, on_gpu);
    let formula = |line: &Value| line["formula"].as_str().unwrap().to_owned();
    on_cpu.as_array().unwrap().iter().map(formula).collect()
}

#[test]
fn a_constant_that_selects_a_case_gives_a_line_for_each() {
    let sandbox = Sandbox::new();
    sandbox.write("t.csv", "state\n0\n0\n2\n5\n0\n2\n2\n5\n0\n");
    assert_eq!(
        mined(&sandbox, "nVar0 == const0 |=> nVar0 in const1"),
        ["state == 0 |=> state in {0, 2}", "state == 2 |=> state in {2, 5}", "state == 5 |=> state in {0}"]
    );
}

#[test]
fn the_end_of_a_window_is_mined() {
    let sandbox = Sandbox::new();
    let mut text = "req,ack\n".to_owned();
    for wait in [2, 4, 3, 2, 3] {
        text += &format!("1,0\n{}0,1\n{}", "0,0\n".repeat(wait - 1), "0,0\n".repeat(5));
    }
    sandbox.write("t.csv", text);
    assert_eq!(mined(&sandbox, "req |-> ##[1:const0] ack"), ["req |-> ##[1:4] ack"]);
}

#[test]
fn a_latency_that_no_trigger_was_tested_at_is_not_mined() {
    let sandbox = Sandbox::new();
    sandbox.write("t.csv", format!("a,b\n{}", "1,0\n0,0\n".repeat(20)));
    assert_eq!(mined(&sandbox, "a |-> ##[const0:const0] b"), [""; 0]);
}

#[test]
fn a_window_that_would_be_paired_with_another_instant_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.write("t.csv", "a,b,c\n1,1,0\n");
    for formula in ["a |-> ##1 (b |-> ##2 c)", "a |=> ((b |-> ##2 c) && !c)"] {
        mangrove(sandbox.write("list.txt", formula), "check t.csv -i list.txt").refuses("`##` stands only");
    }
    mangrove(sandbox.write("list.txt", "a |-> ##const0 b"), "check t.csv -i list.txt")
        .refuses("starts a comment");
}

#[test]
fn diff_knows_that_a_narrow_window_implies_a_wide_one() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "a.txt",
        "a |-> ##[1:9] b\na |-> ##[3:9] b\ntimes(a) - times(b) <= 9\ntimes(a) - times(b) <= 3\n",
    );
    sandbox.write("b.txt", "a |-> ##[2:4] b\ntimes(a) - times(b) <= 4\n");
    assert_eq!(
        mangrove(&sandbox, "diff a.txt b.txt --format json").exits(1).json()["only_in_a"],
        json!(["a |-> ##[3:9] b", "times(a) - times(b) <= 3"])
    );
}
