"""Tests of the installed wheel, and of the tools that use clhost. `make test-tools` sets up what they need."""

import contextlib
import os
import shutil
import subprocess
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
WILD = "cl.source('kernel void wild(ulong at) { *(volatile global int *)at = 1; }').wild(1, 8):wait()"
ENDLESS = (
    "print 'hanging' "
    "cl.source('kernel void endless(global volatile int *p) { p[0] = 1; while (p[0]); }').endless(1, cl.buffer('int', 1))"
)
PATIENCE = 60


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    folder = tmp_path / "größer 试验"
    folder.mkdir()
    monkeypatch.chdir(folder)


@pytest.fixture
def on_a_cpu():
    """For kernels that crash or never end, which no GPU is given."""
    import clhost

    (device,) = (it for it in clhost.devices() if it.is_default)
    if device.kind != "cpu":
        pytest.skip("needs a CPU as the default device")


@pytest.fixture
def screen():
    """The environment for a program with a window, on a screen of its own."""
    needs("Xvfb")
    reader, writer = os.pipe()
    server = subprocess.Popen(["Xvfb", "-displayfd", str(writer), "-screen", "0", "1400x900x24"], pass_fds=[writer])
    os.close(writer)
    with os.fdopen(reader) as display:
        yield {**os.environ, "DISPLAY": ":" + display.readline().strip(), "LIBGL_ALWAYS_SOFTWARE": "1"}
    server.terminate()
    server.wait()


def needs(program):
    if not shutil.which(program):
        pytest.skip(f"needs {program}")


def save(text, name="main.lua"):
    """In one step, as an editor does."""
    Path("saving").write_text(text, "utf-8")

    def replace():
        # Windows refuses while the script is being read.
        with contextlib.suppress(PermissionError):
            return Path("saving").replace(name)

    eventually(replace)
    return Path(name).absolute()


def eventually(look):
    deadline = time.monotonic() + PATIENCE
    while not (found := look()):
        assert time.monotonic() < deadline, "it never came"
        time.sleep(0.01)
    return found


def workers(parent=None):
    """The clhost processes that a process has started."""
    if not Path("/proc/self/task").exists():
        pytest.skip("needs /proc")
    found = []
    for status in Path("/proc").glob("[0-9]*/stat"):
        try:
            _, name, state, its_parent = status.read_text().split()[:4]
        except OSError:
            continue
        if name == "(clhost)" and state != "Z" and its_parent == str(parent or os.getpid()):
            found.append(int(status.parent.name))
    return found


def is_alive(process):
    try:
        return Path(f"/proc/{process}/stat").read_text().split()[2] != "Z"
    except OSError:
        return False
