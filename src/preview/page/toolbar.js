// The controls over the output: how it is drawn, its channel, colours, range and slice, the zoom, tiling, and saving.
import { MAPS } from "./colors.js";
import { group, restyle, toggle, updates } from "./controls.js";
import { INSPECTED } from "./data.js";
import { box, brief, briefWithin, byId, clamp, make, menu, setText, slider } from "./dom.js";
import { on } from "./link.js";
import { lookOf } from "./look.js";
import { readNumber } from "./numbers.js";
import { solidControls } from "./solid-controls.js";
import { camera, redraw } from "./viewer.js";

/** @import { Scene } from "./camera.js" */
/** @import { Output, Sheet } from "./data.js" */
/** @import { Look } from "./look.js" */

/** @type {unknown[]} What the present controls were made for. */
let madeFor = [];
/** @type {Output[]} */
let outputs = [];

/** @param {Look} look */
function channels(look) {
  const maps = menu("Colour map", [...MAPS.keys()], look.map, (map) => restyle(look, { map }));
  if (look.mode === "points") {
    const { names } = look;
    const tint = menu("Colour by", ["plain", ...names], names[look.tint] ?? "plain", (_, i) =>
      restyle(look, { tint: i - 1 }),
    );
    updates.push(() => (maps.hidden = look.tint < 0));
    return [
      group(
        "X",
        menu("X", names, names[look.x], (_, x) => restyle(look, { x, isSquare: null })),
      ),
      group(
        "Y",
        menu("Y", names, names[look.y], (_, y) => restyle(look, { y, isSquare: null })),
      ),
      group("Colour", tint, maps),
      group(
        "",
        toggle(
          "1:1",
          "Give both axes one scale",
          () => look.isSquare !== false,
          (isOn) => (look.isSquare = isOn),
        ),
      ),
    ];
  }
  const channel = menu("Channel", [...look.choices.keys()], look.channel, (name) => restyle(look, { channel: name }));
  channel.hidden = look.choices.size < 2;
  updates.push(() => (maps.hidden = look.mode !== "picture" || look.shown().length > 1));
  return look.mode === "plot" && channel.hidden ? [] : [group("", channel, maps)];
}

/** @param {Look} look */
function range(look) {
  let scale = [0, 1];
  const refusal = make("span", { className: "refusal" });
  /**
   * @param {number} end
   * @param {string} text
   * @returns {string | void} Why it is refused.
   */
  const setEnd = (end, text) => {
    // An empty box goes back to the output's own range.
    if (!text.trim()) return restyle(look, { range: null });
    const typed = readNumber(text);
    if (typeof typed === "string") return typed;
    const [low, high] = scale.with(end, typed);
    return low === high ? "the range's ends must differ" : restyle(look, { range: [low, high] });
  };
  const ends = ["Range from", "Range to"].map((label, end) =>
    box(label, (text) => setText(refusal, setEnd(end, text) ?? "")),
  );
  const auto = make("button", { title: "Follow the least and greatest values" }, "Auto");
  auto.onclick = () => {
    setText(refusal, "");
    restyle(look, { range: look.range === "data" ? null : "data" });
  };
  const all = group("Range", ...ends.map((end) => end.input), auto, refusal);
  updates.push((scene) => {
    all.hidden = look.mode === "points" && look.isSquare === false;
    scale = scene.scale;
    ends.forEach((end, i) => end.show(briefWithin(scale[i], scale[1] - scale[0])));
    auto.ariaPressed = `${look.range === "data"}`;
  });
  return all;
}

/**
 * @param {Look} look
 * @param {number[]} shape
 * @param {[number, number]} slice
 */
function slices(look, shape, [axis, at]) {
  /** @param {[number, number]} slice */
  const cut = (slice) => {
    look.slice = slice;
    redraw();
  };
  const axes = menu("Axis", ["x", "y", "z"], "xyz"[axis], (_, chosen) => cut([chosen, shape[chosen] >> 1]));
  const depth = slider("Slice", { min: 0, max: shape[axis] - 1, step: 1 }, (value) => cut([axis, value]));
  const number = box("Slice number", (text) => {
    const typed = readNumber(text);
    if (typeof typed === "number") cut([axis, clamp(Math.round(typed), 0, shape[axis] - 1)]);
  });
  depth.show(at);
  updates.push(({ sheet }) => {
    number.show(`${sheet.header.slice?.[1]}`);
    depth.show(look.slice?.[1] ?? at);
  });
  return group("Slice", axes, depth.input, number.input);
}

