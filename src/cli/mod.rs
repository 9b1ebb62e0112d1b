//! The command line. Only what a script prints goes to stdout; all that the host says goes to stderr.

mod args;
mod bake;
mod child;
mod keys;
mod listing;
mod screen;
mod supervisor;

use std::process::ExitCode;

use args::{Cli, Task};
use clap::{CommandFactory, Parser};
use clhost::ErrorKind;

const FAILED: u8 = 1;
const USAGE: u8 = 2;
const INTERRUPTED: u8 = 130;

pub fn main() -> ExitCode {
    // A panic is caught and reported as an error, with its message.
    if std::env::var_os("RUST_BACKTRACE").is_none() {
        std::panic::set_hook(Box::new(|_| {}));
    }
    let result = match Cli::parse() {
        Cli { task: Some(Task::Devices), .. } => listing::devices(),
        Cli { task: Some(Task::Params { script, device }), .. } => listing::params(&script, device),
        Cli { run: Some(run), .. } if run.watch => match child::briefing() {
            Some(briefing) => child::run(&run, briefing),
            None => supervisor::run(&run),
        },
        Cli { run: Some(run), .. } => bake::run(&run),
        _ => Cli::command().print_help().map_err(Into::into),
    };
    let Err(error) = result else { return ExitCode::SUCCESS };
    let error = error.downcast::<clhost::Error>().unwrap_or_else(|other| clhost::Error::new(format!("{other:#}")));
    ExitCode::from(match error.kind() {
        ErrorKind::Cancelled => INTERRUPTED,
        ErrorKind::Exit(status) => status as u8,
        kind => {
            screen::error(&error);
            if kind == ErrorKind::Usage { USAGE } else { FAILED }
        }
    })
}

/// Ends the process without its exit handlers, which crash if a driver is compiling or running a kernel.
fn exit_now(status: u8) -> ! {
    signal_hook::low_level::exit(status.into())
}
