"""cl.mesh against brute force in doubles."""

from collections import Counter

import numpy as np
from calls import IS_SIMULATED, IS_THOROUGH, check, finish, given, lua, rng

FEW = IS_SIMULATED
_records = []


def record(call, judge):
    """Has `judge` look at the members of a record."""
    name = f"record{len(_records)}.npz"
    _records.append(name)
    check(f"cl.save('{name}', {call}) or 0", lambda _: judge(np.load(name)))


def as_mesh(positions, triangles, **others):
    members = {"positions": positions.astype("f4"), "triangles": triangles.astype("u4"), **others}
    lanes = {name: array.shape[1] if array.ndim == 2 else 1 for name, array in members.items()}
    return "{ " + ", ".join(f"{name} = {given(array, lanes[name])}" for name, array in members.items()) + " }"


def dot(a, b):
    return (a * b).sum(-1)


def near(got, expected, within=2e-5):
    np.testing.assert_allclose(got, expected, rtol=0, atol=within)


def distances_along(corners, origins, directions):
    """By ray and triangle, by the test of Möller and Trumbore; and how far inside the edges each ray passes."""
    to_b, to_c, offset = corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0], origins[:, None] - corners[:, 0]
    p, q = np.cross(directions[:, None], to_c), np.cross(offset, to_b)
    u, v, t = (part / dot(to_b, p) for part in (dot(offset, p), dot(directions[:, None], q), dot(to_c, q)))
    return t, np.minimum.reduce([u, v, 1 - u - v, t])


def distances_to(corners, points):
    """By point and triangle."""
    edges, offsets = np.roll(corners, -1, 1) - corners, points[:, None, None] - corners
    along = np.clip(dot(offsets, edges) / dot(edges, edges), 0, 1)
    to_edges = np.linalg.norm(offsets - along[..., None] * edges, axis=-1).min(-1)
    normals = np.cross(edges[:, 0], edges[:, 1])
    is_over = (dot(np.cross(edges, offsets), normals[:, None]) >= 0).all(-1)
    return np.where(is_over, np.abs(dot(offsets[:, :, 0], normals)) / np.linalg.norm(normals, axis=-1), to_edges)


def soup(count):
    """Triangles of all sizes, some of them slivers, and some in a tight cluster."""
    centres = rng.uniform(-1, 1, (count, 1, 3)) * rng.choice([1, 1, 1e-3], (count, 1, 1))
    corners = centres + rng.normal(size=(count, 3, 3)) * 10 ** rng.uniform(-2, -0.2, (count, 1, 1))
    corners[::7, 2] = (corners[::7, 0] + corners[::7, 1]) / 2 + 1e-4 * rng.normal(size=3)
    order = rng.permutation(3 * count)
    return corners.reshape(-1, 3).astype("f4").astype(float)[np.argsort(order)], order.reshape(-1, 3)


def searches(count, queries):
    positions, triangles = soup(count)
    corners, tree = positions[triangles], f"mesh.bvh {as_mesh(positions, triangles)}"
    origins = rng.uniform(-1.3, 1.3, (queries, 3)).astype("f4")
    directions = (corners[rng.integers(count, size=queries)].mean(1) - origins).astype("f4")
    directions[::3] = rng.normal(size=directions[::3].shape)
    directions[::12, :2] = 0
    units = directions / np.linalg.norm(directions.astype(float), axis=1, keepdims=True)

    def hits_agree(got):
        t, margin = distances_along(corners, origins.astype(float), units)
        # Floats are good to a few parts in 10^7 of the scene, which counts for more the thinner a triangle looks.
        edges = np.roll(corners, -1, 1) - corners
        length, seen = np.linalg.norm(edges, axis=-1).max(1), np.abs(units @ np.cross(edges[:, 0], edges[:, 1]).T)
        doubt = 1e-6 * length / seen
        slack = 1e-5 + doubt * length
        surely, perhaps = np.where(margin > doubt, t + slack, np.inf), np.where(margin > -doubt, t - slack, np.inf)
        surely, perhaps = surely.min(1), perhaps.min(1)
        wrong = ~((perhaps <= got["distance"]) & (got["distance"] <= surely))
        assert not wrong.any(), (perhaps[wrong], got["distance"][wrong], surely[wrong])
        exactly = np.where(margin >= 0, t, np.inf)
        expected = np.where(np.isfinite(exactly.min(1)), exactly.argmin(1), -1)
        assert (got["triangle"] == expected).mean() > 0.99, (got["triangle"] != expected).sum()
        met = got["triangle"] >= 0
        on_triangles = (got["weights"][met, :, None] * corners[got["triangle"][met]]).sum(1)
        gaps = np.linalg.norm(on_triangles - origins[met] - got["distance"][met, None] * units[met], axis=1)
        assert (gaps < slack[met, got["triangle"][met]]).all()

    def points_agree(got):
        near(got["distance"], distances_to(corners, origins.astype(float)).min(1))
        near(np.linalg.norm(got["positions"] - origins, axis=1), got["distance"])
        near((got["weights"][..., None] * corners[got["triangle"]]).sum(1), got["positions"])
        assert got["weights"].min() >= 0

    record(f"mesh.raycast({tree}, {given(origins, 3)}, {given(directions, 3)})", hits_agree)
    record(f"mesh.closest({tree}, {given(origins, 3)})", points_agree)


