// Whatever the data and the window, the page can be read and worked.
import assert from "node:assert/strict";
import { test } from "node:test";
import { eventually, hasColor, preview } from "./support.js";

const valueOf = (page, name) => page.getByRole("textbox", { name, exact: true }).inputValue();
const isCut = (locator) =>
  locator.evaluate((it) => it.scrollWidth > it.clientWidth || it.getBoundingClientRect().right > innerWidth);

/** Keeps each text that is drawn on the canvas and begins within it, in `written`. */
const prepare = (page) =>
  page.addInitScript(() => {
    const { fillText } = CanvasRenderingContext2D.prototype;
    window.written = new Set();
    CanvasRenderingContext2D.prototype.fillText = function (text, x, y) {
      if (this.textAlign !== "right" || x >= this.measureText(text).width) window.written.add(text);
      fillText.call(this, text, x, y);
    };
  });
const isWritten = (page, text) => eventually(() => page.evaluate((it) => window.written.has(it), text));

test("numbers keep the digits that tell them apart", async (t) => {
  const script = `
    cl.output("pressure", cl.upload("float", { 101325, 101329.9 }))
    cl.output("tiny", cl.upload("float", { -3e-5, -1.764e-5 }))
    cl.output("deep", cl.upload("int", { -12345002, -12345000 }))
    cl.output("time", cl.upload("int", { 1700000000, 1700000004 }))
    cl.output("cells", cl.upload("int", { 16777217, 0 }, { shape = { 2, 1 } }))`;
  const { page, open } = await preview(t, { "main.lua": script }, [], { prepare });
  for (const [name, ends, tick] of [
    ["pressure", ["101325", "101329.9"], "101327"],
    ["tiny", ["-3e-5", "-1.764e-5"], "-2e-5"],
    ["deep", ["-12345002", "-12345000"], "-12345001"],
    ["time", ["1.7e+9", "1700000004"], "1700000002"],
  ]) {
    await open(name);
    await eventually(async () => [await valueOf(page, "Range from"), await valueOf(page, "Range to")], ends);
    assert.ok(!(await isCut(page.getByRole("textbox", { name: "Range to" }))), name);
    await isWritten(page, tick);
  }
  await open("cells");
  await isWritten(page, "16777217");
});

test("NaNs are counted by element, in every slice, and the first has its place", async (t) => {
  const script = `
    local volume, many = cl.buffer("float2", { 8, 8, 512 }), cl.buffer("float", { 2000, 2000 })
    volume:set(3, 4, 237, { 0 / 0, 0 / 0 })
    for i = 1, 101 do many:set(13 * i, 17 * i, 0 / 0) end
    cl.output("volume", volume)
    cl.output("many", many)
    cl.output("swarm", cl.upload("float2", { { 0, 0 }, { 1, 1 }, { 0 / 0, 0 / 0 } }))`;
  const { page, text, open, push, type } = await preview(t, { "main.lua": script });
  await open("volume");
  await eventually(() => text("flaws"), "1 NaN or infinite, 0 in this slice");
  await push("first at [3, 4, 237]");
  await eventually(() => text("flaws"), "1 NaN or infinite, 1 in this slice");
  await type("Slice number", "238");
  await eventually(() => text("flaws"), /0 in this slice/);
  assert.equal(await page.getByRole("slider", { name: "Slice" }).inputValue(), "238");
  await open("many");
  await eventually(() => text("flaws"), "101 NaN or infinite");
  assert.deepEqual([await text("first-flaw"), await hasColor(page, [255, 0, 255])], ["first at [13, 17]", true]);
  await open("swarm");
  await eventually(async () => [await text("flaws"), await text("first-flaw")], ["1 NaN or infinite", "first at [2]"]);
});

test("points find their x and y, and each has its scale if they differ", async (t) => {
  const script = `
    local program = cl.source "typedef struct { float x, vx, y, vy; } A; typedef struct { int id; float pos[2]; } B;"
    cl.output("mixed", cl.upload(cl.type(program, "A"), { { x = 0.2, y = 0.4 }, { x = 0.6, y = 0.8 } }))
    cl.output("array", cl.upload(cl.type(program, "B"), { { pos = { 0.2, 0.4 } }, { pos = { 0.6, 0.8 } } }))
    cl.output("unlike", cl.upload("float2", { { 0, 0.001 }, { 5000, 0.003 } }))`;
  const { page, open } = await preview(t, { "main.lua": script }, [], { prepare });
  const axes = () =>
    Promise.all(["X", "Y"].map((name) => page.getByRole("combobox", { name, exact: true }).inputValue()));
  await open("mixed");
  await eventually(axes, ["x", "y"]);
  await open("array");
  await eventually(axes, ["pos[0]", "pos[1]"]);
  await open("unlike");
  await Promise.all(["0.002", "2000"].map((tick) => isWritten(page, tick)));
});

