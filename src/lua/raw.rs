//! The corner that uses Lua's C API: views, whole tables of numbers, and moving a state between threads.
//!
//! Lua raises by `longjmp`, so no frame here has a value with a destructor while it calls anything that can raise.
#![allow(unsafe_code)]

use std::{ffi::c_int, ptr};

use mlua::{Function, Lua, LuaOptions, StdLib, Table, Value, ffi};
use parking_lot::Mutex;

use crate::{
    data::{Number, Scalar},
    driver::View,
    error::{Error, Result, code},
};

/// A state with all of Lua's libraries.
pub fn new_state() -> Lua {
    // SAFETY: `debug` and C modules let a script break its own process, as its kernels already can.
    unsafe { Lua::unsafe_new_with(StdLib::ALL, LuaOptions::default()) }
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

/// The userdata of a view. The functions below serve numbers in range, and pass all else to the slow ones.
#[repr(C)]
struct Header {
    /// The address of `TAG`, by which a view is known.
    tag: *const u8,
    data: *mut u8,
    /// How many elements the fast paths may read and write: none if they are not scalars, or the view is over.
    readable: usize,
    writable: usize,
    extents: [usize; 3],
    rank: c_int,
    scalar: Scalar,
    wrote: bool,
    /// Null once the view is over.
    view: *mut View<'static>,
}

static TAG: u8 = 0;

/// # Safety
/// `index` is an acceptable index, and the reference is dropped before Lua runs again.
#[inline(always)]
unsafe fn header<'a>(state: *mut ffi::lua_State, index: c_int) -> Option<&'a mut Header> {
    // SAFETY: the block is read only if it is a full userdata of a header's size.
    unsafe {
        let block = ffi::lua_touserdata(state, index).cast::<Header>();
        let is_view =
            !block.is_null() && ffi::lua_rawlen(state, index) == size_of::<Header>() && ptr::eq((*block).tag, &TAG);
        is_view.then(|| &mut *block)
    }
}

/// The bytes of the element that the `count` integers after the view address, if it is among the first `limit`.
///
/// # Safety
/// As for `header`, and `limit` elements are mapped.
#[inline(always)]
unsafe fn element(state: *mut ffi::lua_State, header: &Header, count: c_int, limit: usize) -> Option<*mut [u8]> {
    // SAFETY: the indices are arguments of this call.
    let coordinate =
        |at: c_int| unsafe { (ffi::lua_isinteger(state, at) != 0).then(|| ffi::lua_tointeger(state, at) as u64) };
    let index = match count {
        1 => coordinate(2)?,
        _ if count == header.rank => (0..count).rev().try_fold(0, |index, axis| {
            let extent = header.extents[axis as usize] as u64;
            Some(index * extent + coordinate(2 + axis).filter(|&at| at < extent)?)
        })?,
        _ => return None,
    };
    let size = header.scalar.size();
    (index < limit as u64).then(|| ptr::slice_from_raw_parts_mut(header.data.wrapping_add(index as usize * size), size))
}

/// Calls the slow function, the first upvalue, with the same arguments.
///
/// # Safety
/// Called from one of the closures that `fast_paths` makes.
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

/// `view:get(x, ...)`, and with `INDEX` `view[key]`, where the second upvalue holds the methods.
unsafe extern "C-unwind" fn get<const INDEX: bool>(state: *mut ffi::lua_State) -> c_int {
    // SAFETY: `readable` elements are mapped, and no slice of them is alive while Lua runs.
    unsafe {
        let count = if INDEX { 1 } else { ffi::lua_gettop(state) - 1 };
        if let Some(header) = header(state, 1)
            && let Some(bytes) = element(state, header, count, header.readable)
        {
            push_number(state, header.scalar.get(&*bytes));
            return 1;
        }
        if INDEX {
            ffi::lua_settop(state, 2);
            ffi::lua_pushvalue(state, 2);
            if ffi::lua_rawget(state, ffi::lua_upvalueindex(2)) != ffi::LUA_TNIL {
                return 1;
            }
            ffi::lua_pop(state, 1);
        }
        pass_on(state)
    }
}

/// `view:set(x, ..., value)` and `view[index] = value`.
unsafe extern "C-unwind" fn set(state: *mut ffi::lua_State) -> c_int {
    // SAFETY: `writable` elements are mapped for writing, and no slice of them is alive while Lua runs.
    unsafe {
        let last = ffi::lua_gettop(state);
        if let Some(header) = header(state, 1)
            && let Some(bytes) = element(state, header, last - 2, header.writable)
            && let Some(number) = number_at(state, last, ffi::lua_type(state, last))
            && header.scalar.put(number, &mut *bytes)
        {
            header.wrote = true;
            return 0;
        }
        pass_on(state)
    }
}

/// Fast `__index`, `__newindex`, `get` and `set`, in front of the slow ones.
pub fn fast_paths(lua: &Lua, slow: [Function; 4], methods: &Table) -> mlua::Result<[Function; 4]> {
    let close = |slow: Function, fast: ffi::lua_CFunction| {
        // SAFETY: the two arguments become the upvalues that the fast paths expect.
        unsafe { lua.exec_raw::<Function>((slow, methods), |state| ffi::lua_pushcclosure(state, fast, 2)) }
    };
    let [index, new_index, getter, setter] = slow;
    Ok([close(index, get::<true>)?, close(new_index, set)?, close(getter, get::<false>)?, close(setter, set)?])
}

/// Ends the views that it holds when it is dropped, before their memory goes.
struct Lease(Vec<Value>);

impl Lease {
    fn headers(&self) -> impl Iterator<Item = *mut Header> {
        self.0.iter().map(|value| value.to_pointer().cast::<Header>().cast_mut())
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        for header in self.headers() {
            // SAFETY: the lease keeps each userdata alive.
            unsafe { ((*header).readable, (*header).writable, (*header).view) = (0, 0, ptr::null_mut()) };
        }
    }
}

/// Gives `borrow` a Lua value for each view, good until it returns. Also says whether any was written.
pub fn lend<R>(
    lua: &Lua,
    metatable: &Table,
    mut views: Vec<View<'_>>,
    borrow: impl FnOnce(&[Value]) -> R,
) -> mlua::Result<(R, bool)> {
    let mut lease = Lease(Vec::new());
    for view in &mut views {
        let readable = if view.ty().is_scalar() { view.shape().count() } else { 0 };
        let header = Header {
            tag: &TAG,
            data: view.as_ptr(),
            readable,
            writable: if view.is_writable() { readable } else { 0 },
            extents: view.shape().padded(),
            rank: view.shape().extents().len() as c_int,
            scalar: view.ty().scalar().unwrap_or(Scalar::UChar),
            wrote: false,
            view: ptr::from_mut(view).cast(),
        };
        // SAFETY: Lua aligns a userdata for pointers, and the lease clears the header before `views` is dropped.
        lease.0.push(unsafe {
            lua.exec_raw(metatable, |state| {
                ffi::lua_newuserdatauv(state, size_of::<Header>(), 0).cast::<Header>().write(header);
                ffi::lua_insert(state, 1);
                ffi::lua_setmetatable(state, 1);
            })?
        });
    }
    let result = borrow(&lease.0);
    // SAFETY: the lease keeps each userdata alive.
    Ok((result, lease.headers().any(|header| unsafe { (*header).wrote })))
}

/// Runs `look`, which must not run Lua, on the view that a value is. `None` if it is not one.
pub fn with_view<R>(
    lua: &Lua,
    value: &Value,
    writes: bool,
    look: impl FnOnce(&mut View<'_>) -> Result<R>,
) -> Option<Result<R>> {
    let mut found = None;
    // SAFETY: the value is at 1. The view lives until its header is cleared, which takes running Lua.
    unsafe {
        let inspect = |state| {
            found = header(state, 1).map(|header| {
                header.wrote |= writes;
                header.view
            });
            ffi::lua_settop(state, 0);
        };
        lua.exec_raw::<()>(value, inspect).ok()?;
        let over = || Error::coded(code::INVALID_OPERATION, "this view is used after its function has returned");
        Some(found?.as_mut().ok_or_else(over).and_then(look))
    }
}
