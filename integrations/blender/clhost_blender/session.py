"""One running script, which is kept in step with what the scene stores.

Nothing calls in when a setting changes. Each `advance` compares the settings with what the host was last given, so that
a slider, a keyframe, a driver and undo all take the same way. Work that needs no Blender data is on another thread.
"""

import collections
import time
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any

import bpy

import clhost

from . import inputs, params, results
from .settings import entry

# The longest that one `advance` waits for each of the host and the other thread, in seconds.
_PATIENCE = 0.003
_LOG_LINES = 6


def _is_done(job: Future[Any]) -> bool:
    return bool(wait([job], _PATIENCE).done)


def _close_host(start: Future[clhost.Host]) -> None:
    if not start.cancelled() and start.exception() is None:
        start.result().close(wait=False)


def _setup_of(script: Any) -> tuple[str, str | None, float]:
    return params.full_path(script.path), script.device or None, script.hang_timeout


class Session:
    def __init__(self, script: Any) -> None:
        self._setup = path, device, hang_timeout = _setup_of(script)
        self.host: clhost.Host | None = None
        self.state: clhost.State | None = None
        self.schema: clhost.Schema | None = None
        self.progress: float | None = None
        self.log: collections.deque[str] = collections.deque(maxlen=_LOG_LINES)
        # What went wrong outside the script, by what it is about, such as "input 'mask'".
        self.problems: dict[str, str] = {}
        # The outputs as the panel lists them, with words for those that are not meshes or pictures.
        self.summaries: dict[str, str] = {}

        self._thread = ThreadPoolExecutor(1, "clhost")
        self._starting = self._thread.submit(clhost.Host, path, watch=True, device=device, hang_timeout=hang_timeout)
        self._sending: Future[None] | None = None
        self._preparing: Future[list[results.Result]] | None = None
        self._converter = inputs.Converter()
        self._declarations: dict[str, str] = {}
        self._sent_params: dict[str, Any] = {}
        self._sent_inputs: dict[str, Any] = {}
        self._written: dict[str, Any] = {}
        self._choices: dict[str, Any] | None = None
        self._has_news = False
        self._follows_timeline = False
        self._last_tick = time.monotonic()

    def close(self) -> None:
        self._starting.add_done_callback(_close_host)
        self._thread.shutdown(wait=False, cancel_futures=True)

    def is_for(self, script: Any) -> bool:
        """False once the script has another path, say, which the user has not been asked about."""
        return self._setup == _setup_of(script)

    def write_again(self) -> None:
        """After undo, when the scene may have older results, or none."""
        self._written, self._has_news = {}, True

    def advance(self, scene: Any, script: Any, depsgraph: Any = None) -> bool:
        """Does what can be done without waiting. Says whether the scene then has all that the settings ask for.

        A render gives its own `depsgraph`. Frames that do not follow the timeline then stand still.
        """
        if self.host is None:
            if not _is_done(self._starting):
                return False
            self.host = self._starting.result()
        self._declare(script)
        is_sent = self._send(self.host, script, depsgraph)
        # The first trial has to have its inputs, and so has each frame of the timeline.
        if not is_sent and (self.state is None or script.follows_timeline):
            return False
        is_settled = self._run(self.host, scene, script, is_rendering=depsgraph is not None)
        self.state = self.host.state
        self._declare(script)
        is_written = self._write(self.host, scene, script)
        return is_sent and is_settled and is_written and params.wanted(script) == self._sent_params

    def _declare(self, script: Any) -> None:
        if self.schema and self.state:
            is_complete = self.state.error is None and self.state.activity != "trying"
            params.declare(script, self._declarations, is_complete)
            inputs.declare(script, self.schema, is_complete)

    def _send(self, host: clhost.Host, script: Any, depsgraph: Any) -> bool:
        """Says whether the host has all the settings."""
        if self._sending:
            if not _is_done(self._sending):
                return False
            self._sending.result()
            self._sending = None
        values, stamps = params.wanted(script), inputs.stamps(script)
        changed = {name: values.get(name) for name in _differing(values, self._sent_params)}
        sources: dict[str, inputs.Source] = {}
        for name in _differing(stamps, self._sent_inputs):
            self.problems.pop(f"input '{name}'", None)
            try:
                sources[name] = inputs.read(script, name, depsgraph or bpy.context.evaluated_depsgraph_get())
            except (ValueError, RuntimeError) as error:
                self.problems[f"input '{name}'"] = str(error)
        self._sent_params, self._sent_inputs = values, stamps
        if sources:
            self._sending = self._thread.submit(lambda: self._update(host, changed, self._converter.convert(sources)))
        elif changed:
            self._update(host, changed, {})
        return not sources

    def _update(self, host: clhost.Host, values: dict[str, Any], supplied: dict[str, Any]) -> None:
        """A value that is refused does not hold up the others."""
        for name in values:
            self.problems.pop(f"param '{name}'", None)
        try:
            host.update(values, supplied)
        except clhost.Error:
            host.update(inputs=supplied)
            for name, value in values.items():
                try:
                    host.update({name: value})
                except clhost.Error as error:
                    self.problems[f"param '{name}'"] = error.message.removeprefix(f"param '{name}': ")

    def _run(self, host: clhost.Host, scene: Any, script: Any, is_rendering: bool) -> bool:
        """Lets frames run, and says whether the host has done all that it was asked."""
        now = time.monotonic()
        dt, self._last_tick = min(now - self._last_tick, 0.1), now
        if script.follows_timeline != self._follows_timeline:
            self._follows_timeline = script.follows_timeline
            (host.pause if self._follows_timeline else host.resume)()
        if self._follows_timeline:
            return self._follow_timeline(host, scene)
        if is_rendering and self.state and self.state.activity == "running":
            return host.wait(_PATIENCE)
        self._hear(host.tick(dt))
        is_settled = host.wait(_PATIENCE) and host.state.activity != "running"
        if is_settled:
            self._hear(host.tick(dt))
        return is_settled

    def _follow_timeline(self, host: clhost.Host, scene: Any) -> bool:
        """The host is paused except while it catches up, so that an edit does not move it on."""
        dt, deadline = scene.render.fps_base / scene.render.fps, time.monotonic() + 3 * _PATIENCE
        if self.state is None or self.state.paused:
            self._hear(host.tick(dt))
        while host.wait(_PATIENCE):
            state, warmup = host.state, self.schema.warmup if self.schema else 0
            target = max(scene.frame_current - scene.frame_start, 0) + 1 + warmup
            if state.frame > target and state.error is None:
                host.reset()
            elif state.frame < target and state.activity in ("running", "paused"):
                host.resume()
                self._hear(host.tick(dt))
            else:
                host.pause()
                self._hear(host.tick(dt))
                return True
            if time.monotonic() > deadline:
                break
        return False

    def _hear(self, notices: list[clhost.Notice]) -> None:
        for notice in notices:
            if notice.kind in ("printed", "warning"):
                self.log.extend(notice.text.splitlines()[-_LOG_LINES:])
            elif notice.kind == "loading":
                self.log.clear()
                self.progress = None
            elif notice.kind == "progress":
                self.progress = notice.done / notice.total if notice.done < notice.total else None
            elif notice.kind in ("loaded", "failed", "crashed", "published"):
                self._has_news = True
        if self._has_news and self.host and (schema := self.host.schema) and schema != self.schema:
            self.schema, self._declarations = schema, params.declarations(schema)

    def _write(self, host: clhost.Host, scene: Any, script: Any) -> bool:
        """Says whether the scene has the latest outputs."""
        choices = {
            slot.name: slot.color_space if slot.is_shown and not results.is_in_users_hands(script, slot.name) else None
            for slot in script.outputs
        }
        if self._preparing is None and (self._has_news or choices != self._choices):
            self._has_news, self._choices = False, choices
            self._preparing = self._thread.submit(self._prepare, host.outputs, choices, dict(self._written))
        if self._preparing is None or not _is_done(self._preparing):
            return self._preparing is None
        prepared, self._preparing = self._preparing.result(), None
        self.summaries = {result.name: result.summary for result in prepared}
        for result in prepared:
            about = f"output '{result.name}'"
            if result.record or result.picture is not None:
                entry(script.outputs, result.name)
            if result.problem:
                self.problems[about] = result.problem
            elif result.prepared and not results.is_in_users_hands(script, result.name):
                self.problems.pop(about, None)
                self._written[result.name] = result.stamp
                if kept := results.write(scene, script, result):
                    self.log.append(f"You have changed '{kept}', so it stays as it is")
        return not self._has_news and choices == self._choices

    def _prepare(
        self, outputs: clhost.Outputs, choices: dict[str, Any], written: dict[str, Any]
    ) -> list[results.Result]:
        found = results.sort(outputs, self._converter.meshes)
        for result in found:
            color_space = choices.get(result.name, "auto")
            result.stamp = (result.stamp, color_space)
            if color_space and result.stamp != written.get(result.name):
                results.prepare(result, color_space, self._converter.meshes)
        return found


def _differing(new: dict[str, Any], old: dict[str, Any]) -> list[str]:
    return [name for name in new | old if new.get(name) != old.get(name)]
