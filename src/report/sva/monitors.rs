//! The registers behind `times`, `last`, `inorder` and windows. They follow `derive::monitors` instant by instant.
//!
//! A monitor drives two variables: its value, and a flag that says whether it has one. That flag stands in
//! for `x`, so that a two-state tool skips the same instants.

use super::translate::COUNT_BITS;
use crate::schema::Monitor;
use crate::template::Watch;
use crate::value::Kind;

/// An argument as expressions: its value, whether that would look back too far, and whether it is unknown.
pub struct Argument {
    pub value: String,
    pub early: String,
    pub unknown: String,
}

pub struct Circuit {
    /// Declarations and continuous assignments.
    pub wires: String,
    /// What happens at each instant.
    pub updates: String,
}

/// The text of each kind of monitor. `@` stands for its stem.
impl Circuit {
    fn times(event: &Argument) -> Self {
        let top = COUNT_BITS - 1;
        let wires = format!(
            "{}
  logic [{top}:0] @_count = 0;
  logic @_lost = 0;
  assign @__now = mangrove_first ? 0 : @_count;
  assign @_known__now = mangrove_first || !@_lost;",
            event.condition("event")
        );
        let updates = "
    @_count <= `MANGROVE_SAMPLED(@__now) + `MANGROVE_SAMPLED(@_event);
    @_lost <= !`MANGROVE_SAMPLED(@_known__now) || `MANGROVE_SAMPLED(@_event_unknown);";
        Self { wires, updates: updates.to_owned() }
    }

