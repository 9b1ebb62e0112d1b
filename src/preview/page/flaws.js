// The count of the elements that are NaN or infinite, and the way to the first of them.
import { byId, setText } from "./dom.js";
import { announce, on } from "./link.js";
import { lookOf } from "./look.js";
import { camera, redraw } from "./viewer.js";

/** @import { Sheet } from "./data.js" */

/**
 * @param {number} index
 * @param {number[]} shape
 */
function coordinatesOf(index, shape) {
  return shape.map((side, axis) => Math.floor(index / shape.slice(0, axis).reduce((a, b) => a * b, 1)) % side);
}

/**
 * How many there are in all of an output, and where the first is.
 * @param {Sheet} sheet
 */
function census(sheet) {
  const [{ flaws, places }, { volume, layers }] = [sheet.flaws(), sheet.header];
  const [count, first] = volume ? [volume.flaws, volume.first] : [flaws, places.at(0) ?? null];
  if (first === null) return { count, at: null };
  // A level surface comes with the places of the whole volume, which its plane does not count in.
  if (layers) return { count, at: null };
  return { count, at: volume ? coordinatesOf(first, sheet.output.shape ?? []) : sheet.placeOf(first) };
}

/**
 * Brings an element to the middle of the view, and traces it if the inspector is open.
 * @param {Sheet} sheet
 * @param {number[]} at
 */
function goTo(sheet, at) {
  const look = lookOf(sheet.output);
  if (look.slice) look.slice = [look.slice[0], at[look.slice[0]]];
  const [x, y = 0] = at.filter((_, axis) => axis !== look.slice?.[0]);
  if (["picture", "plot"].includes(look.mode) && camera().zoom > 1) {
    camera().center = [(x + 0.5) / sheet.plane[0], (y + 0.5) / sheet.plane[1]];
  }
  announce("chosen", { sheet, at });
  redraw();
}

on("drawn", (/** @type {{sheet: Sheet}} */ { sheet }) => {
  const { count, at } = census(sheet);
  const here = sheet.header.volume ? `, ${sheet.flaws().flaws} in this slice` : "";
  setText(byId("flaws"), count ? `${count} NaN or infinite${here}` : "");
  setText(byId("first-flaw"), at ? `first at [${at.join(", ")}]` : "");
  Object.assign(byId("first-flaw"), { hidden: !at, onclick: () => at && goTo(sheet, at) });
  byId("cause").hidden = !count;
});
