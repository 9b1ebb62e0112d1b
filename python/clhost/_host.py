"""The host, and a run from start to end."""

from __future__ import annotations

import atexit
import math
import os
import sys
import time
import weakref
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from . import _native
from ._inputs import File, Preset, native_input, plain
from ._options import Callbacks, Options, encoded
from ._outputs import Outputs
from ._records import Error, Notice, Schema, State

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack

# Python handles signals only between calls, so no wait in the native module is longer than this, in seconds.
_SLICE = 0.05

_open: weakref.WeakSet[Host] = weakref.WeakSet()
_closing: set[_native.Task] = set()


def _finish(task: _native.Task, on_notice: Callable[[Notice], object] = lambda _: None) -> None:
    is_over = False
    while not is_over:
        notices, is_over = task.wait(_SLICE)
        for notice in notices:
            on_notice(notice)


def _start_closing(native: _native.Host, process: int) -> None:
    # A process that was forked has none of the host's threads.
    if process == os.getpid():
        _closing.difference_update([task for task in _closing.copy() if task.wait(0)[1]])
        _closing.add(native.start_closing())


@atexit.register
def _close_all() -> None:
    """No thread of a host may call Python once the interpreter has begun to go."""
    for host in list(_open):
        host._let_go()
    for task in _closing.copy():
        _finish(task)


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_closing.clear)


def _show(notice: Notice) -> None:
    if notice.kind == "printed":
        print(notice.text, end="")
    elif notice.kind in ("warning", "logged"):
        print(notice.text, file=sys.stderr)


