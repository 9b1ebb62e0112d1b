//! C source as logical lines and tokens.

use std::{ops::Range, rc::Rc};

/// A line after splicing, with comments blanked.
pub struct Line {
    /// The physical lines that it spans, from 0.
    pub physical: Range<usize>,
    pub text: String,
}

impl Line {
    /// A directive's name and the rest of its line.
    pub fn directive(&self) -> Option<(&str, &str)> {
        let rest = self.text.trim_start().strip_prefix('#')?.trim_start();
        let (name, rest) = rest.split_at(rest.find(|c| !is_word(c)).unwrap_or(rest.len()));
        Some((name, rest.trim()))
    }
}

pub fn logical_lines(physical: &[&str]) -> Vec<Line> {
    #[derive(PartialEq)]
    enum In {
        Code,
        Quote(char),
        Block,
        Comment,
    }
    let (mut lines, mut text, mut start, mut state) = (Vec::new(), String::new(), 0, In::Code);
    for (number, line) in physical.iter().enumerate() {
        let spliced = line.trim_end().strip_suffix('\\');
        let mut chars = spliced.unwrap_or(line).chars().peekable();
        while let Some(c) = chars.next() {
            match (&state, c) {
                (In::Code, '/') if chars.next_if_eq(&'*').is_some() => state = In::Block,
                (In::Code, '/') if chars.next_if_eq(&'/').is_some() => state = In::Comment,
                (In::Block, '*') if chars.next_if_eq(&'/').is_some() => {
                    text.push(' ');
                    state = In::Code;
                }
                (In::Block | In::Comment, _) => {}
                (In::Quote(_), '\\') => text.extend([c].into_iter().chain(chars.next())),
                (In::Code | In::Quote(_), _) => {
                    text.push(c);
                    match state {
                        In::Code if c == '"' || c == '\'' => state = In::Quote(c),
                        In::Quote(quote) if c == quote => state = In::Code,
                        _ => {}
                    }
                }
            }
        }
        if (spliced.is_none() && state != In::Block) || number + 1 == physical.len() {
            lines.push(Line { physical: start..number + 1, text: std::mem::take(&mut text) });
            (start, state) = (number + 1, In::Code);
        }
    }
    lines
}

#[derive(Clone, Debug)]
pub struct Token {
    pub text: Rc<str>,
    pub after_space: bool,
    /// The macros whose expansion made this token, which may not expand it again.
    pub hidden: Rc<[Rc<str>]>,
}

impl Token {
    pub fn new(text: &str) -> Self {
        Self { text: text.into(), after_space: false, hidden: Rc::default() }
    }

    pub fn is(&self, text: &str) -> bool {
        *self.text == *text
    }

    pub fn is_name(&self) -> bool {
        self.text.starts_with(|c: char| is_word(c) && !c.is_ascii_digit())
    }
}

pub fn is_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_' || c == '$'
}

pub fn tokenize(text: &str) -> Vec<Token> {
    const PAIRS: [&str; 10] = ["...", "##", "&&", "||", "==", "!=", "<=", ">=", "<<", ">>"];
    let (mut tokens, mut rest) = (Vec::new(), text);
    loop {
        let start = rest.trim_start();
        let Some(first) = start.chars().next() else { return tokens };
        let length = if is_word(first) {
            start.find(|c| !(is_word(c) || (c == '.' && first.is_ascii_digit()))).unwrap_or(start.len())
        } else if first == '"' || first == '\'' {
            let mut escaped = false;
            let mut closes = |c: char| {
                let literal = escaped;
                escaped = !literal && c == '\\';
                !literal && c == first
            };
            start[1..].find(&mut closes).map_or(start.len(), |end| end + 2)
        } else {
            PAIRS.iter().find(|pair| start.starts_with(**pair)).map_or(first.len_utf8(), |pair| pair.len())
        };
        tokens.push(Token { after_space: start.len() < rest.len(), ..Token::new(&start[..length]) });
        rest = &start[length..];
    }
}

/// Tokens as they were written, near enough.
pub fn spell(tokens: &[Token]) -> String {
    let spaced = tokens.iter().enumerate().flat_map(|(i, t)| [if t.after_space && i > 0 { " " } else { "" }, &t.text]);
    spaced.collect()
}
