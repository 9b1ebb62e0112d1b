"""An object as a mesh for a script. `read` needs Blender's thread, and `to_record` does not."""

from dataclasses import dataclass, field
from typing import Any

import bpy
import numpy as np

from . import bulk

# The members of a mesh whose meaning is fixed.
_USUAL = {"positions", "triangles", "normals", "uvs", "tangents", "colors", "faces", "part_names"}
# The normals already say what these do.
_SHADING = {"custom_normal", "sharp_face", "normal"}


@dataclass
class Evaluated:
    """An object's mesh as Blender has it."""

    matrix: Any
    corner_vertices: Any
    face_starts: Any
    triangle_corners: Any
    # By Blender's domain, and by the member's name.
    values: dict[str, dict[str, Any]] = field(default_factory=lambda: {"POINT": {}, "CORNER": {}, "FACE": {}})

    def has_corners_of(self, other: "Evaluated") -> bool:
        """Whether its seams are the other's, as they are when an object has only moved or been sculpted."""
        return (
            len(self.values["POINT"]["positions"]) == len(other.values["POINT"]["positions"])
            and _is_same(self.corner_vertices, other.corner_vertices)
            and self._has_values_of(other, "CORNER")
        )

    def is_same_as(self, other: "Evaluated") -> bool:
        return (
            _is_same(self.matrix, other.matrix)
            and all(self._has_values_of(other, domain) for domain in ("POINT", "FACE"))
            and _is_same(self.face_starts, other.face_starts)
            and self.has_corners_of(other)
        )

    def _has_values_of(self, other: "Evaluated", domain: str) -> bool:
        own, others = self.values[domain], other.values[domain]
        return own.keys() == others.keys() and all(_is_same(it, others[name]) for name, it in own.items())


@dataclass
class Given:
    """A mesh as a script gets it, with what it takes to give a result the object's own faces again."""

    record: dict[str, Any]
    source: Evaluated
    # For each of Blender's corners, the script's vertex.
    corner_vertices: Any
    # For each of the script's vertices after Blender's own, the one that it is a copy of.
    copied: Any
    # For each of the script's vertices, a corner that has its values.
    examples: Any
    is_mirrored: bool


def read(candidate: Any, depsgraph: Any) -> Evaluated:
    evaluated = candidate.evaluated_get(depsgraph)
    mesh = evaluated.to_mesh()
    if mesh is None:
        raise ValueError(f"the object '{candidate.name}' has no mesh")
    try:
        return _read_mesh(mesh, np.array(evaluated.matrix_world))
    finally:
        evaluated.to_mesh_clear()


def _read_mesh(mesh: Any, matrix: Any) -> Evaluated:
    mesh.calc_loop_triangles()
    found = Evaluated(
        matrix,
        bulk.read_indices(*bulk.corner_vertices(mesh)),
        bulk.read_indices(mesh.polygons, "loop_start"),
        bulk.read_indices(mesh.loop_triangles, "loops", 3),
    )
    found.values["POINT"]["positions"] = bulk.read(*bulk.positions(mesh), np.float32, 3)
    if len(mesh.polygons):
        domain, normals = _read_normals(mesh)
        found.values[domain]["normals"] = normals
        for layer in mesh.uv_layers:
            name = "uvs" if layer.active_render else _own_name(layer.name)
            found.values["CORNER"][name] = bulk.read(*bulk.uvs(mesh, layer.name), np.float32, 2)
    colors = mesh.color_attributes.active_color or next(iter(mesh.color_attributes), None)
    for it in bulk.visible_attributes(mesh):
        if it.domain in found.values and it.data_type in bulk.ATTRIBUTES and it.name not in _SHADING and len(it.data):
            name = "colors" if colors and it.name == colors.name else _own_name(it.name)
            found.values[it.domain][name] = bulk.read_attribute(it)
    return found


def _read_normals(mesh: Any) -> tuple[str, Any]:
    if bpy.app.version < (4, 1):
        mesh.calc_normals_split()
        return "CORNER", bulk.read(mesh.loops, "normal", np.float32, 3)
    if mesh.normals_domain == "POINT":
        return "POINT", bulk.read(mesh.vertex_normals, "vector", np.float32, 3)
    return "CORNER", bulk.read(mesh.corner_normals, "vector", np.float32, 3)


def _own_name(name: str) -> str:
    return "_" * (name in _USUAL) + name.replace("/", "_")


