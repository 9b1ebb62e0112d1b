//! Host memory for large outputs, which is used again once the client has let go of them.
//!
//! Fresh pages cost several times as much as the transfer into them, and a GPU reaches pinned memory directly.

use std::{
    sync::{Arc, Weak},
    time::{Duration, Instant},
};

use parking_lot::Mutex;

use super::Work;
use crate::{
    compute::{command::Command, device::Device, memory::Memory},
    data::{Array, Backing, Bytes, Part, Region, zeroed},
    driver::{self, FilledMemory, HostMemory},
    error::Result,
};

/// The heap is quick enough with less than this.
const LEAST_POOLED: usize = 1 << 20;
/// The most that a pool has, in use and spare. The system cannot page pinned memory out.
const MOST_POOLED: usize = 1 << 30;
/// Memory that has been spare for this long is freed when an output needs another size.
const LONGEST_SPARE: Duration = Duration::from_secs(1);

pub struct HostPool {
    limit: usize,
    stock: Mutex<Stock>,
}

#[derive(Default)]
struct Stock {
    /// Oldest first, with when each came back.
    spare: Vec<(HostMemory, Instant)>,
    leased_bytes: usize,
}

/// Counts memory against its pool's limit until it is dropped.
pub struct Lease {
    pool: Weak<HostPool>,
    bytes: usize,
}

/// An output's bytes, in a client's hands.
struct Lent {
    memory: Option<FilledMemory>,
    lease: Lease,
}

impl Default for HostPool {
    fn default() -> Self {
        Self { limit: MOST_POOLED, stock: Mutex::default() }
    }
}

impl HostPool {
    /// A driver that is not safe on two threads cannot have its memory freed on the client's.
    pub(super) fn pins_for(device: &Device) -> bool {
        device.quirks().prefers_pinned_memory && !device.quirks().runs_on_caller
    }

    /// Memory for `bytes`, unless they are few, or the pool or the system has no more.
    /// With `pinning`, new memory is pinned in that context, by that idle queue.
    pub(super) fn take(
        self: &Arc<Self>,
        bytes: usize,
        pinning: Option<(&driver::Context, &driver::Queue)>,
    ) -> Option<(HostMemory, Lease)> {
        let mut stock = (bytes >= LEAST_POOLED).then(|| self.stock.lock())?;
        let fits = |memory: &HostMemory| match memory {
            HostMemory::Pinned(..) => (bytes..=2 * bytes).contains(&memory.capacity()),
            HostMemory::Heap(heap) => heap.len() == bytes,
        };
        let spare = stock.spare.iter().rposition(|(memory, _)| fits(memory)).map(|at| stock.spare.remove(at).0);
        let capacity = spare.as_ref().map_or(bytes, HostMemory::capacity);
        let room = self.limit.checked_sub(stock.leased_bytes + capacity)?;
        let mut spare_bytes: usize = stock.spare.iter().map(|(memory, _)| memory.capacity()).sum();
        let is_unwanted = |(memory, since): &mut (HostMemory, Instant)| {
            let is_unwanted = spare_bytes > room || (spare.is_none() && since.elapsed() > LONGEST_SPARE);
            spare_bytes -= if is_unwanted { memory.capacity() } else { 0 };
            is_unwanted
        };
        let unwanted: Vec<_> = stock.spare.extract_if(.., is_unwanted).collect();
        stock.leased_bytes += capacity;
        // Freeing and pinning take a while, and the client's thread needs the lock to drop an output.
        drop((stock, unwanted));
        let lease = Lease { pool: Arc::downgrade(self), bytes: capacity };
        let memory = match (spare, pinning) {
            (Some(spare), _) => spare,
            (None, Some((context, queue))) => HostMemory::pinned(context, queue, bytes).ok()?,
            (None, None) => HostMemory::Heap(zeroed(bytes).ok()?),
        };
        Some((memory.resized(bytes), lease))
    }
}

impl Lease {
    /// The memory, which has been filled, as bytes that go back to the pool when their last clone is dropped.
    pub(super) fn lend(self, memory: HostMemory) -> Bytes {
        Bytes::Foreign(Arc::new(Lent { memory: Some(memory.into()), lease: self }))
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if let Some(pool) = self.pool.upgrade() {
            pool.stock.lock().leased_bytes -= self.bytes;
        }
    }
}

impl Backing for Lent {
    fn bytes(&self) -> &[u8] {
        self.memory.as_ref().map_or(&[], FilledMemory::bytes)
    }
}

impl Drop for Lent {
    fn drop(&mut self) {
        if let Some((pool, memory)) = self.lease.pool.upgrade().zip(self.memory.take()) {
            let mut stock = pool.stock.lock();
            stock.leased_bytes -= std::mem::take(&mut self.lease.bytes);
            stock.spare.push((memory.into_inner(), Instant::now()));
        }
    }
}

// Its lock guards only a list and a sum, which a panic cannot leave half changed.
impl std::panic::RefUnwindSafe for HostPool {}

impl Work {
    /// Reads all of a buffer or an image, straight into memory of the pool's if that has some.
    pub fn read_pooled(&self, from: &Memory, pool: &Arc<HostPool>) -> Result<Array> {
        let (device, shape) = (from.device(), from.shape());
        let pinning = HostPool::pins_for(device).then_some((device.context()?, device.host_queue()?));
        let Some((host, lease)) = pool.take(from.bytes(), pinning) else { return self.read(from, Part::Whole) };
        Array::over(from.ty().clone(), shape, lease.lend(self.read_whole_to(from, host)?))
    }

    /// Gives `host` back, filled.
    pub(super) fn read_whole_to(&self, from: &Memory, host: HostMemory) -> Result<HostMemory> {
        let read = Command::Read { from, region: Region::whole(from.shape()), host, shape: from.shape() };
        let event = self.gate.submit(&*self.scheduler().queue_for(from.device())?, read)?;
        self.scheduler().wait(&event, None)?;
        event.take_arrived()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn memory_is_used_again_only_once_it_is_let_go_and_never_passes_the_limit() {
        const MIB: usize = 1 << 20;
        let pool = Arc::new(HostPool { limit: 5 * MIB, ..HostPool::default() });
        // Gives what the memory last held too.
        let take = |size, mark| {
            let (mut memory, lease) = pool.take(size * MIB, None)?;
            Some((std::mem::replace(&mut memory[0], mark), lease.lend(memory)))
        };
        let (first, second) = (take(2, 1).unwrap(), take(2, 2).unwrap());
        assert!(take(2, 3).is_none());
        let clone = first.1.clone();
        drop(first);
        assert!(take(2, 3).is_none());
        drop(clone);
        assert_eq!((take(2, 3).unwrap().0, second.1[0]), (1, 2));

        // The spare piece has to go, to make room for another size.
        let larger = take(3, 4).unwrap();
        assert!(pool.stock.lock().spare.is_empty() && take(1, 5).is_none());
        drop(pool);
        assert_eq!((larger.1.len(), larger.1[0]), (3 * MIB, 4));
    }
}
