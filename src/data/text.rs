//! Text files as editors save them.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8};

/// UTF-8, or what a byte order mark says, with U+FFFD for what is neither.
pub fn lossy_text(bytes: &[u8]) -> Cow<'_, str> {
    UTF_8.decode(bytes).0
}

/// As [`lossy_text`], but without a mark the bytes stay as they are, since a Lua string may hold any.
pub fn decode_text(bytes: &[u8]) -> Cow<'_, [u8]> {
    match Encoding::for_bom(bytes) {
        Some(_) => lossy_text(bytes).into_owned().into_bytes().into(),
        None => bytes.into(),
    }
}
