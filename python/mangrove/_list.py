"""Lists of invariants: mining, loading and saving them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, overload

from . import _html, _native
from ._flags import MineFlags, Path, SaveFlags, to_arguments, to_path
from ._messages import tell
from ._traces import Traces, to_native

if TYPE_CHECKING:
    from typing_extensions import Unpack

_COLUMNS = ("label", "formula", "tier", "proof", "template", "scope", "point", "support", "evidence")


@dataclass(frozen=True)
class Invariant:
    """One line of a list. What the list does not say is None."""

    formula: str
    """The relation, in the template language."""
    tier: Literal["firm", "tentative"]
    """A firm one fails a check at once, and a tentative one only if it is broken often."""
    template: str
    """The name of its template. A list in text form gives the label, or else "formula"."""
    variables: tuple[str, ...]
    """The full names of its signals."""
    scope: str
    """The path of the innermost instance that holds all its signals."""
    support: int | None
    """The instants at which it was tested."""
    evidence: float | None
    """How many violations chance alone would have given."""
    risk: float | None
    """The chance that a run like the mined ones breaks it."""
    proof: Literal["proved", "assumed"] | None
    """What `mangrove prove` made of it."""
    label: str | None
    """The name that a person wrote before it."""
    clock: str | None
    """The clock whose edges are its instants."""
    point: str | None
    """Its program point, in a Daikon trace."""

    def __str__(self) -> str:
        label = f"{self.label}: " if self.label else ""
        return label + self.formula + ("  # tentative" if self.tier == "tentative" else "")


class List(Sequence[Invariant]):
    """Invariants, with the options under which they hold. `mine`, `load` and `parse` make one.

    A slice is a list too, and `pandas.DataFrame(found)` has a row for each invariant.
    """

    def __init__(self, native: _native.List) -> None:
        self._native = native

    def __len__(self) -> int:
        return len(self._native)

    @overload
    def __getitem__(self, index: int) -> Invariant: ...

    @overload
    def __getitem__(self, index: slice) -> List: ...

    def __getitem__(self, index: int | slice) -> Invariant | List:
        positions = range(len(self))
        if isinstance(index, slice):
            kept = positions[index]
            if kept.step < 0:
                raise _native.Error("a list keeps its order; use reversed() to go through it backwards")
            return List(self._native.select([position in kept for position in positions]))
        fields = self._native.fields(positions[index]) if -len(self) <= index < len(self) else None
        if fields is None:
            raise IndexError("list index out of range")
        return Invariant(**fields)

    def filter(self, is_kept: Callable[[Invariant], object]) -> List:
        """Give the list of the invariants that `is_kept` accepts, under the same options."""
        return List(self._native.select([bool(is_kept(invariant)) for invariant in self]))

    def save(self, path: Path, *, trace: Traces = (), **flags: Unpack[SaveFlags]) -> None:
        """Write the list as `mangrove export` does, whole or not at all.

        The extension picks the format: .txt and .json can be loaded again, and .csv, .sv and .html cannot.
        `trace` gives a page its waveforms, and assertions the widths that a list written by hand lacks.
        """
        self._native.export(to_path(path, "the file"), to_native(trace), to_arguments(flags, SaveFlags), tell)

    def __str__(self) -> str:
        return "\n".join(map(str, self))

    def __repr__(self) -> str:
        return f"<mangrove.List of {self._count()}>"

    def _repr_html_(self) -> str:
        shown = (self[position] for position in range(min(len(self), _html.MOST_ROWS)))
        rows = [{column: getattr(invariant, column) for column in _COLUMNS} for invariant in shown]
        return _html.table(rows, len(self), self._count())

    def _count(self) -> str:
        return "1 invariant" if len(self) == 1 else f"{len(self):,} invariants"


def mine(traces: Traces, **flags: Unpack[MineFlags]) -> List:
    """Find the relations that hold throughout `traces`, as `mangrove mine` does.

    A trace is a path, a pandas or Polars DataFrame, or a dict of arrays; give one or several. The keywords
    are the command's flags, as in `clock="clk", reset="!rst_n", templates=["paper", "mine.tpl"]`.
    """
    arguments = to_arguments(flags, MineFlags)
    return List(_native.List.mine(to_native(traces), arguments, tell))


def load(path: Path) -> List:
    """Read a list that was saved as text or JSON, or a file of formulas written by hand."""
    return List(_native.List.load(to_path(path, "a list"), tell))


def parse(text: str) -> List:
    """Make a list of what its file would hold, as in `parse("bounded: count <= 8")`."""
    if not isinstance(text, str):
        raise _native.Error(f"formulas are given as one text, a line each, not as {type(text).__name__}")
    # Rust takes only valid UTF-8. A lone surrogate is written out, so that the parser can point at it.
    return List(_native.List.parse(text.encode(errors="backslashreplace").decode(), tell))
