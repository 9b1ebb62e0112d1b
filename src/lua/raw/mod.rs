//! The corner that uses Lua's C API: fast paths, whole tables of numbers, and moving a state between threads.
//!
//! Lua raises by `longjmp`, so no frame here has a value with a destructor while it calls anything that can raise.
#![allow(unsafe_code)]

mod call;
mod view;

use std::ffi::c_int;

pub use call::{Known, Slot, quick_call};
use mlua::{
    Function, Lua, LuaOptions, StdLib, Table, Value, ffi,
    state::{GcGenParams, GcMode},
};
use parking_lot::Mutex;
pub use view::{fast_paths, lend, with_view};

use crate::{
    data::{Number, Scalar},
    driver::View,
    error::Result,
};

/// A state with all of Lua's libraries.
pub fn new_state() -> Lua {
    // SAFETY: `debug` and C modules let a script break its own process, as its kernels already can.
    let lua = unsafe { Lua::unsafe_new_with(StdLib::ALL, LuaOptions::default()) };
    // The incremental collector falls ever further behind a stream of userdata with finalizers, such as events.
    lua.gc_set_mode(GcMode::Generational(GcGenParams::default()));
    lua
}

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

/// A state, and a function in it, that any one thread at a time may use.
pub struct Detached(Mutex<(Function, Lua)>);

// SAFETY: a Lua state is tied to no thread. What makes `Lua` not `Send` is the reference counts that it shares
// with its handles, and all of those are behind the lock: `build` and `with` can capture and return only `Send` values.
unsafe impl Send for Detached {}
// SAFETY: as above.
unsafe impl Sync for Detached {}

impl Detached {
    pub fn new(build: impl FnOnce(&Lua) -> Result<Function> + Send) -> Result<Self> {
        let lua = new_state();
        Ok(Self(Mutex::new((build(&lua)?, lua))))
    }

    /// `args` are memory, and hold no handle.
    pub fn with<'a, R: Send>(
        &self,
        args: Vec<View<'a>>,
        run: impl FnOnce(&Lua, &Function, Vec<View<'a>>) -> R + Send,
    ) -> R {
        let state = self.0.lock();
        run(&state.1, &state.0, args)
    }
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

/// A function's captured variable.
pub struct Upvalue {
    name: String,
    value: Value,
}

impl Upvalue {
    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn value(&self) -> &Value {
        &self.value
    }
}

/// A Lua function's captured variables. Unlike `debug.getupvalue`, this is out of a script's reach.
pub fn upvalues(lua: &Lua, function: &Function) -> mlua::Result<Vec<Upvalue>> {
    let mut upvalues = Vec::new();
    loop {
        let index = upvalues.len() as c_int + 1;
        // SAFETY: the function is at 1, and is replaced by a value and its name, or by nothing.
        let (value, name): (Value, Option<String>) = unsafe {
            lua.exec_raw(function, |state| {
                let name = ffi::lua_getupvalue(state, 1, index);
                if !name.is_null() {
                    ffi::lua_pushstring(state, name);
                }
                ffi::lua_remove(state, 1);
            })?
        };
        let Some(name) = name else { return Ok(upvalues) };
        upvalues.push(Upvalue { name, value });
    }
}

/// Sets the captured variable at `index`, from 1.
pub fn set_upvalue(lua: &Lua, function: &Function, index: usize, value: Value) -> mlua::Result<()> {
    // SAFETY: the function is at 1 with the value above it, and an index that it does not have changes nothing.
    unsafe {
        lua.exec_raw((function, value), |state| {
            ffi::lua_setupvalue(state, 1, index as c_int);
            ffi::lua_settop(state, 0);
        })
    }
}

/// Reads the generator's state out of `math.random`, and replaces it with `new`.
pub fn random_state(lua: &Lua, random: &Function, new: Option<[u64; 4]>) -> mlua::Result<[u64; 4]> {
    let mut old = [0; 4];
    // SAFETY: the upvalue is used only if it is a userdata of exactly this size.
    unsafe {
        lua.exec_raw::<()>(random, |state| {
            if !ffi::lua_getupvalue(state, 1, 1).is_null()
                && ffi::lua_isuserdata(state, -1) != 0
                && ffi::lua_rawlen(state, -1) == 32
            {
                let words = ffi::lua_touserdata(state, -1).cast::<[u64; 4]>();
                old = words.read_unaligned();
                words.write_unaligned(new.unwrap_or(old));
            }
            ffi::lua_settop(state, 0);
        })?;
    }
    Ok(old)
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
