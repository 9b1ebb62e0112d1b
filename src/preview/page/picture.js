// 2D data as a picture. Only what is in view is coloured, and no finer than the screen, so any size can be shown.
import { FLAW_INK, INFINITE, NAN, colorMap } from "./colors.js";
import { brief, clamp, raster } from "./dom.js";
import { curveOf, level, spareBlue } from "./encoding.js";

/** @import { Painter, Rect, Scene } from "./camera.js" */
/** @import { Pair } from "./data.js" */
/** @import { Surface } from "./dom.js" */
/** @typedef {{left: number, top: number, columns: number, rows: number, every: number}} Window */

/** In screen pixels to an element: from here they are squares, and from here they have their values on them. */
const [SHARP, LABELLED] = [2, 64];
/** Where tiles meet, both ends of a picture are in view. It is then sent whole, with up to this many samples a side. */
const MOST_ACROSS_TILES = 4096;
/** In pixels: the width of a digit of a label, and the least that a long, thin picture is drawn across. */
const [DIGIT, THINNEST] = [6.7, 24];
/** The radius of the ring around a NaN, which serves for all those within it. */
const RING = 9;

/**
 * @param {Scene} scene
 * @param {Window} window
 * @param {Uint32Array} pixels
 */
function mapColors(scene, { left, top, columns, rows, every }, pixels) {
  const { sheet, look } = scene;
  const { values, first, step } = sheet.lane(look.shown()[0]);
  const [map, curve] = [colorMap(look.map), curveOf(scene, look.shown()[0], false)];
  // Alpha is stored as it is.
  curve.isSrgb &&= look.shown()[0] !== 3;
  for (let row = 0, out = 0; row < rows; row++) {
    let at = first + ((top + row * every) * sheet.width + left) * step;
    for (let column = 0; column < columns; column++, at += every * step) {
      const value = values[at];
      if (Number.isFinite(value)) pixels[out++] = map[clamp(level(value, curve) + 0.5, 0, 255) | 0];
      else pixels[out++] = Number.isNaN(value) ? NAN : INFINITE;
    }
  }
}

/**
 * @param {Scene} scene
 * @param {Window} window
 * @param {Uint32Array} pixels
 */
