"""A script's mesh as Blender's. `prepare` needs no Blender data, and `write` needs Blender's thread."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import bpy
import numpy as np

from . import bulk
from .mesh_in import Given, triangle_faces

COLORS, UVS = "Color", "UVMap"
# From 4.5 on, normals can be a plain attribute, which is far quicker to set.
_HAS_FREE_NORMALS = bpy.app.version >= (4, 5)
# Blender keeps these for itself, with a type and a domain of their own.
_BUILT_IN = {"position", "normal", "custom_normal", "sharp_face", "sharp_edge", "uv_seam", "shade_smooth", "crease"}


@dataclass
class Prepared:
    """A mesh in Blender's axes and types. An attribute is its domain and its values."""

    positions: Any
    corner_vertices: Any
    face_starts: Any
    uvs: Any = None
    normals: tuple[str, Any] | None = None
    attributes: dict[str, tuple[str, Any]] = field(default_factory=dict)


def _is_numbers(value: Any, count: int) -> bool:
    if not isinstance(value, np.ndarray) or value.dtype.names or len(value) != count:
        return False
    return value.ndim == 1 or (value.ndim == 2 and 2 <= value.shape[1] <= 4)


def _as_attribute(values: Any) -> Any:
    is_whole = values.ndim == 1 and values.dtype.kind in "iub"
    return np.ascontiguousarray(values, np.int32 if is_whole else np.float32)


def _as_colors(values: Any) -> Any:
    colors = np.ones((len(values), 4), np.float32)
    colors[:, : values.shape[1]] = values
    if values.dtype == np.uint8:
        colors[:, : values.shape[1]] /= 255
        colors[:, :3] = bulk.to_linear(colors[:, :3])
    return colors


def _to_z_up(vectors: Any) -> Any:
    """Undoes `bulk.TO_Y_UP`, a lane at a time, since NumPy is slow across rows as short as three."""
    turned = np.empty((len(vectors), 3), np.float32)
    turned[:, 0], turned[:, 1], turned[:, 2] = vectors[:, 0], vectors[:, 2], vectors[:, 1]
    turned[:, 1] *= -1
    return turned


def _corner_uvs(uvs: Any, corners: Any, given: Given | None) -> Any:
    """UVs that the script has left alone come back as they were, without the rounding of two flips."""
    if given and "uvs" in given.record and np.array_equal(uvs, given.record["uvs"]):
        return given.source.values["CORNER"]["uvs"]
    return np.stack([uvs[:, 0], 1 - uvs[:, 1]], 1).astype(np.float32, copy=False).take(corners, 0)


def _checked_triangles(record: dict[str, Any], count: int) -> Any:
    """Blender would crash on a vertex that is not there."""
    triangles = record.get("triangles", np.empty((0, 3), np.uint32))
    if not isinstance(triangles, np.ndarray) or triangles.shape[1:] != (3,) or triangles.dtype.kind not in "iu":
        raise ValueError("its triangles are not a buffer of uint3")
    # Three lanes lie in the room of four, and NumPy is slow across rows that short.
    columns = [np.ascontiguousarray(triangles[:, corner]) for corner in range(3)]
    for column in columns if len(triangles) else []:
        if column.min() < 0 or column.max() >= count:
            index = np.flatnonzero((column < 0) | (column >= count))[0]
            raise ValueError(f"triangle {index} has the vertex {column[index]}, and there are {count}, from 0")
    return columns


def _has_faces_of(given: Given, positions: Any, columns: list[Any]) -> bool:
    """Whether a result has the triangles of an input, and has not pulled its seams apart."""
    own = given.record.get("triangles")
    if given.is_mirrored or own is None or len(positions) != len(given.record["positions"]):
        return False
    is_same = all(np.array_equal(own[:, corner], column) for corner, column in enumerate(columns))
    return is_same and np.array_equal(positions[len(positions) - len(given.copied) :], positions[given.copied])


def prepare(record: dict[str, Any], inputs: Iterable[Given]) -> Prepared:
    positions = record["positions"]
    count, columns = len(positions), _checked_triangles(record, len(positions))
    given = next((it for it in inputs if _has_faces_of(it, positions, columns)), None)
    if given:
        corners, copied, own_count = given.corner_vertices, given.copied, count - len(given.copied)
        mesh = Prepared(None, given.source.corner_vertices, given.source.face_starts)
        has_faces = isinstance(record.get("faces"), dict)
        faces = np.searchsorted(triangle_faces(given.source), np.arange(len(mesh.face_starts))) if has_faces else None
    else:
        # Blender has no place for a face that has a vertex twice.
        a, b, c = columns
        faces = np.flatnonzero((a != b) & (b != c) & (a != c))
        corners = np.stack([column.take(faces) for column in columns], 1).astype(np.int32).reshape(-1)
        copied, own_count = np.empty(0, np.int32), count
        mesh = Prepared(None, corners, np.arange(0, len(corners), 3, dtype=np.int32))

    def placed(values: Any) -> tuple[str, Any]:
        """On the corners, if it differs between a vertex and its copies."""
        if np.array_equal(values[own_count:], values[copied]):
            return "POINT", values[:own_count]
        return "CORNER", values.take(corners, 0)

    mesh.positions = _to_z_up(positions[:own_count])
    if not np.isfinite(mesh.positions).all():
        np.nan_to_num(mesh.positions, copy=False, posinf=0, neginf=0)
    for name, values in record.items():
        if name in ("positions", "triangles") or not _is_numbers(values, count):
            continue
        if name == "normals" and values.shape[1:] == (3,) and len(corners):
            mesh.normals = placed(_to_z_up(values))
        elif name == "uvs" and values.shape[1:] == (2,) and len(corners):
            mesh.uvs = _corner_uvs(values, corners, given)
        elif name == "colors" and values.shape[1:] in [(3,), (4,)]:
            mesh.attributes[COLORS] = placed(_as_colors(values))
        elif name != "tangents":
            mesh.attributes[name] = placed(_as_attribute(values))
    for name, values in record["faces"].items() if isinstance(record.get("faces"), dict) else ():
        if _is_numbers(values, len(columns[0])):
            mesh.attributes[name] = "FACE", _as_attribute(values[faces])
    return mesh


