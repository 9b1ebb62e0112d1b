//! `cl.stage`: a function that is run again only when something that it depends on has changed.
//!
//! The rule is that whatever the host cannot prove unchanged makes a stage run. A run is remembered only if:
//!
//! 1. a fingerprint can stand for all that its function and arguments can reach;
//! 2. all else that it learnt came from lookups that can be made again, or from `math.random` (`dependencies`);
//! 3. it left no trace but its results: what it could reach is as it was, and no [effect](super::runtime::Effects)
//!    was noted, a callback's included;
//! 4. a copy of its results cannot be told from them (`results`).
//!
//! It is spared when the fingerprint and every lookup are as they were. Finding that out runs none of the script's code.

mod dependencies;
mod results;

use std::{
    cell::{Cell, RefCell},
    collections::HashMap,
    rc::Rc,
};

use mlua::{Function, Lua, MultiValue, Value};

use self::dependencies::Recording;
use super::{
    binding::Env,
    capture::{Fingerprint, Purpose, type_metatables},
    runtime::{Generator, errors},
};
use crate::{error::Error, pipeline::Stage};

/// The stages of one version of a script. Their results outlive it, in the pipeline's cache.
#[derive(Default)]
pub struct Stages {
    /// Those that are running, outermost first.
    recordings: RefCell<Vec<Recording>>,
    /// The functions of `cl` that look at the outside, by name.
    lookups: RefCell<HashMap<&'static str, Function>>,
    /// The names of those that have run, each with its place among them; and how many were spared.
    ran: RefCell<HashMap<String, usize>>,
    spared: Cell<usize>,
}

/// One call of `cl.stage`.
struct Invocation<'a> {
    lua: &'a Lua,
    env: &'a Env,
    stages: &'a Stages,
    name: String,
    function: &'a Function,
    args: MultiValue,
    /// The count of effects when the call began.
    effects: u64,
}

impl Stages {
    /// The stages that have run since this was last called, and how many were spared.
    pub fn take_tally(&self) -> (Vec<String>, usize) {
        let mut ran: Vec<_> = self.ran.take().into_iter().collect();
        ran.sort_by_key(|&(_, place)| place);
        (ran.into_iter().map(|(name, _)| name).collect(), self.spared.take())
    }

    /// Gives what `function(args)` gives, from the cache if it can.
    pub fn call(
        &self,
        lua: &Lua,
        env: &Env,
        name: String,
        function: &Function,
        args: MultiValue,
    ) -> mlua::Result<MultiValue> {
        let call = Invocation { lua, env, stages: self, name, function, args, effects: env.effects().count() };
        // A callback would run at the stage's first wait, and could change anything under it.
        if env.scheduler().expects_callbacks() || env.effects().has_tampered() || env.pipeline().is_inspected.get() {
            return Ok(call.run()?.0);
        }
        let inputs = call.fingerprint_inputs()?;
        if inputs.is_in_doubt() {
            return Ok(call.run()?.0);
        }
        match call.find_remembered(&inputs)? {
            Some(stage) if env.work().is_checking() => call.run_and_compare(&inputs, &stage),
            Some(stage) => call.spare(&inputs, stage),
            None => call.run_and_remember(&inputs),
        }
    }
}

