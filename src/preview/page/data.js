// An output as it has arrived, and the numbers in it.

/**
 * @typedef {{Vector: [Scalar, number]} | {Array: [Layout, number]} |
 *   {Record: {size: number, fields: {name: string, ty: Layout, offset: number}[]}}} Layout
 * @typedef {keyof typeof SCALARS} Scalar
 * @typedef {{name: string, scalar: Scalar, offset: number}} Channel One number of each element.
 * @typedef {{values: ArrayLike<number>, first: number, step: number}} Lane Element i is at first + i * step.
 * @typedef {{flaws: number, places: number[]}} Flaws How many elements have a NaN or an infinity, and where in the
 *   plane the first is, and some others.
 * @typedef {[number, number]} Pair
 *
 * @typedef {object} Output All but the name is null for plain data.
 * @property {string} name
 * @property {string | null} type An OpenCL type, or "mesh".
 * @property {Layout | null} layout
 * @property {number | null} stride
 * @property {number[] | null} shape
 * @property {[number, number] | null} range
 * @property {string | null} view
 * @property {import("./encoding.js").Encoding | null} encoding
 * @property {{stem: string, extensions: string[]}} [files] What can be saved of it. Only the list of outputs says.
 *
 * @typedef {object} Header Every array is seen as a plane: a picture, one slice of a volume, or a single row.
 * @property {number} index
 * @property {number} revision
 * @property {number} ticket
 * @property {string} view
 * @property {boolean} thumbnail
 * @property {boolean} probe
 * @property {Output} output
 * @property {string} [text] Of plain data.
 * @property {string} [failure] Why there is nothing else.
 * @property {Pair} [plane] Its size.
 * @property {Pair | null} [slice]
 * @property {Pair} [origin] Where in the plane the first sample is.
 * @property {Pair} [size] The columns and rows of samples.
 * @property {number} [step] How far apart they are, or how long each run is.
 * @property {number} [layers] If it is of a whole volume: how many layers its rows are of, one after another.
 * @property {{path: string, role: "vertex" | "corners" | "triangle", count: number, output: Output}[]} [members] Of a mesh.
 * @property {string[]} [part_names]
 * @property {number} [runs] If there are these in place of samples: each channel's least, greatest and flaws in each.
 * @property {{size: Pair, step: number}} [backdrop] A thumbnail, whose samples follow.
 * @property {Flaws & {channels: [number | null, number | null, number][]}} [statistics] Of the whole plane.
 * @property {{flaws: number, first: number | null}} [volume] Of all the slices.
 */

const MOST_CHANNELS = 256;
const MOST_PLACES = 100;
/** The name of the buffer that the inspector has put on show. It is listed among the outputs, but is not one. */
export const INSPECTED = "(inspected buffer)";
/** Each piece of a packet begins at a multiple of this. */
export const ALIGNMENT = 8;
/** A plane of up to this many elements is always sent whole. */
export const SMALL_PLANE = 1 << 16;

/** @param {number} bits */
function fromHalf(bits) {
  const [exponent, fraction] = [(bits >> 10) & 31, (bits & 1023) / 1024];
  const finite = exponent === 0 ? fraction * 2 ** -14 : (1 + fraction) * 2 ** (exponent - 15);
  return (bits >> 15 ? -1 : 1) * (exponent < 31 ? finite : fraction ? NaN : Infinity);
}

const HALVES = Float32Array.from({ length: 1 << 16 }, (_, bits) => fromHalf(bits));

/**
 * @param {number} size
 * @param {(view: DataView, at: number) => number | bigint} get
 * @param {new (buffer: ArrayBuffer, offset: number, length: number) => ArrayLike<number>} [InPlace]
 */
const scalar = (size, get, InPlace) => ({ size, get, InPlace });

const SCALARS = {
  Char: scalar(1, (view, at) => view.getInt8(at), Int8Array),
  UChar: scalar(1, (view, at) => view.getUint8(at), Uint8Array),
  Short: scalar(2, (view, at) => view.getInt16(at, true), Int16Array),
  UShort: scalar(2, (view, at) => view.getUint16(at, true), Uint16Array),
  Int: scalar(4, (view, at) => view.getInt32(at, true), Int32Array),
  UInt: scalar(4, (view, at) => view.getUint32(at, true), Uint32Array),
  Long: scalar(8, (view, at) => view.getBigInt64(at, true)),
  ULong: scalar(8, (view, at) => view.getBigUint64(at, true)),
  Half: scalar(2, (view, at) => HALVES[view.getUint16(at, true)]),
  Float: scalar(4, (view, at) => view.getFloat32(at, true), Float32Array),
  Double: scalar(8, (view, at) => view.getFloat64(at, true), Float64Array),
};

/** @param {Channel} channel */
export function isFloat(channel) {
  return ["Half", "Float", "Double"].includes(channel.scalar);
}

/**
 * @param {Layout} layout
 * @returns {number}
 */
