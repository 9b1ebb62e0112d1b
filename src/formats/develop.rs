//! An array as the rows of a picture. They are made one at a time, so that saving takes no second copy of the data.

use std::{borrow::Cow, ops::Range};

use super::{
    SaveOptions,
    convert::{Painter, pack, to_srgb, white},
};
use crate::{
    data::{Array, Scalar, Type},
    error::{Error, Result},
    parallel::SHARE,
};

/// The width and height of an array that can be a picture.
pub fn extents(array: &Array) -> Result<[u32; 2]> {
    let side = |extent: usize| u32::try_from(extent).ok().filter(|&side| side > 0);
    match (array.shape().padded(), array.ty().scalar(), array.ty().lanes()) {
        ([width, height, 1], Some(_), 1..=4) if array.shape().extents().len() > 1 => side(width).zip(side(height)),
        _ => None,
    }
    .map(Into::into)
    .ok_or_else(|| {
        let (shape, ty) = (array.shape(), array.ty());
        Error::invalid(format!("a picture is 2D, not empty, with 1 to 4 lanes; this is {shape} of {ty}"))
            .with_note("buffer:as(type, shape) gives another shape, and .npy holds anything")
    })
}

/// Gives each row by its number from the top, as `scalar`s with `lanes` lanes and no padding, after `range` and `srgb`.
pub fn rows<'a>(
    array: &'a Array,
    scalar: Scalar,
    lanes: usize,
    options: SaveOptions,
) -> Result<impl Fn(usize) -> Cow<'a, [u8]> + Sync> {
    let (own, ty) = (array.ty().scalar().unwrap_or(scalar), Type::vector(scalar, lanes as u8));
    // Integers of other sizes have no usual white: they are stored as they are.
    let top = if own.is_float() || white(own) > 1.0 { white(own) } else { white(scalar) };
    let [low, high] = options.range.unwrap_or([0.0, top]);
    let colour = move |value: f64| {
        let value = (value - low) / (high - low);
        if options.srgb { to_srgb(value) } else { value }
    };
    let changes = *array.ty() != ty || options.range.is_some() || options.srgb;
    let painter = changes.then(|| Painter::new(array, &ty, 1.0 / top, white(scalar), colour)).transpose()?;
    let width = extents(array)?[0] as usize;
    let size = width * array.ty().size();
    Ok(move |y: usize| {
        let row = &array.bytes()[y * size..][..size];
        let Some(painter) = &painter else { return pack(&ty, row) };
        let mut painted = vec![0; width * ty.size()];
        painter.paint(row, &mut painted);
        if lanes == 3 { pack(&ty, &painted).into_owned().into() } else { painted.into() }
    })
}

/// The rows of a picture in runs that are each worth a thread's while.
pub fn strips(array: &Array) -> impl ExactSizeIterator<Item = Range<usize>> {
    let [width, height, _] = array.shape().padded();
    let each = SHARE.div_ceil((width * array.ty().size()).max(1));
    (0..height).step_by(each).map(move |top| top..height.min(top + each))
}

/// The scalar for the depth that was asked for, or the first of those that a format has.
pub fn depth(kind: &str, options: SaveOptions, has: &[Scalar]) -> Result<Scalar> {
    let Some(bits) = options.bits else { return Ok(has[0]) };
    has.iter().copied().find(|scalar| 8 * scalar.size() == bits).ok_or_else(|| {
        let depths: Vec<_> = has.iter().map(|scalar| (8 * scalar.size()).to_string()).collect();
        Error::invalid(format!("{kind} files have {} bits, not {bits}", depths.join(" or ")))
    })
}
