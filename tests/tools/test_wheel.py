"""The wheel as it is installed: its command, its recorded cases, its types and its manual."""

import inspect
import os
import re
import shutil
import subprocess
import sys
import sysconfig
from importlib import metadata
from pathlib import Path

import numpy as np
import pytest

import clhost
from conftest import ROOT

COMMAND = Path(sysconfig.get_path("scripts"), "clhost")


def command(*arguments):
    # Python's own copy of the environment, since Khronos' loader cuts OCL_ICD_FILENAMES short in the process's.
    return subprocess.run([COMMAND, *arguments], env=os.environ, check=True, stdout=subprocess.PIPE, text=True).stdout


def test_it_is_installed_away_from_the_checkout_with_its_types_and_licences():
    assert not Path(clhost.__file__).is_relative_to(ROOT)
    assert {"py.typed", "_native.pyi", "libraries.txt"} <= {file.name for file in metadata.files("clhost")}
    assert command("--version").split() == ["clhost", clhost.__version__]
    for name in clhost.__all__:
        item = getattr(clhost, name)
        members = [it for key, it in vars(item).items() if key[0] != "_" and (callable(it) or isinstance(it, property))]
        assert all(map(inspect.getdoc, [item, *members])), name


def test_python_and_the_command_bake_the_same_terrain():
    terrain = ROOT / "scripts/terrain.lua"
    command(terrain, "--set", "size=128", "--set", "seed=7", "--out", "out")
    outputs = clhost.run(terrain, params={"size": 128, "seed": 7})
    assert outputs["height"].shape == (128, 128) and outputs["height"].std() > 0.05
    for name, array in outputs.items():
        np.testing.assert_array_equal(array, np.load(f"out/{name}.npy"), strict=True)
    for path in outputs.save("again"):
        assert path.read_bytes() == Path("out", path.name).read_bytes()
    assert subprocess.run([sys.executable, "-m", "clhost", "none.lua"], check=False).returncode == 2


def test_the_devices_are_the_commands():
    devices, listing = clhost.devices(), command("devices")
    assert all(device.name in listing for device in devices)
    assert sum(device.is_default for device in devices) == 1


def test_a_recorded_case_is_checked():
    clhost.check_case(ROOT / "snapshots/terrain.case")
    script = """local glow = cl.buffer("float", { 2, 2 })
    cl.on_frame(function(frame) glow:fill(frame.index * cl.param("by", 1)) cl.output("glow", glow, { sequence = true }) end, { frames = 3 })"""
    Path("main.lua").write_text(script)
    command("test", "--update", "main.lua", "--set", "by=2")
    clhost.check_case("snapshots/main.case")
    Path("main.lua").write_text(script.replace("frame.index *", "(frame.index == 1 and 9 or frame.index) *"))
    with pytest.raises(AssertionError, match="output 'glow': .*expected 2.*got 18"):
        clhost.check_case("snapshots/main.case", evidence="failures")
    assert list(Path("failures").glob("*.npy"))


def test_the_manuals_examples_run():
    shutil.copytree(ROOT / "scripts", "scripts")
    shutil.copytree(ROOT / "snapshots", "snapshots", ignore=lambda _, names: [it for it in names if it.startswith("b")])
    examples = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text("utf-8"), re.DOTALL)
    assert len(examples) >= 3
    names = {}
    for example in examples:
        exec(example, names)  # noqa: S102
    names["test_terrain"]()
