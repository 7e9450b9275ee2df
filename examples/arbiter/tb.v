// Three masters make random requests, and a slave answers after a random wait. Nothing is checked.
// Options: +seed=N, +cycles=N, +vcd=FILE.
`timescale 1ns / 1ns
module tb;
  reg clk = 0, rst = 1, req0 = 0, req1 = 0, req2 = 0, bus_ack = 0;
  reg [7:0] addr0 = 0, addr1 = 0, addr2 = 0;
  wire gnt0, gnt1, gnt2, bus_valid;
  wire [7:0] bus_addr;

  arbiter dut (.*);

  integer seed, cycles, cycle = 0;
  reg [63:0] dice;
  reg [8*256-1:0] vcd;

  initial begin
    if (!$value$plusargs("seed=%d", seed)) seed = 1;
    if (!$value$plusargs("cycles=%d", cycles)) cycles = 4000;
    dice = {seed, ~seed};
    if ($value$plusargs("vcd=%s", vcd)) begin
      $dumpfile(vcd);
      $dumpvars(0, dut);
    end
  end

  always #5 clk = !clk;

  always @(posedge clk) begin
    dice <= dice * 64'd6364136223846793005 + 64'd1442695040888963407;
    cycle <= cycle + 1;
    rst <= cycle < 3;
    if (!rst) begin
      if (!req0 && dice[63:61] == 0) {req0, addr0} <= {1'b1, dice[51:44]};
      if (!req1 && dice[60:58] == 0) {req1, addr1} <= {1'b1, dice[43:36]};
      if (!req2 && dice[57:55] == 0) {req2, addr2} <= {1'b1, dice[35:28]};
      if (gnt0 && bus_ack) req0 <= 0;
      if (gnt1 && bus_ack) req1 <= 0;
      if (gnt2 && bus_ack) req2 <= 0;
      bus_ack <= bus_valid && !bus_ack && dice[54];
    end
  end

  always @(negedge clk) if (cycle == cycles) $finish;
endmodule
