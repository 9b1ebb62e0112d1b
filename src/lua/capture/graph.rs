//! Lifting values out of a Lua state into a [`Graph`], and putting them into another. Neither recurses.

use std::{collections::HashMap, ffi::c_void};

use mlua::{Lua, LuaString, MultiValue, Table, Value};

use crate::{
    data::{self, Graph, Node, copied},
    error::{Error, Result},
    lua::runtime::convert::describe,
};

/// A longer string is copied once, however many places hold it.
const LONGEST_SHORT_TEXT: usize = 64;

/// What to do with a table, function or userdata.
pub enum Treat<X> {
    /// Copy a table's entries. It must have no metatable.
    Copy,
    /// Copy a table's entries and its metatable.
    CopyWithMetatable,
    Object(X),
    /// An object whose parts are in a table. It is made from that table's index.
    Holder(Table, Box<dyn FnOnce(usize) -> X>),
    /// Why it cannot be taken: "is a function".
    Refuse(String),
}

impl<X> Treat<X> {
    /// The treatment of plain data: tables are copied, and all else is refused.
    pub fn plain(value: &Value) -> Self {
        if value.is_table() { Self::Copy } else { Self::Refuse(format!("is {}", describe(value))) }
    }
}

/// Where a value was found: under a key of a table, or as a root.
#[derive(Clone)]
enum FoundAt {
    Root(usize),
    Key(usize, Node),
}

struct Walk<'a, X> {
    graph: Graph<X>,
    seen: HashMap<*const c_void, Node>,
    /// The Lua table for each of the graph's, from 1. In Lua, because `mlua` can hold only so many handles.
    tables: Table,
    found_at: Vec<FoundAt>,
    name: &'a dyn Fn(usize) -> String,
    treat: &'a mut dyn FnMut(&Value) -> mlua::Result<Treat<X>>,
    refused: Vec<String>,
}

/// Lifts `roots`. Also gives a sentence, with its path from `name`, for each value that was refused and left out.
pub fn capture<X>(
    lua: &Lua,
    roots: &[Value],
    name: &dyn Fn(usize) -> String,
    treat: &mut dyn FnMut(&Value) -> mlua::Result<Treat<X>>,
) -> mlua::Result<(Graph<X>, Vec<String>)> {
    let (graph, tables) = (Graph::default(), lua.create_table()?);
    let mut walk = Walk { graph, seen: HashMap::new(), tables, found_at: Vec::new(), name, treat, refused: Vec::new() };
    for (index, root) in roots.iter().enumerate() {
        let node = walk.node(root, || FoundAt::Root(index))?;
        walk.graph.roots.push(node);
    }
    while walk.graph.tables.len() < walk.found_at.len() {
        let (index, mut copy) = (walk.graph.tables.len(), data::Table::default());
        let table: Table = walk.tables.raw_get(index + 1)?;
        table.for_each(|key: Value, value: Value| {
            let key = walk.node(&key, || FoundAt::Key(index, Node::Text("(a key)".into())))?;
            let value = walk.node(&value, || FoundAt::Key(index, key.clone()))?;
            match key {
                Node::Int(position) if position == copy.list.len() as i64 + 1 => copy.list.push(value),
                Node::Nil => {}
                key => copy.rest.push((key, value)),
            }
            Ok(())
        })?;
        // A list that was filled backwards is in the hash part, in any order.
        copy.rest.sort_by_key(|(key, _)| if let Node::Int(at @ 1..) = key { *at } else { i64::MAX });
        let run = (copy.rest.iter().zip(copy.list.len() as i64 + 1..))
            .take_while(|((key, _), at)| *key == Node::Int(*at))
            .count();
        copy.list.extend(copy.rest.drain(..run).map(|(_, value)| value));
        if let Some(metatable) = table.metatable() {
            copy.meta =
                walk.node(&Value::Table(metatable), || FoundAt::Key(index, Node::Text("(its metatable)".into())))?;
        }
        walk.graph.tables.push(copy);
    }
    Ok((walk.graph, walk.refused))
}

