"""EXR and Radiance HDR against OpenImageIO, which uses the OpenEXR library."""

import struct
from pathlib import Path

import numpy as np
import OpenImageIO as oiio

from peer import finish, is_refused, loads_as, noise, same, save, survives_damage, then

FORMATS = {"float16": "half", "float32": "float", "uint32": "uint"}


def spec_of(pixels, names, compression="zip", **fields):
    spec = oiio.ImageSpec(pixels.shape[1], pixels.shape[0], len(names), FORMATS[pixels.dtype.name])
    spec.channelnames = tuple(names)
    spec.attribute("compression", compression)
    for field, value in fields.items():
        setattr(spec, field, value)
    return spec


def write(name, pixels, names, **options):
    # The binding reads past the end of an array that has no axis for its channels.
    out, pixels = oiio.ImageOutput.create(name), pixels.reshape(*pixels.shape[:2], -1).copy()
    assert out.open(name, spec_of(pixels, names, **options)) and out.write_image(pixels) and out.close(), out.geterror()
    return name


def read(name):
    file = oiio.ImageInput.open(name)
    assert file, oiio.geterror()
    pixels = file.read_image(file.spec().format)
    return pixels[..., 0] if pixels.shape[2] == 1 else pixels


for code in ["f2", "f4", "u4"]:
    for names in ["Y", "YA", "RGB", "RGBA"]:
        pixels = noise(code, 37, 21, *[len(names)][: len(names) - 1])
        loads_as(write(f"{code} {names}.exr", pixels, names), pixels)
        save(f"saved {code} {names}.exr", pixels)
        then(f"saved {code} {names}", lambda name=f"saved {code} {names}.exr", pixels=pixels: same(read(name), pixels))

y, x = np.mgrid[:40, :70]
smooth = np.float16(np.dstack([x / 70, y / 40, (x + y) / 110]))
for compression in ["none", "rle", "zips", "piz", "pxr24", "b44", "b44a", "dwaa", "dwab"]:
    name = write(f"{compression}.EXR", smooth, "RGB", compression=compression)
    loads_as(name, read(name), within=0.002 if compression.startswith("dwa") else 0)
loads_as(write("tiled.exr", smooth, "RGB", tile_width=16, tile_height=16), smooth)
cropped = write("cropped.exr", smooth, "RGB", x=-5, y=9)
loads_as(cropped, smooth, warns='window = "display" gives the whole picture')
loads_as(cropped, smooth, "window = 'data'")
loads_as(cropped, np.pad(smooth[:-9, 5:], [(9, 0), (0, 5), (0, 0)]), "window = 'display'")
assert oiio.ImageBufAlgo.make_texture(oiio.MakeTxTexture, "none.EXR", "mipmapped.exr")
loads_as("mipmapped.exr", read("mipmapped.exr"))
Path("exr.png").write_bytes(Path("piz.EXR").read_bytes())
loads_as("exr.png", smooth)
black = np.zeros((2048, 2048), "f2")
loads_as(write("black.exr", black, "Y", compression="dwab"), black)

planes = noise("f4", 6, 5, 10)
for name in ["R", "Z", "height", "mask.A"]:
    loads_as(write(f"only {name}.exr", planes[..., 0], [name]), planes[..., 0])
finite = np.float32(smooth[..., :3])
loads_as(write("mixed.exr", finite, "RGB", channelformats=("half", "float", "half")), finite)
loads_as(write("normals.exr", planes[..., :3], ["N.X", "N.Y", "N.Z"]), planes[..., :3])
loads_as(write("passes.exr", planes[..., :7], ["R", "G", "B", "Z", "AO.R", "AO.G", "AO.B"]), planes[..., :3])
loads_as("passes.exr", planes[..., 3], "layer = 'Z'")
loads_as("passes.exr", planes[..., 4:7], "layer = 'AO'")
layers = [
    f"View.{layer}.{lane}" for layer, lanes in [("AO", "RGB"), ("Combined", "RGBA"), ("N", "XYZ")] for lane in lanes
]
loads_as(write("layers.exr", planes, layers), planes[..., 3:7])
loads_as("layers.exr", planes[..., 7:], "layer = 'N'")
is_refused("layers.exr", "did you mean 'View.Combined'", "layer = 'View.Combind'")
is_refused(write("no main.exr", planes[..., :2], ["wet.Y", "dry.Y"]), "layers dry, wet")
is_refused(write("masks.exr", planes[..., :2], ["flow", "wear"]), "channels (flow, wear)")
loads_as("masks.exr", planes[..., 1], "layer = 'wear'")
loads_as("masks.exr", planes[..., 1::-1], "layer = 'wear, flow'")
spelt_out = ["R", "G", "B", "diffuse.red", "diffuse.green", "diffuse.blue"]
loads_as(write("spelt out.exr", planes[..., :6], spelt_out), planes[..., 3:6], "layer = 'diffuse'")
views = write("views.exr", planes[..., :2], ["back.AO.Y", "front.AO.Y"])
loads_as(views, planes[..., 0], "layer = 'AO'", warns='it also has layer = "front.AO"')
loads_as(views, planes[..., 1], "layer = 'front.AO'")
beside = write("beside.exr", planes[..., :4], ["Z", "rgba.R", "rgba.G", "rgba.B"])
loads_as(beside, planes[..., 0], warns='it also has layer = "rgba"')


