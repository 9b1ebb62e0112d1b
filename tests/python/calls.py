"""Has clhost make calls of the standard library for the scripts beside this one, and compares what they give.

They run in an empty folder, with the binary's path as their argument. Each new type or expression costs a build, so
a script tries a few of them on many shapes. With CLHOST_SOAK set, or on a GPU, it tries them all.
"""

import json
import os
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from peer import DTYPES

PRELUDE = """
local array, fft, filter = require "cl.array", require "cl.fft", require "cl.filter"
local spatial, target = require "cl.spatial", require "cl.private.target"
rawset(cl, "warn", error)
-- One in three is a slice that no driver can align.
local function given(index, type, shape)
  local data = assert(io.open(index .. ".given", "rb")):read "a"
  if index % 3 ~= 0 then
    return cl.upload(type, data, { shape = shape })
  end
  return cl.upload(type, ("\\xff"):rep(cl.type(type).size) .. data):slice(1):as(type, shape)
end
local function try(name, call)
  local ok, result = pcall(call)
  local said = { error = not ok and tostring(result) or nil }
  if ok and type(result) == "userdata" then
    said.type, said.shape = result.type, result.shape
    assert(io.open(name .. ".bytes", "wb")):write(result:read_bytes()):close()
  elseif ok then
    said.is_list, said.numbers = type(result) == "table", {}
    for k, number in ipairs(said.is_list and result or { result }) do
      said.numbers[k] = (math.type(number) == "integer" and "%d" or "%.17e"):format(number)
    end
  end
  cl.save(name .. ".json", said)
end
-- Makes a call twice, the second time into a buffer of the first result's type and shape.
local function with_into(call)
  local first = call()
  local into = cl.upload(first.type, ("\\x55"):rep(first.bytes), { shape = first.shape })
  assert(call(into) == into, "into is not what is returned")
  return into
end
"""


def _run(script: str) -> str:
    Path("main.lua").write_text(script, encoding="utf-8")
    # Oclgrind tells of races and overruns on stderr.
    variables = os.environ | {"OCLGRIND_DATA_RACES": "1"}
    run = subprocess.run([sys.argv[1], "main.lua"], capture_output=True, text=True, env=variables, check=False)
    # rusticl says this of any kernel that reads a constant table in a branch, as its own `log` does.
    said = [line for line in run.stderr.splitlines() if "Treating load_kernel_arg in control flow" not in line]
    assert run.returncode == 0 and not said, run.stderr[:3000]
    return run.stdout


_platform, _kind, _doubles = _run("local d = cl.device() print(d.platform, d.type, d:has 'cl_khr_fp64')").split("\t")
HAS_DOUBLES = _doubles.strip() == "true"
IS_SIMULATED = _platform == "Oclgrind"
IS_THOROUGH = "CLHOST_SOAK" in os.environ or (_kind == "gpu" and "CLHOST_STAND_IN" not in os.environ)

# `tools/on-driver pocl-as-gpu` takes a GPU's path, which leaves plain PoCL time for the CPU's. So does Oclgrind.
# CLHOST_TEST_PATHS names others, with commas between them.
_is_as_gpu = IS_SIMULATED or (_kind == "cpu" and "costly_events" in os.environ.get("CLHOST_QUIRKS", ""))
_PATHS = os.environ.get("CLHOST_TEST_PATHS", "grouped" if _is_as_gpu else "own").split(",")
TAKES_GPU_PATH = "grouped" in _PATHS or _kind == "gpu" or _platform == "rusticl"
BUILDS_SLOWLY = TAKES_GPU_PATH and not IS_THOROUGH

rng = np.random.default_rng(int(os.environ.get("CLHOST_SOAK", "0")))
_calls: list[tuple[str, Callable[[Any], None]]] = []
_inputs: list[str] = []


def types(*usual: str, lanes: Sequence[str] = ("",)) -> list[str]:
    """The types to try: `usual`, or only the first where builds are slow, or every scalar with some of `lanes`."""
    names = [name + rng.choice(lanes) for name in DTYPES] if IS_THOROUGH else []
    names += usual[:1] if BUILDS_SLOWLY else usual
    return [name for name in dict.fromkeys(names) if HAS_DOUBLES or not name.startswith("double")]


