// How an output is shown: what suits its type and shape, what its script asked for, and what the user has chosen since.
import { MAPS } from "./colors.js";
import { channelsOf, isFloat } from "./data.js";
import { isPictureFile, laneRange, white } from "./encoding.js";
import { tintsOf } from "./tint.js";

/** @import { Output, Sheet } from "./data.js" */
/** @typedef {"picture" | "plot" | "points" | "mesh" | "space" | "surface" | "text"} Mode */

export const VIEWS = ["picture", "plot", "points", "mesh", "space", "surface", "text", ...MAPS.keys()];
const MOST_LINES = 8;
/** @type {Partial<Record<Mode, string>>} */
const USUAL_MAPS = { points: "cool", mesh: "cool", space: "cool", surface: "terrain" };

export class Look {
  /** @type {[number, number]} */
  #bounds = [0, 1];

  /** @param {Output} output */
  constructor(output) {
    const channels = channelsOf(output.layout);
    const names = channels.map((channel) => channel.name);
    const all = names.map((_, index) => index);
    const isVector = !!output.layout && "Vector" in output.layout && names.length > 1;
    const isFlat = output.shape?.length === 1;
    const position = names.findIndex((name) => /^(p|pos|position|at)\.x$|^x$/i.test(name));

    /** @type {Mode[]} The first is the default. */
    this.modes = ["picture", "surface", "text"];
    if (output.type === "mesh") this.modes = ["mesh", "text"];
    else if (names.length === 0) this.modes = ["text"];
    else if (isFlat && names.length === 1) this.modes = ["plot", "text"];
    else if (isFlat) {
      const areParticles = position >= 0 && position + 1 < names.length && isFloat(channels[position]);
      this.modes = areParticles ? ["points", "plot", "text"] : ["plot", "points", "text"];
      if (areParticles && names[position + 2]?.endsWith("z")) this.modes.splice(1, 0, "space");
    } else if (names.length > 1) this.modes = ["picture", "points", "text"];
    this.mode = this.modes.find((mode) => mode === output.view) ?? this.modes[0];

    /** @type {Map<string, number[]>} The channels that can be shown, alone or together. */
    this.choices = new Map();
    if (isFlat && names.length > 1) this.choices.set("all", all.slice(0, MOST_LINES));
    if (!isFlat && isVector && names.length === 2 && output.encoding?.channels === "grey_alpha") {
      this.choices.set("YA", all);
    } else if (!isFlat && isVector && names.length <= 4)
      this.choices.set(names.length > 2 ? "RGB" : "RG", all.slice(0, 3));
    if (!isFlat && isVector && names.length === 4) this.choices.set("RGBA", all);
    names.forEach((name, index) => this.choices.set(name, [index]));
    if (isVector) this.choices.set("length", [names.length]);

    const asksForMap = MAPS.has(output.view ?? "");
    this.names = names;
    this.channel = asksForMap && isVector ? "length" : ([...this.choices.keys()][0] ?? "");
    if (output.encoding?.mips?.coverage && this.choices.has("RGBA")) this.channel = "RGBA";
    /** Whether a block-compressed output is shown with what that does to it. */
    this.showsBlocks = true;
    this.map = asksForMap ? `${output.view}` : (USUAL_MAPS[this.mode] ?? "gray");
    this.x = Math.max(Math.min(position, names.length - 2), 0);
    this.y = this.x + 1;
    /** The channel that colours points, or -1. */
    this.tint = names.findIndex((_, index) => index !== this.x && index !== this.y);
    /** @type {[number, number] | "data" | null} Typed, following the data, or the output's own. */
    this.range = null;
    /** @type {[number, number] | null} An axis and a place on it. */
    this.slice = output.shape?.length === 3 ? [2, output.shape[2] >> 1] : null;

    /** The first of the three channels that place a point in space. */
    this.spaceFrom = position;
    /** What colours a shape in space, if the shape has that. */
    this.attribute =
      output.type === "mesh" ? "colors" : (names.find((_, i) => !isFlat || i < position || i > position + 2) ?? "");
    this.isLit = true;
    this.hasWires = false;
    /** How tall a height map's range stands, as a part of its longer side. */
    this.relief = 0.25;
    /** @type {number | null} Of a volume's surface, once the user has chosen one. */
    this.level = null;
  }

  /** Whether it is one of the views in space. */
  isSolid() {
    return this.mode === "mesh" || this.mode === "space" || this.mode === "surface";
  }

  /** @param {Sheet} sheet */
  tintOf(sheet) {
    return tintsOf(sheet).get(this.attribute) ?? null;
  }

