// Making elements. Strings only ever become text nodes, so nothing that a script says can be markup.

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {(Node | string)[]} children
 */
export function make(tag, properties = {}, ...children) {
  const element = document.createElement(tag);
  Object.assign(element, properties);
  element.append(...children);
  return element;
}

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * Leaves text that is the same alone, so that it can be selected while frames run.
 * @param {Element} element
 * @param {string} text
 */
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/**
 * @param {string} label
 * @param {string[]} choices
 * @param {string} value
 * @param {(value: string, index: number) => void} choose
 */
export function menu(label, choices, value, choose) {
  const options = choices.map((choice) => make("option", { value: choice }, choice));
  const select = make("select", { ariaLabel: label }, ...options);
  select.value = value;
  select.onchange = () => choose(select.value, select.selectedIndex);
  return select;
}

/**
 * A text box that news does not overwrite while something is half typed in it. It has the class "draft" whenever its
 * text is not the value last given to `show`, and goes back to that value once `commit` has been answered.
 * @param {string} label
 * @param {(text: string) => Promise<void> | void} commit
 */
export function box(label, commit) {
  const input = make("input", { type: "text", ariaLabel: label, spellcheck: false, autocomplete: "off" });
  let [actual, isEdited, unanswered] = ["", false, 0];
  const refresh = () => {
    if (!isEdited && unanswered === 0 && input.value !== actual) input.value = actual;
    input.classList.toggle("draft", input.value !== actual);
    input.style.setProperty("--characters", `${input.value.length}`);
  };
  /** @param {string} text Put in the box and committed, as if it had been typed. */
  const enter = async (text) => {
    if (input.value !== text) input.value = text;
    isEdited = false;
    unanswered++;
    refresh();
    await commit(text);
    unanswered--;
    refresh();
  };
  const finish = () => {
    if (isEdited) enter(input.value);
  };
  input.oninput = () => {
    isEdited = true;
    refresh();
  };
  input.onblur = finish;
  input.addEventListener("keydown", ({ key, isComposing }) => {
    if (isComposing) return;
    if (key === "Enter") finish();
    if (key === "Escape") isEdited = false;
    refresh();
  });
  /** @param {string} text */
  const show = (text) => {
    actual = text;
    refresh();
  };
  return { input, show, enter };
}

/**
 * A slider that news does not move while it is held.
 * @param {string} label
 * @param {{min: number, max: number, step: number}} scale
 * @param {(value: number, dragging: boolean) => void} slide
 */
export function slider(label, { min, max, step }, slide) {
  const input = make("input", { type: "range", ariaLabel: label, min: `${min}`, max: `${max}`, step: `${step}` });
  let [isHeld, hasMoved] = [false, false];
  const fill = () =>
    input.style.setProperty(
      "--fill",
      `${(100 * (input.valueAsNumber - +input.min)) / (+input.max - +input.min || 1)}%`,
    );
  input.onpointerdown = () => (isHeld = true);
  // A drag that ends where it began has no change event.
  const release = () => {
    if (hasMoved) slide(input.valueAsNumber, false);
    isHeld = hasMoved = false;
  };
  for (const type of ["pointerup", "pointercancel", "change"]) input.addEventListener(type, release);
  input.oninput = () => {
    hasMoved = isHeld;
    fill();
    slide(input.valueAsNumber, isHeld);
  };
  /** @param {number} value */
  const show = (value) => {
    if (!isHeld) input.value = `${value}`;
    fill();
  };
  return { input, show };
}

/**
 * To a few digits, for a scale or a box.
 * @param {number} value
 */
export function brief(value, digits = 4) {
  const rounded = Number.isInteger(value) && Math.abs(value) < 1e7 ? value : Number(value.toPrecision(digits));
  const [plain, scientific] = [`${rounded}`, rounded.toExponential()];
  const isExtreme = Math.abs(rounded) < 1e-4 || Math.abs(rounded) >= 1e7;
  return isExtreme && scientific.length < plain.length ? scientific : plain;
}

/**
 * With the digits that it takes to tell a hundred places apart within a span.
 * @param {number} value
 * @param {number} span
 */
export function briefWithin(value, span) {
  return brief(value, clamp(Math.ceil(Math.log10(Math.abs(value / span))) + 3 || 4, 4, 15));
}

/** @param {number} seconds */
export function duration(seconds) {
  if (seconds < 0.001) return `${Math.round(1e6 * seconds)} µs`;
  return seconds < 1 ? `${(1000 * seconds).toFixed(seconds < 0.01 ? 1 : 0)} ms` : `${seconds.toFixed(2)} s`;
}

/**
 * @param {number} value
 * @param {number} low
 * @param {number} high
 */
export function clamp(value, low, high) {
  return Math.min(Math.max(value, low), high);
}

/**
 * Sizes a canvas to its place on the screen, and clears it. Drawing is then in CSS pixels.
 * @param {HTMLCanvasElement} canvas
 */
export function prepare(canvas) {
  const [width, height, density] = [canvas.clientWidth, canvas.clientHeight, devicePixelRatio];
  const [across, down] = [Math.round(width * density), Math.round(height * density)];
  if (canvas.width !== across || canvas.height !== down) Object.assign(canvas, { width: across, height: down });
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  pen.setTransform(density, 0, 0, density, 0, 0);
  pen.clearRect(0, 0, width, height);
  pen.font = "11px ui-monospace, monospace";
  return { pen, width, height, density };
}

/** @typedef {ReturnType<typeof prepare>} Surface */

const scratch = make("canvas");
/** @type {Map<string, ImageData>} */
const images = new Map();

/**
 * Lets `fill` set pixels as little-endian RGBA words, and gives a canvas that has them until the next call.
 * @param {number} width
 * @param {number} height
 * @param {(pixels: Uint32Array) => void} fill
 */
export function raster(width, height, fill) {
  // A few sizes come again and again: the output on show, and the thumbnails.
  const key = `${width} ${height}`;
  const image = images.get(key) ?? new ImageData(width, height);
  if (images.size > 8) images.clear();
  images.set(key, image);
  fill(new Uint32Array(image.data.buffer));
  if (scratch.width !== width || scratch.height !== height) Object.assign(scratch, { width, height });
  scratch.getContext("2d")?.putImageData(image, 0, 0);
  return scratch;
}