for count in [1, 4, 70] if FEW else [1, 2, 3, 4, 5, 16, 17, 64, 65, 300, 1500]:
    searches(count, 20 if FEW else 2000 if IS_THOROUGH else 300)


def ball(rings, centre=(0, 0, 0)):
    """A unit sphere with a seam, so that its first and last columns are separate vertices."""
    v, u = np.mgrid[0 : 1 : (rings + 1) * 1j, 0 : 1 : (2 * rings + 1) * 1j].reshape(2, -1)
    out = np.sin(np.pi * v).round(9)
    positions = np.stack([out * np.cos(2 * np.pi * (u % 1)), np.cos(np.pi * v), out * np.sin(2 * np.pi * (u % 1))], 1)
    width = 2 * rings + 1
    first = (np.arange(rings)[:, None] * width + np.arange(2 * rings)).reshape(-1, 1)
    halves = [(first + [0, 1, width])[2 * rings :], (first + [1, width + 1, width])[: -2 * rings]]
    return (positions + centre).astype("f4").astype(float), np.concatenate(halves), np.stack([u, v], 1)


def signed_distances():
    """Two balls that overlap, with one triangle in forty missing."""
    rings, shape = (4, (4, 3, 3)) if FEW else (12, (13, 9, 8))
    (left, faces, _), (right, _, _) = ball(rings, (-0.5, 0, 0)), ball(rings, (0.5, 0, 0))
    positions, triangles = np.concatenate([left, right]), np.concatenate([faces, faces + len(left)])
    triangles = np.delete(triangles, np.s_[::40], axis=0)
    low, high = np.array([-1.7, -1.2, -1.1]), np.array([1.6, 1.3, 1.2])
    cells = np.stack(np.meshgrid(*map(np.arange, shape[::-1]), indexing="ij")[::-1], -1).reshape(-1, 3)
    points = low + (cells + 0.5) / shape * (high - low)

    def judge(field):
        near(np.abs(field.ravel()), distances_to(positions[triangles], points).min(1))
        depth = 1 - np.minimum(*(np.linalg.norm(points - [x, 0, 0], axis=1) for x in (-0.5, 0.5)))
        is_clear = np.abs(depth) > (0.4 if FEW else 0.06)
        assert ((field.ravel() < 0) == (depth > 0))[is_clear].all() and (depth[is_clear] > 0).any()

    bounds, sides = lua([lua(low), lua(high)]), lua(shape)
    for faces in (triangles, triangles[:, ::-1]):
        check(
            f"(mesh.distance_field({as_mesh(positions, faces)}, {sides}, {{ bounds = {bounds}, into = into }}))", judge
        )
    check(f"cubic_bounds({as_mesh(positions, triangles)})", lambda got: near(got, [-3, -4.5, -6, 3, 4.5, 6]))


signed_distances()


