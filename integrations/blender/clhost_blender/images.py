"""Images as inputs, and pictures as images.

Blender's rows run upwards, and a script's downwards. A byte image holds its colours as its file does, and a float image
holds them linear. `read`, `write` and `fingerprint` need Blender's thread, and the rest do not.
"""

from dataclasses import dataclass
from typing import Any

import bpy
import numpy as np

import clhost

from . import bulk


@dataclass
class Pixels:
    """An image's contents as Blender has them: rows, columns and channels."""

    values: Any
    is_float: bool
    # "srgb", "linear" or "data": how its file has them, or would.
    color_space: str
    is_premultiplied: bool = False

    def checksum(self) -> tuple[Any, ...]:
        return self.values.shape, self.color_space, bulk.checksum([self.values])


def _values(image: Any) -> Any:
    width, height = image.size
    values = np.empty((height, width, image.channels), np.float32)
    image.pixels.foreach_get(values.reshape(-1))
    return values


def read(image: Any) -> Pixels:
    if 0 in image.size[:]:
        raise ValueError(f"the image '{image.name}' has no pixels; its file may be missing")
    space = image.colorspace_settings
    color_space = "data" if space.is_data else "srgb" if space.name == "sRGB" else "linear"
    is_premultiplied = image.is_float and not space.is_data and image.alpha_mode == "STRAIGHT"
    return Pixels(_values(image), image.is_float, color_space, is_premultiplied)


def to_input(pixels: Pixels) -> clhost.Pixels:
    """What the script would get from the image's file."""
    values = pixels.values[::-1]
    if not pixels.is_float:
        return clhost.Pixels(np.rint(values * 255).astype(np.uint8))
    if values.shape[2] == 4 and pixels.is_premultiplied:
        np.divide(values[..., :3], values[..., 3:], out=values[..., :3], where=values[..., 3:] > 0)
    if pixels.color_space == "srgb":
        values[..., :3] = bulk.to_srgb(values[..., :3])
    return clhost.Pixels(values[..., 0] if values.shape[2] == 1 else values)


def usual_color_space(name: str, picture: Any, info: clhost.OutputInfo) -> str:
    is_color = picture.ndim == 3 and picture.shape[2] >= 3
    is_vectors = "normal" in name.lower() or any(low < 0 for low, _ in info.lane_ranges or [info.range or (0, 1)])
    return info.color_space or ("srgb" if is_color and not is_vectors else "data")


def _ranges(lanes: Any, info: clhost.OutputInfo) -> list[tuple[float, float]]:
    """The values that are 0 and 1 in each lane."""
    count, usual = lanes.shape[2], (0, {"uint8": 255, "uint16": 65535}.get(lanes.dtype.name, 1))
    if info.lane_ranges:
        return (info.lane_ranges + [usual] * count)[:count]
    of_colors = info.range or usual
    if info.has_auto_range and (finite := lanes[..., :3][np.isfinite(lanes[..., :3])]).size:
        low, high = float(finite.min()), float(finite.max())
        of_colors = (low, high if high > low else low + 1)
    return [of_colors, of_colors, of_colors, usual][:count]


def prepare(picture: Any, info: clhost.OutputInfo, color_space: str) -> Pixels:
    """As RGBA, where the range spans 0 to 1. One lane is grey, and two are red and green."""
    lanes = picture.reshape(*picture.shape[:2], -1)[::-1]
    lows, highs = np.array(_ranges(lanes, info)).T
    lanes = np.subtract(lanes, lows, dtype=np.float32)
    lanes /= (highs - lows).astype(np.float32)
    colors = lanes[..., :3]
    is_float = picture.dtype != np.uint8 or color_space == "linear"
    if is_float and color_space == "srgb":
        colors = bulk.to_linear(colors)
    values = np.zeros((*picture.shape[:2], 4), np.float32)
    values[..., : 2 if lanes.shape[2] == 2 else 3] = colors
    values[..., 3] = lanes[..., 3] if lanes.shape[2] == 4 else 1
    return Pixels(values, is_float, color_space)


def write(image: Any, name: str, pixels: Pixels) -> Any:
    """Gives the image. One of another size or kind is replaced, in every material that uses it."""
    (height, width, _), is_data = pixels.values.shape, pixels.color_space == "data"
    wanted = ((width, height), pixels.is_float, is_data)
    if image is None or (image.size[:], image.is_float, image.colorspace_settings.is_data) != wanted:
        old = image
        image = bpy.data.images.new(name, width, height, alpha=True, float_buffer=pixels.is_float, is_data=is_data)
        image.alpha_mode = "CHANNEL_PACKED"
        if old:
            old_name = old.name
            old.user_remap(image)
            bpy.data.images.remove(old)
            image.name = old_name
    image.pixels.foreach_set(pixels.values.reshape(-1))
    image.update()
    image.update_tag()
    return image


def is_blank(image: Any) -> bool:
    """Whether Blender has made it afresh, having lost its pixels."""
    return image.source == "GENERATED" and not image.is_dirty


def fingerprint(image: Any) -> str:
    return f"{bulk.checksum([_values(image)]):x}"
