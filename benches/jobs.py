"""Times whole runs of the command: a large bake, a first run's exit, and scripts that hold very many things.

Usage: jobs.py CLHOST [--device SELECTOR] [--size SIDE] [--only PART]. It needs a Unix, and 3 GiB for temporary files.
"""

import argparse
import os
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from files import run as run_and_measure
from run import HERE, describe, output

RUNS = 3

# One kernel of many is launched. The script prints when it is done.
UNUSED_KERNELS = """
local kernel, source = "kernel void k%d(global float *x) { for (int j = 0; j < %d; j++) *x = sin(*x) + exp(-*x); }", ""
for i = 1, 24 do source = source .. kernel:format(i, i) end
local x = cl.buffer("float", 1)
cl.source(source).k1(1, x)
print(x:get(0))
"""

MANY = """
local what, count, start = arg[1], math.tointeger(arg[2]), nil
local total, add = cl.buffer("int", 1), cl.source("kernel void add(global int *n) { ++*n; }").add
add(1, total):wait()
start = cl.now()
if what == "user events" then
  local events = {}
  for i = 1, count do
    events[i] = cl.user_event()
    cl.after(events[i])
    add(1, total)
  end
  for i = 1, count do events[i]:complete() end
  assert(total:get(0) == count + 1)
else
  for i = 1, count do assert(cl[what:sub(1, -2)]("name " .. i, function() return i end) == i) end
end
print(cl.now() - start)
"""

DROPPED_READS = """
local field = cl.buffer("float", { 2048, 2048 })
for _ = 1, 600 do field:read_async() cl.finish() end
print(0, field.bytes, #field:read_async():result())
"""


def timed(job: Callable[[], object]) -> float:
    def once() -> float:
        start = time.perf_counter()
        job()
        return time.perf_counter() - start

    return statistics.median(once() for _ in range(RUNS))


def row(title: str, figure: str) -> None:
    print(f"| {title} | {figure} |", flush=True)


def bake(host: list[str], folder: Path, size: int) -> None:
    command = [*host, str(HERE.parent / "scripts/terrain.lua"), "--set", f"size={size}"]
    folders = (folder / f"out {number}" for number in range(2 * RUNS))

    def quietly(*options: str) -> None:
        subprocess.run([*command, *options], check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)

    quietly()
    row(f"`terrain.lua` at {size}, s", f"{timed(quietly):.2f}")
    row("The same with `--out`, s", f"{timed(lambda: quietly('--out', str(next(folders)))):.2f}")
    first = folder / "out 0"
    for other in folder.glob("out [1-9]"):
        shutil.rmtree(other)
    row("Copying its files, s", f"{timed(lambda: shutil.copytree(first, next(folders))):.2f}")
    row("Their size, MB", f"{sum(path.stat().st_size for path in first.iterdir()) / 1e6:.0f}")
    # Each picture, decoded, must be the array that was saved beside it.
    script = folder / "same.lua"
    script.write_text('assert(cl.load("out 0/color.png"):read_bytes() == cl.load("out 0/color.npy"):read_bytes())')
    output([*host, str(script)])
    assert np.load(first / "height.npy", mmap_mode="r").shape == (size, size)


def first_exit(host: list[str], folder: Path) -> None:
    script = folder / "unused.lua"
    script.write_text(UNUSED_KERNELS)
    cold = os.environ | {"CLHOST_CACHE": str(folder / "cache"), "POCL_CACHE_DIR": str(folder / "pocl")}
    with subprocess.Popen([*host, str(script)], stdout=subprocess.PIPE, env=cold) as process:
        assert process.stdout and abs(float(process.stdout.readline()) - 1) < 1e-5
        done = time.perf_counter()
    row("From a script's end to exit, with cold caches, s", f"{time.perf_counter() - done:.2f}")
    while not any(not entry.name.startswith(".") for entry in (folder / "cache").iterdir()):
        assert time.perf_counter() - done < 120, "the cache was not filled"
        time.sleep(0.1)
    again = timed(lambda: subprocess.run([*host, str(script)], check=True, stdout=subprocess.DEVNULL, env=cold))
    row("That script again, whole, s", f"{again:.3f}")


def growth(host: list[str], folder: Path) -> None:
    script = folder / "many.lua"
    script.write_text(MANY)
    for what, count in [("user events", 1000), ("stages", 2000), ("keeps", 2000)]:
        few, many = (
            statistics.median(float(output([*host, str(script), "--", what, str(each)])) for _ in range(RUNS))
            for each in (count, 10 * count)
        )
        row(f"{10 * count:,} {what}: s, and against a tenth as many", f"{many:.3f}, {many / few:.1f}")
    script.write_text(DROPPED_READS)
    reads = run_and_measure([*host, str(script)])
    assert int(reads.last) * 4 == reads.data
    row("Peak over 600 dropped `read_async`s of 16 MiB, MiB", f"{reads.peak >> 20}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clhost", type=Path)
    parser.add_argument("--device", default="", help="as for clhost")
    parser.add_argument("--size", type=int, help="of the terrain: 8192 on a GPU, and otherwise 1024")
    parser.add_argument("--only", choices=["bake", "exit", "growth"], action="append")
    options = parser.parse_args()
    device, kind, driver = describe(options.clhost.resolve(), options.device)
    host, size = [str(options.clhost.resolve()), "--device", device], options.size or (8192 if kind == "gpu" else 1024)
    print(f"{device}, {driver}\n\n| | |\n|---|---|")
    for part in options.only or ["bake", "exit", "growth"]:
        with tempfile.TemporaryDirectory() as name:
            if part == "bake":
                bake(host, Path(name), size)
            else:
                (first_exit if part == "exit" else growth)(host, Path(name))


if __name__ == "__main__":
    main()
