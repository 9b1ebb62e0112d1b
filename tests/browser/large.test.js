// Outputs that are larger than the screen, of which the page gets only what it shows.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { eventually, hasColor, preview } from "./support.js";

const MAGENTA = [255, 0, 255];

/** Previews a script, and notes the size of each packet of an output that the page gets. */
async function watched(t, script, variables) {
  const packets = [];
  const note = ({ payload }) => typeof payload === "string" || packets.push(payload.length);
  const prepare = (page) => page.on("websocket", (socket) => socket.on("framereceived", note));
  return { packets, ...(await preview(t, { "main.lua": script }, [], { prepare, variables })) };
}

/** Moves the cursor to a place on the canvas, and gives the numbers of the element that is read out there. */
async function readAt({ page, text }, u, v) {
  const box = await page.locator("#canvas").boundingBox();
  await page.mouse.move(0, 0);
  await eventually(() => text("readout"), "");
  await page.mouse.move(box.x + u * box.width, box.y + v * box.height);
  return (await eventually(() => text("readout"))).match(/[\d.]+/g).map(Number);
}

const rangeTo = (page) => page.getByRole("textbox", { name: "Range to" }).inputValue();

test("a large picture comes at the screen's size, with its exact range, flaws and values", async (t) => {
  // The peak and the flaws lie where no sample falls.
  const script = `
    local ramp = require("cl.array").range({ 3000, 3000 }, { type = "float" })
    ramp:set(1201, 1, 9900000)
    ramp:set(601, 2401, 0 / 0)
    ramp:set(2401, 601, math.huge)
    cl.output("ramp", ramp)`;
  const session = await watched(t, script);
  const { page, text, color, packets } = session;
  await eventually(() => text("flaws"), "2 NaN or infinite");
  assert.equal(await rangeTo(page), "9900000");
  assert.ok(await hasColor(page, MAGENTA));
  assert.ok(Math.abs((await color(0.5, 0.55))[0] - 255 * 0.5) < 2);
  const columns = new Set();
  for (let step = 0; step < 6; step++) {
    const [x, y, value] = await readAt(session, 0.5 + step / 500, 0.4);
    assert.equal(value, 3000 * y + x);
    columns.add(x % 4).add(x % 5);
  }
  assert.ok(columns.size > 2);

  // Far enough in, the page has every element that it shows, and still the range and the flaws of them all.
  await page.mouse.wheel(0, -2700);
  await eventually(() => text("zoom"), /^\d{4}%|×/);
  await eventually(() => hasColor(page, [255, 255, 255]));
  const [x, y, value] = await readAt(session, 0.1, 0.9);
  assert.equal(value, 3000 * y + x);
  assert.deepEqual([await text("flaws"), await rangeTo(page)], ["2 NaN or infinite", "9900000"]);

  await page.getByRole("combobox", { name: "View" }).selectOption("text");
  await eventually(() => text("text"), /^\[0, 0] {2}0\n\[1, 0] {2}1\n[^]*\[999, 0] {2}999\n… and 8999000 more$/);
  assert.ok(Math.max(...packets) < 4 * 4 * 1280 * 720, `${packets}`);
});

test("a long plot comes as ranges, and loses no spike", async (t) => {
  const script = `
    local curve = cl.buffer("float", 4000000)
    curve:set(1000001, 7)
    curve:set(3000001, 0 / 0)
    cl.output("curve", curve)`;
  const session = await watched(t, script);
  const { page, text, packets } = session;
  await eventually(() => text("flaws"), "1 NaN or infinite");
  assert.ok(await hasColor(page, MAGENTA));
  // The line's highest pixel is at the top of the plot, a quarter of the way along.
  const [across, down, width] = await page.locator("#canvas").evaluate((canvas) => {
    const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    const at = data.findIndex((red, i) => i % 4 === 0 && red > 240 && Math.abs(data[i + 1] - 180) < 10) / 4;
    return [at % canvas.width, Math.floor(at / canvas.width), canvas.width];
  });
  assert.ok(Math.abs((across - 68) / (width - 96) - 0.25) < 0.01 && down < 40, `${across} ${down}`);
  const [index, value] = await readAt(session, 0.5, 0.5);
  assert.ok(Math.abs(index - 2000000) < 200000 && value === 0, `${index} ${value}`);
  assert.ok(Math.max(...packets) < 100_000, `${packets}`);
});

test("a large output stays on show after a crash that nothing comes back from", async (t) => {
  const script = `
    if io.open "poison" then cl.source("kernel void crash(ulong at) { *(volatile global int *)at = 1; }").crash(1, 8):wait() end
    cl.output("ramp", require("cl.array").range { 2000, 2000 })`;
  const session = await watched(t, script, { OCL_ICD_VENDORS: "pocl.icd", CLHOST_DEVICE: "cpu" });
  const { page, text, save, worker, color } = session;
  await eventually(() => text("about"), "int  2000 × 2000");
  // The host has its copy once the memory that it shares with the worker has room for one.
  const shared = () => Number(readFileSync(`/proc/${worker()}/status`, "utf8").match(/RssShmem:\s*(\d+)/)[1]);
  await eventually(shared, (kib) => kib > (4 * 2000 * 2000 + 4 * 667 * 667) / 1024);
  await readAt(session, 0.5, 0.5);
  save("poison", "");
  process.kill(worker(), "SIGKILL");
  await eventually(() => text("lamp"), "halted");

  await page.reload();
  await eventually(async () => (await color(0.5, 0.99))[0] > 250);
  const [x, y, value] = await readAt(session, 0.5, 0.2);
  assert.equal(value, 2000 * y + x);
  const [download] = await Promise.all([
    page.waitForEvent("download"),
    page.getByRole("link", { name: "npy" }).click(),
  ]);
  const file = readFileSync(await download.path());
  assert.equal(file.readInt32LE(file.length - 4), 2000 * 2000 - 1);
});
