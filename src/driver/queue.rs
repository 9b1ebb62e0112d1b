//! In-order command queues. No command here blocks, and each gives its event unless a launch is told not to.

use std::{ffi::c_void, ptr};

use opencl3::command_queue as cl;

use super::{Context, DeviceId, Event, HostMemory, Kernel, Mem, Transfer, failed, handle};
use crate::{
    data::Region,
    error::{Result, code},
};

pub const MOST_ZEROS: usize = 4096;

handle!(Queue, cl::release_command_queue, cl::retain_command_queue);

/// The work-items of a launch.
pub struct Grid {
    pub rank: usize,
    pub global: [usize; 3],
    pub group: Option<[usize; 3]>,
    pub offset: Option<[usize; 3]>,
}

/// Elements in a buffer or an image.
#[derive(Clone, Copy)]
pub struct Place<'a> {
    pub mem: &'a Mem,
    pub is_image: bool,
    /// Where in a buffer the shape that `region` lies within begins, in bytes.
    pub base: usize,
    pub element: usize,
    pub region: Region,
}

/// A block of a buffer, in the terms of the `Rect` calls.
struct Rect {
    origin: [usize; 3],
    size: [usize; 3],
    row: usize,
    slice: usize,
}

impl<'a> Place<'a> {
    /// A run of bytes in a buffer.
    pub fn span(mem: &'a Mem, offset: usize, bytes: usize) -> Self {
        Self { mem, is_image: false, base: offset, element: 1, region: Region::whole(bytes.into()) }
    }

    pub fn bytes(&self) -> usize {
        self.region.count() * self.element
    }

    /// Where the first element lies in a buffer, in bytes.
    pub fn offset(&self) -> usize {
        self.base + self.region.start() * self.element
    }

    pub fn is_span(&self) -> bool {
        !self.is_image && self.region.is_contiguous()
    }

    fn rect(&self) -> Rect {
        let ([w, h, d], at) = (self.region.size, self.offset());
        let row = self.region.within[0] * self.element;
        let slice = row * self.region.within[1];
        Rect { origin: [at % row, at % slice / row, at / slice], size: [w * self.element, h, d], row, slice }
    }
}

const ORIGIN: &[usize; 3] = &[0; 3];

impl Queue {
    pub fn new(context: &Context, device: DeviceId, profile: bool) -> Result<Self> {
        let properties = if profile { cl::CL_QUEUE_PROFILING_ENABLE } else { 0 };
        // SAFETY: the context was made for this device. The 1.2 call is the one that every driver has.
        #[allow(deprecated)]
        let created = unsafe { cl::create_command_queue(context.0, device.0, properties) };
        created.map(Self).map_err(failed("make a queue"))
    }

    /// A failure shows in the status of the queue's events.
    pub fn flush(&self) {
        let _ = cl::flush(self.0);
    }

    /// Blocks in the driver, where nothing can interrupt it.
    pub fn finish(&self) -> Result<()> {
        cl::finish(self.0).map_err(failed("finish its work"))
    }

    pub fn marker(&self, waits: &[Event]) -> Result<Event> {
        let (count, list) = Event::list(waits);
        // SAFETY: the list is valid for the call.
        unsafe { cl::enqueue_marker_with_wait_list(self.0, count, list) }.map(Event).map_err(failed("queue a marker"))
    }

    /// Kernels are native code: what one does with its arguments is beyond this crate's promises.
    #[inline]
    pub fn launch(&self, kernel: &Kernel, grid: &Grid, waits: &[Event], wants_event: bool) -> Result<Option<Event>> {
        let optional = |sizes: &Option<[usize; 3]>| sizes.as_ref().map_or(ptr::null(), |sizes| sizes.as_ptr());
        let ((count, list), rank) = (Event::list(waits), grid.rank.min(3) as u32);
        let (offset, global, group) = (optional(&grid.offset), grid.global.as_ptr(), optional(&grid.group));
        // Each array has three sizes.
        enqueue_directly(wants_event, "launch the kernel", |library, event| {
            library.clEnqueueNDRangeKernel(self.0, kernel.0, rank, offset, global, group, count, list, event)
        })
    }

