// Going back to earlier frames, and on from there.
import assert from "node:assert/strict";
import { cpSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { eventually, preview } from "./support.js";

/** The session, with rewind turned on. */
async function rewinding(t, ...settings) {
  const session = await preview(t, ...settings);
  const { page, text, push, type } = session;
  await push("Rewind");
  const span = async () => ((await text("kept")).match(/frames (\d+) to (\d+)/) ?? []).slice(1).map(Number);
  return {
    ...session,
    span,
    /** Lets the frames run until this one is kept, and gives the span. */
    async runTo(frame) {
      if ((await text("pause")) === "Resume") await push("Resume");
      await eventually(span, ([, last]) => last >= frame);
      await push("Pause");
      await eventually(() => text("lamp"), "paused");
      return span();
    },
    async goTo(frame) {
      await type("Frame number", `${frame}`);
      await eventually(() => text("clock"), `frame ${frame}`);
      await eventually(() => page.getByRole("slider", { name: "Frame" }).inputValue(), `${frame}`);
    },
  };
}

test("a stirred fluid that is rewound 100 frames comes to the same bits", async (t) => {
  const folder = mkdtempSync(join(tmpdir(), "clhost-browser-"));
  cpSync("scripts/kernels", join(folder, "kernels"), { recursive: true });
  const options = ["--set", "size=48", "--set", "cells=16", "--set", "sweeps=2"];
  const files = { "main.lua": readFileSync("scripts/fluid.lua", "utf8") };
  const { page, url, span, runTo, goTo, hover, type } = await rewinding(t, files, options, { folder });
  t.after(() => rmSync(folder, { recursive: true }));
  const bits = () =>
    Promise.all(
      [0, 1, 2].map(async (index) => Buffer.from(await (await fetch(`${url}save/${index}.npy`)).arrayBuffer())),
    );

  const [first] = await eventually(span, ([from, to]) => to >= from + 10);
  await hover(0.3, 0.3);
  await page.mouse.down();
  for (const step of [1, 2, 3]) {
    const [, now] = await span();
    await hover(0.3 + step / 10, 0.4);
    await eventually(span, ([, last]) => last > now + 3);
  }
  await page.mouse.up();
  await type("fade", "1.5");
  const [, last] = await runTo(Math.max(first + 105, (await span())[1] + 10));
  await goTo(last);
  const original = await bits();

  await goTo(first + 2);
  assert.notDeepEqual(await bits(), original);
  await page.getByRole("button", { name: "Step" }).click();
  await eventually(span, [first, first + 3]);
  await runTo(last);
  await goTo(last);
  assert.deepEqual(await bits(), original);
});

const adding = (amount) => `cl.param("rate", 1, { live = true })
local state = cl.keep("state", function() return { sums = cl.buffer("int", 65536), frames = 0 } end)
local spare = cl.buffer("int", 65536)
cl.on_frame(function(frame)
  state.frames = state.frames + 1
  spare:fill(state.sums:get(0) + ${amount} * frame.params.rate)
  state.sums, spare = spare, state.sums
  cl.output("facts", ("%d in %d"):format(state.sums:get(0), state.frames))
end)`;

test("an edit goes on from the frame on show, and a change ends the replay", async (t) => {
  const { text, push, span, runTo, goTo, save, type, said } = await rewinding(t, { "main.lua": adding(1) });
  const [first] = await eventually(span, (both) => both.length > 0);
  await runTo(first + 20);
  const at = first + 5;
  await goTo(at);
  const [, last] = await span();
  await eventually(() => text("text"), new RegExp(`^"?${at + 1} in ${at + 1}`));

  save("main.lua", adding(1000));
  await eventually(() => text("kept"), new RegExp(`^replaying until ${last} · frames ${first} to ${at},`));
  await eventually(() => text("lamp"), "paused");
  for (const step of [1, 2]) {
    await push("Step");
    await eventually(() => text("text"), new RegExp(`^"?${at + 1 + 1000 * step} in ${at + 1 + step}`));
  }
  await type("rate", "2");
  await push("Step");
  await eventually(() => text("text"), new RegExp(`^"?${at + 1 + 4000} in ${at + 4}`));
  assert.doesNotMatch(await text("kept"), /replaying/);
  assert.doesNotMatch(said.join("\n"), /error/);
});

test("past its budget it drops the earliest frames, and says so", async (t) => {
  const { page, text, push, runTo } = await rewinding(t, { "main.lua": adding(1) }, ["--history-limit", "1"]);
  await eventually(() => text("kept"), /of 1(\.0)? MiB · earlier ones are dropped/);
  const [first, last] = await runTo(0);
  // Each state is a quarter of the budget, and a little more.
  assert.equal(last - first, 2);
  await push("Rewind");
  await eventually(() => page.locator("#timeline").isHidden());
});
