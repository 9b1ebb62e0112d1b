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
    class,
    convert::arg,
    env::{Api, Env},
    errors,
    fingerprint::{Fingerprint, fingerprint},
    graph::{self, Treat},
    keep, modules, raw,
};
use crate::{
    compute::{Memory, Program},
    data::{Digest, Graph},
    pipeline::{Dependency, Product, Stage, Thing},
};

#[derive(Default)]
pub struct State {
    /// The stages that are running, outermost first.
    running: RefCell<Vec<Recording>>,
    /// The lookups by name, as the script has them.
    lookups: RefCell<HashMap<&'static str, Function>>,
    /// The names of the stages that have run, and how many were spared.
    pub ran: RefCell<Vec<String>>,
    pub spared: Cell<usize>,
}

#[derive(Default)]
struct Recording {
    dependencies: Vec<Dependency>,
    /// Modules outlive the stage, so it must not have changed them.
    modules: Vec<(Value, Digest)>,
    in_doubt: bool,
}

impl State {
    /// Keeps the stages that are running from being cached.
    pub fn doubt(&self) {
        self.running.borrow_mut().iter_mut().for_each(|recording| recording.in_doubt = true);
    }
}

/// Wraps a lookup so that the stages that call it depend on its result.
pub fn recorded(api: &Api<'_>, name: &'static str, lookup: Function) -> mlua::Result<Function> {
    let wrapper = api.make(move |lua, env, args: MultiValue| {
        if env.stages.running.borrow().is_empty() {
            return lookup.call::<Value>(args);
        }
        let caller = modules::caller(lua, &env.base.files);
        let (copies, refused) =
            graph::capture(lua, &args.clone().into_vec(), &|_| String::new(), &mut |value| Ok(keep::treat(value)))?;
        // A stage that catches a failed lookup depends on its failing.
        let result = lookup.call::<Value>(args).inspect_err(|_| env.stages.doubt())?;
        let print = fingerprint(lua, env, std::slice::from_ref(&result))?;
        let dependency = Dependency { function: name, caller, args: copies, result: print.digest };
        for recording in env.stages.running.borrow_mut().iter_mut() {
            recording.in_doubt |= print.doubt.is_some() || !refused.is_empty();
            recording.dependencies.push(dependency.clone());
            recording.modules.extend((name == "require").then(|| (result.clone(), print.digest)));
        }
        Ok(result)
    })?;
    api.env.stages.lookups.borrow_mut().insert(name, wrapper.clone());
    Ok(wrapper)
}

pub fn install(api: &Api<'_>) -> mlua::Result<()> {
    let globals = api.lua.globals();
    globals.set("require", recorded(api, "require", globals.get("require")?)?)?;
    let now: Function = api.cl.get("now")?;
    api.effect("now", move |_, _, ()| now.call::<f64>(()))?;
    let random: Function = globals.get::<Table>("math")?.get("random")?;
    // Strings have the library's functions as methods, which code can use without naming it.
    let strings: Value = globals.get("string")?;
    api.pure("stage", move |lua, env, (name, body, args): (Value, Value, MultiValue)| {
        let (name, function): (String, Function) =
            (arg(&name, "cl.stage's name")?, arg(&body, "cl.stage's second argument")?);
        let device = Value::Integer(env.scheduler().device()?.index() as i64);
        let roots: Vec<Value> = [body, strings.clone(), device].into_iter().chain(args.iter().cloned()).collect();
        let before = fingerprint(lua, env, &roots)?;
        let call = Call { lua, env, name, roots, before, random: &random };
        match call.recall()? {
            Some(results) => Ok(results),
            None => call.run(&function, args),
        }
    })
}

struct Call<'a> {
    lua: &'a Lua,
    env: &'a Env,
    name: String,
    roots: Vec<Value>,
    before: Fingerprint,
    random: &'a Function,
}

