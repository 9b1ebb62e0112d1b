//! What isolation needs of the operating system: a child with a stream to it, shared memory, and this library's path.
//! Also the last words of a process that has no supervisor, and large pages.
//!
//! A [`Segment`] is memory that a client and its worker both see. It has no name, so it goes when the last of them
//! does. If one cannot be made, the bytes travel in the messages.
#![allow(unsafe_code)]

mod last_words;
mod pages;
#[cfg_attr(unix, path = "unix/mod.rs")]
#[cfg_attr(windows, path = "windows/mod.rs")]
mod this_system;

pub use last_words::{explain_crashes, is_explaining_crashes, note_in_flight};
pub use pages::prefer_huge_pages;
#[cfg(windows)]
pub use this_system::remove_when_console_closes;
pub use this_system::{Diverted, Log, Segment, Stream, close, connect, crash, exit_now, spawn, this_library};

/// The only argument with which the `clhost` program is to call [`serve_as_worker`](super::serve_as_worker).
pub const WORKER_ARGUMENT: &str = "--serve-as-worker";

// Its lock only guards the taking of what is sent for it, which a panic cannot leave half done.
impl std::panic::RefUnwindSafe for Segment {}

impl crate::data::Backing for Segment {
    fn bytes(&self) -> &[u8] {
        self.bytes()
    }
}
