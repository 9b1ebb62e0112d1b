//! Buffers, images and samplers as a script holds them.

use std::{cell::OnceCell, fmt, rc::Rc};

use crate::compute::{
    Compute, Device, Queue,
    storage::{Recipe, Root, Storage},
};
use crate::{
    data::{Digest, Part, Region, Shape, Type, digest},
    driver::{self, ImageFormat, Mem, Place, SamplerOptions},
    error::{Error, Result, code, counted},
};

/// A typed, shaped view of all or part of an allocation. Clones are the same memory.
#[derive(Clone)]
pub struct Memory {
    pub(in crate::compute) root: Rc<Root>,
    /// In bytes.
    pub(in crate::compute) offset: usize,
    pub ty: Type,
    pub shape: Shape,
    /// For an image.
    pub format: Option<ImageFormat>,
    /// An input, which belongs to the client.
    pub read_only: bool,
    pub label: Option<Rc<str>>,
    /// A sub-buffer whose handle the script has.
    exposed_part: OnceCell<Rc<driver::SubBuffer>>,
}

impl Memory {
    /// All of an allocation.
    pub(in crate::compute) fn new(root: Rc<Root>, ty: Type, shape: Shape, format: Option<ImageFormat>) -> Self {
        Self { root, offset: 0, ty, shape, format, read_only: false, label: None, exposed_part: OnceCell::new() }
    }

    #[inline]
    pub fn bytes(&self) -> usize {
        self.shape.count() * self.ty.size()
    }

    pub fn device(&self) -> Rc<Device> {
        self.root.device()
    }

    /// Changes whenever the allocation may have been written.
    pub fn version(&self) -> u64 {
        self.root.version.get()
    }

    /// Tells allocations apart, for as long as they live.
    pub fn allocation(&self) -> usize {
        Rc::as_ptr(&self.root).addr()
    }

    /// The size of its allocation, as the driver gives it.
    pub fn allocated(&self) -> usize {
        self.root.storage().mem.size()
    }

    /// Where it starts in its allocation, in bytes.
    pub fn offset(&self) -> usize {
        self.offset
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
        match self.format {
            Some(_) => self.clone(),
            None => self.reshaped(0, crate::data::Scalar::UChar.into(), self.root.storage().recipe.bytes.into()),
        }
    }

    /// A view of this one's allocation.
    pub fn reshaped(&self, offset: usize, ty: Type, shape: Shape) -> Self {
        Self { offset, ty, shape, exposed_part: OnceCell::new(), ..self.clone() }
    }

    /// This view of the allocation of `other`, which has the same size.
    pub fn moved_to(&self, other: &Self) -> Self {
        self.with_root(other.root.clone())
    }

    pub(in crate::compute) fn with_root(&self, root: Rc<Root>) -> Self {
        Self { root, exposed_part: OnceCell::new(), ..self.clone() }
    }

    /// Says what the allocation's present contents stand for, in place of a hash of them.
    pub fn set_identity(&self, identity: Digest) {
        self.root.storage().identity.set(Some((self.version(), identity)));
    }

    pub(in crate::compute) fn check_writable(&self) -> Result<()> {
        if self.read_only {
            return Err(Error::coded(code::INVALID_OPERATION, format!("the {self} is an input, which is read-only"))
                .with_note("change a :clone() of it"));
        }
        Ok(())
    }

    pub(in crate::compute) fn place<'a>(&self, storage: &'a Storage, region: Region) -> Place<'a> {
        Place { mem: &storage.mem, is_image: self.format.is_some(), base: self.offset, element: self.ty.size(), region }
    }

    /// Whether a kernel can be given it without a copy.
    #[inline]
    pub(in crate::compute) fn is_aligned(&self, device: &Device) -> bool {
        let has_sub_buffer =
            || self.offset.is_multiple_of(device.info.alignment) && !device.info.quirks.fragile_sub_buffers;
        self.offset == 0 || self.bytes() == 0 || has_sub_buffer()
    }

    pub(in crate::compute) fn overlaps(&self, other: &Self) -> bool {
        let ends = (self.offset + self.bytes()).min(other.offset + other.bytes());
        Rc::ptr_eq(&self.root, &other.root) && self.offset.max(other.offset) < ends
    }
}

impl PartialEq for Memory {
    fn eq(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.root, &other.root)
            && (self.offset, &self.ty, self.shape) == (other.offset, &other.ty, other.shape)
    }
}

/// "buffer 'height' of float, 512 x 512"
impl fmt::Display for Memory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let label = self.label.as_ref().map(|label| format!(" '{label}'")).unwrap_or_default();
        match self.format {
            Some(format) => write!(f, "image{label} of {format} [{}]", self.shape),
            None => write!(f, "buffer{label} of {} [{}]", self.ty, self.shape),
        }
    }
}

#[derive(Clone)]
pub struct Sampler {
    pub(in crate::compute) raw: Rc<driver::Sampler>,
    pub options: SamplerOptions,
    pub device: Rc<Device>,
}

impl Sampler {
    pub fn handle(&self) -> usize {
        self.raw.address()
    }
}

impl Compute {
    /// A zero-filled buffer on the current device.
    pub fn buffer(&self, ty: Type, shape: Shape) -> Result<Memory> {
        self.zeroed(self.unfilled(ty, shape)?)
    }

    /// A buffer on the current device whose contents are undefined.
    pub fn unfilled(&self, ty: Type, shape: Shape) -> Result<Memory> {
        self.blank(&*self.queue()?, ty, shape, None)
    }

