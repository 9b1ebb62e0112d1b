//! Finding, starting and ending the `clhost` program as a worker.

use std::{
    io::{BufRead, BufReader, Read},
    path::{Path, PathBuf},
    process::{Child, Command, ExitStatus},
    sync::atomic::{AtomicBool, Ordering::SeqCst},
    time::Duration,
};

use parking_lot::Mutex;

use super::messages::greeting;
use crate::{
    driver::loader_variable,
    error::{Error, ErrorKind, Result},
    system::{self, Stream, WORKER_ARGUMENT},
};

/// A virus scanner may hold up a program's first start for seconds.
const TIME_TO_GREET: Duration = Duration::from_secs(20);

pub struct Process {
    child: Mutex<Child>,
    pub stream: Stream,
    /// Its stderr.
    pub log: system::Log,
    is_ended: AtomicBool,
}

/// The chosen program, or else the first `clhost` in the usual places.
pub fn find(chosen: Option<&Path>) -> Result<PathBuf> {
    let refusal = |message: String| {
        let advice =
            "an isolated host runs the clhost program; install it beside the library, or name it as the worker";
        Error::new(message).with_note(advice).with_kind(ErrorKind::Usage)
    };
    if let Some(chosen) = chosen {
        let found = std::path::absolute(chosen).ok().filter(|path| path.is_file());
        return found.ok_or_else(|| refusal(format!("there is no worker {}", chosen.display())));
    }
    let folder_of = |file: Option<PathBuf>| Some(file?.parent()?.to_owned());
    let (library, program) = (folder_of(system::this_library()), folder_of(std::env::current_exe().ok()));
    let near: Vec<_> =
        library.iter().flat_map(|folder| [folder.clone(), folder.join("../bin")]).chain(program).collect();
    let path = std::env::var_os("PATH").unwrap_or_default();
    let on_path = std::env::split_paths(&path).filter(|folder| folder.is_absolute());
    let name = format!("clhost{}", std::env::consts::EXE_SUFFIX);
    near.iter().cloned().chain(on_path).map(|folder| folder.join(&name)).find(|file| file.is_file()).ok_or_else(|| {
        let near: Vec<_> = near.iter().map(|folder| folder.display().to_string()).collect();
        refusal(format!("there is no worker {name} in {}, or on PATH", near.join(", ")))
    })
}

impl Process {
    /// Starts a worker, and refuses one of another version.
    pub fn start(program: &Path) -> Result<Self> {
        let mut command = Command::new(program);
        command.arg(WORKER_ARGUMENT).envs(loader_variable());
        let (child, stream, log) = system::spawn(command)
            .map_err(|cause| Error::new(format!("cannot start the worker {}", program.display())).with_cause(cause))?;
        let process = Self { child: child.into(), stream, log, is_ended: false.into() };
        let mut line = String::new();
        let _ = process.stream.set_read_timeout(Some(TIME_TO_GREET));
        // It says nothing more until it is spoken to.
        let _ = BufReader::new((&process.stream).take(200)).read_line(&mut line);
        let _ = process.stream.set_read_timeout(None);
        if line == greeting() {
            return Ok(process);
        }
        let theirs = if line.starts_with("clhost ") { line.trim() } else { "an older clhost, or another program" };
        let message =
            format!("the worker {} is {theirs}, and this library is {}", program.display(), greeting().trim());
        Err(Error::new(message).with_note("the two must come from one build").with_kind(ErrorKind::Usage))
    }

    /// Kills it, and wakes whoever is reading from it or writing to it.
    pub fn end(&self) {
        self.is_ended.store(true, SeqCst);
        let _ = self.child.lock().kill();
        system::close(&self.stream, &self.log);
    }

    pub fn is_ended(&self) -> bool {
        self.is_ended.load(SeqCst)
    }

    /// How it ended, such as "crashed (SIGSEGV)", and whether it was killed.
    pub fn fate(&self) -> (String, bool) {
        self.child.lock().wait().map_or_else(|_| ("ended".into(), false), describe)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.end();
        self.fate();
    }
}

fn describe(status: ExitStatus) -> (String, bool) {
    match system::crash(status) {
        Some((cause, is_killed)) => (format!("crashed ({cause})"), is_killed),
        None => (format!("ended ({status})"), false),
    }
}
