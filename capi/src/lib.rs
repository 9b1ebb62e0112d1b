//! The C ABI, on the public Rust API alone. The documentation of each `pub` item becomes `include/clhost.h`.
//!
//! The contract of every function is the header's: a pointer is null, or valid for what its type and comment say.
//! Each catches panics, and checks what can be checked.
#![allow(non_camel_case_types, reason = "these are the C names")]
#![allow(clippy::missing_safety_doc, reason = "the one contract is above")]

mod builder;
mod callbacks;
mod commands;
mod error;
mod given;
mod lent;
mod notice;
mod results;
mod running;
mod value;

use std::ffi::c_char;

/// The library's version, such as "0.1.0".
#[unsafe(no_mangle)]
pub extern "C" fn clhost_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}
