//! A host for a benchmark, in its process or isolated.

use std::path::PathBuf;

use clhost::{Host, HostBuilder};

/// `CLHOST_BIN` names the worker, for a benchmark that has been copied to another machine.
pub fn builder(script: impl Into<PathBuf>, isolated: bool) -> HostBuilder {
    let worker = std::env::var_os("CLHOST_BIN").unwrap_or_else(|| env!("CARGO_BIN_EXE_clhost").into());
    Host::builder(script).cache(None).isolated(isolated).worker(worker)
}
