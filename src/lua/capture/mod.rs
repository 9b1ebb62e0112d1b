//! Copying and fingerprinting values.

pub(super) mod bytecode;
pub(super) mod fingerprint;
pub(super) mod graph;
pub(super) mod step;
