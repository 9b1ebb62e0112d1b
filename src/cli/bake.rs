//! `clhost SCRIPT`: one run, from start to end.

use std::{
    collections::HashMap,
    panic::resume_unwind,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use clhost::{Command, Notice, Output};

use super::{INTERRUPTED, args::Run, exit_now, profile::Profile, screen};

/// How long Ctrl-C waits for an orderly end. A build, a kernel or a Lua loop may not notice it.
const PATIENCE: Duration = Duration::from_millis(500);
/// One file is written by one thread, which cannot keep up with a disk's cache.
const SAVED_AT_ONCE: usize = 4;

pub fn run(run: &Run) -> anyhow::Result<()> {
    let profile = Arc::new(Profile::new(run));
    let samples = profile.clone();
    let on_notice = move |notice| match notice {
        Notice::Printed(text) => screen::print(&text),
        Notice::Warning(text) => screen::say(&text),
        Notice::Progress { done, total, label, .. } => screen::progress(done, total, label),
        Notice::Failed { error, .. } => screen::error(&error),
        Notice::Timed(sample) => samples.add(sample),
        _ => {}
    };
    let mut host =
        run.given.recipe(run.script()).host(|builder| run.adjust(builder).interruptible(false).on_notice(on_notice))?;
    let remote = host.remote();
    end_on_ctrl_c(move || {
        remote.send(Command::Cancel);
        std::thread::sleep(PATIENCE);
    })?;
    let result = host.run();
    screen::end_progress();
    // Ctrl-C is how frames with no end are profiled.
    let reported = profile.report(run);
    result?;
    if let Some(folder) = &run.out {
        match &save(&host.outputs(), folder)?[..] {
            [] => screen::say("the script has no outputs to write; cl.output publishes one"),
            names => screen::say(&format!("wrote {} to {}", names.join(", "), folder.display())),
        }
    }
    reported
}

/// Ends the process on Ctrl-C, once `first` has returned.
pub fn end_on_ctrl_c(first: impl Fn() + Send + 'static) -> anyhow::Result<()> {
    Ok(ctrlc::set_handler(move || {
        first();
        screen::end_progress();
        exit_now(INTERRUPTED);
    })?)
}

/// Writes outputs into a folder, and gives the files' names.
fn save(outputs: &[Arc<Output>], folder: &Path) -> clhost::Result<Vec<String>> {
    refuse_clashes(outputs)?;
    let mut names = Vec::new();
    for paths in save_each(outputs, folder) {
        names.extend(paths?.iter().filter_map(|path| Some(path.file_name()?.display().to_string())));
    }
    Ok(names)
}

/// Writes several outputs at a time, and gives the files of each, or why it failed.
pub fn save_each(outputs: &[Arc<Output>], folder: &Path) -> Vec<clhost::Result<Vec<PathBuf>>> {
    let mut saved = Vec::new();
    for together in outputs.chunks(SAVED_AT_ONCE) {
        std::thread::scope(|scope| {
            let saves: Vec<_> = together.iter().map(|output| scope.spawn(|| output.save_in(folder))).collect();
            saved.extend(saves.into_iter().map(|save| save.join().unwrap_or_else(|panic| resume_unwind(panic))));
        });
    }
    saved
}

/// Where letter case does not tell files apart, one output's file would replace another's.
pub fn refuse_clashes(outputs: &[Arc<Output>]) -> clhost::Result<()> {
    if cfg!(any(windows, target_os = "macos")) {
        let mut seen = HashMap::new();
        for Output { name, .. } in outputs.iter().map(Arc::as_ref) {
            if let Some(other) = seen.insert(name.to_lowercase(), name) {
                return Err(clhost::Error::new(format!("the outputs '{other}' and '{name}' would be one file here")));
            }
        }
    }
    Ok(())
}