    /// The pattern's size must be a power of two up to 128 that divides the span's offset and size.
    pub fn fill(&self, to: Place<'_>, pattern: &[u8], waits: &[Event], wants_event: bool) -> Result<Option<Event>> {
        let ((n, list), data, size) = (Event::list(waits), pattern.as_ptr().cast(), pattern.len());
        // The driver copies the pattern before it returns.
        enqueue_directly(wants_event, "fill a buffer", |library, event| {
            library.clEnqueueFillBuffer(self.0, to.mem.0, data, size, to.offset(), to.bytes(), n, list, event)
        })
    }

    /// Writes zeros to a span of up to [`MOST_ZEROS`] bytes.
    pub fn write_zeros(&self, to: Place<'_>, waits: &[Event], wants_event: bool) -> Result<Option<Event>> {
        static ZEROS: [u8; MOST_ZEROS] = [0; MOST_ZEROS];
        let ((n, list), zeros) = (Event::list(waits), &ZEROS[..to.bytes()]);
        enqueue_directly(wants_event, "fill a buffer", |library, event| {
            let (offset, data) = (to.offset(), zeros.as_ptr().cast());
            library.clEnqueueWriteBuffer(self.0, to.mem.0, false.into(), offset, zeros.len(), data, n, list, event)
        })
    }

    /// Copies between places that do not overlap. One is a span, or both are images.
    pub fn copy(&self, from: Place<'_>, to: Place<'_>, waits: &[Event]) -> Result<Event> {
        let (q, src, dst, (n, list)) = (self.0, from.mem.0, to.mem.0, Event::list(waits));
        let (src_at, dst_at) = (from.region.origin.as_ptr(), to.region.origin.as_ptr());
        let (src_size, dst_size) = (from.region.size.as_ptr(), to.region.size.as_ptr());
        // SAFETY: no host memory is involved, and the driver checks the bounds.
        let queued = unsafe {
            match (from.is_image, to.is_image) {
                (true, true) => cl::enqueue_copy_image(q, src, dst, src_at, dst_at, dst_size, n, list),
                (true, false) => cl::enqueue_copy_image_to_buffer(q, src, dst, src_at, src_size, to.offset(), n, list),
                (false, true) => {
                    cl::enqueue_copy_buffer_to_image(q, src, dst, from.offset(), dst_at, dst_size, n, list)
                }
                _ if to.is_span() && from.is_span() => {
                    cl::enqueue_copy_buffer(q, src, dst, from.offset(), to.offset(), to.bytes(), n, list)
                }
                _ => {
                    // One is a block, and the other is a span that is seen as a block of the same size.
                    let block = if to.is_span() { from } else { to };
                    let packed = Region { origin: [0; 3], size: block.region.size, within: block.region.size };
                    let [a, b] = [from, to].map(|place| match place.is_span() {
                        true => Place { base: place.offset(), element: block.element, region: packed, ..place }.rect(),
                        false => place.rect(),
                    });
                    let (from, to, size) = (a.origin.as_ptr(), b.origin.as_ptr(), b.size.as_ptr());
                    cl::enqueue_copy_buffer_rect(q, src, dst, from, to, size, a.row, a.slice, b.row, b.slice, n, list)
                }
            }
        };
        queued.map(Event).map_err(failed("copy memory"))
    }

