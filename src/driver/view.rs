//! What a native kernel is given.

use std::{fmt, marker::PhantomData};

use crate::{
    data::{Element, Shape, Type, Value},
    error::{Error, Result, code},
};

/// An argument of a [`NativeKernel`](super::NativeKernel).
#[derive(Debug)]
#[non_exhaustive]
pub enum Arg<'a> {
    /// Plain data, copied.
    Value(Value),
    /// A buffer's memory.
    View(View<'a>),
}

/// A buffer's memory, for as long as a native kernel runs.
pub struct View<'a> {
    pub(super) pointer: *mut u8,
    pub(super) ty: Type,
    pub(super) shape: Shape,
    pub(super) writable: bool,
    /// Whether its bytes have been handed out for writing.
    pub(super) written: bool,
    pub(super) memory: PhantomData<&'a mut [u8]>,
}

impl<'a> View<'a> {
    /// A writable view of host memory, for [`NativeKernel::invoke`](super::NativeKernel::invoke).
    pub fn new<T: Element>(elements: &'a mut [T]) -> Self {
        let (pointer, shape) = (elements.as_mut_ptr().cast(), elements.len().into());
        Self { pointer, ty: T::ty(), shape, writable: true, written: false, memory: PhantomData }
    }

    /// A view of bytes that have the device's layout.
    pub(crate) fn over(bytes: &'a mut [u8], ty: Type, shape: Shape, writable: bool) -> Result<Self> {
        if shape.bytes(ty.size())? != bytes.len() {
            return Err(Error::invalid(format!("{shape} of {ty} does not take {} bytes", bytes.len())));
        }
        Ok(Self { pointer: bytes.as_mut_ptr(), ty, shape, writable, written: false, memory: PhantomData })
    }

    /// The type of the elements.
    pub fn ty(&self) -> &Type {
        &self.ty
    }

    /// The shape.
    pub fn shape(&self) -> Shape {
        self.shape
    }

    /// False for a buffer that the script passed as `cl.const(buffer)`.
    pub fn is_writable(&self) -> bool {
        self.writable
    }

    /// The bytes, padding included.
    pub fn bytes(&self) -> &[u8] {
        // SAFETY: the memory is valid for `'a`. Views that overlap never reach code outside this crate
        // (`NativeKernel::invoke` refuses them), and code inside it uses one slice at a time.
        unsafe { std::slice::from_raw_parts(self.pointer, self.size()) }
    }

    /// The bytes, to change.
    pub fn bytes_mut(&mut self) -> Result<&mut [u8]> {
        if !self.writable {
            return Err(Error::coded(code::INVALID_OPERATION, "this view is read-only"));
        }
        self.written = true;
        // SAFETY: as in `bytes`.
        Ok(unsafe { std::slice::from_raw_parts_mut(self.pointer, self.size()) })
    }

    /// The elements as `T`s. Vectors can be seen as their scalars; 3 lanes take the room of 4.
    pub fn as_slice<T: Element>(&self) -> Result<&[T]> {
        self.ty.check_seen_as::<T>()?;
        if self.size() == 0 { Ok(&[]) } else { bytemuck::try_cast_slice(self.bytes()).map_err(misaligned) }
    }

    /// The elements as `T`s, to change.
    pub fn as_mut_slice<T: Element>(&mut self) -> Result<&mut [T]> {
        self.ty.check_seen_as::<T>()?;
        let bytes = self.bytes_mut()?;
        if bytes.is_empty() { Ok(&mut []) } else { bytemuck::try_cast_slice_mut(bytes).map_err(misaligned) }
    }

    pub(crate) fn as_ptr(&self) -> *mut u8 {
        self.pointer
    }

    /// Notes that it may have been written through its pointer.
    pub(crate) fn mark_written(&mut self) {
        self.written |= self.writable;
    }

    pub(crate) fn was_written(&self) -> bool {
        self.written
    }

    fn size(&self) -> usize {
        self.shape.count() * self.ty.size()
    }

    /// Whether writing through one of the two could change what the other sees.
    pub(super) fn conflicts_with(&self, other: &View<'_>) -> bool {
        let (a, b) = (self.pointer as usize, other.pointer as usize);
        (self.writable || other.writable) && a.max(b) < (a + self.size()).min(b + other.size())
    }
}

fn misaligned(_: bytemuck::PodCastError) -> Error {
    Error::coded(code::MISALIGNED_SUB_BUFFER_OFFSET, "the slice does not start at a multiple of its element's size")
}

impl fmt::Debug for View<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "View({}, {})", self.ty, self.shape)
    }
}
