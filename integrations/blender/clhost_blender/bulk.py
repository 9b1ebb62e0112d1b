"""Whole arrays to and from Blender, by the quickest way that each of its versions has."""

import zlib
from collections.abc import Iterable
from typing import Any

import bpy
import numpy as np

# For each type of attribute: the property of its elements, their dtype, and their lanes.
ATTRIBUTES: dict[str, tuple[str, type, int]] = {
    "FLOAT": ("value", np.float32, 1),
    "INT": ("value", np.int32, 1),
    "INT8": ("value", np.int32, 1),
    "BOOLEAN": ("value", np.bool_, 1),
    "FLOAT2": ("vector", np.float32, 2),
    "FLOAT_VECTOR": ("vector", np.float32, 3),
    "FLOAT_COLOR": ("color", np.float32, 4),
    "BYTE_COLOR": ("color", np.float32, 4),
}
# Before 3.6, positions, corners and UVs were not all attributes.
HAS_ONLY_ATTRIBUTES = bpy.app.version >= (3, 6)
# Takes Blender's axes to those of scripts and of glTF, where y is up.
TO_Y_UP = np.array([[1, 0, 0], [0, 0, 1], [0, -1, 0]], np.float32)


def read(elements: Any, name: str, dtype: type, lanes: int = 1) -> Any:
    values: Any = np.empty(len(elements) * lanes, dtype)
    elements.foreach_get(name, values)
    return values.reshape(-1, lanes) if lanes > 1 else values


def write(elements: Any, name: str, values: Any) -> None:
    elements.foreach_set(name, values.reshape(-1))


def read_indices(elements: Any, name: str, lanes: int = 1) -> Any:
    return read(elements, name, _index_dtype(name), lanes).view(np.int32)


def write_indices(elements: Any, name: str, values: Any) -> None:
    write(elements, name, values.view(_index_dtype(name)))


def _index_dtype(name: str) -> type:
    """Only an attribute's are signed. With the wrong sign Blender converts them one by one, 100 times as slowly."""
    return np.int32 if name == "value" else np.uint32


def read_attribute(attribute: Any) -> Any:
    return read(attribute.data, *ATTRIBUTES[attribute.data_type])


def positions(mesh: Any) -> tuple[Any, str]:
    """The elements and the property, for `read` and `write`."""
    is_attribute = HAS_ONLY_ATTRIBUTES and "position" in mesh.attributes
    return (mesh.attributes["position"].data, "vector") if is_attribute else (mesh.vertices, "co")


def corner_vertices(mesh: Any) -> tuple[Any, str]:
    is_attribute = HAS_ONLY_ATTRIBUTES and ".corner_vert" in mesh.attributes
    return (mesh.attributes[".corner_vert"].data, "value") if is_attribute else (mesh.loops, "vertex_index")


def uvs(mesh: Any, name: str) -> tuple[Any, str]:
    return (mesh.attributes[name].data, "vector") if HAS_ONLY_ATTRIBUTES else (mesh.uv_layers[name].data, "uv")


def visible_attributes(mesh: Any) -> list[Any]:
    """Those that the user sees in the spreadsheet, less the positions and the UVs."""
    hidden = {"position", *mesh.uv_layers.keys()}
    return [it for it in mesh.attributes if not it.name.startswith(".") and it.name not in hidden]


def checksum(arrays: Iterable[Any]) -> int:
    total = 0
    for array in arrays:
        total = zlib.crc32(np.ascontiguousarray(array).data, total + len(array))
    return total


def to_linear(colors: Any) -> Any:
    return np.where(colors <= 0.04045, colors / 12.92, ((np.maximum(colors, 0) + 0.055) / 1.055) ** 2.4)


def to_srgb(colors: Any) -> Any:
    return np.where(colors <= 0.0031308, colors * 12.92, 1.055 * np.maximum(colors, 0) ** (1 / 2.4) - 0.055)
