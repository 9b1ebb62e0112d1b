//! A digest of values and of everything that they can reach: code, captures, globals and buffers' contents.

use std::{collections::HashMap, ffi::c_void};

use mlua::{Function, Lua, Table, Value};

use super::bytecode::analyze;
use crate::{
    data::Digest,
    lua::{
        raw,
        runtime::{builtins::Builtins, convert::describe},
    },
};

/// Built-ins through which code can see or change what no digest covers.
const OUTSIDE: [&str; 9] = ["_G", "debug", "dofile", "io", "load", "loadfile", "os", "package", "collectgarbage"];

pub struct Fingerprint {
    digest: Digest,
    digester: Digester,
    /// Every table, function and userdata that was reached, from 1, in an order that the digest fixes.
    reached: Table,
    positions: HashMap<*const c_void, usize>,
}

impl Fingerprint {
    pub fn digest(&self) -> Digest {
        self.digest
    }

    /// Whether something was reached that the digest cannot stand for.
    pub fn is_in_doubt(&self) -> bool {
        self.digester.is_in_doubt
    }

    /// Where a table, function or userdata comes among those that were reached, if it was.
    pub fn position(&self, value: &Value) -> Option<usize> {
        self.positions.get(&value.to_pointer()).copied()
    }

    pub fn reached_at(&self, position: usize) -> mlua::Result<Value> {
        self.reached.raw_get(position)
    }

    pub fn reaches_allocation(&self, id: usize) -> bool {
        self.digester.allocations.contains_key(&id)
    }
}

/// What a userdata describes itself to.
#[derive(Default)]
pub struct Digester {
    hasher: blake3::Hasher,
    is_in_doubt: bool,
    /// The allocations that were reached, each with its number in the order that they were.
    allocations: HashMap<usize, usize>,
}

impl Digester {
    /// `tag` says what kind of thing the bytes are.
    pub fn put(&mut self, tag: u8, bytes: &[u8]) {
        self.hasher.update(&[tag]).update(&(bytes.len() as u32).to_le_bytes()).update(bytes);
    }

    /// For an object whose text says all that can differ.
    pub fn put_text(&mut self, value: &Value) -> mlua::Result<()> {
        self.put(b'o', describe(value).as_bytes());
        Ok(())
    }

    /// Notes something that no digest can stand for.
    pub fn doubt(&mut self, what: &str) {
        self.put(b'?', what.as_bytes());
        self.is_in_doubt = true;
    }

    /// A number for an allocation, which is the same for all views of it and in any run that reaches it the same way.
    pub fn number_allocation(&mut self, id: usize) -> usize {
        let next = self.allocations.len();
        *self.allocations.entry(id).or_insert(next)
    }
}

/// Describes a userdata.
type DescribeObject<'a> = &'a dyn Fn(&Value, &mut Digester) -> mlua::Result<()>;

struct Walk<'a> {
    lua: &'a Lua,
    describe_object: DescribeObject<'a>,
    builtins: Builtins,
    print: Fingerprint,
}

pub fn fingerprint(lua: &Lua, roots: &[Value], describe_object: DescribeObject<'_>) -> mlua::Result<Fingerprint> {
    let (reached, (digest, digester, positions)) = (lua.create_table()?, Default::default());
    let print = Fingerprint { digest, digester, reached, positions };
    let mut walk = Walk { lua, describe_object, builtins: Builtins::of(lua)?, print };
    roots.iter().try_for_each(|root| walk.mention(root))?;
    let mut done = 0;
    while done < walk.print.positions.len() {
        done += 1;
        let value = walk.print.reached.raw_get(done)?;
        walk.describe(&value)?;
    }
    Ok(Fingerprint { digest: walk.print.digester.hasher.finalize().into(), ..walk.print })
}

