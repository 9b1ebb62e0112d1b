//! What bindings are made with.

pub(super) mod class;
pub(super) mod env;
