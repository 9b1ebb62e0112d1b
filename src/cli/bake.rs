//! `clhost SCRIPT`: one run, from start to end.

use std::{path::Path, sync::Arc, time::Duration};

use clhost::{Command, Delivery, Notice, Output};

use super::{INTERRUPTED, args::Run, exit_now, screen};

/// How long Ctrl-C waits for an orderly end. A build, a kernel or a Lua loop may not notice it.
const PATIENCE: Duration = Duration::from_millis(500);

pub fn run(run: &Run) -> anyhow::Result<()> {
    let delivery = if run.out.is_some() { Delivery::WhenStill } else { Delivery::Never };
    let builder = run.builder().interruptible(false).delivery(delivery).on_notice(|notice| match notice {
        Notice::Printed(text) => screen::print(&text),
        Notice::Warning(text) => screen::say(&text),
        Notice::Progress { done, total, label, .. } => screen::progress(done, total, label),
        Notice::Failed { error, .. } => screen::error(&error),
        _ => {}
    });
    let mut host = builder.build()?;
    let remote = host.remote();
    ctrlc::set_handler(move || {
        remote.send(Command::Cancel);
        std::thread::sleep(PATIENCE);
        screen::end_progress();
        exit_now(INTERRUPTED);
    })?;
    run.configure(&host);
    run.actions.iter().for_each(|action| host.send(Command::Action(action.clone())));
    let result = host.run();
    screen::end_progress();
    result?;
    if let Some(folder) = &run.out {
        match &save(&host.outputs(), folder)?[..] {
            [] => screen::say("the script has no outputs to write; cl.output publishes one"),
            names => screen::say(&format!("wrote {} to {}", names.join(", "), folder.display())),
        }
    }
    Ok(())
}

/// Writes outputs into a folder, and gives the files' names.
pub fn save(outputs: &[Arc<Output>], folder: &Path) -> clhost::Result<Vec<String>> {
    let mut names = Vec::new();
    for output in outputs {
        names.extend(output.save_in(folder)?.iter().filter_map(|path| Some(path.file_name()?.display().to_string())));
    }
    Ok(names)
}
