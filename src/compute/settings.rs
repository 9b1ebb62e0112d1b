//! What a client chooses before the first command.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::driver::SharedContext;

/// How a host's OpenCL side is set up.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Settings {
    /// Which device is current at first.
    pub selector: Option<String>,
    /// Emulate native kernels even where the driver has them.
    pub emulate_native: bool,
    /// The folder of the build cache.
    #[serde(with = "crate::any_path")]
    pub cache: Option<PathBuf>,
    /// The `clhost` program, if it may be started to fill that cache.
    #[serde(with = "crate::any_path")]
    pub cache_filler: Option<PathBuf>,
    /// Look for overruns, NaN and infinity after each launch.
    pub check: bool,
    /// Where Oclgrind writes its findings, if it is the driver and they are wanted.
    #[serde(with = "crate::any_path")]
    pub oclgrind_log: Option<PathBuf>,
    /// The most bytes for the earlier states of rewind, and again for a capture.
    pub history_limit: usize,
    /// Time every command.
    pub profile: bool,
    /// Time each stage, which waits for the device before and after it.
    pub time_stages: bool,
    /// The tool's context, whose device is then the only one.
    #[serde(skip)]
    pub context: Option<SharedContext>,
    /// Outputs go to the tool as device memory.
    pub device_outputs: bool,
    /// The most bytes that buffers and images may take.
    pub memory_limit: Option<usize>,
}
