// Draws a shape with WebGL2, on a canvas of its own. Nothing else in the page needs WebGL, and it starts on first use.
import { clamp, make } from "./dom.js";

/** @import { Shape } from "./shape.js" */
/** @typedef {{words: Uint32Array, isOfTriangles: boolean} | null} Colors */

const PLAIN = [0.78, 0.76, 0.72, 1];
const WIRE = [0.05, 0.05, 0.06, 0.6];
/** This over the pixels across the ball brings a wire about two pixels nearer, clear of its own triangles. */
const WIRE_LIFT = 1;
const [POSITION, NORMAL, COLOR] = [0, 1, 2];
/** What the fragment shader is drawing. */
const [FLAT, SMOOTH, DOTS, WIRES] = [0, 1, 2, 3];

const VERTEX_SHADER = `#version 300 es
layout(location = ${POSITION}) in vec3 position;
layout(location = ${NORMAL}) in vec3 normal;
layout(location = ${COLOR}) in vec4 color;
uniform mat4 toScreen;
uniform mat3 toEye;
uniform float radius, dotSize, lift;
out vec3 place, facing;
out vec4 ink;
void main() {
  gl_Position = toScreen * vec4(position, 1.0);
  gl_Position.z -= lift;
  gl_PointSize = dotSize;
  place = toEye * position / radius, facing = toEye * normal, ink = color;
}`;

// The light is over the viewer's left shoulder. The back of a triangle is reddish, which shows a wrong winding.
const FRAGMENT_SHADER = `#version 300 es
precision highp float;
uniform int style;
uniform bool isLit;
in vec3 place, facing;
in vec4 ink;
out vec4 pixel;
void main() {
  vec3 normal = cross(dFdx(place), dFdy(place));
  if (style == ${SMOOTH}) normal = gl_FrontFacing ? facing : -facing;
  if (style == ${DOTS}) {
    vec2 across = 2.0 * gl_PointCoord - 1.0;
    if (dot(across, across) > 1.0) discard;
    normal = dot(facing, facing) > 0.0 ? facing : vec3(across.x, -across.y, 1.0);
  }
  float reach = max(max(abs(normal.x), abs(normal.y)), abs(normal.z));
  normal = reach > 0.0 ? normalize(normal / reach) : vec3(0.0, 0.0, 1.0);
  float light = 0.3 + 0.1 * normal.y + 0.65 * max(dot(normal, vec3(-0.42, 0.57, 0.71)), 0.0);
  vec3 side = gl_FrontFacing || style == ${DOTS} ? vec3(1.0) : vec3(0.9, 0.5, 0.45);
  pixel = style == ${WIRES} || !isLit ? ink : vec4(ink.rgb * light * side, 1.0);
}`;

/**
 * Some numbers for each vertex, repeated for each corner of each triangle.
 * @param {Float32Array} values Three for each.
 * @param {Uint32Array} triangles
 */
function byCorner(values, triangles) {
  return Float32Array.from({ length: 3 * triangles.length }, (_, at) => values[3 * triangles[(at / 3) | 0] + (at % 3)]);
}

class Renderer {
  /** @type {[Shape?, Colors?]} What the buffers have. */
  #loaded = [];
  #hasWires = false;

  /** @param {WebGL2RenderingContext} gl */
  constructor(gl) {
    const program = gl.createProgram();
    for (const [type, text] of /** @type {const} */ ([
      [gl.VERTEX_SHADER, VERTEX_SHADER],
      [gl.FRAGMENT_SHADER, FRAGMENT_SHADER],
    ])) {
      const shader = /** @type {WebGLShader} */ (gl.createShader(type));
      gl.shaderSource(shader, text);
      gl.compileShader(shader);
      gl.attachShader(program, shader);
    }
    gl.linkProgram(program);
    gl.useProgram(program);
    for (const feature of [gl.DEPTH_TEST, gl.BLEND]) gl.enable(feature);
    gl.blendFuncSeparate(gl.SRC_ALPHA, gl.ONE_MINUS_SRC_ALPHA, gl.ONE, gl.ONE_MINUS_SRC_ALPHA);
    this.gl = gl;
    this.uniform = (/** @type {string} */ name) => gl.getUniformLocation(program, name);
    this.attributes = [POSITION, NORMAL, COLOR].map(() => gl.createBuffer());
    this.triangles = gl.createBuffer();
    this.wires = gl.createBuffer();
  }

