"""A host's options, and the Python functions that its script calls."""

import collections
import os
import threading
import traceback
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypedDict

import clhost_command

from . import _native
from ._inputs import plain
from ._outputs import array_over, contents
from ._records import Error

# How many exceptions are remembered, to be the causes of the script's errors.
_MOST_EXCEPTIONS = 16


class Options(TypedDict, total=False):
    """The keyword arguments that set a host up."""

    device: int | str | None
    """An index, "gpu", "cpu" or part of a name. The default is `CLHOST_DEVICE`, else the best."""
    isolated: bool
    """Whether the script runs in a worker process, where its crashes and hangs cannot reach you. True by default."""
    watch: bool
    """Whether a live host reloads when a file that the script uses is saved."""
    poll: float | None
    """Seconds between looks at the watched files, for mounts that send no events."""
    frames: int | None
    """How many frames to run, in place of the script's own number."""
    args: Sequence[str]
    """The script's own arguments."""
    files: Mapping[str, str | bytes]
    """Scripts, kernels and data in memory, which hide those on disk. The main script can be one."""
    functions: Mapping[str, Mapping[str, Callable[..., Any]]]
    """By module and name: what the script calls as `require(module).name(...)`."""
    natives: Mapping[str, Callable[..., Any]]
    """By name: what the script queues as `cl.native(name)(...)`."""
    on_sequence: Callable[[str, int, Any], object] | None
    """In a blocking run, gets the name, index and contents of each frame of every output that is a sequence."""
    check: bool
    """Whether each launch is checked for writes just outside its buffers, and for new NaNs."""
    restrict: str | os.PathLike[str] | None
    """A folder outside which the script reaches no file. This guards against accidents, not attacks."""
    time_limit: float | None
    """The most seconds that the top level, a frame or an action may take."""
    hang_timeout: float | None
    """Seconds for which a live, isolated script's device may finish nothing. The default is 10."""
    device_memory_limit: int | None
    """The most bytes that the script's buffers and images may take."""
    lua_memory_limit: int | None
    """The most bytes that a Lua state may hold."""


def encoded(contents: str | bytes) -> bytes:
    return contents.encode() if isinstance(contents, str) else contents


class Callbacks:
    """The Python functions of one host.

    The native module reaches them only through a weak reference. Otherwise a function that refers to its host, as a
    method of the host's owner does, would make a cycle that the garbage collector cannot see.
    """

    this_thread = threading.local()

    def __init__(self) -> None:
        self._functions: list[Callable[..., Any]] = []
        self._raised: collections.deque[tuple[str, BaseException]] = collections.deque(maxlen=_MOST_EXCEPTIONS)

    def native_options(self, options: Options) -> dict[str, Any]:
        """The options as the native module takes them."""
        take_frame = options.get("on_sequence")
        return {
            "isolated": True,
            **options,
            "worker": clhost_command.path(),
            "files": {name: encoded(it) for name, it in options.get("files", {}).items()},
            "natives": self._kernels(options.get("natives", {})),
            "functions": {module: self._kernels(it) for module, it in options.get("functions", {}).items()},
            "on_sequence": take_frame
            and self.guarded(lambda frame: take_frame(frame.name, frame.sequence_index, contents(frame))),
        }

    def _kernels(self, functions: Mapping[str, Callable[..., Any]]) -> dict[str, Callable[[Any], Any]]:
        if not isinstance(functions, Mapping) or not all(map(callable, functions.values())):
            raise TypeError("expected natives={name: function} and functions={module: {name: function}}")

        def kernel(name: str, function: Callable[..., Any]) -> Callable[[Any], Any]:
            def call(args: list[Any]) -> Any:
                result = function(*(array_over(*arg) if isinstance(arg, tuple) else arg for arg in args))
                return plain(result, f"the result of '{name}'")

            return self.guarded(call)

        return {name: kernel(name, function) for name, function in functions.items()}

    def guarded(self, function: Callable[[Any], Any]) -> Callable[[_native.Output | list[Any]], Any]:
        """What the native module is to call in the place of `function`."""
        owner, index = weakref.ref(self), len(self._functions)
        self._functions.append(function)

        def call(argument: _native.Output | list[Any]) -> Any:
            callbacks = owner()
            if callbacks is None:
                raise RuntimeError("the host is closed")
            Callbacks.this_thread.is_in_callback = True
            try:
                return callbacks._functions[index](argument)
            except BaseException as exception:  # noqa: BLE001
                text = traceback.format_exception_only(exception)[0].strip()
                callbacks._raised.append((text, exception))
                raise RuntimeError(text) from None
            finally:
                Callbacks.this_thread.is_in_callback = False

        return call

    def find_cause(self, error: Error | None) -> None:
        """Makes the exception that an error came from its `__cause__`. Only its text has been through the script."""
        for text, exception in reversed(self._raised.copy()):
            if error and any(text in message for message in _messages(error)):
                error.__cause__ = exception
                return


def _messages(error: BaseException | None) -> Iterator[str]:
    while isinstance(error, Error):
        yield error.message
        error = error.__cause__
