//! A call that reads its arguments where they lie. Through `mlua`, they cost as much as the rest of a launch.

use std::{
    cell::Cell,
    ffi::{CStr, c_int, c_void},
    marker::PhantomData,
    mem::MaybeUninit,
    panic::{AssertUnwindSafe, catch_unwind, resume_unwind},
    ptr,
    rc::Rc,
};

use mlua::{AnyUserData, Function, IntoLua, LightUserData, Lua, ffi};

use super::{is_finalizing, number_at, pass_on};
use crate::data::Number;

/// An argument of the call that is running.
#[derive(Clone, Copy)]
pub struct Slot<'a> {
    state: *mut ffi::lua_State,
    index: c_int,
    call: PhantomData<&'a ()>,
}

impl<'a> Slot<'a> {
    #[inline]
    pub fn number(self) -> Option<Number> {
        // SAFETY: the index is an argument's.
        unsafe { number_at(self.state, self.index, ffi::lua_type(self.state, self.index)) }
    }

    /// The length of a table's list part, if it has one.
    #[inline]
    pub fn list_length(self) -> Option<usize> {
        // SAFETY: the index is an argument's.
        unsafe {
            (ffi::lua_type(self.state, self.index) == ffi::LUA_TTABLE).then(|| ffi::lua_rawlen(self.state, self.index))
        }
        .filter(|&length| length > 0)
    }

    /// An item of a list, from 0, if it is a number.
    #[inline]
    pub fn number_in_list(self, item: usize) -> Option<Number> {
        self.list_length()?;
        // SAFETY: the argument is a table, and a C function has room for the one value, which is popped again.
        unsafe {
            let kind = ffi::lua_rawgeti(self.state, self.index, item as i64 + 1);
            let number = number_at(self.state, -1, kind);
            ffi::lua_pop(self.state, 1);
            number
        }
    }

    /// Whether a list has `name = true` beside its items. `None` if it has anything else there.
    #[inline]
    pub fn only_flag(self, name: &CStr) -> Option<bool> {
        let (state, items, mut is_set) = (self.state, 1..=self.list_length()? as i64, false);
        // SAFETY: the argument is a table that nothing changes meanwhile, so `lua_next` cannot raise. There is room for
        // a key and a value, and every way out pops them. Only a key that is a string is read as one.
        unsafe {
            ffi::lua_pushnil(state);
            while ffi::lua_next(state, self.index) != 0 {
                let is_flag = ffi::lua_type(state, -2) == ffi::LUA_TSTRING
                    && ffi::lua_rawlen(state, -2) == name.count_bytes()
                    && CStr::from_ptr(ffi::lua_tostring(state, -2)) == name
                    && ffi::lua_isboolean(state, -1) != 0;
                if is_flag {
                    is_set = ffi::lua_toboolean(state, -1) != 0;
                } else if ffi::lua_isinteger(state, -2) == 0 || !items.contains(&ffi::lua_tointeger(state, -2)) {
                    ffi::lua_pop(state, 2);
                    return None;
                }
                ffi::lua_pop(state, 1);
            }
        }
        Some(is_set)
    }

    /// The contents of a userdata, if it is of the known type and has been learnt.
    #[inline]
    pub fn object<T>(self, known: &Known<T>) -> Option<&'a T> {
        // SAFETY: only a live `T` has that metatable, which the state's registry keeps alive, and its user value is nil
        // or the address of its contents, which do not move. The call's arguments outlive `'a`, and `T` is never borrowed mutably.
        unsafe {
            if ffi::lua_type(self.state, self.index) != ffi::LUA_TUSERDATA
                || ffi::lua_getmetatable(self.state, self.index) == 0
            {
                return None;
            }
            let metatable = ffi::lua_topointer(self.state, -1);
            ffi::lua_pop(self.state, 1);
            (known.0.get() == metatable).then_some(())?;
            ffi::lua_getiuservalue(self.state, self.index, 1);
            let value = ffi::lua_touserdata(self.state, -1).cast::<T>();
            ffi::lua_pop(self.state, 1);
            value.as_ref()
        }
    }
}

/// The metatable of a type's userdata in one state.
pub struct Known<T>(Cell<*const c_void>, PhantomData<T>);

impl<T: 'static> Known<T> {
    pub fn new() -> Self {
        Self(Cell::new(ptr::null()), PhantomData)
    }

    /// If `sample` is a `T`, leaves the address of its contents in its user value, which nothing else uses.
    pub fn learn(&self, lua: &Lua, sample: &AnyUserData) -> mlua::Result<()> {
        let Ok(address) = sample.borrow_scoped(|value: &T| ptr::from_ref(value)) else { return Ok(()) };
        // SAFETY: the sample is at 1, and nothing here raises.
        unsafe {
            lua.exec_raw(sample, |state| {
                ffi::lua_pushlightuserdata(state, address.cast_mut().cast());
                if ffi::lua_setiuservalue(state, 1, 1) != 0 && ffi::lua_getmetatable(state, 1) != 0 {
                    self.0.set(ffi::lua_topointer(state, -1));
                }
                ffi::lua_settop(state, 0);
            })
        }
    }
}

