// verilator lint_off WIDTH
// verilator lint_off LATCH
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
  `ifdef YOSYS
    `define MANGROVE_ELSE(message)
  `else
    `define MANGROVE_ELSE(message) else $error(message)
  `endif
`endif
