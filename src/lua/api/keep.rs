//! `cl.keep`: state that passes from one version of a script to the next.

use std::{
    cell::RefCell,
    collections::{BTreeMap, HashMap, HashSet},
    ffi::c_void,
};

use mlua::{Function, Lua, Table, Value, Variadic};

use super::Api;
use crate::{
    compute::Savepoint,
    data::{Digest, Graph, Node},
    error::{Error, Result},
    lua::{
        binding::Env,
        capture::{
            Purpose,
            graph::{self, Treat},
        },
        runtime::{convert::arg, errors},
    },
    pipeline::{Kept, Portable},
};

const RULE: &str = "kept state is plain data, buffers, images, samplers and types, in tables with no metatable";

pub struct KeptState {
    /// What the last version left, until this one first asks.
    inherited: RefCell<Kept>,
    /// Names that this version has not asked for are carried along too: commenting a line out loses nothing.
    entries: RefCell<BTreeMap<String, Entry>>,
}

struct Entry {
    keys: Digest,
    value: Value,
}

type Tables = Vec<(Table, Vec<(Value, Value)>)>;

/// What each kept table held at one moment.
pub struct Bookmark {
    tables: Tables,
    /// The contents of the buffers among those values.
    contents: HashMap<*const c_void, Savepoint>,
}

fn objects(tables: &Tables) -> impl Iterator<Item = &Value> {
    tables.iter().flat_map(|(_, entries)| entries).map(|(_, value)| value).filter(|value| value.is_userdata())
}

impl KeptState {
    pub fn new(inherited: Kept) -> Self {
        Self { inherited: inherited.into(), entries: RefCell::default() }
    }

    /// Lets go of the last version's state, if this one never asked for it.
    pub fn forget(&self) {
        self.inherited.take();
    }

    /// The state as it is now, and an error if some part of it cannot be kept and has been left out.
    pub fn capture(&self, lua: &Lua, env: &Env) -> mlua::Result<(Kept, Result<()>)> {
        if !self.inherited.borrow().names.is_empty() {
            return Ok((self.inherited.borrow().clone(), Ok(())));
        }
        let (mut names, values): (Vec<_>, Vec<_>) =
            self.entries.borrow().iter().map(|(name, entry)| ((name.clone(), entry.keys), entry.value.clone())).unzip();
        let (mut graph, whole) = capture(lua, env, &values, &|index| names[index].0.clone())?;
        // A name whose value has been left out altogether is made again.
        let mut roots = graph.roots.iter();
        names.retain(|_| roots.next() != Some(&Node::Nil));
        graph.roots.retain(|root| *root != Node::Nil);
        Ok((Kept { names, graph }, whole))
    }

    pub fn bookmark(&self, lua: &Lua, env: &Env) -> mlua::Result<Bookmark> {
        // State that only a frame asks for has to be in this Lua state too.
        self.unpack(lua, env)?;
        let (tables, mut contents) = (self.tables()?, HashMap::new());
        for object in objects(&tables) {
            if let Treat::Object(Portable::Memory(memory)) = env.treat_portable(object) {
                contents.insert(object.to_pointer(), env.work().save_for_trial([&memory])?);
            }
        }
        Ok(Bookmark { tables, contents })
    }

    /// Gives each table its entries back. It does nothing, and says so, if a buffer among them has been released.
    pub fn go_back(&self, lua: &Lua, env: &Env, bookmark: &Bookmark) -> mlua::Result<bool> {
        if objects(&bookmark.tables).any(|object| !matches!(env.treat_portable(object), Treat::Object(_))) {
            return Ok(false);
        }
        // A buffer that has left the kept state may have become the script's scratch, as in
        // `state.ink, spare = spare, state.ink`. A copy of it goes back, or the two would be one.
        let still_kept: HashSet<_> = objects(&self.tables()?).map(Value::to_pointer).collect();
        let mut copies = HashMap::new();
        for (pointer, saved) in bookmark.contents.iter().filter(|(pointer, _)| !still_kept.contains(pointer)) {
            copies.insert(*pointer, env.revive(lua, &Portable::Memory(saved.copies().remove(0)))?);
        }
        for (table, entries) in &bookmark.tables {
            table.clear()?;
            entries.iter().try_for_each(|(key, it)| table.raw_set(key, copies.get(&it.to_pointer()).unwrap_or(it)))?;
        }
        Ok(true)
    }

    /// Every kept table, with its entries.
    fn tables(&self) -> mlua::Result<Tables> {
        let mut waiting: Vec<Value> = self.entries.borrow().values().map(|entry| entry.value.clone()).collect();
        let (mut seen, mut tables) = (HashSet::new(), Vec::new());
        while let Some(value) = waiting.pop() {
            let Some(table) = value.as_table().filter(|table| seen.insert(table.to_pointer())) else { continue };
            let entries = table.pairs::<Value, Value>().collect::<mlua::Result<Vec<_>>>()?;
            waiting.extend(entries.iter().map(|(_, value)| value).filter(|value| value.is_table()).cloned());
            tables.push((table.clone(), entries));
        }
        Ok(tables)
    }

    fn unpack(&self, lua: &Lua, env: &Env) -> mlua::Result<()> {
        let Kept { names, graph } = self.inherited.take();
        let (values, _) = graph::restore(lua, &graph, &mut |portable| env.revive(lua, portable))?;
        let entries = names.into_iter().zip(values).map(|((name, keys), value)| (name, Entry { keys, value }));
        self.entries.borrow_mut().extend(entries);
        Ok(())
    }

    fn get_or_make(&self, lua: &Lua, env: &Env, name: String, keys: Digest, init: &Function) -> mlua::Result<Value> {
        self.unpack(lua, env)?;
        if let Some(entry) = self.entries.borrow().get(&name).filter(|entry| entry.keys == keys) {
            return Ok(entry.value.clone());
        }
        let value = errors::call(lua, init, ())?.pop_front().filter(|value| !value.is_nil());
        let value = value
            .ok_or_else(|| Error::invalid(format!("the function of cl.keep('{name}') returned nothing to keep")))?;
        capture(lua, env, std::slice::from_ref(&value), &|_| name.clone())?.1?;
        self.entries.borrow_mut().insert(name, Entry { keys, value: value.clone() });
        Ok(value)
    }
}

fn capture(
    lua: &Lua,
    env: &Env,
    values: &[Value],
    name: &dyn Fn(usize) -> String,
) -> mlua::Result<(Graph<Portable>, Result<()>)> {
    let mut treat = |value: &Value| match env.treat_portable(value) {
        Treat::Object(portable) if !portable.can_be_kept() => Ok(Treat::plain(value)),
        treatment => Ok(treatment),
    };
    let (graph, refused) = graph::capture(lua, values, name, &mut treat)?;
    Ok((graph, graph::refuse_any(&refused, RULE).map_err(|error| error.within("cl.keep cannot keep this"))))
}

pub(super) fn install(api: &Api<'_>) -> mlua::Result<()> {
    let kept = api.records.kept.clone();
    api.effect("keep", move |lua, env, (name, init, keys): (Value, Value, Variadic<Value>)| {
        let (name, init) = (arg(&name, "cl.keep's name")?, arg(&init, "cl.keep's second argument")?);
        kept.get_or_make(lua, env, name, env.fingerprint(lua, Purpose::Keys, &keys)?.digest(), &init)
    })
}
