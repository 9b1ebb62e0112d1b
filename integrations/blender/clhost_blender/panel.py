"""The clhost tab of the 3D viewport's sidebar."""

import json
import textwrap
from typing import Any

import bpy

from . import inputs, live, params
from .operators import running_host
from .session import Session
from .settings import active_script

_ACTIVITIES = {
    "running": "Frame {frame}",
    "paused": "Paused at frame {frame}",
    "stopped": "Up to date",
    "trying": "Working…",
    "busy": "Running {detail}…",
    "stalled": "Waiting for {detail}",
    "halted": "Waiting for a change",
}
_MOST_LINES = 12
# About how many pixels a letter takes, and the panel's margins, at a scale of 1.
_LETTER, _MARGINS = 6.6, 70


def _title(name: str) -> str:
    words = name.replace("_", " ")
    return words[:1].upper() + words[1:]


def _status(session: Session) -> str:
    state = session.state
    if state is None:
        return "Starting…"
    if state.error and state.activity == "stopped":
        return "Last good result"
    words = _ACTIVITIES[state.activity].format(frame=state.frame, detail=state.detail or "Lua")
    return f"{words} {session.progress:.0%}" if session.progress else words


def _paragraph(layout: Any, context: Any, text: str) -> None:
    """A label holds one line."""
    width = max(int((context.region.width / context.preferences.system.ui_scale - _MARGINS) / _LETTER), 10)
    column = layout.column(align=True)
    column.scale_y = 0.8
    lines = [part for whole in text.splitlines() for part in textwrap.wrap(whole, width)]
    for line in lines[:_MOST_LINES]:
        column.label(text=line, translate=False)


def _labelled(layout: Any, name: str, is_in_use: bool = True) -> Any:
    """A row for a control, to the right of its name."""
    halves = layout.split(factor=0.36, align=True)
    halves.alert = not is_in_use
    halves.label(text=_title(name), translate=False)
    return halves.row(align=True)


class _Panel(bpy.types.Panel):
    bl_space_type, bl_region_type, bl_category = "VIEW_3D", "UI", "clhost"


class Main(_Panel):
    bl_idname, bl_label = "CLHOST_PT_main", "Scripts"

    def draw(self, context: Any) -> None:
        layout, settings, script = self.layout, context.scene.clhost, active_script(context.scene)
        if not settings.scripts:
            layout.operator("clhost.add", icon="FILEBROWSER")
            return
        row = layout.row()
        row.template_list("UI_UL_list", "clhost", settings, "scripts", settings, "active", rows=2)
        buttons = row.column(align=True)
        buttons.operator("clhost.add", text="", icon="ADD")
        buttons.operator("clhost.remove", text="", icon="REMOVE")
        if session := live.session_of(script):
            self.draw_running(context, script, session)
        elif script:
            layout.prop(script, "path", text="")
            _labelled(layout, "device").prop(script, "device", text="")
            layout.prop(script, "hang_timeout")
            layout.operator("clhost.run", icon="PLAY")
        self.draw_errors(context, script)

    def draw_running(self, context: Any, script: Any, session: Session) -> None:
        state, has_frames = session.state, session.schema and session.schema.has_frames
        row = self.layout.row(align=True)
        row.label(text=_status(session), translate=False)
        buttons = {"reset": "REW", "reload": "FILE_REFRESH"} if has_frames else {"reload": "FILE_REFRESH"}
        if state and has_frames and not script.follows_timeline:
            buttons = (
                {"resume": "PLAY", "step": "FRAME_NEXT"} | buttons if state.paused else {"pause": "PAUSE"} | buttons
            )
        for command, icon in buttons.items():
            row.operator("clhost.send", text="", icon=icon).command = command
        row.operator("clhost.stop", text="", icon="X")
        if has_frames:
            self.layout.prop(script, "follows_timeline")
        if script.follows_timeline:
            self.layout.prop(context.scene.render, "use_lock_interface", text="Update During Renders")
        for action in session.schema.actions if session.schema else ():
            self.layout.operator("clhost.action", text=_title(action), translate=False).action = action
        if session.log:
            _paragraph(self.layout.box(), context, "\n".join(session.log))

    def draw_errors(self, context: Any, script: Any) -> None:
        session = live.session_of(script)
        error = session.state.error if session and session.state else None
        for report in live.errors_of(script) if script else ():
            box = self.layout.box()
            heading = box.row()
            heading.alert = True
            if error and error.location and report == str(error):
                place = f"{error.file}, line {error.line}"
                heading.operator("clhost.show_error", text=place, icon="ERROR", translate=False)
                messages = [it.message for it in error.diagnostics if it.severity == "error"] or [error.message]
                _paragraph(box, context, "\n".join([messages[0], (error.location.text or "").strip()]))
            else:
                heading.label(text="Error", icon="ERROR")
                _paragraph(box, context, "\n".join(filter(None, (it.lstrip(" |=") for it in report.splitlines()))))


