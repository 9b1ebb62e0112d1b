//! Writing binary PLY.

use std::{collections::BTreeMap, io::Write};

use super::{PART_COMMENT, SPELLINGS, SUFFIXES, table::TYPES, with_v_turned};
use crate::{
    data::{Array, Scalar, Type},
    error::Result,
    formats::{
        Meaning, convert,
        convert::to_srgb,
        io_error,
        mesh::{
            model::{Mesh, Vector, array, elements},
            on_one_line,
        },
    },
};

/// The header's lines for some arrays, and those as they are stored. Structs and wide vectors are left out.
fn columns(arrays: &BTreeMap<String, Array>) -> Result<(String, Vec<Array>)> {
    let usual = |name: &str| SPELLINGS.iter().position(|(usual, _)| *usual == name);
    let mut in_order: Vec<_> = arrays.iter().filter(|(_, values)| values.ty().lanes() <= 4).collect();
    in_order.sort_by_key(|(name, _)| usual(name).unwrap_or(usize::MAX));
    let (mut header, mut stored) = (String::new(), Vec::new());
    for (name, values) in in_order {
        let (Some(scalar), lanes) = (values.ty().scalar(), values.ty().lanes()) else { continue };
        let spelling =
            usual(name).map(|index| SPELLINGS[index].1).filter(|names| names.len() == lanes && scalar == Scalar::Float);
        let values = match (name.as_str(), spelling) {
            ("uvs", Some(_)) => with_v_turned(values)?,
            ("colors", Some(_)) => as_bytes(&elements(values))?,
            _ if TYPES.iter().any(|(known, _)| *known == scalar) => values.clone(),
            _ => {
                let wide =
                    Type::vector(if scalar == Scalar::Half { Scalar::Float } else { Scalar::Double }, lanes as u8);
                convert(values.clone(), Meaning::Numbers, Some(&wide), false)?
            }
        };
        let word = name.replace(|letter: char| letter.is_whitespace() || letter.is_control(), "_");
        for (lane, suffix) in SUFFIXES[..lanes].iter().enumerate() {
            let own = if lanes > 1 { format!("{word}{suffix}") } else { word.clone() };
            let scalar = values.ty().scalar().unwrap_or(scalar).name();
            header += &format!("property {scalar} {}\n", spelling.map_or(&*own, |names| names[lane]));
        }
        stored.push(values);
    }
    Ok((header, stored))
}

fn as_bytes(colors: &[Vector]) -> Result<Array> {
    let byte = |level: f64| (255.0 * level).round() as u8;
    let pixel = |color: &Vector| {
        [0, 1, 2, 3].map(|lane| byte(if lane < 3 { to_srgb(color[lane].into()) } else { color[3].into() }))
    };
    array(Scalar::UChar, 4, &colors.iter().map(pixel).collect::<Vec<_>>())
}

fn write_row(out: &mut impl Write, arrays: &[Array], row: usize) -> std::io::Result<()> {
    arrays.iter().try_for_each(|array| {
        let ty = array.ty();
        out.write_all(&array.bytes()[row * ty.size()..][..ty.lanes() * ty.scalar().map_or(0, Scalar::size)])
    })
}

pub fn write(out: &mut impl Write, mesh: &Mesh) -> Result<()> {
    let ((vertex_lines, vertices), (face_lines, faces)) = (columns(&mesh.vertices)?, columns(&mesh.faces)?);
    let mut write_all = || {
        writeln!(out, "ply\nformat binary_little_endian 1.0\ncomment Written by clhost")?;
        mesh.part_names.iter().try_for_each(|name| writeln!(out, "comment {PART_COMMENT}{}", on_one_line(name)))?;
        write!(out, "element vertex {}\n{vertex_lines}", mesh.vertex_count())?;
        if mesh.triangles.is_some() {
            write!(
                out,
                "element face {}\nproperty list uchar uint vertex_indices\n{face_lines}",
                mesh.triangles().len()
            )?;
        }
        writeln!(out, "end_header")?;
        (0..mesh.vertex_count()).try_for_each(|row| write_row(out, &vertices, row))?;
        mesh.triangles().iter().enumerate().try_for_each(|(row, triangle)| {
            out.write_all(&[3])?;
            out.write_all(bytemuck::cast_slice(&triangle[..3]))?;
            write_row(out, &faces, row)
        })
    };
    write_all().map_err(io_error)
}
