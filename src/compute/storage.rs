//! Allocations, the device memory under them, and the pool that it goes back to.
//!
//! A [`Root`] is an allocation as a script knows it. Several can share one [`Storage`] until one is written:
//! that is how outputs, stage results and a trial's backups cost nothing unless they come to differ.

use std::{
    cell::{Cell, RefCell},
    collections::VecDeque,
    rc::{Rc, Weak},
};

use smallvec::SmallVec;

use super::{Compute, Device, Event, Queue};
use crate::{
    data::{Digest, Shape},
    driver::{ImageFormat, Mem, SubBuffer},
    error::{Error, Result, code, sized},
};

/// Lua's collector cannot see device memory, so it is run whenever this much more has been allocated.
const COLLECT_EVERY: usize = 64 << 20;
/// Allocation waits while more than this has been released but is still in use by queued work.
const MOST_DYING: usize = 64 << 20;
const MOST_POOLED_BLOCKS: usize = 256;
const MOST_PARTS: usize = 64;

/// What to allocate.
#[derive(Clone, Copy, PartialEq)]
pub struct Recipe {
    pub bytes: usize,
    pub image: Option<(ImageFormat, Shape)>,
}

/// The commands that the next one on some memory may have to wait for.
#[derive(Default)]
pub struct Access {
    pub write: Option<Event>,
    /// The last read on each queue since the write.
    pub reads: SmallVec<[Event; 1]>,
}

impl Access {
    #[inline]
    pub fn record(&mut self, event: &Event, writes: bool) {
        if writes {
            self.reads.clear();
            self.write = Some(event.clone());
        } else {
            let may_fail = |read: &Event| !read.0.risks.fates().is_empty();
            self.reads.retain(|read| read.0.queue != event.0.queue && (!read.is_done() || may_fail(read)));
            self.reads.push(event.clone());
        }
    }

    /// What a command on `queue` must come after, on other queues.
    #[inline]
    pub fn conflicts(&self, queue: u64, writes: bool) -> impl Iterator<Item = &Event> {
        self.write.iter().chain(self.reads.iter().filter(move |_| writes)).filter(move |event| event.0.queue != queue)
    }

    pub fn pending(&self) -> impl Iterator<Item = &Event> {
        self.write.iter().chain(&self.reads).filter(|event| !event.is_done())
    }
}

/// Sub-buffers by offset and size. They are released only when their parent has no command in flight.
type Parts = Vec<(usize, usize, Rc<SubBuffer>)>;

pub struct Storage {
    pub mem: Mem,
    /// When the driver made it, by the command clock.
    pub age: u64,
    pub recipe: Recipe,
    pub access: RefCell<Access>,
    /// Whether the script has its handle or a destructor on it. Such memory never moves or is reused.
    pub exposed: Cell<bool>,
    /// Something that stands for the contents, and the version that it is good for.
    pub identity: Cell<Option<(u64, Digest)>>,
    parts: RefCell<Parts>,
    holders: RefCell<Vec<Weak<Root>>>,
    device: Rc<Device>,
}

impl Storage {
    /// The sub-buffer for an aligned run of bytes.
    pub fn part(&self, offset: usize, bytes: usize) -> Result<Rc<SubBuffer>> {
        let mut parts = self.parts.borrow_mut();
        if let Some((_, _, mem)) = parts.iter().find(|part| (part.0, part.1) == (offset, bytes)) {
            return Ok(mem.clone());
        }
        if parts.len() >= MOST_PARTS && self.access.borrow().pending().next().is_none() {
            parts.clear();
        }
        let mem = Rc::new(self.mem.part(offset, bytes)?);
        parts.push((offset, bytes, mem.clone()));
        Ok(mem)
    }
}

impl Drop for Storage {
    fn drop(&mut self) {
        let mut pool = self.device.pool.borrow_mut();
        let block = Block {
            mem: self.mem.clone(),
            age: self.age,
            recipe: self.recipe,
            access: self.access.take(),
            parts: self.parts.take(),
        };
        pool.live -= self.recipe.bytes;
        if self.exposed.get() {
            pool.release(block, true);
            return;
        }
        pool.spare_bytes += self.recipe.bytes;
        pool.spare.push_back(block);
        let room = match self.device.info.shares_host_memory {
            true => (64 << 20).max(pool.live),
            false => {
                usize::try_from(self.device.info.memory / 8).unwrap_or(usize::MAX).min((128 << 20).max(2 * pool.live))
            }
        };
        pool.trim(room);
    }
}

