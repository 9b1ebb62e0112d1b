//! Buffers, plain data and records, between Lua and the host.

use std::{collections::BTreeMap, rc::Rc};

use mlua::{Lua, Table, Value};

use super::buffer::hand_over;
use crate::{
    compute::Memory,
    data::{Graph, Node},
    error::{Error, Result},
    lua::{
        binding::{Env, unwrap},
        capture::graph::{self, Treat},
        runtime::elements,
    },
    pipeline::Payload,
};

const RULE: &str = "plain data is numbers, booleans, strings and tables of them; a record has named buffers too";
const MOST_MEMBERS: usize = 4096;

/// A table with a buffer anywhere in it is a record. `what` names the value in an error.
pub(super) fn from_lua(lua: &Lua, value: &Value, what: &str) -> mlua::Result<Payload<Memory>> {
    let mut treat = |value: &Value| match unwrap::<Rc<Memory>>(value) {
        Some(memory) => Ok(Treat::Object(Memory::clone(&*memory?))),
        None => Ok(Treat::plain(value)),
    };
    if let Treat::Object(memory) = treat(value)? {
        return Ok(Payload::Memory(memory));
    }
    let (graph, refused) = graph::capture(lua, std::slice::from_ref(value), &|_| what.into(), &mut treat)?;
    graph::refuse_any(&refused, RULE)?;
    let payload = match graph.roots[0] {
        Node::Table(table) if !graph.objects.is_empty() => {
            let mut members = BTreeMap::new();
            add_members(&graph, &tables_with_buffers(&graph), (table, ""), &mut members)
                .map(|()| Payload::Record(members))
        }
        ref root => graph.tree(root).map(Payload::Value),
    };
    Ok(payload.map_err(|error| error.within(what))?)
}

/// For each table, whether a buffer can be reached from it.
fn tables_with_buffers(graph: &Graph<Memory>) -> Vec<bool> {
    let (mut holders, mut found) = (vec![Vec::new(); graph.tables.len()], Vec::new());
    for (index, table) in graph.tables.iter().enumerate() {
        for node in table.list.iter().chain(table.rest.iter().map(|(_, value)| value)) {
            match *node {
                Node::Table(inner) => holders[inner].push(index),
                Node::Object(_) => found.push(index),
                _ => {}
            }
        }
    }
    let mut has_buffers = vec![false; graph.tables.len()];
    while let Some(index) = found.pop() {
        if !std::mem::replace(&mut has_buffers[index], true) {
            found.extend(&holders[index]);
        }
    }
    has_buffers
}

/// Adds the entries of a table, whose path is `prefix`.
fn add_members(
    graph: &Graph<Memory>,
    has_buffers: &[bool],
    (table, prefix): (usize, &str),
    members: &mut BTreeMap<String, Payload<Memory>>,
) -> Result<()> {
    let (table, place) = (&graph.tables[table], if prefix.is_empty() { "it" } else { prefix.trim_end_matches('/') });
    let unnamed = || Error::invalid(format!("{place} has buffers, so each of its keys has to be a name with no /"));
    if !table.list.is_empty() {
        return Err(unnamed().with_note("a record is a table such as { positions = a, normals = b }"));
    }
    if prefix.matches('/').count() > 8 {
        return Err(Error::invalid("a record contains itself, or is nested more than 8 deep"));
    }
    for (key, node) in &table.rest {
        let name = graph.tree(key).ok().and_then(|key| key.as_str().map(String::from));
        let path =
            prefix.to_owned() + &name.filter(|name| !name.is_empty() && !name.contains('/')).ok_or_else(unnamed)?;
        let member = match *node {
            Node::Object(index) => Payload::Memory(graph.objects[index].clone()),
            Node::Table(inner) if has_buffers[inner] => {
                add_members(graph, has_buffers, (inner, &format!("{path}/")), members)?;
                continue;
            }
            _ => Payload::Value(graph.tree(node).map_err(|error| error.within(&path))?),
        };
        members.insert(path, member);
        if members.len() > MOST_MEMBERS {
            return Err(Error::invalid(format!("a record may have up to {MOST_MEMBERS} members")));
        }
    }
    Ok(())
}

/// `prepare` is given each buffer or image, with its path if it is a member of a record.
pub(super) fn to_lua(
    lua: &Lua,
    env: &Env,
    payload: Payload<Memory>,
    prepare: &impl Fn(Memory, Option<&str>) -> Memory,
) -> mlua::Result<Value> {
    let leaf = |payload, path: Option<&str>| match payload {
        Payload::Memory(memory) => hand_over(lua, env, prepare(memory, path)).map(Value::UserData),
        Payload::Value(value) => elements::plain(lua, &value),
        Payload::Record(_) => Ok(Value::Nil),
    };
    let Payload::Record(members) = payload else { return leaf(payload, None) };
    let record = lua.create_table()?;
    for (path, member) in members {
        let (outer, name) = path.rsplit_once('/').unwrap_or(("", &path));
        let mut table = record.clone();
        for step in outer.split('/').filter(|step| !step.is_empty()) {
            table = inner_table(lua, &table, step)?.ok_or_else(|| {
                Error::invalid(format!("the record's member '{path}' is inside '{step}', which is not a table"))
            })?;
        }
        table.raw_set(name, leaf(member, Some(&path))?)?;
    }
    Ok(Value::Table(record))
}

/// Makes it if the name is free.
fn inner_table(lua: &Lua, outer: &Table, name: &str) -> mlua::Result<Option<Table>> {
    if outer.raw_get::<Value>(name)?.is_nil() {
        outer.raw_set(name, lua.create_table()?)?;
    }
    Ok(outer.raw_get::<Value>(name)?.as_table().cloned())
}
