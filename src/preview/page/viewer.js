// The output on show. Only the part that is in view is ordered, and the next version only as this one is drawn,
// so a slow page skips frames.
import { Camera, inset } from "./camera.js";
import { compressed } from "./compressed.js";
import { INSPECTED, SMALL_PLANE, planeOf } from "./data.js";
import { byId, prepare, setText } from "./dom.js";
import { announce, on, send } from "./link.js";
import { lookOf } from "./look.js";
import { orbitOf } from "./orbit.js";
import { picture } from "./picture.js";
import { plot } from "./plot.js";
import { points } from "./points.js";
import { solid } from "./solid.js";

/** @import { Scene } from "./camera.js" */
/** @import { Output, Sheet } from "./data.js" */

export const PAINTERS = { picture, plot, points, mesh: solid, space: solid, surface: solid };
export const canvas = /** @type {HTMLCanvasElement} */ (byId("canvas"));
const MOST_LINES = 1000;

/** Outputs that are drawn alike share one, so that the same spot can be compared in each. */
const cameras = { picture: new Camera(), plot: new Camera(), points: new Camera(), text: new Camera() };

/** @param {Output} output */
function cameraOf(output) {
  const { mode } = lookOf(output);
  if (mode === "mesh" || mode === "space" || mode === "surface") return orbitOf(output.name);
  if (mode !== "points") cameras[mode].suit(planeOf(output.shape ?? [0], lookOf(output).slice));
  return cameras[mode];
}

/** @type {Output[]} */
let outputs = [];
/** @type {Sheet | null} */
let sheet = null;
/** @type {Scene | null} What is on the canvas. */
let scene = null;
let [index, ticket, isDue, hasFailed] = [-1, 0, false, false];
/** @type {Sheet | null} The answer to the last order, until the next order is sent. */
let answer = null;
/** What the last order was for, and whether it is to be answered at once, and not with the next version. */
let [ordered, isPrompt] = ["", false];
/** What the inspector calls the buffer that it has put on show. */
let inspected = "";

/**
 * What to order of an output, as the page now shows it.
 * @param {Output} output
 */
function want(output) {
  const look = lookOf(output);
  const [{ mode, slice }, plane] = [look, planeOf(output.shape ?? [0], look.slice)];
  if (output.type === "mesh") return {};
  if (plane[0] * plane[1] <= SMALL_PLANE && !(mode === "surface" && slice)) {
    return { slice, statistics: !!slice && look.needsStatistics(output) };
  }
  const basics = { mode, slice, statistics: look.needsStatistics(output) };
  if (mode === "text") {
    return { ...basics, window: [0, 0, Math.min(plane[0], MOST_LINES), Math.ceil(MOST_LINES / plane[0])] };
  }
  const [{ clientWidth: width, clientHeight: height }, painter] = [byId("stage"), PAINTERS[mode]];
  const surface = { width, height, density: devicePixelRatio };
  const room = inset(surface, painter.margins);
  const rect = cameraOf(output).place(room, painter.aspect(plane));
  return { ...basics, ...painter.want({ plane, look, surface, room, rect, tiles: cameraOf(output).tiles(rect) }) };
}

/** Orders the next version once this one has come, and this one again if the user now wants another part of it. */
function order() {
  const output = sheet?.header.ticket === ticket ? sheet.output : outputs[index];
  if (!output) return;
  const wanted = want(output);
  const view = JSON.stringify(wanted);
  // During a drag, what is on its way is still worth showing.
  if (!answer && (view === ordered || isPrompt)) return;
  const after = answer?.header.view === view ? answer.header.revision : 0;
  [answer, ordered, isPrompt] = [null, view, after === 0];
  send({ order: { index, after, ticket, view, ...wanted } });
}

/** Asks for the output afresh, and ignores what is on its way. */
function refetch() {
  [ticket, answer, ordered, isPrompt] = [ticket + 1, null, "", false];
  order();
}

