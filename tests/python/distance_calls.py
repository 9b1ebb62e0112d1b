"""cl.spatial, and the filters that look for what is nearest, against SciPy."""

from typing import Any

import numpy as np
from calls import BUILDS_SLOWLY, IS_SIMULATED, check, finish, given, gives, lua, numbers, rng
from scipy import ndimage, spatial

# For each place: how many points are near it, and two sums that tell which.
SEARCH = """
local function search(points, radius, places)
  local code = [[
    uint4 around(global const clhost_grid *grid, float3 p) {
      uint4 found = 0;
      CLHOST_NEAR(grid, p, j) found += (uint4)(1, j, (uint)j * j, 0);
      return found;
    }]]
  local grid = spatial.grid(points, radius)
  assert(spatial.grid(points, radius, { into = grid }) == grid)
  return array.map("around(grid, p)", { grid = grid, p = places }, { code = code, type = "uint4" })
end
"""


def searches(points: Any, radius: float) -> None:
    """The coordinates are multiples of a power of two, so that no distance is in doubt, though some equal the radius."""
    points, lanes = points.astype(np.float32), points.shape[1]
    places = np.concatenate([points[:150], points[:50] + np.float32(radius), np.full((1, lanes), 1 / 8, np.float32)])
    finite = np.flatnonzero(np.isfinite(points).all(1))
    tree, expected = spatial.cKDTree(points[finite].astype(float)), np.zeros((len(places), 4), np.uint32)
    for k in np.flatnonzero(np.isfinite(places).all(1)):
        near = finite[tree.query_ball_point(places[k].astype(float), radius)]
        expected[k] = len(near), near.sum() % 2**32, np.square(near).sum() % 2**32, 0
    places = np.pad(places, [(0, 0), (0, 3 - lanes)])
    gives(f"search({given(points, lanes)}, {radius}, {given(places, 3)})", expected, 4)


def grids() -> None:
    for lanes in [3] if IS_SIMULATED else [2, 3]:
        many = 100 if IS_SIMULATED else 20011
        for count, side, radius in [(0, 1, 1), (1, 1, 1), (60, 16, 5 / 8), (many, 64 * many ** (1 / lanes) // 16, 1)]:
            searches(rng.integers(-side, side, (count, lanes)) / 8, radius)
        searches(np.full((many // 4, lanes), 0.25), 0.5)
        # So far out that floats are a radius apart, and further.
        searches(2.0**24 + 2 * rng.integers(-3, 3, (60, lanes)), 2)
        searches(rng.choice([-(2.0**100), -1, 0, 2.0**40], (60, lanes)), 1.5)
        searches(rng.choice([np.nan, np.inf, -np.inf, 0, 0.5, 1, 2], (100, lanes)), 1)


def distances_to(mask: Any, wraps: bool) -> Any:
    if not mask.any():
        return np.full(mask.shape, np.inf)
    if not wraps:
        return ndimage.distance_transform_edt(~mask)
    middle = tuple(slice(side, 2 * side) for side in mask.shape)
    return ndimage.distance_transform_edt(~np.tile(mask, [3] * mask.ndim))[middle]


def dilates(mask: Any, edge: str, distance: float) -> None:
    """Each element holds its own index, so the result says where it came from. Any of the nearest will do."""
    indices, least = np.arange(mask.size, dtype=np.int32).reshape(mask.shape), distances_to(mask, edge == "wrap")

    def judge(got: Any) -> None:
        assert (got.dtype, got.shape) == (indices.dtype, indices.shape), f"{got.dtype} {got.shape}"
        reached = np.isfinite(least) & (least <= distance)
        gaps = np.abs(np.array(np.unravel_index(got, mask.shape)) - np.indices(mask.shape))
        if edge == "wrap":
            gaps = np.minimum(gaps, np.reshape(mask.shape, [-1] + [1] * mask.ndim) - gaps)
        np.testing.assert_array_equal(got[~reached], indices[~reached])
        assert mask.ravel()[got[reached]].all(), "a value comes from outside the mask"
        np.testing.assert_allclose(np.linalg.norm(gaps, axis=0)[reached], least[reached])

    options = f"edge = '{edge}', into = into" + (f", distance = {distance}" if distance < np.inf else "")
    check(f"filter.dilate({given(indices)}, {given(mask.astype(np.uint8))}, {{ {options} }})", judge)


def masks() -> None:
    shapes = [(11, 35), (4, 3, 7)] + ([] if IS_SIMULATED else [(37,), (1, 1), (5, 1, 3), (263, 131)])
    for k, shape in enumerate(shapes):
        for share, edge in [(0.05, "clamp"), (0.05, "wrap"), (0.9, "wrap" if k % 2 else "clamp"), (k % 2, "clamp")]:
            mask = rng.random(shape) < share
            signed = distances_to(mask, edge == "wrap") - distances_to(~mask, edge == "wrap")
            call = f"filter.distance_field({given(mask.astype(np.uint8))}, {{ signed = true, edge = '{edge}' }})"
            gives(call, signed.astype(np.float32), rtol=1e-6)
            dilates(mask, edge, [np.inf, 2, 3**0.5][(k + (edge == "wrap")) % 3])
    gives(
        f"filter.dilate({given(np.zeros((3, 0), np.int32))}, {given(np.zeros((3, 0), np.uint8))})",
        np.zeros((3, 0), "i4"),
    )


def resizing() -> None:
    for before, after in [((9, 35), (20, 7)), ((9, 35), (9, 36)), ((1, 3), (4, 1))]:
        b = numbers("int", before)
        places = [(2 * np.arange(new) + 1) * old // (2 * new) for old, new in zip(before, after, strict=True)]
        gives(
            f"filter.resize({given(b)}, {lua(after[::-1])}, {{ filter = 'nearest', into = into }})", b[np.ix_(*places)]
        )


def normals() -> None:
    height = numbers("float", (9, 35))
    dy, dx = (each[1:-1, 1:-1] for each in np.gradient(np.pad(height, 1, "edge")))
    vectors = np.stack([-2 * dx, 2 * dy, np.ones_like(dx)], -1)
    vectors /= np.linalg.norm(vectors, axis=-1, keepdims=True)
    call = f"filter.normal_map({given(height)}, {{ strength = 2, into = into, type = "
    encoded = np.rint((np.concatenate([vectors, np.ones((9, 35, 1))], -1) + 1) * 32767.5)
    gives(call + "'ushort4' })", encoded.astype(np.uint16), 4, atol=1)
    if not BUILDS_SLOWLY:
        gives(call + "'float3' })", vectors, 3, atol=1e-6)


for topic in [grids, masks, resizing, normals]:
    topic()
finish(SEARCH)
