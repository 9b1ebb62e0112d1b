"""Times the shaped operations, the FFT and the spatial grid beside their peers, and prints the medians as Markdown.

The peers are CuPy and PyTorch on an NVIDIA GPU, and NumPy and SciPy on a CPU. Every result is checked.
"""

import argparse
import importlib
import math
import statistics
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from library import Medians, cupy_on, median_time, pytorch_on
from run import HERE, describe, output

NEIGHBOURS, POINTS = 30, 1_000_000
FFT_SHAPES = ["512x512", "1920x1080", "4096x4096", "256x256x256", "1000003"]
# For a CPU and a GPU: a picture, points, a transform and one of prime length; then ten times as many of each. Even the
# smaller must be past the caches.
SCALED = {
    False: [["4096x4096", "1000000", "1024x4096", "1000003"], ["10240x16384", "10000000", "10240x4096", "10000019"]],
    True: [["4096x8192", "4000000", "2048x4096", "4000037"], ["10240x32768", "40000000", "5120x16384", "40000003"]],
}
TITLES = {
    "laplacian": "Five-point Laplacian",
    "squared_differences": "Sum of squared differences",
    "row_sums": "Row sums",
    "column_sums": "Column sums",
    "transpose": "Transpose",
    "median": "Median",
    "neighbours": f"A grid of points, and a visit to some {NEIGHBOURS} neighbours of each",
    "scattered_neighbours": "The same, with the points taken in their own random order",
}
# In milliseconds, on an H100.
TARGETS = {
    "laplacian": 0.26,
    "squared_differences": 0.22,
    "row_sums": 0.11,
    "column_sums": 0.13,
    "transpose": 0.25,
    "median": 0.7,
    "neighbours": 2,
    "fft_512x512": 0.025,
    "fft_1920x1080": 0.08,
    "fft_4096x4096": 0.35,
    "fft_256x256x256": 0.40,
}


def title_of(name: str) -> str:
    return TITLES.get(name) or "Complex FFT, " + name.removeprefix("fft_").replace("x", " × ")


def with_clhost(clhost: Path, device: str, script: str, *sizes: str) -> Medians:
    samples: dict[str, list[float]] = defaultdict(list)
    for line in output([str(clhost), str(HERE / script), "--device", device, "--", *sizes]).splitlines():
        name, seconds = line.split()
        samples[name].append(float(seconds))
    return {name: statistics.median(times) for name, times in samples.items()}


def with_peer(
    side: int,
    upload: Callable[[Any], Any],
    download: Callable[[Any], Any],
    finish: Callable[[], object],
    own: dict[str, Callable[[Any], Any]],
) -> Medians:
    """`own` has what the libraries spell differently: "transpose", "median" and "fft"."""
    generator = np.random.default_rng(1)
    host, other = generator.random((2, side, side), dtype=np.float32)
    a, b = upload(host), upload(other)
    calls: dict[str, Callable[[], Any]] = {
        # The interior alone, which spares the peer a padded copy.
        "laplacian": lambda: a[1:-1, :-2] + a[1:-1, 2:] + a[:-2, 1:-1] + a[2:, 1:-1] - 4 * a[1:-1, 1:-1],
        "squared_differences": lambda: float(((a - b) ** 2).sum()),
        "row_sums": lambda: a.sum(1),
        "column_sums": lambda: a.sum(0),
        "transpose": lambda: own["transpose"](a),
        "median": lambda: float(own["median"](a)),
    }
    medians = {name: median_time(call, finish) for name, call in calls.items()}
    corner = host[1, 0] + host[1, 2] + host[0, 1] + host[2, 1] - 4 * host[1, 1]
    assert np.isclose(float(calls["laplacian"]()[0, 0]), corner, atol=1e-5)
    assert np.isclose(calls["squared_differences"](), np.square(host - other).sum(dtype=np.float64), rtol=1e-4)
    assert np.allclose(download(calls["row_sums"]()), host.sum(1, dtype=np.float64), rtol=1e-4)
    assert np.allclose(download(calls["column_sums"]()), host.sum(0, dtype=np.float64), rtol=1e-4)
    assert np.array_equal(download(calls["transpose"]()[:16]), host[:, :16].T)
    assert abs((host < calls["median"]()).mean() - 0.5) < 1e-6

    for name in FFT_SHAPES:
        shape = [int(each) for each in reversed(name.split("x"))]
        numbers = generator.random((*shape, 2), dtype=np.float32).view(np.complex64)[..., 0]
        signal = upload(numbers)
        medians["fft_" + name] = median_time(lambda: own["fft"](signal), finish)  # noqa: B023
        assert np.isclose(download(own["fft"](signal).reshape(-1)[:1])[0], numbers.sum(dtype=np.complex128), rtol=1e-4)
    return medians


