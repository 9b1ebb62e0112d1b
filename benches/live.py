"""The time from a save to the new version's output, under `--watch` with 16 MiB of kept state."""

import random
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

SAVES = 9

# The trial's frame writes the kept state, so each reload pays for its backup as well as its checkpoint.
SCRIPT = """
local cells = cl.keep("cells", function() return cl.buffer("float", 4 << 20) end)
local start = cl.now()
local advance = cl.program("advance.cl").advance
-- PoCL compiles at the first launch of each group size, and again for a range of 65,536 or more.
advance({{ 65536, group = 256 }}, cl.buffer("float", 65536)):wait()
local driver, told = cl.now() - start, false
cl.on_frame(function()
  advance({{ cells, group = 256 }}, cells)
  if not told then
    told = cells:get(0)
    print("driver", driver)
  end
end)
-- {edit}
"""
KERNEL = "kernel void advance(global float *p) {{ p[get_global_id(0)] += {edit}e-9f; }}"


def measure(clhost: Path, device: str) -> Iterator[tuple[str, float]]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)

        def save(file: str, template: str) -> None:
            # A number that no driver's own cache has seen.
            (folder / "saving").write_text(template.format(edit=random.randrange(1 << 30)))
            (folder / "saving").replace(folder / file)

        save("main.lua", SCRIPT)
        save("advance.cl", KERNEL)
        command = [str(clhost), str(folder / "main.lua"), "--watch", "--device", device]
        with subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        ) as host:
            assert host.stdin and host.stdout
            host.stdout.readline()
            for kind, file, template in [("lua", "main.lua", SCRIPT), ("kernel", "advance.cl", KERNEL)] * SAVES:
                time.sleep(0.2 + random.random() / 60)
                start = time.perf_counter()
                save(file, template)
                driver = float(host.stdout.readline().split()[1])
                seconds = time.perf_counter() - start
                yield f"edit_{kind}", seconds
                if kind == "kernel":
                    yield "edit_kernel_ours", seconds - driver
            host.stdin.write(b"q")
