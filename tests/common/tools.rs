//! Icarus Verilog, Verilator, Yosys and slang. `scripts/test` installs them.

use std::process::Command;

use super::{Run, Sandbox};

/// Runs a tool, or a simulator that one built.
#[track_caller]
pub fn tool(sandbox: &Sandbox, line: &str) -> Run {
    let mut words = line.split_whitespace();
    let program = words.next().unwrap();
    let program = if program.contains('/') { sandbox.path(program) } else { program.into() };
    let output = Command::new(&program).args(words).current_dir(sandbox.path("")).output();
    output.unwrap_or_else(|cause| panic!("cannot run {}: {cause}", program.display())).into()
}

#[track_caller]
pub fn mangrove(sandbox: &Sandbox, line: &str) -> Run {
    sandbox.run(&line.split_whitespace().collect::<Vec<_>>())
}

/// What the simulation prints. Icarus must have nothing to say about the sources.
#[track_caller]
pub fn icarus(sandbox: &Sandbox, sources: &str, options: &str) -> String {
    assert_eq!(tool(sandbox, &format!("iverilog -g2012 -o sim {sources}")).exits(0).stderr, "");
    tool(sandbox, &format!("vvp -n sim {options}")).text()
}

/// Builds `obj_dir/sim`. Verilator's warnings are errors.
#[track_caller]
pub fn verilate(sandbox: &Sandbox, sources: &str) {
    let unoptimised = "-MAKEFLAGS OPT_FAST=-O0 -MAKEFLAGS OPT_GLOBAL=-O0";
    tool(sandbox, &format!("verilator --binary --assert --trace {unoptimised} -o sim {sources}")).exits(0);
}

pub fn yosys(sandbox: &Sandbox, script: &str) -> Run {
    tool(sandbox.write("script.ys", script), "yosys -s script.ys")
}

/// Elaborates the sources in slang, which holds them to the standard.
#[track_caller]
pub fn slang(sandbox: &Sandbox, sources: &str) -> Run {
    const DRIVER: &str = "import sys
from pyslang.driver import Driver
driver = Driver()
driver.addStandardArgs()
is_parsed = driver.parseCommandLine(' '.join(sys.argv)) and driver.processOptions() and driver.parseAllSources()
sys.exit(0 if is_parsed and driver.runFullCompilation() else 1)";
    tool(sandbox.write("slang.py", DRIVER), &format!("python3 slang.py {sources}"))
}
