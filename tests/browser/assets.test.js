// Presets, tiling, and outputs shown as their files would have them.
import assert from "node:assert/strict";
import { mkdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { eventually, preview } from "./support.js";

test("settings are saved as a preset, and choosing one replaces them all", async (t) => {
  const script = `local word = cl.input("word", { default = function() return "none" end })
    cl.output("all", table.concat({ cl.param("seed", 1), cl.param("style", "plain"), word }, "|"))`;
  const files = { "main.lua": script, "word.json": `"given"`, "start.toml": `[inputs]\nword = "word.json"` };
  const { page, folder, save, text, type } = await preview(t, files, ["--preset", "start.toml"]);
  const menu = page.getByRole("combobox", { name: "Preset" });
  const chosen = () => menu.evaluate((list) => list.selectedOptions[0]?.text);
  const saveAs = async (name) => {
    await page.getByRole("button", { name: "Save as" }).click();
    await type("The preset's name", name);
  };
  await type("seed", "7");
  await eventually(() => text("text"), "7|plain|given");
  await eventually(chosen, "(not saved)");
  await saveAs("../up");
  await eventually(() => text("preset-refusal"), /cannot be the name of a file/);
  await saveAs("höhe & co");
  await eventually(chosen, "höhe & co");
  const saved = readFileSync(join(folder, "presets/höhe & co.toml"), "utf8");
  assert.equal(saved, `format = 1\n\n[params]\nseed = 7\n\n[inputs]\nword = "../word.json"\n`);

  mkdirSync(join(folder, "presets"), { recursive: true });
  save("presets/bold.toml", `[params]\nstyle = "bold"`);
  save("presets/broken.toml", "[params");
  await menu.selectOption("bold");
  await eventually(() => text("text"), "1|bold|none");
  await menu.selectOption("broken");
  await eventually(() => text("preset-refusal"), /broken.toml: line 1/);
  await eventually(chosen, "bold");
  await menu.selectOption("höhe & co");
  await eventually(() => text("text"), "7|plain|given");
  await menu.selectOption("(the script's defaults)");
  await eventually(() => text("text"), "1|plain|none");
});

test("a picture is shown as its options encode it, and tiled on request", async (t) => {
  const script = `
    local function pair(type, ...) return cl.upload(type, { ... }, { shape = { 2, 1 } }) end
    cl.output("a", pair("float", 0.25, 0.5), { format = "png", srgb = true })
    cl.output("b", pair("float2", { 0, 3 }, { 1, 1 }), { format = "png", range = { { -1, 1 }, { 0, 4 } } })
    cl.output("c", pair("float3", { 2, 0.5, -1 }, { 9, 9, 9 }), { format = "tga" })`;
  const { page, open, color, hover, text } = await preview(t, { "main.lua": script });
  await open("b");
  await eventually(() => color(0.25, 0.5), [128, 191, 0]);
  await open("c");
  await eventually(() => color(0.25, 0.5), [255, 128, 0]);
  assert.deepEqual(await page.locator("#toolbar a").allInnerTexts(), ["TGA"]);
  await open("a");
  await eventually(() => color(0.25, 0.5), [137, 137, 137]);
  await page.getByRole("button", { name: "3 × 3" }).click();
  const reds = () => Promise.all([1, 3, 5, 7, 9, 11].map(async (step) => (await color(step / 12, 0.1))[0]));
  await eventually(reds, [137, 188, 137, 188, 137, 188]);
  await hover(11 / 12, 0.9);
  await eventually(() => text("readout"), /0\.5/);
});

test("a compressed output is shown as a GPU would get it", async (t) => {
  const script = `
    local colors, pixels = { { 255, 0, 0 }, { 0, 255, 0 }, { 0, 0, 255 }, { 255, 255, 255 } }, {}
    for at = 0, 15 do pixels[at + 1] = colors[at % 4 + 1] end
    local picture, options = cl.upload("uchar3", pixels, { shape = { 4, 4 } }), { format = "dds", compress = "bc1" }
    cl.output("a", picture, options)
    cl.save("a.dds", picture, options)
    cl.save("first.json", cl.load("a.dds", { type = "uchar3" }):get(0, 0))`;
  const { page, folder, color } = await preview(t, { "main.lua": script });
  await eventually(() => page.locator("#canvas").evaluate((canvas) => canvas.dataset.compressed), "true");
  // A block has only the colours along one line.
  const inFile = JSON.parse(readFileSync(join(folder, "first.json"), "utf8"));
  assert.notDeepEqual(inFile, [255, 0, 0]);
  await eventually(() => color(0.1, 0.1), inFile);
  await page.getByRole("button", { name: "BC1" }).click();
  await eventually(() => color(0.1, 0.1), [255, 0, 0]);
});
