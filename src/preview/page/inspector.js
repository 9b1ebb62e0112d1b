// The inspector: it asks for a capture, and for what is in it. The capture itself stays with the script.
import { INSPECTED } from "./data.js";
import { byId, make, setText } from "./dom.js";
import { counted, flawOf, traceOf } from "./findings.js";
import { listOf, particularsOf } from "./launches.js";
import { announce, on, send } from "./link.js";

/** @import { Sheet } from "./data.js" */
/** @import { Flaw, Trace } from "./findings.js" */
/** @import { Choice, Command } from "./launches.js" */
/** @typedef {{title: string, notes: string[], commands: Command[]}} Capture */

const HINT = "Choose a command to see its buffers, or click an element to see what changed it.";
const element = /** @type {HTMLInputElement} */ (byId("element"));

/** @type {Capture | null} */
let capture = null;
/** @type {HTMLElement[]} */
let buttons = [];
/** @type {Choice | null} The buffer that is in the place of the output. */
let shown = null;
/** @type {Sheet | null} */
let drawn = null;
let [chosen, hasFrames] = [-1, false];
/** How many versions of the script have loaded, and whether one has since the capture. */
let [loads, isOutdated] = [0, false];

/** @param {unknown} what */
function ask(what) {
  send({ do: "look", what });
}

/** @param {(Node | string)[]} words */
function say(...words) {
  byId("finding").replaceChildren(...words);
  byId("particulars").scrollTop = 0;
}

/**
 * Listens for an answer that may be a refusal. A topic is null when it has been cleared.
 * @param {string} topic
 * @param {(answer: any, capture: Capture) => void} listener
 */
function onAnswer(topic, listener) {
  on(topic, (answer) => {
    if (answer?.refusal) say(make("p", { className: "refusal" }, answer.refusal));
    else if (answer && capture) listener(answer, capture);
  });
}

/** @param {boolean} isOpen */
function setOpen(isOpen) {
  [byId("inspector").hidden, byId("inspect").ariaPressed] = [!isOpen, `${isOpen}`];
  announce("inspecting", isOpen);
}

/** @param {boolean} isOfFrame */
function startCapture(isOfFrame) {
  setOpen(true);
  setText(byId("captured"), "Capturing…");
  ask(isOfFrame ? "capture_frame" : "capture_run");
}

function showParticulars() {
  buttons.forEach(
    (button, index) => button.ariaPressed !== `${index === chosen}` && (button.ariaPressed = `${index === chosen}`),
  );
  const [command, focused] = [capture?.commands[chosen], document.activeElement?.ariaLabel];
  /** @type {Parameters<typeof particularsOf>[2]} */
  const show = (buffer, moment) => ask({ show: { command: chosen, buffer, moment } });
  byId("launch").replaceChildren(
    ...(command ? particularsOf(command, shown?.command === chosen ? shown : null, show) : []),
  );
  [...byId("launch").querySelectorAll("button")].find((button) => button.ariaLabel === focused)?.focus();
}

function backToOutput() {
  shown = null;
  showParticulars();
  announce("inspected", null);
}

/**
 * @param {number} command
 * @param {number} [buffer] By default the first that it wrote.
 */
function choose(command, buffer) {
  const buffers = capture?.commands[command].buffers ?? [];
  chosen = command;
  buttons[command].closest("details")?.setAttribute("open", "");
  buttons[command].scrollIntoView({ block: "nearest" });
  showParticulars();
  buffer ??= Math.max(
    buffers.findIndex(({ written }) => written),
    0,
  );
  if (buffers[buffer]) ask({ show: { command, buffer, moment: "after" } });
}

/**
 * @param {Sheet} sheet
 * @param {number[]} at
 */
function trace({ output: { name, type } }, at) {
  element.value = at.join(", ");
  const output = type === "mesh" ? `${name}/positions` : name;
  ask({ trace: { output: name === INSPECTED ? null : output, at } });
}

byId("inspect").onclick = () => {
  if (byId("inspector").hidden) return startCapture(hasFrames);
  setOpen(false);
  ask("close");
};
byId("capture-frame").onclick = () => startCapture(true);
byId("capture-run").onclick = () => startCapture(false);
byId("find-flaw").onclick = () => ask("find_flaw");
byId("cause").onclick = () => {
  if (!capture || isOutdated) startCapture(hasFrames);
  ask("find_flaw");
};
element.onkeydown = ({ key }) => {
  if (key !== "Enter" || !drawn) return;
  const at = element.value
    .split(/[\s,;[\]()]+/)
    .filter(Boolean)
    .map(Number);
  if (at.length > 0 && at.every((it) => Number.isSafeInteger(it) && it >= 0)) trace(drawn, at);
  else say(make("p", { className: "refusal" }, `"${element.value}" is not an element's coordinates, such as 12, 30`));
};

on("capture", (/** @type {(Capture & {refusal?: string}) | null} */ answer) => {
  if (answer?.refusal) {
    setText(byId("captured"), capture?.title ?? "");
    return say(make("p", { className: "refusal" }, answer.refusal));
  }
  [capture, chosen, shown, isOutdated] = [answer, -1, null, false];
  const list = listOf(capture?.commands ?? [], choose);
  buttons = list.buttons;
  byId("commands").replaceChildren(...list.rows);
  setText(byId("captured"), capture ? `${capture.title}: ${counted(buttons.length)}` : "");
  say(...(capture ? [...capture.notes, HINT] : []).map((note) => make("p", {}, note)));
  showParticulars();
  announce("inspected", null);
  setOpen(!!capture);
});
onAnswer("buffer", (/** @type {Choice} */ choice, { commands }) => {
  const { name, buffers } = commands[choice.command];
  const when = { before: "before", after: "after", difference: "as changed by" }[choice.moment];
  [shown, chosen] = [choice, choice.command];
  showParticulars();
  announce("inspected", `${buffers[choice.buffer].name} ${when} ${name}`);
});
onAnswer("trace", (/** @type {Trace} */ found, { commands }) => say(...traceOf(found, commands, choose)));
onAnswer("flaw", (/** @type {Flaw} */ flaw, { commands, title }) => {
  say(...flawOf(flaw, commands, title.startsWith("frame")));
  if (flaw.command !== null) choose(flaw.command, flaw.buffer);
});
on("chosen", (/** @type {{sheet: Sheet, at: number[]}} */ { sheet, at }) => capture && trace(sheet, at));
on("picked", backToOutput);
on("loads", (/** @type {number} */ count) => {
  if (capture && loads > 0 && count !== loads) {
    isOutdated = true;
    setText(byId("captured"), `${capture.title}, of an earlier version`);
    backToOutput();
  }
  loads = count;
});
on("drawn", ({ sheet }) => (drawn = sheet));
on("activity", (activity) => (hasFrames = activity.has_frames));