pub struct Root {
    storage: RefCell<Rc<Storage>>,
    /// Whether it keeps its storage when it has to part from others that share it.
    keeps_storage: Cell<bool>,
    /// The number of the last command that wrote it. Equal versions mean equal contents.
    pub version: Cell<u64>,
    /// When it was made, or last backed up for a trial.
    pub backed_up_at: Cell<u64>,
    pub is_mapped: Cell<bool>,
}

impl Root {
    pub fn new(storage: Rc<Storage>, now: u64) -> Rc<Self> {
        Rc::new(Self {
            storage: storage.into(),
            keeps_storage: true.into(),
            version: now.into(),
            backed_up_at: now.into(),
            is_mapped: false.into(),
        })
    }

    /// Another allocation with the same contents, and for now the same memory.
    pub fn share(&self, now: u64) -> Rc<Self> {
        let twin = Self::new(self.storage(), now);
        twin.keeps_storage.set(false);
        twin.version.set(self.version.get());
        let storage = self.storage.borrow();
        let mut holders = storage.holders.borrow_mut();
        holders.retain(|holder| holder.strong_count() > 0);
        holders.push(Rc::downgrade(&twin));
        twin
    }

    #[inline]
    pub fn storage(&self) -> Rc<Storage> {
        self.storage.borrow().clone()
    }

    #[inline]
    pub fn device(&self) -> Rc<Device> {
        self.storage.borrow().device.clone()
    }

    #[inline]
    pub fn is_shared(&self) -> bool {
        Rc::strong_count(&self.storage.borrow()) > 1
    }

    pub fn keeps_storage(&self) -> bool {
        self.keeps_storage.get()
    }

    /// Ends the sharing, given a copy of the storage for whichever side has to move.
    pub fn part_from_others(self: &Rc<Self>, copy: Rc<Storage>) {
        let storage = self.storage();
        copy.identity.set(storage.identity.get());
        if self.keeps_storage.get() {
            for holder in storage.holders.take().iter().filter_map(Weak::upgrade) {
                holder.storage.replace(copy.clone());
                copy.holders.borrow_mut().push(Rc::downgrade(&holder));
            }
        } else {
            self.storage.replace(copy);
            self.settle_in(&storage);
        }
    }

    /// Makes this the root that keeps its storage from now on, and no longer a holder of `old`.
    pub fn settle_in(self: &Rc<Self>, old: &Storage) {
        old.holders.borrow_mut().retain(|holder| holder.as_ptr() != Rc::as_ptr(self));
        self.keeps_storage.set(true);
    }
}

struct Block {
    parts: Parts,
    mem: Mem,
    age: u64,
    recipe: Recipe,
    access: Access,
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
    pub(super) fn allocate(&self, queue: &Queue, recipe: Recipe) -> Result<Rc<Storage>> {
        let device = &queue.device;
        if recipe.bytes > device.info.max_allocation {
            let (size, most) = (sized(recipe.bytes), sized(device.info.max_allocation));
            let message = format!("{size} is more than the {most} that {} allows in one piece", device.info.name);
            return Err(Error::coded(code::INVALID_BUFFER_SIZE, message));
        }
        let take = || device.pool.borrow_mut().take(queue, recipe);
        let pooled = take().or_else(|| self.collect_if_due(device, recipe.bytes).then(take).flatten());
        let block = match pooled {
            Some(block) => block,
            None => Block {
                mem: self.allocate_anew(device, recipe)?,
                age: self.tick(),
                recipe,
                access: Access::default(),
                parts: Parts::new(),
            },
        };
        device.pool.borrow_mut().live += recipe.bytes;
        let ((exposed, identity, holders), parts) = (Default::default(), block.parts.into());
        let (mem, access, device) = (block.mem, block.access.into(), device.clone());
        Ok(Rc::new(Storage { mem, age: block.age, recipe, access, exposed, identity, parts, holders, device }))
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