class Host:
    """Runs one script: to its end with `run`, or live with `tick`.

    `options` are those of `Options`, and the rest are as for `update`. Nothing runs until the first `run` or `tick`.
    Close a host when you are done with it, or use it in a `with` block; one that is collected closes itself.
    """

    def __init__(
        self,
        script: str | os.PathLike[str],
        *,
        params: Mapping[str, Any] | None = None,
        inputs: Mapping[str, Any] | None = None,
        preset: str | None = None,
        **options: Unpack[Options],
    ) -> None:
        callbacks = Callbacks()
        self._adopt(Path(script), _native.Host(script, callbacks.native_options(options)), callbacks)
        self.update(params=params, inputs=inputs, preset=preset)

    def _adopt(self, script: Path, native: _native.Host, callbacks: Callbacks) -> None:
        self._script, self._native, self._callbacks = script.absolute(), native, callbacks
        self._let_go = weakref.finalize(self, _start_closing, native, os.getpid())
        _open.add(self)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self, wait: bool = True) -> None:
        """Ends the script. With `wait`, none of your functions is running or will be called once this returns.

        An isolated script ends at once, whatever it is doing. Any other first finishes the kernels that have begun.
        """
        others = _closing.copy()
        self._let_go()
        if wait and not getattr(Callbacks.this_thread, "is_in_callback", False):
            for task in _closing - others:
                _finish(task)

    def update(
        self,
        params: Mapping[str, Any] | None = None,
        inputs: Mapping[str, Any] | None = None,
        *,
        files: Mapping[str, str | bytes | None] | None = None,
        preset: str | None = None,
    ) -> None:
        """Makes changes that the script sees all together; or raises, and makes none. `None` takes a setting back.

        An input is an array, which is copied; a path or a `File`; a dict, for a record or a mesh; or plain data.
        `files` changes those in memory. `preset` is a name or a path, and `params` and `inputs` override it.
        """
        self._native.update(
            None if preset is None else (self._script, preset),
            {name: plain(value, f"param '{name}'") for name, value in (params or {}).items()},
            {name: None if it is None else native_input(it, f"input '{name}'") for name, it in (inputs or {}).items()},
            {name: None if it is None else encoded(it) for name, it in (files or {}).items()},
        )

    def run(self, on_notice: Callable[[Notice], object] | None = None) -> Outputs:
        """Runs the script to its end: the top level, its frames, then the actions that have been asked for.

        Each run starts with no kept state, and with the results of the last one's stages. `on_notice` is called on
        this thread; without it, prints and warnings go to `sys.stdout` and `sys.stderr`. Ctrl-C cancels the run.
        """
        self._see_through(self._native.start_run(False), on_notice or _show)
        return self.outputs

    def describe(self) -> Schema:
        """Runs the top level only to learn the schema. It prints and saves nothing, and missing inputs are blank."""
        self._see_through(self._native.start_run(True), _show)
        schema = self.schema
        assert schema is not None
        return schema

    def _see_through(self, task: _native.Task, on_notice: Callable[[Notice], object]) -> None:
        try:
            _finish(task, on_notice)
        except BaseException:
            # Again and again, since a cancel that comes before the run has begun is for no run.
            while not task.wait(_SLICE / 10)[1]:
                self.cancel()
            raise
        try:
            task.check()
        except Error as error:
            self._callbacks.find_cause(error)
            raise

    def tick(self, dt: float) -> list[Notice]:
        """Call this in each of your frames, with the seconds since the last. It gives what has happened since.

        It never blocks, and a script's failure is a notice and not an exception. The first call makes the host live,
        and each lets the script run one frame, whose outputs are there by a later tick or after `wait`.
        """
        notices = self._native.tick(dt)
        for notice in notices:
            self._callbacks.find_cause(notice.error)
        return notices

    def wait(self, timeout: float | None = None) -> bool:
        """Blocks until a live host has done all that it was asked, and says whether it has within `timeout` seconds.

        Whether it went well is in `state`.
        """
        deadline = math.inf if timeout is None else time.monotonic() + timeout
        while not self._native.wait(min(max(deadline - time.monotonic(), 0), _SLICE)):
            if time.monotonic() >= deadline:
                return False
        return True

    @property
    def outputs(self) -> Outputs:
        """The last finished version of every output. Read it once for several outputs of the same frame."""
        return Outputs(self._native)

    @property
    def schema(self) -> Schema | None:
        """What the script declares, once it has run. After a failed trial, also what that had declared."""
        return self._native.schema()

    @property
    def state(self) -> State:
        """What the host is doing, its error, and the params that you have set."""
        state = self._native.state()
        self._callbacks.find_cause(state.error)
        return state

    def action(self, name: str) -> None:
        """Asks for an action, which runs between frames, or at the end of the next `run`."""
        self._native.action(name)

    def pause(self) -> None:
        """Stops the frames."""
        self._native.send("pause")

    def resume(self) -> None:
        """Lets the frames go on."""
        self._native.send("resume")

    def step(self) -> None:
        """Pauses, and runs one frame."""
        self._native.send("step")

    def reset(self) -> None:
        """Runs a live script again without its kept state, from frame 0."""
        self._native.send("reset")

    def reload(self) -> None:
        """Runs a live script again, as an edit does."""
        self._native.send("reload")

    def cancel(self) -> None:
        """Gives up on what is running, from any thread. A live host goes back to its running version, and pauses."""
        self._native.cancel()

    def set_mouse(
        self, position: tuple[float, float], size: tuple[float, float], *, left: bool = False, right: bool = False
    ) -> None:
        """Sets what the next frames see of the mouse: it is at `position` from the top left of a picture of `size`."""
        self._native.set_mouse(position, (position[0] / size[0], position[1] / size[1]), left, right)

    def set_keys(self, keys: Iterable[str]) -> None:
        """Sets the keys that the next frames see as down."""
        self._native.set_keys(set(keys))

    @property
    def presets(self) -> list[str]:
        """The names of the presets beside the script."""
        return _native.preset_names(self._script)

    def read_preset(self, name: str) -> Preset:
        """A preset's settings. A value stays text unless its param is in the `schema`, which may then refuse it."""
        params, files = _native.read_preset(self._native, self._script, name)
        return Preset(params, {key: File(path, **options) for key, (path, options) in files.items()})

    def write_preset(self, name: str, preset: Preset, *, replace: bool = False) -> Path:
        """Writes a preset beside the script, and gives its path. To overwrite one takes `replace`."""
        params = {key: plain(value, f"param '{key}'") for key, value in preset.params.items()}
        files = {key: (file.path, file.options) for key, file in preset.inputs.items()}
        return _native.write_preset(self._native, self._script, name, params, files, replace)


def run(
    script: str | os.PathLike[str],
    params: Mapping[str, Any] | None = None,
    inputs: Mapping[str, Any] | None = None,
    *,
    preset: str | None = None,
    actions: Iterable[str] = (),
    on_notice: Callable[[Notice], object] | None = None,
    **options: Unpack[Options],
) -> Outputs:
    """Runs a script to its end, then its `actions`, and gives its outputs. The arguments are as for `Host`."""
    with Host(script, params=params, inputs=inputs, preset=preset, **options) as host:
        for action in actions:
            host.action(action)
        return host.run(on_notice)
