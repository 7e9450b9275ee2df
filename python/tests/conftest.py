import subprocess
import sysconfig
from pathlib import Path

import pytest

import mangrove


@pytest.fixture(scope="session")
def project():
    return Path(__file__).resolve().parents[2]


@pytest.fixture(scope="session")
def passing(project):
    return project / "examples/fifo/pass.vcd"


@pytest.fixture(scope="session")
def failing(project):
    return project / "examples/fifo/fail.vcd"


@pytest.fixture(scope="session")
def found(passing):
    return mangrove.mine(passing, clock="clk", reset="rst")


@pytest.fixture(scope="session")
def program():
    """The command that the wheel installs."""
    return Path(sysconfig.get_path("scripts")) / "mangrove"


@pytest.fixture
def command(program):
    def run(*arguments, status=0):
        result = subprocess.run([program, *map(str, arguments)], capture_output=True, text=True)
        assert result.returncode == status, result.stderr
        return result.stdout if status < 2 else result.stderr

    return run


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
