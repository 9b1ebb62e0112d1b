//! The only user of `mlua`. Each binding converts its arguments, calls down, and converts the result.
//!
//! A [`Script`] is one version of a script in a Lua state of its own. It holds handles to the host's objects
//! and nothing that the host needs, so it can be dropped at any time.

mod base;
mod buffer;
mod bytecode;
mod class;
mod confine;
mod convert;
mod device;
mod elements;
mod env;
mod errors;
mod event;
mod files;
mod fingerprint;
mod graph;
mod image;
mod keep;
mod kernel;
mod modules;
mod native;
mod pipeline;
mod program;
mod raw;
mod script;
mod stage;
mod step;
mod types;
mod view;

pub use base::Base;
pub use env::Services;
pub use pipeline::{Frame, Mouse};
pub use script::Script;
