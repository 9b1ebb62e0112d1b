// A script in a temporary folder, the real binary previewing it, and its page in headless Chromium.
import { spawn } from "node:child_process";
import { existsSync, mkdtempSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { after } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { inspect, isDeepStrictEqual } from "node:util";
import { chromium } from "playwright-core";

// Long enough for a cold build on a busy machine. No test passes or fails by being quick.
const PATIENCE = 60_000;

export const binary = resolve(process.env.CLHOST_BIN ?? "target/debug/clhost");

/** The browser that a variable names, or else the first of some names on the path. */
export function findBrowser(variable, names) {
  const places = process.env.PATH.split(delimiter).flatMap((folder) => names.map((name) => join(folder, name)));
  const found = process.env[variable] ?? places.find((place) => existsSync(place));
  if (!found) throw new Error(`the browser tests need ${names[0]} on PATH, or its path in ${variable}`);
  return found;
}

const browser = await chromium.launch({
  executablePath: findBrowser("CHROMIUM", ["chromium", "chromium-browser", "google-chrome", "chrome.exe"]),
  chromiumSandbox: process.getuid?.() !== 0,
  args: ["--disable-gpu", "--disable-quic"],
});
after(() => browser.close());

/** Waits until `look` gives `expected`, or something that passes it. */
export async function eventually(look, expected = Boolean) {
  for (const start = Date.now(); ; await sleep(20)) {
    const found = await look();
    const passes =
      expected instanceof RegExp
        ? expected.test(found)
        : typeof expected === "function"
          ? expected(found)
          : isDeepStrictEqual(found, expected);
    if (passes) return found;
    if (Date.now() - start > PATIENCE) throw new Error(`waited for ${inspect(expected)}, and have ${inspect(found)}`);
  }
}

/** Whether any pixel of the canvas has a colour. */
export const hasColor = (page, [r, g, b]) =>
  page.locator("#canvas").evaluate(
    (canvas, word) => {
      const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
      return new Int32Array(data.buffer).includes(word);
    },
    r | (g << 8) | (b << 16) | (255 << 24),
  );

/**
 * Previews `main.lua` of `files` until the test ends. An error in the page, or a request to elsewhere, fails it.
 * `folder` is a folder of the caller's to run in, `variables` are added to the environment, and `prepare` gets the
 * page before it loads.
 */
export async function preview(t, files, options = [], { folder: given, variables, prepare, hasTouch } = {}) {
  const folder = given ?? mkdtempSync(join(tmpdir(), "clhost-browser-"));
  const save = (name, text) => {
    writeFileSync(join(folder, ".saving"), text);
    renameSync(join(folder, ".saving"), join(folder, name));
  };
  Object.entries(files).forEach(([name, text]) => save(name, text));
  const env = { ...process.env, CLHOST_CACHE: join(folder, ".cache"), ...variables };
  const host = spawn(binary, ["main.lua", "--preview", "--no-open", ...options], { cwd: folder, env });
  const [said, problems, ended] = [[], [], new Promise((done) => host.on("exit", done))];
  host.stdout.resume();
  host.stdin.on("error", () => {});
  createInterface(host.stderr).on("line", (line) => said.push(line));
  const context = await browser.newContext({
    viewport: { width: 1280, height: 720 },
    hasTouch,
    permissions: ["clipboard-read", "clipboard-write"],
  });
  const quit = () => host.stdin.end("q") && ended;
  t.after(async () => {
    await Promise.all([context.close(), quit()]);
    if (!given) rmSync(folder, { recursive: true });
    if (problems.length > 0) throw new Error(problems.join("\n"));
  });

  const [url] = (await eventually(() => said.join("\n"), /preview at /)).match(/http:\S+/);
  const page = await context.newPage();
  page.setDefaultTimeout(PATIENCE);
  page.on("pageerror", (error) => problems.push(error.stack));
  page.on("request", (request) => request.url().startsWith(url) || problems.push(`fetched ${request.url()}`));
  page.on("console", (line) => /Content Security/.test(line.text()) && problems.push(line.text()));
  await prepare?.(page);
  await page.goto(url);

  const canvas = page.locator("#canvas");
  /** The box around all that is drawn on the canvas, in its own pixels. */
  const drawn = () =>
    canvas.evaluate((element) => {
      const { width, height } = element;
      const pixels = new Uint32Array(element.getContext("2d").getImageData(0, 0, width, height).data.buffer);
      const [first, last] = [pixels.findIndex(Boolean), pixels.findLastIndex(Boolean)];
      const [x, y] = [first % width, Math.floor(first / width)];
      return { x, y, width: (last % width) + 1 - x, height: Math.floor(last / width) + 1 - y };
    });
  const within = async (u, v) => {
    const { x, y, width, height } = await eventually(drawn, (box) => box.x >= 0);
    return [x + u * width, y + v * height];
  };
  return {
    page,
    url,
    folder,
    said,
    save,
    quit,
    drawn,
    /** The process that runs the script. */
    worker: () => Number(readFileSync(`/proc/${host.pid}/task/${host.pid}/children`, "utf8")),
    text: (id) => page.locator(`#${id}`).innerText(),
    /** The red, green and blue at a fraction of the way across and down the picture. */
    color: async (u, v) =>
      canvas.evaluate(
        (element, [x, y]) => Array.from(element.getContext("2d").getImageData(x, y, 1, 1).data.slice(0, 3)),
        await within(u, v),
      ),
    async hover(u, v) {
      const [[x, y], box] = [await within(u, v), await canvas.boundingBox()];
      await page.mouse.move(box.x + x, box.y + y);
    },
    async click(u, v) {
      const [[x, y], box] = [await within(u, v), await canvas.boundingBox()];
      await page.mouse.click(box.x + x, box.y + y);
    },
    push: (name) => page.getByRole("button", { name, exact: true }).click(),
    async open(name) {
      await page.locator("#strip").getByRole("button", { name, exact: true }).click();
      await eventually(() => canvas.getAttribute("aria-label"), name);
    },
    /** Presses Copy command, and gives what it copied. */
    async copy() {
      await page.evaluate(() => navigator.clipboard.writeText(""));
      await page.locator("#copy").click();
      return eventually(() => page.evaluate(() => navigator.clipboard.readText()));
    },
    async type(name, text) {
      const box = page.getByRole("textbox", { name, exact: true });
      await box.fill(text);
      await box.press("Enter");
    },
  };
}
