//! A mesh in the host's memory.

use std::{
    borrow::Cow,
    collections::{BTreeMap, HashMap},
    hash::Hash,
};

use bytemuck::Pod;

use super::members::{USUAL, check_members};
use crate::{
    data::{Array, Scalar, Shape, Type, Value, zeroed},
    error::{Error, Result},
    formats::{Contents, Form, Meaning, convert},
};

/// The name of a part that a file gives none.
pub const UNNAMED: &str = "default";

/// A `float3` or a `float4`, and a `uint3`. Three lanes take the room of four.
pub type Vector = [f32; 4];
pub type Triangle = [u32; 4];

/// Each array is flat, and the usual ones have their usual types.
#[derive(Default)]
pub struct Mesh {
    /// `positions`, and the others with an element for each of those.
    pub vertices: BTreeMap<String, Array>,
    /// Points have none. Every index is that of a vertex.
    pub triangles: Option<Array>,
    /// With an element for each triangle.
    pub faces: BTreeMap<String, Array>,
    pub part_names: Vec<String>,
    /// The other members of the record that it was made from.
    pub others: BTreeMap<String, Contents<'static>>,
}

pub fn elements<T: Pod>(array: &Array) -> Cow<'_, [T]> {
    bytemuck::try_cast_slice(array.bytes())
        .map_or_else(|_| bytemuck::pod_collect_to_vec(array.bytes()).into(), Cow::from)
}

pub fn array<T: Pod>(scalar: Scalar, lanes: u8, elements: &[T]) -> Result<Array> {
    Array::from_bytes(Type::vector(scalar, lanes), elements.len().into(), bytemuck::cast_slice(elements).to_vec())
}

/// The elements at these indices.
pub fn gather(array: &Array, indices: &[u32]) -> Result<Array> {
    let size = array.ty().size();
    let mut bytes = zeroed(indices.len() * size)?;
    for (element, &index) in bytes.chunks_exact_mut(size).zip(indices) {
        element.copy_from_slice(&array.bytes()[index as usize * size..][..size]);
    }
    Array::from_bytes(array.ty().clone(), indices.len().into(), bytes)
}

fn gather_all(arrays: &BTreeMap<String, Array>, indices: &[u32]) -> Result<BTreeMap<String, Array>> {
    arrays.iter().map(|(name, array)| Ok((name.clone(), gather(array, indices)?))).collect()
}

/// The name for an attribute of a file's own, which must not be taken for one of the usual members.
pub fn own_name(name: &str) -> String {
    let is_taken = USUAL.iter().any(|(usual, ..)| *usual == name) || ["", "faces", "part_names"].contains(&name);
    format!("{}{}", if is_taken { "_" } else { "" }, name.replace('/', "_"))
}

/// Gives a vertex a copy for each further value that its corners have, as where two islands of UVs meet.
pub struct Splitter<V> {
    /// For each vertex, the one that it is a copy of, or itself.
    pub sources: Vec<u32>,
    /// `None` for a vertex of no corner.
    pub values: Vec<Option<V>>,
    copies: HashMap<(u32, V), u32>,
}

impl<V: Copy + Eq + Hash> Splitter<V> {
    pub fn new(vertices: usize) -> Self {
        Self { sources: (0..vertices as u32).collect(), values: vec![None; vertices], copies: HashMap::new() }
    }

    /// The vertex for a corner.
    pub fn vertex(&mut self, original: u32, value: V) -> u32 {
        if *self.values[original as usize].get_or_insert(value) == value {
            return original;
        }
        *self.copies.entry((original, value)).or_insert_with(|| {
            self.sources.push(original);
            self.values.push(Some(value));
            self.sources.len() as u32 - 1
        })
    }
}

/// Numbers the parts of a file as their names come.
#[derive(Default)]
pub struct Parts {
    pub names: Vec<String>,
    numbers: HashMap<String, u32>,
}

impl Parts {
    pub fn number(&mut self, name: &str) -> u32 {
        let name = if name.is_empty() { UNNAMED } else { name };
        *self.numbers.entry(name.into()).or_insert_with(|| {
            self.names.push(name.into());
            self.names.len() as u32 - 1
        })
    }
}

