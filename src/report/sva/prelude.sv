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
  // An instant with an unknown value is skipped, as it was when mining.
  `ifdef MANGROVE_TWO_STATE
    `define MANGROVE_UNKNOWN(bits) 1'b0
  `else
    `define MANGROVE_UNKNOWN(bits) (^bits === 1'bx)
  `endif
  // Define MANGROVE_FAIL as another task that takes a format, such as $display.
  `ifndef MANGROVE_FAIL
    `define MANGROVE_FAIL $error
  `endif
  `ifdef YOSYS
    `define MANGROVE_ELSE(message)
  `else
    `define MANGROVE_ELSE(message) else `MANGROVE_FAIL(message)
  `endif
`endif
