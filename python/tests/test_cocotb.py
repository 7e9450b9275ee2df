"""The ways in which a run under cocotb goes wrong. `examples/cocotb` has those in which it goes right."""

from pathlib import Path

import pytest
from cocotb_tools.runner import get_runner

import mangrove

TESTBENCH = """
import cocotb
from cocotb.clock import Clock
from cocotb.triggers import ClockCycles

async def count(dut):
    Clock(dut.clk, 2, unit="ns").start(start_high=False)
    await ClockCycles(dut.clk, 10)

@cocotb.test()
async def passes(dut):
    await count(dut)

@cocotb.test()
async def fails(dut):
    await count(dut)
    assert False
"""


def build(waves=True):
    Path("top.v").write_text(
        "module top(input clk); reg [3:0] n = 0; always @(posedge clk) n <= n + 1; endmodule"
    )
    runner = get_runner("icarus")
    runner.build(sources=["top.v"], hdl_toplevel="top", timescale=("1ns", "1ns"), waves=waves, always=True)
    return runner


@pytest.fixture
def check(tmp_path, monkeypatch):
    Path("bench.py").write_text(TESTBENCH)
    monkeypatch.syspath_prepend(tmp_path)

    def run(runner, formula, testcase="passes", **flags):
        test = {"hdl_toplevel": "top", "test_module": "bench", "testcase": testcase}
        return mangrove.cocotb.check(runner, mangrove.parse(formula), flags={"clock": "clk", **flags}, **test)

    return run


def test_each_run_is_checked_on_its_own_dump(check):
    runner = build()
    assert check(runner, "n < 12").held == 1
    with pytest.raises(AssertionError, match=r"^n < 4 is violated at 9 ns\n"):
        check(runner, "n < 4")
    with pytest.raises(mangrove.Error, match="waves=True"):
        check(build(waves=False), "n < 12")


def test_a_test_that_fails_by_itself_still_fails_and_gets_the_violation(check):
    with pytest.raises(SystemExit):
        check(build(), "n < 12", "fails")
    with pytest.raises(AssertionError, match=r"(?s)violated: n < 4.*failed too"):
        check(build(), "n < 4", "fails")


def test_a_run_that_tests_nothing_fails(check):
    with (
        pytest.raises(AssertionError, match="no invariant was tested"),
        pytest.warns(mangrove.MangroveWarning),
    ):
        check(build(), "n < 12", reset="n >= 0")
