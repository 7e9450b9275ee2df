//! The data of the HTML page, where a browser is not needed to judge it. `browser/` tests the rest.

mod common;

use common::Sandbox;
use itertools::Itertools;
use serde_json::{Value, json};

/// The JSON in the page that a command prints, once that has ended with `status`.
fn page(sandbox: &Sandbox, status: i32, line: &str) -> Value {
    let args = line.split(' ').chain(["--format", "html"]).collect_vec();
    let page = sandbox.run(&args).exits(status).stdout;
    let (_, data) = page.split_once(r#"type="application/json">"#).unwrap();
    serde_json::from_str(data.split_once("</script>").unwrap().0).unwrap()
}

/// The instants of a picture's `firings` or `failures`.
fn instants(page: &Value, picture: &Value, marks: &str) -> Vec<u64> {
    let stretch = &page["shared"]["stretches"][picture["stretch"].as_u64().unwrap() as usize];
    let digits = picture[marks].as_str().unwrap().chars().rev().map(|digit| digit.to_digit(16).unwrap());
    let bits = digits.flat_map(|digit| (0..4).map(move |bit| digit >> bit & 1 == 1));
    bits.positions(|is_set| is_set).map(|offset| stretch["start"].as_u64().unwrap() + offset as u64).collect()
}

/// A table in which `go` and `done` are true in just these rows.
fn pulses(rows: u64, go: &[u64], done: &[u64]) -> String {
    let row = |at: u64| format!("{},{}\n", u8::from(go.contains(&at)), u8::from(done.contains(&at)));
    std::iter::once("go,done\n".to_owned()).chain((0..rows).map(row)).collect()
}

#[test]
fn marks_are_right_across_the_end_of_a_block() {
    let sandbox = Sandbox::new();
    sandbox.write("t.csv", pulses(70_000, &[65_530, 65_535, 65_540], &[65_531]));
    sandbox.write("list.txt", "go |=> done\n");
    let page = page(&sandbox, 1, "check t.csv -i list.txt");
    let picture = &page["rows"][0]["violations"][0]["picture"];
    assert_eq!(instants(&page, picture, "firings"), [65_530, 65_535, 65_540]);
    assert_eq!(instants(&page, picture, "failures"), [65_536, 65_541]);
}

#[test]
fn a_long_window_is_shown_from_its_trigger_and_up_to_its_failure() {
    let sandbox = Sandbox::new();
    sandbox.write("t.csv", pulses(9000, &[1000, 8990], &[]));
    sandbox.write("list.txt", "go |-> ##[1:5000] done\n");
    let listed = page(&sandbox, 0, "export list.txt --trace t.csv");
    assert_eq!(instants(&listed, &listed["rows"][0]["picture"], "firings"), [1000]);
    let checked = page(&sandbox, 1, "check t.csv -i list.txt");
    assert_eq!(instants(&checked, &checked["rows"][0]["violations"][0]["picture"], "failures"), [6000]);
}

#[test]
fn the_order_of_the_traces_changes_nothing() {
    let sandbox = Sandbox::new();
    sandbox.write("a.csv", pulses(50, &[10], &[11])).write("b.csv", pulses(60, &[20], &[21]));
    sandbox.write("list.txt", "go |=> done\ndone -> !go\n");
    assert_eq!(
        page(&sandbox, 0, "export list.txt --trace a.csv --trace b.csv"),
        page(&sandbox, 0, "export list.txt --trace b.csv --trace a.csv")
    );
}

#[test]
fn a_trace_with_nothing_to_test_still_gives_a_page() {
    let sandbox = Sandbox::new();
    sandbox.write("one.csv", pulses(1, &[0], &[])).write("list.txt", "go |-> ##[1:3] done\n");
    let page = page(&sandbox, 0, "export list.txt --trace one.csv --when done");
    assert_eq!(
        page["rows"][0]["picture"],
        json!({"stretch": 0, "focus": [0, 0], "waves": [0, 1], "firings": ""})
    );
    assert_eq!(page["shared"]["stretches"][0]["droppedByWhen"], "1");
}
