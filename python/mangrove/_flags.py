"""Keyword arguments, which are the command's flags."""

from __future__ import annotations

import difflib
import numbers
import os
from collections.abc import Iterable, Mapping
from typing import Literal, TypedDict, Union

from ._native import Error

Path = Union[str, "os.PathLike[str]"]
Names = Union[str, Iterable[str]]
Paths = Union[Path, Iterable[Path]]
Processor = Literal["auto", "gpu", "cpu"]

_SWITCHES = {"across_scopes", "assume_known", "no_inference", "ports", "slurm", "split_wide", "strict"}


class TraceFlags(TypedDict, total=False):
    """How to read traces, and with what means."""

    clock: Names | None
    domain: Names | Mapping[str, str]
    edge: Literal["rising", "falling"]
    signals: Names
    exclude: Names
    reset: str | None
    when: str | None
    unknown: Literal["skip", "zero", "fail"]
    signed: Names
    unsigned: Names
    radix: Names | Mapping[str, int]
    numeric: Names
    text: Names
    time: str | None
    split_wide: bool
    tolerance: float
    delimiter: str
    decimal: Literal["point", "comma"]
    header_line: int
    decls: Paths
    engine: Processor
    parser: Processor
    adapter: str | None
    threads: int | None
    memory: int | str | None


class ClusterFlags(TypedDict, total=False):
    """Those that share the traces among the tasks of a Slurm job array."""

    slurm: bool
    jobs: int | None
    work_dir: Path | None
    slurm_option: Names


class SaveFlags(TraceFlags, total=False):
    """Those of `mangrove export`."""

    format: Literal["text", "json", "csv", "sva", "html"]
    tier: Literal["firm", "tentative"] | None
    scope: str | None
    sva: Literal["concurrent", "immediate"]
    assume_known: bool


class MineFlags(SaveFlags, ClusterFlags, total=False):
    """Those of `mangrove mine`."""

    templates: Paths
    template: Paths
    keep: Literal["all", "minimal", "likely"]
    across_scopes: bool
    ports: bool
    no_inference: bool
    max_candidates: float
    output: Path | None


class CheckFlags(TraceFlags, ClusterFlags, total=False):
    """Those of `mangrove check`."""

    strict: bool
    waive: Paths
    map: Names | Mapping[str, str]
    missing: Literal["error", "skip"]
    list: int
    format: Literal["text", "json", "junit", "html"]
    output: Path | None


def to_arguments(keywords: Mapping[str, object], known: type) -> list[str]:
    """Spell `keywords` as on a command line. The native code judges their values."""
    arguments = []
    for keyword, value in keywords.items():
        _require_known(keyword, known)
        flag = "--" + keyword.replace("_", "-")
        if value is None:
            continue
        if keyword not in _SWITCHES:
            arguments += [f"{flag}={word}" for word in _words(keyword, value)]
        elif value not in (True, False):
            raise Error(f"`{keyword}` is True or False, not {value!r}")
        elif value:
            arguments.append(flag)
    return arguments


def to_path(path: object, role: str) -> str:
    """Give a path as text. `role` says what it was given for."""
    if not isinstance(path, (str, os.PathLike)):
        raise Error(f"{role} must be a path, not {type(path).__name__}")
    return to_os_text(path)


def to_os_text(text: Path | bytes) -> str:
    """Give a path or a word as text that the operating system can take."""
    try:
        return os.fsdecode(os.fsencode(text))
    except UnicodeError:
        raise Error(f"{text!r} is not valid text") from None


def _require_known(keyword: str, known: type) -> None:
    if keyword not in known.__annotations__:
        near = difflib.get_close_matches(keyword, known.__annotations__, n=1)
        advice = f"; did you mean `{near[0]}`?" if near else ""
        raise Error(f"this function has no flag `{keyword}`{advice}")


def _words(keyword: str, value: object) -> list[str]:
    """Give a word for each time that the flag is to be repeated."""
    if isinstance(value, Mapping):
        return [f"{_word(keyword, key)}={_word(keyword, item)}" for key, item in value.items()]
    if isinstance(value, Iterable) and not isinstance(value, (str, bytes, os.PathLike)):
        return [_word(keyword, item) for item in value]
    return [_word(keyword, value)]


def _word(keyword: str, value: object) -> str:
    if isinstance(value, (str, os.PathLike)):
        return to_os_text(value)
    if isinstance(value, numbers.Real) and not isinstance(value, bool):
        return str(value)
    raise Error(f"`{keyword}` takes text, paths or numbers, not {type(value).__name__}")
