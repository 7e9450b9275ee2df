"""What it takes to live inside an interpreter: threads, signals, and starting the command again.

Named pipes hold a job at a known place, so that no test waits on a clock.
"""

import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest

import mangrove

needs_pipes = pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="there are no named pipes")
needs_slurm = pytest.mark.skipif("SLURM_CONF" not in os.environ, reason="it runs under scripts/with-slurm")
ROWS = b"12,34\n" * 10_000


def test_the_command_has_the_version_and_exit_statuses(command):
    assert command("--version") == f"mangrove {mangrove.__version__}\n"
    assert "Usage: mangrove mine" in command("mine", status=2)
    assert "cannot read absent.vcd" in command("mine", "absent.vcd", status=2)
    module = subprocess.run([sys.executable, "-m", "mangrove", "--version"], capture_output=True, text=True)
    assert module.stdout == command("--version")


def test_an_fst_is_decoded_whatever_lies_in_the_folder(project, command):
    dump = project / "tests/fixtures/paused.fst"
    Path("mangrove.py").write_text("raise SystemExit(9)")
    assert str(mangrove.mine(dump, templates="n > 0", keep="all", clock="clk")).endswith("n > 0")
    assert command("mine", dump, "-t", "n > 0", "--keep=all").endswith("n > 0\n")


def test_a_damaged_fst_is_one_error_and_prints_nothing(project, capfd):
    whole = (project / "tests/fixtures/paused.fst").read_bytes()
    refused = 0
    for place in range(330, len(whole), 7):
        Path("damaged.fst").write_bytes(whole[:place] + b"\xff\xff\xff" + whole[place + 3 :])
        try:
            mangrove.mine("damaged.fst", templates="n > 0", clock="clk")
        except mangrove.Error as error:
            refused += "FST file is damaged" in str(error)
    assert refused > 5
    assert capfd.readouterr() == ("", "")


@needs_pipes
def test_other_threads_run_during_a_job():
    os.mkfifo("run.csv")
    # Opening the pipe waits for the job, and the job then waits for this thread, which needs the GIL.
    writer = threading.Thread(target=lambda: Path("run.csv").write_bytes(b"a,b\n" + ROWS))
    writer.start()
    assert len(mangrove.mine("run.csv", templates="a < b", keep="all")) == 1
    writer.join()


INTERRUPTED = """
import mangrove
mangrove.parse("a").save("first.txt")
try:
    mangrove.mine("run.csv")
except KeyboardInterrupt:
    print("interrupted", flush=True)
input()
print(mangrove.check({"a": [1]}, "first.txt").ok)
"""


def feed_for_ever(pipe):
    while True:
        pipe.write(ROWS)


@needs_pipes
def test_ctrl_c_raises_at_once_and_stops_the_job():
    os.mkfifo("run.csv")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    script = [sys.executable, "-c", INTERRUPTED]
    with subprocess.Popen(script, preexec_fn=heed_ctrl_c, **pipes) as child:
        with open("run.csv", "wb", buffering=0) as pipe:
            pipe.write(b"a,b\n" + ROWS)
            child.send_signal(signal.SIGINT)
            assert child.stdout.readline() == "interrupted\n"
            # The interpreter still runs, so it is the job that has let go of the pipe.
            with pytest.raises(BrokenPipeError):
                feed_for_ever(pipe)
        assert child.communicate("\n")[0] == "True\n"


@needs_pipes
@pytest.mark.parametrize(("flags", "status"), [([], -signal.SIGINT), (["-o", "list.txt"], 130)])
def test_ctrl_c_ends_the_command(program, flags, status):
    os.mkfifo("run.csv")
    line = [program, "mine", "run.csv", *flags]
    with (
        subprocess.Popen(line, stderr=subprocess.PIPE, preexec_fn=heed_ctrl_c) as child,
        open("run.csv", "wb"),
    ):
        child.send_signal(signal.SIGINT)
        assert child.communicate()[1] == b""
    assert child.returncode == status
    assert os.listdir() == ["run.csv"]


def heed_ctrl_c():
    """A shell makes its background jobs ignore it, and their children inherit that."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


@needs_slurm
def test_the_command_starts_itself_on_a_cluster(project, command):
    dump = project / "tests/fixtures/paused.fst"
    Path("copy.fst").write_bytes(dump.read_bytes())
    line = ["mine", dump, "copy.fst", "--clock=clk", "-t", "nVar0 <= const0", "--keep=all"]
    assert command(*line, "--slurm", "--jobs=2") == command(*line)


@needs_slurm
def test_the_functions_give_on_a_cluster_what_they_do_here(passing, failing):
    flags = {"clock": "clk", "reset": "rst", "templates": "nVar0 <= const0", "keep": "all"}
    found = mangrove.mine([passing, passing], slurm=True, jobs=2, work_dir="work", **flags)
    assert list(found) == list(mangrove.mine([passing, passing], **flags))

    with pytest.raises(mangrove.Error, match="save the list"):
        mangrove.check([passing, failing], found, slurm=True)
    Path("list.txt").write_text("tail == wrap(count + head, 3)\n")
    report = mangrove.check([passing, failing], "list.txt", clock="clk", slurm=True, slurm_option="--nice")
    assert [violation.trace for violation in report.violations] == [str(failing)]
    assert report == mangrove.check([passing, failing], "list.txt", clock="clk")
