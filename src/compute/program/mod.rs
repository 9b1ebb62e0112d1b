//! Programs: their sources, builds and cache, their kernels' signatures, and the layouts of their types.

mod build;
mod cache;
mod filler;
mod flags;
mod kernel;
mod layout;
mod source;

pub use build::{Program, Programs};
pub use filler::fill_cache_if_asked;
pub use kernel::{Kernel, ParameterKind};
pub use source::{BuildRequest, Origin};
