//! A digest of values and of everything that they can reach: code, captures, globals and buffers' contents.

use std::{collections::HashMap, ffi::c_void};

use mlua::{Function, Lua, LuaString, Table, Value};

use super::bytecode::analyze;
use crate::{
    data::{Digest, digest},
    lua::{
        raw,
        runtime::{builtins::Builtins, convert::describe, standard},
    },
};

/// Built-ins through which code can see or change what no digest covers.
const OUTSIDE: [&str; 9] = ["_G", "debug", "dofile", "io", "load", "loadfile", "os", "package", "collectgarbage"];
/// A longer string is hashed once, however many places hold it.
const LONGEST_REHASHED: usize = 4096;

/// What a fingerprint is for, which decides how much it has to tell apart.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// The keys of `cl.keep`. Only values count, since a difference costs the user their state.
    /// Checkpoints hold these digests, so how they are made must not change.
    Keys,
    /// What a stage can reach. All that code could tell apart counts: which tables and variables are the same one,
    /// the order of `pairs` where that repeats, and the state of native kernels.
    Stage,
    /// Results that `--check` compares. As `Keys`, but that buffers go by their values whatever their size.
    Comparison,
}

pub struct Fingerprint {
    digest: Digest,
    digester: Digester,
    /// Every table, function and userdata that was reached, from 1, in an order that the digest fixes.
    reached: Table,
    positions: HashMap<*const c_void, usize>,
    /// For a stage: every table, function, userdata and variable that was met, numbered in that order.
    identities: HashMap<*const c_void, usize>,
    /// Tables that were only read by name. Holding them keeps their addresses from being used again.
    looked_into: Table,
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

    /// Whether `later`, of the same roots, shows that nothing has been changed, nor replaced by something equal.
    pub fn is_unchanged_in(&self, later: &Self) -> bool {
        self.digest == later.digest && self.identities == later.identities
    }

    pub fn reaches_allocation(&self, id: usize) -> bool {
        self.digester.allocations.contains_key(&id)
    }
}

/// What a userdata describes itself to.
pub struct Digester {
    purpose: Purpose,
    hasher: blake3::Hasher,
    is_in_doubt: bool,
    /// The allocations that were reached, each with its number in the order that they were.
    allocations: HashMap<usize, usize>,
}

impl Digester {
    pub fn purpose(&self) -> Purpose {
        self.purpose
    }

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
    long_texts: HashMap<*const c_void, Digest>,
    has_met_standard_library: bool,
    print: Fingerprint,
}

pub fn fingerprint(
    lua: &Lua,
    purpose: Purpose,
    roots: &[Value],
    describe_object: DescribeObject<'_>,
) -> mlua::Result<Fingerprint> {
    let (hasher, allocations, digest, positions, identities, long_texts) = Default::default();
    let digester = Digester { purpose, hasher, is_in_doubt: false, allocations };
    let (reached, looked_into, builtins) = (lua.create_table()?, lua.create_table()?, Builtins::of(lua)?);
    let print = Fingerprint { digest, digester, reached, positions, identities, looked_into };
    let mut walk = Walk { lua, describe_object, builtins, long_texts, has_met_standard_library: false, print };
    roots.iter().try_for_each(|root| walk.mention(root))?;
    let mut done = 0;
    while done < walk.print.positions.len() {
        done += 1;
        let value = walk.print.reached.raw_get(done)?;
        walk.describe(&value)?;
    }
    Ok(Fingerprint { digest: walk.print.digester.hasher.finalize().into(), ..walk.print })
}

/// The metatables that all values of one type share. Code can use these without naming them, as in `("%d"):format(1)`.
pub fn type_metatables(lua: &Lua, any_function: &Function) -> mlua::Result<Vec<Value>> {
    let (text, function) = (Value::String(lua.create_string("")?), Value::Function(any_function.clone()));
    let samples =
        [Value::Nil, Value::Boolean(false), Value::Integer(0), text, function, Value::Thread(lua.current_thread())];
    samples.iter().map(|sample| raw::metatable_of(lua, sample)).collect()
}

fn is_outside(name: &str) -> bool {
    OUTSIDE.contains(&name.split('.').next().unwrap_or_default())
}

