//! `update`.

mod common;

use common::Sandbox;
use common::tools::mangrove;
use serde_json::{Value, json};

/// What becomes of a list of one `line` on a table.
#[track_caller]
fn updated(line: &str, table: &str) -> String {
    let sandbox = Sandbox::new();
    sandbox.write("t.csv", table).write("list.txt", format!("{line}\n"));
    mangrove(&sandbox, "update list.txt t.csv").exits(0);
    let after = sandbox.read("list.txt");
    if !after.is_empty() {
        mangrove(&sandbox, "check t.csv -i list.txt").exits(0);
    }
    after.trim_end().to_owned()
}

fn table(header: &str, len: usize, row: impl Fn(usize) -> Vec<usize>) -> String {
    let cells = |at| row(at).iter().map(usize::to_string).collect::<Vec<_>>().join(",");
    format!("{header}\n{}\n", (0..len).map(cells).collect::<Vec<_>>().join("\n"))
}

#[test]
fn a_bound_or_a_set_takes_in_the_new_values() {
    let table = "go,n\n0,20\n1,3\n1,9\n0,-4\n1,2\n";
    for (before, after) in [
        ("n <= 8", "n <= 20"),
        ("go -> n < 8", "go -> n <= 9"),
        ("go |=> 0 <= n", "go |=> n >= -4"),
        ("go -> n in {1, 2, 3}", "go -> n in {1, 2, 3, 9}"),
        ("go -> n == 3", "go -> n in {2, 3, 9}"),
        ("n - past(n) >= -5", "n - past(n) >= -17"),
        ("n != 3", ""),
    ] {
        assert_eq!(updated(before, table), after);
    }
}

#[test]
fn a_set_that_grows_past_reading_or_a_bound_that_says_nothing_is_dropped() {
    assert_eq!(updated("n in {2, 3}", &table("n", 30, |at| vec![at])), "");
    let sandbox = Sandbox::new();
    sandbox
        .write("t.vcd", include_str!("../examples/fifo/pass.vcd"))
        .write("list.txt", "head <= 5\ncount <= 5\n");
    assert_eq!(
        mangrove(&sandbox, "update list.txt t.vcd --clock clk --reset rst -o -").text(),
        "count <= 8\n"
    );
}

#[test]
fn a_window_closes_later_with_a_margin() {
    let table =
        table("req,ack", 100, |at| vec![usize::from(at % 50 == 10), usize::from(at == 12 || at == 66)]);
    assert_eq!(updated("req |-> ##[1:4] ack", &table), "req |-> ##[1:9] ack");
    assert_eq!(updated("req |=> ##[0:3] ack", &table), "req |=> ##[0:8] ack");
    assert_eq!(updated("req |-> ##1 ack", &table), "");
}

#[test]
fn a_guard_is_narrowed_only_by_a_flag_that_luck_would_not_give() {
    let runs = |flushes: usize| {
        let is_flushed = move |at: usize| at % 20 == 5 && at < 20 * flushes;
        table("req,flush,noise,ack", 400, move |at| {
            vec![
                at % 2,
                usize::from(is_flushed(at)),
                at / 3 % 2,
                usize::from(at > 0 && at % 2 == 0 && !is_flushed(at - 1)),
            ]
        })
    };
    assert_eq!(updated("req |=> ack", &runs(15)), "req && !flush |=> ack");
    assert_eq!(updated("req |=> ack", &runs(1)), "");
}

#[test]
fn a_family_loses_the_members_that_fail() {
    let table = "hold,a,b,c,d\n1,1,0,0,0\n1,1,1,0,0\n1,1,0,0,0\n0,1,0,0,0\n0,1,0,1,0\n0,0,0,0,1\n";
    assert_eq!(updated("hold |=> stable(a, b, c)", table), "hold |=> stable(a, c)");
    assert_eq!(updated("onehot0(a, b, c, d)", table), "onehot0(b, c, d)");
}

