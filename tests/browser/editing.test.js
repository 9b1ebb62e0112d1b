// Params, edits, errors and crashes, as the page shows them.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { dirname, delimiter, join } from "node:path";
import { test } from "node:test";
import { binary, eventually, preview } from "./support.js";

const FLAT = {
  "main.lua": `
    local picture = cl.buffer("uchar4", { 8, 8 })
    cl.program("flat.cl").flat(64, picture, cl.param("red", 10, { min = 0, max = 255 }))
    cl.output("picture", picture)`,
  "flat.cl": `kernel void flat(global uchar4 *picture, uchar red) {
    picture[get_global_id(0)] = (uchar4)(red, 100, 50, 255);
  }`,
};

test("dragging a slider changes the pixels, during the drag too", async (t) => {
  const { page, color } = await preview(t, FLAT);
  await eventually(() => color(0.5, 0.5), [10, 100, 50]);
  const slider = page.getByRole("slider", { name: "red" });
  const { x, y, width, height } = await slider.boundingBox();
  await page.mouse.move(x + 12, y + height / 2);
  await page.mouse.down();
  await page.mouse.move(x + width / 2, y + height / 2, { steps: 5 });
  const halfway = Number(await slider.inputValue());
  assert.ok(Math.abs(halfway - 128) < 5, `${halfway}`);
  await eventually(() => color(0.5, 0.5), [halfway, 100, 50]);
  await page.mouse.move(x + width + 5, y + height / 2, { steps: 5 });
  await page.mouse.up();
  await eventually(() => color(0.5, 0.5), [255, 100, 50]);
  await page.getByRole("button", { name: "Reset red" }).click();
  await eventually(() => color(0.5, 0.5), [10, 100, 50]);
  await eventually(() => slider.inputValue(), "10");
});

test("a broken kernel's error lies over the old picture until it is fixed", async (t) => {
  const { page, color, save, text } = await preview(t, FLAT);
  await eventually(() => color(0.5, 0.5), [10, 100, 50]);
  const error = page.getByRole("alert");
  for (const green of [100, 200]) {
    save("flat.cl", FLAT["flat.cl"].replace("100", "grene"));
    await error.waitFor();
    assert.match(await error.innerText(), /grene[^]*flat\.cl:2[^]*2 \|.*\(uchar4\)\(red, grene, 50, 255\);/);
    assert.deepEqual(await color(0.5, 0.5), [10, 100, 50]);
    const [over, under] = [await error.boundingBox(), await page.locator("#canvas").boundingBox()];
    assert.ok(over.y > under.y && over.y + over.height < under.y + under.height);
    assert.equal(await text("lamp"), "error");

    // First back to the very text that is running, then on to a new one.
    save("flat.cl", FLAT["flat.cl"].replace("100", green));
    await error.waitFor({ state: "hidden" });
    await eventually(() => color(0.5, 0.5), [10, green, 50]);
  }
});

test("the page outlives a failed start, a killed process and a refresh, and says when clhost ends", async (t) => {
  const { page, color, save, text, type, worker, quit } = await preview(t, { ...FLAT, "main.lua": "oops(" });
  await eventually(() => text("error"), /main\.lua:1/);
  save("main.lua", FLAT["main.lua"]);
  await type("red", "77");
  await eventually(() => color(0.5, 0.5), [77, 100, 50]);

  process.kill(worker(), "SIGKILL");
  await eventually(() => text("error"), /crashed \(SIGKILL\)/);
  await eventually(() => text("log"), /restored the last good version/);
  await type("red", "88");
  await eventually(() => color(0.5, 0.5), [88, 100, 50]);
  await page.getByRole("alert").waitFor({ state: "hidden" });

  await page.reload();
  await eventually(() => color(0.5, 0.5), [88, 100, 50]);
  await quit();
  await eventually(() => text("lamp"), "disconnected");
  assert.deepEqual(await color(0.5, 0.5), [88, 100, 50]);
});

test("the page follows an output that is renamed, and says that the old one is left over", async (t) => {
  const { page, save, text, open } = await preview(t, { "main.lua": "cl.output('first', 1)" });
  await eventually(() => text("text"), "1");
  save("main.lua", "cl.output('second', 2)");
  await eventually(() => text("text"), "2");
  assert.equal(await page.locator("#stale").isVisible(), false);
  await open("first");
  assert.deepEqual([await text("text"), await page.locator("#stale").isVisible()], ["1", true]);
});

