"""cl.fft, against NumPy's transforms in double precision. Shapes here are in NumPy's order, with x last."""

from typing import Any

import numpy as np
from calls import (
    BUILDS_SLOWLY,
    HAS_DOUBLES,
    IS_SIMULATED,
    IS_THOROUGH,
    TAKES_GPU_PATH,
    check,
    finish,
    given,
    gives,
    rng,
)

# The root of the mean squared error, over that of the result.
LIMITS = {"float32": 2e-6, "float64": 4e-15}


def transforms(signal: Any, axes: str = "", inverse: bool = False, in_place: bool = False) -> None:
    numbered = [signal.ndim - 1 - "xyz".index(name) for name in axes] or None
    expected = (np.fft.ifftn if inverse else np.fft.fftn)(signal.astype(complex), axes=numbered)
    real = "float64" if signal.real.dtype == np.float64 else "float32"

    def judge(got: Any) -> None:
        assert (got.dtype, got.shape) == (real, (*signal.shape, 2)), f"{got.dtype} {got.shape}"
        error = np.linalg.norm(got[..., 0] + 1j * got[..., 1].astype(float) - expected) / np.linalg.norm(expected)
        assert error < LIMITS[real], f"the relative error is {error}"

    options = (f"axes = '{axes}', " if axes else "") + ("into = b" if in_place else "into = into")
    check(
        f"(function(b) return fft.{'inverse' if inverse else 'forward'}(b, {{ {options} }}) end)({given(signal)})",
        judge,
    )


def both_ways(shape: tuple[int, ...], axes: str = "", dtype: str = "complex64") -> None:
    signal = (rng.normal(size=shape) + 1j * rng.normal(size=shape)).astype(dtype)
    transforms(signal, axes)
    transforms(signal, axes, inverse=True, in_place=True)


# A GPU's path builds a program for each length, so these have few between them: one stage and several, along rows and
# across them, with a prime that becomes a convolution of length 36, and a side that takes two passes.
both_ways((3, 7, 36))
both_ways((36, 7, 2), "zy")
both_ways((17, 1, 17))
both_ways((1296, 2), "y")
if not BUILDS_SLOWLY:
    both_ways((3, 1080), "x")
    both_ways((36 * 36 * 36,))
    transforms(rng.integers(0, 256, (7, 36), np.uint8))
    gives(f"fft.inverse({given(np.array([[2 + 3j]], np.complex64))})", np.array([[2 + 3j]], np.complex64))
    gives(f"fft.forward({given(np.zeros((3, 0), np.complex64))})", np.zeros((3, 0), np.complex64))
if HAS_DOUBLES:
    both_ways((17, 36), dtype="complex128")

if not IS_SIMULATED and (IS_THOROUGH or not TAKES_GPU_PATH):
    for length in [*range(2, 34), 64, 121, 143, 169, 512, 1001, 4096, 4099, 8192, 65537, 100003, 1 << 18]:
        both_ways((length,))
    for sides in [(9, 4100), (3, 20480), (8192, 3), (31, 29, 23), (64, 48, 40), (270, 480)]:
        both_ways(sides)
        both_ways(sides, "y")

if IS_THOROUGH and not IS_SIMULATED:
    for sides in [(1000003,), (1080, 1920), (4096, 256), (16, 256, 256), (5120,), (1280, 5), (3, 2 * 4099)]:
        both_ways(sides)
    for dtype in ["complex64", "complex128"][: 1 + HAS_DOUBLES]:
        for _ in range(10):
            both_ways(tuple(rng.integers(1, 100, rng.integers(1, 4))), dtype=dtype)
        both_ways((3072,), dtype=dtype)
        both_ways((10007, 3), dtype=dtype)
    for dtype in ["float16", "float32", "int32", "float64"][: 3 + HAS_DOUBLES]:
        transforms((100 * rng.normal(size=(7, 36))).astype(dtype), inverse=True)

finish()
