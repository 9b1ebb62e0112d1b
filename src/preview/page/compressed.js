// A block-compressed output as a GPU would get it. That takes the server a while, so it is fetched only once the
// picture is at rest, and only where it is close enough for the blocks to show.
import { Sheet } from "./data.js";
import { announce } from "./link.js";

/** @import { Scene } from "./camera.js" */

const REST_MS = 250;
const BLOCK = 4;

/** The address of the part that is wanted, and that part once it has come. */
let wanted = "";
/** @type {Sheet | null} */
let arrived = null;
/** @type {ReturnType<typeof setTimeout> | undefined} */
let timer;

/**
 * @param {string} address
 * @param {Sheet} sheet
 * @param {number[]} window Its left, top, width and height.
 */
async function load(address, { header, output, channels }, [left, top, width, height]) {
  const answer = await fetch(address).catch(() => null);
  const pixels = answer?.ok ? await answer.arrayBuffer() : null;
  if (!pixels || address !== wanted) return;
  if (output.encoding?.channels === "grey_alpha" && channels.length === 2) {
    const bytes = new Uint8Array(pixels);
    for (let at = 0; at < bytes.length; at += 4) bytes[at + 1] = bytes[at + 3];
  }
  const encoding = output.encoding && { ...output.encoding, range: null, srgb: /** @type {const} */ ("already") };
  /** @type {import("./data.js").Output} */
  const asBytes = { ...output, layout: { Vector: ["UChar", channels.length] }, stride: 4, range: null, encoding };
  const place = {
    origin: /** @type {[number, number]} */ ([left, top]),
    size: /** @type {[number, number]} */ ([width, height]),
  };
  arrived = new Sheet({ ...header, ...place, output: asBytes, backdrop: undefined }, pixels, 0);
  announce("compressed", null);
}

/**
 * The scene as its compressed file has it, if that is to be shown and has come.
 * @param {Scene} scene
 * @returns {Scene | null}
 */
export function compressed(scene) {
  const { sheet, look, scale } = scene;
  const { index, revision, slice } = sheet.header;
  const isAsInFile = look.mode === "picture" && look.range === null && look.channel !== "length";
  let address = "";
  if (
    sheet.output.encoding?.compress &&
    look.showsBlocks &&
    isAsInFile &&
    sheet.step === 1 &&
    (slice?.[0] ?? 2) === 2
  ) {
    const [left, top] = sheet.origin.map((at) => at - (at % BLOCK));
    const [right, bottom] = [sheet.width, sheet.height].map(
      (side, axis) => Math.ceil((sheet.origin[axis] + side) / BLOCK) * BLOCK,
    );
    const window = [left, top, right - left, bottom - top];
    address = ["compressed", index, revision, left, top, slice?.[1] ?? 0, ...window.slice(2), ...scale].join("/");
    if (address !== wanted) {
      clearTimeout(timer);
      timer = setTimeout(load, REST_MS, address, sheet, window);
    }
  }
  if (!address) clearTimeout(timer);
  if (address !== wanted) [wanted, arrived] = [address, null];
  return arrived && { ...scene, sheet: arrived, scale: [0, 255] };
}
