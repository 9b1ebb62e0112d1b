//! What the bindings of one version of a script share.

use std::{
    any::TypeId,
    cell::{Cell, RefCell},
    collections::{BTreeMap, HashMap},
    rc::Rc,
    sync::Arc,
};

use mlua::{AnyUserData, FromLuaMulti, Function, IntoLuaMulti, Lua, Table, Value, WeakLua};

use super::{Held, Object, class::AnyClass, collector::Collector, event_pacer::EventPacer, wrap};
use crate::{
    compute::{Collection, Compute, Memory, RunningScript, Scheduler, Work},
    driver::{MemDestructor, NativeKernel},
    error::{Error, Location, Result, code},
    lua::{
        capture::{self, Digester, Fingerprint, Purpose, graph::Treat},
        raw,
        runtime::{Effects, Runtime, convert::describe, errors},
    },
    pipeline::{Param, Pipeline, Portable},
    watch::Files,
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
    /// It then ends once it has declared all of these, if there are any.
    pub sought: Vec<String>,
    /// The actions that are to end a run that is not live.
    pub actions: Vec<String>,
    /// The tool is another process, so an address from it would mean nothing here.
    pub is_apart_from_tool: bool,
    pub progress: Box<dyn Fn(Progress)>,
    /// Hears of each param as it is first declared, even if its setting is then refused.
    pub declaring: Box<dyn Fn(&Param)>,
}

impl Services {
    /// Refuses `function`, which takes an address, where that cannot be the tool's.
    pub fn admit_address(&self, function: &str) -> Result<()> {
        let refusal = || {
            Error::limit(format!(
                "{function} cannot use the tool's addresses: this script runs in a process of its own"
            ))
            .with_note("the tool can register the function by name")
        };
        if self.is_apart_from_tool { Err(refusal()) } else { Ok(()) }
    }
}

pub struct Env {
    runtime: Arc<Runtime>,
    services: Services,
    classes: RefCell<HashMap<TypeId, Box<dyn AnyClass>>>,
    /// Handles that the script has asked for, to their events, weakly.
    events: Table,
    /// Devices, programs and kernels by address, weakly, so that each is one table key.
    interned: Table,
    /// Every buffer and image that the script holds, weakly.
    memories: Table,
    known_memories: raw::Known<Held<Rc<Memory>>>,
    event_pacer: EventPacer,
    collector: Collector,
    /// `{function, arguments...}` by key.
    callbacks: Table,
    next_key: Cell<i64>,
    is_at_top_level: Cell<bool>,
    has_destructors: Cell<bool>,
    has_warned_of_finalizer: Cell<bool>,
    lua: WeakLua,
    pipeline: Rc<Pipeline>,
}

impl Env {
    pub fn new(lua: &Lua, runtime: Arc<Runtime>, services: Services, pipeline: Rc<Pipeline>) -> mlua::Result<Self> {
        let weak = |mode: &str| {
            let table = lua.create_table()?;
            table.set_metatable(Some(lua.create_table_from([("__mode", mode)])?)).map(|()| table)
        };
        Ok(Self {
            runtime,
            services,
            classes: RefCell::default(),
            events: weak("v")?,
            interned: weak("v")?,
            memories: weak("k")?,
            known_memories: raw::Known::new(),
            event_pacer: EventPacer::new(),
            collector: Collector::default(),
            callbacks: lua.create_table()?,
            next_key: Cell::new(0),
            is_at_top_level: Cell::new(true),
            has_destructors: Cell::new(false),
            has_warned_of_finalizer: Cell::new(false),
            lua: lua.weak(),
            pipeline,
        })
    }

    pub fn runtime(&self) -> &Arc<Runtime> {
        &self.runtime
    }

    pub fn files(&self) -> &Arc<Files> {
        self.runtime.files()
    }

    pub fn effects(&self) -> &Effects {
        self.runtime.effects()
    }

    pub fn services(&self) -> &Services {
        &self.services
    }

