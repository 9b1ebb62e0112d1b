"""A script's inputs: their slots in the panel, and finding which have changed."""

import collections
import json
from typing import Any

import clhost

from . import images, mesh_in
from .params import full_path
from .settings import entry

# How often each object and image has changed. All count as changed when the one under `None` does.
_changes: collections.Counter[tuple[str, str] | None] = collections.Counter()

Source = mesh_in.Evaluated | images.Pixels | clhost.File | None


def _key(block: Any) -> tuple[str, str]:
    return type(block).__name__, block.name_full


def note_change(block: Any = None) -> None:
    """Of an object or an image; or with none, of anything."""
    _changes[block and _key(block)] += 1


def declare(script: Any, schema: clhost.Schema, is_complete: bool) -> None:
    """Gives each input its slot. One that a complete run no longer declares is hidden, and keeps its choice."""
    for name, declared in schema.inputs.items():
        slot = entry(script.inputs, name)
        if (slot.is_declared, slot.is_mesh) != (True, declared.type == "mesh"):
            slot.is_declared, slot.is_mesh = True, declared.type == "mesh"
    for slot in script.inputs:
        if is_complete and slot.is_declared and slot.name not in schema.inputs:
            slot.is_declared = False


def chosen(slot: Any) -> Any:
    """Its object or image, if it has one."""
    return slot.object if slot.is_mesh else slot.image


def file_of(slot: Any) -> clhost.File | None:
    return clhost.File(full_path(slot.file), **json.loads(slot.file_options)) if slot.file else None


def stamps(script: Any) -> dict[str, Any]:
    """For each input that is supplied, a value that changes whenever it may have."""
    found: dict[str, Any] = {}
    for slot in script.inputs:
        if slot.is_declared and (block := chosen(slot)):
            found[slot.name] = _key(block), _changes[_key(block)], _changes[None]
        elif slot.is_declared and slot.file:
            found[slot.name] = file_of(slot)
    return found


def read(script: Any, name: str, depsgraph: Any) -> Source:
    slot = script.inputs.get(name)
    if slot is None or not slot.is_declared:
        return None
    block = chosen(slot)
    if block is None:
        return file_of(slot)
    if any(block in (output.object, output.image) for output in script.outputs):
        raise ValueError(f"'{block.name}' is this script's own output, which would feed itself without end")
    return mesh_in.read(block, depsgraph) if slot.is_mesh else images.read(block)


class Converter:
    """Turns what was read from Blender into what a host takes, on any one thread."""

    def __init__(self) -> None:
        self._checksums: dict[str, Any] = {}
        self.meshes: dict[str, mesh_in.Given] = {}

    def convert(self, sources: dict[str, Source]) -> dict[str, Any]:
        """Leaves out those whose contents are as they were, so that the script does not run again for nothing."""
        inputs: dict[str, Any] = {}
        for name, source in sources.items():
            if isinstance(source, mesh_in.Evaluated):
                self._checksums.pop(name, None)
                earlier = self.meshes.get(name)
                if not (earlier and source.is_same_as(earlier.source)):
                    self.meshes[name] = mesh_in.to_record(source, earlier)
                    inputs[name] = self.meshes[name].record
                continue
            checksum = source.checksum() if isinstance(source, images.Pixels) else source
            if self.meshes.pop(name, None) or checksum != self._checksums.get(name):
                self._checksums[name] = checksum
                inputs[name] = images.to_input(source) if isinstance(source, images.Pixels) else source
        return inputs
