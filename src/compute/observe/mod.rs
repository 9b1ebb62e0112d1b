//! Observers. They see commands at the gate, and nothing else in `compute` knows which of them there are.

mod check;
mod journal;
mod profile;
mod simulator;

pub use check::{Check, first_non_finite};
pub use journal::Journal;
pub use profile::{Profile, StageTimer};
pub use simulator::Simulator;
