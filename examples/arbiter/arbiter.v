// A round-robin arbiter that gives one bus to three masters. A master holds its request, and
// keeps the bus, until the slave acknowledges.
// Define BUG as a number from 1 to 4 to plant a bug.
`ifndef BUG
`define BUG 0
`endif

module arbiter (
    input clk,
    input rst,
    input req0, req1, req2,
    input [7:0] addr0, addr1, addr2,
    output reg gnt0, gnt1, gnt2,
    output bus_valid,
    output [7:0] bus_addr,
    input bus_ack
);
  reg [1:0] last;

  wire pick0 = req0 && (last == 2 || !req2 && (last == 1 || !req1));
  wire pick1 = req1 && (last == 0 || !req0 && (last == 2 || !req2));
  wire pick2 = req2 && (last == 1 || !req1 && (last == 0 || !req0 || `BUG == 1));

  assign bus_valid = gnt0 || gnt1 || gnt2;
  assign bus_addr = gnt0 ? addr0 : gnt1 || `BUG == 2 && gnt2 && req1 ? addr1 : gnt2 ? addr2 : 8'd0;

  always @(posedge clk)
    if (rst) begin
      {gnt0, gnt1, gnt2} <= 0;
      last <= 2;
    end else if (!bus_valid) begin
      {gnt0, gnt1, gnt2} <= {pick0, pick1, pick2};
      if (pick0) last <= 0;
      if (pick1 && `BUG != 3) last <= 1;
      if (pick2) last <= 2;
    end else if (bus_ack || `BUG == 4 && gnt2 && req0 && req1) begin
      {gnt0, gnt1, gnt2} <= 0;
    end
endmodule
