//! Where a glTF file's scene puts each of its meshes.

use gltf_json::{Index, Node};
use serde_json::Value as Json;

use super::document::{Document, item};
use crate::{
    error::{Error, Result},
    formats::mesh::{
        model::Vector,
        polygons::{Point, cross, dot, point, unit},
    },
};

/// Each instance is a copy, and a file that asks for more than this many is refused before they are listed.
const MOST_INSTANCES: usize = 1 << 22;

/// Where the three axes go, and where the origin does.
#[derive(Clone, Copy, PartialEq)]
pub struct Transform([Point; 4]);

pub struct Placed {
    pub mesh: usize,
    pub name: String,
    pub transforms: Vec<Transform>,
}

fn combine(axes: &[Point], weights: Point) -> Point {
    [0, 1, 2].map(|lane| dot([axes[0][lane], axes[1][lane], axes[2][lane]], weights))
}

impl Transform {
    pub const NONE: Self = Self([[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0], [0.0; 3]]);

    /// Scales, then turns by a quaternion, then moves. Each may be missing.
    fn of_parts(shift: Option<Point>, rotation: Option<Vector>, scale: Option<Point>) -> Self {
        let (rotation, scale) = (rotation.unwrap_or([0.0, 0.0, 0.0, 1.0]), scale.unwrap_or([1.0; 3]));
        let (about, w) = (point(rotation), f64::from(rotation[3]));
        let gain = 2.0 / (dot(about, about) + w * w).max(f64::MIN_POSITIVE);
        let [x, y, z] = [0, 1, 2].map(|index| {
            let axis = Self::NONE.0[index];
            let (once, twice) = (cross(about, axis), cross(about, cross(about, axis)));
            [0, 1, 2].map(|lane| (axis[lane] + gain * (w * once[lane] + twice[lane])) * scale[index])
        });
        Self([x, y, z, shift.unwrap_or_default()])
    }

    fn of_node(node: &Node) -> Self {
        let wide = |vector: [f32; 3]| vector.map(f64::from);
        match node.matrix {
            Some(matrix) => Self([0, 4, 8, 12].map(|at| wide([matrix[at], matrix[at + 1], matrix[at + 2]]))),
            None => Self::of_parts(node.translation.map(wide), node.rotation.map(|turn| turn.0), node.scale.map(wide)),
        }
    }

    fn after(&self, Self([x, y, z, origin]): Self) -> Self {
        Self([combine(&self.0, x), combine(&self.0, y), combine(&self.0, z), self.place(origin)])
    }

    fn place(&self, at: Point) -> Point {
        let turned = combine(&self.0, at);
        [0, 1, 2].map(|lane| turned[lane] + self.0[3][lane])
    }

    pub fn is_mirror(&self) -> bool {
        dot(self.0[0], cross(self.0[1], self.0[2])) < 0.0
    }

    /// Moves the elements of an attribute, if it is one of those that a transform changes.
    pub fn apply(&self, name: &str, bytes: &mut [u8]) {
        let ([x, y, z, _], side) = (self.0, if self.is_mirror() { -1.0 } else { 1.0 });
        let for_normals = [cross(y, z), cross(z, x), cross(x, y)].map(|axis| axis.map(|lane| lane * f64::from(side)));
        let change: &dyn Fn(Vector) -> Vector = match name {
            _ if *self == Self::NONE => return,
            "positions" => &|position| {
                let [x, y, z] = self.place(point(position)).map(|lane| lane as f32);
                [x, y, z, 0.0]
            },
            "normals" => &|normal| unit(combine(&for_normals, point(normal))).unwrap_or_default(),
            "tangents" => &|tangent| {
                let [x, y, z, _] = unit(combine(&self.0, point(tangent))).unwrap_or_default();
                [x, y, z, tangent[3] * side]
            },
            _ => return,
        };
        for element in bytes.as_chunks_mut::<16>().0 {
            *element = bytemuck::cast(change(bytemuck::cast(*element)));
        }
    }
}