    pub fn pipeline(&self) -> &Pipeline {
        &self.pipeline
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

    /// False once the script's main chunk has returned, when only frames, actions and callbacks are left.
    pub fn is_at_top_level(&self) -> bool {
        self.is_at_top_level.get()
    }

    pub fn leave_top_level(&self) {
        self.is_at_top_level.set(false);
    }

    /// The lines of the user's own code that are running, innermost first.
    pub fn call_stack(&self) -> Vec<Location> {
        self.lua.try_upgrade().map(|lua| errors::call_stack(&lua, self.files()).collect()).unwrap_or_default()
    }

    /// Makes a Lua function of a binding.
    pub fn function<A: FromLuaMulti + 'static, R: IntoLuaMulti + 'static>(
        self: &Rc<Self>,
        lua: &Lua,
        binding: impl Fn(&Lua, &Self, A) -> mlua::Result<R> + 'static,
    ) -> mlua::Result<Function> {
        let env = self.clone();
        self.runtime.function(lua, move |lua, args| {
            env.check_entry(lua)?;
            binding(lua, &env, args)
        })
    }

    /// The collector can run in the middle of any call to the host, which is then in no state for another.
    #[inline]
    pub(super) fn check_entry(&self, lua: &Lua) -> Result<()> {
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

    /// Notes a userdata of a buffer or an image, for `release_memories` and `memory_in`.
    pub fn track_memory(&self, lua: &Lua, userdata: &AnyUserData) -> mlua::Result<()> {
        self.known_memories.learn(lua, userdata)?;
        self.memories.raw_set(userdata, true)
    }

    /// The buffer or image that is an argument of a quick call, unless it has been released.
    #[inline]
    pub fn memory_in(&self, slot: raw::Slot<'_>) -> Option<Rc<Memory>> {
        slot.object(&self.known_memories)?.get().ok()
    }

    /// Notes that the script has put a destructor on some memory.
    pub fn note_destructor(&self) {
        self.has_destructors.set(true);
        self.effects().note();
    }

    pub fn has_destructors(&self) -> bool {
        self.has_destructors.get()
    }

    /// Releases every buffer and image that the script holds, while its callbacks can still run.
    pub fn release_memories(&self) -> mlua::Result<()> {
        self.collect(Collection::Full);
        self.memories.for_each(|handle: AnyUserData, _: bool| {
            // A weak key outlives its finalizer by one collection.
            handle.borrow_scoped(Held::<Rc<Memory>>::release).or(Ok(()))
        })
    }

    /// The script's one userdata for a shared object.
    pub fn intern<T>(&self, lua: &Lua, object: Rc<T>) -> mlua::Result<AnyUserData>
    where
        Rc<T>: Object,
    {
        let key = Rc::as_ptr(&object).addr();
        if let Some(known) = self.interned.raw_get(key)? {
            return Ok(known);
        }
        let handle = wrap(lua, object)?;
        self.interned.raw_set(key, &handle)?;
        Ok(handle)
    }

    /// Call before a quick launch whose event the script takes.
    #[inline]
    pub fn expect_event(&self) {
        self.event_pacer.count(|| {
            if self.lua.try_upgrade().is_some_and(|lua| lua.gc_is_running()) {
                self.collect(Collection::Young);
            }
        });
    }

    /// Lets `event_with_handle` find an event for as long as the script holds it.
    pub fn remember_event(&self, handle: i64, event: &Value) -> mlua::Result<()> {
        self.events.raw_set(handle, event)
    }

    /// Nil if there is none.
    pub fn event_with_handle(&self, handle: i64) -> mlua::Result<Value> {
        self.events.raw_get(handle)
    }

    /// Keeps a callback and its arguments, and gives the key to call it by.
    pub fn defer(&self, lua: &Lua, function: Function, args: [Value; 2]) -> mlua::Result<i64> {
        self.effects().note();
        let (key, [first, second]) = (self.next_key.replace(self.next_key.get() + 1), args);
        self.callbacks.raw_set(key, lua.create_sequence_from([Value::Function(function), first, second])?)?;
        Ok(key)
    }
}

/// What can be asked of a userdata of any type.
impl Env {
    pub(super) fn add_class(&self, held: TypeId, class: Box<dyn AnyClass>) {
        self.classes.borrow_mut().insert(held, class);
    }

    fn with_class<R>(&self, value: &Value, ask: impl FnOnce(&dyn AnyClass) -> Option<R>) -> Option<R> {
        ask(&**self.classes.borrow().get(&value.as_userdata()?.type_id()?)?)
    }

    /// The fingerprint of values that may be, or reach, the host's objects.
    pub fn fingerprint(&self, lua: &Lua, purpose: Purpose, roots: &[Value]) -> mlua::Result<Fingerprint> {
        capture::fingerprint(lua, purpose, roots, &|value, digester: &mut Digester| {
            self.with_class(value, |class| class.fingerprint(lua, self, value, digester)).unwrap_or_else(|| {
                digester.doubt(&describe(value));
                Ok(())
            })
        })
    }

    /// What `cl.info` gives for a value, if anything.
    pub fn info(&self, lua: &Lua, value: &Value) -> mlua::Result<Option<Value>> {
        self.with_class(value, |class| class.info(lua, self, value).transpose()).transpose()
    }

    /// How to capture a value that is to pass to another version of the script.
    pub fn treat_portable(&self, value: &Value) -> Treat<Portable> {
        self.with_class(value, |class| class.to_portable(value)).map_or_else(|| Treat::plain(value), Treat::Object)
    }

    /// The userdata for an object that has come from another version of the script.
    pub fn revive(&self, lua: &Lua, portable: &Portable) -> mlua::Result<Value> {
        let userdata = self.classes.borrow().values().find_map(|class| class.revive(lua, self, portable));
        Ok(userdata.transpose()?.map_or(Value::Nil, Value::UserData))
    }
}

impl RunningScript for Env {
    fn version(&self) -> u64 {
        self.files().version()
    }

    fn call(&self, key: i64) -> Result<()> {
        let Some(lua) = self.lua.try_upgrade() else { return Ok(()) };
        // Whatever the callback does happens in the middle of any stage that is running.
        self.effects().note();
        let take = || -> mlua::Result<(Function, Value, Value)> {
            let entry: Table = self.callbacks.raw_get(key)?;
            self.callbacks.raw_set(key, Value::Nil)?;
            Ok((entry.raw_get(1)?, entry.raw_get(2)?, entry.raw_get(3)?))
        };
        let (function, first, second) = take().map_err(|error| errors::lift(&error))?;
        let args: mlua::MultiValue = [first].into_iter().chain((!second.is_nil()).then_some(second)).collect();
        errors::call(&lua, &function, args).map(drop)
    }

    fn collect(&self, collection: Collection) {
        if let Some(lua) = self.lua.try_upgrade() {
            self.collector.collect(&lua, collection);
        }
    }

    fn place(&self) -> Option<Location> {
        errors::call_stack(&self.lua.try_upgrade()?, self.files()).next()
    }

    fn library_call(&self) -> Option<String> {
        crate::lua::runtime::standard::outermost_call(&self.lua.try_upgrade()?)
    }
}
