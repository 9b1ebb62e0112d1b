//! Runs OpenCL pipelines written in Lua.
//!
//! A [`Host`] runs one script on a thread of its own. The script declares params and inputs and publishes outputs;
//! the host's client sets the first two and reads the last. The `clhost` binary is one such client.
//! [`Host::run`] blocks, as below; a tool with a frame loop calls [`Host::tick`], which never does.
//!
//! ```
//! # let folder = tempfile::tempdir()?;
//! # let script = folder.path().join("squares.lua");
//! std::fs::write(&script, r#"
//!     local program = cl.source "kernel void square(global int *out) { int i = get_global_id(0); out[i] = i * i; }"
//!     local out = cl.buffer("int", cl.param("count", 3))
//!     program.square(out, out)
//!     cl.output("squares", out)
//! "#)?;
//! let mut host = clhost::Host::builder(&script).build()?;
//! host.set_param("count", 5)?;
//! host.run()?;
//! let squares = host.output("squares").unwrap();
//! assert_eq!(squares.array().unwrap().to_vec::<i32>()?, [0, 1, 4, 9, 16]);
//! # Ok::<(), anyhow::Error>(())
//! ```

// Each layer imports only from those after it:
// preset, snapshot, export, host, lua, pipeline, compute, driver, then formats, watch, system, data and error.
mod any_path;
mod compute;
mod data;
mod driver;
mod error;
mod export;
mod formats;
#[cfg(fuzzing)]
#[doc(hidden)]
pub mod fuzz;
mod host;
mod lua;
mod parallel;
mod pipeline;
mod preset;
pub mod snapshot;
mod system;
mod watch;

#[cfg(doctest)]
#[doc = include_str!("../docs/embedding.md")]
struct Manual;

#[cfg(doctest)]
#[doc = include_str!("../docs/engine-data.md")]
struct EngineData;

pub use compute::{Sample, SampleKind};
pub use data::{Array, BorrowedArray, Element, Field, Scalar, Shape, Statistics, Strides, Summary, Type, Value};
pub use driver::{
    Arg, DestructorFn, DeviceArray, DeviceInfo, DeviceKind, EventHandle, MemDestructor, NativeFn, NativeKernel,
    SharedContext, SharedEvent as Event, View,
};
pub use error::{Diagnostic, Error, ErrorKind, Location, Result, Severity};
pub use export::{Export, ExportedFile};
pub use formats::Meaning;
pub use host::{
    Activity, Command, Delivery, Host, HostBuilder, Notice, OutputSet, Readback, Recovery, Remote, State, Status,
    Update, default_device, devices,
};
pub use lua::Mouse;
pub use pipeline::{
    Excerpt, Input, InputInfo, Output, OutputData, OutputOptions, Param, ParamKind, Schema, Selection, Setting,
    Tolerance,
};
pub use preset::Preset;
#[doc(hidden)]
pub use {
    host::{looking, serve_as_worker},
    system::{WORKER_ARGUMENT, explain_crashes},
};
