// The page in Firefox. Playwright drives only its own build of that, so this goes through Puppeteer.
import assert from "node:assert/strict";
import { test } from "node:test";
import { launch } from "puppeteer-core";
import { eventually, findBrowser, preview } from "./support.js";

test("Firefox shows a picture, sets a param, inspects and rewinds", async (t) => {
  const script = `cl.param("red", 200, { live = true })
    local paint = cl.source("kernel void paint(global uchar4 *to, int r) { to[get_global_id(0)] = (uchar4)(r, 9, 7, 255); }").paint
    local picture = cl.buffer("uchar4", { 300, 300 })
    cl.on_frame(function(frame)
      paint(300 * 300, picture, frame.params.red)
      cl.output("picture", picture)
    end)`;
  const { url, page: inChromium } = await preview(t, { "main.lua": script });
  await inChromium.close();
  const firefox = await launch({
    browser: "firefox",
    executablePath: findBrowser("FIREFOX", ["firefox-esr", "firefox", "firefox.exe"]),
    timeout: 120_000,
  });
  t.after(() => firefox.close());
  const [page, problems] = [await firefox.newPage(), []];
  page.on("pageerror", (error) => problems.push(error.message));
  await page.goto(url);
  const text = (id) => page.$eval(`#${id}`, (element) => element.innerText);
  const middle = () =>
    page.$eval("#canvas", (it) => [...it.getContext("2d").getImageData(it.width / 2, it.height / 2, 1, 1).data]);
  const type = async (label, typed) => {
    await page.$eval(`input[aria-label="${label}"]`, (input) => [input.focus(), input.select()]);
    await page.keyboard.type(typed);
    await page.keyboard.press("Enter");
  };

  await eventually(middle, [200, 9, 7, 255]);
  await page.click("#rewind");
  const span = async () => ((await text("kept")).match(/\d+/g) ?? []).map(Number);
  const [first] = await eventually(span, ([from, to]) => to > from + 1);
  await type("red", "50");
  await eventually(middle, [50, 9, 7, 255]);
  await type("Frame number", `${first}`);
  await eventually(middle, [200, 9, 7, 255]);
  // The next frame is replayed with the param as it was.
  await page.click("#inspect");
  await eventually(() => text("commands"), /paint'\s+main\.lua:5/);
  await page.click("#commands button");
  await eventually(() => text("name"), "to after kernel 'paint'");
  await page.hover("#canvas");
  await eventually(() => text("readout"), /^\[1[45]\d, 1[45]\d] {2}200, 9, 7, 255$/);
  assert.deepEqual(problems, []);
});
