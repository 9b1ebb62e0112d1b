//! What a tool shows of a host, beside its schema and outputs.

use std::{
    ffi::{c_char, c_int},
    ptr,
};

use host::{Activity, Setting, State};

use crate::{
    error::{clhost_error, describe, guard},
    given,
    lent::{self, Arena},
    running::clhost_host,
    value::{self, clhost_value},
};

/// An activity: frames are running.
pub const CLHOST_ACTIVITY_RUNNING: u32 = 1;
/// You have paused the frames.
pub const CLHOST_ACTIVITY_PAUSED: u32 = 2;
/// There is nothing to do: the script has not started, has no frames, or has run its last.
pub const CLHOST_ACTIVITY_STOPPED: u32 = 3;
/// A version is on trial.
pub const CLHOST_ACTIVITY_TRYING: u32 = 4;
/// The action named in `detail` is running.
pub const CLHOST_ACTIVITY_BUSY: u32 = 5;
/// Nothing has finished for `stall_seconds`. `detail` has the launches in flight, or is empty if Lua has not returned.
pub const CLHOST_ACTIVITY_STALLED: u32 = 6;
/// An error has stopped the frames, or no version has passed its trial.
pub const CLHOST_ACTIVITY_HALTED: u32 = 7;

/// A param as you have set it.
#[repr(C)]
pub struct clhost_setting {
    /// Its name.
    pub name: *const c_char,
    /// Its value, or NULL if it was set as text.
    pub value: *const clhost_value,
    /// That text, or NULL.
    pub text: *const c_char,
}

/// How a host stands.
#[repr(C)]
pub struct clhost_state {
    /// A CLHOST_ACTIVITY_ constant.
    pub activity: u32,
    /// Whether you have asked for a pause.
    pub paused: c_int,
    /// More about the activity. Never NULL.
    pub detail: *const c_char,
    /// How long a stall has lasted, or 0.
    pub stall_seconds: f64,
    /// Why the last trial failed, or else why the frames are halted, or else the last crash; or NULL. A crash that no
    /// trial caused stands only until your next command. It is freed with the state.
    pub error: *const clhost_error,
    /// The index of the next frame.
    pub frame: u64,
    /// The params that you have set, in the order of their names. No failure or crash changes them.
    pub params: *const *const clhost_setting,
    /// How many there are.
    pub param_count: usize,
    /// The params whose wanted value is not the one that the running version has.
    pub unused_params: *const *const c_char,
    /// How many there are.
    pub unused_param_count: usize,
    /// The same for inputs.
    pub unused_inputs: *const *const c_char,
    /// How many there are.
    pub unused_input_count: usize,
}

fn lend_setting(arena: &mut Arena, (name, setting): (&String, &Setting)) -> *const clhost_setting {
    let (value, text) = match setting {
        Setting::Value(value) => (value::lend(arena, value), ptr::null()),
        Setting::Typed(text) => (ptr::null(), arena.text(text)),
        _ => (ptr::null(), ptr::null()),
    };
    let name = arena.text(name);
    arena.keep(clhost_setting { name, value, text })
}

fn lend_state(arena: &mut Arena, state: &State) -> clhost_state {
    let plain = |activity| (activity, String::new(), 0.0);
    let (activity, detail, stall_seconds) = match &state.activity {
        Activity::Running => plain(CLHOST_ACTIVITY_RUNNING),
        Activity::Paused => plain(CLHOST_ACTIVITY_PAUSED),
        Activity::Trying => plain(CLHOST_ACTIVITY_TRYING),
        Activity::Busy(action) => (CLHOST_ACTIVITY_BUSY, action.clone(), 0.0),
        Activity::Stalled { launches, seconds, .. } => (CLHOST_ACTIVITY_STALLED, launches.join(", "), *seconds),
        Activity::Halted => plain(CLHOST_ACTIVITY_HALTED),
        _ => plain(CLHOST_ACTIVITY_STOPPED),
    };
    let error = state.error.as_ref().map(|error| describe(arena, error));
    clhost_state {
        activity,
        paused: state.paused.into(),
        detail: arena.text(&detail),
        stall_seconds,
        error: error.map_or(ptr::null(), |error| arena.keep(error)),
        frame: state.frame,
        params: arena.list(&state.params, lend_setting),
        param_count: state.params.len(),
        unused_params: arena.list(&state.unused_params, |arena, name| arena.text(name)),
        unused_param_count: state.unused_params.len(),
        unused_inputs: arena.list(&state.unused_inputs, |arena, name| arena.text(name)),
        unused_input_count: state.unused_inputs.len(),
    }
}

/// Gives what the host is doing, its error, and the params that are wanted.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clhost_get_state(host: *mut clhost_host, state: *mut *mut clhost_state) -> *mut clhost_error {
    // SAFETY: the crate's contract.
    guard(|| unsafe {
        let slot = given::slot(state, "the place for the state")?;
        let state = given::object(host, "the host")?.with(|host| host.state())?;
        *slot = lent::give(|arena| lend_state(arena, &state));
        Ok(())
    })
}

/// Frees a state.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clhost_state_free(state: *mut clhost_state) {
    // SAFETY: the crate's contract.
    unsafe { lent::free(state) }
}
