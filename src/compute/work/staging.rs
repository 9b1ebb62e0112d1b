//! Large transfers: by way of pinned memory, which a GPU reaches at several times the speed of any other, or straight
//! into the memory of a device that shares the host's.

use std::collections::VecDeque;

use super::Work;
use crate::{
    compute::{
        command::{Command, Mode},
        memory::Memory,
        schedule::{Event, Queue},
    },
    data::{Part, Region, zeroed},
    driver::HostMemory,
    error::Result,
    parallel,
};

/// From this size, copying to and from pinned memory pays for itself.
const LARGE: usize = 16 << 20;
/// One piece is copied on the host while the device moves the one before.
const PIECE: usize = 32 << 20;
const PIECES_IN_FLIGHT: usize = 2;

fn piece_of(span: &Memory, index: usize, bytes: usize) -> Result<Region> {
    Part::Span { offset: index * PIECE, count: Some(bytes) }.of(span.shape(), None)
}

impl Work {
    /// The region as a buffer of bytes, if staging is the faster way to move it. Staging waits for the device,
    /// so it is not for work that may be behind a user event or a slow step.
    pub(super) fn stageable(&self, memory: &Memory, region: Region) -> Option<Memory> {
        let (size, bytes) = (memory.ty().size(), region.count() * memory.ty().size());
        let pays = bytes >= LARGE
            && memory.device().quirks().prefers_pinned_memory
            && memory.format().is_none()
            && region.is_contiguous();
        (pays && !self.scheduler().is_at_risk()).then(|| memory.span(memory.offset() + region.start() * size, bytes))
    }

    /// Copies into mapped memory, if that spares a copy on the heap and no waiting. Gives the event if so.
    pub(super) fn write_in_place(
        &self,
        queue: &Queue,
        to: &Memory,
        region: Region,
        data: &[u8],
    ) -> Result<Option<Event>> {
        let is_worthwhile = data.len() >= LARGE
            && !to.device().quirks().prefers_pinned_memory
            && to.format().is_none()
            && region.is_contiguous();
        if !is_worthwhile {
            return Ok(None);
        }
        self.scheduler().poll_all();
        let (allocation, storage) = (to.allocation(), to.allocation().storage());
        let is_free = queue.is_idle() && storage.is_idle() && !allocation.is_shared() && !allocation.is_lent();
        if !is_free || self.scheduler().is_at_risk() {
            return Ok(None);
        }
        let span = to.slice(region.start(), Some(region.count()))?;
        let mapping = queue.map_now(storage.mem(), span.offset(), span.bytes(), true)?;
        parallel::copy(data, mapping.window().view(0, span.ty().clone(), span.shape(), true).bytes_mut()?);
        self.gate.submit(queue, Command::Unmap { name: "write", of: (&span, Mode::Write), mapping }).map(Some)
    }

    /// Gives the last piece's event.
    pub(super) fn write_staged(&self, queue: &Queue, span: &Memory, data: &[u8]) -> Result<Event> {
        let mut in_flight = VecDeque::new();
        for (index, piece) in data.chunks(PIECE).enumerate() {
            if in_flight.len() >= PIECES_IN_FLIGHT
                && let Some(oldest) = in_flight.pop_front()
            {
                self.scheduler().pace(&oldest)?;
            }
            let (mut host, region) =
                (queue.device().take_pinned(PIECE, piece.len())?, piece_of(span, index, piece.len())?);
            parallel::copy(piece, &mut host);
            in_flight.push_back(self.gate.submit(queue, Command::Write { to: span, region, host })?);
            queue.flush();
        }
        in_flight.pop_back().map_or_else(|| self.marker(&[]), Ok)
    }

    pub(super) fn read_staged(&self, span: &Memory, out: &mut [u8]) -> Result<()> {
        let mut pieces = out.chunks_mut(PIECE);
        self.read_in_pieces(span, span.shape().bands(PIECE), &mut |arrived| {
            parallel::copy(arrived, pieces.next().unwrap_or_default());
            Ok(())
        })
    }

    /// Waits for all that the memory's contents depend on, and runs the callbacks that are due meanwhile.
    pub fn wait_until_readable(&self, memory: &Memory) -> Result<()> {
        self.read(memory, Part::Span { offset: 0, count: Some(memory.shape().count().min(1)) }).map(drop)
    }

    /// Gives `take` the bytes of each region, while the device moves the next.
    /// No callback runs until the last is in: it could write to those that are still to come.
    pub fn read_in_pieces(
        &self,
        from: &Memory,
        mut regions: impl Iterator<Item = Region>,
        take: &mut dyn FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        let (queue, mut in_flight) = (self.scheduler().queue_for(from.device())?, VecDeque::new());
        let device = queue.device();
        let is_pinned = device.quirks().prefers_pinned_memory && from.bytes() >= LARGE;
        let mut spare: Option<Vec<u8>> = None;
        loop {
            for region in regions.by_ref().take(PIECES_IN_FLIGHT - in_flight.len()) {
                let bytes = region.count() * from.ty().size();
                let host = match spare.take().filter(|spare| spare.len() == bytes) {
                    Some(spare) => HostMemory::Heap(spare),
                    None if is_pinned && bytes <= PIECE => device.take_pinned(PIECE, bytes)?,
                    None => HostMemory::Heap(zeroed(bytes)?),
                };
                // As a span, since NVIDIA's driver gets the rectangles of a slice wrong.
                let region =
                    Part::Span { offset: region.start(), count: Some(region.count()) }.of(from.shape(), None)?;
                in_flight.push_back(
                    self.gate.submit(&queue, Command::Read { from, region, host, shape: region.count().into() })?,
                );
                queue.flush();
            }
            let Some(event) = in_flight.pop_front() else { return Ok(()) };
            if event.is_behind_user_event() {
                self.scheduler().wait(&event, None)?;
            }
            self.scheduler().pace(&event)?;
            event.error().map_or(Ok(()), Err)?;
            let arrived = event.take_arrived()?;
            let taken = take(&arrived);
            match arrived {
                HostMemory::Heap(bytes) => spare = Some(bytes),
                pinned => device.recycle(pinned),
            }
            taken?;
        }
    }
}
