//! The host inside a tool, through the Rust API and the C one.

pub mod c;
mod callbacks;
mod checkpoints;
mod files;
mod isolation;
mod layouts;
mod limits;
mod panels;
mod readbacks;
mod sharing;
mod ticks;
mod tiles;
mod wanted;

use std::time::Duration;

use clhost::{Command, Error, Host, HostBuilder, Notice, Value};

use crate::support::eventually;

const DT: Duration = Duration::from_millis(20);

pub fn printed(host: &Host) -> String {
    host.notices().try_iter().filter_map(text).collect()
}

fn text(notice: Notice) -> Option<String> {
    if let Notice::Printed(text) = notice { Some(text) } else { None }
}

/// A host whose `main.lua` is in memory.
fn in_memory(script: &str) -> HostBuilder {
    Host::builder("main.lua").file("main.lua", script).cache(None)
}

fn edit(host: &Host, name: &str, text: &str) {
    host.send(Command::SetFile(name.into(), Some(text.into())));
}

#[track_caller]
fn value(host: &Host, name: &str) -> Value {
    host.output(name).unwrap().value().unwrap().clone()
}

/// Ticks until a version is accepted or something fails.
#[track_caller]
fn outcome(host: &mut Host) -> Result<(), Error> {
    eventually("a version to load or fail", || {
        host.tick(DT).into_iter().rev().find_map(|notice| match notice {
            Notice::Loaded { .. } => Some(Ok(())),
            Notice::Failed { error, .. } => Some(Err(error)),
            _ => None,
        })
    })
}

/// Ticks until something fails.
#[track_caller]
fn failure(host: &mut Host) -> Error {
    loop {
        if let Err(error) = outcome(host) {
            return error;
        }
    }
}

/// Waits, without a tick, until the host has done all that it was asked and run `frames` frames.
#[track_caller]
fn rest(host: &Host, frames: u64) {
    eventually("the host to rest", || Some(host.status()).filter(|status| !status.busy && status.frame >= frames));
}
