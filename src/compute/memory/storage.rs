//! The device memory under an allocation, and the commands that are using it.

use std::{
    cell::{Cell, RefCell},
    rc::{Rc, Weak},
};

use smallvec::SmallVec;

use super::{
    allocation::Allocation,
    pool::{Block, Pool},
};
use crate::{
    compute::{device::Device, schedule::Event},
    data::{Digest, Shape},
    driver::{DeviceArray, ImageFormat, Mem, SubBuffer},
    error::Result,
};

const MOST_SUB_BUFFERS: usize = 64;

/// What to ask the driver for. Blocks with the same one can stand in for each other.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Dimensions {
    pub bytes: usize,
    pub image: Option<(ImageFormat, Shape)>,
}

/// The commands that the next one on some memory may have to wait for.
#[derive(Default)]
pub(super) struct Access {
    write: Option<Event>,
    /// The last read on each queue since the write.
    reads: SmallVec<[Event; 1]>,
}

impl Access {
    /// For memory that is put to a new use: only the last of its commands still matters.
    pub fn reused(&self) -> Self {
        Self { write: self.last_pending().cloned(), reads: SmallVec::new() }
    }

    #[inline]
    fn record(&mut self, event: &Event, writes: bool) {
        if writes {
            self.reads.clear();
            self.write = Some(event.clone());
        } else {
            self.reads.retain(|read| read.queue() != event.queue() && (!read.is_done() || read.may_fail()));
            self.reads.push(event.clone());
        }
    }

    pub fn pending(&self) -> impl Iterator<Item = &Event> {
        self.write.iter().chain(&self.reads).filter(|event| !event.is_done())
    }

    pub fn last_pending(&self) -> Option<&Event> {
        self.pending().max_by_key(|event| event.number())
    }

    pub fn is_idle(&self) -> bool {
        self.pending().next().is_none()
    }
}

/// Sub-buffers by offset and size. They are released only when their parent has no command in flight.
pub(super) type SubBuffers = Vec<(usize, usize, Rc<SubBuffer>)>;

pub struct Storage {
    mem: Mem,
    /// When the driver made it, by the scheduler's numbers.
    age: u64,
    pub(super) dimensions: Dimensions,
    access: RefCell<Access>,
    /// What the tool gave, if the memory is the tool's own.
    lender: Option<DeviceArray>,
    /// False once its handle has been seen outside the host.
    is_reusable: Cell<bool>,
    /// Something that stands for the contents, and the version that it is good for.
    pub(super) identity: Cell<Option<(u64, Digest)>>,
    sub_buffers: RefCell<SubBuffers>,
    /// Exactly the allocations that use it.
    pub(super) holders: RefCell<SmallVec<[Weak<Allocation>; 1]>>,
    pool: Rc<Pool>,
}

impl Storage {
    /// The block goes back to `pool` when this is dropped.
    pub(super) fn new(pool: Rc<Pool>, block: Block) -> Rc<Self> {
        let Block { sub_buffers, mem, age, dimensions, access, lender } = block;
        let (is_reusable, (identity, holders)) = (lender.is_none().into(), Default::default());
        let (sub_buffers, access) = (sub_buffers.into(), access.into());
        Rc::new(Self { mem, age, dimensions, access, lender, is_reusable, identity, sub_buffers, holders, pool })
    }

    #[inline]
    pub fn mem(&self) -> &Mem {
        &self.mem
    }

    pub fn age(&self) -> u64 {
        self.age
    }

    #[inline]
    pub fn bytes(&self) -> usize {
        self.dimensions.bytes
    }

    #[inline]
    pub(super) fn device(&self) -> &Rc<Device> {
        self.pool.device()
    }

    /// What the tool gave, if the memory is the tool's own.
    pub fn lender(&self) -> Option<&DeviceArray> {
        self.lender.as_ref()
    }

    /// Keeps it out of the pool, where its handle would come to mean another buffer.
    pub(super) fn never_reuse(&self) {
        self.is_reusable.set(false);
    }

    /// Adds to `earlier` what a command on the queue with this number must come after, on other queues.
    #[inline]
    pub fn add_conflicts(&self, queue: u64, writes: bool, earlier: &mut impl Extend<Event>) {
        let access = self.access.borrow();
        let conflicts = access.write.iter().chain(access.reads.iter().filter(|_| writes));
        earlier.extend(conflicts.filter(|event| event.queue() != queue).cloned());
    }

    /// Notes a command that has been queued, for those that come after it.
    #[inline]
    pub fn record(&self, event: &Event, writes: bool) {
        self.access.borrow_mut().record(event, writes);
    }

    /// Whether no command that uses it is known to be in flight.
    pub fn is_idle(&self) -> bool {
        self.access.borrow().is_idle()
    }

    /// Makes the sub-buffer for an aligned run of bytes, unless it would overlap another. Says whether there now is one.
    pub(super) fn claim_sub_buffer(&self, offset: usize, bytes: usize) -> bool {
        let known = self.sub_buffers.borrow();
        if let Some(other) = known.iter().find(|other| other.0 < offset + bytes && offset < other.0 + other.1) {
            return (other.0, other.1) == (offset, bytes);
        }
        let has_room = known.len() < MOST_SUB_BUFFERS;
        drop(known);
        has_room && self.sub_buffer(offset, bytes).is_ok()
    }

    /// The sub-buffer for an aligned run of bytes.
    pub fn sub_buffer(&self, offset: usize, bytes: usize) -> Result<Rc<SubBuffer>> {
        let mut known = self.sub_buffers.borrow_mut();
        if let Some((_, _, mem)) = known.iter().find(|known| (known.0, known.1) == (offset, bytes)) {
            return Ok(mem.clone());
        }
        if known.len() >= MOST_SUB_BUFFERS && self.is_idle() && !self.device().quirks().fragile_sub_buffers {
            known.clear();
        }
        let mem = Rc::new(self.mem.part(offset, bytes)?);
        known.push((offset, bytes, mem.clone()));
        Ok(mem)
    }
}

impl Drop for Storage {
    fn drop(&mut self) {
        let block = Block {
            mem: self.mem.clone(),
            age: self.age,
            dimensions: self.dimensions,
            access: self.access.take(),
            sub_buffers: self.sub_buffers.take(),
            lender: self.lender.take(),
        };
        self.pool.take_back(block, self.is_reusable.get());
    }
}
