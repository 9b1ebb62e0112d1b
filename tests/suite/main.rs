//! The integration tests, in one binary so that they link once. They use whichever driver the environment selects.

mod builds;
mod cli;
mod diagnosis;
mod embedding;
mod files;
mod lua;
mod memory;
mod messages;
mod preview;
mod released;
mod reload;
mod scripts;
mod snapshots;
mod stages;
mod supervision;
mod support;
mod terminal;
mod wrong_calls;
