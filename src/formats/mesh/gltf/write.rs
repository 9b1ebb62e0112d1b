//! Writing GLB, with a node for each part. glTF allows only finite numbers, unit normals and colours from 0 to 1.

use std::{collections::BTreeMap, io::Write};

use serde_json::{Value as Json, json};

use super::document::{BINARY_CHUNK, JSON_CHUNK, MAGIC};
use crate::{
    data::Array,
    error::{Error, Result},
    formats::{
        io_error,
        mesh::{
            model::{Mesh, Vector},
            polygons::{dot, point, unit},
            shading::{UP, any_tangent},
        },
    },
};

/// OpenGL's numbers, which glTF uses.
const FLOAT: u32 = 5126;
const UNSIGNED_INT: u32 = 5125;
const FOR_VERTICES: u32 = 34962;
const FOR_INDICES: u32 = 34963;
const POINTS: u32 = 0;

#[derive(Default)]
struct Writer {
    binary: Vec<u8>,
    views: Vec<Json>,
    accessors: Vec<Json>,
}

/// What glTF calls an attribute. Further sets of UVs or colours have to follow on from the first.
fn semantic(mesh: &Mesh, name: &str) -> String {
    let set_of = |stem: &str, lanes: usize| {
        let names = (1..).map(|number| if number == 1 { stem.into() } else { format!("{stem}{number}") });
        let is_there = |name: &String| mesh.vertices.get(name).is_some_and(|set| set.ty().lanes() == lanes);
        names.take_while(is_there).position(|known| known == name)
    };
    match (name, set_of("uvs", 2), set_of("colors", 4)) {
        ("positions", ..) => "POSITION".into(),
        ("normals", ..) => "NORMAL".into(),
        ("tangents", ..) => "TANGENT".into(),
        (_, Some(set), _) => format!("TEXCOORD_{set}"),
        (_, _, Some(set)) => format!("COLOR_{set}"),
        _ => format!("_{}", name.trim_start_matches('_').to_uppercase()),
    }
}

/// A direction that is already of unit length keeps its bits.
fn direction(vector: Vector) -> Option<Vector> {
    let is_unit = (dot(point(vector), point(vector)) - 1.0).abs() < 1e-5;
    if is_unit { Some(vector) } else { unit(point(vector)) }
}

/// An attribute as glTF allows it. `None` for structs and wide vectors, which are left out.
fn vectors(name: &str, semantic: &str, values: &Array) -> Result<Option<Vec<Vector>>> {
    let (Some(scalar), lanes @ ..=4) = (values.ty().scalar(), values.ty().lanes()) else { return Ok(None) };
    let lane = |bytes: &[u8], lane: usize| {
        if lane < lanes { scalar.get_f64(&bytes[lane * scalar.size()..]) as f32 } else { 0.0 }
    };
    let allowed = |(vertex, bytes): (usize, &[u8])| match ([0, 1, 2, 3].map(|index| lane(bytes, index)), semantic) {
        (normal, "NORMAL") => Ok(direction(normal).unwrap_or(UP)),
        (tangent, "TANGENT") => {
            let [x, y, z, _] = direction(tangent).unwrap_or_else(|| any_tangent(UP));
            Ok([x, y, z, if tangent[3] < 0.0 { -1.0 } else { 1.0 }])
        }
        (vector, _) if !vector.iter().all(|lane| lane.is_finite()) => {
            let error =
                Error::invalid(format!("vertex {vertex} has a NaN or an infinity in {name}, which glb cannot hold"));
            Err(error.with_note("ply and npz hold them, and --check finds the kernel that made them"))
        }
        (color, _) if semantic.starts_with("COLOR") => Ok(color.map(|lane| lane.clamp(0.0, 1.0))),
        (vector, _) => Ok(vector),
    };
    values.bytes().chunks_exact(values.ty().size()).enumerate().map(allowed).collect::<Result<_>>().map(Some)
}

impl Writer {
    /// Adds the first `lanes` of each element, and gives the index of the accessor.
    fn add<T: bytemuck::Pod>(&mut self, elements: &[[T; 4]], lanes: usize, target: u32, mut accessor: Json) -> usize {
        let start = self.binary.len();
        for element in elements {
            self.binary.extend_from_slice(bytemuck::cast_slice(&element[..lanes]));
        }
        accessor["bufferView"] = self.views.len().into();
        self.views.push(
            json!({ "buffer": 0, "byteOffset": start, "byteLength": self.binary.len() - start, "target": target }),
        );
        self.accessors.push(accessor);
        self.accessors.len() - 1
    }

