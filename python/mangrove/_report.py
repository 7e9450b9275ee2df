"""Checking traces against lists."""

from __future__ import annotations

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, Union

from . import _html, _native
from ._flags import CheckFlags, Path, to_arguments
from ._list import Invariant, List, load
from ._messages import tell
from ._traces import Traces, to_native

if TYPE_CHECKING:
    from typing_extensions import Unpack

Lists = Union[List, Path, Iterable[Union[List, Path]]]


@dataclass(frozen=True)
class Moment:
    """An instant of a trace."""

    instant: int
    """Counted from 0 in its trace, with those in reset. In a table it is the row."""
    time: str | None
    """Its time or label, if the trace has those."""


@dataclass(frozen=True)
class Failure(Moment):
    """An instant at which a formula is false."""

    values: dict[str, int | float | str]
    """What the formula read there."""


@dataclass(frozen=True)
class Violation(Failure):
    """How one formula fails on one trace. `instant`, `time` and `values` are those of the first failure."""

    formula: str
    """As it was written."""
    trace: str
    """The trace's path, or a name such as "<table>"."""
    count: int
    """The instants at which it fails."""
    episodes: int
    """The separate stretches that those instants make."""
    last_right: Moment | None
    """The latest test that it passed before, with its guard true."""
    failures: list[Failure]
    """The failing rows of a table, or as many instants as `list=` asks for."""
    tier: Literal["firm", "tentative"]
    label: str | None
    clock: str | None
    point: str | None

    def __repr__(self) -> str:
        # This is what `assert report.ok, report.violations` shows.
        return f"<{self.formula} fails in {self.trace} at {_when(self)}: {_values(self)}>"


@dataclass(frozen=True)
class Report:
    """What `check` found. It is true if the run passes, and prints as the command's report."""

    violations: list[Violation]
    """Those that fail the run, earliest first."""
    warnings: list[Violation]
    """Those of tentative invariants that were seldom broken."""
    waived: list[Violation]
    """Those that `waive=` names."""
    held: int
    """How many formulas were tested and never broken."""
    untested: int
    """How many had no instant with all their values known."""
    never_fired: list[str]
    """The formulas whose guard was never true. They count in `held`."""
    _text: str = field(compare=False)

    @property
    def ok(self) -> bool:
        """Whether the run passes."""
        return not self.violations

    def __bool__(self) -> bool:
        return self.ok

    def __str__(self) -> str:
        return self._text

    def __repr__(self) -> str:
        return f"<mangrove.Report: {self._totals()}>"

    def _repr_html_(self) -> str:
        kinds = {"violated": self.violations, "warning": self.warnings, "waived": self.waived}
        found = [(verdict, violation) for verdict, violations in kinds.items() for violation in violations]
        rows = [
            {
                "verdict": verdict,
                "label": violation.label,
                "formula": violation.formula,
                "trace": violation.trace,
                "first at": _when(violation),
                "values": _values(violation),
                "count": violation.count,
            }
            for verdict, violation in found[: _html.MOST_ROWS]
        ]
        return _html.table(rows, len(found), self._totals())

    def _totals(self) -> str:
        return self._text.rpartition("\n")[2]


def check(traces: Traces, invariants: Lists, **flags: Unpack[CheckFlags]) -> Report:
    """Test `invariants` on `traces`, as `mangrove check` does. A violation is no error: see `Report.ok`.

    `invariants` is a list or the path of one, or several. The options saved with a list apply, unless a
    keyword overrides them. `output="report.xml"` also writes the report, as .txt, .json, .xml or .html.
    """
    arguments = to_arguments(flags, CheckFlags)
    lists = [own._native for own in to_lists(invariants)]
    text, document = _native.check(to_native(traces), lists, arguments, tell)
    report = json.loads(document)
    return Report(
        violations=[_violation(fields) for fields in report["violations"]],
        warnings=[_violation(fields) for fields in report["warnings"]],
        waived=[_violation(fields) for fields in report["waived"]],
        held=report["held"],
        untested=report["untested"],
        never_fired=report["never_fired"],
        _text=text,
    )


def to_lists(given: Lists) -> list[List]:
    """Take one list or several, and load those that are paths."""
    several = [given] if isinstance(given, (List, str)) or not isinstance(given, Iterable) else list(given)
    if any(isinstance(own, Invariant) for own in several):
        raise _native.Error(
            "an invariant needs the options of its list; choose some with List.filter or a slice"
        )
    return [own if isinstance(own, List) else load(own) for own in several]


def _violation(fields: dict[str, Any]) -> Violation:
    return Violation(
        instant=fields["instant"],
        time=fields["time"],
        values=fields["values"],
        formula=fields["formula"],
        trace=fields["trace"],
        count=fields["count"],
        episodes=fields["episodes"],
        last_right=fields["last_right"] and Moment(**fields["last_right"]),
        failures=[Failure(**failure) for failure in fields.get("failures", [])],
        tier=fields.get("tier", "firm"),
        label=fields.get("name"),
        clock=fields.get("clock"),
        point=fields.get("point"),
    )


def _when(moment: Moment) -> str:
    return f"{moment.time} (instant {moment.instant})" if moment.time else f"instant {moment.instant}"


def _values(failure: Failure) -> str:
    return ", ".join(f"{name} = {value}" for name, value in failure.values.items())
