"""Runs clhost beside raw OpenCL calls and PyOpenCL on one device, and prints the medians as Markdown.

It needs only the two binaries, this folder and a Python that has PyOpenCL.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import live

HERE = Path(__file__).resolve().parent
PEERS = ["clhost", "raw", "PyOpenCL"]
UNITS = {"ns": 1e9, "µs": 1e6, "ms": 1e3, "MiB": 1}
ROWS = [
    ("launch", "Launch", "µs"),
    ("launch_event", "Launch whose event the script takes", "µs"),
    ("round_trip", "Launch and 4-byte read", "µs"),
    ("stream", "Streaming kernel", "ms"),
    ("chain", "Kernel, empty step, kernel", "µs"),
    ("once", "One-kernel script, whole process", "ms"),
    ("table_up", "Table to buffer, an element", "ns"),
    ("table_down", "Buffer to table, an element", "ns"),
    ("view", "A view's get and set", "ns"),
    ("enqueue_slow", "Enqueuing a 50 ms step", "µs"),
    ("edit_lua", "Save to output, Lua edit", "ms"),
    ("edit_kernel", "Save to output, kernel edit", "ms"),
    ("edit_kernel_ours", "The same, less the build and first launch", "ms"),
    ("after_100000", "Resident after 100,000 launches", "MiB"),
    ("after_1000000", "Resident after 1,000,000 launches", "MiB"),
    ("peak", "Peak over 1,000 buffers of 16 MiB", "MiB"),
]

Samples = dict[tuple[str, str], list[float]]


def output(command: list[str]) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def collect(samples: Samples, peer: str, command: list[str]) -> None:
    for line in output(command).splitlines():
        name, value = line.split()
        samples[name, peer].append(float(value))


def describe(clhost: Path, selector: str) -> list[str]:
    """The device's name, kind and driver."""
    with tempfile.TemporaryDirectory() as folder:
        script = Path(folder) / "describe.lua"
        script.write_text("local d = cl.info(cl.device()) print(d.name, d.type, d.platform .. ' ' .. d.driver)")
        return output([str(clhost), str(script), "--device", selector]).strip().split("\t")


def report(samples: Samples) -> None:
    for peer in PEERS[1:]:
        samples["launch_event", peer] = samples["launch", peer]
    print("| | clhost | raw calls | PyOpenCL | clhost / raw |\n|---|---|---|---|---|")
    for name, title, unit in ROWS:
        medians = [statistics.median(samples[name, peer]) if samples[name, peer] else None for peer in PEERS]
        cells = [f"{median * UNITS[unit]:.4g}" if median else "" for median in medians]
        ratio = f"{medians[0] / medians[1]:.2f}" if medians[0] and medians[1] else ""
        if medians[0]:
            print(f"| {title}, {unit} | {' | '.join(cells)} | {ratio} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clhost", type=Path)
    parser.add_argument("raw", type=Path)
    parser.add_argument("--device", default="", help="as for clhost")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--only", choices=["calls", "live", "memory"], action="append")
    options = parser.parse_args()
    clhost, parts = options.clhost.resolve(), options.only or ["calls", "live", "memory"]

    device, kind, driver = describe(clhost, options.device)
    stream = str(1 << (26 if kind == "gpu" else 22))
    print(f"{device}, {driver}; streaming over {stream} floats\n", flush=True)

    def command(peer: str, mode: str) -> list[str]:
        if peer == "clhost":
            return [str(clhost), str(HERE / "calls.lua"), "--device", device, "--", mode, stream]
        program = [str(options.raw.resolve())] if peer == "raw" else [sys.executable, str(HERE / "peer.py")]
        return [*program, mode, device, str(HERE / "kernels.cl"), stream]

    samples: Samples = defaultdict(list)
    if "calls" in parts:
        # The peers take turns, so that whatever else the machine does falls on all alike.
        for peer in PEERS * options.rounds:
            collect(samples, peer, command(peer, "all"))
        for peer in PEERS * options.rounds * 2:
            start = time.perf_counter()
            output(command(peer, "once"))
            samples["once", peer].append(time.perf_counter() - start)
    if "live" in parts:
        for name, seconds in live.measure(clhost, device):
            samples[name, "clhost"].append(seconds)
    if "memory" in parts and sys.platform == "linux":
        collect(samples, "clhost", [str(clhost), str(HERE / "memory.lua"), "--device", device])
    report(samples)


if __name__ == "__main__":
    main()
