-- Triangle meshes and points, as records of plain buffers. Kernels search one with <clhost/bvh.h>.
local measures = require "cl.mesh.measures"
local queries = require "cl.mesh.queries"
local sampling = require "cl.mesh.sampling"
local surfaces = require "cl.mesh.surfaces"

return {
  bounds = measures.bounds,
  normals = measures.normals,
  bvh = require("cl.mesh.bvh").bvh,
  raycast = queries.raycast,
  closest = queries.closest,
  distance_field = queries.distance_field,
  from_volume = surfaces.from_volume,
  from_heights = surfaces.from_heights,
  rasterize = sampling.rasterize,
  scatter = sampling.scatter,
}