function sizeOf(layout) {
  if ("Vector" in layout) return SCALARS[layout.Vector[0]].size * (layout.Vector[1] === 3 ? 4 : layout.Vector[1]);
  if ("Array" in layout) return sizeOf(layout.Array[0]) * layout.Array[1];
  return layout.Record.size;
}

/**
 * The scalars of an element, named as a kernel would name them.
 * @param {Layout | null} layout
 * @returns {Channel[]}
 */
export function channelsOf(layout, name = "", offset = 0) {
  /** @param {string} part */
  const below = (part) => (name ? `${name}.${part}` : part);
  if (!layout) return [];
  if ("Vector" in layout) {
    const [kind, lanes] = layout.Vector;
    return Array.from({ length: lanes }, (_, lane) => ({
      name: lanes === 1 ? name || "value" : below(lanes <= 4 ? "xyzw"[lane] : `s${lane.toString(16)}`),
      scalar: kind,
      offset: offset + lane * SCALARS[kind].size,
    }));
  }
  const parts =
    "Array" in layout
      ? Array.from({ length: Math.min(layout.Array[1], MOST_CHANNELS) }, (_, i) =>
          channelsOf(layout.Array[0], `${name}[${i}]`, offset + i * sizeOf(layout.Array[0])),
        )
      : layout.Record.fields.map((field) => channelsOf(field.ty, below(field.name), offset + field.offset));
  return parts.flat().slice(0, MOST_CHANNELS);
}

/**
 * The shortest text that reads back as the same number.
 * @param {number | bigint} value
 * @param {Scalar} kind
 */
function exactly(value, kind) {
  if (Object.is(value, -0)) return "-0";
  for (let digits = 1; kind === "Float" && digits <= 9; digits++) {
    const short = Number(Number(value).toPrecision(digits));
    if (Math.fround(short) === value) return `${short}`;
  }
  return `${value}`;
}

/**
 * The size of the plane of an array.
 * @param {number[]} shape
 * @param {Pair | null} slice
 * @returns {Pair}
 */
export function planeOf(shape, slice) {
  const [width, height = 1] = shape.filter((_, axis) => axis !== slice?.[0]);
  return [width, height];
}

/** Evenly spaced samples of one version of an output: all of its plane, or the part that is in view. */
export class Sheet {
  /** @type {Map<number, Lane>} */
  #lanes = new Map();
  /** @type {Map<string, {low: number, high: number}>} */
  #extents = new Map();
  /** @type {Flaws | null} */
  #flaws = null;

  /**
   * @param {Header} header
   * @param {ArrayBuffer} packet
   * @param {number} start Where its samples are in the packet.
   */
  constructor(header, packet, start) {
    this.header = header;
    this.output = header.output;
    this.stride = this.output.stride ?? 0;
    this.channels = channelsOf(this.output.layout);
    this.plane = header.plane ?? [0, 0];
    this.origin = header.origin ?? [0, 0];
    this.step = header.step ?? 1;
    /** These three count samples, and `total` the elements of the plane. */
    this.width = header.size?.[0] ?? 0;
    this.height = header.size?.[1] ?? 0;
    this.count = this.width * this.height;
    this.total = this.plane[0] * this.plane[1];
    this.bytes = new DataView(packet, start, header.runs ? undefined : this.count * this.stride);
    /** @type {Sheet | null} All of the plane, coarsely, to show where a pan or a zoom has outrun the samples. */
    this.backdrop = null;
    if (header.backdrop) {
      const own = { ...header, origin: undefined, backdrop: undefined, statistics: undefined, ...header.backdrop };
      this.backdrop = new Sheet(own, packet, start + Math.ceil(this.bytes.byteLength / ALIGNMENT) * ALIGNMENT);
    }
  }

  /**
   * A channel by its index; the one after the last is the vector's length.
   * @param {number} index
   * @returns {Lane}
   */
  lane(index) {
    const lane = this.#lanes.get(index) ?? (index < this.channels.length ? this.#read(index) : this.#lengths());
    this.#lanes.set(index, lane);
    return lane;
  }

