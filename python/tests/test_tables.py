"""Tables in memory give what a CSV of the same cells does."""

import array
import datetime
import decimal
import random
from pathlib import Path

import numpy
import pandas
import polars
import pytest

import mangrove

BOUNDS = {"templates": ["nVar0 <= const0", "nVar0 >= const0"], "keep": "all"}


def formulas(trace, **flags):
    return {invariant.formula for invariant in mangrove.mine(trace, **flags)}


@pytest.fixture(scope="module")
def columns():
    """More rows than one block holds."""
    dice = random.Random(1)
    a = [dice.randrange(-100, 100) for _ in range(70_000)]
    b = [dice.randrange(1000) for _ in a]
    return {
        "a": a,
        "b": b,
        "sum": [x + y if y % 7 else None for x, y in zip(a, b)],
        "half": [y / 2 if y % 5 else None for y in b],
        "negative": [x < 0 for x in a],
        "positive": [x >= 0 if y % 3 else None for x, y in zip(a, b)],
    }


@pytest.fixture(scope="module")
def of_csv(columns, tmp_path_factory):
    path = tmp_path_factory.mktemp("tables") / "run.csv"
    path.write_text("".join(",".join(map(str, row)) + "\n" for row in [columns, *zip(*columns.values())]))
    return list(mangrove.mine(path, keep="minimal"))


def masked(values):
    gaps = [value is None for value in values]
    return numpy.ma.array([False if gap else value for value, gap in zip(values, gaps)], mask=gaps)


@pytest.mark.parametrize(
    "make",
    [
        pytest.param(dict, id="lists"),
        pytest.param(lambda columns: {name: masked(own) for name, own in columns.items()}, id="numpy"),
        pytest.param(lambda columns: pandas.DataFrame(columns).convert_dtypes(), id="pandas"),
        pytest.param(lambda columns: pandas.DataFrame(columns, dtype=object), id="objects"),
        pytest.param(polars.DataFrame, id="polars"),
    ],
)
def test_each_kind_of_table_is_read_as_its_csv(make, columns, of_csv):
    assert "sum == a + b" in [invariant.formula for invariant in of_csv]
    assert list(mangrove.mine(make(columns), keep="minimal")) == of_csv


@pytest.mark.parametrize(
    "column",
    [
        [2**64 - 1, None, 2**64 - 3],
        numpy.array([2**64 - 1, 2**64 - 3], dtype=">u8"),
        pandas.array([2**64 - 1, None, 2**64 - 3], dtype="UInt64"),
        polars.Series([2**64 - 1, None, 2**64 - 3], dtype=polars.UInt64),
        array.array("Q", [2**64 - 1, 2**64 - 3]),
    ],
)
def test_integers_stay_exact(column):
    assert formulas({"n": column}, **BOUNDS) == formulas({"n": [2**64 - 1, 2**64 - 3]}, **BOUNDS)
    [violation] = mangrove.check({"n": column}, mangrove.parse("n % 4 == 3")).violations
    assert violation.values == {"n": 2**64 - 3}


@pytest.mark.parametrize(
    ("column", "low", "high"),
    [
        (numpy.arange(-8, 8, dtype="int8")[::-5], "-8", "7"),
        (numpy.array([0.5, numpy.nan, 2], dtype="float32"), "0.5", "2.0"),
        ([numpy.float32(0.5), numpy.int16(2), numpy.True_, decimal.Decimal("0.75")], "0.5", "2.0"),
        ([2, float("nan"), 5], "2", "5"),
        ([2, pandas.NA, 5], "2", "5"),
        (range(2, 6), "2", "5"),
        (pandas.Series([2, None, 5], dtype="category"), "2", "5"),
        (pandas.RangeIndex(2, 6), "2", "5"),
    ],
)
def test_other_columns_of_numbers(column, low, high):
    assert formulas({"n": column}, **BOUNDS) == {f"n >= {low}", f"n <= {high}"}


def test_text_times_and_wide_integers_are_left_out_with_a_warning():
    days = [datetime.datetime(2020, 1, day) for day in (1, 2)]
    run = {"n": [2, 5], "name": ["a", None], "day": days}
    for table in (run, pandas.DataFrame(run), polars.DataFrame(run)):
        with pytest.warns(mangrove.MangroveWarning, match="2 signals of text: name, day"):
            assert formulas(table, **BOUNDS) == {"n >= 2", "n <= 5"}
    with pytest.warns(mangrove.MangroveWarning, match="2 signals wider than 64 bits: wide, mixed"):
        formulas({"n": [2, 5], "wide": [1, 10**50], "mixed": [-1, 2**63]}, **BOUNDS)


def test_failing_rows_are_listed_with_their_labels():
    vectors = pandas.DataFrame({"name": ["zero", "carry", "wrap"], "a": [0, 200, 255], "out": [1, 0, 9]})
    [violation] = mangrove.check(vectors, mangrove.parse("out == wrap(a + 1, 8)"), time="name").violations
    assert violation.failures == [
        mangrove.Failure(1, "carry", {"out": 0, "a": 200}),
        mangrove.Failure(2, "wrap", {"out": 9, "a": 255}),
    ]


def test_the_reading_flags_apply():
    run = {"clk": [0, 1, 0, 1, 0, 1], "rst": [1, 1, 0, 0, 0, 0], "logic [7:0] n": [9, 9, 255, 7, 3.0, 8]}
    assert formulas(run, clock="clk", reset="rst", signed="n", **BOUNDS) == {"n >= -1", "n <= 3"}
    assert formulas({"n": [5, None]}, unknown="zero", **BOUNDS) == {"n >= 0", "n <= 5"}
    assert formulas({"n": [0, 1]}, numeric="n", **BOUNDS) == {"n >= 0", "n <= 1"}


def test_tables_and_files_go_together():
    Path("run.csv").write_text("n\n4\n")
    runs = [{"n": [2]}, "run.csv", polars.DataFrame({"n": [7]})]
    assert formulas(runs, **BOUNDS) == {"n >= 2", "n <= 7"}
    report = mangrove.check(runs, mangrove.parse("n < 4"))
    assert {violation.trace for violation in report.violations} == {"run.csv", "<table 2>"}


@pytest.mark.parametrize(
    ("table", "flags", "message"),
    [
        ({}, {}, "no columns"),
        ({"a": []}, {}, "no rows"),
        (pandas.DataFrame({"a": []}), {}, "no rows"),
        ({"a": [1, 2], "b": [1]}, {}, "`a` has 2 values, but `b` has 1"),
        ({"a": 1}, {}, "must be a sequence"),
        ({"a": numpy.zeros((2, 2))}, {}, "one dimension"),
        (pandas.DataFrame([[1, 2]], columns=["a", "a"]), {}, "two columns are named `a`"),
        ({"a": [1, "two", 3]}, {}, "<table>:1: column `a`: 'two' is not a number"),
        ({"a": [0.5, 2**53 + 1]}, {}, "<table>:1: .* no real holds"),
        ({"double a": [2, 2**53 + 1]}, {}, "<table>:1: .* no real holds"),
        ({"logic [1:0] a": [0] * 70_000 + [4]}, {}, "<table>:70000: .* does not fit"),
        ({"a": [1, 2, None]}, {"unknown": "fail"}, "<table>:2: .* unknown"),
    ],
)
def test_a_bad_table_is_an_error(table, flags, message):
    with pytest.raises(mangrove.Error, match=message):
        mangrove.mine(table, **flags)
