"""Runs both sides of each row of docs/coming-from-numpy.md, and compares them."""

import re
from pathlib import Path
from typing import Any

import numpy as np
from calls import check, finish, given, rng
from scipy import ndimage

PAGE = Path(__file__).resolve().parents[2] / "docs" / "coming-from-numpy.md"
ARRAYS = {
    "a": rng.random((6, 8), np.float32),
    "b": rng.normal(size=(6, 8)).astype(np.float32),
    "mask": (rng.random((6, 8)) < 0.3) * np.uint8(200),
    "v": rng.random((3, 4, 5), np.float32),
    "row": rng.random(8, np.float32),
    "ids": rng.integers(0, 48, 10, np.int32),
}


def compare(numpy_side: str, lua_side: str) -> None:
    expected = np.asarray(eval(numpy_side, {"np": np, "ndimage": ndimage, **ARRAYS}))
    if expected.dtype.kind == "c":
        expected = np.stack([expected.real, expected.imag], -1)

    def judge(got: Any) -> None:
        assert np.shape(got) == expected.shape, f"the shape is {np.shape(got)}, not {expected.shape}"
        np.testing.assert_allclose(got, expected, rtol=1e-5, atol=1e-5)

    check(lua_side, judge)


rows = [line for line in PAGE.read_text(encoding="utf-8").splitlines() if re.match(r"\| \w", line)]
assert len(rows) >= 30, rows
for line in rows:
    compare(*re.findall("`([^`]+)`", line))
finish("\n".join(f"local {name} = {given(array)}" for name, array in ARRAYS.items()))
