// What the inspector has found, in words: the history of an element, or the birth of a NaN.
import { make } from "./dom.js";
import { shortPlace } from "./launches.js";

/** @import { Command } from "./launches.js" */
/**
 * @typedef {object} Trace
 * @property {string} element
 * @property {{command: number, buffer: number, before: string, after: string}[]} changes
 * @property {number} writers How many commands could write to its buffer.
 * @property {number} unknown How many of those are left out.
 *
 * @typedef {object} Flaw
 * @property {number | null} command
 * @property {number} buffer
 * @property {string} what
 * @property {{what: string, written: boolean}[]} earlier What the command's buffers had before it ran.
 * @property {number} unknown How many commands could not be looked at.
 */

/** @param {number} count */
export function counted(count) {
  return count === 1 ? "1 command" : `${count} commands`;
}

/** @param {number} unknown */
function leftOut(unknown) {
  return unknown > 0 ? [make("p", {}, `The buffers of ${counted(unknown)} are left out.`)] : [];
}

/**
 * @param {Trace} trace
 * @param {Command[]} commands
 * @param {(command: number, buffer: number) => void} choose
 */
export function traceOf({ element, changes, writers, unknown }, commands, choose) {
  const rows = changes.map(({ command, buffer, before, after }) => {
    const { name, call, place } = commands[command];
    const cells = [call ?? name, shortPlace(place), `${before} → ${after}`];
    const onclick = () => choose(command, buffer);
    return make("button", { className: "row change", onclick }, ...cells.map((text) => make("span", {}, text)));
  });
  const title = `${element}: ${counted(writers)} wrote its buffer, and ${changes.length || "none"} changed it.`;
  return [make("p", {}, title), ...rows, ...leftOut(unknown)];
}

/**
 * @param {Flaw} flaw
 * @param {Command[]} commands
 * @param {boolean} isOfFrame Whether the capture is of a frame, and not of the top level.
 */
export function flawOf({ command, what, earlier, unknown }, commands, isOfFrame) {
  if (command === null) return [make("p", {}, "No command here wrote a NaN or an infinity."), ...leftOut(unknown)];
  const { name, place } = commands[command];
  const who = place ? `${name}, at ${place},` : name;
  if (earlier.length === 0) return [make("p", { className: "flaw" }, `${who} made ${what}.`)];
  const advice = isOfFrame
    ? "It comes from an earlier frame, or from the top level. --check names that frame, and Rewind goes back to it."
    : "It came with the data.";
  return [
    make("p", { className: "flaw" }, `${who} is the first to write ${what}.`),
    make("p", {}, `There was already ${earlier.map((it) => it.what).join(", and ")}. ${advice}`),
  ];
}
