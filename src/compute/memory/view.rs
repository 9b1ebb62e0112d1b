//! Buffers and images as a script holds them.

use std::{cell::OnceCell, fmt, rc::Rc, sync::Arc};

use super::{InputDefault, allocation::Allocation};
use crate::{
    compute::{device::Device, schedule::Queue},
    data::{Digest, Part, Region, Scalar, Shape, Type},
    driver::{ImageFormat, Mem, Place, SubBuffer},
    error::{Error, Result, code, counted},
};

/// A typed, shaped view of all or part of an allocation. Clones are the same memory.
#[derive(Clone)]
pub struct Memory {
    allocation: Rc<Allocation>,
    device: Rc<Device>,
    /// In bytes.
    offset: usize,
    ty: Type,
    shape: Shape,
    /// For an image.
    format: Option<ImageFormat>,
    writes: Writes,
    label: Option<Rc<str>>,
    /// A sub-buffer whose handle the script has.
    sub_buffer: OnceCell<Rc<SubBuffer>>,
}

/// What becomes of a write through a view.
#[derive(Clone)]
enum Writes {
    Allowed,
    /// An input belongs to the client.
    Refused,
    Warned(Arc<InputDefault>),
}

impl Memory {
    /// All of an allocation.
    pub(super) fn new(allocation: Rc<Allocation>, ty: Type, shape: Shape, format: Option<ImageFormat>) -> Self {
        let (device, sub_buffer) = (allocation.storage().device().clone(), OnceCell::new());
        Self { allocation, device, offset: 0, ty, shape, format, writes: Writes::Allowed, label: None, sub_buffer }
    }

    #[inline]
    pub fn ty(&self) -> &Type {
        &self.ty
    }

    #[inline]
    pub fn shape(&self) -> Shape {
        self.shape
    }

    /// `None` for a buffer.
    #[inline]
    pub fn format(&self) -> Option<ImageFormat> {
        self.format
    }

    #[inline]
    pub fn bytes(&self) -> usize {
        self.shape.count() * self.ty.size()
    }

    /// Where it starts in its allocation, in bytes.
    #[inline]
    pub fn offset(&self) -> usize {
        self.offset
    }

    #[inline]
    pub fn device(&self) -> &Rc<Device> {
        &self.device
    }

    pub fn label(&self) -> Option<&Rc<str>> {
        self.label.as_ref()
    }

    pub fn labelled(self, label: Option<Rc<str>>) -> Self {
        Self { label, ..self }
    }

    #[inline]
    pub fn is_read_only(&self) -> bool {
        matches!(self.writes, Writes::Refused)
    }

    /// This view, and those that are made from it, refuse to be written.
    pub fn read_only(self) -> Self {
        Self { writes: Writes::Refused, ..self }
    }

    /// This view, and those that are made from it, warn when they are written. With `None` they no longer do.
    pub fn as_input_default(&self, default: Option<Arc<InputDefault>>) -> Self {
        let writes =
            if self.is_read_only() { Writes::Refused } else { default.map_or(Writes::Allowed, Writes::Warned) };
        Self { writes, ..self.clone() }
    }

    #[inline]
    pub(in crate::compute) fn input_default(&self) -> Option<&Arc<InputDefault>> {
        if let Writes::Warned(default) = &self.writes { Some(default) } else { None }
    }

    /// For the host's own writes.
    pub(in crate::compute) fn writable(self) -> Self {
        Self { writes: Writes::Allowed, ..self }
    }

    #[inline]
    pub(in crate::compute) fn allocation(&self) -> &Rc<Allocation> {
        &self.allocation
    }

    /// Tells allocations apart, for as long as they live.
    pub fn allocation_id(&self) -> usize {
        Rc::as_ptr(&self.allocation).addr()
    }

    /// Of its allocation. Within one host, allocations that have the same version have the same contents.
    pub fn version(&self) -> u64 {
        self.allocation.version()
    }

    /// The size of its allocation, as the driver gives it.
    pub fn allocated(&self) -> usize {
        self.allocation.storage().mem().size()
    }

    pub fn slice(&self, offset: usize, count: Option<usize>) -> Result<Self> {
        let region = Part::Span { offset, count }.of(self.shape, None)?;
        Ok(self.reshaped(self.offset + offset * self.ty.size(), self.ty.clone(), region.count().into()))
    }

