//! `cl.stage`: a step that runs again only when something that it depends on has changed.
//!
//! A result stands for the fingerprint of the function and its arguments, and for the lookups that it made
//! (params, programs, files, modules), which are made again and compared. A stage is never cached if it reached
//! something that has no fingerprint, changed anything that it was given, or had an effect on the outside.

use std::{
    cell::{Cell, RefCell},
    collections::HashMap,
    rc::Rc,
};

use mlua::{Function, Lua, MultiValue, Table, Value};

use super::{
    binding::Env,
    capture::{
        Fingerprint,
        graph::{self, Treat},
    },
    raw,
    runtime::{errors, modules},
};
use crate::{
    compute::Memory,
    data::{Digest, Graph},
    pipeline::{Dependency, Portable, Product, Stage},
};

pub struct Stages {
    /// The stages that are running, outermost first.
    running: RefCell<Vec<Recording>>,
    /// The lookups by name, as the script has them.
    lookups: RefCell<HashMap<&'static str, Function>>,
    /// The names of the stages that have run, and how many were spared.
    ran: RefCell<Vec<String>>,
    spared: Cell<usize>,
    random: Function,
    /// Strings have the library's functions as methods, which code can use without naming it.
    strings: Value,
}

#[derive(Default)]
struct Recording {
    dependencies: Vec<Dependency>,
    /// Modules outlive the stage, so it must not have changed them.
    modules: Vec<(Value, Digest)>,
}

impl Stages {
    pub fn new(lua: &Lua) -> mlua::Result<Self> {
        let (random, strings) = (lua.globals().get::<Table>("math")?.get("random")?, lua.globals().get("string")?);
        let (running, lookups, ran, spared) = Default::default();
        Ok(Self { running, lookups, ran, spared, random, strings })
    }

    /// The stages that have run since this was last called, and how many were spared.
    pub fn take_tally(&self) -> (Vec<String>, usize) {
        (self.ran.take(), self.spared.take())
    }

    /// Wraps a lookup so that the stages that call it depend on its result.
    pub fn recorded(
        self: &Rc<Self>,
        lua: &Lua,
        env: &Rc<Env>,
        name: &'static str,
        lookup: Function,
    ) -> mlua::Result<Function> {
        let stages = self.clone();
        let wrapper = env.function(lua, move |lua, env, args: MultiValue| {
            if stages.running.borrow().is_empty() {
                return lookup.call::<Value>(args);
            }
            let caller = modules::caller(lua, env.files());
            let (copies, refused) = graph::capture(lua, &args.clone().into_vec(), &|_| String::new(), &mut |value| {
                Ok(env.treat_portable(value))
            })?;
            // A stage that catches a failed lookup depends on its failing.
            let result = lookup.call::<Value>(args).inspect_err(|_| env.effects().note())?;
            let print = env.fingerprint(lua, std::slice::from_ref(&result))?;
            if print.is_in_doubt() || !refused.is_empty() {
                env.effects().note();
            }
            let dependency = Dependency { function: name, caller, args: copies, result: print.digest() };
            for recording in stages.running.borrow_mut().iter_mut() {
                recording.dependencies.push(dependency.clone());
                recording.modules.extend((name == "require").then(|| (result.clone(), print.digest())));
            }
            Ok(result)
        })?;
        self.lookups.borrow_mut().insert(name, wrapper.clone());
        Ok(wrapper)
    }

    pub fn call(
        &self,
        lua: &Lua,
        env: &Env,
        name: String,
        function: &Function,
        args: MultiValue,
    ) -> mlua::Result<MultiValue> {
        let (body, device) =
            (Value::Function(function.clone()), Value::Integer(env.scheduler().device()?.index() as i64));
        let roots: Vec<Value> = [body, self.strings.clone(), device].into_iter().chain(args.iter().cloned()).collect();
        let before = env.fingerprint(lua, &roots)?;
        let call = Call { lua, env, stages: self, name, roots, before, random: &self.random };
        match call.recall()? {
            Some(results) => Ok(results),
            None => call.run(function, args),
        }
    }
}

struct Call<'a> {
    lua: &'a Lua,
    env: &'a Env,
    stages: &'a Stages,
    name: String,
    roots: Vec<Value>,
    before: Fingerprint,
    random: &'a Function,
}