def split(name: str) -> tuple[Any, int]:
    """A type's dtype and lanes."""
    scalar = name.rstrip("0123456789")
    return np.dtype(DTYPES[scalar]), int(name[len(scalar) :] or 1)


def numbers(name: str, shape: Sequence[int]) -> Any:
    """An array in NumPy's order of axes, with any lanes last. Integers span their range, and floats add up exactly."""
    dtype, lanes = split(name)
    sides = [*shape, lanes] if lanes > 1 else shape
    if dtype.kind == "f":
        return (rng.integers(-32, 33, sides) / 4).astype(dtype)
    return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, sides, dtype, endpoint=True)


def lua(values: Sequence[Any]) -> str:
    return "{ " + ", ".join(str(value) for value in values) + " }"


def _describe(array: Any, lanes: int) -> tuple[str, list[int], Any]:
    """The type and shape that clhost gives an array, and its contents there."""
    if array.dtype.kind == "c":
        array, lanes = np.stack([array.real, array.imag], axis=-1), 2
    name = next(name for name, dtype in DTYPES.items() if np.dtype(dtype) == array.dtype)
    return name + (str(lanes) if lanes > 1 else ""), list(array.shape[: -1 if lanes > 1 else None])[::-1], array


def given(array: Any, lanes: int = 1) -> str:
    """Lua that makes a buffer of an array."""
    name, shape, data = _describe(array, lanes)
    if lanes == 3:
        data = np.concatenate([data, np.zeros_like(data[..., :1])], axis=-1)
    np.ascontiguousarray(data).tofile(f"{len(_inputs)}.given")
    _inputs.append(f"given({len(_inputs)}, '{name}', {lua(shape)})")
    return _inputs[-1]


def check(call: str, judge: Callable[[Any], None]) -> None:
    """Has `judge` look at the result of a Lua expression. One that mentions `into` is made without it, then with it."""
    _calls.append((f"with_into(function(into) return {call} end)" if "= into" in call else call, judge))


def gives(call: str, expected: Any, lanes: int = 1, rtol: float = 0, atol: float = 0) -> None:
    """The call must give a buffer of this array's type, shape and values."""

    def judge(got: Any) -> None:
        name, shape, wanted = _describe(expected, lanes)
        assert isinstance(got, np.ndarray), f"{got} is not a buffer"
        assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape), f"{got.dtype} {got.shape}, not {name} {shape}"
        if rtol or atol:
            np.testing.assert_allclose(got, wanted, rtol, atol)
        else:
            np.testing.assert_array_equal(got, wanted)

    check(call, judge)


def equals(call: str, expected: Any, rtol: float = 0) -> None:
    """The call must give this number, or list of them."""

    def judge(got: Any) -> None:
        assert not isinstance(got, np.ndarray) and np.shape(got) == np.shape(expected), f"{got} is not like {expected}"
        if rtol:
            np.testing.assert_allclose(got, expected, rtol)
        else:
            np.testing.assert_array_equal(got, expected)

    check(call, judge)


def _result(name: str) -> Any:
    said = json.loads(Path(f"{name}.json").read_text())
    assert "error" not in said, said["error"]
    if "numbers" in said:
        values = [int(text) if text.lstrip("-").isdigit() else float(text) for text in said["numbers"]]
        return values if said["is_list"] else values[0]
    dtype, lanes = split(said["type"])
    data = np.fromfile(f"{name}.bytes", dtype).reshape([*said["shape"][::-1], 4 if lanes == 3 else lanes])
    return data[..., :lanes] if lanes > 1 else data[..., 0]


def finish(definitions: str = "") -> None:
    lines = [PRELUDE, definitions]
    for path in _PATHS:
        lines.append(f"target.forced = target.paths.{path}")
        lines += [f"try('{path}{k}', function() return {call} end)" for k, (call, _) in enumerate(_calls)]
    _run("\n".join(lines))
    failures = []
    for path in _PATHS:
        for k, (call, judge) in enumerate(_calls):
            try:
                judge(_result(f"{path}{k}"))
            except AssertionError as failure:
                failures.append(f"{call} ({path}): {str(failure)[:600]}")
    print(len(_calls) * len(_PATHS), "checks")
    sys.exit("\n".join(failures[:12]) or None)
