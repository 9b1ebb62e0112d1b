//! `clhost test`: recording cases, and replaying them.

use std::{
    path::{Path, PathBuf},
    sync::{Arc, mpsc},
    time::Instant,
};

use clhost::{
    Error, ErrorKind, Host, Notice, Output,
    snapshot::{Case, Failure, Recipe},
};

use super::{Status, args::Test, ctrl_c, junit, screen};

/// One case on one device.
pub struct Outcome {
    pub case: String,
    pub device: Option<String>,
    pub seconds: f64,
    /// What went wrong, as it is shown.
    pub problem: Option<String>,
}

/// A device's selector, and its name if the output is to say it.
type Device = (Option<String>, Option<String>);

pub fn run(test: &Test) -> anyhow::Result<()> {
    ctrl_c::end_after(|| {})?;
    if !test.given.is_empty() && (!test.update || test.scripts.is_empty()) {
        return Err(Status::usage(
            "a case replays with the options that it was recorded with: clhost test --update SCRIPT [OPTIONS]",
        ));
    }
    let devices: Vec<Device> = match test.device.as_deref() {
        Some("all") if test.update => return Err(Status::usage("a case is recorded on one device, not on all")),
        Some("all") => (0..)
            .zip(clhost::devices()?)
            .map(|(index, info): (usize, _)| (Some(index.to_string()), Some(info.name)))
            .collect(),
        selector => vec![(selector.map(Into::into), None)],
    };
    if test.update {
        return update(test, &devices[0]);
    }
    let cases = chosen_cases(test)?;
    let mut outcomes = Vec::new();
    for (path, device) in cases.iter().flat_map(|path| devices.iter().map(move |device| (path, device))) {
        let (case, started) = (case_name(test, path), Instant::now());
        let problem = replay(test, path, device).unwrap_or_else(|error| Some(error.report(false)));
        let on = device.1.as_ref().map(|name| format!(" on {name}")).unwrap_or_default();
        match &problem {
            None => screen::say(&format!("\x1b[32mok\x1b[0m      {case}{on}")),
            Some(problem) => {
                screen::say(&format!("\x1b[1;91mFAILED\x1b[0m  {case}{on}\n  {}", problem.replace('\n', "\n  ")))
            }
        }
        outcomes.push(Outcome { case, device: device.1.clone(), seconds: started.elapsed().as_secs_f64(), problem });
    }
    if let Some(path) = &test.junit {
        junit::write(path, &outcomes)?;
    }
    let failed = outcomes.iter().filter(|outcome| outcome.problem.is_some()).count();
    screen::say(&format!("{} passed, {failed} failed", outcomes.len() - failed));
    if failed > 0 { Err(Status::Failed.into()) } else { Ok(()) }
}

fn case_name(test: &Test, path: &Path) -> String {
    path.strip_prefix(&test.snapshots).unwrap_or(path).with_extension("").display().to_string()
}

fn is_same_file(a: &Path, b: &Path) -> bool {
    a.canonicalize().is_ok_and(|a| b.canonicalize().is_ok_and(|b| a == b))
}

/// Every case under a folder, which need not exist.
fn cases_in(folder: &Path) -> walkdir::Result<Vec<PathBuf>> {
    let mut cases = Vec::new();
    for entry in walkdir::WalkDir::new(folder).follow_links(true).sort_by_file_name() {
        let path = match entry {
            Ok(entry) => entry.into_path(),
            // A link to nothing, or no folder at all.
            Err(error) if error.path().is_some_and(|path| !path.exists()) => error.path().unwrap_or(folder).into(),
            Err(error) => return Err(error),
        };
        if path != folder && path.extension() == Some("case".as_ref()) {
            cases.push(path);
        }
    }
    Ok(cases)
}

/// The cases of the scripts and name given, or all. One that cannot be read may be anyone's, so it is among them.
fn chosen_cases(test: &Test) -> anyhow::Result<Vec<PathBuf>> {
    let mut cases = cases_in(&test.snapshots)?;
    cases.retain(|path| test.name.as_ref().is_none_or(|name| *name == case_name(test, path)));
    let is_of =
        |path: &Path, script: &Path| Case::open(path).map_or(true, |case| is_same_file(&case.recipe().script, script));
    let unrecorded = test.scripts.iter().find(|script| !cases.iter().any(|path| is_of(path, script)));
    if cases.is_empty() || unrecorded.is_some() {
        let script = unrecorded.map(|script| script.display().to_string());
        let named = test.name.as_ref().map(|name| format!(" named '{name}'")).unwrap_or_default();
        let of = script.as_ref().map(|script| format!(" of {script}")).unwrap_or_default();
        let script = script.as_deref().unwrap_or("SCRIPT");
        anyhow::bail!(
            "there is no case{named}{of} in {}; record one with `clhost test --update {script}`",
            test.snapshots.display()
        );
    }
    cases.retain(|path| test.scripts.is_empty() || test.scripts.iter().any(|script| is_of(path, script)));
    Ok(cases)
}

/// A host that has run, and the frames of its sequences.
struct Baked {
    host: Host,
    frames: Vec<Arc<Output>>,
}

