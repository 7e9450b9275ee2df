`ifdef YOSYS
`elsif MANGROVE_FAIL
  // $fatal alone wants a number before its format, and a task of the user's own wants no format.
  localparam [63:0] MANGROVE_TASK = `MANGROVE_TEXT(`MANGROVE_FAIL);
  if (MANGROVE_TASK == "$fatal") begin : mangrove_task
    task fail(input string message); $fatal(1, "%s", message); endtask
  end else if (MANGROVE_TASK == "$display" || MANGROVE_TASK == "$error" || MANGROVE_TASK == "$warning"
      || MANGROVE_TASK == "$info" || MANGROVE_TASK == "$write") begin : mangrove_task
    task fail(input string message); `MANGROVE_FAIL("%s", message); endtask
  end else begin : mangrove_task
    task fail(input string message); `MANGROVE_FAIL(message); endtask
  end
`endif