def write_parts(name, parts):
    """`parts` has the pixels and the channels' names for each part's name."""
    specs = [spec_of(pixels, names) for pixels, names in parts.values()]
    for spec, part in zip(specs, parts):
        spec.attribute("oiio:subimagename", part)
    out = oiio.ImageOutput.create(name)
    for index, (pixels, _) in enumerate(parts.values()):
        assert out.open(name, specs[index], "AppendSubimage") if index else out.open(name, tuple(specs))
        assert out.write_image(pixels.copy())
    assert out.close()


motion = ["forward.u", "forward.v"]
write_parts("eyes.exr", {"forward_left": (planes[..., :2], motion), "forward_right": (planes[..., 2:4], motion)})
loads_as("eyes.exr", planes[..., 2:4], "layer = 'forward_right'")
write_parts("parts.exr", {"depth": (planes[..., :1], "Z"), "rgba": (planes[..., 1:5], "RGBA")})
loads_as("parts.exr", planes[..., 1:5])
loads_as("parts.exr", planes[..., 0], "layer = 'depth'")

whole = Path("none.EXR").read_bytes()
for length in [30, len(whole) // 2, len(whole) - 1]:
    Path(f"cut {length}.exr").write_bytes(whole[:length])
    is_refused(f"cut {length}.exr", "cut short")
lossy = Path("dwaa.EXR").read_bytes()
sizes = lossy.index(struct.pack("<3Q", 2, 0, 0))
Path("sections.exr").write_bytes(lossy[: sizes + 72] + struct.pack("<Q", 2**40) + lossy[sizes + 80 :])
is_refused("sections.exr", "size of a block's section")
codec = whole.index(b"compression\0compression\0") + 28
Path("htj2k.exr").write_bytes(whole[:codec] + b"\x0a" + whole[codec + 1 :])
is_refused("htj2k.exr", "compressed with HTJ2K")
sampling = whole.index(b"chlist\0") + 21
Path("subsampled.exr").write_bytes(whole[:sampling] + struct.pack("<2i", 2, 2) + whole[sampling + 8 :])
is_refused("subsampled.exr", "subsampl")
deep, out = spec_of(planes, "Z", "zips", deep=True), oiio.ImageOutput.create("deep.exr")
samples = oiio.DeepData()
samples.init(deep)
assert out.open("deep.exr", deep) and out.write_deep_image(samples) and out.close()
is_refused("deep.exr", "deep data")
window = whole.index(b"dataWindow\0box2i\0") + 21
for side, cause in [(500_000, "over the limit"), (30_000, "more than the file can hold")]:
    Path(f"{side}.exr").write_bytes(whole[:window] + struct.pack("<4i", 0, 0, side, side) + whole[window + 16 :])
    is_refused(f"{side}.exr", cause)

bright = np.float32(smooth) * 50 + 1
loads_as(write("sky.hdr", bright, "RGB"), read("sky.hdr"))
Path("rgbe.hdr").write_bytes(Path("sky.hdr").read_bytes().replace(b"#?RADIANCE", b"#?RGBE"))
loads_as("rgbe.hdr", read("sky.hdr"))
sky, stored = Path("sky.hdr").read_bytes(), read("sky.hdr")
# Y points up, and the first axis is the one that the rows follow each other along.
for index, (sizes, seen) in enumerate(
    [
        (b"+Y 40 +X 70", stored[::-1]),
        (b"-Y 40 -X 70", stored[:, ::-1]),
        (b"+Y 40 -X 70", stored[::-1, ::-1]),
        (b"+X 40 -Y 70", stored.transpose(1, 0, 2)),
        (b"-X 40 -Y 70", stored.transpose(1, 0, 2)[:, ::-1]),
        (b"+X 40 +Y 70", stored.transpose(1, 0, 2)[::-1]),
        (b"-X 40 +Y 70", stored.transpose(1, 0, 2)[::-1, ::-1]),
    ]
):
    Path(f"turned {index}.hdr").write_bytes(sky.replace(b"-Y 40 +X 70", sizes))
    loads_as(f"turned {index}.hdr", seen)
save("saved.hdr", bright)
then("saved.hdr", lambda: np.testing.assert_allclose(read("saved.hdr"), bright, atol=0.25))
Path("claim.hdr").write_bytes(b"#?RADIANCE\nFORMAT=32-bit_rle_rgbe\n\n-Y 20000 +X 20000\n" + bytes(40))
is_refused("claim.hdr", "more than the file can hold")
for name in [
    "f4 RGBA.exr",
    "rle.EXR",
    "piz.EXR",
    "pxr24.EXR",
    "b44a.EXR",
    "dwaa.EXR",
    "mipmapped.exr",
    "parts.exr",
    "sky.hdr",
]:
    survives_damage(name)
finish()
