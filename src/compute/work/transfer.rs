//! Reading, writing, filling and copying.

use std::borrow::Cow;

use super::Work;
use crate::{
    compute::{
        command::{Command, Mode, fill_pattern},
        memory::Memory,
        schedule::{Event, Queue},
    },
    data::{Array, Part, Region, Shape, copied, zeroed},
    driver::{HostMemory, ImageFormat},
    error::{Error, Result, code},
    parallel,
    system::prefer_huge_pages,
};

/// A fill that the driver cannot do begins with a write of about this size.
const FIRST_FILL: usize = 64 << 10;

impl Work {
    /// A buffer, or with `format` an image, on the current device.
    pub fn upload(&self, array: Array, format: Option<ImageFormat>) -> Result<Memory> {
        let queue = self.scheduler().queue()?;
        let memory = self.gate.allocator().allocate(&queue, array.ty().clone(), array.shape(), format)?;
        self.write(&memory, array.into_bytes().into(), Part::Whole)?;
        Ok(memory)
    }

    /// A copy, on the same device.
    pub fn duplicate(&self, memory: &Memory) -> Result<Memory> {
        let queue = self.scheduler().queue_for(memory.device())?;
        let copy = self.gate.allocator().allocate(&queue, memory.ty().clone(), memory.shape(), memory.format())?;
        self.copy(&copy, memory, Part::Whole)?;
        Ok(copy)
    }

    /// A copy of a part. That of a span is a 1D buffer, and that of a block is like the whole but for its size.
    pub fn duplicate_part(&self, memory: &Memory, part: Part) -> Result<Memory> {
        let (region, queue) = (part.of(memory.shape(), None)?, self.scheduler().queue_for(memory.device())?);
        let (shape, format) = match part {
            Part::Whole => return self.duplicate(memory),
            Part::Span { .. } => (region.count().into(), None),
            Part::Block { .. } => (Shape::new(&region.size[..memory.shape().extents().len()])?, memory.format()),
        };
        let copy = self.unfilled_for(&queue, memory.ty().clone(), shape)?;
        self.gate.submit(&queue, Command::Extract { to: &copy, from: memory, region })?;
        if format.is_none() {
            return Ok(copy);
        }
        let image = self.gate.allocator().allocate(&queue, memory.ty().clone(), shape, format)?;
        self.copy(&image, &copy, Part::Whole).map(|_| image)
    }

    /// `data` is a whole number of the memory's elements.
    pub fn write(&self, to: &Memory, data: Cow<'_, [u8]>, part: Part) -> Result<Event> {
        to.check_writable()?;
        let region = part.of(to.shape(), Some((data.len() / to.ty().size()).into()))?;
        let queue = self.scheduler().queue_for(to.device())?;
        if let Some(span) = self.stageable(to, region) {
            return self.write_staged(&queue, &span, &data);
        }
        let host = HostMemory::Heap(match data {
            Cow::Borrowed(bytes) => match self.write_in_place(&queue, to, region, bytes)? {
                Some(event) => return Ok(event),
                None => copied(bytes)?,
            },
            Cow::Owned(bytes) => bytes,
        });
        self.gate.submit(&queue, Command::Write { to, region, host })
    }

    pub fn read(&self, from: &Memory, part: Part) -> Result<Array> {
        let (region, device) = (part.of(from.shape(), None)?, from.device());
        let (queue, size) = (self.scheduler().queue_for(device)?, region.count() * from.ty().size());
        let shape = if matches!(part, Part::Whole) { from.shape() } else { region.count().into() };
        if let Some(span) = self.stageable(from, region) {
            let mut bytes = zeroed(size)?;
            prefer_huge_pages(&mut bytes);
            self.read_staged(&span, &mut bytes)?;
            self.scheduler().dispatch()?;
            return Array::from_bytes(from.ty().clone(), shape, bytes);
        }
        let host = device.pinned_for_small_transfer(size).unwrap_or_else(|| zeroed(size).map(HostMemory::Heap))?;
        let event = self.gate.submit(&queue, Command::Read { from, region, host, shape })?;
        self.scheduler().wait(&event, None)?;
        let bytes = match event.take_arrived()? {
            HostMemory::Heap(bytes) => bytes,
            pinned => {
                let bytes = pinned.to_vec();
                device.recycle(pinned);
                bytes
            }
        };
        Array::from_bytes(from.ty().clone(), shape, bytes)
    }

