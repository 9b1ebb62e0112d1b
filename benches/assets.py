"""Times a batch of variants against one of them, and BC7 beside another encoder.

Usage: assets.py CLHOST [--device SELECTOR] [--only PART].
"""

import argparse
import os
import subprocess
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import etcpak
import numpy as np
import numpy.typing as npt
from PIL import Image

from jobs import row, timed
from run import HERE, describe, output

SIDE = 4096
TERRAIN = str(HERE.parent / "scripts/terrain.lua")

VARIANTS = """
local filter, noise = require "cl.filter", require "cl.noise"
local steps, level = math.tointeger(arg[1]), cl.param("level", 1)
local height = cl.stage("slow", function()
  local map = noise.simplex({ 1024, 1024 }, { frequency = 4, octaves = 8 })
  for _ = 1, steps do filter.blur(map:clone(), 2, { into = map }) end
  return map
end)
cl.output("color", cl.stage("cheap", function()
  return filter.colormap(height, { colors = "terrain", range = { -1 / level, 1 } })
end), { format = "png" })
"""

COMPRESS = """
local color = cl.load "color.npy"
local start = cl.now()
cl.save("color.dds", color, { srgb = "already", compress = "bc7", mips = arg[1] == "mips" })
print(cl.now() - start)
"""

Pixels = npt.NDArray[np.uint8]


def quietly(command: list[str]) -> None:
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def variants(host: list[str], folder: Path, is_gpu: bool) -> None:
    script = folder / "variants.lua"
    script.write_text(VARIANTS)

    def bake(levels: str) -> None:
        steps = "4000" if is_gpu else "200"
        quietly([*host, str(script), "--each", f"level={levels}", "--out", str(folder / "{level}"), "--", steps])

    bake("1")
    one, eight = timed(lambda: bake("1")), timed(lambda: bake("1..8"))
    assert len({(folder / f"{level}/color.png").read_bytes() for level in range(1, 9)}) == 8
    row("One variant; eight that differ in a cheap last stage, s", f"{one:.2f}; {eight:.2f} ({eight / one:.2f} times)")


def quality(blocks: bytes, original: Pixels) -> float:
    """The peak signal to noise ratio of the colours in dB, as Pillow decodes them."""
    decoded = np.asarray(Image.frombytes("RGBA", (SIDE, SIDE), blocks, "bcn", 7), dtype=np.float32)
    return float(10 * np.log10(255**2 / np.mean((decoded - original)[..., :3] ** 2, dtype=np.float64)))


def compression(host: list[str], folder: Path, is_gpu: bool) -> None:
    # A CPU takes minutes over the erosion.
    quietly([*host, TERRAIN, "--set", f"size={SIDE}", "--set", f"erosion={60 if is_gpu else 4}", "--out", str(folder)])
    color: Pixels = np.load(folder / "color.npy")
    script = folder / "compress.lua"
    script.write_text(COMPRESS)
    top, with_mips = (float(output([*host, str(script), "--", levels])) for levels in ("top", "mips"))
    own = quality((folder / "color.dds").read_bytes()[148 : 148 + SIDE * SIDE], color)
    row(f"BC7 at {SIDE}: s with mips; s without; dB", f"{with_mips:.2f}; {top:.2f}; {own:.2f}")

    # It has no threads of its own.
    bands = np.split(color, 64)
    with ProcessPoolExecutor() as pool:
        start = time.perf_counter()
        blocks = b"".join(pool.map(compress_band, bands))
        seconds = time.perf_counter() - start
    row("etcpak (bc7enc), on the same cores: s without mips; dB", f"{seconds:.2f}; {quality(blocks, color):.2f}")


def compress_band(band: Pixels) -> bytes:
    return bytes(etcpak.compress_bc7(band.tobytes(), SIDE, len(band), etcpak.BC7CompressBlockParams()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clhost", type=Path)
    parser.add_argument("--device", default="", help="as for clhost")
    parser.add_argument("--only", choices=["variants", "compression"], action="append")
    options = parser.parse_args()
    device, kind, driver = describe(options.clhost.resolve(), options.device)
    print(f"{device}, {driver}, {os.cpu_count()} cores\n\n| | |\n|---|---|")
    for part in (variants, compression):
        if part.__name__ in (options.only or [part.__name__]):
            with tempfile.TemporaryDirectory() as name:
                part([str(options.clhost.resolve()), "--device", device], Path(name), kind == "gpu")


if __name__ == "__main__":
    main()
