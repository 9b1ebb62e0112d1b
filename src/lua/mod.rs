//! The only user of `mlua`. Each binding converts its arguments, calls down, and converts the result.
//!
//! A [`Script`] is one version of a script in a Lua state of its own. It holds handles to the host's objects
//! and nothing that the host needs, so it can be dropped at any time.

mod api;
mod binding;
mod capture;
mod raw;
mod runtime;
mod script;
mod stage;

pub use base::Base;
pub use env::Services;
pub use pipeline::{Frame, Mouse};
pub use script::Script;

use self::{
    api::{buffer, device, event, files, image, keep, kernel, native, pipeline, program, types},
    binding::{class, env},
    capture::{bytecode, fingerprint, graph, step},
    runtime::{base, confine, convert, elements, errors, modules, view},
};