/// One of the usual members in its usual type. Tools also keep vectors as plain lists of numbers, and colours as sRGB bytes.
fn as_usual(name: &str, given: Array, (scalar, lanes): (Scalar, u8)) -> Result<Array> {
    let (usual, count) = (Type::vector(scalar, lanes), given.shape().count());
    let (own, given) = (given.ty().clone(), given.reshaped(count.into())?);
    if name == "colors" && matches!(own.lanes(), 3 | 4) {
        return convert(given, Meaning::Pixels, Some(&usual), own.scalar() == Some(Scalar::UChar));
    }
    if own.lanes() == usual.lanes() {
        return convert(given, Meaning::Numbers, Some(&usual), false);
    }
    if name == "colors" || !own.is_scalar() || !count.is_multiple_of(usual.lanes()) {
        return Ok(given);
    }
    let numbers = convert(given, Meaning::Numbers, Some(&scalar.into()), false)?;
    let (packed, shape) = (usual.lanes() * scalar.size(), Shape::from(count / usual.lanes()));
    let mut bytes = zeroed(shape.bytes(usual.size())?)?;
    for (to, from) in bytes.chunks_exact_mut(usual.size()).zip(numbers.bytes().chunks_exact(packed)) {
        to[..packed].copy_from_slice(from);
    }
    Array::from_bytes(usual, shape, bytes)
}

impl Mesh {
    pub fn of_record(members: BTreeMap<String, Contents<'_>>) -> Result<Self> {
        let (mut arrays, mut values) = (BTreeMap::new(), BTreeMap::new());
        for (name, member) in members {
            match (member, USUAL.iter().find(|(usual, ..)| *usual == name)) {
                (Contents::Array(array), Some(&(_, scalar, lanes))) => {
                    let usual = as_usual(&name, array.into_array()?, (scalar, lanes));
                    arrays.insert(name.clone(), usual.map_err(|error| error.within(format_args!("member '{name}'")))?);
                }
                (Contents::Array(array), None) => _ = arrays.insert(name, array.into_array()?),
                (Contents::Value(value), _) => _ = values.insert(name, value),
                (Contents::Record(_), _) => {}
            }
        }
        let forms = arrays.iter().map(|(name, array)| (name.as_str(), Form::Array(array.ty(), array.shape())));
        check_members(&forms.chain(values.keys().map(|name| (name.as_str(), Form::Value))).collect::<Vec<_>>())?;

        let count = arrays["positions"].shape().count();
        let mut mesh = Self { triangles: arrays.remove("triangles"), ..Self::default() };
        for (name, array) in arrays {
            let length = array.shape().count();
            if let Some(name) = name.strip_prefix("faces/") {
                mesh.faces.insert(name.into(), array.reshaped(length.into())?);
            } else if length == count && !name.contains('/') {
                mesh.vertices.insert(name, array.reshaped(length.into())?);
            } else {
                mesh.others.insert(name, Contents::Array(array.into()));
            }
        }
        if let Some(Value::List(names)) = values.remove("part_names") {
            mesh.part_names = names.iter().map(Value::to_string).collect();
        }
        mesh.others.extend(values.into_iter().map(|(name, value)| (name, Contents::Value(value))));
        mesh.check_indices()
    }

    fn check_indices(mut self) -> Result<Self> {
        let count = self.vertex_count();
        let greatest = |triangle: &Triangle| triangle[0].max(triangle[1]).max(triangle[2]) as usize;
        if let Some((index, vertex)) = self.triangles().iter().map(greatest).enumerate().find(|found| found.1 >= count)
        {
            return Err(Error::invalid(format!(
                "triangle {index} has the vertex {vertex}, and there are {count}, from 0"
            )));
        }
        if let Some(parts) = self.faces.remove("part") {
            let parts = convert(parts, Meaning::Numbers, Some(&Scalar::UInt.into()), false);
            self.faces.insert("part".into(), parts.map_err(|error| error.within("member 'faces/part'"))?);
        }
        Ok(self)
    }

