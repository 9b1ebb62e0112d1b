//! Reading parts of outputs back without making the script wait.
//!
//! The script's thread only queues commands, which leave the part or its statistics in a buffer of the host's own.
//! They pass the gate, on a queue that none of the script's work is in. Any thread can then read that buffer, as a
//! [`Parcel`].

mod kernels;
mod parcel;
mod summaries;

use std::{
    cell::{OnceCell, RefCell},
    collections::BTreeMap,
    rc::Rc,
    sync::{Arc, Weak},
};

use kernels::{Operand, lattice_operands};
pub use parcel::Parcel;
use parcel::Reader;
pub use summaries::Summaries;
use summaries::{PLACES_WORDS, SHARE_WORDS};

use super::Work;
use crate::{
    compute::{
        command::Command,
        device::Device,
        memory::Memory,
        program::{Program, Programs},
        schedule::{Event, Queue},
    },
    data::{Lattice, Region, Scalar},
    driver::{DeviceKind, HostMemory},
    error::Result,
};

/// Up to this size, buffers are asked for in powers of two, so that a view that is being zoomed uses the same few.
const LARGEST_ROUNDED: usize = 32 << 20;

/// What one device has for readbacks.
struct Lane {
    queue: Rc<Queue>,
    reader: Arc<Reader>,
    program: OnceCell<Rc<Program>>,
}

impl Lane {
    fn open(work: &Work, device: &Rc<Device>) -> Result<Self> {
        let scheduler = work.scheduler();
        let current = scheduler.switch(Some(scheduler.default_queue(device)?));
        let queue = scheduler.new_queue(false);
        scheduler.switch(current);
        Ok(Self { queue: queue?, reader: Reader::new(device)?.into(), program: OnceCell::new() })
    }

    /// Built at first use, which a small output never comes to.
    fn program(&self, programs: &Programs) -> Result<&Program> {
        if let Some(program) = self.program.get() {
            return Ok(program);
        }
        let program = kernels::build(programs, &self.queue)?;
        Ok(self.program.get_or_init(|| program))
    }

    /// A buffer of the host's own, with room for at least `count` scalars.
    fn buffer(&self, work: &Work, scalar: Scalar, count: usize) -> Result<Memory> {
        let count = if count * scalar.size() <= LARGEST_ROUNDED { count.next_power_of_two() } else { count };
        work.gate.allocator().without_limit(|| work.unfilled_for(&self.queue, scalar.into(), count.into()))
    }

    /// Copies all of a buffer or an image to the start of a buffer of the host's own.
    fn copy(&self, work: &Work, from: &Memory) -> Result<(Memory, Event)> {
        let to = self.buffer(work, Scalar::UChar, from.bytes())?.reshaped(0, from.ty().clone(), from.shape());
        let copied =
            work.gate.submit(&self.queue, Command::Copy { to: &to, from, region: Region::whole(to.shape()) })?;
        Ok((to, copied))
    }

    /// An image's elements in a buffer, where a kernel can take them for bytes.
    fn as_buffer(&self, work: &Work, memory: &Memory) -> Result<Memory> {
        if memory.format().is_some() { Ok(self.copy(work, memory)?.0) } else { Ok(memory.clone()) }
    }

    fn write(&self, work: &Work, to: &Memory, words: &[u64]) -> Result<()> {
        let (to, host) = (&to.slice(0, Some(words.len()))?, HostMemory::Heap(bytemuck::cast_slice(words).to_vec()));
        work.gate.submit(&self.queue, Command::Write { to, region: Region::whole(to.shape()), host }).map(drop)
    }
}

/// The readbacks of one host, as its script's thread sees them.
#[derive(Default)]
pub struct Readbacks {
    /// The buffers of the parcels that have been given out, each with the command that fills it.
    claimed: RefCell<Vec<(Weak<()>, Memory, Event)>>,
    /// By the device's index.
    lanes: RefCell<BTreeMap<usize, Rc<Lane>>>,
}

impl Readbacks {
    fn lane(&self, work: &Work, device: &Rc<Device>) -> Result<Rc<Lane>> {
        if let Some(lane) = self.lanes.borrow().get(&device.index()) {
            return Ok(lane.clone());
        }
        let lane = Rc::new(Lane::open(work, device)?);
        self.lanes.borrow_mut().insert(device.index(), lane.clone());
        Ok(lane)
    }

