// The output on show. The next version is ordered only as this one is drawn, so a slow page skips frames.
import { Camera, inset } from "./camera.js";
import { byId, prepare, setText } from "./dom.js";
import { announce, on, send } from "./link.js";
import { lookOf } from "./look.js";
import { picture } from "./picture.js";
import { plot } from "./plot.js";
import { points } from "./points.js";

/** @import { Scene } from "./camera.js" */
/** @import { Output, Sheet } from "./data.js" */

export const PAINTERS = { picture, plot, points };
export const canvas = /** @type {HTMLCanvasElement} */ (byId("canvas"));
const MOST_LINES = 1000;

/** Outputs that are drawn alike share one, so that the same spot can be compared in each. */
const cameras = { picture: new Camera(), plot: new Camera(), points: new Camera(), text: new Camera() };
/** @type {Output[]} */
let outputs = [];
/** @type {Sheet | null} */
let sheet = null;
/** @type {Scene | null} What is on the canvas. */
let scene = null;
/** @type {number[] | null} */
let cursor = null;
let [index, ticket, isDue, isOwed] = [-1, 0, false, false];

/** @param {number} after A revision. */
function order(after) {
  if (outputs[index]) send({ order: { index, after, ticket, slice: lookOf(outputs[index]).slice } });
}

/** Asks for the output afresh, and ignores what is on its way. */
export function refetch() {
  [ticket, isOwed] = [ticket + 1, false];
  order(0);
}

/** After a change of slice. While a slider is dragged, what is on its way is still worth showing. */
export function reslice() {
  order(0);
}

/** @param {number} chosen */
export function select(chosen) {
  index = chosen;
  refetch();
}

export function camera() {
  return cameras[sheet ? lookOf(sheet.output).mode : "text"];
}

export function redraw() {
  if (!isDue) requestAnimationFrame(draw);
  isDue = true;
}

/** @param {Sheet} shown */
export function textOf(shown, most = MOST_LINES) {
  if (!shown.output.shape) return shown.header.text;
  const lines = Array.from({ length: Math.min(shown.count, most) }, (_, element) => shown.readout(element));
  if (shown.count > most) lines.push(`… and ${shown.count - most} more`);
  return shown.count ? lines.join("\n") : "(empty)";
}

/**
 * Whether a sheet is the slice that the user now wants.
 * @param {Sheet} shown
 */
function isRightSlice({ header, output }) {
  const [wanted, shape] = [lookOf(output).slice, output.shape ?? []];
  return !wanted || !header.slice || `${header.slice}` === `${[wanted[0], Math.min(wanted[1], shape[wanted[0]] - 1)]}`;
}

function draw() {
  isDue = false;
  if (!sheet) return;
  if (isOwed) order(isRightSlice(sheet) ? sheet.header.revision : 0);
  isOwed = false;

  const look = lookOf(sheet.output);
  const painter = look.mode === "text" || sheet.count === 0 ? null : PAINTERS[look.mode];
  [byId("text").hidden, canvas.hidden, scene] = [!!painter, !painter, null];
  if (!painter) setText(byId("text"), textOf(sheet));
  else if (canvas.clientWidth > 0 && canvas.clientHeight > 0) {
    const surface = prepare(canvas);
    const room = inset(surface, painter.margins);
    scene = { sheet, look, room, rect: camera().place(room, painter.aspect(sheet)), scale: look.scale(sheet) };
    painter.paint(scene, surface);
  }
  const { name, type, shape } = sheet.output;
  const { flaws } = sheet.flaws();
  canvas.ariaLabel = name;
  setText(byId("about"), shape ? `${type}  ${shape.join(" × ")}` : "plain data");
  setText(byId("flaws"), flaws ? `${flaws} NaN or infinite` : "");
  readOut();
  announce("drawn", { sheet, scene });
}

/**
 * What is at a place on the canvas.
 * @param {number[]} place
 */
export function probe([across, down]) {
  if (!scene || scene.look.mode === "text") return null;
  const { rect } = scene;
  const [u, v] = [(across - rect.x) / rect.width, (down - rect.y) / rect.height];
  return { u, v, rect, ...PAINTERS[scene.look.mode].probe(scene, u, v) };
}

function readOut() {
  const element = (cursor && probe(cursor)?.element) ?? -1;
  setText(byId("readout"), scene && element >= 0 ? scene.sheet.readout(element) : "");
}

/** @param {number[] | null} place */
export function hover(place) {
  cursor = place;
  readOut();
}

on("outputs", (list) => (outputs = list));
on("connected", (isConnected) => isConnected && refetch());
on("sheet", (/** @type {Sheet} */ arrived) => {
  if (arrived.header.thumbnail || arrived.header.ticket !== ticket) return;
  [sheet, isOwed] = [arrived, true];
  redraw();
});
new ResizeObserver(redraw).observe(byId("stage"));
