"""cl.array's shapes, axes and expressions, against NumPy and SciPy. Shapes here are in NumPy's order, with x last."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np
from calls import (
    BUILDS_SLOWLY,
    IS_SIMULATED,
    IS_THOROUGH,
    equals,
    finish,
    given,
    gives,
    lua,
    numbers,
    rng,
    split,
    types,
)
from scipy import ndimage

Shape = tuple[int, ...]

# Prime and unit sides, and lines of several parts along each axis.
SHAPES: list[Shape] = [(1,), (5, 37), (131, 2), (2, 1, 33)]
if not IS_SIMULATED:
    SHAPES += [(37,), (1, 1), (5, 1, 3), (3, 11, 33), (3, 20011), (16411, 3), (67, 263), (2, 131, 2111), (269, 3, 5)]
if IS_THOROUGH:
    SHAPES += [tuple(rng.choice([1, 2, 7, 32, 64, 97], rng.integers(1, 4))) for _ in range(4 if IS_SIMULATED else 20)]


def axes_of(shapes: list[Shape]) -> Iterator[tuple[Shape, int, str]]:
    """Each shape with each of its axes, as NumPy numbers it and as clhost names it."""
    for shape in shapes:
        for axis in range(len(shape)):
            yield shape, axis, "xyz"[len(shape) - 1 - axis]


def broadcasting() -> None:
    patterns = [((1, 1, 0), (0, 0, 1)), ((1, 0, 1), (1,))]
    if IS_THOROUGH:
        patterns += list(itertools.combinations(itertools.product([0, 1], repeat=3), 2))
    for first, second in patterns[: 1 if BUILDS_SLOWLY else None]:
        for shape in [(3, 5, 7), (2, 9, 67)]:
            a, b = (
                numbers("float", [side if kept else 1 for side, kept in zip(shape[-len(mask) :], mask, strict=True)])
                for mask in [first, second]
            )
            operands = f"{{ a = {given(a)}, b = {given(b)} }}"
            gives(f"array.map('a - 2 * b', {operands}, {{ into = into }})", a - 2 * b)
            larger = np.broadcast_to(a - 2 * b, shape)
            gives(f"array.map('a - 2 * b', {operands}, {{ shape = {lua(shape[::-1])} }})", larger)


def neighbours() -> None:
    for name, edge in zip(types("float", "ushort3", lanes=["", "2", "3"]), itertools.cycle(["clamp", "wrap"])):
        lanes = split(name)[1]
        for shape in SHAPES:
            b = numbers(name, shape)
            volume = b.reshape((1,) * (3 - len(shape)) + b.shape)

            def moved(*offsets: int, volume: Any = volume, edge: str = edge) -> Any:
                for axis, offset in enumerate(reversed(offsets)):
                    places = np.arange(volume.shape[axis]) + offset
                    volume = volume.take(places, axis, mode="clip" if edge == "clamp" else "wrap")
                return volume

            expected = np.maximum(moved(2, -1, 0), np.minimum(moved(-3, 40, 1), volume)).reshape(b.shape)
            text = "max(b(at.x + 2, at.y - 1, at.z), min(b(at.x - 3, at.y + 40, at.z + 1), b))"
            gives(
                f"array.map('{text}', {{ b = {given(b, lanes)} }}, {{ edge = '{edge}', into = into }})", expected, lanes
            )
            in_place = f"(function(b) return array.map('{text}', {{ b = b }}, {{ edge = '{edge}', into = b }}) end)"
            gives(f"{in_place}({given(b, lanes)})", expected, lanes)


def wild_reads() -> None:
    """Coordinates of every type and size, in a buffer whose shape is not the result's."""
    b = numbers("float", (7, 5))
    x = np.array([-(1 << 31), -6, -1, 0, 4, 5, 11, (1 << 31) - 1], np.int32)
    y = np.array([-8, -np.inf, -1e30, -0.5, 2.9, 7, 1e30, np.inf], np.float32)
    flat = np.array([-(1 << 63), -36, -1, 0, 34, 35, 1 << 40, (1 << 63) - 1], np.int64)
    rows = np.clip(np.floor(y.astype(float)), -(1 << 31), (1 << 31) - 1).astype(np.int64)
    for edge, within in [("wrap", np.mod), ("clamp", lambda at, side: np.clip(at, 0, side - 1))]:
        operands = f"{{ b = {given(b)}, x = {given(x)}, y = {given(y)}, n = {given(flat)} }}"
        expected = b[within(rows, 7), within(x, 5)] + 100 * b.ravel()[within(flat, 35)]
        gives(f"array.map('b(x, y) + 100 * b(n)', {operands}, {{ edge = '{edge}' }})", expected)
        # A NaN reads some element, and an empty buffer reads as zeros.
        for level, sides in [(3, (7, 5)), (0, (0, 5))]:
            operands = (
                f"b = {given(np.full(sides, level, 'f4'))}, x = {given(x)}, y = {given(y * np.nan)}, n = {given(flat)}"
            )
            gives(
                f"array.map('b(x, y) + 100 * b(n)', {{ {operands} }}, {{ edge = '{edge}' }})",
                np.full(8, 101 * level, "f4"),
            )


