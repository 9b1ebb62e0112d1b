// Params as controls, and actions as buttons. Values travel as the text that `--set` takes, and clhost checks them.
import { box, byId, clamp, make, menu, setText, slider } from "./dom.js";
import { change, on, send } from "./link.js";
import { arrowStep, readNumber, sliderStep, stepped } from "./numbers.js";

/**
 * @typedef {object} Param
 * @property {string} name
 * @property {"integer" | "float" | "boolean" | "string" | "vector" | "color" | "path"} kind
 * @property {string} value
 * @property {string} default
 * @property {boolean} set
 * @property {number | null} min
 * @property {number | null} max
 * @property {number | null} step
 * @property {string[]} choices
 * @property {string | null} help
 * @property {boolean} live
 * @property {string | null} refusal
 *
 * @typedef {(text: string, dragging?: boolean) => Promise<void> | void} Setter
 * @typedef {(why: string) => void} Refuser Shows why the page itself has not sent what was typed.
 * @typedef {{parts: HTMLElement[], show: (value: string) => void}} Control
 */

/**
 * A box, and a slider if the number has both its bounds.
 * @param {Param} param
 * @param {string} label
 * @param {Setter} set
 * @param {Refuser} refuse
 * @returns {Control}
 */
function number(param, label, set, refuse) {
  const { min, max } = param;
  const field = box(label, set);
  /** @type {number | null} Kept for a run of presses, so that down undoes up and the value can pass zero. */
  let pace = null;
  for (const type of ["input", "blur"]) field.input.addEventListener(type, () => (pace = null));
  field.input.onkeydown = ({ key, shiftKey }) => {
    if (key !== "ArrowUp" && key !== "ArrowDown") return true;
    const text = field.input.value.trim();
    const value = readNumber(text);
    if (typeof value === "string") refuse(value);
    else {
      pace ??= arrowStep(param, value);
      field.enter(stepped(param, text, value, (key === "ArrowUp" ? pace : -pace) * (shiftKey ? 10 : 1)));
    }
    return false;
  };
  if (min === null || max === null) return { parts: [field.input], show: field.show };
  const step = sliderStep(param) ?? 1;
  const track = slider(label, { min, max, step }, (value, dragging) => set(`${value}`, dragging));
  return {
    parts: [field.input, track.input],
    show(value) {
      field.show(value);
      track.show(Number(value));
    },
  };
}

/**
 * @param {Param} param
 * @param {Setter} set
 * @param {Refuser} refuse
 * @returns {Control}
 */
function vector(param, set, refuse) {
  let values = param.default.split(",");
  const lanes = values.map((_, lane) => {
    // The page reads the number itself: once the lanes are joined, a comma in one would be a separator.
    /** @type {Setter} */
    const setLane = (text, dragging) => {
      const value = readNumber(text);
      if (typeof value === "string") return refuse(value);
      values[lane] = `${value}`;
      return set(values.join(","), dragging);
    };
    return number(param, `${param.name} ${lane + 1}`, setLane, refuse);
  });
  const parts =
    lanes[0].parts.length > 1
      ? lanes.map((lane) => make("div", { className: "lane" }, ...lane.parts.toReversed()))
      : [make("div", { className: "lanes" }, ...lanes.flatMap((lane) => lane.parts))];
  return { parts, show: (value) => (values = value.split(",")).forEach((text, lane) => lanes[lane].show(text)) };
}

/**
 * @param {Param} param
 * @param {Setter} set
 * @returns {Control}
 */
