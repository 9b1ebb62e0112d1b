"""Times an idle tick from Python, and a million-vertex mesh through the Blender add-on beside Blender's own calls.

`make bench-tools` runs it where the wheel and `bpy` are installed.
"""

import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import bpy
import numpy as np

import clhost

sys.path.append(str(Path(__file__).resolve().parents[1] / "integrations/blender"))
import clhost_blender
from clhost_blender import bulk, live

SIDE, REPEATS, TICKS = 1000, 5, 20_000


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def idle_tick(script: Path) -> None:
    script.write_text("cl.output('n', 1)")
    with clhost.Host(script, watch=True) as host:
        host.tick(0)
        host.wait()
        times = []
        for _ in range(TICKS):
            times.append(1e6 * seconds(lambda: host.tick(1 / 60)))
            time.sleep(1e-4)
    print(f"An idle tick: {statistics.median(times):.1f} µs, and {np.percentile(times, 99):.1f} at the 99th percentile")


def blenders_own(source: Any) -> tuple[float, float]:
    """The seconds in `foreach_get` and `foreach_set` alone, and with the rest that it takes to make a valid copy."""
    started, mesh, copy = time.perf_counter(), source.to_mesh(), bpy.data.meshes.new("copy")
    spent = 0.0

    def timed(call: Callable[..., Any], *arguments: Any) -> Any:
        nonlocal spent
        before, result = time.perf_counter(), call(*arguments)
        spent += time.perf_counter() - before
        return result

    mesh.calc_loop_triangles()
    timed(bulk.read_indices, mesh.loop_triangles, "loops", 3)
    positions = timed(bulk.read, *bulk.positions(mesh), np.float32, 3)
    corners = timed(bulk.read_indices, *bulk.corner_vertices(mesh))
    starts = timed(bulk.read_indices, mesh.polygons, "loop_start")
    uvs = timed(bulk.read, *bulk.uvs(mesh, "UVMap"), np.float32, 2)
    normals = timed(bulk.read, mesh.vertex_normals, "vector", np.float32, 3)
    copy.vertices.add(len(positions))
    copy.loops.add(len(corners))
    copy.polygons.add(len(starts))
    timed(bulk.write, *bulk.positions(copy), positions)
    timed(bulk.write_indices, *bulk.corner_vertices(copy), corners)
    timed(bulk.write_indices, copy.polygons, "loop_start", starts)
    timed(bulk.write, *bulk.uvs(copy, copy.uv_layers.new().name), uvs)
    timed(bulk.write, copy.attributes.new("custom_normal", "FLOAT_VECTOR", "POINT").data, "vector", normals)
    copy.update(calc_edges=True)
    whole = time.perf_counter() - started
    source.to_mesh_clear()
    bpy.data.meshes.remove(copy)
    return spent, whole


def mesh_round_trip(script: Path) -> None:
    script.write_text("cl.output('back', cl.input('mesh', { type = 'mesh' }))")
    bpy.ops.wm.read_homefile(use_empty=True)
    clhost_blender.register()
    bpy.ops.mesh.primitive_grid_add(x_subdivisions=SIDE - 1, y_subdivisions=SIDE - 1)
    grid, scene = bpy.context.object, bpy.context.scene
    grid.data.shade_smooth()
    bpy.ops.clhost.add(filepath=str(script))
    stored = scene.clhost.scripts[0]
    live.settle(scene, 60)
    stored.inputs["mesh"].object = grid
    bpy.ops.clhost.wait()

    def round_trip(is_new: bool) -> tuple[float, float]:
        """The seconds until the result is there, and those of them on Blender's own thread."""
        if is_new:
            bpy.data.objects.remove(stored.outputs["back"].object)
        grid.location.z += 1
        bpy.context.view_layer.update()
        started, own = time.perf_counter(), time.thread_time()
        while not live.advance(scene):
            pass
        spent = time.perf_counter() - started, time.thread_time() - own
        back = stored.outputs["back"].object.data
        assert len(back.vertices) == SIDE**2 and back.vertices[-1].co.z == grid.location.z
        return spent

    rows = [(*blenders_own(grid), *round_trip(False), *round_trip(True)) for _ in range(REPEATS)]
    calls, copy, again, again_own, new, new_own = np.median(rows, axis=0) * 1000
    print(f"Blender's foreach_get and foreach_set: {calls:.0f} ms; its whole copy: {copy:.0f} ms")
    for what, total, own in [("into the same faces", again, again_own), ("into a new mesh", new, new_own)]:
        print(f"Through a script, {what}: {total:.0f} ms, of which {own:.0f} on Blender's thread")
    clhost_blender.unregister()


if __name__ == "__main__":
    print(next(device.name for device in clhost.devices() if device.is_default))
    with tempfile.TemporaryDirectory() as folder:
        idle_tick(Path(folder, "idle.lua"))
        mesh_round_trip(Path(folder, "echo.lua"))
