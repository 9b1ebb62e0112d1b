"""What each output becomes, and the objects and images that hold them.

Only what this add-on has made is ever written to, and only while it is as the add-on left it.
"""

import collections
import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import bpy
import numpy as np

import clhost

from . import images, inputs, mesh_out
from .mesh_in import Given
from .settings import entry

_POSITION_FIELDS = ("position", "pos", "p", "at")
_LONGEST_TEXT = 200

# Undo takes a stored fingerprint back and leaves an image's pixels, so the recent ones all count as the add-on's work.
_written: collections.deque[str] = collections.deque(maxlen=256)


@dataclass
class Result:
    """One row of the panel's outputs: a mesh, a picture, or else just words."""

    name: str
    # Changes when it has to be written again.
    stamp: Any
    summary: str = ""
    record: dict[str, Any] | None = None
    picture: Any = None
    info: clhost.OutputInfo | None = None
    prepared: mesh_out.Prepared | images.Pixels | None = field(default=None, repr=False)
    problem: str = ""


def _is_mesh(value: Any) -> bool:
    positions = value.get("positions") if isinstance(value, dict) else None
    return isinstance(positions, np.ndarray) and positions.shape[1:] == (3,)


def _holds_arrays(value: Any) -> bool:
    return isinstance(value, np.ndarray) or (isinstance(value, dict) and any(map(_holds_arrays, value.values())))


def _members(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    """A record that is not a mesh counts as an output for each member."""
    if isinstance(value, dict) and _holds_arrays(value) and not _is_mesh(value):
        for key, member in value.items():
            yield from _members(f"{name}/{key}", member)
    else:
        yield name, value


def _dimensions(array: Any, element_type: str | None) -> int:
    """How many axes it has beside its lanes. A record does not say its members' types."""
    is_vector = element_type[-1].isdigit() if element_type else array.ndim > 1 and 2 <= array.shape[-1] <= 4
    return int(array.ndim) - int(is_vector and not array.dtype.names)


def _as_points(array: Any) -> dict[str, Any] | None:
    members = {name: array[name] for name in array.dtype.names} if array.dtype.names else {"position": array}
    positions = members.pop(next((name for name in _POSITION_FIELDS if name in members), ""), None)
    if positions is None or positions.dtype.kind != "f" or positions.shape[1:] not in [(2,), (3,)]:
        return None
    if positions.shape[1] == 2:
        # On the ground, with y downwards as it is seen from above.
        positions = np.insert(positions, 1, 0, axis=1)
    return members | {"positions": positions}


def sort(outputs: clhost.Outputs, given: dict[str, Given]) -> list[Result]:
    """Decides what the outputs become. A row with an element for each vertex of a mesh is an attribute of that."""
    results: dict[str, Result] = {}
    rows, meshes = [], {}
    for output in (name for name in outputs if name not in outputs.stale):
        info = outputs.info(output)
        for name, value in _members(output, outputs[output]):
            result = results[name] = Result(name, (info.version,), info=info)
            if _is_mesh(value):
                result.record = meshes[name] = value
            elif not isinstance(value, np.ndarray):
                result.summary = json.dumps(value, ensure_ascii=False)[:_LONGEST_TEXT]
            elif (dimensions := _dimensions(value, info.type)) == 1:
                rows.append((result, value))
            elif dimensions == 2 and value.size and not value.dtype.names and value.shape[2:] <= (4,):
                result.picture = value
            else:
                result.summary = "Not shown"

    meshes |= {f"{name} with results": it.record for name, it in given.items()}
    for result, row in rows:
        target = next((name for name, record in meshes.items() if len(record["positions"]) == len(row)), None)
        if target and not row.dtype.names and (result.name != "positions" or row.shape[1:] == (3,)):
            mesh = results.setdefault(target, Result(target, (), record=meshes[target]))
            assert mesh.record is not None
            # The input's normals are not those of its new shape.
            kept = {key: it for key, it in mesh.record.items() if (key, result.name) != ("normals", "positions")}
            mesh.record, mesh.stamp = kept | {result.name: row}, (*mesh.stamp, result.name, *result.stamp)
            result.summary = f"On {target}"
        elif points := _as_points(row):
            result.record = points
        else:
            result.summary = f"No mesh has {len(row)} vertices"
    return list(results.values())


def prepare(result: Result, color_space: str, given: dict[str, Given]) -> None:
    """Does all the work that needs no Blender data."""
    try:
        if result.record:
            result.prepared = mesh_out.prepare(result.record, given.values())
        elif result.picture is not None and result.info:
            usual = images.usual_color_space(result.name, result.picture, result.info)
            result.prepared = images.prepare(
                result.picture, result.info, usual if color_space == "auto" else color_space
            )
    except ValueError as error:
        result.problem = str(error)


def is_in_users_hands(script: Any, name: str) -> bool:
    """Whether its object is being edited, sculpted or painted just now."""
    slot = script.outputs.get(name)
    return bool(slot and slot.object and slot.object.mode != "OBJECT")


def write(scene: Any, script: Any, result: Result) -> str | None:
    """Gives the name of what held the last result, if the user has changed that and so keeps it."""
    slot, prepared = entry(script.outputs, result.name), result.prepared
    name = result.name if result.name == script.name else f"{script.name} {result.name}"
    if isinstance(prepared, images.Pixels):
        old, known = slot.image, {slot.fingerprint, *_written}
        is_ours = old is None or (not old.library and (images.is_blank(old) or images.fingerprint(old) in known))
        slot.image = images.write(old if is_ours else None, name, prepared)
        slot.fingerprint = images.fingerprint(slot.image)
        _written.append(slot.fingerprint)
        inputs.note_change(slot.image)
    elif prepared:
        old = slot.object
        is_ours = old is None or (old.type == "MESH" and mesh_out.fingerprint(old) == slot.fingerprint)
        if old is None or not is_ours:
            slot.object = bpy.data.objects.new(name, bpy.data.meshes.new(name))
            if mesh_out.COLORS in prepared.attributes:
                slot.object.data.materials.append(mesh_out.material_for_colors(name))
        if not slot.object.users_collection:
            scene.collection.objects.link(slot.object)
        mesh_out.write(slot.object.data, prepared)
        slot.fingerprint = mesh_out.fingerprint(slot.object)
    else:
        return None
    return None if is_ours else str(old.name)
