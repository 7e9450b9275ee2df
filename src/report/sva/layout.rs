//! The text of the module: its ports, the copies of its signals, and the assertions on them.

use std::io::{self, Write};

use itertools::Itertools;

use super::expression::POPCOUNT;
use super::wiring::{Port, Wiring};
use super::{AGE, Assertion, HISTORY, Module, Style, copy_name};
use crate::trace::{Edge, Signal};
use crate::value::Kind;

const PRELUDE: &str = include_str!("prelude.sv");

/// A signal as the module holds it.
struct Held<'a> {
    stem: &'a str,
    /// How many earlier values are kept.
    depth: usize,
    /// The type of its copies.
    kind: String,
    source: String,
}

struct Clock {
    name: String,
    event: String,
    /// Its level before the edge, and after.
    idle: &'static str,
    active: &'static str,
}

pub fn write(
    out: &mut dyn Write,
    module: &Module<'_>,
    mut wiring: Wiring<'_>,
    style: Style,
) -> io::Result<()> {
    let (clock, signals) = (clock(module, &mut wiring), held(module, &mut wiring));
    let ports = wiring.ports.iter().map(|port| format!("\n  input {} {}", port.kind, port.name)).join(",");
    writeln!(out, "{PRELUDE}\nmodule mangrove_checks ({ports});")?;
    for Held { stem, depth, kind, .. } in &signals {
        writeln!(out, "  {kind} {};", (0..=*depth).map(|delay| copy_name(stem, delay)).join(", "))?;
    }
    let [live, chosen] =
        [&module.live, &module.chosen].map(|condition| condition.as_deref().unwrap_or("1'b1"));
    writeln!(
        out,
        "
  // How many instants came before this one: in all, and since the last reset.
  logic [10:0] {AGE} = 0, {HISTORY} = 0;
  wire mangrove_live = {live};
  wire mangrove_tested = mangrove_live && {chosen};
"
    )?;
    module.popcounts.iter().try_for_each(|&bits| popcount(out, bits))?;
    match style {
        Style::Concurrent => concurrent(out, &clock, &signals, &module.assertions)?,
        Style::Immediate => immediate(out, &clock, &signals, &module.assertions)?,
    }
    writeln!(out, "endmodule")?;
    bind(out, &wiring.ports)
}

fn clock(module: &Module<'_>, wiring: &mut Wiring<'_>) -> Clock {
    let unclocked = (Signal::new("clk", Kind::Boolean), Edge::Rising);
    let (signal, edge) = module.section.schema.clock.as_ref().unwrap_or(&unclocked);
    let name = wiring.clock(signal);
    let (edge, idle, active) =
        if *edge == Edge::Rising { ("posedge", "1'b0", "1'b1") } else { ("negedge", "1'b1", "1'b0") };
    Clock { event: format!("{edge} {name}"), name, idle, active }
}

fn held<'a>(module: &'a Module<'_>, wiring: &mut Wiring<'_>) -> Vec<Held<'a>> {
    let mut signals = Vec::new();
    for (&signal, (stem, depth)) in &module.copies {
        let typed = |keyword: &str| match (module.signal(signal).kind, module.width(signal).0) {
            (Kind::Real, _) => "real".to_owned(),
            (Kind::Boolean, _) => keyword.to_owned(),
            (Kind::Integer, width) => format!("{keyword} [{}:0]", width - 1),
        };
        let kind = typed(if module.reads_zero { "bit" } else { "logic" });
        signals.push(Held {
            stem,
            depth: *depth,
            kind,
            source: wiring.source(module.signal(signal), typed("wire")),
        });
    }
    signals
}