    pub fn into_record(self) -> Contents<'static> {
        let faces = self.faces.into_iter().map(|(name, array)| (format!("faces/{name}"), array));
        let arrays =
            self.vertices.into_iter().chain(self.triangles.map(|array| ("triangles".into(), array))).chain(faces);
        let mut members = self.others;
        members.extend(arrays.map(|(name, array)| (name, Contents::Array(array.into()))));
        if !self.part_names.is_empty() {
            members.insert("part_names".into(), Contents::Value(self.part_names.into()));
        }
        Contents::Record(members)
    }

    /// `parts` has the number of each triangle's.
    pub fn set_triangles(&mut self, triangles: &[Triangle], parts: &[u32], names: Parts) -> Result<()> {
        self.triangles = Some(array(Scalar::UInt, 3, triangles)?);
        self.faces.insert("part".into(), array(Scalar::UInt, 1, parts)?);
        self.part_names = names.names;
        Ok(())
    }

    /// Makes each vertex a copy of the one that `sources` has in its place.
    pub fn copy_vertices(&mut self, sources: &[u32]) -> Result<()> {
        if sources.len() > self.vertex_count() {
            self.vertices = gather_all(&self.vertices, sources)?;
        }
        Ok(())
    }

    pub fn vertex_count(&self) -> usize {
        self.vertices.get("positions").map_or(0, |positions| positions.shape().count())
    }

    /// One of the usual per-vertex arrays, which is empty if the mesh lacks it.
    pub fn attribute<T: Pod>(&self, name: &str) -> Cow<'_, [T]> {
        self.vertices.get(name).map(elements).unwrap_or_default()
    }

    pub fn triangles(&self) -> Cow<'_, [Triangle]> {
        self.triangles.as_ref().map(elements).unwrap_or_default()
    }

    /// The number of each triangle's part, which is empty if the mesh has no parts.
    pub fn parts(&self) -> Cow<'_, [u32]> {
        self.faces.get("part").map(elements).unwrap_or_default()
    }

    pub fn part_name(&self, part: u32) -> Cow<'_, str> {
        self.part_names.get(part as usize).map_or_else(|| format!("part {part}").into(), Cow::from)
    }

    /// Some of its triangles, with only the vertices that they use.
    pub fn select(&self, chosen: &[u32]) -> Result<Self> {
        let all = self.triangles();
        let mut used: Vec<u32> = chosen.iter().flat_map(|&index| &all[index as usize][..3]).copied().collect();
        used.sort_unstable();
        used.dedup();
        let renumber = |&index: &u32| {
            let [a, b, c, _] = all[index as usize].map(|old| used.partition_point(|&vertex| vertex < old) as u32);
            [a, b, c, 0]
        };
        Ok(Self {
            vertices: gather_all(&self.vertices, &used)?,
            triangles: Some(array(Scalar::UInt, 3, &chosen.iter().map(renumber).collect::<Vec<_>>())?),
            faces: gather_all(&self.faces, chosen)?,
            ..Self::default()
        })
    }

    /// An OBJ file's group within an object is named `object/group`, and either half chooses it.
    pub fn only_part(self, wanted: &str) -> Result<Self> {
        let is_exact = self.part_names.iter().any(|name| name == wanted);
        let is_wanted = |name: &str| name == wanted || (!is_exact && name.split('/').any(|half| half == wanted));
        let mut names = Parts::default();
        let numbers: Vec<_> = self.part_names.iter().map(|name| is_wanted(name).then(|| names.number(name))).collect();
        if self.part_names.is_empty() {
            return Err(Error::invalid(format!("it has no parts, so none is called '{wanted}'")));
        } else if names.names.is_empty() {
            return Err(Error::unknown("it", "part", wanted, &self.part_names));
        }
        let renumber = |(index, &part): (u32, &u32)| Some((index, (*numbers.get(part as usize)?)?));
        let (chosen, parts): (Vec<_>, Vec<_>) = (0..).zip(self.parts().iter()).filter_map(renumber).unzip();
        let mut mesh = Self { part_names: names.names, ..self.select(&chosen)? };
        mesh.faces.insert("part".into(), array(Scalar::UInt, 1, &parts)?);
        Ok(Self { others: self.others, ..mesh })
    }
}
