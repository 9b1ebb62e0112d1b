// The mouse and fingers. A script with frames gets both buttons, unless the inspector is open.
import { on, send } from "./link.js";
import { Orbit } from "./orbit.js";
import { chooseHovered, hover } from "./readout.js";
import { camera, canvas, locate, probe, redraw } from "./viewer.js";

const [LEFT, RIGHT, MIDDLE] = [1, 2, 4];
/** The wheel's pixels that double the zoom; a pinch comes as a wheel with Ctrl, in smaller ones. */
const [WHEEL, PINCH] = [300, 70];
const LINE_PIXELS = 30;
/** A press that moves fewer pixels than this is a click. */
const STEADY = 4;

/** @type {Map<number, number[]>} Where each pointer that is down is. */
const held = new Map();
/** @type {number[] | null} Where the left button went down, while that may still be a click. */
let pressed = null;
/** @type {number[] | null} Where a pan last was. */
let grip = null;
let [hasFrames, isInspecting, isPaused] = [false, false, false];
/** @typedef {{x: number, y: number, u: number, v: number, left: boolean, right: boolean, inside: boolean}} Mouse */
/** @type {{press: Mouse, latest: Mouse} | null} A press made while paused, which no frame has seen yet. */
let unseen = null;
let lastFrame = 0;

/**
 * While paused, the script's mouse stays where a button went down until a frame has run. Otherwise the way to the
 * Step button would carry the press off with it.
 * @param {Mouse} mouse
 * @param {boolean} isPress
 */
function sendMouse(mouse, isPress) {
  if (!isPaused) unseen = null;
  else if (isPress) unseen = { press: mouse, latest: mouse };
  else if (unseen) unseen.latest = mouse;
  send({ do: "mouse", ...(unseen?.press ?? mouse), left: mouse.left, right: mouse.right });
}

/** @param {MouseEvent} event */
function placeOf({ clientX, clientY }) {
  const { left, top } = canvas.getBoundingClientRect();
  return [clientX - left, clientY - top];
}

function isInteractive() {
  return hasFrames && !isInspecting;
}

/**
 * @param {number[]} a
 * @param {number[]} b
 */
function distance(a, b) {
  return Math.hypot(a[0] - b[0], a[1] - b[1]);
}

/**
 * Zooms about the other finger, and says whether there is one.
 * @param {PointerEvent} event
 */
function pinch(event) {
  const [last, place] = [held.get(event.pointerId), placeOf(event)];
  held.delete(event.pointerId);
  const [other] = held.values();
  if (event.buttons && (last || event.type === "pointerdown")) held.set(event.pointerId, place);
  if (!other) return false;
  const still = locate(other);
  if (last && still) camera().magnify((distance(place, other) || 1) / (distance(last, other) || 1), [still.u, still.v]);
  grip = pressed = null;
  redraw();
  return true;
}

/** @param {PointerEvent} event */
function point(event) {
  if (event.pointerType === "touch" && pinch(event)) return;
  const [place, isOver] = [placeOf(event), event.type !== "pointerleave" && event.type !== "pointercancel"];
  if (event.type === "pointerdown") pressed = event.buttons === LEFT ? place : null;
  else if (pressed && distance(pressed, place) >= STEADY) pressed = null;
  canvas.classList.remove("keyed");
  // In space every button moves the camera, since the script could make nothing of the place.
  const view = camera();
  const orbit = view instanceof Orbit ? view : null;
  if (event.type === "pointerdown") {
    canvas.setPointerCapture(event.pointerId);
    if (orbit || event.buttons & MIDDLE || (event.buttons & LEFT && (event.altKey || !isInteractive()))) grip = place;
  }
  if (!event.buttons) grip = null;
  canvas.classList.toggle("panning", !!grip);
  hover(isOver && !(orbit && grip) ? place : null);
  if (event.type === "pointerup" && pressed) chooseHovered();
  const rect = locate(place)?.rect;
  if (grip && rect) {
    const [across, along] = [place[0] - grip[0], place[1] - grip[1]];
    if (orbit && event.buttons & LEFT && !event.shiftKey) orbit.turn([across, along]);
    else view.pan([across / rect.width, along / rect.height]);
    grip = place;
    return redraw();
  }
  const { x = NaN, y = NaN, u = NaN, v = NaN } = (isInteractive() && !orbit && probe(place)) || {};
  if (Number.isFinite(x + y + u + v)) {
    const [left, right] = [LEFT, RIGHT].map((button) => !!(event.buttons & button));
    const inside = isOver && u >= 0 && u < 1 && v >= 0 && v < 1;
    sendMouse({ x, y, u, v, left, right, inside }, event.type === "pointerdown");
  }
}

/** @param {WheelEvent} event */
function wheel(event) {
  event.preventDefault();
  const [found, pixels] = [locate(placeOf(event)), event.deltaY * (event.deltaMode ? LINE_PIXELS : 1)];
  if (found) camera().magnify(2 ** (-pixels / (event.ctrlKey ? PINCH : WHEEL)), [found.u, found.v]);
  redraw();
}

for (const type of /** @type {const} */ ([
  "pointerdown",
  "pointermove",
  "pointerup",
  "pointerleave",
  "pointercancel",
])) {
  canvas.addEventListener(type, point);
}
canvas.addEventListener("wheel", wheel, { passive: false });
canvas.oncontextmenu = () => !isInteractive() && !(camera() instanceof Orbit);

on("activity", (activity) => {
  [hasFrames, isPaused] = [activity.has_frames, activity.paused];
  canvas.classList.toggle("interactive", hasFrames);
});
on("inspecting", (isOpen) => (isInspecting = isOpen));
on("clock", (/** @type {{frame: number}} */ { frame }) => {
  if (unseen && frame !== lastFrame) {
    send({ do: "mouse", ...unseen.latest });
    unseen = null;
  }
  lastFrame = frame;
});