function mixColors(scene, { left, top, columns, rows, every }, pixels) {
  const { sheet, look } = scene;
  const shown = look.channel === "YA" ? [0, 0, 0, 1] : look.shown();
  const [lanes, bytes] = [shown.map((index) => sheet.lane(index)), new Uint8ClampedArray(pixels.buffer)];
  const curves = shown.map((lane, place) => curveOf(scene, lane, place === 3));
  const [{ values: reds, first: red, step }, { values: greens, first: green }] = lanes;
  const [blue, alpha, noBlue] = [lanes.at(2), lanes.at(3), spareBlue(sheet.output, curves[0])];
  const isAsStored = curves.every(({ low, gain, isSrgb }) => low === 0 && gain === 1 && !isSrgb);
  const isPlain = reds instanceof Uint8Array && step === 4 && blue && blue.first === 2 && isAsStored;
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
      const b = blue ? blue.values[blue.first + at] : 0;
      const a = alpha ? alpha.values[alpha.first + at] : 0;
      bytes[4 * out] = level(r, curves[0]);
      bytes[4 * out + 1] = level(g, curves[1]);
      bytes[4 * out + 2] = blue ? level(b, curves[2]) : noBlue;
      bytes[4 * out + 3] = alpha ? level(a, curves[3]) : 255;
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
 * Where the first sample begins on the canvas.
 * @param {Scene} scene
 */
function cornerOfSamples({ sheet: { origin, plane }, rect }) {
  return [rect.x + (origin[0] * rect.width) / plane[0], rect.y + (origin[1] * rect.height) / plane[1]];
}

/**
 * Where a picture is drawn, which for a strip is wider than its true shape.
 * @param {Rect} rect
 */
function thickened(rect) {
  const width = Math.max(rect.width, Math.min(THINNEST, rect.height / 16));
  const height = Math.max(rect.height, Math.min(THINNEST, rect.width / 16));
  return { x: rect.x - (width - rect.width) / 2, y: rect.y - (height - rect.height) / 2, width, height };
}

/**
 * A channel of a sample, with as many of its digits as there is room for.
 * @param {Scene} scene
 * @param {number} sample
 * @param {number} channel
 * @param {number} room In characters.
 */
function fitted({ sheet }, sample, channel, room) {
  const { values, first, step } = sheet.lane(channel);
  const value = values[first + sample * step];
  let text = channel < sheet.channels.length ? sheet.exact(sample, channel) : brief(value, 7);
  for (let digits = Math.min(room, 16); text.length > room && digits > 0; digits--) text = brief(value, digits);
  return text;
}

/**
 * @param {Scene} scene
 * @param {Window} window
 * @param {Surface} surface
 */
function label(scene, { left, top, columns, rows }, { pen }) {
  const { sheet, look, rect } = scene;
  const [lanes, side] = [look.shown(), rect.width / sheet.plane[0]];
  const [startX, startY] = cornerOfSamples(scene);
  Object.assign(pen, { textAlign: "center", fillStyle: "#fff", strokeStyle: "#000a", lineWidth: 3, lineJoin: "round" });
  for (let y = top; y < top + rows; y++) {
    for (let x = left; x < left + columns; x++) {
      lanes.forEach((channel, line) => {
        const text = fitted(scene, y * sheet.width + x, channel, Math.floor((side - 3) / DIGIT));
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
function cellsInView(size, corner, side, { width, height, density }) {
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
  const { left, top, columns, rows, every } = cellsInView(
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
  const window = cellsInView([sheet.width, sheet.height], cornerOfSamples(scene), side * step, surface);
  const { left, top, columns, rows, every } = window;
  if (columns <= 0 || rows <= 0) return;

  const [x, y] = [origin[0] + left * step, origin[1] + top * step];
  // A tile's height is rounded to the screen's pixels, so its cells are not quite square.
  const whole = thickened(rect);
  const [wide, tall] = [whole.width / plane[0], whole.height / plane[1]];
  const area = {
    x: whole.x + x * wide,
    y: whole.y + y * tall,
    width: Math.max(Math.min(columns * every * step, plane[0] - x) * wide, 1),
    height: Math.max(Math.min(rows * every * step, plane[1] - y) * tall, 1),
  };
  if (look.shown().length === 4 || look.channel === "YA") checker(area, surface);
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

  want({ plane, surface, rect, tiles }) {
    const all = tiles.map(({ x, y }) => cellsInView(plane, [x, y], rect.width / plane[0], surface));
    const seen = all.filter(({ columns, rows }) => columns > 0 && rows > 0);
    const { left, top, columns, rows, every } = seen[0] ?? all[all.length >> 1];
    if (seen.length > 1) {
      return { most: plane.map((side) => Math.min(Math.ceil(side / every), MOST_ACROSS_TILES)) };
    }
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
    /** @type {number[][]} */
    const rings = [];
    for (const element of side < 8 ? sheet.flaws().places : []) {
      const x = rect.x + ((element % sheet.plane[0]) + 0.5) * side;
      const y = rect.y + (Math.floor(element / sheet.plane[0]) + 0.5) * side;
      if (rings.some((other) => Math.hypot(other[0] - x, other[1] - y) < RING)) continue;
      rings.push([x, y]);
      pen.beginPath();
      pen.arc(x, y, RING, 0, 2 * Math.PI);
      pen.stroke();
    }
  },

  probe({ sheet, rect }, u, v) {
    const [[width, height], whole] = [sheet.plane, thickened(rect)];
    const x = (width * (u * rect.width + (rect.x - whole.x))) / whole.width;
    const y = (height * (v * rect.height + (rect.y - whole.y))) / whole.height;
    return { x, y, element: x >= 0 && x < width && y >= 0 && y < height ? Math.floor(y) * width + Math.floor(x) : -1 };
  },
};
