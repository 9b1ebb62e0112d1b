// Numbers as people type them, and the steps that the arrow keys take.
import { clamp } from "./dom.js";

/** @typedef {{kind: string, min: number | null, max: number | null, step: number | null}} Scale */

/** A slider has at least this many steps. */
const SLIDER_STEPS = 200;

/**
 * Reads what `--set` reads as one number: `1e3`, `0,5`, `0xff`, `1_000`, `0.5f`.
 * @param {string} typed
 * @returns {number | string} The number, or why there is none.
 */
export function readNumber(typed) {
  const text = typed.trim().replaceAll("\u2212", "-").replaceAll("_", "").toLowerCase();
  if (/^[-+]?0*[1-9]\d{0,2},\d{3}$/.test(text)) {
    return `"${typed.trim()}" is ambiguous; write ${text.replace(",", "")} or ${text.replace(",", ".")}`;
  }
  const plain = text.startsWith("0x") ? text : text.replace(/f$/, "").replace(",", ".");
  return plain && Number.isFinite(Number(plain)) ? Number(plain) : `"${typed.trim()}" is not a number`;
}

/** @param {number} value */
function powerOfTenBelow(value) {
  return Number(`1e${value.toExponential().split("e")[1]}`);
}

/**
 * The step that the declaration gives or implies, if there is one.
 * @param {Scale} scale
 */
export function sliderStep({ kind, min, max, step }) {
  if (step && step > 0) return step;
  if (kind === "integer") return 1;
  return min !== null && max !== null && max > min ? powerOfTenBelow((max - min) / SLIDER_STEPS) : null;
}

/**
 * For a float without a declared step, a unit of the value's second digit, or the slider's step if that is finer.
 * @param {Scale} scale
 * @param {number} value
 */
export function arrowStep(scale, value) {
  const coarsest = sliderStep(scale);
  if (value === 0) return coarsest ?? 0.1;
  if (coarsest !== null && (scale.step || scale.kind === "integer")) return coarsest;
  return Math.min(powerOfTenBelow(value) / 10, coarsest ?? Infinity);
}

/**
 * The text of a number plus `change`, kept within the bounds.
 * @param {Scale} scale
 * @param {string} text
 * @param {number} value What `text` reads as, which may have lost the last digits of a 64-bit integer.
 * @param {number} change
 */
export function stepped({ kind, min, max }, text, value, change) {
  const sum = value + change;
  const bounded = clamp(sum, min ?? -Infinity, max ?? Infinity);
  if (bounded !== sum) return `${bounded}`;
  if (kind === "integer" && /^-?\d+$/.test(text) && Number.isInteger(change)) return `${BigInt(text) + BigInt(change)}`;
  // Rounding takes away the binary noise of a sum such as 0.1 + 0.2.
  return `${Number(sum.toPrecision(14))}`;
}
