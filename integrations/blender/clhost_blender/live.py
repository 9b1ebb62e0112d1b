"""The running scripts, and the timer and handlers that drive them.

Sessions exist only here, and only `start` makes one. So nothing that a .blend holds can make a script run.
"""

import time
import traceback
import uuid
from typing import Any

import bpy
from bpy.app.handlers import persistent

import clhost

from . import inputs
from .session import Session
from .settings import FORMAT

# Seconds between calls of the timer.
_BUSY_INTERVAL, _IDLE_INTERVAL = 1 / 120, 1 / 20
# The most seconds that one frame of a render waits for the scripts.
_RENDER_PATIENCE = 600

_sessions: dict[str, Session] = {}
# Why a session ended by itself.
_failures: dict[str, str] = {}
_is_rendering = False
_last_drawn: list[Any] = []


def session_of(script: Any) -> Session | None:
    return _sessions.get(script.session) if script else None


def errors_of(script: Any) -> list[str]:
    session = session_of(script)
    if session is None:
        return [_failures[script.session]] if script.session in _failures else []
    own = [str(session.state.error)] if session.state and session.state.error else []
    return own + [f"{about}: {problem}" for about, problem in session.problems.copy().items()]


def start(scene: Any, script: Any) -> None:
    if scene.clhost.format > FORMAT:
        raise ValueError(f"the scene's settings are in format {scene.clhost.format}, from a newer clhost")
    stop(script.session)
    scene.clhost.format, script.session = FORMAT, uuid.uuid4().hex
    _sessions[script.session] = Session(script)
    if not bpy.app.timers.is_registered(_on_timer):
        bpy.app.timers.register(_on_timer)


def stop(key: str) -> None:
    _failures.pop(key, None)
    if session := _sessions.pop(key, None):
        session.close()


def advance(scene: Any, depsgraph: Any = None) -> bool:
    """Says whether the scene has all the results that its settings ask for. Other scenes' scripts wait meanwhile."""
    stored = {script.session for each in bpy.data.scenes for script in each.clhost.scripts}
    for key in _sessions.keys() - stored:
        stop(key)
    is_settled = True
    for script in scene.clhost.scripts:
        session = session_of(script)
        if session and not session.is_for(script):
            stop(script.session)
        elif session:
            try:
                is_settled &= session.advance(scene, script, depsgraph)
            except Exception as error:  # noqa: BLE001
                # An exception would end the timer, and so every other script.
                if not isinstance(error, clhost.Error):
                    traceback.print_exc()
                stop(script.session)
                _failures[script.session] = str(error)
    return is_settled


def settle(scene: Any, timeout: float, depsgraph: Any = None) -> bool:
    """Blocks until the scene has its results, for a render or for `blender --background`, where no timer runs."""
    deadline, calm = time.monotonic() + timeout, 0
    # Twice in a row, since one script's output may be another's input.
    while calm < 2 and time.monotonic() < deadline:
        if depsgraph is None:
            bpy.context.view_layer.update()
        calm = calm + 1 if advance(scene, depsgraph) else 0
    return calm == 2


def _on_timer() -> float | None:
    is_settled = _is_rendering or advance(bpy.context.scene)
    shown = [
        (it.state and _look(it.state), it.progress, *it.log, *it.problems.copy().items()) for it in _sessions.values()
    ]
    if not is_settled or shown != _last_drawn:
        _last_drawn[:] = shown
        redraw()
    return None if not _sessions else _IDLE_INTERVAL if is_settled else _BUSY_INTERVAL


def _look(state: clhost.State) -> tuple[Any, ...]:
    return state.activity, state.detail, str(state.error), state.frame


def redraw() -> None:
    for area in (area for window in bpy.context.window_manager.windows for area in window.screen.areas):
        for region in area.regions:
            if (area.type, region.type) in [("VIEW_3D", "UI"), ("IMAGE_EDITOR", "WINDOW")]:
                region.tag_redraw()


@persistent
def _note_changes(scene: Any, depsgraph: Any) -> None:
    for update in depsgraph.updates if _sessions else ():
        is_reshaped = isinstance(update.id, bpy.types.Object) and (
            update.is_updated_geometry or update.is_updated_transform
        )
        if is_reshaped or isinstance(update.id, bpy.types.Image):
            inputs.note_change(update.id.original)


@persistent
def _on_frame(scene: Any, depsgraph: Any) -> None:
    _note_changes(scene, depsgraph)
    # Unless the interface is locked, it draws from the same data on another thread.
    if _sessions and _is_rendering and (bpy.app.background or scene.render.use_lock_interface):
        settle(scene, _RENDER_PATIENCE, depsgraph)


@persistent
def _on_render_start(*_: Any) -> None:
    global _is_rendering
    _is_rendering = True


@persistent
def _on_render_end(*_: Any) -> None:
    global _is_rendering
    _is_rendering = False


@persistent
def _on_undo(*_: Any) -> None:
    inputs.note_change()
    for session in _sessions.values():
        session.write_again()


@persistent
def _pack_images(*_: Any) -> None:
    """Blender saves no pixels of an image that has no file, unless it is packed."""
    for script in (script for scene in bpy.data.scenes for script in scene.clhost.scripts):
        for image in filter(None, (slot.image for slot in script.outputs)):
            if image.is_dirty:
                image.pack()


@persistent
def _stop_all(*_: Any) -> None:
    for key in [*_sessions, *_failures]:
        stop(key)


_HANDLERS = {
    "depsgraph_update_post": _note_changes,
    "frame_change_post": _on_frame,
    "render_init": _on_render_start,
    "render_complete": _on_render_end,
    "render_cancel": _on_render_end,
    "undo_post": _on_undo,
    "redo_post": _on_undo,
    "save_pre": _pack_images,
    "load_pre": _stop_all,
}


def register() -> None:
    for event, handler in _HANDLERS.items():
        getattr(bpy.app.handlers, event).append(handler)


def unregister() -> None:
    _stop_all()
    if bpy.app.timers.is_registered(_on_timer):
        bpy.app.timers.unregister(_on_timer)
    for event, handler in _HANDLERS.items():
        getattr(bpy.app.handlers, event).remove(handler)
