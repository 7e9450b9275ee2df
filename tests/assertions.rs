//! Exported assertions, run by Icarus Verilog, Verilator and Yosys. `scripts/test` installs those.

mod common;

use std::collections::BTreeSet;
use std::process::Command;

use common::{Run, Sandbox};

/// Runs a tool, or a simulator that one built.
#[track_caller]
fn tool(sandbox: &Sandbox, line: &str) -> Run {
    let mut words = line.split_whitespace();
    let program = words.next().unwrap();
    let program = if program.contains('/') { sandbox.path(program) } else { program.into() };
    let output = Command::new(&program).args(words).current_dir(sandbox.path("")).output();
    output.unwrap_or_else(|cause| panic!("cannot run {}: {cause}", program.display())).into()
}

#[track_caller]
fn mangrove(sandbox: &Sandbox, line: &str) -> Run {
    sandbox.run(&line.split_whitespace().collect::<Vec<_>>())
}

/// What the simulation prints. Icarus must have nothing to say about the sources.
#[track_caller]
fn icarus(sandbox: &Sandbox, sources: &str, options: &str) -> String {
    assert_eq!(tool(sandbox, &format!("iverilog -g2012 -o sim {sources}")).exits(0).stderr, "");
    tool(sandbox, &format!("vvp -n sim {options}")).text()
}

/// Builds `obj_dir/sim`. Verilator's warnings are errors.
#[track_caller]
fn verilate(sandbox: &Sandbox, sources: &str) {
    let unoptimised = "-MAKEFLAGS OPT_FAST=-O0 -MAKEFLAGS OPT_GLOBAL=-O0";
    tool(sandbox, &format!("verilator --binary --assert --trace {unoptimised} -o sim {sources}")).exits(0);
}

fn yosys(sandbox: &Sandbox, script: &str) -> Run {
    tool(sandbox.write("script.ys", script), "yosys -s script.ys")
}

/// A sandbox with an example's `tb.v`, `design.v` and `pass.vcd`.
fn example(name: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    for (from, to) in [("tb.v", "tb.v"), (&format!("{name}.v"), "design.v"), ("pass.vcd", "pass.vcd")] {
        std::fs::copy(format!("{}/examples/{name}/{from}", env!("CARGO_MANIFEST_DIR")), sandbox.path(to))
            .unwrap();
    }
    sandbox
}

#[test]
fn icarus_is_silent_on_the_mined_run_and_fires_on_a_bug() {
    for name in ["fifo", "arbiter"] {
        let sandbox = example(name);
        mangrove(&sandbox, "mine pass.vcd --clock clk --reset rst --sva immediate -o checks.sv").exits(0);
        let clean = icarus(&sandbox, "tb.v design.v checks.sv", "");
        assert!(!clean.contains("ERROR"), "{clean}");
        let faulty = icarus(&sandbox, "-DBUG=1 tb.v design.v checks.sv", "");
        assert!(faulty.contains("ERROR: checks.sv") && faulty.contains("violated: "), "{faulty}");
    }
}

#[test]
fn verilator_is_silent_on_its_own_run_and_fires_on_a_bug() {
    let sandbox = example("fifo");
    // One simulator serves for the clean run and the faulty one.
    let design = r#"-DBUG=$test$plusargs("bug") tb.v design.v"#;
    verilate(&sandbox, design);
    tool(&sandbox, "obj_dir/sim +vcd=own.vcd").exits(0);
    let mine = "mine own.vcd --clock clk --reset dut.rst";
    mangrove(&sandbox, &format!("{mine} --signals dut.* -o checks.sv")).exits(0);
    mangrove(&sandbox, &format!("{mine} --scope dut -o bound.sv")).exits(0);
    let bound = sandbox.read("bound.sv").replace("mangrove_checks", "bound_checks");
    sandbox
        .write("bound.sv", format!("`define MANGROVE_BIND fifo\n{}", bound.replace("violated:", "bound:")));

    verilate(&sandbox, &format!("{design} checks.sv bound.sv"));
    let clean = tool(&sandbox, "obj_dir/sim").text();
    assert!(clean.contains(" 0 wrong") && !clean.contains("Error"), "{clean}");
    let faulty = tool(&sandbox, "obj_dir/sim +bug +verilator+error+limit+100000").stdout;
    assert!(faulty.contains("violated: ") && faulty.contains("bound: "), "{faulty}");
}

