"""Saves and loads large files at a usual size and at ten times it, and compares their time and peak memory.

Usage: files.py CLHOST [--device SELECTOR] [--scale FRACTION] [--only EXTENSION]. It needs a Unix, 5 GiB of room for
temporary files, and a device that takes 2 GiB in one piece.
"""

import argparse
import math
import os
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

RUNS = 3
MIB = 1 << 20

# The last step is a read, so that a load has reached the device when the clock stops.
SCRIPT = """
local action, name, kind, side = arg[1], arg[2], arg[3], math.tointeger(arg[4])
local fill = cl.source([[kernel void fill(global uchar *out, uint size) {
  size_t at = get_global_id(1) * get_global_size(0) + get_global_id(0);
  // A ramp with a little noise, which compresses about as well as a photograph.
  for (uint byte = 0; byte < size; byte++)
    out[at * size + byte] = get_global_id(0) / 64 + get_global_id(1) / 32 + ((uint)(at + byte) * 2654435761u >> 29);
}]]).fill
local function filled(shape)
  local buffer = cl.buffer(kind, shape)
  fill(shape, buffer:as "uchar", cl.type(kind).size):wait()
  return buffer
end
filled { 1, 1 }
local buffer = action ~= "load" and filled { side, side }
local start = cl.now()
if action == "save" then
  cl.save(name, buffer)
elseif action == "load" then
  buffer = cl.load(name)
end
local last = buffer:get(side - 1, side - 1)
print(cl.now() - start, buffer.bytes, type(last) == "table" and last[1] or last)
"""


@dataclass
class Run:
    seconds: float
    data: int
    last: str
    peak: int


def run(command: list[str]) -> Run:
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as host:
        assert host.stdout
        words = host.stdout.read().split()
        _, status, usage = os.wait4(host.pid, 0)
        host.returncode = os.waitstatus_to_exitcode(status)
    if host.returncode:
        sys.exit(f"{' '.join(command)} failed")
    return Run(float(words[0]), int(words[1]), words[2], usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clhost", type=Path)
    parser.add_argument("--device")
    parser.add_argument("--scale", type=float, default=1, help="of the number of elements, for a small machine")
    parser.add_argument("--only", help="one extension")
    options = parser.parse_args()
    # 23,170 floats a side are just under 2 GiB.
    files = [("png", "uchar4", 13_000), ("png", "ushort", 13_000), ("exr", "float", 13_000), ("npy", "float", 23_170)]

    print("| File | Side | Data, MiB | | Seconds | Time per byte, against usual | Memory beyond the buffer, x data |")
    print("|---|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        script = Path(folder) / "main.lua"
        script.write_text(SCRIPT)
        host = [str(options.clhost), str(script), *(["--device", options.device] if options.device else []), "--"]
        for extension, kind, largest in (file for file in files if options.only in (None, file[0])):
            name, usual = Path(folder) / f"data.{extension}", dict[str, float]()
            for side in (round(largest * math.sqrt(options.scale * share)) for share in (0.1, 1)):
                arguments = [str(name), kind, str(side)]
                # What the driver and the buffer take by themselves; once before, so that no compiler is counted.
                held = [run([*host, "hold", *arguments]) for _ in range(2)][-1]
                for action in ("save", "load"):
                    runs = [run([*host, action, *arguments]) for _ in range(RUNS)]
                    if any((each.data, each.last) != (held.data, held.last) for each in runs):
                        sys.exit(f"{name.name} did not come back as it was saved")
                    seconds = statistics.median(each.seconds for each in runs)
                    ratio = seconds / held.data / usual.setdefault(action, seconds / held.data)
                    beyond = (max(each.peak for each in runs) - held.peak) / held.data
                    figures = f"{held.data / MIB:,.0f} | {action} | {seconds:.2f} | {ratio:.2f} | {beyond:.2f}"
                    print(f"| {extension}, {kind} | {side:,} | {figures} |", flush=True)
                name.unlink()


if __name__ == "__main__":
    main()
