"""Runs a cocotb test with its waves on, and checks those against a list.

    runner.build(sources=["fifo.v"], hdl_toplevel="fifo", waves=True)
    mangrove.cocotb.check(runner, "fifo.txt", hdl_toplevel="fifo", test_module="fifo_tb")

It is given the runner, so it does not import cocotb.
"""

from __future__ import annotations

from pathlib import Path
from typing import Any, Protocol

from . import _report
from ._flags import CheckFlags
from ._native import Error
from ._report import Lists, Report

__all__ = ["check", "record"]

# One bug breaks many invariants, and the first are nearest to it.
_MOST_PARAGRAPHS = 10


class Runner(Protocol):
    """What `cocotb_tools.runner.get_runner` gives."""

    @property
    def test(self) -> Any: ...


def record(runner: Runner, **test: Any) -> Path:
    """Call `runner.test(**test)` with waves on, and give the dump.

    The next run in the same folder overwrites it. As ever under cocotb, a test that fails raises an exception
    only under pytest.
    """
    __tracebackhide__ = True
    dumps = _Dumps(runner, test)
    runner.test(**{**test, "waves": True})
    return dumps.written()


def check(runner: Runner, invariants: Lists, *, flags: CheckFlags | None = None, **test: Any) -> Report:
    """Call `runner.test(**test)` with waves on, and raise AssertionError if those break `invariants`.

    `flags` are the keywords of `mangrove.check`. The waves of a test that fails by itself are checked too,
    since an invariant often breaks nearer to the cause.
    """
    __tracebackhide__ = True
    # A list that cannot be read is reported before a long simulation.
    lists = _report.to_lists(invariants)
    dumps = _Dumps(runner, test)
    try:
        runner.test(**{**test, "waves": True})
    except (SystemExit, RuntimeError) as failure:
        try:
            report = _report.check(dumps.written(), lists, **(flags or {}))
        except Error:
            # A simulator that died may leave no dump, or half of one. Its own failure is the news.
            raise failure from None
        if report.ok:
            raise
        raise AssertionError(f"{_describe(report)}\nThe simulation failed too.") from None

    report = _report.check(dumps.written(), lists, **(flags or {}))
    if not report.ok:
        raise AssertionError(_describe(report))
    if not (report.held or report.warnings or report.waived):
        raise AssertionError(
            "no invariant was tested: the design never left reset, or its signals are unknown"
        )
    return report


def _describe(report: Report) -> str:
    """Start with the first violation, as pytest's summary has room for one line."""
    first = report.violations[0]
    *paragraphs, totals = str(report).split("\n\n")
    more = ["and more"] if len(paragraphs) > _MOST_PARAGRAPHS else []
    headline = f"{first.formula} is violated at {first.time or first.instant}"
    return "\n\n".join([headline, *paragraphs[:_MOST_PARAGRAPHS], *more, totals])


class _Dumps:
    """Tells the dump of a run from those of earlier runs, whose check would say nothing of this one."""

    def __init__(self, runner: Runner, test: dict[str, Any]) -> None:
        # Each simulator has its own name for the file, but all put it into one of these.
        folders = [test.get("build_dir") or getattr(runner, "build_dir", None), test.get("test_dir")]
        self._folders = {Path(folder).resolve() for folder in folders if folder}
        self._before = self._stamps()

    def written(self) -> Path:
        new = sorted(path for path, stamp in self._stamps().items() if self._before.get(path) != stamp)
        if not new:
            raise Error(
                "the simulation wrote no .fst, .vcd or .ghw file; give waves=True to runner.build, "
                "with always=True if it was built without, and do not set WAVES=0"
            )
        if len(new) > 1:
            raise Error(f"both {new[0]} and {new[1]} were written; give each test its own build_dir")
        return new[0]

    def _stamps(self) -> dict[Path, tuple[int, int]]:
        files = (path for folder in self._folders for path in folder.glob("*"))
        dumps = {path: path.stat() for path in files if path.suffix in (".fst", ".vcd", ".ghw")}
        return {path: (status.st_mtime_ns, status.st_size) for path, status in dumps.items()}