impl<X> Walk<'_, X> {
    fn node(&mut self, value: &Value, at: impl FnOnce() -> FoundAt) -> mlua::Result<Node> {
        match value {
            Value::Nil => return Ok(Node::Nil),
            Value::Boolean(value) => return Ok(Node::Bool(*value)),
            Value::Integer(value) => return Ok(Node::Int(*value)),
            Value::Number(value) => return Ok(Node::Float(*value)),
            Value::String(text) if text.as_bytes().len() <= LONGEST_SHORT_TEXT => {
                return Ok(Node::Text(text.as_bytes().to_vec()));
            }
            Value::String(text) => return self.long_text(text),
            _ => {}
        }
        if let Some(node) = self.seen.get(&value.to_pointer()) {
            return Ok(node.clone());
        }
        let node = match ((self.treat)(value)?, value) {
            (Treat::Copy, Value::Table(table)) if table.has_metatable() => {
                return Ok(self.refuse(at(), "has a metatable"));
            }
            (Treat::Copy | Treat::CopyWithMetatable, _) => Node::Table(self.enqueue(value, at())?),
            (Treat::Object(object), _) => self.object(object),
            (Treat::Holder(parts, make), _) => {
                let index = self.enqueue(&Value::Table(parts), at())?;
                self.object(make(index))
            }
            (Treat::Refuse(why), _) => return Ok(self.refuse(at(), &why)),
        };
        self.seen.insert(value.to_pointer(), node.clone());
        Ok(node)
    }

    fn long_text(&mut self, text: &LuaString) -> mlua::Result<Node> {
        if let Some(node) = self.seen.get(&text.to_pointer()) {
            return Ok(node.clone());
        }
        let node = Node::LongText(self.graph.long_texts.len());
        self.graph.long_texts.push(copied(&text.as_bytes())?);
        self.seen.insert(text.to_pointer(), node.clone());
        Ok(node)
    }

    fn enqueue(&mut self, table: &Value, at: FoundAt) -> mlua::Result<usize> {
        self.tables.raw_push(table)?;
        self.found_at.push(at);
        Ok(self.found_at.len() - 1)
    }

    fn object(&mut self, object: X) -> Node {
        self.graph.objects.push(object);
        Node::Object(self.graph.objects.len() - 1)
    }

    fn refuse(&mut self, mut at: FoundAt, why: &str) -> Node {
        let mut path = Vec::new();
        while self.refused.len() < 8 {
            match at {
                FoundAt::Root(index) => {
                    path.push((self.name)(index));
                    path.reverse();
                    self.refused.push(format!("{} {why}", path.concat().trim_start_matches('.')));
                    break;
                }
                FoundAt::Key(table, key) => {
                    path.push(match key {
                        Node::Text(name) => format!(".{}", String::from_utf8_lossy(&name)),
                        Node::Int(index) => format!("[{index}]"),
                        _ => "[...]".into(),
                    });
                    at = self.found_at[table].clone();
                }
            }
        }
        Node::Nil
    }
}

/// One value as a tree of plain data.
pub fn tree(lua: &Lua, value: &Value, what: &str) -> mlua::Result<data::Value> {
    let (graph, refused) =
        capture::<()>(lua, std::slice::from_ref(value), &|_| what.into(), &mut |value| Ok(Treat::plain(value)))?;
    refuse_any(&refused, "plain data is numbers, booleans, strings and tables of them")?;
    Ok(graph.tree(&graph.roots[0]).map_err(|error| error.within(what))?)
}

/// Raises the first of the refusals that `capture` gave.
pub fn refuse_any(refused: &[String], rule: &str) -> Result<()> {
    refused.first().map_or(Ok(()), |first| Err(Error::invalid(first).with_note(rule)))
}

/// Makes the values of a graph. Also gives its tables and its objects, each as a list.
pub fn restore<X>(
    lua: &Lua,
    graph: &Graph<X>,
    make: &mut dyn FnMut(&X) -> mlua::Result<Value>,
) -> mlua::Result<(MultiValue, [Table; 2])> {
    let (tables, objects) = (lua.create_table_with_capacity(graph.tables.len(), 0)?, lua.create_table()?);
    for table in &graph.tables {
        tables.raw_push(lua.create_table_with_capacity(table.list.len(), table.rest.len())?)?;
    }
    for (index, object) in (1..).zip(&graph.objects) {
        objects.raw_seti(index, make(object)?)?;
    }
    let long_texts = lua.create_table()?;
    for text in &graph.long_texts {
        long_texts.raw_push(lua.create_string(text)?)?;
    }
    let value = |node: &Node| match node {
        Node::Nil => Ok(Value::Nil),
        Node::Bool(value) => Ok(Value::Boolean(*value)),
        Node::Int(value) => Ok(Value::Integer(*value)),
        Node::Float(value) => Ok(Value::Number(*value)),
        Node::Text(bytes) => lua.create_string(bytes).map(Value::String),
        Node::LongText(index) => long_texts.raw_get(index + 1),
        Node::Table(index) => tables.raw_get(index + 1),
        Node::Object(index) => objects.raw_get(index + 1),
    };
    for (index, copy) in (1..).zip(&graph.tables) {
        let table: Table = tables.raw_get::<Table>(index as i64)?;
        (1..).zip(&copy.list).try_for_each(|(at, item)| table.raw_seti(at, value(item)?))?;
        copy.rest.iter().try_for_each(|(key, item)| table.raw_set(value(key)?, value(item)?))?;
    }
    // Last, because Lua looks for `__gc` and `__mode` when a metatable is set.
    for (index, copy) in (1..).zip(&graph.tables).filter(|(_, copy)| copy.meta != Node::Nil) {
        tables.raw_get::<Table>(index as i64)?.set_metatable(value(&copy.meta)?.as_table().cloned())?;
    }
    Ok((graph.roots.iter().map(value).collect::<mlua::Result<_>>()?, [tables, objects]))
}

pub fn restore_plain(lua: &Lua, graph: &Graph<()>) -> mlua::Result<MultiValue> {
    Ok(restore(lua, graph, &mut |()| Ok(Value::Nil))?.0)
}
