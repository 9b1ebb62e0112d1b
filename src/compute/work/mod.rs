//! Operations that take one or more commands.

pub(super) mod copies;
pub(super) mod map;
pub(super) mod native;
pub(super) mod sharing;
pub(super) mod staging;
pub(super) mod transfer;
