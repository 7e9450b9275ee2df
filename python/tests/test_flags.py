"""Keyword arguments are the flags."""

import json
import re

import pytest

import mangrove
from mangrove import _flags


@pytest.mark.parametrize(
    ("name", "keywords", "arguments"),
    [
        ("mine", _flags.MineFlags, set()),
        ("check", _flags.CheckFlags, {"invariants"}),
        ("export", _flags.SaveFlags, {"output", "trace"}),
    ],
)
def test_every_flag_is_a_keyword(command, name, keywords, arguments):
    listed = re.findall(r"^  (?:-\w,|   ) --([\w-]+)( <)?", command(name, "--help"), re.MULTILINE)
    takes_value = {flag.replace("-", "_"): bool(value) for flag, value in listed}
    flags = set(takes_value) - arguments - {"help", "stats", "verbose"}
    assert flags == set(keywords.__annotations__) - {"template"}
    assert {flag for flag in flags if not takes_value[flag]} == flags & _flags._SWITCHES


def test_keywords_do_what_their_flags_do(passing, command):
    found = mangrove.mine(
        passing,
        clock="clk",
        when="-1 < count",
        scope="tb.dut",
        exclude=["*_data", "rst"],
        templates=("nVar0 <= const0", "bVar0 != bVar1"),
        keep="minimal",
        no_inference=True,
        ports=False,
        reset=None,
        threads=1,
        memory="64M",
        max_candidates=1e10,
    )
    flags = ["--clock=clk", "--when=-1 < count", "--exclude=*_data", "--exclude=rst", "--keep=minimal"]
    text = command("mine", passing, *flags, "-tnVar0 <= const0", "-tbVar0 != bVar1", "--format=json")
    assert len(found) > 2
    assert [line.formula for line in found] == [line["formula"] for line in json.loads(text)["invariants"]]


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"clok": "clk"}, "did you mean `clock`"),
        ({"strict": True}, "no flag `strict`"),
        ({"slurm": True}, "needs files that the nodes can read"),
        ({"keep": "most"}, "possible values: all, minimal, likely"),
        ({"threads": 0}, "--threads"),
        ({"reset": True}, "not bool"),
        ({"reset": ["a", "b"]}, "multiple times"),
        ({"ports": "yes"}, "True or False"),
        ({"format": "junit"}, "chooses among text"),
    ],
)
def test_a_bad_keyword_is_an_error(keywords, message):
    with pytest.raises(mangrove.Error, match=message):
        mangrove.mine({"a": [1]}, **keywords)