    fn last(value: &Argument, capture: &Argument, bits: &Bits) -> Self {
        let wires = format!(
            "{}{}
  logic [{top}:0] @_held = 0;
  logic @_is_held = 0;
  assign @__now = {held};
  assign @_known__now = !mangrove_first && @_is_held;",
            value.input(bits),
            capture.condition("take"),
            top = bits.width - 1,
            held = bits.unpack("@_held"),
        );
        let updates = "
    if (`MANGROVE_SAMPLED(@_take)) @_held <= `MANGROVE_SAMPLED(@_input);
    @_is_held <= `MANGROVE_SAMPLED(@_take) ? `MANGROVE_SAMPLED(@_input_known) : `MANGROVE_SAMPLED(@_known__now) && !`MANGROVE_SAMPLED(@_take_unknown);";
        Self { wires, updates: updates.to_owned() }
    }

    /// Each entry of the queue has one more bit, which says that it is known.
    fn oldest(value: &Argument, put: &Argument, get: &Argument, bits: &Bits) -> Self {
        let wires = format!(
            "{}{}{}
  logic [{width}:0] @_queue[0:`MANGROVE_QUEUE - 1];
  logic [{count}:0] @_puts = 0, @_gets = 0;
  logic @_lost = 0;
  wire [{count}:0] @_tail = mangrove_first ? 0 : @_puts, @_head = mangrove_first ? 0 : @_gets;
  wire @_in_step = (mangrove_first || !@_lost) && !@_put_unknown && !@_get_unknown;
  wire @_overflows = @_in_step && @_put && !@_get && @_tail >= @_head + `MANGROVE_QUEUE;
  wire [{width}:0] @_entry = @_head < @_tail ? @_queue[@_head % `MANGROVE_QUEUE]
      : @_head == @_tail && @_put ? {{@_input_known, @_input}} : {{1'b1, {width}'b0}};
  assign @__now = {entry};
  assign @_known__now = @_in_step && @_entry[{width}];",
            value.input(bits),
            put.condition("put"),
            get.condition("get"),
            width = bits.width,
            count = COUNT_BITS - 1,
            entry = bits.unpack(&format!("@_entry[{}:0]", bits.width - 1)),
        );
        let updates = "
    if (`MANGROVE_SAMPLED(@_put)) @_queue[`MANGROVE_SAMPLED(@_tail) % `MANGROVE_QUEUE] <= {`MANGROVE_SAMPLED(@_input_known), `MANGROVE_SAMPLED(@_input)};
    @_puts <= `MANGROVE_SAMPLED(@_tail) + `MANGROVE_SAMPLED(@_put);
    @_gets <= `MANGROVE_SAMPLED(@_head) + `MANGROVE_SAMPLED(@_get);
    @_lost <= !`MANGROVE_SAMPLED(@_in_step) || `MANGROVE_SAMPLED(@_overflows);
`ifndef YOSYS
    if (`MANGROVE_SAMPLED(@_overflows))
      $display(\"warning: over MANGROVE_QUEUE = %0d values wait in an inorder, which goes unchecked until a reset\",
          `MANGROVE_QUEUE);
`endif";
        Self { wires, updates: updates.to_owned() }
    }

    fn within(event: &Argument, span: usize) -> Self {
        let wires = format!(
            "{}
  // The instants that lie between the latest such one and this one.
  logic [16:0] @_since_true = {span}, @_since_unknown = {span};
  assign @__now = @_event || @_since_true < {span};
  assign @_known__now = !@_event_unknown && @_since_unknown >= {span};",
            event.condition("event")
        );
        let updates = format!(
            "
    @_since_true <= `MANGROVE_SAMPLED(@_event) ? 0 : @_since_true + (@_since_true < {span});
    @_since_unknown <= `MANGROVE_SAMPLED(@_event_unknown) ? 0 : @_since_unknown + (@_since_unknown < {span});"
        );
        Self { wires, updates }
    }

    fn stateless(wires: String, value: &str, known: &str) -> Self {
        let wires = format!("{wires}\n  assign @__now = {value};\n  assign @_known__now = {known};");
        Self { wires, updates: String::new() }
    }
}

/// How a value is kept in a vector.
struct Bits {
    width: u32,
    is_real: bool,
}

impl Bits {
    fn unpack(&self, vector: &str) -> String {
        if self.is_real { format!("$bitstoreal({vector})") } else { vector.to_owned() }
    }
}

impl Argument {
    /// Declares the wires `@_name`, for where it is known to be true, and `@_name_unknown`.
    fn condition(&self, name: &str) -> String {
        let Self { value, early, unknown } = self;
        format!(
            "\n  wire @_{name} = !{early} && !{unknown} && {value};\n  wire @_{name}_unknown = !{early} && {unknown};"
        )
    }

    fn is_known(&self) -> String {
        format!("!{} && !{}", self.early, self.unknown)
    }

    /// Declares the wires `@_input` and `@_input_known`.
    fn input(&self, bits: &Bits) -> String {
        let packed = if bits.is_real { format!("$realtobits({})", self.value) } else { self.value.clone() };
        format!(
            "\n  wire [{}:0] @_input = {packed};\n  wire @_input_known = {};",
            bits.width - 1,
            self.is_known()
        )
    }
}

/// `width` is that of the monitor's value.
pub fn circuit(monitor: &Monitor, stem: &str, width: u32, args: &[Argument]) -> Circuit {
    let is_real = monitor.kind == Kind::Real;
    let bits = Bits { width: if is_real { 64 } else { width }, is_real };
    let Circuit { wires, updates } = match monitor.watch {
        Watch::Times => Circuit::times(&args[0]),
        Watch::Last => Circuit::last(&args[0], &args[1], &bits),
        Watch::Oldest => Circuit::oldest(&args[0], &args[1], &args[2], &bits),
        Watch::Within(span) => Circuit::within(&args[0], span),
        Watch::Known => Circuit::stateless(String::new(), &args[0].is_known(), "1'b1"),
        Watch::AfterReset => Circuit::stateless(String::new(), "mangrove_first", "1'b1"),
        Watch::Gated => {
            let value = format!("!@_gate || {}", args[1].value);
            let known = format!("!@_gate_unknown && (!@_gate || {})", args[1].is_known());
            Circuit::stateless(args[0].condition("gate"), &value, &known)
        }
    };
    // No expression holds an `@`, as names from a trace reach them only as plain identifiers.
    Circuit { wires: wires.replace('@', stem), updates: updates.replace('@', stem) }
}
