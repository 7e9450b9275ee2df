//! `--slurm`. The tests that are ignored run under `scripts/with-slurm`.
#![cfg(target_os = "linux")]

mod common;

use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use common::tools::mangrove;
use common::{Run, Sandbox};

/// Runs of a queue, whose `level` reaches `depth`.
fn queue_runs(sandbox: &Sandbox, folder: &str, seeds: std::ops::Range<u64>, depth: u32) {
    std::fs::create_dir_all(sandbox.path(folder)).unwrap();
    for seed in seeds {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut text = "push,pop,full,level,data,held\n".to_owned();
        let mut level = 0;
        let mut held = 0;
        for _ in 0..40 {
            let full = level == depth;
            let push = !full && random.u8(..4) > 0;
            let pop = level > 0 && random.bool();
            let data = random.u8(..);
            text +=
                &format!("{},{},{},{level},{data},{held}\n", u8::from(push), u8::from(pop), u8::from(full));
            level = level + u32::from(push) - u32::from(pop);
            held = if push { data } else { held };
        }
        sandbox.write(&format!("{folder}/{seed}.csv"), text);
    }
}

fn start(sandbox: &Sandbox, line: &str) -> Child {
    let mut command = sandbox.command();
    command.args(line.split_whitespace()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

fn finish(child: Child) -> Run {
    child.wait_with_output().unwrap().into()
}

/// The tasks that wait or run for this sandbox.
fn tasks(sandbox: &Sandbox, states: &str) -> Vec<String> {
    let listing = Command::new("squeue").args(["-h", "-r", "-t", states, "-o", "%i %Z"]).output().unwrap();
    let folder = sandbox.path("").canonicalize().unwrap();
    let own = |line: &str| {
        let (task, place) = line.split_once(' ')?;
        place.starts_with(folder.to_str()?).then(|| task.to_owned())
    };
    Run::from(listing).text().lines().filter_map(own).collect()
}

#[track_caller]
fn wait_until(is_so: impl Fn() -> bool) {
    let started = Instant::now();
    while !is_so() {
        assert!(started.elapsed() < Duration::from_secs(300), "it never happened");
        std::thread::sleep(Duration::from_millis(10));
    }
}

fn wait_for_round(sandbox: &Sandbox, round: usize) {
    wait_until(|| std::fs::read_dir(sandbox.path("work/rounds")).is_ok_and(|rounds| rounds.count() >= round));
}

const MINE: &str = "mine runs -t paper -t hardware --format json";
const ON_SLURM: &str = "--slurm --jobs 3 --work-dir work --threads 1";

#[test]
#[ignore = "needs scripts/with-slurm"]
fn a_thousand_traces_give_the_list_of_one_machine_though_a_task_is_killed() {
    let sandbox = Sandbox::new();
    queue_runs(&sandbox, "runs", 0..1000, 5);
    let alone = mangrove(&sandbox, MINE).text();
    assert!(alone.contains("level in {0, 1, 2, 3, 4, 5}"), "{alone}");

    let run = start(&sandbox, &format!("{MINE} {ON_SLURM}"));
    wait_for_round(&sandbox, 3);
    wait_until(|| tasks(&sandbox, "running").len() == 3);
    let victim = tasks(&sandbox, "running").remove(1);
    assert!(Command::new("scancel").args(["--signal=KILL", "--full", &victim]).status().unwrap().success());
    let run = finish(run).exits(0);
    assert!(run.stderr.contains(&format!("task {victim} ended early, and is tried again")), "{}", run.stderr);
    assert_eq!(run.stdout, alone);
    assert!(!sandbox.path("work").exists());
}

#[test]
#[ignore = "needs scripts/with-slurm"]
fn an_interrupt_cancels_the_tasks_and_a_second_run_resumes() {
    let sandbox = Sandbox::new();
    queue_runs(&sandbox, "runs", 0..200, 5);
    let run = start(&sandbox, &format!("{MINE} {ON_SLURM}"));
    wait_for_round(&sandbox, 4);
    assert!(Command::new("kill").args(["-INT", &run.id().to_string()]).status().unwrap().success());
    assert_eq!(finish(run).exits(130).stdout, "");
    assert_eq!(tasks(&sandbox, "pending,running"), [""; 0]);

    let resumed = mangrove(&sandbox, &format!("{MINE} {}", ON_SLURM.replace("jobs 3", "jobs 2"))).exits(0);
    assert!(resumed.stderr.contains("resuming at round"), "{}", resumed.stderr);
    assert_eq!(resumed.stdout, mangrove(&sandbox, MINE).text());
}

#[test]
#[ignore = "needs scripts/with-slurm"]
fn check_and_update_give_what_one_machine_does() {
    let sandbox = Sandbox::new();
    queue_runs(&sandbox, "runs", 0..20, 5);
    queue_runs(&sandbox, "deeper", 20..30, 6);
    mangrove(&sandbox, "mine runs -t paper -t hardware -o list.txt").exits(0);
    for (command, status) in
        [("check runs deeper -i list.txt --format json", 1), ("update list.txt deeper -o -", 0)]
    {
        let alone = mangrove(&sandbox, command).exits(status).stdout;
        assert_eq!(mangrove(&sandbox, &format!("{command} {ON_SLURM}")).exits(status).stdout, alone);
    }
}

#[test]
#[ignore = "needs scripts/with-slurm"]
fn waveforms_with_learners_give_what_one_machine_does() {
    let sandbox = Sandbox::new();
    sandbox.write("a.vcd", include_str!("../examples/fifo/pass.vcd"));
    sandbox.write("b.vcd", include_str!("../examples/fifo/corrupt.vcd"));
    let mine = "mine a.vcd b.vcd --clock auto --reset auto";
    assert_eq!(mangrove(&sandbox, &format!("{mine} {ON_SLURM}")).text(), mangrove(&sandbox, mine).text());
}

#[test]
#[ignore = "needs scripts/with-slurm"]
fn a_task_that_keeps_failing_is_named_with_its_log() {
    let sandbox = Sandbox::new();
    queue_runs(&sandbox, "runs", 0..4, 5);
    let run = mangrove(&sandbox, &format!("{MINE} {ON_SLURM} --engine gpu --adapter none-has-this-name"));
    assert!(run.stderr.contains("none-has-this-name"), "{}", run.stderr);
    assert_eq!(run.exits(2).stdout, "");
    assert_eq!(tasks(&sandbox, "pending,running"), [""; 0]);
}

#[test]
#[ignore = "needs scripts/with-slurm"]
fn a_bad_trace_or_option_gets_its_own_message() {
    let sandbox = Sandbox::new();
    queue_runs(&sandbox, "runs", 0..4, 5);
    mangrove(&sandbox, &format!("{MINE} {ON_SLURM} --slurm-option=--partition=none"))
        .refuses("sbatch failed");
    sandbox.write("runs/2.csv", "push,pop\n1,0\n1,0,1\n");
    let alone = mangrove(&sandbox, MINE).exits(2).stderr;
    mangrove(&sandbox, &format!("{MINE} {ON_SLURM}")).refuses(&alone);
}

#[test]
fn without_slurm_the_flag_is_an_error() {
    let sandbox = Sandbox::new();
    queue_runs(&sandbox, "runs", 0..2, 5);
    let run = sandbox.command().env("PATH", "").args(["mine", "runs", "--slurm"]).output().unwrap();
    Run::from(run).refuses("--slurm needs Slurm");
    assert!(!sandbox.path("mangrove-work").exists());
}
