"""What a host tells its client. The native module makes these, with keyword arguments."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal


@dataclass(frozen=True, kw_only=True)
class Location:
    """A place in a Lua or OpenCL C file."""

    file: str
    """The file's name, relative to the main script's folder if it lies in it."""
    line: int
    """From 1."""
    column: int | None
    """The byte in the line, from 1."""
    path: Path | None
    """The full path, for source that came from disk."""
    text: str | None
    """The line as it read when it ran."""


@dataclass(frozen=True, kw_only=True)
class Diagnostic:
    """One complaint of the OpenCL C compiler."""

    severity: Literal["error", "warning", "note"]
    message: str
    location: Location | None


ErrorKind = Literal["failed", "usage", "cancelled", "device_lost", "exit", "limit", "crashed"]


class Error(Exception):
    """A failure of a script, or a refusal of its host.

    As text it is the whole report, with the source line. Its `__cause__` is the exception of the Python function that
    failed, or else the inner error, if there is one.
    """

    __module__ = "clhost"

    def __init__(
        self,
        message: str,
        *,
        kind: ErrorKind = "failed",
        code: int | None = None,
        report: str | None = None,
        location: Location | None = None,
        diagnostics: Sequence[Diagnostic] = (),
    ) -> None:
        super().__init__(message)
        self.message = message
        """What went wrong, without the place."""
        self.kind = kind
        """Whose doing it is. "usage" is the caller's; "crashed" is the end of an isolated script's process."""
        self.code = code
        """The OpenCL error code."""
        self.location = location
        """Where an editor should go."""
        self.diagnostics = diagnostics
        """All that the compiler said, if a build failed."""
        self._report = report.strip().removeprefix("error: ") if report else message

    @property
    def file(self) -> str | None:
        """The name of the file in `location`."""
        return self.location.file if self.location else None

    @property
    def line(self) -> int | None:
        """The line in `location`."""
        return self.location.line if self.location else None

    def __str__(self) -> str:
        return self._report


@dataclass(frozen=True, kw_only=True)
class Notice:
    """Something that has happened in a host. Later versions may have more kinds.

    | `kind`                    | It has                                                                 |
    |---------------------------|------------------------------------------------------------------------|
    | printed, warning, logged  | `text`: from `print`; for the user; or a line of the worker's stderr   |
    | progress                  | `done`, `total`, and its label as `text`                               |
    | loading, loaded           | When loaded, the `names` of what changed, and the `seconds` it took    |
    | failed, halted, crashed   | `error`: of a version on trial; of the running one; or of the worker   |
    | published                 | The `names` of the outputs that have new versions                      |
    | acted                     | The action's name as `text`, and whether it `succeeded`                |
    | stalled                   | The `seconds` for which the device has finished nothing                |
    | diagnostics               | `diagnostics`: the warnings about a program that built                 |
    | paused, resumed, cancelled| Nothing more                                                           |
    """

    kind: str
    text: str = ""
    error: Error | None = None
    names: Sequence[str] = ()
    done: float = 0.0
    total: float = 0.0
    seconds: float = 0.0
    succeeded: bool = True
    diagnostics: Sequence[Diagnostic] = ()


@dataclass(frozen=True, kw_only=True)
class Param:
    """A param as the script declared it."""

    name: str
    kind: Literal["integer", "float", "boolean", "string", "vector", "color", "path"]
    default: Any
    value: Any
    """What the script has now."""
    min: float | None
    max: float | None
    step: float | None
    choices: Sequence[Any]
    """The only values allowed, if there are any."""
    help: str | None
    live: bool
    """Whether a change reaches the next frame, in place of running the script again."""


@dataclass(frozen=True, kw_only=True)
class InputInfo:
    """An input as the script declared it."""

    name: str
    type: str | None
    """What it is converted to, such as "float4" or "mesh"."""
    required: bool


@dataclass(frozen=True, kw_only=True)
class Schema:
    """What a script declares, in its own order."""

    params: dict[str, Param]
    inputs: dict[str, InputInfo]
    actions: Sequence[str]
    has_frames: bool
    warmup: int
    """How many frames run before the first that counts."""


@dataclass(frozen=True, kw_only=True)
class OutputInfo:
    """What there is to know of an output beside its contents."""

    version: int
    """Grows each time that it is published."""
    type: str | None
    """The type of an array's elements, such as "float3". A vector has one more axis than the script's shape."""
    range: tuple[float, float] | None
    """The values that are black and white."""
    lane_ranges: list[tuple[float, float]] | None
    """The same for each lane, alpha too, if the script gives its range so."""
    has_auto_range: bool
    """Whether its least and greatest finite colours are black and white."""
    view: str | None
    """How a viewer should show it."""
    color_space: Literal["linear", "srgb"] | None
    """What its colours are, if the script says."""


@dataclass(frozen=True, kw_only=True)
class State:
    """How a host stands."""

    activity: Literal["running", "paused", "stopped", "trying", "busy", "stalled", "halted"]
    detail: str
    """The action that it is busy with, or the launches that it is stalled on."""
    error: Error | None
    """Why the last trial failed, or else why the running version is halted, or else the last crash."""
    frame: int
    """The index of the next frame."""
    paused: bool
    params: dict[str, Any]
    """The params that you have set. No failure changes them."""
    unused_params: Sequence[str]
    """Those whose wanted value is not the one that the running version has."""
    unused_inputs: Sequence[str]


@dataclass(frozen=True, kw_only=True)
class Device:
    """An OpenCL device."""

    index: int
    """What to give as a host's `device`."""
    name: str
    kind: Literal["gpu", "cpu", "accelerator"]
    vendor: str
    platform: str
    version: str
    driver: str
    memory: int
    """In bytes."""
    compute_units: int
    is_default: bool
