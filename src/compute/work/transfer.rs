//! Reading, writing, filling and copying.

use std::borrow::Cow;

use crate::compute::{
    Compute, Event, Memory, Queue,
    event::What,
    gate::Command,
    staging::{SMALL, arrived},
};
use crate::{
    data::{Array, Part, Region, zeroed},
    driver::{self, HostMemory, ImageFormat, Place, Transfer},
    error::{Error, Result, code},
};

/// NVIDIA's fill faults, or never ends, past 2^31 bytes into a buffer.
const FURTHEST_FILL: usize = 1 << 30;

impl Compute {
    /// A buffer, or with `format` an image, on the current device.
    pub fn upload(&self, array: Array, format: Option<ImageFormat>) -> Result<Memory> {
        let memory = self.blank(&*self.queue()?, array.ty().clone(), array.shape(), format)?;
        self.write(&memory, array.into_bytes().into(), Part::Whole)?;
        Ok(memory)
    }

    /// A copy, on the same device.
    pub fn duplicate(&self, memory: &Memory) -> Result<Memory> {
        let copy = self.blank(&*self.queue_for(&memory.device())?, memory.ty.clone(), memory.shape, memory.format)?;
        self.copy(&copy, memory, Part::Whole)?;
        Ok(copy)
    }

    /// `data` is a whole number of the memory's elements.
    pub fn write(&self, to: &Memory, data: Cow<'_, [u8]>, part: Part) -> Result<Event> {
        to.check_writable()?;
        let region = part.of(to.shape, Some((data.len() / to.ty.size()).into()))?;
        let queue = self.queue_for(&to.device())?;
        match self.stageable(&queue, to, region) {
            Some(span) => self.write_staged(&queue, &span, &data),
            None => self.transfer(&queue, to, region, HostMemory::Heap(data.into_owned()), true),
        }
    }

    pub fn read(&self, from: &Memory, part: Part) -> Result<Array> {
        let (region, device) = (part.of(from.shape, None)?, from.device());
        let (queue, bytes) = (self.queue_for(&device)?, region.count() * from.ty.size());
        let shape = if matches!(part, Part::Whole) { from.shape } else { region.count().into() };
        if let Some(span) = self.stageable(&queue, from, region) {
            let mut out = zeroed(bytes)?;
            self.read_staged(&queue, &span, &mut out)?;
            self.dispatch()?;
            return Array::from_bytes(from.ty.clone(), shape, out);
        }
        let is_pinned = !device.info.shares_host_memory && bytes <= SMALL;
        let host = if is_pinned { device.take_pinned(SMALL, bytes)? } else { HostMemory::Heap(zeroed(bytes)?) };
        let event = self.transfer(&queue, from, region, host, false)?;
        event.extra(|extra| extra.reading = Some((from.ty.clone(), shape)));
        self.wait(&event, None)?;
        let bytes = match arrived(&event)? {
            HostMemory::Heap(bytes) => bytes,
            pinned => {
                let bytes = pinned.to_vec();
                device.spare_pinned.borrow_mut().push(pinned);
                bytes
            }
        };
        Array::from_bytes(from.ty.clone(), shape, bytes)
    }

    /// The event's outcome is the data.
    pub fn read_async(&self, from: &Memory, part: Part) -> Result<Event> {
        let region = part.of(from.shape, None)?;
        let host = HostMemory::Heap(zeroed(region.count() * from.ty.size())?);
        let event = self.transfer(&*self.queue_for(&from.device())?, from, region, host, false)?;
        event.extra(|extra| extra.reading = Some((from.ty.clone(), region.count().into())));
        Ok(event)
    }

    pub(in crate::compute) fn transfer(
        &self,
        queue: &Queue,
        memory: &Memory,
        region: Region,
        host: HostMemory,
        writes: bool,
    ) -> Result<Event> {
        let mut transfer = None;
        let what = What::Plain(if writes { "write" } else { "read" });
        let event = self.submit(Command::new(queue, what, &[(&memory.root, writes)]).moving(host.len()), |call| {
            let storage = memory.root.storage();
            let places: smallvec::SmallVec<[_; 1]> =
                blocks(memory, region).map(|r| memory.place(&storage, r)).collect();
            let enqueue = if writes { driver::Queue::write } else { driver::Queue::read };
            let (event, pending) = enqueue(&queue.raw, &places, host, call.waits)?;
            transfer = Some(pending);
            Ok(event)
        })?;
        hold(queue, &event, transfer);
        Ok(event)
    }

