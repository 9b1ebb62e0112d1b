//! glTF 2.0 and GLB. A scene becomes one mesh, with a part for each name of a node.

mod accessor;
mod document;
mod scene;
mod write;

use std::collections::BTreeMap;

use accessor::Elements;
use document::{Document, item};
use gltf_json::{
    mesh::{Mode, Primitive, Semantic},
    validation::Checked,
};
use scene::{Placed, Transform, place_meshes};
pub use write::write;

use super::{
    model::{Mesh, Parts, Triangle, own_name},
    polygons, shading,
};
use crate::{
    data::{Array, Scalar, Type, zeroed},
    error::{Error, Result},
    formats::{Doubts, LoadOptions, SideFiles},
};

/// Instances can make a small file a vast mesh. This many bytes of one are refused before any is taken.
const MOST_BYTES: usize = if usize::BITS > 32 { 16 << 30 } else { 1 << 30 };

/// Vertices, and the primitives of one of the file's meshes that share them, as those of several materials often do.
struct Piece<'a> {
    count: usize,
    attributes: BTreeMap<String, Elements<'a>>,
    primitives: Vec<(Mode, Option<Elements<'a>>)>,
}

/// An attribute's name in a mesh, and its lanes there if those are fixed. Joints and weights have none.
fn member(semantic: &Semantic) -> Option<(String, Option<usize>)> {
    let numbered = |name: &str, set: u32| if set == 0 { name.into() } else { format!("{name}{}", u64::from(set) + 1) };
    Some(match semantic {
        Semantic::Positions => ("positions".into(), Some(3)),
        Semantic::Normals => ("normals".into(), Some(3)),
        Semantic::Tangents => ("tangents".into(), Some(4)),
        Semantic::TexCoords(set) => (numbered("uvs", *set), Some(2)),
        Semantic::Colors(set) => (numbered("colors", *set), Some(4)),
        Semantic::Extras(name) => (own_name(&name.to_lowercase()), None),
        Semantic::Joints(_) | Semantic::Weights(_) => return None,
    })
}

fn is_color(name: &str) -> bool {
    name.trim_end_matches(|letter: char| letter.is_ascii_digit()) == "colors"
}

fn has_area(mode: Mode) -> bool {
    matches!(mode, Mode::Triangles | Mode::TriangleStrip | Mode::TriangleFan)
}

impl<'a> Piece<'a> {
    /// `None` for a primitive with no positions, which glTF has skipped.
    fn new(document: &'a Document<'_>, primitive: &Primitive) -> Result<Option<Self>> {
        let mut attributes = BTreeMap::new();
        for (semantic, &accessor) in &primitive.attributes {
            let Checked::Valid(semantic) = semantic else { continue };
            let Some((name, lanes)) = member(semantic) else { continue };
            let elements = document.elements(accessor)?;
            match lanes {
                Some(lanes) if elements.lanes != lanes && !(is_color(&name) && elements.lanes == 3) => {
                    return Err(Error::invalid(format!("its {name} have {} lanes, not {lanes}", elements.lanes)));
                }
                _ if elements.lanes > 4 => {}
                _ => _ = attributes.insert(name, elements),
            }
        }
        let Some(count) = attributes.get("positions").map(|positions| positions.count) else { return Ok(None) };
        if let Some((name, other)) = attributes.iter().find(|(_, elements)| elements.count != count) {
            return Err(Error::invalid(format!("it has {count} positions, and {} {name}", other.count)));
        }
        Ok(Some(Self { count, attributes, primitives: Vec::new() }))
    }

