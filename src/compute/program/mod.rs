//! Sources, builds, the cache, signatures and layouts.

pub(super) mod build;
pub(super) mod cache;
pub(super) mod kernel;
pub(super) mod layout;
pub(super) mod source;
