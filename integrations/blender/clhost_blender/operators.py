"""The panel's buttons, which are also the add-on's API: `bpy.ops.clhost.*`. Each works on the active script."""

import json
from pathlib import Path
from typing import Any

import bpy
from bpy.props import BoolProperty, EnumProperty, FloatProperty, StringProperty

import clhost

from . import inputs, live, params
from .settings import active_script, entry, path_property


def running_host(context: Any) -> clhost.Host | None:
    session = live.session_of(active_script(context.scene))
    return session.host if session else None


class _Operator(bpy.types.Operator):
    """Reports a refusal as an error, and not as a traceback."""

    def execute(self, context: Any) -> set[str]:
        try:
            self.work(context, active_script(context.scene))
        except (clhost.Error, ValueError) as error:
            self.report({"ERROR"}, str(error))
            return {"CANCELLED"}
        live.redraw()
        return {"FINISHED"}

    def work(self, context: Any, script: Any) -> None:
        raise NotImplementedError


class _OnScript(_Operator):
    @classmethod
    def poll(cls, context: Any) -> bool:
        return active_script(context.scene) is not None


class _OnHost(_Operator):
    @classmethod
    def poll(cls, context: Any) -> bool:
        return running_host(context) is not None

    def work(self, context: Any, script: Any) -> None:
        if host := running_host(context):
            self.work_on(host, script)

    def work_on(self, host: clhost.Host, script: Any) -> None:
        raise NotImplementedError


class Add(_Operator):
    """Choose a Lua script, and run it. It has all your rights on this computer"""

    bl_idname, bl_label, bl_options = "clhost.add", "Add Script", {"UNDO"}
    filepath: path_property()
    filter_glob: StringProperty(default="*.lua", options={"HIDDEN"})

    def invoke(self, context: Any, event: Any) -> set[str]:
        context.window_manager.fileselect_add(self)
        return {"RUNNING_MODAL"}

    def work(self, context: Any, script: Any) -> None:
        path, settings = Path(params.full_path(self.filepath)), context.scene.clhost
        if not path.is_file():
            raise ValueError(f"there is no script {path}")
        names = [path.stem, *(f"{path.stem} {number}" for number in range(2, len(settings.scripts) + 2))]
        script = entry(settings.scripts, next(name for name in names if name not in settings.scripts))
        # One that is in the .blend's folder moves with it.
        is_near = bpy.data.filepath and path.is_relative_to(Path(bpy.data.filepath).parent)
        script.path, settings.active = bpy.path.relpath(str(path)) if is_near else str(path), len(settings.scripts) - 1
        live.start(context.scene, script)


class Remove(_OnScript):
    """Stop the script, and forget its settings. Its meshes and images stay"""

    bl_idname, bl_label, bl_options = "clhost.remove", "Remove Script", {"UNDO"}

    def work(self, context: Any, script: Any) -> None:
        settings = context.scene.clhost
        live.stop(script.session)
        settings.scripts.remove(settings.active)
        settings.active = min(settings.active, len(settings.scripts) - 1)


class Run(_OnScript):
    """Run the script, and again at every save. It has all your rights on this computer, so you have to trust it"""

    bl_idname, bl_label, bl_options = "clhost.run", "Run", {"UNDO"}

    def work(self, context: Any, script: Any) -> None:
        live.start(context.scene, script)


class Stop(_OnScript):
    """End the script, whatever it is doing. Its meshes and images stay"""

    bl_idname, bl_label = "clhost.stop", "Stop"

    def work(self, context: Any, script: Any) -> None:
        live.stop(script.session)


class Send(_OnHost):
    bl_idname, bl_label = "clhost.send", "Steer"
    COMMANDS = (
        ("pause", "Pause", "Stop the frames"),
        ("resume", "Resume", "Let the frames go on"),
        ("step", "Step", "Pause, and run one frame"),
        ("reset", "Reset", "Run the script again without its kept state"),
        ("reload", "Reload", "Read the inputs, and run the script again"),
    )
    command: EnumProperty(items=COMMANDS)

    @classmethod
    def description(cls, context: Any, properties: Any) -> str:
        return next(words for command, _, words in cls.COMMANDS if command == properties.command)

    def work_on(self, host: clhost.Host, script: Any) -> None:
        if self.command == "reload":
            inputs.note_change()
        getattr(host, self.command)()


