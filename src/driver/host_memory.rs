//! Host memory that the driver reads or writes behind our back.

use std::{
    ffi::c_void,
    ops::{Deref, DerefMut},
    sync::Arc,
};

use opencl3::{command_queue as cl, memory};

use super::{Context, Event, Mem, Queue, Status, Window, failed};
use crate::{error::Result, system::Segment};

/// One end of a transfer.
pub enum HostMemory {
    Heap(Vec<u8>),
    /// Page-locked memory, which a GPU reaches directly. The length is that of the part in use.
    Pinned(Mapping, usize),
}

impl HostMemory {
    /// `queue` must be idle and stay so; the mapping is undone on it.
    pub fn pinned(context: &Context, queue: &Queue, bytes: usize) -> Result<Self> {
        let mem = Mem::with_flags(context, bytes, memory::CL_MEM_READ_WRITE | memory::CL_MEM_ALLOC_HOST_PTR)?;
        Ok(Self::Pinned(queue.map_now(&mem, 0, bytes, true)?, bytes))
    }

    /// Pins a segment where it lies, as `pinned` does new memory. The segment must have no other holder. It stays
    /// writable from now on, and is held until the driver has let go of it.
    pub fn pinned_over(context: &Context, queue: &Queue, segment: &mut Arc<Segment>) -> Option<Self> {
        let (bytes, start) = (segment.bytes().len(), Arc::get_mut(segment)?.unprotect().ok()?);
        let flags = memory::CL_MEM_READ_WRITE | memory::CL_MEM_USE_HOST_PTR;
        // SAFETY: the memory outlives the buffer. Until the destructor holds it, no command has been queued on it.
        let mem = Mem(unsafe { memory::create_buffer(context.0, flags, bytes, start.cast()) }.ok()?);
        let held = segment.clone();
        mem.on_destroy(move || drop(held)).ok()?;
        let mapping = queue.map_now(&mem, 0, bytes, true).ok().filter(|mapping| mapping.pointer == start.cast())?;
        Some(Self::Pinned(mapping, bytes))
    }

    pub fn capacity(&self) -> usize {
        match self {
            Self::Pinned(mapping, _) => mapping.bytes,
            Self::Heap(bytes) => bytes.len(),
        }
    }

    /// Sets how much of pinned memory is in use.
    pub fn resized(self, bytes: usize) -> Self {
        match self {
            Self::Pinned(mapping, _) => Self::Pinned(mapping, bytes),
            heap => heap,
        }
    }
}

impl Deref for HostMemory {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match self {
            Self::Heap(bytes) => bytes,
            // SAFETY: the mapping is complete, and no window on it exists: nothing else holds it.
            Self::Pinned(map, used) => unsafe { &std::slice::from_raw_parts(map.pointer.cast(), map.bytes)[..*used] },
        }
    }
}

impl DerefMut for HostMemory {
    fn deref_mut(&mut self) -> &mut [u8] {
        match self {
            Self::Heap(bytes) => bytes,
            // SAFETY: as in `deref`, and the mapping is writable.
            Self::Pinned(map, used) => unsafe {
                &mut std::slice::from_raw_parts_mut(map.pointer.cast(), map.bytes)[..*used]
            },
        }
    }
}

/// Host memory that is only read from now on, by any number of threads.
pub struct FilledMemory(HostMemory);

// SAFETY: a shared reference gives only the bytes, which nothing writes while this holds them.
unsafe impl Sync for FilledMemory {}

impl From<HostMemory> for FilledMemory {
    fn from(memory: HostMemory) -> Self {
        Self(memory)
    }
}

impl FilledMemory {
    pub fn bytes(&self) -> &[u8] {
        &self.0
    }

    pub fn into_inner(self) -> HostMemory {
        self.0
    }
}

/// Host memory together with the command that uses it.
pub struct Transfer {
    event: Event,
    memory: Vec<HostMemory>,
}

impl Transfer {
    pub(super) fn new(event: &Event, memory: Vec<HostMemory>) -> Self {
        Self { event: event.clone(), memory }
    }

    /// Hands the memory of earlier commands in the same queue over to a later one.
    pub(super) fn merged(event: &Event, earlier: impl Iterator<Item = Self>) -> Self {
        Self::new(event, earlier.flat_map(|mut transfer| std::mem::take(&mut transfer.memory)).collect())
    }

