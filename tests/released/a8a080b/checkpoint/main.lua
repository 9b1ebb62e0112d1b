local state = cl.keep("state", function()
  local buffer = cl.upload("int", { 1, 2, 3 }, { label = "kept" })
  return { buffer = buffer, tail = buffer:slice(1), runs = 0, text = ("long "):rep(20) }
end, 7, "key", { size = { 2, 3.5 }, [10] = true }, cl.type "float4", cl.upload("int", { 5 }))
state.runs = state.runs + 1
state.tail:set(0, state.tail:get(0) + 10)
cl.output("state", { state.runs, state.buffer:read(), state.buffer.label, #state.text, cl.param("gain", 1) })
