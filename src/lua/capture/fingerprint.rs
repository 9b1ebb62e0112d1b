//! A digest of values and of everything that they can reach: code, captures, globals and buffers' contents.

use std::{collections::HashMap, ffi::c_void, rc::Rc};

use mlua::{Function, Lua, Table, Value};

use crate::lua::{
    base::{builtins, upvalues},
    bytecode::analyze,
    class,
    convert::describe,
    env::Env,
    kernel::Token,
    native::Step,
};
use crate::{
    compute::{BufferArgument, Device, Kernel, Memory, Program, Queue, Sampler},
    data::{Digest, Type},
};

/// Built-ins through which code can see or change what no digest covers.
const OUTSIDE: [&str; 9] = ["_G", "debug", "dofile", "io", "load", "loadfile", "os", "package", "collectgarbage"];

pub struct Fingerprint {
    pub digest: Digest,
    /// Something that was reached and that the digest cannot stand for.
    pub doubt: Option<String>,
    /// Every table, function and userdata that was reached, from 1, in an order that the digest fixes.
    pub reached: Table,
    pub positions: HashMap<*const c_void, usize>,
    /// The allocations that were reached.
    pub allocations: Vec<usize>,
}

struct Walk<'a> {
    lua: &'a Lua,
    env: &'a Env,
    builtins: Table,
    hasher: blake3::Hasher,
    print: Fingerprint,
}

pub fn fingerprint(lua: &Lua, env: &Env, roots: &[Value]) -> mlua::Result<Fingerprint> {
    let (reached, positions) = (lua.create_table()?, HashMap::new());
    let print = Fingerprint { digest: Digest::default(), doubt: None, reached, positions, allocations: Vec::new() };
    let mut walk = Walk { lua, env, builtins: builtins(lua)?, hasher: blake3::Hasher::new(), print };
    roots.iter().try_for_each(|root| walk.mention(root))?;
    let mut done = 0;
    while done < walk.print.positions.len() {
        done += 1;
        let value = walk.print.reached.raw_get(done)?;
        walk.describe(&value)?;
    }
    Ok(Fingerprint { digest: walk.hasher.finalize().into(), ..walk.print })
}

impl Walk<'_> {
    fn put(&mut self, tag: u8, bytes: &[u8]) {
        self.hasher.update(&[tag]).update(&(bytes.len() as u32).to_le_bytes()).update(bytes);
    }

    fn doubt(&mut self, what: String) {
        self.put(b'?', what.as_bytes());
        self.print.doubt.get_or_insert(what);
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
        let name: Option<String> = self.builtins.raw_get(value)?;
        match (value, name) {
            (_, Some(name)) if OUTSIDE.contains(&name.split('.').next().unwrap_or_default()) => self.doubt(name),
            // A script can add to a library, so its table is read like any other.
            (Value::Table(table), _) => self.table(table)?,
            (_, Some(name)) => self.put(b'B', name.as_bytes()),
            (Value::Function(function), None) => self.function(function)?,
            _ => self.object(value)?,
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
        for ((_, value), usage) in upvalues(self.lua, function)?.iter().zip(&code.upvalues) {
            // Of a table that is only read by name, such as the globals, only those names matter.
            let is_outside = |name: String| name != "_G" && OUTSIDE.contains(&name.as_str());
            let by_name = value.as_table().filter(|table| !usage.escapes && !usage.assigned && !table.has_metatable());
            match by_name {
                Some(table) if !self.builtins.raw_get::<Option<String>>(table)?.is_some_and(is_outside) => {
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

    fn memory(&mut self, memory: &Memory) -> mlua::Result<()> {
        let allocation = memory.allocation_id();
        let known = self.print.allocations.iter().position(|&known| known == allocation);
        let index = known.unwrap_or(self.print.allocations.len());
        self.print.allocations.extend(known.is_none().then_some(allocation));
        let (ty, read_only) = (memory.ty(), memory.is_read_only());
        self.put(
            b'm',
            format!("{memory} {ty:#} {read_only} {} {index} {}", memory.offset(), memory.device().index()).as_bytes(),
        );
        self.put(b'c', &self.env.work().identity(memory)?);
        Ok(())
    }

    fn object(&mut self, value: &Value) -> mlua::Result<()> {
        if let Some(Ok(memory)) = class::unwrap::<Rc<Memory>>(value) {
            self.memory(&memory)?;
        } else if let Some(Ok(lent)) = class::unwrap::<BufferArgument>(value) {
            self.put(b'C', &[]);
            self.memory(lent.memory())?;
        } else if let Some(Ok(program)) = class::unwrap::<Rc<Program>>(value) {
            self.put(b'p', program.key());
        } else if let Some(Ok(kernel)) = class::unwrap::<Rc<Kernel>>(value) {
            self.put(b'k', &[kernel.program_key(), kernel.name().as_bytes()].concat());
        } else if let Some(Ok(ty)) = class::unwrap::<Type>(value) {
            self.put(b't', format!("{ty:#}").as_bytes());
        } else if let Some(Ok(Step { digest: Some(digest), .. })) = class::unwrap::<Step>(value) {
            self.put(b'n', &digest);
        } else if matches!(class::unwrap::<Rc<Device>>(value), Some(Ok(_)))
            || matches!(class::unwrap::<Rc<Queue>>(value), Some(Ok(_)))
            || matches!(class::unwrap::<Rc<Sampler>>(value), Some(Ok(_)))
            || matches!(class::unwrap::<Token>(value), Some(Ok(_)))
        {
            // Their text says all that can differ.
            self.put(b'o', describe(value).as_bytes());
        } else {
            self.doubt(describe(value));
        }
        Ok(())
    }
}
