// The toolbar's controls for a view in space.
import { MAPS } from "./colors.js";
import { group, restyle, toggle, updates } from "./controls.js";
import { box, briefWithin, make, menu, setText, slider } from "./dom.js";
import { readNumber } from "./numbers.js";
import { tintsOf } from "./tint.js";

/** @import { Sheet } from "./data.js" */
/** @import { Look } from "./look.js" */

const PLAIN = "(plain)";
const LEVEL_STEPS = 200;

/**
 * @param {Sheet} sheet
 * @param {Look} look
 */
function colouring(sheet, look) {
  const [names, shown] = [[PLAIN, ...tintsOf(sheet).keys()], look.tintOf(sheet) ? `${look.attribute}` : PLAIN];
  const attributes = menu("Colour by", names, shown, (attribute) => restyle(look, { attribute, range: null }));
  const maps = menu("Colour map", [...MAPS.keys()], look.map, (map) => restyle(look, { map }));
  updates.push((scene) => (maps.hidden = look.tintOf(scene.sheet)?.lanes.length !== 1));
  return group("Colour", attributes, maps);
}

/** @param {Look} look */
function relief(look) {
  const height = slider("Relief", { min: 0, max: 1, step: 0.01 }, (value) => restyle(look, { relief: value }));
  height.show(look.relief);
  return group("Relief", height.input);
}

/** @param {Look} look */
function level(look) {
  let [low, high] = [0, 1];
  const refusal = make("span", { className: "refusal" });
  const typed = box("Level", (text) => {
    const value = text.trim() ? readNumber(text) : null;
    setText(refusal, typeof value === "string" ? value : "");
    if (typeof value !== "string") restyle(look, { level: value });
  });
  const slid = slider("Level, from the least to the greatest", { min: 0, max: 1, step: 1 / LEVEL_STEPS }, (part) =>
    restyle(look, { level: low + part * (high - low) }),
  );
  updates.push(({ sheet }) => {
    ({ low, high } = sheet.extent([0]));
    typed.show(briefWithin(look.levelOf(sheet), high - low));
    slid.show((look.levelOf(sheet) - low) / (high - low || 1));
  });
  return group("Level", slid.input, typed.input, refusal);
}

/**
 * @param {Sheet} sheet
 * @param {Look} look
 * @param {() => HTMLElement} range Makes the control of the range.
 */
export function solidControls(sheet, look, range) {
  const wires = toggle(
    "Wires",
    "Show the edges of the triangles",
    () => look.hasWires,
    (isOn) => (look.hasWires = isOn),
  );
  const light = toggle(
    "Light",
    "Without it, the colours are the values",
    () => look.isLit,
    (isOn) => (look.isLit = isOn),
  );
  wires.hidden = look.mode === "space" || !!sheet.header.members?.every(({ role }) => role !== "corners");
  if (sheet.header.layers) return [level(look), group("", wires)];
  const scale = range();
  updates.push((scene) => (scale.hidden = look.mode !== "surface" && !look.tintOf(scene.sheet)));
  return [colouring(sheet, look), scale, ...(look.mode === "surface" ? [relief(look)] : []), group("", wires, light)];
}
