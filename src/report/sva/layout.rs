//! The text of the module: its ports, the copies of its signals, and the assertions on them.

use std::io::{self, Write};

use itertools::Itertools;

use super::expression::POPCOUNT;
use super::translate::{AGE, HISTORY, HeldMonitor, TESTS, Taps, Translator};
use super::wiring::{Port, Wiring};
use super::{Assertion, Module, Style};
use crate::tier::Tier;
use crate::trace::{Edge, Signal};
use crate::value::Kind;

const PRELUDE: &str = include_str!("prelude.sv");
/// The stem of the count of resets, which is held like a signal. A change of it ends the history.
const RESETS: &str = "mangrove_resets";
/// Longer delays than this share one shift register, as Icarus would spend a statement on each stage.
const SEPARATE_STAGES: usize = 4;

/// A value with its earlier ones.
struct Line<'a> {
    taps: &'a Taps,
    /// The type of its copies, and their bits unless they are reals.
    kind: String,
    width: Option<u32>,
}

/// A signal as the module holds it.
struct Held<'a> {
    line: Line<'a>,
    stem: &'a str,
    source: String,
    /// Whether the reset reads it.
    is_raw: bool,
    /// Whether the instants since its first change are counted.
    counts_writes: bool,
}

/// All that changes from one instant to the next.
struct State<'a> {
    signals: Vec<Held<'a>>,
    monitors: &'a [HeldMonitor],
    /// Counters of instants stop here, past the furthest that any formula looks back.
    horizon: usize,
}

impl<'a> Line<'a> {
    /// `keyword` is `logic`, `bit` or `wire`.
    fn new(taps: &'a Taps, keyword: &str, kind: Kind, width: u32) -> Self {
        match kind {
            Kind::Real => Self { taps, kind: "real".to_owned(), width: None },
            Kind::Boolean => Self { taps, kind: keyword.to_owned(), width: Some(1) },
            Kind::Integer => Self { taps, kind: format!("{keyword} [{}:0]", width - 1), width: Some(width) },
        }
    }

    fn depth(&self) -> usize {
        self.taps.delays.last().copied().unwrap_or(0)
    }

    /// The width of each stage, if they are one register.
    fn shifted_width(&self) -> Option<usize> {
        self.width.filter(|_| self.depth() > SEPARATE_STAGES).map(|width| width as usize)
    }

    fn declare(&self, out: &mut dyn Write) -> io::Result<()> {
        let Self { taps, kind, .. } = self;
        let Some(width) = self.shifted_width() else {
            return writeln!(
                out,
                "  {kind} {};",
                (0..=self.depth()).map(|delay| taps.name(delay)).join(", ")
            );
        };
        writeln!(out, "  {kind} {};", taps.delays.iter().map(|&delay| taps.name(delay)).join(", "))?;
        writeln!(out, "  logic [{}:0] {}__pasts;", self.depth() * width - 1, taps.stem)?;
        taps.delays.range(1..).try_for_each(|&delay| {
            writeln!(
                out,
                "  assign {} = {}__pasts[{} +: {width}];",
                taps.name(delay),
                taps.stem,
                (delay - 1) * width
            )
        })
    }

    fn sampled(&self, delay: usize) -> String {
        let name = self.taps.name(delay);
        match self.width {
            Some(_) => format!("`MANGROVE_SAMPLED({name})"),
            // Verilator samples no real.
            None => format!("$bitstoreal(`MANGROVE_SAMPLED($realtobits({name})))"),
        }
    }

    /// Moves each value one instant into the past.
    fn shift(&self, out: &mut dyn Write) -> io::Result<()> {
        if self.shifted_width().is_some() {
            return writeln!(out, "    {0}__pasts <= {{{0}__pasts, {1}}};", self.taps.stem, self.sampled(0));
        }
        (0..self.depth()).try_for_each(|delay| {
            writeln!(out, "    {} <= {};", self.taps.name(delay + 1), self.sampled(delay))
        })
    }
}

