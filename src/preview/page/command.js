// Copy command: the command line that bakes what the page shows, and a note of where the bake can differ.
import { byId, make, setText } from "./dom.js";
import { answered, on } from "./link.js";

const COPIED_MS = 1200;

/** The server's command, already quoted, in the parts that go before and after `--frames`. */
let parts = { start: "", frames: /** @type {number | null} */ (null), end: "" };
/** @type {{has_frames: boolean, paused: boolean, still: boolean, warmup?: number, unused?: string[]}} */
let activity = { has_frames: false, paused: false, still: false };
/** @type {number | null} */
let framesRun = null;

function command() {
  // --frames does not count the script's warm-up.
  const counted = framesRun === null ? null : Math.max(framesRun - (activity.warmup ?? 0), 0);
  const frames = activity.has_frames ? (counted ?? parts.frames) : parts.frames;
  return [parts.start, frames === null ? "" : `--frames ${frames}`, parts.end].filter(Boolean).join(" ");
}

/** What someone who runs the command has to know. */
function caveats() {
  const { has_frames: hasFrames, paused, still, unused = [] } = activity;
  const notes = [];
  if (parts.end) notes.push("It writes to the folder out. Options go before the --, since the rest is the script's.");
  if (unused.length > 0) notes.push(`It has values that the picture does not use: ${unused.join(", ")}.`);
  if (hasFrames && framesRun !== null) {
    const last = `It bakes frame ${Math.max(framesRun - 1, (activity.warmup ?? 0) - 1, 0)}`;
    notes.push(
      paused || still ? `${last}.` : `${last}, and the frames had run on. Pause first to bake the one on show.`,
      "A bake starts afresh and steps by a fixed dt. It cannot repeat the real time between frames, the mouse, keys, " +
        "actions, or edits and params that changed along the way, so what depends on those will differ.",
    );
  }
  return notes;
}

async function copy() {
  // The click has just committed whatever was being typed in a box.
  await answered();
  const [text, notes] = [command(), caveats()];
  byId("caveats").replaceChildren(make("code", {}, text), ...notes.map((note) => make("p", {}, note)));
  byId("copied").hidden = notes.length === 0;
  try {
    await navigator.clipboard.writeText(text);
    setText(byId("copy"), "Copied");
    setTimeout(() => setText(byId("copy"), "Copy command"), COPIED_MS);
  } catch {
    prompt("The browser keeps the clipboard to itself. Copy this:", text);
  }
}

function retitle() {
  byId("copy").title = command();
}

byId("copy").onclick = copy;
byId("understood").onclick = () => (byId("copied").hidden = true);

on("command", (now) => {
  parts = now;
  retitle();
});
on("activity", (now) => {
  activity = now;
  retitle();
});
on("clock", (/** @type {{frame: number}} */ { frame }) => {
  framesRun = frame;
  retitle();
});
