"""The add-on in a Blender with panels and timers, installed from the same zip as an old-style add-on."""

import os
import subprocess
from pathlib import Path

from conftest import ENDLESS, ROOT, WILD, needs


def test_the_panel_and_the_timer(screen, on_a_cpu):
    needs("blender")
    home = {f"BLENDER_USER_{kind}": str(Path(kind).absolute()) for kind in ["SCRIPTS", "CONFIG"]}
    for folder in home.values():
        os.mkdir(folder)
    # Debian's Blender takes the first Python on the PATH for its own.
    environment = {**screen, **home, "PATH": os.defpath}
    steps = Path(__file__).with_name("in_blender_window.py")
    options = ["--factory-startup", "--enable-event-simulate", "-noaudio", "--window-geometry", "0", "0", "1400", "900"]
    command = ["blender", *options, "--python", steps, "--", ROOT, WILD, ENDLESS]
    done = subprocess.run(
        command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=600, check=False
    )
    assert done.returncode == 0 and "all steps passed" in done.stdout and "Traceback" not in done.stdout, done.stdout
