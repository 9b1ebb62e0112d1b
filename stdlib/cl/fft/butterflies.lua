-- Writes short transforms as straight-line OpenCL C, on values of the type LANES: one number, or one for each of
-- several lines.
local roots = require "cl.fft.roots"
local M = {}

---@alias cl.private.Complex string[] The C of its real and imaginary parts.

---@class cl.private.Writer
---@field lines string[]
---@field suffix string Of a literal.

--- Gives both parts of a value names of their own.
---@param writer cl.private.Writer
---@param re string
---@param im string
---@return cl.private.Complex
local function named(writer, re, im)
  local n = #writer.lines
  writer.lines[n + 1] = ("  LANES re%d = %s, im%d = %s;"):format(n, re, n, im)
  return { "re" .. n, "im" .. n }
end

---@param writer cl.private.Writer
---@param a cl.private.Complex
---@param b cl.private.Complex
---@return cl.private.Complex sum
---@return cl.private.Complex difference
local function sum_and_difference(writer, a, b)
  return named(writer, a[1] .. " + " .. b[1], a[2] .. " + " .. b[2]),
    named(writer, a[1] .. " - " .. b[1], a[2] .. " - " .. b[2])
end

---@param writer cl.private.Writer
---@param part string
---@param factor number
---@return string
local function times(writer, part, factor)
  return ("%s * %.17e%s"):format(part, factor, writer.suffix)
end

--- A value times e^(-2 pi i k / n).
---@param writer cl.private.Writer
---@param value cl.private.Complex
---@param k integer
---@param n integer
---@return cl.private.Complex
local function turned(writer, value, k, n)
  local re, im = value[1], value[2]
  if 4 * k % n == 0 then
    for _ = 1, 4 * k // n do
      re, im = im, "(-" .. re .. ")"
    end
    return { re, im }
  end
  local cosine, sine = roots.root(k, n)
  return named(
    writer,
    times(writer, re, cosine) .. " - " .. times(writer, im, sine),
    times(writer, re, sine) .. " + " .. times(writer, im, cosine)
  )
end

--- The transform of an odd prime length. Inputs j and n - j meet conjugate roots, which halves the products.
---@param writer cl.private.Writer
---@param inputs cl.private.Complex[]
---@return cl.private.Complex[]
local function of_odd_prime(writer, inputs)
  local n, sums, differences, outputs = #inputs, {}, {}, {}
  local total = { inputs[1][1], inputs[1][2] }
  for j = 1, n // 2 do
    sums[j], differences[j] = sum_and_difference(writer, inputs[j + 1], inputs[n - j + 1])
    total = { total[1] .. " + " .. sums[j][1], total[2] .. " + " .. sums[j][2] }
  end
  outputs[1] = named(writer, total[1], total[2])
  for k = 1, n // 2 do
    local even_re, even_im, odd_re, odd_im = { inputs[1][1] }, { inputs[1][2] }, {}, {}
    for j = 1, n // 2 do
      local cosine, sine = roots.root(j * k, n)
      even_re[j + 1], even_im[j + 1] = times(writer, sums[j][1], cosine), times(writer, sums[j][2], cosine)
      odd_re[j], odd_im[j] = times(writer, differences[j][2], -sine), times(writer, differences[j][1], sine)
    end
    local even = named(writer, table.concat(even_re, " + "), table.concat(even_im, " + "))
    local odd = named(writer, table.concat(odd_re, " + "), table.concat(odd_im, " + "))
    outputs[k + 1], outputs[n - k + 1] = sum_and_difference(writer, even, odd)
  end
  return outputs
end

--- The transform of any length, by Cooley and Tukey's splitting.
---@param writer cl.private.Writer
---@param inputs cl.private.Complex[]
---@return cl.private.Complex[]
local function transform(writer, inputs)
  local n = #inputs
  local ways = n > 4 and n % 4 == 0 and 4 or 2
  while n % ways ~= 0 do
    ways = ways + 1
  end
  if ways == n then
    return n == 2 and { sum_and_difference(writer, inputs[1], inputs[2]) } or of_odd_prime(writer, inputs)
  end
  local length, parts, outputs = n // ways, {}, {}
  for way = 1, ways do
    local every = {}
    for k = 1, length do
      every[k] = inputs[way + (k - 1) * ways]
    end
    parts[way] = transform(writer, every)
  end
  for k = 1, length do
    local column = {}
    for way = 1, ways do
      column[way] = turned(writer, parts[way][k], (way - 1) * (k - 1), n)
    end
    for way, output in ipairs(transform(writer, column)) do
      outputs[k + (way - 1) * length] = output
    end
  end
  return outputs
end

--- Defines `butterflyN(re, im)`, which transforms two arrays in place, for each length N among the radices.
---@param real string "float" or "double"
---@param radices integer[]
---@return string
function M.write(real, radices)
  local functions, written = { "#include <clhost/private/inline.h>" }, {}
  for _, radix in ipairs(radices) do
    if not written[radix] then
      local writer, inputs = { lines = {}, suffix = real == "float" and "f" or "" }, {}
      for k = 0, radix - 1 do
        inputs[k + 1] = named(writer, ("re[%d]"):format(k), ("im[%d]"):format(k))
      end
      for k, output in ipairs(transform(writer, inputs)) do
        table.insert(writer.lines, ("  re[%d] = %s, im[%d] = %s;"):format(k - 1, output[1], k - 1, output[2]))
      end
      local form = "CLHOST_INLINE void butterfly%d(LANES *re, LANES *im) {\n%s\n}"
      functions[#functions + 1], written[radix] = form:format(radix, table.concat(writer.lines, "\n")), true
    end
  end
  return table.concat(functions, "\n") .. "\n"
end

return M
