"""Random traffic for the FIFO. It has no scoreboard, so only the invariants can notice a bug."""

import random

import cocotb
from cocotb.clock import Clock
from cocotb.triggers import ClockCycles, RisingEdge

CYCLES = 2000


@cocotb.test()
async def random_traffic(dut):
    Clock(dut.clk, 10, unit="ns").start(start_high=False)
    dut.rst.value = 1
    dut.in_valid.value = 0
    dut.in_data.value = 0
    dut.out_ready.value = 0
    await ClockCycles(dut.clk, 3)
    dut.rst.value = 0

    for cycle in range(CYCLES):
        await RisingEdge(dut.clk)
        # The sender and the receiver take turns to be the faster, so the FIFO fills and drains.
        sending = 0.65 if cycle // 64 % 2 else 0.35
        if not dut.in_valid.value or dut.in_ready.value:
            dut.in_valid.value = random.random() < sending
            dut.in_data.value = random.randrange(256)
        dut.out_ready.value = random.random() > sending
