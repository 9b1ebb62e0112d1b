// 2D data as a picture. Only what is in view is coloured, and no finer than the screen, so any size can be shown.
import { FLAW_INK, INFINITE, NAN, colorMap } from "./colors.js";
import { brief, clamp, raster } from "./dom.js";

/** @import { Painter, Scene } from "./camera.js" */
/** @import { Surface } from "./dom.js" */
/** @typedef {{left: number, top: number, columns: number, rows: number, every: number}} Window */

/** In screen pixels to an element: from here they are squares, and from here they have their values on them. */
const [SHARP, LABELLED] = [2, 64];

/**
 * @param {Scene} scene
 * @param {Window} window
 * @param {Uint32Array} pixels
 */
function mapColors({ sheet, look, scale: [low, high] }, { left, top, columns, rows, every }, pixels) {
  const { values, first, step } = sheet.lane(look.shown()[0]);
  const [map, gain] = [colorMap(look.map), 255 / (high - low)];
  for (let row = 0, out = 0; row < rows; row++) {
    let at = first + ((top + row * every) * sheet.width + left) * step;
    for (let column = 0; column < columns; column++, at += every * step) {
      const value = values[at];
      if (Number.isFinite(value)) pixels[out++] = map[clamp((value - low) * gain + 0.5, 0, 255) | 0];
      else pixels[out++] = Number.isNaN(value) ? NAN : INFINITE;
    }
  }
}

/**
 * @param {Scene} scene
 * @param {Window} window
 * @param {Uint32Array} pixels
 */
function mixColors({ sheet, look, scale: [low, high] }, { left, top, columns, rows, every }, pixels) {
  const lanes = look.shown().map((index) => sheet.lane(index));
  const [bytes, gain] = [new Uint8ClampedArray(pixels.buffer), 255 / (high - low)];
  const [{ values: reds, first: red, step }, { values: greens, first: green }] = lanes;
  const [blue, alpha] = [lanes.at(2), lanes.at(3)];
  const isPlain = reds instanceof Uint8Array && step === 4 && blue && low === 0 && high === 255;
  const words = isPlain && new Uint32Array(reds.buffer, reds.byteOffset, sheet.count);
  for (let row = 0, out = 0; row < rows; row++) {
    let element = (top + row * every) * sheet.width + left;
    // The usual picture needs no arithmetic.
    for (let column = 0; words && column < columns; column++, element += every) {
      pixels[out++] = alpha ? words[element] : words[element] | 0xff000000;
    }
    for (let column = 0; !words && column < columns; column++, element += every, out++) {
      const at = element * step;
      const r = reds[red + at];
      const g = greens[green + at];
      const b = blue ? blue.values[blue.first + at] : low;
      const a = alpha ? alpha.values[alpha.first + at] : high;
      bytes[4 * out] = (r - low) * gain;
      bytes[4 * out + 1] = (g - low) * gain;
      bytes[4 * out + 2] = (b - low) * gain;
      bytes[4 * out + 3] = (a - low) * gain;
      if (!Number.isFinite(r + g + b + a)) pixels[out] = [r, g, b, a].some(Number.isNaN) ? NAN : INFINITE;
    }
  }
}

/**
 * @param {Scene} scene
 * @param {Surface} surface
 */
function checker({ rect }, { pen }) {
  const tile = raster(16, 16, (pixels) =>
    pixels.forEach((_, i) => (pixels[i] = ((i >> 3) ^ (i >> 7)) & 1 ? 0xff383838 : 0xff585858)),
  );
  pen.fillStyle = pen.createPattern(tile, "repeat") ?? "gray";
  pen.fillRect(rect.x, rect.y, rect.width, rect.height);
}

/**
 * @param {Scene} scene
 * @param {Window} window
 * @param {Surface} surface
 */
function label({ sheet, look, rect }, { left, top, columns, rows }, { pen }) {
  const [lanes, side] = [look.shown().map((index) => sheet.lane(index)), rect.width / sheet.width];
  Object.assign(pen, { textAlign: "center", fillStyle: "#fff", strokeStyle: "#000a", lineWidth: 3, lineJoin: "round" });
  for (let y = top; y < top + rows; y++) {
    for (let x = left; x < left + columns; x++) {
      lanes.forEach(({ values, first, step }, line) => {
        const text = brief(values[first + (y * sheet.width + x) * step]);
        const [across, down] = [
          rect.x + (x + 0.5) * side,
          rect.y + (y + 0.5) * side + 13 * (line - lanes.length / 2) + 10,
        ];
        pen.strokeText(text, across, down);
        pen.fillText(text, across, down);
      });
    }
  }
}

/** @type {Painter} */
export const picture = {
  margins: [16, 16, 16, 16],
  aspect: (sheet) => sheet.width / sheet.height,

  paint(scene, surface) {
    const [{ sheet, look, rect }, { pen, density }] = [scene, surface];
    const side = rect.width / sheet.width;
    const every = Math.max(Math.floor(1 / (side * density)), 1);
    /** @type {(from: number, room: number, size: number) => number[]} */
    const span = (from, room, size) => {
      const start = clamp(Math.floor(-from / side / every) * every, 0, size);
      return [start, Math.ceil((clamp(Math.ceil((room - from) / side), 0, size) - start) / every)];
    };
    const [[left, columns], [top, rows]] = [
      span(rect.x, surface.width, sheet.width),
      span(rect.y, surface.height, sheet.height),
    ];
    if (columns <= 0 || rows <= 0) return;
    const window = { left, top, columns, rows, every };

    if (look.shown().length === 4) checker(scene, surface);
    const image = raster(columns, rows, (pixels) =>
      (look.shown().length > 1 ? mixColors : mapColors)(scene, window, pixels),
    );
    pen.imageSmoothingEnabled = side < SHARP;
    const [width, height] = [Math.min(columns * every, sheet.width - left), Math.min(rows * every, sheet.height - top)];
    pen.drawImage(
      image,
      rect.x + left * side,
      rect.y + top * side,
      Math.max(width * side, 1),
      Math.max(height * side, 1),
    );
    if (sheet.header.thumbnail) return;

    if (side >= LABELLED) label(scene, window, surface);
    // A lone NaN is too small to see, or falls between the samples.
    Object.assign(pen, { strokeStyle: FLAW_INK, lineWidth: 1.5 });
    const { flaws, places } = sheet.flaws();
    for (const element of side < 8 && flaws === places.length ? places : []) {
      const [x, y] = [(element % sheet.width) + 0.5, Math.floor(element / sheet.width) + 0.5];
      pen.beginPath();
      pen.arc(rect.x + x * side, rect.y + y * side, 9, 0, 2 * Math.PI);
      pen.stroke();
    }
  },

  probe({ sheet: { width, height } }, u, v) {
    const [x, y] = [u * width, v * height];
    return { x, y, element: x >= 0 && x < width && y >= 0 && y < height ? Math.floor(y) * width + Math.floor(x) : -1 };
  },
};
