//! What the bindings of one script version share, and how functions get into `cl`.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeMap,
    rc::Rc,
    sync::Arc,
};

use mlua::{AnyUserData, FromLuaMulti, Function, IntoLuaMulti, Lua, Table, Value, WeakLua};

use crate::lua::{
    Base,
    class::{self, Held},
    errors, keep, pipeline, raw, stage,
};
use crate::{
    compute::{Compute, Memory, RunningScript, Scheduler, Work},
    driver::{MemDestructor, NativeKernel},
    error::{Error, Location, Result, code},
    pipeline::Pipeline,
};

/// How much is done, out of what, and of which work.
pub type Progress = (f64, f64, Option<String>);

/// What the host gives every version of its script.
pub struct Services {
    pub args: Vec<String>,
    pub natives: BTreeMap<String, NativeKernel>,
    pub destructors: BTreeMap<String, MemDestructor>,
    /// The tool's functions, by module and name.
    pub functions: BTreeMap<String, BTreeMap<String, NativeKernel>>,
    /// The script is run only to learn what it declares: nothing is saved, and no input is needed.
    pub describing: bool,
    pub progress: Box<dyn Fn(Progress)>,
}

pub struct Env {
    pub base: Arc<Base>,
    pub services: Rc<Services>,
    pub declared: pipeline::Declared,
    pub kept: keep::State,
    pub stages: stage::State,
    /// Handles that the script has asked for, to their events, weakly.
    pub events: Table,
    /// Devices and programs by address, weakly, so that each is one table key.
    pub interned: Table,
    /// Every buffer and image that the script holds, weakly.
    memories: Table,
    /// `{function, arguments...}` by key.
    callbacks: Table,
    next_key: Cell<i64>,
    pub has_release_hooks: Cell<bool>,
    has_warned_of_finalizer: Cell<bool>,
    pub last_progress: RefCell<Option<(crate::compute::Event, Progress)>>,
    lua: WeakLua,
    pub pipeline: Rc<Pipeline>,
}

impl Env {
    pub fn new(
        lua: &Lua,
        base: Arc<Base>,
        services: Rc<Services>,
        pipeline: Rc<Pipeline>,
        kept: keep::State,
    ) -> mlua::Result<Self> {
        let weak = |mode: &str| {
            let table = lua.create_table()?;
            table.set_metatable(Some(lua.create_table_from([("__mode", mode)])?)).map(|()| table)
        };
        Ok(Self {
            base,
            services,
            declared: pipeline::Declared::default(),
            kept,
            stages: stage::State::default(),
            events: weak("v")?,
            interned: weak("v")?,
            memories: weak("k")?,
            callbacks: lua.create_table()?,
            next_key: Cell::new(0),
            has_release_hooks: Cell::new(false),
            has_warned_of_finalizer: Cell::new(false),
            last_progress: RefCell::new(None),
            lua: lua.weak(),
            pipeline,
        })
    }

    #[inline]
    pub fn compute(&self) -> &Compute {
        &self.pipeline.compute
    }

    #[inline]
    pub fn scheduler(&self) -> &Scheduler {
        self.compute().scheduler()
    }

    #[inline]
    pub fn work(&self) -> &Work {
        self.compute().work()
    }

    /// The collector can run in the middle of any call to the host, which is then in no state for another.
    #[inline]
    pub fn check_entry(&self, lua: &Lua) -> Result<()> {
        if !raw::in_finalizer(lua) {
            return Ok(());
        }
        let error =
            Error::coded(code::INVALID_OPERATION, "a __gc function can release things, but not otherwise use cl")
                .with_note("buffer:on_release and __close run at times when it can")
                .at(self.place());
        // Lua drops the errors of finalizers.
        if !self.has_warned_of_finalizer.replace(true) {
            self.compute().reporter().warn(&error);
        }
        Err(error)
    }

    /// Hands a buffer or image to the script.
    pub fn memory(&self, lua: &Lua, memory: Memory) -> mlua::Result<AnyUserData> {
        let label = memory.label().cloned();
        let handle = class::wrap_labelled(lua, Rc::new(memory), label)?;
        self.memories.raw_set(&handle, true)?;
        Ok(handle)
    }

