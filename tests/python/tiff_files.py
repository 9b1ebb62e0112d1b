"""TIFF against OpenImageIO and Pillow, which both use libtiff."""

from pathlib import Path

import numpy as np
import OpenImageIO as oiio
from PIL import Image

from peer import finish, is_refused, loads_as, noise, same, save, survives_damage, then

FORMATS = {"u1": "uint8", "u2": "uint16", "i2": "int16", "f4": "float", "f8": "double"}
# Otherwise it multiplies the colours by alpha.
AS_STORED = oiio.ImageSpec()
AS_STORED.attribute("oiio:UnassociatedAlpha", 1)


def write(name, pixels, code, tile=0, **attributes):
    pixels = pixels.reshape(*pixels.shape[:2], -1).copy()
    spec = oiio.ImageSpec(pixels.shape[1], pixels.shape[0], pixels.shape[2], FORMATS[code])
    spec.tile_width = spec.tile_height = tile
    for attribute, value in attributes.items():
        spec.attribute(attribute, value)
    out = oiio.ImageOutput.create(name)
    assert out.open(name, spec) and out.write_image(pixels) and out.close(), out.geterror()
    return name


def read(name):
    file = oiio.ImageInput.open(name, AS_STORED)
    assert file, oiio.geterror()
    pixels = file.read_image(file.spec().format)
    return pixels[..., 0] if pixels.shape[2] == 1 else pixels


def samples(code, lanes):
    return noise(code, 37, 21, *[lanes][: lanes - 1])


for code in FORMATS:
    for lanes in [1, 3, 4]:
        loads_as(write(f"{code} {lanes}.tif", samples(code, lanes), code), samples(code, lanes))
for code in ["u1", "u2", "f4"]:
    for lanes in [1, 2, 3, 4]:
        name, pixels = f"saved {code} {lanes}.tif", samples(code, lanes)
        save(name, pixels)
        then(name, lambda name=name, pixels=pixels: same(read(name), pixels))
        loads_as(name, pixels)
    for compression in ["none", "lzw", "zip", "packbits"]:
        loads_as(write(f"{code} {compression}.TIFF", samples(code, 3), code, compression=compression), samples(code, 3))
loads_as(write("tiled.tif", samples("u2", 3), "u2", tile=16), samples("u2", 3))
loads_as(write("planes.tif", samples("u2", 3), "u2", planarconfig="separate"), samples("u2", 3))
loads_as(write("big.tif", samples("u2", 1), "u2", **{"tiff:bigtiff": 1}), samples("u2", 1))
loads_as(write("turned.tif", samples("u1", 3), "u1", Orientation=6), np.rot90(samples("u1", 3), -1))
loads_as("u2 1.tif", np.float32(samples("u2", 1) / 65535), "type = 'float'")

slope = np.uint16(np.add.outer(np.arange(300) * 7, np.arange(500) * 90))
save("slope.tif", slope)
then("slope.tif", lambda: same(read("slope.tif"), slope))
heights = np.linspace(-10, 30, 77, dtype="f4").reshape(7, 11)
save("deep.tiff", heights, "bits = 16, range = { -10, 30 }")
then("deep.tiff", lambda: same(np.array(Image.open("deep.tiff")), np.uint16(np.round((heights + 10.0) / 40 * 65535))))

grey = samples("u1", 1)
Image.frombytes("I;16B", (21, 37), samples("u2", 1).astype(">u2").tobytes()).save("big-endian.tif")
loads_as("big-endian.tif", samples("u2", 1))
Image.fromarray(grey).save("pages.tif", save_all=True, append_images=[Image.fromarray(255 - grey)])
loads_as("pages.tif", grey, warns="only the first of its pages")
for mode in ["CMYK", "1"]:
    Image.fromarray(grey).convert(mode).save(f"{mode}.tif")
    is_refused(f"{mode}.tif", "a kind of TIFF that clhost cannot read")
whole = Path("big-endian.tif").read_bytes()
Path("cut.tif").write_bytes(whole[: len(whole) // 2])
is_refused("cut.tif", "cut short")
for name in ["big-endian.tif", "pages.tif", "tiled.tif", "f4 lzw.TIFF"]:
    survives_damage(name)
finish()
