//! A counterexample as a Verilog testbench, which puts the design where the user's own testbench has it.

use std::fmt::Write;

use itertools::Itertools;

use super::HALF_CYCLE;
use crate::inert;
use crate::netlist::{Parameter, Sources, is_identifier};
use crate::prove::{Place, Run, Wiring, digit};
use crate::schema::Schema;
use crate::trace::{Edge, Signal, TOP};

/// The root, where the dump has the design at its top.
const ROOT: &str = "tb";

/// It dumps to `waveform`, unless `+vcd=FILE` says otherwise.
pub fn testbench(
    sources: &Sources,
    schema: &Schema,
    wiring: &Wiring,
    formula: &str,
    run: &Run,
    waveform: &str,
) -> String {
    let mut path = wiring.scope.split('.').filter(|part| !part.is_empty()).collect_vec();
    if path.is_empty() {
        path.push("dut");
    }
    if path.len() == 1 {
        path.insert(0, ROOT);
    }
    let root = name(path[0]);
    let aliases = aliases(schema, wiring);
    let mut text = format!(
        "// A run of {} that violates\n//   {}\n// Compile it with the design's sources, macros and folders.\n`timescale 1ns / 1ns\n",
        sources.top,
        inert::line(formula),
    );
    for depth in 1..path.len() {
        let module = if depth == 1 { root.clone() } else { format!("mangrove_level{depth}") };
        _ = writeln!(text, "module {module};");
        if depth == 1 {
            text += &drivers(wiring);
        }
        for (_, leaf, value) in aliases.iter().filter(|(scope, ..)| *scope == path[..depth]) {
            _ = writeln!(text, "  wire {} = {};", name(leaf), value.replace('@', &root));
        }
        let instance = name(path[depth]);
        if depth + 1 < path.len() {
            _ = writeln!(text, "  mangrove_level{} {instance} ();", depth + 1);
        } else {
            let parameters = sources
                .parameters
                .iter()
                .map(|Parameter { name, value }| format!(".{name}({value})"))
                .join(", ");
            let parameters = if parameters.is_empty() { parameters } else { format!(" #({parameters})") };
            let clock = wiring.clock.iter().map(|clock| (&clock.port, "mangrove_clock".to_owned()));
            let inputs =
                wiring.inputs.iter().enumerate().map(|(position, input)| (&input.name, driver(position)));
            let ports =
                clock.chain(inputs).map(|(port, driver)| format!("\n      .{}({root}.{driver})", name(port)));
            _ = writeln!(text, "  {}{parameters} {instance} ({});", sources.top, ports.format(","));
        }
        if depth == 1 {
            let outside =
                aliases.iter().filter(|(scope, ..)| scope.len() < path.len() && path.starts_with(scope));
            let outside =
                outside.map(|(scope, leaf, _)| scope.iter().chain([leaf]).map(|part| name(part)).join("."));
            let dumped = outside.chain([path.iter().map(|part| name(part)).join(".")]).join(", ");
            text += &stimulus(wiring, run, waveform, &dumped);
        }
        text += "endmodule\n";
    }
    text
}

/// The clock and the resets that the list names outside the design: their scopes, names and values. `@` is the root.
fn aliases<'s>(schema: &'s Schema, wiring: &Wiring) -> Vec<(Vec<&'s str>, &'s str, String)> {
    let clock = schema.clock.iter().map(|(clock, _)| (clock, "@.mangrove_clock".to_owned()));
    let resets = schema.signals.iter().zip(&wiring.places).filter_map(|(signal, place)| match *place {
        Ok(Place::Outside { input, is_opposite }) => {
            Some((signal, format!("{}@.{}", if is_opposite { "!" } else { "" }, driver(input))))
        }
        _ => None,
    });
    let placed = |(signal, value): (&'s Signal, String)| {
        let skipped = usize::from(signal.name.starts_with(TOP));
        (signal.scope.iter().skip(skipped).map(String::as_str).collect_vec(), signal.leaf(), value)
    };
    clock.chain(resets).map(placed).filter(|(scope, ..)| !scope.is_empty()).collect()
}

fn driver(input: usize) -> String {
    format!("mangrove_input{input}")
}

fn drivers(wiring: &Wiring) -> String {
    let is_falling = wiring.clock.as_ref().is_some_and(|clock| clock.edge == Edge::Falling);
    let mut text = format!("  reg mangrove_clock = {};\n", u8::from(is_falling));
    for (position, input) in wiring.inputs.iter().enumerate() {
        _ = writeln!(
            text,
            "  reg [{}:0] {};  // {}",
            input.nets.len().max(1) - 1,
            driver(position),
            inert::line(&input.name)
        );
    }
    text
}

/// The inputs change as registers would, just after each edge.
fn stimulus(wiring: &Wiring, run: &Run, waveform: &str, dumped: &str) -> String {
    let edge = if wiring.clock.as_ref().is_some_and(|clock| clock.edge == Edge::Falling) {
        "negedge"
    } else {
        "posedge"
    };
    let mut text = format!(
        "
  always #{HALF_CYCLE} mangrove_clock = !mangrove_clock;

  reg [8*1024-1:0] mangrove_file;
  initial begin
    if (!$value$plusargs(\"vcd=%s\", mangrove_file)) mangrove_file = \"{waveform}\";
    $dumpfile(mangrove_file);
    $dumpvars(0, {dumped});
    // By now each block of the design waits for its inputs.
    #1;
"
    );
    let mut before: &[bool] = &[];
    for row in &run.cycles {
        let mut first = 0;
        for (position, input) in wiring.inputs.iter().enumerate() {
            let own = first..first + input.nets.len();
            first = own.end;
            if before.get(own.clone()) != Some(&row[own.clone()]) {
                let digits: String = row[own].iter().rev().map(|&value| digit(Some(value))).collect();
                _ = writeln!(text, "    {} <= {}'b{digits};", driver(position), digits.len());
            }
        }
        _ = writeln!(text, "    @({edge} mangrove_clock);");
        before = row;
    }
    text + "    #1 $finish;\n  end\n"
}

/// Escaped, unless it is plain.
fn name(text: &str) -> String {
    if is_identifier(text) {
        text.to_owned()
    } else {
        format!("\\{} ", text.replace(|each: char| !each.is_ascii_graphic() || each == '`', "_"))
    }
}
