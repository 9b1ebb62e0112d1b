// The exact value under the cursor. Where the page has only a sample of the output, that one element is ordered.
import { byId, setText } from "./dom.js";
import { announce, on, send } from "./link.js";
import { probe } from "./viewer.js";

/** @import { Sheet } from "./data.js" */

/** @type {number[] | null} */
let cursor = null;
/** @type {Sheet | null} What is drawn. */
let shown = null;
/** @type {Sheet | null} The answer to the last order. */
let spot = null;
/** The element and version that were last ordered, and whether the answer is still to come. */
let [asked, isAwaited] = ["", false];

/**
 * Whether two sheets are of the same plane of the same output.
 * @param {Sheet} a
 * @param {Sheet} b
 */
function isSamePlane({ header: a }, { header: b }) {
  return a.ticket === b.ticket && `${a.slice} ${a.plane}` === `${b.slice} ${b.plane}`;
}

/**
 * Until an order is answered this is the element before, with its own coordinates, so that the line does not flicker.
 * @param {Sheet} sheet
 * @param {number} element Of the plane.
 */
function describe(sheet, element) {
  const { index, ticket, slice, revision } = sheet.header;
  const [x, y] = [element % sheet.plane[0], Math.floor(element / sheet.plane[0])];
  const near = sheet.sampleAt(x, y);
  if (near >= 0 && sheet.step === 1) return sheet.readout(near);

  const wanted = `${ticket} ${slice} ${revision} ${element}`;
  if (wanted !== asked && !isAwaited) {
    [asked, isAwaited] = [wanted, true];
    send({ order: { index, after: 0, ticket, slice, probe: true, window: [x, y, 1, 1] } });
  }
  if (spot?.count === 1 && isSamePlane(spot, sheet)) return spot.readout(0);
  // The output has gone with its process, and the nearest sample is all that is left.
  return spot?.header.failure && near >= 0 ? sheet.readout(near) : "";
}

function readOut() {
  const { element = -1, lines = [], spot: vertex = null } = (cursor && probe(cursor)) ?? {};
  if (element < 0) [spot, asked] = [null, ""];
  setText(byId("readout"), shown && element >= 0 ? describe(shown, element) : lines.join("\n"));
  // What the bottom line has no room for lies over the output.
  const line = byId("readout");
  line.classList.remove("lines");
  line.classList.toggle("lines", lines.length > 1 || (!!line.textContent && line.scrollWidth > line.clientWidth));
  byId("vertex").hidden = !vertex;
  if (vertex) byId("vertex").style.translate = `${vertex[0]}px ${vertex[1]}px`;
}

/** Announces the element that is under the cursor as "chosen", with its sheet. */
export function chooseHovered() {
  const { element = -1 } = (cursor && probe(cursor)) ?? {};
  if (shown && element >= 0) announce("chosen", { sheet: shown, at: shown.placeOf(element) });
}

/** @param {number[] | null} place */
export function hover(place) {
  cursor = place;
  readOut();
}

on("drawn", (/** @type {{sheet: Sheet}} */ { sheet }) => {
  shown = sheet;
  readOut();
});
on("sheet", (/** @type {Sheet} */ arrived) => {
  if (!arrived.header.probe) return;
  [spot, isAwaited] = [arrived, false];
  readOut();
});
on("connected", () => ([asked, isAwaited] = ["", false]));