    /// Releases every buffer and image that the script holds, while its callbacks can still run.
    pub fn release_memories(&self) -> mlua::Result<()> {
        self.collect();
        self.memories.for_each(|handle: AnyUserData, _: bool| {
            // A weak key outlives its finalizer by one collection.
            handle.borrow_scoped(Held::<Rc<Memory>>::release).or(Ok(()))
        })
    }

    /// The script's one userdata for a shared object.
    pub fn intern<T>(&self, lua: &Lua, object: Rc<T>) -> mlua::Result<AnyUserData>
    where
        Rc<T>: class::Object,
    {
        let key = Rc::as_ptr(&object).addr();
        if let Some(known) = self.interned.raw_get(key)? {
            return Ok(known);
        }
        let handle = class::wrap(lua, object)?;
        self.interned.raw_set(key, &handle)?;
        Ok(handle)
    }

    /// Keeps a callback and its arguments, and gives the key to call it by.
    pub fn defer(&self, lua: &Lua, function: Function, args: [Value; 2]) -> mlua::Result<i64> {
        self.stages.doubt();
        let (key, [first, second]) = (self.next_key.replace(self.next_key.get() + 1), args);
        self.callbacks.raw_set(key, lua.create_sequence_from([Value::Function(function), first, second])?)?;
        Ok(key)
    }
}

impl RunningScript for Env {
    fn version(&self) -> u64 {
        self.base.files.version()
    }

    fn call(&self, key: i64) -> Result<()> {
        let Some(lua) = self.lua.try_upgrade() else { return Ok(()) };
        let take = || -> mlua::Result<(Function, Value, Value)> {
            let entry: Table = self.callbacks.raw_get(key)?;
            self.callbacks.raw_set(key, Value::Nil)?;
            Ok((entry.raw_get(1)?, entry.raw_get(2)?, entry.raw_get(3)?))
        };
        let (function, first, second) = take().map_err(|error| errors::lift(&error))?;
        let args: mlua::MultiValue = [first].into_iter().chain((!second.is_nil()).then_some(second)).collect();
        errors::call(&lua, &function, args).map(drop)
    }

    fn collect(&self) {
        // A collection that fails only frees less.
        self.lua.try_upgrade().map(|lua| lua.gc_collect());
    }

    fn place(&self) -> Option<Location> {
        errors::call_stack(&self.lua.try_upgrade()?, &self.base.files).next()
    }
}

/// Adds functions to `cl`.
pub struct Api<'a> {
    pub lua: &'a Lua,
    pub env: &'a Rc<Env>,
    pub cl: &'a Table,
}

impl Api<'_> {
    pub fn make<A: FromLuaMulti + 'static, R: IntoLuaMulti + 'static>(
        &self,
        binding: impl Fn(&Lua, &Env, A) -> mlua::Result<R> + 'static,
    ) -> mlua::Result<Function> {
        let env = self.env.clone();
        self.env.base.function(self.lua, move |lua, args| {
            env.check_entry(lua)?;
            binding(lua, &env, args)
        })
    }

    /// A function whose result follows from its arguments, or whose effect a stage may skip.
    pub fn pure<A: FromLuaMulti + 'static, R: IntoLuaMulti + 'static>(
        &self,
        name: &str,
        binding: impl Fn(&Lua, &Env, A) -> mlua::Result<R> + 'static,
    ) -> mlua::Result<()> {
        self.cl.set(name, self.make(binding)?)
    }

    /// A function with an effect that must not be skipped: a stage that calls it always runs.
    pub fn effect<A: FromLuaMulti + 'static, R: IntoLuaMulti + 'static>(
        &self,
        name: &str,
        binding: impl Fn(&Lua, &Env, A) -> mlua::Result<R> + 'static,
    ) -> mlua::Result<()> {
        self.pure(name, move |lua, env, args| {
            env.stages.doubt();
            binding(lua, env, args)
        })
    }

    /// A function that looks at the outside: a stage that calls it runs again when its result differs.
    pub fn lookup<A: FromLuaMulti + 'static, R: IntoLuaMulti + 'static>(
        &self,
        name: &'static str,
        binding: impl Fn(&Lua, &Env, A) -> mlua::Result<R> + 'static,
    ) -> mlua::Result<()> {
        self.cl.set(name, stage::recorded(self, name, self.make(binding)?)?)
    }
}
