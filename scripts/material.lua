-- Height, normal and occlusion maps from one photograph of a surface.
--   clhost scripts/material.lua --input photo=bricks.jpg --out out
local cl = require "cl"
local surface = require "modules.surface"

local photo = cl.input("photo", { type = "float4", default = surface.cobbles })
local settings = surface.params()
local flip_green = cl.param("flip_green", false, { help = "Normals for DirectX, in place of OpenGL" })

local height = surface.height(photo, settings)

cl.output("height", height, { range = { 0, 1 }, tolerance = 1e-4 })
cl.output("normal", surface.normal(height, settings, flip_green), { tolerance = { abs = 1, outliers = 0.002 } })
cl.output("occlusion", surface.occlusion(height, settings), { range = { 0, 1 }, tolerance = 1e-4 })