#[test]
fn the_rest_of_the_file_stays_byte_for_byte() {
    let sandbox = Sandbox::new();
    let before = "\u{feff}# mangrove-invariants 1 {\"tiers\":true}\n# the level\nfn twice(x) = 2 * x\n\n  n <= 3  # tentative; seen\n\
                  n != 5  # tentative\nn != 2 # ask the designer\ncap:twice( n )<=10;\n";
    let after = "\u{feff}# mangrove-invariants 1 {\"tiers\":true}\n# the level\nfn twice(x) = 2 * x\n\n  n <= 5  # tentative; seen\n\
                 # ask the designer\ncap:twice( n )<=10;\n";
    sandbox.write("t.csv", "n\n2\n5\n").write("list.txt", before.replace('\n', "\r\n"));
    let run = mangrove(&sandbox, "update list.txt t.csv").exits(0);
    assert_eq!(sandbox.read("list.txt"), after.replace('\n', "\r\n"));
    assert_eq!(
        run.stderr,
        " widened: n <= 3\n      to: n <= 5\n dropped: n != 5\n dropped: n != 2\n1 line unchanged, 1 widened, 2 dropped\n"
    );
}

#[test]
fn json_stays_json_whichever_lines_go() {
    let sandbox = Sandbox::new();
    sandbox.write("t.csv", "n\n2\n5\n");
    for dropped in 0..8 {
        let line = |place: usize| json!({"formula": if dropped >> place & 1 == 1 { "n != 5" } else { "n <= 3" }, "own": place});
        let list = json!({"format": "mangrove-invariants", "version": 1, "invariants": (0..3).map(line).collect::<Vec<_>>()});
        sandbox.write("list.json", format!("{list:#}"));
        let kept = (0..3).filter(|place| dropped >> place & 1 == 0);
        let kept: Vec<Value> = kept.map(|place| json!({"formula": "n <= 5", "own": place})).collect();
        assert_eq!(
            mangrove(&sandbox, "update list.json t.csv -o -").exits(0).json()["invariants"],
            json!(kept)
        );
    }
    mangrove(&sandbox, "update list.json t.csv -o list.csv").refuses("keeps the format");
}

#[test]
fn a_labelled_line_that_fails_leaves_the_file_alone() {
    let sandbox = Sandbox::new();
    let list = "n <= 3\nspec: n != 5\n";
    sandbox.write("t.csv", "n\n2\n5\n").write("list.txt", list);
    assert!(mangrove(&sandbox, "update list.txt t.csv").exits(1).stderr.contains("violated: spec: n != 5"));
    mangrove(&sandbox, "update list.txt t.csv -o new.txt").exits(1);
    assert_eq!((&*sandbox.read("list.txt"), sandbox.path("new.txt").exists()), (list, false));
    mangrove(&sandbox, "update list.txt t.csv -o t.csv").refuses("it is an input");
}

#[test]
fn an_updated_list_holds_on_the_old_runs_and_the_new_and_follows_from_the_old_list() {
    let sandbox = Sandbox::new();
    sandbox.write("old.vcd", include_str!("../examples/fifo/pass.vcd"));
    sandbox.write("new.vcd", include_str!("../examples/fifo/fail.vcd"));
    for list in ["list.txt", "list.json"] {
        mangrove(&sandbox, &format!("mine old.vcd --clock clk --reset rst -o {list}")).exits(0);
        mangrove(&sandbox, &format!("update {list} new.vcd -o new-{list}")).exits(0);
        mangrove(&sandbox, &format!("check old.vcd new.vcd -i new-{list} --strict")).exits(0);
        let difference = mangrove(&sandbox, &format!("diff {list} new-{list} --format json")).exits(1).json();
        assert_eq!(difference["only_in_b"], json!([]));
    }
}

#[test]
fn a_repair_never_calls_a_function_that_the_list_hides() {
    assert!(!updated("fn stable(v) = v == 0\nh |=> $stable(h, a)\nh", "h,a\n1,2\n1,3\n").contains("|=>"));
}

#[test]
fn comments_inside_a_formula_stay() {
    assert_eq!(updated("n in {2, # idle\n 3}", "n\n4\n"), "# n in {2, # idle\n#  3}\nn in {2, 3, 4}");
}

#[test]
fn the_saved_types_make_room_for_the_new_values() {
    let sandbox = Sandbox::new();
    sandbox.write("old.csv", "x\n2\n9\n").write("new.csv", "x\n-3\n");
    for list in ["list.txt", "list.json"] {
        mangrove(&sandbox, &format!("mine old.csv -t x>=const0 --keep all -o {list}")).exits(0);
        mangrove(&sandbox, &format!("update {list} new.csv")).exits(0);
        assert!(sandbox.read(list).contains(r#"{"x":"s"}"#) && sandbox.read(list).contains("x >= -3"));
    }
}
