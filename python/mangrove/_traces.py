"""From what a caller gives as traces to paths and native tables.

The package depends on no library of tables. It knows their types only if the caller has imported them.
"""

from __future__ import annotations

import importlib.util
import os
import sys
from collections.abc import Iterable, Mapping, Set
from typing import Any, Protocol, Union

from ._flags import Path, to_os_text
from ._native import Error, Table


class DataFrame(Protocol):
    """A table of pandas or Polars."""

    @property
    def columns(self) -> Any: ...


Trace = Union[Path, DataFrame, Mapping[str, Any]]
Traces = Union[Trace, Iterable[Trace]]


def to_native(traces: Traces) -> list[str | Table]:
    """Take one trace or several. A table is named by its place among them, counted from 0."""
    if _is_path(traces) or _is_table(traces) or not isinstance(traces, Iterable):
        return [_trace(traces, "<table>")]
    return [_trace(trace, f"<table {place}>") for place, trace in enumerate(traces)]


def _is(value: object, library: str, class_name: str) -> bool:
    return isinstance(value, getattr(sys.modules.get(library), class_name, ()))


def _is_path(value: object) -> bool:
    return isinstance(value, (str, bytes, os.PathLike))


def _is_table(value: object) -> bool:
    return (
        isinstance(value, Mapping) or _is(value, "pandas", "DataFrame") or _is(value, "polars", "DataFrame")
    )


def _trace(trace: Any, name: str) -> str | Table:
    if _is_path(trace):
        return to_os_text(trace)
    if not _is_table(trace):
        raise Error(f"a trace is a path, a DataFrame or a dict of arrays, not {type(trace).__name__}")

    table = Table(name)
    columns = trace.to_dict() if _is(trace, "polars", "DataFrame") else trace
    for heading, values in columns.items():
        if not _is_column(values):
            raise Error(f"{name}: column `{heading}` must be a sequence of values, with one dimension")
        _add_column(table, str(heading).encode(errors="backslashreplace").decode(), values)
    return table


def _is_column(values: Any) -> bool:
    is_ordered = isinstance(values, Iterable) and not isinstance(values, (str, Mapping, Set))
    return is_ordered and getattr(values, "ndim", 1) == 1


def _add_column(table: Table, name: str, values: Any) -> None:
    if _is(values, "pandas", "Series"):
        _add_pandas(table, name, values)
    elif _is(values, "pandas", "Index") or _is(values, "pandas.api.extensions", "ExtensionArray"):
        _add_pandas(table, name, sys.modules["pandas"].Series(values))
    elif _is(values, "polars", "Series"):
        _add_polars(table, name, values)
    elif _is(values, "numpy.ma", "MaskedArray") and values.dtype.kind in "biuf":
        _add_array(table, name, values.data, sys.modules["numpy.ma"].getmaskarray(values))
    elif _is(values, "numpy", "ndarray"):
        _add_numpy(table, name, values)
    else:
        _add_objects(table, name, values.tolist() if hasattr(values, "tolist") else list(values))


def _add_objects(table: Table, name: str, values: list[Any]) -> None:
    # `series.tolist()` leaves pandas's mark for a gap in a plain list.
    gap = getattr(sys.modules.get("pandas"), "NA", None)
    table.add_values(name, [None if value is gap else value for value in values])


def _add_numpy(table: Table, name: str, array: Any) -> None:
    if array.dtype.kind in "biuf":
        _add_array(table, name, array)
    else:
        # As Python's objects, times in nanoseconds would be integers.
        _add_objects(table, name, (array.astype(str) if array.dtype.kind in "mM" else array).tolist())


def _add_pandas(table: Table, name: str, series: Any) -> None:
    missing = series.isna().to_numpy()
    # A type that has gaps wraps a plain one. Going through that keeps its integers from turning into reals.
    plain = getattr(series.dtype, "numpy_dtype", series.dtype)
    if plain.kind not in "biuf" or not _is(plain, "numpy", "dtype"):
        table.add_values(name, [None if gap else value for value, gap in zip(series.astype(object), missing)])
    elif missing.any():
        _add_array(table, name, series.to_numpy(dtype=plain, na_value=plain.type(0)), missing)
    else:
        _add_array(table, name, series.to_numpy(dtype=plain))


def _add_polars(table: Table, name: str, series: Any) -> None:
    polars = sys.modules["polars"]
    signed = (polars.Int8, polars.Int16, polars.Int32, polars.Int64)
    unsigned = (polars.UInt8, polars.UInt16, polars.UInt32, polars.UInt64)
    is_plain = series.dtype in (polars.Boolean, *signed, *unsigned, polars.Float32, polars.Float64)
    # Polars works without NumPy.
    if is_plain and importlib.util.find_spec("numpy"):
        _add_array(table, name, series.fill_null(strategy="zero").to_numpy(), series.is_null().to_numpy())
    else:
        table.add_values(name, series.to_list())


def _add_array(table: Table, name: str, array: Any, missing: Any = None) -> None:
    """Hand over a NumPy array of numbers as bytes, as the stable ABI of Python 3.9 has no buffers."""
    kind = "u" if array.dtype.kind == "b" else array.dtype.kind
    words = array.astype(f"={kind}8", copy=False).tobytes()
    table.add_array(name, kind, words, b"" if missing is None else missing.tobytes())
