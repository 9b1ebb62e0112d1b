//! The typedefs and structs of a program, by name only: sizes, offsets and scalar types come from the device.

use std::{collections::HashMap, rc::Rc};

use super::lexer::{Token, tokenize};
use crate::data::Digest;

const QUALIFIERS: [&str; 22] = [
    "const",
    "volatile",
    "restrict",
    "static",
    "extern",
    "inline",
    "kernel",
    "global",
    "local",
    "constant",
    "private",
    "generic",
    "read_only",
    "write_only",
    "read_write",
    "extension__",
    "inline__",
    "restrict__",
    "const__",
    "volatile__",
    "register",
    "typedef",
];
const ARITHMETIC: [&str; 8] = ["signed", "unsigned", "char", "short", "int", "long", "float", "double"];
const CALL_LIKE: [&str; 5] = ["__attribute__", "__attribute", "_Alignas", "_Pragma", "__declspec"];
const DEEPEST: usize = 64;

#[derive(Clone, Debug)]
pub enum Declared {
    /// A scalar, vector or enum, or a type of the driver's such as `sampler_t`.
    Leaf(String),
    Pointer(Rc<Declared>),
    Array(Rc<Declared>),
    Record {
        name: String,
        members: Rc<[(String, Declared)]>,
    },
    /// A struct or union that may be defined elsewhere, as "struct Name", and the typedef that names it.
    Tag {
        tag: String,
        name: String,
    },
}

#[derive(Default)]
pub struct Declarations {
    /// Typedefs by name, and records by "struct Name".
    names: HashMap<String, Declared>,
    /// Covers everything outside function bodies, so editing a kernel's body needs no new probe.
    pub digest: Digest,
}

impl Declarations {
    pub fn parse(tokens: &[Token], pragmas: &str) -> Self {
        let mut this = Self::default();
        let mut hasher = blake3::Hasher::new();
        let mut parser = Parser { rest: tokens, names: &mut this.names, depth: 0 };
        while !parser.rest.is_empty() {
            let before = parser.rest;
            let body = parser.declaration(&mut Vec::new());
            for token in &before[..before.len() - parser.rest.len() - body] {
                hasher.update(token.text.as_bytes()).update(b" ");
            }
        }
        this.digest = hasher.update(pragmas.as_bytes()).finalize().into();
        this
    }

    /// A type by its spelling. A struct may be named without its keyword; the spelling for C is given back.
    pub fn find(&self, spelling: &str) -> Option<(String, Declared)> {
        let words: Vec<_> = tokenize(spelling).iter().map(|token| token.text.to_string()).collect();
        let plain = words.join(" ");
        ["", "struct ", "union ", "enum "].iter().find_map(|keyword| {
            let name = format!("{keyword}{plain}");
            self.names.get(&name).map(|declared| (name, declared.clone()))
        })
    }

    /// Follows a tag to its definition, if it has one.
    pub fn complete(&self, declared: &Declared) -> Option<Declared> {
        match declared {
            Declared::Tag { tag, name } => Some(named(self.names.get(tag)?.clone(), name)),
            other => Some(other.clone()),
        }
    }

    pub fn names(&self) -> Vec<&str> {
        let mut names: Vec<_> = self.names.keys().filter_map(|name| name.rsplit(' ').next()).collect();
        names.sort_unstable();
        names.dedup();
        names
    }
}

fn named(declared: Declared, name: &str) -> Declared {
    match declared {
        Declared::Record { members, .. } => Declared::Record { name: name.into(), members },
        Declared::Tag { tag, .. } => Declared::Tag { tag, name: name.into() },
        other => other,
    }
}

/// Takes any token stream, always makes progress, and is right for code that compiles.
struct Parser<'a> {
    rest: &'a [Token],
    names: &'a mut HashMap<String, Declared>,
    depth: usize,
}