fn concurrent(
    out: &mut dyn Write,
    Clock { event, .. }: &Clock,
    signals: &[Held<'_>],
    assertions: &[Assertion],
) -> io::Result<()> {
    each(out, signals, |Held { stem, source, .. }| format!("  assign {stem}__now = {source};"))?;
    writeln!(out, "\n  always @({event}) begin")?;
    // Verilator samples no real.
    remember(out, signals, |name, is_real| {
        if is_real {
            format!("$bitstoreal($sampled($realtobits({name})))")
        } else {
            format!("$sampled({name})")
        }
    })?;
    writeln!(out, "  end\n")?;
    assert_all(out, assertions, |label, ways| {
        let test = ways.join("\n        || ");
        format!("  {label}: assert property (@({event}) mangrove_tested |->\n      ({test}))")
    })
}

/// Without `assert property`, the module must itself hold the values from just before the edge.
fn immediate(
    out: &mut dyn Write,
    Clock { name: clock, event, idle, active }: &Clock,
    signals: &[Held<'_>],
    assertions: &[Assertion],
) -> io::Result<()> {
    writeln!(out, "`ifdef VERILATOR\n  // A latch, as a C++ harness need not advance the time.")?;
    writeln!(out, "  always @* if ({clock} == {idle}) begin")?;
    each(out, signals, |Held { stem, source, .. }| format!("    {stem}__now = {source};"))?;
    writeln!(out, "  end\n`elsif MANGROVE_TWO_STATE")?;
    each(out, signals, |Held { stem, source, .. }| format!("  assign {stem}__now = {source};"))?;
    writeln!(out, "`else\n  // Each copy has the value with which its signal ended the previous time step.")?;
    each(out, signals, |Held { stem, kind, .. }| format!("  {kind} {stem}__latest;"))?;
    writeln!(
        out,
        "  logic mangrove_clock, mangrove_clock_latest;
  time mangrove_step = 0;
  always @* begin
    if (mangrove_step != $realtobits($realtime)) begin
      mangrove_step = $realtobits($realtime);
      mangrove_clock = mangrove_clock_latest;"
    )?;
    each(out, signals, |Held { stem, .. }| format!("      {stem}__now = {stem}__latest;"))?;
    writeln!(out, "    end\n    mangrove_clock_latest = {clock};")?;
    each(out, signals, |Held { stem, source, .. }| format!("    {stem}__latest = {source};"))?;
    writeln!(
        out,
        "  end
`endif

  always @({event})
`ifndef MANGROVE_TWO_STATE
  #0 if (mangrove_clock === {idle} && {clock} === {active})
`endif
  begin"
    )?;
    remember(out, signals, |name, _| name.to_owned())?;
    writeln!(out, "    if (mangrove_tested) begin")?;
    writeln!(out, "      // a ? 1'b1 : b stands for a || b, which Icarus would evaluate whole.")?;
    assert_all(out, assertions, |_, ways| format!("      assert ({})", ways.join(" ? 1'b1\n        : ")))?;
    writeln!(out, "    end\n  end")
}

fn each(out: &mut dyn Write, signals: &[Held<'_>], line: impl Fn(&Held<'_>) -> String) -> io::Result<()> {
    signals.iter().try_for_each(|signal| writeln!(out, "{}", line(signal)))
}

/// The statements that move each value one instant into the past. `sampled` is told if it reads a real.
fn remember(
    out: &mut dyn Write,
    signals: &[Held<'_>],
    sampled: impl Fn(&str, bool) -> String,
) -> io::Result<()> {
    writeln!(
        out,
        "    if (!{AGE}[10]) {AGE} <= {AGE} + 1;
    if ({} !== 1'b1) {HISTORY} <= 0;
    else if (!{HISTORY}[10]) {HISTORY} <= {HISTORY} + 1;",
        sampled("mangrove_live", false)
    )?;
    for Held { stem, depth, kind, .. } in signals {
        for delay in 0..*depth {
            let value = sampled(&copy_name(stem, delay), kind == "real");
            writeln!(out, "    {} <= {value};", copy_name(stem, delay + 1))?;
        }
    }
    Ok(())
}

/// `statement` is given the assertion's label and its ways to pass.
fn assert_all(
    out: &mut dyn Write,
    assertions: &[Assertion],
    statement: impl Fn(&str, &[String]) -> String,
) -> io::Result<()> {
    let write = |out: &mut dyn Write, Assertion { label, ways, message, .. }: &Assertion| {
        writeln!(out, "{}\n        `MANGROVE_ELSE(\"violated: {message}\");", statement(label, ways))
    };
    let (partial, whole): (Vec<_>, Vec<_>) =
        assertions.iter().partition(|assertion| assertion.skipped_unknowns);
    whole.into_iter().try_for_each(|assertion| write(out, assertion))?;
    if !partial.is_empty() {
        writeln!(out, "`ifndef MANGROVE_TWO_STATE")?;
        writeln!(out, "  // These were mined skipping unknown values, which a two-state tool cannot see.")?;
        partial.into_iter().try_for_each(|assertion| write(out, assertion))?;
        writeln!(out, "`endif")?;
    }
    Ok(())
}

fn popcount(out: &mut dyn Write, bits: u32) -> io::Result<()> {
    let (name, top) = (format!("{POPCOUNT}{bits}"), bits - 1);
    writeln!(
        out,
        "  function automatic [{top}:0] {name}(input [{top}:0] bits);
    integer at;
    begin
      {name} = 0;
      for (at = 0; at <= {top}; at = at + 1) {name} = {name} + bits[at];
    end
  endfunction
"
    )
}

fn bind(out: &mut dyn Write, ports: &[Port]) -> io::Result<()> {
    let connections = ports.iter().map(|port| format!("\n  .{}({})", port.name, port.connection)).join(",");
    writeln!(
        out,
        "
// Define MANGROVE_BIND as the module, or the instance, that is to be checked.
`ifdef MANGROVE_BIND
bind `MANGROVE_BIND mangrove_checks mangrove ({connections});
`endif"
    )
}
