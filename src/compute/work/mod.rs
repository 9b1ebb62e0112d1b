//! What a script asks for, carried out as one command or several.

mod host_pool;
mod identity;
mod launch;
mod map;
mod readback;
mod room;
mod savepoints;
mod sharing;
mod staging;
mod step;
mod transfer;

pub use host_pool::HostPool;
pub use launch::Inspector;
pub use readback::{Parcel, Readbacks, Summaries};
pub use room::Room;

use super::{
    command::Command,
    gate::Gate,
    memory::{Memory, Sharer},
    schedule::{Event, Queue, Scheduler},
};
use crate::{
    data::{Part, Shape, Type},
    driver::ImageFormat,
    error::Result,
};

/// The operations on a host's memory. It keeps no state that changes: all of that is behind the gate.
pub struct Work {
    gate: Gate,
    inspector: Option<Box<dyn Inspector>>,
    /// What a published output is.
    outputs: Sharer,
}

impl Work {
    pub(super) fn new(gate: Gate, inspector: Option<Box<dyn Inspector>>, has_device_outputs: bool) -> Self {
        Self { gate, inspector, outputs: if has_device_outputs { Sharer::DeviceOutput } else { Sharer::Snapshot } }
    }

    #[inline]
    pub(super) fn scheduler(&self) -> &Scheduler {
        self.gate.scheduler()
    }

    /// Whether the client has asked for slow checks of all that the script does.
    pub fn is_checking(&self) -> bool {
        self.inspector.is_some()
    }

    /// A zero-filled buffer on the current device.
    pub fn buffer(&self, ty: Type, shape: Shape) -> Result<Memory> {
        self.zeroed(self.unfilled(ty, shape)?)
    }

    /// A buffer on the current device whose contents are undefined.
    pub fn unfilled(&self, ty: Type, shape: Shape) -> Result<Memory> {
        self.unfilled_for(&*self.scheduler().queue()?, ty, shape)
    }

    /// The same, for first use on `queue`.
    pub fn unfilled_for(&self, queue: &Queue, ty: Type, shape: Shape) -> Result<Memory> {
        self.gate.allocator().allocate(queue, ty, shape, None)
    }

    /// A zero-filled image on the current device.
    pub fn image(&self, format: ImageFormat, shape: Shape) -> Result<Memory> {
        let queue = self.scheduler().queue()?;
        self.zeroed(self.gate.allocator().allocate(&queue, format.element(), shape, Some(format))?)
    }

    fn zeroed(&self, memory: Memory) -> Result<Memory> {
        if memory.bytes() > 0 {
            self.fill_part(&memory, &vec![0; memory.ty().size()], Part::Whole, false)?;
        }
        Ok(memory)
    }

    /// An event for all work so far on the current queue. That, and later work there, also waits for `after`.
    pub fn marker(&self, after: &[Event]) -> Result<Event> {
        self.gate.submit(&*self.scheduler().queue()?, Command::Marker { name: "marker", after, uses: &[] })
    }
}
