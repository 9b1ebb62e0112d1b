//! Macros and conditionals, followed line by line.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    rc::Rc,
};

use super::{
    condition::evaluate,
    lexer::{Token, logical_lines, spell, tokenize},
};

/// Macros that the driver predefines, with their values, and (as `None`) those that it does not.
pub type Facts = BTreeMap<String, Option<i64>>;

/// Names that conditions used without the source defining them, and whether the value mattered.
pub type Questions = BTreeMap<String, bool>;

/// Expansion gives up, and leaves the rest to the driver, past these. A fuzzer gets there sooner.
const MOST_TOKENS: usize = if cfg!(fuzzing) { 40_000 } else { 8_000_000 };
const DEEPEST: usize = 100;

struct Macro {
    /// `None` for an object-like macro. A variadic one ends with `__VA_ARGS__`.
    parameters: Option<Vec<Rc<str>>>,
    body: Vec<Token>,
}

struct Branch {
    active: bool,
    /// Whether no later branch of this conditional can be taken.
    decided: bool,
}

#[derive(Default)]
pub struct Preprocessor {
    macros: HashMap<Rc<str>, Rc<Macro>>,
    branches: Vec<Branch>,
    facts: Facts,
    /// Names whose state the source has set, so that the driver has no say.
    settled: HashSet<Rc<str>>,
    /// The work of expansion so far, in tokens.
    spent: usize,
    pub questions: Questions,
}

impl Preprocessor {
    /// `options` are the driver's, which may hold `-D`.
    pub fn new(options: &str, facts: &Facts) -> Self {
        let mut this = Self { facts: facts.clone(), ..Self::default() };
        let mut words = options.split_whitespace();
        while let Some(word) = words.next() {
            if let Some(glued) = word.strip_prefix("-D") {
                let define = if glued.is_empty() { words.next().unwrap_or_default() } else { glued };
                let (name, value) = define.split_once('=').unwrap_or((define, "1"));
                this.directive("define", &format!("{name} {value}"));
            }
        }
        this
    }

    /// The tokens of a source without includes, as the compiler will see them, and its pragmas.
    pub fn run(&mut self, text: &str) -> (Vec<Token>, String) {
        let (mut done, mut pending, mut pragmas) = (Vec::new(), Vec::new(), String::new());
        for line in logical_lines(&text.lines().collect::<Vec<_>>()) {
            match line.directive() {
                Some(("pragma", rest)) if self.is_active() && rest.contains("pack") => {
                    pragmas += &format!("{} {rest}\n", done.len() + pending.len());
                }
                Some((name, rest)) => {
                    if matches!(name, "define" | "undef") && self.is_active() {
                        done.extend(self.expand(std::mem::take(&mut pending), 0));
                    }
                    self.directive(name, rest);
                }
                None if self.is_active() => pending.extend(tokenize(&format!(" {}", line.text))),
                None => {}
            }
        }
        done.extend(self.expand(pending, 0));
        (done, pragmas)
    }

    pub fn is_active(&self) -> bool {
        self.branches.last().is_none_or(|branch| branch.active)
    }

    pub fn defines(&self, name: &str) -> bool {
        self.macros.contains_key(name)
    }

    pub fn macro_names(&self) -> Vec<String> {
        self.macros.keys().map(ToString::to_string).collect()
    }

    /// Takes a name, an include guard, to be none of the driver's.
    pub fn claim(&mut self, name: &str) {
        self.settled.insert(name.into());
    }

    pub fn expand_text(&mut self, text: &str) -> String {
        spell(&self.expand(tokenize(text), 0))
    }

    pub fn directive(&mut self, name: &str, rest: &str) {
        match name {
            "if" | "ifdef" | "ifndef" => {
                let live = self.is_active();
                let active = live
                    && match name {
                        "if" => self.test(rest),
                        _ => self.test(&format!("defined {rest}")) == (name == "ifdef"),
                    };
                self.branches.push(Branch { active, decided: active || !live });
            }
            "elif" | "else" => {
                if let Some(Branch { decided, .. }) = self.branches.pop() {
                    let active = !decided && (name == "else" || self.test(rest));
                    self.branches.push(Branch { active, decided: decided || active });
                }
            }
            "endif" => drop(self.branches.pop()),
            "define" | "undef" if self.is_active() => {
                let tokens = tokenize(rest);
                let Some((macro_name, rest)) = tokens.split_first() else { return };
                self.settled.insert(macro_name.text.clone());
                self.macros.remove(&macro_name.text);
                if name == "define" {
                    self.macros.insert(macro_name.text.clone(), Rc::new(Macro::parse(rest)));
                }
            }
            _ => {}
        }
    }

