// 1D data as lines. Where many elements share a column of pixels, it spans them all, so no spike is lost.
import { FLAW_INK, LINE_INKS } from "./colors.js";
import { brief, clamp } from "./dom.js";

/** @import { Painter, Rect, Scene } from "./camera.js" */
/** @import { Surface } from "./dom.js" */

const [GRID_INK, TEXT_INK] = ["#ffffff14", "#9a9aa2"];
/** All that a round number has, without the noise of the arithmetic that found it. */
const TICK_DIGITS = 14;
/** In pixels to an element: from here each has a dot. */
const DOTTED = 8;
/** In elements to a pixel: from here the range of each run is ordered in place of its elements. */
const SUMMARISED = 8;

/**
 * Round numbers between two others.
 * @param {number} from
 * @param {number} to
 * @param {number} most
 */
export function ticks(from, to, most, finest = 0) {
  const [low, high] = [Math.min(from, to), Math.max(from, to)];
  const rough = Math.max((high - low) / Math.max(most, 1), finest);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * ([1, 2, 5].find((times) => times * power >= rough) ?? 10);
  const [first, last] = [Math.ceil(low / step), Math.floor(high / step)];
  return Array.from({ length: clamp(last - first + 1, 0, 100) || 0 }, (_, i) => (first + i) * step);
}

/**
 * Grid lines with their numbers, to the left of the room and below it.
 * @param {Surface} surface
 * @param {Rect} room
 * @param {number[][]} across Pairs of a value and its place on the canvas.
 * @param {number[][]} down
 */
export function drawAxes({ pen }, room, across, down) {
  for (const [value, x] of across) {
    Object.assign(pen, { fillStyle: GRID_INK }).fillRect(Math.round(x), room.y, 1, room.height);
    Object.assign(pen, { fillStyle: TEXT_INK, textAlign: "center" }).fillText(
      brief(value, TICK_DIGITS),
      x,
      room.y + room.height + 18,
    );
  }
  for (const [value, y] of down) {
    Object.assign(pen, { fillStyle: GRID_INK }).fillRect(room.x, Math.round(y), room.width, 1);
    // A number that is wider than the margin reaches into the room.
    const text = brief(value, TICK_DIGITS);
    const right = Math.max(room.x - 8, pen.measureText(text).width + 4);
    Object.assign(pen, { fillStyle: TEXT_INK, textAlign: "right" }).fillText(text, right, y + 4);
  }
}

/**
 * The cells of a row that are in view, and how many of them share a column of pixels.
 * @param {number} count
 * @param {number} start Where the row begins on the canvas.
 * @param {number} pitch The width of a cell.
 * @param {Rect} room
 */
function inView(count, start, pitch, room) {
  const run = Math.max(Math.floor(1 / pitch), 1);
  const from = clamp((Math.floor((room.x - start) / pitch / run) - 1) * run, 0, count);
  return { from, to: clamp(Math.ceil((room.x + room.width - start) / pitch) + run, 0, count), run };
}

/**
 * @param {Scene} scene
 * @param {Surface} surface
 * @param {number} channel
 * @param {(value: number) => number} level
 */
function drawLine({ sheet, room, rect }, { pen }, channel, level) {
  const { runs } = sheet.header;
  if (runs && channel >= sheet.channels.length) return;
  // A sample is its own least and greatest.
  const [lows, highs = lows, counts] = runs ? sheet.bounds(channel) : [sheet.lane(channel)];
  const [left, pitch] = [
    rect.x + (rect.width * sheet.origin[0]) / sheet.total,
    (rect.width * sheet.step) / sheet.total,
  ];
  const { from, to, run } = inView(runs ?? sheet.count, left, pitch, room);
  const [line, dots, flaws] = [new Path2D(), new Path2D(), new Path2D()];
  for (let start = from, isJoined = false; start < to; start += run) {
    const [x, end] = [left + (start + run / 2) * pitch, Math.min(start + run, to)];
    let [least, most, isFlawed] = [Infinity, -Infinity, false];
    for (let i = start; i < end; i++) {
      const low = lows.values[lows.first + i * lows.step];
      const high = highs.values[highs.first + i * highs.step];
      if (counts && counts.values[counts.first + i * counts.step] > 0) isFlawed = true;
      if (!Number.isFinite(low)) {
        isFlawed = true;
        continue;
      }
      if (low < least) least = low;
      if (high > most) most = high;
    }
    if (isFlawed) flaws.rect(x - 1, room.y, 2, room.height);
    if (least <= most) {
      line[isJoined ? "lineTo" : "moveTo"](x, level(least));
      line.lineTo(x, level(most));
      if (pitch >= DOTTED && sheet.step === 1) dots.roundRect(x - 2.5, level(least) - 2.5, 5, 5, 2.5);
    }
    isJoined = least <= most;
  }
  pen.stroke(line);
  pen.fill(dots);
  Object.assign(pen, { fillStyle: FLAW_INK }).fill(flaws);
}

/** @type {Painter} */
export const plot = {
  margins: [68, 36, 28, 40],
  aspect: () => null,

  want({ plane: [total], look, room, rect }) {
    // The range of a vector's length cannot be had from those of its lanes.
    if (look.shown().includes(look.names.length)) return {};
    const { from, to, run } = inView(total, rect.x, rect.width / total, room);
    const runs = Math.max(Math.ceil((to - from) / run), 1);
    return { window: [from, 0, runs * run, 1], runs: run >= SUMMARISED ? runs : undefined };
  },

  paint(scene, surface) {
    const [{ sheet, look, room, rect, scale }, { pen }] = [scene, surface];
    const pitch = rect.width / sheet.total;
    /** @param {number} value */
    const level = (value) => room.y + room.height * clamp((scale[1] - value) / (scale[1] - scale[0]), -100, 100);
    if (!sheet.header.thumbnail) {
      const [from, to] = [0, room.width].map((x) => clamp((room.x + x - rect.x) / pitch - 0.5, 0, sheet.total - 1));
      const across = ticks(from, to, ((to - from) * pitch) / 90, 1).map((i) => [i, rect.x + (i + 0.5) * pitch]);
      drawAxes(
        surface,
        room,
        across,
        ticks(...scale, room.height / 50).map((value) => [value, level(value)]),
      );
    }
    let legend = room.x;
    look.shown().forEach((channel, line) => {
      Object.assign(pen, {
        strokeStyle: LINE_INKS[line],
        fillStyle: LINE_INKS[line],
        lineWidth: 1.5,
        lineJoin: "round",
      });
      if (!sheet.header.thumbnail && look.shown().length > 1) {
        Object.assign(pen, { textAlign: "left" }).fillText(look.names[channel], legend, room.y - 14);
        legend += pen.measureText(look.names[channel]).width + 16;
      }
      pen.save();
      pen.beginPath();
      pen.rect(room.x, room.y - 3, room.width, room.height + 6);
      pen.clip();
      drawLine(scene, surface, channel, level);
      pen.restore();
    });
  },

  probe({ sheet, scale: [low, high] }, u, v) {
    const x = u * sheet.total;
    return { x, y: high + v * (low - high), element: x >= 0 && x < sheet.total ? Math.floor(x) : -1 };
  },
};
