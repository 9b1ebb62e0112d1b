//! The command line. Only what a script prints goes to stdout; all that the host says goes to stderr.

mod args;
mod bake;
mod browser;
mod ctrl_c;
mod deep_check;
mod device_test;
mod fetcher;
mod init;
mod junit;
mod keys;
mod listing;
mod manifest;
mod panics;
mod profile;
mod reports;
mod saver;
mod screen;
mod test;
mod variants;
mod watch;
mod written;

use std::process::ExitCode;

use args::{Cli, Task};
use clap::Parser;
use clhost::ErrorKind;

const FAILED: u8 = 1;
const USAGE: u8 = 2;
const INTERRUPTED: u8 = 130;

/// An end that is the command line's own doing.
#[derive(Debug)]
enum Status {
    /// All has been said.
    Failed,
    Interrupted,
    Usage(String),
}

impl Status {
    fn usage(message: impl Into<String>) -> anyhow::Error {
        Self::Usage(message.into()).into()
    }
}

impl std::fmt::Display for Status {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{self:?}")
    }
}

impl std::error::Error for Status {}

pub fn main() -> ExitCode {
    panics::install_hook();
    if std::env::args_os().skip(1).eq([clhost::WORKER_ARGUMENT]) {
        return serve_as_worker();
    }
    let result = match Cli::parse() {
        Cli { task: Some(Task::Devices { test: None }), .. } => listing::devices(),
        Cli { task: Some(Task::Devices { test: Some(selector) }), .. } => device_test::run(selector),
        Cli { task: Some(Task::Params { script, device, json }), .. } => listing::params(&script, device, json),
        Cli { task: Some(Task::Init { folder }), .. } => init::run(&folder),
        Cli { task: Some(Task::Completions { shell }), .. } => listing::completions(shell),
        Cli { task: Some(Task::Test(options)), .. } => test::run(&options),
        Cli { run, .. } if run.is_checked_deeply() && !deep_check::is_on_oclgrind() => {
            deep_check::start_on_oclgrind(&run)
        }
        Cli { run, .. } if run.watch || run.preview => watch::run(&run),
        Cli { run, .. } => bake::run(&run),
    };
    let Err(error) = result else { return ExitCode::SUCCESS };
    if ctrl_c::was_pressed() {
        return INTERRUPTED.into();
    }
    match error.downcast_ref() {
        Some(Status::Failed) => return FAILED.into(),
        Some(Status::Interrupted) => return INTERRUPTED.into(),
        Some(Status::Usage(message)) => {
            screen::error(&clhost::Error::new(message));
            return USAGE.into();
        }
        None => {}
    }
    let error = error.downcast::<clhost::Error>().unwrap_or_else(|other| clhost::Error::new(format!("{other:#}")));
    ExitCode::from(match error.kind() {
        ErrorKind::Cancelled => INTERRUPTED,
        ErrorKind::Exit(status) => status as u8,
        kind => {
            screen::error(&error);
            if kind == ErrorKind::DeviceLost {
                screen::say("--check or --check=deep finds a kernel that reads or writes outside its buffers");
            }
            if kind == ErrorKind::Usage { USAGE } else { FAILED }
        }
    })
}

/// Runs the script of an isolated host, which has started this process.
fn serve_as_worker() -> ExitCode {
    // A terminal's signals reach both processes, and are the client's to act on.
    let _ = ctrlc::set_handler(|| {});
    #[cfg(unix)]
    for signal in [signal_hook::consts::SIGHUP, signal_hook::consts::SIGTERM] {
        let _ = signal_hook::flag::register(signal, std::sync::Arc::default());
    }
    screen::error(&clhost::serve_as_worker());
    USAGE.into()
}

/// Ends the process without its exit handlers, which crash if a driver is compiling or running a kernel.
fn exit_now(status: u8) -> ! {
    signal_hook::low_level::exit(status.into())
}
