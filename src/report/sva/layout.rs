//! The text of the module: its ports, the copies of its signals, and the assertions on them.

use std::io::{self, Write};

use itertools::Itertools;

use super::expression::POPCOUNT;
use super::wiring::{Port, Wiring};
use super::{AGE, Assertion, HISTORY, Module, Style, TESTS, copy_name};
use crate::trace::{Edge, Signal};
use crate::value::Kind;

const PRELUDE: &str = include_str!("prelude.sv");
/// The stem of the count of resets, which is held like a signal. A change of it ends the history.
const RESETS: &str = "mangrove_resets";

/// A signal as the module holds it.
struct Held<'a> {
    stem: &'a str,
    /// How many earlier values are kept.
    depth: usize,
    /// The type of its copies.
    kind: String,
    source: String,
    /// Whether the reset reads it.
    is_raw: bool,
    /// Whether the instants since its first change are counted.
    counts_writes: bool,
}

struct Clock {
    name: String,
    /// As in `posedge clk`.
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
    let clock = clock(module, &mut wiring);
    let signals = held(module, &mut wiring);
    let ports = wiring.ports.iter().map(|port| format!("\n  input {} {}", port.kind, port.name)).join(",");
    writeln!(out, "{PRELUDE}\nmodule mangrove_checks ({ports});")?;
    time_unit(out, module.section.schema.time_unit.as_deref())?;
    writeln!(out, "{}", include_str!("fail.sv"))?;
    for Held { stem, depth, kind, counts_writes, .. } in &signals {
        writeln!(out, "  {kind} {};", (0..=*depth).map(|delay| copy_name(stem, delay)).join(", "))?;
        if *counts_writes {
            writeln!(out, "  logic [10:0] {stem}__written = 0;")?;
        }
    }
    instants(out, module, &signals)?;
    module.popcounts.iter().try_for_each(|&bits| popcount(out, bits))?;
    match style {
        Style::Concurrent => concurrent(out, &clock, &signals, &module.assertions)?,
        Style::Immediate => immediate(out, &clock, &signals, &module.assertions)?,
    }
    writeln!(out, "endmodule")?;
    bind(out, &wiring.ports)
}

/// The standard wants a time unit in all modules or in none. A dump in seconds is of a design with none.
fn time_unit(out: &mut dyn Write, unit: Option<&str>) -> io::Result<()> {
    let Some(unit) = unit.filter(|&unit| unit != "1s") else { return Ok(()) };
    writeln!(
        out,
        "`ifdef MANGROVE_TWO_STATE
`elsif __ICARUS__
`elsif MANGROVE_NO_TIMESCALE
`else
  timeunit {unit};
  timeprecision {unit};
`endif"
    )
}

/// Declares which instants are tested, and how far back each may look.
fn instants(out: &mut dyn Write, module: &Module<'_>, signals: &[Held<'_>]) -> io::Result<()> {
    let mut history = "mangrove_run".to_owned();
    if let Some((live, _)) = &module.live_between_edges {
        writeln!(out, "\n  // A reset may come and go between two edges.\n  logic [15:0] {RESETS} = 0;")?;
        writeln!(out, "`ifdef YOSYS\n`elsif FORMAL\n`else")?;
        for Held { stem, kind, source, .. } in signals.iter().filter(|signal| signal.is_raw) {
            writeln!(out, "  {kind} {stem}__raw;\n  assign {stem}__raw = {source};")?;
        }
        writeln!(out, "  wire mangrove_live_now = {live};")?;
        writeln!(out, "  always @(negedge mangrove_live_now) {RESETS} <= {RESETS} + 1;\n`endif")?;
        history = format!("{RESETS}__now === {RESETS}__past1 ? {history} : 11'd0");
    }
    let [live, chosen] =
        [&module.live, &module.chosen].map(|condition| condition.as_deref().unwrap_or("1'b1"));
    writeln!(
        out,
        "
  // How many instants came before this one: in all, since the last reset, and of those that are tested.
  logic [10:0] {AGE} = 0, mangrove_run = 0;
  wire [10:0] {HISTORY} = {history};
  logic [63:0] {TESTS} = 0;
  wire mangrove_live = {live};
  wire mangrove_tested = mangrove_live && {chosen};
"
    )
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
    for (&signal, (stem, depth)) in module.copies.iter().sorted_by_key(|&(_, (stem, _))| stem) {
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
            is_raw: module.live_between_edges.as_ref().is_some_and(|(_, read)| read.contains(&signal)),
            counts_writes: module.first_writes.contains(&signal),
        });
    }
    signals.extend(module.live.is_some().then(|| Held {
        stem: RESETS,
        depth: 1,
        kind: "logic [15:0]".to_owned(),
        source: RESETS.to_owned(),
        is_raw: false,
        counts_writes: false,
    }));
    signals
}

fn concurrent(
    out: &mut dyn Write,
    Clock { name: clock, event, idle, active }: &Clock,
    signals: &[Held<'_>],
    assertions: &[Assertion],
) -> io::Result<()> {
    writeln!(
        out,
        "`ifdef MANGROVE_INSTANT
  `undef MANGROVE_INSTANT
`endif
`ifdef MANGROVE_TWO_STATE
  `define MANGROVE_INSTANT {event}
`else
  // A change of the clock from or to x is an edge, but no instant.
  `define MANGROVE_INSTANT posedge mangrove_edge
  logic mangrove_edge = 0, mangrove_level;
  initial forever begin
    mangrove_level = {clock};
    @({clock}) mangrove_edge = mangrove_level === {idle} && {clock} === {active};
  end
`endif"
    )?;
    let event = "`MANGROVE_INSTANT";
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
    let [live, tested, history] =
        ["mangrove_live", "mangrove_tested", HISTORY].map(|name| sampled(name, false));
    writeln!(
        out,
        "    if (!{AGE}[10]) {AGE} <= {AGE} + 1;
    if ({live} !== 1'b1) mangrove_run <= 0;
    else mangrove_run <= {history} + ({history} < 1024);
    if ({tested} === 1'b1) {TESTS} <= {TESTS} + 1;"
    )?;
    for Held { stem, depth, kind, counts_writes, .. } in signals {
        if *counts_writes {
            let now = sampled(&copy_name(stem, 0), kind == "real");
            writeln!(
                out,
                "    if ({stem}__written != 0 ? !{stem}__written[10] : {AGE} != 0 && {now} != {stem}__past1)
      {stem}__written <= {stem}__written + 1;"
            )?;
        }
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
        assertions.iter().partition(|assertion| assertion.needs_four_states);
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
