//! The corner that uses Lua's C API: fast paths, whole tables of numbers, the memory of a state,
//! and what only the debug library could otherwise see.
//!
//! Lua raises by `longjmp`, so no frame here has a value with a destructor while it calls anything that can raise.
#![allow(unsafe_code)]

mod call;
mod inspect;
mod state;
mod view;
#[cfg(windows)]
pub mod windows;

use std::ffi::c_int;

pub use call::{Known, Slot, quick_call};
pub use inspect::{metatable_of, random_state, set_upvalue, upvalues, watched};
use mlua::{Function, Lua, Table, ffi};
pub use state::{Detached, State, set_memory_limit};
pub use view::{fast_paths, lend, with_view};

use crate::data::{Number, Scalar};

/// Whether a `__gc` function is running, which is the only time that the collector refuses to be asked.
///
/// # Safety
/// The state is alive.
#[inline]
unsafe fn is_finalizing(state: *mut ffi::lua_State) -> bool {
    // SAFETY: the caller's promise. The question changes nothing.
    unsafe { ffi::lua_gc(state, ffi::LUA_GCISRUNNING, 0) < 0 }
}

#[inline]
pub fn in_finalizer(lua: &Lua) -> bool {
    // SAFETY: the state is borrowed.
    lua.exec_raw_lua(|lua| unsafe { is_finalizing(lua.state()) })
}

/// A function that calls its first argument with the rest. Errors pass through it untouched; yields do not.
pub fn barrier(lua: &Lua) -> mlua::Result<Function> {
    unsafe extern "C-unwind" fn call(state: *mut ffi::lua_State) -> c_int {
        // SAFETY: there is a first argument to call.
        unsafe {
            ffi::luaL_checkany(state, 1);
            ffi::lua_call(state, ffi::lua_gettop(state) - 1, ffi::LUA_MULTRET);
            ffi::lua_gettop(state)
        }
    }
    // SAFETY: it keeps to the C API's rules.
    unsafe { lua.create_c_function(call) }
}

/// # Safety
/// `index` is valid.
#[inline(always)]
unsafe fn number_at(state: *mut ffi::lua_State, index: c_int, kind: c_int) -> Option<Number> {
    // SAFETY: the caller's promise.
    (kind == ffi::LUA_TNUMBER).then(|| unsafe {
        match ffi::lua_isinteger(state, index) {
            0 => Number::Float(ffi::lua_tonumber(state, index)),
            _ => Number::Int(ffi::lua_tointeger(state, index)),
        }
    })
}

/// # Safety
/// The stack has room for one more.
#[inline(always)]
unsafe fn push_number(state: *mut ffi::lua_State, number: Number) {
    // SAFETY: the caller's promise.
    unsafe {
        match number {
            Number::Int(value) => ffi::lua_pushinteger(state, value),
            Number::Float(value) => ffi::lua_pushnumber(state, value),
        }
    }
}

/// Converts a list of numbers, or of lists of `lanes` numbers, into elements of `size` bytes.
/// Stops at the first that is anything else or does not fit, and gives how many were done.
pub fn read_numbers(
    lua: &Lua,
    list: &Table,
    (scalar, lanes, size): (Scalar, usize, usize),
    out: &mut [u8],
) -> mlua::Result<usize> {
    let mut done = 0;
    // SAFETY: the list is at 1, at most two values are pushed at a time, and nothing here raises.
    unsafe {
        lua.exec_raw::<()>(list, |state| {
            let top = |kind: c_int, out: &mut [u8]| {
                let fits = number_at(state, -1, kind).is_some_and(|number| scalar.put(number, out));
                ffi::lua_pop(state, 1);
                fits
            };
            for element in out.chunks_exact_mut(size) {
                let kind = ffi::lua_rawgeti(state, 1, done as i64 + 1);
                let fits = if lanes == 1 {
                    top(kind, element)
                } else {
                    let mut slots = (1..=lanes as i64).zip(element.chunks_exact_mut(scalar.size()));
                    let fits = kind == ffi::LUA_TTABLE
                        && ffi::lua_rawlen(state, -1) == lanes
                        && slots.all(|(lane, out)| top(ffi::lua_rawgeti(state, -1, lane), out));
                    ffi::lua_pop(state, 1);
                    fits
                };
                if !fits {
                    break;
                }
                done += 1;
            }
            ffi::lua_settop(state, 0);
        })?;
    }
    Ok(done)
}

/// The reverse of [`read_numbers`].
pub fn write_numbers(lua: &Lua, (scalar, lanes, size): (Scalar, usize, usize), bytes: &[u8]) -> mlua::Result<Table> {
    // SAFETY: at most three values are pushed at a time. Running out of memory raises past nothing that drops.
    unsafe {
        lua.exec_raw((), |state| {
            ffi::lua_createtable(state, c_int::try_from(bytes.len() / size).unwrap_or(c_int::MAX), 0);
            for (index, element) in (1..).zip(bytes.chunks_exact(size)) {
                if lanes == 1 {
                    push_number(state, scalar.get(element));
                } else {
                    ffi::lua_createtable(state, lanes as c_int, 0);
                    for (lane, bytes) in (1..=lanes as i64).zip(element.chunks_exact(scalar.size())) {
                        push_number(state, scalar.get(bytes));
                        ffi::lua_rawseti(state, -2, lane);
                    }
                }
                ffi::lua_rawseti(state, -2, index);
            }
        })
    }
}

/// Calls the slow function, the first upvalue, with the same arguments.
///
/// # Safety
/// Called from a C closure whose first upvalue is a function.
#[cold]
unsafe fn pass_on(state: *mut ffi::lua_State) -> c_int {
    // SAFETY: a C function has room for one more value.
    unsafe {
        ffi::lua_pushvalue(state, ffi::lua_upvalueindex(1));
        ffi::lua_insert(state, 1);
        ffi::lua_call(state, ffi::lua_gettop(state) - 1, 1);
    }
    1
}