    /// A zero-filled image on the current device.
    pub fn image(&self, format: ImageFormat, shape: Shape) -> Result<Memory> {
        self.zeroed(self.blank(&*self.queue()?, format.element(), shape, Some(format))?)
    }

    fn zeroed(&self, memory: Memory) -> Result<Memory> {
        if memory.bytes() > 0 {
            self.fill(&memory, &vec![0; memory.ty.size()], Part::Whole)?;
        }
        Ok(memory)
    }

    /// Memory with undefined contents, which the caller overwrites.
    pub(in crate::compute) fn blank(
        &self,
        queue: &Queue,
        ty: Type,
        shape: Shape,
        format: Option<ImageFormat>,
    ) -> Result<Memory> {
        if format.is_some() {
            check_image(&queue.device, format, shape)?;
        }
        if ty.size() == 0 {
            return Err(Error::coded(code::INVALID_BUFFER_SIZE, format!("{ty} has no size")));
        }
        // Drivers have no empty buffers.
        let recipe = Recipe { bytes: shape.bytes(ty.size())?.max(1), image: format.map(|format| (format, shape)) };
        Ok(Memory::new(Root::new(self.allocate(queue, recipe)?, self.tick()), ty, shape, format))
    }

    /// The contents as they are now, whatever happens to `memory` later. Nothing is copied until one is written.
    pub fn snapshot(&self, memory: &Memory) -> Result<Memory> {
        let mut twin = memory.with_root(memory.root.share(self.tick()));
        // Whoever has the handle, or the mapping, can write without our knowing.
        if memory.root.storage().exposed.get() || memory.root.is_mapped.get() {
            twin = twin.moved_to(&self.duplicate(&memory.whole())?);
        }
        Ok(twin)
    }

    /// Something that is equal for allocations only if their contents are. It may read them back.
    pub fn identity(&self, memory: &Memory) -> Result<Digest> {
        /// Past this, reading an allocation costs more than most stages.
        const LARGEST_HASHED: usize = 64 << 20;
        let (whole, exposed) = (memory.whole(), memory.root.storage().exposed.get());
        match memory.root.storage().identity.get() {
            Some((version, identity)) if version == memory.version() && !exposed => return Ok(identity),
            _ if whole.bytes() > LARGEST_HASHED => {
                return Ok(digest(&[&if exposed { self.tick() } else { memory.version() }.to_le_bytes()]));
            }
            _ => {}
        }
        let identity = digest(&[self.read(&whole, Part::Whole)?.bytes()]);
        memory.set_identity(identity);
        Ok(identity)
    }

    /// The `cl_mem`, which from now on stays the same.
    pub fn handle(&self, memory: &Memory) -> Result<usize> {
        let (root, device) = (&memory.root, memory.device());
        // An input that the tool lent has the tool's own handle, and never moves.
        if !(memory.read_only && root.storage().lender.is_some()) {
            if root.is_shared() && !root.is_shared_only_with_outputs() {
                self.unshare(&*self.queue_for(&device)?, root)?;
            }
            if !root.keeps_storage() {
                root.settle_in(&root.storage());
            }
            root.storage().exposed.set(true);
        }
        let storage = root.storage();
        // A slice that the driver cannot align has no object of its own, so it goes by its allocation's.
        if memory.bytes() == 0
            || memory.bytes() == storage.recipe.bytes
            || !memory.offset.is_multiple_of(device.info.alignment)
        {
            return Ok(storage.mem.address());
        }
        let part = storage.part(memory.offset, memory.bytes())?;
        Ok(memory.exposed_part.get_or_init(|| part).mem.address())
    }

    pub fn sampler(&self, options: SamplerOptions, device: Rc<Device>) -> Result<Sampler> {
        check_image(&device, None, Shape::new(&[1, 1])?)?;
        let address = SamplerOptions::ADDRESSES[options.address];
        if !options.normalized && matches!(address, "repeat" | "mirror") {
            return Err(Error::invalid(format!("address = \"{address}\" needs normalized = true")));
        }
        Ok(Sampler { raw: Rc::new(driver::Sampler::new(device.context()?, options)?), options, device })
    }
}

fn check_image(device: &Device, format: Option<ImageFormat>, shape: Shape) -> Result<()> {
    let (info, rank) = (&device.info, shape.extents().len());
    if !info.images {
        return Err(Error::coded(code::INVALID_OPERATION, format!("{} has no images", info.name)));
    }
    let most = if rank == 3 { info.max_image_3d } else { info.max_image_2d };
    if rank == 1 || shape.padded().iter().zip(most).any(|(&extent, most)| !(1..=most).contains(&extent)) {
        let most = Shape::new(&most[..rank.max(2)])?;
        let message = format!("an image has 2 or 3 extents, from 1 up to {most} on {}; not {shape}", info.name);
        return Err(Error::coded(code::INVALID_IMAGE_SIZE, message));
    }
    let Some(format) = format else { return Ok(()) };
    let supported = Mem::image_formats(device.context()?, shape);
    if supported.contains(&format) {
        return Ok(());
    }
    let names: Vec<_> = supported.into_iter().map(String::from).collect();
    Err(Error::coded(code::IMAGE_FORMAT_NOT_SUPPORTED, format!("{} has no {rank}D images of {format}", info.name))
        .with_note(format!("it has {}", if names.is_empty() { "none".into() } else { names.join(", ") })))
}
