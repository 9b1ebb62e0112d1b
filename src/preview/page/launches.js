// The commands of a capture: the list of them, and the particulars of one.
import { duration, make } from "./dom.js";

/**
 * @typedef {object} Command
 * @property {string} name
 * @property {string | null} place Its Lua file and line.
 * @property {string | null} text Of that line.
 * @property {string | null} stage
 * @property {string | null} call The library's function that queued it.
 * @property {number | null} seconds On the device.
 * @property {[string, string][]} values
 * @property {{name: string, about: string, written: boolean}[]} buffers
 *
 * @typedef {"before" | "after" | "difference"} Moment
 * @typedef {{command: number, buffer: number, moment: Moment}} Choice
 */

/**
 * The indices of each stretch of neighbours that have one key.
 * @param {number[]} indices
 * @param {(index: number) => unknown} keyOf
 */
function stretches(indices, keyOf) {
  /** @type {number[][]} */
  const all = [];
  indices.forEach((index, at) => {
    if (at > 0 && keyOf(indices[at - 1]) === keyOf(index)) all[all.length - 1].push(index);
    else all.push([index]);
  });
  return all;
}

/**
 * A file and line, without the file's folder.
 * @param {string | null} place
 */
export function shortPlace(place) {
  return place?.replace(/^.*[/\\]/, "") ?? "";
}

/**
 * @param {string} title
 * @param {string | null} place
 * @param {Command[]} commands
 */
function cells(title, place, commands) {
  const isTimed = commands.some(({ seconds }) => seconds !== null);
  const time = isTimed ? duration(commands.reduce((sum, { seconds }) => sum + (seconds ?? 0), 0)) : "";
  return [title, shortPlace(place), time].map((text) => make("span", {}, text));
}

/**
 * A button for each command, and those under their stages. A library's call, or a line that has queued several
 * commands, is one row that opens.
 * @param {Command[]} commands
 * @param {(index: number) => void} choose
 */
export function listOf(commands, choose) {
  const buttons = commands.map((command, index) =>
    make(
      "button",
      { className: "row", onclick: () => choose(index) },
      ...cells(command.name, command.place, [command]),
    ),
  );
  /** @param {number[]} indices */
  const ofLine = (indices) => {
    const [members, { call, place, name }] = [indices.map((index) => commands[index]), commands[indices[0]]];
    if (!call && indices.length === 1) return buttons[indices[0]];
    const title = `${call ?? (members.every((it) => it.name === name) ? name : "commands")} (${indices.length})`;
    const summary = make("summary", { className: "row" }, ...cells(title, place, members));
    return make("details", {}, summary, ...indices.map((index) => buttons[index]));
  };
  const rows = stretches([...commands.keys()], (index) => commands[index].stage).map((indices) => {
    const lines = stretches(indices, (index) => `${commands[index].place} ${commands[index].call}`).map(ofLine);
    const { stage } = commands[indices[0]];
    const members = indices.map((index) => commands[index]);
    const heading = stage === null ? [] : [make("h3", { className: "row" }, ...cells(`stage ${stage}`, null, members))];
    return make("div", { className: stage === null ? "" : "staged" }, ...heading, ...lines);
  });
  return { buttons, rows };
}

/**
 * @param {Command} command
 * @param {Choice | null} shown If it is of this command.
 * @param {(buffer: number, moment: Moment) => void} show
 */
export function particularsOf({ name, call, place, text, values, buffers }, shown, show) {
  const rows = buffers.map(({ name: parameter, about, written }, buffer) => {
    /** @type {Moment[]} */
    const moments = written ? ["before", "after", "difference"] : ["before"];
    const buttons = moments.map((moment) => {
      const ariaPressed = `${shown?.buffer === buffer && shown.moment === moment}`;
      const [label, onclick] = [written ? moment : "read", () => show(buffer, moment)];
      return make("button", { ariaPressed, ariaLabel: `${parameter} ${label}`, onclick }, label);
    });
    return make("div", { className: "buffer" }, make("span", {}, `${parameter}: ${about}`), ...buttons);
  });
  return [
    make("h3", {}, call ? `${name}, in ${call}` : name),
    make("div", { className: "place" }, place ?? ""),
    make("code", {}, text ?? ""),
    ...rows,
    make("div", { className: "values" }, values.map(([parameter, value]) => `${parameter} = ${value}`).join("\n")),
  ];
}