impl State<'_> {
    fn monitor_lines(&self) -> impl Iterator<Item = Line<'_>> {
        self.monitors.iter().flat_map(|HeldMonitor { value, known, kind, width, .. }| {
            [Line::new(value, "logic", *kind, *width), Line::new(known, "logic", Kind::Boolean, 1)]
        })
    }

    /// The statements of one instant.
    fn advance(&self, out: &mut dyn Write) -> io::Result<()> {
        let horizon = self.horizon;
        writeln!(
            out,
            "    if ({AGE} < {horizon}) {AGE} <= {AGE} + 1;
    if (`MANGROVE_SAMPLED(mangrove_live) !== 1'b1) mangrove_run <= 0;
    else mangrove_run <= `MANGROVE_SAMPLED({HISTORY}) + (`MANGROVE_SAMPLED({HISTORY}) < {horizon});
    if (`MANGROVE_SAMPLED(mangrove_tested) === 1'b1) {TESTS} <= {TESTS} + 1;"
        )?;
        for Held { line, stem, counts_writes, .. } in &self.signals {
            if *counts_writes {
                let changes = format!("{AGE} != 0 && {} != {}", line.sampled(0), line.sampled(1));
                writeln!(out, "    if ({stem}__written != 0 ? {stem}__written < {horizon} : {changes})")?;
                writeln!(out, "      {stem}__written <= {stem}__written + 1;")?;
            }
            line.shift(out)?;
        }
        self.monitors.iter().try_for_each(|monitor| write!(out, "{}", monitor.circuit.updates))?;
        writeln!(out)?;
        self.monitor_lines().try_for_each(|line| line.shift(out))
    }
}

struct Clock {
    name: String,
    /// As in `posedge clk`.
    event: String,
    /// Its level before the edge, and after.
    idle: &'static str,
    active: &'static str,
}

/// With several clocks, each has a block of its own.
pub fn write(
    out: &mut dyn Write,
    modules: &[Module<'_>],
    mut wiring: Wiring<'_>,
    style: Style,
) -> io::Result<()> {
    // The ports are known only once the rest is written.
    let mut body = Vec::new();
    for (module, number) in modules.iter().zip(1..) {
        let [opening, closing] = if modules.len() > 1 {
            [format!("  if (1) begin : mangrove_domain{number}\n"), "  end\n".into()]
        } else {
            Default::default()
        };
        write!(body, "{opening}")?;
        domain(&mut body, module, &mut wiring, style)?;
        write!(body, "{closing}")?;
    }
    let ports = wiring.ports.iter().map(|port| format!("\n  input {} {}", port.kind, port.name)).join(",");
    writeln!(out, "{PRELUDE}\nmodule mangrove_checks ({ports});")?;
    time_unit(out, modules.iter().find_map(|module| module.translator.section.schema.time_unit.as_deref()))?;
    writeln!(out, "{}", include_str!("fail.sv"))?;
    out.write_all(&body)?;
    writeln!(out, "endmodule")?;
    bind(out, &wiring.ports)
}

fn domain(out: &mut dyn Write, module: &Module<'_>, wiring: &mut Wiring<'_>, style: Style) -> io::Result<()> {
    let Translator { monitors, popcounts, depth, .. } = &module.translator;
    let clock = clock(module, wiring);
    let mut resets = Taps::new(RESETS.to_owned());
    resets.tap(1);
    let state = State { signals: held(module, wiring, &resets), monitors, horizon: depth + 1 };

    for Held { line, stem, counts_writes, .. } in &state.signals {
        line.declare(out)?;
        if *counts_writes {
            writeln!(out, "  logic [31:0] {stem}__written = 0;")?;
        }
    }
    state.monitor_lines().try_for_each(|line| line.declare(out))?;
    popcounts.iter().try_for_each(|&bits| popcount(out, bits))?;
    instants(out, module, &state.signals)?;
    monitors.iter().try_for_each(|monitor| writeln!(out, "{}\n", monitor.circuit.wires))?;
    match style {
        Style::Concurrent => concurrent(out, &clock, &state, &module.assertions)?,
        Style::Immediate => immediate(out, &clock, &state, &module.assertions)?,
    }
    writeln!(out, "`undef MANGROVE_SAMPLED")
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
        for Held { stem, line: Line { kind, .. }, source, .. } in
            signals.iter().filter(|signal| signal.is_raw)
        {
            writeln!(out, "  {kind} {stem}__raw;\n  assign {stem}__raw = {source};")?;
        }
        writeln!(out, "  wire mangrove_live_now = {live};")?;
        writeln!(out, "  always @(negedge mangrove_live_now) {RESETS} <= {RESETS} + 1;\n`endif")?;
        history = format!("{RESETS}__now === {RESETS}__past1 ? {history} : 32'd0");
    }
    let [live, chosen] =
        [&module.live, &module.chosen].map(|condition| condition.as_deref().unwrap_or("1'b1"));
    writeln!(
        out,
        "
  // How many instants came before this one: in all, since the last reset, and of those that are tested.
  logic [31:0] {AGE} = 0, mangrove_run = 0;
  wire [31:0] {HISTORY} = {history};
  wire mangrove_first = {HISTORY} == 0;
  logic [63:0] {TESTS} = 0;
  wire mangrove_live = {live};
  wire mangrove_tested = mangrove_live && {chosen};
"
    )
}

fn clock(module: &Module<'_>, wiring: &mut Wiring<'_>) -> Clock {
    let unclocked = (Signal::new("clk", Kind::Boolean), Edge::Rising);
    let (signal, edge) = module.translator.section.schema.clock.as_ref().unwrap_or(&unclocked);
    let name = wiring.clock(&module.translator.section.schema, signal);
    let (edge, idle, active) =
        if *edge == Edge::Rising { ("posedge", "1'b0", "1'b1") } else { ("negedge", "1'b1", "1'b0") };
    Clock { event: format!("{edge} {name}"), name, idle, active }
}

fn held<'a>(module: &'a Module<'_>, wiring: &mut Wiring<'_>, resets: &'a Taps) -> Vec<Held<'a>> {
    let translator = &module.translator;
    let mut signals = Vec::new();
    for (&id, taps) in translator.copies.iter().sorted_by_key(|(_, taps)| &taps.stem) {
        let signal = &translator.section.schema.signals[id];
        let typed = |keyword: &str| Line::new(taps, keyword, signal.kind, translator.width(id).0);
        signals.push(Held {
            line: typed(if translator.reads_zero { "bit" } else { "logic" }),
            stem: &taps.stem,
            source: wiring.source(signal, typed("wire").kind),
            is_raw: module.live_between_edges.as_ref().is_some_and(|(_, read)| read.contains(&id)),
            counts_writes: translator.first_writes.contains(&id),
        });
    }
    signals.extend(module.live.is_some().then(|| Held {
        line: Line::new(resets, "logic", Kind::Integer, 16),
        stem: RESETS,
        source: RESETS.to_owned(),
        is_raw: false,
        counts_writes: false,
    }));
    signals
}

fn concurrent(
    out: &mut dyn Write,
    Clock { name: clock, event, idle, active }: &Clock,
    state: &State<'_>,
    assertions: &[Assertion],
) -> io::Result<()> {
    let signals = &state.signals;
    writeln!(
        out,
        "`define MANGROVE_SAMPLED(value) $sampled(value)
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
    state.advance(out)?;
    writeln!(out, "  end\n")?;
    assert_all(out, assertions, |label, verb, ways| {
        let test = ways.join("\n        || ");
        format!("  {label}: {verb} property (@({event}) mangrove_tested |->\n      ({test}))")
    })?;
    writeln!(out, "`undef MANGROVE_INSTANT")
}

/// Without `assert property`, the module must itself hold the values from just before the edge.
fn immediate(
    out: &mut dyn Write,
    Clock { name: clock, event, idle, active }: &Clock,
    state: &State<'_>,
    assertions: &[Assertion],
) -> io::Result<()> {
    let signals = &state.signals;
    writeln!(out, "`define MANGROVE_SAMPLED(value) value")?;
    writeln!(out, "`ifdef VERILATOR\n  // A latch, as a C++ harness need not advance the time.")?;
    writeln!(out, "  always @* if ({clock} == {idle}) begin")?;
    each(out, signals, |Held { stem, source, .. }| format!("    {stem}__now = {source};"))?;
    writeln!(out, "  end\n`elsif MANGROVE_TWO_STATE")?;
    each(out, signals, |Held { stem, source, .. }| format!("  assign {stem}__now = {source};"))?;
    writeln!(out, "`else\n  // Each copy has the value with which its signal ended the previous time step.")?;
    each(out, signals, |Held { stem, line, .. }| format!("  {} {stem}__latest;", line.kind))?;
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
    state.advance(out)?;
    writeln!(out, "    if (mangrove_tested) begin")?;
    writeln!(out, "      // a ? 1'b1 : b stands for a || b, which Icarus would evaluate whole.")?;
    assert_all(out, assertions, |_, verb, ways| {
        format!("      {verb} ({})", ways.join(" ? 1'b1\n        : "))
    })?;
    writeln!(out, "    end\n  end")
}

fn each(out: &mut dyn Write, signals: &[Held<'_>], line: impl Fn(&Held<'_>) -> String) -> io::Result<()> {
    signals.iter().try_for_each(|signal| writeln!(out, "{}", line(signal)))
}

/// `statement` is given the assertion's label, its keyword and its ways to pass.
fn assert_all(
    out: &mut dyn Write,
    assertions: &[Assertion],
    statement: impl Fn(&str, &str, &[String]) -> String,
) -> io::Result<()> {
    let write = |out: &mut dyn Write,
                 Assertion { label, ways, message, tier, is_assumed, .. }: &Assertion| {
        let action = match tier {
            Tier::Firm => format!("`MANGROVE_ELSE(\"violated: {message}\")"),
            Tier::Tentative => format!("`MANGROVE_ELSE_WARN(\"tentative: {message}\")"),
        };
        writeln!(
            out,
            "{}\n        {action};",
            statement(label, if *is_assumed { "assume" } else { "assert" }, ways)
        )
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
