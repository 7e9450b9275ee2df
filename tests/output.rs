//! `-o` and signals never cost the user a file or a finished run.

mod common;

use common::Sandbox;

const TABLE: &str = "a,b\n1,2\n3,4\n";

#[test]
fn no_input_is_overwritten() {
    let sandbox = Sandbox::new();
    std::fs::create_dir(sandbox.path("runs")).unwrap();
    let files = [
        ("t.csv", TABLE),
        ("runs/u.csv", TABLE),
        ("rules.txt", "a < b\n"),
        ("my.tpl", "nVar0 < nVar1\n"),
        ("traces.txt", "t.csv\n"),
        ("m.txt", "1 2\n5 6\n"),
        ("m.variables", "n\n"),
    ];
    for (name, content) in files {
        sandbox.write(name, content);
    }
    std::fs::hard_link(sandbox.path("t.csv"), sandbox.path("twin.csv")).unwrap();
    let lines = [
        "mine t.csv -o t.csv",
        "mine t.csv -o runs/../t.csv",
        "mine t.csv -o twin.csv",
        "mine runs -o runs/u.csv",
        "mine *.csv -o t.csv",
        "mine @traces.txt -o traces.txt",
        "mine t.csv -t my.tpl -o my.tpl",
        "mine m.txt -o m.variables",
        "check t.csv -i rules.txt -o rules.txt",
        "convert t.csv -o t.csv",
        "convert m.txt -o m.mangrove",
        "info m.txt -o m.txt",
        "shader -t my.tpl -o my.tpl",
    ];
    for line in lines {
        sandbox.run(&line.split(' ').collect::<Vec<_>>()).refuses("it is an input of this command");
    }
    let stdin = std::fs::File::open(sandbox.path("t.csv")).unwrap();
    let piped = sandbox.command().args(["convert", "-", "-o", "t.csv"]).stdin(stdin).output().unwrap();
    common::Run::from(piped).refuses("it is an input of this command");
    for (name, content) in files {
        assert_eq!(sandbox.read(name), content);
    }
}

#[test]
fn a_report_does_not_pose_as_another_format() {
    let sandbox = Sandbox::new();
    sandbox.write("t.csv", TABLE).write("rules.txt", "a < b\n").write("x.sv", "module x; endmodule\n");
    let check = |flags: &[&str]| sandbox.run(&[&["check", "t.csv", "-i", "rules.txt"], flags].concat());
    check(&["-o", "x.sv"]).refuses("writes no .sv file; --format chooses among text, json, junit, html");
    sandbox.run(&["mine", "t.csv", "-o", "run.vcd"]).refuses("writes no .vcd file");
    assert_eq!(sandbox.read("x.sv"), "module x; endmodule\n");
    check(&["-o", "x.sv", "--format", "text"]).exits(0);
    check(&["-o", "x.log"]).exits(0);
    assert_eq!(sandbox.read("x.log"), "0 violated, 1 held, 0 untested\n");
}

#[cfg(unix)]
mod unix {
    use std::io::Write;
    use std::os::unix::fs::symlink;
    use std::os::unix::process::CommandExt;
    use std::process::{Command, Stdio};

    use super::common::Run;
    use super::*;

    /// A shell line in which `$0` is the program.
    fn shell(sandbox: &Sandbox, line: &str) -> Command {
        let mut command = Command::new("sh");
        command.current_dir(sandbox.path("")).args(["-c", line, env!("CARGO_BIN_EXE_mangrove")]);
        command
    }

    #[test]
    fn an_open_descriptor_is_appended_to() {
        let sandbox = Sandbox::new();
        sandbox.write("t.csv", TABLE);
        for output in ["/dev/stdout >> log", "/dev/stderr 2>> log", "/dev/fd/7 7>> log"] {
            sandbox.write("log", "earlier\n");
            let line = format!("\"$0\" convert t.csv -o {output}");
            assert!(shell(&sandbox, &line).status().unwrap().success());
            assert_eq!(sandbox.read("log"), format!("earlier\n{TABLE}"), "{output}");
        }
    }

    #[test]
    fn a_link_stays_a_link() {
        let sandbox = Sandbox::new();
        sandbox.write("t.csv", TABLE);
        std::fs::create_dir(sandbox.path("results")).unwrap();
        symlink("results/latest.csv", sandbox.path("out.csv")).unwrap();
        symlink("today.csv", sandbox.path("results/latest.csv")).unwrap();
        sandbox.run(&["convert", "t.csv", "-o", "out.csv"]).exits(0);
        assert!(sandbox.path("out.csv").is_symlink() && sandbox.path("results/latest.csv").is_symlink());
        assert_eq!(sandbox.read("results/today.csv"), TABLE);

        symlink("circle", sandbox.path("circle")).unwrap();
        sandbox.run(&["convert", "t.csv", "-o", "circle"]).refuses("its links go round in a circle");
    }

    #[test]
    fn a_hangup_ends_a_run_unless_it_is_ignored() {
        for (disposition, status) in [(libc::SIG_IGN, 0), (libc::SIG_DFL, 130)] {
            let sandbox = Sandbox::new();
            let mut command = sandbox.command();
            // SAFETY: `signal` may be called between `fork` and `exec`, and neither disposition is code.
            unsafe {
                command.pre_exec(move || {
                    libc::signal(libc::SIGHUP, disposition);
                    Ok(())
                });
            }
            let mut child =
                command.args(["convert", "-", "-o", "out.csv"]).stdin(Stdio::piped()).spawn().unwrap();
            let mut stdin = child.stdin.take().unwrap();
            // More than a pipe holds, so the program has reached its input when this returns.
            let table = format!("n\n{}", "7\n".repeat(1 << 20));
            stdin.write_all(table.as_bytes()).unwrap();
            assert!(shell(&sandbox, &format!("kill -HUP {}", child.id())).status().unwrap().success());
            // The run that is to end must not be able to finish first.
            let held_open = (status != 0).then_some(stdin);
            assert_eq!(child.wait().unwrap().code(), Some(status));
            drop(held_open);
            assert_eq!(sandbox.path("out.csv").exists(), status == 0);
        }
    }

    #[test]
    fn a_spill_past_the_file_size_limit_is_an_error() {
        let sandbox = Sandbox::new();
        let mut rng = fastrand::Rng::with_seed(1);
        let rows: String = (0..200_000).map(|_| format!("{}\n", rng.u64(..))).collect();
        sandbox.write("t.csv", format!("n\n{rows}"));
        let limited = shell(&sandbox, "ulimit -f 8; exec \"$0\" info t.csv --memory 64K").output().unwrap();
        Run::from(limited).refuses("File too large");
    }
}
