// How the page shows each activity. The test adds it to the server's news, so no kernel has to hang.
import assert from "node:assert/strict";
import { test } from "node:test";
import { eventually, preview } from "./support.js";

test("only running frames are green and have a rate, and a value that is not in use is marked", async (t) => {
  let link;
  const prepare = (page) => page.routeWebSocket(/socket$/, (socket) => (link = socket).connectToServer());
  const script = `cl.param("n", 1) cl.param("m", 1) cl.on_frame(function() end)`;
  const { page, text } = await preview(t, { "main.lua": script }, ["--fps", "20"], { prepare });
  const light = () => page.locator("#lamp").evaluate((lamp) => getComputedStyle(lamp, "::before").backgroundColor);
  const tell = async (activity, detail, unused) => {
    const flags = { loading: false, has_frames: true, paused: false, still: false };
    link.send(JSON.stringify({ activity: { ...flags, activity, detail, unused } }));
    await eventually(() => text("lamp"), activity);
  };
  await eventually(() => text("clock"), /fps/);
  const green = await light();

  const details = { stalled: "kernel '<b>' (main.lua:4), for 3 s", busy: "export", halted: null, trying: null };
  for (const [activity, detail] of Object.entries(details)) {
    await tell(activity, detail, ["n"]);
    assert.notEqual(await light(), green);
    assert.doesNotMatch(await text("clock"), /fps/);
    if (detail) assert.equal(await text("detail"), detail);
    assert.match(await text("params"), /^n\s+not in use\s+m\s*$/);
  }
  await tell("running", null, []);
  assert.equal(await light(), green);
  assert.match(await text("clock"), /fps/);
  assert.doesNotMatch(await text("params"), /not in use/);
});
