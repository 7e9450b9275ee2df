"""Mining, saving, loading and checking, held against the command."""

import doctest
import json
import logging
import pickle
from pathlib import Path

import pandas
import pytest

import mangrove

SAMPLING = ["--clock", "clk", "--reset", "rst"]


def test_the_example_in_the_docstring_works():
    failed, attempted = doctest.testmod(mangrove)
    assert attempted > 0
    assert failed == 0


def test_an_invariant_has_the_fields_of_the_commands_json(found, passing, command):
    lines = json.loads(command("mine", passing, *SAMPLING, "--format=json"))["invariants"]
    assert len(found) == len(lines) > 20
    for invariant, line in zip(found, lines):
        for field in ("formula", "template", "tier", "support", "scope", "clock"):
            assert getattr(invariant, field) == line[field]
        assert list(invariant.variables) == line["variables"]
        assert invariant.evidence == pytest.approx(line.get("evidence"), abs=0.5)
        assert invariant.risk == pytest.approx(line.get("risk"), abs=1e-4)


@pytest.mark.parametrize("extension", ["txt", "json", "csv", "sv"])
def test_a_saved_list_is_the_commands(found, passing, command, extension):
    found.save(f"ours.{extension}")
    command("mine", passing, *SAMPLING, "-o", f"its.{extension}")
    assert Path(f"ours.{extension}").read_text() == Path(f"its.{extension}").read_text()


def test_a_page_gets_waveforms_from_mining_or_from_a_trace(found, passing, command):
    mangrove.mine(passing, clock="clk", reset="rst", output="mined.html")
    command("mine", passing, *SAMPLING, "-o", "its.html")
    assert Path("mined.html").read_text() == Path("its.html").read_text()

    found.save("list.json")
    found.save("saved.html", trace=passing)
    command("export", "list.json", "--trace", passing, "-o", "its.html")
    assert Path("saved.html").read_text() == Path("its.html").read_text()


@pytest.mark.parametrize("name", ["list.txt", "list.json"])
def test_a_loaded_list_checks_as_the_mined_one_and_the_command_do(found, passing, failing, command, name):
    found.save(name)
    loaded = mangrove.load(name)
    assert str(loaded) == str(found)

    assert mangrove.check(passing, loaded).ok
    report = mangrove.check(failing, loaded)
    assert not report.ok
    assert not report
    assert report == mangrove.check([failing], found) == mangrove.check(failing, name)
    assert f"{report}\n" == command("check", failing, "-i", name, status=1)


def test_a_violation_says_where_and_with_what_values(failing):
    report = mangrove.check(
        failing, mangrove.parse("level: tail == wrap(count + head, 3)"), clock="clk", reset="rst", list=2
    )
    [violation] = report.violations
    assert (violation.label, violation.trace, violation.count) == ("level", str(failing), 359)
    assert (violation.instant, violation.time) == (94, "945 ns")
    assert violation.last_right == mangrove.Moment(93, "935 ns")
    assert [failure.instant for failure in violation.failures] == [94, 95]
    assert set(violation.values) == {"tb.dut.tail", "tb.dut.count", "tb.dut.head"}
    assert "fails in" in repr(report.violations)
    assert pickle.loads(pickle.dumps(report)) == report


def test_tiers_proofs_and_labels_are_read():
    header = '# mangrove-invariants 1 {"tiers":true,"proofs":true}'
    lines = mangrove.parse(f"{header}\na -> b  # proved\nrare: n < 9  # tentative\n")
    assert [(line.formula, line.label, line.tier, line.proof, line.support) for line in lines] == [
        ("a -> b", None, "firm", "proved", None),
        ("n < 9", "rare", "tentative", None, None),
    ]

    run = {"a": [0] * 1000, "b": [0] * 1000, "n": [9] + [2] * 999}
    report = mangrove.check(run, lines)
    assert (report.ok, len(report.warnings), report.never_fired) == (True, 1, ["a -> b"])
    assert not mangrove.check(run, lines, strict=True).ok


