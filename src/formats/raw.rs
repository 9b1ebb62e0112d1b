//! Files with no header: plain bytes, and the heightmaps of terrain tools, which are square unless a shape is given.

use std::io::{Read, Write};

use super::{
    Doubts, Format, Incoming, LoadOptions, Meaning, Outgoing,
    develop::{Developer, each_strip},
    io_error,
};
use crate::{
    data::{Scalar, Shape, Type},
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

pub fn read<'a>(
    mut reader: impl Read + 'a,
    size: u64,
    format: Format,
    options: &LoadOptions,
    doubts: &mut Doubts,
) -> Result<(Incoming<'a>, Meaning)> {
    let size = usize::try_from(size).unwrap_or(usize::MAX);
    let height = match format {
        Format::R16 => Some(Scalar::UShort),
        Format::R32 => Some(Scalar::Float),
        _ => HEIGHTS.into_iter().find(|height| Some(8 * height.size()) == options.hints.bits),
    };
    let (ty, shape, meaning) = match height {
        Some(height) => {
            let (ty, count, _) = flat(size, height.into())?;
            let shape = grid(size, height, options).ok_or_else(|| match options.shape {
                Some(shape) => Error::invalid(format!("it has {count} heights, not {shape}")),
                None => Error::invalid(format!("its {count} heights are not a square; give shape = {{width, height}}")),
            })?;
            (ty, shape, Meaning::Pixels)
        }
        None if format == Format::Bin => flat(size, options.ty.clone().unwrap_or(Scalar::UChar.into()))?,
        None => unlabelled(size, options, doubts)?,
    };
    options.admit(&ty, shape)?;
    let (element_size, is_foreign) = (ty.size(), options.hints.big_endian != cfg!(target_endian = "big"));
    let leaves = is_foreign.then(|| ty.leaves());
    let fill = move |bytes: &mut [u8]| {
        reader.read_exact(bytes).map_err(io_error)?;
        if let Some(leaves) = &leaves {
            for element in bytes.chunks_exact_mut(element_size) {
                leaves.iter().for_each(|&(at, scalar)| element[at..][..scalar.size()].reverse());
            }
        }
        Ok(())
    };
    Ok((Incoming::in_pieces(ty, shape, fill), meaning))
}

fn flat(size: usize, ty: Type) -> Result<(Type, Shape, Meaning)> {
    if !size.is_multiple_of(ty.size()) || ty.size() == 0 {
        return Err(Error::invalid(format!("its {size} bytes are not a whole number of {ty}")));
    }
    Ok((ty.clone(), (size / ty.size()).into(), Meaning::Numbers))
}

/// A `.raw` file is a heightmap of any depth, or else elements of the type that is asked for. Only its size tells.
fn unlabelled(size: usize, options: &LoadOptions, doubts: &mut Doubts) -> Result<(Type, Shape, Meaning)> {
    let maps: Vec<_> =
        HEIGHTS.into_iter().filter_map(|height| Some((Type::from(height), grid(size, height, options)?))).collect();
    let reading = |(ty, shape): &(Type, Shape)| format!("{shape} of {ty} (bits = {})", 8 * ty.size());
    let Some(wanted) = &options.ty else {
        return match &maps[..] {
            [(ty, shape)] => Ok((ty.clone(), *shape, Meaning::Pixels)),
            [] => Err(Error::invalid(format!(
                "its {size} bytes are not a square of heights; give shape = {{width, height}}, or type for other data"
            ))),
            _ => {
                let readings: Vec<_> = maps.iter().map(reading).collect();
                Err(Error::invalid(format!("its {size} bytes could be {}", readings.join(" or "))))
            }
        };
    };
    // Floats are how a script asks for heights, whatever their depth.
    let wants_heights = wanted.is_scalar() && wanted.scalar().is_some_and(Scalar::is_float);
    let mut doubt = |taken: &(Type, Shape), other: String| {
        doubts.push(format!("its {size} bytes are read as {}, and could be {other}", reading(taken)));
    };
    if let Some(map @ (ty, shape)) = maps.iter().find(|(ty, _)| ty == wanted) {
        if let Some(other) = maps.iter().find(|other| wants_heights && *other != map) {
            doubt(map, reading(other));
        }
        return Ok((ty.clone(), *shape, Meaning::Numbers));
    }
    let as_they_are = flat(size, wanted.clone());
    let fitting =
        as_they_are.as_ref().ok().filter(|flat| options.shape.is_none_or(|shape| shape.count() == flat.1.count()));
    match (maps.first().filter(|_| wants_heights), fitting) {
        (Some((ty, shape)), None) => Ok((ty.clone(), *shape, Meaning::Pixels)),
        (Some(map @ (ty, shape)), Some((_, count, _))) if options.shape.is_none() => {
            let other = maps.get(1).map_or_else(|| format!("{count} of {wanted} (give their shape)"), reading);
            doubt(map, other);
            Ok((ty.clone(), *shape, Meaning::Pixels))
        }
        _ => as_they_are,
    }
}

pub fn write_heights(out: &mut impl Write, array: &dyn Outgoing, developer: &Developer) -> Result<()> {
    each_strip(
        array,
        |strip| developer.pixels(strip.bytes).into_owned(),
        |bytes| out.write_all(&bytes).map_err(io_error),
    )
}
