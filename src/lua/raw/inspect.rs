//! Looking into functions and values. It does not go through the `debug` library, which a script can change or lack.

use std::{
    ffi::{c_int, c_void},
    ptr,
};

use mlua::{Function, Lua, Value, ffi};

/// A function's captured variable.
pub struct Upvalue {
    name: String,
    value: Value,
    variable: *const c_void,
}

impl Upvalue {
    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn value(&self) -> &Value {
        &self.value
    }

    /// The same for all the functions that have captured one variable.
    pub fn variable(&self) -> *const c_void {
        self.variable
    }
}

/// A Lua function's captured variables.
pub fn upvalues(lua: &Lua, function: &Function) -> mlua::Result<Vec<Upvalue>> {
    let mut upvalues = Vec::new();
    loop {
        let (index, mut variable) = (upvalues.len() as c_int + 1, ptr::null());
        // SAFETY: the function is at 1, and is replaced by a value and its name, or by nothing.
        let (value, name): (Value, Option<String>) = unsafe {
            lua.exec_raw(function, |state| {
                let name = ffi::lua_getupvalue(state, 1, index);
                if !name.is_null() {
                    variable = ffi::lua_upvalueid(state, 1, index).cast_const();
                    ffi::lua_pushstring(state, name);
                }
                ffi::lua_remove(state, 1);
            })?
        };
        let Some(name) = name else { return Ok(upvalues) };
        upvalues.push(Upvalue { name, value, variable });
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

/// The metatable of any value, or nil. For a string, say, it is the one that all strings share.
pub fn metatable_of(lua: &Lua, value: &Value) -> mlua::Result<Value> {
    // SAFETY: the value is at 1, and is replaced by its metatable or by nothing.
    unsafe {
        lua.exec_raw(value, |state| {
            ffi::lua_getmetatable(state, 1);
            ffi::lua_remove(state, 1);
        })
    }
}

/// One of Lua's own C functions, which first calls `notify` with the number of its arguments.
/// It runs in the place of the original, so its errors name it and its caller as they always have.
pub fn watched(lua: &Lua, original: &Function, notify: Function) -> mlua::Result<Function> {
    unsafe extern "C-unwind" fn call(state: *mut ffi::lua_State) -> c_int {
        // SAFETY: the upvalues are as they are set below. The functions of Lua's libraries use no more than the first.
        unsafe {
            let count = ffi::lua_gettop(state);
            ffi::lua_pushvalue(state, ffi::lua_upvalueindex(3));
            ffi::lua_pushinteger(state, count.into());
            ffi::lua_call(state, 1, 0);
            ffi::lua_tocfunction(state, ffi::lua_upvalueindex(2)).map_or(0, |original| original(state))
        }
    }
    // SAFETY: the original's own upvalue, or nil, goes below the two arguments, and the three become the upvalues.
    unsafe {
        lua.exec_raw((original, notify), |state| {
            if ffi::lua_getupvalue(state, 1, 1).is_null() {
                ffi::lua_pushnil(state);
            }
            ffi::lua_insert(state, 1);
            ffi::lua_pushcclosure(state, call, 3);
        })
    }
}
