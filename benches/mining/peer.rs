//! Runs the original Mangrove (`mangrove-univr/Mangrove`), and reads what it prints.

use std::path::Path;
use std::process::Command;

use itertools::Itertools;

use crate::Result;
use crate::answers::{self, Answer, Answers};
use crate::process::{self, Run};
use crate::workload::Written;

pub const MAX_SIGNALS: usize = 255;

/// Its numbers are f32.
const EXACT_BELOW: u64 = 1 << 24;

/// Uses all cores and its fastest reader. It writes its invariants only if `answers` names a file.
pub fn run(peer: &Path, trace: &Written, answers: Option<&Path>) -> Result<Run> {
    let mut command = Command::new(peer);
    command.arg("-T").arg(&trace.path).args(["-M", "-read=MMAP"]);
    command.arg(if trace.is_boolean { "-mining=bool" } else { "-mining=numeric" });
    command.args(answers.iter().flat_map(|path| [Path::new("-output"), path]));
    let log = trace.path.with_extension("log");
    let mut run = process::measure(&command, &log)?;
    for line in std::fs::read_to_string(log)?.lines() {
        // A stage is timed as in "MMAP read  1,234.5 ms".
        if let Some((stage, figure)) = line.split_once(" ms").and_then(|(start, _)| start.rsplit_once(' ')) {
            let seconds = figure.replace(',', "").parse::<f64>()? / 1e3;
            *if stage.contains("MMAP read") { &mut run.stages.read } else { &mut run.stages.mine } += seconds;
        }
    }
    Ok(run)
}

/// Compares Mangrove's answers with those in the peer's file, and gives the number compared.
pub fn check(ours: &Answers, theirs: &Path, trace: &Written) -> Result<usize> {
    let theirs: Answers = std::fs::read_to_string(theirs)?.lines().map(parse).flatten_ok().try_collect()?;
    let constants = ours.iter().filter(|answer| answer.template == "constant");
    let constants = constants.map(|answer| answer.signals[0]).collect_vec();
    let is_exact = |answer: &&Answer| {
        let all = |test: &dyn Fn(&usize) -> bool| answer.signals.iter().all(test);
        match answer.template.as_str() {
            "true" | "false" | "same" | "opposite" | "and" | "or" | "xor" => true,
            // It is built without these.
            "implies" | "nand" | "nor" | "xnor" | "not_implies" => false,
            "constant" => all(&|&signal| trace.largest[signal] < EXACT_BELOW),
            // It relates no constant to another number.
            _ => all(&|&signal| trace.largest[signal] < EXACT_BELOW && !constants.contains(&signal)),
        }
    };
    let [ours, theirs] = [ours, &theirs].map(|all| all.iter().filter(is_exact).cloned().collect());
    answers::agree(&ours, &theirs, "the peer")
}

/// A line names its signals, then each relation that holds among them.
fn parse(line: &str) -> Result<Vec<Answer>> {
    let number = |rest: &str| rest.split(|character: char| !character.is_ascii_digit()).next()?.parse().ok();
    let signals: Vec<usize> = line.split("randomVar_").skip(1).filter_map(number).collect();
    let marks: &[(&str, &str)] = match (signals.len(), line.chars().next()) {
        (1, Some('!')) => &[("", "false")],
        (1, _) if line.contains('=') => &[("", "constant")],
        (1, _) => &[("", "true")],
        (2, Some('(')) => {
            &[("( = )", "equal"), ("( != )", "unequal"), ("( < )", "less"), ("( <= )", "less_equal")]
        }
        (2, _) => &[(" = ", "same"), (" != ", "opposite")],
        (3, _) if line.contains("INV") => {
            &[("INV 1)", "min"), ("INV 2)", "max"), ("INV 3)", "product"), ("INV 4)", "sum")]
        }
        (3, _) => &[("AND", "and"), (" XOR", "xor"), (" OR", "or")],
        _ => return Err(format!("the peer wrote {line:?}, which is no invariant").into()),
    };
    let held = marks.iter().filter(|(mark, _)| line.contains(mark));
    Ok(held.map(|(_, template)| Answer::new(template, signals.clone())).collect())
}
