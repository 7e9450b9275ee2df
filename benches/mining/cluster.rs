//! What `--slurm` costs its coordinator, as the traces grow in number.

use std::path::Path;
use std::process::Command;

use crate::contest::Contest;
use crate::{Result, process};

const TRACES: [usize; 2] = [100, 1000];
const TASKS: &str = "2";
const TRACE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/fifo/pass.vcd");

/// Mines and checks copies of the example FIFO's run. It fails unless the results are those of one machine.
pub fn run(contest: &Contest<'_>) -> Result<()> {
    let folder = contest.folder;
    let runs = folder.join("runs");
    let list = folder.join("list.txt");
    std::fs::create_dir(&runs)?;
    for count in TRACES {
        for copy in 0..count {
            std::fs::copy(TRACE, runs.join(format!("{copy}.vcd")))?;
        }
        println!("\ncluster: {count} traces of {} bytes", Path::new(TRACE).metadata()?.len());
        let mut mine = Command::new(&contest.args.mangrove);
        mine.arg("mine").arg(&runs).args(["--clock", "clk", "--reset", "rst"]);
        compare("mine", mine, count, &list)?;
        let mut check = Command::new(&contest.args.mangrove);
        check.arg("check").arg(&runs).arg("-i").arg(&list);
        compare("check", check, count, &folder.join("report.txt"))?;
    }
    Ok(())
}

fn compare(name: &str, mut command: Command, traces: usize, output: &Path) -> Result<()> {
    let alone = process::measure(&command, output)?;
    let shared_output = output.with_extension("shared");
    command.args(["-v", "--slurm", "--jobs", TASKS, "--work-dir"]).arg(output.with_extension("work"));
    let shared = process::measure(&command, &shared_output)?;
    if std::fs::read(output)? != std::fs::read(&shared_output)? {
        return Err(format!("`{name}` gives another result on the cluster").into());
    }

    // The log ends with "25 rounds moved 1000 bytes of answers and 200 of totals".
    let log = std::fs::read_to_string(process::log_of(&shared_output))?;
    let line =
        log.lines().find(|line| line.contains(" rounds moved ")).ok_or("the log does not say what moved")?;
    let figures: Vec<usize> = line.split(' ').filter_map(|word| word.parse().ok()).collect();
    let [rounds, answers, totals] = figures[..] else { return Err(format!("cannot read `{line}`").into()) };
    println!(
        "  {name:5} on one machine: {:.1} s, {:.1} CPU s, {:.0} MB",
        alone.seconds, alone.cpu_seconds, alone.peak
    );
    println!(
        "  {name:5} coordinator: {:.1} s, {:.2} CPU s, {:.0} MB; {rounds} rounds, {} bytes a trace, {totals} of totals",
        shared.seconds,
        shared.cpu_seconds,
        shared.peak,
        answers / traces
    );
    Ok(())
}