impl Call<'_> {
    fn store(&self, stage: Rc<Stage>) {
        self.env.pipeline().stages.using(stage, self.env.files().version(), self.env.is_at_top_level());
    }

    /// The results of an earlier run that still holds.
    fn recall(&self) -> mlua::Result<Option<MultiValue>> {
        let (lua, env) = (self.lua, self.env);
        let random = raw::random_state(lua, self.random, None)?;
        let candidates = env.pipeline().stages.candidates(&self.name, &self.before.digest());
        let holds = |stage: &Rc<Stage>| {
            stage.random.is_none_or(|[before, _]| before == random)
                && stage.dependencies.iter().all(|d| self.still_gives(d).unwrap_or(false))
        };
        let Some(stage) = candidates.into_iter().filter(|_| !self.before.is_in_doubt()).find(holds) else {
            return Ok(None);
        };
        raw::random_state(lua, self.random, stage.random.map(|[_, after]| after))?;
        let copies = stage.memories.copies();
        let (results, _) = graph::restore(lua, &stage.results, &mut |product| match product {
            Product::Memory(index) => env.revive(lua, &Portable::Memory(copies[*index].clone())),
            Product::Made(thing) => env.revive(lua, thing),
            Product::Given(position) => self.before.reached_at(*position),
        })?;
        self.stages.spared.set(self.stages.spared.get() + 1);
        self.store(stage);
        Ok(Some(results))
    }

    fn still_gives(&self, dependency: &Dependency) -> mlua::Result<bool> {
        let (lua, env) = (self.lua, self.env);
        let (args, _) = graph::restore(lua, &dependency.args, &mut |thing| env.revive(lua, thing))?;
        let Some(lookup) = self.stages.lookups.borrow().get(dependency.function).cloned() else { return Ok(false) };
        let result = modules::as_if_from(lua, dependency.caller.as_deref(), || lookup.call(args))?;
        Ok(env.fingerprint(lua, &[result])?.digest() == dependency.result)
    }

    fn run(&self, function: &Function, args: MultiValue) -> mlua::Result<MultiValue> {
        let (lua, env) = (self.lua, self.env);
        let random = raw::random_state(lua, self.random, None)?;
        let effects = env.effects().count();
        self.stages.running.borrow_mut().push(Recording::default());
        let results = env.compute().in_stage(&self.name, || errors::call(lua, function, args));
        let recording = self.stages.running.borrow_mut().pop().unwrap_or_default();
        let results = results?;
        if !self.stages.ran.borrow().contains(&self.name) {
            self.stages.ran.borrow_mut().push(self.name.clone());
        }
        if !self.before.is_in_doubt()
            && env.effects().count() == effects
            && self.was_pure(&recording)?
            && let Some((products, memories)) = self.products(&results, &recording)?
        {
            let after = raw::random_state(lua, self.random, None)?;
            self.store(Rc::new(Stage {
                name: self.name.clone(),
                inputs: self.before.digest(),
                dependencies: recording.dependencies,
                results: products,
                memories: env.work().save(&memories)?,
                random: (after != random).then_some([random, after]),
            }));
        }
        Ok(results)
    }

    fn was_pure(&self, recording: &Recording) -> mlua::Result<bool> {
        let (lua, env, compute) = (self.lua, self.env, self.env.compute());
        // What is behind a native step is good only once that has succeeded.
        if compute.scheduler().is_at_risk() && !compute.scheduler().settle(None)? {
            return Ok(false);
        }
        for (module, digest) in &recording.modules {
            if env.fingerprint(lua, std::slice::from_ref(module))?.digest() != *digest {
                return Ok(false);
            }
        }
        Ok(env.fingerprint(lua, &self.roots)?.digest() == self.before.digest())
    }

    /// The results in a form that can be kept, if they have one.
    fn products(
        &self,
        results: &MultiValue,
        recording: &Recording,
    ) -> mlua::Result<Option<(Graph<Product>, Vec<Memory>)>> {
        let modules: Vec<_> = recording.modules.iter().map(|(module, _)| module.clone()).collect();
        let (in_modules, mut memories) = (self.env.fingerprint(self.lua, &modules)?, Vec::new());
        let mut treat = |value: &Value| {
            if let Some(position) = self.before.position(value) {
                return Ok(Treat::Object(Product::Given(position)));
            }
            // A copy of these would no longer be the same memory, or the same table.
            let is_shared = |memory: &Memory| {
                [&self.before, &in_modules].iter().any(|print| print.reaches_allocation(memory.allocation_id()))
            };
            Ok(match self.env.treat_portable(value) {
                Treat::Object(program @ Portable::Program(_)) => Treat::Object(Product::Made(program)),
                _ if in_modules.position(value).is_some() => Treat::Refuse(String::new()),
                Treat::Object(Portable::Memory(memory)) if is_shared(&memory) => Treat::Refuse(String::new()),
                Treat::Object(Portable::Memory(memory)) => {
                    memories.push(memory);
                    Treat::Object(Product::Memory(memories.len() - 1))
                }
                Treat::Object(thing) => Treat::Object(Product::Made(thing)),
                _ => Treat::plain(value),
            })
        };
        let (graph, refused) = graph::capture(self.lua, &results.clone().into_vec(), &|_| String::new(), &mut treat)?;
        Ok(refused.is_empty().then_some((graph, memories)))
    }
}