class Action(_OnHost):
    """Run one of the script's actions"""

    bl_idname, bl_label = "clhost.action", "Action"
    action: StringProperty()

    def work_on(self, host: clhost.Host, script: Any) -> None:
        host.action(self.action)


class Revert(_OnScript):
    """Follow the script's default again"""

    bl_idname, bl_label, bl_options = "clhost.revert", "Revert", {"UNDO"}
    param: StringProperty()

    def work(self, context: Any, script: Any) -> None:
        if self.param not in script.params:
            raise ValueError(f"the script has no param '{self.param}'")
        params.revert(script.params[self.param])


class ApplyPreset(_OnHost):
    """Take the preset's params and files. The params that it does not have go back to their defaults"""

    bl_idname, bl_label, bl_options = "clhost.apply_preset", "Apply Preset", {"UNDO"}
    preset: StringProperty()

    def work_on(self, host: clhost.Host, script: Any) -> None:
        preset = host.read_preset(self.preset)
        if unknown := [name for name in preset.inputs if name not in script.inputs]:
            raise ValueError(f"the preset '{self.preset}' is for a script with the input '{unknown[0]}'")
        # The host checks the values, and raises before anything is stored.
        host.update(preset.params)
        for param in script.params:
            if param.name in preset.params:
                params.set_value(param, preset.params[param.name])
            else:
                params.revert(param)
        host.update({name: None for name in preset.params.keys() - params.wanted(script).keys()})
        for name, file in preset.inputs.items():
            slot = script.inputs[name]
            slot.object, slot.image, slot.file, slot.file_options = None, None, str(file.path), json.dumps(file.options)


class SavePreset(_OnHost):
    """Write the params and the input files into the folder `presets` beside the script"""

    bl_idname, bl_label = "clhost.save_preset", "Save Preset"
    preset: StringProperty(name="Name", default="preset")
    replace: BoolProperty(name="Replace one of that name", options={"SKIP_SAVE"})

    def invoke(self, context: Any, event: Any) -> Any:
        return context.window_manager.invoke_props_dialog(self)

    def work_on(self, host: clhost.Host, script: Any) -> None:
        files = {
            slot.name: inputs.file_of(slot) for slot in script.inputs if slot.is_declared and not inputs.chosen(slot)
        }
        preset = clhost.Preset(params.wanted(script), {name: file for name, file in files.items() if file})
        self.report({"INFO"}, f"Saved {host.write_preset(self.preset, preset, replace=self.replace)}")


class ShowError(_OnHost):
    """Open the file at that line, in a text editor"""

    bl_idname, bl_label = "clhost.show_error", "Show Error"

    def work_on(self, host: clhost.Host, script: Any) -> None:
        error = host.state.error
        if not (error and error.location and error.location.path):
            raise ValueError("there is no error with a place in a file")
        path = str(error.location.path)
        text = next((it for it in bpy.data.texts if params.full_path(it.filepath) == path), None)
        text = text or bpy.data.texts.load(path)
        text.cursor_set(error.location.line - 1)
        if not bpy.app.background:
            space = _editor("TEXT_EDITOR")
            space.text, space.top = text, max(error.location.line - 10, 0)


class ShowImage(_OnScript):
    """Open it in an image editor"""

    bl_idname, bl_label = "clhost.show_image", "Show Image"
    output: StringProperty()

    def work(self, context: Any, script: Any) -> None:
        _editor("IMAGE_EDITOR").image = script.outputs[self.output].image


def _editor(kind: str) -> Any:
    """One that is open, or else a new window."""
    windows = bpy.context.window_manager.windows
    area = next((area for window in windows for area in window.screen.areas if area.type == kind), None)
    if area is None:
        bpy.ops.wm.window_new()
        area = windows[-1].screen.areas[0]
        area.type = kind
    return area.spaces.active


class Wait(_Operator):
    """Block until the scene has the results of all its running scripts. For Python, where no timer runs"""

    bl_idname, bl_label, bl_options = "clhost.wait", "Wait for Results", {"INTERNAL"}
    timeout: FloatProperty(default=600, min=0)

    def work(self, context: Any, script: Any) -> None:
        if not live.settle(context.scene, self.timeout):
            raise ValueError(f"the scripts are still at work after {self.timeout:g} seconds")
        for each in context.scene.clhost.scripts:
            if errors := live.errors_of(each):
                raise ValueError(f"{each.name}: {errors[0]}")


CLASSES = (Add, Remove, Run, Stop, Send, Action, Revert, ApplyPreset, SavePreset, ShowError, ShowImage, Wait)
