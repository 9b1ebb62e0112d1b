//! Reads, writes, fills and copies, in the terms that drivers take.

use smallvec::SmallVec;

use crate::{
    compute::{
        memory::Memory,
        schedule::{Sent, Turn},
    },
    data::Region,
    driver::{self, HostMemory, Place, Transfer},
    error::Result,
};

/// NVIDIA's fill faults, or never ends, past 2^31 bytes into a buffer.
const FURTHEST_FILL: usize = 1 << 30;

/// The driver's read, or its write.
type Direction = fn(&driver::Queue, &[Place<'_>], HostMemory, &[driver::Event]) -> Result<(driver::Event, Transfer)>;

pub(super) fn move_bytes(
    turn: &Turn<'_>,
    direction: Direction,
    memory: &Memory,
    region: Region,
    host: HostMemory,
) -> Result<Sent> {
    let storage = memory.allocation().storage();
    let places: SmallVec<[_; 1]> = blocks(memory, region).map(|block| memory.place(storage.mem(), block)).collect();
    let (event, transfer) = direction(turn.queue(), &places, host, turn.waits())?;
    Ok(Sent::new(event).holding(transfer))
}

pub(super) fn copy(turn: &Turn<'_>, to: &Memory, from: &Memory, region: Region) -> Result<Sent> {
    let (source, target) = (from.allocation().storage(), to.allocation().storage());
    let (mut source, mut last) = (from.place(source.mem(), Region::whole(from.shape())), None);
    for block in blocks(to, region) {
        last = Some(turn.queue().copy(source, to.place(target.mem(), block), turn.waits())?);
        source.base += block.count() * to.ty().size();
    }
    last.map_or_else(|| turn.queue().marker(turn.waits()), Ok).map(Sent::new)
}

pub(super) fn extract(turn: &Turn<'_>, to: &Memory, from: &Memory, region: Region) -> Result<Sent> {
    let (source, target, mut done, mut last) = (from.allocation().storage(), to.allocation().storage(), 0, None);
    for block in blocks(from, region) {
        let bytes = block.count() * to.ty().size();
        let place = Place::span(target.mem(), to.offset() + done, bytes);
        last = Some(turn.queue().copy(from.place(source.mem(), block), place, turn.waits())?);
        done += bytes;
    }
    last.map_or_else(|| turn.queue().marker(turn.waits()), Ok).map(Sent::new)
}

/// A region as the driver can address it.
fn blocks(memory: &Memory, region: Region) -> impl Iterator<Item = Region> {
    let row =
        |start| Region { origin: [start, 0, 0], size: [region.size[0], 1, 1], within: [memory.shape().count(), 1, 1] };
    let blocks: SmallVec<[Region; 1]> = match memory.format() {
        Some(_) => region.blocks(memory.shape()).into(),
        // NVIDIA takes a block only if its rows line up with the start of the allocation.
        None if memory.offset() != 0 && !region.is_contiguous() => region.rows().map(row).collect(),
        None => [region].into(),
    };
    blocks.into_iter().filter(|block| block.count() > 0)
}

/// A pattern that repeats to `element`, if there is one that every driver takes for filling all of this buffer.
pub fn fill_pattern(element: &[u8], buffer: &Memory) -> Option<Vec<u8>> {
    let (start, bytes) = (buffer.offset(), buffer.bytes());
    let period = (0..8).map(|power| 1 << power).find(|&period| {
        element.len().is_multiple_of(period) && element.chunks(period).all(|chunk| chunk == &element[..period])
    })?;
    // Wider is faster, up to a word: GPU drivers have a fast path only that far.
    let fits = |width: &usize| *width >= period && start.is_multiple_of(*width) && bytes.is_multiple_of(*width);
    let width = [4, 2, period].into_iter().find(fits).filter(|_| start + bytes <= FURTHEST_FILL)?;
    Some(element[..period].repeat(width / period))
}

pub(super) fn fill(turn: &Turn<'_>, to: &Memory, pattern: &[u8], is_watched: bool) -> Result<Sent> {
    let (storage, wants_event) = (to.allocation().storage(), is_watched || turn.needs_event());
    let place = Place::span(storage.mem(), to.offset(), to.bytes());
    let is_few_zeros = to.bytes() <= driver::MOST_ZEROS && pattern.iter().all(|&byte| byte == 0);
    match turn.device().quirks().slow_small_fills && is_few_zeros {
        true => turn.queue().write_zeros(place, turn.waits(), wants_event),
        false => turn.queue().fill(place, pattern, turn.waits(), wants_event),
    }
    .map(Sent::new)
}
