"""The user's objects as params and inputs."""

import io
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from . import _native

# Deeper data is almost certainly a list that holds itself.
_MOST_DEPTH = 64


@dataclass(init=False)
class File:
    """A file as an input, with what it cannot say of itself: `File("heights.raw", bits=16)`.

    The options are those of `cl.load`. A file that needs none can be given by its path alone.
    """

    path: Path
    options: dict[str, str]

    def __init__(self, path: str | os.PathLike[str], **options: object) -> None:
        self.path = Path(path)
        self.options = {name: _typed(value) for name, value in options.items()}


def _typed(value: object) -> str:
    """As a person would type it on the command line."""
    if isinstance(value, (list, tuple)):
        return ",".join(map(_typed, value))
    return str(value).lower() if isinstance(value, bool) else str(value)


@dataclass(frozen=True)
class Pixels:
    """Says that an input is a picture: integers span 0 to 1, and grey, RGB and RGBA convert to each other."""

    data: Any


@dataclass(frozen=True)
class Numbers:
    """Says that an input holds numbers, which keep their values in whatever type the script asks for."""

    data: Any


@dataclass
class Preset:
    """Settings for a script, as `presets/NAME.toml` beside it holds them."""

    params: dict[str, Any] = field(default_factory=dict)
    inputs: dict[str, File] = field(default_factory=dict)


def plain(value: Any, what: str, depth: int = 0) -> Any:
    """The same data in Python's built-in types. `what` names it in an error."""
    if depth > _MOST_DEPTH:
        raise ValueError(f"{what} is nested more than {_MOST_DEPTH} deep")
    if isinstance(value, (np.ndarray, np.generic)):
        value = value.tolist()
    if isinstance(value, int) and not -(2**63) <= value < 2**63:
        raise OverflowError(f"{what} has an integer that does not fit Lua's 64 bits")
    if value is None or isinstance(value, (bool, int, float, str)):
        return value
    if isinstance(value, os.PathLike):
        return os.path.abspath(value)
    if isinstance(value, Mapping):
        return {_key(key, what): plain(item, what, depth + 1) for key, item in value.items()}
    # By what they can do, since Blender's vectors and the like are not registered as sequences.
    if hasattr(value, "__len__") and hasattr(value, "__getitem__") and not isinstance(value, (bytes, bytearray)):
        return [plain(item, what, depth + 1) for item in value]
    raise TypeError(f"{what} has a {type(value).__name__}, which is not plain data")


def _key(key: object, what: str) -> str:
    if not isinstance(key, str):
        raise TypeError(f"{what} has the key {key!r}, which is not a string")
    return key


def native_input(value: Any, what: str, depth: int = 0) -> _native.Input:
    """Text is a path, except within a record."""
    if isinstance(value, (Pixels, Numbers)):
        return native_input(value.data, what, depth).with_meaning(isinstance(value, Pixels))
    if isinstance(value, File):
        return _native.Input.file(value.path, value.options)
    if isinstance(value, os.PathLike) or (isinstance(value, str) and depth == 0):
        return _native.Input.file(value, {})
    if isinstance(value, Mapping) and depth < _MOST_DEPTH:
        members = {_key(key, what): member for key, member in value.items() if member is not None}
        return _native.Input.record(
            {key: native_input(it, f"{what}['{key}']", depth + 1) for key, it in members.items()}
        )
    if not isinstance(value, np.generic) and (hasattr(value, "__array__") or hasattr(value, "__array_interface__")):
        array = np.asarray(value)
        if array.dtype.kind != "U":
            return _native.Input.npy(_as_npy(array, what))
    return _native.Input.value(plain(value, what, depth))


def _as_npy(array: Any, what: str) -> bytes:
    """A copy that the caller cannot change, made in one pass unless the array is strided."""
    if array.dtype.kind not in "biufcV" or array.dtype.hasobject:
        raise TypeError(f"{what} is an array of {array.dtype}, which OpenCL has no type for")
    if array.dtype.kind == "c":
        array = np.stack([array.real, array.imag], axis=-1)
    try:
        dtype = array.dtype.descr if array.dtype.names else array.dtype.str
    except ValueError:
        # Its fields overlap or are out of order, as after `array[["y", "x"]]`.
        return _as_npy(array.astype([(name, array.dtype[name]) for name in array.dtype.names]), what)
    header = io.BytesIO()
    np.lib.format.write_array_header_2_0(header, {"descr": dtype, "fortran_order": False, "shape": array.shape})
    return b"".join([header.getvalue(), np.ascontiguousarray(array).reshape(-1).view(np.uint8).data])