    pub fn bytes(&self) -> usize {
        self.memory.iter().map(|memory| memory.len()).sum()
    }

    /// The memory, if the driver is done with it. `has_run` says that this command, or a later one in its queue, is
    /// complete. Rusticl can say so of the later one a moment before it does of this one.
    pub fn finish(mut self, has_run: bool) -> Vec<HostMemory> {
        let mut is_over = self.event.status().is_over();
        if has_run && !is_over {
            self.event.block();
            is_over = self.event.status().is_over();
        }
        if is_over { std::mem::take(&mut self.memory) } else { Vec::new() }
    }
}

impl Drop for Transfer {
    fn drop(&mut self) {
        if !self.memory.is_empty() && !self.event.status().is_over() {
            std::mem::forget(std::mem::take(&mut self.memory));
        }
    }
}

/// Part of a buffer, mapped into the host until this is dropped or given to [`Queue::unmap`].
pub struct Mapping {
    queue: Queue,
    mem: Mem,
    pointer: *mut c_void,
    bytes: usize,
}

// SAFETY: mapped memory belongs to no thread.
unsafe impl Send for Mapping {}

impl Mapping {
    pub fn window(&self) -> Window<'_> {
        // SAFETY: the memory stays mapped while `self` is borrowed. Only completed maps leave this module.
        unsafe { Window::new(self.pointer.cast(), self.bytes) }
    }

    pub(super) fn address(&self) -> usize {
        self.pointer as usize
    }

    fn undo(&mut self, waits: &[Event]) -> Result<Event> {
        let (count, list) = Event::list(waits);
        let pointer = std::mem::take(&mut self.pointer);
        // SAFETY: the pointer came from mapping this buffer, and is forgotten here.
        let done = unsafe { cl::enqueue_unmap_mem_object(self.queue.0, self.mem.0, pointer, count, list) };
        done.map(Event).map_err(failed("unmap a buffer"))
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        if !self.pointer.is_null() {
            let _ = self.undo(&[]);
        }
    }
}

impl Queue {
    /// Reads from a buffer once `ready` is over, blocking in the driver until all of `room` is filled.
    pub fn read_now(&self, mem: &Mem, room: &mut [u8], ready: &Event) -> Result<()> {
        // Not in a wait list, where a failed event keeps some drivers waiting for ever.
        ready.block();
        if let Status::Failed(code) = ready.status() {
            return Err(failed("finish its work")(code));
        }
        let (bytes, host) = (room.len(), room.as_mut_ptr().cast());
        // SAFETY: the read blocks, so `room` outlives it, and the driver checks the range.
        let read = unsafe { cl::enqueue_read_buffer(self.0, mem.0, true.into(), 0, bytes, host, 0, std::ptr::null()) };
        read.map(|event| drop(Event(event))).map_err(failed("read memory"))
    }

    /// Maps, blocking in the driver: call it when the queue has nothing left to do.
    pub fn map_now(&self, mem: &Mem, offset: usize, bytes: usize, writable: bool) -> Result<Mapping> {
        Ok(self.map(mem, offset..offset + bytes, writable, true, &[])?.0)
    }

    /// Unless it blocks, the memory must be left alone until the event is complete.
    pub(super) fn map(
        &self,
        mem: &Mem,
        range: std::ops::Range<usize>,
        writable: bool,
        blocking: bool,
        waits: &[Event],
    ) -> Result<(Mapping, Event)> {
        let flags = memory::CL_MAP_READ | if writable { memory::CL_MAP_WRITE } else { 0 };
        let ((count, list), mut pointer, bytes) = (Event::list(waits), std::ptr::null_mut(), range.len());
        // SAFETY: the driver checks the range.
        let mapped = unsafe {
            cl::enqueue_map_buffer(self.0, mem.0, blocking.into(), flags, range.start, bytes, &mut pointer, count, list)
        };
        let event = mapped.map(Event).map_err(failed("map a buffer"))?;
        Ok((Mapping { queue: self.clone(), mem: mem.clone(), pointer, bytes }, event))
    }

    /// Ends a mapping, on the queue that made it.
    pub fn unmap(mut mapping: Mapping, waits: &[Event]) -> Result<Event> {
        mapping.undo(waits)
    }
}