/// The copies that `EXT_mesh_gpu_instancing` makes of a node's mesh; without that, one.
fn instances(document: &Document<'_>, node: &Node, room: usize) -> Result<Vec<Transform>> {
    let extension = node.extensions.as_ref().and_then(|all| all.others.get("EXT_mesh_gpu_instancing"));
    let Some(attributes) = extension.map(|extension| &extension["attributes"]) else {
        return Ok(vec![Transform::NONE]);
    };
    let read = |name: &str| {
        let Some(index) = attributes.get(name).and_then(Json::as_u64) else { return Ok(Vec::new()) };
        match document.elements(Index::new(index.try_into().unwrap_or(u32::MAX)))? {
            elements if elements.count > room => {
                Err(Error::invalid(format!("a file may have up to {MOST_INSTANCES} instances")))
            }
            elements if elements.lanes > 4 => {
                Err(Error::invalid(format!("the {name} of its instances is not a vector")))
            }
            elements => Ok(elements.vectors()),
        }
    };
    let (shifts, rotations, scales) = (read("TRANSLATION")?, read("ROTATION")?, read("SCALE")?);
    let instance = |index| {
        let [shift, rotation, scale] = [&shifts, &rotations, &scales].map(|all: &Vec<Vector>| all.get(index).copied());
        Transform::of_parts(shift.map(point), rotation, scale.map(point))
    };
    Ok((0..shifts.len().max(rotations.len()).max(scales.len())).map(instance).collect())
}

/// The meshes of the scene that the file opens on. Without scenes it is all the nodes, and without nodes all the meshes.
pub fn place_meshes(document: &Document<'_>) -> Result<Vec<Placed>> {
    let json = &document.json;
    let name_of = |mesh: usize| json.meshes.get(mesh).and_then(|mesh| mesh.name.clone()).unwrap_or_default();
    if json.nodes.is_empty() {
        let as_it_stands = |mesh| Placed { mesh, name: name_of(mesh), transforms: vec![Transform::NONE] };
        return Ok((0..json.meshes.len()).map(as_it_stands).collect());
    }
    let roots: Vec<_> = if json.scenes.is_empty() {
        let children: std::collections::HashSet<_> =
            json.nodes.iter().flat_map(|node| node.children.iter().flatten()).map(Index::value).collect();
        (0..json.nodes.len()).filter(|index| !children.contains(index)).collect()
    } else {
        item(&json.scenes, json.scene.unwrap_or(0), "scene")?.nodes.iter().map(Index::value).collect()
    };
    let mut waiting: Vec<_> = roots.into_iter().rev().map(|root| (root, Transform::NONE)).collect();
    let (mut is_seen, mut placed, mut room) = (vec![false; json.nodes.len()], Vec::new(), MOST_INSTANCES);
    while let Some((index, outer)) = waiting.pop() {
        let node = item(&json.nodes, index, "node")?;
        if std::mem::replace(&mut is_seen[index], true) {
            return Err(Error::invalid(format!("node {index} is inside itself, or inside two others")));
        }
        let whole = outer.after(Transform::of_node(node));
        waiting.extend(node.children.iter().flatten().rev().map(|child| (child.value(), whole)));
        let Some(mesh) = node.mesh.map(|mesh| mesh.value()) else { continue };
        // A skinned mesh is stored in its bind pose, and glTF has its node's transform ignored.
        let whole = if node.skin.is_some() { Transform::NONE } else { whole };
        let own = instances(document, node, room).map_err(|error| error.within(format_args!("node {index}")))?;
        room = room.saturating_sub(own.len());
        let transforms = own.into_iter().map(|instance| whole.after(instance)).collect();
        placed.push(Placed { mesh, name: node.name.clone().unwrap_or_else(|| name_of(mesh)), transforms });
    }
    Ok(placed)
}
