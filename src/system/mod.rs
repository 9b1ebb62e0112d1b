//! What isolation needs of the operating system: a child with a stream to it, shared memory, and this library's path.
#![allow(unsafe_code)]

mod segment;
#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod this_system;

pub use segment::Segment;
pub use this_system::{Log, Stream, close_log, connect, spawn, this_library};
