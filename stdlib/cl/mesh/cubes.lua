-- Works out the triangles for each of the 256 ways in which a cube's corners can be inside a surface.
--
-- A corner is x + 2y + 4z, and an edge is its first corner plus eight times its axis. What is drawn on a face depends
-- only on that face's corners, so two cubes always agree on the face between them, and the surface has no holes.
local cubes = {}

local ROW = 6

---@param a integer
---@param b integer a corner next to it
---@return integer
local function edge_between(a, b)
  return (a & b) + 8 * ((a ~ b) >> 1)
end

--- For each crossed edge, the next on the outline of the surface. Inside corners across a face's diagonal stay apart.
---@param case integer has a bit for each corner that is inside
---@return table<integer, integer>
local function outline(case)
  local following = {}
  for axis = 0, 2 do
    local w, u, v = 1 << axis, 1 << (axis + 1) % 3, 1 << (axis + 2) % 3
    -- Both faces, counter-clockwise from outside the cube.
    for _, face in ipairs { { 0, v, u + v, u }, { w, w + u, w + u + v, w + v } } do
      local function corner(k)
        return face[k % 4 + 1]
      end
      local function is_inside(k)
        return case >> corner(k) & 1 == 1
      end
      for first = 0, 3 do
        if is_inside(first) and not is_inside(first - 1) then
          local last = first
          while is_inside(last + 1) do
            last = last + 1
          end
          following[edge_between(corner(first - 1), corner(first))] = edge_between(corner(last), corner(last + 1))
        end
      end
    end
  end
  return following
end

---@param a integer
---@param b integer
---@return boolean
local function share_a_face(a, b)
  return ~(a ~ b) & ~(1 << (a >> 3)) & ~(1 << (b >> 3)) & 7 ~= 0
end

--- Triangles for the part of a loop from `first` to `last`. No new side may lie in a face, where the next cube could
--- have the same one.
---@param loop integer[]
---@param first integer
---@param last integer
---@return integer[]? triangles each as three edges of five bits
local function triangulate(loop, first, last)
  if last == first + 1 then
    return {}
  elseif last - first < #loop - 1 and share_a_face(loop[first], loop[last]) then
    return nil
  end
  for apex = first + 1, last - 1 do
    local before, after = triangulate(loop, first, apex), triangulate(loop, apex, last)
    if before and after then
      before[#before + 1] = loop[first] | loop[apex] << 5 | loop[last] << 10
      return table.move(after, 1, #after, #before + 1, before)
    end
  end
end

--- The bytes of a row of six ushorts for each case: a count, and then the triangles.
---@return string
function cubes.tabulate()
  local rows = {}
  for case = 0, 255 do
    local following, triangles = outline(case), {}
    for start = 0, 23 do
      local loop, edge = {}, start
      while following[edge] do
        loop[#loop + 1] = edge
        edge, following[edge] = following[edge], nil
      end
      local more = #loop > 0 and assert(triangulate(loop, 1, #loop)) or {}
      table.move(more, 1, #more, #triangles + 1, triangles)
    end
    local row = ("H"):rep(1 + #triangles):pack(#triangles, table.unpack(triangles))
    rows[case + 1] = row .. ("\0"):rep(2 * ROW - #row)
  end
  return table.concat(rows)
end

return cubes
