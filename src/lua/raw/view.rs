//! Views as bare userdata, so that indexing one costs little more than a C call.

use std::{ffi::c_int, ptr};

use mlua::{Function, Lua, Table, Value, ffi};

use super::{number_at, pass_on, push_number};
use crate::{
    data::Scalar,
    driver::View,
    error::{Error, Result, code},
};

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
    /// Whether a fast path has written. The slow ones go through the view, which keeps count itself.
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

/// The first argument's header. In a metamethod it needs no check: scripts cannot get at the metatable.
///
/// # Safety
/// As for `header`.
#[inline(always)]
unsafe fn receiver<'a, const METAMETHOD: bool>(state: *mut ffi::lua_State) -> Option<&'a mut Header> {
    // SAFETY: see above.
    unsafe { if METAMETHOD { ffi::lua_touserdata(state, 1).cast::<Header>().as_mut() } else { header(state, 1) } }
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

/// `view:get(x, ...)`, and with `INDEX` `view[key]`, where the second upvalue holds the methods.
unsafe extern "C-unwind" fn get<const INDEX: bool>(state: *mut ffi::lua_State) -> c_int {
    // SAFETY: `readable` elements are mapped, and no slice of them is alive while Lua runs.
    unsafe {
        let count = if INDEX { 1 } else { ffi::lua_gettop(state) - 1 };
        if let Some(header) = receiver::<INDEX>(state)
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

/// `view:set(x, ..., value)` and with `INDEX` `view[index] = value`.
unsafe extern "C-unwind" fn set<const INDEX: bool>(state: *mut ffi::lua_State) -> c_int {
    // SAFETY: `writable` elements are mapped for writing, and no slice of them is alive while Lua runs.
    unsafe {
        let last = if INDEX { 3 } else { ffi::lua_gettop(state) };
        if let Some(header) = receiver::<INDEX>(state)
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
    Ok([
        close(index, get::<true>)?,
        close(new_index, set::<true>)?,
        close(getter, get::<false>)?,
        close(setter, set::<false>)?,
    ])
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

/// Gives `borrow` a Lua value for each view, good until it returns.
pub fn lend<R>(
    lua: &Lua,
    metatable: &Table,
    views: &mut [View<'_>],
    borrow: impl FnOnce(&[Value]) -> R,
) -> mlua::Result<R> {
    let mut lease = Lease(Vec::new());
    for view in views.iter_mut() {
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
        // SAFETY: Lua aligns a userdata for pointers, and the lease clears the header before this returns.
        lease.0.push(unsafe {
            lua.exec_raw(metatable, |state| {
                ffi::lua_newuserdatauv(state, size_of::<Header>(), 0).cast::<Header>().write(header);
                ffi::lua_insert(state, 1);
                ffi::lua_setmetatable(state, 1);
            })?
        });
    }
    let result = borrow(&lease.0);
    for header in lease.headers() {
        // SAFETY: the lease keeps each userdata alive, and its view is one of `views`.
        unsafe {
            if (*header).wrote {
                (*(*header).view).mark_written();
            }
        }
    }
    Ok(result)
}

/// Runs `look`, which must not run Lua, on the view that a value is. `None` if it is not one.
pub fn with_view<R>(lua: &Lua, value: &Value, look: impl FnOnce(&mut View<'_>) -> Result<R>) -> Option<Result<R>> {
    let mut found = None;
    // SAFETY: the value is at 1. The view lives until its header is cleared, which takes running Lua.
    unsafe {
        let inspect = |state| {
            found = header(state, 1).map(|header| header.view);
            ffi::lua_settop(state, 0);
        };
        lua.exec_raw::<()>(value, inspect).ok()?;
        let over = || Error::coded(code::INVALID_OPERATION, "this view is used after its function has returned");
        Some(found?.as_mut().ok_or_else(over).and_then(look))
    }
}
