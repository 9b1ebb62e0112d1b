//! An array on its way in from a file. Where the format allows, it is read a piece at a time, so that each piece can
//! go to the device while the next is decoded, and the whole is never in the host's memory.

use super::{Meaning, bands, convert::convert_from};
use crate::{
    data::{Array, Region, Shape, Type, zeroed},
    error::Result,
};

pub struct Incoming<'a> {
    ty: Type,
    shape: Shape,
    source: Source<'a>,
}

enum Source<'a> {
    Whole(Array),
    /// Gives the elements of each of the bands of a shape, which are asked for in order.
    Pieces(Shape, Box<dyn FnMut(Region) -> Result<Array> + 'a>),
}

impl From<Array> for Incoming<'_> {
    fn from(array: Array) -> Self {
        Self { ty: array.ty().clone(), shape: array.shape(), source: Source::Whole(array) }
    }
}

impl<'a> Incoming<'a> {
    /// `fill` is given room for the next elements. Unless the shape is 1D, they are whole rows.
    pub(super) fn in_pieces(ty: Type, shape: Shape, mut fill: impl FnMut(&mut [u8]) -> Result<()> + 'a) -> Self {
        let element = ty.clone();
        let next = move |band: Region| {
            let mut bytes = zeroed(band.count() * element.size())?;
            fill(&mut bytes)?;
            Array::from_bytes(element.clone(), band.count().into(), bytes)
        };
        Self { ty, shape, source: Source::Pieces(shape, Box::new(next)) }
    }

    pub fn ty(&self) -> &Type {
        &self.ty
    }

    pub fn shape(&self) -> Shape {
        self.shape
    }

    /// As [`convert`](super::convert).
    pub(super) fn converted(self, meaning: Meaning, wanted: Option<Type>, srgb: bool) -> Result<Self> {
        let change = move |array, first| convert_from(first, array, meaning, wanted.as_ref(), srgb);
        match self.source {
            Source::Whole(array) => change(array, 0).map(Self::from),
            Source::Pieces(stored, mut next) => {
                // Converting nothing gives the new type, or says why there is none.
                let ty = change(Array::from_bytes(self.ty, 0.into(), Vec::new())?, 0)?.ty().clone();
                let next = move |band: Region| change(next(band)?, band.start());
                Ok(Self { ty, shape: self.shape, source: Source::Pieces(stored, Box::new(next)) })
            }
        }
    }

    pub(super) fn reshaped(self, shape: Shape) -> Result<Self> {
        Ok(Self { shape: shape.holding(self.shape.count())?, ..self })
    }

    /// Gives `take` each piece, with the flat index of its first element.
    pub fn each_piece(self, mut take: impl FnMut(usize, Array) -> Result<()>) -> Result<()> {
        match self.source {
            Source::Whole(array) => take(0, array),
            Source::Pieces(stored, mut next) => {
                bands(&self.ty, stored).try_for_each(|band| take(band.start(), next(band)?))
            }
        }
    }

    pub fn into_array(self) -> Result<Array> {
        if let Source::Whole(array) = self.source {
            return array.reshaped(self.shape);
        }
        let (ty, shape) = (self.ty.clone(), self.shape);
        let mut bytes = zeroed(shape.bytes(ty.size())?)?;
        self.each_piece(|first, piece| {
            bytes[first * ty.size()..][..piece.bytes().len()].copy_from_slice(piece.bytes());
            Ok(())
        })?;
        Array::from_bytes(ty, shape, bytes)
    }
}
