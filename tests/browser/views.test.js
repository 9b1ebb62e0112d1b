// Each kind of output as the page draws it, and the mouse and keys over it.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { binary, eventually, hasColor, preview } from "./support.js";

test("a picture has a range, colour maps, channels, marked NaNs and exact values", async (t) => {
  const script = `
    local two = { shape = { 2, 2 } }
    cl.output("height", cl.upload("float", { 0.1, 0 / 0, math.huge, 0.8 }, two))
    cl.output("color", cl.upload("float3", { { 1, 0.2, 0 }, { 0, 0, 0.6 }, 0, { 0, 0 / 0, 0 } }, two))
    cl.output("glass", cl.upload("uchar4", { { 30, 40, 0, 0 }, { 200, 0, 0, 255 }, 0, 0 }, two))
    cl.output("ids", cl.upload("ulong", { -1, 9007199254740993, 0, 0 }, two))
    cl.output("halves", cl.upload("half2", { { -2, 0.5 }, { 2, 2 ^ -24 }, 0, 0 }, two))`;
  const { page, color, hover, text, open, type } = await preview(t, { "main.lua": script });
  // Away from the middle of each element, where its value is written.
  const corners = async () =>
    [await color(0.1, 0.1), await color(0.9, 0.1), await color(0.1, 0.9), await color(0.9, 0.9)].join(" ");
  const choose = (name, option) => page.getByRole("combobox", { name }).selectOption(option);

  await eventually(corners, "255,51,0 0,0,153 0,0,0 255,0,255");
  await choose("Channel", "z");
  await eventually(corners, "0,0,0 153,153,153 0,0,0 0,0,0");

  await open("glass");
  await eventually(corners, "30,40,0 200,0,0 0,0,0 0,0,0");
  await choose("Channel", "RGBA");
  await eventually(corners, /^(56,56,56|88,88,88) 200,0,0 /);
  await choose("Channel", "length");
  await type("Range to", "100");
  await type("Range from", "-155");
  await eventually(() => color(0.1, 0.1), [205, 205, 205]);

  await open("height");
  await eventually(corners, "26,26,26 255,0,255 0,255,255 204,204,204");
  assert.equal(await text("flaws"), "2 NaN or infinite");
  await hover(0.25, 0.25);
  await eventually(() => text("readout"), "[0, 0]  0.1");
  await type("Range to", "4");
  await eventually(() => color(0.9, 0.9), [51, 51, 51]);
  await page.getByRole("button", { name: "Auto" }).click();
  await choose("Colour map", "heat");
  await eventually(corners, "0,0,0 255,0,255 0,255,255 255,255,217");

  for (const [name, left, right] of [
    ["ids", "18446744073709551615", "9007199254740993"],
    ["halves", "-2, 0.5", `2, ${2 ** -24}`],
  ]) {
    await open(name);
    await hover(0.25, 0.25);
    await eventually(() => text("readout"), `[0, 0]  ${left}`);
    await hover(0.75, 0.25);
    await eventually(() => text("readout"), `[1, 0]  ${right}`);
  }
  assert.equal(await color(0.1, 0.1).then(([red]) => red), 0);
});

test("the wheel zooms about the cursor and a drag pans, on a picture wider than any canvas", async (t) => {
  const script = `
    local wide = require("cl.array").range({ 40000, 100 }, { type = "float" })
    wide:set(30001, 51, 0 / 0)
    cl.output("wide", wide)`;
  const { page, text } = await preview(t, { "main.lua": script });
  await eventually(() => hasColor(page, [255, 0, 255]));
  const box = await page.locator("#canvas").boundingBox();
  const [x, y] = [Math.round(box.x + box.width / 4), box.y + box.height / 2];
  const under = async () => {
    const [, column, row, value] = (await eventually(() => text("readout")))
      .match(/\[(\d+), (\d+)]  (\d+)/)
      .map(Number);
    assert.equal(value, 40000 * row + column);
    return column;
  };
  const zoom = async () => parseFloat(await text("zoom")) / 100;
  await page.mouse.move(x, y);
  const [start, fitted] = [await under(), await zoom()];
  await page.mouse.wheel(0, -2400);
  const times = await eventually(zoom, (now) => now > 100 * fitted);
  assert.ok(Math.abs((await under()) - start) <= 1);

  await page.mouse.down();
  await page.mouse.move(x + 200, y, { steps: 4 });
  await page.mouse.up();
  await eventually(under, (column) => Math.abs(column - start) <= 1);
  await page.mouse.move(x, y);
  await eventually(under, (column) => Math.abs(start - 200 / times - column) <= 2);
  await page.keyboard.press("f");
  await eventually(under, start);
});

