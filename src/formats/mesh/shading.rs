//! Normals for vertices that a file gives none, and MikkTSpace tangents.

use std::collections::HashMap;

use bevy_mikktspace::{Geometry, TangentSpace};

use super::{
    model::{Mesh, Splitter, Triangle, Vector, array},
    polygons::{Point, cross, dot, facing, minus, point, unit},
};
use crate::{
    data::Scalar,
    error::{Error, Result},
};

/// For a vertex of no triangle, as `mesh.normals` has it.
pub const UP: Vector = [0.0, 1.0, 0.0, 0.0];

/// Gives each vertex whose normal is missing or zero the one that `mesh.normals` would.
pub fn fill_normals(mesh: &mut Mesh) -> Result<()> {
    let (positions, mut normals) = (mesh.attribute::<Vector>("positions"), mesh.attribute("normals").into_owned());
    normals.resize(positions.len(), [0.0; 4]);
    let place = |vertex: usize| point(positions[vertex]).map(|lane| (lane + 0.0).to_bits());
    let lacking: Vec<_> = (0..normals.len()).filter(|&vertex| unit(point(normals[vertex])).is_none()).collect();
    let mut sums: HashMap<_, Point> = lacking.iter().map(|&vertex| (place(vertex), [0.0; 3])).collect();
    for triangle in mesh.triangles().iter().filter(|_| !lacking.is_empty()) {
        for corner in 0..3 {
            let [a, b, c] = [0, 1, 2].map(|step| point(positions[triangle[(corner + step) % 3] as usize]));
            let outwards = facing(a, b, c);
            if let Some((sum, normal)) = sums.get_mut(&place(triangle[corner] as usize)).zip(unit(outwards)) {
                let angle = dot(outwards, outwards).sqrt().atan2(dot(minus(b, a), minus(c, a)));
                *sum = [0, 1, 2].map(|axis| sum[axis] + angle * f64::from(normal[axis]));
            }
        }
    }
    for vertex in lacking {
        normals[vertex] = unit(sums[&place(vertex)]).unwrap_or(UP);
    }
    mesh.vertices.insert("normals".into(), array(Scalar::Float, 3, &normals)?);
    Ok(())
}

/// A tangent for a vertex whose UVs give it no direction.
pub fn any_tangent(normal: Vector) -> Vector {
    let across = unit(cross(point(UP), point(normal))).unwrap_or([1.0, 0.0, 0.0, 0.0]);
    [across[0], across[1], across[2], 1.0]
}

struct Corners<'a> {
    triangles: &'a [Triangle],
    /// Those that are given to the algorithm, which takes no NaNs.
    chosen: Vec<usize>,
    positions: &'a [Vector],
    normals: &'a [Vector],
    uvs: &'a [[f32; 2]],
    /// Three for each triangle.
    tangents: Vec<Option<Vector>>,
}

impl Corners<'_> {
    fn vertex(&self, face: usize, corner: usize) -> usize {
        self.triangles[self.chosen[face]][corner] as usize
    }
}

impl Geometry for Corners<'_> {
    fn num_faces(&self) -> usize {
        self.chosen.len()
    }

    fn num_vertices_of_face(&self, _: usize) -> usize {
        3
    }

    fn position(&self, face: usize, corner: usize) -> [f32; 3] {
        let [x, y, z, _] = self.positions[self.vertex(face, corner)];
        [x, y, z]
    }

    fn normal(&self, face: usize, corner: usize) -> [f32; 3] {
        let [x, y, z, _] = unit(point(self.normals[self.vertex(face, corner)])).unwrap_or(UP);
        [x, y, z]
    }

    /// With v upwards, so that green in a normal map points up the picture, as glTF and Blender have it.
    fn tex_coord(&self, face: usize, corner: usize) -> [f32; 2] {
        let [u, v] = self.uvs[self.vertex(face, corner)];
        [u, 1.0 - v]
    }

    fn set_tangent(&mut self, space: Option<TangentSpace>, face: usize, corner: usize) {
        self.tangents[3 * self.chosen[face] + corner] = space.map(|space| space.tangent_encoded());
    }
}

/// A vertex whose corners get different tangents, as on the line where UVs are mirrored, is split.
pub fn add_tangents(mesh: &mut Mesh) -> Result<()> {
    if let Some(lacking) = [("triangles", mesh.triangles.is_some()), ("UVs", mesh.vertices.contains_key("uvs"))]
        .into_iter()
        .find_map(|(name, is_there)| (!is_there).then_some(name))
    {
        return Err(Error::invalid(format!("it has no {lacking}, and tangents = true needs them")));
    }
    fill_normals(mesh)?;
    let (mut triangles, normals) = (mesh.triangles().into_owned(), mesh.attribute::<Vector>("normals").into_owned());
    let (positions, uvs) = (mesh.attribute::<Vector>("positions"), mesh.attribute::<[f32; 2]>("uvs"));
    let is_finite = |&vertex: &u32| {
        positions[vertex as usize][..3].iter().chain(&uvs[vertex as usize]).all(|lane| lane.abs() < 1e18)
    };
    let chosen: Vec<_> = (0..triangles.len()).filter(|&index| triangles[index][..3].iter().all(is_finite)).collect();
    let tangents = vec![None; 3 * triangles.len()];
    let mut corners =
        Corners { triangles: &triangles, chosen, positions: &positions, normals: &normals, uvs: &uvs, tangents };
    if !corners.chosen.is_empty() {
        bevy_mikktspace::generate_tangents(&mut corners).map_err(Error::from_cause)?;
    }

    let (tangents, mut splitter) = (corners.tangents, Splitter::new(normals.len()));
    for (vertex, tangent) in triangles.iter_mut().flat_map(|triangle| &mut triangle[..3]).zip(tangents) {
        if let Some(tangent) = tangent.filter(|&tangent| unit(point(tangent)).is_some()) {
            *vertex = splitter.vertex(*vertex, tangent.map(f32::to_bits));
        }
    }
    let tangent = |(bits, &source): (&Option<[u32; 4]>, &u32)| {
        bits.map_or_else(|| any_tangent(normals[source as usize]), |bits| bits.map(f32::from_bits))
    };
    let tangents: Vec<_> = splitter.values.iter().zip(&splitter.sources).map(tangent).collect();
    mesh.copy_vertices(&splitter.sources)?;
    mesh.vertices.insert("tangents".into(), array(Scalar::Float, 4, &tangents)?);
    mesh.triangles = Some(array(Scalar::UInt, 3, &triangles)?);
    Ok(())
}
