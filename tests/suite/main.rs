//! The integration tests, in one binary so that they link once. They use whichever driver the environment selects.

mod builds;
mod cli;
mod device_test;
mod diagnosis;
mod embedding;
mod files;
mod generated;
mod library;
mod lua;
mod memory;
mod messages;
mod platforms;
mod preview;
mod quirks;
mod released;
mod reload;
mod scripts;
mod snapshots;
mod stages;
mod stand_in;
mod structure;
mod supervision;
mod support;
mod terminal;
mod warnings;
mod wrong_calls;
