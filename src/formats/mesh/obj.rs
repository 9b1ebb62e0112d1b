//! Wavefront OBJ. Its v runs upwards, its colours are sRGB, and its materials are not read.

use std::io::Write;

use super::{
    model::{Mesh, Parts, Splitter, Vector, array},
    number, on_one_line, polygons, quoted, shading,
};
use crate::{
    data::{Array, Scalar, lossy_text},
    error::{Error, Result},
    formats::{Doubts, Meaning, convert, convert::to_srgb, io_error},
};

/// What the three indices of a corner count, and the place of a corner that lacks one.
const KINDS: [&str; 3] = ["vertex", "UV", "normal"];
const ABSENT: u32 = u32::MAX;
/// Statements that hold no shape, and those of shapes that are not polygons.
const IGNORED: [&str; 7] = ["s", "usemtl", "mtllib", "p", "mg", "usemap", "maplib"];
const LEFT_OUT: [&str; 4] = ["l", "curv", "curv2", "surf"];

#[derive(Default)]
struct Reader {
    positions: Vec<Vector>,
    /// As far as the last position that has one.
    colors: Vec<Option<Vector>>,
    uvs: Vec<[f32; 2]>,
    normals: Vec<Vector>,
    corners: Vec<[u32; 3]>,
    /// For each polygon: its number of corners, and its part.
    sizes: Vec<u32>,
    polygon_parts: Vec<u32>,
    parts: Parts,
    object: String,
    group: String,
    /// The part that those two come to, once a polygon has needed it.
    part: Option<u32>,
    /// Of each kind, the greatest index from 1 and its line. A face may come before its vertices.
    greatest: [(usize, usize); 3],
    has_other_shapes: bool,
    first_unknown: Option<(usize, String)>,
}

pub fn read(bytes: &[u8], doubts: &mut Doubts) -> Result<Mesh> {
    let (text, mut reader, mut joined) = (lossy_text(bytes), Reader::default(), String::new());
    for (line, text) in (1..).zip(text.split(if text.contains('\n') { '\n' } else { '\r' }).map(str::trim_ascii)) {
        let goes_on = !joined.is_empty() || text.starts_with(['v', 'f', 'V', 'F']);
        if let Some(start) = text.strip_suffix('\\').filter(|_| goes_on) {
            joined.extend([start, " "]);
            continue;
        }
        let read = if joined.is_empty() {
            reader.statement(text, line)
        } else {
            reader.statement(&(std::mem::take(&mut joined) + text), line)
        };
        read.map_err(|error| error.within(format_args!("line {line}")))?;
    }
    reader.finish(doubts)
}

/// From `least` up to `N` numbers, and how many there were. Any more are passed over.
fn numbers<'a, const N: usize>(words: impl Iterator<Item = &'a str>, least: usize) -> Result<([f32; N], usize)> {
    let (mut found, mut count) = ([0.0; N], 0);
    for word in words.take(N) {
        found[count] = number(word)?;
        count += 1;
    }
    if count < least {
        return Err(Error::invalid(format!("expected {least} numbers, and there are {count}")));
    }
    Ok((found, count))
}

/// A corner's indices, with 0 for any that is left out. Most of a file is these, and one pass over the bytes is quickest.
fn indices(word: &str) -> Option<[i64; 3]> {
    let (mut found, mut kind, mut size, mut sign) = ([0; 3], 0, 0, 1);
    for byte in word.bytes() {
        match byte {
            b'0'..=b'9' => size = Some(10 * size + i64::from(byte - b'0')).filter(|&size| size <= i32::MAX.into())?,
            b'-' if size == 0 => sign = -1,
            b'/' if kind < 2 => (found[kind], kind, size, sign) = (sign * size, kind + 1, 0, 1),
            _ => return None,
        }
    }
    found[kind] = sign * size;
    Some(found)
}

