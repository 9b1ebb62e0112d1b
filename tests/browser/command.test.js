// Copy command: what it copies bakes what the page shows.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { test } from "node:test";
import { binary, eventually, preview } from "./support.js";

/** Runs a command in a shell, and gives the output `result` that it wrote to `out`. */
function bake(command, folder) {
  const PATH = dirname(binary) + delimiter + process.env.PATH;
  const env = { ...process.env, PATH, CLHOST_CACHE: join(folder, ".cache") };
  execFileSync("sh", ["-c", command], { cwd: folder, env, stdio: "pipe" });
  return JSON.parse(readFileSync(join(folder, "out/result.json")));
}

const COUNTER = { "main.lua": `cl.on_frame(function(frame) cl.output("result", frame.index) end, { frames = 1000 })` };

test("the command has a value that was still being typed, over a slow link too", async (t) => {
  const prepare = (page) =>
    page.routeWebSocket(/socket$/, (socket) => {
      const server = socket.connectToServer();
      socket.onMessage((message) => setTimeout(() => server.send(message), 200));
    });
  const script = `cl.output("result", cl.param("n", 5))`;
  const { page, copy, folder } = await preview(t, { "main.lua": script }, [], { prepare });
  await page.getByRole("textbox", { name: "n" }).fill("42");
  assert.equal(bake(`${await copy()} --out out`, folder), 42);
  assert.equal(await page.getByRole("note").isVisible(), false);
});

test("the command for a script with arguments carries --out, and the page says so", async (t) => {
  const script = `cl.output("result", table.concat({ ... }, "|"))`;
  const { copy, text, folder } = await preview(t, { "main.lua": script }, ["--", "it's", "$HOME"]);
  await eventually(() => text("lamp"), "ready");
  assert.equal(bake(await copy(), folder), "it's|$HOME");
  assert.match(await text("copied"), /writes to the folder out/);
});

test("the command bakes the frame on show, and the page says what a bake cannot repeat", async (t) => {
  const { page, copy, text, said, folder } = await preview(t, COUNTER, ["--fps", "20"]);
  await eventually(() => text("clock"), /fps/);
  await copy();
  assert.match(await text("copied"), /Pause first/);

  await page.getByRole("button", { name: "Pause" }).click();
  const last = (await eventually(() => said.join("\n"), /paused before/)).match(/frame (\d+)/)[1] - 1;
  await eventually(async () => [await text("clock"), await text("text")], [`frame ${last}`, `${last}`]);
  assert.equal(bake(`${await copy()} --out out`, folder), last);
  assert.match(await text("copied"), new RegExp(`bakes frame ${last}\\.[^]*cannot repeat`));
});

test("after clhost has ended, the page shows no frame rate and still copies the command", async (t) => {
  const { copy, text, quit } = await preview(t, COUNTER, ["--fps", "20"]);
  await eventually(() => text("clock"), /fps/);
  await quit();
  await eventually(() => text("lamp"), "disconnected");
  assert.match(await text("clock"), /^frame \d+$/);
  assert.match(await copy(), /^clhost main\.lua --frames \d+$/);
});