    fn add_primitive(&mut self, mesh: &Mesh) -> Result<Json> {
        let mut primitive = json!({ "attributes": {} });
        for (name, values) in &mesh.vertices {
            let (semantic, lanes) = (semantic(mesh, name), values.ty().lanes());
            let Some(vectors) = vectors(name, &semantic, values)? else { continue };
            let ty = ["SCALAR", "VEC2", "VEC3", "VEC4"][lanes - 1];
            let mut accessor = json!({ "componentType": FLOAT, "type": ty, "count": vectors.len() });
            if name == "positions" {
                let end =
                    |pick: fn(f32, f32) -> f32| [0, 1, 2].map(|axis| vectors.iter().map(|at| at[axis]).reduce(pick));
                (accessor["min"], accessor["max"]) = (json!(end(f32::min)), json!(end(f32::max)));
            }
            primitive["attributes"][semantic] = self.add(&vectors, lanes, FOR_VERTICES, accessor).into();
        }
        if mesh.triangles.is_none() {
            primitive["mode"] = POINTS.into();
        } else {
            let accessor =
                json!({ "componentType": UNSIGNED_INT, "type": "SCALAR", "count": 3 * mesh.triangles().len() });
            primitive["indices"] = self.add(&mesh.triangles(), 3, FOR_INDICES, accessor).into();
        }
        Ok(primitive)
    }
}

pub fn write(out: &mut impl Write, mesh: &Mesh) -> Result<()> {
    let (mut writer, mut parts, mut meshes) = (Writer::default(), BTreeMap::<_, Vec<_>>::new(), Vec::new());
    for (triangle, &part) in (0..).zip(mesh.parts().iter()) {
        parts.entry(part).or_default().push(triangle);
    }
    for (&part, chosen) in &parts {
        let (name, own) = (mesh.part_name(part), (parts.len() > 1).then(|| mesh.select(chosen)).transpose()?);
        let primitive = writer.add_primitive(own.as_ref().unwrap_or(mesh));
        meshes.push(json!({ "name": name, "primitives": [primitive.map_err(|error| error.within(format_args!("part '{name}'")))?] }));
    }
    // glTF has no empty lists, so a mesh of nothing is a file with no scene.
    if parts.is_empty()
        && mesh.triangles.as_ref().map_or(mesh.vertex_count(), |triangles| triangles.shape().count()) > 0
    {
        meshes.push(json!({ "primitives": [writer.add_primitive(mesh)?] }));
    }
    let mut root = json!({});
    if !meshes.is_empty() {
        let node = |(index, mesh): (usize, &Json)| match mesh.get("name") {
            Some(name) => json!({ "mesh": index, "name": name }),
            None => json!({ "mesh": index }),
        };
        root = json!({
            "scene": 0,
            "scenes": [{ "nodes": (0..meshes.len()).collect::<Vec<_>>() }],
            "nodes": meshes.iter().enumerate().map(node).collect::<Vec<_>>(),
            "meshes": meshes,
            "accessors": writer.accessors,
            "bufferViews": writer.views,
            "buffers": [{ "byteLength": writer.binary.len() }],
        });
    }
    root["asset"] = json!({ "version": "2.0", "generator": "clhost" });
    let mut text = root.to_string().into_bytes();
    text.resize(text.len().next_multiple_of(4), b' ');

    let chunks: Vec<_> = [(JSON_CHUNK, text), (BINARY_CHUNK, writer.binary)]
        .into_iter()
        .filter(|(_, bytes)| !bytes.is_empty())
        .collect();
    let length = u32::try_from(12 + chunks.iter().map(|(_, bytes)| 8 + bytes.len()).sum::<usize>());
    let length =
        length.map_err(|_| Error::invalid("a glb file holds less than 4 GiB").with_note("ply has no limit"))?;
    out.write_all([*MAGIC, 2u32.to_le_bytes(), length.to_le_bytes()].as_flattened()).map_err(io_error)?;
    for (kind, bytes) in chunks {
        out.write_all([(bytes.len() as u32).to_le_bytes(), *kind].as_flattened()).map_err(io_error)?;
        out.write_all(&bytes).map_err(io_error)?;
    }
    Ok(())
}
