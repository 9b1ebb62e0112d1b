//! Device memory whose `cl_mem` is known outside the host: to the script, or to the tool that embeds it.
//!
//! Memory that a tool holds is frozen: a script that writes to it gets a copy, and it never returns to the pool.
//! So the tool can read it for as long as it likes, on queues that the host knows nothing of.

use std::{rc::Rc, time::Duration};

use super::Work;
use crate::{
    compute::{
        command::{Command, Mode},
        memory::Memory,
        schedule::Collection,
        schedule::Destructor,
    },
    driver::{DeviceArray, SharedEvent},
    error::{Error, ErrorKind, Result, code},
};

/// How often to look at a tool's event, since no driver calls back for one that has failed.
const NAP: Duration = Duration::from_millis(2);

impl Work {
    /// The `cl_mem`, which from now on stays the same.
    pub fn handle(&self, memory: &Memory) -> Result<usize> {
        let allocation = memory.allocation();
        // An input that the tool lent has the tool's own handle, and is never written, so it never moves.
        if !(memory.is_read_only() && allocation.storage().lender().is_some()) {
            if !allocation.can_be_pinned() {
                self.gate.stop_sharing(&*self.scheduler().queue_for(memory.device())?, memory)?;
            }
            allocation.pin();
        }
        memory.handle()
    }

    /// Adds a destructor to the whole allocation that `memory` is part of.
    pub fn on_release(&self, memory: &Memory, destructor: Destructor) -> Result<()> {
        let (handle, storage) = (self.handle(memory)?, memory.allocation().storage());
        self.scheduler().on_free(storage.mem(), Rc::downgrade(&storage) as _, handle, destructor)
    }

    /// The tool's memory as a script can read it, once it is ready.
    pub fn adopt(&self, array: &DeviceArray) -> Result<Memory> {
        let (device, interrupt) = (self.scheduler().device()?, self.scheduler().interrupt());
        if !array.is_in(device.context()?) {
            let error = Error::coded(code::INVALID_CONTEXT, "its cl_mem belongs to another context");
            return Err(error.with_kind(ErrorKind::Usage).with_note("build the host with that context"));
        }
        // Waited for here and not in a queue, where an event that never completes could not be given up on.
        if let Some(ready) = array.event().filter(|ready| ready.is_complete().is_ok_and(|complete| !complete)) {
            ready.0.raise_when_complete(interrupt.signal());
            while !ready.is_complete()? {
                interrupt.check()?;
                interrupt.signal().sleep(NAP);
            }
        }
        array.event().map(SharedEvent::is_complete).transpose()?;
        let memory = self.gate.allocator().adopt(&device, array)?;
        // OpenCL has no sub-buffers of sub-buffers, and slices need them.
        if array.is_sub_buffer() { self.duplicate(&memory) } else { Ok(memory) }
    }

    /// Gives the tool a view from the savepoint of a published output.
    pub fn hand_over(&self, published: &Memory) -> Result<DeviceArray> {
        // A pinned buffer cannot move away when it is written, so while the script holds it the tool gets a copy.
        let is_pinned = || published.allocation().shares_with_pinned();
        if is_pinned() {
            self.scheduler().collect_garbage(Collection::Full);
        }
        let memory = if is_pinned() || published.offset() != 0 { &self.duplicate(published)? } else { published };
        let marker = Command::Marker { name: "marker", after: &[], uses: &[(memory, Mode::Read)] };
        let ready = self.gate.submit(&*self.scheduler().queue_for(memory.device())?, marker)?;
        self.scheduler().pace(&ready)?;
        memory.allocation().freeze();
        let (storage, ready) = (memory.allocation().storage(), SharedEvent(self.scheduler().driver_event(&ready)?));
        let array = DeviceArray::of(storage.mem().clone(), memory.ty().clone(), memory.shape(), memory.format());
        Ok(storage.lender().into_iter().fold(array, DeviceArray::holding).after(ready))
    }

    /// Lets go of the tool's memory that the script can no longer reach. Call when its work is done.
    pub fn return_loans(&self) {
        self.scheduler().collect_garbage(Collection::Full);
        self.scheduler().poll_all();
        self.gate.allocator().sweep();
    }
}
