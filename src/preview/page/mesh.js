// A mesh as it has arrived: a sheet for each of its buffers.
import { ALIGNMENT, Sheet } from "./data.js";

/** @import { Header } from "./data.js" */

/** Its elements are its vertices. */
export class MeshSheet extends Sheet {
  /**
   * @param {Header} header
   * @param {ArrayBuffer} packet
   * @param {number} start Where the first member's elements are in the packet.
   */
  constructor(header, packet, start) {
    super(header, packet, start);
    /** @type {Map<string, Sheet>} By their paths, with the positions first. */
    this.ofVertices = new Map();
    /** @type {Map<string, Sheet>} */
    this.ofTriangles = new Map();
    /** @type {Sheet | null} */
    this.corners = null;
    for (const { path, role, count, output } of header.members ?? []) {
      const row = /** @type {[number, number]} */ ([count, 1]);
      const sheet = new Sheet({ ...header, output, plane: row, size: row }, packet, start);
      start += Math.ceil(sheet.bytes.byteLength / ALIGNMENT) * ALIGNMENT;
      if (role === "corners") this.corners = sheet;
      else (role === "vertex" ? this.ofVertices : this.ofTriangles).set(path, sheet);
    }
    this.positions = /** @type {Sheet} */ (this.ofVertices.get("positions"));
    this.ofVertices = new Map([["positions", this.positions], ...this.ofVertices]);
  }

  /** @override */
  flaws() {
    const all = [...this.ofVertices.values(), ...this.ofTriangles.values()];
    return { places: this.positions.flaws().places, flaws: all.reduce((sum, member) => sum + member.flaws().flaws, 0) };
  }

  /** @override */
  about() {
    const triangles = this.corners ? `  ${this.corners.count} triangles` : "";
    return `mesh  ${this.count} ${this.corners ? "vertices" : "points"}${triangles}`;
  }

  /**
   * @override
   * @param {number} vertex
   */
  text(vertex) {
    return [...this.ofVertices].map(([path, member]) => `${path} ${member.text(vertex)}`).join("   ");
  }

  /**
   * All that is known of a vertex and of a triangle that it is on, exactly.
   * @param {number} vertex
   * @param {number} triangle Or -1.
   */
  lines(vertex, triangle) {
    const lines = [`vertex ${vertex}`, ...[...this.ofVertices].map(([path, it]) => `${path}  ${it.text(vertex)}`)];
    if (triangle < 0 || !this.corners) return lines;
    lines.push(`triangle ${triangle}  ${this.corners.text(triangle)}`);
    for (const [path, member] of this.ofTriangles) {
      const name = path === "faces/part" && this.header.part_names?.[Number(member.text(triangle))];
      lines.push(`${path}  ${member.text(triangle)}${name ? `  ${name}` : ""}`);
    }
    return lines;
  }
}

/** @param {ArrayBuffer} packet */
export function readSheet(packet) {
  const length = new DataView(packet).getUint32(0, true);
  /** @type {Header} */
  const header = JSON.parse(new TextDecoder().decode(new Uint8Array(packet, 4, length)));
  return new (header.members ? MeshSheet : Sheet)(header, packet, 4 + length);
}
