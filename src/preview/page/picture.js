// 2D data as a picture. Only what is in view is coloured, and no finer than the screen, so any size can be shown.
import { FLAW_INK, INFINITE, NAN, colorMap } from "./colors.js";
import { MOST_PLACES } from "./data.js";
import { brief, clamp, raster } from "./dom.js";

/** @import { Painter, Rect, Scene } from "./camera.js" */
/** @import { Pair } from "./data.js" */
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
 * @param {Rect} rect
 * @param {Surface} surface
 */
function checker(rect, { pen }) {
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
  const [lanes, side] = [look.shown().map((index) => sheet.lane(index)), rect.width / sheet.plane[0]];
  const [startX, startY] = [rect.x + sheet.origin[0] * side, rect.y + sheet.origin[1] * side];
  Object.assign(pen, { textAlign: "center", fillStyle: "#fff", strokeStyle: "#000a", lineWidth: 3, lineJoin: "round" });
  for (let y = top; y < top + rows; y++) {
    for (let x = left; x < left + columns; x++) {
      lanes.forEach(({ values, first, step }, line) => {
        const text = brief(values[first + (y * sheet.width + x) * step]);
        const [across, down] = [
          startX + (x + 0.5) * side,
          startY + (y + 0.5) * side + 13 * (line - lanes.length / 2) + 10,
        ];
        pen.strokeText(text, across, down);
        pen.fillText(text, across, down);
      });
    }
  }
}

/**
 * The cells of a grid that are in view, no finer than the screen.
 * @param {Pair} size Its columns and rows.
 * @param {number[]} corner Where it begins on the canvas.
 * @param {number} side Of a cell.
 * @param {{width: number, height: number, density: number}} surface
 * @returns {Window}
 */
function inView(size, corner, side, { width, height, density }) {
  const every = Math.max(Math.floor(1 / (side * density)), 1);
  const [[left, columns], [top, rows]] = [width, height].map((room, axis) => {
    const start = clamp(Math.floor(-corner[axis] / side / every) * every, 0, size[axis]);
    return [start, Math.ceil((clamp(Math.ceil((room - corner[axis]) / side), 0, size[axis]) - start) / every)];
  });
  return { left, top, columns, rows, every };
}

/**
 * Whether a sheet has samples for all of its plane that is in view.
 * @param {Scene} scene
 * @param {Surface} surface
 */
function fillsView({ sheet, rect }, surface) {
  const { left, top, columns, rows, every } = inView(
    sheet.plane,
    [rect.x, rect.y],
    rect.width / sheet.plane[0],
    surface,
  );
  return sheet.sampleAt(left, top) >= 0 && sheet.sampleAt(left + (columns - 1) * every, top + (rows - 1) * every) >= 0;
}

/**
 * Paints the samples of the scene's sheet over whatever is there.
 * @param {Scene} scene
 * @param {Surface} surface
 */
function paintSamples(scene, surface) {
  const [{ sheet, look, rect }, { pen }] = [scene, surface];
  const [{ plane, origin, step }, side] = [sheet, rect.width / sheet.plane[0]];
  const corner = [rect.x + origin[0] * side, rect.y + origin[1] * side];
  const window = inView([sheet.width, sheet.height], corner, side * step, surface);
  const { left, top, columns, rows, every } = window;
  if (columns <= 0 || rows <= 0) return;

  const [x, y] = [origin[0] + left * step, origin[1] + top * step];
  const area = {
    x: rect.x + x * side,
    y: rect.y + y * side,
    width: Math.max(Math.min(columns * every * step, plane[0] - x) * side, 1),
    height: Math.max(Math.min(rows * every * step, plane[1] - y) * side, 1),
  };
  if (look.shown().length === 4) checker(area, surface);
  const image = raster(columns, rows, (pixels) =>
    (look.shown().length > 1 ? mixColors : mapColors)(scene, window, pixels),
  );
  pen.imageSmoothingEnabled = side < SHARP;
  pen.drawImage(image, area.x, area.y, area.width, area.height);
  if (side >= LABELLED && step === 1 && !sheet.header.thumbnail) label(scene, window, surface);
}

/** @type {Painter} */
export const picture = {
  margins: [16, 16, 16, 16],
  aspect: ([width, height]) => width / height,

  want({ plane, surface, rect }) {
    const { left, top, columns, rows, every } = inView(plane, [rect.x, rect.y], rect.width / plane[0], surface);
    const most = [Math.max(columns, 1), Math.max(rows, 1)];
    return { window: [left, top, most[0] * every, most[1] * every], most, backdrop: true };
  },

  paint(scene, surface) {
    const [{ sheet, rect }, { pen }] = [scene, surface];
    const side = rect.width / sheet.plane[0];
    if (sheet.backdrop && !fillsView(scene, surface)) paintSamples({ ...scene, sheet: sheet.backdrop }, surface);
    paintSamples(scene, surface);
    if (sheet.header.thumbnail) return;

    // A lone NaN is too small to see, or falls between the samples.
    Object.assign(pen, { strokeStyle: FLAW_INK, lineWidth: 1.5 });
    const { flaws, places } = sheet.flaws();
    for (const element of side < 8 && flaws <= MOST_PLACES ? places : []) {
      const [x, y] = [(element % sheet.plane[0]) + 0.5, Math.floor(element / sheet.plane[0]) + 0.5];
      pen.beginPath();
      pen.arc(rect.x + x * side, rect.y + y * side, 9, 0, 2 * Math.PI);
      pen.stroke();
    }
  },

  probe({ sheet }, u, v) {
    const [width, height] = sheet.plane;
    const [x, y] = [u * width, v * height];
    return { x, y, element: x >= 0 && x < width && y >= 0 && y < height ? Math.floor(y) * width + Math.floor(x) : -1 };
  },
};
