//! Collections that the host asks for.
//!
//! Each quick one puts Lua's own off, and never looks at old objects. A buffer that was in use during one is old once
//! its finalizer has run. So a loop that causes only quick ones would leak, and slow down as the weak tables filled.

use std::{
    cell::Cell,
    time::{Duration, Instant},
};

use mlua::Lua;

use crate::compute::Collection;

/// A full collection is due when the quick ones since the last have taken this many times as long as it did,
/// or when Lua's memory has doubled.
const QUICK_TIME_PER_FULL: u32 = 8;

#[derive(Default)]
pub struct Collector {
    /// What quick collections may still take.
    allowance: Cell<Duration>,
    bytes_after_full: Cell<usize>,
}

impl Collector {
    pub fn collect(&self, lua: &Lua, collection: Collection) {
        let (started, allowance) = (Instant::now(), self.allowance.get());
        let is_full_due = allowance.is_zero() || lua.used_memory() / 2 >= self.bytes_after_full.get();
        // A collection that fails only frees less.
        if matches!(collection, Collection::Young) && !is_full_due {
            let _ = lua.gc_step();
            self.allowance.set(allowance.saturating_sub(started.elapsed()));
        } else {
            let _ = lua.gc_collect();
            self.allowance.set(started.elapsed() * QUICK_TIME_PER_FULL);
            self.bytes_after_full.set(lua.used_memory());
        }
    }
}
