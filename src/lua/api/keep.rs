//! `cl.keep`: state that passes from one version of a script to the next.

use std::{cell::RefCell, rc::Rc};

use mlua::{Function, Lua, Value, Variadic};

use crate::lua::{
    class,
    convert::arg,
    env::{Api, Env},
    errors,
    fingerprint::fingerprint,
    graph::{self, Treat},
};
use crate::{
    compute::{Memory, Sampler},
    data::{Digest, Node, Type},
    error::Error,
    pipeline::{Kept, Thing},
};

const RULE: &str = "kept state is plain data, buffers, images, samplers and types, in tables with no metatable";

#[derive(Default)]
pub struct State {
    /// What the last version left, until this one first asks.
    inherited: RefCell<Kept>,
    /// Names that this version has not asked for are carried along too: commenting a line out loses nothing.
    entries: RefCell<Vec<Entry>>,
}

struct Entry {
    name: String,
    keys: Digest,
    value: Value,
}

impl State {
    pub fn new(inherited: Kept) -> Self {
        Self { inherited: inherited.into(), entries: RefCell::default() }
    }

    /// Lets go of the last version's state, if this one never asked for it.
    pub fn forget(&self) {
        self.inherited.take();
    }

    fn unpack(&self, lua: &Lua, env: &Env) -> mlua::Result<()> {
        let Kept { names, graph } = self.inherited.take();
        let (values, _) = graph::restore(lua, &graph, &mut |thing| make(lua, env, thing))?;
        let entries = names.into_iter().zip(values).map(|((name, keys), value)| Entry { name, keys, value });
        self.entries.borrow_mut().extend(entries);
        Ok(())
    }

    /// The state as it is now, and a sentence for each part of it that cannot be kept and is left out.
    pub fn capture(&self, lua: &Lua) -> mlua::Result<(Kept, Vec<String>)> {
        if !self.inherited.borrow().names.is_empty() {
            return Ok((self.inherited.borrow().clone(), Vec::new()));
        }
        let (mut names, values): (Vec<_>, Vec<_>) =
            self.entries.borrow().iter().map(|entry| ((entry.name.clone(), entry.keys), entry.value.clone())).unzip();
        let (mut graph, refused) =
            graph::capture(lua, &values, &|index| names[index].0.clone(), &mut |value| Ok(treat(value)))?;
        // What has nothing left is made again.
        let mut roots = graph.roots.iter();
        names.retain(|_| roots.next() != Some(&Node::Nil));
        graph.roots.retain(|root| *root != Node::Nil);
        Ok((Kept { names, graph }, refused))
    }
}

pub fn refuse_any(refused: &[String]) -> crate::Result<()> {
    graph::refuse_any(refused, RULE).map_err(|error| error.within("cl.keep cannot keep this"))
}

/// The treatment of values that pass between versions.
pub fn treat(value: &Value) -> Treat<Thing> {
    (class::unwrap::<Rc<Memory>>(value).and_then(Result::ok).map(|memory| Thing::Memory((*memory).clone())))
        .or_else(|| class::unwrap::<Rc<Sampler>>(value)?.ok().map(|sampler| Thing::Sampler((*sampler).clone())))
        .or_else(|| class::unwrap::<Type>(value)?.ok().map(Thing::Type))
        .map_or_else(|| Treat::plain(value), Treat::Object)
}

pub fn make(lua: &Lua, env: &Env, thing: &Thing) -> mlua::Result<Value> {
    match thing {
        Thing::Memory(memory) => env.memory(lua, memory.clone()),
        Thing::Sampler(sampler) => class::wrap(lua, Rc::new(sampler.clone())),
        Thing::Type(ty) => class::wrap(lua, ty.clone()),
    }
    .map(Value::UserData)
}

pub fn install(api: &Api<'_>) -> mlua::Result<()> {
    api.effect("keep", |lua, env, (name, init, keys): (Value, Value, Variadic<Value>)| {
        let (name, init): (String, Function) =
            (arg(&name, "cl.keep's name")?, arg(&init, "cl.keep's second argument")?);
        let keys = fingerprint(lua, env, &keys)?.digest;
        env.kept.unpack(lua, env)?;
        if let Some(entry) = env.kept.entries.borrow().iter().find(|entry| entry.name == name && entry.keys == keys) {
            return Ok(entry.value.clone());
        }
        let value = errors::call(lua, &init, ())?.pop_front().filter(|value| !value.is_nil());
        let value = value
            .ok_or_else(|| Error::invalid(format!("the function of cl.keep('{name}') returned nothing to keep")))?;
        refuse_any(
            &graph::capture(lua, std::slice::from_ref(&value), &|_| name.clone(), &mut |value| Ok(treat(value)))?.1,
        )?;
        let mut entries = env.kept.entries.borrow_mut();
        entries.retain(|entry| entry.name != name);
        entries.push(Entry { name, keys, value: value.clone() });
        Ok(value)
    })
}
