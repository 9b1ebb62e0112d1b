//! The states after recent frames, within a budget; and what those frames were told, to tell it again.

use std::collections::{BTreeMap, HashMap, VecDeque};

use crate::{
    compute::Memory,
    data::Node,
    host::protocol::Params,
    lua::Frame,
    pipeline::{Kept, Pending},
};

/// All that a frame is told from outside.
#[derive(Clone)]
pub struct Cue {
    pub frame: Frame,
    pub params: Params,
}

/// How things stood just after a frame. Its memory is snapshots.
pub struct Moment {
    pub cue: Cue,
    pub kept: Kept,
    /// The latest of each that a frame has published.
    pub outputs: Pending,
}

#[derive(Default)]
pub struct History {
    /// Of frames that follow each other, oldest first.
    moments: VecDeque<Moment>,
    /// For each version of an allocation: how many times the moments hold it, which take its memory only once.
    holders: HashMap<u64, usize>,
    bytes: usize,
    /// Whether a moment has been dropped for lack of room.
    is_full: bool,
    /// Those of the frames after the one that was gone back to, by their indices.
    replay: BTreeMap<u64, Cue>,
}

impl Moment {
    fn memories(&self) -> impl Iterator<Item = &Memory> {
        let published = self.outputs.values().flat_map(|(published, _)| published.memories());
        self.kept.memories().chain(published.flat_map(|saved| saved.views()))
    }

    /// Roughly, what its plain data takes.
    fn plain_bytes(&self) -> usize {
        let graph = &self.kept.graph;
        let nodes = graph.tables.iter().map(|table| table.list.len() + 2 * table.rest.len() + 4).sum::<usize>();
        size_of::<Self>() + nodes * size_of::<Node>() + graph.long_texts.iter().map(Vec::len).sum::<usize>()
    }
}

impl History {
    /// The indices of the first and the last frame.
    pub fn span(&self) -> Option<[u64; 2]> {
        Some([self.moments.front()?, self.moments.back()?].map(|moment| moment.cue.frame.index))
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn is_full(&self) -> bool {
        self.is_full
    }

    pub fn latest(&self) -> Option<&Moment> {
        self.moments.back()
    }

    /// That of the frame which is nearest to this one.
    pub fn nearest(&self, frame: u64) -> Option<&Moment> {
        let [first, last] = self.span()?;
        self.moments.get((frame.clamp(first, last) - first) as usize)
    }

    /// It takes the place of any of the same frame or a later one, and of the oldest if there is no room.
    pub fn add(&mut self, moment: Moment, budget: usize) {
        let follows = |last: &mut Moment| last.cue.frame.index + 1 == moment.cue.frame.index;
        while let Some(other) = self.moments.pop_back_if(|last| !follows(last)) {
            self.forget(&other);
        }
        self.replay.retain(|index, _| *index > moment.cue.frame.index);
        self.bytes += moment.plain_bytes();
        for memory in moment.memories() {
            let holders = self.holders.entry(memory.version()).or_default();
            self.bytes += if *holders == 0 { memory.whole().bytes() } else { 0 };
            *holders += 1;
        }
        self.moments.push_back(moment);
        while self.bytes > budget
            && let Some(oldest) = self.moments.pop_front()
        {
            self.forget(&oldest);
            self.is_full = true;
        }
    }

    fn forget(&mut self, moment: &Moment) {
        self.bytes -= moment.plain_bytes();
        for memory in moment.memories() {
            let holders = self.holders.remove(&memory.version()).unwrap_or(1) - 1;
            match holders {
                0 => self.bytes -= memory.whole().bytes(),
                _ => _ = self.holders.insert(memory.version(), holders),
            }
        }
    }

    /// The frames after this one are to run again, and be told what they were.
    pub fn go_on_from(&mut self, frame: u64) {
        while let Some(later) = self.moments.pop_back_if(|last| last.cue.frame.index > frame) {
            self.forget(&later);
            self.replay.insert(later.cue.frame.index, later.cue);
        }
    }

    pub fn cue(&self, frame: u64) -> Option<&Cue> {
        self.replay.get(&frame)
    }

    /// The last frame that is to be replayed.
    pub fn end_of_replay(&self) -> Option<u64> {
        self.replay.keys().next_back().copied()
    }

    pub fn stop_replaying(&mut self) {
        self.replay.clear();
    }
}