impl Reader {
    fn statement(&mut self, text: &str, line: usize) -> Result<()> {
        let mut words = text.split_ascii_whitespace().take_while(|word| !word.starts_with('#'));
        let Some(keyword) = words.next() else { return Ok(()) };
        let is = |known: &str| keyword.eq_ignore_ascii_case(known);
        if is("v") {
            let ([x, y, z, red, green, blue, alpha], count) = numbers(words, 3)?;
            if count >= 6 {
                self.colors.resize(self.positions.len(), None);
                self.colors.push(Some([red, green, blue, if count > 6 { alpha } else { 1.0 }]));
            }
            self.positions.push([x, y, z, 0.0]);
        } else if is("f") {
            self.polygon(words, line)?;
        } else if is("vt") {
            let ([u, v], _) = numbers(words, 1)?;
            self.uvs.push([u, 1.0 - v]);
        } else if is("vn") {
            let ([x, y, z], _) = numbers(words, 3)?;
            self.normals.push([x, y, z, 0.0]);
        } else if is("o") {
            (self.object, self.group, self.part) = (text[1..].trim().into(), String::new(), None);
        } else if is("g") {
            (self.group, self.part) = (text[1..].trim().into(), None);
        } else if LEFT_OUT.into_iter().any(is) {
            self.has_other_shapes = true;
        } else if !IGNORED.into_iter().any(is) {
            self.first_unknown.get_or_insert_with(|| (line, quoted(keyword)));
        }
        Ok(())
    }

    fn polygon<'a>(&mut self, words: impl Iterator<Item = &'a str>, line: usize) -> Result<()> {
        let (first, counts) = (self.corners.len(), [self.positions.len(), self.uvs.len(), self.normals.len()]);
        for word in words {
            let mut corner = [ABSENT; 3];
            let indices = indices(word).ok_or_else(|| Error::invalid(format!("{} is not a corner", quoted(word))))?;
            for (kind, index) in indices.into_iter().enumerate() {
                let from_one = if index < 0 { counts[kind] as i64 + 1 + index } else { index };
                match from_one {
                    // Some exporters also write 0 for a UV or a normal that a corner lacks.
                    0 if index == 0 && kind > 0 => continue,
                    ..1 => return Err(no_such(kind, index, counts[kind])),
                    _ if from_one as usize > self.greatest[kind].0 => self.greatest[kind] = (from_one as usize, line),
                    _ => {}
                }
                corner[kind] = from_one as u32 - 1;
            }
            self.corners.push(corner);
        }
        let size = self.corners.len() - first;
        polygons::check_size(size)?;
        self.has_other_shapes |= size < 3;
        self.sizes.push(size as u32);
        let part = *self.part.get_or_insert_with(|| match (&*self.object, &*self.group) {
            (name, "" | "default" | "off") | ("", name) => self.parts.number(name),
            (object, group) if object == group => self.parts.number(object),
            (object, group) => self.parts.number(&format!("{object}/{group}")),
        });
        self.polygon_parts.push(part);
        Ok(())
    }

    fn finish(self, doubts: &mut Doubts) -> Result<Mesh> {
        let counts = [self.positions.len(), self.uvs.len(), self.normals.len()];
        if let Some((line, keyword)) = self.first_unknown.as_ref().filter(|_| counts[0] == 0) {
            return Err(Error::invalid(format!(
                "it has no vertices, and line {line} begins with {keyword}, which is not OBJ"
            )));
        }
        if let Some(kind) = (0..3).find(|&kind| self.greatest[kind].0 > counts[kind]) {
            let (index, line) = self.greatest[kind];
            return Err(no_such(kind, index as i64, counts[kind]).within(format_args!("line {line}")));
        }
        if self.has_other_shapes {
            doubts.push("its lines and curves are left out; only polygons are read".into());
        }
        let mut mesh = Mesh::default();
        mesh.vertices.insert("positions".into(), array(Scalar::Float, 3, &self.positions)?);
        if !self.colors.is_empty() {
            mesh.vertices.insert("colors".into(), self.linear_colors()?);
        }
        if self.sizes.is_empty() && counts[0] > 0 {
            if counts[2] == counts[0] {
                mesh.vertices.insert("normals".into(), array(Scalar::Float, 3, &self.normals)?);
            }
            return Ok(mesh);
        }

        let mut splitter = Splitter::new(counts[0]);
        let corners: Vec<_> =
            self.corners.iter().map(|&[vertex, uv, normal]| splitter.vertex(vertex, [uv, normal])).collect();
        mesh.copy_vertices(&splitter.sources)?;
        let (triangles, polygons) = polygons::triangulate(&mesh.attribute("positions"), &corners, &self.sizes);
        let parts: Vec<_> = polygons.iter().map(|&polygon| self.polygon_parts[polygon as usize]).collect();
        mesh.set_triangles(&triangles, &parts, self.parts)?;

        let indices =
            |kind: usize| splitter.values.iter().map(move |pair| pair.map_or(ABSENT, |pair| pair[kind - 1]) as usize);
        let is_partial = |kind: usize| self.corners.iter().any(|corner| corner[kind] == ABSENT);
        if self.greatest[1].0 > 0 {
            let uvs: Vec<_> = indices(1).map(|index| self.uvs.get(index).copied().unwrap_or_default()).collect();
            mesh.vertices.insert("uvs".into(), array(Scalar::Float, 2, &uvs)?);
            doubts.extend(is_partial(1).then(|| "some of its faces have no UVs, and get zeros".into()));
        }
        if self.greatest[2].0 > 0 {
            let normals: Vec<_> =
                indices(2).map(|index| self.normals.get(index).copied().unwrap_or_default()).collect();
            mesh.vertices.insert("normals".into(), array(Scalar::Float, 3, &normals)?);
            shading::fill_normals(&mut mesh)?;
        }
        Ok(mesh)
    }

    /// Scanners write colours up to 255, and other tools up to 1.
    fn linear_colors(&self) -> Result<Array> {
        let lanes = || self.colors.iter().flatten().flat_map(|color| &color[..3]);
        let white =
            if lanes().any(|&lane| lane > 1.0) && lanes().all(|lane| lane.fract() == 0.0) { 255.0 } else { 1.0 };
        let color = |vertex: usize| match self.colors.get(vertex) {
            Some(&Some([red, green, blue, alpha])) => {
                [red / white, green / white, blue / white, if alpha > 1.0 { alpha / white } else { alpha }]
            }
            _ => [1.0; 4],
        };
        let colors: Vec<_> = (0..self.positions.len()).map(color).collect();
        convert(array(Scalar::Float, 4, &colors)?, Meaning::Pixels, None, true)
    }
}

