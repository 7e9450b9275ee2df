//! Invariants as a SystemVerilog module of assertions.
//!
//! The module copies each signal into a variable of its own, so that widths and bit numbers are
//! those that were mined, and keeps earlier values in registers, which every tool supports.

mod expression;
mod identifiers;

use std::collections::BTreeMap;
use std::io::{self, Write};

use itertools::Itertools;

use crate::error::{Error, Result, bail};
use crate::invariant::Invariant;
use crate::mine::{Mined, Section};
use crate::read::Unknown;
use crate::spelling::Speller;
use crate::template::{Lowered, Parameter, Template};
use crate::trace::{Edge, Shape, Signal};
use crate::value::{Kind, Value};
use crate::view::{Recording, pinned_signals};
use expression::{Operand, POPCOUNT, both, expression};
use identifiers::{Identifiers, components, harmless, hierarchical, verilator_top};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Style {
    /// `assert property`
    #[default]
    Concurrent,
    /// Plain assertions in an always block, for Icarus and Yosys
    Immediate,
}

const PRELUDE: &str = include_str!("prelude.sv");

/// Fails unless the recordings are something that a simulator could run again.
pub fn check(recordings: &[Recording]) -> Result<()> {
    match recordings {
        [recording] if recording.shape == Shape::Waveform && recording.clock.is_none() => {
            bail!("assertions sample on a clock; name it with --clock")
        }
        [Recording { point: None, .. }] => Ok(()),
        _ => bail!("a program's invariants cannot be written as SystemVerilog"),
    }
}

/// Writes the module, and gives the number of invariants that SystemVerilog cannot say exactly.
pub fn module(
    out: &mut dyn Write,
    mined: &Mined<'_>,
    style: Style,
    scope: Option<&str>,
) -> io::Result<usize> {
    let section = mined.sections.first().ok_or_else(|| io::Error::other(Error::new("there is no trace")))?;
    let (recording, sampling) = (section.recording, &mined.input.sampling);
    let reads_zero = sampling.read.unknown == Some(Unknown::Zero);
    let mut module = Module {
        section,
        style,
        reads_zero,
        tolerance: sampling.tolerance(),
        names: Identifiers::default(),
        copies: BTreeMap::new(),
        body: Vec::new(),
    };
    let conditions = mined.input.conditions(&recording.scope()).map_err(io::Error::other)?;
    let mut condition = |formula: &Option<Template>, wanted: &str| match formula {
        Some(formula) => module.condition(formula, wanted).ok_or_else(|| {
            io::Error::other(Error::new(format!("SystemVerilog cannot say `{}` exactly", formula.name)))
        }),
        None => Ok("1'b1".to_owned()),
    };
    let (live, chosen) = (condition(&conditions.reset, "!")?, condition(&conditions.when, "")?);

    let (speller, mut left_out) = (Speller::short(recording), 0);
    section.invariants.each(|invariant| {
        left_out += usize::from(!module.assert(invariant, &speller));
        Ok::<(), io::Error>(())
    })?;
    module.write(out, scope, &live, &chosen).map(|()| left_out)
}

struct Module<'a> {
    section: &'a Section<'a>,
    style: Style,
    reads_zero: bool,
    tolerance: f64,
    names: Identifiers,
    /// For each signal in use, the stem of its copies' names and how far back it is read.
    copies: BTreeMap<u32, (String, usize)>,
    /// The assertions, each with whether it skipped unknowns when it was mined.
    body: Vec<(String, bool)>,
}

