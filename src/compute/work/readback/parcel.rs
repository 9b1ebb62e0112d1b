//! Moving what a readback has gathered to the host, on any thread.

use std::sync::Arc;

use crate::{
    compute::{device::Device, work::HostPool},
    data::{Bytes, zeroed},
    driver::{self, Mem},
    error::Result,
    parallel,
};

/// From this size, memory that cannot be pinned is filled by way of some that is,
const LEAST_STAGED: usize = 1 << 20;
/// in pieces of this size.
const PIECE: usize = 32 << 20;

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

    fn read_part(&self, offset: usize, room: &mut [u8]) -> Result<()> {
        self.reader.queue.read_now(&self.mem, offset, room, &self.ready)
    }

    /// Blocks until the device has filled it, and gives its bytes, in memory of the pool's if that has some.
    pub fn read(&self, pool: &Arc<HostPool>) -> Result<Bytes> {
        let Some((mut memory, lease)) = pool.take(self.bytes, self.reader.pinning()) else {
            let mut bytes = zeroed(self.bytes)?;
            return self.read_part(0, &mut bytes).map(|()| Bytes::Own(bytes));
        };
        self.read_part(0, &mut memory).map(|()| lease.lend(memory))
    }

    /// The same, into `room`, which has its size.
    pub fn read_into(&self, room: &mut [u8], pool: &Arc<HostPool>) -> Result<()> {
        let pinning = self.reader.pinning().filter(|_| room.len() >= LEAST_STAGED);
        let Some((mut staging, lease)) = pinning.and_then(|pinning| pool.take(2 * PIECE, Some(pinning))) else {
            return self.read_part(0, room);
        };
        let ((mut filling, mut filled), mut last) = (staging.split_at_mut(PIECE), None::<&mut [u8]>);
        for (index, piece) in room.chunks_mut(PIECE).enumerate() {
            // One piece is copied on the host while the device moves the next.
            let mut read = || self.read_part(index * PIECE, &mut filling[..piece.len()]);
            match last.take() {
                Some(last) => parallel::both(|| parallel::copy(&filled[..last.len()], last), read).1?,
                None => read()?,
            }
            (filling, filled, last) = (filled, filling, Some(piece));
        }
        if let Some(last) = last {
            parallel::copy(&filled[..last.len()], last);
        }
        // That gives it back to the pool.
        drop(lease.lend(staging));
        Ok(())
    }
}