#[test]
fn yosys_proves_the_scope_form_and_refutes_it_on_a_bug() {
    let sandbox = example("arbiter");
    sandbox.write("rules.tpl", "!(bVar0 && bVar1)\ngnt2 && !bus_ack |=> gnt2\n");
    let mine = "mine pass.vcd --clock clk --reset rst --scope tb.dut --sva immediate";
    mangrove(&sandbox, &format!("{mine} -o all.sv")).exits(0);
    yosys(
        &sandbox,
        "read_verilog -sv -formal all.sv; prep -top mangrove_checks; select -assert-min 10 t:$assert",
    )
    .exits(0);

    mangrove(&sandbox, &format!("{mine} --signals gnt* -t rules.tpl -o checks.sv")).exits(0);
    sandbox.write(
        "checked.v",
        sandbox.read("design.v").replace("endmodule", "mangrove_checks checks (.*);\nendmodule"),
    );
    let prove = |bug: u32| {
        let script = format!(
            "read_verilog -sv -formal -DBUG={bug} checked.v checks.sv; prep -flatten -top arbiter
            sat -seq 8 -set-init-zero -set-at 1 rst 1 -prove-asserts"
        );
        yosys(&sandbox, &script).text().contains("no model found: SUCCESS")
    };
    assert_eq!([0, 1, 4].map(prove), [true, false, false]);
}

const OPERATORS: &str = include_str!("fixtures/operators.txt");
/// Each failing formula with its instant.
type Failures = BTreeSet<(String, u64)>;

/// A sandbox whose `calm.vcd` satisfies every operator's formula, as `armed` is low in it.
fn operands() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("tb.v", include_str!("fixtures/operands.v")).write("all.tpl", OPERATORS);
    icarus(&sandbox, "tb.v", "+vcd=calm.vcd");
    sandbox
}

/// Exports every operator's formula, and saves the same in `saved.json`.
fn export(sandbox: &Sandbox, options: &str, style: &str) -> String {
    let mine = format!(
        "mine calm.vcd --clock clk --signed s --signed i --split-wide -t all.tpl --keep all {options}"
    );
    mangrove(sandbox, &format!("{mine} -o saved.json")).exits(0);
    let run = mangrove(sandbox, &format!("{mine} --format sva --sva {style}")).exits(0);
    assert_eq!((run.stdout.matches("violated: ").count(), &*run.stderr), (OPERATORS.lines().count(), ""));
    run.stdout
}

fn checked(sandbox: &Sandbox, trace: &str) -> Failures {
    let result =
        mangrove(sandbox, &format!("check {trace} -i saved.json --list 1000 --format json")).exits(1).json();
    let mut failures = Failures::new();
    for violation in result["violations"].as_array().unwrap() {
        let formula = violation["formula"].as_str().unwrap().replace("tb.", "").replace('`', "'");
        let instants = violation["failures"].as_array().unwrap().iter();
        failures.extend(instants.map(|failure| (formula.clone(), failure["instant"].as_u64().unwrap())));
    }
    // A formula that never fails would test nothing.
    assert_eq!(result["violations"].as_array().unwrap().len(), OPERATORS.lines().count());
    failures
}

#[track_caller]
fn assert_agrees(log: &str, label: &str, expected: &Failures) {
    let (mut fired, mut instant) = (Failures::new(), 0);
    for line in log.lines() {
        instant += u64::from(line.starts_with("instant "));
        fired.extend(line.strip_prefix(label).map(|formula| (formula.to_owned(), instant)));
    }
    let mut differences = fired.symmetric_difference(expected).collect::<Vec<_>>();
    differences.dedup_by_key(|(formula, _)| formula);
    assert!(differences.is_empty(), "{label}the simulator and `check` differ, first at {differences:#?}");
}