    /// Reads all of a buffer or an image into memory of its size.
    pub fn read_into(&self, from: &Memory, bytes: &mut [u8]) -> Result<()> {
        if let Some(span) = self.stageable(from, Part::Whole.of(from.shape(), None)?) {
            self.read_staged(&span, bytes)?;
            return self.scheduler().dispatch().map(drop);
        }
        if from.format().is_none() && !from.device().quirks().prefers_pinned_memory {
            return self.map(&from.clone().read_only(), |view| parallel::copy(view.bytes(), bytes));
        }
        self.read(from, Part::Whole).map(|array| bytes.copy_from_slice(array.bytes()))
    }

    /// The event's outcome is the data.
    pub fn read_async(&self, from: &Memory, part: Part) -> Result<Event> {
        let region = part.of(from.shape(), None)?;
        let bytes = region.count() * from.ty().size();
        self.gate.allocator().expect_host_memory(bytes);
        let host = HostMemory::Heap(zeroed(bytes)?);
        let read = Command::Read { from, region, host, shape: region.count().into() };
        self.gate.submit(&*self.scheduler().queue_for(from.device())?, read)
    }

    /// `element` is the bytes of one element.
    pub fn fill(&self, to: &Memory, element: &[u8], part: Part) -> Result<Event> {
        self.fill_part(to, element, part, true)
    }

    /// `is_watched` says whether the script will be given the event.
    pub(super) fn fill_part(&self, to: &Memory, element: &[u8], part: Part, is_watched: bool) -> Result<Event> {
        to.check_writable()?;
        let (region, queue) = (part.of(to.shape(), None)?, self.scheduler().queue_for(to.device())?);
        let count = region.count();
        if count == 0 {
            return self.gate.submit(&queue, Command::marker("fill"));
        }
        if to.format().is_some() || !region.is_contiguous() {
            let filled = self.unfilled_for(&queue, to.ty().clone(), count.into())?;
            self.fill(&filled, element, Part::Whole)?;
            return self.copy_on(&queue, to, &filled, region);
        }
        let span = to.slice(region.start(), Some(count))?;
        if !to.device().quirks().unreliable_fill
            && let Some(pattern) = fill_pattern(element, &span)
        {
            return self.gate.submit(&queue, Command::Fill { to: &span, pattern: &pattern, is_watched });
        }
        // Not every driver takes this fill: write some elements, and double them until the span is full.
        let mut done = count.min(1 + FIRST_FILL / element.len());
        let mut event = self.write(&span.slice(0, Some(done))?, element.repeat(done).into(), Part::Whole)?;
        while done < count {
            let more = Some(done.min(count - done));
            event = self.copy(&span.slice(done, more)?, &span.slice(0, more)?, Part::Whole)?;
            done *= 2;
        }
        Ok(event)
    }

    /// Copies all of `from` to a part of `to`.
    pub fn copy(&self, to: &Memory, from: &Memory, part: Part) -> Result<Event> {
        to.check_writable()?;
        if from.ty() != to.ty() {
            let error = Error::coded(code::INVALID_MEM_OBJECT, format!("cannot copy the {from} to the {to}"));
            return Err(error.with_note("the types must match; :as(type) reinterprets a buffer's bytes"));
        }
        let region = part.of(to.shape(), Some(from.shape()))?;
        let queue = self.scheduler().queue_for(to.device())?;
        if from.device().index() != to.device().index() {
            let host = HostMemory::Heap(self.read(from, Part::Whole)?.into_bytes());
            return self.gate.submit(&queue, Command::Write { to, region, host });
        }
        self.copy_on(&queue, to, from, region)
    }

    /// Copies within the device of `queue`.
    pub(super) fn copy_on(&self, queue: &Queue, to: &Memory, from: &Memory, region: Region) -> Result<Event> {
        if region.count() == 0 {
            return self.gate.submit(queue, Command::marker("copy"));
        }
        // Drivers refuse overlapping copies, and take an image only to a span or to a block of its own shape.
        let keeps_shape = || region.size == from.shape().padded() && region.within == to.shape().padded();
        let is_direct = match (from.format(), to.format()) {
            (None, _) => !from.overlaps(to),
            (Some(_), None) => region.is_contiguous(),
            (source, target) => source == target && !from.overlaps(to) && keeps_shape(),
        };
        if is_direct {
            return self.gate.submit(queue, Command::Copy { to, from, region });
        }
        self.gate.follow_conflicts(queue, &[(to, Mode::Write)])?;
        let between = self.unfilled_for(queue, from.ty().clone(), from.shape())?;
        self.copy_on(queue, &between, from, Region::whole(from.shape()))?;
        self.copy_on(queue, to, &between, region)
    }
}
