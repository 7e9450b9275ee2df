//! Firm and tentative invariants.

mod common;

use common::Sandbox;
use common::tools::{icarus, mangrove};

const LIST: &str = r#"# mangrove-invariants 1 {"tiers":true}
n < 9
n != 5  # tentative
"#;

/// `len` rows, where `n` is 5 at `fives` and else 2.
fn run(len: usize, fives: impl IntoIterator<Item = usize>) -> Sandbox {
    let mut rows = vec!["2"; len];
    fives.into_iter().for_each(|at| rows[at] = "5");
    let sandbox = Sandbox::new();
    sandbox.write("t.csv", format!("n\n{}\n", rows.join("\n"))).write("list.txt", LIST);
    sandbox
}

#[test]
fn a_tentative_line_that_is_seldom_broken_is_a_warning_in_every_format() {
    let sandbox = run(5000, [70]);
    let check = "check t.csv -i list.txt";
    let text = mangrove(&sandbox, check).text();
    assert!(
        text.starts_with("warning: n != 5\n")
            && text.ends_with("0 violated, 1 warning, 1 held, 0 untested\n")
    );

    let report = mangrove(&sandbox, &format!("{check} --format json")).exits(0).json();
    assert_eq!(report["violations"].as_array().unwrap().len(), 0);
    assert_eq!(report["warnings"][0]["instant"], 70);
    let junit = mangrove(&sandbox, &format!("{check} --format junit")).text();
    assert!(junit.contains(r#"failures="0""#) && junit.contains("<system-out>warning: n != 5"), "{junit}");

    mangrove(&sandbox, &format!("{check} --strict")).exits(1);
}

#[test]
fn the_tolerance_grows_with_the_run() {
    let status = |sandbox: Sandbox| mangrove(&sandbox, "check t.csv -i list.txt").status.unwrap();
    let twelve_episodes = || (0..12).map(|episode| 300 * episode);
    assert_eq!([status(run(5000, twelve_episodes())), status(run(100_000, twelve_episodes()))], [1, 0]);
    assert_eq!([status(run(5000, 0..150)), status(run(100_000, 0..150))], [1, 0]);
}

#[test]
fn a_list_with_no_tiers_is_firm_whatever_its_comments_say() {
    let sandbox = run(5000, [70]);
    sandbox.write("list.txt", "n != 5  # tentative\n");
    mangrove(&sandbox, "check t.csv -i list.txt").exits(1);
}

#[test]
fn tiers_survive_export_and_one_can_be_chosen() {
    let sandbox = run(1, []);
    mangrove(&sandbox, "export list.txt -o list.json").exits(0);
    assert!(mangrove(&sandbox, "export list.json").text().ends_with("n < 9\nn != 5  # tentative\n"));
    assert!(mangrove(&sandbox, "export list.json --tier firm").text().ends_with("\nn < 9\n"));
}

#[test]
fn a_tentative_assertion_warns_unless_it_is_made_strict() {
    let sandbox = Sandbox::new();
    let design = r#"module tb;
        reg clk = 0;
        reg [3:0] n = 0;
        always @(posedge clk) n <= n + 1;
        initial begin $dumpfile("t.vcd"); $dumpvars; repeat (14) #5 clk = !clk; end
    endmodule"#;
    icarus(sandbox.write("tb.v", design).write("list.txt", LIST), "tb.v", "");
    mangrove(&sandbox, "export list.txt --trace t.vcd --clock clk --sva immediate -o checks.sv").exits(0);
    let counts = |log: String| ["WARNING", "ERROR"].map(|word| log.matches(word).count());
    assert_eq!(counts(icarus(&sandbox, "tb.v checks.sv", "")), [1, 0]);
    assert_eq!(counts(icarus(&sandbox, "-DMANGROVE_STRICT tb.v checks.sv", "")), [0, 1]);
}

#[test]
fn a_count_in_a_guard_does_not_excuse_a_line_that_stays_wrong() {
    let sandbox = run(5000, 0..3000);
    sandbox.write("list.txt", LIST.replace("n != 5", "times(n == 7) == 0 -> n != 5"));
    mangrove(&sandbox, "check t.csv -i list.txt").exits(1);
}
