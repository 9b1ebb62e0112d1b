//! The command line.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use clap::{ArgGroup, Args, Parser, Subcommand, ValueHint};
use clhost::{Delivery, HostBuilder, snapshot::Recipe};

/// Runs OpenCL pipelines written in Lua.
#[derive(Parser)]
#[command(
    name = "clhost",
    bin_name = "clhost",
    version,
    args_conflicts_with_subcommands = true,
    subcommand_negates_reqs = true,
    arg_required_else_help = true
)]
#[command(override_usage = "clhost SCRIPT [OPTIONS] [-- ARG...]\n       clhost COMMAND")]
pub struct Cli {
    #[command(subcommand)]
    pub task: Option<Task>,
    #[command(flatten)]
    pub run: Run,
}

#[derive(Subcommand)]
pub enum Task {
    /// Replay the recorded cases, or record them
    Test(Box<Test>),
    /// List the OpenCL devices, or test one
    Devices {
        /// Check a device against answers computed on the host: the default one, one as for --device, or `all`
        #[arg(long, value_name = "SELECTOR")]
        test: Option<Option<String>>,
    },
    /// List a script's params, inputs and actions
    Params {
        /// The Lua script
        script: PathBuf,
        /// The device to run its top level on
        #[arg(long, value_name = "SELECTOR")]
        device: Option<String>,
    },
    /// Write a small project: a script, a kernel, a recorded case and editor settings
    Init {
        /// The project's folder; no file that is there is overwritten
        #[arg(value_name = "DIR", value_hint = ValueHint::DirPath)]
        folder: PathBuf,
    },
    /// Print a script that makes a shell complete clhost's commands and options
    Completions { shell: clap_complete::Shell },
}

#[derive(Args)]
#[command(group = ArgGroup::new("live").args(["watch", "preview"]).multiple(true))]
pub struct Run {
    /// The Lua script
    #[arg(required = true)]
    pub script: Option<PathBuf>,
    #[command(flatten)]
    pub given: Given,
    /// Write the outputs to this folder
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// An index from `clhost devices`, gpu, cpu, or part of a name [env: CLHOST_DEVICE]
    #[arg(long, value_name = "SELECTOR")]
    pub device: Option<String>,

    /// Check each launch for overruns, NaN and infinity
    #[arg(long, help_heading = "Diagnosis")]
    pub check: bool,
    /// Show the device's time for each kernel, transfer and stage
    #[arg(long, help_heading = "Diagnosis")]
    pub profile: bool,
    /// Write a timeline that Perfetto opens
    #[arg(long, help_heading = "Diagnosis", value_name = "FILE")]
    pub trace: Option<PathBuf>,

    /// Keep running, and reload when any file that the script uses is saved
    #[arg(long, help_heading = "Live editing")]
    pub watch: bool,
    /// As --watch, and show the outputs and params in a browser
    #[arg(long, help_heading = "Live editing")]
    pub preview: bool,
    /// The preview's port on 127.0.0.1, in place of any free one
    #[arg(long, help_heading = "Live editing", requires = "preview", value_name = "N")]
    pub port: Option<u16>,
    /// Only print the preview's address
    #[arg(long, help_heading = "Live editing", requires = "preview")]
    pub no_open: bool,
    /// Frames a second; 0 for as fast as they run
    #[arg(long, help_heading = "Live editing", requires = "live", value_name = "N", default_value = "60", value_parser = rate)]
    pub fps: Duration,
    /// Look for edits on a timer, for mounts that send no events
    #[arg(long, help_heading = "Live editing", requires = "live")]
    pub poll: bool,
    /// The most kept state to hold against a crash
    #[arg(long, help_heading = "Live editing", requires = "live", value_name = "MIB", default_value_t = 1024)]
    pub keep_limit: usize,
    /// How long a kernel may run before it counts as hung
    #[arg(long, help_heading = "Live editing", requires = "live", value_name = "SECONDS", default_value = "10", value_parser = seconds)]
    pub hang_timeout: Duration,
}

#[derive(Args)]
pub struct Test {
    /// Only the cases of these scripts
    #[arg(value_name = "SCRIPT")]
    pub scripts: Vec<PathBuf>,
    /// Record the outputs, with the options given; with no script, record every case again
    #[arg(long)]
    pub update: bool,
    /// The case's name, in place of the script's
    #[arg(long, value_name = "CASE")]
    pub name: Option<String>,
    #[command(flatten)]
    pub given: Given,
    /// As for a run, or `all`
    #[arg(long, value_name = "SELECTOR")]
    pub device: Option<String>,
    /// Check each launch for overruns, NaN and infinity
    #[arg(long)]
    pub check: bool,
    /// Write the results as JUnit XML
    #[arg(long, value_name = "FILE", conflicts_with = "update")]
    pub junit: Option<PathBuf>,
    /// The folder of the cases
    #[arg(long, value_name = "DIR", default_value = "snapshots")]
    pub snapshots: PathBuf,
}

// What decides a script's outputs.
#[derive(Args)]
pub struct Given {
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

impl Given {
    pub fn recipe(&self, script: &Path) -> Recipe {
        let mut recipe = Recipe::new(script);
        recipe.params = self.set.iter().cloned().collect();
        recipe.inputs = self.input.iter().map(|(name, path)| (name.clone(), path.into())).collect();
        (recipe.frames, recipe.actions, recipe.args) = (self.frames, self.actions.clone(), self.args.clone());
        recipe
    }
}

impl Run {
    pub fn script(&self) -> &Path {
        self.script.as_deref().unwrap_or(Path::new(""))
    }

    /// Applies the options that a recipe does not hold.
    pub fn adjust(&self, builder: HostBuilder) -> HostBuilder {
        let builder = builder.standard_streams(true).check(self.check).profile(self.profile || self.trace.is_some());
        let builder = builder.delivery(if self.out.is_some() { Delivery::WhenStill } else { Delivery::Never });
        let builder = std::env::current_exe().into_iter().fold(builder, HostBuilder::worker);
        self.device.iter().fold(builder, HostBuilder::device)
    }
}