def _words(values: Any) -> Any:
    """Each element's bits, as a row of as few integers as may be. Unlike NaNs, equal bits compare equal."""
    rows = values.reshape(len(values), -1)
    return rows.view(next(f"u{size}" for size in (8, 4, 1) if rows.shape[1] * rows.itemsize % size == 0))


def _is_same(a: Any, b: Any) -> bool:
    is_alike = (a.dtype, a.shape) == (b.dtype, b.shape)
    return is_alike and (a.size == 0 or np.array_equal(_words(a.reshape(1, -1)), _words(b.reshape(1, -1))))


def split(corner_vertices: Any, count: int, corner_values: list[Any]) -> tuple[Any, Any, Any]:
    """Gives a vertex a copy for each further set of values that its corners have, as where islands of UVs meet.

    Returns each corner's vertex, the vertex that each copy is of, and for every vertex a corner that has its values.
    """
    if not corner_values:
        return corner_vertices, np.empty(0, np.int32), np.empty(0, np.int32)
    words = [_words(values) for values in corner_values]

    def differ(corners: Any, others: Any) -> Any:
        return np.logical_or.reduce([(it[corners] != it.take(others, 0)).any(1) for it in words])

    # Each round, one of a vertex's remaining corners is chosen, and takes with it all that have its values.
    chosen = np.zeros(count, np.int32)
    chosen[corner_vertices] = np.arange(len(corner_vertices), dtype=np.int32)
    examples, copy_of = [chosen.copy()], np.empty(count, np.int32)
    left = np.flatnonzero(differ(slice(None), chosen.take(corner_vertices)))
    result, total = corner_vertices.copy(), count
    while len(left):
        vertices = corner_vertices[left]
        chosen[vertices] = left
        examples.append(left[chosen[vertices] == left])
        copy_of[corner_vertices[examples[-1]]] = np.arange(total, total + len(examples[-1]))
        total += len(examples[-1])
        result[left] = copy_of[vertices]
        left = left[differ(left, chosen[vertices])]
    corners = np.concatenate(examples)
    return result, corner_vertices[corners[count:]], corners


def triangle_faces(source: Evaluated) -> Any:
    """For each triangle, the face that it is a part of."""
    sides = np.diff(source.face_starts, append=len(source.corner_vertices))
    return np.repeat(np.arange(len(sides)), sides - 2)


def to_record(source: Evaluated, earlier: Given | None = None) -> Given:
    """`earlier` is what the input was before. Its seams and its triangles are used again if they still hold."""
    points, corners, faces = (source.values[domain] for domain in ("POINT", "CORNER", "FACE"))
    earlier = earlier if earlier and source.has_corners_of(earlier.source) else None
    corner_vertices, copied, examples = (
        (earlier.corner_vertices, earlier.copied, earlier.examples)
        if earlier
        else split(source.corner_vertices, len(points["positions"]), list(corners.values()))
    )
    record = {name: np.concatenate([it, it[copied]]) if len(copied) else it for name, it in points.items()}
    record |= {name: it.take(examples, 0) for name, it in corners.items()}

    matrix = bulk.TO_Y_UP @ source.matrix[:3]
    linear, is_mirrored = matrix[:, :3], bool(np.linalg.det(matrix[:, :3]) < 0)
    record["positions"] = record["positions"] @ linear.T.astype(np.float32)
    # A lane at a time, since NumPy is slow across rows as short as three.
    for lane, offset in zip(record["positions"].T, matrix[:, 3], strict=True):
        lane += float(offset)
    if "normals" in record:
        normals = record["normals"] @ np.linalg.pinv(linear).astype(np.float32)
        x, y, z = normals.T
        lengths = np.maximum(np.sqrt(x * x + y * y + z * z), 1e-30)
        for lane in x, y, z:
            lane /= lengths
        record["normals"] = normals
    if "uvs" in record:
        record["uvs"][:, 1] = 1 - record["uvs"][:, 1]
    if (
        earlier
        and earlier.is_mirrored == is_mirrored
        and "triangles" in earlier.record
        and _is_same(source.triangle_corners, earlier.source.triangle_corners)
    ):
        record["triangles"] = earlier.record["triangles"]
    elif len(source.triangle_corners):
        triangles = corner_vertices.take(source.triangle_corners).view(np.uint32)
        record["triangles"] = triangles[:, ::-1] if is_mirrored else triangles
    if faces:
        of_triangles = triangle_faces(source)
        record["faces"] = {name: it.take(of_triangles, 0) for name, it in faces.items()}
    return Given(record, source, corner_vertices, copied, examples, is_mirrored)