test("a picture has the colours of its PNG, and signed is white at zero", async (t) => {
  const script = `
    local function pair(type, ...) return cl.upload(type, { ... }, { shape = { 2, 1 } }) end
    cl.output("wide", pair("float4", { 2, 4, 8, 10 }, { 10, 6, 0, 5 }), { range = { 0, 10 } })
    cl.output("flow", pair("float2", { -1, 0.6 }, { 1, -0.2 }))
    cl.output("bytes", pair("uchar", 0, 200), { view = "signed" })`;
  const { page, open, color } = await preview(t, { "main.lua": script });
  for (const name of ["wide", "flow"]) {
    await open(name);
    const inFile = await page.evaluate(
      async (src) => {
        const [image, pen] = [Object.assign(new Image(), { src }), document.createElement("canvas").getContext("2d")];
        await image.decode();
        pen.drawImage(image, 0, 0);
        return [...pen.getImageData(0, 0, 2, 1).data];
      },
      await page.locator(`a[download="${name}.png"]`).getAttribute("href"),
    );
    await eventually(() => color(0.1, 0.1), inFile.slice(0, 3));
    await eventually(() => color(0.9, 0.1), inFile.slice(4, 7));
  }
  await open("bytes");
  await eventually(
    () => color(0.1, 0.1),
    (all) => all.every((lane) => lane > 250),
  );
});

test("the output on show is named, a strip has some width, and a zoom does not outlast its use", async (t) => {
  const script = `
    for i = 1, 30 do cl.output("a name that is far too long for its tile " .. i, cl.buffer("float", { 2, 2 })) end
    cl.output("row", require("cl.array").range { 5000, 1 })
    cl.output("column", require("cl.array").range { 1, 5000 })`;
  const { page, text, open, drawn, hover } = await preview(t, { "main.lua": script });
  await open("column");
  await eventually(drawn, ({ width }) => width >= 20);
  await hover(0.1, 0.5);
  await eventually(() => text("readout"), /^\[0, 2[45]\d\d]/);
  await open("row");
  await hover(0.9, 0.5);
  await page.mouse.wheel(0, -3000);
  await eventually(() => text("zoom"), /×/);
  await page.keyboard.press("[");
  await eventually(() => text("name"), "column");
  await page.keyboard.press("1");
  await eventually(() => text("name"), "a name that is far too long for its tile 1");
  await eventually(drawn, ({ width, height }) => height > 400 && Math.abs(width - height) <= 1);
});

test("a small window shows the picture and all of a value, by keys and by fingers", async (t) => {
  const script = `
    cl.param("size", 64, { min = 1, max = 100 })
    local field = cl.buffer("float4", { 64, 64 })
    field:fill { -1.2345678e-10, -2.3456789e-10, -3.4567891e-10, -4.5678912e-10 }
    cl.output("field", field)`;
  const { page, text, drawn } = await preview(t, { "main.lua": script }, [], { hasTouch: true });
  await page.setViewportSize({ width: 640, height: 480 });
  await eventually(drawn, ({ height }) => height > 240 && height < 480);
  await page.keyboard.press("ArrowLeft");
  await eventually(() => text("readout"), /^\[2\d, 3[12]] {2}-1\.2345\d+e-10, .*-4\.5678\d+e-10$/);
  assert.ok(!(await isCut(page.locator("#readout"))) && !(await isCut(page.locator("#copy"))));

  const zoom = async () => parseFloat(await text("zoom"));
  const isTimes = (start, times) => (now) => Math.abs(now / start - times) < 0.02;
  const fitted = await zoom();
  await page.keyboard.press("+");
  await eventually(zoom, isTimes(fitted, 2));
  const [fingers, { y }] = [await page.context().newCDPSession(page), await page.locator("#canvas").boundingBox()];
  for (const [type, places] of [
    ["touchStart", [150, 200]],
    ["touchMove", [150, 300]],
    ["touchEnd", []],
  ]) {
    await fingers.send("Input.dispatchTouchEvent", {
      type,
      touchPoints: places.map((x, id) => ({ id, x, y: y + 99 })),
    });
  }
  await eventually(zoom, isTimes(fitted, 6));
});