    /// Whether the command is one of a readback's.
    pub fn has_queued(&self, event: &Event) -> bool {
        self.lanes.borrow().values().any(|lane| lane.queue.number() == event.queue())
    }

    /// False while a read of the memory would come after a step or a user event that is not over, and might never be.
    pub fn can_read(&self, memory: &Memory) -> bool {
        let mut writes = Vec::<Event>::new();
        memory.allocation().storage().add_conflicts(u64::MAX, false, &mut writes);
        writes.iter().all(|write| write.is_done() || !write.may_fail())
    }

    /// The elements of a lattice that is not empty.
    pub fn elements(&self, work: &Work, programs: &Programs, memory: &Memory, lattice: &Lattice) -> Result<Parcel> {
        let (lane, count, size) = (self.lane(work, memory.device())?, lattice.count(), memory.ty().size());
        let (filled, event) = if count == memory.shape().count() {
            lane.copy(work, memory)?
        } else if lattice.is_contiguous() {
            lane.copy(work, &lane.as_buffer(work, memory)?.slice(lattice.start(), Some(count))?)?
        } else {
            let (program, to) = (lane.program(programs)?, lane.buffer(work, Scalar::UChar, count * size)?);
            let mut operands = lattice_operands(&lane.as_buffer(work, memory)?, lattice);
            operands.extend([Operand::Number(size), (&to).into()]);
            (to, kernels::launch((work, &lane.queue), (program, "clhost_gather"), count, &operands)?)
        };
        self.parcel(work, &lane, (filled, event), count * size)
    }

    /// Statistics of a lattice that is not empty: a parcel, and what makes sense of its bytes.
    pub fn statistics(
        &self,
        work: &Work,
        programs: &Programs,
        (memory, lattice): (&Memory, &Lattice),
        runs: usize,
    ) -> Result<(Parcel, Summaries)> {
        let (lane, device) = (self.lane(work, memory.device())?, memory.device());
        // A CPU that is made to pass for a device with its own memory shares the work out as a GPU does.
        let is_cpu = device.info().kind == DeviceKind::Cpu && !device.quirks().prefers_pinned_memory;
        let (program, summaries) = (lane.program(programs)?, Summaries::new(memory.ty(), *lattice, runs, is_cpu));
        let (channels, [workers, mergers]) = (summaries.table(), summaries.items());
        let (found_words, words) =
            (PLACES_WORDS + SHARE_WORDS * mergers, |count| lane.buffer(work, Scalar::ULong, count));
        let (table, shares, found) = (words(channels.len())?, words(SHARE_WORDS * workers)?, words(found_words)?);
        lane.write(work, &table, &channels)?;
        lane.write(work, &found, &[0; PLACES_WORDS])?;

        let mut operands = lattice_operands(&lane.as_buffer(work, memory)?, lattice);
        operands.extend(summaries.summarise_operands());
        operands.extend([&table, &found, &shares].map(Operand::from));
        kernels::launch((work, &lane.queue), (program, "clhost_summarise"), workers, &operands)?;
        let operands = [&[(&shares).into()][..], &summaries.merge_operands(), &[(&found).into()]].concat();
        let merged = kernels::launch((work, &lane.queue), (program, "clhost_merge"), mergers, &operands)?;
        Ok((self.parcel(work, &lane, (found, merged), 8 * found_words)?, summaries))
    }

    fn parcel(&self, work: &Work, lane: &Lane, (buffer, event): (Memory, Event), bytes: usize) -> Result<Parcel> {
        let (ready, claim) = (work.scheduler().driver_event(&event)?, Arc::new(()));
        lane.queue.flush();
        if buffer.device().quirks().runs_on_caller {
            work.scheduler().pace(&event)?;
        }
        let mem = buffer.allocation().storage().mem().clone();
        self.claimed.borrow_mut().push((Arc::downgrade(&claim), buffer, event));
        Ok(Parcel::new(mem, bytes, ready, lane.reader.clone(), claim))
    }

    /// Gives the buffers of the parcels that have been dropped back to the pool.
    pub fn sweep(&self, work: &Work) {
        for (_, _, event) in self.claimed.borrow_mut().extract_if(.., |(claim, ..)| claim.upgrade().is_none()) {
            // Asking retires the commands, which hold memory, and which a profile is told of only then.
            work.scheduler().status(&event);
        }
    }
}
