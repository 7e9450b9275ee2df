`ifdef YOSYS
`elsif MANGROVE_FAIL
  // $fatal alone wants a number before its message.
  if (`MANGROVE_TEXT(`MANGROVE_FAIL) == "$fatal") begin : mangrove_task
    task fail(input string message); $fatal(1, "%s", message); endtask
  end else begin : mangrove_task
    task fail(input string message); `MANGROVE_FAIL(message); endtask
  end
`endif
