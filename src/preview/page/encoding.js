// What an output's options make of its values, so that a picture on the page is the picture in its file.

/** @import { Output, Pair } from "./data.js" */

/**
 * @typedef {object} Encoding The options of `cl.output`. A range of one pair is the output's own `range`.
 * @property {string[]} formats
 * @property {number | null} bits
 * @property {"auto" | {lanes: Pair[]} | null} range
 * @property {"no" | "encode" | "already"} srgb
 * @property {"grey_alpha" | "red_green" | null} channels
 * @property {{coverage: number | null} | null} mips
 * @property {string | null} compress
 * @property {number | null} sequence
 *
 * @typedef {{low: number, gain: number, isSrgb: boolean}} Curve Takes the values of one lane to 0..255.
 */

/** These store values as they are, and not as pixels. */
const EXACT = ["npy", "npz", "csv", "tsv", "json", "bin"];
const STEPS = 4096;
const SRGB = Float32Array.from({ length: STEPS + 1 }, (_, step) => {
  const linear = step / STEPS;
  return 255 * (linear <= 0.0031308 ? 12.92 * linear : 1.055 * linear ** (1 / 2.4) - 0.055);
});

/**
 * @param {number} value
 * @param {Curve} curve
 */
export function level(value, { low, gain, isSrgb }) {
  const linear = (value - low) * gain;
  return isSrgb && linear > 0 && linear < 255 ? SRGB[Math.round((linear * STEPS) / 255)] : linear;
}

/**
 * Whether the script has named a format for a picture, and so nothing is stretched to fit.
 * @param {Output} output
 */
export function isPictureFile({ encoding }) {
  return !!encoding?.formats.some((format) => !EXACT.includes(format));
}

/**
 * The value that is white where there is no range.
 * @param {Output} output
 */
export function white({ layout, encoding }) {
  const scalar = layout && "Vector" in layout ? layout.Vector[0] : "Float";
  if (["Half", "Float", "Double"].includes(scalar)) return 1;
  return scalar === "UShort" || (scalar !== "UChar" && encoding?.bits === 16) ? 65535 : 255;
}

/**
 * The pair that the script has given one lane, if it has given one to each.
 * @param {Output} output
 * @param {number} lane
 */
export function laneRange({ encoding }, lane) {
  return encoding?.range && encoding.range !== "auto" ? encoding.range.lanes.at(lane) : undefined;
}

/**
 * @param {import("./camera.js").Scene} scene
 * @param {number} lane
 * @param {boolean} isAlpha
 * @returns {Curve}
 */
export function curveOf({ sheet: { output }, look, scale }, lane, isAlpha) {
  const own = isAlpha || look.range === null ? laneRange(output, lane) : undefined;
  const [low, high] = own ?? (isAlpha ? [0, white(output)] : scale);
  return { low, gain: 255 / (high - low), isSrgb: !isAlpha && output.encoding?.srgb === "encode" };
}

/**
 * The level of the blue that two lanes lack. In a file with no options it is that of a value of 0.
 * @param {Output} output
 * @param {Curve} red
 */
export function spareBlue(output, red) {
  return isPictureFile(output) || output.encoding?.channels ? 0 : level(0, red);
}