def samples() -> None:
    for name, (edge, mode) in zip(
        types("uchar", "float"), itertools.cycle([("wrap", "grid-wrap"), ("clamp", "nearest")])
    ):
        for shape in [(4, 9, 11), (2, 1, 40)]:
            ramp, picture, volume = ((numbers(name, sides) % 100) for sides in [(6,), (5, 1), (3, 4, 7)])
            centres = np.meshgrid(*((np.arange(side) + 0.5) / side for side in shape), indexing="ij")

            def sampled(b: Any, places: list[Any], mode: str = mode) -> Any:
                at = [place * side - 0.5 for place, side in zip(places, b.shape, strict=True)]
                return ndimage.map_coordinates(b.astype(float), at, order=1, mode=mode)

            expected = sampled(ramp, [3 * centres[2] - 1]) + sampled(picture, centres[1:]) - sampled(volume, centres)
            text = "sample(ramp, 3 * uv.x - 1) + sample(picture, uv) - sample(volume, uvw)"
            operands = f"{{ ramp = {given(ramp)}, picture = {given(picture)}, volume = {given(volume)} }}"
            options = f"{{ shape = {lua(shape[::-1])}, edge = '{edge}', type = 'float' }}"
            gives(f"array.map('{text}', {operands}, {options})", expected.astype(np.float32), atol=1e-3)


def along_axes() -> None:
    def wide(dtype: Any) -> Any:
        return {"i": np.int64, "u": np.uint64}.get(dtype.kind) or np.promote_types(dtype, np.float32)

    widths = ["", "2", "3", "4"]
    summed, averaged, compared = (
        types("float", "short3", lanes=widths),
        types("uchar", lanes=widths),
        types("half2", lanes=widths),
    )
    for shape, axis, name in axes_of(SHAPES):
        along, options = {"axis": axis, "keepdims": True}, f"{{ axis = '{name}', into = into }}"
        for kind in summed:
            b, lanes = numbers(kind, shape), split(kind)[1]
            gives(f"array.sum({given(b, lanes)}, {options})", b.sum(dtype=wide(b.dtype), **along), lanes)
        for kind in averaged:
            b, lanes = numbers(kind, shape), split(kind)[1]
            expected = b.mean(dtype=float, **along).astype(float if kind.startswith("double") else np.float32)
            slack = 1e-6 * float(np.abs(b.astype(float)).max())
            gives(f"array.mean({given(b, lanes)}, {options})", expected, lanes, atol=slack)
        for kind, which in zip(compared, itertools.cycle(["min", "max"])):
            b, lanes = numbers(kind, shape), split(kind)[1]
            if b.dtype.kind == "f":
                b[rng.random(b.shape) < 0.3] = np.nan
            gives(f"array.{which}({given(b, lanes)}, {options})", getattr(np, "f" + which).reduce(b, **along), lanes)
        for kind, which in zip(types("float"), itertools.cycle(["argmax", "argmin"])):
            b = numbers(kind, shape)
            gives(f"array.{which}({given(b)}, {options})", getattr(b, which)(**along).astype(np.int32))


