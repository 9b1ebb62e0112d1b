//! Meshes, to and from files and records.
//!
//! | | |
//! |---|---|
//! | `members` | Which records are meshes. |
//! | `model` | A mesh in the host's memory. |
//! | `polygons`, `shading` | Cutting polygons into triangles; and making normals and tangents. |
//! | the rest | A format each. |
//!
//! OBJ, PLY and STL are parsed here, because the crates for them refuse or misread files that common tools write (a binary
//! STL that begins with "solid", an OBJ with UVs on only some faces, a PLY with NaNs), and name no place in an error.

#[cfg(feature = "gltf")]
mod gltf;
mod members;
mod model;
mod obj;
mod ply;
mod polygons;
mod shading;
mod stl;

use std::{
    collections::BTreeMap,
    io::{BufWriter, Write},
};

pub(super) use members::{check_members, fits_glb, is_mesh};
use model::Mesh;

use super::{Contents, Data, Doubts, Format, LoadOptions, SideFiles, io_error};
use crate::{
    data::{Scalar, Type},
    error::{Error, Result},
};

#[cfg_attr(not(feature = "gltf"), allow(unused_variables, reason = "only glTF has side files"))]
pub(super) fn read(
    format: Format,
    bytes: &[u8],
    options: &LoadOptions,
    side_files: SideFiles<'_>,
    doubts: &mut Doubts,
) -> Result<Contents<'static>> {
    if options.wants_an_array() {
        let error = Error::invalid("it is a mesh, and the script asks for one array");
        return Err(error.with_note(r#"type = "mesh" gives a record, with positions and triangles"#));
    }
    let mesh = match format {
        #[cfg(feature = "gltf")]
        Format::Glb | Format::Gltf => gltf::read(bytes, options, side_files, doubts)?,
        Format::Obj => obj::read(bytes, doubts)?,
        Format::Ply => ply::read(bytes, doubts)?,
        Format::Stl => stl::read(bytes, doubts)?,
        other => return Err(other.left_out()),
    };
    finish(mesh, options)
}

/// A record as a mesh: its usual members in their usual types, its indices checked, and the options applied.
pub fn from_record(members: BTreeMap<String, Contents<'_>>, options: &LoadOptions) -> Result<Contents<'static>> {
    finish(Mesh::of_record(members)?, options)
}

/// One triangle, for a script that is run only to learn what it declares.
pub fn stand_in(options: &LoadOptions) -> Result<Contents<'static>> {
    let text = b"v 0 0 0\nv 1 0 0\nv 0 1 0\nvt 0 0\nvt 1 0\nvt 0 1\nvn 0 0 1\nf 1/1/1 2/2/1 3/3/1";
    let mut options = options.clone();
    options.hints.part = None;
    finish(obj::read(text, &mut Doubts::new())?, &options)
}

fn finish(mut mesh: Mesh, options: &LoadOptions) -> Result<Contents<'static>> {
    if let Some(name) = &options.hints.part {
        mesh = mesh.only_part(name)?;
    }
    if options.hints.tangents && !mesh.vertices.contains_key("tangents") {
        shading::add_tangents(&mut mesh)?;
    }
    options.admit(&Type::vector(Scalar::Float, 4), mesh.vertex_count().max(mesh.triangles().len()).into())?;
    Ok(mesh.into_record())
}

pub(super) fn write(format: Format, out: &mut impl Write, members: &[(&str, Data<'_>)]) -> Result<()> {
    let mut record = BTreeMap::new();
    for &(name, member) in members {
        let contents = match member {
            Data::Array(array) => Contents::Array(array.whole()?.into_owned().into()),
            Data::Value(value) => Contents::Value(value.clone()),
            Data::Record(_) => continue,
        };
        record.insert(name.to_owned(), contents);
    }
    let (mesh, mut out) = (Mesh::of_record(record)?, BufWriter::with_capacity(1 << 16, out));
    match format {
        #[cfg(feature = "gltf")]
        Format::Glb => gltf::write(&mut out, &mesh)?,
        Format::Obj => obj::write(&mut out, &mesh)?,
        Format::Ply => ply::write(&mut out, &mesh)?,
        Format::Stl => stl::write(&mut out, &mesh)?,
        other => return Err(other.left_out()),
    }
    out.flush().map_err(io_error)
}

/// A number in a text file. Exporters follow the locale's decimal comma, and old Windows ones write NaN as `-1.#IND`.
fn number<T: std::str::FromStr>(word: &str) -> Result<T> {
    let unusual = |_| if word.contains(".#") { "nan".parse() } else { word.replace(',', ".").parse() };
    word.parse().or_else(unusual).map_err(|_| Error::invalid(format!("{} is not a number", quoted(word))))
}

/// A piece of a file that may be damaged, for a message.
fn quoted(word: &str) -> String {
    format!("'{}'", word.chars().take(40).collect::<String>().escape_debug())
}

/// A name as a part of one line.
fn on_one_line(name: &str) -> String {
    name.replace(char::is_control, " ")
}