impl Walk<'_> {
    fn put(&mut self, tag: u8, bytes: &[u8]) {
        self.print.digester.put(tag, bytes);
    }

    fn doubt(&mut self, what: String) {
        self.print.digester.doubt(&what);
    }

    /// Hashes a plain value, or the position of any other, which is described in its turn.
    fn mention(&mut self, value: &Value) -> mlua::Result<()> {
        match value {
            Value::Nil => self.put(b'0', &[]),
            Value::Boolean(value) => self.put(b'b', &[u8::from(*value)]),
            Value::Integer(value) => self.put(b'i', &value.to_le_bytes()),
            Value::Number(value) => self.put(b'f', &value.to_le_bytes()),
            Value::String(text) => self.put(b's', &text.as_bytes()),
            Value::Table(_) | Value::Function(_) | Value::UserData(_) => {
                let next = self.print.positions.len() + 1;
                let position = *self.print.positions.entry(value.to_pointer()).or_insert(next);
                if position == next {
                    self.print.reached.raw_push(value)?;
                }
                self.put(b'#', &position.to_le_bytes());
            }
            other => self.doubt(describe(other)),
        }
        Ok(())
    }

    fn describe(&mut self, value: &Value) -> mlua::Result<()> {
        let name = self.builtins.name_of(value)?;
        match (value, name) {
            (_, Some(name)) if OUTSIDE.contains(&name.split('.').next().unwrap_or_default()) => self.doubt(name),
            // A script can add to a library, so its table is read like any other.
            (Value::Table(table), _) => self.table(table)?,
            (_, Some(name)) => self.put(b'B', name.as_bytes()),
            (Value::Function(function), None) => self.function(function)?,
            _ => (self.describe_object)(value, &mut self.print.digester)?,
        }
        Ok(())
    }

    fn table(&mut self, table: &Table) -> mlua::Result<()> {
        // Sorted, because the order of `pairs` differs from state to state.
        let (length, mut keys) = (table.raw_len() as i64, Vec::new());
        table.for_each(|key: Value, _: Value| {
            match &key {
                Value::Integer(index) if (1..=length).contains(index) => {}
                Value::String(text) => keys.push((text.as_bytes().to_vec(), None)),
                Value::Integer(_) | Value::Number(_) | Value::Boolean(_) => {
                    keys.push((format!("{key:?}").into(), Some(key)))
                }
                other => self.doubt(format!("{} as a key", describe(other))),
            }
            Ok(())
        })?;
        keys.sort_by(|a, b| (&a.0, a.1.is_some()).cmp(&(&b.0, b.1.is_some())));
        self.put(b'T', &length.to_le_bytes());
        (1..=length).try_for_each(|index| self.mention(&table.raw_get(index)?))?;
        for (text, key) in keys {
            let key = key.map_or_else(|| self.lua.create_string(text).map(Value::String), Ok)?;
            self.mention(&key)?;
            self.mention(&table.raw_get(key)?)?;
        }
        self.put(b'M', &[]);
        self.mention(&table.metatable().map_or(Value::Nil, Value::Table))
    }

    fn function(&mut self, function: &Function) -> mlua::Result<()> {
        let Some(code) = analyze(function) else {
            self.doubt("a C function".into());
            return Ok(());
        };
        self.put(b'F', &code.digest);
        for (value, usage) in raw::upvalues(self.lua, function)?.iter().map(raw::Upvalue::value).zip(&code.upvalues) {
            // Of a table that is only read by name, such as the globals, only those names matter.
            let is_outside = |name: String| name != "_G" && OUTSIDE.contains(&name.as_str());
            let by_name = value.as_table().filter(|table| !usage.escapes && !usage.assigned && !table.has_metatable());
            match by_name {
                Some(table) if !self.builtins.name_of(table)?.is_some_and(is_outside) => {
                    self.put(b'N', &[]);
                    for name in usage.fields_read.union(&usage.fields_written) {
                        self.mention(&table.raw_get(self.lua.create_string(name)?)?)?;
                    }
                }
                _ => self.mention(value)?,
            }
        }
        Ok(())
    }
}