test("volumes come by slice, 1D data as a plot, particles as points, and the rest as text", async (t) => {
  const script = `
    local program = cl.source "typedef struct __attribute__((packed)) { char id; float2 position; short tags[2]; } P;"
    cl.output("volume", require("cl.array").range({ 4, 4, 4 }, { type = "uchar" }))
    cl.output("curve", cl.upload("double", { 0, 1 / 3, 0 / 0, 1, 0.5 }))
    cl.output("swarm", cl.upload(cl.type(program, "P"), {
      { id = 1, position = { 0.1, 0.1 } }, { id = -2, position = { 0.5, 0.5 }, tags = { 7, 8 } } }))
    cl.output("nothing", cl.buffer("float", { 0, 3 }))
    cl.output("facts", { mean = 0.5 })`;
  const { page, color, hover, text, open } = await preview(t, { "main.lua": script });
  await eventually(() => color(0.01, 0.99), [44, 44, 44]);
  await page.getByRole("slider", { name: "Slice" }).fill("3");
  await eventually(() => color(0.01, 0.99), [60, 60, 60]);
  await page.getByRole("combobox", { name: "Axis" }).selectOption("x");
  await hover(0.3, 0.99);
  await eventually(() => text("readout"), "[2, 1, 3]  54");

  await open("curve");
  let box = await page.locator("#canvas").boundingBox();
  await page.mouse.move(box.x + 0.33 * box.width, box.y + box.height / 2);
  await eventually(() => text("readout"), `[1]  ${1 / 3}`);
  assert.ok((await hasColor(page, [255, 180, 84])) && (await hasColor(page, [255, 0, 255])));
  await page.getByRole("combobox", { name: "View" }).selectOption("text");
  await eventually(() => text("text"), `[0]  0\n[1]  ${1 / 3}\n[2]  NaN\n[3]  1\n[4]  0.5`);

  await open("swarm");
  // Its longer toolbar may take a second row from the canvas.
  box = await page.locator("#canvas").boundingBox();
  await eventually(() => page.locator("#canvas").evaluate((canvas) => canvas.height), Math.round(box.height));
  // The point with the least id has the first colour of the map. Wherever that is drawn, the cursor has to find it.
  const [across, down] = await page.locator("#canvas").evaluate((canvas) => {
    const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    const at = new Uint32Array(data.buffer).indexOf(0xffb53f4a);
    return [at % canvas.width, Math.floor(at / canvas.width)];
  });
  assert.ok(Math.abs(across / box.width - 0.5) < 0.05 && Math.abs(down / box.height - 0.5) < 0.05, `${across} ${down}`);
  await page.mouse.move(box.x + across, box.y + down);
  await eventually(() => text("readout"), "[1]  id -2, position.x 0.5, position.y 0.5, tags[0] 7, tags[1] 8");

  await open("nothing");
  assert.equal(await text("text"), "(empty)");
  await open("facts");
  await page.reload();
  await eventually(() => text("text"), "{\n  mean = 0.5\n}");
});

test("a saved output is the file that --out writes", async (t) => {
  const script = `cl.output("ramp", require("cl.array").range { 5, 3 }) cl.output("facts", { 1, 2 })`;
  const { page, open, folder } = await preview(t, { "main.lua": script });
  execFileSync(binary, ["main.lua", "--out", "out"], { cwd: folder, stdio: "pipe" });
  for (const file of ["ramp.png", "ramp.npy", "facts.json"]) {
    const [name, kind] = file.split(".");
    await open(name);
    const [download] = await Promise.all([
      page.waitForEvent("download"),
      page.getByRole("link", { name: kind }).click(),
    ]);
    assert.equal(download.suggestedFilename(), file);
    assert.deepEqual(readFileSync(await download.path()), readFileSync(join(folder, "out", file)));
  }
});

test("the mouse reaches a frame, and the keys from a click until Esc", async (t) => {
  const script = `
    local last
    cl.output("picture", cl.buffer("uchar", { 40, 20 }))
    cl.on_frame(function(frame)
      local mouse, keys = frame.mouse, {}
      for key in pairs(frame.keys) do keys[#keys + 1] = key end
      table.sort(keys)
      local now = ("%d %d %.1f %.1f %s %s %s [%s]"):format(mouse.x // 1, mouse.y // 1, mouse.u, mouse.v,
        mouse.inside, mouse.left, mouse.right, table.concat(keys, " "))
      if now ~= last then print(now) end
      last = now
    end)`;
  const { page, hover, text } = await preview(t, { "main.lua": script });
  const sees = (expected) => eventually(() => page.locator("#log .print").last().innerText(), expected);
  await eventually(() => text("lamp"), "running");
  await hover(10.5 / 40, 15.5 / 20);
  await sees("10 15 0.3 0.8 true false false []");
  await page.mouse.down();
  for (const key of ["w", "ArrowLeft", "Space", "Shift"]) await page.keyboard.down(key);
  await sees("10 15 0.3 0.8 true true false [left shift space w]");
  await page.mouse.up();
  await page.mouse.down({ button: "right" });
  await page.keyboard.up("w");
  await sees("10 15 0.3 0.8 true false true [left shift space]");
  await page.mouse.up({ button: "right" });
  await page.keyboard.press("Escape");
  await page.mouse.move(5, 5);
  await sees(/false false false \[]$/);
  assert.equal(await text("lamp"), "running");
});