impl Walk<'_> {
    fn put(&mut self, tag: u8, bytes: &[u8]) {
        self.print.digester.put(tag, bytes);
    }

    fn doubt(&mut self, what: &str) {
        self.print.digester.doubt(what);
    }

    fn is_for_stage(&self) -> bool {
        self.print.digester.purpose == Purpose::Stage
    }

    /// For a stage, hashes which of the things met so far this one is.
    fn identify(&mut self, address: *const c_void) {
        if self.is_for_stage() {
            let next = self.print.identities.len();
            let number = *self.print.identities.entry(address).or_insert(next);
            self.put(b'=', &number.to_le_bytes());
        }
    }

    /// A finalizer that a stage sets up runs after the stage is over, where no check sees what it does.
    fn doubt_finalizer(&mut self) {
        if self.is_for_stage() {
            self.doubt("__gc");
        }
    }

    /// Hashes a plain value, or the position of any other, which is described in its turn.
    fn mention(&mut self, value: &Value) -> mlua::Result<()> {
        match value {
            Value::Nil => self.put(b'0', &[]),
            Value::Boolean(value) => self.put(b'b', &[u8::from(*value)]),
            Value::Integer(value) => self.put(b'i', &value.to_le_bytes()),
            Value::Number(value) => self.put(b'f', &value.to_le_bytes()),
            Value::String(text) => self.text(text),
            Value::Table(_) | Value::Function(_) | Value::UserData(_) => {
                let next = self.print.positions.len() + 1;
                let position = *self.print.positions.entry(value.to_pointer()).or_insert(next);
                if position == next {
                    self.print.reached.raw_push(value)?;
                    self.identify(value.to_pointer());
                }
                self.put(b'#', &position.to_le_bytes());
            }
            other => self.doubt(&describe(other)),
        }
        Ok(())
    }

    fn text(&mut self, text: &LuaString) {
        let bytes = text.as_bytes();
        if bytes.len() > LONGEST_REHASHED {
            let hash = *self.long_texts.entry(text.to_pointer()).or_insert_with(|| digest(&[&bytes]));
            return self.put(b'S', &hash);
        }
        self.put(b's', &bytes);
        if *bytes == *b"__gc" {
            self.doubt_finalizer();
        }
    }

    fn describe(&mut self, value: &Value) -> mlua::Result<()> {
        match (value, self.builtins.name_of(value)?) {
            (_, Some(name)) if is_outside(&name) => self.doubt(&name),
            // A script can add to a library, so its table is read like any other.
            (Value::Table(table), _) => self.table(table)?,
            (_, Some(name)) => self.builtin(&name)?,
            (Value::Function(function), None) => self.function(function)?,
            _ => (self.describe_object)(value, &mut self.print.digester)?,
        }
        Ok(())
    }

    fn builtin(&mut self, name: &str) -> mlua::Result<()> {
        self.put(b'B', name.as_bytes());
        // The standard library is not looked into, and calls whatever the script has put in the place of a built-in.
        if self.is_for_stage()
            && standard::is_its_function(name)
            && !std::mem::replace(&mut self.has_met_standard_library, true)
        {
            for (name, replacement) in self.builtins.replacements()? {
                if !is_outside(&name) && name != "print" {
                    self.put(b'R', name.as_bytes());
                    self.mention(&replacement)?;
                }
            }
        }
        Ok(())
    }

    fn table(&mut self, table: &Table) -> mlua::Result<()> {
        let length = table.raw_len() as i64;
        // The keys apart from the list, each with the text that it is sorted by. A string needs nothing more.
        let mut keys: Vec<(Vec<u8>, Option<Value>)> = Vec::new();
        let (mut listed, mut order) = (Vec::new(), blake3::Hasher::new());
        table.for_each(|key: Value, _: Value| {
            match &key {
                Value::Integer(index) if (1..=length).contains(index) => {
                    // A list in its usual order adds nothing here.
                    if *index != (listed.len() + keys.len() + 1) as i64 {
                        order.update(&[listed.len() as i64, *index].map(i64::to_le_bytes).concat());
                    }
                    listed.push(*index);
                }
                Value::String(text) => keys.push((text.as_bytes().to_vec(), None)),
                Value::Integer(_) | Value::Number(_) | Value::Boolean(_) => {
                    order.update(&keys.push_mut((format!("{key:?}").into(), Some(key))).0);
                }
                other => self.doubt(&format!("{} as a key", describe(other))),
            }
            Ok(())
        })?;
        self.put(b'T', &length.to_le_bytes());
        // With a string among the keys, the order of `pairs` differs from state to state. Without, it repeats.
        if self.is_for_stage() && keys.iter().all(|(_, key)| key.is_some()) {
            self.put(b'O', order.finalize().as_bytes());
        }
        self.list(table, length, listed)?;
        keys.sort_by(|a, b| (&a.0, a.1.is_some()).cmp(&(&b.0, b.1.is_some())));
        for (text, key) in keys {
            let key = key.map_or_else(|| self.lua.create_string(text).map(Value::String), Ok)?;
            self.mention(&key)?;
            self.mention(&table.raw_get(key)?)?;
        }
        self.put(b'M', &[]);
        self.mention(&table.metatable().map_or(Value::Nil, Value::Table))
    }

    /// The items from 1 to `length`, of which those in `listed` exist.
    fn list(&mut self, table: &Table, length: i64, mut listed: Vec<i64>) -> mlua::Result<()> {
        // A table of forty items can have a length of 2^40.
        if length <= 2 * listed.len() as i64 + 64 {
            return (1..=length).try_for_each(|index| self.mention(&table.raw_get(index)?));
        }
        listed.sort_unstable();
        for index in listed {
            self.put(b'@', &index.to_le_bytes());
            self.mention(&table.raw_get(index)?)?;
        }
        Ok(())
    }

    fn function(&mut self, function: &Function) -> mlua::Result<()> {
        let Some(code) = analyze(function) else {
            self.doubt("a C function");
            return Ok(());
        };
        self.put(b'F', &code.digest);
        if code.names_finalizer {
            self.doubt_finalizer();
        }
        for (upvalue, usage) in raw::upvalues(self.lua, function)?.iter().zip(&code.upvalues) {
            self.identify(upvalue.variable());
            match upvalue.value() {
                // Of a table that is only used by name, such as the globals, only those names matter.
                Value::Table(table) if !usage.escapes && !usage.assigned && self.can_go_by_name(table)? => {
                    self.put(b'N', &[]);
                    self.identify(table.to_pointer());
                    self.print.looked_into.raw_push(table)?;
                    for name in usage.fields_read.union(&usage.fields_written) {
                        self.mention(&table.raw_get(self.lua.create_string(name)?)?)?;
                    }
                }
                value => self.mention(value)?,
            }
        }
        Ok(())
    }

    fn can_go_by_name(&self, table: &Table) -> mlua::Result<bool> {
        let is_outside = self.builtins.name_of(table)?.is_some_and(|name| name != "_G" && is_outside(&name));
        Ok(!is_outside && self.builtins.is_indexed_plainly(table)?)
    }
}