impl Module<'_> {
    fn signal(&self, signal: u32) -> &Signal {
        &self.section.recording.signals[signal as usize]
    }

    /// A table declares no widths, and a later run may need more bits than this one.
    fn width(&self, signal: u32) -> (u32, bool) {
        let (recording, declared) = (self.section.recording, self.signal(signal));
        match declared.width {
            Some(width) => (width, declared.signed),
            None if declared.kind == Kind::Boolean => (1, false),
            None => (64, recording.table.summary(signal).range.is_some_and(|(low, _)| low.to_real() < 0.0)),
        }
    }

    fn copy(&mut self, signal: u32, delay: usize) -> String {
        let leaf = self.section.recording.signals[signal as usize].leaf();
        let (stem, depth) = self.copies.entry(signal).or_insert_with(|| (self.names.fresh(leaf), 0));
        *depth = delay.max(*depth);
        copy_name(stem, delay)
    }

    /// When the formula is not to be tested, and the formula.
    fn translate(&mut self, formula: &Lowered, signals: &[u32]) -> Option<(Vec<String>, String)> {
        let mut operand = |operand: &crate::template::Operand| {
            let (width, signed) = self.width(signals[operand.variable]);
            Operand { name: self.copy(signals[operand.variable], operand.delay), width, signed }
        };
        let operands = formula.operands.iter().map(&mut operand).collect_vec();
        let width = |parameter: &Parameter| {
            if let Parameter::Width { variable } = *parameter {
                Some(Value::int(self.section.recording.width(signals[variable] as usize)))
            } else {
                None
            }
        };
        let value = expression(
            &formula.program,
            &operands,
            &formula.parameters.iter().filter_map(width).collect_vec(),
        )?;

        let vectors = operands
            .iter()
            .zip(&formula.program.inputs)
            .filter(|(_, kind)| **kind != Kind::Real)
            .map(|(operand, _)| &operand.name)
            .join(", ");
        let depth = formula.operands.iter().map(|operand| operand.delay).max().filter(|&depth| depth > 0);
        let unknown =
            (!vectors.is_empty() && !self.reads_zero).then(|| format!("`MANGROVE_UNKNOWN({{{vectors}}})"));
        Some((
            depth.map(|depth| format!("mangrove_history < {depth}")).into_iter().chain(unknown).collect(),
            value,
        ))
    }

    /// True where the formula's signals are known and it is true, or with `!` false.
    fn condition(&mut self, formula: &Template, wanted: &str) -> Option<String> {
        let (skips, value) = self.translate(&formula.concrete().ok()?, &pinned_signals(formula))?;
        both(skips.iter().map(|skip| Some(format!("!({skip})"))).chain([Some(format!("{wanted}({value})"))]))
    }

    /// False if it cannot be said.
    fn assert(&mut self, invariant: &Invariant, speller: &Speller<'_>) -> bool {
        let pin = |&signal: &u32| (signal as usize, self.signal(signal).kind);
        let formula = Template::pinned(
            invariant.statement.expr.clone(),
            invariant.signals.iter().map(pin),
            self.tolerance,
        );
        let mut tests = Vec::new();
        for member in formula.members() {
            let Some((skips, value)) =
                member.concrete().ok().and_then(|member| self.translate(&member, &invariant.signals))
            else {
                return false;
            };
            tests.push(skips.into_iter().chain([value]).join(" || "));
        }
        let test = if let [only] = &tests[..] {
            only.clone()
        } else {
            tests.iter().map(|test| format!("({test})")).join("\n      && ")
        };
        let message =
            harmless(&speller.formula(&invariant.statement.pattern, &invariant.signals)).replace('%', "%%");
        let statement = match self.style {
            Style::Concurrent => format!(
                "  invariant_{}: assert property (@(MANGROVE_EDGE) mangrove_tested |->\n      ({test}))",
                self.body.len() + 1
            ),
            Style::Immediate => format!("    assert ({test})"),
        };
        let skipped_unknowns =
            invariant.signals.iter().any(|&signal| self.section.has_unknowns[signal as usize]);
        self.body
            .push((format!("{statement}\n      `MANGROVE_ELSE(\"violated: {message}\");"), skipped_unknowns));
        true
    }

    fn write(mut self, out: &mut dyn Write, scope: Option<&str>, live: &str, chosen: &str) -> io::Result<()> {
        let recording = self.section.recording;
        let unclocked = (Signal::new("clk", Kind::Boolean), Edge::Rising);
        let (clock, edge) = recording.clock.as_ref().unwrap_or(&unclocked);
        let mut wiring = Wiring {
            scope,
            top: verilator_top(recording.signals.iter().chain([clock])),
            names: Identifiers::default(),
            ports: Vec::new(),
        };
        let clock = wiring.source(clock, "");
        let (event, idle) = if *edge == Edge::Rising {
            (format!("posedge {clock}"), "1'b0")
        } else {
            (format!("negedge {clock}"), "1'b1")
        };

        let (mut declarations, mut wires, mut latches, mut shifts) =
            (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for (signal, (stem, depth)) in std::mem::take(&mut self.copies) {
            let (bits, is_real) =
                (format!("[{}:0] ", self.width(signal).0 - 1), self.signal(signal).kind == Kind::Real);
            let source = wiring.source(self.signal(signal), if is_real { "real " } else { &bits });
            let kind = if is_real {
                "real ".to_owned()
            } else {
                format!("{} {bits}", if self.reads_zero { "bit" } else { "logic" })
            };
            declarations
                .push(format!("  {kind}{};", (0..=depth).map(|delay| copy_name(&stem, delay)).join(", ")));
            wires.push(format!("  assign {} = {source};", copy_name(&stem, 0)));
            latches.push(format!("    {} = {source};", copy_name(&stem, 0)));
            let sampled = |name: String| {
                if self.style == Style::Concurrent { format!("$sampled({name})") } else { name }
            };
            shifts.extend((0..depth).map(|delay| {
                format!("    {} <= {};", copy_name(&stem, delay + 1), sampled(copy_name(&stem, delay)))
            }));
        }

        writeln!(out, "// Invariants mined by Mangrove, as assertions.")?;
        if let Some(scope) = scope {
            let connections = wiring
                .ports
                .iter()
                .map(|port| format!("//     .{}({})", port.name, harmless(&port.connection)))
                .join(",\n");
            writeln!(out, "// bind {} mangrove_checks mangrove (\n{connections});", harmless(scope))?;
        }
        let ports = wiring.ports.iter().map(|port| format!("\n  input {}{}", port.kind, port.name)).join(",");
        writeln!(out, "\n{PRELUDE}\nmodule mangrove_checks ({ports});\n{}\n", declarations.join("\n"))?;
        if self.style == Style::Immediate && !wires.is_empty() {
            writeln!(out, "`ifdef YOSYS\n{}\n`else", wires.join("\n"))?;
            writeln!(
                out,
                "  // The values from just before the edge, whatever a blocking assignment does at it."
            )?;
            writeln!(
                out,
                "  always @* if ({clock} === {idle}) begin\n{}\n  end\n`endif",
                latches.join("\n")
            )?;
        } else {
            writeln!(out, "{}", wires.join("\n"))?;
        }
        let is_live =
            if self.style == Style::Concurrent { "$sampled(mangrove_live)" } else { "mangrove_live" };
        writeln!(
            out,
            "\n  // The instants just before this one that were out of reset.\n  logic [10:0] mangrove_history = 0;"
        )?;
        writeln!(out, "  wire mangrove_live = {live};\n  wire mangrove_tested = mangrove_live && {chosen};")?;
        writeln!(
            out,
            "  always @({event}) begin\n    if ({is_live}) mangrove_history <= mangrove_history + {{10'b0, !mangrove_history[10]}};"
        )?;
        writeln!(out, "    else mangrove_history <= 0;\n{}\n  end\n", shifts.join("\n"))?;
        if [live, chosen]
            .into_iter()
            .chain(self.body.iter().map(|(text, _)| &**text))
            .any(|text| text.contains(POPCOUNT))
        {
            writeln!(
                out,
                "  function automatic [8:0] {POPCOUNT}(input [255:0] bits);\n    integer at;\n    begin\n      {POPCOUNT} = 0;"
            )?;
            writeln!(
                out,
                "      for (at = 0; at < 256; at = at + 1) {POPCOUNT} = {POPCOUNT} + bits[at];\n    end\n  endfunction\n"
            )?;
        }
        if self.style == Style::Immediate {
            writeln!(out, "  always @({event}) if (mangrove_tested) begin")?;
        }
        for skipped_unknowns in [false, true] {
            let mut assertions =
                self.body.iter().filter(|(_, skipped)| *skipped == skipped_unknowns).peekable();
            let is_marked = skipped_unknowns && assertions.peek().is_some();
            if is_marked {
                writeln!(
                    out,
                    "`ifndef MANGROVE_TWO_STATE\n  // These were mined skipping unknown values, which a two-state tool cannot see."
                )?;
            }
            assertions.try_for_each(|(text, _)| {
                writeln!(
                    out,
                    "{}",
                    text.replacen("MANGROVE_EDGE", &event, usize::from(self.style == Style::Concurrent))
                )
            })?;
            out.write_all(if is_marked { b"`endif\n" } else { b"" })?;
        }
        writeln!(out, "{}endmodule", if self.style == Style::Immediate { "  end\n" } else { "" })
    }
}

