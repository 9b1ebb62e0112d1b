//! What every Lua state gets, a script's and a native kernel's alike.

use std::{cell::RefCell, rc::Rc, sync::Arc, time::Instant};

use mlua::{FromLuaMulti, Function, HookTriggers, IntoLuaMulti, Lua, LuaString, Table, Value, VmState};

use crate::lua::{errors, modules, raw, view};
use crate::{
    compute::Interrupt,
    driver::flush_c_streams,
    error::{Error, ErrorKind},
    watch::Files,
};

const INSTRUCTIONS_PER_CHECK: u32 = 10_000;
const LIBRARIES: [&str; 10] = ["cl", "coroutine", "debug", "io", "math", "os", "package", "string", "table", "utf8"];

/// The parts of a host that any thread may use.
pub struct Base {
    pub files: Arc<Files>,
    pub print: Arc<dyn Fn(String) + Send + Sync>,
    pub interrupt: Arc<Interrupt>,
    /// Whether plain Lua loops check for an interrupt, which slows the tightest about 2.5 times.
    pub interruptible: bool,
    /// The zero of `cl.now`.
    pub epoch: Instant,
    /// Whether `io` reaches the process's own standard streams.
    pub standard_streams: bool,
    /// The most bytes that each state may hold.
    pub memory_limit: Option<usize>,
}

impl Base {
    pub(in crate::lua) fn is_restricted(&self) -> bool {
        self.files.store.project.is_some()
    }

    /// Wraps a binding so that its errors get the script's line.
    pub(in crate::lua) fn located<A, R, F: Fn(&Lua, A) -> mlua::Result<R>>(
        &self,
        binding: F,
    ) -> impl Fn(&Lua, A) -> mlua::Result<R> + use<A, R, F> {
        let files = self.files.clone();
        move |lua, args| {
            binding(lua, args).map_err(|error| errors::lift(&error).at(errors::call_stack(lua, &files)).into())
        }
    }

    pub(in crate::lua) fn function<A: FromLuaMulti + 'static, R: IntoLuaMulti + 'static>(
        &self,
        lua: &Lua,
        binding: impl Fn(&Lua, A) -> mlua::Result<R> + 'static,
    ) -> mlua::Result<Function> {
        lua.create_function(self.located(binding))
    }

    /// Sets a state up, and gives its `cl` table, which has only what needs no device.
    pub(in crate::lua) fn install(self: &Arc<Self>, lua: &Lua) -> mlua::Result<Table> {
        let (cl, globals) = (lua.create_table()?, lua.globals());
        errors::install(lua, self, &cl)?;
        view::install(lua, self)?;
        let epoch = self.epoch;
        cl.set("now", self.function(lua, move |_, ()| Ok(epoch.elapsed().as_secs_f64()))?)?;
        globals.set("cl", &cl)?;
        lua.register_module("cl", &cl)?;
        modules::install(lua, self)?;
        let debug: Table = globals.get("debug")?;
        for name in ["getupvalue", "setupvalue"] {
            lua.set_named_registry_value(name, debug.get::<Function>(name)?)?;
        }

        let host = lua.create_table()?;
        let exit = Rc::new(RefCell::new(None::<Error>));
        let (interrupt, exiting) = (self.interrupt.clone(), exit.clone());
        let stop_reason =
            move |_: &Lua, ()| Ok(exiting.borrow().clone().or(interrupt.check().err()).map(errors::to_value));
        host.set("stop_reason", lua.create_function(stop_reason)?)?;
        let leave = move |_: &Lua, status: Value| -> mlua::Result<()> {
            let status = status.as_i32().unwrap_or(i32::from(status == Value::Boolean(false)));
            let error = Error::new(format!("the script called os.exit({status})")).with_kind(ErrorKind::Exit(status));
            Err(exit.borrow_mut().insert(error).clone().into())
        };
        host.set("exit", self.function(lua, leave)?)?;
        let (print, shares_streams) = (self.print.clone(), self.standard_streams);
        let emit = move |_: &Lua, text: LuaString| {
            // `io.write` and kernels print through C, and must not fall behind.
            if shares_streams {
                flush_c_streams();
            }
            print(text.to_string_lossy());
            Ok(())
        };
        host.set("print", lua.create_function(emit)?)?;
        let files = self.files.clone();
        let opening = move |_: &Lua, (path, mode): (LuaString, LuaString)| {
            Ok(files.opening(&path.to_string_lossy(), &mode.to_string_lossy()))
        };
        host.set("opening", lua.create_function(opening)?)?;
        let files = self.files.clone();
        let changing = move |_: &Lua, (path, change): (LuaString, Function)| {
            files.changing(&path.to_string_lossy(), || change.call::<()>(()))
        };
        host.set("changing", lua.create_function(changing)?)?;
        host.set("is_watching", self.files.is_watched())?;
        lua.set_named_registry_value("barrier", raw::barrier(lua)?)?;
        lua.load(include_str!("base.lua")).set_name("=clhost").call::<()>(&host)?;
        if !self.standard_streams {
            lua.load(include_str!("guest.lua")).set_name("=clhost").call::<()>(host)?;
        }

        if self.interruptible {
            let (interrupt, every) =
                (self.interrupt.clone(), HookTriggers::new().every_nth_instruction(INSTRUCTIONS_PER_CHECK));
            // The global form, because a plain hook misses coroutines.
            lua.set_global_hook(every, move |_, _| Ok(interrupt.check().map(|()| VmState::Continue)?))?;
        }
        Ok(cl)
    }
}

/// Names all that the state has before any script runs, so that another state can find the same.
/// The table maps each name to its value and each value to its name.
pub fn name_builtins(lua: &Lua) -> mlua::Result<()> {
    let builtins = lua.create_table_with_capacity(0, 512)?;
    let add = |name: String, value: Value| {
        if matches!(value, Value::Function(_) | Value::Table(_) | Value::UserData(_)) {
            builtins.raw_set(name.as_str(), &value)?;
            // One function can have two names, and the order of a table differs from state to state.
            let first = builtins.raw_get::<Option<String>>(&value)?.filter(|other| *other < name);
            builtins.raw_set(value, first.unwrap_or(name))?;
        }
        Ok(())
    };
    lua.globals().for_each(add)?;
    for library in LIBRARIES {
        lua.globals().get::<Table>(library)?.for_each(|name: String, value| add(format!("{library}.{name}"), value))?;
    }
    lua.set_named_registry_value("builtins", builtins)
}

pub fn builtins(lua: &Lua) -> mlua::Result<Table> {
    lua.named_registry_value("builtins")
}

/// A Lua function's captured variables, by name.
pub fn upvalues(lua: &Lua, function: &Function) -> mlua::Result<Vec<(String, Value)>> {
    let get: Function = lua.named_registry_value("getupvalue")?;
    let upvalue =
        |index: usize| get.call::<(Option<String>, Value)>((function, index)).map(|(name, value)| Some((name?, value)));
    (1..).map_while(|index| upvalue(index).transpose()).collect()
}
