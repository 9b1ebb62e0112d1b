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

/** Points whose spread on one axis is less than this part of the range of both would be drawn as a line. */
const FLATTEST = 1 / 30;

/**
 * The channels of a position's x, y and z, with -1 for each that is not there.
 * @param {string[]} names
 */
function positionIn(names) {
  const first = names.find((name) => /^(p|pos|position|at)(\.x|\[0])$|^x$/i.test(name))?.toLowerCase();
  const others = [0, 1, 2].map((axis) => first?.replace(/x$/, "xyz"[axis]).replace("[0]", `[${axis}]`));
  return others.map((other) => names.findIndex((name) => name.toLowerCase() === other));
}

export class Look {
  /** @type {Map<string, [number, number]>} By the channels that they are of. */
  #bounds = new Map();

  /** @param {Output} output */
  constructor(output) {
    const channels = channelsOf(output.layout);
    const names = channels.map((channel) => channel.name);
    const all = names.map((_, index) => index);
    const isVector = !!output.layout && "Vector" in output.layout && names.length > 1;
    const isFlat = output.shape?.length === 1;
    const [x, y, z] = positionIn(names);

    /** @type {Mode[]} The first is the default. */
    this.modes = ["picture", "surface", "text"];
    if (output.type === "mesh") this.modes = ["mesh", "text"];
    else if (names.length === 0) this.modes = ["text"];
    else if (isFlat && names.length === 1) this.modes = ["plot", "text"];
    else if (isFlat) {
      const areParticles = x >= 0 && y >= 0 && isFloat(channels[x]);
      this.modes = areParticles ? ["points", "plot", "text"] : ["plot", "points", "text"];
      if (areParticles && z >= 0) this.modes.splice(1, 0, "space");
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
    this.x = x >= 0 && y >= 0 ? x : 0;
    this.y = x >= 0 && y >= 0 ? y : 1;
    /** @type {boolean | null} Whether both axes of points have one scale. The first points to be drawn decide. */
    this.isSquare = null;
    /** The channel that colours points, or -1. */
    this.tint = names.findIndex((_, index) => index !== this.x && index !== this.y);
    /** @type {[number, number] | "data" | null} Typed, following the data, or the output's own. */
    this.range = null;
    /** @type {[number, number] | null} An axis and a place on it. */
    this.slice = output.shape?.length === 3 ? [2, output.shape[2] >> 1] : null;

    /** The three channels that place a point in space. */
    this.space = [x, y, z];
    /** What colours a shape in space, if the shape has that. */
    this.attribute =
      output.type === "mesh" ? "colors" : (names.find((_, i) => !isFlat || !this.space.includes(i)) ?? "");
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
    return !(
      isBytes &&
      this.mode === "picture" &&
      this.range !== "data" &&
      this.map !== "signed" &&
      encoding?.range !== "auto"
    );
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
    const isSigned = this.mode === "picture" && shown.length === 1 && this.map === "signed";
    const isUsual = chosen !== "data" && this.mode !== "plot" && !isSigned;
    if (isUsual && this.mode === "picture" && channel && isPictureFile(output)) return [0, white(output)];
    if (isUsual && this.mode === "picture" && channel?.scalar === "UChar") return [0, 255];
    if (isUsual && this.mode === "picture" && channel?.scalar === "UShort") return [0, 65535];
    const { low, high } = sheet.extent(shown);
    if (isSigned) {
      const reach = Math.max(-low, high) || 1;
      return [-reach, reach];
    }
    const clips = shown.length === 3 && isFloat(channel);
    if (isUsual && low >= 0 && (high <= 1 || clips)) return [0, 1];
    if (isUsual && this.mode === "points" && low < high) return this.#hold(sheet, shown);
    return low < high ? [low, high] : [Math.min(low, 0), Math.max(high, 1)];
  }

  /**
   * The scales of points, across and down.
   * @param {Sheet} sheet
   * @returns {[number, number][]}
   */
  axes(sheet) {
    const spread = (/** @type {number[]} */ channels) => sheet.extent(channels).high - sheet.extent(channels).low;
    const least = Math.min(spread([this.x]), spread([this.y]));
    if (least > 0 && !sheet.header.thumbnail) {
      this.isSquare ??= !!sheet.output.range || least >= FLATTEST * spread(this.shown());
    }
    return [this.x, this.y].map((channel) =>
      this.isSquare === false ? this.#hold(sheet, [channel]) : this.scale(sheet),
    );
  }

  /**
   * Bounds that stay as they are while they suit a swarm, so that its axes do not jitter.
   * @param {Sheet} sheet
   * @param {number[]} channels
   */
  #hold(sheet, channels) {
    const { low, high } = sheet.extent(channels);
    const [old, slack] = [this.#bounds.get(`${channels}`), 0.15 * (high - low) || 1];
    const suits = old && low >= old[0] && high <= old[1] && old[1] - old[0] <= 4 * (high - low);
    /** @type {[number, number]} */
    const bounds = suits ? old : [low - slack, high + slack];
    this.#bounds.set(`${channels}`, bounds);
    return bounds;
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
