//! Making allocations, within the device's limits and the tool's.

use std::{cell::Cell, rc::Rc};

use super::{
    Memory, Pools,
    allocation::Allocation,
    ownership::Ownership,
    pool::{Block, Pool},
    sampler::check_image,
    storage::{Dimensions, Storage},
};
use crate::{
    compute::{
        device::Device,
        schedule::{Collection, Queue, Scheduler},
    },
    data::{Shape, Type},
    driver::{DeviceArray, ImageFormat, Mem},
    error::{Error, ErrorKind, Result, code, sized},
};

/// Lua's collector cannot see device memory, so it is run whenever this much more has been allocated.
const COLLECT_EVERY: usize = 64 << 20;
/// From this size, it pays to look for a buffer that the script has only just dropped before asking the driver.
const WORTH_A_LOOK: usize = 4 << 20;
/// For smaller ones it pays once this many have been made since the last look; or twice as many, after each in vain.
const MADE_PER_LOOK: usize = 128;

pub struct Allocator {
    scheduler: Rc<Scheduler>,
    pools: Rc<Pools>,
    /// The most bytes that the tool lets a script hold.
    limit: Cell<Option<usize>>,
    /// Bytes that are not held against the limit.
    exempt: Cell<usize>,
    since_collection: Cell<usize>,
    /// How many allocations there have been since the last look for dropped ones.
    since_look: Cell<usize>,
    /// How many make the next look due.
    look_after: Cell<usize>,
}

impl Dimensions {
    fn of(ty: &Type, shape: Shape, format: Option<ImageFormat>) -> Result<Self> {
        // Drivers have no empty buffers.
        Ok(Self { bytes: shape.bytes(ty.size())?.max(1), image: format.map(|format| (format, shape)) })
    }
}

impl Allocator {
    pub fn new(scheduler: Rc<Scheduler>, pools: Rc<Pools>, limit: Option<usize>) -> Self {
        let ((exempt, since_collection, since_look), look_after) = (Default::default(), MADE_PER_LOOK.into());
        Self { scheduler, pools, limit: limit.into(), exempt, since_collection, since_look, look_after }
    }

    /// A buffer, or with `format` an image, with undefined contents, for first use on `queue`.
    pub fn allocate(&self, queue: &Queue, ty: Type, shape: Shape, format: Option<ImageFormat>) -> Result<Memory> {
        if let Some(format) = format {
            check_image(queue.device(), format, shape)?;
        }
        if ty.size() == 0 {
            return Err(Error::coded(code::INVALID_BUFFER_SIZE, format!("{ty} has no size")));
        }
        let storage = self.find_storage(queue, Dimensions::of(&ty, shape, format)?)?;
        Ok(Memory::new(Allocation::new(storage, Ownership::Sole, self.scheduler.next_number()), ty, shape, format))
    }

    /// An allocation in the tool's own memory.
    pub fn adopt(&self, device: &Rc<Device>, array: &DeviceArray) -> Result<Memory> {
        let (ty, shape, number) = (array.ty().clone(), array.shape(), self.scheduler.next_number());
        let block = Block::new(array.mem.clone(), number, Dimensions::of(&ty, shape, array.format)?);
        let storage = Storage::new(self.pools.of(device), Block { lender: Some(array.clone()), ..block });
        Ok(Memory::new(Allocation::new(storage, Ownership::Frozen, number), ty, shape, array.format))
    }

    /// Call before making host memory that an event will hold, which the collector cannot see either.
    pub fn expect_host_memory(&self, bytes: usize) {
        self.collect_if_due(self.pools.live(), bytes);
    }

    /// Lets go of released memory whose commands are known to be done.
    pub fn sweep(&self) {
        self.pools.sweep();
    }

    /// Sets whether the memory that is held now counts toward the limit.
    pub fn exempt_what_is_held(&self, is_exempt: bool) {
        self.exempt.set(if is_exempt { self.pools.live() } else { 0 });
    }

    /// Runs work of the host's own, which must not fail for the limit's sake.
    pub fn without_limit<T>(&self, run: impl FnOnce() -> T) -> T {
        let limit = self.limit.take();
        let result = run();
        self.limit.set(limit);
        result
    }

