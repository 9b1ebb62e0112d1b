//! Lua values lifted out of their state, with sharing and cycles kept, so that another state can have them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Value, copied};
use crate::error::{Error, Result};

/// How deep plain data may nest when it becomes a tree.
const DEEPEST: usize = 48;
/// How many values a tree may gain from tables that occur in it more than once.
const MOST_REPEATED: usize = 1 << 24;

/// A list of values. Whatever is not plain data is an `X`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Graph<X> {
    pub roots: Vec<Node>,
    pub tables: Vec<Table>,
    pub objects: Vec<X>,
    /// Each long string once, however many places hold it.
    #[serde(default)]
    pub long_texts: Vec<Vec<u8>>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Node {
    #[default]
    Nil,
    Bool(bool),
    Int(i64),
    Float(#[serde(with = "super::value::any_float")] f64),
    Text(Vec<u8>),
    LongText(usize),
    Table(usize),
    Object(usize),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Table {
    /// The entries from 1 up to the first nil.
    pub list: Vec<Node>,
    pub rest: Vec<(Node, Node)>,
    pub meta: Node,
}

impl<X> Default for Graph<X> {
    fn default() -> Self {
        Self { roots: Vec::new(), tables: Vec::new(), objects: Vec::new(), long_texts: Vec::new() }
    }
}

impl<X> Graph<X> {
    /// The same values with other objects.
    pub fn with_objects<Y>(&self, convert: impl FnMut(&X) -> Result<Y>) -> Result<Graph<Y>> {
        let objects = self.objects.iter().map(convert).collect::<Result<_>>()?;
        Ok(Graph {
            roots: self.roots.clone(),
            tables: self.tables.clone(),
            objects,
            long_texts: self.long_texts.clone(),
        })
    }

    /// One value as a tree, which cycles and objects cannot be part of.
    pub fn tree(&self, node: &Node) -> Result<Value> {
        let mut sizes = vec![None; self.tables.len()];
        let entries = self.tables.iter().map(|table| table.list.len() + 2 * table.rest.len());
        let once: usize = entries.chain(self.long_texts.iter().map(|text| size_in_values(text))).sum();
        if self.size_as_tree(node, 0, &mut sizes) > once + MOST_REPEATED {
            let message = format!("written out in full, the tables that it repeats hold over {MOST_REPEATED} values");
            let error = Error::invalid(message);
            let note = format!("a long string counts as one value for every {} bytes", size_of::<Value>());
            return Err(if self.long_texts.is_empty() { error } else { error.with_note(note) });
        }
        self.subtree(node, &mut Vec::new())
    }

    /// Forty tables that each hold the next twice are a trillion values. Cycles and depth are left to `subtree`.
    fn size_as_tree(&self, node: &Node, depth: usize, sizes: &mut [Option<usize>]) -> usize {
        let index = match *node {
            Node::Table(index) => index,
            Node::LongText(index) => return size_in_values(&self.long_texts[index]),
            _ => return 1,
        };
        if sizes[index].is_none() && depth < DEEPEST {
            sizes[index] = Some(1);
            let table = &self.tables[index];
            let nodes = table.list.iter().chain(table.rest.iter().flat_map(|(key, value)| [key, value]));
            let size = nodes.fold(1usize, |size, node| size.saturating_add(self.size_as_tree(node, depth + 1, sizes)));
            sizes[index] = Some(size);
        }
        sizes[index].unwrap_or(1)
    }

    fn subtree(&self, node: &Node, above: &mut Vec<usize>) -> Result<Value> {
        Ok(match node {
            Node::Nil => Value::Nil,
            Node::Bool(value) => Value::Bool(*value),
            Node::Int(value) => Value::Int(*value),
            Node::Float(value) => Value::Float(*value),
            Node::Text(bytes) => text_value(bytes)?,
            Node::LongText(index) => text_value(&self.long_texts[*index])?,
            Node::Object(_) => return Err(Error::invalid("a table here may hold only plain data")),
            Node::Table(index) if above.contains(index) => return Err(Error::invalid("the table contains itself")),
            Node::Table(_) if above.len() >= DEEPEST => {
                return Err(Error::invalid(format!("tables are nested more than {DEEPEST} deep")));
            }
            Node::Table(index) => {
                above.push(*index);
                let table = &self.tables[*index];
                let list = table.list.iter().map(|item| self.subtree(item, above)).collect::<Result<Vec<_>>>()?;
                let value = if table.rest.is_empty() {
                    Value::List(list)
                } else {
                    let mut map: BTreeMap<_, _> = (1..).map(|i: usize| i.to_string()).zip(list).collect();
                    for (key, value) in &table.rest {
                        let key = self.subtree(key, above)?.to_string();
                        if map.insert(key.clone(), self.subtree(value, above)?).is_some() {
                            return Err(Error::invalid(format!("two keys of a table both read as \"{key}\"")));
                        }
                    }
                    Value::Map(map)
                };
                above.pop();
                value
            }
        })
    }

    /// A graph of one value.
    pub fn of(value: &Value) -> Self {
        let mut graph = Self::default();
        let root = graph.add(value);
        graph.roots.push(root);
        graph
    }

    fn add(&mut self, value: &Value) -> Node {
        let mut table = Table::default();
        match value {
            Value::Nil => return Node::Nil,
            Value::Bool(value) => return Node::Bool(*value),
            Value::Int(value) => return Node::Int(*value),
            Value::Float(value) => return Node::Float(*value),
            Value::Text(text) => return Node::Text(text.clone().into_bytes()),
            Value::List(items) => table.list = items.iter().map(|item| self.add(item)).collect(),
            Value::Map(entries) => {
                table.rest = entries.iter().map(|(key, v)| (Node::Text(key.clone().into()), self.add(v))).collect();
            }
        }
        self.tables.push(table);
        Node::Table(self.tables.len() - 1)
    }
}

/// How many values would take as much memory as a string.
fn size_in_values(text: &[u8]) -> usize {
    1 + text.len() / size_of::<Value>()
}

fn text_value(bytes: &[u8]) -> Result<Value> {
    let text = String::from_utf8(copied(bytes)?);
    text.map(Value::Text).map_err(|_| Error::invalid("a string here must be UTF-8; put raw bytes in a buffer"))
}
