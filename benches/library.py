"""Times the standard library beside PyOpenCL and, on NVIDIA, PyTorch and CuPy, and prints the medians as Markdown.

It needs only the binary, this folder and a Python that has PyOpenCL and Mako. Every result is checked.
"""

import argparse
import importlib
import statistics
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from run import HERE, describe, output

ROWS = [
    ("copy", "Device copy"),
    ("sum", "`sum`, value back on the host"),
    ("map", '`map("x*2 + y*z")`'),
    ("scan", "`scan`, uints"),
    ("scan_floats", "`scan`, floats"),
    ("sort", "`sort`, keys"),
    ("sort_pairs", "`sort`, keys and values"),
    ("map_new", "`map` with a branch, `sqrt` and `sin`, without `into`"),
    ("scan_new", "`scan`, uints, without `into`"),
    ("small_map", "That `map` on 256 elements"),
    ("small_sum", "`sum` of 256 elements"),
    ("small_zeros", "A zeroed buffer of 256 elements"),
    ("read_bytes", "`read_bytes`, to ordinary memory"),
    ("upload", "Upload from ordinary memory"),
    ("compact", "`compact`, keeping half"),
    ("histogram", "`histogram`, 256 bins"),
    ("uniform", "`random.uniform`"),
    ("perlin", "`noise.perlin`, a quarter as many"),
    ("blur", "`filter.blur`, sigma 2, a quarter as many"),
    ("distance", "`filter.distance_field` to blobs, a quarter as many"),
    ("distance_sparse", "The same, to one element in a thousand"),
]

Medians = dict[str, float]


def median_time(body: Callable[[], object], finish: Callable[[], object], calls: int = 1) -> float:
    """As library.lua measures, but slow calls are repeated less."""
    times: list[float] = []
    body()
    while len(times) < 3 or (len(times) < 21 and sum(times) * calls < 0.5):
        finish()
        start = time.perf_counter()
        for _ in range(calls):
            body()
        finish()
        times.append((time.perf_counter() - start) / calls)
    return statistics.median(times)


def with_clhost(clhost: Path, device: str, count: int, *mode: str) -> Medians:
    samples: dict[str, list[float]] = defaultdict(list)
    command = [str(clhost), str(HERE / "library.lua"), "--device", device, "--", str(count), *mode]
    for line in output(command).splitlines():
        name, seconds = line.split()
        samples[name].append(float(seconds))
    return {name: statistics.median(times) for name, times in samples.items()}


def with_pyopencl(wanted: str, count: int) -> Medians:
    # Its array and algorithm modules are only partly typed.
    cl, arrays, algorithm, elementwise, scans, tools = (
        importlib.import_module("pyopencl" + name)
        for name in ["", ".array", ".algorithm", ".elementwise", ".scan", ".tools"]
    )
    device = next(each for platform in cl.get_platforms() for each in platform.get_devices() if wanted in each.name)
    context = cl.Context([device])
    queue = cl.CommandQueue(context)
    pool = tools.MemoryPool(tools.ImmediateAllocator(queue))
    generator = np.random.default_rng(1)
    floats = generator.random((3, count), dtype=np.float32)
    words = generator.integers(0, 1 << 32, count, dtype=np.uint32)
    x, y, z, keys = (arrays.to_device(queue, host, allocator=pool) for host in [*floats, words])
    mapped, scanned, uploaded = arrays.empty_like(x), arrays.empty_like(keys), arrays.empty_like(keys)
    fused = elementwise.ElementwiseKernel(
        context, "float *r, float *x, float *y, float *z", "r[i] = x[i] * 2 + y[i] * z[i]"
    )
    scan = scans.InclusiveScanKernel(context, np.uint32, "a + b", neutral="0")
    sort = algorithm.RadixSort(context, "unsigned int *keys", key_expr="keys[i]", sort_arg_names=["keys"])
    calls: dict[str, Callable[[], Any]] = {
        "sum": lambda: arrays.sum(x).get(),
        "map": lambda: fused(mapped, x, y, z),
        "scan": lambda: scan(keys, scanned, allocator=pool),
        "sort": lambda: sort(keys, key_bits=32, allocator=pool)[0][0],
        "upload": lambda: uploaded.set(words),
    }
    medians = {name: median_time(call, queue.finish) for name, call in calls.items()}
    assert np.isclose(calls["sum"](), floats[0].sum(dtype=np.float64), rtol=1e-4)
    assert np.allclose(mapped.get(), floats[0] * 2 + floats[1] * floats[2])
    assert np.array_equal(scanned.get(), words.cumsum(dtype=np.uint32))
    assert np.array_equal(calls["sort"]().get(), np.sort(words)) and np.array_equal(uploaded.get(), words)
    return medians


def pytorch_on(wanted: str) -> Any:
    """The module, or None unless it is installed and runs on that device."""
    try:
        torch = importlib.import_module("torch")
    except ImportError:
        return None
    return torch if torch.cuda.is_available() and torch.cuda.get_device_name() == wanted else None


def cupy_on(wanted: str) -> Any:
    """The module, or None unless it is installed and runs on that device."""
    try:
        cupy = importlib.import_module("cupy")
    except ImportError:
        return None
    return cupy if cupy.is_available() and cupy.cuda.runtime.getDeviceProperties(0)["name"].decode() == wanted else None


