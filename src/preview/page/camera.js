// Zoom and pan. Whatever is shown is a unit square, and the camera says where on the canvas that lies.
import { clamp } from "./dom.js";

/** @typedef {{x: number, y: number, width: number, height: number}} Rect */

const [LEAST_ZOOM, MOST_ZOOM] = [1 / 256, 1 << 24];

export class Camera {
  zoom = 1;
  /** The point of the unit square that is in the middle of the room. */
  center = [0.5, 0.5];

  fit() {
    [this.zoom, this.center] = [1, [0.5, 0.5]];
  }

  /**
   * @param {Rect} room What the square fills at a zoom of 1.
   * @param {number | null} aspect Its width over its height. With none it stretches, and moves only sideways.
   * @returns {Rect}
   */
  place(room, aspect) {
    const width = this.zoom * (aspect ? Math.min(room.width, room.height * aspect) : room.width);
    const height = aspect ? width / aspect : room.height;
    const y = aspect ? room.y + room.height / 2 - this.center[1] * height : room.y;
    return { x: room.x + room.width / 2 - this.center[0] * width, y, width, height };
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
 * @property {(scene: Scene, u: number, v: number) => {x: number, y: number, element: number}} probe
 *   What `frame.mouse` gets for a point of the unit square, and the element of the plane there or -1.
 *
 * @typedef {object} View
 * @property {import("./data.js").Pair} plane
 * @property {import("./look.js").Look} look
 * @property {{width: number, height: number, density: number}} surface
 * @property {Rect} room
 * @property {Rect} rect
 *
 * @typedef {object} Scene
 * @property {import("./data.js").Sheet} sheet
 * @property {import("./look.js").Look} look
 * @property {[number, number]} scale
 * @property {Rect} room
 * @property {Rect} rect Where the unit square is.
 */