def test_waivers_maps_and_several_lists():
    Path("waived.txt").write_text("small\n")
    lists = [mangrove.parse("small: old.n < 3"), mangrove.parse("old.n > 0\nabsent == 1")]
    with pytest.warns(mangrove.MangroveWarning, match="no signal `absent`"):
        report = mangrove.check(
            {"new.n": [2, 5]}, lists, map={"old": "new"}, waive="waived.txt", missing="skip", output="r.xml"
        )
    assert (report.ok, len(report.waived), report.held, report.untested) == (True, 1, 1, 1)
    assert "<testsuite" in Path("r.xml").read_text()


def test_a_part_of_a_list_keeps_its_options(found, failing):
    assert list(found[1:9:2][1:]) == list(found)[3:9:2]
    assert found[-1] == list(found)[-1]
    with pytest.raises(IndexError):
        found[len(found)]

    sums = found.filter(lambda invariant: "wrap(tb.dut.count + tb.dut.head" in invariant.formula)
    [violation] = mangrove.check(failing, sums).violations
    assert violation.time == "945 ns"
    sums.save("sums.txt")
    assert str(mangrove.load("sums.txt")) == str(sums)


def test_a_list_makes_a_data_frame(found):
    assert pandas.DataFrame(found)["formula"].tolist() == [invariant.formula for invariant in found]


def test_a_notebook_shows_tables_in_which_names_stay_text():
    run = {"<img src=x>": [2, 5]}
    found = mangrove.mine(run, templates="nVar0 <= const0", keep="all")
    report = mangrove.check({"<img src=x>": [2, 6]}, found)
    for page in (found._repr_html_(), report._repr_html_()):
        assert "<th>formula</th>" in page
        assert "`&lt;img src=x&gt;` &lt;= 5" in page
        assert "<img" not in page

    long = mangrove.parse("\n".join(f"n < {bound}" for bound in range(1000)))._repr_html_()
    assert "1,000 invariants; these are the first 50" in long
    assert long.count("<tr>") == 51


def test_choices_are_logged_and_warnings_point_at_the_caller(passing, caplog):
    with caplog.at_level(logging.INFO, logger="mangrove"):
        mangrove.mine(passing, clock="auto", templates="count <= 8")
    assert "--clock auto chose" in caplog.text

    with pytest.warns(mangrove.MangroveWarning, match="looks like a clock") as warnings:
        mangrove.mine(passing, templates="count <= 8")
    assert warnings[0].filename == __file__


def test_an_input_is_not_overwritten():
    Path("run.csv").write_text("n\n2\n")
    Path("list.txt").write_text("n < 3\n")
    with pytest.raises(mangrove.Error, match="it is an input"):
        mangrove.mine("run.csv", output="run.csv")
    with pytest.raises(mangrove.Error, match="it is an input"):
        mangrove.check("run.csv", "list.txt", output="list.txt")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: mangrove.mine("absent.vcd"), "cannot read absent.vcd"),
        (lambda: mangrove.mine("a\0b"), "cannot read"),
        (lambda: mangrove.mine("\ud800"), "not valid text"),
        (lambda: mangrove.parse("\ud800"), "<list>"),
        (lambda: mangrove.mine([]), "there is no trace"),
        (lambda: mangrove.mine(None), "not NoneType"),
        (lambda: mangrove.load("absent.txt"), "cannot read absent.txt"),
        (lambda: mangrove.load(3), "must be a path"),
        (lambda: mangrove.parse("a &&"), "<list>"),
        (lambda: mangrove.parse("(" * 100_000), "<list>"),
        (lambda: mangrove.parse("a").save("absent/list.txt"), "cannot write"),
        (lambda: mangrove.parse("a").save("list.vcd"), "writes no .vcd"),
        (lambda: mangrove.parse("n < 3").save("list.sv"), "width of `n`"),
        (lambda: mangrove.check({"a": [1]}, []), "no list"),
        (lambda: mangrove.check({"a": [1]}, mangrove.parse("")), "empty"),
        (lambda: mangrove.check({"a": [1]}, mangrove.parse("b")), "`b`"),
        (lambda: mangrove.check({"a": [1]}, list(mangrove.parse("a"))), "List.filter"),
    ],
)
def test_bad_input_is_an_error(call, message):
    with pytest.raises(mangrove.Error, match=message):
        call()