def with_pytorch(wanted: str, count: int) -> Medians:
    if not (torch := pytorch_on(wanted)):
        return {}
    x, y, z = (torch.rand(count, device="cuda") for _ in range(3))
    keys = torch.randint(-(1 << 31), (1 << 31) - 1, (count,), dtype=torch.int32, device="cuda")
    host, words = keys.cpu(), torch.empty_like(keys)
    calls: dict[str, Callable[[], Any]] = {
        "copy": lambda: words.copy_(keys),
        "sum": lambda: x.sum().item(),
        "scan_new": lambda: torch.cumsum(keys, 0, dtype=torch.int32),
        "map": lambda: torch.addcmul(x * 2, y, z),
        "scan": lambda: torch.cumsum(keys, 0, dtype=torch.int32),
        "scan_floats": lambda: torch.cumsum(x, 0),
        "sort_pairs": lambda: torch.sort(keys, stable=True),
        "upload": lambda: words.copy_(host),
    }
    medians = {name: median_time(call, torch.cuda.synchronize) for name, call in calls.items()}
    total = x.double().sum().item()
    assert np.isclose(calls["sum"](), total) and np.isclose(calls["scan_floats"]()[-1].item(), total, rtol=1e-3)
    assert torch.allclose(calls["map"](), x * 2 + y * z) and torch.equal(words, keys)
    assert torch.equal(calls["scan"]().diff(), keys[1:])
    ordered, indices = calls["sort_pairs"]()
    assert (ordered[1:] >= ordered[:-1]).all() and torch.equal(keys[indices], ordered)
    return medians


def with_cupy(wanted: str, count: int) -> Medians:
    if not (cupy := cupy_on(wanted)):
        return {}
    ndimage = importlib.import_module("cupyx.scipy.ndimage")
    x, y, z = (cupy.random.random(count, dtype=np.float32) for _ in range(3))
    few = [each[:256].copy() for each in (x, y, z)]
    choose = cupy.ElementwiseKernel("T x, T y, T z", "T r", "r = x > 0.5f ? sqrt(x*x + y*y) : sin(z)*2 + y")
    side = int(count**0.5) // 2
    background = x[: side * side].reshape(side, side) >= 1e-3
    calls: dict[str, Callable[[], Any]] = {
        "map_new": lambda: choose(x, y, z),
        "read_bytes": x.get,
        "distance_sparse": lambda: ndimage.distance_transform_edt(background, float64_distances=False),
    }
    small_calls: dict[str, Callable[[], Any]] = {
        "small_map": lambda: choose(*few),
        "small_sum": lambda: few[0].sum().item(),
        "small_zeros": lambda: cupy.zeros(256, np.float32),
    }
    finish = cupy.cuda.Device().synchronize
    medians = {name: median_time(call, finish) for name, call in calls.items()}
    medians |= {name: median_time(call, finish, 1000) for name, call in small_calls.items()}
    assert cupy.allclose(calls["map_new"](), cupy.where(x > 0.5, cupy.hypot(x, y), cupy.sin(z) * 2 + y))
    assert cupy.array_equal(calls["distance_sparse"]() > 0, background)
    assert np.isclose(small_calls["small_sum"](), calls["read_bytes"]()[:256].sum())
    assert cupy.array_equal(small_calls["small_map"](), calls["map_new"]()[:256])
    assert not small_calls["small_zeros"]().any()
    return medians


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clhost", type=Path)
    parser.add_argument("--device", default="", help="as for clhost")
    parser.add_argument("--only", choices=["peers", "scaling"], action="append")
    options = parser.parse_args()
    clhost, parts = options.clhost.resolve(), options.only or ["peers", "scaling"]
    device, kind, driver = describe(clhost, options.device)
    count = 1 << (26 if kind == "gpu" else 22)
    print(f"{device}, {driver}", flush=True)

    if "peers" in parts:
        columns = [with_clhost(clhost, device, count)]
        columns += [peer(device, count) for peer in (with_pyopencl, with_pytorch, with_cupy)]
        print(f"\n| {count} elements, ms | clhost | PyOpenCL | PyTorch | CuPy |\n|---|---|---|---|---|")
        for name, title in ROWS:
            cells = [f"{column[name] * 1e3:.3g}" if name in column else "" for column in columns]
            if name == "upload":
                rates = [f" ({4e-9 * count / column[name]:.3g} GB/s)" if name in column else "" for column in columns]
                cells = [cell + rate for cell, rate in zip(cells, rates, strict=True)]
            print(f"| {title} | {' | '.join(cells)} |", flush=True)

    if "scaling" in parts:
        # Both sizes must be past the caches.
        small = 1 << (25 if kind == "gpu" else 23)
        before, after = (with_clhost(clhost, device, size, "core") for size in [small, 10 * small])
        print(f"\n| ms | {small} elements | Ten times as many | Ratio |\n|---|---|---|---|")
        for name, title in ROWS:
            if name in before:
                ratio = after[name] / before[name]
                print(f"| {title} | {before[name] * 1e3:.3g} | {after[name] * 1e3:.4g} | {ratio:.1f} |")


if __name__ == "__main__":
    main()
