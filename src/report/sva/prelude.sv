// Invariants mined by Mangrove, as assertions.

// verilator lint_off WIDTH
// verilator lint_off LATCH
// verilator lint_off MULTITOP
// verilator lint_off UNSIGNED
// verilator lint_off CMPCONST
// verilator lint_off TIMESCALEMOD
`ifndef MANGROVE_UNKNOWN
  `ifdef VERILATOR
    `define MANGROVE_TWO_STATE
  `elsif YOSYS
    `define MANGROVE_TWO_STATE
  `elsif FORMAL
    `define MANGROVE_TWO_STATE
  `endif
  // An instant with an unknown value is skipped, as it was when mining. A tool that has no x waits
  // instead for the first write of a signal that was unknown until then.
  `ifdef MANGROVE_TWO_STATE
    `define MANGROVE_UNKNOWN(bits) 1'b0
    `define MANGROVE_UNWRITTEN(test) (test)
  `else
    `define MANGROVE_UNKNOWN(bits) (^bits === 1'bx)
    `define MANGROVE_UNWRITTEN(test) 1'b0
  `endif
  // To replace $error, define MANGROVE_FAIL as $fatal, $display or a task that takes one string.
  `define MANGROVE_TEXT(words) `"words`"
  // The values that may wait in one inorder.
  `ifndef MANGROVE_QUEUE
    `define MANGROVE_QUEUE 1024
  `endif
  `ifdef YOSYS
    `define MANGROVE_ELSE(message)
  `elsif MANGROVE_FAIL
    `define MANGROVE_ELSE(message) else mangrove_task.fail($sformatf(message))
  `else
    `define MANGROVE_ELSE(message) else $error(message)
  `endif
  // A tentative invariant only warns, unless MANGROVE_STRICT is defined.
  `ifdef MANGROVE_STRICT
    `define MANGROVE_ELSE_WARN(message) `MANGROVE_ELSE(message)
  `elsif YOSYS
    `define MANGROVE_ELSE_WARN(message)
  `else
    `define MANGROVE_ELSE_WARN(message) else $warning(message)
  `endif
`endif
