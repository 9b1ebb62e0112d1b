//! Launches.

pub(super) mod launch;
pub(super) mod range;
