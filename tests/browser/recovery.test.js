// What the page shows after a failure: no setting is lost, and it never claims more than is running.
import assert from "node:assert/strict";
import { test } from "node:test";
import { eventually, preview } from "./support.js";

const KERNELS = `
  kernel void crash(global int *cell, ulong address) { *(volatile global int *)address = cell[0]; }
  kernel void spin(volatile global int *cell) { while (cell[0] != 12345) {} }`;

const PRELUDE = `
  local kernels, cell = cl.program("faults.cl"), cl.buffer("int", 1)
  local function crash() kernels.crash(1, cell, 8) cell:get(0) end
  local function spin() kernels.spin(1, cell) cell:get(0) end`;

/** Previews a script that can call `crash` and `spin`. It runs on PoCL, where they harm only their own process. */
async function start(t, script, options = []) {
  const files = { "main.lua": `${PRELUDE}\n${script}`, "faults.cl": KERNELS };
  const variables = { OCL_ICD_VENDORS: "pocl.icd", CLHOST_DEVICE: "cpu" };
  const session = await preview(t, files, options, { variables });
  const { page, text, save } = session;
  const box = (name) => page.getByRole("textbox", { name, exact: true });
  const isMarked = (name) =>
    page
      .locator(".param", { has: box(name) })
      .getByText("not in use")
      .isVisible();
  return {
    ...session,
    edit: (next) => save("main.lua", `${PRELUDE}\n${next}`),
    press: (name) => page.getByRole("button", { name, exact: true }).click(),
    shows: (expected) => eventually(() => text("text"), expected),
    lamp: (expected) => eventually(() => text("lamp"), expected),
    /** Waits until a param's box has this text, with or without the mark. */
    holds: (name, value, { inUse }) =>
      eventually(async () => [await box(name).inputValue(), !(await isMarked(name))], [value, inUse]),
    errorGoes: () => page.getByRole("alert").waitFor({ state: "hidden" }),
  };
}

const N = `local n = cl.param("n", 1)`;
const RESTORED = /restored the last good version/;

for (const [culprit, trigger] of Object.entries({
  "an action": `cl.action("go", crash)`,
  "a later frame": `
    local armed = false
    cl.action("go", function() armed = true end)
    cl.on_frame(function() if armed then crash() end end)`,
})) {
  test(`a param keeps its value when ${culprit} crashes`, async (t) => {
    const { type, shows, press, text, holds } = await start(t, `${N} cl.output("n", n) ${trigger}`);
    await type("n", "2");
    await shows("2");
    await press("go");
    await eventually(() => text("log"), RESTORED);
    await holds("n", "2", { inUse: true });
    await shows("2");
  });
}

for (const fault of ["crash", "spin"]) {
  test(`a param that is set while the saved script calls ${fault} waits, marked, for the fix`, async (t) => {
    const script = `${N} cl.output("n", n)`;
    const { type, shows, edit, text, holds, errorGoes } = await start(t, script, ["--hang-timeout", "3"]);
    const restores = async () => (await text("log")).split(RESTORED).length - 1;
    await shows("1");
    edit(`${script} ${fault}()`);
    await eventually(restores, 1);
    await type("n", "2");
    await eventually(restores, 2);
    await holds("n", "2", { inUse: false });
    await shows("1");
    edit(`${N} cl.output("n", 10 * n)`);
    await shows("20");
    await holds("n", "2", { inUse: true });
    await errorGoes();
  });
}

test("a good value that is typed straight after one that hangs is tried", async (t) => {
  const script = `${N} if n == 2 then print("hanging") spin() end cl.output("n", n)`;
  const { type, shows, text, holds, errorGoes } = await start(t, script);
  await type("n", "2");
  await eventually(() => text("log"), /hanging/);
  await type("n", "3");
  await shows("3");
  await holds("n", "3", { inUse: true });
  await errorGoes();
});

test("a live value that crashes is kept from the restored version", async (t) => {
  const script = `
    cl.param("n", 1, { live = true })
    cl.on_frame(function(frame)
      if frame.params.n == 2 then crash() end
      cl.output("n", frame.params.n .. " at " .. frame.index)
    end)`;
  const { type, shows, text, holds } = await start(t, script);
  await shows(/^1 at/);
  await type("n", "2");
  await eventually(() => text("log"), RESTORED);
  await holds("n", "2", { inUse: false });
  for (let round = 0; round < 3; round++) {
    const before = await text("text");
    await shows((now) => now.startsWith("1 at") && now !== before);
  }
  await type("n", "3");
  await shows(/^3 at/);
  await holds("n", "3", { inUse: true });
});

