//! The command line.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use clap::{ArgGroup, Args, Parser, Subcommand, ValueHint};
use clhost::{Delivery, HostBuilder, Input, Preset, snapshot::Recipe};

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
    /// List a script's params, inputs, actions and presets
    Params {
        /// The Lua script
        script: PathBuf,
        /// The device to run its top level on
        #[arg(long, value_name = "SELECTOR")]
        device: Option<String>,
        /// Print them as JSON
        #[arg(long)]
        json: bool,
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

    /// Run once for each value: 1..8, a,b or 'in/*.png'. In --out, {NAME} is the value
    #[arg(long, help_heading = "Variants", conflicts_with = "live", value_name = "NAME=VALUES", value_parser = assignment)]
    pub each: Vec<(String, String)>,
    /// Make only this share of the runs, counting from 1
    #[arg(long, help_heading = "Variants", requires = "each", value_name = "I/N", value_parser = share)]
    pub shard: Option<(usize, usize)>,
    /// Write each run's params and files as JSON
    #[arg(long, help_heading = "Variants", conflicts_with = "live", value_name = "FILE")]
    pub manifest: Option<PathBuf>,

    /// Check each launch for overruns, NaN and infinity; with =deep, for races and wild reads, on Oclgrind
    #[arg(long, help_heading = "Diagnosis", value_name = "deep", require_equals = true, value_parser = ["deep"], hide_possible_values = true)]
    pub check: Option<Option<String>>,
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
    /// The most device memory for rewind's earlier states, and again for the inspector's capture
    #[arg(long, help_heading = "Live editing", requires = "preview", value_name = "MIB", default_value_t = 1024)]
    pub history_limit: usize,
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
    /// Take params and inputs from presets/NAME.toml beside the script, or from a file
    #[arg(long, value_name = "NAME")]
    pub preset: Vec<String>,
    /// Set a param
    #[arg(long, value_name = "NAME=VALUE", value_parser = assignment)]
    pub set: Vec<(String, String)>,
    /// Supply an input; NAME.OPTION=VALUE says how to read its file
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

fn share(text: &str) -> Result<(usize, usize), String> {
    let parts =
        text.split_once('/').and_then(|(share, shares)| share.trim().parse().ok().zip(shares.trim().parse().ok()));
    parts.filter(|&(share, shares)| (1..=shares).contains(&share)).ok_or("expected 1/N to N/N, such as 3/16".into())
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
    pub fn is_empty(&self) -> bool {
        let Self { preset, set, input, actions, frames, args } = self;
        [preset, actions, args].iter().all(|list| list.is_empty())
            && set.is_empty()
            && input.is_empty()
            && frames.is_none()
    }

    /// `varied` are the names of `--each`, whose inputs can be given options too.
    pub fn recipe(&self, script: &Path, varied: &[(String, String)]) -> clhost::Result<Recipe> {
        let mut recipe = Recipe::new(script);
        for name in &self.preset {
            recipe = recipe.with_preset(Preset::find(script, name)?);
        }
        recipe.params = self.set.iter().cloned().collect();
        let given = || self.input.iter().chain(varied).map(|(name, _)| name).chain(recipe.inputs.keys());
        // An input's own name may have a dot in it.
        let as_option = |(name, value): &(String, String)| {
            let (input, option) = name.rsplit_once('.').filter(|(input, _)| given().any(|other| other == input))?;
            (Input::is_file_option(option) && !Path::new(value).is_file())
                .then(|| (input.to_owned(), option.to_owned()))
        };
        let (options, files): (Vec<_>, Vec<_>) =
            self.input.iter().map(|one| (as_option(one), one)).partition(|(option, _)| option.is_some());
        for (_, (name, path)) in files {
            recipe.input_options.remove(name);
            recipe.inputs.insert(name.clone(), path.into());
        }
        for ((input, option), value) in options.into_iter().filter_map(|(option, (_, value))| Some((option?, value))) {
            recipe.input_options.entry(input).or_default().insert(option, value.clone());
        }
        (recipe.frames, recipe.actions, recipe.args) = (self.frames, self.actions.clone(), self.args.clone());
        Ok(recipe)
    }
}

impl Run {
    pub fn script(&self) -> &Path {
        self.script.as_deref().unwrap_or(Path::new(""))
    }

    pub fn recipe(&self) -> clhost::Result<Recipe> {
        self.given.recipe(self.script(), &self.each)
    }

    pub fn is_checked_deeply(&self) -> bool {
        matches!(self.check, Some(Some(_)))
    }

    /// Applies the options that a recipe does not hold.
    pub fn adjust(&self, builder: HostBuilder) -> HostBuilder {
        let builder = builder
            .standard_streams(true)
            .check(self.check == Some(None))
            .profile(self.profile || self.trace.is_some());
        let builder = builder.delivery(if self.out.is_some() { Delivery::WhenStill } else { Delivery::Never });
        let builder = std::env::current_exe().into_iter().fold(builder, HostBuilder::worker);
        self.device.iter().filter(|_| !self.is_checked_deeply()).fold(builder, HostBuilder::device)
    }
}