def fused() -> None:
    for kind in types("uchar"):
        for shape in SHAPES:
            a, b = (numbers(kind, shape) % 16 for _ in range(2))
            operands, gaps = f"{{ a = {given(a)}, b = {given(b)} }}", a.astype(float) - b
            equals(f"array.sum('(a - b) * (a - b)', {operands})", np.square(gaps).sum(), rtol=1e-6)
    for shape, axis, name in axes_of(SHAPES):
        a = numbers("float", shape)
        rises = np.roll(a, -1, -1) > a + 1
        call = f"array.count('a(at.x + 1, at.y, at.z) > a + t', {{ a = {given(a)}, t = 1 }}, {{ edge = 'wrap'"
        gives(f"{call}, axis = '{name}', into = into }})", rises.sum(axis, np.int32, keepdims=True))
        if name == "x" and not BUILDS_SLOWLY:
            equals(f"{call} }})", rises.sum())
    for shape in [(9, 67), (131, 2)]:
        b, limits = numbers("float", shape), numbers("float", (shape[0], 1))
        gives(f"array.compact({given(b)}, 'x > t', {{ operands = {{ t = {given(limits)} }} }})", b[b > limits])


def scans() -> None:
    for kind in types("float", lanes=["", "2", "3"]):
        for (shape, axis, name), exclusive in zip(axes_of(SHAPES), itertools.cycle([False, True, False])):
            b, lanes = numbers(kind, shape), split(kind)[1]
            totals = b.cumsum(axis, np.promote_types(b.dtype, np.float32) if b.dtype.kind == "f" else b.dtype)
            options = f"{{ axis = '{name}', exclusive = {str(exclusive).lower()}, into = into }}"
            gives(
                f"array.scan({given(b, lanes)}, {options})",
                (totals - b if exclusive else totals).astype(b.dtype),
                lanes,
            )
    if BUILDS_SLOWLY:
        return
    # The latest value that is not zero: an operation that does not commute.
    for shape in [(9, 67), (16411, 3)][: 1 if IS_SIMULATED else None]:
        b = numbers("int", shape) * (rng.random(shape) < 30 / shape[0] / 9)
        latest = np.maximum.accumulate(np.arange(shape[0])[:, None] * (b != 0), 0)
        call = "(function(b) return array.scan(b, { axis = 'y', op = 'b ? b : a', neutral = 0, into = b }) end)"
        gives(f"{call}({given(b)})", np.take_along_axis(b, latest, 0))


def sorts() -> None:
    shapes: list[Shape] = [(3, 2, 7)] + (
        [] if IS_SIMULATED else [(9, 37), (5, 1, 3), (2, 263), (3, 269, 5), (1031, 67)]
    )
    for kind in types("float"):
        for (shape, axis, name), descending in zip(axes_of(shapes), itertools.cycle([False, True, False])):
            keys, values = numbers(kind, shape), numbers("float", shape)
            ranks = np.unique(keys, return_inverse=True)[1].reshape(shape)
            order = np.argsort(-ranks if descending else ranks, axis, kind="stable")
            options = f"axis = '{name}', descending = {str(descending).lower()}"
            gives(f"array.argsort({given(keys)}, {{ {options}, into = into }})", order.astype(np.uint32))
            gives(f"array.sort({given(keys)}, {{ {options}, into = into }})", np.take_along_axis(keys, order, axis))
            in_place = f"(function(k, v) array.sort(k, {{ {options}, values = v, into = {{ k, v }} }}) return v end)"
            gives(f"{in_place}({given(keys)}, {given(values)})", np.take_along_axis(values, order, axis))
    if not BUILDS_SLOWLY:
        keys = numbers("uint", (9, 37))
        gives(
            f"array.argsort({given(keys)}, {{ axis = 'x', bits = 3 }})", (keys & 7).argsort(kind="stable").astype("u4")
        )


