//! Simulates a design, proves a list on it, and replays the counterexamples.

use serde_json::Value;

use super::tools::{icarus, mangrove};
use super::{Run, Sandbox};

/// Proves `list.txt` on `design.v`, against the dump that [`bench`] makes.
pub const PROVE: &str =
    "prove design.v -i list.txt --top top --scope tb.dut --trace run.vcd --clock clk --reset rst";

/// A sandbox with the module `top`, the list, and a dump of so many cycles. The module's inputs are `clk`, `rst`,
/// and `inputs`, which are Verilog declarations such as `[3:0] a`, and get random values.
pub fn bench(design: &str, inputs: &[&str], cycles: usize, list: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("design.v", design).write("list.txt", list);
    record(&sandbox, inputs, cycles, "run.vcd");
    sandbox
}

pub fn record(sandbox: &Sandbox, inputs: &[&str], cycles: usize, file: &str) {
    let each = |write: &dyn Fn(&str, &str) -> String| -> String {
        inputs.iter().map(|input| write(input, input.rsplit(' ').next().unwrap())).collect()
    };
    let testbench = format!(
        "module tb;
  reg clk = 0, rst = 1;
  {}
  top dut (.clk(clk), .rst(rst){});
  always #5 clk = !clk;
  always @(posedge clk) begin rst <= 0; {} end
  initial begin $dumpfile(\"{file}\"); $dumpvars(0, dut); #{} $finish; end
endmodule",
        each(&|input, _| format!("reg {input} = 0; ")),
        each(&|_, name| format!(", .{name}({name})")),
        each(&|_, name| format!("{name} <= {{$random, $random, $random}}; ")),
        10 * cycles + 1,
    );
    icarus(sandbox.write("tb.v", testbench), "tb.v design.v", "");
}

/// The JSON of a run whose exit status fits its results.
#[track_caller]
pub fn proofs(sandbox: &Sandbox, line: &str) -> Value {
    let run: Run = mangrove(sandbox, &format!("{line} --format json"));
    assert!(matches!(run.status, Some(0 | 1)), "{run:?}");
    let report = run.json();
    run.exits(i32::from(statuses(&report).contains(&"refuted")));
    report
}

pub fn results(report: &Value) -> &[Value] {
    report["results"].as_array().unwrap()
}

pub fn statuses(report: &Value) -> Vec<&str> {
    results(report).iter().map(|result| result["status"].as_str().unwrap()).collect()
}

/// Each refuted line must fail `check` on its waveform, and on what Icarus makes of its testbench, and no
/// assumption may. Gives how many there were.
#[track_caller]
pub fn replay_all(sandbox: &Sandbox, report: &Value, sources: &str, options: &str) -> usize {
    let assumptions =
        report["assumptions"].as_array().unwrap().iter().map(|own| format!("{}\n", own.as_str().unwrap()));
    let assumptions: String = assumptions.collect();
    let refuted = results(report).iter().filter(|result| result["status"] == "refuted");
    let replay = |result: &Value| {
        let waveform = result["counterexample"].as_str().unwrap();
        let formula = result["formula"].as_str().unwrap();
        icarus(sandbox, &format!("{} {sources}", waveform.replace(".vcd", ".v")), "+vcd=replay.vcd");
        sandbox.write("one.txt", format!("{formula}\n{assumptions}"));
        let checked =
            mangrove(sandbox, &format!("check {waveform} replay.vcd -i one.txt --format json {options}"))
                .exits(1)
                .json();
        let violations = checked["violations"].as_array().unwrap();
        let broken: Vec<&str> = violations.iter().map(|own| own["formula"].as_str().unwrap()).collect();
        assert_eq!(broken, [formula; 2], "{waveform}");
    };
    refuted.map(replay).count()
}
