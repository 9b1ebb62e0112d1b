//! The only user of `mlua`. Each binding converts its arguments, calls down, and converts the result.
//!
//! A [`Script`] is one version of a script in a Lua state of its own. It holds handles to the host's objects
//! and nothing that the host needs, so it can be dropped at any time.
//!
//! Each part keeps its state behind private fields, and imports only from the parts above it in this list:
//!
//! | | |
//! |---|---|
//! | `raw` | The corner that uses Lua's C API. |
//! | `runtime` | What every state has, a native kernel's too: errors, modules, limits, views and conversions. |
//! | `capture` | Copying values out of a state, and fingerprinting them. |
//! | `binding` | What the functions and userdata of `cl` are made with. |
//! | `stage` | Deciding whether a stage has to run. |
//! | `api` | A file for each userdata, and for each other group of functions. |
//! | `script` | Sets a version up, and runs it. |

mod api;
mod binding;
mod capture;
mod raw;
mod runtime;
mod script;
mod stage;

pub use api::{Declared, Frame, Mouse};
pub use binding::Services;
pub use runtime::StateSettings;
pub use script::Script;
