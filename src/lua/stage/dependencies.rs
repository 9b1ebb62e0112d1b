//! What a stage learns from the outside: recording its lookups, and later checking that they give the same.
//!
//! A module that a stage is the first to require is the hard case, because loading it runs code. Its file is
//! treated as a stage within the stage: fingerprinted before it runs, and allowed no trace. So a check can go by
//! the fingerprint alone, and the module is loaded only once the stage is known to be spared.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    rc::Rc,
};

use mlua::{Function, IntoLua, Lua, MultiValue, Value};

use super::Stages;
use crate::{
    data::Digest,
    lua::{
        binding::Env,
        capture::{Fingerprint, Purpose, graph},
        runtime::{
            Generator, modules,
            require::{Found, Loader},
            standard,
        },
    },
    pipeline::{Dependency, Lookup},
};

/// What one running stage has learnt so far.
#[derive(Default)]
pub(super) struct Recording {
    dependencies: Vec<Dependency>,
    /// Each module that it has required, with its fingerprint at the time.
    modules: Vec<(Value, Rc<Fingerprint>)>,
    /// How many modules it is in the middle of loading.
    loads: usize,
}

impl Recording {
    pub fn into_dependencies(self) -> Vec<Dependency> {
        self.dependencies
    }

    /// The fingerprints of the modules that it has required.
    pub fn modules(&self) -> impl Iterator<Item = &Fingerprint> {
        self.modules.iter().map(|(_, print)| &**print)
    }