def _has_faces(mesh: Any, prepared: Prepared) -> bool:
    counts = len(prepared.positions), len(prepared.corner_vertices), len(prepared.face_starts)
    return (
        (len(mesh.vertices), len(mesh.loops), len(mesh.polygons)) == counts
        and np.array_equal(bulk.read_indices(*bulk.corner_vertices(mesh)), prepared.corner_vertices)
        and np.array_equal(bulk.read_indices(mesh.polygons, "loop_start"), prepared.face_starts)
    )


def _set_faces(mesh: Any, prepared: Prepared) -> None:
    mesh.clear_geometry()
    mesh.vertices.add(len(prepared.positions))
    mesh.loops.add(len(prepared.corner_vertices))
    mesh.polygons.add(len(prepared.face_starts))
    bulk.write_indices(*bulk.corner_vertices(mesh), prepared.corner_vertices)
    bulk.write_indices(mesh.polygons, "loop_start", prepared.face_starts)
    if not bulk.HAS_ONLY_ATTRIBUTES:
        sides = np.diff(prepared.face_starts, append=len(prepared.corner_vertices))
        bulk.write_indices(mesh.polygons, "loop_total", sides.astype(np.int32))
    mesh.update(calc_edges=True)


def _set_attribute(mesh: Any, name: str, domain: str, values: Any) -> None:
    kinds = {(): "INT" if values.dtype == np.int32 else "FLOAT", (2,): "FLOAT2", (3,): "FLOAT_VECTOR"}
    kind = kinds.get(values.shape[1:], "FLOAT_COLOR")
    # Some versions keep further names, such as "id", for one type and domain.
    attribute = mesh.attributes.new(name, kind, domain) or mesh.attributes.new(f"_{name}", kind, domain)
    bulk.write(attribute.data, bulk.ATTRIBUTES[kind][0], values)


def _set_normals(mesh: Any, normals: tuple[str, Any] | None) -> None:
    if bpy.app.version >= (4, 1):
        mesh.shade_smooth() if normals else mesh.shade_flat()
    else:
        bulk.write(mesh.polygons, "use_smooth", np.full(len(mesh.polygons), bool(normals)))
        mesh.use_auto_smooth = bool(normals)
    if normals and _HAS_FREE_NORMALS:
        _set_attribute(mesh, "custom_normal", *normals)
    elif normals:
        domain, values = normals
        (mesh.normals_split_custom_set_from_vertices if domain == "POINT" else mesh.normals_split_custom_set)(values)


def write(mesh: Any, prepared: Prepared) -> None:
    """The mesh keeps its materials; and its edges, which are slow to find, if its faces are as they were."""
    if not _has_faces(mesh, prepared):
        _set_faces(mesh, prepared)
    old = [it.name for it in bulk.visible_attributes(mesh) if bulk.HAS_ONLY_ATTRIBUTES or it.name not in _BUILT_IN]
    for name in old:
        mesh.attributes.remove(mesh.attributes[name])
    for name in [layer.name for layer in mesh.uv_layers if layer.name != UVS or prepared.uvs is None]:
        mesh.uv_layers.remove(mesh.uv_layers[name])
    bulk.write(*bulk.positions(mesh), prepared.positions)
    if prepared.uvs is not None:
        bulk.write(*bulk.uvs(mesh, (mesh.uv_layers.get(UVS) or mesh.uv_layers.new(name=UVS)).name), prepared.uvs)
    for name, (domain, values) in prepared.attributes.items():
        is_material_index = domain == "FACE" and values.dtype == np.int32
        is_taken = name in _BUILT_IN or name.startswith(".") or (name == "material_index" and not is_material_index)
        _set_attribute(mesh, "_" * is_taken + name, domain, values)
    if COLORS in mesh.color_attributes:
        mesh.color_attributes.active_color = mesh.color_attributes[COLORS]
    mesh.update()
    _set_normals(mesh, prepared.normals)


def fingerprint(owner: Any) -> str:
    """Changes when the user edits, sculpts, unwraps or paints an object, but not when they give it materials."""
    mesh = owner.data
    attributes = [it for it in bulk.visible_attributes(mesh) if it.data_type in bulk.ATTRIBUTES]
    arrays = [
        np.array([len(mesh.edges), len(owner.vertex_groups), mesh.shape_keys is None]),
        bulk.read(*bulk.positions(mesh), np.float32, 3),
        bulk.read_indices(*bulk.corner_vertices(mesh)),
        *(bulk.read(*bulk.uvs(mesh, layer.name), np.float32, 2) for layer in mesh.uv_layers),
        # Smoothing is a view of the shape, and no work that could be lost.
        *(bulk.read_attribute(it) for it in sorted(attributes, key=lambda it: it.name) if it.name not in _BUILT_IN),
    ]
    return f"{bulk.checksum(arrays):x}"


def material_for_colors(name: str) -> Any:
    material = bpy.data.materials.new(name)
    if bpy.app.version < (5, 0):
        material.use_nodes = True
    tree = material.node_tree
    colors, shader = tree.nodes.new("ShaderNodeVertexColor"), next(n for n in tree.nodes if n.type == "BSDF_PRINCIPLED")
    colors.layer_name, colors.location = COLORS, (-300, 300)
    tree.links.new(colors.outputs["Color"], shader.inputs["Base Color"])
    return material
