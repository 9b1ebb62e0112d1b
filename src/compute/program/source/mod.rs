//! OpenCL C as text: includes put in place, lines mapped back, and the names of struct members.
//!
//! Includes are expanded here, in every conditional branch, so that the driver sees one string: the cache key
//! covers it all, paths with spaces never reach a compiler flag, and NVIDIA's disregard of `#line` is harmless.
//! The driver's own preprocessor still decides which branches count. Ours only has to agree with it for
//! `#include MACRO` and for struct members, and asks it about any macro that the source does not define.

mod condition;
mod declarations;
mod dummy_parameter;
mod flatten;
mod lexer;
mod log;
mod preprocessor;

pub use declarations::{Declarations, Declared};
pub use dummy_parameter::{DUMMY_PARAMETER, with_dummy_parameters};
pub use flatten::{BuildRequest, Flat, Origin};
pub use preprocessor::{Facts, Preprocessor, Questions};
