// Boxes, arrow keys, the space bar and the mouse: what a control shows is in use, or is marked.
import assert from "node:assert/strict";
import { test } from "node:test";
import { eventually, preview } from "./support.js";

const NUMBERS = {
  "main.lua": `
    cl.output("all", table.concat({
      cl.param("n", 5, { min = 0, max = 100 }), cl.param("tiny", 0.001), table.concat(cl.param("at", { 1, 2 }), " "),
    }, "|"))
    cl.param("fine", 0.00002, { min = 0, max = 10 })
    cl.param("wide", 50.0, { min = 0, max = 100, step = 5 })
    cl.param("big", 9007199254740993)`,
};

const boxOf = (page, name) => page.getByRole("textbox", { name, exact: true });
const marks = (page) => page.getByText("not in use").filter({ visible: true }).count();

test("a box is marked while its text is not in use, and goes back however often that is refused", async (t) => {
  const { page, type, text } = await preview(t, NUMBERS);
  const box = boxOf(page, "n");
  for (let round = 0; round < 2; round++) {
    await type("n", "500");
    await eventually(() => box.inputValue(), "5");
    assert.match(await text("params"), /500 is above the most allowed/);
  }
  assert.equal(await marks(page), 0);
  await box.fill("7");
  assert.equal(await marks(page), 1);
  await box.press("Escape");
  assert.deepEqual([await box.inputValue(), await marks(page)], ["5", 0]);
});

test("an arrow key steps from what was typed, and the box shows the result", async (t) => {
  const { page, text } = await preview(t, NUMBERS);
  const box = boxOf(page, "n");
  await box.fill("40");
  await box.press("ArrowUp");
  await eventually(() => text("text"), /^41\|/);
  assert.equal(await box.inputValue(), "41");
  await eventually(() => marks(page), 0);
  await box.fill("many");
  await box.press("ArrowUp");
  assert.match(await text("params"), /"many" is not a number/);
  assert.equal(await marks(page), 1);
});

test("an arrow key's step suits the value, the range and the declaration", async (t) => {
  const { page } = await preview(t, NUMBERS);
  const steps = { tiny: 0.0011, fine: 0.000021, wide: 55, "at 2": 2.1 };
  for (const [name, expected] of Object.entries(steps)) {
    await boxOf(page, name).press("ArrowUp");
    await eventually(async () => [Number(await boxOf(page, name).inputValue()), await marks(page)], [expected, 0]);
  }
  await boxOf(page, "big").press("ArrowUp");
  await eventually(async () => [await boxOf(page, "big").inputValue(), await marks(page)], ["9007199254740994", 0]);
  await boxOf(page, "tiny").press("Shift+ArrowDown");
  await boxOf(page, "tiny").press("Shift+ArrowDown");
  await eventually(async () => Number(await boxOf(page, "tiny").inputValue()), -0.0009);
});

test("a vector's box refuses an ambiguous number or a list, and reads a decimal comma", async (t) => {
  const { page, type, text } = await preview(t, NUMBERS);
  await type("at 2", "1,000");
  await eventually(() => text("params"), /"1,000" is ambiguous; write 1000 or 1\.000/);
  assert.equal(Number(await boxOf(page, "at 2").inputValue()), 2);
  await type("at 1", "3;4");
  await eventually(() => text("params"), /"3;4" is not a number/);
  await type("at 1", "0,5");
  await eventually(() => text("text"), "5|0.001|0.5 2.0");
  assert.doesNotMatch(await text("params"), /not a number/);
});

test("a range's box says why it refuses a number", async (t) => {
  const script = `cl.output("p", cl.buffer("float", { 4, 4 }), { range = { 0, 2 } })`;
  const { page, type, text } = await preview(t, { "main.lua": script });
  await eventually(() => boxOf(page, "Range to").inputValue(), "2");
  for (const [typed, why] of Object.entries({ "1,000": /ambiguous/, high: /not a number/, 0: /must differ/ })) {
    await type("Range to", typed);
    await eventually(() => text("toolbar"), why);
    assert.equal(await boxOf(page, "Range to").inputValue(), "2");
  }
  await type("Range to", "0,5");
  await eventually(() => boxOf(page, "Range to").inputValue(), "0.5");
  assert.doesNotMatch(await text("toolbar"), /ambiguous|not a number|must differ/);
});

test("a click while paused reaches the next step where it was made", async (t) => {
  const script = `
    local picture = cl.buffer("uchar", { 40, 20 })
    cl.on_frame(function(frame)
      cl.output("picture", picture)
      local mouse = frame.mouse
      if mouse.left then print(("press %d %d %s"):format(mouse.x // 1, mouse.y // 1, mouse.inside)) end
      if mouse.x > 0 and not mouse.inside then print("outside") end
    end)`;
  const { page, hover, text, said } = await preview(t, { "main.lua": script });
  await page.getByRole("button", { name: "Pause" }).click();
  const frames = Number((await eventually(() => said.join("\n"), /paused before/)).match(/frame (\d+)/)[1]);
  await eventually(() => text("clock"), `frame ${frames - 1}`);
  await hover(10.5 / 40, 15.5 / 20);
  await page.mouse.down();
  await page.mouse.up();
  await hover(0.9, 0.1);
  await page.getByRole("button", { name: "Step" }).click();
  assert.match(await eventually(() => text("log"), /press/), /press 10 15 true/);
  await eventually(() => text("clock"), `frame ${frames}`);
  await page.getByRole("button", { name: "Step" }).click();
  await eventually(() => text("log"), /press 10 15 true\s+outside/);
});

test("space pauses after a click on a tick box, and ticks one that was reached with Tab", async (t) => {
  const script = `
    cl.param("first", "")
    cl.param("on", false, { live = true })
    cl.on_frame(function(frame) cl.output("on", frame.params.on) end)`;
  const { page, text } = await preview(t, { "main.lua": script });
  const check = page.getByRole("checkbox", { name: "on" });
  await check.click();
  await eventually(() => text("text"), "true");
  await page.keyboard.press(" ");
  assert.equal(await check.isChecked(), true);
  await eventually(() => text("lamp"), "paused");

  await page.getByRole("button", { name: "Reset on" }).focus();
  await page.keyboard.press("Tab");
  await page.keyboard.press(" ");
  await eventually(() => check.isChecked(), false);
  assert.equal(await text("lamp"), "paused");
});