#[test]
fn icarus_fails_each_operator_exactly_where_check_does() {
    let sandbox = operands();
    for options in [
        "",
        "--reset rst",
        "--reset rst --unknown zero",
        "--reset rst||past(rst) --when n>1||past(q)",
        "--reset rst --edge falling",
    ] {
        sandbox.write("checks.sv", export(&sandbox, options, "immediate"));
        let log =
            icarus(&sandbox, "-DMANGROVE_FAIL=$display tb.v checks.sv", "+armed +unknowns +vcd=armed.vcd");
        // The first falling edge comes after the first rising one is counted.
        let log = if options.contains("falling") { log.replacen("instant ", "", 1) } else { log };
        assert_agrees(&log, "violated: ", &checked(&sandbox, "armed.vcd"));
    }
}

#[test]
fn verilator_fails_each_operator_exactly_where_check_does() {
    let sandbox = operands();
    for style in ["concurrent", "immediate"] {
        let module = export(&sandbox, "--reset rst --when n>1||past(q)", style);
        sandbox.write(
            &format!("{style}.sv"),
            module.replace("mangrove_checks", style).replace("violated", style),
        );
    }
    // Verilator names its dump's scopes otherwise, and both simulators draw the same values.
    icarus(&sandbox, "tb.v", "+armed +vcd=armed.vcd");
    verilate(&sandbox, "-DMANGROVE_FAIL=$display tb.v concurrent.sv immediate.sv");
    let (log, expected) = (tool(&sandbox, "obj_dir/sim +armed").text(), checked(&sandbox, "armed.vcd"));
    assert_agrees(&log, "concurrent: ", &expected);
    assert_agrees(&log, "immediate: ", &expected);
}

#[test]
fn escaped_names_are_reached_and_the_unspeakable_are_left_out() {
    let sandbox = Sandbox::new();
    let design = r#"module tb;
        reg clk = 0, \a+b = 0, \*/ = 0, \<script> = 0, \%s,( = 0, \bit = 0, \x//y = 0;
        reg \net[2] = 0;
        reg [7:0] words[0:1];
        genvar k;
        for (k = 0; k < 1; k = k + 1) begin : lane reg mangrove_live = 0; end
        initial begin
            $dumpfile("t.vcd"); $dumpvars; $dumpvars(0, words[1]);
            words[1] = 0;
            repeat (4) #5 clk = !clk;
            if ($test$plusargs("bug")) {\a+b , \*/ , \<script> , \%s,( , \bit , lane[0].mangrove_live} = ~0;
            if ($test$plusargs("bug")) {\net[2] , words[1]} = ~0;
            repeat (2) #5 clk = !clk;
        end
    endmodule"#;
    icarus(sandbox.write("tb.v", design.replace(r"\x//y", r"\x/y")), "tb.v", "");
    sandbox.write("t.vcd", sandbox.read("t.vcd").replace("x/y", "x//y"));
    let mine = "mine t.vcd --clock clk -t !bVar0 -t nVar0==0 --keep all --sva immediate";
    let warning = mangrove(&sandbox, &format!("{mine} -o checks.sv")).exits(0).stderr;
    assert!(warning.contains("left out 2 invariants on signals that SystemVerilog cannot name"), "{warning}");
    mangrove(&sandbox, &format!("{mine} --scope tb -o ports.sv")).exits(0);

    assert_eq!(icarus(&sandbox, "tb.v checks.sv", "").matches("violated").count(), 0);
    assert_eq!(icarus(&sandbox, "tb.v checks.sv", "+bug").matches("violated").count(), 7);
    yosys(&sandbox, "read_verilog -sv -formal ports.sv; prep; select -assert-count 9 t:$assert").exits(0);
}

#[test]
fn what_cannot_be_exported_is_refused_or_counted() {
    let sandbox = example("fifo");
    mangrove(&sandbox, "mine pass.vcd --format sva").refuses("name it with --clock");
    mangrove(&sandbox, "mine pass.vcd --clock clk --scope dot --format sva").refuses("--scope `dot`");
    sandbox.write("t.csv", "one.unit.n,two.unit.n\n1,70\n2,80\n");
    mangrove(&sandbox, "mine t.csv --scope unit --format sva").refuses("ambiguous: one.unit, two.unit");
    let run = mangrove(&sandbox, "mine t.csv -t 1<<nVar0>0 --keep all --format sva").exits(0);
    assert!(run.stderr.contains("left out 2 invariants that SystemVerilog cannot say exactly"), "{run:?}");
}