    /// What the driver has for a name that the source does not define.
    fn ask(&mut self, name: &str, needs_value: bool) -> Option<i64> {
        if self.settled.contains(name) {
            return None;
        }
        *self.questions.entry(name.into()).or_default() |= needs_value;
        self.facts.get(name).copied().flatten()
    }

    fn test(&mut self, condition: &str) -> bool {
        let tokens = self.replace_defined(tokenize(condition));
        let tokens = self.expand(tokens, 0);
        let (mut numbers, mut tokens) = (Vec::new(), self.replace_defined(tokens).into_iter().peekable());
        while let Some(token) = tokens.next() {
            if !token.is_name() {
                numbers.push(token);
            } else if tokens.next_if(|next| next.is("(")).is_some() {
                // `__has_builtin(x)` and its kin.
                tokens.find(|token| token.is(")"));
                numbers.push(Token::new("0"));
            } else {
                numbers.push(Token::new(&(self.ask(&token.text, true).unwrap_or(0) as u64).to_string()));
            }
        }
        evaluate(&numbers).is_some_and(|value| value != 0)
    }

    fn replace_defined(&mut self, tokens: Vec<Token>) -> Vec<Token> {
        let (mut out, mut tokens) = (Vec::new(), tokens.into_iter().peekable());
        while let Some(token) = tokens.next() {
            if !token.is("defined") {
                out.push(token);
                continue;
            }
            let enclosed = tokens.next_if(|next| next.is("(")).is_some();
            let name = tokens.next().filter(Token::is_name);
            tokens.next_if(|next| enclosed && next.is(")"));
            let defined = name.is_some_and(|name| self.defines(&name.text) || self.ask(&name.text, false).is_some());
            out.push(Token::new(if defined { "1" } else { "0" }));
        }
        out
    }

    fn expand(&mut self, mut input: Vec<Token>, depth: usize) -> Vec<Token> {
        input.reverse();
        let mut out = Vec::new();
        while let Some(token) = input.pop() {
            let usable = !token.hidden.contains(&token.text) && self.spent < MOST_TOKENS && depth < DEEPEST;
            let found = self.macros.get(&token.text).filter(|_| usable && token.hidden.len() < DEEPEST).cloned();
            let call = found.and_then(|found| match &found.parameters {
                None => Some((Vec::new(), token.hidden.clone(), found)),
                Some(parameters) => {
                    take_arguments(&mut input, parameters).map(|(args, close)| (args, close.hidden, found))
                }
            });
            let Some((arguments, hidden_at_end, found)) = call else {
                out.push(token);
                continue;
            };
            let still_hidden = token.hidden.iter().filter(|name| hidden_at_end.contains(name));
            let hidden: Rc<[_]> = still_hidden.chain([&token.text]).cloned().collect();
            let mut replacement = self.substitute(&found, &arguments, depth);
            self.spent += arguments.iter().map(Vec::len).sum::<usize>() + hidden.len();
            for (i, made) in replacement.iter_mut().enumerate() {
                made.after_space = if i == 0 { token.after_space } else { made.after_space };
                made.hidden = match &*made.hidden {
                    own if own.is_empty() || self.spent >= MOST_TOKENS => hidden.clone(),
                    own => {
                        self.spent += (own.len() + hidden.len()) / 4;
                        own.iter().filter(|name| !hidden.contains(name)).chain(&*hidden).cloned().collect()
                    }
                };
            }
            input.extend(replacement.into_iter().rev());
        }
        out
    }

    fn substitute(&mut self, found: &Macro, arguments: &[Vec<Token>], depth: usize) -> Vec<Token> {
        let argument = |token: &Token| {
            let index = found.parameters.as_ref()?.iter().position(|name| *name == token.text)?;
            Some(arguments.get(index).map_or(&[][..], Vec::as_slice))
        };
        let (mut out, mut body, mut glue) = (Vec::<Token>::new(), found.body.iter().peekable(), false);
        let mut left_is_empty = true;
        while let Some(token) = body.next().filter(|_| self.spent < MOST_TOKENS) {
            self.spent += 1;
            if token.is("##") {
                glue = true;
                continue;
            }
            let pasted = glue || body.peek().is_some_and(|next| next.is("##"));
            let quoted = body.next_if(|next| token.is("#") && argument(next).is_some()).and_then(argument);
            let mut piece = match (quoted, argument(token)) {
                (Some(raw), _) => vec![Token::new(&format!("\"{}\"", spell(raw).replace('"', "\\\"")))],
                (None, Some(raw)) if pasted => raw.to_vec(),
                (None, Some(raw)) => self.expand(raw.to_vec(), depth + 1),
                (None, None) => vec![token.clone()],
            };
            let is_empty = piece.is_empty() && (!glue || left_is_empty);
            if let Some(first) = piece.first_mut() {
                first.after_space = token.after_space;
                if let Some(left) = out.pop_if(|left| glue && !left_is_empty && !left.is(",")) {
                    let text = format!("{}{}", left.text, first.text);
                    *first = Token { after_space: left.after_space, ..Token::new(&text) };
                }
            }
            // Quoting and pasting make tokens that are few, but ever longer.
            self.spent += piece.iter().map(|made| 1 + made.text.len() / 16).sum::<usize>();
            out.extend(piece);
            (glue, left_is_empty) = (false, is_empty);
        }
        out
    }
}

