"""PNG against PyPNG; JPEG, TGA, GIF, BMP and WebP against Pillow."""

import struct
import zlib
from pathlib import Path

import numpy as np
import png
from PIL import Image, ImageOps

from peer import finish, is_refused, loads_as, lua, noise, same, save, survives_damage, then, upload

WIDTH, HEIGHT = 21, 13


def write_png(name, samples, **options):
    with open(name, "wb") as file:
        png.Writer(WIDTH, HEIGHT, **options).write(file, samples.reshape(HEIGHT, -1).tolist())
    return name


def read_png(name, like):
    _, _, rows, info = png.Reader(filename=name).read()
    return np.array(list(rows), f"u{info['bitdepth'] // 8}").reshape(like.shape)


def samples(bits, lanes):
    return noise("u2" if bits == 16 else "u1", HEIGHT, WIDTH, *[lanes][: lanes - 1]) >> max(8 - bits, 0)


for interlace in [False, True]:
    for bits in [1, 2, 4, 8, 16]:
        for lanes in [1, 2, 3, 4] if bits >= 8 else [1]:
            stored, name = samples(bits, lanes), f"{bits} bits {lanes} {interlace}"
            full = stored * (255 // (2**bits - 1) if bits < 8 else 1)
            form = {"bitdepth": bits, "greyscale": lanes < 3, "interlace": interlace}
            loads_as(write_png(f"{name}.png", stored, alpha=lanes % 2 == 0, **form), full)
            if lanes % 2:
                key = stored[2, 3]
                opaque = (stored != key).reshape(HEIGHT, WIDTH, -1).any(axis=2)
                keyed = np.dstack([full, (opaque * np.iinfo(full.dtype).max).astype(full.dtype)])
                loads_as(write_png(f"{name} key.png", stored, transparent=tuple(key.flatten().tolist()), **form), keyed)
        for lanes in [3, 4] if bits <= 8 else []:
            palette, indices = noise("u1", 2**bits, lanes), samples(bits, 1)
            form = {"bitdepth": bits, "interlace": interlace, "palette": list(map(tuple, palette.tolist()))}
            loads_as(write_png(f"palette {bits} {lanes} {interlace}.png", indices, **form), palette[indices])

for bits in [8, 16]:
    for lanes in [1, 2, 3, 4]:
        stored, name = samples(bits, lanes), f"saved {bits} {lanes}.png"
        save(name, stored)
        then(name, lambda name=name, stored=stored: same(read_png(name, stored), stored))
every = np.arange(65536, dtype="u2").reshape(256, 256)
save("floats.png", np.float32(every / 65535), "bits = 16")
then("every 16-bit value by way of float", lambda: same(read_png("floats.png", every), every))
loads_as("floats.png", np.float32(every / 65535), "type = 'float'")

# Smooth, and different under every turn and flip.
y, x = np.mgrid[:40, :56]
photo = Image.fromarray(np.uint8(np.dstack([x * 4, y * 6, 250 - x * 2 - y * 3])))


def jpeg(name, picture, within=3, **options):
    picture.save(name, "JPEG", quality=95, **options)
    seen = ImageOps.exif_transpose(Image.open(name))
    loads_as(name, np.array(seen.convert("L" if picture.mode == "L" else "RGB")), within=within)


for progressive in [False, True]:
    for subsampling in [0, 1, 2]:
        jpeg(f"photo {progressive} {subsampling}.jpg", photo, 5, progressive=progressive, subsampling=subsampling)
    jpeg(f"grey {progressive}.JPEG", photo.convert("L"), progressive=progressive)
    inks = Image.fromarray(np.uint8(np.dstack([np.array(photo), x + y])), "CMYK")
    jpeg(f"cmyk {progressive}.jpg", inks, progressive=progressive)
for orientation in range(1, 9):
    exif = Image.Exif()
    exif[0x112] = orientation
    jpeg(f"turned {orientation}.jpg", photo, exif=exif, subsampling=0)
jpeg("jpeg named.png", photo, subsampling=0)
whole = Path("jpeg named.png").read_bytes()
Path("with a film.jpg").write_bytes(whole + b"\xff\xda and more")
loads_as("with a film.jpg", np.array(Image.open("jpeg named.png")), within=3)
save("saved.jpg", np.array(photo))
then("saved.jpg", lambda: np.testing.assert_allclose(np.int16(Image.open("saved.jpg")), np.int16(photo), atol=8))

for mode in ["L", "LA", "RGB", "RGBA", "P"]:
    picture = photo.convert(mode)
    pixels = np.array(picture.convert("RGB") if mode == "P" else picture)
    for rle, orientation in [(False, -1), (True, 1)]:
        picture.save(f"{mode} {rle}.TGA", rle=rle, orientation=orientation)
        loads_as(f"{mode} {rle}.TGA", pixels)
    save(f"saved {mode}.tga", pixels)
    then(f"{mode}.tga", lambda mode=mode, pixels=pixels: same(np.array(Image.open(f"saved {mode}.tga")), pixels))

# Bottom row first, and blue first. The top bit of a 16-bit pixel is alpha.
words = struct.pack("<2H", 0x801F, 0x7C00)
Path("5551.tga").write_bytes(struct.pack("<BBB9xHHBB", 0, 0, 2, 1, 2, 16, 1) + words)
loads_as("5551.tga", np.uint8([[[255, 0, 0]], [[0, 0, 255]]]), warns="its one bit of alpha is left out")
loads_as("5551.tga", np.uint8([[[255, 0, 0, 0]], [[0, 0, 255, 255]]]), "alpha = true")
loads_as("5551.tga", np.uint8([[[255, 0, 0]], [[0, 0, 255]]]), "alpha = false")
Path("alpha claimed.tga").write_bytes(struct.pack("<BBB9xHHBB", 0, 0, 2, 2, 1, 24, 8) + bytes(range(6)))
loads_as("alpha claimed.tga", np.uint8([[[2, 1, 0], [5, 4, 3]]]))

for name, mode, seen_as, options in [
    ("RGB.bmp", "RGB", "RGB", {}),
    ("P.BMP", "P", "RGB", {}),
    ("RGB.webp", "RGB", "RGB", {"lossless": True}),
    ("P.gif", "P", "RGBA", {}),
]:
    photo.convert(mode).save(name, **options)
    loads_as(name, np.array(Image.open(name).convert(seen_as)))
    survives_damage(name)
photo.save("lossy.webp", quality=90)
loads_as("lossy.webp", np.array(Image.open("lossy.webp")), within=3)


def is_animation(name, frames, milliseconds):
    gif = Image.open(name)
    assert (gif.n_frames, gif.info["loop"]) == (len(frames), 0)
    for index, (frame, delay) in enumerate(zip(frames, milliseconds)):
        gif.seek(index)
        seen = np.array(gif.convert("RGBA"))
        assert gif.info["duration"] == delay, gif.info
        same(seen * (seen[..., 3:] // 255), frame)


# A square that moves over a clear ground must leave no trail. Three frames at 60 a second would take 50 ms.
squares = [np.uint8(((x // 8 == step) & (y < 9))[..., None] * [250, 60 * step, 9, 255]) for step in range(3)]
frames = ", ".join(upload(f"square {step}", square) for step, square in enumerate(squares))
lua(f"cl.on_frame(cl.stop, {{ dt = 1 / 30 }}) cl.save('moving.gif', {{ {frames} }}, {{ sequence = true }})")
then("moving.gif", lambda: is_animation("moving.gif", squares, [30, 40, 30]))
save("still.gif", squares[1])
then("still.gif", lambda: same(np.array(Image.open("still.gif").convert("RGBA")), squares[1]))

for name in ["png.jpg", "png.tga", "png.exr", "png.csv", "png.r16", "png.raw", "png"]:
    photo.save(name, "PNG")
    loads_as(name, np.array(photo))
photo.save("ICO.png", "ICO")
is_refused("ICO.png", "picture in ICO format")
Path("pointer.png").write_text("version https://git-lfs.example/spec/v1\noid sha256:00\nsize 5\n")
is_refused("pointer.png", "Git LFS")
for name in ["png", "photo False 0.jpg", "photo True 2.jpg", "RGB False.TGA", "RGB True.TGA"]:
    data = Path(name).read_bytes()
    Path(f"cut {name}").write_bytes(data[: len(data) * 3 // 4])
    is_refused(f"cut {name}", "cut short")
for name in ["png", "turned 6.jpg", "photo True 2.jpg", "cmyk False.jpg", "P True.TGA"]:
    survives_damage(name)


def chunk(kind, data):
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


for side, cause in [(500_000, "over the limit of 8 GiB"), (2**21, "a side"), (20_000, "more than the file can hold")]:
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", side, side, 8, 6, 0, 0, 0))
    Path(f"{side}.png").write_bytes(png.signature + header + chunk(b"IDAT", zlib.compress(b"\0")) + chunk(b"IEND", b""))
    is_refused(f"{side}.png", cause)
sides = whole.index(b"\xff\xc0") + 5
Path("claim.jpg").write_bytes(whole[:sides] + struct.pack(">HH", 30_000, 30_000) + whole[sides + 4 :])
is_refused("claim.jpg", "more than the file can hold")
Path("claim.tga").write_bytes(struct.pack("<BBB9xHHBB", 0, 0, 10, 30_000, 30_000, 32, 8) + bytes(80))
is_refused("claim.tga", "more than the file can hold")
# The densest real files are not taken for false claims.
Image.new("1", (3000, 3000)).save("blank.png", optimize=True)
loads_as("blank.png", np.zeros((3000, 3000), "u1"))
jpeg("blank.jpg", Image.new("L", (2000, 2000)), optimize=True, progressive=True)
finish()