    fn find_storage(&self, queue: &Queue, dimensions: Dimensions) -> Result<Rc<Storage>> {
        let (pool, info, bytes) = (self.pools.of(queue.device()), queue.device().info(), dimensions.bytes);
        if bytes > info.max_allocation {
            let (size, most) = (sized(bytes), sized(info.max_allocation));
            let message = format!("{size} is more than the {most} that {} allows in one piece", info.name);
            return Err(Error::coded(code::INVALID_BUFFER_SIZE, message));
        }
        let room = self.room_after(bytes)?;
        let spare = || pool.take_spare(queue, dimensions);
        self.since_look.update(|made| made + 1);
        let found = spare().or_else(|| self.look_among_dropped(bytes, spare));
        let block = match found.or_else(|| self.collect_if_due(pool.live(), bytes).then(spare).flatten()) {
            Some(block) => block,
            None => {
                pool.trim(room);
                Block::new(self.ask_driver(&pool, dimensions)?, self.scheduler.next_number(), dimensions)
            }
        };
        pool.count_live(&block);
        Ok(Storage::new(pool, block))
    }

    /// What the tool's limit leaves once `bytes` more are allocated.
    fn room_after(&self, bytes: usize) -> Result<usize> {
        let Some(limit) = self.limit.get() else { return Ok(usize::MAX) };
        let held = || self.pools.live().saturating_sub(self.exempt.get());
        let room = || limit.checked_sub(held())?.checked_sub(bytes);
        let after_collecting = || {
            self.scheduler.collect_garbage(Collection::Full);
            room()
        };
        room().or_else(after_collecting).ok_or_else(|| {
            let message = format!("no room for {} within the limit of {} of device memory", sized(bytes), sized(limit));
            let error = Error::coded(code::MEM_OBJECT_ALLOCATION_FAILURE, message).with_kind(ErrorKind::Limit);
            error.with_note(format!("the script holds {}", sized(held())))
        })
    }

    /// Asks for a `spare` block again after a quick collection, if one is due.
    fn look_among_dropped(&self, bytes: usize, spare: impl Fn() -> Option<Block>) -> Option<Block> {
        if bytes < WORTH_A_LOOK && self.since_look.get() < self.look_after.get() {
            return None;
        }
        self.since_look.set(0);
        self.scheduler.collect_garbage(Collection::Young);
        let found = spare();
        if bytes < WORTH_A_LOOK {
            self.look_after.update(|due| if found.is_some() { MADE_PER_LOOK } else { 2 * due });
        }
        found
    }

    fn collect_if_due(&self, live: usize, bytes: usize) -> bool {
        self.since_collection.set(self.since_collection.get() + bytes);
        // In proportion to what is alive, so that building up a large set of buffers is not quadratic.
        let is_due = self.since_collection.get() > COLLECT_EVERY.max(live / 2);
        if is_due {
            self.since_collection.set(0);
            self.scheduler.collect_garbage(Collection::Full);
        }
        is_due
    }

    fn ask_driver(&self, pool: &Pool, dimensions: Dimensions) -> Result<Mem> {
        if let Some(event) = pool.backlog() {
            self.scheduler.pace(&event)?;
        }
        let (device, info) = (pool.device(), pool.device().info());
        let attempt = || {
            // Drivers allocate lazily, and would fail, or be killed, only at first use.
            if (pool.allocated() + dimensions.bytes) as u64 > info.memory {
                return Err(Error::from_code(code::MEM_OBJECT_ALLOCATION_FAILURE));
            }
            match dimensions.image {
                Some((format, shape)) => Mem::image(device.context()?, format, shape),
                None => Mem::buffer(device.context()?, dimensions.bytes),
            }
        };
        attempt().or_else(|_| {
            self.scheduler.collect_garbage(Collection::Full);
            pool.trim(0);
            self.scheduler.catch_up_everywhere()?;
            attempt().map_err(|cause| {
                let (live, total) = (sized(pool.live()), sized(info.memory as usize));
                let message = format!("no room for {} on {}", sized(dimensions.bytes), info.name);
                Error::coded(cause.code().unwrap_or(code::MEM_OBJECT_ALLOCATION_FAILURE), message)
                    .with_note(format!("the script holds {live} of the device's {total}"))
            })
        })
    }
}
