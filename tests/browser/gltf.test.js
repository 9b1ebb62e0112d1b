// Khronos' validator, on each kind of GLB file that clhost writes. It needs no browser, only Node.js.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { test } from "node:test";
import { validateBytes } from "gltf-validator";

const SCRIPT = `
  local array, mesh = require "cl.array", require "cl.mesh"
  local function each(expression, type, count) return array.map(expression, {}, { type = type, shape = count }) end
  local grid = mesh.from_heights(each("sin(0.7f * i) / 3", "float", { 3, 3 }))
  cl.output("grid", grid)
  cl.output("points", { positions = grid.positions, normals = grid.normals })
  cl.output("empty", { positions = cl.buffer("float3", 0), triangles = cl.buffer("uint3", 0) })
  cl.output("untidy", {
    positions = grid.positions, triangles = grid.triangles, uvs = grid.uvs, uvs2 = grid.uvs, uvs4 = grid.uvs,
    normals = each("(float3)(i, i == 4 ? NAN : 0, 0)", "float3", 9), tangents = each("(float4)(0, i, 0, i - 3)", "float4", 9),
    colors = each("(float4)(i - 2)", "float4", 9), ["höhe 1"] = each("i", "uint", 9), wide = cl.buffer("float8", 9),
    faces = { part = each("i % 3", "uint", 8) }, part_names = { 'a "b"', "höhe" },
  }, { format = "glb" })`;

test("Khronos' validator finds no fault in a GLB file", async (t) => {
  const folder = mkdtempSync(join(tmpdir(), "clhost-gltf-"));
  t.after(() => rmSync(folder, { recursive: true }));
  writeFileSync(join(folder, "main.lua"), SCRIPT);
  const env = { ...process.env, CLHOST_CACHE: join(folder, ".cache") };
  for (const options of [[join(folder, "main.lua")], ["scripts/rock.lua", "--set", "size=24"]]) {
    execFileSync(resolve(process.env.CLHOST_BIN ?? "target/debug/clhost"), [...options, "--out", folder], {
      env,
      stdio: "pipe",
    });
  }
  const names = readdirSync(folder).filter((name) => name.endsWith(".glb"));
  assert.deepEqual(names.toSorted(), ["empty.glb", "grid.glb", "points.glb", "rock.glb", "untidy.glb"]);
  for (const name of names) {
    const { issues, info } = await validateBytes(new Uint8Array(readFileSync(join(folder, name))));
    const faults = issues.messages.filter(({ severity }) => severity <= 1);
    assert.deepEqual(faults, [], name);
    if (name === "untidy.glb") assert.deepEqual([info.drawCallCount, info.totalTriangleCount], [3, 8]);
  }
});
