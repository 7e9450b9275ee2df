// Sends random bytes through the FIFO, and compares what comes out.
// Options: +seed=N, +cycles=N, +vcd=FILE.
`timescale 1ns / 1ns
module tb;
  reg clk = 0, rst = 1, in_valid = 0, out_ready = 0;
  reg [7:0] in_data = 0;
  wire in_ready, out_valid;
  wire [7:0] out_data;

  fifo dut (.*);

  integer seed, cycles, cycle = 0, sent = 0, received = 0, errors = 0;
  reg [7:0] expected[0:255];
  reg [63:0] dice;
  reg [8*256-1:0] vcd;

  initial begin
    if (!$value$plusargs("seed=%d", seed)) seed = 1;
    if (!$value$plusargs("cycles=%d", cycles)) cycles = 3000;
    dice = {seed, ~seed};
    if ($value$plusargs("vcd=%s", vcd)) begin
      $dumpfile(vcd);
      $dumpvars(0, dut);
    end
  end

  always #5 clk = !clk;

  // The sender and the receiver take turns to be the faster, so the FIFO fills and drains.
  wire filling = cycle[6];

  always @(posedge clk) begin
    dice <= dice * 64'd6364136223846793005 + 64'd1442695040888963407;
    cycle <= cycle + 1;
    rst <= cycle < 3;
    if (!rst) begin
      if (!in_valid || in_ready) begin
        in_valid <= dice[63:61] < (filling ? 5 : 3);
        in_data <= dice[55:48];
      end
      out_ready <= dice[60:58] < (filling ? 3 : 5);
      if (in_valid && in_ready) begin
        expected[sent[7:0]] <= in_data;
        sent <= sent + 1;
      end
      if (out_valid && out_ready) begin
        if (received >= sent || out_data !== expected[received[7:0]]) begin
          if (errors == 0) $display("wrong byte at %0t ns", $time);
          errors <= errors + 1;
        end
        received <= received + 1;
      end
    end
  end

  always @(negedge clk)
    if (cycle == cycles) begin
      $display("%0d bytes, %0d wrong", received, errors);
      $finish;
    end
endmodule
