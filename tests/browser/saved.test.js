// The offer to restore the settings of a script's last preview.
import assert from "node:assert/strict";
import { mkdtempSync, readdirSync, readFileSync, realpathSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";
import { eventually, preview } from "./support.js";

const root = mkdtempSync(join(tmpdir(), "clhost-saved-"));
after(() => rmSync(root, { recursive: true }));

const script = (...params) => ({ "main.lua": `cl.output("all", table.concat({ ${params.join(", ")} }, "|"))` });
const N = `cl.param("n", 1)`;

/** Previews `files` in a new folder, types `settings`, and quits. Gives the folder. */
async function leave(t, files, settings) {
  const folder = mkdtempSync(join(root, "project-"));
  const { page, type, quit } = await preview(t, files, [], { folder });
  for (const [name, text] of Object.entries(settings)) {
    await type(name, text);
    await page.getByRole("button", { name: `Reset ${name}`, exact: true }).waitFor();
  }
  await quit();
  return folder;
}

test("the last settings are offered and restored with a click, and those that do not fit are named", async (t) => {
  const title = `cl.param("title", "")`;
  const before = script(N, title, `cl.param("gain", 1)`, `cl.param("gone", 1)`);
  const folder = await leave(t, before, { n: "7", title: "<b>it's</b>", gain: "50", gone: "2" });
  const now = script(N, title, `cl.param("gain", 1, { max = 10 })`);

  // A run in which the offer is dismissed loses nothing.
  const idle = await preview(t, now, [], { folder });
  await idle.page.getByRole("button", { name: "Dismiss" }).click();
  await idle.page.reload();
  await eventually(() => idle.text("text"), "1||1");
  assert.equal(await idle.page.locator("#saved").isVisible(), false);
  await idle.quit();

  const { page, text } = await preview(t, now, [], { folder });
  await eventually(() => text("saved"), /n = 7\s+title = <b>it's<\/b>/);
  await eventually(() => text("text"), "1||1");
  await page.getByRole("button", { name: "Restore" }).click();
  await eventually(() => text("text"), "7|<b>it's</b>|1");
  assert.match(await text("saved"), /Skipped gain = 50: .*most allowed, 10\s+Skipped gone = 2: .*no such param/);
  assert.equal(await page.getByRole("button", { name: "Restore" }).isVisible(), false);
});

test("a setting that the command line repeats is not offered, even once the param changes", async (t) => {
  const folder = await leave(t, script(N), { n: "7" });
  const { page, text, type } = await preview(t, {}, ["--set", "n=7"], { folder });
  await type("n", "8");
  await eventually(() => text("text"), "8");
  assert.equal(await page.locator("#saved").isVisible(), false);
});

test("a relative path is restored as the same file from another working directory", async (t) => {
  const files = script(`cl.param("file", "", { type = "path" })`);
  const first = await leave(t, files, { file: "rock.png" });
  const folder = mkdtempSync(join(root, "elsewhere-"));
  symlinkSync(join(first, "main.lua"), join(folder, "main.lua"));
  const { page, text } = await preview(t, {}, [], { folder, variables: { CLHOST_CACHE: join(first, ".cache") } });
  await page.getByRole("button", { name: "Restore" }).click();
  await eventually(() => text("text"), join(realpathSync(first), "rock.png"));
});

test("another script that shares the cache gets no offer", async (t) => {
  const variables = { CLHOST_CACHE: join(await leave(t, script(N), { n: "7" }), ".cache") };
  const { page, text } = await preview(t, script(N), [], { variables });
  await eventually(() => text("lamp"), "ready");
  assert.equal(await page.locator("#saved").isVisible(), false);
});

test("a file that is damaged or newer is a warning, and the next change replaces it", async (t) => {
  const folder = await leave(t, script(N), { n: "7" });
  const store = join(folder, ".cache/settings");
  const [name, ...others] = readdirSync(store);
  assert.deepEqual(others, []);
  for (const [contents, why] of Object.entries({ '{"format": 1, "par': /damaged/, '{"format": 2}': /format 2/ })) {
    writeFileSync(join(store, name), contents);
    const { page, text, type, quit } = await preview(t, {}, [], { folder });
    await eventually(() => text("log"), why);
    await type("n", "8");
    await eventually(() => text("text"), "8");
    assert.equal(await page.locator("#saved").isVisible(), false);
    await quit();
    assert.deepEqual(JSON.parse(readFileSync(join(store, name))).params, { n: "8" });
  }
});

test("settings that cannot be written are a warning, and still apply", async (t) => {
  const variables = { CLHOST_CACHE: "main.lua/cache" };
  const { text, type } = await preview(t, script(N), [], { variables });
  await type("n", "8");
  await eventually(() => text("text"), "8");
  await eventually(() => text("log"), /cannot keep the settings/);
});
