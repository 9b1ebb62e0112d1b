//! NumPy's `.npy`. A shape of `{w, h, d}` with lanes is `(d, h, w, lanes)` there.

mod dtype;
mod header;

use std::{
    borrow::Cow,
    io::{Read, Write},
};

use dtype::{Item, describe, tuple};
pub use header::MAGIC;
use header::{Header, Literal};

use super::{
    Doubts, Incoming, LoadOptions, Meaning, Outgoing,
    convert::{pack, spread},
    io_error,
};
use crate::{
    data::{Array, Shape, Type, zeroed},
    error::{Error, Result},
};

/// Elements are packed this many at a time, so that writing takes no second copy of them.
const RUN: usize = 1 << 16;

/// A file whose header has been read.
pub struct Opened<R> {
    reader: R,
    header: Header,
    /// How many bytes follow the header.
    left: u64,
}

pub fn read<'a>(reader: impl Read + 'a, size: u64, options: &LoadOptions, doubts: &mut Doubts) -> Result<Incoming<'a>> {
    let file = Opened::new(reader, size)?;
    if let (&[height, width, 1], Some(ty), None) = (file.axes(), &options.ty, options.shape)
        && ty.is_scalar()
    {
        doubts.push(format!(
            "its shape ({height}, {width}, 1) is read as a picture of {width} x {height}; \
             shape = {{{width}, {height}}} says so, and shape = {{1, {width}, {height}}} makes it a volume"
        ));
    }
    file.elements(options.ty.as_ref().map(Layout::Of), options)
}

/// An array that a tool has supplied. Unlike a file, it may be a picture with other lanes than the script asks for.
pub fn supplied<'a>(contents: &'a [u8], options: &LoadOptions) -> Result<Incoming<'a>> {
    let file = Opened::new(contents, contents.len() as u64)?;
    let is_pixel_depth =
        matches!(&file.header.dtype, Literal::Text(name) if name.ends_with("u1") || name.ends_with("u2"));
    let is_pixels = options.srgb || options.meaning.map_or(is_pixel_depth, |meaning| meaning == Meaning::Pixels);
    let usual = Some(Layout::Lanes(usual_lanes(file.axes())));
    let layout = match &options.ty {
        _ if is_pixels && matches!(file.axes(), [_, _, 2..=4]) => usual,
        Some(ty) if ty.lanes() > 1 && file.axes().last() != Some(&ty.lanes()) => usual,
        Some(ty) => Some(Layout::Of(ty)),
        None if options.is_member => usual,
        None => None,
    };
    file.elements(layout, options)
}

/// In a record, a last axis of 2 to 4 is lanes, and so is a fourth.
pub fn usual_lanes(axes: &[usize]) -> usize {
    match *axes {
        [_, .., lanes @ 2..=4] | [_, _, _, lanes] => lanes,
        _ => 1,
    }
}

/// What is known of an array's elements, which settles whether the last axis is lanes.
#[derive(Clone, Copy)]
pub enum Layout<'a> {
    /// They are wanted as this type.
    Of(&'a Type),
    /// They were written from vectors of this many lanes, or from scalars.
    Lanes(usize),
}

impl<R: Read> Opened<R> {
    pub fn new(reader: R, size: u64) -> Result<Self> {
        let mut reader = reader.take(size);
        let header = Header::parse(&header::text(&mut reader)?)?;
        Ok(Self { left: reader.limit(), reader: reader.into_inner(), header })
    }

    pub fn axes(&self) -> &[usize] {
        &self.header.axes
    }

    /// The size of the data, if the file has that much.
    fn promised(&self, item: usize) -> Result<usize> {
        let (needed, left) = (self.axes().iter().fold(item, |bytes, &axis| bytes.saturating_mul(axis)), self.left);
        if needed as u64 <= left {
            return Ok(needed);
        }
        let axes = tuple(self.axes());
        Err(Error::invalid(format!("its header promises {axes} items of {item} bytes, but {left} bytes follow")))
    }

