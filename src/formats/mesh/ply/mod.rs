//! Stanford PLY. Its v runs upwards, and its colours are sRGB. A vector of the mesh's own is the properties `NAME_x`,
//! `NAME_y` and so on, and the names of parts are in comments.

mod table;
mod write;

use std::collections::BTreeMap;

use table::{Column, File, Table};
pub use write::write;

use super::{
    model::{Mesh, Parts, Splitter, array, elements, gather, own_name},
    polygons,
};
use crate::{
    data::{Array, Number, Scalar, Type, zeroed},
    error::{Error, Result},
    formats::{Doubts, Meaning, convert},
};

const PART_COMMENT: &str = "part ";
const SUFFIXES: [&str; 4] = ["_x", "_y", "_z", "_w"];

/// The usual members, by each set of names that tools give their properties. The first for each is the one written.
const SPELLINGS: [(&str, &[&str]); 13] = [
    ("positions", &["x", "y", "z"]),
    ("normals", &["nx", "ny", "nz"]),
    ("normals", &["normal_x", "normal_y", "normal_z"]),
    ("uvs", &["s", "t"]),
    ("uvs", &["u", "v"]),
    ("uvs", &["texture_u", "texture_v"]),
    ("uvs", &["texture_s", "texture_t"]),
    ("tangents", &["tangents_x", "tangents_y", "tangents_z", "tangents_w"]),
    ("colors", &["red", "green", "blue", "alpha"]),
    ("colors", &["red", "green", "blue"]),
    ("colors", &["r", "g", "b", "a"]),
    ("colors", &["r", "g", "b"]),
    ("colors", &["diffuse_red", "diffuse_green", "diffuse_blue"]),
];

/// Columns as the lanes of one array.
fn join(columns: &[Column], scalar: Scalar, rows: usize) -> Result<Array> {
    let ty = Type::vector(scalar, columns.len() as u8);
    let mut bytes = zeroed(rows * ty.size())?;
    for (lane, column) in columns.iter().enumerate() {
        for (element, value) in bytes.chunks_exact_mut(ty.size()).zip(column.values()) {
            if !scalar.put(Number::Float(value), &mut element[lane * scalar.size()..]) {
                return Err(Error::invalid(format!("'{}' has {value}, which is not a {}", column.name, scalar.name())));
            }
        }
    }
    Array::from_bytes(ty, rows.into(), bytes)
}

/// Every column of single values. Doubles become floats, since not every device has them.
fn attributes(mut table: Table) -> Result<BTreeMap<String, Array>> {
    let mut found = BTreeMap::new();
    for (name, spelling) in SPELLINGS {
        let Some(columns) = (!found.contains_key(name)).then(|| table.take_all(spelling)).flatten() else { continue };
        let array = if name == "colors" {
            let scalar = Some(columns[0].scalar).filter(|scalar| scalar.is_float() || *scalar == Scalar::UShort);
            let stored = join(&columns, scalar.unwrap_or(Scalar::UChar), table.rows)?;
            convert(stored, Meaning::Pixels, Some(&Type::vector(Scalar::Float, 4)), true)?
        } else {
            join(&columns, Scalar::Float, table.rows)?
        };
        found.insert(name.to_owned(), if name == "uvs" { with_v_turned(&array)? } else { array });
    }
    table.columns.retain(|column| column.lengths.is_none());
    while let Some(first) = table.columns.first() {
        let (name, scalar) = (first.name.clone(), if first.scalar.is_float() { Scalar::Float } else { first.scalar });
        let vector = name.strip_suffix(SUFFIXES[0]).and_then(|stem| {
            let names = SUFFIXES.map(|suffix| format!("{stem}{suffix}"));
            Some((stem, (2..=4).rev().find_map(|lanes| table.take_all(&names[..lanes]))?))
        });
        let (name, columns) = vector.unwrap_or_else(|| (&name, vec![table.columns.remove(0)]));
        found.insert(own_name(name), join(&columns, scalar, table.rows)?);
    }
    Ok(found)
}

fn with_v_turned(uvs: &Array) -> Result<Array> {
    array(Scalar::Float, 2, &elements::<[f32; 2]>(uvs).iter().map(|&[u, v]| [u, 1.0 - v]).collect::<Vec<_>>())
}