test("markup in a label, a print or an error stays text", async (t) => {
  const markup = `<img src=x onerror="window.ran=1"><b>&amp;</b>`;
  const script = `
    local markup = [[${markup}]]
    cl.param(markup, markup, { help = markup, choices = { markup, "plain" } })
    cl.stage(markup, function() return 1 end)
    cl.output(markup, { [markup] = 1 }, { view = markup })
    print(markup)
    cl.action(markup, function() cl.progress(1, 2, markup) while not io.open "go" do end error(markup) end)`;
  const { page, text, save } = await preview(t, { "main.lua": script });
  await page.locator("#actions button").click();
  for (const id of ["params", "actions", "stages", "strip", "text", "log", "progress", "error"]) {
    if (id === "error") save("go", "");
    await eventually(
      () => text(id),
      (shown) => shown.includes(markup),
    );
  }
  assert.match(await text("log"), /asks for the view '<img/);
  assert.equal(await page.locator("b, img:not(header > img)").count(), 0);
  assert.equal(await page.evaluate(() => window.ran), undefined);
});

test("each kind of param has its control, and the copied command gives the same values", async (t) => {
  const script = `
    cl.output("all", table.concat({
      cl.param("big", 1), cl.param("gain", 0.5, { max = 2 }), tostring(cl.param("on", false)),
      cl.param("mode", "soft", { choices = { "soft", "hard" } }), cl.param("title", ""),
      table.concat(cl.param("at", { 1, 2 }), " "), table.concat(cl.param("tint", "#000000", { type = "color" }), " "),
      cl.param("untouched", 5), ...
    }, "|"))`;
  const { page, text, type, folder } = await preview(t, { "main.lua": script }, ["--", "an arg"]);
  await type("gain", "3");
  await eventually(() => text("params"), /3 is above the most allowed, 2/);
  await type("gain", "0,25");
  await type("big", "9007199254740993");
  await page.getByRole("checkbox", { name: "on" }).click();
  await page.getByRole("combobox", { name: "mode" }).selectOption("hard");
  await type("title", `it's $HOME "here"`);
  await type("at 2", "-7");
  await page.getByLabel("tint", { exact: true }).fill("#ff0033");
  const expected = `9007199254740993|0.25|true|hard|it's $HOME "here"|1.0 -7.0|1.0 0.0 0.2|5|an arg`;
  await eventually(() => text("text"), expected);

  await eventually(() => page.locator("#copy").getAttribute("title"), /tint/);
  await page.getByRole("button", { name: "Copy command" }).click();
  const command = await eventually(() => page.evaluate(() => navigator.clipboard.readText()));
  assert.doesNotMatch(command, /untouched/);
  const env = { ...process.env, PATH: dirname(binary) + delimiter + process.env.PATH };
  execFileSync("sh", ["-c", command], { cwd: folder, env, stdio: "pipe" });
  assert.equal(JSON.parse(readFileSync(join(folder, "out/all.json"))), expected);
});

test("pause, step, reset and actions steer the frames, whose rate and stages are shown", async (t) => {
  const script = `
    local state = cl.keep("state", function() return { count = 0 } end)
    cl.stage("slow", function() local start = cl.now() while cl.now() < start + 0.05 do end end)
    cl.action("leap", function() state.count = state.count + 1000000 cl.output("count", state.count) end)
    cl.on_frame(function() state.count = state.count + 1 cl.output("count", state.count) end)`;
  const { page, text, said } = await preview(t, { "main.lua": script }, ["--fps", "20"]);
  const rate = Number((await eventually(() => text("clock"), /fps/)).match(/([\d.]+) fps/)[1]);
  assert.ok(rate > 0 && rate < 30, `${rate}`);
  const [, time, unit] = (await text("stages")).match(/slow\s+([\d.]+) (m?s)/);
  assert.ok(time * (unit === "s" ? 1000 : 1) >= 50, `${time} ${unit}`);

  await page.getByRole("button", { name: "Pause" }).click();
  const frames = Number((await eventually(() => said.join("\n"), /paused before/)).match(/frame (\d+)/)[1]);
  await eventually(() => text("text"), `${frames}`);
  await page.getByRole("button", { name: "Step" }).click();
  await eventually(() => text("text"), `${frames + 1}`);
  await eventually(() => text("clock"), `frame ${frames}`);
  await page.getByRole("button", { name: "leap" }).click();
  await eventually(() => text("text"), `${frames + 1000001}`);
  await page.keyboard.press("r");
  await eventually(() => text("text"), "1");
  await page.keyboard.press(" ");
  await eventually(() => text("text"), /^\d\d/);
  assert.equal(await text("lamp"), "running");
});

test("the browser gets nothing without the token, nor a page of another origin with it", async (t) => {
  const { page, url } = await preview(t, { "main.lua": "cl.output('n', 1)" });
  const other = await page.context().newPage();
  assert.equal((await other.goto(new URL("/", url).href)).status(), 403);
  const outcome = (tab) =>
    tab.evaluate(
      (address) =>
        new Promise((done) =>
          Object.assign(new WebSocket(address), { onopen: () => done("open"), onerror: () => done("refused") }),
        ),
      `${url.replace("http", "ws")}socket`,
    );
  // A page of the test's own on another port, with no policy that would stop it before the server does.
  const server = createServer((_, response) => response.end("another page")).listen(0, "127.0.0.1");
  t.after(() => server.close().closeAllConnections());
  await once(server, "listening");
  await other.goto(`http://127.0.0.1:${server.address().port}/`);
  assert.deepEqual([await outcome(page), await outcome(other)], ["open", "refused"]);
});
