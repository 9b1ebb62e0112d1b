// The colours of a shape in space: one of its attributes, through a colour map or as red, green and blue.
import { INFINITE, NAN, colorMap } from "./colors.js";
import { clamp } from "./dom.js";
import { level } from "./encoding.js";
import { MeshSheet } from "./mesh.js";

/** @import { Scene } from "./camera.js" */
/** @import { Sheet } from "./data.js" */
/**
 * @typedef {object} Tint
 * @property {Sheet} sheet
 * @property {number[]} lanes One channel, or two or three for a colour.
 * @property {boolean} isOfTriangles
 * @property {[number, number] | null} range The usual one, if it has one.
 */

/** @type {Record<string, [number, number] | undefined>} */
const USUAL_RANGES = { colors: [0, 1], uvs: [0, 1], normals: [-1, 1], tangents: [-1, 1] };

/**
 * All that a sheet's shape can be coloured by, by name.
 * @param {Sheet} whole
 */
export function tintsOf(whole) {
  /** @type {Map<string, Tint>} */
  const tints = new Map();
  const members = whole instanceof MeshSheet ? [...whole.ofVertices, ...whole.ofTriangles] : [];
  for (const [path, sheet] of members) {
    const { channels, output } = sheet;
    const isVector = !!output.layout && "Vector" in output.layout && channels.length > 1;
    const range = isVector && channels[0].scalar === "UChar" ? [0, 255] : (USUAL_RANGES[path] ?? null);
    const basics = { sheet, isOfTriangles: path.startsWith("faces/"), range: /** @type {Tint["range"]} */ (range) };
    if (isVector && channels.length <= 4) tints.set(path, { ...basics, lanes: [0, 1, 2].slice(0, channels.length) });
    channels.forEach(({ name }, lane) =>
      tints.set(name === "value" ? path : `${path}.${name}`, { ...basics, lanes: [lane] }),
    );
  }
  if (whole.header.layers) return tints;
  whole.channels.forEach(({ name }, lane) =>
    tints.set(name, { sheet: whole, lanes: [lane], isOfTriangles: false, range: null }),
  );
  return tints;
}

/**
 * A little-endian RGBA word for each element of the tint's sheet.
 * @param {Tint} tint
 * @param {Scene} scene
 */
export function colorsOf({ sheet, lanes }, { look, scale: [low, high] }) {
  const [words, map] = [new Uint32Array(sheet.count), colorMap(look.map)];
  // A mesh's colours are linear, unless they are bytes.
  const isSrgb = look.attribute === "colors" && sheet.channels[0].scalar !== "UChar";
  const curve = { low, gain: 255 / (high - low), isSrgb };
  const all = lanes.map((lane) => sheet.lane(lane));
  for (let i = 0; i < words.length; i++) {
    let [word, sum] = [0xff000000, 0];
    for (let lane = 0; lane < all.length; lane++) {
      const value = all[lane].values[all[lane].first + i * all[lane].step];
      word |= clamp(level(value, curve) + 0.5, 0, 255) << (8 * lane);
      sum += Math.abs(value);
    }
    if (!Number.isFinite(sum)) words[i] = Number.isNaN(sum) ? NAN : INFINITE;
    else words[i] = all.length > 1 ? word : map[word & 255];
  }
  return words;
}
