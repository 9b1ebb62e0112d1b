//! Files with no header: plain bytes, and the heightmaps of terrain tools, which are square unless a shape is given.

use std::io::{Read, Write};

use super::{
    LoadOptions, Meaning, SaveOptions,
    develop::{depth, rows},
    io_error,
};
use crate::{
    data::{Array, Scalar, Shape, Type},
    error::{Error, Result},
};

/// What a height can be.
const HEIGHTS: [Scalar; 3] = [Scalar::UShort, Scalar::UChar, Scalar::Float];

/// The shape of a file of these heights, if it can be one.
fn grid(size: usize, height: Scalar, options: &LoadOptions) -> Option<Shape> {
    let side = (size / height.size()).isqrt();
    options
        .shape
        .or(Shape::new(&[side, side]).ok())
        .filter(|shape| shape.bytes(height.size()).ok() == Some(size) && size > 0)
}

pub fn read(mut reader: impl Read, size: u64, kind: &str, options: &LoadOptions) -> Result<(Array, Meaning)> {
    let size = usize::try_from(size).unwrap_or(usize::MAX);
    let (ty, shape, meaning) = match kind {
        "bin" => flat(size, options.ty.clone().unwrap_or(Scalar::UChar.into()))?,
        "raw" => unlabelled(size, options)?,
        _ => {
            let height = if kind == "r16" { Scalar::UShort } else { Scalar::Float };
            let (ty, count, _) = flat(size, height.into())?;
            let shape = grid(size, height, options).ok_or_else(|| match options.shape {
                Some(shape) => Error::invalid(format!("it has {count} heights, not {shape}")),
                None => Error::invalid(format!("its {count} heights are not a square; give shape = {{width, height}}")),
            })?;
            (ty, shape, Meaning::Pixels)
        }
    };
    let mut bytes = options.room_for(&ty, shape)?;
    reader.read_exact(&mut bytes).map_err(io_error)?;
    if options.big_endian != cfg!(target_endian = "big") {
        let leaves = ty.leaves();
        for element in bytes.chunks_exact_mut(ty.size()) {
            leaves.iter().for_each(|&(at, scalar)| element[at..][..scalar.size()].reverse());
        }
    }
    Ok((Array::from_bytes(ty, shape, bytes)?, meaning))
}

fn flat(size: usize, ty: Type) -> Result<(Type, Shape, Meaning)> {
    if !size.is_multiple_of(ty.size()) || ty.size() == 0 {
        return Err(Error::invalid(format!("its {size} bytes are not a whole number of {ty}")));
    }
    Ok((ty.clone(), (size / ty.size()).into(), Meaning::Numbers))
}

/// A `.raw` file is a heightmap of any depth, or else elements of the type that is asked for. Only its size tells.
fn unlabelled(size: usize, options: &LoadOptions) -> Result<(Type, Shape, Meaning)> {
    let maps: Vec<_> =
        HEIGHTS.into_iter().filter_map(|height| Some((Type::from(height), grid(size, height, options)?))).collect();
    let advice = "give type and shape, or name it .r16, .r32 or .bin";
    let ambiguous = |readings: &[(Type, Shape)]| {
        let readings: Vec<_> = readings.iter().map(|(ty, shape)| format!("{shape} of {ty}")).collect();
        Error::invalid(format!("its {size} bytes could be {}; {advice}", readings.join(" or ")))
    };
    let Some(wanted) = &options.ty else {
        return match &maps[..] {
            [(ty, shape)] => Ok((ty.clone(), *shape, Meaning::Pixels)),
            [] => Err(Error::invalid(format!("its {size} bytes are not a square of heights; {advice}"))),
            _ => Err(ambiguous(&maps)),
        };
    };
    if let Some((ty, shape)) = maps.iter().find(|(ty, _)| ty == wanted) {
        return Ok((ty.clone(), *shape, Meaning::Numbers));
    }
    let as_they_are = flat(size, wanted.clone());
    let fitting =
        as_they_are.as_ref().ok().filter(|flat| options.shape.is_none_or(|shape| shape.count() == flat.1.count()));
    // Only to floats: that is how a script asks for heights, whatever their depth.
    match (maps.first().filter(|_| wanted.is_scalar() && wanted.scalar().is_some_and(Scalar::is_float)), fitting) {
        (Some((ty, shape)), None) => Ok((ty.clone(), *shape, Meaning::Pixels)),
        (Some(map), Some((ty, count, _))) if options.shape.is_none() => {
            Err(ambiguous(&[map.clone(), (ty.clone(), *count)]))
        }
        _ => as_they_are,
    }
}

pub fn write_heights(out: &mut impl Write, array: &Array, kind: &str, options: SaveOptions) -> Result<()> {
    let depths = match kind {
        "r16" => &[Scalar::UShort][..],
        "r32" => &[Scalar::Float],
        _ => &HEIGHTS,
    };
    let row = rows(array, depth(kind, options, depths)?, 1, options)?;
    let paint = |strip: std::ops::Range<usize>| strip.map(&row).collect::<Vec<_>>().concat();
    crate::parallel::in_order(super::develop::strips(array), paint, |bytes| out.write_all(&bytes).map_err(io_error))
}
