//! Typed, shaped data in host memory.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Bytes, Scalar, Shape, Type, Value, decode};
use crate::error::{Error, Result, code, sized};

/// Elements of one type in host memory, laid out as on the device.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Array {
    ty: Type,
    shape: Shape,
    bytes: Bytes,
}

mod sealed {
    pub trait Sealed: bytemuck::Pod {}
}

/// A Rust type with the layout of an OpenCL scalar or vector: the primitive numbers, and arrays of 2, 4, 8 or 16.
pub trait Element: sealed::Sealed {
    /// The OpenCL type.
    fn ty() -> Type;
}

macro_rules! elements {
    ($($rust:ty => $scalar:ident),*) => {$(
        elements!($rust, $scalar, 1);
        elements!([$rust; 2], $scalar, 2);
        elements!([$rust; 4], $scalar, 4);
        elements!([$rust; 8], $scalar, 8);
        elements!([$rust; 16], $scalar, 16);
    )*};
    ($rust:ty, $scalar:ident, $lanes:literal) => {
        impl sealed::Sealed for $rust {}
        impl Element for $rust {
            fn ty() -> Type {
                Type::vector(Scalar::$scalar, $lanes)
            }
        }
    };
}
elements!(i8 => Char, u8 => UChar, i16 => Short, u16 => UShort, i32 => Int, u32 => UInt, i64 => Long, u64 => ULong);
elements!(f32 => Float, f64 => Double);

impl Type {
    /// Checks that elements of this type can be seen as `T`s: the same scalar, at a width that divides ours.
    pub(crate) fn check_seen_as<T: Element>(&self) -> Result<()> {
        if self.scalar() == T::ty().scalar() && self.size().is_multiple_of(size_of::<T>()) {
            return Ok(());
        }
        Err(Error::invalid(format!("the elements are {self}, not {}", T::ty())))
    }
}

impl Array {
    /// Copies `elements` into an array with the given extents, x first.
    pub fn new<T: Element>(elements: &[T], extents: &[usize]) -> Result<Self> {
        Self::from_bytes(T::ty(), Shape::new(extents)?, bytemuck::cast_slice(elements).to_vec())
    }

    /// An array over bytes that already have the device's layout.
    pub fn from_bytes(ty: Type, shape: Shape, bytes: Vec<u8>) -> Result<Self> {
        Self::over(ty, shape, Bytes::Own(bytes))
    }

    pub(crate) fn over(ty: Type, shape: Shape, bytes: Bytes) -> Result<Self> {
        let needed = shape.bytes(ty.size())?;
        if needed != bytes.len() {
            return Err(Error::invalid(format!("{shape} of {ty} takes {needed} bytes, not {}", bytes.len())));
        }
        Ok(Self { ty, shape, bytes })
    }

    /// The type of the elements.
    pub fn ty(&self) -> &Type {
        &self.ty
    }

    /// The shape.
    pub fn shape(&self) -> Shape {
        self.shape
    }

    /// The bytes, padding included.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The element at a flat index.
    pub fn get(&self, index: usize) -> Option<Value> {
        (index < self.shape.count()).then(|| decode(&self.ty, &self.bytes[index * self.ty.size()..]))
    }

    /// The elements as `T`s. Vectors can be read as their scalars; 3 lanes take the room of 4.
    pub fn to_vec<T: Element>(&self) -> Result<Vec<T>> {
        self.ty.check_seen_as::<T>()?;
        Ok(bytemuck::pod_collect_to_vec(self.bytes()))
    }

    pub(crate) fn into_bytes(self) -> Vec<u8> {
        self.bytes.into_vec()
    }

    pub(crate) fn storage(&self) -> &Bytes {
        &self.bytes
    }

    pub(crate) fn reshaped(self, shape: Shape) -> Result<Self> {
        Ok(Self { shape: shape.holding(self.shape.count())?, ..self })
    }
}

impl fmt::Debug for Array {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Array({}, {})", self.ty, self.shape)
    }
}

/// Zeroed bytes, or an error where `vec!` would abort the process.
pub fn zeroed(bytes: usize) -> Result<Vec<u8>> {
    bytemuck::allocation::try_zeroed_vec(bytes).map_err(|()| out_of_memory(bytes))
}

/// A copy, or an error where `to_vec` would abort the process.
pub fn copied(bytes: &[u8]) -> Result<Vec<u8>> {
    let mut copy = Vec::new();
    copy.try_reserve_exact(bytes.len()).map_err(|_| out_of_memory(bytes.len()))?;
    copy.extend_from_slice(bytes);
    Ok(copy)
}

fn out_of_memory(bytes: usize) -> Error {
    Error::coded(code::OUT_OF_HOST_MEMORY, format!("cannot allocate {} of host memory", sized(bytes)))
}
