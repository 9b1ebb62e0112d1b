// The keys. A script with frames gets them once its picture has been clicked, and otherwise they work the page.
import { byId } from "./dom.js";
import { on, send } from "./link.js";
import { Orbit } from "./orbit.js";
import { chooseHovered, hover } from "./readout.js";
import { pick, pickNext } from "./strip.js";
import { camera, canvas, locate, redraw } from "./viewer.js";

/** @type {Record<string, number[] | undefined>} */
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
/** The pixels of the drag that an arrow stands for. With Shift it is one. */
const NUDGE = 20;

/** @type {Set<string>} By `code`. */
const down = new Set();
let isInteractive = false;
/** @type {Element | null} The control last pressed with the pointer, unless Tab has moved the focus since. */
let clicked = null;

/** After a key has moved the view, the middle of it stands in for the cursor. */
function readMiddle() {
  canvas.classList.add("keyed");
  hover([canvas.clientWidth / 2, canvas.clientHeight / 2]);
  redraw();
}

/** @param {number[]} by In pixels. */
function nudge(by) {
  const [view, rect] = [camera(), locate([0, 0])?.rect];
  if (view instanceof Orbit) view.turn(by);
  else if (rect) view.pan([-by[0] / rect.width, -by[1] / rect.height]);
  readMiddle();
}

/** @param {number} factor */
function magnify(factor) {
  camera().magnify(factor, camera().center);
  readMiddle();
}

/** @param {string} id Of a button. */
function pushing(id) {
  return () => byId(id).hidden || byId(id).click();
}

/** @type {Record<string, (() => unknown) | undefined>} */
const SHORTCUTS = {
  " ": pushing("pause"),
  s: pushing("step"),
  r: pushing("reset"),
  i: pushing("inspect"),
  "+": () => magnify(2),
  "=": () => magnify(2),
  "-": () => magnify(0.5),
  "[": () => pickNext(-1),
  "]": () => pickNext(1),
  f: () => {
    camera().fit();
    redraw();
  },
};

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
  const [arrow, isOnOutput] = [ARROWS[key], target === canvas || target === document.body];
  // In space the script could make nothing of the arrows.
  const isScripts = target === canvas && isInteractive && !(arrow && camera() instanceof Orbit);
  if (isScripts) {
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
  const isPressing = key === " " && focused?.matches("button, summary, input[type=checkbox], input[type=color]");
  if (isBrowsers || event.altKey || isTyping || isPressing) return;
  const shortcut = SHORTCUTS[key.toLowerCase()];
  if (shortcut) shortcut();
  else if (/^[1-9]$/.test(key)) pick(Number(key) - 1);
  else if (arrow && isOnOutput && !canvas.hidden) nudge(arrow.map((way) => way * (event.shiftKey ? 1 : NUDGE)));
  else if (key === "Enter" && isOnOutput) chooseHovered();
  else return;
  event.preventDefault();
}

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

on("activity", ({ has_frames: hasFrames }) => (isInteractive = hasFrames));