function zoom() {
  const [fit, actual] = [make("button", { title: "Show all of it (F)" }, "Fit"), make("button", { id: "zoom" })];
  fit.onclick = () => {
    camera().fit();
    redraw();
  };
  updates.push(({ sheet, look, rect }) => {
    const times = look.mode === "picture" ? (rect.width * devicePixelRatio) / sheet.plane[0] : camera().zoom;
    setText(actual, times < 100 ? `${Math.round(100 * times)}%` : `${brief(times, 2)}×`);
    const moves = look.isSolid()
      ? "a drag turns, and one with Shift or another button"
      : "and the middle button or Alt and a drag";
    actual.title = `Zoom to 100%. The wheel zooms, ${moves} pans.`;
    actual.onclick = () => {
      camera().magnify(1 / times, camera().center);
      redraw();
    };
  });
  return group("", fit, actual);
}

/**
 * @param {Sheet} sheet
 * @param {Look} look
 */
function asTexture({ output: { encoding } }, look) {
  const tiling = toggle(
    "3 × 3",
    "Show how it tiles",
    () => camera().isTiled,
    (isOn) => (camera().isTiled = isOn),
  );
  if (!encoding?.compress) return group("", tiling);
  const title = "Show what compression does to it, when it is at rest and each pixel is on the screen";
  return group(
    "",
    tiling,
    toggle(
      encoding.compress.toUpperCase(),
      title,
      () => look.showsBlocks,
      (isOn) => (look.showsBlocks = isOn),
    ),
  );
}

/** @param {Sheet} sheet */
function saving({ header: { index } }) {
  const { stem = "", extensions = [] } = outputs[index]?.files ?? {};
  const links = extensions.toReversed().map((kind) => {
    const [href, download] = [`save/${index}.${kind}`, `${stem}.${kind}`];
    const isFrame = !!outputs[index].encoding?.sequence;
    const title = isFrame ? `Save this one frame as ${download}` : `Save ${download}, as --out writes it`;
    return make("a", { className: "button", href, download, title }, kind.toUpperCase());
  });
  return group("Save", ...links);
}

/**
 * @param {Sheet} sheet
 * @param {Look} look
 */
function build(sheet, look) {
  const { shape } = sheet.output;
  const modes = menu("View", look.modes, look.mode, (_, i) => restyle(look, { mode: look.modes[i], range: null }));
  const isDrawn = look.mode !== "text" && sheet.total > 0;
  updates.length = 0;
  byId("toolbar").replaceChildren(
    ...(look.modes.length > 1 ? [group("", modes)] : []),
    ...(!isDrawn
      ? []
      : look.isSolid()
        ? solidControls(sheet, look, () => range(look))
        : [...channels(look), range(look)]),
    ...(shape && sheet.header.slice ? [slices(look, shape, sheet.header.slice)] : []),
    ...(isDrawn ? [zoom()] : []),
    ...(isDrawn && look.mode === "picture" ? [asTexture(sheet, look)] : []),
    ...(sheet.output.name === INSPECTED ? [] : [saving(sheet)]),
  );
}

on("outputs", (list) => {
  outputs = list;
  redraw();
});
on("drawn", (/** @type {{sheet: Sheet, scene: Scene | null}} */ { sheet, scene }) => {
  const look = lookOf(sheet.output);
  const needs = [
    look,
    look.mode,
    sheet.total > 0,
    JSON.stringify(sheet.header.members?.map(({ path, output }) => [path, output.type])),
    JSON.stringify([outputs[sheet.header.index]?.files, sheet.output.encoding]),
    sheet.header.slice && `${sheet.header.slice[0]} ${sheet.output.shape}`,
  ];
  if (needs.some((need, i) => need !== madeFor[i])) build(sheet, look);
  madeFor = needs;
  if (scene) updates.forEach((update) => update(scene));
});
