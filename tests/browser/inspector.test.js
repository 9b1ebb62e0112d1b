// Capturing a run or a frame, and asking about it.
import assert from "node:assert/strict";
import { existsSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { eventually, preview } from "./support.js";

const PASSES = `local k = cl.source [[
  #define AT (get_global_id(1) * 4 + get_global_id(0))
  kernel void ramp(global float *out) { out[AT] = AT; }
  kernel void lower(global float *data, float by) { data[AT] -= by; }
  kernel void root(global const float *in, global float *out) { out[AT] = sqrt(in[AT] == 3 ? -1 : fabs(in[AT])); }
  kernel void double_row(global float *data, int row) { if (get_global_id(1) == row) data[AT] *= 2; }
]]
local size = { 4, 4 }
local a, b = cl.buffer("float", size), cl.buffer("float", size)
k.ramp(size, a)
k.lower(size, a, 3)
k.root(size, a, b)
k.double_row(size, b, 0)
k.double_row(size, b, 3)
cl.output("picture", b)`;

const rows = (page, id) =>
  page
    .locator(`#${id} .row:visible`)
    .evaluateAll((all) => all.map((row) => [...row.children].map((it) => it.innerText)));

test("a NaN in the third of five passes is traced to its launch and its line", async (t) => {
  const { page, text, push, click, hover } = await preview(t, { "main.lua": PASSES });
  await eventually(() => text("flaws"), "1 NaN or infinite");
  await push("Inspect");
  await eventually(() => text("captured"), /^the top level/);
  await click(0.6, 0.4);
  await eventually(() => rows(page, "finding"), [["kernel 'root'", "main.lua:12", "0.0 → NaN"]]);
  assert.match(await text("finding"), /^picture\[2, 1]: 4 commands wrote its buffer, and 1 changed it/);
  await page.locator("#finding button").click();
  await eventually(() => text("launch"), /^kernel 'root'\nmain\.lua:12\nk\.root\(size, a, b\)\n/);
  await eventually(() => text("name"), "out after kernel 'root'");

  // What it read, and each side of what another wrote.
  await push("in read");
  await eventually(() => text("name"), "in before kernel 'root'");
  await hover(0.6, 0.4);
  await eventually(() => text("readout"), "[2, 1]  3");
  await page.locator("#commands button", { hasText: "main.lua:14" }).click();
  await eventually(() => text("launch"), /row = 3/);
  for (const [moment, value] of Object.entries({ before: 3, after: 6, difference: 3 })) {
    await push(`data ${moment}`);
    await hover(0.1, 0.9);
    await eventually(() => text("readout"), `[0, 3]  ${value}`);
  }
  await hover(0.6, 0.4);
  await eventually(() => text("readout"), "[2, 1]  0");
  await page.getByRole("textbox", { name: "Element to trace" }).fill("0, 3");
  await page.keyboard.press("Enter");
  await eventually(async () => (await rows(page, "finding")).map((row) => row[2]), ["0.0 → 3.0", "3.0 → 6.0"]);
  await page.getByRole("textbox", { name: "Element to trace" }).fill("4, 0");
  await page.keyboard.press("Enter");
  await eventually(() => page.locator("#finding .refusal").count(), 1);

  await push("Inspect");
  await eventually(() => text("name"), "picture");
  assert.deepEqual(await page.locator("#strip button:visible").allInnerTexts(), ["picture"]);
  await push("Find the cause");
  await eventually(() => text("finding"), "kernel 'root', at main.lua:12, made a NaN in out[6] (x 2, y 1).");
});

test("a capture runs spared stages, opens library calls, and saves nothing", async (t) => {
  const script = `local array = require "cl.array"
    local height = cl.stage("terrain", function()
      local smooth = require("cl.filter").blur(array.range({ 64, 64 }, { type = "float" }), 2)
      return smooth
    end)
    cl.source([[kernel void say(int n) { printf("kernel says %d\\n", n); }]]).say(1, 42)
    cl.save("saved.npy", height)
    cl.output("height", height)`;
  const { page, text, push, folder } = await preview(t, { "main.lua": script });
  await eventually(() => text("log"), /kernel says 42/);
  await eventually(() => existsSync(join(folder, "saved.npy")));
  rmSync(join(folder, "saved.npy"));
  await push("Inspect");
  const listed = await eventually(
    () => rows(page, "commands"),
    (all) => all.length > 0,
  );
  assert.equal(listed[0][0], "stage terrain");
  const blur = listed.find(([name]) => name.startsWith("cl.filter"));
  assert.match(blur.join(" "), /^cl\.filter\.blur \(\d+\) main\.lua:3 [\d.]+ (µs|ms)$/);
  await page.locator("summary", { hasText: "cl.filter" }).click();
  assert.equal((await rows(page, "commands")).length, listed.length + Number(blur[0].match(/\d+/)));
  assert.ok(!existsSync(join(folder, "saved.npy")));
});

const COUNTER = `local k = cl.source "kernel void count(global float *sum, float by) { sum[get_global_id(0)] += by; }"
local sum = cl.keep("sum", function() return cl.buffer("float", { 512, 512 }) end)
cl.on_frame(function(frame)
  for by = 1, 3 do k.count(512 * 512, sum, by) end
  cl.output("sum", sum)
  cl.output("facts", { ratio = sum:get(7) / (frame.index + 1) })
end)`;

test("a captured frame counts as any other, and says what it had no room for", async (t) => {
  const { page, text, push, open, click } = await preview(t, { "main.lua": COUNTER }, ["--history-limit", "3"]);
  await eventually(() => text("lamp"), "running");
  await push("Inspect");
  const [, frame] = (await eventually(() => text("captured"), /^frame \d+/)).match(/(\d+)/).map(Number);
  await eventually(() => text("lamp"), "paused");
  assert.match(await text("finding"), /left out: they are over the 3(\.0)? MiB/);
  await page.locator("summary", { hasText: "kernel 'count' (3)" }).click();
  await page.locator("#commands details button").first().click();
  await eventually(() => text("name"), "sum after kernel 'count'");
  await click(0.5, 0.5);
  const steps = [`${6 * frame}.0 → ${6 * frame + 1}.0`, `${6 * frame + 1}.0 → ${6 * frame + 3}.0`];
  await eventually(async () => (await rows(page, "finding")).map((row) => row[2]), steps);
  assert.match(await text("finding"), /The buffers of 1 command are left out/);

  await push("Top level");
  await eventually(() => text("captured"), /^the top level/);
  await push("Resume");
  await eventually(async () => Number((await text("clock")).match(/\d+/)) > frame + 2);
  await open("facts");
  await eventually(() => text("text"), /ratio\W+6(\.0)?\b/);
});

test("the tutorial's bug is found as it says", async (t) => {
  const [script] = readFileSync("docs/tutorial.md", "utf8").match(/^-- dome\.lua[^`]*/m);
  const { text, push, save } = await preview(t, { "main.lua": script });
  await push("Find the cause");
  await eventually(() => text("finding"), /^kernel 'raise', at main\.lua:\d+, made a NaN in height\[0] /);
  await eventually(() => text("name"), "height after kernel 'raise'");
  save("main.lua", script.replace(/sqrt\((.*)\);/, "sqrt(fmax($1, 0));"));
  const shown = () => Promise.all(["name", "flaws", "captured"].map(text));
  await eventually(shown, ["picture", "", "the top level, of an earlier version"]);
});
