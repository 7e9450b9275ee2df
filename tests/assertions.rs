//! Exported assertions, run by Icarus Verilog, Verilator and Yosys, and read by slang.

mod common;

use std::collections::BTreeSet;

use common::Sandbox;
use common::tools::{icarus, mangrove, slang, tool, verilate, yosys};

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
        "read_verilog -sv -formal all.sv; prep -top mangrove_checks; select -assert-min 10 t:$assert t:$check",
    )
    .exits(0);

    mangrove(&sandbox, &format!("{mine} --signals gnt* -t rules.tpl -o checks.sv")).exits(0);
    sandbox.write(
        "checked.v",
        sandbox.read("design.v").replace("endmodule", "mangrove_checks checks (.*);\nendmodule"),
    );
    // Later versions keep assertions in cells of a kind that `sat` does not read.
    let lower =
        if tool(&sandbox, "yosys -h chformal").text().contains("-lower") { "chformal -lower; " } else { "" };
    let prove = |bug: u32| {
        let script = format!(
            "read_verilog -sv -formal -DBUG={bug} checked.v checks.sv; prep -flatten -top arbiter
            async2sync; {lower}sat -seq 8 -set-init-zero -set-at 1 rst 1 -prove-asserts"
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
    yosys(&sandbox, "read_verilog -sv -formal ports.sv; prep; select -assert-count 9 t:$assert t:$check")
        .exits(0);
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

#[test]
fn slang_accepts_both_styles_with_and_without_a_timescale() {
    let sandbox = operands();
    let design = sandbox.read("tb.v");
    for timescale in ["", "`timescale 1ns / 10ps\n"] {
        let untimed = design.lines().filter(|line| !line.starts_with("`timescale")).collect::<Vec<_>>();
        icarus(sandbox.write("tb.v", timescale.to_owned() + &untimed.join("\n")), "tb.v", "+vcd=calm.vcd");
        for style in ["concurrent", "immediate"] {
            sandbox.write("checks.sv", export(&sandbox, "--reset rst --when n>1||past(q)", style));
            slang(&sandbox, "tb.v checks.sv").exits(0);
            let fatal = slang(&sandbox, "-DMANGROVE_FAIL=$fatal tb.v checks.sv").exits(0);
            assert!(!fatal.stderr.contains("finish-num"), "{fatal:?}");
        }
    }
    slang(sandbox.write("checks.sv", "module m; wire w = tb.nothing; endmodule"), "tb.v checks.sv").exits(1);
}

#[test]
fn fatal_stops_the_simulation_at_the_first_failure() {
    let sandbox = example("fifo");
    mangrove(&sandbox, "mine pass.vcd --clock clk --reset rst --sva immediate -o checks.sv").exits(0);
    tool(&sandbox, "iverilog -g2012 -o sim -DMANGROVE_FAIL=$fatal -DBUG=1 tb.v design.v checks.sv").exits(0);
    let log = tool(&sandbox, "vvp -n sim").exits(1).stdout;
    assert!(log.contains("FATAL") && log.contains("violated: "), "{log}");
}

#[test]
fn a_list_that_was_edited_by_hand_exports_without_a_trace() {
    let sandbox = example("fifo");
    mangrove(&sandbox, "mine pass.vcd --clock clk --reset rst -o list.txt").exits(0);
    let header = sandbox.read("list.txt").lines().next().unwrap().to_owned();
    let own =
        "fn used(from, to) = wrap(to - from, 3)\nlevel: !dut.full -> dut.count == used(dut.head, dut.tail)";
    sandbox.write("list.txt", format!("{header}\n{own}\ntoo_tight: dut.count < 8\n"));
    std::fs::remove_file(sandbox.path("pass.vcd")).unwrap();
    mangrove(&sandbox, "export list.txt --sva immediate -o checks.sv").exits(0);
    let log = icarus(&sandbox, "tb.v design.v checks.sv", "");
    assert!(log.contains("violated: too_tight") && !log.contains("violated: level"), "{log}");
}

#[test]
fn a_change_of_the_clock_from_or_to_x_is_no_instant() {
    let sandbox = Sandbox::new();
    let design = r#"module tb; reg clk; reg [3:0] n = 9;
        initial begin
            $dumpfile("t.vcd"); $dumpvars;
            #2 clk = 1; #3 clk = 0; n = 1;
            repeat (4) #5 clk = !clk;
            n = 9; #5 clk = 1'bx; #5 clk = 1; #5 clk = 0; n = 1;
            repeat (2) #5 clk = !clk;
        end
    endmodule"#;
    icarus(sandbox.write("tb.v", design), "tb.v", "");
    let mine = "mine t.vcd --clock clk -t n==1 --keep all --format sva";
    sandbox.write("checks.sv", mangrove(&sandbox, &format!("{mine} --sva immediate")).text());
    assert!(!icarus(&sandbox, "tb.v checks.sv", "").contains("violated"));

    // Icarus has no concurrent assertions, so it shows when the module's would be tested.
    let module = mangrove(&sandbox, mine).text().replace("$sampled", "");
    let (before, assertion) = module.split_once("invariant_1: assert property (").unwrap();
    let (event, _) = assertion.split_once(" mangrove_tested").unwrap();
    sandbox.write("checks.sv", format!(r#"{before} always {event} $display("n=%0d", n__now); endmodule"#));
    let log = icarus(&sandbox, "tb.v checks.sv", "");
    assert_eq!(log.lines().filter(|line| line.starts_with("n=")).collect::<Vec<_>>(), ["n=1"; 3]);
}

#[test]
fn a_reset_between_edges_ends_the_past_in_both_styles() {
    let sandbox = Sandbox::new();
    let design = r#"module tb; reg clk = 0, rst_n = 0; reg [7:0] count;
        always #5 clk = !clk;
        always @(posedge clk or negedge rst_n) count <= !rst_n ? 8'd0 : count + 8'd1;
        initial begin
            $dumpfile("t.vcd"); $dumpvars;
            #22 rst_n = 1;
            #104 rst_n = 0; #2 rst_n = 1;
            #103 rst_n = 0; #2 rst_n = 1;
            #100 $finish;
        end
    endmodule"#;
    icarus(sandbox.write("tb.v", design), "tb.v", "");
    sandbox.write("rules.txt", "steps: count == past(count) + 1\nfalse_after: past(count) != 1\n");
    for style in ["concurrent", "immediate"] {
        let export =
            format!("export rules.txt --trace t.vcd --clock clk --reset !rst_n --sva {style} --format sva");
        let module = mangrove(&sandbox, &export).text();
        sandbox.write(&format!("{style}.sv"), module.replace("mangrove_checks", style));
    }
    let counts =
        |log: &str| ["violated: steps", "violated: false_after"].map(|name| log.matches(name).count());
    assert_eq!(counts(&icarus(&sandbox, "tb.v immediate.sv", "")), [0, 3]);
    verilate(&sandbox, "-DMANGROVE_FAIL=$display tb.v concurrent.sv immediate.sv");
    assert_eq!(counts(&tool(&sandbox, "obj_dir/sim").text()), [0, 6]);
}

#[test]
fn a_two_state_tool_checks_a_signal_from_its_first_write() {
    let sandbox = Sandbox::new();
    // `early` is unknown until it is written, `sum` changes before that, and `gappy` is unknown again and again.
    let design = r#"module tb; reg clk = 0; reg [7:0] n = 0, early, gappy; wire [7:0] sum = early + n;
        always #5 clk = !clk;
        always @(posedge clk) begin
            n <= n + 1;
            if (n == ($test$plusargs("late") ? 30 : 10)) early <= 100;
            if (n == 50 && $test$plusargs("bug")) early <= 0;
            gappy <= n[2] ? 8'bx : 8'd7;
        end
        initial begin $dumpfile("t.vcd"); $dumpvars; #1000 $finish; end
    endmodule"#;
    icarus(sandbox.write("tb.v", design), "tb.v", "");
    let rules = "-t early==100 -t sum>=100||n>20 -t gappy==7";
    mangrove(&sandbox, &format!("mine t.vcd --clock clk {rules} --keep all -o list.txt")).exits(0);
    let hint = mangrove(&sandbox, "export list.txt -o checks.sv").exits(0).stderr;
    assert!(hint.contains("skip 1 invariant on signals that were unknown in mid-run"), "{hint}");
    let all = mangrove(&sandbox, "export list.txt --assume-known --sva immediate --format sva").exits(0);
    assert_eq!(all.stderr, "");
    sandbox.write("all.sv", all.stdout.replace("mangrove_checks", "all").replace("violated", "assumed"));

    verilate(&sandbox, "-DMANGROVE_FAIL=$display tb.v checks.sv all.sv");
    let log = |options: &str| tool(&sandbox, &format!("obj_dir/sim {options}")).text();
    assert!(!log("").contains("violated") && log("").contains("assumed: gappy == 7"), "{}", log(""));
    assert!(!log("+late").contains("violated: early"));
    assert!(log("+bug").contains("violated: early == 100"));
}

#[test]
fn interface_ports_and_unnamed_blocks_are_not_named() {
    let sandbox = Sandbox::new();
    let design = r#"interface link; logic [3:0] data = 0; modport reader(input data); endinterface
    module sink(input logic clk, link.reader port);
        logic [3:0] held = 0;
        always @(posedge clk) begin logic [3:0] twice; twice = port.data << 1; held <= twice; end
    endmodule
    module tb; logic clk = 0; link bus(); sink u(.clk, .port(bus));
        always #5 clk = !clk;
        always @(posedge clk) bus.data <= bus.data + 4'd2;
        initial begin $dumpfile("t.vcd"); $dumpvars; #400 $finish; end
    endmodule"#;
    verilate(sandbox.write("tb.sv", design), "tb.sv");
    tool(&sandbox, "obj_dir/sim").exits(0);
    mangrove(&sandbox, "mine t.vcd --clock clk -t !nVar0[0] --keep all -o list.txt").exits(0);
    let warning = mangrove(&sandbox, "export list.txt -o checks.sv").exits(0).stderr;
    assert!(warning.contains("left out 1 invariant on signals that SystemVerilog cannot name"), "{warning}");
    assert_eq!(sandbox.read("checks.sv").matches("violated: ").count(), 3);
    verilate(&sandbox, "tb.sv checks.sv");
    assert!(!tool(&sandbox, "obj_dir/sim").text().contains("violated"));
}
