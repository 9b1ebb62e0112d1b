//! Making a Lua state, the memory that it takes, and moving it between threads.

use std::{
    alloc::{self, Layout},
    ffi::c_void,
    mem::MaybeUninit,
    ops::Deref,
    ptr,
};

use mlua::{
    Function, Lua, LuaOptions, StdLib, ffi,
    state::{GcGenParams, GcMode},
};
use parking_lot::Mutex;

use crate::{driver::View, error::Result, parallel, system::prefer_huge_pages};

/// Kept back from the system until it first refuses memory, so that there is some left to report that with.
const RESERVE: usize = 4 << 20;
/// A new block of this size is a string or a list, which Lua is about to fill.
const HUGE: usize = 32 << 20;

/// A state with all of Lua's libraries, in which running out of memory is an error.
/// With `mlua`'s own allocator it would abort the process.
pub struct State {
    lua: Lua,
    budget: *mut Budget,
    /// `mlua`'s allocator and its data, which it must find in place when it closes the state.
    original: (ffi::lua_Alloc, *mut c_void),
}

struct Budget {
    used: usize,
    limit: usize,
    /// The size of the block that the system has just refused, which Lua asks for again after a collection.
    refused: Option<usize>,
    reserve: Vec<u8>,
}

/// Takes its blocks from the same place as `mlua`'s, with the same layouts, so that each can free the other's.
unsafe extern "C" fn allocate(budget: *mut c_void, block: *mut c_void, old: usize, new: usize) -> *mut c_void {
    // For a new block, Lua passes the type of the object in place of a size.
    let (block, old) = (block.cast::<u8>(), if block.is_null() { 0 } else { old });
    // SAFETY: `budget` lives while this is the allocator, and a block that is not null was allocated with size `old`.
    unsafe {
        let (budget, old_layout) =
            (&mut *budget.cast::<Budget>(), Layout::from_size_align_unchecked(old, ffi::SYS_MIN_ALIGN));
        let used = (budget.used - old).saturating_add(new);
        let result = match Layout::from_size_align(new, ffi::SYS_MIN_ALIGN) {
            _ if new == 0 && block.is_null() => ptr::null_mut(),
            _ if new == 0 => {
                alloc::dealloc(block, old_layout);
                ptr::null_mut()
            }
            _ if new > old && used > budget.limit => return ptr::null_mut(),
            Err(_) => return ptr::null_mut(),
            Ok(layout) if block.is_null() => {
                let block = alloc::alloc(layout);
                if new >= HUGE && !block.is_null() {
                    prepare_huge(std::slice::from_raw_parts_mut(block.cast(), new));
                }
                block
            }
            Ok(_) => alloc::realloc(block, old_layout, new),
        };
        if !result.is_null() || new == 0 {
            budget.used = used;
        } else if budget.refused.replace(new) == Some(new) {
            // Refused again, so Lua is about to raise.
            budget.reserve = Vec::new();
        }
        result.cast()
    }
}

/// Spares Lua a page fault for every 4 KiB that it fills.
#[cold]
fn prepare_huge(block: &mut [MaybeUninit<u8>]) {
    prefer_huge_pages(block);
    parallel::claim_pages(block);
}

impl State {
    pub fn new() -> Self {
        // SAFETY: `debug` and C modules let a script break its own process, as its kernels already can.
        let lua = unsafe { Lua::unsafe_new_with(StdLib::ALL, LuaOptions::default()) };
        // The incremental collector falls ever further behind a stream of userdata with finalizers, such as events.
        lua.gc_set_mode(GcMode::Generational(GcGenParams::default()));
        // Only with a limit of its own does `mlua` expect that an allocation can fail, and protect its calls.
        lua.set_memory_limit(usize::MAX).expect("a new state has mlua's allocator");
        let mut budget = Budget { used: lua.used_memory(), limit: usize::MAX, refused: None, reserve: Vec::new() };
        let _ = budget.reserve.try_reserve_exact(RESERVE);
        let (budget, mut data) = (Box::into_raw(Box::new(budget)), ptr::null_mut());
        // SAFETY: the two allocators can free each other's blocks, and `drop` puts the first back before `budget` goes.
        let function = lua.exec_raw_lua(|lua| unsafe {
            let function = ffi::lua_getallocf(lua.state(), &mut data);
            ffi::lua_setallocf(lua.state(), allocate, budget.cast());
            function
        });
        Self { lua, budget, original: (function, data) }
    }
}

impl Deref for State {
    type Target = Lua;

    fn deref(&self) -> &Lua {
        &self.lua
    }
}

impl Drop for State {
    fn drop(&mut self) {
        // SAFETY: nothing refers to the budget once the allocator has been changed back.
        self.lua.exec_raw_lua(|lua| unsafe {
            ffi::lua_setallocf(lua.state(), self.original.0, self.original.1);
            drop(Box::from_raw(self.budget));
        });
    }
}

/// Sets the most bytes that a [`State`] may hold, and gives the limit before. One that is closing has no limit.
pub fn set_memory_limit(lua: &Lua, limit: usize) -> usize {
    // SAFETY: the data of our allocator is a live budget, and no allocation is under way.
    lua.exec_raw_lua(|lua| unsafe {
        let mut data = ptr::null_mut();
        let is_ours = ptr::fn_addr_eq(ffi::lua_getallocf(lua.state(), &mut data), allocate as ffi::lua_Alloc);
        if is_ours { std::mem::replace(&mut (*data.cast::<Budget>()).limit, limit) } else { usize::MAX }
    })
}

/// A state, and a function in it, that any one thread at a time may use.
pub struct Detached(Mutex<(Function, State)>);

// SAFETY: a Lua state is tied to no thread. What makes `Lua` not `Send` is the reference counts that it shares
// with its handles, and all of those are behind the lock: `build` and `with` can capture and return only `Send` values.
unsafe impl Send for Detached {}
// SAFETY: as above.
unsafe impl Sync for Detached {}

impl Detached {
    pub fn new(build: impl FnOnce(&Lua) -> Result<Function> + Send) -> Result<Self> {
        let lua = State::new();
        Ok(Self(Mutex::new((build(&lua)?, lua))))
    }

    /// `args` are memory, and hold no handle.
    pub fn with<'a, R: Send>(
        &self,
        args: &mut [View<'a>],
        run: impl FnOnce(&Lua, &Function, &mut [View<'a>]) -> R + Send,
    ) -> R {
        let state = self.0.lock();
        run(&state.1, &state.0, args)
    }
}
