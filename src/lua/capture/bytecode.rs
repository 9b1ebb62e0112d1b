//! What a Lua 5.4 function does with its upvalues, read from its bytecode. Globals are fields of the upvalue `_ENV`.

use std::collections::BTreeSet;

use mlua::Function;

use crate::data::Digest;

const HEADER: usize = 31;
const GET_UPVALUE: u32 = 9;
const SET_UPVALUE: u32 = 10;
const GET_FIELD: u32 = 11;
const SET_FIELD: u32 = 15;

/// How a function, and the functions inside it, use one upvalue.
#[derive(Default)]
pub(super) struct Usage {
    /// Used in some other way than by a constant field name.
    pub escapes: bool,
    pub assigned: bool,
    pub fields_read: BTreeSet<Vec<u8>>,
    pub fields_written: BTreeSet<Vec<u8>>,
}

pub(super) struct Code {
    /// Of the instructions and constants, without names or lines: moving a function does not change it.
    pub digest: Digest,
    pub upvalues: Vec<Usage>,
    /// Whether the string `__gc` is among its constants.
    pub names_finalizer: bool,
}

/// `None` for a C function.
pub(super) fn analyze(function: &Function) -> Option<Code> {
    let dump = function.dump(true);
    let (&count, rest) = dump.strip_prefix(b"\x1bLua\x54").and(dump.get(HEADER..))?.split_first()?;
    let upvalues = (0..count).map(|_| Usage::default()).collect();
    let mut reader = Reader { rest, hasher: blake3::Hasher::new(), upvalues, names_finalizer: false };
    reader.function(None)?;
    let Reader { rest, hasher, upvalues, names_finalizer } = reader;
    rest.is_empty().then(|| Code { digest: hasher.finalize().into(), upvalues, names_finalizer })
}

struct Reader<'a> {
    rest: &'a [u8],
    hasher: blake3::Hasher,
    upvalues: Vec<Usage>,
    names_finalizer: bool,
}

impl<'a> Reader<'a> {
    fn bytes(&mut self, count: usize) -> Option<&'a [u8]> {
        self.rest.split_off(..count)
    }

    /// Seven bits a byte, high ones first; the last byte has its top bit set.
    fn size(&mut self) -> Option<usize> {
        let length = self.rest.iter().position(|byte| byte & 0x80 != 0)? + 1;
        Some(self.bytes(length)?.iter().fold(0, |size, byte| size << 7 | usize::from(byte & 0x7f)))
    }

    fn string(&mut self) -> Option<&'a [u8]> {
        let size = self.size()?;
        self.bytes(size.saturating_sub(1))
    }

    /// `outer` says which upvalue of the whole function each of the enclosing one's is.
    fn function(&mut self, outer: Option<&[Option<usize>]>) -> Option<()> {
        let _source_and_lines = (self.string()?, self.size()?, self.size()?);
        let start = self.rest;
        self.bytes(3)?;
        let count = self.size()?;
        let code = self.bytes(count * 4)?;
        let mut constants = Vec::new();
        for _ in 0..self.size()? {
            constants.push(match self.bytes(1)?[0] & 0x0f {
                3 => self.bytes(8)?,
                4 => self.string()?,
                _ => &[],
            });
        }
        self.names_finalizer |= constants.contains(&&b"__gc"[..]);
        let count = self.size()?;
        let origin = |(index, &[in_stack, slot, _]): (usize, &[u8; 3])| match outer {
            None => Some(index),
            Some(outer) => outer.get(usize::from(slot)).copied().flatten().filter(|_| in_stack == 0),
        };
        let origins: Vec<_> = self.bytes(count * 3)?.as_chunks().0.iter().enumerate().map(origin).collect();
        let inner = self.size()?;
        self.hasher.update(&start[..start.len() - self.rest.len()]);

        for word in code.as_chunks().0.iter().copied().map(u32::from_ne_bytes) {
            let (operation, [a, b, c]) = (word & 0x7f, [7, 16, 24].map(|shift| (word >> shift & 0xff) as usize));
            let upvalue = match operation {
                GET_UPVALUE | SET_UPVALUE | GET_FIELD => b,
                SET_FIELD => a,
                _ => continue,
            };
            let Some(usage) = origins.get(upvalue)?.and_then(|index| self.upvalues.get_mut(index)) else { continue };
            match operation {
                GET_UPVALUE => usage.escapes = true,
                SET_UPVALUE => usage.assigned = true,
                GET_FIELD => usage.fields_read.extend([constants.get(c)?.to_vec()]),
                _ => usage.fields_written.extend([constants.get(b)?.to_vec()]),
            }
        }
        for _ in 0..inner {
            self.function(Some(&origins))?;
        }
        // The four lists of debug information, all empty in a stripped dump.
        (0..4).try_for_each(|_| self.size().filter(|&count| count == 0).map(drop))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn code(source: &str) -> Code {
        let lua = mlua::Lua::new();
        analyze(&lua.load(source).eval().unwrap()).unwrap()
    }

    #[test]
    fn uses_are_found_through_nested_functions() {
        let found = code(
            "local a, b, c return function() local own = a.x; return function() b = own; own = f(c); g = 1.5 end end",
        );
        let [a, b, env, c] = &found.upvalues[..] else { panic!("{} upvalues", found.upvalues.len()) };
        assert!(a.fields_read.contains(&b"x"[..]) && !a.escapes && !a.assigned);
        assert!(b.assigned && c.escapes && !c.assigned);
        assert!(env.fields_read.contains(&b"f"[..]) && env.fields_written.contains(&b"g"[..]));
    }

    #[test]
    fn the_digest_follows_the_code_and_not_its_place() {
        let digest = code("return function(x) return function() return x + 1 end end").digest;
        assert_eq!(digest, code("\n\nreturn function(y) -- moved\n return function()\n return y + 1 end end").digest);
        assert_ne!(digest, code("return function(x) return function() return x + 2 end end").digest);
    }
}
