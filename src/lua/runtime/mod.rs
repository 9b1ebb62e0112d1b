//! What every Lua state has.

pub(super) mod base;
pub(super) mod confine;
pub(super) mod convert;
pub(super) mod elements;
pub(super) mod errors;
pub(super) mod modules;
pub(super) mod view;
