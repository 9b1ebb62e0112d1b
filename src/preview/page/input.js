// The mouse and the keys. A script with frames gets both buttons, and the keys once its picture has been clicked.
import { byId } from "./dom.js";
import { on, send } from "./link.js";
import { Orbit } from "./orbit.js";
import { hover } from "./readout.js";
import { pick } from "./strip.js";
import { camera, canvas, locate, probe, redraw } from "./viewer.js";

const [LEFT, RIGHT, MIDDLE] = [1, 2, 4];
/** The wheel's pixels that double the zoom; a pinch comes as a wheel with Ctrl, in smaller ones. */
const [WHEEL, PINCH] = [300, 70];
const LINE_PIXELS = 30;
/** @type {Record<string, number[] | undefined>} The drag that each arrow stands for in a view in space. */
const ARROWS = { ArrowLeft: [-20, 0], ArrowRight: [20, 0], ArrowUp: [0, -20], ArrowDown: [0, 20] };

/** @type {Set<string>} By `code`. */
const down = new Set();
/** @type {number[] | null} Where a pan last was. */
let grip = null;
let [isInteractive, isPaused] = [false, false];
/** @typedef {{x: number, y: number, u: number, v: number, left: boolean, right: boolean, inside: boolean}} Mouse */
/** @type {{press: Mouse, latest: Mouse} | null} A press made while paused, which no frame has seen yet. */
let unseen = null;
let lastFrame = 0;
/** @type {Element | null} The control last pressed with the pointer, unless Tab has moved the focus since. */
let clicked = null;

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

/** @param {PointerEvent} event */
function point(event) {
  const [place, isOver] = [placeOf(event), event.type !== "pointerleave" && event.type !== "pointercancel"];
  // In space every button moves the camera, since the script could make nothing of the place.
  const view = camera();
  const orbit = view instanceof Orbit ? view : null;
  if (event.type === "pointerdown") {
    canvas.setPointerCapture(event.pointerId);
    if (orbit || event.buttons & MIDDLE || (event.buttons & LEFT && (event.altKey || !isInteractive))) grip = place;
  }
  if (!event.buttons) grip = null;
  canvas.classList.toggle("panning", !!grip);
  hover(isOver && !(orbit && grip) ? place : null);
  const rect = locate(place)?.rect;
  if (grip && rect) {
    const [across, along] = [place[0] - grip[0], place[1] - grip[1]];
    if (orbit && event.buttons & LEFT && !event.shiftKey) orbit.turn([across, along]);
    else view.pan([across / rect.width, along / rect.height]);
    grip = place;
    return redraw();
  }
  const { x = NaN, y = NaN, u = NaN, v = NaN } = (isInteractive && !orbit && probe(place)) || {};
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

/** Names go by a key's place on a US keyboard, so that WASD is one shape on every layout. */
function sendKeys() {
  const names = [...down].map((code) => code.replace(/^(Shift|Control|Alt|Meta).*|^(?:Key|Digit|Arrow)/, "$1"));
  send({ do: "keys", down: names.map((name) => name.toLowerCase()) });
}

function letGo() {
  if (down.size === 0) return;
  down.clear();
  sendKeys();
}

/** @param {KeyboardEvent} event */
function press(event) {
  const { key, code, target } = event;
  const isBrowsers = event.ctrlKey || event.metaKey || /^(F\d+|Tab)$/.test(key);
  const [view, arrow] = [camera(), ARROWS[key]];
  if (target === canvas && view instanceof Orbit && arrow && !isBrowsers) {
    view.turn(arrow);
    event.preventDefault();
    return redraw();
  }
  if (target === canvas && isInteractive) {
    if (key === "Escape") return canvas.blur();
    if (!isBrowsers) event.preventDefault();
    if (code && !down.has(code)) {
      down.add(code);
      sendKeys();
    }
    return;
  }
  if (key === "Tab") clicked = null;
  // Space works a control that was reached with the keyboard. After a click on one, it still pauses.
  if (key === " " && target === clicked && target instanceof HTMLElement) target.blur();
  const focused = document.activeElement;
  const isTyping = focused?.matches("input[type=text], select");
  const isPressing = key === " " && focused?.matches("button, input[type=checkbox], input[type=color]");
  if (isBrowsers || event.altKey || isTyping || isPressing) return;
  const button = { " ": "pause", s: "step", r: "reset" }[key.toLowerCase()];
  if (button && !byId(button).hidden) byId(button).click();
  else if (/^[1-9]$/.test(key)) pick(Number(key) - 1);
  else if (key.toLowerCase() === "f") {
    camera().fit();
    redraw();
  } else return;
  event.preventDefault();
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
canvas.oncontextmenu = () => !isInteractive && !(camera() instanceof Orbit);
canvas.onblur = letGo;
document.onkeydown = press;
document.onkeyup = ({ code, key }) => {
  // While Command is down, macOS reports no other key's release.
  if (key === "Meta") letGo();
  else if (down.delete(code)) sendKeys();
};
document.onpointerdown = ({ target }) => {
  clicked = target instanceof Element ? target.closest("button, select, input:not([type=text])") : null;
};

on("activity", ({ has_frames: hasFrames, paused }) => {
  [isInteractive, isPaused] = [hasFrames, paused];
  canvas.classList.toggle("interactive", isInteractive);
});
on("clock", (/** @type {{frame: number}} */ { frame }) => {
  if (unseen && frame !== lastFrame) {
    send({ do: "mouse", ...unseen.latest });
    unseen = null;
  }
  lastFrame = frame;
});
