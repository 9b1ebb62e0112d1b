//! Reading an output into memory that another process shares.

use std::sync::Arc;

use super::{HostPool, Work};
use crate::{
    compute::memory::Memory,
    driver::{self, HostMemory},
    error::Result,
    system::Segment,
};

/// The system cannot page pinned memory out.
const LARGEST_PINNED: usize = 512 << 20;

/// A segment that outputs are read into. Once it is used a second time it is pinned, if the device is quicker with that.
pub struct Room {
    segment: Arc<Segment>,
    pinned: Option<HostMemory>,
    has_been_used: bool,
}

impl Room {
    pub fn new(segment: Segment) -> Self {
        Self { segment: segment.into(), pinned: None, has_been_used: false }
    }

    pub fn segment(&self) -> &Arc<Segment> {
        &self.segment
    }

    /// Its first `bytes` as pinned memory, which `put_back` takes again. `pinning` is a context and an idle queue.
    pub(super) fn take_pinned(
        &mut self,
        bytes: usize,
        pinning: Option<(&driver::Context, &driver::Queue)>,
    ) -> Option<HostMemory> {
        let is_worthwhile = std::mem::replace(&mut self.has_been_used, true) && bytes <= LARGEST_PINNED;
        let pinned = self.pinned.take().or_else(|| {
            let (context, queue) = pinning.filter(|_| is_worthwhile)?;
            HostMemory::pinned_over(context, queue, &mut self.segment)
        });
        Some(pinned?.resized(bytes))
    }

    pub(super) fn put_back(&mut self, pinned: HostMemory) {
        self.pinned = Some(pinned);
    }

    /// Lends its first `bytes` while it is not pinned. `None` if it cannot be written to.
    pub(super) fn fill<T>(&mut self, bytes: usize, write: impl FnOnce(&mut [u8]) -> T) -> Option<T> {
        Arc::get_mut(&mut self.segment)?.fill(|all| write(&mut all[..bytes])).ok()
    }
}

impl Work {
    /// Reads all of a buffer or an image to the start of `room`. `None` if that cannot be written to.
    pub fn read_to_room(&self, from: &Memory, room: &mut Room) -> Option<Result<()>> {
        let device = from.device();
        let pinning = device.context().ok().zip(device.host_queue().ok()).filter(|_| HostPool::pins_for(device));
        let Some(host) = room.take_pinned(from.bytes(), pinning) else {
            return room.fill(from.bytes(), |bytes| self.read_into(from, bytes));
        };
        Some(self.read_whole_to(from, host).map(|host| room.put_back(host)))
    }
}
