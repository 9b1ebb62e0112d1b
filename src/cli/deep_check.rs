//! `--check=deep`: the same command again, in a process whose driver is Oclgrind.

use std::{
    path::Path,
    process::{Command, Stdio},
};

use anyhow::Context;

use super::{FAILED, INTERRUPTED, Status, args::Run, exit_now, screen};

/// Set for that process. The library reads Oclgrind's findings from the file that it names.
const LOG_VARIABLE: &str = "CLHOST_OCLGRIND_LOG";
const LIBRARIES: [&str; 5] = [
    "/usr/lib/oclgrind/liboclgrind-rt.so",
    "/usr/lib64/liboclgrind-rt.so",
    "/usr/local/lib/liboclgrind-rt.so",
    "/opt/homebrew/lib/liboclgrind-rt.dylib",
    r"C:\Program Files\Oclgrind\lib\oclgrind-rt.dll",
];
const ADVICE: &str = "--check=deep runs the script on Oclgrind, a simulator, which was not found.\n\
    On Debian and Ubuntu, `apt install oclgrind`; otherwise get it from https://github.com/jrprice/Oclgrind.\n\
    CLHOST_OCLGRIND names its library, liboclgrind-rt.so or oclgrind-rt.dll, if that is not in the usual place";
const CANNOT_START: &str = "cannot start clhost on Oclgrind";

pub fn is_on_oclgrind() -> bool {
    std::env::var_os(LOG_VARIABLE).is_some()
}

/// Runs the script twice. The search for uninitialised values crashes on many kernels, so it has a run of its own.
pub fn start_on_oclgrind(run: &Run) -> anyhow::Result<()> {
    let chosen = std::env::var("CLHOST_OCLGRIND").ok().filter(|path| !path.is_empty());
    let mut places = chosen.as_deref().map_or(LIBRARIES.to_vec(), |path| vec![path]).into_iter();
    let library = places.find(|path| Path::new(path).is_file()).ok_or_else(|| Status::usage(ADVICE))?;
    if let Some(device) = &run.device {
        screen::say(&format!("warning: --check=deep runs on Oclgrind, and not on --device {device}"));
    }
    let folder = tempfile::tempdir().context("cannot make a folder for Oclgrind's log")?;
    // Ctrl-C reaches both processes, and is the other's to act on.
    ctrlc::set_handler(|| {})?;

    let mut first = on_oclgrind(library, &folder.path().join("races"))?;
    let status = first.env("OCLGRIND_DATA_RACES", "1").status().context(CANNOT_START)?;
    if !status.success() || run.watch || run.preview {
        drop(folder);
        exit_now(status.code().and_then(|code| code.try_into().ok()).unwrap_or(FAILED));
    }

    let mut second = on_oclgrind(library, &folder.path().join("uninitialised"))?;
    // The optimiser would put any value that suits it in the place of an uninitialised one.
    second.env("OCLGRIND_UNINITIALIZED", "1").env("OCLGRIND_BUILD_OPTIONS", "-cl-opt-disable");
    // That search takes what has been filled for uninitialised.
    let ended = second.env("CLHOST_QUIRKS", "unreliable_fill").stdout(Stdio::null()).output().context(CANNOT_START)?;
    let said = String::from_utf8_lossy(&ended.stderr);
    if said.lines().any(|line| line.starts_with("error: ") && line.contains("uninitialized")) {
        screen::say(said.trim_end());
        return Err(Status::Failed.into());
    }
    screen::say(match ended.status.code() {
        Some(0) => "Oclgrind found no race, wild access or uninitialised value",
        Some(code) if code == i32::from(INTERRUPTED) => return Err(Status::Interrupted.into()),
        _ => "Oclgrind found no race or wild access. Its search for uninitialised values broke down, as it often does",
    });
    Ok(())
}

/// This process's own command line.
fn on_oclgrind(library: &str, log: &Path) -> anyhow::Result<Command> {
    let mut command = Command::new(std::env::current_exe().context("cannot find clhost's own program")?);
    command.args(std::env::args_os().skip(1)).env_remove("CLHOST_DEVICE").env("OPENCL_DYLIB_PATH", library);
    // One wild read in a picture is a message for each pixel, and must not use up those of the next mistake.
    command.env(LOG_VARIABLE, log).env("OCLGRIND_LOG", log).env("OCLGRIND_MAX_ERRORS", "200000");
    // With more, the work-items that a finding names would differ from run to run.
    command.env("OCLGRIND_NUM_THREADS", "1");
    Ok(command)
}
