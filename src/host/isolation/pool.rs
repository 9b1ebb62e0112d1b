//! The worker's segments, which outputs are read into. Using one again spares both processes its page faults.

use std::{collections::BTreeMap, io, sync::Arc};

use super::{
    messages::{Contents, Place},
    wire::Attachments,
};
use crate::{
    compute::Room,
    data::{Array, Backing, Bytes},
    pipeline::Output,
    system::Segment,
};

/// A segment that this many deliveries have had no use for is freed.
const MOST_IDLE_DELIVERIES: u32 = 8;

#[derive(Default)]
pub struct Pool {
    count: u64,
    slots: BTreeMap<u64, Slot>,
}

pub struct Slot {
    room: Room,
    /// Each output in it has a clone.
    readers: Arc<()>,
    state: SlotState,
    is_known_to_client: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum SlotState {
    /// For this many deliveries.
    Free(u32),
    Filled,
    Lent,
}

/// An output that has been read into a slot.
struct Filled {
    number: u64,
    segment: Arc<Segment>,
    length: usize,
    _reader: Arc<()>,
}

impl Backing for Filled {
    fn bytes(&self) -> &[u8] {
        &self.segment.bytes()[..self.length]
    }
}

impl Slot {
    /// `None` while an output is still in it.
    pub fn room(&mut self) -> Option<&mut Room> {
        Arc::get_mut(&mut self.readers).map(|()| &mut self.room)
    }
}

impl Pool {
    /// Takes out a slot of a fitting size, or makes one.
    pub fn take_free(&mut self, length: usize) -> io::Result<(u64, Slot)> {
        let fits = |slot: &Slot| (length..=2 * length).contains(&slot.room.segment().bytes().len());
        if let Some(free) =
            self.slots.extract_if(.., |_, slot| matches!(slot.state, SlotState::Free(_)) && fits(slot)).next()
        {
            return Ok(free);
        }
        self.count += 1;
        let (room, readers) = (Room::new(Segment::new(length)?), Arc::default());
        Ok((self.count, Slot { room, readers, state: SlotState::Free(0), is_known_to_client: false }))
    }

    /// Puts a slot back, and gives the bytes at its start.
    pub fn put_filled(&mut self, number: u64, slot: Slot, length: usize) -> Bytes {
        let filled = Filled { number, segment: slot.room.segment().clone(), length, _reader: slot.readers.clone() };
        self.slots.insert(number, Slot { state: SlotState::Filled, ..slot });
        Bytes::Foreign(Arc::new(filled))
    }

    /// The client has let go of the outputs in these slots.
    pub fn take_back(&mut self, numbers: &[u64]) {
        let returned = self.slots.iter_mut().filter(|(number, _)| numbers.contains(number));
        returned.for_each(|(_, slot)| slot.state = SlotState::Free(0));
    }

    /// Takes the arrays out of an output, and says where the client will find them.
    pub fn hand_over(&mut self, output: &mut Output, attachments: &mut Attachments) -> Vec<Contents> {
        let contents = |(member, array): (_, Array)| Contents {
            place: self.place(&array, attachments),
            member,
            ty: array.ty().clone(),
            shape: array.shape(),
        };
        output.take_arrays().into_iter().map(contents).collect()
    }

    fn place(&mut self, array: &Array, attachments: &mut Attachments) -> Place {
        let slot =
            array.storage().backing::<Filled>().and_then(|it| Some((it.number, self.slots.get_mut(&it.number)?)));
        let Some((segment, slot)) = slot else { return Place::Here(attachments.pack(array.bytes())) };
        slot.state = SlotState::Lent;
        let is_new = !std::mem::replace(&mut slot.is_known_to_client, true);
        Place::Lent { segment, attachment: is_new.then(|| attachments.attach(slot.room.segment().clone())) }
    }

    /// Call after a delivery. Gives the numbers of the segments that it frees.
    pub fn age(&mut self) -> Vec<u64> {
        for slot in self.slots.values_mut() {
            slot.state = match slot.state {
                SlotState::Free(deliveries) => SlotState::Free(deliveries + 1),
                // For a delivery that was given up.
                SlotState::Filled => SlotState::Free(0),
                SlotState::Lent => SlotState::Lent,
            };
        }
        let idle = self.slots.extract_if(.., |_, slot| slot.state == SlotState::Free(MOST_IDLE_DELIVERIES));
        idle.map(|(number, _)| number).collect()
    }
}
