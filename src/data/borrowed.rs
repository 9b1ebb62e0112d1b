//! Elements that stay in a tool's own memory until the script's thread needs them.

use std::{fmt, marker::PhantomData, panic::AssertUnwindSafe, sync::Arc};

use serde::{Deserialize, Serialize};

use super::{Array, Backing, Bytes, Element, Shape, Strides, Type};
use crate::error::Result;

/// Elements in your memory, as an input that costs your thread no copy.
///
/// The owner is dropped, on any thread, with the last clone of this. A host keeps its clone until the input has been
/// replaced, and at the longest until it is dropped itself.
#[derive(Clone, Serialize, Deserialize)]
pub struct BorrowedArray {
    ty: Type,
    shape: Shape,
    strides: Strides,
    bytes: Bytes,
}

/// The memory is only read, so a panic cannot leave it half changed.
struct Owner<O, T>(AssertUnwindSafe<O>, PhantomData<fn() -> T>);

impl<T: Element, O: AsRef<[T]> + Send + Sync + 'static> Backing for Owner<O, T> {
    fn bytes(&self) -> &[u8] {
        bytemuck::cast_slice(self.0.0.as_ref())
    }
}

impl BorrowedArray {
    /// Elements of type `ty` in what `owner` holds, such as an `Arc<[f32]>`. That is read as bytes whatever `T` is.
    pub fn new<T: Element>(
        owner: impl AsRef<[T]> + Send + Sync + 'static,
        ty: Type,
        shape: Shape,
        strides: Strides,
    ) -> Result<Self> {
        Self::over(ty, shape, strides, Bytes::Foreign(Arc::new(Owner(AssertUnwindSafe(owner), PhantomData))))
    }

    pub(crate) fn over(ty: Type, shape: Shape, strides: Strides, bytes: Bytes) -> Result<Self> {
        strides.place(&ty, shape, bytes.len())?;
        Ok(Self { ty, shape, strides, bytes })
    }

    /// The arguments of `over`.
    pub(crate) fn parts(&self) -> (&Type, Shape, Strides, &Bytes) {
        (&self.ty, self.shape, self.strides, &self.bytes)
    }

    /// A copy in the device's layout.
    pub(crate) fn gather(&self) -> Result<Array> {
        Array::gather::<u8>(&self.bytes, self.ty.clone(), self.shape, self.strides)
    }
}

impl fmt::Debug for BorrowedArray {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "BorrowedArray({}, {}, {:?})", self.ty, self.shape, self.strides)
    }
}
