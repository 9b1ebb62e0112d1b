//! Allocating device memory within its limits, and the pool that it goes back to.

use std::{collections::VecDeque, rc::Rc};

use smallvec::SmallVec;

use crate::compute::{
    Compute, Device, Event, Queue,
    storage::{Access, Parts, Recipe, Storage},
};
use crate::{
    driver::{DeviceArray, DeviceInfo, Mem},
    error::{Error, ErrorKind, Result, code, sized},
};

/// Lua's collector cannot see device memory, so it is run whenever this much more has been allocated.
const COLLECT_EVERY: usize = 64 << 20;
/// Allocation waits while more than this has been released but is still in use by queued work.
const MOST_DYING: usize = 64 << 20;
const MOST_POOLED_BLOCKS: usize = 256;

/// Device memory that no allocation holds.
pub struct Block {
    pub parts: Parts,
    pub mem: Mem,
    pub age: u64,
    pub recipe: Recipe,
    pub access: Access,
    /// Last, since dropping it tells the tool that its memory is free.
    pub lender: Option<DeviceArray>,
}

impl Block {
    pub fn new(mem: Mem, age: u64, recipe: Recipe) -> Self {
        Self { parts: Parts::new(), mem, age, recipe, access: Access::default(), lender: None }
    }
}

#[derive(Default)]
pub struct Pool {
    /// Bytes that allocations hold.
    live: usize,
    spare: VecDeque<Block>,
    spare_bytes: usize,
    /// Released memory that the driver holds until these commands are done.
    dying: VecDeque<(Event, usize)>,
    /// Released memory that the driver is told of when its commands are done.
    lingering: Vec<Block>,
}

impl Pool {
    /// Takes the memory of an allocation that has gone.
    pub fn take_back(&mut self, block: Block, is_reusable: bool, device: &DeviceInfo) {
        self.live -= if block.lender.is_some() { 0 } else { block.recipe.bytes };
        if !is_reusable {
            return self.release(block, true);
        }
        self.spare_bytes += block.recipe.bytes;
        self.spare.push_back(block);
        self.trim(match device.shares_host_memory {
            true => (64 << 20).max(self.live),
            false => usize::try_from(device.memory / 8).unwrap_or(usize::MAX).min((128 << 20).max(2 * self.live)),
        });
    }

    /// With `lingers`, only once its commands are done: rusticl would call its destructors before that.
    fn release(&mut self, block: Block, lingers: bool) {
        let last = block.access.pending().max_by_key(|event| event.0.number);
        self.dying.extend(last.map(|event| (event.clone(), block.recipe.bytes)));
        self.lingering.extend((lingers || !block.parts.is_empty()).then_some(block));
        self.sweep();
    }

    /// Lets go of finished commands, which on rusticl hold their buffers.
    pub fn sweep(&mut self) {
        self.dying.retain(|(event, _)| !event.is_done());
        self.lingering.retain(|block| block.access.pending().next().is_some());
    }

    /// As `sweep`, and for the spare blocks too.
    pub fn sweep_all(&mut self) {
        self.sweep();
        for block in self.spare.iter_mut().filter(|block| block.access.pending().next().is_none()) {
            block.access = Access::default();
        }
    }

    pub fn trim(&mut self, room: usize) {
        while (self.spare_bytes > room || self.spare.len() > MOST_POOLED_BLOCKS)
            && let Some(block) = self.spare.pop_front()
        {
            self.spare_bytes -= block.recipe.bytes;
            self.release(block, false);
        }
    }

    /// A block that `queue` can use without waiting for any other.
    fn take(&mut self, queue: &Queue, recipe: Recipe) -> Option<Block> {
        let fits = |block: &Block| block.recipe == recipe && block.access.pending().all(|e| e.0.queue == queue.id);
        let mut block = self.spare.remove(self.spare.iter().rposition(fits)?)?;
        self.spare_bytes -= recipe.bytes;
        let last = block.access.pending().max_by_key(|event| event.0.number).cloned();
        block.access = Access { write: last, reads: SmallVec::new() };
        Some(block)
    }

    /// The command to wait for, if too much released memory is still in use.
    fn backlog(&mut self) -> Option<Event> {
        self.sweep();
        let mut newer = 0;
        let oldest_allowed = self.dying.iter().rev().find(|(_, bytes)| {
            newer += bytes;
            newer > MOST_DYING
        });
        oldest_allowed.map(|(event, _)| event.clone())
    }
}

