//! Collecting a loop's dropped events while they are still in the processor's cache.
//!
//! Left to itself, Lua lets thousands pile up, and freeing each then costs a tenth of a launch.

use std::{
    cell::Cell,
    time::{Duration, Instant},
};

const SHORTEST_INTERVAL: u32 = 128;
/// A collection that takes longer than this for each event is mostly looking at other things, such as a growing list.
const WORTHWHILE: Duration = Duration::from_nanos(1500);

pub struct EventPacer {
    made: Cell<u32>,
    interval: Cell<u32>,
}

impl EventPacer {
    pub fn new() -> Self {
        Self { made: Cell::new(0), interval: Cell::new(SHORTEST_INTERVAL) }
    }

    /// Counts an event that the script is about to get, and runs `collect` if that is due.
    #[inline]
    pub fn count(&self, collect: impl FnOnce()) {
        let interval = self.interval.get();
        self.made.set((self.made.get() + 1) % interval);
        if self.made.get() == 0 {
            let started = Instant::now();
            collect();
            let is_worthwhile = started.elapsed() < WORTHWHILE * interval;
            self.interval.set(if is_worthwhile {
                SHORTEST_INTERVAL.max(interval / 2)
            } else {
                interval.saturating_mul(2)
            });
        }
    }
}
