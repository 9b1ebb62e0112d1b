//! Noticing when a script does something that a remembered result could not stand for.

use std::{
    cell::Cell,
    rc::Rc,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering::SeqCst},
    },
};

use mlua::{Function, Lua, Table};

use super::Runtime;
use crate::lua::raw;

/// Counts what one version of a script has done to the outside, and its looks at whatever no fingerprint covers.
/// A stage during which the count moves is not remembered. The version's native kernels count here too.
#[derive(Default)]
pub struct Effects {
    count: AtomicU64,
    has_tampered: AtomicBool,
}

impl Effects {
    pub fn note(&self) {
        self.count.fetch_add(1, SeqCst);
    }

    pub fn count(&self) -> u64 {
        self.count.load(SeqCst)
    }

    /// Whether the script may have changed how the host's own objects, or Lua itself, behave.
    /// No fingerprint covers that, so from then on nothing can be proved unchanged.
    pub fn has_tampered(&self) -> bool {
        self.has_tampered.load(SeqCst)
    }
}

/// The generator behind one state's `math.random`.
#[derive(Clone)]
pub struct Generator {
    random: Function,
    /// How often its state has been set. Between two settings, the same state means that nothing was drawn.
    settings: Rc<Cell<u64>>,
}

/// A generator at one moment. Two are equal only if it was not used between them.
#[derive(Clone, Copy, PartialEq)]
pub struct GeneratorMark {
    state: [u64; 4],
    settings: u64,
}

impl GeneratorMark {
    pub fn state(&self) -> [u64; 4] {
        self.state
    }
}

impl Generator {
    pub fn of(lua: &Lua) -> Self {
        lua.app_data_ref::<Self>().expect("every state is set up with one").clone()
    }

    pub fn mark(&self, lua: &Lua) -> mlua::Result<GeneratorMark> {
        Ok(GeneratorMark { state: raw::random_state(lua, &self.random, None)?, settings: self.settings.get() })
    }

    pub fn set(&self, lua: &Lua, state: [u64; 4]) -> mlua::Result<()> {
        self.settings.set(self.settings.get() + 1);
        raw::random_state(lua, &self.random, Some(state)).map(drop)
    }
}

/// What to do when a function is called with this many arguments.
type OnCall = Box<dyn Fn(&Effects, usize)>;

/// Has those of Lua's own functions report themselves whose results or effects no fingerprint shows.
pub(super) fn install(lua: &Lua, runtime: &Arc<Runtime>) -> mlua::Result<()> {
    let watch = |library: &str, name: &str, notify: OnCall| {
        let (library, runtime): (Table, _) = (lua.globals().get(library)?, runtime.clone());
        let notify = lua.create_function(move |_, arguments| {
            notify(runtime.effects(), arguments);
            Ok(())
        })?;
        library.set(name, raw::watched(lua, &library.get(name)?, notify)?)
    };
    let generator = Generator { random: lua.globals().get::<Table>("math")?.get("random")?, settings: Rc::default() };
    let settings = generator.settings.clone();
    lua.set_app_data(generator);
    let seeding = move |effects: &Effects, arguments| {
        settings.set(settings.get() + 1);
        // With no argument, the seed comes from the clock.
        if arguments == 0 {
            effects.note();
        }
    };
    watch("math", "randomseed", Box::new(seeding))?;
    // A dump has the line numbers, which fingerprints leave out.
    watch("string", "dump", Box::new(|effects, _| effects.note()))?;
    for (library, name) in [("debug", "getmetatable"), ("debug", "getregistry"), ("os", "setlocale")] {
        watch(library, name, Box::new(|effects, _| effects.has_tampered.store(true, SeqCst)))?;
    }
    Ok(())
}
