//! The command line.

use std::{path::PathBuf, time::Duration};

use clap::{Args, Parser, Subcommand};
use clhost::{Command, Host, HostBuilder, Input, Setting};

/// Runs OpenCL pipelines written in Lua.
#[derive(Parser)]
#[command(
    name = "clhost",
    bin_name = "clhost",
    version,
    args_conflicts_with_subcommands = true,
    arg_required_else_help = true
)]
#[command(override_usage = "clhost SCRIPT [OPTIONS] [-- ARG...]\n       clhost COMMAND")]
pub struct Cli {
    #[command(subcommand)]
    pub task: Option<Task>,
    #[command(flatten)]
    pub run: Option<Run>,
}

#[derive(Subcommand)]
pub enum Task {
    /// List the OpenCL devices
    Devices,
    /// List a script's params, inputs and actions
    Params {
        /// The Lua script
        script: PathBuf,
        /// The device to run its top level on
        #[arg(long, value_name = "SELECTOR")]
        device: Option<String>,
    },
}

#[derive(Args)]
pub struct Run {
    /// The Lua script
    pub script: PathBuf,
    /// Set a param
    #[arg(long, value_name = "NAME=VALUE", value_parser = assignment)]
    pub set: Vec<(String, String)>,
    /// Supply an input
    #[arg(long, value_name = "NAME=FILE", value_parser = assignment)]
    pub input: Vec<(String, String)>,
    /// Run an action, after the last frame
    #[arg(long = "do", value_name = "ACTION")]
    pub actions: Vec<String>,
    /// Run this many frames
    #[arg(long, value_name = "N")]
    pub frames: Option<u64>,
    /// Write the outputs to this folder
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// An index from `clhost devices`, gpu, cpu, or part of a name [env: CLHOST_DEVICE]
    #[arg(long, value_name = "SELECTOR")]
    pub device: Option<String>,

    /// Keep running, and reload when any file that the script uses is saved
    #[arg(long, help_heading = "Live editing")]
    pub watch: bool,
    /// Frames a second; 0 for as fast as they run
    #[arg(long, help_heading = "Live editing", requires = "watch", value_name = "N", default_value = "60", value_parser = rate)]
    pub fps: Duration,
    /// Look for edits on a timer, for mounts that send no events
    #[arg(long, help_heading = "Live editing", requires = "watch")]
    pub poll: bool,
    /// The most kept state to hold against a crash
    #[arg(long, help_heading = "Live editing", requires = "watch", value_name = "MIB", default_value_t = 1024)]
    pub keep_limit: usize,
    /// How long a kernel may run before it counts as hung
    #[arg(long, help_heading = "Live editing", requires = "watch", value_name = "SECONDS", default_value = "10", value_parser = seconds)]
    pub hang_timeout: Duration,

    /// Arguments for the script, as `...` and `arg`
    #[arg(last = true, value_name = "ARG")]
    pub args: Vec<String>,
}

fn assignment(text: &str) -> Result<(String, String), String> {
    let (name, value) =
        text.split_once('=').filter(|(name, _)| !name.trim().is_empty()).ok_or("it needs a name, then =")?;
    Ok((name.trim().into(), value.into()))
}

fn seconds(text: &str) -> Result<Duration, String> {
    text.parse()
        .ok()
        .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok())
        .ok_or("expected a number from 0 up".into())
}

/// The time between frames.
fn rate(text: &str) -> Result<Duration, String> {
    let per_second = seconds(text)?.as_secs_f64();
    Ok(Duration::try_from_secs_f64(1.0 / per_second).unwrap_or_default())
}

impl Run {
    pub fn builder(&self) -> HostBuilder {
        let mut builder = Host::builder(&self.script).args(&self.args);
        if let Some(device) = &self.device {
            builder = builder.device(device);
        }
        self.frames.into_iter().fold(builder, HostBuilder::frames)
    }

    /// Sends the params and inputs.
    pub fn configure(&self, host: &Host) {
        for (name, text) in &self.set {
            host.send(Command::SetParam(name.clone(), Setting::Typed(text.clone())));
        }
        for (name, path) in &self.input {
            host.set_input(name, Input::File(path.into()));
        }
    }
}
