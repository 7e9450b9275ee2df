//! Runs the commands of the manual's worked examples, and looks for the output that they show.
#![cfg(unix)]

mod common;

use std::path::Path;
use std::process::Command;

use common::{Run, Sandbox};

const GAP: &str = "…";

/// Each command, with the lines under it.
fn steps(page: &'static str) -> Vec<(&'static str, Vec<&'static str>)> {
    let mut steps: Vec<(&str, Vec<&str>)> = Vec::new();
    for block in page.split("```console\n").skip(1) {
        for line in block.lines().take_while(|line| *line != "```") {
            match line.strip_prefix("$ ") {
                Some(command) => steps.push((command, Vec::new())),
                None => steps.last_mut().unwrap().1.push(line),
            }
        }
    }
    steps
}

/// A line without its padding and its tier, which are no part of the lesson.
fn plain(line: &str) -> String {
    let words: Vec<&str> = line.trim_end_matches("# tentative").split_whitespace().collect();
    words.join(" ")
}

/// Each gap in `shown` stands for any text.
fn is_shown_as(line: &str, shown: &str) -> bool {
    let Some((start, later)) = shown.split_once(GAP) else { return line == shown };
    let Some(rest) = line.strip_prefix(start) else { return false };
    (0..=rest.len()).filter_map(|skipped| rest.get(skipped..)).any(|tail| is_shown_as(tail, later))
}

#[test]
fn the_tutorials_commands_print_what_it_shows() {
    follow(include_str!("../docs/tutorial.md"));
}

#[test]
fn the_example_of_likely_prints_what_it_shows() {
    follow(include_str!("../docs/likely.md"));
}

#[test]
fn the_examples_of_prove_print_what_they_show() {
    follow(include_str!("../docs/prove.md"));
}

fn follow(page: &'static str) {
    let sandbox = Sandbox::new();
    for file in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/examples/fifo")).unwrap().flatten() {
        std::fs::copy(file.path(), sandbox.path("").join(file.file_name())).unwrap();
    }
    let binaries = Path::new(env!("CARGO_BIN_EXE_mangrove")).parent().unwrap();
    let path = format!("{}:{}", binaries.display(), std::env::var("PATH").unwrap());
    let steps = steps(page);
    let mut status = 0;
    assert!(steps.len() >= 3);
    for (command, shown) in steps {
        let mut shell = Command::new("sh");
        shell
            .args(["-c", &format!("(exit {status}); {command}")])
            .current_dir(sandbox.path(""))
            .env("PATH", &path);
        let run = Run::from(shell.output().unwrap());
        status = run.status.unwrap();
        assert!(status == 0 || status == 1 && command.starts_with("mangrove"), "{command}: {run:?}");

        let printed: Vec<String> = run.stdout.lines().map(plain).collect();
        let shown: Vec<String> = shown.into_iter().map(plain).collect();
        if !shown.iter().any(|line| line.contains(GAP)) {
            assert_eq!(printed, shown, "{command}");
        }
        // Between gaps the order is free, as the ranking is no part of the lesson.
        for shown in shown.iter().filter(|shown| shown.as_str() != GAP) {
            assert!(
                printed.iter().any(|line| is_shown_as(line, shown)),
                "{command}: no {shown:?} in\n{}",
                run.stdout
            );
        }
    }
}
