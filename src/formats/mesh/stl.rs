//! STL, which lists each triangle's own corners. Corners at one position become one vertex, and normals are not read.

use std::{collections::HashMap, io::Write};

use super::{
    model::{Mesh, Parts, Triangle, Vector, array},
    number,
    polygons::{self, facing, point, unit},
    quoted,
};
use crate::{
    data::{Scalar, lossy_text},
    error::{Error, Result, counted},
    formats::{Doubts, io_error},
};

/// A binary file has 80 free bytes and a count. Then each triangle has a normal, three corners and two spare bytes.
const HEADER: usize = 84;
const FACET: usize = 50;

#[derive(Default)]
struct Welder {
    positions: Vec<Vector>,
    known: HashMap<[u32; 3], u32>,
}

impl Welder {
    fn vertex(&mut self, [x, y, z]: [f32; 3]) -> u32 {
        // Adding zero makes -0 the same as 0.
        *self.known.entry([x, y, z].map(|lane| (lane + 0.0).to_bits())).or_insert_with(|| {
            self.positions.push([x, y, z, 0.0]);
            self.positions.len() as u32 - 1
        })
    }

    fn into_mesh(self, triangles: &[Triangle], parts: &[u32], names: Parts) -> Result<Mesh> {
        let mut mesh = Mesh::default();
        mesh.vertices.insert("positions".into(), array(Scalar::Float, 3, &self.positions)?);
        mesh.set_triangles(triangles, parts, names).map(|()| mesh)
    }
}

/// Binary files may begin with "solid" too, so their size is what tells them from text.
pub fn read(bytes: &[u8], doubts: &mut Doubts) -> Result<Mesh> {
    let count = bytes.get(HEADER - 4..HEADER).map(|count| bytemuck::pod_read_unaligned::<u32>(count) as usize);
    let room = bytes.len().saturating_sub(HEADER) / FACET;
    if let Some(count) = count.filter(|&count| count <= room) {
        // Tools that write as they go leave the count at 0.
        let count = if count == 0 { room } else { count };
        if count < room {
            doubts
                .push(format!("it says {}, and has room for {room}; the rest is left out", counted(count, "triangle")));
        }
        return read_binary(&bytes[HEADER..][..count * FACET]);
    }
    let text = lossy_text(bytes);
    if !text.contains('\0') && text.trim_start().get(..5).is_some_and(|start| start.eq_ignore_ascii_case("solid")) {
        return read_text(&text);
    }
    Err(Error::invalid(match count {
        Some(count) => {
            format!("it is cut short or damaged: it says {}, and has room for {room}", counted(count, "triangle"))
        }
        None => "it is too short for binary STL, and does not begin with \"solid\"".into(),
    }))
}

fn read_binary(facets: &[u8]) -> Result<Mesh> {
    let (mut welder, mut names) = (Welder::default(), Parts::default());
    let triangle = |facet: &[u8; FACET]| {
        let [a, b, c] = [12, 24, 36].map(|at| welder.vertex(bytemuck::pod_read_unaligned(&facet[at..at + 12])));
        [a, b, c, 0]
    };
    let triangles: Vec<_> = facets.as_chunks().0.iter().map(triangle).collect();
    welder.into_mesh(&triangles, &vec![names.number(""); triangles.len()], names)
}

/// Each solid is a part.
fn read_text(text: &str) -> Result<Mesh> {
    let (mut welder, mut names) = (Welder::default(), Parts::default());
    let (mut corners, mut sizes, mut parts, mut size, mut solid) = (Vec::new(), Vec::new(), Vec::new(), 0, None);
    let mut statement = |text: &str| {
        let mut words = text.split_ascii_whitespace();
        let keyword = words.next().unwrap_or_default().to_ascii_lowercase();
        match (&*keyword, solid) {
            ("solid", _) => solid = Some(names.number(text.trim_ascii()[keyword.len()..].trim())),
            ("vertex", Some(_)) => {
                let mut next = || number(words.next().ok_or_else(|| Error::invalid("a vertex has three numbers"))?);
                corners.push(welder.vertex([next()?, next()?, next()?]));
                size += 1;
            }
            ("endloop", Some(part)) if size >= 3 => {
                polygons::check_size(size)?;
                sizes.push(std::mem::take(&mut size) as u32);
                parts.push(part);
            }
            ("endsolid" | "end", _) if size == 0 => solid = None,
            ("" | "facet" | "outer" | "endfacet" | "color", _) if size == 0 || keyword.is_empty() => {}
            _ => return Err(Error::invalid(format!("{} is out of place", quoted(text.trim())))),
        }
        Ok(())
    };
    for (line, text) in (1..).zip(text.lines()) {
        statement(text).map_err(|error| error.within(format_args!("line {line}")))?;
    }
    if solid.is_some() {
        return Err(Error::invalid("it is cut short: it has no \"endsolid\""));
    }
    let (triangles, polygons) = polygons::triangulate(&welder.positions, &corners, &sizes);
    welder.into_mesh(&triangles, &polygons.iter().map(|&polygon| parts[polygon as usize]).collect::<Vec<_>>(), names)
}

pub fn write(out: &mut impl Write, mesh: &Mesh) -> Result<()> {
    let (positions, triangles) = (mesh.attribute::<Vector>("positions"), mesh.triangles());
    let count = u32::try_from(triangles.len()).map_err(|_| Error::invalid("stl holds fewer than 2^32 triangles"))?;
    out.write_all(&[format!("{:80}", "Written by clhost").as_bytes(), &count.to_le_bytes()].concat())
        .map_err(io_error)?;
    for triangle in triangles.iter() {
        let [a, b, c] = [0, 1, 2].map(|corner| positions[triangle[corner] as usize]);
        let (normal, mut facet) = (unit(facing(point(a), point(b), point(c))).unwrap_or_default(), [0; FACET]);
        for (bytes, vector) in facet.as_chunks_mut::<12>().0.iter_mut().zip([normal, a, b, c]) {
            bytes.copy_from_slice(bytemuck::cast_slice(&vector[..3]));
        }
        out.write_all(&facet).map_err(io_error)?;
    }
    Ok(())
}
