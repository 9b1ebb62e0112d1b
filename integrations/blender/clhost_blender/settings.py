"""What a scene stores: its scripts, with their params, inputs and outputs."""

import functools
import json
from typing import Any

import bpy
from bpy.props import (
    BoolProperty,
    CollectionProperty,
    EnumProperty,
    FloatProperty,
    IntProperty,
    PointerProperty,
    StringProperty,
)

FORMAT = 1
GEOMETRY = {"MESH", "CURVE", "SURFACE", "FONT", "META"}
# From 4.5 on, Blender warns of a path that starts with // unless its property allows that.
PATH_OPTIONS = {"PATH_SUPPORTS_BLEND_RELATIVE"} if bpy.app.version >= (4, 5) else set()


def path_property(**options: Any) -> Any:
    return StringProperty(subtype="FILE_PATH", options=PATH_OPTIONS, **options)


@functools.cache
def _choice_items(declaration: str) -> list[tuple[str, str, str]]:
    """Remembered for good, because Blender does not keep the strings alive."""
    declared = json.loads(declaration or "{}")
    return [(json.dumps(choice), str(choice), declared["help"] or "") for choice in declared.get("choices", [])]


def _get_choice(param: Any) -> int:
    identifiers = [item[0] for item in _choice_items(param.declaration)]
    return identifiers.index(param.text) if param.text in identifiers else -1


def _set_choice(param: Any, index: int) -> None:
    param.text = _choice_items(param.declaration)[index][0]


class Param(bpy.types.PropertyGroup):
    """Numbers, vectors and colours are the custom property "value", which can have bounds and a tooltip of its own."""

    declaration: StringProperty(description="What the script last said of it, as JSON")
    place: IntProperty(description="Its place among the script's params, or -1 if the script no longer has it")
    flag: BoolProperty(name="Value")
    text: StringProperty(name="Value")
    path: path_property(name="File")
    # Stored in `text` by its value, which outlasts a change in the order of the choices.
    choice: EnumProperty(
        name="Choice", items=lambda self, _: _choice_items(self.declaration), get=_get_choice, set=_set_choice
    )


def _can_be_input(slot: Any, candidate: Any) -> bool:
    return candidate.type in GEOMETRY


class Input(bpy.types.PropertyGroup):
    is_declared: BoolProperty()
    is_mesh: BoolProperty()
    object: PointerProperty(
        type=bpy.types.Object, poll=_can_be_input, name="Object", description="As it is evaluated, in world space"
    )
    image: PointerProperty(type=bpy.types.Image, name="Image")
    file: path_property(name="File", description="Used when no object or image is chosen")
    file_options: StringProperty(default="{}", description="A preset's options for reading the file, as JSON")


class Output(bpy.types.PropertyGroup):
    is_shown: BoolProperty(name="Update", default=True, description="Whether Blender gets this output")
    color_space: EnumProperty(
        name="Color Space",
        items=[
            ("auto", "Auto", "As the script says; or else sRGB for colors, and data for the rest"),
            ("srgb", "sRGB", "Colors as a PNG file has them"),
            ("linear", "Linear", "Colors as an EXR file has them"),
            ("data", "Data", "Not colors: heights, normals or masks"),
        ],
    )
    object: PointerProperty(type=bpy.types.Object)
    image: PointerProperty(type=bpy.types.Image)
    fingerprint: StringProperty(description="Of what was last written, to tell whether the user has changed it since")


class Script(bpy.types.PropertyGroup):
    path: path_property(name="Script")
    session: StringProperty(description="Names the session that runs it. No session outlasts its file being open")
    device: StringProperty(name="Device", description="gpu, cpu, an index or part of a name. Empty for the best")
    hang_timeout: FloatProperty(
        name="Hang Timeout",
        default=10,
        min=1,
        description="After an edit, the seconds that one kernel may take before the last good version comes back",
    )
    follows_timeline: BoolProperty(
        name="Follow Timeline",
        description="Run one of the script's frames for each of the scene's, and start again on going back",
    )
    params: CollectionProperty(type=Param)
    inputs: CollectionProperty(type=Input)
    outputs: CollectionProperty(type=Output)


class SceneSettings(bpy.types.PropertyGroup):
    format: IntProperty(description="The version of these settings")
    scripts: CollectionProperty(type=Script)
    active: IntProperty(name="Active Script")


def active_script(scene: Any) -> Any:
    settings = scene.clhost
    return settings.scripts[settings.active] if 0 <= settings.active < len(settings.scripts) else None


def entry(collection: Any, name: str) -> Any:
    """The item of this name, which is added if there is none."""
    found = collection.get(name)
    if found is None:
        found = collection.add()
        found.name = name
    return found


CLASSES = (Param, Input, Output, Script, SceneSettings)
