//! The C ABI, on the public Rust API alone. The documentation of each `pub` item becomes `include/clhost.h`.
//!
//! The contract of every function is the header's: a pointer is null, or valid for what its type and comment say.
//! Each catches panics, and checks what can be checked.
#![allow(non_camel_case_types, reason = "these are the C names")]
#![allow(clippy::missing_safety_doc, reason = "the one contract is above")]

mod builder;
mod callbacks;
mod commands;
mod devices;
mod diagnostics;
mod error;
mod given;
mod input;
mod layout;
mod lent;
mod notice;
/// cbindgen:ignore
#[cfg(windows)]
mod pin;
mod readback;
mod results;
mod running;
mod state;
mod update;
mod value;
mod version;