def rearranging() -> None:
    for kind in types("float", "uchar", "long3", lanes=["", "2", "3", "8"]):
        for shape in [(5, 1, 3), (65, 64)] + ([] if IS_SIMULATED else [(37,), (9, 67), (9, 10, 11), (66, 131, 9)]):
            b, lanes, rank = numbers(kind, shape), split(kind)[1], len(shape)
            source, names = given(b, lanes), "xyz"[:rank]
            for order in itertools.permutations(names):
                moved = b.transpose(*(rank - 1 - names.index(name) for name in reversed(order)), *range(rank, b.ndim))
                gives(f"array.transpose({source}, '{''.join(order)}', {{ into = into }})", moved, lanes)
            gives(f"array.transpose({source})", b.transpose(*reversed(range(rank)), *range(rank, b.ndim)), lanes)
            for flipped in dict.fromkeys([names[0], names[-1], names]):
                expected = np.flip(b, [rank - 1 - names.index(name) for name in flipped])
                gives(f"array.flip({source}, '{flipped}', {{ into = into }})", expected, lanes)
            shifts = rng.integers(-200, 200, rank)
            gives(
                f"array.roll({source}, {lua(shifts)}, {{ into = into }})", np.roll(b, shifts[::-1], range(rank)), lanes
            )


def percentiles() -> None:
    for kind in types("float", "long", "half"):
        for count in [2111] if IS_SIMULATED else [1, 2, 263, 2111, 100003]:
            b = numbers(kind, [count])
            spread = (rng.normal(size=count) * 10.0 ** rng.integers(-6, 4, count)).astype(b.dtype)
            for data in [b, spread, np.full_like(b, b[0])] if b.dtype.kind == "f" else [b, b % 3]:
                percents = [0, 100, 50, *rng.uniform(0, 100, 20 if count == 263 else 1)]
                expected = np.percentile(data.astype(float), percents)
                equals(f"array.percentile({given(data)}, {lua(percents)})", expected, rtol=1e-9)
            equals(f"array.percentile({given(b)}, 50)", np.median(b.astype(float)), rtol=1e-9)
        if b.dtype.kind == "f":
            equals(f"array.percentile({given(np.array([1, np.nan, 3], b.dtype))}, {{ 0, 50 }})", [np.nan, np.nan])
            ends = np.array([np.inf, 2, -np.inf, 1, np.inf], b.dtype)
            equals(
                f"array.percentile({given(ends)}, {{ 0, 10, 37.5, 60, 90 }})", [-np.inf, -np.inf, 1.5, np.inf, np.inf]
            )


def empty_buffers() -> None:
    for shape, axis, name in axes_of([(0,), (3, 0), (0, 2, 5)]):
        b = numbers("float", shape)
        gives(f"array.sum({given(b)}, {{ axis = '{name}' }})", b.sum(axis, keepdims=True))
        gives(f"array.flip({given(b)}, '{name}')", b)
        gives(f"array.roll({given(b)}, 3)", b)
        gives(f"array.transpose({given(b)})", b.T)
        if shape[axis] > 0:
            gives(f"array.max({given(b)}, {{ axis = '{name}' }})", b.max(axis, keepdims=True))
        if not BUILDS_SLOWLY:
            gives(f"array.scan({given(b)}, {{ axis = '{name}' }})", b)
            gives(f"array.sort({given(b)}, {{ axis = '{name}' }})", b)


for topic in [broadcasting, neighbours, wild_reads, samples, along_axes, fused, scans, sorts, rearranging, percentiles]:
    topic()
empty_buffers()
finish()
