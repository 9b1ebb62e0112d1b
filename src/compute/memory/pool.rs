//! Where device memory goes when no allocation holds it: to be used again, or back to the driver.

use std::{
    cell::{Cell, RefCell},
    collections::{BTreeMap, VecDeque},
    rc::Rc,
};

use super::storage::{Access, Dimensions, SubBuffers};
use crate::{
    compute::{
        device::Device,
        schedule::{Event, Listener, Queue},
    },
    driver::{DeviceArray, Mem},
};

/// Allocation waits while more than this has been released but is still in use by queued work.
const MOST_DYING: usize = 64 << 20;
const MOST_SPARE_BLOCKS: usize = 512;

/// Device memory that no allocation holds.
pub(super) struct Block {
    pub sub_buffers: SubBuffers,
    pub mem: Mem,
    pub age: u64,
    pub dimensions: Dimensions,
    pub access: Access,
    /// Last, since dropping it tells the tool that its memory is free.
    pub lender: Option<DeviceArray>,
}

impl Block {
    pub fn new(mem: Mem, age: u64, dimensions: Dimensions) -> Self {
        Self { sub_buffers: SubBuffers::new(), mem, age, dimensions, access: Access::default(), lender: None }
    }
}

/// One device's memory.
pub(super) struct Pool {
    /// Bytes that allocations hold.
    live: Cell<usize>,
    unheld: RefCell<Unheld>,
    device: Rc<Device>,
}

#[derive(Default)]
struct Unheld {
    spare: VecDeque<Block>,
    spare_bytes: usize,
    /// The sizes of released blocks, which the driver holds until these commands are done.
    dying: VecDeque<(Event, usize)>,
    /// Released blocks that the driver is told of only when their commands are done.
    lingering: Vec<Block>,
}

impl Pool {
    #[inline]
    pub fn device(&self) -> &Rc<Device> {
        &self.device
    }

    /// The bytes that allocations hold.
    pub fn live(&self) -> usize {
        self.live.get()
    }

    /// Those, and the bytes that are waiting to be used again.
    pub fn allocated(&self) -> usize {
        self.live() + self.unheld.borrow().spare_bytes
    }

    /// Counts a block that an allocation is about to hold.
    pub fn count_live(&self, block: &Block) {
        self.live.set(self.live() + block.dimensions.bytes);
    }

    /// Takes the memory of an allocation that has gone.
    pub fn take_back(&self, block: Block, is_reusable: bool) {
        if block.lender.is_none() {
            self.live.set(self.live() - block.dimensions.bytes);
        }
        let (mut unheld, info) = (self.unheld.borrow_mut(), self.device.info());
        if !is_reusable {
            // It may have destructors, and rusticl would call those before its commands are done.
            return unheld.release(block, true);
        }
        unheld.spare_bytes += block.dimensions.bytes;
        unheld.spare.push_back(block);
        unheld.trim(match info.shares_host_memory {
            true => (64 << 20).max(self.live()),
            false => usize::try_from(info.memory / 8).unwrap_or(usize::MAX).min((128 << 20).max(2 * self.live())),
        });
    }

    /// Releases spare blocks, oldest first, until they take no more than `room`.
    pub fn trim(&self, room: usize) {
        self.unheld.borrow_mut().trim(room);
    }

    /// A spare block that `queue` can use without waiting for any other.
    pub fn take_spare(&self, queue: &Queue, dimensions: Dimensions) -> Option<Block> {
        // Its sub-buffers would be in the way of new ones, and can go only once no command uses them.
        let must_be_bare = self.device.quirks().fragile_sub_buffers;
        let fits = |block: &Block| {
            block.dimensions == dimensions
                && (!must_be_bare || block.sub_buffers.is_empty() || block.access.is_idle())
                && block.access.pending().all(|event| event.queue() == queue.number())
        };
        let mut unheld = self.unheld.borrow_mut();
        let place = unheld.spare.iter().rposition(fits)?;
        let mut block = unheld.spare.remove(place)?;
        if must_be_bare {
            block.sub_buffers.clear();
        }
        unheld.spare_bytes -= dimensions.bytes;
        Some(Block { access: block.access.reused(), ..block })
    }

    /// The command to wait for, if too much released memory is still in use.
    pub fn backlog(&self) -> Option<Event> {
        let (mut unheld, mut newer) = (self.unheld.borrow_mut(), 0);
        unheld.sweep();
        let oldest_allowed = unheld.dying.iter().rev().find(|(_, bytes)| {
            newer += bytes;
            newer > MOST_DYING
        });
        oldest_allowed.map(|(event, _)| event.clone())
    }
}

impl Unheld {
    fn release(&mut self, block: Block, must_linger: bool) {
        self.dying.extend(block.access.last_pending().map(|event| (event.clone(), block.dimensions.bytes)));
        self.lingering.extend((must_linger || !block.sub_buffers.is_empty()).then_some(block));
        self.sweep();
    }

    /// Lets go of released memory whose commands are done.
    fn sweep(&mut self) {
        self.dying.retain(|(event, _)| !event.is_done());
        self.lingering.retain(|block| !block.access.is_idle());
    }

    fn trim(&mut self, room: usize) {
        while (self.spare_bytes > room || self.spare.len() > MOST_SPARE_BLOCKS)
            && let Some(block) = self.spare.pop_front()
        {
            self.spare_bytes -= block.dimensions.bytes;
            self.release(block, false);
        }
    }
}

/// The pool of each device that has been used, by the device's index.
#[derive(Default)]
pub struct Pools(RefCell<BTreeMap<usize, Rc<Pool>>>);

impl Pools {
    pub(super) fn of(&self, device: &Rc<Device>) -> Rc<Pool> {
        let new = || Rc::new(Pool { live: Cell::new(0), unheld: RefCell::default(), device: device.clone() });
        self.0.borrow_mut().entry(device.index()).or_insert_with(new).clone()
    }

    /// The bytes that allocations hold, on all devices.
    pub(super) fn live(&self) -> usize {
        self.0.borrow().values().map(|pool| pool.live()).sum()
    }

    /// Lets go of released memory whose commands are done.
    pub(super) fn sweep(&self) {
        for pool in self.0.borrow().values() {
            pool.unheld.borrow_mut().sweep();
        }
    }

    /// Gives the driver all memory that no allocation holds.
    pub fn release_all(&self) {
        for pool in self.0.borrow().values() {
            pool.trim(0);
        }
        self.sweep();
    }
}

impl Listener for Pools {
    fn drop_finished_events(&self) {
        self.sweep();
        for pool in self.0.borrow().values() {
            for block in pool.unheld.borrow_mut().spare.iter_mut().filter(|block| block.access.is_idle()) {
                block.access = Access::default();
            }
        }
    }
}
