//! The value of a `#if`, after its macros have become numbers.

use super::lexer::Token;

const LEVELS: [&[&str]; 10] = [
    &["||"],
    &["&&"],
    &["|"],
    &["^"],
    &["&"],
    &["==", "!="],
    &["<", ">", "<=", ">="],
    &["<<", ">>"],
    &["+", "-"],
    &["*", "/", "%"],
];
const DEEPEST: usize = 64;

/// `None` for a malformed condition, which the driver will complain of.
pub fn evaluate(tokens: &[Token]) -> Option<i64> {
    Parser { rest: tokens }.choice(0)
}

struct Parser<'a> {
    rest: &'a [Token],
}

impl Parser<'_> {
    fn eat(&mut self, text: &str) -> bool {
        self.rest.first().is_some_and(|token| token.is(text)) && self.rest.split_off_first().is_some()
    }

    fn choice(&mut self, depth: usize) -> Option<i64> {
        let test = self.binary(0, depth)?;
        if !self.eat("?") {
            return Some(test);
        }
        let yes = self.choice(depth + 1)?;
        self.eat(":").then_some(())?;
        let no = self.choice(depth + 1)?;
        Some(if test != 0 { yes } else { no })
    }

    fn binary(&mut self, level: usize, depth: usize) -> Option<i64> {
        let Some(operators) = LEVELS.get(level) else { return self.unary(depth) };
        let mut a = self.binary(level + 1, depth)?;
        while let Some(&operator) = operators.iter().find(|operator| self.eat(operator)) {
            let b = self.binary(level + 1, depth)?;
            a = match operator {
                "||" => (a != 0 || b != 0).into(),
                "&&" => (a != 0 && b != 0).into(),
                "|" => a | b,
                "^" => a ^ b,
                "&" => a & b,
                "==" => (a == b).into(),
                "!=" => (a != b).into(),
                "<" => (a < b).into(),
                ">" => (a > b).into(),
                "<=" => (a <= b).into(),
                ">=" => (a >= b).into(),
                "<<" => a.wrapping_shl(b as u32),
                ">>" => a.wrapping_shr(b as u32),
                "+" => a.wrapping_add(b),
                "-" => a.wrapping_sub(b),
                "*" => a.wrapping_mul(b),
                "/" => a.checked_div(b).unwrap_or(0),
                _ => a.checked_rem(b).unwrap_or(0),
            };
        }
        Some(a)
    }

    fn unary(&mut self, depth: usize) -> Option<i64> {
        let token = self.rest.split_off_first().filter(|_| depth < DEEPEST)?;
        match &*token.text {
            "!" => Some((self.unary(depth + 1)? == 0).into()),
            "~" => Some(!self.unary(depth + 1)?),
            "-" => Some(self.unary(depth + 1)?.wrapping_neg()),
            "+" => self.unary(depth + 1),
            "(" => self.choice(depth + 1).filter(|_| self.eat(")")),
            text if text.starts_with('\'') => text.chars().nth(1).map(|c| c as i64),
            text => {
                let digits = text.trim_end_matches(['u', 'U', 'l', 'L']).to_ascii_lowercase();
                let (digits, radix) = match digits.as_bytes() {
                    [b'0', b'x', ..] => (&digits[2..], 16),
                    [b'0', b'b', ..] => (&digits[2..], 2),
                    [b'0', ..] => (&digits[..], 8),
                    _ => (&digits[..], 10),
                };
                u64::from_str_radix(digits, radix).ok().map(|value| value as i64)
            }
        }
    }
}