impl Parser<'_> {
    fn peek(&self) -> &str {
        self.rest.first().map_or("", |token| &token.text)
    }

    fn eat(&mut self, text: &str) -> bool {
        self.peek() == text && self.rest.split_off_first().is_some()
    }

    fn name(&mut self) -> Option<String> {
        self.rest.first().filter(|token| token.is_name())?;
        self.rest.split_off_first().map(|token| token.text.to_string())
    }

    /// Skips one token, or a whole bracketed group.
    fn skip(&mut self) {
        let mut depth = 0;
        while let Some(token) = self.rest.split_off_first() {
            depth +=
                i32::from(matches!(&*token.text, "(" | "[" | "{")) - i32::from(matches!(&*token.text, ")" | "]" | "}"));
            if depth <= 0 {
                return;
            }
        }
    }

    /// Skips qualifiers and attributes, and says whether `typedef` was among them.
    fn qualifiers(&mut self) -> bool {
        let mut typedef = false;
        loop {
            typedef |= self.peek() == "typedef";
            if CALL_LIKE.contains(&self.peek()) {
                self.skip();
            } else if !QUALIFIERS.contains(&self.peek().strip_prefix("__").unwrap_or(self.peek())) {
                return typedef;
            }
            self.skip();
        }
    }

    /// Reads one declaration, adding what it declares to `members`. Gives the length of the function body that ended it.
    fn declaration(&mut self, members: &mut Vec<(String, Declared)>) -> usize {
        let mut typedef = self.qualifiers();
        let base = self.base_type();
        typedef |= self.qualifiers();
        if let (Declared::Record { name, members: inner }, ";") = (&base, self.peek())
            && name.ends_with("(anonymous)")
        {
            members.extend(inner.iter().cloned());
        }
        loop {
            if let Some((name, declared)) = self.declarator(base.clone()) {
                match typedef {
                    true => drop(self.names.insert(name.clone(), named(declared, &name))),
                    false => members.push((name, declared)),
                }
            }
            let mut initializer = false;
            while !matches!(self.peek(), "," | ";" | "") {
                let (before, is_body) = (self.rest.len(), self.peek() == "{" && !initializer);
                if self.peek() == "}" && self.depth > 0 {
                    return 0;
                }
                initializer |= self.peek() == "=";
                self.skip();
                if is_body {
                    return before - self.rest.len();
                }
            }
            if !self.eat(",") {
                self.eat(";");
                return 0;
            }
        }
    }

    fn base_type(&mut self) -> Declared {
        if ARITHMETIC.contains(&self.peek()) {
            while ARITHMETIC.contains(&self.peek()) {
                self.skip();
                self.qualifiers();
            }
            return Declared::Leaf("int".into());
        }
        let word = self.name().unwrap_or_default();
        if word.contains("typeof") && self.peek() == "(" {
            self.skip();
        }
        if !matches!(word.as_str(), "struct" | "union" | "enum") {
            return self.names.get(&word).cloned().unwrap_or(Declared::Leaf(word));
        }
        self.qualifiers();
        let name = self.name();
        let tag = format!("{word} {}", name.as_deref().unwrap_or("(anonymous)"));
        let declared = if word == "enum" || self.depth >= DEEPEST {
            if self.peek() == "{" {
                self.skip();
            }
            Declared::Leaf(tag.clone())
        } else if self.eat("{") {
            let mut members = Vec::new();
            self.depth += 1;
            while !self.rest.is_empty() && !self.eat("}") {
                self.declaration(&mut members);
            }
            self.depth -= 1;
            Declared::Record { name: name.clone().unwrap_or_else(|| tag.clone()), members: members.into() }
        } else {
            return Declared::Tag { tag, name: name.unwrap_or_default() };
        };
        if name.is_some() {
            self.names.insert(tag, declared.clone());
        }
        declared
    }

    fn declarator(&mut self, mut declared: Declared) -> Option<(String, Declared)> {
        let (mut open, mut layers) = (0, 0);
        self.qualifiers();
        while matches!(self.peek(), "*" | "(") && layers < DEEPEST {
            if self.peek() == "*" {
                declared = Declared::Pointer(Rc::new(declared));
            } else {
                open += 1;
            }
            layers += 1;
            self.rest.split_off_first();
            self.qualifiers();
        }
        let name = self.name()?;
        let pointer_to_array = open > 0 && matches!(declared, Declared::Pointer(_));
        while open > 0 && self.eat(")") {
            open -= 1;
        }
        while self.peek() == "[" && layers < DEEPEST && !pointer_to_array {
            declared = Declared::Array(Rc::new(declared));
            layers += 1;
            self.skip();
        }
        Some((name, declared))
    }
}