  /**
   * By default it is 0, as for a distance field, unless no surface would be there.
   * @param {Sheet} sheet
   */
  levelOf(sheet) {
    const { low, high } = sheet.extent([0]);
    return this.level ?? (low < 0 && high >= 0 ? 0 : (low + high) / 2);
  }

  /**
   * @param {Sheet} sheet
   * @returns {[number, number]}
   */
  #scaleOfTint(sheet) {
    const [tint, chosen] = [this.tintOf(sheet), this.range ?? sheet.output.range];
    if (Array.isArray(chosen) && chosen[0] !== chosen[1]) return chosen;
    if (tint?.range && chosen !== "data") return tint.range;
    const { low, high } = tint?.sheet.extent(tint.lanes) ?? { low: 0, high: 1 };
    return low < high ? [low, high] : [Math.min(low, 0), Math.max(high, 1)];
  }

  /** The indices of the channels that `range` is of. */
  shown() {
    return this.mode === "points" ? [this.x, this.y] : (this.choices.get(this.channel) ?? []);
  }

  /**
   * Whether a sheet has to come with the range and the flaws of all its plane. Bytes in their usual range have no need.
   * @param {Output} output
   */
  needsStatistics({ layout, encoding }) {
    const isBytes = channelsOf(layout).every(({ scalar }) => scalar === "UChar" || scalar === "UShort");
    return !(isBytes && this.mode === "picture" && this.range !== "data" && encoding?.range !== "auto");
  }

  /**
   * The values at the two ends of the scale. For a picture the default is that of its file.
   * @param {Sheet} sheet
   * @returns {[number, number]}
   */
  scale(sheet) {
    if (this.mode === "mesh" || this.mode === "space") return this.#scaleOfTint(sheet);
    const { output } = sheet;
    const isAuto = output.encoding?.range === "auto";
    const chosen = this.range ?? output.range ?? laneRange(output, this.shown()[0]) ?? (isAuto ? "data" : null);
    if (Array.isArray(chosen) && chosen[0] !== chosen[1]) return chosen;
    const shown = this.mode === "picture" ? this.shown().slice(0, this.channel === "YA" ? 1 : 3) : this.shown();
    const channel = sheet.channels[shown[0]];
    const isUsual = chosen !== "data" && this.mode !== "plot";
    if (isUsual && this.mode === "picture" && channel && isPictureFile(output)) return [0, white(output)];
    if (isUsual && this.mode === "picture" && channel?.scalar === "UChar") return [0, 255];
    if (isUsual && this.mode === "picture" && channel?.scalar === "UShort") return [0, 65535];
    const { low, high } = sheet.extent(shown);
    if (this.mode === "picture" && shown.length === 1 && this.map === "signed") {
      const reach = Math.max(-low, high) || 1;
      return [-reach, reach];
    }
    const clips = shown.length === 3 && isFloat(channel);
    if (isUsual && low >= 0 && (high <= 1 || clips)) return [0, 1];
    if (isUsual && this.mode === "points" && low < high) return this.#hold(low, high);
    return low < high ? [low, high] : [Math.min(low, 0), Math.max(high, 1)];
  }

  /**
   * Bounds that stay as they are while they suit a swarm, so that its axes do not jitter.
   * @param {number} low
   * @param {number} high
   */
  #hold(low, high) {
    const [[from, to], slack] = [this.#bounds, 0.15 * (high - low)];
    if (low < from || high > to || to - from > 4 * (high - low)) this.#bounds = [low - slack, high + slack];
    return this.#bounds;
  }
}

/** @type {Map<string, {kind: string, look: Look}>} */
const looks = new Map();

/**
 * The user's choices last until the output changes its type, its dimensions, its `view` or its `channels`.
 * @param {Output} output
 */
export function lookOf(output) {
  const kind = JSON.stringify([output.layout, output.shape?.length, output.view, output.encoding?.channels]);
  let known = looks.get(output.name);
  if (known?.kind !== kind) looks.set(output.name, (known = { kind, look: new Look(output) }));
  return known.look;
}

const MERITS = { text: 0, plot: 1, points: 2, space: 2, picture: 3, surface: 3, mesh: 5 };

/**
 * The index of the output to open on: one that asks to be the picture, or else a mesh, or else the most like a picture.
 * @param {(Output | null)[]} outputs
 */
export function favourite(outputs) {
  const merits = outputs.map((output) => {
    if (!output || output.shape?.includes(0)) return -1;
    const { mode, channel } = lookOf(output);
    const asksToBeFirst = ["picture", "mesh", "surface"].includes(output.view ?? "");
    return MERITS[mode] + +(channel === "RGB") + 3 * +asksToBeFirst;
  });
  return merits.indexOf(Math.max(...merits));
}
