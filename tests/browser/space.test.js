// The views in space: their pixels, their readouts, and their camera.
import assert from "node:assert/strict";
import { test } from "node:test";
import { eventually, hasColor, preview } from "./support.js";

// A cube of separate faces. By the order of their vertices these are +x, -x, +y, -y, +z and -z.
const cube = (size = 1) => `
  local positions, colors, triangles, parts = {}, {}, {}, {}
  for face = 0, 5 do
    local axis, way = face // 2, 1 - face % 2 * 2
    for _, corner in ipairs { { -1, -1 }, { 1, -1 }, { 1, 1 }, { -1, 1 } } do
      local at, color = {}, { 0, 0, 0, 1 }
      at[axis + 1], at[(axis + 1) % 3 + 1], at[(axis + 2) % 3 + 1] = way * ${size}, way * corner[1] * ${size}, corner[2] * ${size}
      color[axis + 1] = way > 0 and 1 or 0.216
      positions[#positions + 1], colors[#colors + 1] = at, color
    end
    triangles[2 * face + 1], triangles[2 * face + 2] = { 4 * face, 4 * face + 1, 4 * face + 2 }, { 4 * face, 4 * face + 2, 4 * face + 3 }
    parts[2 * face + 1], parts[2 * face + 2] = face // 4, face // 4
  end
  cl.output("cube", {
    positions = cl.upload("float3", positions), triangles = cl.upload("uint3", triangles), colors = cl.upload("float4", colors),
    faces = { part = cl.upload("uint", parts) }, part_names = { "walls", "<b>ends</b>" }, note = "size ${size}",
  })`;

/** Places on the canvas, from its middle. The unit is a pixel while the toolbar has one row, and scales with the view. */
function inSpace({ page }) {
  const canvas = page.locator("#canvas");
  const place = async (x, y) => {
    const box = await canvas.boundingBox();
    const unit = (box.height - 32) / 577;
    return { box, across: box.width / 2 + x * unit, down: box.height / 2 + y * unit };
  };
  const move = async (x, y, by = [0, 0]) => {
    const { box, across, down } = await place(x, y);
    await page.mouse.move(box.x + across + by[0], box.y + down + by[1]);
  };
  return {
    move,
    pixel: async (x, y) =>
      canvas.evaluate(
        (it, { across, down }) => Array.from(it.getContext("2d").getImageData(across, down, 1, 1).data),
        await place(x, y),
      ),
    async drag(...by) {
      await move(0, 0);
      await page.mouse.down();
      await move(0, 0, by);
      await page.mouse.up();
    },
    choose: (name, value) => page.getByRole("combobox", { name, exact: true }).selectOption(value),
    press: (name) => page.getByRole("button", { name, exact: true }).click(),
  };
}

// The camera starts at a yaw of 0.6 and a pitch of 0.45, and a drag of 160 pixels is a radian.
const TO_THE_FRONT = [96, -72];

test("a mesh is drawn in its colours, read under the cursor, and seen from the same place after an edit", async (t) => {
  const session = await preview(t, { "main.lua": cube() });
  const [{ page, text, save }, { pixel, move, drag, choose, press }] = [session, inSpace(session)];
  await eventually(() => text("about"), "mesh  24 vertices  12 triangles");
  assert.deepEqual(await page.locator("#strip button").allInnerTexts(), ["cube", "cube/note"]);
  assert.deepEqual(await page.locator("#toolbar a").allInnerTexts(), ["NPZ", "GLB"]);
  const [top, right, front] = await Promise.all([pixel(0, -140), pixel(120, 40), pixel(-60, 60)]);
  assert.ok(
    top[1] > front[2] && front[2] > right[0] && right[0] > 40,
    `the light is from the upper left: ${[top, right, front]}`,
  );
  await press("Light");
  const faces = () => Promise.all([pixel(0, -140), pixel(120, 40), pixel(-60, 60), pixel(-400, 0)]);
  await eventually(faces, [
    [0, 255, 0, 255],
    [255, 0, 0, 255],
    [0, 0, 255, 255],
    [0, 0, 0, 0],
  ]);

  await drag(...TO_THE_FRONT);
  await eventually(() => pixel(0, -140), [0, 0, 255, 255]);
  await move(150, 120);
  const lines = [
    "vertex 17",
    "positions  1, -1, 1",
    "colors  0, 0, 1, 1",
    "triangle 8  16, 17, 18",
    "faces/part  1  <b>ends</b>",
  ];
  await eventually(() => text("readout"), lines.join("\n"));
  const diagonal = async () =>
    Math.min(...(await Promise.all([-1, 0, 1].map((x) => pixel(50 + x, -50)))).map((it) => it[2]));
  assert.equal(await diagonal(), 255);
  await press("Wires");
  await eventually(diagonal, (blue) => blue < 200);
  await choose("Colour by", "faces/part");
  await choose("Colour map", "gray");
  await eventually(() => pixel(100, 20), [255, 255, 255, 255]);
  await choose("Colour by", "colors");

  await drag(503, 0);
  await eventually(() => pixel(150, 20), [0, 0, 128, 255]);
  save("main.lua", cube(0.1));
  await eventually(() => pixel(150, 20), [0, 0, 0, 0]);
  assert.deepEqual(await pixel(8, 1), [0, 0, 128, 255]);
  await press("Fit");
  await eventually(() => pixel(150, 20), [0, 0, 128, 255]);
});

