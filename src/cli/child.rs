//! The process that runs the script under `--watch`, so that a crash takes only this one.
//!
//! Commands come as lines of JSON on stdin, whose end is the order to leave. Notices go as marked lines of JSON
//! on stderr, among whatever the driver says there. Stdout is the user's own.

use std::{
    io::{BufRead, Write},
    path::PathBuf,
    sync::{Arc, mpsc},
    time::Duration,
};

use clhost::{ErrorKind, HostBuilder, Notice, Recovery};
use serde::{Deserialize, Serialize};

use super::{FAILED, args::Run, bake, exit_now, profile::Profile, screen};

pub const BRIEFING: &str = "CLHOST_CHILD";
/// Begins a notice on stderr.
pub const MARK: char = '\u{1e}';
/// How long an orderly end may take once stdin has closed. The parent may be gone, so nothing else will end it.
pub const PATIENCE: Duration = Duration::from_secs(5);
const POLL: Duration = Duration::from_millis(100);

/// What the parent tells a child as it starts it.
#[derive(Serialize, Deserialize)]
pub struct Briefing {
    /// The parent's folder for checkpoints.
    pub folder: PathBuf,
    pub recovery: Option<Recovery>,
}

impl Briefing {
    pub fn checkpoint(&self) -> PathBuf {
        self.folder.join("checkpoint")
    }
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
    Save(Vec<String>),
    Leave,
}

pub fn run(run: &Run, briefing: Briefing) -> anyhow::Result<()> {
    // Ctrl-C reaches both processes, and is the parent's to act on.
    ctrlc::set_handler(|| {})?;
    let (chores, inbox) = mpsc::channel();
    let profile = Arc::new(Profile::new(run));
    let on_notice = {
        let (chores, profile) = (chores.clone(), profile.clone());
        move |notice| match notice {
            Notice::Printed(text) => screen::print(&text),
            Notice::Timed(sample) => profile.add(sample),
            Notice::Published(names) => drop(chores.send(Chore::Save(names))),
            notice => {
                tell(&notice);
                // The context is dead, and on some drivers the process with it.
                if matches!(notice, Notice::Failed { error, .. } if error.kind() == ErrorKind::DeviceLost) {
                    exit_now(FAILED);
                }
            }
        }
    };
    let (checkpoint, mut recipe) = (briefing.checkpoint(), run.given.recipe(run.script()));
    let Briefing { folder, recovery } = briefing;
    // The parent sends these, so that a new child does not do them again.
    recipe.actions.clear();
    let mut host = recipe.host(|builder| {
        let builder = run.adjust(builder).watch(true).frame_time(run.fps).on_notice(on_notice);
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
    while let Ok(Chore::Save(names)) = inbox.recv() {
        save(&names.iter().filter_map(|name| host.output(name)).collect::<Vec<_>>());
    }
    let mut outputs = host.finish();
    let unsaved: Vec<_> =
        inbox.try_iter().flat_map(|chore| if let Chore::Save(names) = chore { names } else { vec![] }).collect();
    outputs.retain(|output| unsaved.contains(&output.name));
    save(&outputs);
    profile.report(run)
}
