//! `clhost SCRIPT`: one run from start to end, or with `--each` one for each variant.

use std::{
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
    },
    time::Duration,
};

use clhost::{Command, Delivery, ErrorKind, Export, ExportedFile, Host, Notice, OutputSet, snapshot::Recipe};
use parking_lot::Mutex;

use super::{Status, args::Run, ctrl_c, manifest::Manifest, profile::Profile, screen, variants, written};

/// How long Ctrl-C waits for an orderly end. A build, a kernel or a Lua loop may not notice it.
const PATIENCE: Duration = Duration::from_millis(500);

/// What the host's threads share with this one.
#[derive(Default)]
struct Shared {
    /// The files of the run that is under way.
    export: Mutex<Option<Export>>,
    /// With `--each`: how many runs are over, and how many there are.
    runs_done: AtomicUsize,
    run_count: AtomicUsize,
    /// Whether `--check=deep` has found a fault.
    has_findings: AtomicBool,
}

impl Shared {
    /// Among many runs, a script's own progress moves the one bar that counts them.
    fn show_progress(&self, done: f64, total: f64, label: Option<String>) {
        match (self.runs_done.load(SeqCst), self.run_count.load(SeqCst)) {
            (_, 0) => screen::progress(done, total, label),
            (over, all) => {
                let part = if total > 0.0 { (done / total).min(0.999) } else { 0.0 };
                screen::progress(over as f64 + part, all as f64, Some(format!("run {} of {all}", over + 1)));
            }
        }
    }
}

struct Baker {
    host: Host,
    shared: Arc<Shared>,
}

pub fn run(run: &Run) -> anyhow::Result<()> {
    if run.each.is_empty() {
        clhost::explain_crashes();
    }
    let (recipe, profile) = (run.recipe()?, Arc::new(Profile::new(run)));
    let mut baker = Baker::new(run, &recipe, profile.clone())?;
    let mut manifest = Manifest::new(run.manifest.as_deref(), run.script());
    let result = match run.each.is_empty() {
        true => baker.bake_one(run, &recipe, &mut manifest),
        false => baker.bake_each(run, &recipe, &mut manifest),
    };
    screen::end_progress();
    // Ctrl-C is how frames with no end are profiled.
    let reported = profile.report(run);
    result.and(reported)?;
    if run.is_checked_deeply() && baker.shared.has_findings.load(SeqCst) {
        return Err(Status::Failed.into());
    }
    Ok(())
}

impl Baker {
    fn new(run: &Run, recipe: &Recipe, profile: Arc<Profile>) -> anyhow::Result<Self> {
        let shared = Arc::new(Shared::default());
        let (for_notices, for_frames, for_ctrl_c) = (shared.clone(), shared.clone(), shared.clone());
        let on_notice = move |notice| match notice {
            Notice::Printed(text) => screen::print(&text),
            Notice::Warning(text) => screen::say(&text),
            Notice::Logged(line) => screen::pass_on(&line).into_iter().for_each(screen::say),
            Notice::Progress { done, total, label, .. } => for_notices.show_progress(done, total, label),
            Notice::Failed { error, .. } => {
                for_notices.has_findings.store(true, SeqCst);
                screen::error(&error);
            }
            Notice::Timed(sample) => profile.add(sample),
            _ => {}
        };
        let on_frame =
            move |frame: Arc<_>| Ok(for_frames.export.lock().iter_mut().try_for_each(|to| to.add_frame(&frame))?);
        // Each run asks for them itself, since a run uses them up.
        let mut recipe = recipe.clone();
        recipe.actions.clear();
        let host = recipe.host(|builder| {
            let builder = run.adjust(builder).interruptible(false).on_notice(on_notice).isolated(!run.each.is_empty());
            if run.out.is_some() { builder.delivery(Delivery::OnRequest).on_sequence(on_frame) } else { builder }
        })?;
        let remote = host.remote();
        ctrl_c::end_after(move || {
            remote.send(Command::Cancel);
            std::thread::sleep(PATIENCE);
            // Dropping it removes the frames that have been written.
            drop(for_ctrl_c.export.try_lock_for(PATIENCE).map(|mut export| export.take()));
        })?;
        Ok(Self { host, shared })
    }

    /// Runs the script, and writes its outputs if there is a folder for them.
    fn bake(&mut self, actions: &[String], out: Option<&Path>) -> clhost::Result<Vec<ExportedFile>> {
        actions.iter().for_each(|name| self.host.send(Command::Action(name.clone())));
        *self.shared.export.lock() = out.map(Export::new);
        let result = self.host.run();
        let export = self.shared.export.lock().take();
        result?;
        let OutputSet { mut outputs, stale, .. } = self.host.output_set();
        outputs.retain(|output| !stale.contains(&output.name));
        export.map_or(Ok(Vec::new()), |export| export.finish(&outputs, &self.host.remote()))
    }

    fn bake_one(&mut self, run: &Run, recipe: &Recipe, manifest: &mut Manifest) -> anyhow::Result<()> {
        let files = self.bake(&recipe.actions, run.out.as_deref())?;
        screen::end_progress();
        if let Some(folder) = &run.out {
            screen::say(&written::summary(&files, folder));
            written::warnings(&files).iter().for_each(|warning| screen::say(warning));
        }
        manifest.add(&self.host, &recipe.inputs, run.out.as_deref(), Ok(&files));
        Ok(manifest.write()?)
    }

    fn bake_each(&mut self, run: &Run, recipe: &Recipe, manifest: &mut Manifest) -> anyhow::Result<()> {
        let (all, mut failed) = (variants::plan(run, recipe, &mut self.host)?, Vec::new());
        self.shared.run_count.store(all.len(), SeqCst);
        for (index, variant) in all.iter().enumerate() {
            self.shared.runs_done.store(index, SeqCst);
            self.shared.show_progress(0.0, 1.0, None);
            let mut inputs = recipe.inputs.clone();
            variant.give(&self.host, recipe, &mut inputs);
            let baked = self.bake(&recipe.actions, variant.out.as_deref());
            let title = format!("[{}/{}] {variant}", index + 1, all.len());
            match &baked {
                _ if ctrl_c::was_pressed() => return Err(Status::Interrupted.into()),
                // No other variant would fare better with a wrong name, or a device that is not there.
                Err(error) if error.kind() == ErrorKind::Usage && index == 0 => return Err(error.clone().into()),
                Err(error) => {
                    screen::say(&format!("{title} failed\n{}", error.report(true)));
                    failed.push(variant.to_string());
                }
                Ok(files) => {
                    let what = variant.out.as_ref().map_or("done".into(), |folder| written::summary(files, folder));
                    screen::say(&format!("{title}: {what}"));
                    written::warnings(files).iter().for_each(|warning| screen::say(warning));
                }
            }
            manifest.add(&self.host, &inputs, variant.out.as_deref(), baked.as_deref());
            if baked.is_err() {
                manifest.correct_params(variant.params());
            }
        }
        screen::end_progress();
        manifest.write()?;
        if all.is_empty() {
            screen::say("this shard has no runs");
        }
        if failed.is_empty() {
            return Ok(());
        }
        screen::say(&format!("{} of {} runs failed: {}", failed.len(), all.len(), failed.join("; ")));
        Err(Status::Failed.into())
    }
}
