// The level surface of a volume, as a surface net: a vertex in each cube that it crosses, and a quad across each edge.
// The volume has a rim of outside samples, so the surface is closed. Each sample is at the centre of its cell.

/** @import { Sheet } from "./data.js" */

/**
 * @param {Sheet} sheet With the layers of a volume one below another.
 * @param {number} level Inside is below it, and NaN is outside.
 */
export function levelSurface(sheet, level) {
  const layers = sheet.header.layers ?? 1;
  const size = [sheet.width, sheet.height / layers, layers];
  const [width, height, depth] = size.map((side) => side + 2);
  const strides = [1, width, width * height];
  const [field, { values, first, step }] = [new Float32Array(width * height * depth).fill(NaN), sheet.lane(0)];
  for (let row = 0, sample = 0; row < sheet.height; row++) {
    const start = 1 + ((row % size[1]) + 1) * strides[1] + (Math.floor(row / size[1]) + 1) * strides[2];
    for (let x = 0; x < size[0]; x++) field[start + x] = values[first + sample++ * step] - level;
  }
  const corners = Array.from({ length: 8 }, (_, k) => (k & 1) + ((k >> 1) & 1) * strides[1] + (k >> 2) * strides[2]);

  /** @type {number[][]} */
  const [positions, triangles, samples] = [[], [], []];
  const vertexOf = new Int32Array(field.length);
  /**
   * @param {number} cube The index of its first corner.
   * @param {number[]} place That corner's coordinates, with the rim at 0.
   */
  const addVertex = (cube, place) => {
    const sum = [0, 0, 0];
    let [crossings, nearest] = [0, -1];
    for (let k = 0; k < 8; k++) {
      const here = field[cube + corners[k]];
      if (here < 0 && (nearest < 0 || here > field[cube + corners[nearest]])) nearest = k;
      for (let axis = 0; axis < 3; axis++) {
        const there = field[cube + corners[k | (1 << axis)]];
        if (here < 0 === there < 0) continue;
        const along = Number.isFinite(here - there) ? here / (here - there) : 0.5;
        for (let lane = 0; lane < 3; lane++) sum[lane] += lane === axis ? along : (k >> lane) & 1;
        crossings++;
      }
    }
    const [x, y, z] = place.map((at, axis) => at - 1 + ((nearest >> axis) & 1));
    vertexOf[cube] = samples.push((z * size[1] + y) * size[0] + x) - 1;
    positions.push(...place.map((at, axis) => at - 0.5 + sum[axis] / crossings));
  };

  for (let z = 0; z < depth - 1; z++) {
    for (let y = 0; y < height - 1; y++) {
      for (let x = 0, cube = y * strides[1] + z * strides[2]; x < width - 1; x++, cube++) {
        let inside = 0;
        for (let k = 0; k < 8; k++) inside += +(field[cube + corners[k]] < 0);
        if (inside === 0 || inside === 8) continue;
        addVertex(cube, [x, y, z]);
        // The other three cubes around each of its first edges already have their vertices.
        for (let axis = 0; axis < 3; axis++) {
          if (field[cube] < 0 === field[cube + strides[axis]] < 0) continue;
          const [u, v] = (field[cube] < 0 ? [1, 2] : [2, 1]).map((turn) => strides[(axis + turn) % 3]);
          const [a, b, c, d] = [cube, cube - u, cube - u - v, cube - v].map((other) => vertexOf[other]);
          triangles.push(a, b, c, a, c, d);
        }
      }
    }
  }
  return { size, positions: Float32Array.from(positions), triangles: Uint32Array.from(triangles), samples };
}
