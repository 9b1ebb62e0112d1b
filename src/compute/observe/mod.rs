//! Checking, profiling and the journal.

pub(super) mod check;
pub(super) mod journal;
pub(super) mod profile;