test("points, a height map and a volume's level surface are drawn in space, and read exactly", async (t) => {
  const script = `local array = require "cl.array"
    local points = cl.upload("float3", { { -1, 0, 0 }, { 1, 0, 0 }, { 0, 0.5, 0 }, { 0, -0.5, 0 }, { 0 / 0, 0, 0 } })
    cl.output("cloud", { positions = points, heat = cl.upload("short", { 1, 2, 3, 4, 5 }) })
    cl.output("particles", points, { view = "space" })
    local cone = "fmax(8 - length((float2)(at.x - 20, at.y - 10)), 0.0f)"
    cl.output("hill", array.map(cone, {}, { shape = { 41, 21 }, type = "float" }), { view = "surface" })
    local ball = "length((float3)(at.x - 100, at.y - 20, at.z - 20)) - 15"
    cl.output("ball", array.map(ball, {}, { shape = { 201, 41, 41 }, type = "float" }), { view = "surface" })`;
  const session = await preview(t, { "main.lua": script });
  const [{ page, text, open, type }, { pixel, move, drag, choose }] = [session, inSpace(session)];
  const isDrawn = async (x, y) => (await pixel(x, y))[3] > 0;
  for (const [name, readout] of [
    ["cloud", "vertex 2\npositions  0, 0.5, 0\nheat  3"],
    ["particles", "[2]  0, 0.5, 0"],
  ]) {
    await open(name);
    await drag(...TO_THE_FRONT);
    await move(0, -138);
    await eventually(() => text("readout"), readout);
    assert.deepEqual(
      [await isDrawn(0, -140), await isDrawn(0, 0), await text("flaws")],
      [true, false, "1 NaN or infinite"],
    );
  }

  await open("hill");
  await drag(96, 180);
  await move(0, 0);
  await eventually(() => text("readout"), "[20, 10]  8");
  await move(-228, 113);
  await eventually(() => text("readout"), "[0, 20]  0");
  await page.getByRole("button", { name: "Light" }).click();
  await eventually(() => hasColor(page, [0x0d, 0x26, 0x66]));
  assert.deepEqual([await isDrawn(220, 0), await isDrawn(0, 140)], [true, false]);

  await open("ball");
  await drag(...TO_THE_FRONT);
  // The volume is shown at every second element, so the one that is read is within two of the ball's axis.
  const readsTheFront = async (depth) => {
    const [x, y, z, value] = ((await text("readout")).match(/-?[\d.]+/g) ?? []).map(Number);
    const isExact = Math.abs(Math.hypot(x - 100, y - 20, z - 20) - 15 - value) < 1e-5;
    return Math.abs(x - 100) <= 2 && Math.abs(y - 20) <= 2 && z === depth && isExact;
  };
  await move(0, 0);
  await eventually(() => readsTheFront(34));
  assert.deepEqual([await isDrawn(250, 0), await isDrawn(250, 250)], [true, false]);
  await type("Level", "-8");
  await move(1, 0);
  await eventually(() => readsTheFront(26));
  assert.equal(await isDrawn(250, 0), false);
  await choose("View", "picture");
  await eventually(() => page.getByRole("slider", { name: "Slice" }).count(), 1);
});

test("without WebGL, pictures and thumbnails are drawn, and a mesh can be read as text", async (t) => {
  const script = `${cube()} cl.output("red", cl.upload("uchar4", { { 255, 0, 0, 255 } }, { shape = { 1, 1 } }))`;
  const prepare = (page) =>
    page.addInitScript(() => {
      const { getContext } = HTMLCanvasElement.prototype;
      HTMLCanvasElement.prototype.getContext = function (kind) {
        return kind === "2d" ? getContext.call(this, kind) : null;
      };
    });
  const session = await preview(t, { "main.lua": script }, [], { prepare });
  const { page, open, color, text } = session;
  await eventually(() => text("about"), /^mesh/);
  const thumbnail = page.locator("#strip canvas").first();
  await eventually(() =>
    thumbnail.evaluate((it) => it.getContext("2d").getImageData(0, 0, it.width, it.height).data.some(Boolean)),
  );
  await inSpace(session).choose("View", "text");
  await eventually(() => text("text"), /^\[0\] {2}positions 1, -1, -1 {3}colors 1, 0, 0, 1\n/);
  await open("red");
  await eventually(() => color(0.2, 0.2), [255, 0, 0]);
});