    pub fn elements<'a>(mut self, layout: Option<Layout<'_>>, options: &LoadOptions) -> Result<Incoming<'a>>
    where
        R: 'a,
    {
        let Item { ty, swaps } = Item::new(&self.header.dtype)?;
        let (item, needed) = (ty.size(), self.promised(ty.size())?);
        let (ty, shape) = arrangement(&self.header, ty, layout)?;
        options.admit(&ty, shape)?;
        let element = ty.clone();
        let finish = move |bytes: &mut [u8], stored: usize| {
            for item in bytes[..if swaps.is_empty() { 0 } else { stored }].chunks_exact_mut(item.max(1)) {
                swaps.iter().for_each(|range| item[range.clone()].reverse());
            }
            spread(&element, bytes);
        };
        if self.header.is_fortran && needed > 0 {
            let (mut stored, mut bytes) = (zeroed(needed)?, zeroed(shape.bytes(ty.size())?)?);
            self.reader.read_exact(&mut stored).map_err(io_error)?;
            from_fortran_order(&stored, self.axes(), item, &mut bytes);
            finish(&mut bytes, needed);
            return Array::from_bytes(ty, shape, bytes).map(Incoming::from);
        }
        let is_padded = ty.lanes() == 3;
        Ok(Incoming::in_pieces(ty, shape, move |bytes| {
            let stored = if is_padded { bytes.len() / 4 * 3 } else { bytes.len() };
            self.reader.read_exact(&mut bytes[..stored]).map_err(io_error).map(|()| finish(bytes, stored))
        }))
    }

    /// The strings of a file that holds those, in one list.
    #[cfg(feature = "npz")]
    pub fn strings(&mut self) -> Result<Option<Vec<String>>> {
        let Literal::Text(dtype) = &self.header.dtype else { return Ok(None) };
        let Some(length) = dtype.strip_prefix("<U").and_then(|length| length.parse::<usize>().ok()) else {
            return Ok(None);
        };
        let mut bytes = zeroed(self.promised(length.saturating_mul(4))?)?;
        self.reader.read_exact(&mut bytes).map_err(io_error)?;
        let string = |padded: &[u8]| {
            let codes = padded.as_chunks().0.iter().map(|code| u32::from_le_bytes(*code)).take_while(|&code| code != 0);
            codes.map(|code| char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER)).collect()
        };
        Ok(Some(bytes.chunks(length.saturating_mul(4).max(1)).map(string).collect()))
    }
}

/// The elements that the file's items make up, and their shape.
/// With no `layout`, the last axis is lanes when it is the fourth, or the third and 2 to 4 long.
fn arrangement(header: &Header, item: Type, layout: Option<Layout<'_>>) -> Result<(Type, Shape)> {
    let (all, last) = (&header.axes[..], header.axes.last().copied().unwrap_or(1));
    let (wanted, has_lanes) = match layout {
        Some(Layout::Of(ty)) => (Some(ty), last == ty.lanes() && (last > 1 || all.len() > 2)),
        Some(Layout::Lanes(lanes)) => (None, last == lanes && (last > 1 || all.len() > 3)),
        None => (None, all.len() == 4 || (all.len() == 3 && (2..=4).contains(&last))),
    };
    // A dtype does not tell every type from the others, but a file that was written from `wanted` holds that.
    let as_written = wanted.filter(|wanted| wanted.scalar().is_none()).and_then(|wanted| {
        let (dtype, inner) = describe(wanted);
        Some((
            wanted.clone(),
            all.strip_suffix(&inner[..]).filter(|_| Literal::parse(&dtype).as_ref() == Some(&header.dtype))?,
        ))
    });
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

/// The dtype and the axes that an array is written with.
pub fn form(ty: &Type, shape: Shape) -> (String, Vec<usize>) {
    let (dtype, lanes) = describe(ty);
    (dtype, shape.extents().iter().rev().copied().chain(lanes).collect())
}

pub fn write(out: &mut impl Write, array: &dyn Outgoing) -> Result<()> {
    let (ty, (dtype, axes)) = (array.ty(), form(array.ty(), array.shape()));
    out.write_all(&header::spell(&dtype, &tuple(&axes))).map_err(io_error)?;
    array.each_piece(&mut |piece| {
        piece.chunks(RUN * ty.size().max(1)).try_for_each(|run| out.write_all(&pack(ty, run))).map_err(io_error)
    })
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
