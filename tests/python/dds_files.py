"""DDS against OpenImageIO, and its mips against averages taken here."""

import struct
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import OpenImageIO as oiio

from peer import finish, is_refused, loads_as, lua, noise, same, save, survives_damage, then

BC7_SRGB = 99
# The texels that OpenImageIO 2.4 cannot read, by their DXGI formats and by their numbers in the older header.
UNREAD = {
    ("u1", 2): (49, None),
    ("u1", 4): (29, None),
    ("u2", 1): (56, None),
    ("u2", 2): (35, None),
    ("u2", 4): (11, 36),
    ("f2", 1): (54, 111),
    ("f2", 2): (34, None),
    ("f2", 4): (10, 113),
    ("f4", 1): (41, 114),
    ("f4", 2): (16, None),
    ("f4", 4): (2, 116),
}
# The bits in a pixel and the mask of each lane, which the older header has in place of some numbers.
MASKS = {("u1", 4): (32, 0xFF, 0xFF00, 0xFF0000, 0xFF000000), ("u2", 1): (16, 0xFFFF, 0, 0, 0)}


def levels(name):
    if dxgi_format(name) == BC7_SRGB:
        # OpenImageIO 2.4 knows these blocks only by the number of their linear form.
        data, name = bytearray(Path(name).read_bytes()), f"linear {name}"
        data[128] -= 1
        Path(name).write_bytes(data)
    file, found = oiio.ImageInput.open(name), []
    assert file, oiio.geterror()
    while file.seek_subimage(0, len(found)):
        found.append(file.read_image(0, len(found), 0, file.spec().nchannels, file.spec().format))
    return found


def dxgi_format(name):
    data = Path(name).read_bytes()
    return struct.unpack_from("<I", data, 128)[0] if data[84:88] == b"DX10" else None


def plain_levels(name, code, lanes):
    """By the layout in Microsoft's reference: a header, and then each level's rows."""
    data, found = Path(name).read_bytes(), []
    height, width, _, depth, count = struct.unpack_from("<5I", data, 12)
    newer, older = UNREAD[code, lanes]
    has_masks = struct.unpack_from("<5I", data, 88) == MASKS.get((code, lanes))
    assert dxgi_format(name) == newer or struct.unpack_from("<I", data, 84)[0] == older or has_masks
    at = 148 if dxgi_format(name) else 128
    for level in range(max(count, 1)):
        shape = (max(height >> level, 1), max(width >> level, 1), lanes)
        shape = (depth >> level, *shape) if depth >> level > 1 else shape
        found.append(np.frombuffer(data, code, np.prod(shape), at).reshape(shape))
        at += found[-1].nbytes
    assert at == len(data)
    return found