    /// The pieces of one of the file's meshes, with only the primitives that are wanted.
    fn all(
        document: &'a Document<'_>,
        primitives: &[Primitive],
        is_wanted: impl Fn(Mode) -> bool,
    ) -> Result<Vec<Self>> {
        let (mut pieces, mut last) = (Vec::<Self>::new(), None);
        for primitive in primitives {
            let Checked::Valid(mode) = primitive.mode else {
                return Err(Error::invalid("its mode is not one of glTF's"));
            };
            if !is_wanted(mode) {
                continue;
            }
            if last != Some(&primitive.attributes) {
                let Some(piece) = Self::new(document, primitive)? else { continue };
                pieces.push(piece);
                last = Some(&primitive.attributes);
            }
            let indices = primitive.indices.map(|accessor| document.elements(accessor)).transpose()?;
            if indices.as_ref().is_some_and(|indices| indices.lanes != 1 || indices.scalar.is_float()) {
                return Err(Error::invalid("its indices are not integers"));
            }
            if let Some(piece) = pieces.last_mut() {
                piece.primitives.push((mode, indices));
            }
        }
        Ok(pieces)
    }

    fn most_triangles(&self) -> usize {
        let most = |(mode, indices): &(Mode, Option<Elements<'_>>)| {
            let corners = indices.as_ref().map_or(self.count, |indices| indices.count);
            if *mode == Mode::Triangles { corners / 3 } else { corners * usize::from(has_area(*mode)) }
        };
        self.primitives.iter().map(most).sum()
    }

    /// Adds its triangles to `out`, as the bytes of `uint3`s, for vertices that begin at `first`.
    fn add_triangles(&self, first: u32, is_mirrored: bool, out: &mut Vec<u8>) -> Result<()> {
        let mut add = |[a, b, c, _]: Triangle| {
            let (b, c) = if is_mirrored { (c, b) } else { (b, c) };
            out.extend_from_slice(bytemuck::bytes_of(&[first + a, first + b, first + c, 0]));
        };
        for (mode, indices) in self.primitives.iter().filter(|(mode, _)| has_area(*mode)) {
            let corners = indices.as_ref().map_or_else(|| (0..self.count as u32).collect(), Elements::indices);
            if let Some(vertex) = corners.iter().copied().max().filter(|&vertex| vertex as usize >= self.count) {
                return Err(Error::invalid(format!(
                    "a triangle has the vertex {vertex}, and there are {}, from 0",
                    self.count
                )));
            }
            match mode {
                Mode::TriangleStrip => polygons::of_strip(&corners).for_each(&mut add),
                Mode::TriangleFan => corners.windows(2).skip(1).for_each(|pair| add([pair[0], pair[1], corners[0], 0])),
                _ => corners.as_chunks().0.iter().for_each(|&[a, b, c]| add([a, b, c, 0])),
            }
        }
        Ok(())
    }
}

/// One copy of a piece in the scene.
type Copy<'a> = (&'a Placed, &'a Transform, &'a Piece<'a>);

/// One attribute of all the copies. Where one lacks it, colours are white and anything else is zeros.
fn join<'a>(copies: impl Iterator<Item = Copy<'a>>, name: &str, lanes: usize, count: usize) -> Result<Array> {
    let ty = Type::vector(Scalar::Float, lanes as u8);
    let mut bytes = zeroed(count * ty.size())?;
    let mut rest = &mut bytes[..];
    for (_, transform, piece) in copies {
        let (own, elements) =
            (rest.split_off_mut(..piece.count * ty.size()).unwrap_or_default(), piece.attributes.get(name));
        if is_color(name) {
            for color in own.chunks_exact_mut(ty.size()) {
                let unset = color.as_chunks_mut().0.iter_mut().skip(elements.map_or(0, |elements| elements.lanes));
                unset.for_each(|lane| *lane = 1f32.to_ne_bytes());
            }
        }
        if let Some(elements) = elements {
            elements.write_floats(own, ty.size());
            transform.apply(name, own);
        }
    }
    Array::from_bytes(ty, count.into(), bytes)
}

