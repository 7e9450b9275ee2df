"""Mines invariants from simulation traces, and checks later runs against them.

>>> import mangrove
>>> found = mangrove.mine({"level": [2, 8, 5]}, templates="nVar0 <= const0", keep="all")
>>> found[0].formula
'level <= 8'
>>> report = mangrove.check({"level": [7, 8, 9]}, found)
>>> report.ok, report.violations[0].instant
(False, 2)

Keyword arguments are the flags of the `mangrove` command, and errors are `mangrove.Error`.
"""

from . import cocotb
from ._command import offer_command
from ._list import Invariant, List, load, mine, parse
from ._messages import MangroveWarning
from ._native import Error, __version__
from ._report import Failure, Moment, Report, Violation, check

__all__ = [
    "Error",
    "Failure",
    "Invariant",
    "List",
    "MangroveWarning",
    "Moment",
    "Report",
    "Violation",
    "__version__",
    "check",
    "cocotb",
    "load",
    "mine",
    "parse",
]

offer_command()
