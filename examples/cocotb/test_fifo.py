"""Checks the FIFO against its mined invariants, under cocotb and Icarus Verilog. Run it with `pytest`.

Run as a script, it mines `fifo.txt` again.
"""

import tempfile
from pathlib import Path

import pytest
from cocotb_tools.runner import get_runner

import mangrove

HERE = Path(__file__).resolve().parent
DESIGN = HERE.parent / "fifo" / "fifo.v"
INVARIANTS = HERE / "fifo.txt"
TEST = {"hdl_toplevel": "fifo", "test_module": "fifo_tb"}


def build(folder, bug=0):
    runner = get_runner("icarus")
    runner.build(
        sources=[DESIGN],
        hdl_toplevel="fifo",
        defines={"BUG": bug},
        timescale=("1ns", "1ns"),
        build_dir=folder,
        waves=True,
    )
    return runner


def test_the_fifo_keeps_its_invariants(tmp_path):
    mangrove.cocotb.check(build(tmp_path), INVARIANTS, seed=6, **TEST)


def test_a_bug_fails_the_test_with_its_violation(tmp_path):
    with pytest.raises(AssertionError, match=r"violated: fifo\.out_valid .* stable\(fifo\.out_data\)"):
        mangrove.cocotb.check(build(tmp_path, bug=3), INVARIANTS, seed=6, **TEST)


def build_with_assertions(folder, bug=0):
    """The other way: the invariants run in the simulator, and no waves are needed."""
    checks = folder / "checks.sv"
    mangrove.load(INVARIANTS).save(checks, sva="immediate")
    runner = get_runner("icarus")
    runner.build(
        sources=[DESIGN, checks],
        hdl_toplevel="fifo",
        # cocotb names one top module, and Icarus drops the others.
        build_args=["-s", "mangrove_checks"],
        # cocotb does not notice $error, but it does notice that the simulation has ended.
        defines={"BUG": bug, "MANGROVE_FAIL": "$fatal"},
        timescale=("1ns", "1ns"),
        build_dir=folder,
    )
    return runner


def test_the_fifo_passes_its_assertions(tmp_path):
    build_with_assertions(tmp_path).test(seed=6, **TEST)


def test_a_bug_fails_an_assertion_and_the_test(tmp_path, capfd):
    # Which of the two it is depends on cocotb's version.
    with pytest.raises((RuntimeError, SystemExit)):
        build_with_assertions(tmp_path, bug=3).test(seed=6, **TEST)
    assert "violated: " in capfd.readouterr().out


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        runs = [mangrove.cocotb.record(build(f"{scratch}/{seed}"), seed=seed, **TEST) for seed in range(1, 6)]
        mangrove.mine(runs, clock="clk", reset="rst").save(INVARIANTS)
