"""Heightmaps with no header, as terrain tools write them: rows of heights and nothing else."""

import numpy as np

from peer import finish, is_refused, loads_as, noise, same, save, then


def written(name, heights):
    heights.tofile(name)
    return name


for side in [32, 33]:
    deep, floats = noise("<u2", side, side), np.float32(noise("<u2", side, side) / 7)
    for extension in ["r16", "R16", "raw"]:
        loads_as(written(f"{side} {extension.isupper()}.{extension}", deep), deep)
    loads_as(f"{side} False.r16", np.float32(deep / 65535), "type = 'float'")
    loads_as(f"{side} False.raw", deep, "type = 'ushort'")
    loads_as(f"{side} False.raw", np.float32(deep / 65535), f"type = 'float', shape = {{ {side}, {side} }}")
    loads_as(written(f"{side} mac.raw", deep.astype(">u2")), deep, "big_endian = true")
    loads_as(written(f"{side}.r32", floats), floats)
    # Any square of floats is a square of bytes too.
    name, as_bytes = written(f"{side} floats.raw", floats), f"{2 * side} x {2 * side} of uchar (bits = 8)"
    is_refused(name, f"{as_bytes} or {side} x {side} of float (bits = 32)")
    loads_as(
        name, floats, "type = 'float'", warns=f"read as {side} x {side} of float (bits = 32), and could be {as_bytes}"
    )
    loads_as(name, floats, "bits = 32")
    loads_as(name, np.float32(floats.view("u1").reshape(2 * side, -1) / 255), "type = 'float', bits = 8")
loads_as("33 False.raw", np.float32(deep / 65535), "type = 'float'")
even = np.float32(noise("<u2", 32, 32) / 65535)
loads_as("32 False.raw", even, "type = 'float'", warns="32 x 32 of ushort (bits = 16), and could be 512 of float")
loads_as("32 False.raw", even, "type = 'float', bits = 16")
is_refused("32 False.raw", "2048 heights are not a square", "bits = 8")
is_refused("32 False.r16", "bits is for raw files, and this is r16", "bits = 16")
loads_as(written("8 bits.raw", noise("u1", 33, 33)), noise("u1", 33, 33))

wide = noise("<u2", 5, 7)
for name in ["wide.r16", "wide.raw"]:
    loads_as(written(name, wide), wide, "shape = { 7, 5 }")
    is_refused(name, "not a square")
is_refused("wide.r16", "has 35 heights, not 7 x 6", "shape = { 7, 6 }")
is_refused(written("odd.r16", noise("u1", 9)), "9 bytes are not a whole number of ushort")
loads_as(written("plain.bin", wide), wide.view("u1").flatten())

for name, options, expected in [
    ("saved.r16", "", deep),
    ("saved.raw", "bits = 16", deep),
    ("saved.r32", "", np.float32(deep / 65535)),
]:
    save(name, np.float32(deep / 65535), options)
    then(name, lambda name=name, expected=expected: same(np.fromfile(name, expected.dtype), expected.flatten()))
finish()
