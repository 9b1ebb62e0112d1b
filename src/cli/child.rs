//! The process that runs the script under `--watch`, so that a crash takes only this one.
//!
//! Commands come as lines of JSON on stdin, whose end is the order to leave. Notices go as marked lines of JSON
//! on stderr, among whatever the driver says there. Stdout is the user's own.

use std::{
    collections::BTreeSet,
    io::{BufRead, Write},
    path::{Path, PathBuf},
    sync::{Arc, mpsc},
    time::Duration,
};

use anyhow::Context;
use clhost::{Delivery, ErrorKind, HostBuilder, Notice, Recovery};
use serde::{Deserialize, Serialize};

use super::{FAILED, args::Run, bake, exit_now, profile::Profile, screen};
use crate::preview::feed;

pub const BRIEFING: &str = "CLHOST_CHILD";
/// Begins a notice on stderr.
pub const MARK: char = '\u{1e}';
/// How long an orderly end may take once stdin has closed. The parent may be gone, so nothing else will end it.
pub const PATIENCE: Duration = Duration::from_secs(5);
const POLL: Duration = Duration::from_millis(100);
/// How often the preview is told of frames that publish nothing.
const HEARTBEAT: Duration = Duration::from_millis(250);

/// What the parent tells a child as it starts it.
#[derive(Serialize, Deserialize)]
pub struct Briefing {
    /// The parent's folder for checkpoints.
    pub folder: PathBuf,
    pub recovery: Option<Recovery>,
    /// Where to send outputs, under `--preview`.
    pub feed: Option<feed::Address>,
}

pub fn checkpoint(folder: &Path) -> PathBuf {
    folder.join("checkpoint")
}

/// The briefing, the first line of stdin, if this process is a child.
pub fn briefing() -> Option<Briefing> {
    std::env::var_os(BRIEFING)?;
    let mut line = String::new();
    let briefing = std::io::stdin().read_line(&mut line).ok().and_then(|_| serde_json::from_str(&line).ok());
    Some(briefing.unwrap_or_else(|| exit_now(FAILED)))
}

fn tell(notice: &Notice) {
    if let Ok(json) = serde_json::to_string(notice) {
        let _ = std::io::stderr().write_all(format!("{MARK}{json}\n").as_bytes());
    }
}

enum Chore {
    Published(Vec<String>),
    Loading,
    /// With whether the version has frames.
    Loaded(bool),
    Paused(bool),
    Leave,
}

/// What the chores so far come to. Outputs are by name.
#[derive(Default)]
struct News {
    unsaved: BTreeSet<String>,
    /// Published since the last trial began.
    fresh: BTreeSet<String>,
    /// Published by the running version, once there is one.
    current: Option<BTreeSet<String>>,
    has_loaded: bool,
    has_frames: bool,
    is_paused: bool,
    is_leaving: bool,
}

impl News {
    fn take(&mut self, chore: Chore) {
        match chore {
            Chore::Published(names) => {
                let sets = [&mut self.unsaved, &mut self.fresh].into_iter().chain(&mut self.current);
                sets.for_each(|set| set.extend(names.iter().cloned()));
            }
            Chore::Loading => self.fresh.clear(),
            Chore::Loaded(has_frames) => {
                (self.has_loaded, self.has_frames, self.current) = (true, has_frames, Some(self.fresh.clone()))
            }
            Chore::Paused(is_paused) => self.is_paused = is_paused,
            Chore::Leave => self.is_leaving = true,
        }
    }

    fn is_moving(&self) -> bool {
        self.has_frames && !self.is_paused
    }
}

pub fn run(run: &Run, briefing: Briefing) -> anyhow::Result<()> {
    // Ctrl-C reaches both processes, and is the parent's to act on.
    ctrlc::set_handler(|| {})?;
    let (chores, inbox) = mpsc::channel();
    let profile = Arc::new(Profile::new(run));
    let on_notice = {
        let (chores, profile, has_page) = (chores.clone(), profile.clone(), run.preview);
        move |notice| match notice {
            Notice::Printed(ref text) => {
                screen::print(text);
                if has_page {
                    tell(&notice);
                }
            }
            Notice::Timed(sample) => profile.add(sample),
            Notice::Published(names) => drop(chores.send(Chore::Published(names))),
            notice => {
                tell(&notice);
                let _ = match &notice {
                    Notice::Loading { .. } => chores.send(Chore::Loading),
                    Notice::Loaded { schema, .. } => chores.send(Chore::Loaded(schema.has_frames)),
                    Notice::Paused(_) => chores.send(Chore::Paused(true)),
                    Notice::Resumed => chores.send(Chore::Paused(false)),
                    _ => Ok(()),
                };
                // The context is dead, and on some drivers the process with it.
                if matches!(notice, Notice::Failed { error, .. } if error.kind() == ErrorKind::DeviceLost) {
                    exit_now(FAILED);
                }
            }
        }
    };
    let Briefing { folder, recovery, feed } = briefing;
    let mut feed = feed.as_ref().map(feed::Sender::connect).transpose().context("cannot reach the preview's server")?;
    let (checkpoint, mut recipe) = (checkpoint(&folder), run.given.recipe(run.script()));
    // The parent sends these, so that a new child does not do them again.
    recipe.actions.clear();
    let mut host = recipe.host(|builder| {
        let builder = run.adjust(builder).watch(true).frame_time(run.fps).on_notice(on_notice);
        let builder = if run.preview { builder.delivery(Delivery::Always).time_stages(true) } else { builder };
        let builder = builder.checkpoints(checkpoint, run.keep_limit.saturating_mul(1 << 20));
        recovery.into_iter().fold(if run.poll { builder.poll(POLL) } else { builder }, HostBuilder::recover)
    })?;
    host.start();

    let (remote, leftovers) = (host.remote(), folder);
    std::thread::spawn(move || {
        for line in std::io::stdin().lock().lines().map_while(Result::ok) {
            serde_json::from_str(&line).into_iter().for_each(|command| remote.send(command));
        }
        let _ = chores.send(Chore::Leave);
        let _ = std::fs::remove_dir_all(leftovers);
        std::thread::sleep(PATIENCE);
        exit_now(FAILED);
    });

    let save = |outputs: &[_]| {
        if let Some(Err(error)) = run.out.as_ref().map(|folder| bake::save(outputs, folder)) {
            tell(&Notice::Warning(format!("warning: {error:#}")));
        }
    };
    let mut news = News::default();
    while !news.is_leaving {
        let first = match feed.is_some() && news.is_moving() {
            true => inbox.recv_timeout(HEARTBEAT).ok(),
            false => Some(inbox.recv().unwrap_or(Chore::Leave)),
        };
        first.into_iter().chain(inbox.try_iter()).for_each(|chore| news.take(chore));
        let state =
            || feed::State { frame: host.status().frame, is_moving: news.is_moving(), current: news.current.clone() };
        // It fails only when the server has gone, and with it the parent.
        feed.take_if(|feed| feed.send(host.outputs(), state()).is_err());
        // The preview has the outputs of every frame, and files are not to be written that often.
        if std::mem::take(&mut news.has_loaded) || !run.preview || news.current.is_some() && !news.is_moving() {
            save(&std::mem::take(&mut news.unsaved).iter().filter_map(|name| host.output(name)).collect::<Vec<_>>());
        }
    }
    let mut outputs = host.finish();
    inbox.try_iter().for_each(|chore| news.take(chore));
    outputs.retain(|output| news.unsaved.contains(&output.name));
    save(&outputs);
    profile.report(run)
}
