//! `--check=deep`: the same command again, in a process whose driver is Oclgrind.

use std::{path::Path, process::Command};

use anyhow::Context;

use super::{FAILED, Status, exit_now};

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

pub fn is_on_oclgrind() -> bool {
    std::env::var_os(LOG_VARIABLE).is_some()
}

/// Ends this process as that one ends.
pub fn start_on_oclgrind() -> anyhow::Result<()> {
    let chosen = std::env::var("CLHOST_OCLGRIND").ok().filter(|path| !path.is_empty());
    let mut places = chosen.as_deref().map_or(LIBRARIES.to_vec(), |path| vec![path]).into_iter();
    let library = places.find(|path| Path::new(path).is_file()).ok_or_else(|| Status::usage(ADVICE))?;
    let folder = tempfile::tempdir().context("cannot make a folder for Oclgrind's log")?;
    let log = folder.path().join("log");
    let mut command = Command::new(std::env::current_exe().context("cannot find clhost's own program")?);
    command.args(std::env::args_os().skip(1)).env_remove("CLHOST_DEVICE").env("OPENCL_DYLIB_PATH", library);
    command.env(LOG_VARIABLE, &log).env("OCLGRIND_LOG", &log).env("OCLGRIND_DATA_RACES", "1");
    // One wild read in a picture is a message for each pixel, and must not use up those of the next mistake.
    command.env("OCLGRIND_MAX_ERRORS", "200000");
    // Oclgrind's own search for these crashes on most real kernels, so that is left to the compiler.
    command.env("OCLGRIND_BUILD_OPTIONS", "-Werror=uninitialized");
    // That search, if the user turns it on, takes what has been filled for uninitialised.
    command.env("CLHOST_QUIRKS", "unreliable_fill");
    // Ctrl-C reaches both processes, and is the other's to act on.
    ctrlc::set_handler(|| {})?;
    let status = command.status().context("cannot start clhost on Oclgrind")?;
    drop(folder);
    exit_now(status.code().and_then(|code| code.try_into().ok()).unwrap_or(FAILED))
}
