//! NumPy's `.npy`. A shape of `{w, h, d}` with lanes is `(d, h, w, lanes)` there.

mod dtype;
mod header;

use std::{
    borrow::Cow,
    io::{Read, Seek, Write},
};

use dtype::{Item, describe, tuple};
pub use header::MAGIC;
use header::{Header, Literal};

use super::{
    LoadOptions,
    convert::{pack, spread},
    io_error,
};
use crate::{
    data::{Array, Shape, Type, zeroed},
    error::{Error, Result},
};

/// Elements are packed this many at a time, so that writing takes no second copy of them.
const RUN: usize = 1 << 16;

pub fn read(mut reader: impl Read + Seek, size: u64, options: &LoadOptions) -> Result<Array> {
    let header = Header::parse(&header::text(&mut reader)?)?;
    let Item { ty, swaps } = Item::new(&header.dtype)?;
    let (axes, item) = (&header.axes, ty.size());
    let needed = axes.iter().fold(item, |bytes, &axis| bytes.saturating_mul(axis));
    let left = size - reader.stream_position().map_err(io_error)?.min(size);
    if needed as u64 > left {
        let axes = tuple(axes);
        return Err(Error::invalid(format!(
            "its header promises {axes} items of {item} bytes, but {left} bytes follow"
        )));
    }
    let (ty, shape) = arrangement(&header, ty, options.ty.as_ref())?;
    let mut bytes = options.room_for(&ty, shape)?;
    if header.is_fortran && needed > 0 {
        let mut stored = zeroed(needed)?;
        reader.read_exact(&mut stored).map_err(io_error)?;
        from_fortran_order(&stored, axes, item, &mut bytes);
    } else {
        reader.read_exact(&mut bytes[..needed]).map_err(io_error)?;
    }
    if !swaps.is_empty() {
        for element in bytes[..needed].chunks_exact_mut(item) {
            swaps.iter().for_each(|range| element[range.clone()].reverse());
        }
    }
    spread(&ty, &mut bytes);
    Array::from_bytes(ty, shape, bytes)
}

/// The elements that the file's items make up, and their shape.
/// `wanted` settles whether the last axis is lanes. Without it, it is when it is the fourth, or the third and 2 to 4 long.
fn arrangement(header: &Header, item: Type, wanted: Option<&Type>) -> Result<(Type, Shape)> {
    let (all, last) = (&header.axes[..], header.axes.last().copied().unwrap_or(1));
    // A dtype does not tell every type from the others, but a file that was written from `wanted` holds that.
    let as_written = wanted.filter(|wanted| wanted.scalar().is_none()).and_then(|wanted| {
        let (dtype, inner) = describe(wanted);
        Some((
            wanted.clone(),
            all.strip_suffix(&inner[..]).filter(|_| Literal::parse(&dtype).as_ref() == Some(&header.dtype))?,
        ))
    });
    let has_lanes = match wanted.map(Type::lanes) {
        Some(lanes) => (lanes > 1 || all.len() == 4) && last == lanes,
        None => all.len() == 4 || (all.len() == 3 && (2..=4).contains(&last)),
    };
    let lanes = u8::try_from(last).ok().filter(|lanes| has_lanes && Type::LANES.contains(lanes));
    let vectors = item.scalar().zip(lanes).map(|(scalar, lanes)| (Type::vector(scalar, lanes), &all[..all.len() - 1]));
    let (ty, axes) = as_written.or(vectors).unwrap_or((item, all));
    if axes.len() > 3 {
        return Err(Error::invalid(format!("its shape {} has more than 3 axes and lanes", tuple(all))));
    }
    let extents: Vec<_> = axes.iter().rev().copied().collect();
    Ok((ty, if extents.is_empty() { 1.into() } else { Shape::new(&extents)? }))
}

fn from_fortran_order(stored: &[u8], axes: &[usize], item: usize, out: &mut [u8]) {
    for (mut index, element) in stored.chunks_exact(item).enumerate() {
        let place = axes.iter().fold(0, |place, &axis| {
            let coordinate = index % axis;
            index /= axis;
            place * axis + coordinate
        });
        out[place * item..][..item].copy_from_slice(element);
    }
}

pub fn write(out: &mut impl Write, array: &Array) -> Result<()> {
    let (ty, (dtype, lanes)) = (array.ty(), describe(array.ty()));
    let axes: Vec<_> = array.shape().extents().iter().rev().copied().chain(lanes).collect();
    out.write_all(&header::spell(&dtype, &tuple(&axes))).map_err(io_error)?;
    array.bytes().chunks(RUN * ty.size().max(1)).try_for_each(|run| out.write_all(&pack(ty, run))).map_err(io_error)
}

/// The elements in a file that `write` made of an array with the type and shape of `like`.
pub fn data<'a>(mut file: &'a [u8], like: &Array) -> Option<Cow<'a, [u8]>> {
    header::text(&mut file).ok()?;
    let size = like.bytes().len();
    if like.ty().lanes() != 3 {
        return (file.len() == size).then_some(file.into());
    }
    let mut bytes = zeroed(size).ok().filter(|_| file.len() == size / 4 * 3)?;
    bytes[..file.len()].copy_from_slice(file);
    spread(like.ty(), &mut bytes);
    Some(bytes.into())
}