impl Baked {
    fn all_outputs(self) -> Vec<Arc<Output>> {
        [self.host.outputs(), self.frames].concat()
    }
}

/// Runs a recipe. What the script prints is shown only if it fails.
fn bake(test: &Test, recipe: &Recipe, device: &Device) -> clhost::Result<Baked> {
    let (sender, frames) = mpsc::channel();
    let mut host = recipe.host(|builder| {
        let builder = builder.interruptible(false).check(test.check).on_sequence(move |frame| Ok(sender.send(frame)?));
        device.0.iter().fold(builder, |builder, selector| builder.device(selector))
    })?;
    let result = host.run();
    for notice in host.notices().try_iter().filter(|_| result.is_err()) {
        if let Notice::Printed(text) = notice {
            screen::print(&text);
        }
    }
    match result {
        Err(error) if matches!(error.kind(), ErrorKind::Exit(_)) => Err(Error::new(error.message())),
        result => result.map(|()| Baked { host, frames: frames.try_iter().collect() }),
    }
}

/// What is wrong with a case's outputs, if anything is.
fn replay(test: &Test, path: &Path, device: &Device) -> clhost::Result<Option<String>> {
    let failures = test.snapshots.join("failures");
    let on = device.0.as_ref().filter(|_| device.1.is_some()).map(|index| format!(" on {index}")).unwrap_or_default();
    let evidence = failures.join(case_name(test, path) + &on);
    // What an earlier run left there would mislead.
    for stale in std::fs::read_dir(&evidence).into_iter().flatten().flatten().map(|entry| entry.path()) {
        if stale.extension().is_some_and(|extension| ["npy", "png", "json"].iter().any(|ours| extension == *ours)) {
            let _ = std::fs::remove_file(stale);
        }
    }
    let _ = std::fs::remove_dir(&evidence);
    let case = Case::open(path)?;
    // A damaged case is told before its script is run.
    case.check(&[], None)?;
    let found = case.check(&bake(test, case.recipe(), device)?.all_outputs(), Some(&evidence))?;
    if evidence.exists() {
        let _ = std::fs::write(failures.join(".gitignore"), "*\n");
    }
    Ok(describe(&found))
}

/// A line or more for each failure, if there are any.
fn describe(failures: &[Failure]) -> Option<String> {
    (!failures.is_empty()).then(|| failures.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n"))
}

fn update(test: &Test, device: &Device) -> anyhow::Result<()> {
    let mut wanted = Vec::new();
    if test.scripts.is_empty() {
        for path in chosen_cases(test)? {
            wanted.push((Case::open(&path)?.recipe().clone(), path));
        }
    }
    if test.name.is_some() && test.scripts.len() > 1 {
        return Err(Status::usage("--name names the case of one script"));
    }
    for script in &test.scripts {
        let name = test.name.clone().unwrap_or_else(|| script.file_stem().unwrap_or_default().display().to_string());
        if name.is_empty() || name.starts_with('.') || name.contains(['/', '\\', ':']) {
            return Err(Status::usage(format!("'{name}' cannot be the name of a case's file")));
        }
        let (path, mut recipe) = (test.snapshots.join(format!("{name}.case")), test.given.recipe(script, &[])?);
        match Case::open(&path).map(|case| case.recipe().clone()) {
            Ok(old)
                if old.script.exists() && !is_same_file(&old.script, script)
                    || wanted.iter().any(|(_, other)| *other == path) =>
            {
                return Err(Status::usage(format!("the case '{name}' is another script's; choose a name with --name")));
            }
            // Recording again without options keeps those that the case has.
            Ok(mut old) if recipe == Recipe::new(script) => {
                old.script = recipe.script;
                recipe = old;
            }
            _ => {}
        }
        wanted.push((recipe, path));
    }
    for (recipe, path) in wanted {
        let Baked { host, frames } = bake(test, &recipe, device)?;
        Case::record_with_frames(&path, &recipe, &host, &frames)?;
        let names: Vec<_> = host.outputs().iter().map(|output| output.name.clone()).collect();
        screen::say(&format!("recorded {} in {}", names.join(", "), path.display()));
        // Lua seeds its string hashes, and so the order of `pairs`, from the time in seconds and from addresses,
        // one of them on the stack. While `host` lives so does its thread, and the second run gets another stack.
        if let Some(problem) = difference_on_a_second_run(test, &path, &recipe, device) {
            screen::say(&format!(
                "warning: the outputs do not repeat, so the case '{}' will fail at random. On a second run:\n  {}\n\
                 Usual causes are the order of `pairs` (sort the keys), the clock, and a race in a kernel.",
                case_name(test, &path),
                problem.replace('\n', "\n  ")
            ));
        }
    }
    Ok(())
}

/// How a case that has just been recorded fails when it is replayed, if it does.
fn difference_on_a_second_run(test: &Test, path: &Path, recipe: &Recipe, device: &Device) -> Option<String> {
    match bake(test, recipe, device).and_then(|baked| Case::open(path)?.check(&baked.all_outputs(), None)) {
        Ok(failures) => describe(&failures),
        Err(error) => Some(error.report(false)),
    }
}
