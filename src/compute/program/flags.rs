//! The compiler's flags, for a driver that crashes on any word that is not one.

use crate::error::{Error, Result, code};

/// Joins each `-D` or `-U` to its macro, and refuses any other word that stands alone.
pub fn without_stray_words(options: &str) -> Result<String> {
    let (mut words, mut flags) = (options.split_whitespace(), Vec::new());
    while let Some(word) = words.next() {
        if !word.starts_with('-') || word == "-" {
            let message = format!("the compiler does not take the options \"{options}\"");
            let note = format!("'{word}' is not a flag, which begins with a hyphen and has no space in it");
            return Err(Error::coded(code::INVALID_BUILD_OPTIONS, message).with_note(note));
        }
        let name = if matches!(word, "-D" | "-U") { words.next() } else { None };
        flags.push([word, name.unwrap_or_default()].concat());
    }
    Ok(flags.join(" "))
}
