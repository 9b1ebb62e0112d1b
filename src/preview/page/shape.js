// What the views in space draw: triangles or points, made from a mesh, particles, a height map or a volume.
import { levelSurface } from "./level.js";
import { MeshSheet } from "./mesh.js";

/** @import { Scene } from "./camera.js" */
/** @import { Sheet } from "./data.js" */
/** @import { Ball } from "./orbit.js" */

/**
 * @typedef {object} Shape
 * @property {Float32Array} positions Three numbers for each vertex, from the centre of the ball.
 * @property {Float32Array | null} normals Without them, triangles are flat.
 * @property {Uint32Array | null} triangles Three indices for each. Without them, the vertices are points.
 * @property {Ball} ball All that is finite is inside it.
 * @property {ArrayLike<number> | null} samples The sheet's sample for each vertex, if that is not the vertex's own index.
 */

/**
 * Three of a sheet's channels for each element, closely packed.
 * @param {Sheet} sheet
 */
function vectors(sheet, channels = [0, 1, 2]) {
  const packed = new Float32Array(3 * sheet.count);
  for (let axis = 0; axis < 3; axis++) {
    const { values, first, step } = sheet.lane(channels[axis]);
    for (let i = 0; i < sheet.count; i++) packed[3 * i + axis] = values[first + i * step];
  }
  return packed;
}

/**
 * @param {Float32Array} positions
 * @returns {Ball}
 */
function ballAround(positions) {
  const [low, high] = [Array(3).fill(Infinity), Array(3).fill(-Infinity)];
  for (let at = 0; at < positions.length; at++) {
    if (!Number.isFinite(positions[at])) continue;
    low[at % 3] = Math.min(low[at % 3], positions[at]);
    high[at % 3] = Math.max(high[at % 3], positions[at]);
  }
  const center = low.map((least, axis) => (least + high[axis]) / 2 || 0);
  let most = 0;
  for (let at = 0; at < positions.length; at += 3) {
    const far =
      (positions[at] - center[0]) ** 2 + (positions[at + 1] - center[1]) ** 2 + (positions[at + 2] - center[2]) ** 2;
    if (far > most && far < Infinity) most = far;
  }
  return { center, radius: Math.sqrt(most) || 1 };
}

/**
 * @param {Float32Array} positions
 * @param {Partial<Shape>} rest
 * @returns {Shape}
 */
function centred(positions, { ball = ballAround(positions), triangles = null, normals = null, samples = null }) {
  for (let at = 0; at < positions.length; at++) positions[at] -= ball.center[at % 3];
  return { positions, normals, triangles, ball, samples };
}

/**
 * Smooth normals, of any length.
 * @param {Float32Array} p The positions.
 * @param {Uint32Array} triangles
 */
function normalsOf(p, triangles) {
  const normals = new Float32Array(p.length);
  for (let at = 0; at < triangles.length; at += 3) {
    const [a, b, c] = [3 * triangles[at], 3 * triangles[at + 1], 3 * triangles[at + 2]];
    for (let axis = 0; axis < 3; axis++) {
      const [u, v] = [(axis + 1) % 3, (axis + 2) % 3];
      const part = (p[b + u] - p[a + u]) * (p[c + v] - p[a + v]) - (p[b + v] - p[a + v]) * (p[c + u] - p[a + u]) || 0;
      normals[a + axis] += part;
      normals[b + axis] += part;
      normals[c + axis] += part;
    }
  }
  return normals;
}

/** @param {MeshSheet} mesh */
function ofMesh({ positions, corners, ofVertices, count }) {
  const given = ofVertices.get("normals");
  const normals = given?.channels.length === 3 ? vectors(given) : null;
  if (!corners) return centred(vectors(positions), { normals });
  const [{ values }, triangles] = [corners.lane(0), new Uint32Array(3 * corners.count)];
  for (let i = 0; i < corners.count; i++) {
    // One with a vertex that is not there stays in its place, with no area.
    if (Math.max(values[4 * i] >>> 0, values[4 * i + 1] >>> 0, values[4 * i + 2] >>> 0) >= count) continue;
    for (let corner = 0; corner < 3; corner++) triangles[3 * i + corner] = values[4 * i + corner];
  }
  return centred(vectors(positions), { normals, triangles });
}

/**
 * Its longer side is 1, and the range is as tall as the relief.
 * @param {Scene} scene
 */
function ofHeights({ sheet, look, scale: [low, high] }) {
  const [{ width, height }, { values, first, step }] = [sheet, sheet.lane(0)];
  const [positions, side] = [new Float32Array(3 * sheet.count), Math.max(width, height, 2) - 1];
  const triangles = new Uint32Array(6 * (width - 1) * (height - 1));
  for (let i = 0, at = 0; i < sheet.count; i++) {
    const [x, y] = [i % width, Math.floor(i / width)];
    positions[3 * i] = x / side;
    positions[3 * i + 1] = (look.relief * (values[first + i * step] - low)) / (high - low);
    positions[3 * i + 2] = y / side;
    if (x + 1 === width || y + 1 === height) continue;
    for (const offset of [0, width, 1, 1, width, width + 1]) triangles[at++] = i + offset;
  }
  const center = [(width - 1) / side / 2, look.relief / 2, (height - 1) / side / 2];
  const ball = { center, radius: Math.hypot(...center) || 1 };
  return centred(positions, { triangles, normals: normalsOf(positions, triangles), ball });
}

/**
 * Its longest side is 1.
 * @param {Scene} scene
 */
function ofVolume({ sheet, look }) {
  const { size, positions, triangles, samples } = levelSurface(sheet, look.levelOf(sheet));
  const [normals, side] = [normalsOf(positions, triangles), Math.max(...size)];
  return centred(
    positions.map((at) => at / side),
    { triangles, normals, samples },
  );
}

/** @type {WeakMap<Sheet, {key: string, shape: Shape}>} */
const made = new WeakMap();

/**
 * The same object, for as long as nothing changes that it depends on.
 * @param {Scene} scene
 */
export function shapeOf(scene) {
  const { sheet, look, scale } = scene;
  /** @type {[string, () => Shape]} */
  const [key, make] =
    sheet instanceof MeshSheet
      ? ["mesh", () => ofMesh(sheet)]
      : look.mode === "space"
        ? ["space", () => centred(vectors(sheet, look.space), {})]
        : sheet.header.layers
          ? [`level ${look.level}`, () => ofVolume(scene)]
          : [`heights ${look.relief} ${scale}`, () => ofHeights(scene)];
  if (made.get(sheet)?.key !== key) made.set(sheet, { key, shape: make() });
  return /** @type {{shape: Shape}} */ (made.get(sheet)).shape;
}
