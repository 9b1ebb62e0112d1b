//! `clhost init`: a new project that runs, previews and tests as it is. No file is ever overwritten.

use std::{
    fs::{self, File},
    io::{ErrorKind, Write},
    path::Path,
};

use anyhow::Context;
use clhost::snapshot::{Case, Recipe};

use super::{ctrl_c, screen};

const SCRIPT: &str = "main.lua";
const CASE: &str = "snapshots/main.case";
/// Where `.luarc.json` has the editor look.
const LIBRARY: &str = ".clhost";

const FILES: [(&str, &str); 6] = [
    (SCRIPT, include_str!("template/main.lua")),
    ("ripples.cl", include_str!("template/ripples.cl")),
    (".luarc.json", include_str!("template/luarc.json")),
    (".vscode/extensions.json", include_str!("template/extensions.json")),
    (".vscode/settings.json", include_str!("template/settings.json")),
    (".gitignore", "/out\n"),
];

const ANNOTATIONS: &[u8] = include_bytes!("../../stdlib/annotations/cl.lua");
/// The standard library's sources carry their own annotations.
const STDLIB: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/stdlib.rs"));

pub fn run(folder: &Path) -> anyhow::Result<()> {
    ctrl_c::end_after(|| {})?;
    fs::create_dir_all(folder).with_context(|| format!("cannot make the folder {}", folder.display()))?;
    let write = |path: &Path, bytes| create(path, bytes).with_context(|| format!("cannot write {}", path.display()));
    for (name, text) in FILES {
        tell(write(&folder.join(name), text.as_bytes())?, &folder.join(name));
    }
    let (library, mut is_new) = (folder.join(LIBRARY), false);
    for (name, bytes) in STDLIB.iter().filter(|(name, _)| name.ends_with(".lua")).chain(&[("cl.lua", ANNOTATIONS)]) {
        is_new |= write(&library.join(name), bytes)?;
    }
    tell(is_new, &library);
    // A script or kernel of the user's own is not ours to run.
    let is_ours = FILES[..2]
        .iter()
        .all(|(name, text)| fs::read(folder.join(name)).is_ok_and(|on_disk| on_disk == text.as_bytes()));
    let case = folder.join(CASE);
    if [case.clone(), case.with_extension("data")].iter().any(|path| path.symlink_metadata().is_ok()) {
        tell(false, &case);
    } else if is_ours {
        record(&folder.join(SCRIPT), &case).map_err(|cause| {
            clhost::Error::new("the project is written, but has no recorded case; `clhost init` again records it")
                .with_cause(cause)
        })?;
        tell(true, &case);
    }
    screen::say(&format!(
        "\nin {}, try:\n  clhost {SCRIPT} --preview\n  clhost {SCRIPT} --out out\n  clhost test",
        folder.display()
    ));
    Ok(())
}

fn tell(is_new: bool, path: &Path) {
    screen::say(&format!("{} {}", if is_new { "wrote" } else { "kept " }, path.display()));
}

/// Says whether the file is new.
fn create(path: &Path, bytes: &[u8]) -> std::io::Result<bool> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    match File::create_new(path) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(false),
        // Half a file would be kept by the next try.
        file => file?.write_all(bytes).map(|()| true).inspect_err(|_| drop(fs::remove_file(path))),
    }
}

/// On the user's own device, and small enough to commit.
fn record(script: &Path, case: &Path) -> clhost::Result<()> {
    let mut recipe = Recipe::new(script);
    recipe.params.insert("size".into(), "64".into());
    recipe.frames = Some(3);
    let mut host = recipe.host(|builder| builder.interruptible(false))?;
    host.run()?;
    Case::record(case, &recipe, &host)
}
