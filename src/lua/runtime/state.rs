//! Setting a Lua state up.

use std::{cell::RefCell, rc::Rc, sync::Arc, time::Instant};

use mlua::{FromLuaMulti, Function, HookTriggers, IntoLuaMulti, Lua, LuaString, Table, Value, VmState};

use super::{Effects, builtins::Builtins, confine, effects, errors, require, standard, view};
use crate::{
    compute::Interrupt,
    driver::flush_c_streams,
    error::{Error, ErrorKind},
    watch::Files,
};

const INSTRUCTIONS_PER_CHECK: u32 = 10_000;

/// What the host chooses for the Lua states of one version of a script.
pub struct StateSettings {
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

/// What the Lua states of one version share: the script's, and those of its native kernels on other threads.
pub struct Runtime {
    settings: StateSettings,
    effects: Effects,
}

impl Runtime {
    pub fn new(settings: StateSettings) -> Arc<Self> {
        Arc::new(Self { settings, effects: Effects::default() })
    }

    pub fn files(&self) -> &Arc<Files> {
        &self.settings.files
    }

    pub fn effects(&self) -> &Effects {
        &self.effects
    }

    /// Wraps a binding so that its errors get the script's line.
    pub fn located<A, R, F: Fn(&Lua, A) -> mlua::Result<R>>(
        &self,
        binding: F,
    ) -> impl Fn(&Lua, A) -> mlua::Result<R> + use<A, R, F> {
        let files = self.files().clone();
        move |lua, args| {
            binding(lua, args).map_err(|error| errors::lift(&error).at(errors::call_stack(lua, &files)).into())
        }
    }

    pub fn function<A: FromLuaMulti + 'static, R: IntoLuaMulti + 'static>(
        &self,
        lua: &Lua,
        binding: impl Fn(&Lua, A) -> mlua::Result<R> + 'static,
    ) -> mlua::Result<Function> {
        lua.create_function(self.located(binding))
    }

    /// Sets a new state up. `extend` is given its `cl` table, which has only what needs no device, and whatever
    /// it adds there counts as built in.
    pub fn set_up<T>(self: &Arc<Self>, lua: &Lua, extend: impl FnOnce(&Table) -> mlua::Result<T>) -> mlua::Result<T> {
        Builtins::install(lua)?;
        let cl = self.install_cl(lua)?;
        require::install(lua, self)?;
        effects::install(lua, self)?;
        self.adapt_libraries(lua)?;
        if self.settings.interruptible {
            let (interrupt, every) =
                (self.settings.interrupt.clone(), HookTriggers::new().every_nth_instruction(INSTRUCTIONS_PER_CHECK));
            // The global form, because a plain hook misses coroutines.
            lua.set_global_hook(every, move |_, _| Ok(interrupt.check().map(|()| VmState::Continue)?))?;
        }
        let extension = extend(&cl)?;
        confine::restrict(lua, self)?;
        Builtins::of(lua)?.add_globals(lua)?;
        // Last, so that setting up cannot fail for the limit's sake.
        confine::limit_memory(lua, self.settings.memory_limit);
        Ok(extension)
    }

    fn install_cl(self: &Arc<Self>, lua: &Lua) -> mlua::Result<Table> {
        let (cl, runtime) = (lua.create_table()?, self.clone());
        errors::install(lua, self, &cl)?;
        view::install(lua, self)?;
        let now = move |_: &Lua, ()| {
            runtime.effects.note();
            Ok(runtime.settings.epoch.elapsed().as_secs_f64())
        };
        cl.set("now", self.function(lua, now)?)?;
        lua.globals().set("cl", &cl)?;
        lua.register_module("cl", &cl)?;
        Ok(cl)
    }

    /// Runs base.lua and guest.lua, which change Lua's own libraries.
    fn adapt_libraries(self: &Arc<Self>, lua: &Lua) -> mlua::Result<()> {
        let host = lua.create_table()?;
        let exit = Rc::new(RefCell::new(None::<Error>));
        let (interrupt, exiting) = (self.settings.interrupt.clone(), exit.clone());
        let stop_reason =
            move |_: &Lua, ()| Ok(exiting.borrow().clone().or(interrupt.check().err()).map(errors::to_value));
        host.set("stop_reason", lua.create_function(stop_reason)?)?;
        let runtime = self.clone();
        let caught = move |lua: &Lua, problem: Value| {
            // An error tells its line, which fingerprints leave out. The standard library never passes that on.
            if !standard::is_running(lua) {
                runtime.effects.note();
            }
            let hinted = problem.as_string().and_then(|text| standard::with_hint(lua, &text.to_string_lossy()));
            hinted.map_or(Ok(problem), |text| lua.create_string(text).map(Value::String))
        };
        host.set("caught", lua.create_function(caught)?)?;
        let leave = move |_: &Lua, status: Value| -> mlua::Result<()> {
            let status = status.as_i32().unwrap_or(i32::from(status == Value::Boolean(false)));
            let error = Error::new(format!("the script called os.exit({status})")).with_kind(ErrorKind::Exit(status));
            Err(exit.borrow_mut().insert(error).clone().into())
        };
        host.set("exit", self.function(lua, leave)?)?;
        let (print, shares_streams) = (self.settings.print.clone(), self.settings.standard_streams);
        let emit = move |_: &Lua, text: LuaString| {
            // `io.write` and kernels print through C, and must not fall behind.
            if shares_streams {
                flush_c_streams();
            }
            print(text.to_string_lossy());
            Ok(())
        };
        host.set("print", lua.create_function(emit)?)?;
        let files = self.files().clone();
        let opening = move |_: &Lua, (path, mode): (LuaString, LuaString)| {
            Ok(files.opening(&path.to_string_lossy(), &mode.to_string_lossy()))
        };
        host.set("opening", lua.create_function(opening)?)?;
        let files = self.files().clone();
        let changing = move |_: &Lua, (path, change): (LuaString, Function)| {
            files.changing(&path.to_string_lossy(), || change.call::<()>(()))
        };
        host.set("changing", lua.create_function(changing)?)?;
        host.set("is_watching", self.files().is_watched())?;
        lua.set_named_registry_value("pcall", lua.globals().get::<Function>("pcall")?)?;
        #[cfg(windows)]
        super::windows::adapt_libraries(lua, &host)?;
        lua.load(include_str!("base.lua")).set_name("=clhost").call::<()>(&host)?;
        lua.set_named_registry_value("forward", host.get::<Function>("forward")?)?;
        if !self.settings.standard_streams {
            lua.load(include_str!("guest.lua")).set_name("=clhost").call::<()>(host)?;
        }
        Ok(())
    }
}
