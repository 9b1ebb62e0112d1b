//! The functions and userdata of `cl`.

pub(super) mod buffer;
pub(super) mod device;
pub(super) mod event;
pub(super) mod files;
pub(super) mod image;
pub(super) mod keep;
pub(super) mod kernel;
pub(super) mod native;
pub(super) mod pipeline;
pub(super) mod program;
pub(super) mod types;
