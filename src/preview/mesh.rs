//! A record that a page shows as one mesh, and not as its members.

use clhost::{Output, OutputData, Scalar};
use serde::Serialize;

/// What a member has one element for.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Vertex,
    /// The indices of the triangles.
    Corners,
    Triangle,
    PartNames,
}

/// The length of a member that is a row of 3-vectors of one of these scalars.
fn count(record: &Output, path: &str, scalars: &[Scalar]) -> Option<usize> {
    let member = record.member(path)?;
    let (ty, shape) = member.layout()?;
    (ty.lanes() == 3 && scalars.contains(&ty.scalar()?) && shape.extents().len() == 1).then_some(shape.count())
}

/// The members that are a part of the mesh, with their paths. `None` unless this is one.
pub fn members(record: &Output) -> Option<Vec<(&str, Role, Output)>> {
    let OutputData::Record(members) = &record.data else { return None };
    let vertices = count(record, "positions", &[Scalar::Float])?;
    let triangles = count(record, "triangles", &[Scalar::UInt, Scalar::Int]);
    let with_role = |path: &str| {
        let member = record.member(path)?;
        let role = match (path, member.layout().map(|(_, shape)| shape.count())) {
            ("triangles", _) => triangles.map(|_| Role::Corners)?,
            ("part_names", None) => Role::PartNames,
            (_, count @ Some(_)) if path.starts_with("faces/") && count == triangles => Role::Triangle,
            (_, count) if !path.contains('/') && count == Some(vertices) => Role::Vertex,
            _ => return None,
        };
        Some((role, member))
    };
    Some(members.keys().filter_map(|path| with_role(path).map(|(role, member)| (&**path, role, member))).collect())
}

pub fn is_mesh(output: &Output) -> bool {
    count(output, "positions", &[Scalar::Float]).is_some()
}