pub fn read(bytes: &[u8], doubts: &mut Doubts) -> Result<Mesh> {
    let File { comments, mut tables } = File::read(bytes)?;
    let mut take = |name: &str| tables.iter().position(|table| table.name == name).map(|index| tables.remove(index));
    let mut mesh =
        Mesh { vertices: take("vertex").map(attributes).transpose()?.unwrap_or_default(), ..Mesh::default() };
    if !mesh.vertices.contains_key("positions") {
        return Err(Error::invalid("it has no vertices with x, y and z"));
    }
    // Tools declare no faces, or none of them, for points.
    let is_wanted = |table: &Table| table.rows > 0 || mesh.vertex_count() == 0;
    if let Some(faces) = take("face").filter(is_wanted).or_else(|| take("tristrips").filter(is_wanted)) {
        add_faces(&mut mesh, faces)?;
        mesh.part_names =
            comments.iter().filter_map(|comment| comment.strip_prefix(PART_COMMENT)).map(Into::into).collect();
        number_parts(&mut mesh)?;
    }
    if let Some(other) = tables.iter().find(|table| table.rows > 0 && table.name != "camera") {
        doubts.push(format!("its element '{}' is left out; only vertices and faces are read", other.name));
    }
    Ok(mesh)
}

/// Leaves `faces.part` as `uint`s. A file without that has one part.
fn number_parts(mesh: &mut Mesh) -> Result<()> {
    let parts = match mesh.faces.remove("part") {
        Some(parts) => convert(parts, Meaning::Numbers, Some(&Scalar::UInt.into()), false)
            .map_err(|error| error.within("'part'"))?,
        None => {
            let mut names = Parts::default();
            let parts = vec![names.number(""); mesh.triangles().len()];
            mesh.part_names = names.names;
            array(Scalar::UInt, 1, &parts)?
        }
    };
    mesh.faces.insert("part".into(), parts);
    Ok(())
}

fn add_faces(mesh: &mut Mesh, mut faces: Table) -> Result<()> {
    let list = faces.take_list("vertex_indices").or_else(|| faces.take_list("vertex_index"));
    let (indices, sizes) = list.ok_or_else(|| Error::invalid("its faces have no list of vertex_indices"))?;
    let (count, is_strips, mut indices) = (mesh.vertex_count(), faces.name == "tristrips", indices.values());
    let (mut corners, mut strips) = (Vec::with_capacity(indices.len()), Vec::new());
    for (face, &size) in sizes.iter().enumerate() {
        let at_face = |error: Error| error.within(format_args!("{} {face}", faces.name));
        for index in indices.by_ref().take(size as usize) {
            match index {
                -1.0 if is_strips => strips.push(std::mem::take(&mut corners)),
                _ if (0.0..count as f64).contains(&index) => corners.push(index as u32),
                _ => {
                    return Err(at_face(Error::invalid(format!(
                        "it has the vertex {index}, and there are {count}, from 0"
                    ))));
                }
            }
        }
        match is_strips {
            true => strips.push(std::mem::take(&mut corners)),
            false => polygons::check_size(size as usize).map_err(at_face)?,
        }
    }
    if is_strips {
        let triangles: Vec<_> = strips.iter().flat_map(|strip| polygons::of_strip(strip)).collect();
        mesh.triangles = Some(array(Scalar::UInt, 3, &triangles)?);
        return Ok(());
    }
    if let Some((numbers, lengths)) = faces.take_list("texcoord") {
        add_corner_uvs(mesh, &mut corners, &sizes, (&numbers, &lengths))?;
    }
    let (triangles, polygons) = polygons::triangulate(&mesh.attribute("positions"), &corners, &sizes);
    mesh.triangles = Some(array(Scalar::UInt, 3, &triangles)?);
    for (name, values) in attributes(faces)? {
        mesh.faces.insert(name, gather(&values, &polygons)?);
    }
    Ok(())
}

/// Scans keep their UVs with the faces: a list of two numbers for each corner, or an empty one.
fn add_corner_uvs(
    mesh: &mut Mesh,
    mut corners: &mut [u32],
    sizes: &[u32],
    (numbers, lengths): (&Column, &[u32]),
) -> Result<()> {
    let (mut splitter, mut numbers) = (Splitter::new(mesh.vertex_count()), numbers.values());
    for (face, (&size, &length)) in sizes.iter().zip(lengths).enumerate() {
        if length != 2 * size && length != 0 {
            return Err(Error::invalid(format!("face {face} has {size} corners, and {length} numbers for their UVs")));
        }
        for corner in corners.split_off_mut(..size as usize).unwrap_or_default() {
            let mut next = || if length > 0 { numbers.next().unwrap_or_default() as f32 } else { 0.0 };
            *corner = splitter.vertex(*corner, [next(), 1.0 - next()].map(f32::to_bits));
        }
    }
    mesh.copy_vertices(&splitter.sources)?;
    let uvs: Vec<_> = splitter.values.iter().map(|bits| bits.unwrap_or_default()).collect();
    mesh.vertices.insert("uvs".into(), array(Scalar::Float, 2, &uvs)?);
    Ok(())
}
