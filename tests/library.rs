//! What the library has gained since its first release, which `released.rs` covers. The Python tests go further.

mod common;

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use common::Sandbox;
use mangrove::{List, Options, Proof, Report, Table, Tier, Trace, Watcher};

const PASSING: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/fifo/pass.vcd");
const FAILING: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/fifo/fail.vcd");

#[test]
fn a_mined_list_is_saved_and_checked_as_by_the_command() -> mangrove::Result<()> {
    let sandbox = Sandbox::new();
    let list = List::mine([PASSING], &Options::default().clock("clk").reset("rst"))?;
    assert!(list.invariants().iter().any(|line| line.tier == Tier::Tentative && line.evidence > Some(1.0)));

    list.save(sandbox.path("list.txt"))?;
    let mined = sandbox.run(&["mine", PASSING, "--clock", "clk", "--reset", "rst"]).text();
    assert_eq!(std::fs::read_to_string(sandbox.path("list.txt")).unwrap(), mined);

    let report = Report::check([FAILING], &[list], &Options::default())?;
    assert!(!report.is_ok());
    assert_eq!(format!("{report}\n"), sandbox.run(&["check", FAILING, "-i", "list.txt"]).exits(1).stdout);
    Ok(())
}

#[test]
fn the_short_form_of_check_writes_the_report_that_is_asked_for() -> mangrove::Result<()> {
    let sandbox = Sandbox::new();
    sandbox.write("run.csv", "n\n3\n9\n").write("list.txt", "n < 5\n");
    let options = Options::from_flags(["--output".into(), sandbox.path("report.json")])?;
    let violations = mangrove::check(&[sandbox.path("run.csv")], sandbox.path("list.txt"), &options)?;
    let report: serde_json::Value = serde_json::from_str(&sandbox.read("report.json")).unwrap();
    assert_eq!((violations.len(), &report["violations"][0]["formula"]), (1, &"n < 5".into()));
    Ok(())
}

#[test]
fn a_part_of_a_list_is_checked_on_tables_and_files() -> mangrove::Result<()> {
    let sandbox = Sandbox::new();
    sandbox.write("run.csv", "t,n,x\nfirst,3,0.5\n");
    let table =
        Table::new("run").texts("t", ["a", "b"]).integers("n", [None, Some(9_u8)]).reals("x", [0.5, 2.0]);
    let mut list = List::parse("# mangrove-invariants 1 {\"proofs\":true}\nx < 1\nn < 5  # proved\n")?;
    list.retain(|line| line.proof == Some(Proof::Proved));

    let traces = [Trace::from(table), sandbox.path("run.csv").into()];
    let report = Report::check(traces, &[list], &Options::from_flags(["--time", "t"])?)?;
    let [violation] = &report.violations[..] else { panic!("{report}") };
    assert_eq!(
        (&*violation.formula, &*violation.trace, violation.time.as_deref()),
        ("n < 5", "run", Some("b"))
    );
    Ok(())
}

#[test]
fn a_bad_flag_is_an_error_of_one_line() {
    let error = Options::from_flags(["--keep=most"]).unwrap_err().to_string();
    assert_eq!(error, "invalid value 'most' for '--keep <KEEP>' [possible values: all, minimal, likely]");

    let error = List::mine([PASSING], &Options::from_flags(["--slurm"]).unwrap()).unwrap_err();
    assert!(error.to_string().contains("starts the `mangrove` command"), "{error}");
}

/// Wants a job to stop once it has begun a stage.
struct StopAt {
    stage: &'static str,
    has_begun: AtomicBool,
    notes: Mutex<Vec<String>>,
}

impl Watcher for StopAt {
    fn begin(&self, stage: &str, _: Option<u64>) {
        self.has_begun.fetch_or(stage == self.stage, Relaxed);
    }

    fn note(&self, message: &str) {
        self.notes.lock().unwrap().push(message.to_owned());
    }

    fn wants_to_stop(&self) -> bool {
        self.has_begun.load(Relaxed)
    }
}

#[test]
fn a_watcher_hears_of_choices_and_stops_a_job_at_any_stage() {
    let sandbox = Sandbox::new();
    for stage in ["reading", "surveying", "inferring", "weighing", "learning", "reducing"] {
        let watcher = Arc::new(StopAt { stage, has_begun: false.into(), notes: Mutex::default() });
        let options = Options::from_flags(["--output".into(), sandbox.path("list.txt")]).unwrap();
        let result = List::mine([PASSING], &options.clock("auto").watcher(watcher.clone()));
        assert_eq!(result.unwrap_err().to_string(), "the job was stopped", "{stage}");
        assert!(!sandbox.path("list.txt").exists());
        assert!(stage == "reading" || watcher.notes.lock().unwrap()[0].starts_with("--clock auto chose"));
    }
}

#[test]
fn options_may_be_borrowed_where_a_panic_is_caught() {
    let options = Options::default();
    assert!(std::panic::catch_unwind(|| mangrove::mine(&["absent.vcd"], &options).is_err()).unwrap());
}

#[test]
fn proofs_go_with_an_assumption_that_is_left_out() -> mangrove::Result<()> {
    let text =
        "# mangrove-invariants 1 {\"tiers\":true,\"proofs\":true}\na  # proved\nb  # tentative; assumed\nc\n";
    let sandbox = Sandbox::new();
    for (dropped, keeps_marks) in [("c", true), ("b", false)] {
        let mut list = List::parse(text)?;
        list.retain(|invariant| invariant.formula != dropped);
        list.save(sandbox.path("part.txt"))?;
        assert_eq!(sandbox.read("part.txt").contains("a  # proved"), keeps_marks);
    }
    let firm = sandbox.write("whole.txt", text).run(&["export", "whole.txt", "--tier", "firm"]).text();
    assert!(firm.ends_with("a\nc\n"), "{firm}");
    Ok(())
}