def with_scipy(side: int) -> Medians:
    fft, spatial = (importlib.import_module("scipy." + name) for name in ["fft", "spatial"])
    own: dict[str, Callable[[Any], Any]] = {
        "transpose": lambda a: np.ascontiguousarray(a.T),
        "median": np.median,
        "fft": lambda a: fft.fftn(a, workers=-1),
    }
    medians = with_peer(side, np.asarray, np.asarray, lambda: None, own)
    points, radius = np.random.default_rng(3).random((POINTS, 3)), (NEIGHBOURS / POINTS / (4 / 3 * math.pi)) ** (1 / 3)
    # This takes seconds, so once is enough.
    start = time.perf_counter()
    counts = spatial.cKDTree(points, balanced_tree=False).query_ball_point(
        points, radius, return_length=True, workers=-1
    )
    medians["neighbours"] = time.perf_counter() - start
    assert counts[0] == (np.linalg.norm(points - points[0], axis=1) <= radius).sum()
    return medians


def with_cupy(wanted: str, side: int) -> Medians:
    if not (cupy := cupy_on(wanted)):
        return {}
    own = {"transpose": lambda a: cupy.ascontiguousarray(a.T), "median": cupy.median, "fft": cupy.fft.fftn}
    return with_peer(side, cupy.asarray, cupy.asnumpy, cupy.cuda.Device().synchronize, own)


def with_pytorch(wanted: str, side: int) -> Medians:
    if not (torch := pytorch_on(wanted)):
        return {}
    own = {"transpose": lambda a: a.T.contiguous(), "median": torch.median, "fft": torch.fft.fftn}
    return with_peer(side, lambda a: torch.from_numpy(a).cuda(), lambda a: a.cpu().numpy(), torch.cuda.synchronize, own)


def compare_with_peers(clhost: Path, device: str, is_gpu: bool) -> None:
    side = 8192 if is_gpu else 4096
    columns = {"clhost": with_clhost(clhost, device, "arrays.lua", f"{side}x{side}", str(POINTS), *FFT_SHAPES)}
    if is_gpu:
        columns |= {"CuPy": with_cupy(device, side), "PyTorch": with_pytorch(device, side)}
        columns["Target on an H100"] = {name: target / 1e3 for name, target in TARGETS.items()}
    else:
        columns["NumPy or SciPy"] = with_scipy(side)
    print(f"\n| {side}² floats, {POINTS} points; ms | {' | '.join(columns)} |\n|{'---|' * (len(columns) + 1)}")
    for name in [*TITLES, *("fft_" + shape for shape in FFT_SHAPES)]:
        cells = [f"{column[name] * 1e3:.4g}" if name in column else "" for column in columns.values()]
        print(f"| {title_of(name)} | {' | '.join(cells)} |", flush=True)


def scale_up(clhost: Path, device: str, is_gpu: bool) -> None:
    before, after = (with_clhost(clhost, device, "arrays.lua", *sizes) for sizes in SCALED[is_gpu])
    small = SCALED[is_gpu][0]
    print(
        f"\n| From {small[0]} floats and {small[1]} points; ms | Before | Ten times as many | Ratio |\n|---|---|---|---|"
    )
    for (name, first), second in zip(before.items(), after.values(), strict=True):
        print(f"| {title_of(name)} | {first * 1e3:.4g} | {second * 1e3:.4g} | {second / first:.1f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clhost", type=Path)
    parser.add_argument("--device", default="", help="as for clhost")
    parser.add_argument("--only", choices=["peers", "scaling"], action="append")
    options = parser.parse_args()
    clhost, parts = options.clhost.resolve(), options.only or ["peers", "scaling"]
    device, kind, driver = describe(clhost, options.device)
    print(f"{device}, {driver}", flush=True)
    if "peers" in parts:
        compare_with_peers(clhost, device, kind == "gpu")
    if "scaling" in parts:
        scale_up(clhost, device, kind == "gpu")


if __name__ == "__main__":
    main()
