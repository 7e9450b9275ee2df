// A FIFO of eight bytes, with a valid/ready handshake on each side.
// Define BUG as a number from 1 to 4 to plant a bug.
`ifndef BUG
`define BUG 0
`endif

module fifo (
    input clk,
    input rst,
    input in_valid,
    output in_ready,
    input [7:0] in_data,
    output out_valid,
    input out_ready,
    output [7:0] out_data
);
  reg [7:0] slots[0:7];
  reg [2:0] head, tail;
  reg [3:0] count;

  wire empty = count == 0;
  wire full = count == (`BUG == 2 ? 4'd9 : 4'd8);
  wire push = in_valid && in_ready;
  wire pop = out_valid && out_ready;

  assign in_ready = !full;
  assign out_valid = !empty;
  assign out_data = empty ? 8'd0 : slots[head];

  always @(posedge clk)
    if (rst) begin
      head <= 0;
      tail <= 0;
      count <= 0;
    end else begin
      if (push || `BUG == 3 && in_valid) slots[tail] <= in_data;
      if (push) tail <= tail + 3'd1;
      if (pop) head <= `BUG == 4 && head == 6 ? 3'd0 : head + 3'd1;
      if (push && !pop) count <= count + 4'd1;
      if (pop && !(`BUG == 1 ? in_valid : push)) count <= count - 4'd1;
    end
endmodule
