"""Outputs as NumPy arrays, dicts and plain data."""

import ast
import functools
import math
import os
from pathlib import Path
from typing import Any

import numpy as np

from . import _native
from ._records import OutputInfo


@functools.lru_cache(maxsize=256)
def _dtype(description: str) -> Any:
    return np.lib.format.descr_to_dtype(ast.literal_eval(description))


def array_over(memory: Any, layout: tuple[str, list[int], list[int], int]) -> Any:
    """A view of bytes that have the device's layout, where three lanes take the room of four."""
    description, axes, lanes, size = layout
    dtype = _dtype(description)
    strides = [size * math.prod(axes[axis + 1 :]) for axis in range(len(axes))]
    strides += [dtype.itemsize * math.prod(lanes[axis + 1 :]) for axis in range(len(lanes))]
    return np.ndarray(axes + lanes, dtype, memory, 0, strides if len(memory) else None)


def contents(output: _native.Output) -> Any:
    """An array, a record as nested dicts, or plain data."""
    record: dict[str, Any] = {}
    for path, member in output.members():
        if isinstance(member, _native.Memory):
            member = array_over(np.asarray(member), member.layout)
        if path is None:
            return member
        *parents, name = path.split("/")
        functools.reduce(lambda inner, parent: inner.setdefault(parent, {}), parents, record)[name] = member
    return record


class Outputs(dict[str, Any]):
    """The outputs of one run or frame, by name: NumPy arrays, dicts for records, and plain data.

    The arrays are read-only views of the host's own copy. They never change, and stay valid after the host has closed.
    """

    frame: int
    """The index of the frame after the last one whose outputs are here."""
    stale: list[str]
    """The names of those that are left from an earlier version of the script."""

    def __init__(self, host: _native.Host) -> None:
        outputs, self.frame, self.stale = host.outputs()
        self._host, self._natives = host, {output.name: output for output in outputs}
        super().__init__((output.name, contents(output)) for output in outputs)

    def __missing__(self, name: str) -> Any:
        raise KeyError(f"there is no output '{name}'; the script has published {', '.join(self) or 'none'}")

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy or a pickle is a plain dict."""
        return dict, (dict(self),)

    def info(self, name: str) -> OutputInfo:
        """An output's version, and what the script has said about it."""
        return (self._natives[name] if name in self._natives else self.__missing__(name)).info()

    def save(self, folder: str | os.PathLike[str]) -> list[Path]:
        """Writes the files that `--out` would, all or none, and gives their paths. Of a sequence it has one frame."""
        return self._host.save([output for name, output in self._natives.items() if name not in self.stale], folder)
