// The views in space: a mesh, points, a height map as a surface, and a volume's level surface.
import { clamp, raster } from "./dom.js";
import { MeshSheet } from "./mesh.js";
import { Orbit, orbitOf } from "./orbit.js";
import { shapeOf } from "./shape.js";
import { colorsOf } from "./tint.js";
import { findRenderer } from "./webgl.js";

/** @import { Painter, Scene } from "./camera.js" */
/** @import { Surface } from "./dom.js" */
/** @import { Shape } from "./shape.js" */

/** The most samples along a side of a height map, and of a volume. */
const [MOST_HEIGHTS, MOST_CELLS] = [1024, 128];
/** How near the cursor a point has to be to be read, in pixels. */
const REACH = 12;
const NO_WEBGL = "This view needs WebGL2, which the browser lacks or has turned off. The first menu has other views.";

/** @type {{needs: unknown[], colors: import("./webgl.js").Colors}} */
let painted = { needs: [], colors: null };
/** @type {{shape: Shape, toScreen: number[], surface: Surface, places?: Float32Array} | null} What was last drawn. */
let drawn = null;

/** @param {Scene} scene */
function colors(scene) {
  const { sheet, look, scale } = scene;
  const [tint, needs] = [look.tintOf(sheet), [sheet, look.attribute, look.map, ...scale]];
  if (needs.some((need, i) => need !== painted.needs[i])) {
    painted = { needs, colors: tint && { words: colorsOf(tint, scene), isOfTriangles: tint.isOfTriangles } };
  }
  return painted.colors;
}

/**
 * For each vertex: its x and y on the canvas, and its distance from the eye. They are NaN for one that is not in front.
 * @param {{shape: Shape, toScreen: number[], surface: {width: number, height: number}}} view
 */
function project({ shape: { positions }, toScreen: m, surface: { width, height } }) {
  const places = new Float32Array(positions.length);
  for (let at = 0; at < places.length; at += 3) {
    const [x, y, z] = [positions[at], positions[at + 1], positions[at + 2]];
    const depth = m[3] * x + m[7] * y + m[11] * z + m[15];
    places[at + 2] = depth > 0 ? depth : NaN;
    places[at] = (width / 2) * (1 + (m[0] * x + m[4] * y + m[8] * z + m[12]) / places[at + 2]);
    places[at + 1] = (height / 2) * (1 - (m[1] * x + m[5] * y + m[9] * z + m[13]) / places[at + 2]);
  }
  return places;
}

/**
 * The point nearest to a place on the canvas.
 * @param {Float32Array} places
 * @param {number[]} cursor
 */
function pickPoint(places, [x, y]) {
  let [vertex, least] = [-1, REACH ** 2];
  for (let at = 0; at < places.length; at += 3) {
    const far = (places[at] - x) ** 2 + (places[at + 1] - y) ** 2;
    if (far < least) [vertex, least] = [at / 3, far];
  }
  return { vertex, triangle: -1 };
}

/**
 * The triangle that is seen at a place on the canvas, and its corner that counts most there.
 * @param {Float32Array} p The places of the vertices.
 * @param {Uint32Array} triangles
 * @param {number[]} cursor
 */
function pickTriangle(p, triangles, [x, y]) {
  let [found, nearest] = [{ vertex: -1, triangle: -1 }, 0];
  /** @type {(from: number, to: number) => number} */
  const side = (from, to) => (p[from] - x) * (p[to + 1] - y) - (p[from + 1] - y) * (p[to] - x);
  for (let at = 0; at < triangles.length; at += 3) {
    const [a, b, c] = [3 * triangles[at], 3 * triangles[at + 1], 3 * triangles[at + 2]];
    if (p[a] < x === p[b] < x && p[a] < x === p[c] < x) continue;
    const area = side(b, c) + side(c, a) + side(a, b);
    const weights = [side(b, c) / area, side(c, a) / area, side(a, b) / area];
    const nearness = weights[0] / p[a + 2] + weights[1] / p[b + 2] + weights[2] / p[c + 2];
    if (!(Math.min(...weights) >= 0 && nearness > nearest)) continue;
    [found, nearest] = [{ vertex: triangles[at + weights.indexOf(Math.max(...weights))], triangle: at / 3 }, nearness];
  }
  return found;
}

/**
 * A thumbnail has only a sample of the vertices, so it is dots, which are brighter the nearer they are.
 * @param {Scene} scene
 * @param {Surface} surface
 */
function paintDots(scene, surface) {
  const [shape, { pen, density }] = [shapeOf(scene), surface];
  const { width, height } = pen.canvas;
  const places = project({ shape, surface, ...new Orbit().matrices(shape.ball, scene.rect, surface) });
  const image = raster(width, height, (pixels) => {
    pixels.fill(0);
    for (let at = 0; at < places.length; at += 3) {
      const [x, y] = [Math.floor(places[at] * density), Math.floor(places[at + 1] * density)];
      if (!(x >= 0 && x + 1 < width && y >= 0 && y + 1 < height)) continue;
      const ink = 0xff000000 + 0x010101 * Math.round(clamp(560 - 110 * places[at + 2], 40, 240));
      for (const offset of [0, 1, width, width + 1])
        pixels[y * width + x + offset] = Math.max(pixels[y * width + x + offset], ink);
    }
  });
  pen.drawImage(image, 0, 0, width / density, height / density);
}

/** @type {Painter} */
export const solid = {
  margins: [16, 16, 16, 16],
  aspect: () => 1,

  want({ look }) {
    if (look.mode !== "surface") return {};
    return look.slice ? { volume: MOST_CELLS } : { most: [MOST_HEIGHTS, MOST_HEIGHTS] };
  },

  paint(scene, surface) {
    const [{ sheet, look, rect }, { pen, density }] = [scene, surface];
    if (sheet.header.thumbnail) return paintDots(scene, surface);
    const [renderer, { width, height }] = [findRenderer(), pen.canvas];
    if (!renderer) {
      Object.assign(pen, { fillStyle: "#9a9aa2", textAlign: "center" });
      return pen.fillText(NO_WEBGL, surface.width / 2, surface.height / 2, surface.width - 20);
    }
    const shape = shapeOf(scene);
    const matrices = orbitOf(sheet.output.name).matrices(shape.ball, rect, surface);
    renderer.draw(shape, colors(scene), matrices, {
      width,
      height,
      side: density * rect.width,
      isLit: look.isLit,
      hasWires: look.hasWires,
    });
    pen.drawImage(renderer.gl.canvas, 0, 0, width / density, height / density);
    drawn = { shape, surface, toScreen: matrices.toScreen };
  },

  probe({ sheet, rect }, u, v) {
    const nothing = { x: NaN, y: NaN, element: -1 };
    if (!drawn) return nothing;
    const [{ triangles, samples }, cursor] = [drawn.shape, [rect.x + u * rect.width, rect.y + v * rect.height]];
    const places = (drawn.places ??= project(drawn));
    const { vertex, triangle } = triangles ? pickTriangle(places, triangles, cursor) : pickPoint(places, cursor);
    if (vertex < 0) return nothing;
    const lines =
      sheet instanceof MeshSheet ? sheet.lines(vertex, triangle) : [sheet.readout(samples?.[vertex] ?? vertex)];
    return { ...nothing, lines, spot: [places[3 * vertex], places[3 * vertex + 1]] };
  },
};
