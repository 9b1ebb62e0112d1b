-- Roots of unity, which Lua computes in double precision so that a device's are right to their last bit.
local cl = require "cl"
local M = {}

--- e^(-2 pi i k / n). It is exact at each quarter turn.
---@param k integer not negative
---@param n integer
---@return number re
---@return number im
function M.root(k, n)
  local angle = math.pi / 2 * (4 * k % n) / n
  local re, im = math.cos(angle), -math.sin(angle)
  for _ = 1, 4 * k // n % 4 do
    re, im = im, -re
  end
  return re, im
end

--- What each stage of a pass multiplies by. A stage that joins `radix` transforms of length `span` finds the root for
--- element k of transform r at `r * span + k - 1`.
---@param complex string
---@param radices integer[]
---@return cl.Buffer
function M.of_stages(complex, radices)
  local roots, span = {}, 1
  for _, radix in ipairs(radices) do
    for r = 1, radix - 1 do
      for k = 0, span - 1 do
        roots[r * span + k] = { M.root(k * r, span * radix) }
      end
    end
    span = span * radix
  end
  return cl.upload(complex, roots)
end

--- All n-th roots, as two short tables for `root_at` in <clhost/fft/complex.h>: the first 2^bits, then every 2^bits-th.
---@param complex string
---@param n integer
---@return cl.Buffer tables
---@return integer bits
function M.all(complex, n)
  local roots, bits = {}, 1
  while 1 << 2 * bits < n do
    bits = bits + 1
  end
  for k = 0, (1 << bits) - 1 do
    roots[#roots + 1] = { M.root(k, n) }
  end
  for k = 0, n - 1, 1 << bits do
    roots[#roots + 1] = { M.root(k, n) }
  end
  return cl.upload(complex, roots), bits
end

return M