/// Takes a call's arguments and its closing parenthesis off the end of reversed input, if a call is there.
fn take_arguments(input: &mut Vec<Token>, parameters: &[Rc<str>]) -> Option<(Vec<Vec<Token>>, Token)> {
    input.last().filter(|token| token.is("("))?;
    let variadic = parameters.last().is_some_and(|last| **last == *"__VA_ARGS__");
    let (mut arguments, mut current, mut depth) = (Vec::new(), Vec::new(), 0);
    for index in (0..input.len() - 1).rev() {
        match &*input[index].text {
            ")" if depth == 0 => {
                arguments.push(current);
                return input.drain(index..).next().map(|close| (arguments, close));
            }
            "," if depth == 0 && !(variadic && arguments.len() + 1 >= parameters.len()) => {
                arguments.push(std::mem::take(&mut current));
            }
            text => {
                depth += i32::from(text == "(") - i32::from(text == ")");
                current.push(input[index].clone());
            }
        }
    }
    // An unterminated call swallows the rest, as it does in a compiler.
    input.clear();
    None
}

impl Macro {
    fn parse(tokens: &[Token]) -> Self {
        let is_function = tokens.first().is_some_and(|token| token.is("(") && !token.after_space);
        match tokens.iter().position(|token| token.is(")")).filter(|_| is_function) {
            None => Self { parameters: None, body: tokens.to_vec() },
            Some(close) => {
                let names = tokens[1..close].iter().filter(|token| !token.is(","));
                let names = names.map(|token| if token.is("...") { "__VA_ARGS__".into() } else { token.text.clone() });
                Self { parameters: Some(names.collect()), body: tokens[close + 1..].to_vec() }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn expanded(source: &str) -> String {
        let (tokens, _) = Preprocessor::new("-D FROM_OPTIONS=7", &Facts::from([("__V".into(), Some(300))])).run(source);
        tokens.iter().map(|token| &*token.text).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn macros_expand_as_in_c() {
        assert_eq!(expanded("#define A A + B\n#define B A\nA"), "A + A");
        assert_eq!(
            expanded("#define C(a, b) a##b\n#define V(t, n) C(t, n)\n#define N 4\nV(float, N) C(x, N) C(, y)"),
            "float4 xN y"
        );
        assert_eq!(expanded("#define S(x) #x\nS(a/b.h)"), "\"a/b.h\"");
        assert_eq!(
            expanded("#define F(X) X(a) X(b)\n#define D(n) int n;\nF(D)\n#undef D\nF(D)"),
            "int a ; int b ; D ( a ) D ( b )"
        );
        assert_eq!(expanded("#define L(t, ...) t __VA_ARGS__;\nL(int, a,\n b) /* L( */ L"), "int a , b ; L");
    }

    #[test]
    fn conditions_use_options_and_facts() {
        assert_eq!(expanded("#if FROM_OPTIONS * 2 == 0xE && __V >= 200\na\n#else\nb\n#endif"), "a");
        assert_eq!(expanded("#if 0\n#if 1\na\n#else\nb\n#endif\n#elif !defined(X) ? 1 : 0\nc\n#else\nd\n#endif"), "c");
    }

    #[test]
    fn an_exploding_macro_is_given_up_on() {
        let doubling: String = (0..60).map(|i| format!("#define M{i} M{0} M{0}\n", i + 1)).collect();
        let wide = format!("#define F(x) {}\n#define G(x) F(x)\nG(G(a))", "x##1 ".repeat(100));
        let quoting = format!("#define S(x) #x #x\n#define Q(x) S(x)\n{}a{}", "Q(".repeat(20), ")".repeat(20));
        for source in [doubling + "M0", wide, quoting] {
            let mut preprocessor = Preprocessor { spent: MOST_TOKENS - 1000, ..Preprocessor::default() };
            let (tokens, _) = preprocessor.run(&source);
            assert!(tokens.len() < 2000 && spell(&tokens).len() < 50_000, "{source}");
        }
    }
}
