// The list of outputs, each with a thumbnail that is a small sample of it, and is renewed only now and then.
import { Camera, inset } from "./camera.js";
import { INSPECTED } from "./data.js";
import { byId, make, prepare } from "./dom.js";
import { announce, on, send } from "./link.js";
import { VIEWS, favourite, lookOf } from "./look.js";
import { PAINTERS, select, textOf } from "./viewer.js";

/** @import { Output, Sheet } from "./data.js" */

const RENEW_MS = 500;

/** @type {{output: Output, button: HTMLButtonElement, canvas: HTMLCanvasElement, sheet?: Sheet}[]} */
const tiles = [];
/** The user's choice, which is in the address so that it survives a refresh. */
let wanted = new URLSearchParams(location.hash.slice(1)).get("output");
let selected = -1;
/** @type {string[] | null} The outputs of the running version. The others are left over from earlier ones. */
let current = null;
/** Whether the inspector's buffer is on show, in the place of the chosen output. */
let isInspecting = false;

/** @param {Output} output */
function isStale(output) {
  return !!current && output.name !== INSPECTED && !current.includes(output.name);
}

function choose() {
  const named = tiles.findIndex((tile) => tile.output.name === (isInspecting ? INSPECTED : wanted));
  const candidates = tiles.map(({ output, button }) => (isStale(output) || button.hidden ? null : output));
  const index = named >= 0 ? named : favourite(candidates);
  tiles.forEach(({ button, output }, other) => {
    button.ariaPressed = `${other === index}`;
    button.classList.toggle("stale", isStale(output));
  });
  byId("stale").hidden = index < 0 || !isStale(tiles[index].output);
  if (index === selected) return;
  select((selected = index));
  tiles[index]?.button.scrollIntoView({ block: "nearest", inline: "nearest" });
}

function listed() {
  return tiles.filter(({ button }) => !button.hidden);
}

/** @param {number} by How many places along the list. */
export function pickNext(by) {
  pick(listed().indexOf(tiles[selected]) + by);
}

/** @param {number} place In the list, which need not be as long. */
export function pick(place) {
  if (!listed()[place]) return;
  [wanted, isInspecting] = [listed()[place].output.name, false];
  announce("picked", null);
  history.replaceState(null, "", `#${new URLSearchParams({ output: wanted })}`);
  choose();
}

/**
 * @param {number} index
 * @param {number} after A revision.
 */
function order(index, after) {
  if (!tiles[index].button.hidden) send({ order: { index, after, thumbnail: true } });
}

/** @param {number} index */
function draw(index) {
  const { canvas, sheet } = tiles[index];
  if (!sheet || canvas.clientWidth === 0) return;
  const [surface, look] = [prepare(canvas), lookOf(sheet.output)];
  if (look.mode === "text" || sheet.count === 0) {
    Object.assign(surface.pen, { fillStyle: "#9a9aa2", font: "9px ui-monospace, monospace", textAlign: "left" });
    return textOf(sheet, 8)
      .split("\n", 8)
      .forEach((line, row) => surface.pen.fillText(line, 5, 13 + 11 * row));
  }
  const mode = look.mode === "surface" ? "picture" : look.mode;
  const [painter, room] = [PAINTERS[mode], inset(surface, Array(4).fill(mode === "picture" ? 0 : 6))];
  const rect = new Camera().place(room, painter.aspect(sheet.plane));
  painter.paint({ sheet, look, room, rect, scale: look.scale(sheet) }, surface);
}

on("outputs", (/** @type {Output[]} */ outputs) => {
  outputs.forEach((output, index) => {
    if (output.view !== null && output.view !== tiles[index]?.output.view && !VIEWS.includes(output.view)) {
      const text = `warning: output '${output.name}' asks for the view '${output.view}'; there are ${VIEWS.join(", ")}`;
      announce("log", [{ kind: "warning", text }]);
    }
    if (!tiles[index]) {
      const canvas = make("canvas");
      const place = listed().length;
      const [title, hidden] = [place < 9 ? `${output.name} (${place + 1})` : output.name, output.name === INSPECTED];
      const button = make("button", { title, hidden, onclick: () => pick(place) }, canvas, output.name);
      byId("strip").append(button);
      tiles.push({ output, button, canvas });
      order(index, 0);
    }
    tiles[index].output = output;
  });
  choose();
});

on("sheet", (/** @type {Sheet} */ sheet) => {
  const { index, revision, thumbnail } = sheet.header;
  if (!thumbnail) return;
  if (!sheet.header.failure) tiles[index].sheet = sheet;
  // A hidden tab gets no animation frames, and so orders nothing.
  requestAnimationFrame(() => {
    draw(index);
    setTimeout(() => order(index, revision), RENEW_MS);
  });
});

on("current", (names) => {
  current = names;
  choose();
});
on("inspected", (caption) => {
  isInspecting = caption !== null;
  choose();
});
on("restyled", () => draw(selected));
on("connected", (isConnected) => isConnected && tiles.forEach((_, index) => order(index, 0)));
new ResizeObserver(() => tiles.forEach((_, index) => draw(index))).observe(byId("strip"));
