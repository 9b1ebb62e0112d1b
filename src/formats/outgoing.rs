//! An array on its way out to a file. It is given a piece at a time, so that one piece can be encoded while the next
//! comes from the device, and the whole is never in the host's memory.

use std::borrow::Cow;

use crate::{
    data::{Array, Region, Shape, Type, zeroed},
    error::Result,
    parallel,
};

const PIECE: usize = 16 << 20;

/// The pieces of an array. Every source cuts it the same way, so that each gives the same file.
pub fn bands(ty: &Type, shape: Shape) -> impl Iterator<Item = Region> + use<> {
    shape.bands(PIECE / ty.size().max(1))
}

pub trait Outgoing {
    fn ty(&self) -> &Type;

    fn shape(&self) -> Shape;

    /// Gives `take` the bytes of each of its [`bands`]. It can be called again.
    fn each_piece(&self, take: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()>;

    fn whole(&self) -> Result<Cow<'_, Array>> {
        let (mut bytes, mut filled) = (zeroed(self.shape().bytes(self.ty().size())?)?, 0);
        self.each_piece(&mut |piece| {
            parallel::copy(piece, &mut bytes[filled..][..piece.len()]);
            filled += piece.len();
            Ok(())
        })?;
        Array::from_bytes(self.ty().clone(), self.shape(), bytes).map(Cow::Owned)
    }
}

impl Outgoing for Array {
    fn ty(&self) -> &Type {
        self.ty()
    }

    fn shape(&self) -> Shape {
        self.shape()
    }

    fn each_piece(&self, take: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()> {
        let size = self.ty().size();
        bands(self.ty(), self.shape())
            .try_for_each(|band| take(&self.bytes()[band.start() * size..][..band.count() * size]))
    }

    fn whole(&self) -> Result<Cow<'_, Array>> {
        Ok(Cow::Borrowed(self))
    }
}
