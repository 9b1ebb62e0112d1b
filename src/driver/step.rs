//! Host code as a command, through `clEnqueueNativeKernel`.

use std::{collections::BTreeMap, ffi::c_void, marker::PhantomData, ops::Range, ptr};

use opencl3::command_queue as cl;

use super::{Event, Mem, Queue, View, failed};
use crate::{
    data::{Shape, Type, zeroed},
    error::Result,
};

/// Bytes of a buffer that a step uses. `mem` is never a sub-buffer: PoCL would hand over its parent's base.
pub struct Loan {
    pub mem: Mem,
    /// Orders buffers by when they were made, and tells them apart.
    pub age: u64,
    pub range: Range<usize>,
    pub writable: bool,
}

/// The work of a step, given a window on each loan. It must not unwind.
pub type Job = Box<dyn FnOnce(&[Window<'_>]) + Send>;

/// Memory that the host may use for `'a`.
#[derive(Clone, Copy)]
pub struct Window<'a> {
    pointer: *mut u8,
    bytes: usize,
    memory: PhantomData<&'a mut [u8]>,
}

impl<'a> Window<'a> {
    /// # Safety
    /// The memory is valid for `'a`, and used by this thread alone if it is ever written.
    pub(super) unsafe fn new(pointer: *mut u8, bytes: usize) -> Self {
        Self { pointer, bytes, memory: PhantomData }
    }

    pub fn empty() -> Self {
        Self { pointer: ptr::dangling_mut(), bytes: 0, memory: PhantomData }
    }

    /// Views may overlap, so hold a slice from only one at a time.
    pub fn view(self, offset: usize, ty: Type, shape: Shape, writable: bool) -> View<'a> {
        assert!(offset + shape.count() * ty.size() <= self.bytes, "a view must lie inside its window");
        View { pointer: self.pointer.wrapping_add(offset), ty, shape, writable, written: false, memory: PhantomData }
    }

    /// Calls `run` with the windows, of which those that `is_copied` marks are replaced by windows on private copies.
    pub fn with_copies<T>(windows: &[Self], is_copied: &[bool], run: impl FnOnce(&[Window<'_>]) -> T) -> Result<T> {
        /// That of the widest OpenCL type.
        const ALIGNMENT: usize = 128;
        let (mut windows, mut copies) = (windows.to_vec(), Vec::new());
        for (window, _) in windows.iter_mut().zip(is_copied).filter(|(_, is_copied)| **is_copied) {
            let block = copies.push_mut(zeroed(window.bytes + ALIGNMENT)?).as_mut_ptr();
            let copy = block.wrapping_add(window.pointer.addr().wrapping_sub(block.addr()) % ALIGNMENT);
            // SAFETY: the block has room for the window from any offset below the alignment, and outlives `run`.
            unsafe { copy.copy_from_nonoverlapping(window.pointer, window.bytes) };
            window.pointer = copy;
        }
        Ok(run(&windows))
    }
}

/// What the first word of a native kernel's argument block points to.
struct QueuedJob {
    job: Job,
    /// For each loan, which of the block's addresses it lies in, and where.
    ranges: Vec<(usize, Range<usize>)>,
}

/// The rest of the block is one address per buffer, which the driver has put in place of its `cl_mem`.
unsafe extern "C" fn run_call(block: *mut c_void) {
    let block = block.cast::<*mut u8>();
    // SAFETY: the block is the driver's copy of the one in `Queue::native`, and this runs once.
    let (call, windows) = unsafe {
        let call = Box::from_raw(block.read_unaligned().cast::<QueuedJob>());
        let window = |(i, range): &(usize, Range<usize>)| {
            Window::new(block.add(1 + i).read_unaligned().add(range.start), range.len())
        };
        let windows: Vec<_> = call.ranges.iter().map(window).collect();
        (call, windows)
    };
    (call.job)(&windows);
}

impl Queue {
    /// Only for a device that has native kernels: rusticl crashes if it is asked.
    pub fn native(&self, loans: &[Loan], job: Job, waits: &[Event]) -> Result<Event> {
        // PoCL sorts the buffers by age and drops repeats, but not the places where their addresses go:
        // in any other order, a step would get one buffer's memory for another's.
        let by_age: BTreeMap<u64, *mut c_void> = loans.iter().map(|loan| (loan.age, loan.mem.0)).collect();
        let ranges = loans.iter().map(|loan| (by_age.range(..loan.age).count(), loan.range.clone())).collect();
        let call = Box::into_raw(Box::new(QueuedJob { job, ranges }));
        let mems: Vec<*mut c_void> = by_age.into_values().collect();
        let mut block: Vec<*mut c_void> = std::iter::once(call.cast()).chain(mems.clone()).collect();
        let (size, start) = (size_of_val(&block[..]), block.as_mut_ptr());
        let slots: Vec<*const c_void> = (1..block.len()).map(|i| start.wrapping_add(i).cast_const().cast()).collect();
        let (list, slots) = if mems.is_empty() { (ptr::null(), ptr::null()) } else { (mems.as_ptr(), slots.as_ptr()) };
        let ((count, waits), loans) = (Event::list(waits), mems.len() as u32);
        // SAFETY: the driver copies the block. The method of `opencl3` with this name passes a wrong size.
        let queued = unsafe {
            cl::enqueue_native_kernel(self.0, Some(run_call), start.cast(), size, loans, list, slots, count, waits)
        };
        queued.map(Event).map_err(|code| {
            // SAFETY: the driver did not take the call.
            drop(unsafe { Box::from_raw(call) });
            failed("queue a native kernel")(code)
        })
    }
}