fn copy_name(stem: &str, delay: usize) -> String {
    if delay == 0 { format!("{stem}__now") } else { format!("{stem}__past{delay}") }
}

/// How the module reaches the design's signals.
struct Wiring<'a> {
    scope: Option<&'a str>,
    top: Option<&'a str>,
    names: Identifiers,
    ports: Vec<Port>,
}

struct Port {
    name: String,
    kind: String,
    connection: String,
}

impl Wiring<'_> {
    /// The signal's full path, or a new port for one that has no path or if the module is to be bound.
    fn source(&mut self, signal: &Signal, kind: &str) -> String {
        let mut path = components(signal);
        match self.top {
            Some(module) if path.len() == 2 => path[0] = module,
            Some(_) => path = path.split_off(1),
            None => {}
        }
        if self.scope.is_none() && path.len() > 1 {
            return hierarchical(&path);
        }
        let inside = self.scope.and_then(|scope| {
            (1..path.len())
                .find(|&depth| format!(".TOP.{}", path[..depth].join(".")).ends_with(&format!(".{scope}")))
        });
        let name = self.names.fresh(&path[inside.unwrap_or(path.len() - 1)..].join("_"));
        // Escaped, a port may be named like a keyword, as a table's column may be.
        let name = if signal.scope.is_empty() { format!("\\{name} ") } else { name };
        self.ports.push(Port {
            name: name.clone(),
            kind: kind.replace("[0:0] ", ""),
            connection: hierarchical(&path[inside.unwrap_or(0)..]),
        });
        name
    }
}