impl Call<'_> {
    fn store(&self, stage: Rc<Stage>) {
        self.env.pipeline.stages.using(stage, self.env.base.files.version(), self.env.declared.at_top_level());
    }

    /// The results of an earlier run that still holds.
    fn recall(&self) -> mlua::Result<Option<MultiValue>> {
        let (lua, env) = (self.lua, self.env);
        let random = raw::random_state(lua, self.random, None)?;
        let candidates = env.pipeline.stages.candidates(&self.name, &self.before.digest);
        let holds = |stage: &Rc<Stage>| {
            stage.random.is_none_or(|[before, _]| before == random)
                && stage.dependencies.iter().all(|d| self.still_gives(d).unwrap_or(false))
        };
        let Some(stage) = candidates.into_iter().filter(|_| self.before.doubt.is_none()).find(holds) else {
            return Ok(None);
        };
        raw::random_state(lua, self.random, stage.random.map(|[_, after]| after))?;
        let copies = stage.memories.copies();
        let (results, _) = graph::restore(lua, &stage.results, &mut |product| match product {
            Product::Memory(index) => keep::make(lua, env, &Thing::Memory(copies[*index].clone())),
            Product::Made(thing) => keep::make(lua, env, thing),
            Product::Program(program) => env.intern(lua, program.clone()).map(Value::UserData),
            Product::Given(position) => self.before.reached.raw_get(*position),
        })?;
        env.stages.spared.set(env.stages.spared.get() + 1);
        self.store(stage);
        Ok(Some(results))
    }

    fn still_gives(&self, dependency: &Dependency) -> mlua::Result<bool> {
        let (lua, env) = (self.lua, self.env);
        let (args, _) = graph::restore(lua, &dependency.args, &mut |thing| keep::make(lua, env, thing))?;
        let Some(lookup) = env.stages.lookups.borrow().get(dependency.function).cloned() else { return Ok(false) };
        let result = modules::as_if_from(lua, dependency.caller.as_deref(), || lookup.call(args))?;
        Ok(fingerprint(lua, env, &[result])?.digest == dependency.result)
    }

    fn run(&self, function: &Function, args: MultiValue) -> mlua::Result<MultiValue> {
        let (lua, env) = (self.lua, self.env);
        let random = raw::random_state(lua, self.random, None)?;
        env.stages.running.borrow_mut().push(Recording::default());
        let results = env.compute().in_stage(&self.name, || errors::call(lua, function, args));
        let recording = env.stages.running.borrow_mut().pop().unwrap_or_default();
        let results = results?;
        if !env.stages.ran.borrow().contains(&self.name) {
            env.stages.ran.borrow_mut().push(self.name.clone());
        }
        if self.before.doubt.is_none()
            && !recording.in_doubt
            && self.was_pure(&recording)?
            && let Some((products, memories)) = self.products(&results, &recording)?
        {
            let after = raw::random_state(lua, self.random, None)?;
            self.store(Rc::new(Stage {
                name: self.name.clone(),
                inputs: self.before.digest,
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
            if fingerprint(lua, env, std::slice::from_ref(module))?.digest != *digest {
                return Ok(false);
            }
        }
        Ok(fingerprint(lua, env, &self.roots)?.digest == self.before.digest)
    }

    /// The results in a form that can be kept, if they have one.
    fn products(
        &self,
        results: &MultiValue,
        recording: &Recording,
    ) -> mlua::Result<Option<(Graph<Product>, Vec<Memory>)>> {
        let modules: Vec<_> = recording.modules.iter().map(|(module, _)| module.clone()).collect();
        let (in_modules, mut memories) = (fingerprint(self.lua, self.env, &modules)?, Vec::new());
        let mut treat = |value: &Value| {
            if let Some(&position) = self.before.positions.get(&value.to_pointer()) {
                return Ok(Treat::Object(Product::Given(position)));
            }
            if let Some(Ok(program)) = class::unwrap::<Rc<Program>>(value) {
                return Ok(Treat::Object(Product::Program(program)));
            }
            // A copy of these would no longer be the same memory, or the same table.
            let is_shared = |memory: &Memory| {
                self.before
                    .allocations
                    .iter()
                    .chain(&in_modules.allocations)
                    .any(|&given| given == memory.allocation_id())
            };
            Ok(match keep::treat(value) {
                _ if in_modules.positions.contains_key(&value.to_pointer()) => Treat::Refuse(String::new()),
                Treat::Object(Thing::Memory(memory)) if is_shared(&memory) => Treat::Refuse(String::new()),
                Treat::Object(Thing::Memory(memory)) => {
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
