// Particles as points, with y downwards as in a picture. They are drawn straight into pixels, which a million bear.
import { NAN, colorMap } from "./colors.js";
import { clamp, raster } from "./dom.js";
import { drawAxes, ticks } from "./plot.js";

/** @import { Painter, Scene } from "./camera.js" */

/** How near the cursor a point has to be to be read, in pixels. */
const REACH = 12;
const PLAIN = 0xff54b4ff;

/**
 * The pixels of a disc, as offsets in an image of some width.
 * @param {number} radius
 * @param {number} width
 */
function disc(radius, width) {
  const offsets = [];
  for (let y = -radius; y <= radius; y++) {
    for (let x = -radius; x <= radius; x++) if (x * x + y * y <= radius * (radius + 0.8)) offsets.push(y * width + x);
  }
  return offsets;
}

/**
 * The colour of each point.
 * @param {Scene} scene
 * @returns {(element: number) => number}
 */
function palette({ sheet, look }) {
  if (look.tint < 0) return () => PLAIN;
  const [{ values, first, step }, { low, high }, map] = [
    sheet.lane(look.tint),
    sheet.extent([look.tint]),
    colorMap(look.map),
  ];
  return (element) => {
    const value = values[first + element * step];
    if (!Number.isFinite(value)) return NAN;
    return map[high > low ? Math.round((255 * (value - low)) / (high - low)) : 255];
  };
}

/** @type {Painter} */
export const points = {
  margins: [56, 20, 24, 36],
  aspect: () => 1,
  // Any point may be in view.
  want: () => ({}),

  paint(scene, surface) {
    const [{ sheet, look, rect, room }, { pen, density }] = [scene, surface];
    const [across, down] = look.axes(sheet).map(([low, high]) => ({ low, gain: rect.width / (high - low) }));
    if (!sheet.header.thumbnail) {
      const [x, y] = [Math.max(rect.x, room.x), Math.max(rect.y, room.y)];
      const width = Math.min(rect.x + rect.width, room.x + room.width) - x;
      const height = Math.min(rect.y + rect.height, room.y + room.height) - y;
      /** @type {(start: number, length: number, origin: number, axis: typeof across) => number[][]} */
      const marks = (start, length, origin, { low, gain }) => {
        const [from, to] = [start - 0.5, start + length + 0.5].map((at) => low + (at - origin) / gain);
        return ticks(from, to, length / 80).map((value) => [value, origin + (value - low) * gain]);
      };
      drawAxes(surface, { x, y, width, height }, marks(x, width, rect.x, across), marks(y, height, rect.y, down));
    }

    const { width, height } = pen.canvas;
    const radius = Math.round(clamp(rect.width / Math.sqrt(sheet.count) / 9, 0, 3) * density);
    const [xs, ys, offsets, color] = [sheet.lane(look.x), sheet.lane(look.y), disc(radius, width), palette(scene)];
    const image = raster(width, height, (pixels) => {
      pixels.fill(0);
      for (let i = 0; i < sheet.count; i++) {
        const x = Math.floor((rect.x + (xs.values[xs.first + i * xs.step] - across.low) * across.gain) * density);
        const y = Math.floor((rect.y + (ys.values[ys.first + i * ys.step] - down.low) * down.gain) * density);
        if (!(x >= radius && x < width - radius && y >= radius && y < height - radius)) continue;
        const ink = color(i);
        for (const offset of offsets) pixels[y * width + x + offset] = ink;
      }
    });
    pen.drawImage(image, 0, 0, width / density, height / density);
  },

  probe({ sheet, look, rect }, u, v) {
    const [[left, right], [top, bottom]] = look.axes(sheet);
    const [x, y, xs, ys] = [
      left + u * (right - left),
      top + v * (bottom - top),
      sheet.lane(look.x),
      sheet.lane(look.y),
    ];
    let [element, nearest] = [-1, (REACH / rect.width) ** 2];
    for (let i = 0; i < sheet.count; i++) {
      const across = (xs.values[xs.first + i * xs.step] - x) / (right - left);
      const far = across ** 2 + ((ys.values[ys.first + i * ys.step] - y) / (bottom - top)) ** 2;
      if (far < nearest) [element, nearest] = [i, far];
    }
    return { x, y, element };
  },
};
