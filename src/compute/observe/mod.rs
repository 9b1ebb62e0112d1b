//! Observers. They see commands at the gate, and nothing else in `compute` knows which of them there are.

mod check;
mod journal;
mod profile;

pub use check::Check;
pub use journal::Journal;
pub use profile::{Profile, StageTimer};