    /// The same bytes as another type. The shape stays if the element's size does.
    pub fn reinterpret(&self, ty: Type, shape: Option<Shape>) -> Result<Self> {
        let (bytes, size) = (self.bytes(), ty.size());
        let shape = match shape {
            Some(shape) => shape,
            None if size == self.ty.size() => self.shape,
            None if bytes.is_multiple_of(size) => (bytes / size.max(1)).into(),
            None => {
                let bytes = counted(bytes, "byte");
                return Err(Error::invalid(format!("{bytes} are not a whole number of {ty}, which takes {size}")));
            }
        };
        let needed = shape.bytes(size)?;
        if needed != bytes {
            return Err(Error::invalid(format!("{shape} of {ty} takes {needed} bytes, but the {self} has {bytes}")));
        }
        Ok(self.reshaped(self.offset, ty, shape))
    }

    /// All of the allocation, as bytes if it is a buffer.
    pub fn whole(&self) -> Self {
        if self.format.is_some() { self.clone() } else { self.span(0, self.allocation.storage().bytes()) }
    }

    /// A run of bytes in this buffer's allocation.
    pub(in crate::compute) fn span(&self, offset: usize, bytes: usize) -> Self {
        self.reshaped(offset, Scalar::UChar.into(), bytes.into())
    }

    /// Another view of this one's allocation.
    pub fn reshaped(&self, offset: usize, ty: Type, shape: Shape) -> Self {
        Self { offset, ty, shape, sub_buffer: OnceCell::new(), ..self.clone() }
    }

    /// This view of another allocation of the same size.
    pub(super) fn in_allocation(&self, allocation: Rc<Allocation>) -> Self {
        Self { allocation, sub_buffer: OnceCell::new(), ..self.clone() }
    }

    /// Says what the allocation's present contents stand for, in place of a hash of them.
    pub fn set_identity(&self, identity: Digest) {
        self.allocation.set_identity(self.allocation.version(), identity);
    }

    #[inline]
    pub(in crate::compute) fn check_writable(&self) -> Result<()> {
        if self.is_read_only() {
            return Err(Error::coded(code::INVALID_OPERATION, format!("the {self} is an input, which is read-only"))
                .with_note("change a :clone() of it"));
        }
        Ok(())
    }

    /// A region of it for the driver. `mem` is its allocation's.
    pub(in crate::compute) fn place<'a>(&self, mem: &'a Mem, region: Region) -> Place<'a> {
        Place { mem, is_image: self.format.is_some(), base: self.offset, element: self.ty.size(), region }
    }

    /// Whether a kernel on `queue` can be given it without a copy.
    #[inline]
    pub(in crate::compute) fn is_passable(&self, queue: &Queue) -> bool {
        // A fragile sub-buffer refers to each queue that has used it, and only a default one is sure to outlive it.
        let has_sub_buffer = || match self.device.quirks().fragile_sub_buffers {
            true => queue.is_default() && self.allocation().storage().claim_sub_buffer(self.offset, self.bytes()),
            false => true,
        };
        self.offset == 0
            || self.bytes() == 0
            || (self.offset.is_multiple_of(self.device.info().alignment) && has_sub_buffer())
    }

    pub(in crate::compute) fn overlaps(&self, other: &Self) -> bool {
        let end = (self.offset + self.bytes()).min(other.offset + other.bytes());
        Rc::ptr_eq(&self.allocation, &other.allocation) && self.offset.max(other.offset) < end
    }

    /// Its `cl_mem`. The allocation must be one that never moves.
    pub(in crate::compute) fn handle(&self) -> Result<usize> {
        let (storage, bytes) = (self.allocation.storage(), self.bytes());
        // A slice that the driver cannot align has no object of its own, so it goes by its allocation's.
        if bytes == 0 || bytes == storage.bytes() || !self.offset.is_multiple_of(self.device.info().alignment) {
            return Ok(storage.mem().address());
        }
        let sub_buffer = storage.sub_buffer(self.offset, bytes)?;
        Ok(self.sub_buffer.get_or_init(|| sub_buffer).mem.address())
    }
}

impl PartialEq for Memory {
    fn eq(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.allocation, &other.allocation)
            && (self.offset, &self.ty, self.shape) == (other.offset, &other.ty, other.shape)
    }
}

/// "buffer 'height' of float [512 x 512]"
impl fmt::Display for Memory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let label = self.label.as_ref().map(|label| format!(" '{label}'")).unwrap_or_default();
        match self.format {
            Some(format) => write!(f, "image{label} of {format} [{}]", self.shape),
            None => write!(f, "buffer{label} of {} [{}]", self.ty, self.shape),
        }
    }
}