pub fn read(file: &[u8], options: &LoadOptions, side_files: SideFiles<'_>, doubts: &mut Doubts) -> Result<Mesh> {
    let document = Document::read(file, side_files)?;
    let (placed, mut meshes) = (place_meshes(&document)?, BTreeMap::new());
    for Placed { mesh, .. } in &placed {
        meshes.insert(*mesh, &item(&document.json.meshes, *mesh, "mesh")?.primitives);
    }
    let modes = || meshes.values().copied().flatten().map(|primitive| primitive.mode);
    let is_points = modes().any(|mode| mode == Checked::Valid(Mode::Points))
        && !modes().any(|mode| matches!(mode, Checked::Valid(mode) if has_area(mode)));
    let is_wanted = |mode| if is_points { mode == Mode::Points } else { has_area(mode) };
    if modes().any(|mode| matches!(mode, Checked::Valid(mode) if !is_wanted(mode))) {
        doubts.push(format!("its lines{} are left out", if is_points { "" } else { " and loose points" }));
    }
    let mut pieces = BTreeMap::new();
    for (&index, primitives) in &meshes {
        let all = Piece::all(&document, primitives, is_wanted);
        pieces.insert(index, all.map_err(|error| error.within(format_args!("mesh {index}")))?);
    }
    let mut lanes = BTreeMap::from([("positions", 3)]);
    for (name, elements) in pieces.values().flatten().flat_map(|piece| &piece.attributes) {
        let most = lanes.entry(name).or_default();
        *most = if is_color(name) { 4 } else { elements.lanes.max(*most) };
    }

    // A piece counts as at least one, so that copies of nothing are bounded too.
    let total = |each: fn(&Piece<'_>) -> usize| {
        let sums: BTreeMap<_, usize> = pieces.iter().map(|(index, all)| (index, all.iter().map(each).sum())).collect();
        placed
            .iter()
            .map(|placed| sums[&placed.mesh].saturating_mul(placed.transforms.len()))
            .fold(0, usize::saturating_add)
    };
    let (vertices, triangles, steps) =
        (total(|piece| piece.count), total(|piece| piece.most_triangles()), total(|piece| piece.primitives.len()));
    if vertices.max(steps).saturating_mul(lanes.len()).saturating_add(triangles).saturating_mul(16) > MOST_BYTES {
        let message = format!("its scene comes to {vertices} vertices and {triangles} triangles");
        return Err(Error::invalid(format!("{message}, which would take more than {} GiB", MOST_BYTES >> 30)));
    }
    options.admit(&Type::vector(Scalar::Float, 4), vertices.max(triangles).into())?;

    let pieces = &pieces;
    let copies = || {
        placed.iter().flat_map(move |placed| {
            let all = &pieces[&placed.mesh];
            placed.transforms.iter().flat_map(move |transform| all.iter().map(move |piece| (placed, transform, piece)))
        })
    };
    let is_partial = |name: &str| pieces.values().flatten().any(|piece| !piece.attributes.contains_key(name));
    let mut mesh = Mesh::default();
    for (&name, &lanes) in lanes.iter().filter(|(name, _)| **name != "tangents" || !is_partial(name)) {
        mesh.vertices.insert(name.into(), join(copies(), name, lanes, vertices)?);
    }
    if !is_points {
        add_triangles(&mut mesh, copies(), triangles)?;
    }
    if lanes.contains_key("uvs") && is_partial("uvs") {
        doubts.push("some of its parts have no UVs, and get zeros".into());
    }
    if lanes.contains_key("normals") && is_partial("normals") {
        shading::fill_normals(&mut mesh)?;
    }
    Ok(mesh)
}

/// There are up to `most` of them.
fn add_triangles<'a>(mesh: &mut Mesh, copies: impl Iterator<Item = Copy<'a>>, most: usize) -> Result<()> {
    let size = size_of::<Triangle>();
    let (mut bytes, mut parts, mut names, mut first) = (zeroed(most * size)?, Vec::new(), Parts::default(), 0);
    bytes.clear();
    for (placed, transform, piece) in copies {
        let added = piece.add_triangles(first, transform.is_mirror(), &mut bytes);
        added.map_err(|error| error.within(format_args!("mesh {}", placed.mesh)))?;
        parts.resize(bytes.len() / size, names.number(&placed.name));
        first += piece.count as u32;
    }
    mesh.set_triangles(&[], &parts, names)?;
    mesh.triangles = Some(Array::from_bytes(Type::vector(Scalar::UInt, 3), parts.len().into(), bytes)?);
    Ok(())
}
