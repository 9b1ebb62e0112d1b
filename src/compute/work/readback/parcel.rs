//! Moving what a readback has gathered to the host, on any thread.

use std::sync::Arc;

use crate::{
    compute::{
        device::Device,
        work::{HostPool, Room},
    },
    data::{Bytes, zeroed},
    driver::{self, Mem},
    error::Result,
};

/// A buffer that the device is filling.
pub struct Parcel {
    mem: Mem,
    bytes: usize,
    ready: driver::Event,
    reader: Arc<Reader>,
    /// The buffer is put to no other use while this lives.
    _claim: Arc<()>,
}

/// What reads the parcels of one device.
pub(super) struct Reader {
    queue: driver::Queue,
    /// The context to pin memory in, if the device is quicker with that.
    pinning: Option<driver::Context>,
    runs_on_caller: bool,
}

impl Reader {
    pub fn new(device: &Device) -> Result<Self> {
        let (context, runs_on_caller) = (device.context()?, device.quirks().runs_on_caller);
        let pinning = HostPool::pins_for(device).then(|| context.clone());
        Ok(Self { queue: driver::Queue::new(context, device.id(), false)?, pinning, runs_on_caller })
    }

    fn pinning(&self) -> Option<(&driver::Context, &driver::Queue)> {
        self.pinning.as_ref().map(|context| (context, &self.queue))
    }
}

impl Parcel {
    pub(super) fn new(mem: Mem, bytes: usize, ready: driver::Event, reader: Arc<Reader>, claim: Arc<()>) -> Self {
        Self { mem, bytes, ready, reader, _claim: claim }
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Whether only the script's thread may read it, because the driver is not safe on two.
    pub fn needs_scripts_thread(&self) -> bool {
        self.reader.runs_on_caller
    }

    fn read_into(&self, room: &mut [u8]) -> Result<()> {
        self.reader.queue.read_now(&self.mem, room, &self.ready)
    }

    /// Blocks until the device has filled it, and gives its bytes, in memory of the pool's if that has some.
    pub fn read(&self, pool: &Arc<HostPool>) -> Result<Bytes> {
        let Some((mut memory, lease)) = pool.take(self.bytes, self.reader.pinning()) else {
            let mut bytes = zeroed(self.bytes)?;
            return self.read_into(&mut bytes).map(|()| Bytes::Own(bytes));
        };
        self.read_into(&mut memory).map(|()| lease.lend(memory))
    }

    /// The same, to the start of `room`. `None` if that cannot be written to.
    pub fn read_to_room(&self, room: &mut Room) -> Option<Result<()>> {
        let Some(mut pinned) = room.take_pinned(self.bytes, self.reader.pinning()) else {
            return room.fill(self.bytes, |bytes| self.read_into(bytes));
        };
        let read = self.read_into(&mut pinned);
        room.put_back(pinned);
        Some(read)
    }
}
