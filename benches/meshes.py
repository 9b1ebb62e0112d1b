"""Times the mesh routines and loaders beside trimesh, Embree and scikit-image, and prints the medians as Markdown.

The peers run on the CPU, and one that is not installed is left out. Every result is checked.
"""

import argparse
import importlib
import importlib.util
import os
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from arrays import with_clhost
from library import Medians, median_time
from run import describe

AROUND, ACROSS = 1024, 512
# In milliseconds, on an H100. The rays' is for 2^24 of them at 1,100 million a second.
TARGETS = {"build": 10, "rays": 15.25, "distance_field": 100, "surface": 3}


def optional(name: str) -> Any:
    return importlib.import_module(name) if importlib.util.find_spec(name.split(".")[0]) else None


def tube_radius(u: Any, v: Any) -> Any:
    return 0.35 + 0.15 * np.sin(24 * u) * np.sin(12 * v)


def torus() -> tuple[Any, Any]:
    column, row = np.divmod(np.arange(AROUND * ACROSS), ACROSS)
    u, v = 2 * np.pi * column / AROUND, 2 * np.pi * row / ACROSS
    out = 1 + tube_radius(u, v) * np.cos(v)
    positions = np.stack([out * np.cos(u), out * np.sin(u), tube_radius(u, v) * np.sin(v)], 1)
    a, b, c, d = ((column + i) % AROUND * ACROSS + (row + j) % ACROSS for i, j in [(0, 0), (1, 0), (1, 1), (0, 1)])
    return positions.astype(np.float32), np.stack([a, b, c, a, c, d], 1).reshape(-1, 3).astype(np.int32)


def write_inputs(folder: Path, count: int) -> None:
    shape, generator = importlib.import_module("trimesh").Trimesh(*torus(), process=False), np.random.default_rng(1)
    for kind in ["obj", "glb"]:
        shape.export(folder / f"torus.{kind}")
    np.save(folder / "origins.npy", (generator.uniform(-1, 1, (count, 3)) * [1.5, 1.5, 0.5]).astype(np.float32))
    directions = generator.standard_normal((count, 3), dtype=np.float32)
    np.save(folder / "directions.npy", directions / np.linalg.norm(directions, axis=1, keepdims=True))


def check_results(folder: Path) -> None:
    """By the torus's and the gyroid's own formulas."""
    assert abs(np.isfinite(np.load(folder / "distances.npy")).mean() - 0.574) < 0.003
    with np.load(folder / "field.npz") as saved:
        field, (low, high) = saved["field"], saved["bounds"]
    z, y, x = (low[::-1] + (np.indices(field.shape).reshape(3, -1).T + 0.5) / field.shape * (high - low)[::-1]).T
    out = np.hypot(x, y) - 1
    radial = np.hypot(out, z) - tube_radius(np.arctan2(y, x), np.arctan2(z, out))
    assert ((field.ravel() < 0) == (radial < 0))[np.abs(radial) > 0.002].all()
    assert (np.abs(field.ravel()) < np.abs(radial) + 0.002).all()
    with np.load(folder / "surface.npz") as saved:
        angles = saved["positions"] * (8 * np.pi / 256)
        assert np.abs((np.sin(angles) * np.cos(np.roll(angles, -1, 1))).sum(1)).max() < 0.005
        assert 2.4e6 < len(saved["triangles"]) < 2.6e6


def with_embree(folder: Path) -> Medians:
    """Embree builds on every core. Each call traces on one, so the rays are shared among threads."""
    scenes, meshes = optional("embreex.rtcore_scene"), optional("embreex.mesh_construction")
    if not scenes:
        return {}
    origins, directions = (np.load(folder / f"{name}.npy") for name in ["origins", "directions"])
    (positions, triangles), cores = torus(), os.cpu_count() or 1

    def build() -> Any:
        scene = scenes.EmbreeScene(robust=True)
        meshes.TriangleMesh(scene, positions, triangles)
        scene.run(origins[:1], directions[:1])
        return scene

    def trace() -> Any:
        with ThreadPoolExecutor(cores) as pool:
            shares = (np.array_split(rays, cores) for rays in (origins, directions))
            return np.concatenate(list(pool.map(lambda *rays: scene.run(*rays, query="DISTANCE"), *shares)))

    scene, ours = build(), np.load(folder / "distances.npy")
    assert (np.abs(np.minimum(trace(), 9) - np.minimum(ours, 9)) < 1e-4).mean() > 0.9999
    return {"build": median_time(build, lambda: None), "rays": median_time(trace, lambda: None)}


def with_peers(folder: Path) -> dict[str, tuple[str, float]]:
    trimesh, measure = importlib.import_module("trimesh"), optional("skimage.measure")
    found = {name: ("Embree", seconds) for name, seconds in with_embree(folder).items()}
    for kind in ["obj", "glb"]:
        path = folder / f"torus.{kind}"
        seconds = median_time(lambda: trimesh.load(path, force="mesh", process=False), lambda: None)  # noqa: B023
        found["load_" + kind] = ("trimesh", seconds)
    if measure:
        gyroid = np.load(folder / "gyroid.npy")
        found["surface"] = ("scikit-image", median_time(lambda: measure.marching_cubes(gyroid, 0), lambda: None))
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clhost", type=Path)
    parser.add_argument("--device", default="", help="as for clhost")
    options = parser.parse_args()
    device, kind, driver = describe(options.clhost.resolve(), options.device)
    rays, side = (1 << 24, 128) if kind == "gpu" else (1 << 21, 64)
    with tempfile.TemporaryDirectory() as name:
        write_inputs(Path(name), rays)
        own = with_clhost(options.clhost.resolve(), device, "meshes.lua", name, str(rays), str(side))
        check_results(Path(name))
        peers = with_peers(Path(name))
    print(f"{device}, {driver}\n\n| ms | clhost | Peer, on the CPU | Target on an H100 |\n|---|---|---|---|")
    for row, title in {
        "build": "Building the torus's hierarchy",
        "rays": f"{rays} random rays; {rays / own['rays'] / 1e6:.4g} million a second",
        "distance_field": f"Its signed distance at {side}³",
        "surface": "The surface of a 256³ gyroid",
        "load_glb": "Loading the torus as GLB",
        "load_obj": "Loading it as OBJ",
    }.items():
        peer = f"{peers[row][0]} {peers[row][1] * 1e3:.4g}" if row in peers else ""
        print(f"| {title} | {own[row] * 1e3:.4g} | {peer} | {TARGETS.get(row, '') if kind == 'gpu' else ''} |")


if __name__ == "__main__":
    main()