impl Invocation<'_> {
    fn fingerprint_inputs(&self) -> mlua::Result<Fingerprint> {
        let mut roots = type_metatables(self.lua, self.function)?;
        roots.extend([
            Value::Function(self.function.clone()),
            Value::Integer(self.env.scheduler().device()?.index() as i64),
        ]);
        roots.extend(self.args.iter().cloned());
        self.env.fingerprint(self.lua, Purpose::Stage, &roots)
    }

    fn has_had_no_effect(&self) -> bool {
        self.env.effects().count() == self.effects
    }

    /// An earlier run that still holds.
    fn find_remembered(&self, inputs: &Fingerprint) -> mlua::Result<Option<Rc<Stage>>> {
        let random = Generator::of(self.lua).mark(self.lua)?.state();
        let holds = |stage: &Rc<Stage>| {
            stage.random.is_none_or(|[before, _]| before == random)
                && self.stages.still_hold(self.lua, self.env, &stage.dependencies)
        };
        let found = self.env.pipeline().stages.candidates(&self.name, &inputs.digest()).into_iter().find(holds);
        // Reading buffers back can let the collector release memory, and so run a callback.
        Ok(found.filter(|_| self.has_had_no_effect()))
    }

    fn remember(&self, stage: Rc<Stage>) {
        self.env.pipeline().stages.using(stage, self.env.files().version(), self.env.is_at_top_level());
    }

    /// Leaves the state as a run would have, and gives a copy of the results.
    fn spare(&self, inputs: &Fingerprint, stage: Rc<Stage>) -> mlua::Result<MultiValue> {
        self.stages.repeat(self.lua, self.env, &stage.dependencies)?;
        if let Some([_, after]) = stage.random {
            Generator::of(self.lua).set(self.lua, after)?;
        }
        let results = results::copy(self.lua, self.env, inputs, &stage)?;
        self.stages.spared.set(self.stages.spared.get() + 1);
        self.remember(stage);
        Ok(results)
    }

    fn run(&self) -> mlua::Result<(MultiValue, Recording)> {
        let Self { lua, env, stages, name, function, .. } = self;
        stages.recordings.borrow_mut().push(Recording::default());
        let results = env.compute().in_stage(name, || errors::call(lua, function, self.args.clone()));
        let recording = stages.recordings.borrow_mut().pop().unwrap_or_default();
        let results = results?;
        let place = stages.ran.borrow().len();
        stages.ran.borrow_mut().entry(name.clone()).or_insert(place);
        Ok((results, recording))
    }

    fn run_and_remember(&self, inputs: &Fingerprint) -> mlua::Result<MultiValue> {
        let (lua, env, generator) = (self.lua, self.env, Generator::of(self.lua));
        let before = generator.mark(lua)?;
        let (values, recording) = self.run()?;
        if self.left_no_trace(inputs, &recording)?
            && let Some((results, memories)) = results::capture(lua, env, inputs, &recording, &values)?
            && self.has_had_no_effect()
        {
            let after = generator.mark(lua)?;
            self.remember(Rc::new(Stage {
                name: self.name.clone(),
                inputs: inputs.digest(),
                dependencies: recording.into_dependencies(),
                results,
                memories,
                random: (after != before).then_some([before.state(), after.state()]),
            }));
        }
        Ok(values)
    }

    fn left_no_trace(&self, inputs: &Fingerprint, recording: &Recording) -> mlua::Result<bool> {
        let scheduler = self.env.scheduler();
        // What is behind a step is good only once that has succeeded.
        Ok(self.has_had_no_effect()
            && (!scheduler.is_at_risk() || scheduler.settle(None)?)
            && recording.left_modules_unchanged(self.lua, self.env)?
            && inputs.is_unchanged_in(&self.fingerprint_inputs()?))
    }

    /// For `--check`: runs a stage that could be spared, and warns if that gives something else.
    fn run_and_compare(&self, inputs: &Fingerprint, stage: &Rc<Stage>) -> mlua::Result<MultiValue> {
        let (lua, env) = (self.lua, self.env);
        let digest = |values: &MultiValue| {
            env.fingerprint(lua, Purpose::Comparison, &values.clone().into_vec()).map(|print| print.digest())
        };
        let remembered = digest(&results::copy(lua, env, inputs, stage)?)?;
        env.pipeline().stages.forget(stage);
        let values = self.run_and_remember(inputs)?;
        if digest(&values)? != remembered {
            let message =
                format!("stage '{}' gave another result than the one that it would have been spared with", self.name);
            let warning = Error::new(message)
                .with_note("it depends on something that clhost cannot see, such as the order of pairs or of atomics,")
                .with_note("memory that was never set, or a write through a pointer to const");
            env.compute().reporter().warn(&warning.at(env.call_stack()));
        }
        Ok(values)
    }
}
