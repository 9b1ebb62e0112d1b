"""Has clhost load and save files for the scripts beside this one, which check it against other libraries.

They run in an empty folder, with the binary's path as their argument.
"""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np

NAMES = ["char", "uchar", "short", "ushort", "int", "uint", "long", "ulong", "half", "float", "double"]
DTYPES = dict(zip(NAMES, ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8"]))

PRELUDE = """
local function bytes(name) return assert(io.open(name, "rb")):read "a" end
local function load(index, name, options)
  print("load " .. index)
  local ok, buffer = pcall(cl.load, name, options)
  if not ok then
    return cl.save(index .. ".json", { error = buffer.message })
  end
  cl.save(index .. ".json", { type = tostring(buffer.type), shape = buffer.shape })
  assert(io.open(index .. ".bytes", "wb")):write(buffer:read_bytes()):close()
end
local function damage(name, times)
  local whole = bytes(name)
  for _ = 1, times do
    local data = whole
    for _ = 1, math.random(3) do
      -- Mostly near the start, where the header is.
      local at = math.random(math.random(#data))
      data = data:sub(1, at - 1) .. string.char(math.random(0, 255)) .. data:sub(at + 1)
    end
    assert(io.open("damaged " .. name, "wb")):write(data):close()
    local ok, failure = pcall(cl.load, "damaged " .. name)
    assert(ok or failure.message:find("cannot load damaged " .. name, 1, true), failure)
  end
end
"""

_lines = []
_checks = []
# What clhost has said during each load, by the load's place in `_lines`.
_said = {}


def lua(code):
    """Adds to the script that `finish` runs."""
    _lines.append(code)


def then(name, check):
    """Adds a function for `finish` to call once the script has run."""
    _checks.append((name, check))


def warning_check(name, warns):
    """Gives the number that the next line of the script has to print, if it is to give that warning or none."""

    def check():
        assert warns in _said[index] if warns else "warning" not in _said[index], f"{_said[index]!r}, not {warns!r}"

    index = len(_lines)
    then(name, check)
    return index


def _load(name, options, check, warns=None):
    index = warning_check(f"{name} {options}", warns)
    lua(f"load({index}, [[{name}]], {{ {options} }})")
    then(f"{name} {options}", lambda: check(json.loads(Path(f"{index}.json").read_text()), Path(f"{index}.bytes")))


def _layout(array, lanes):
    """The type and shape that clhost gives an array, and its bytes there."""
    name = next(name for name, dtype in DTYPES.items() if np.dtype(dtype) == array.dtype.newbyteorder("="))
    shape = list(reversed(array.shape[: -1 if lanes > 1 else None])) or [1]
    if lanes == 3:
        array = np.concatenate([array, np.zeros_like(array[..., :1])], axis=-1)
    return name + (str(lanes) if lanes > 1 else ""), shape, np.ascontiguousarray(array, array.dtype.newbyteorder("="))


def loads_as(name, expected, options="", lanes=None, within=0, warns=None):
    """The file must load as this array, with that warning or none. Its third axis is lanes, unless `lanes` is given."""
    kind, shape, wanted = _layout(expected, lanes or (expected.shape[2] if expected.ndim == 3 else 1))

    def check(said, data):
        assert said == {"type": kind, "shape": shape}, f"{said}, not {kind} {shape}"
        actual = np.fromfile(data, wanted.dtype).reshape(wanted.shape)
        if within:
            np.testing.assert_allclose(actual.astype(float), wanted.astype(float), rtol=0, atol=within)
        else:
            assert actual.tobytes() == wanted.tobytes(), f"{actual}\nis not\n{wanted}"

    _load(name, options, check, warns)


def is_refused(name, cause, options=""):
    def check(said, _):
        assert cause in said.get("error", "") and name in said["error"], f"{said} does not say {cause!r}"

    _load(name, options, check)


def survives_damage(name):
    """With random bytes changed, the file must load or be refused by name."""
    lua(f"print 'load -1' damage([[{name}]], {os.environ.get('CLHOST_SOAK', '60')})")


def upload(name, array, lanes=None):
    """Lua that gives the array as a buffer. `name` tells it from the others."""
    kind, shape, data = _layout(array, lanes or (array.shape[2] if array.ndim == 3 else 1))
    data.tofile(f"{name}.source")
    return f"cl.upload('{kind}', bytes '{name}.source', {{ shape = {{ {str(shape)[1:-1]} }} }})"


def save(name, array, options="", lanes=None):
    lua(f"cl.save('{name}', {upload(name, array, lanes)}, {{ {options} }})")


def same(actual, expected):
    """Bit for bit."""
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), f"{actual.dtype} {actual.shape}"
    assert actual.tobytes() == expected.tobytes(), f"{actual}\nis not\n{expected}"


def noise(dtype, *shape):
    """Every bit is random, so floats include NaN, infinities and subnormals."""
    count = int(np.prod(shape)) * np.dtype(dtype).itemsize
    return np.frombuffer(np.random.default_rng(count).bytes(count), dtype).reshape(shape).copy()


def finish():
    Path("main.lua").write_text(PRELUDE + "\n".join(_lines), encoding="utf-8")
    run = subprocess.run(
        [sys.argv[1], "main.lua"], check=False, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, encoding="utf-8"
    )
    assert run.returncode == 0, run.stdout[-2000:]
    parts = re.split(r"^load (-?\d+)$", run.stdout, flags=re.MULTILINE)
    _said.update(zip(map(int, parts[1::2]), parts[2::2]))
    failures = []
    for name, check in _checks:
        try:
            check()
        except AssertionError as failure:
            failures.append(f"{name}: {str(failure)[:600]}")
    print(len(_checks), "checks")
    sys.exit("\n".join(failures) or None)
