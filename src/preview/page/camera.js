// Zoom and pan. Whatever is shown is a unit square, and the camera says where on the canvas that lies.
import { clamp } from "./dom.js";

/** @typedef {{x: number, y: number, width: number, height: number}} Rect */

const [LEAST_ZOOM, MOST_ZOOM] = [1 / 256, 1 << 24];
/** Sizes are alike up to this ratio. */
const ALIKE = 8.5;

export class Camera {
  zoom = 1;
  /** The point of the unit square that is in the middle of the room. */
  center = [0.5, 0.5];
  /** Whether the square is the middle one of 3 × 3, which shows how a texture repeats. */
  isTiled = false;

  /** The columns and rows of what it has last shown. */
  #plane = [0, 0];

  /**
   * A view of one plane is of no use in another of a quite different size.
   * @param {number[]} plane
   */
  suit(plane) {
    const isAlike = plane.every((side, axis) => side < ALIKE * this.#plane[axis] && this.#plane[axis] < ALIKE * side);
    if (!isAlike) this.fit();
    this.#plane = plane;
  }

  fit() {
    [this.zoom, this.center] = [1, [0.5, 0.5]];
  }

  /**
   * @param {Rect} room What the square fills at a zoom of 1.
   * @param {number | null} aspect Its width over its height. With none it stretches, and moves only sideways.
   * @returns {Rect}
   */
  place(room, aspect) {
    const width =
      (this.zoom / (this.isTiled ? 3 : 1)) * (aspect ? Math.min(room.width, room.height * aspect) : room.width);
    const height = aspect ? width / aspect : room.height;
    const y = aspect ? room.y + room.height / 2 - this.center[1] * height : room.y;
    const rect = { x: room.x + room.width / 2 - this.center[0] * width, y, width, height };
    if (!this.isTiled) return rect;
    // Tiles that met within a pixel of the screen would show a seam that the texture does not have.
    const snap = (/** @type {number} */ length) => Math.round(length * devicePixelRatio) / devicePixelRatio;
    const across = Math.max(snap(width), 1);
    return { x: snap(rect.x), y: snap(y), width: across, height: Math.max(snap((across * height) / width), 1) };
  }

  /**
   * Each place where the square is drawn.
   * @param {Rect} rect As `place` gives it.
   */
  tiles(rect) {
    const steps = this.isTiled ? [-1, 0, 1] : [0];
    return steps.flatMap((down) =>
      steps.map((across) => ({ ...rect, x: rect.x + across * rect.width, y: rect.y + down * rect.height })),
    );
  }

  /**
   * @param {number} factor
   * @param {number[]} still The point of the unit square that stays where it is.
   */
  magnify(factor, still) {
    const zoom = clamp(this.zoom * factor, LEAST_ZOOM, MOST_ZOOM);
    this.center = this.center.map((at, axis) => clamp(still[axis] + ((at - still[axis]) * this.zoom) / zoom, 0, 1));
    this.zoom = zoom;
  }

  /** @param {number[]} by In units of the square. */
  pan(by) {
    this.center = this.center.map((at, axis) => clamp(at - by[axis], 0, 1));
  }
}

/**
 * @param {{width: number, height: number}} surface
 * @param {number[]} margins Left, top, right and bottom.
 * @returns {Rect}
 */
export function inset({ width, height }, [left, top, right, bottom]) {
  return { x: left, y: top, width: Math.max(width - left - right, 1), height: Math.max(height - top - bottom, 1) };
}

/**
 * One way of drawing an output.
 * @typedef {object} Painter
 * @property {number[]} margins
 * @property {(plane: import("./data.js").Pair) => number | null} aspect
 * @property {(view: View) => object} want What to order of a large plane: see the server's `Order`.
 * @property {(scene: Scene, surface: import("./dom.js").Surface) => void} paint
 * @property {(scene: Scene, u: number, v: number) => Finding} probe For a point of the unit square.
 *
 * @typedef {object} Finding
 * @property {number} x With `y`, what `frame.mouse` gets.
 * @property {number} y
 * @property {number} element Of the plane, or -1.
 * @property {string[]} [lines] What to say, in place of an element's value.
 * @property {number[]} [spot] Where on the canvas the vertex is that they are about.
 *
 * @typedef {object} View
 * @property {import("./data.js").Pair} plane
 * @property {import("./look.js").Look} look
 * @property {{width: number, height: number, density: number}} surface
 * @property {Rect} room
 * @property {Rect} rect
 * @property {Rect[]} tiles That, and its neighbours if it is tiled.
 *
 * @typedef {object} Scene
 * @property {import("./data.js").Sheet} sheet
 * @property {import("./look.js").Look} look
 * @property {[number, number]} scale
 * @property {Rect} room
 * @property {Rect} rect Where the unit square is.
 */
