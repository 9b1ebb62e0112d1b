//! Device memory that passes between a host and the tool that embeds it, with no copy.
//!
//! Memory that a tool holds is frozen: a script that writes to it gets a copy, and it never returns to the pool.
//! So the tool can read it for as long as it likes, on queues that the host knows nothing of.

use std::time::Duration;

use crate::compute::{
    Compute, Memory,
    event::What,
    gate::Command,
    storage::{Recipe, Root, Storage},
};
use crate::{
    driver::{DeviceArray, SharedEvent},
    error::{Error, ErrorKind, Result, code},
};

/// How often to look at a tool's event, since no driver calls back for one that has failed.
const NAP: Duration = Duration::from_millis(2);

impl Compute {
    /// The tool's memory as a script can read it, once it is ready.
    pub fn adopt(&self, array: &DeviceArray) -> Result<Memory> {
        let device = self.device()?;
        if !array.is_in(device.context()?) {
            let error = Error::coded(code::INVALID_CONTEXT, "its cl_mem belongs to another context");
            return Err(error.with_kind(ErrorKind::Usage).with_note("build the host with that context"));
        }
        // Waited for here and not in a queue, where an event that never completes could not be given up on.
        if let Some(ready) = array.event().filter(|ready| ready.is_complete().is_ok_and(|complete| !complete)) {
            ready.0.raise_when_complete(&self.signal);
            while !ready.is_complete()? {
                self.interrupt.check()?;
                self.signal.sleep(NAP);
            }
        }
        array.event().map(SharedEvent::is_complete).transpose()?;
        let (ty, shape) = (array.ty.clone(), array.shape);
        let recipe =
            Recipe { bytes: shape.bytes(ty.size())?.max(1), image: array.format.map(|format| (format, shape)) };
        let storage = Storage::lent(device, array.clone(), recipe, self.tick());
        let memory = Memory::new(Root::new(storage, self.tick()), ty, shape, array.format);
        // A sub-buffer has no parts of its own for slices to be.
        if array.is_sub_buffer() { self.duplicate(&memory) } else { Ok(memory) }
    }

    /// A snapshot for an output. One that will stay on the device puts off any copy until it is handed over.
    pub fn publish(&self, memory: &Memory) -> Result<Memory> {
        if !self.settings.device_outputs || memory.root.is_mapped.get() {
            return self.snapshot(memory);
        }
        let twin = memory.with_root(memory.root.share(self.tick()));
        twin.root.is_published.set(true);
        Ok(twin)
    }

    /// Gives a published output to the tool.
    pub fn hand_over(&self, published: &Memory) -> Result<DeviceArray> {
        // A script that has taken a buffer's handle counts on it, so that buffer cannot move away when it is written.
        let is_exposed = published.root.storage().exposed.get();
        let is_pinned = || is_exposed && published.root.has_keeper();
        if is_pinned() {
            self.callbacks.collect();
        }
        let memory = if is_pinned() || published.offset != 0 { &self.duplicate(published)? } else { published };
        let (queue, uses) = (self.queue_for(&memory.device())?, [(&memory.root, false)]);
        let ready =
            self.submit(Command::new(&queue, What::Plain("marker"), &uses), |call| queue.raw.marker(call.waits))?;
        self.pace(&ready)?;
        let storage = memory.root.storage();
        storage.frozen.set(true);
        let array = DeviceArray::of(storage.mem.clone(), memory.ty.clone(), memory.shape, memory.format);
        Ok(storage.lender.iter().fold(array, DeviceArray::holding).after(SharedEvent(self.anchor(&ready)?)))
    }

    /// Lets go of the tool's memory that the script can no longer reach. Call when its work is done.
    pub fn return_loans(&self) {
        self.callbacks.collect();
        self.poll_all();
        self.devices().into_iter().flatten().for_each(|device| device.pool.borrow_mut().sweep());
    }
}
