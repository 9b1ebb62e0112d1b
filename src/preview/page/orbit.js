// A camera that turns about a point in space, with y up. Zooming narrows its view, so nothing is ever behind it.
import { Camera } from "./camera.js";
import { clamp } from "./dom.js";

/** @import { Rect } from "./camera.js" */
/** @typedef {{center: number[], radius: number}} Ball */

/** From the eye to the middle of what it was fitted to, and the nearest and furthest that it sees, in radii of that. */
const [DISTANCE, NEAREST, FURTHEST] = [4, 0.5, 64];
/** The pixels of a drag that turn it by a radian. */
const TURN = 160;

export class Orbit extends Camera {
  yaw = 0.6;
  pitch = 0.45;
  /** @type {Ball | null} What fills the unit square. */
  #ball = null;
  /** Whether the user has moved it since it was fitted. */
  #isPlaced = false;

  /** @override */
  fit() {
    super.fit();
    [this.#ball, this.#isPlaced] = [null, false];
  }

  /** @param {number[]} by In pixels. */
  turn([across, down]) {
    this.yaw -= across / TURN;
    this.pitch = clamp(this.pitch + down / TURN, -Math.PI / 2, Math.PI / 2);
    this.#isPlaced = true;
  }

  /**
   * A new version of a shape leaves the view alone, unless the user has not chosen that and it no longer suits at all.
   * @param {Ball} ball
   */
  #frame(ball) {
    const old = this.#ball;
    const shift = old ? Math.hypot(...ball.center.map((at, axis) => at - old.center[axis])) : 0;
    const suits = old && shift + ball.radius < 1.5 * old.radius && ball.radius > old.radius / 4;
    const isChosen = this.#isPlaced || this.zoom !== 1 || this.center.some((at) => at !== 0.5);
    return (this.#ball = old && (suits || isChosen) ? old : ball);
  }

  /**
   * How a shape's points, less the centre of its ball, are seen. Both matrices are by columns.
   * @param {Ball} ball
   * @param {Rect} rect Where the unit square is on the canvas.
   * @param {{width: number, height: number}} surface
   */
  matrices(ball, rect, { width, height }) {
    const { center, radius } = this.#frame(ball);
    const [sy, cy, sp, cp] = [Math.sin(this.yaw), Math.cos(this.yaw), Math.sin(this.pitch), Math.cos(this.pitch)];
    const axes = [
      [cy, 0, -sy],
      [-sy * sp, cp, -cy * sp],
      [sy * cp, sp, cy * cp],
    ];
    const toEye = axes.map((axis, index) => {
      const shift = axis.reduce((sum, part, k) => sum + part * (ball.center[k] - center[k]), 0) / radius;
      return [...axis.map((part) => part / radius), shift - (index === 2 ? DISTANCE : 0)];
    });
    // The outline of the ball just fits the square.
    const focal = Math.sqrt(DISTANCE ** 2 - 1);
    const [x, y] = [(2 * rect.x + rect.width) / width - 1, 1 - (2 * rect.y + rect.height) / height];
    const [gain, offset] = [FURTHEST + NEAREST, 2 * FURTHEST * NEAREST].map((part) => part / (NEAREST - FURTHEST));
    const project = (/** @type {number} */ column) => {
      const [right, up, back] = toEye.map((row) => row[column]);
      return [
        (focal * right * rect.width) / width - x * back,
        (focal * up * rect.height) / height - y * back,
        gain * back + (column === 3 ? offset : 0),
        -back,
      ];
    };
    return { toScreen: [0, 1, 2, 3].flatMap(project), toEye: [0, 1, 2].flatMap((k) => axes.map((axis) => axis[k])) };
  }
}

/** @type {Map<string, Orbit>} */
const orbits = new Map();

/**
 * Each output has its own, which outlasts any change of the script.
 * @param {string} name
 */
export function orbitOf(name) {
  const orbit = orbits.get(name) ?? new Orbit();
  orbits.set(name, orbit);
  return orbit;
}