  /**
   * @param {number} location
   * @param {Float32Array | Uint32Array | null | undefined} values
   */
  #loadAttribute(location, values) {
    const { gl } = this;
    if (!values) return gl.disableVertexAttribArray(location);
    gl.enableVertexAttribArray(location);
    gl.bindBuffer(gl.ARRAY_BUFFER, this.attributes[location]);
    gl.bufferData(gl.ARRAY_BUFFER, values, gl.STATIC_DRAW);
    if (location === COLOR) gl.vertexAttribPointer(location, 4, gl.UNSIGNED_BYTE, true, 0, 0);
    else gl.vertexAttribPointer(location, 3, gl.FLOAT, false, 0, 0);
  }

  /**
   * @param {WebGLBuffer} buffer
   * @param {Uint32Array} indices
   */
  #loadIndices(buffer, indices) {
    this.gl.bindBuffer(this.gl.ELEMENT_ARRAY_BUFFER, buffer);
    this.gl.bufferData(this.gl.ELEMENT_ARRAY_BUFFER, indices, this.gl.STATIC_DRAW);
  }

  /**
   * A triangle with a colour of its own cannot share its vertices.
   * @param {Shape} shape
   * @param {Colors} colors
   * @param {boolean} needsWires
   */
  #load(shape, colors, needsWires) {
    const { positions, normals, triangles } = shape;
    const apart = colors?.isOfTriangles ? triangles : null;
    const indices = () => (apart ? apart.map((_, corner) => corner) : (triangles ?? new Uint32Array()));
    if (this.#loaded[0] !== shape || this.#loaded[1] !== colors) {
      this.#loadAttribute(POSITION, apart ? byCorner(positions, apart) : positions);
      this.#loadAttribute(NORMAL, normals && apart ? byCorner(normals, apart) : normals);
      this.#loadAttribute(
        COLOR,
        colors && apart ? apart.map((_, corner) => colors.words[(corner / 3) | 0]) : colors?.words,
      );
      this.#loadIndices(this.triangles, indices());
      [this.#loaded, this.#hasWires] = [[shape, colors], false];
    }
    if (!needsWires || this.#hasWires) return;
    const corners = indices();
    const end = (/** @type {number} */ at) => corners[3 * Math.floor(at / 6) + ((((at % 6) + 1) >> 1) % 3)];
    this.#loadIndices(
      this.wires,
      Uint32Array.from({ length: 2 * corners.length }, (_, at) => end(at)),
    );
    this.#hasWires = true;
  }

  /**
   * @param {Shape} shape
   * @param {Colors} colors
   * @param {{toScreen: number[], toEye: number[]}} matrices
   * @param {{width: number, height: number, side: number, isLit: boolean, hasWires: boolean}} options
   *   In the screen's own pixels. `side` is that of the square which the camera's ball fills.
   */
  draw(shape, colors, { toScreen, toEye }, { width, height, side, isLit, hasWires }) {
    const [{ gl, uniform }, { triangles, normals }] = [this, shape];
    if (gl.canvas.width !== width || gl.canvas.height !== height) Object.assign(gl.canvas, { width, height });
    gl.viewport(0, 0, width, height);
    gl.clear(gl.COLOR_BUFFER_BIT | gl.DEPTH_BUFFER_BIT);
    this.#load(shape, colors, hasWires);
    gl.uniformMatrix4fv(uniform("toScreen"), false, toScreen);
    gl.uniformMatrix3fv(uniform("toEye"), false, toEye);
    gl.uniform1f(uniform("radius"), shape.ball.radius);
    gl.uniform1f(
      uniform("dotSize"),
      clamp(side / Math.sqrt(shape.positions.length / 3) / 1.5, 2, 9 * devicePixelRatio),
    );
    gl.uniform1f(uniform("lift"), 0);
    gl.uniform1i(uniform("isLit"), +isLit);
    gl.uniform1i(uniform("style"), !triangles ? DOTS : normals ? SMOOTH : FLAT);
    gl.vertexAttrib4fv(COLOR, PLAIN);
    gl.vertexAttrib3f(NORMAL, 0, 0, 0);
    if (!triangles) return gl.drawArrays(gl.POINTS, 0, shape.positions.length / 3);
    gl.bindBuffer(gl.ELEMENT_ARRAY_BUFFER, this.triangles);
    gl.drawElements(gl.TRIANGLES, triangles.length, gl.UNSIGNED_INT, 0);
    if (!hasWires) return;
    gl.uniform1i(uniform("style"), WIRES);
    gl.uniform1f(uniform("lift"), WIRE_LIFT / side);
    gl.disableVertexAttribArray(COLOR);
    gl.vertexAttrib4fv(COLOR, WIRE);
    gl.bindBuffer(gl.ELEMENT_ARRAY_BUFFER, this.wires);
    gl.drawElements(gl.LINES, 2 * triangles.length, gl.UNSIGNED_INT, 0);
    if (colors) gl.enableVertexAttribArray(COLOR);
  }
}

/** @type {Renderer | null | undefined} */
let renderer;

/** Null in a browser without WebGL2. One whose context is lost, as when a driver resets, is replaced. */
export function findRenderer() {
  if (renderer === undefined || renderer?.gl.isContextLost()) {
    const gl = make("canvas").getContext("webgl2");
    renderer = gl && new Renderer(gl);
  }
  return renderer;
}
