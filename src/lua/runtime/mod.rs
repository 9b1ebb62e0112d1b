//! What every Lua state has, a script's and a native kernel's alike. Nothing here needs a device.

pub mod builtins;
pub mod confine;
pub mod convert;
mod effects;
pub mod elements;
pub mod errors;
pub mod modules;
pub mod require;
pub mod standard;
mod state;
pub mod view;
#[cfg(windows)]
mod windows;

pub use effects::{Effects, Generator};
pub use state::{Runtime, StateSettings};
