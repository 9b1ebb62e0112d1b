//! Which records are meshes, by the names, types and lengths of their members.

use crate::{
    data::{Scalar, Type},
    error::{Error, Result, counted},
    formats::Form,
};

/// The members whose meaning is fixed, with the scalar and lanes that a script gets them in.
pub(super) const USUAL: [(&str, Scalar, u8); 6] = [
    ("positions", Scalar::Float, 3),
    ("triangles", Scalar::UInt, 3),
    ("normals", Scalar::Float, 3),
    ("uvs", Scalar::Float, 2),
    ("tangents", Scalar::Float, 4),
    ("colors", Scalar::Float, 4),
];

type Members<'a> = [(&'a str, Form<'a>)];

fn array<'a>(members: &Members<'a>, name: &str) -> Option<(&'a Type, usize)> {
    members.iter().find_map(|(known, form)| match *form {
        Form::Array(ty, shape) if *known == name => Some((ty, shape.count())),
        _ => None,
    })
}

/// Says why a record cannot be a mesh.
pub fn check_members(members: &Members<'_>) -> Result<()> {
    let Some((_, vertices)) = array(members, "positions") else {
        let names: Vec<_> = members.iter().map(|(name, _)| *name).take(20).collect();
        return Err(Error::invalid(format!("a mesh has a buffer of positions, and this has {}", names.join(", "))));
    };
    let triangles = array(members, "triangles").map_or(0, |(_, count)| count);
    for (name, form) in members {
        let usual =
            USUAL.iter().find(|(usual, ..)| usual == name).map(|&(_, scalar, lanes)| Type::vector(scalar, lanes));
        let Form::Array(ty, shape) = form else {
            usual.map_or(Ok(()), |ty| {
                Err(Error::invalid(format!("a mesh's {name} are a buffer of {ty}, not plain data")))
            })?;
            continue;
        };
        if let Some(usual) = usual.as_ref().filter(|usual| ty.lanes() != usual.lanes())
            && (*name, ty.lanes()) != ("colors", 3)
        {
            return Err(Error::invalid(format!("a mesh's {name} are {usual}, not {ty}")));
        }
        let (has, needed) = match name.starts_with("faces/") {
            true => (counted(triangles, "triangle"), triangles),
            false if usual.is_some() && *name != "triangles" => (counted(vertices, "position"), vertices),
            false => continue,
        };
        if shape.count() != needed {
            return Err(Error::invalid(format!("the mesh has {has}, and {} in {name}", shape.count())));
        }
    }
    Ok(())
}

/// Whether a record is taken for a mesh when nobody says so.
pub fn is_mesh(members: &Members<'_>) -> bool {
    let is_row_of_points = |(name, form): &(&str, Form<'_>)| {
        matches!(form, Form::Array(ty, shape)
            if *name == "positions" && **ty == Type::vector(Scalar::Float, 3) && shape.extents().len() == 1)
    };
    members.iter().any(is_row_of_points) && check_members(members).is_ok()
}

/// Whether a GLB file holds every member of a mesh.
pub fn fits_glb(members: &Members<'_>) -> bool {
    let vertices = array(members, "positions").map(|(_, count)| count);
    members.iter().all(|(name, form)| match form {
        _ if ["faces/part", "part_names"].contains(name) || USUAL.iter().any(|(usual, ..)| usual == name) => true,
        Form::Array(ty, shape) => {
            let is_floats = matches!(ty.scalar(), Some(Scalar::Float | Scalar::Half)) && ty.lanes() <= 4;
            is_floats && Some(shape.count()) == vertices && !name.contains('/')
        }
        _ => false,
    })
}
