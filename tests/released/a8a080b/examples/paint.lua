-- What the example tools run: wet ink that spreads and dries. Edit it while one of them is running.
local cl = require "cl"
local array, filter = require "cl.array", require "cl.filter"

cl.param("spread", 0.6, { min = 0.1, max = 4, live = true, help = "How far the ink runs in a frame" })

local paper = cl.keep("paper", function()
  return { ink = cl.buffer("float", { 64, 24 }) }
end)

cl.on_frame(function(frame)
  local brush = cl.input("brush", { type = "float" }) -- read in a frame, so a new stroke reloads nothing
  local wet = filter.blur(paper.ink, frame.params.spread)
  paper.ink = array.map("fmax(wet * 0.99f, brush)", { wet = wet, brush = brush })
  cl.output("picture", paper.ink)
end)
