//! Allocations, and the device memory under them.
//!
//! A [`Root`] is an allocation as a script knows it. Several can share one [`Storage`] until one is written:
//! that is how outputs, stage results and a trial's backups cost nothing unless they come to differ.

use std::{
    cell::{Cell, RefCell},
    rc::{Rc, Weak},
};

use smallvec::SmallVec;

use crate::compute::{Device, Event, pool::Block};
use crate::{
    data::{Digest, Shape},
    driver::{DeviceArray, ImageFormat, Mem, SubBuffer},
    error::Result,
};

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
pub type Parts = Vec<(usize, usize, Rc<SubBuffer>)>;

pub struct Storage {
    pub mem: Mem,
    /// When the driver made it, by the command clock.
    pub age: u64,
    pub recipe: Recipe,
    pub access: RefCell<Access>,
    /// Whether the script has its handle or a destructor on it. Such memory never moves or is reused.
    pub exposed: Cell<bool>,
    /// Whether the embedding tool holds it. Such memory is never written again, or reused.
    pub frozen: Cell<bool>,
    /// What the tool gave, if the memory is the tool's own.
    pub lender: Option<DeviceArray>,
    /// Something that stands for the contents, and the version that it is good for.
    pub identity: Cell<Option<(u64, Digest)>>,
    parts: RefCell<Parts>,
    holders: RefCell<Vec<Weak<Root>>>,
    device: Rc<Device>,
}

impl Storage {
    pub fn new(device: Rc<Device>, block: Block) -> Rc<Self> {
        let Block { parts, mem, age, recipe, access, lender } = block;
        let ((exposed, identity, holders), frozen) = (Default::default(), lender.is_some().into());
        let (parts, access) = (parts.into(), access.into());
        Rc::new(Self { mem, age, recipe, access, exposed, frozen, lender, identity, parts, holders, device })
    }

    pub fn lent(device: Rc<Device>, array: DeviceArray, recipe: Recipe, age: u64) -> Rc<Self> {
        let block = Block::new(array.mem.clone(), age, recipe);
        Self::new(device, Block { lender: Some(array), ..block })
    }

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
        let block = Block {
            mem: self.mem.clone(),
            age: self.age,
            recipe: self.recipe,
            access: self.access.take(),
            parts: self.parts.take(),
            lender: self.lender.take(),
        };
        let is_reusable = !self.exposed.get() && !self.frozen.get();
        self.device.pool.borrow_mut().take_back(block, is_reusable, &self.device.info);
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
    /// Whether it is an output on its way to the tool as device memory.
    pub is_published: Cell<bool>,
}

impl Root {
    pub fn new(storage: Rc<Storage>, now: u64) -> Rc<Self> {
        Rc::new(Self {
            storage: storage.into(),
            keeps_storage: true.into(),
            version: now.into(),
            backed_up_at: now.into(),
            is_mapped: false.into(),
            is_published: false.into(),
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
        let storage = self.storage.borrow();
        Rc::strong_count(&storage) > 1 || storage.frozen.get()
    }

    /// Whether it can stay where it is, with none but outputs for the tool to see a write through its handle.
    pub fn is_shared_only_with_outputs(&self) -> bool {
        let storage = self.storage.borrow();
        let are_outputs =
            || storage.holders.borrow().iter().filter_map(Weak::upgrade).all(|root| root.is_published.get());
        self.keeps_storage.get() && !storage.frozen.get() && are_outputs()
    }

    /// Whether some allocation that shares its storage will keep that when it is written.
    pub fn has_keeper(&self) -> bool {
        let storage = self.storage.borrow();
        let holders = storage.holders.borrow().iter().filter(|holder| holder.strong_count() > 0).count();
        Rc::strong_count(&storage) > holders
    }

    pub fn keeps_storage(&self) -> bool {
        self.keeps_storage.get()
    }

    /// Ends the sharing, given a copy of the storage for whichever side has to move.
    pub fn part_from_others(self: &Rc<Self>, copy: Rc<Storage>) {
        let storage = self.storage();
        copy.identity.set(storage.identity.get());
        if self.keeps_storage.get() && !storage.frozen.get() {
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