/** @param {number} chosen */
export function select(chosen) {
  index = chosen;
  refetch();
}

export function camera() {
  return sheet ? cameraOf(sheet.output) : cameras.text;
}

export function redraw() {
  if (!isDue) requestAnimationFrame(draw);
  isDue = true;
}

/** @param {Sheet} shown */
export function textOf(shown, most = MOST_LINES) {
  const { failure, text = "" } = shown.header;
  if (failure || !shown.output.shape) return failure ?? text;
  const lines = Array.from({ length: Math.min(shown.count, most) }, (_, element) => shown.readout(element));
  if (shown.total > lines.length) lines.push(`… and ${shown.total - lines.length} more`);
  return shown.total ? lines.join("\n") : "(empty)";
}

/** @param {Sheet} shown */
function caption({ output: { name } }) {
  return name === INSPECTED ? inspected : name;
}

function draw() {
  isDue = false;
  order();
  if (!sheet) return;
  const look = lookOf(sheet.output);
  // The part that was ordered for one way of drawing is of no use to another.
  const isOtherPart = sheet.count < sheet.total && JSON.parse(sheet.header.view).mode !== look.mode;
  const isOtherRank = !!sheet.header.layers !== (look.mode === "surface" && !!look.slice) && sheet.total > 0;
  if ((isOtherPart || isOtherRank) && !hasFailed) return;

  const painter = look.mode === "text" || sheet.total === 0 ? null : PAINTERS[look.mode];
  [byId("text").hidden, canvas.hidden, scene] = [!!painter, !painter, null];
  if (!painter) setText(byId("text"), textOf(sheet));
  else if (canvas.clientWidth > 0 && canvas.clientHeight > 0) {
    const surface = prepare(canvas);
    const room = inset(surface, painter.margins);
    scene = { sheet, look, room, rect: camera().place(room, painter.aspect(sheet.plane)), scale: look.scale(sheet) };
    const asInFile = compressed(scene);
    canvas.dataset.compressed = `${!!asInFile}`;
    for (const rect of camera().tiles(scene.rect)) painter.paint({ ...(asInFile ?? scene), rect }, surface);
  }
  canvas.ariaLabel = sheet.output.name;
  setText(Object.assign(byId("name"), { title: caption(sheet) }), caption(sheet));
  setText(byId("about"), sheet.about());
  announce("drawn", { sheet, scene });
}

/**
 * Where a place on the canvas is in the unit square.
 * @param {number[]} place
 */
export function locate([across, down]) {
  const rect = scene?.rect;
  return rect ? { u: (across - rect.x) / rect.width, v: (down - rect.y) / rect.height, rect } : null;
}

/**
 * What is at a place on the canvas.
 * @param {number[]} place
 */
export function probe(place) {
  const found = locate(place);
  if (!found || !scene || scene.look.mode === "text") return null;
  const { u, v, rect } = found;
  const inTile = (/** @type {number} */ at) => (camera().isTiled && at >= -1 && at < 2 ? at - Math.floor(at) : at);
  return { u, v, rect, ...PAINTERS[scene.look.mode].probe(scene, inTile(u), inTile(v)) };
}

on("outputs", (list) => (outputs = list));
on("inspected", (text) => (inspected = text ?? inspected));
on("compressed", redraw);
on("connected", (isConnected) => isConnected && refetch());
on("sheet", (/** @type {Sheet} */ arrived) => {
  const { thumbnail, probe: isProbe, failure, view } = arrived.header;
  if (thumbnail || isProbe || arrived.header.ticket !== ticket) return;
  // An order that another has replaced may have been answered first.
  if (view === ordered) answer = arrived;
  hasFailed = !!failure;
  // What the page has of an output stays on show, if the output has gone with its process.
  if (!failure || sheet?.header.index !== arrived.header.index) sheet = arrived;
  redraw();
});
new ResizeObserver(redraw).observe(byId("stage"));