  /** @param {number} index */
  #read(index) {
    const { bytes, stride, count } = this;
    const { offset, scalar: kind } = this.channels[index];
    const { size, get, InPlace } = SCALARS[kind];
    // A packed struct's members may lie anywhere.
    if (InPlace && offset % size === 0 && stride % size === 0) {
      const values = new InPlace(bytes.buffer, bytes.byteOffset, bytes.byteLength / size);
      return { values, first: offset / size, step: stride / size };
    }
    const values = new Float64Array(count);
    for (let i = 0; i < count; i++) values[i] = Number(get(bytes, i * stride + offset));
    return { values, first: 0, step: 1 };
  }

  #lengths() {
    const sums = new Float64Array(this.count);
    for (const { values, first, step } of this.channels.map((_, index) => this.lane(index))) {
      for (let i = 0; i < sums.length; i++) sums[i] += values[first + i * step] ** 2;
    }
    return { values: sums.map(Math.sqrt), first: 0, step: 1 };
  }

  /**
   * The least value, the greatest and the number of flaws in each run of one channel.
   * @param {number} index
   * @returns {Lane[]}
   */
  bounds(index) {
    const values = new Float64Array(this.bytes.buffer, this.bytes.byteOffset, this.bytes.byteLength / 8);
    return [0, 1, 2].map((which) => ({ values, first: 3 * index + which, step: 3 * this.channels.length }));
  }

  /**
   * The least and greatest finite values of some channels in the plane.
   * Those of a vector's length are only of samples, unless the sheet is whole.
   * @param {number[]} indices
   * @returns {{low: number, high: number}}
   */
  extent(indices) {
    const { statistics } = this.header;
    if (statistics && indices.every((index) => index < statistics.channels.length)) {
      const chosen = indices.map((index) => statistics.channels[index]);
      const low = Math.min(...chosen.map(([least]) => least ?? Infinity));
      const high = Math.max(...chosen.map(([, most]) => most ?? -Infinity));
      return low > high ? { low: 0, high: 0 } : { low, high };
    }
    if (this.backdrop) return this.backdrop.extent(indices);
    const known = this.#extents.get(`${indices}`);
    if (known) return known;
    let [low, high] = [Infinity, -Infinity];
    const { count } = this;
    for (const { values, first, step } of indices.map((index) => this.lane(index))) {
      for (let i = 0; i < count; i++) {
        const value = values[first + i * step];
        if (!Number.isFinite(value)) continue;
        if (value < low) low = value;
        if (value > high) high = value;
      }
    }
    const extent = low > high ? { low: 0, high: 0 } : { low, high };
    this.#extents.set(`${indices}`, extent);
    return extent;
  }

  /**
   * In any channel, on show or not.
   * @returns {Flaws}
   */
  flaws() {
    return this.header.statistics ?? (this.#flaws ??= this.#findFlaws());
  }

  #findFlaws() {
    const lanes = this.channels.flatMap((channel, index) => (isFloat(channel) ? [this.lane(index)] : []));
    const [{ count }, isFlawed] = [this, new Uint8Array(lanes.length && this.count)];
    for (const { values, first, step } of lanes) {
      for (let i = 0; i < count; i++) if (!Number.isFinite(values[first + i * step])) isFlawed[i] = 1;
    }
    const found = { flaws: 0, places: /** @type {number[]} */ ([]) };
    for (let i = isFlawed.indexOf(1); i >= 0; i = isFlawed.indexOf(1, i + 1)) {
      if (found.flaws++ < MOST_PLACES) found.places.push(i);
    }
    return found;
  }

  /**
   * Where an element of the plane is in the whole output.
   * @param {number} element
   */
  placeOf(element) {
    const place = [element % this.plane[0], Math.floor(element / this.plane[0])];
    if (this.header.slice) place.splice(this.header.slice[0], 0, this.header.slice[1]);
    return place.slice(0, this.output.shape?.length);
  }

  /** Its type and its size. */
  about() {
    const { type, shape } = this.output;
    return shape ? `${type}  ${shape.join(" × ")}` : "plain data";
  }

  /**
   * An element, exactly.
   * @param {number} element
   */
  text(element) {
    const isStruct = !this.output.layout || !("Vector" in this.output.layout);
    return this.channels.map(({ name }, index) => (isStruct ? `${name} ` : "") + this.exact(element, index)).join(", ");
  }

  /**
   * One channel of an element, exactly.
   * @param {number} element
   * @param {number} index
   */
  exact(element, index) {
    const { scalar: kind, offset } = this.channels[index];
    return exactly(SCALARS[kind].get(this.bytes, element * this.stride + offset), kind);
  }

  /**
   * The sample that stands for an element of the plane, or -1.
   * @param {number} x
   * @param {number} y
   */
  sampleAt(x, y) {
    const [column, row] = [x, y].map((at, axis) => Math.floor((at - this.origin[axis]) / this.step));
    return column >= 0 && column < this.width && row >= 0 && row < this.height ? row * this.width + column : -1;
  }

  /**
   * Where a sample is in the whole output.
   * @param {number} element
   */
  coordinates(element) {
    const place = [element % this.width, Math.floor(element / this.width)].map(
      (at, axis) => this.origin[axis] + at * this.step,
    );
    if (this.output.shape?.length === 1) return [place[0]];
    if (this.header.layers) {
      const layer = (this.step * this.height) / this.header.layers;
      return [place[0], place[1] % layer, this.step * Math.floor(place[1] / layer)];
    }
    if (this.header.slice) place.splice(this.header.slice[0], 0, this.header.slice[1]);
    return place;
  }

  /**
   * Its place and its value.
   * @param {number} element
   */
  readout(element) {
    return `[${this.coordinates(element).join(", ")}]  ${this.text(element)}`;
  }
}
