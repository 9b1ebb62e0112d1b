//! A parameter for kernels that have none, for a driver that cannot describe those.

use super::lexer::is_word;

/// The name of the parameter, a `char`, which the host hides and sets.
pub const DUMMY_PARAMETER: &str = "clhost_filler";

/// The source with [`DUMMY_PARAMETER`] in each `kernel void name()`. Lines stay where they are.
pub fn with_dummy_parameters(source: &str) -> String {
    let (mut out, mut copied) = (String::new(), 0);
    for (open, _) in source.match_indices('(') {
        let after = source[open + 1..].trim_start_matches([' ', '\t']);
        let Some(rest) = after.strip_prefix("void").unwrap_or(after).trim_start_matches([' ', '\t']).strip_prefix(')')
        else {
            continue;
        };
        let head = source[..open].rsplit([';', '{', '}']).next().unwrap_or_default();
        let head = head
            .lines()
            .map(|line| line.split("//").next().unwrap_or_default().rsplit("*/").next().unwrap_or_default());
        let words: Vec<_> = head.flat_map(|line| line.split(|c| !is_word(c))).filter(|word| !word.is_empty()).collect();
        if matches!(words[..], [.., "void", _]) && words.iter().any(|word| matches!(*word, "kernel" | "__kernel")) {
            out += &format!("{}(char {DUMMY_PARAMETER})", &source[copied..open]);
            copied = source.len() - rest.len();
        }
    }
    out + &source[copied..]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_kernels_get_one() {
        let source = "// for the kernel\nvoid a() {} __kernel\nvoid b( void ) { a(); }\nkernel void c(int x) {} kernel void d() {}";
        let expected = source.replace("b( void )", "b(char clhost_filler)").replace("d()", "d(char clhost_filler)");
        assert_eq!(with_dummy_parameters(source), expected);
    }
}