    /// Modules outlive the stage, so a change to one would be a trace.
    pub fn left_modules_unchanged(&self, lua: &Lua, env: &Env) -> mlua::Result<bool> {
        for (module, print) in &self.modules {
            if !print.is_unchanged_in(&fingerprint(lua, env, module)?) {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

fn fingerprint(lua: &Lua, env: &Env, value: &Value) -> mlua::Result<Fingerprint> {
    env.fingerprint(lua, Purpose::Stage, std::slice::from_ref(value))
}

/// A module's file is given its name and its path.
fn fingerprint_file(lua: &Lua, env: &Env, name: &str, path: &Path, chunk: &Function) -> mlua::Result<Fingerprint> {
    env.fingerprint(lua, Purpose::Stage, &[Value::Function(chunk.clone()), name.into_lua(lua)?, path.into_lua(lua)?])
}

/// Recording.
impl Stages {
    pub fn add_lookup(&self, name: &'static str, function: Function) {
        self.lookups.borrow_mut().insert(name, function);
    }

    fn is_recording(&self) -> bool {
        !self.recordings.borrow().is_empty()
    }

    fn call_lookup(&self, name: &str, args: MultiValue) -> mlua::Result<Value> {
        let function = self.lookups.borrow()[name].clone();
        function.call(args)
    }

    /// Adds to every stage that is running.
    fn record(&self, dependency: &Dependency) {
        for recording in self.recordings.borrow_mut().iter_mut() {
            recording.dependencies.push(Dependency { is_within_load: recording.loads > 0, ..dependency.clone() });
        }
    }

    fn record_answer(&self, lua: &Lua, env: &Env, lookup: Lookup, answer: &Fingerprint) {
        if answer.is_in_doubt() {
            env.effects().note();
        }
        let caller = modules::caller(lua, env.files());
        self.record(&Dependency { lookup, answer: answer.digest(), caller, is_within_load: false });
    }

    /// Calls a function that was given to `add_lookup`, and makes the running stages depend on its result.
    pub fn look_up(&self, lua: &Lua, env: &Env, name: &'static str, args: MultiValue) -> mlua::Result<Value> {
        if !self.is_recording() {
            return self.call_lookup(name, args);
        }
        let mut treat = |value: &Value| Ok(env.treat_portable(value));
        let (copies, refused) = graph::capture(lua, &args.clone().into_vec(), &|_| String::new(), &mut treat)?;
        if !refused.is_empty() {
            env.effects().note();
        }
        // If it fails, the stage can go on only by catching the error, which is an effect.
        let result = self.call_lookup(name, args)?;
        self.record_answer(lua, env, Lookup::Call(name, copies), &fingerprint(lua, env, &result)?);
        Ok(result)
    }

    /// `require`, which makes the running stages depend on the module.
    pub fn require(&self, lua: &Lua, env: &Env, name: &str) -> mlua::Result<Value> {
        let loader = Loader::of(lua);
        let found = loader.find(lua, name)?;
        // What the standard library's modules require of each other is the same in every run.
        if !self.is_recording() || standard::is_running(lua) {
            return loader.load(lua, name, found);
        }
        let module = match &found {
            Found::Loaded { .. } | Found::Standard(_) => loader.load(lua, name, found)?,
            Found::File { path, chunk, .. } => {
                let (path, chunk) = (path.clone(), chunk.clone());
                self.record_load(lua, env, name, (&path, &chunk), || loader.load(lua, name, found))?
            }
            Found::Preload | Found::Unknown(_) => {
                env.effects().note();
                loader.load(lua, name, found)?
            }
        };
        let print = Rc::new(fingerprint(lua, env, &module)?);
        self.record_answer(lua, env, Lookup::Module(name.into()), &print);
        for recording in self.recordings.borrow_mut().iter_mut() {
            recording.modules.push((module.clone(), print.clone()));
        }
        Ok(module)
    }

    /// Runs a module's file by `load`, and notes an effect if that does more than make the module.
    fn record_load(
        &self,
        lua: &Lua,
        env: &Env,
        name: &str,
        (path, chunk): (&Path, &Function),
        load: impl FnOnce() -> mlua::Result<Value>,
    ) -> mlua::Result<Value> {
        let generator = Generator::of(lua);
        let (before, random) = (fingerprint_file(lua, env, name, path, chunk)?, generator.mark(lua)?);
        self.record_answer(lua, env, Lookup::ModuleFile(name.into()), &before);
        let count_load = |change: fn(usize) -> usize| {
            for recording in self.recordings.borrow_mut().iter_mut() {
                recording.loads = change(recording.loads);
            }
        };
        count_load(|loads| loads + 1);
        let module = load();
        count_load(|loads| loads - 1);
        let module = module?;
        if generator.mark(lua)? != random || !before.is_unchanged_in(&fingerprint_file(lua, env, name, path, chunk)?) {
            env.effects().note();
        }
        Ok(module)
    }
}

/// Checking.
impl Stages {
    /// Whether every lookup gives what it gave. They are made in their order, up to the first that does not, so none
    /// is made that a run of the stage would not make too.
    pub(super) fn still_hold(&self, lua: &Lua, env: &Env, dependencies: &[Dependency]) -> bool {
        let mut unloaded = HashMap::new();
        dependencies.iter().all(|dependency| {
            let check = || self.still_holds(lua, env, dependency, &mut unloaded);
            modules::as_if_from(lua, dependency.caller.as_deref(), check).unwrap_or(false)
        })
    }

    /// `unloaded` has the files that the stage would have run by now, each with its module's digest once that is known.
    fn still_holds(
        &self,
        lua: &Lua,
        env: &Env,
        Dependency { lookup, answer, .. }: &Dependency,
        unloaded: &mut HashMap<PathBuf, Option<Digest>>,
    ) -> mlua::Result<bool> {
        let (loader, is_answer) =
            (Loader::of(lua), |value: &Value| Ok(fingerprint(lua, env, value)?.digest() == *answer));
        match lookup {
            Lookup::Call(name, args) => {
                let (args, _) = graph::restore(lua, args, &mut |portable| env.revive(lua, portable))?;
                is_answer(&self.call_lookup(name, args)?)
            }
            Lookup::ModuleFile(name) => match loader.find(lua, name)? {
                Found::File { path, chunk, .. } => {
                    let is_same = fingerprint_file(lua, env, name, &path, &chunk)?.digest() == *answer;
                    Ok(is_same && unloaded.insert(path, None).is_none())
                }
                // It has been loaded before the stage this time. The module itself is checked next.
                found => Ok(matches!(found, Found::Loaded { .. })),
            },
            Lookup::Module(name) => match loader.find(lua, name)? {
                Found::Loaded { module, .. } => is_answer(&module),
                found @ Found::Standard(_) => is_answer(&loader.load(lua, name, found)?),
                Found::File { path, .. } => {
                    Ok(unloaded.get_mut(&path).is_some_and(|digest| digest.get_or_insert(*answer) == answer))
                }
                Found::Preload | Found::Unknown(_) => Ok(false),
            },
        }
    }

    /// For a stage that is spared: loads the modules that it would have, and passes its dependencies on to the
    /// stages around it.
    pub(super) fn repeat(&self, lua: &Lua, env: &Env, dependencies: &[Dependency]) -> mlua::Result<()> {
        for dependency in dependencies {
            match &dependency.lookup {
                Lookup::Module(name) if !dependency.is_within_load => {
                    modules::as_if_from(lua, dependency.caller.as_deref(), || self.require(lua, env, name))?;
                }
                Lookup::Call(..) if !dependency.is_within_load => self.record(dependency),
                // Loading the module makes these again.
                _ => {}
            }
        }
        Ok(())
    }
}