function color(param, set) {
  let values = param.default.split(",").map(Number);
  const picker = make("input", { type: "color", ariaLabel: param.name });
  /** @param {number} value */
  const hex = (value) =>
    Math.round(255 * clamp(value, 0, 1))
      .toString(16)
      .padStart(2, "0");
  let isPicking = false;
  picker.oninput = picker.onchange = ({ type }) => {
    isPicking = type === "input";
    set(picker.value + values.slice(3).map(hex).join(""), isPicking);
  };
  picker.onblur = () => (isPicking = false);
  const alpha = slider(`${param.name} alpha`, { min: 0, max: 1, step: 0.01 }, (value, dragging) =>
    set(values.with(3, value).join(","), dragging),
  );
  return {
    parts: values.length > 3 ? [picker, alpha.input] : [picker],
    show(value) {
      values = value.split(",").map(Number);
      if (!isPicking) picker.value = `#${values.slice(0, 3).map(hex).join("")}`;
      alpha.show(values[3] ?? 1);
    },
  };
}

/**
 * @param {Param} param
 * @param {Setter} set
 * @param {Refuser} refuse
 * @returns {Control}
 */
function control(param, set, refuse) {
  const { name, kind, choices } = param;
  if (choices.length > 0) {
    const select = menu(name, choices, param.value, (choice) => set(choice));
    return { parts: [select], show: (value) => (select.value = value) };
  }
  if (kind === "boolean") {
    const check = make("input", { type: "checkbox", ariaLabel: name, onchange: () => set(`${check.checked}`) });
    return { parts: [check], show: (value) => (check.checked = value === "true") };
  }
  if (kind === "integer" || kind === "float") return number(param, name, set, refuse);
  if (kind === "vector") return vector(param, set, refuse);
  if (kind === "color") return color(param, set);
  const { input, show } = box(name, set);
  input.className = "wide";
  return { parts: [input], show };
}

/** @param {Param} param */
function row(param) {
  const { name } = param;
  let latest = param;
  /** @type {string | null} The page's own refusal, which stands until the next change. */
  let objection = null;
  /** @param {object} message */
  const request = async (message) => {
    objection = null;
    await change({ ...message, name });
    // If no news came, a menu or tick box would go on showing a choice that was refused.
    update(latest);
  };
  const { parts, show } = control(
    param,
    (text, dragging = false) => request({ do: "set", text, dragging }),
    (why) => setText(refusal, (objection = why)),
  );
  const undo = make(
    "button",
    { className: "undo quiet", title: `Back to ${param.default}`, ariaLabel: `Reset ${name}` },
    "↺",
  );
  undo.onclick = () => request({ do: "unset" });
  const refusal = make("div", { className: "refusal" });
  const title = [param.help, param.live ? "" : "A change runs the script again."].filter(Boolean).join("\n");
  const element = make(
    "div",
    { className: "param", title },
    make("span", { className: "name" }, name),
    undo,
    make("span", { className: "mark" }, "not in use"),
    ...parts,
    refusal,
  );
  /** @param {Param} now */
  const update = (now) => {
    latest = now;
    show(now.value);
    element.classList.toggle("set", now.set);
    setText(refusal, objection ?? now.refusal ?? "");
  };
  return { name, element, update };
}

/** @type {Map<string, ReturnType<typeof row>>} By declaration, so that a reload does not end a drag. */
let rows = new Map();
/** @type {string[]} The params whose value is wanted, while the running version has another. */
let unused = [];

function markUnused() {
  for (const { name, element } of rows.values()) element.classList.toggle("unused", unused.includes(name));
}

on("activity", (/** @type {{unused?: string[]}} */ now) => {
  unused = now.unused ?? [];
  markUnused();
});

on("params", (/** @type {Param[]} */ params) => {
  const before = rows;
  rows = new Map();
  for (const param of params) {
    const key = JSON.stringify({ ...param, value: null, set: null, refusal: null });
    const made = before.get(key) ?? row(param);
    made.update(param);
    rows.set(key, made);
  }
  for (const [key, { element }] of before) if (!rows.has(key)) element.remove();
  const list = byId("params");
  [...rows.values()].forEach(
    ({ element }, i) => list.children[i] === element || list.insertBefore(element, list.children[i]),
  );
  markUnused();
});

on("actions", (/** @type {string[]} */ names) => {
  byId("actions").replaceChildren(
    ...names.map((name) => make("button", { onclick: () => send({ do: "action", name }) }, name)),
  );
});
