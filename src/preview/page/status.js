// What the script is doing: its lamp, clock and buttons, progress, stage times, the log, and any error.
import { byId, make, setText } from "./dom.js";
import { on, send } from "./link.js";

const MOST_LINES = 500;
const COPIED_MS = 1200;

let activity = { loading: true, has_frames: false, paused: false, still: false };
let [isConnected, hasError, hasOutputs, command] = [true, false, false, ""];

function refresh() {
  const { loading, has_frames: hasFrames, paused, still } = activity;
  const motion = !hasFrames ? "ready" : paused ? "paused" : still ? "stopped" : "running";
  const state = !isConnected ? "disconnected" : loading ? "working" : hasError ? "error" : motion;
  setText(Object.assign(byId("lamp"), { className: state }), state);
  byId("lamp").title = isConnected ? "" : "clhost has ended, or cannot be reached. Each run has a new address.";
  document.body.classList.toggle("gone", !isConnected);
  for (const id of ["pause", "step", "clock"]) byId(id).hidden = !hasFrames;
  setText(byId("pause"), paused ? "Resume" : "Pause");
  byId("empty").hidden = hasOutputs || hasError;
  setText(byId("empty"), loading ? "Starting…" : "Nothing to show yet: cl.output(name, value) publishes an output.");
}

/** @param {number} seconds */
function duration(seconds) {
  return seconds < 1 ? `${(1000 * seconds).toFixed(seconds < 0.01 ? 1 : 0)} ms` : `${seconds.toFixed(2)} s`;
}

/**
 * The class of a line of an error's report, which is laid out as in the terminal.
 * @param {string} line
 */
function role(line) {
  if (/^(error|warning|caused by)\b/.test(line)) return "title";
  if (/^\s*--> /.test(line)) return "place";
  if (/^\s*\|\s*\^/.test(line)) return "marks";
  return /^\s*\d+ \|/.test(line) ? "source" : "aside";
}

async function copy() {
  try {
    await navigator.clipboard.writeText(command);
    setText(byId("copy"), "Copied");
    setTimeout(() => setText(byId("copy"), "Copy command"), COPIED_MS);
  } catch {
    prompt("The browser keeps the clipboard to itself. Copy this:", command);
  }
}

byId("pause").onclick = () => send({ do: "pause", paused: !activity.paused });
byId("step").onclick = () => send({ do: "step" });
byId("reset").onclick = () => send({ do: "reset" });
byId("copy").onclick = copy;
byId("clear").onclick = () => byId("log").replaceChildren();

on("script", (/** @type {string} */ script) => {
  setText(byId("script"), script);
  document.title = `${script.split(/[/\\]/).at(-1)} · clhost`;
});
on("command", (text) => (byId("copy").title = command = text));
on("connected", (now) => {
  // The server tells its log again from the start.
  if (now) byId("log").replaceChildren();
  isConnected = now;
  refresh();
});
on("activity", (now) => {
  activity = now;
  refresh();
});
on("outputs", (/** @type {unknown[]} */ outputs) => {
  hasOutputs = outputs.length > 0;
  refresh();
});
on("error", (/** @type {string | null} */ report) => {
  hasError = report !== null;
  byId("error").hidden = !hasError;
  byId("error").replaceChildren(
    ...(report?.split("\n", MOST_LINES) ?? []).map((line) => make("div", { className: role(line) }, line)),
  );
  refresh();
});
on("clock", (/** @type {{frame: number, rate: number | null}} */ { frame, rate }) => {
  setText(
    byId("clock"),
    `frame ${Math.max(frame - 1, 0)}${rate === null ? "" : ` · ${rate.toFixed(rate < 10 ? 1 : 0)} fps`}`,
  );
});
on("progress", (/** @type {{fraction: number, label: string | null} | null} */ progress) => {
  byId("progress").hidden = !progress;
  setText(byId("task"), progress?.label ?? "Working");
  byId("bar").setAttribute("value", `${progress?.fraction ?? 0}`);
});
on("stages", (/** @type {{name: string, seconds: number, ran: boolean}[]} */ stages) => {
  const longest = Math.max(...stages.map((stage) => stage.seconds), 1e-9);
  const rows = stages.map(({ name, seconds, ran }) => {
    const looks = ran
      ? { className: "stage" }
      : { className: "stage spared", title: "Unchanged since it took this long" };
    const row = make("div", looks, make("span", {}, name), make("span", {}, duration(seconds)));
    row.style.setProperty("--fill", `${(100 * seconds) / longest}%`);
    return row;
  });
  byId("stages").replaceChildren(...rows);
});
on("log", (/** @type {{kind: string, text: string}[]} */ lines) => {
  const log = byId("log");
  const isAtEnd = log.scrollHeight - log.scrollTop - log.clientHeight < 24;
  log.append(...lines.map(({ kind, text }) => make("div", { className: kind }, text || " ")));
  while (log.childElementCount > MOST_LINES) log.firstElementChild?.remove();
  if (isAtEnd) log.scrollTop = log.scrollHeight;
});
