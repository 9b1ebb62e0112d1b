// Colour maps, as tables of 256 little-endian RGBA words. The first four have the stops of `filter.colormap`.

export const NAN = 0xffff00ff;
export const INFINITE = 0xffffff00;
export const FLAW_INK = "#ff00ff";
export const LINE_INKS = ["#ffb454", "#7fd18b", "#6cb6ff", "#e4e4e7", "#f2685c", "#b392f0", "#56d4dd", "#d8c98a"];

/** @param {string} stops Evenly spaced colours, in hex. */
function blend(stops) {
  const colors = stops.split(" ").map((hex) => [0, 2, 4].map((at) => parseInt(hex.slice(at, at + 2), 16)));
  return Uint32Array.from({ length: 256 }, (_, level) => {
    const place = (level / 255) * (colors.length - 1);
    const stop = Math.min(Math.floor(place), colors.length - 2);
    const [r, g, b] = colors[stop].map((from, i) => Math.round(from + (colors[stop + 1][i] - from) * (place - stop)));
    return r | (g << 8) | (b << 16) | (255 << 24);
  });
}

/** @type {Map<string, Uint32Array>} */
export const MAPS = new Map([
  ["gray", blend("000000 ffffff")],
  ["heat", blend("000000 590d73 d93333 ffa61a ffffd9")],
  ["terrain", blend("0d2666 338c4d a6a659 73594d ffffff")],
  ["signed", blend("264dbf ffffff bf2626")],
  ["cool", blend("4a3fb5 2f86d6 35c6c0 a5e887 fff3a0")],
]);

/** @param {string} name */
export function colorMap(name) {
  return /** @type {Uint32Array} */ (MAPS.get(name) ?? MAPS.get("gray"));
}