def level_surface(volume, level):
    def judge(got):
        positions, triangles = got["positions"].astype(float), got["triangles"]
        edges = Counter(map(tuple, triangles[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2).tolist()))
        assert all(count == 1 and edges[b, a] == 1 for (a, b), count in edges.items()), "it is not watertight"
        assert len(np.unique(triangles)) == len(positions) == len(np.unique(positions, axis=0))
        near(np.linalg.norm(got["normals"], axis=1), 1)
        # Each sample's winding number, by the solid angles of all the triangles, is whether it is inside.
        cells = np.argwhere(np.ones(volume.shape))[:: 1 + volume.size // 150]
        a, b, c = np.moveaxis(positions[triangles] - (cells[:, None, None, ::-1] + 0.5), 2, 0)
        la, lb, lc = (np.linalg.norm(side, axis=-1) for side in (a, b, c))
        angles = 2 * np.arctan2(dot(a, np.cross(b, c)), la * lb * lc + dot(a, b) * lc + dot(b, c) * la + dot(c, a) * lb)
        near(angles.sum(1) / (4 * np.pi), volume[tuple(cells.T)] < level, 1e-3)

    record(f"mesh.from_volume({given(volume)}, {{ level = {level} }})", judge)


for shape in [(2, 3, 33)] if FEW else [(1, 1, 1), (12, 13, 14), (3, 2, 30), (2, 3, 31), (3, 3, 32), (4, 5, 67)]:
    level_surface(rng.normal(size=shape).astype("f4") - (shape == (1, 1, 1)) * 9, 0.1)
level_surface(rng.choice([-1, 0, 1, np.nan, np.inf, -np.inf], (3, 4, 5)).astype("f4"), 0)
level_surface(rng.integers(0, 256, (3, 4, 5)).astype("u1"), 127.5)


def is_a_sphere(got):
    offsets = got["positions"] - [1, 2, 3]
    near(np.linalg.norm(offsets, axis=1), 0.7, 0.02)
    near(got["normals"], offsets / np.linalg.norm(offsets, axis=1, keepdims=True), 0.04)


def is_an_open_sheet(got):
    assert len(got["positions"]) == 6 * 35 and len(got["triangles"]) == 2 * 5 * 34
    near(got["positions"][:, 2], 1.75)


if not FEW:
    z, y, x = np.meshgrid(*((np.arange(side) + 0.5) / side * 2 - 1 for side in (12, 16, 40)), indexing="ij")
    field = given(np.sqrt(x * x + y * y + z * z).astype("f4"))
    record(f"mesh.from_volume({field}, {{ level = 0.7, bounds = {{ {{ 0, 1, 2 }}, {{ 2, 3, 4 }} }} }})", is_a_sphere)
layers = given(np.broadcast_to(np.arange(3, dtype="f4")[:, None, None], (3, 6, 35)))
record(f"mesh.from_volume({layers}, {{ level = 1.25, cap = false }})", is_an_open_sheet)


def smooth_normals():
    positions, triangles, _ = ball(3 if FEW else 7)
    positions = (
        (positions * (1 + 0.3 * np.sin(5 * positions[:, :1] + 7 * positions[:, 1:2]))).astype("f4").astype(float)
    )
    corners = positions[triangles]
    after, before = np.roll(corners, -1, 1) - corners, np.roll(corners, 1, 1) - corners
    facing = np.cross(after, before)
    areas = np.linalg.norm(facing, axis=-1)
    places, sums = np.unique(positions + 0.0, axis=0, return_inverse=True)[1].ravel(), np.zeros_like(positions)
    np.add.at(sums, places[triangles], facing * (np.arctan2(areas, dot(after, before)) / areas)[..., None])
    expected = sums[places] / np.linalg.norm(sums[places], axis=1, keepdims=True)
    check(f"mesh.normals({as_mesh(positions, triangles)}, {{ into = into }})", lambda got: near(got, expected))


smooth_normals()


def heights():
    values = rng.normal(size=(4, 6)).astype("f4")

    def judge(got):
        z, x = np.mgrid[5:11:4j, -1:9:6j]
        near(got["positions"], np.stack([x, 2 + 3 * values, z], -1).reshape(-1, 3))
        down, across = np.gradient(3 * values.astype(float), 2, 2)
        normals = np.stack([-across, np.ones_like(across), -down], -1).reshape(-1, 3)
        near(got["normals"], normals / np.linalg.norm(normals, axis=1, keepdims=True))
        near(got["uvs"][7], [1.5 / 6, 1.5 / 4])
        a, b, c = np.moveaxis(got["positions"][got["triangles"]], 1, 0)
        near(np.cross(b - a, c - a)[:, 1], np.full(30, 4))

    record(f"mesh.from_heights({given(values)}, {{ bounds = {{ {{ -1, 2, 5 }}, {{ 9, 5, 11 }} }} }})", judge)


heights()


def texels():
    (width, height), count = ((7, 5), 5) if FEW else ((61, 47), 40)
    uvs = (rng.uniform(0, 1, (count, 1, 2)) + rng.normal(0, 0.15, (count, 3, 2))).reshape(-1, 2).astype("f4")
    positions, triangles = rng.normal(size=(3 * count, 3)), np.arange(3 * count).reshape(-1, 3)
    labels = rng.integers(1, 99, 3 * count).astype("i2")

    def judge(got):
        y, x = np.mgrid[:height, :width] + 0.5
        centres = np.stack([x / width, y / height, np.ones_like(x)], -1)
        matrices = np.linalg.inv(np.concatenate([uvs[triangles], np.ones((count, 3, 1))], -1))
        weights = np.einsum("yxi,tij->yxtj", centres, matrices)
        is_clear, covers = (np.abs(weights.min(-1)) > 1e-4).all(-1), weights.min(-1) >= 0
        first = np.where(covers.any(-1), covers.argmax(-1), -1)
        assert (got["triangle"] == first)[is_clear].all() and is_clear.mean() > 0.9
        own = np.take_along_axis(weights, first[..., None, None], 2)[:, :, 0] * (first >= 0)[..., None]
        near(got["positions"][is_clear], (own[..., None] * positions[triangles[first]]).sum(2)[is_clear], 2e-3)
        nearest = labels[3 * first + own.argmax(-1)] * (first >= 0)
        assert got["labels"].dtype == "i2" and (got["labels"] == nearest)[is_clear].mean() > 0.99

    record(f"mesh.rasterize({as_mesh(positions, triangles, uvs=uvs, labels=labels)}, {{ {width}, {height} }})", judge)


def texels_on_edges():
    """Every centre is at a vertex."""
    positions, triangles, uvs = ball(4)
    triangles = np.concatenate([triangles, [[0, 8, 9], [8, 17, 9], [27, 35, 36], [35, 44, 36]]])

    def is_covered(got):
        assert (got["triangle"] >= 0).all()

    record(f"mesh.rasterize({as_mesh(positions, triangles, uvs=uvs.astype('f4'))}, {{ 4, 2 }})", is_covered)


texels()
texels_on_edges()


def points():
    """A unit square of triangles that differ in size."""
    positions = np.array([[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0], [0.9, 0.7, 0]])
    square = as_mesh(
        positions, np.array([[0, 1, 4], [1, 2, 4], [2, 3, 4], [3, 0, 4]]), uvs=positions[:, :2].astype("f4")
    )
    count = 400 if FEW else 40000

    def spread_as(columns):
        def judge(got):
            assert "triangles" not in got and len(got["positions"]) == count
            near(got["normals"], np.broadcast_to([0, 0, 1], (count, 3)))
            near(got["uvs"], got["positions"][:, :2])
            found = np.histogram2d(*got["positions"].T[:2], bins=4, range=[[-1e-6, 1 + 1e-6]] * 2)[0]
            expected = count * np.outer(columns, np.ones(4)) / (4 * sum(columns))
            assert found.sum() == count and (np.abs(found - expected) < 4.5 * np.sqrt(expected)).all(), found

        return judge

    record(f"mesh.scatter({square}, {count})", spread_as([1, 1, 1, 1]))
    density = given(positions[:, 0].astype("f4"))
    record(f"mesh.scatter({square}, {count}, {{ seed = 3, density = {density} }})", spread_as([1, 3, 5, 7]))
    check(f"seeds_differ({square})", lambda got: near(got, 1))


points()

finish("""
local mesh = require "cl.mesh"
local function cubic_bounds(subject)
  local _, bounds = mesh.distance_field(subject, { 8, 12, 16 }, {})
  return { bounds[1][1], bounds[1][2], bounds[1][3], table.unpack(bounds[2]) }
end
local function seeds_differ(subject)
  local function first(seed) return mesh.scatter(subject, 3, { seed = seed }).positions:get(0)[1] end
  return first(1) == first(1) and first(1) ~= first(2) and 1 or 0
end
""")