class _Part(_Panel):
    """One that is shown when the script has something for it."""

    bl_parent_id = Main.bl_idname

    @classmethod
    def poll(cls, context: Any) -> bool:
        script = active_script(context.scene)
        return bool(script and cls.rows(script))

    @classmethod
    def rows(cls, script: Any) -> list[Any]:
        raise NotImplementedError


class Presets(bpy.types.Menu):
    bl_idname, bl_label = "CLHOST_MT_presets", "Presets"

    def draw(self, context: Any) -> None:
        host = running_host(context)
        for name in host.presets if host else ():
            self.layout.operator("clhost.apply_preset", text=name, translate=False).preset = name
        self.layout.operator_context = "INVOKE_DEFAULT"
        self.layout.operator("clhost.save_preset", text="Save Preset…", icon="ADD")


class Params(_Part):
    bl_idname, bl_label = "CLHOST_PT_params", "Params"

    @classmethod
    def rows(cls, script: Any) -> list[Any]:
        return sorted((param for param in script.params if param.place >= 0), key=lambda param: param.place)

    def draw_header_preset(self, context: Any) -> None:
        self.layout.menu(Presets.bl_idname, text="", icon="PRESET")

    def draw(self, context: Any) -> None:
        script = active_script(context.scene)
        session = live.session_of(script)
        unused = session.state.unused_params if session and session.state and session.state.error else ()
        column = self.layout.column()
        for param in self.rows(script):
            declared, row = json.loads(param.declaration), _labelled(column, param.name, param.name not in unused)
            is_bounded = declared["min"] is not None and declared["max"] is not None
            row.prop(param, params.control(declared), text="", slider=is_bounded)
            if params.is_set(param):
                row.operator("clhost.revert", text="", icon="LOOP_BACK").param = param.name


class Inputs(_Part):
    bl_idname, bl_label = "CLHOST_PT_inputs", "Inputs"

    @classmethod
    def rows(cls, script: Any) -> list[Any]:
        return [slot for slot in script.inputs if slot.is_declared]

    def draw(self, context: Any) -> None:
        for slot in self.rows(active_script(context.scene)):
            column = _labelled(self.layout, slot.name).column(align=True)
            if slot.is_mesh:
                column.prop(slot, "object", text="")
            else:
                column.template_ID(slot, "image", open="image.open")
            if not inputs.chosen(slot):
                column.prop(slot, "file", text="")


class Outputs(_Part):
    bl_idname, bl_label = "CLHOST_PT_outputs", "Outputs"

    @classmethod
    def rows(cls, script: Any) -> list[Any]:
        session = live.session_of(script)
        return list(session.summaries.items()) if session else []

    def draw(self, context: Any) -> None:
        script, column = active_script(context.scene), self.layout.column()
        for name, summary in self.rows(script):
            row, slot = _labelled(column, name), script.outputs.get(name)
            if summary or slot is None:
                row.label(text=summary, translate=False)
                continue
            if slot.image:
                row.operator("clhost.show_image", text="", icon="IMAGE_DATA").output = name
                row.prop(slot, "color_space", text="")
            else:
                row.label(text=slot.object.name if slot.object else "", icon="MESH_DATA", translate=False)
            row.prop(slot, "is_shown", text="", icon="HIDE_OFF" if slot.is_shown else "HIDE_ON", emboss=False)


CLASSES = (Main, Presets, Params, Inputs, Outputs)