type Attempt = Box<dyn Fn(&mut dyn Iterator<Item = Slot<'_>>, bool) -> Attempted>;

enum Attempted {
    Declined,
    /// It has succeeded, and nothing wants its result.
    Done,
    /// A result, an error or a panic is waiting to be handed over.
    Waiting,
}

/// How many results the caller of the running C function takes. Lua's API does not say, so this reads the
/// field of its call record, whose layout is the same in every 5.4 release and is pinned by a test.
///
/// # Safety
/// A C function is running in `state`.
#[inline]
unsafe fn results_taken(state: *mut ffi::lua_State) -> i16 {
    let mut frame = MaybeUninit::<ffi::lua_Debug>::uninit();
    // SAFETY: level 0 exists, and `lua_getstack` sets the last field of the frame to its call record. In that,
    // the count follows four pointers, a union of three words and an `int`.
    unsafe {
        ffi::lua_getstack(state, 0, frame.as_mut_ptr());
        let record = frame.as_ptr().add(1).cast::<*const u8>().sub(1).read();
        record.add(7 * size_of::<usize>() + size_of::<c_int>()).cast::<i16>().read()
    }
}

/// A function that gives what `attempt` does, or where that declines, what `slow` does with the same arguments.
/// `attempt` is told whether its result is used. It may decline only while it has had no effect.
pub fn quick_call<R: IntoLua + 'static>(
    lua: &Lua,
    attempt: impl Fn(&mut dyn Iterator<Item = Slot<'_>>, bool) -> Option<mlua::Result<R>> + 'static,
    slow: Function,
) -> mlua::Result<Function> {
    unsafe extern "C-unwind" fn call(state: *mut ffi::lua_State) -> c_int {
        // SAFETY: the upvalues are as they are set below, where the second keeps the third alive.
        unsafe {
            let attempt = &*ffi::lua_touserdata(state, ffi::lua_upvalueindex(3)).cast::<Attempt>();
            let mut slots = (1..=ffi::lua_gettop(state)).map(|index| Slot { state, index, call: PhantomData });
            if is_finalizing(state) {
                return pass_on(state);
            }
            match attempt(&mut slots, results_taken(state) != 0) {
                Attempted::Declined => pass_on(state),
                Attempted::Done => 0,
                Attempted::Waiting => {
                    ffi::lua_pushvalue(state, ffi::lua_upvalueindex(2));
                    ffi::lua_call(state, 0, 1);
                    1
                }
            }
        }
    }
    // The outcome is handed over by a function of `mlua`'s, which may allocate, raise and unwind.
    let waiting = Rc::new(Cell::new(None));
    let slot = waiting.clone();
    let attempt: Rc<Attempt> = Rc::new(Box::new(move |slots, is_used| {
        match catch_unwind(AssertUnwindSafe(|| attempt(slots, is_used))).transpose() {
            None => Attempted::Declined,
            Some(Ok(Ok(_))) if !is_used => Attempted::Done,
            outcome => {
                slot.set(outcome);
                Attempted::Waiting
            }
        }
    }));
    let address = LightUserData(Rc::as_ptr(&attempt).cast_mut().cast());
    let hand_over = lua.create_function(move |_, ()| {
        let _kept_alive = &attempt;
        waiting.take().map(|outcome| outcome.unwrap_or_else(|panic| resume_unwind(panic))).transpose()
    })?;
    // SAFETY: the three arguments become the upvalues.
    unsafe { lua.exec_raw((slow, hand_over, address), |state| ffi::lua_pushcclosure(state, call, 3)) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_object_is_read_once_it_has_been_learnt() {
        let (lua, known) = (Lua::new(), Rc::new(Known::<u32>::new()));
        let (first, second) = (lua.create_any_userdata(7u32).unwrap(), lua.create_any_userdata(8u32).unwrap());
        let other = lua.create_any_userdata(9u64).unwrap();
        [&first, &other].into_iter().for_each(|sample| known.learn(&lua, sample).unwrap());
        let attempt = move |slots: &mut dyn Iterator<Item = Slot<'_>>, _| slots.next()?.object(&known).copied().map(Ok);
        let quick = quick_call(&lua, attempt, lua.create_function(|_, ()| Ok(0)).unwrap()).unwrap();
        assert_eq!([first, second, other].map(|object| quick.call::<u32>(object).unwrap()), [7, 0, 0]);
    }

    #[test]
    fn an_attempt_that_fails_is_not_made_again() {
        let (lua, slow_calls) = (Lua::new(), Rc::new(Cell::new(0)));
        let calls = slow_calls.clone();
        let attempt = |_: &mut dyn Iterator<Item = Slot<'_>>, _| Some(Err::<bool, _>(mlua::Error::runtime("refused")));
        let slow = lua.create_function(move |_, ()| Ok(calls.replace(calls.get() + 1))).unwrap();
        let error = lua.load("local f = ... f()").call::<()>(quick_call(&lua, attempt, slow).unwrap()).unwrap_err();
        assert!(error.to_string().contains("refused"), "{error}");
        assert_eq!(slow_calls.get(), 0);
    }

    #[test]
    fn a_call_knows_whether_its_result_is_used() {
        let (lua, uses) = (Lua::new(), Rc::new(std::cell::RefCell::new(Vec::new())));
        let seen = uses.clone();
        let attempt =
            move |_: &mut dyn Iterator<Item = Slot<'_>>, is_used| Some(Ok(*seen.borrow_mut().push_mut(is_used)));
        let quick = quick_call(&lua, attempt, lua.create_function(|_, ()| Ok(())).unwrap()).unwrap();
        let script =
            "local f = setmetatable({}, { __call = ... }) f() local a = f() local b, c = f() f(1) pcall(f) return f()";
        assert!(lua.load(script).call::<bool>(quick).unwrap());
        assert_eq!(*uses.borrow(), [false, true, true, false, true, true]);
    }
}