def halved(pixels):
    """Each new pixel is the mean of the area that it covers. The last axis is lanes."""
    for axis, side in enumerate(pixels.shape[:-1]):
        to = max(side // 2, 1)
        pixels = np.stack([part.mean(axis) for part in np.split(pixels.repeat(to, axis), to, axis)], axis)
    return pixels


def chain(pixels):
    found = [pixels.reshape(*pixels.shape[: max(pixels.ndim - 1, 2)], -1).astype(float)]
    while max(found[-1].shape[:-1]) > 1:
        found.append(halved(found[-1]))
    return found


def to_linear(srgb):
    return np.where(srgb <= 0.04045, srgb / 12.92, ((srgb + 0.055) / 1.055) ** 2.4)


def to_srgb(linear):
    return np.where(linear <= 0.0031308, linear * 12.92, 1.055 * linear ** (1 / 2.4) - 0.055)


def are_near(found, wanted, within):
    assert len(found) == len(wanted)
    for actual, expected in zip(found, wanted):
        expected = expected[0] if expected.ndim == 4 and len(expected) == 1 else expected
        np.testing.assert_allclose(actual[..., : expected.shape[-1]].astype(float), expected, rtol=0, atol=within)


def check(name, pixels, options, wanted, within, read=levels, lanes=None):
    save(name, pixels, f"format = 'dds', {options}", lanes)
    then(name, lambda: are_near(read(name), wanted, within))


PLAIN = "mips = { weighted = false }"
for shape in [(16, 32), (13, 21), (1, 5)]:
    for lanes in [1, 3, 4]:
        pixels = noise("u1", *shape, *[lanes][: lanes - 1])
        check(f"plain {shape} {lanes}.dds", pixels, PLAIN, chain(pixels), 0.51)
for code, lanes in [form for form in UNREAD if form != ("u1", 4)]:
    pixels, within = noise(code if code[0] == "u" else "u2", 6, 10, *[lanes][: lanes - 1]), 0.51
    if code[0] == "f":
        pixels, within = (pixels / 4096 - 8).astype(code), 32 * np.finfo(code).eps
    read = partial(plain_levels, code=code, lanes=lanes)
    check(f"{code} {lanes}.dds", pixels, f"{PLAIN}, bits = {8 * pixels.itemsize}", chain(pixels), within, read)
# OpenImageIO 2.4 reads only the first slice of a volume.
in_fours = partial(plain_levels, code="u1", lanes=4)
volume = noise("u1", 4, 6, 8, 4)
check("volume.dds", volume, PLAIN, chain(volume), 0.51, in_fours, lanes=4)
loads_as("volume.dds", volume, lanes=4)
loads_as("plain (13, 21) 4.dds", noise("u1", 13, 21, 4))
loads_as("u2 4.dds", noise("u2", 6, 10, 4))

# Light is averaged, and not its encoding: half of white is 188.
y, x = np.mgrid[:64, :64]
chequer = np.float32(np.dstack([(x + y) % 2] * 3))
grey = [np.full((64 >> level, 64 >> level, 3), 188) for level in range(1, 7)]
check("chequer.dds", chequer, "srgb = true, mips = true", [255 * chequer, *grey], 0, in_fours)
check("chequer bc7.dds", chequer, "srgb = true, mips = true, compress = 'bc7'", [255 * chequer, *grey], 1)
check("chequer data.dds", chequer, "mips = true", [255 * chequer, *[level - 60 for level in grey]], 0)
photo = noise("u1", 8, 8, 3)
in_light = [255 * to_srgb(level) for level in chain(to_linear(photo / 255))]
check("photo.dds", photo, "srgb = 'already', mips = true", in_light, 0.51, in_fours)
then("marked as sRGB", lambda: same(np.array(dxgi_format("chequer bc7.dds")), np.array(BC7_SRGB)))

# What cannot be seen does not tint what can.
edge = np.uint8([[[255, 0, 0, 255], [0, 255, 0, 0]]])
check("edge.dds", edge, "mips = true", [edge, np.array([[[255, 0, 0, 128]]])], 0)


def keeps_its_share(name, cut):
    shares = [(level[..., 3] > 255 * cut).mean() for level in levels(name)]
    assert all(abs(share - shares[0]) < 0.04 for share in shares[:3]), shares


# A plain average would leave hardly a pixel above the cut.
leaves = noise("u1", 64, 64, 4)
save("leaves.dds", leaves, "mips = { coverage = 0.75 }")
then("leaves.dds", lambda: keeps_its_share("leaves.dds", 0.75))


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


normals = unit(noise("u1", 16, 16, 3) - [128.0, 128, -30])
unit_chain = [127.5 * unit(level) + 127.5 for level in chain(normals)]
check("normals.dds", np.float32(normals), "range = { -1, 1 }, mips = { normal = true }", unit_chain, 0.51)
in_two = [level[..., :2] for level in unit_chain]
in_pairs = partial(plain_levels, code="u1", lanes=2)
check("pairs.dds", np.float32(normals[..., :2]), "range = { -1, 1 }, mips = { normal = true }", in_two, 0.51, in_pairs)


def is_faithful(name, pixels, least):
    """The signal to noise ratio of the top level, in dB; and each smaller one is near its average."""
    found, wanted = levels(name), chain(pixels)
    error = np.mean((found[0][..., : wanted[0].shape[-1]] - wanted[0]) ** 2)
    assert 10 * np.log10(255**2 / error) > least, 10 * np.log10(255**2 / error)
    are_near(found[-1:], wanted[-1:], 4)
    assert len(found) == len(wanted)
    for actual, expected in zip(found, wanted):
        assert np.abs(actual[..., : expected.shape[-1]] - expected).mean() < 25


waves = np.uint8(127 + 120 * np.sin(np.dstack([x / 19 + y / 50, y / 23, (x - y) / 31, x / 17])))[:48]
for compression, lanes, least in [("bc1", 3, 35), ("bc3", 4, 35), ("bc4", 1, 45), ("bc5", 2, 45), ("bc7", 4, 38)]:
    name, pixels = f"{compression}.dds", waves[..., :lanes].squeeze()
    save(name, pixels, f"format = 'dds', compress = '{compression}', {PLAIN}")
    then(name, lambda name=name, pixels=pixels, least=least: is_faithful(name, pixels, least))
slices = np.stack([waves[:8, :8, 0] + 9 * z for z in range(4)])
check("bc4 volume.dds", slices, "compress = 'bc4'", [slices[0, ..., None]], 4, lambda name: levels(name)[0][:1], 1)
loads_as("bc4 volume.dds", slices, lanes=1, within=4)
loads_as("bc7.dds", waves, within=12)

terrain = Path(__file__).parents[2] / "scripts/terrain.lua"
subprocess.run([sys.argv[1], terrain, "--set", "size=512", "--out", "terrain"], check=True, capture_output=True)
color = np.load("terrain/color.npy")[..., :3]
save("terrain.dds", color, "compress = 'bc7', mips = true")
then("terrain.dds", lambda: is_faithful("terrain.dds", color, 40))

lua("cl.save('cut.dds', bytes('bc7.dds'):sub(1, 2000))")
is_refused("cut.dds", "cut short")
for name in ["bc7.dds", "bc1.dds", "volume.dds"]:
    survives_damage(name)
finish()