impl Compute {
    /// Memory with undefined contents, for first use on `queue`.
    pub(in crate::compute) fn allocate(&self, queue: &Queue, recipe: Recipe) -> Result<Rc<Storage>> {
        let device = &queue.device;
        if recipe.bytes > device.info.max_allocation {
            let (size, most) = (sized(recipe.bytes), sized(device.info.max_allocation));
            let message = format!("{size} is more than the {most} that {} allows in one piece", device.info.name);
            return Err(Error::coded(code::INVALID_BUFFER_SIZE, message));
        }
        let room = self.room_after(recipe.bytes)?;
        let take = || device.pool.borrow_mut().take(queue, recipe);
        let pooled = take().or_else(|| self.collect_if_due(device, recipe.bytes).then(take).flatten());
        let block = match pooled {
            Some(block) => block,
            None => {
                device.pool.borrow_mut().trim(room);
                Block::new(self.allocate_anew(device, recipe)?, self.tick(), recipe)
            }
        };
        device.pool.borrow_mut().live += recipe.bytes;
        Ok(Storage::new(device.clone(), block))
    }

    /// The bytes that allocations hold, on all devices.
    pub(in crate::compute) fn live_bytes(&self) -> usize {
        self.devices.get().into_iter().flatten().flatten().map(|device| device.pool.borrow().live).sum()
    }

    /// What the tool's limit leaves once `bytes` more are allocated.
    fn room_after(&self, bytes: usize) -> Result<usize> {
        let Some(limit) = self.settings.memory_limit.filter(|_| !self.is_rolling_back.get()) else {
            return Ok(usize::MAX);
        };
        // What the running version holds is not held against one on trial, or no edit could cure a leak.
        let inherited = self.trial.borrow().as_ref().map_or(0, |trial| trial.inherited);
        let held = || self.live_bytes().saturating_sub(inherited);
        let room = || limit.checked_sub(held())?.checked_sub(bytes);
        let after_collecting = || {
            self.callbacks.collect();
            room()
        };
        room().or_else(after_collecting).ok_or_else(|| {
            let message = format!("no room for {} within the limit of {} of device memory", sized(bytes), sized(limit));
            let error = Error::coded(code::MEM_OBJECT_ALLOCATION_FAILURE, message).with_kind(ErrorKind::Limit);
            error.with_note(format!("the script holds {}", sized(held())))
        })
    }

    fn collect_if_due(&self, device: &Device, bytes: usize) -> bool {
        self.debt.set(self.debt.get() + bytes);
        // In proportion to what is alive, so that building up a large set of buffers is not quadratic.
        let due = self.debt.get() > COLLECT_EVERY.max(device.pool.borrow().live / 2);
        if due {
            self.debt.set(0);
            self.callbacks.collect();
        }
        due
    }

    fn allocate_anew(&self, device: &Device, recipe: Recipe) -> Result<Mem> {
        let backlog = device.pool.borrow_mut().backlog();
        backlog.map_or(Ok(()), |event| self.pace(&event))?;
        let attempt = || {
            // Drivers allocate lazily, and would fail, or be killed, only at first use.
            let pool = device.pool.borrow();
            if (pool.live + pool.spare_bytes + recipe.bytes) as u64 > device.info.memory {
                return Err(Error::from_code(code::MEM_OBJECT_ALLOCATION_FAILURE));
            }
            match recipe.image {
                Some((format, shape)) => Mem::image(device.context()?, format, shape),
                None => Mem::buffer(device.context()?, recipe.bytes),
            }
        };
        attempt().or_else(|_| {
            self.callbacks.collect();
            device.pool.borrow_mut().trim(0);
            self.all_queues().iter().filter_map(|queue| queue.last()).try_for_each(|last| self.pace(&last))?;
            attempt().map_err(|cause| {
                let (live, total) = (sized(device.pool.borrow().live), sized(device.info.memory as usize));
                let message = format!("no room for {} on {}", sized(recipe.bytes), device.info.name);
                Error::coded(cause.code().unwrap_or(code::MEM_OBJECT_ALLOCATION_FAILURE), message)
                    .with_note(format!("the script holds {live} of the device's {total}"))
            })
        })
    }
}
