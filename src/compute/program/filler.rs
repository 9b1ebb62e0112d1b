//! Filling the build cache from another process, so that a run need not wait for binaries that only the next will use.
//! As with the cache itself, whatever goes wrong costs no more than a rebuild.

use std::{
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use serde::{Deserialize, Serialize};

use super::cache::{Cache, cache_key};
use crate::{
    data::Digest,
    driver::{self, Context, DeviceId, DeviceInfo},
    system::WORKER_ARGUMENT,
};

/// Tells a worker that it has the cache's folder to fill, and no client.
const FOLDER_VARIABLE: &str = "CLHOST_CACHE_TO_FILL";

/// A program that the cache lacks.
#[derive(Serialize, Deserialize)]
pub(super) struct Unbuilt {
    pub key: Digest,
    /// Stands for its device and driver.
    pub compiler: Digest,
    pub text: String,
    pub options: String,
    /// What is stored with its binary.
    pub description: serde_json::Value,
}

/// Starts `filler`, and does not wait for it.
pub(super) fn start(filler: &Path, folder: &Path, programs: Vec<Unbuilt>) -> Option<()> {
    std::fs::create_dir_all(folder).ok()?;
    let mut command = Command::new(filler);
    command.arg(WORKER_ARGUMENT).env(FOLDER_VARIABLE, folder).envs(driver::loader_variable());
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().ok()?;
    let sent = serde_json::to_writer(std::io::BufWriter::new(child.stdin.take()?), &programs);
    std::thread::Builder::new().spawn(move || child.wait()).ok().and(sent.ok())
}

/// Fills the cache, if this process was started for that. Says whether it was.
pub fn fill_cache_if_asked() -> bool {
    let Some(folder) = std::env::var_os(FOLDER_VARIABLE) else { return false };
    fill(folder.into());
    true
}

fn fill(folder: PathBuf) -> Option<()> {
    let programs: Vec<Unbuilt> = serde_json::from_reader(std::io::stdin().lock()).ok()?;
    #[cfg(unix)]
    let _ = rustix::process::nice(10);
    // Fillers take turns where a folder can be locked, and so do not all build the same.
    let _turn = std::fs::File::open(&folder).and_then(|folder| folder.lock().map(|()| folder));
    let cache = Cache(Some(folder.clone()));
    // A folder that has been deleted meanwhile is not made again.
    let is_wanted = |program: &Unbuilt| folder.is_dir() && cache.get::<serde_json::Value>(&program.key).is_none();
    let mut devices = None;
    for program in programs.iter().filter(|program| is_wanted(program)) {
        let devices = devices.get_or_insert_with(|| driver::list_devices().unwrap_or_default());
        if let Some(binary) = build(devices, program).filter(|_| folder.is_dir()) {
            cache.put(&program.key, &program.description, &binary);
        }
    }
    cache.prune()
}

fn build(devices: &[(DeviceId, DeviceInfo)], program: &Unbuilt) -> Option<Vec<u8>> {
    let &(device, ref info) = devices.iter().find(|(_, info)| cache_key(info, &[]) == program.compiler)?;
    info.quirks.set_environment();
    let context = Context::new(device).ok()?;
    let built = driver::Program::from_source(&context, &program.text).ok()?;
    built.build(device, &program.options).ok()?;
    built.binary(device)
}
