"""examples/love in a real window, by its pixels."""

import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
from PIL import ImageGrab

from conftest import PATIENCE, ROOT, eventually, is_alive, needs, save, workers

SIZE = 640


def test_the_game_is_stirred_and_follows_saves(screen):
    needs("love")
    needs("xdotool")
    shutil.copytree(ROOT / "scripts", "scripts")
    shutil.copytree(ROOT / "examples/love", "examples/love")
    shutil.copytree(ROOT / "include", "include")
    # As an archive has them.
    for folder, name in [("lib", "libclhost.so"), ("bin", "clhost")]:
        Path(folder).mkdir()
        shutil.copy(Path(os.environ["CLHOST_BUILT"], name), folder)
    fluid = Path("scripts/fluid.lua").read_text()
    game = subprocess.Popen(["love", "examples/love"], env=screen)

    def xdotool(*words):
        command = ["xdotool", *map(str, words)]
        return subprocess.run(
            command, env=screen, check=True, stdout=subprocess.PIPE, text=True, timeout=PATIENCE
        ).stdout

    def pixels():
        assert game.poll() is None
        return np.asarray(ImageGrab.grab((left, top, left + SIZE, top + SIZE), xdisplay=screen["DISPLAY"])).astype(int)

    def duck():
        found = np.argwhere((pixels() == [255, 255, 0]).all(2))
        return found.mean(0) if len(found) > 100 else None

    def is_warm(region):
        return ((region[..., 0] > 120) & (region[..., 0] > region[..., 2] + 60)).mean() > 0.05

    def stir(row, columns):
        for column in columns:
            xdotool("mousemove", left + column, top + row, "sleep", 0.03)

    try:
        window = xdotool("search", "--sync", "--name", "Ink and duck").split()[0]
        place = dict(line.split("=") for line in xdotool("getwindowgeometry", "--shell", window).split())
        left, top = int(place["X"]), int(place["Y"])
        eventually(lambda: duck() is not None)
        start = duck()
        assert not is_warm(pixels()[60:200])

        # Ink is laid where the mouse is, so the picture is the right way up.
        xdotool("mousemove", left + 200, top + 120, "mousedown", 1)
        eventually(
            lambda: stir(120, [*range(200, 400, 20), *range(400, 200, -20)]) or is_warm(pixels()[60:200, 200:400])
        )
        xdotool("mouseup", 1)
        assert not is_warm(pixels()[520:600])

        def push_the_duck():
            row, column = duck().astype(int)
            xdotool("mousemove", left + max(column - 80, 0), top + row, "mousedown", 3)
            stir(row, range(max(column - 80, 0), min(column + 40, SIZE), 10))
            xdotool("mouseup", 3)
            return duck()[1] > start[1] + 20

        eventually(push_the_duck)
        if picture := os.environ.get("CLHOST_PICTURES"):
            ImageGrab.grab(xdisplay=screen["DISPLAY"]).save(Path(picture, "love.png"))

        green = fluid.replace("fluid.paint(canvas, tank.ink, picture)", "picture:fill { 0, 200, 0, 255 }")
        save(green, "scripts/fluid.lua")
        eventually(lambda: (np.median(pixels(), (0, 1)) == [0, 200, 0]).all())
        save(green + "error 'größer'", "scripts/fluid.lua")
        eventually(lambda: (pixels()[3, 3] == [153, 0, 0]).all())
        assert (np.median(pixels(), (0, 1)) == [0, 200, 0]).all()
        save(fluid, "scripts/fluid.lua")
        eventually(lambda: np.median(pixels(), (0, 1))[1] < 150 and (pixels()[3, 3] != [153, 0, 0]).any())

        (worker,) = workers(game.pid)
        xdotool("windowfocus", window, "key", "Escape")
        assert game.wait(PATIENCE) == 0 and not is_alive(worker)
    finally:
        game.kill()