    /// `element` is the bytes of one element.
    pub fn fill(&self, to: &Memory, element: &[u8], part: Part) -> Result<Event> {
        to.check_writable()?;
        let (region, queue) = (part.of(to.shape, None)?, self.queue_for(&to.device())?);
        if region.count() == 0 {
            return self.mark(&queue, What::Plain("fill"), &[]);
        }
        if to.format.is_some() || !region.is_contiguous() {
            let filled = self.blank(&queue, to.ty.clone(), region.count().into(), None)?;
            self.fill(&filled, element, Part::Whole)?;
            return self.copy_within(&queue, to, &filled, region);
        }
        let (start, bytes) = (to.offset + region.start() * element.len(), region.count() * element.len());
        if let Some(pattern) = fill_pattern(element, start, bytes).filter(|_| start + bytes <= FURTHEST_FILL) {
            return self.submit(Command::new(&queue, What::Plain("fill"), &[(&to.root, true)]).moving(bytes), |call| {
                queue.raw.fill(Place::span(&to.root.storage().mem, start, bytes), &pattern, call.waits)
            });
        }
        // Not every driver takes this fill: write some copies, and double them until the span is full.
        let span = to.slice(region.start(), Some(region.count()))?;
        let mut done = region.count().min(1 + (64 << 10) / element.len());

        let mut event = self.write(&span.slice(0, Some(done))?, element.repeat(done).into(), Part::Whole)?;
        while done < region.count() {
            let more = Some(done.min(region.count() - done));
            event = self.copy(&span.slice(done, more)?, &span.slice(0, more)?, Part::Whole)?;
            done *= 2;
        }
        Ok(event)
    }

    /// Copies all of `from` to a part of `to`.
    pub fn copy(&self, to: &Memory, from: &Memory, part: Part) -> Result<Event> {
        to.check_writable()?;
        if from.ty != to.ty {
            let error = Error::coded(code::INVALID_MEM_OBJECT, format!("cannot copy the {from} to the {to}"));
            return Err(error.with_note("the types must match; :as(type) reinterprets a buffer's bytes"));
        }
        let region = part.of(to.shape, Some(from.shape))?;
        let queue = self.queue_for(&to.device())?;
        if from.device().index != queue.device.index {
            let host = HostMemory::Heap(self.read(from, Part::Whole)?.into_bytes());
            return self.transfer(&queue, to, region, host, true);
        }
        self.copy_within(&queue, to, from, region)
    }

    pub(in crate::compute) fn copy_within(
        &self,
        queue: &Queue,
        to: &Memory,
        from: &Memory,
        region: Region,
    ) -> Result<Event> {
        if region.count() == 0 {
            return self.mark(queue, What::Plain("copy"), &[]);
        }
        // Drivers refuse overlapping copies, and take an image only to a span or to a block of its own shape.
        let direct = match (from.format, to.format) {
            (None, _) => !from.overlaps(to),
            (Some(_), None) => region.is_contiguous(),
            (a, b) => {
                a == b && !from.overlaps(to) && region.size == from.shape.padded() && region.within == to.shape.padded()
            }
        };
        if !direct {
            self.follow_conflicts(queue, &[(&to.root, true)])?;
            let between = self.blank(queue, from.ty.clone(), from.shape, None)?;
            self.copy_within(queue, &between, from, Region::whole(from.shape))?;
            return self.copy_within(queue, to, &between, region);
        }
        self.submit(
            Command::new(queue, What::Plain("copy"), &[(&from.root, false), (&to.root, true)]).moving(from.bytes()),
            |call| {
                let (source, target) = (from.root.storage(), to.root.storage());
                let (mut source, mut last) = (from.place(&source, Region::whole(from.shape)), None);
                for block in blocks(to, region) {
                    last = Some(queue.raw.copy(source, to.place(&target, block), call.waits)?);
                    source.base += block.count() * to.ty.size();
                }
                last.map_or_else(|| queue.raw.marker(call.waits), Ok)
            },
        )
    }
}

/// Keeps host memory with the event until that is over.
pub(in crate::compute) fn hold(queue: &Queue, event: &Event, transfer: Option<Transfer>) {
    queue.held.set(queue.held.get() + transfer.as_ref().map_or(0, Transfer::bytes));
    event.extra(|extra| extra.transfer = transfer);
}

/// A region as the driver can address it.
fn blocks(memory: &Memory, region: Region) -> impl Iterator<Item = Region> {
    let row =
        |start| Region { origin: [start, 0, 0], size: [region.size[0], 1, 1], within: [memory.shape.count(), 1, 1] };
    let blocks: smallvec::SmallVec<[Region; 1]> = match memory.format {
        Some(_) => region.blocks(memory.shape).into(),
        // NVIDIA takes a block only if its rows line up with the start of the allocation.
        None if memory.offset != 0 && !region.is_contiguous() => region.rows().map(row).collect(),
        None => [region].into(),
    };
    blocks.into_iter().filter(|block| block.count() > 0)
}

/// A pattern that repeats to `element`, if there is one that drivers take for this span.
fn fill_pattern(element: &[u8], start: usize, bytes: usize) -> Option<Vec<u8>> {
    let period = (0..8).map(|power| 1 << power).find(|&period| {
        element.len().is_multiple_of(period) && element.chunks(period).all(|chunk| chunk == &element[..period])
    })?;
    // Wider is faster, up to a word: GPU drivers have a fast path only that far.
    let fits = |width: &usize| *width >= period && start.is_multiple_of(*width) && bytes.is_multiple_of(*width);
    let width = [4, 2, period].into_iter().find(fits)?;
    Some(element[..period].repeat(width / period))
}