fn no_such(kind: usize, index: i64, count: usize) -> Error {
    Error::invalid(format!("a face has the {} {index}, and there are {count}, from 1", KINDS[kind]))
}

pub fn write(out: &mut impl Write, mesh: &Mesh) -> Result<()> {
    let (colors, uvs, normals) =
        (mesh.attribute::<Vector>("colors"), mesh.attribute::<[f32; 2]>("uvs"), mesh.attribute::<Vector>("normals"));
    let mut write_all = || {
        writeln!(out, "# Written by clhost")?;
        for (vertex, [x, y, z, _]) in mesh.attribute::<Vector>("positions").iter().enumerate() {
            match colors.get(vertex).map(|color| color.map(|lane| to_srgb(lane.into()).clamp(0.0, 1.0))) {
                Some([red, green, blue, _]) => writeln!(out, "v {x} {y} {z} {red:.5} {green:.5} {blue:.5}")?,
                None => writeln!(out, "v {x} {y} {z}")?,
            }
        }
        uvs.iter().try_for_each(|[u, v]| writeln!(out, "vt {u} {}", 1.0 - v))?;
        normals.iter().try_for_each(|[x, y, z, _]| writeln!(out, "vn {x} {y} {z}"))?;
        let parts = mesh.parts();
        for (index, triangle) in mesh.triangles().iter().enumerate() {
            if let Some(&part) = parts.get(index).filter(|&&part| index == 0 || parts[index - 1] != part) {
                writeln!(out, "o {}", on_one_line(&mesh.part_name(part)))?;
            }
            let [a, b, c] = [0, 1, 2].map(|corner| triangle[corner] + 1);
            match (uvs.is_empty(), normals.is_empty()) {
                (true, true) => writeln!(out, "f {a} {b} {c}")?,
                (false, true) => writeln!(out, "f {a}/{a} {b}/{b} {c}/{c}")?,
                (true, false) => writeln!(out, "f {a}//{a} {b}//{b} {c}//{c}")?,
                (false, false) => writeln!(out, "f {a}/{a}/{a} {b}/{b}/{b} {c}/{c}/{c}")?,
            }
        }
        Ok(())
    };
    write_all().map_err(io_error)
}
