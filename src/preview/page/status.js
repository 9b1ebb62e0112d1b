// What the script is doing: its lamp, clock and buttons, progress, stage times, the log, and any error.
import { byId, duration, make, setText } from "./dom.js";
import { on, send } from "./link.js";

const MOST_LINES = 500;
const HALTED = "the frames wait for an edit, or a change of a param";

/**
 * @typedef {object} Activity
 * @property {boolean} loading
 * @property {boolean} has_frames
 * @property {boolean} paused By the user.
 * @property {boolean} still The frames are not running, for whatever reason.
 * @property {"running" | "paused" | "stopped" | "trying" | "busy" | "stalled" | "halted"} [activity]
 * @property {string | null} [detail] The action that is busy, or the launch that has stalled.
 */

/** @type {Activity} */
let activity = { loading: true, has_frames: false, paused: false, still: false };
/** @type {{frame: number, rate: number | null} | null} */
let clock = null;
let [isConnected, hasError, hasOutputs] = [true, false, false];

/** The word beside the lamp, which is also its class. */
function lampState() {
  const { loading, has_frames: hasFrames, paused, still, activity: word } = activity;
  if (!isConnected) return "disconnected";
  if (word && ["trying", "busy", "stalled", "halted"].includes(word)) return word;
  if (loading) return "working";
  if (hasError) return "error";
  return !hasFrames ? "ready" : (word ?? (paused ? "paused" : still ? "stopped" : "running"));
}

/** The last rate that was measured says nothing once the frames have stopped coming. */
function showClock() {
  if (!clock) return;
  const { frame, rate } = clock;
  const isMoving = isConnected && (activity.activity ? activity.activity === "running" : !activity.still);
  const pace = isMoving && rate !== null ? ` · ${rate.toFixed(rate < 10 ? 1 : 0)} fps` : "";
  setText(byId("clock"), `frame ${Math.max(frame - 1, 0)}${pace}`);
}

function refresh() {
  const { loading, has_frames: hasFrames, paused } = activity;
  const state = lampState();
  setText(Object.assign(byId("lamp"), { className: state }), state);
  const detail = isConnected ? (activity.detail ?? (state === "halted" && hasFrames ? HALTED : "")) : "";
  setText(Object.assign(byId("detail"), { title: detail }), detail);
  showClock();
  byId("controls").inert = !isConnected;
  byId("lamp").title = isConnected ? "" : "clhost has ended, or cannot be reached. Each run has a new address.";
  document.body.classList.toggle("gone", !isConnected);
  for (const id of ["pause", "step", "rewind", "clock", "capture-frame"]) byId(id).hidden = !hasFrames;
  setText(byId("pause"), paused ? "Resume" : "Pause");
  byId("empty").hidden = hasOutputs || hasError;
  setText(byId("empty"), loading ? "Starting…" : "Nothing to show yet: cl.output(name, value) publishes an output.");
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

byId("pause").onclick = () => send({ do: "pause", paused: !activity.paused });
byId("step").onclick = () => send({ do: "step" });
byId("reset").onclick = () => send({ do: "reset" });
byId("clear").onclick = () => byId("log").replaceChildren();

on("script", (/** @type {string} */ script) => {
  setText(byId("script"), script);
  document.title = `${script.split(/[/\\]/).at(-1)} · clhost`;
});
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
on("clock", (now) => {
  clock = now;
  showClock();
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
