//! Transfers by way of pinned memory, which a GPU reaches at several times the speed of any other.

use std::collections::VecDeque;

use crate::compute::{Compute, Device, Event, Memory, Queue};
use crate::{
    data::{Part, Region, Scalar},
    driver::HostMemory,
    error::{Error, Result, code},
};

/// Reads up to this size land in pinned memory too, which saves a GPU's driver a hand-over between threads.
pub const SMALL: usize = 64 << 10;
/// From this size, copying to and from pinned memory pays for itself.
const LARGE: usize = 16 << 20;
/// One piece is copied on the host while the device moves the one before.
const PIECE: usize = 32 << 20;
const PIECES_IN_FLIGHT: usize = 2;
const MOST_THREADS: usize = 8;

impl Device {
    /// Pinned memory of `capacity`, with `bytes` of it in use.
    pub(in crate::compute) fn take_pinned(&self, capacity: usize, bytes: usize) -> Result<HostMemory> {
        let spare = self.spare_pinned.borrow_mut().extract_if(.., |spare| spare.capacity() == capacity).next();
        let opened = self.opened()?;
        Ok(spare.map_or_else(|| HostMemory::pinned(&opened.context, &opened.aside, capacity), Ok)?.resized(bytes))
    }
}

/// The host memory of a finished transfer.
pub(in crate::compute) fn arrived(event: &Event) -> Result<HostMemory> {
    event
        .extra(|extra| extra.arrived.take())
        .ok_or_else(|| Error::coded(code::INVALID_EVENT, "the driver did not finish a transfer"))
}

/// One thread cannot keep up with the bus.
fn copy_in_parallel(from: &[u8], to: &mut [u8]) {
    let threads = std::thread::available_parallelism().map_or(1, |threads| threads.get().min(MOST_THREADS));
    let share = from.len().div_ceil(threads).max(1 << 20);
    std::thread::scope(|scope| {
        let mut shares = from.chunks(share).zip(to.chunks_mut(share));
        let own = shares.next();
        shares.for_each(|(from, to)| drop(scope.spawn(|| to.copy_from_slice(from))));
        own.into_iter().for_each(|(from, to)| to.copy_from_slice(from));
    });
}

impl Compute {
    /// The region as a buffer of bytes, if staging is the faster way to move it. Staging waits for the device,
    /// so it is not for work that may be behind a user event or a slow step.
    pub(in crate::compute) fn stageable(&self, queue: &Queue, memory: &Memory, region: Region) -> Option<Memory> {
        let (size, bytes) = (memory.ty.size(), region.count() * memory.ty.size());
        let pays = bytes >= LARGE
            && !queue.device.info.shares_host_memory
            && memory.format.is_none()
            && region.is_contiguous();
        (pays && !self.is_at_risk())
            .then(|| memory.reshaped(memory.offset + region.start() * size, Scalar::UChar.into(), bytes.into()))
    }

    fn stage_piece(
        &self,
        queue: &Queue,
        span: &Memory,
        index: usize,
        pinned: HostMemory,
        writes: bool,
    ) -> Result<Event> {
        let region = Part::Span { offset: index * PIECE, count: Some(pinned.len()) }.of(span.shape, None)?;
        let event = self.transfer(queue, span, region, pinned, writes)?;
        queue.flush();
        Ok(event)
    }

    /// Gives the last piece's event.
    pub(in crate::compute) fn write_staged(&self, queue: &Queue, span: &Memory, data: &[u8]) -> Result<Event> {
        let mut in_flight = VecDeque::new();
        for (index, piece) in data.chunks(PIECE).enumerate() {
            if in_flight.len() >= PIECES_IN_FLIGHT {
                in_flight.pop_front().map_or(Ok(()), |oldest| self.pace(&oldest))?;
            }
            let mut pinned = queue.device.take_pinned(PIECE, piece.len())?;
            copy_in_parallel(piece, &mut pinned);
            in_flight.push_back(self.stage_piece(queue, span, index, pinned, true)?);
        }
        in_flight.pop_back().map_or_else(|| self.marker(), Ok)
    }

    pub(in crate::compute) fn read_staged(&self, queue: &Queue, span: &Memory, out: &mut [u8]) -> Result<()> {
        let mut in_flight = VecDeque::new();
        let mut pieces = out.chunks_mut(PIECE).enumerate();
        loop {
            for (index, piece) in pieces.by_ref().take(PIECES_IN_FLIGHT - in_flight.len()) {
                let event =
                    self.stage_piece(queue, span, index, queue.device.take_pinned(PIECE, piece.len())?, false)?;
                event.extra(|extra| extra.reading = Some((span.ty.clone(), piece.len().into())));
                in_flight.push_back((event, piece));
            }
            let Some((event, piece)) = in_flight.pop_front() else { return Ok(()) };
            // No callback runs until the last piece is in: it could write to those that are still to come.
            self.pace(&event)?;
            event.error().map_or(Ok(()), Err)?;
            let pinned = arrived(&event)?;
            copy_in_parallel(&pinned, piece);
            queue.device.spare_pinned.borrow_mut().push(pinned);
        }
    }
}