    /// Reads `places` one after another into `memory`. The event is the last read's.
    pub fn read(&self, places: &[Place<'_>], memory: HostMemory, waits: &[Event]) -> Result<(Event, Transfer)> {
        self.transfer(places, memory, waits, Self::read_to)
    }

    /// Writes `memory` to `places`, one after another. The event is the last write's.
    pub fn write(&self, places: &[Place<'_>], memory: HostMemory, waits: &[Event]) -> Result<(Event, Transfer)> {
        self.transfer(places, memory, waits, Self::write_from)
    }

    fn transfer(
        &self,
        places: &[Place<'_>],
        mut memory: HostMemory,
        waits: &[Event],
        enqueue: unsafe fn(&Self, Place<'_>, *mut c_void, &[Event]) -> Result<Event>,
    ) -> Result<(Event, Transfer)> {
        let (mut rest, mut last) = (&mut memory[..], None);
        for place in places {
            let (here, after) = rest.split_at_mut(place.bytes());
            rest = after;
            // SAFETY: `here` has the place's size, does not move with `memory`, and lives until the event is over.
            match unsafe { enqueue(self, *place, here.as_mut_ptr().cast(), waits) } {
                Ok(event) => last = Some(event),
                Err(error) => {
                    drop(last.map(|event| Transfer::new(&event, vec![memory])));
                    return Err(error);
                }
            }
        }
        let event = last.map_or_else(|| self.marker(waits), Ok)?;
        let transfer = Transfer::new(&event, vec![memory]);
        Ok((event, transfer))
    }

    /// # Safety
    /// `host` has room for the place, and stays valid and unused until the event is over.
    pub(super) unsafe fn read_to(&self, from: Place<'_>, host: *mut c_void, waits: &[Event]) -> Result<Event> {
        let (q, mem, (n, list)) = (self.0, from.mem.0, Event::list(waits));
        // SAFETY: the caller's promise.
        let queued = unsafe {
            if from.is_image {
                let (origin, size) = (from.region.origin.as_ptr(), from.region.size.as_ptr());
                cl::enqueue_read_image(q, mem, 0, origin, size, 0, 0, host, n, list)
            } else if from.is_span() {
                cl::enqueue_read_buffer(q, mem, 0, from.offset(), from.bytes(), host, n, list)
            } else {
                let Rect { origin, size, row, slice } = from.rect();
                let (at, zero, packed) = (origin.as_ptr(), ORIGIN.as_ptr(), (size[0], size[0] * size[1]));
                cl::enqueue_read_buffer_rect(
                    q,
                    mem,
                    0,
                    at,
                    zero,
                    size.as_ptr(),
                    row,
                    slice,
                    packed.0,
                    packed.1,
                    host,
                    n,
                    list,
                )
            }
        };
        queued.map(Event).map_err(failed("read memory"))
    }

    /// # Safety
    /// `host` holds the place's bytes by the time the write starts, and stays valid until the event is over.
    pub(super) unsafe fn write_from(&self, to: Place<'_>, host: *mut c_void, waits: &[Event]) -> Result<Event> {
        let (q, mem, (n, list)) = (self.0, to.mem.0, Event::list(waits));
        // SAFETY: the caller's promise.
        let queued = unsafe {
            if to.is_image {
                let (origin, size) = (to.region.origin.as_ptr(), to.region.size.as_ptr());
                cl::enqueue_write_image(q, mem, 0, origin, size, 0, 0, host, n, list)
            } else if to.is_span() {
                cl::enqueue_write_buffer(q, mem, 0, to.offset(), to.bytes(), host, n, list)
            } else {
                let Rect { origin, size, row, slice } = to.rect();
                let (at, zero, packed) = (origin.as_ptr(), ORIGIN.as_ptr(), (size[0], size[0] * size[1]));
                cl::enqueue_write_buffer_rect(
                    q,
                    mem,
                    0,
                    at,
                    zero,
                    size.as_ptr(),
                    row,
                    slice,
                    packed.0,
                    packed.1,
                    host,
                    n,
                    list,
                )
            }
        };
        queued.map(Event).map_err(failed("write memory"))
    }
}

/// Calls one of the library's own entries, because the wrappers always ask for an event.
#[inline]
fn enqueue_directly(
    wants_event: bool,
    what: &'static str,
    enqueue: impl FnOnce(&cl3::OpenClRuntime, *mut opencl3::types::cl_event) -> Option<i32>,
) -> Result<Option<Event>> {
    let mut event = ptr::null_mut();
    let slot = if wants_event { &raw mut event } else { ptr::null_mut() };
    let status = cl3::load_library().as_ref().ok().and_then(|library| enqueue(library, slot));
    match status.unwrap_or(code::INVALID_OPERATION) {
        code::SUCCESS => Ok(wants_event.then(|| Event(event))),
        code => Err(failed(what)(code)),
    }
}
