// Rewind: its button, and the timeline of the frames that are kept.
import { box, byId, make, setText, slider } from "./dom.js";
import { on, send } from "./link.js";
import { readNumber } from "./numbers.js";

/**
 * @typedef {object} History
 * @property {[number, number] | null} span The first and the last frame that are kept.
 * @property {number | null} position The frame that the user has gone back to.
 * @property {number | null} replaying_until
 * @property {string} size
 * @property {string} limit
 * @property {boolean} is_full Whether frames have been dropped for lack of room.
 */

/** @param {number} frame */
function goTo(frame) {
  send({ do: "look", what: { rewind: Math.max(Math.round(frame), 0) } });
}

const scrubber = slider("Frame", { min: 0, max: 0, step: 1 }, goTo);
const number = box("Frame number", (text) => {
  const typed = readNumber(text);
  if (typeof typed === "number") goTo(typed);
});
const about = make("span", { id: "kept" });
byId("timeline").append(scrubber.input, number.input, about);

/** @param {History} history */
function describe({ span, replaying_until: end, size, limit, is_full: isFull }) {
  if (!span) return isFull ? `One frame's state is over the ${limit} that may be kept` : "No frame has run yet";
  const kept = `frames ${span[0]} to ${span[1]}, ${size} of ${limit}`;
  return [end === null ? "" : `replaying until ${end}`, kept, isFull ? "earlier ones are dropped" : ""]
    .filter(Boolean)
    .join(" · ");
}

byId("rewind").onclick = () => send({ do: "look", what: { keep_history: byId("timeline").hidden } });

on("history", (/** @type {History | null} */ history) => {
  [byId("timeline").hidden, byId("rewind").ariaPressed] = [!history, `${!!history}`];
  if (!history) return;
  const [first, last] = history.span ?? [0, 0];
  Object.assign(scrubber.input, { min: first, max: last, disabled: !history.span });
  scrubber.show(history.position ?? last);
  // While frames run, a number that kept changing could not be typed over.
  if (history.position !== null || document.activeElement !== number.input)
    number.show(history.span ? `${history.position ?? last}` : "");
  setText(Object.assign(about, { title: "--history-limit sets how much may be kept" }), describe(history));
});