test("a kernel that hangs after the first frame is named, with no frame rate", async (t) => {
  const script = `
    local armed = false
    cl.action("go", function() armed = true end)
    cl.on_frame(function() if armed then spin() end end)`;
  const { press, lamp, text } = await start(t, script);
  await eventually(() => text("clock"), /fps/);
  await press("go");
  await lamp("stalled");
  assert.match(await text("detail"), /'spin' \(main\.lua:\d+\), for \d+ s/);
  assert.doesNotMatch(await text("clock"), /fps/);
});

test("a slow action is named while it runs", async (t) => {
  const script = `cl.action("export", function() while not io.open "go" do end end)`;
  const { press, lamp, text, save } = await start(t, script);
  await press("export");
  await lamp("busy");
  assert.match(await text("detail"), /export/);
  save("go", "");
  await lamp("ready");
});

for (const live of [false, true]) {
  test(`correcting a value that an edit has put out of range loads the edit (live = ${live})`, async (t) => {
    const script = (max) => `
      cl.param("n", 1, { min = 0, max = ${max}, live = ${live} })
      cl.on_frame(function(frame) cl.output("n", frame.params.n .. " of ${max}") end)`;
    const { type, shows, edit, text, errorGoes } = await start(t, script(100));
    await type("n", "50");
    await shows("50 of 100");
    edit(script(10));
    await eventually(() => text("error"), /above the most allowed, 10/);
    await type("n", "5");
    await shows("5 of 10");
    await errorGoes();
  });
}

test("a start with --set out of range has the control that mends it", async (t) => {
  const script = `cl.output("n", cl.param("n", 1, { min = 0, max = 10 }))`;
  const { type, shows, text, errorGoes } = await start(t, script, ["--set", "n=50"]);
  await eventually(() => text("error"), /above the most allowed, 10/);
  await type("n", "5");
  await shows("5");
  await errorGoes();
});

test("after an action raises, Step works, and the error goes with the next success", async (t) => {
  const script = `
    cl.action("bad", function() error("no good") end)
    cl.action("good", function() print("done") end)
    cl.on_frame(function(frame) cl.output("index", frame.index) end)`;
  const { press, shows, text, errorGoes } = await start(t, script);
  await press("bad");
  await eventually(() => text("error"), /no good/);
  const before = Number(await shows(/\d/));
  await press("Step");
  await shows((now) => Number(now) > before);
  await press("good");
  await eventually(() => text("log"), /done/);
  await errorGoes();
});

test("the error of a broken file outlives a frame's error that comes and goes", async (t) => {
  const script = `
    cl.param("n", 1, { live = true })
    cl.on_frame(function(frame)
      assert(frame.params.n ~= 2, "not two")
      cl.output("n", frame.params.n)
    end)`;
  const { type, shows, edit, text, lamp } = await start(t, script);
  await shows("1");
  edit(`${script} oops(`);
  await eventually(() => text("error"), /near <eof>/);
  await type("n", "2");
  await lamp("halted");
  await type("n", "3");
  await shows("3");
  await eventually(() => text("error"), /near <eof>/);
  await lamp("error");
});

test("a script without frames runs again for a live param", async (t) => {
  const { type, shows } = await start(t, `cl.output("n", cl.param("n", 1, { live = true }))`);
  await type("n", "2");
  await shows("2");
});

test("a path with choices can be given with --set, and picked", async (t) => {
  const script = `
    local path = cl.param("file", "a.txt", { type = "path", choices = { "a.txt", "b.txt", "c.txt" } })
    cl.output("file", path:match "%a%.txt$")`;
  const { page, shows } = await start(t, script, ["--set", "file=b.txt"]);
  const menu = page.getByRole("combobox", { name: "file" });
  await shows("b.txt");
  assert.match(await menu.inputValue(), /b\.txt$/);
  await menu.selectOption({ index: 2 });
  await shows("c.txt");
  await eventually(() => menu.inputValue(), /c\.txt$/);
});

test("a reload while paused lets no frame go by", async (t) => {
  const script = (version) => `
    local state = cl.keep("state", function() return { count = 0 } end)
    cl.output("shown", "${version}")
    cl.on_frame(function(frame)
      state.count = state.count + 1
      cl.output("shown", ("${version} %d %d"):format(frame.index, state.count))
    end)`;
  const { press, shows, edit, text, said, lamp } = await start(t, script("old"));
  await press("Pause");
  const next = Number((await eventually(() => said.join("\n"), /paused before/)).match(/frame (\d+)/)[1]);
  await shows(`old ${next - 1} ${next}`);
  edit(script("new"));
  await shows(/^new/);
  await lamp("paused");
  assert.equal(await text("clock"), `frame ${next - 1}`);
  await press("Step");
  await eventually(() => text("clock"), `frame ${next}`);
  await shows(`new ${next} ${next + 1}`);
});
