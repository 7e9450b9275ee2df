//! `prove` from end to end, with Yosys, ABC and Icarus.

mod common;

use common::Sandbox;
use common::proofs::{PROVE, bench, proofs, replay_all, results, statuses};
use common::tools::{icarus, mangrove, tool, yosys};

const SAMPLING: &str = "--clock clk --reset rst";

/// It counts to 9, and `wraps` is a cycle late.
const COUNTER: &str = "module top (input clk, rst, en, output reg [3:0] count, output reg wraps);
  always @(posedge clk) begin
    count <= rst || en && count == 9 ? 0 : count + en;
    wraps <= !rst && en && count == 9;
  end
endmodule";

fn counter(list: &str) -> Sandbox {
    bench(COUNTER, &["en"], 6, list)
}

/// A sandbox with an example's files and its mined list, and the command that proves that.
fn example(name: &str) -> (Sandbox, String) {
    let sandbox = Sandbox::new();
    for file in
        std::fs::read_dir(format!("{}/examples/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap().flatten()
    {
        std::fs::copy(file.path(), sandbox.path("").join(file.file_name())).unwrap();
    }
    mangrove(&sandbox, &format!("mine pass.vcd {SAMPLING} -o list.txt")).exits(0);
    (sandbox, format!("prove {name}.v -i list.txt --top {name} --scope tb.dut"))
}

#[test]
fn the_examples_are_settled_and_their_planted_bugs_exposed() {
    for name in ["fifo", "arbiter"] {
        let (sandbox, prove) = example(name);
        let clean = proofs(
            &sandbox,
            &format!("{prove} --trace pass.vcd --cycles 3000000 --counterexamples cex --save proved.txt"),
        );
        assert!(
            statuses(&clean).iter().all(|status| ["proved", "refuted", "assumed"].contains(status)),
            "{clean:#}"
        );
        assert!(statuses(&clean).contains(&"assumed"));
        replay_all(&sandbox, &clean, &format!("{name}.v"), SAMPLING);

        for bug in 1..=4 {
            // The run is too short for the bug to show.
            icarus(&sandbox, &format!("-DBUG={bug} tb.v {name}.v"), "+cycles=6 +vcd=short.vcd");
            mangrove(&sandbox, "check short.vcd -i proved.txt").exits(0);
            let line = format!(
                "{} --trace short.vcd -D BUG={bug} --cycles 400000 --methods simulation",
                prove.replace("list.txt", "proved.txt")
            );
            let faulty = proofs(&sandbox, &format!("{line} --counterexamples cex"));
            assert!(
                replay_all(&sandbox, &faulty, &format!("-DBUG={bug} {name}.v"), SAMPLING) > 0,
                "{name} {bug}"
            );
        }
    }
}

#[test]
fn both_engines_find_the_same_counterexamples() {
    let sandbox = counter("count <= 9\ncount <= 7\n!wraps\nen |-> ##[1:9] !en\nwraps |=> count == 0\n");
    let line = format!("{PROVE} --assume none --methods simulation --cycles 1000000 --seed 7");
    let [on_cpu, on_gpu] = ["cpu", "gpu"]
        .map(|engine| proofs(&sandbox, &format!("{line} --engine {engine} --counterexamples {engine}")));
    assert!(on_gpu["stats"]["adapter"].is_string() && on_cpu["stats"]["adapter"].is_null());
    assert_eq!(statuses(&on_cpu), statuses(&on_gpu));
    let files: Vec<&str> =
        results(&on_cpu).iter().filter_map(|result| result["counterexample"].as_str()).collect();
    assert_eq!(files.len(), 4);
    for file in files {
        assert_eq!(sandbox.read(file), sandbox.read(&file.replace("cpu", "gpu")));
    }
}

#[test]
fn a_counterexample_is_a_trace_like_any_other() {
    let sandbox = counter("count <= 9\ncount <= 7\n");
    let report = proofs(&sandbox, &format!("{PROVE} --counterexamples cex"));
    assert_eq!(statuses(&report), ["proved", "refuted"]);
    assert_eq!((&report["format"], &report["version"]), (&"mangrove-proof".into(), &1.into()));
    assert_eq!(results(&report)[1]["counterexample"], "cex/2.vcd");
    assert_eq!(replay_all(&sandbox, &report, "design.v", SAMPLING), 1);
    assert!(
        mangrove(&sandbox, &format!("mine cex/2.vcd {SAMPLING} --keep all -t nVar0<=const0"))
            .text()
            .contains("tb.dut.count <= 8")
    );
    mangrove(&sandbox, &format!("update list.txt cex/2.vcd {SAMPLING}")).exits(0);
    mangrove(&sandbox, &format!("check cex/2.vcd -i list.txt {SAMPLING}")).exits(0);
}

#[test]
fn bounded_model_checking_finds_what_chance_does_not() {
    let design = "module top (input clk, rst, input [31:0] key, output reg [1:0] stage);
  always @(posedge clk) stage <= !rst && key == 32'h5eed1234 * (stage + 1) ? stage + 1 : 0;
endmodule";
    let sandbox = bench(design, &["[31:0] key"], 20, "stage != 3\n");
    assert_eq!(
        statuses(&proofs(&sandbox, &format!("{PROVE} --methods simulation --cycles 100000"))),
        ["open"]
    );
    let report = proofs(&sandbox, &format!("{PROVE} --cycles 100000 --counterexamples cex"));
    assert_eq!((&results(&report)[0]["method"], &results(&report)[0]["cycles"]), (&"bmc".into(), &5.into()));
    assert_eq!(replay_all(&sandbox, &report, "design.v", SAMPLING), 1);
}

/// `chosen` changes in the first cycle alone, so `!chosen` is inductive. No random test sees it rise, so only the
/// base case shows that it is false.
#[test]
fn induction_has_a_base_case() {
    let design =
        "module top (input clk, rst, input [31:0] key, output reg chosen = 0, output reg is_set = 0);
  always @(posedge clk) if (!is_set) {chosen, is_set} <= {key == 32'hc0ffee42, 1'b1};
endmodule";
    let sandbox = bench(design, &["[31:0] key"], 6, "is_set\n!chosen\nstable(chosen)\n");
    let line = format!("{PROVE} --methods induction,lemmas");
    assert_eq!(statuses(&proofs(&sandbox, &line)), ["proved", "open", "proved"]);
}

/// No random test sees `armed` rise, so `!armed` is mined, and the line follows from it. But it is false.
#[test]
fn a_lemma_needs_a_proof_of_its_own() {
    let design = "module top (input clk, rst, input [31:0] key, output reg fired);
  reg armed;
  always @(posedge clk) {armed, fired} <= rst ? 0 : {key == 32'hc0ffee42, armed};
endmodule";
    let sandbox = bench(design, &["[31:0] key"], 20, "!fired\n");
    assert_eq!(statuses(&proofs(&sandbox, &format!("{PROVE} --methods induction,lemmas,pdr"))), ["open"]);
    assert_eq!(statuses(&proofs(&sandbox, &format!("{PROVE} --cycles 10000"))), ["refuted"]);
}

/// From two counters that differ, `alarm` can stay low for any number of cycles and then rise.
#[test]
fn mined_lemmas_and_pdr_prove_what_plain_induction_cannot() {
    let design = "module top (input clk, rst, en, output alarm);
  reg [5:0] main, shadow;
  always @(posedge clk) {main, shadow} <= rst ? 0 : {main + en, shadow + en};
  assign alarm = main == 63 && shadow != 63;
endmodule";
    let sandbox = bench(design, &["en"], 20, "!alarm\n");
    for (methods, status) in [("induction", "open"), ("lemmas", "proved"), ("pdr", "proved")] {
        assert_eq!(
            statuses(&proofs(&sandbox, &format!("{PROVE} --methods {methods}"))),
            [status],
            "{methods}"
        );
    }
}

/// Each of the first two lines reads a part of the CRC. The last is false, as `data` changes under `load` alone.
#[test]
fn a_crc_is_proved_stable_while_its_operands_are() {
    let design = "module top (input clk, rst, en, load, input [31:0] word, output [31:0] crc);
  reg [31:0] state, data;
  function [31:0] step(input [31:0] sum, bits);
    integer i;
    begin
      step = sum;
      for (i = 0; i < 32; i = i + 1) step = step >> 1 ^ {32{step[0] ^ bits[i]}} & 32'hedb88320;
    end
  endfunction
  assign crc = step(state, data);
  always @(posedge clk) begin
    state <= rst ? ~0 : en ? crc : state;
    data <= rst ? 0 : load ? word : data;
  end
endmodule";
    let list =
        "!en && !load |=> stable(crc[15:0])\n!en && !load |=> stable(crc[31:16])\n!en |=> stable(crc)\n";
    let sandbox = bench(design, &["en", "load", "[31:0] word"], 20, list);
    let line = format!("{PROVE} --assume none --methods induction,bmc");
    assert_eq!(statuses(&proofs(&sandbox, &line)), ["proved", "proved", "refuted"]);
}

#[test]
fn a_proof_under_a_guard_that_is_never_true_is_vacuous() {
    let sandbox = counter("count == 12 |=> wraps\ncount == 9 && en |=> wraps\n");
    let report = proofs(&sandbox, PROVE);
    assert_eq!(statuses(&report), ["proved"; 2]);
    assert_eq!(
        results(&report).iter().map(|result| result["vacuous"] == true).collect::<Vec<_>>(),
        [true, false]
    );
    assert!(
        mangrove(&sandbox, PROVE).text().ends_with("2 proved (1 vacuous), 0 refuted, 0 open, 0 assumed\n")
    );
}

#[test]
fn assumptions_are_saved_and_can_be_edited() {
    let sandbox = counter("count == 9 -> !en\n!wraps\nen |=> count != 0\n");
    assert_eq!(statuses(&proofs(&sandbox, PROVE)), ["refuted", "refuted", "refuted"]);
    sandbox.write("rules.txt", "count == 9 -> !en\n");
    let report = proofs(&sandbox, &format!("{PROVE} --assume rules.txt --save-assumptions saved.txt"));
    assert_eq!(statuses(&report), ["assumed", "proved", "proved"]);
    assert_eq!(proofs(&sandbox, &format!("{PROVE} --assume saved.txt"))["results"], report["results"]);

    let (sandbox, prove) = example("fifo");
    let line = format!("{prove} --trace pass.vcd --cycles 20000 --methods simulation");
    let picked = proofs(&sandbox, &format!("{line} --save-assumptions rules.txt"));
    assert!(sandbox.read("rules.txt").contains("stable(tb.dut.in_data)"));
    assert_eq!(proofs(&sandbox, &format!("{line} --assume rules.txt"))["assumptions"], picked["assumptions"]);
}

#[test]
fn no_assumption_constrains_an_output_or_leaves_a_dead_end() {
    let design = "module top (input clk, rst, a, b, output reg q, output both);
  always @(posedge clk) q <= !rst && a;
  assign both = q && b;
endmodule";
    let sandbox = bench(design, &["a", "b"], 2, "a || !a\n");
    for (rules, cause) in [
        ("!q", "it reads no input"),
        ("a |=> q", "it reads no input"),
        ("both -> a", "`tb.dut.both` follows the inputs"),
        ("a && !q", "some state has no legal input"),
        ("q -> a\npast(b) -> !a", "some state has no legal input"),
    ] {
        mangrove(sandbox.write("rules.txt", rules), &format!("{PROVE} --assume rules.txt")).refuses(cause);
    }
    // The dump is too short to break any of them.
    sandbox.write("list.txt", "q |=> a\npast(b) -> !a\npast(a) -> past(q)\n");
    let report = proofs(&sandbox, PROVE);
    assert_eq!(statuses(&report), ["assumed", "refuted", "refuted"]);
}

#[test]
fn a_saved_list_keeps_its_comments_and_exports_its_assumptions() {
    let header = "# mangrove-invariants 1 {\"tiers\":true}\n";
    let sandbox = counter(&format!(
        "{header}# Bounds\ncount <= 9  # tentative; by the manual\nlow: count <= 7\n!wraps\ncount * 0.5 < 5  # assumed, so far\n"
    ));
    sandbox.write("rules.txt", "count == 9 -> !en\n");
    let line = format!("{PROVE} --assume rules.txt --save");
    assert_eq!(
        statuses(&proofs(&sandbox, &format!("{line} saved.txt"))),
        ["proved", "refuted", "proved", "unsupported"]
    );
    let body = "# Bounds\ncount <= 9  # proved; by the manual\n!wraps  # proved\ncount * 0.5 < 5  # (assumed, so far)\n\
        tb.dut.count == 9 -> !tb.dut.en  # assumed\n";
    assert_eq!(sandbox.read("saved.txt").split_once('\n').unwrap().1, body);
    mangrove(&sandbox, "check run.vcd -i saved.txt").exits(0);

    // Through JSON and back.
    proofs(&sandbox, &format!("{line} saved.json"));
    let again = format!("{} --assume saved.json --save saved.json", PROVE.replace("list.txt", "saved.json"));
    assert_eq!(statuses(&proofs(&sandbox, &again)), ["proved", "proved", "unsupported", "assumed"]);
    assert_eq!(mangrove(&sandbox, "export saved.json").text().matches("# proved").count(), 2);

    // Yosys proves the exported assertions, and only with the assumption.
    sandbox.write("whole.txt", sandbox.read("saved.txt").replace("count * 0.5 < 5", ""));
    mangrove(&sandbox, "export whole.txt --trace run.vcd --scope tb.dut --sva immediate -o checks.sv")
        .exits(0);
    sandbox.write(
        "formal.sv",
        "module formal (input clk, en);
  reg rst = 1;
  always @(posedge clk) rst <= 0;
  wire [3:0] count;
  wire wraps;
  top dut (.*);
  mangrove_checks checks (.*);
endmodule",
    );
    let script = "read_verilog -sv -formal design.v checks.sv formal.sv; prep -flatten -top formal; async2sync; sat -seq 14 -prove-asserts -verify";
    yosys(&sandbox, &format!("{script} -set-assumes")).exits(0);
    yosys(&sandbox, script).exits(1);

    // A good run that breaks an assumption takes the ground from under the proofs.
    common::proofs::record(&sandbox, &["en"], 100, "long.vcd");
    mangrove(&sandbox, "update saved.txt long.vcd").exits(0);
    assert!(!sandbox.read("saved.txt").contains("# proved"));
}

#[test]
fn a_difference_from_the_dump_stops_the_run() {
    let sandbox = bench(COUNTER, &["en"], 60, "count <= 9\n");
    sandbox.write("design.v", COUNTER.replace("count + en", "count + 1"));
    let run = mangrove(&sandbox, PROVE);
    assert!(run.stderr.contains("`tb.dut.count` is 4'b"), "{run:?}");
    run.refuses("differs from the dump at 75 s");
    sandbox.write("design.v", COUNTER.replace("[3:0]", "[4:0]"));
    mangrove(&sandbox, PROVE).refuses("`tb.dut.count` has 4 bits in the dump and 5 in the design");
    sandbox.write("design.v", COUNTER);
    mangrove(&sandbox, &PROVE.replace("tb.dut", "tb")).refuses("`en` is in `tb.dut`");
    mangrove(&sandbox, &format!("{PROVE} --edge falling")).refuses("the design's registers take the other");
}

#[test]
fn what_one_clock_cannot_model_is_refused_by_name() {
    let sandbox = counter("count <= 9\n");
    for (body, cause) in [
        ("always @(posedge en) wraps <= count[0];", "several clocks, `clk` and `en`"),
        ("always @(negedge clk) wraps <= count[0];", "both edges of the clock `clk`"),
        ("wire gated = clk & en; always @(posedge gated) wraps <= 1;", "`gated` clocks a register"),
        ("always @* if (en) wraps = count[0];", "`wraps` is a latch"),
        ("wire w; macro ram (en, w); always @* wraps = w;", "`ram` is an instance of the black box `macro`"),
        ("wire w; missing ram (en, w); always @* wraps = w;", "missing"),
        ("wire w = en ^ wraps; always @* wraps = !w;", "combinational loop"),
        ("always", "Yosys cannot read the design: design.v:3"),
    ] {
        let design = format!(
            "module top (input clk, rst, en, output reg [3:0] count, output reg wraps);
  always @(posedge clk) count <= rst ? 0 : count + en;
  {body} endmodule
(* blackbox *) module macro (input a, output y); endmodule"
        );
        mangrove(sandbox.write("design.v", design), PROVE).refuses(cause);
    }
}

/// Synthesis would take `kept` as free where `pick` is 3, and Icarus keeps its value.
#[test]
fn a_case_that_is_declared_full_is_no_latch() {
    let design = "module top (input clk, rst, input [1:0] next, output reg [1:0] pick, kept);
  always @(posedge clk) pick <= next;
  always @* (* full_case *) case (pick) 0, 1: kept = 1; 2: kept = 2; endcase
endmodule";
    let list = "pick != 3 -> kept in {1, 2}\npick == 3 -> kept != 2\npick == 3 -> kept != 0\n";
    let sandbox = bench(design, &["[1:0] next"], 60, list);
    let report = proofs(&sandbox, &format!("{PROVE} --methods simulation,induction --counterexamples cex"));
    assert_eq!(statuses(&report), ["proved", "refuted", "open"]);
    assert_eq!(replay_all(&sandbox, &report, "design.v", SAMPLING), 1);
}

/// In each of these, synthesis would never give `y` the value 9, and a simulator does once `go` is 5.
#[test]
fn nothing_is_proved_that_only_synthesis_makes_true() {
    for body in [
        "reg unset; always @* if (go == 5) case (unset) 0, 1: y = 1; default: y = 9; endcase else y = 2;",
        "always @* begin y = go[0];\n// synthesis translate_off\nif (go == 5) y = 9;\n// synthesis translate_on\nend",
        "always @* begin y = go[0];\n`ifndef YOSYS\nif (go == 5) y = 9;\n`endif\nend",
        "wire signed [3:0] power = go == 5 ? -1 : 1; always @* y = 9 + 2 ** power;",
        "bit [3:0] low; always @(posedge clk) if (go == 6) low <= 1; always @* y = go == 5 ? 9 + low : 1;",
    ] {
        let design =
            format!("module top (input clk, rst, input [7:0] go, output reg [3:0] y);\n{body}\nendmodule");
        let sandbox = bench(&design, &["[7:0] go"], 6, "y != 9\n");
        let report = proofs(&sandbox, &format!("{PROVE} --methods induction"));
        assert_eq!(statuses(&report)[0], "open", "{body}");
    }
}

#[test]
fn temporaries_and_a_designs_own_checks_do_not_stop_a_proof() {
    let design =
        "module top (input clk, rst, en, input [1:0] a, output reg [2:0] sum, output reg [1:0] back, copy);
  reg [2:0] part;
  integer i;
  always @* begin sum = 0; if (en) begin part = a + 1; sum = part; end end
  always @* for (i = 0; i < 2; i = i + 1) back[i] = a[1 - i];
  always @* for (i = 1; i >= 0; i = i - 1) copy[i] = a[i];
  always @(posedge clk) if (sum == 7) $finish;
endmodule";
    let sandbox = bench(design, &["en", "[1:0] a"], 30, "sum <= 4\npart <= 4\ni <= 2\n");
    assert_eq!(statuses(&proofs(&sandbox, PROVE)), ["proved", "unsupported", "unsupported"]);
}

#[test]
fn unknown_values_mean_what_they_mean_in_check() {
    let design = "module top (input clk, rst, en, output reg [1:0] held);
  always @(posedge clk) if (en && !rst) held <= 1;
endmodule";
    let sandbox = bench(design, &["en"], 30, "held == 1\nknown(held)\nen |=> known(held)\n");
    let report = proofs(&sandbox, &format!("{PROVE} --counterexamples cex"));
    assert_eq!(statuses(&report), ["proved", "refuted", "proved"]);
    assert_eq!(replay_all(&sandbox, &report, "design.v", SAMPLING), 1);
    assert_eq!(
        statuses(&proofs(&sandbox, &format!("{PROVE} --unknown zero"))),
        ["refuted", "proved", "proved"]
    );

    // A two-state simulator shows whatever the register happens to start with.
    let two_state = sandbox.read("run.vcd").replace("bx ", "b1 ");
    assert_eq!(statuses(&proofs(sandbox.write("run.vcd", two_state), PROVE))[0], "open");
}

#[test]
fn a_large_memory_is_exact_in_counterexamples_and_free_in_proofs() {
    let design = "module top (input clk, rst, en, input [9:0] at, output reg [7:0] data, output reg valid);
  reg [7:0] words[0:1023];
  always @(posedge clk) begin
    if (en) words[at] <= 5;
    {valid, data} <= {!en && !rst, words[at]};
  end
endmodule";
    let sandbox = bench(design, &["en", "[9:0] at"], 400, "en |=> !valid\ndata == 5\nknown(data)\n");
    let report = proofs(
        &sandbox,
        &format!("{PROVE} --cycles 20000 --counterexamples cex --methods simulation,induction,pdr"),
    );
    assert_eq!(statuses(&report), ["proved", "open", "refuted"]);
    assert_eq!(replay_all(&sandbox, &report, "design.v", SAMPLING), 1);
}

#[test]
fn a_testbenchs_own_clock_and_reset_and_a_wide_bus_are_followed() {
    let sandbox = Sandbox::new();
    let design = "module top #(parameter W = 1) (input clock, resetn, input [W-1:0] d, output reg [W-1:0] q);
  always @(negedge clock or negedge resetn) if (!resetn) q <= 0; else q <= d;
endmodule";
    let testbench = "module wrap (input c, r, input [69:0] d); top #(70) core (c, r, d, ); endmodule
module tb;
  reg clk = 1, rst = 1;
  reg [69:0] d = 0;
  wrap soc (clk, !rst, d);
  always #5 clk = !clk;
  always @(negedge clk) {rst, d} <= {1'b0, d + 1'b1};
  initial begin $dumpfile(\"run.vcd\"); $dumpvars; #100 $finish; end
endmodule";
    icarus(sandbox.write("design.v", design).write("tb.v", testbench), "tb.v design.v", "");
    sandbox.write(
        "list.txt",
        "`core.q[69:64]` == past(`core.d[69:64]`)\n`core.q[69:64]` == 0\n`tb.d[69:64]` == 0\n",
    );
    let options = "--clock tb.clk --edge falling --reset tb.rst --split-wide";
    let line =
        format!("prove design.v -i list.txt --top top -P W=70 --scope tb.soc.core --trace run.vcd {options}");
    let report = proofs(&sandbox, &format!("{line} --counterexamples cex"));
    assert_eq!(statuses(&report), ["proved", "refuted", "unsupported"]);
    assert_eq!(replay_all(&sandbox, &report, "design.v", options), 1);
}

#[test]
fn a_reset_may_be_said_to_last() {
    let design = "module top (input clk, rst, output reg [2:0] pipe);
  always @(posedge clk) pipe <= {pipe, !rst};
endmodule";
    let sandbox = bench(design, &[], 10, "after_reset() -> pipe == 0\n");
    assert_eq!(statuses(&proofs(&sandbox, &format!("{PROVE} --reset-cycles 2"))), ["refuted"]);
    assert_eq!(statuses(&proofs(&sandbox, &format!("{PROVE} --reset-cycles 3"))), ["proved"]);
}

#[cfg(unix)]
#[test]
fn names_and_paths_stay_text() {
    let sandbox = counter("count <= 9\n");
    let name = "a b; shell touch hacked #'$x.v";
    std::fs::create_dir(sandbox.path("my; folder")).unwrap();
    sandbox.write("my; folder/limit.vh", "`define LIMIT (`HALF + 5)\n");
    sandbox.write(name, format!("`include \"limit.vh\"\n{}", COUNTER.replace('9', "`LIMIT")));
    let mut args: Vec<&str> =
        PROVE.split(' ').map(|word| if word == "design.v" { name } else { word }).collect();
    args.extend(["-I", "my; folder", "-D", "HALF=2 + 2", "-D", "NOTE=; shell touch hacked"]);
    assert!(sandbox.run(&args).text().contains("1 proved"));
    for bad in [["-P", "N=1; shell touch hacked"], ["-D", "A;B"]] {
        sandbox.run(&[&args[..], &bad].concat()).exits(2);
    }
    args[5] = "top; shell touch hacked";
    sandbox.run(&args).exits(2);
    assert!(!sandbox.path("hacked").exists());
}

#[test]
fn without_yosys_it_says_how_to_get_it() {
    let sandbox = counter("count <= 9\n");
    let run = sandbox.command().args(PROVE.split(' ')).env("PATH", "").output().unwrap();
    common::Run::from(run).refuses("apt install yosys");
}

/// No method finishes with a product of 24 bits by 24, and the first line does not wait for it.
const HARD: &str = "module top (input clk, rst, input [23:0] a, b, output reg same, output reg [1:0] low);
  wire [47:0] product = (a + 48'd1) * b - b;
  always @(posedge clk) {same, low} <= {product == a * b, 2'd1};
endmodule";

#[test]
fn what_is_settled_is_kept_at_the_time_limit() {
    let sandbox = bench(HARD, &["[23:0] a", "[23:0] b"], 10, "low == 1\nsame\n");
    let report = proofs(&sandbox, &format!("{PROVE} --time-limit 8 --methods induction"));
    assert_eq!(statuses(&report), ["proved", "open"]);
    assert_eq!(statuses(&proofs(&sandbox, &format!("{PROVE} --time-limit 0.000001"))), ["open"; 2]);
}

#[cfg(unix)]
#[test]
fn what_is_settled_is_kept_at_an_interrupt() {
    use std::io::{BufRead, BufReader};
    use std::process::Stdio;

    let sandbox = bench(HARD, &["[23:0] a", "[23:0] b"], 10, "low == 1\nsame\n");
    let line = format!("{PROVE} --time-limit 3000 --methods induction -v --save saved.txt");
    let mut child = sandbox
        .command()
        .args(line.split(' '))
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut log = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
    assert!(log.any(|line| line.contains("1 proved")));
    tool(&sandbox, &format!("kill -INT {}", child.id())).exits(0);
    assert!(log.any(|line| line.contains("interrupted")));
    assert!(
        common::Run::from(child.wait_with_output().unwrap())
            .text()
            .ends_with("1 proved, 0 refuted, 1 open, 0 assumed\n")
    );
    assert!(sandbox.read("saved.txt").ends_with("low == 1  # proved\nsame\n"));
}
