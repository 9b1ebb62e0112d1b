//! A worker's stdin is a socket to its client.

mod segment;
mod streams;

use std::{
    ffi::{CStr, OsStr},
    io,
    net::Shutdown,
    os::{
        fd::{AsFd, OwnedFd},
        unix::{ffi::OsStrExt, net::UnixStream, process::ExitStatusExt},
    },
    path::PathBuf,
    process::{Child, Command, ExitStatus},
};

pub use segment::Segment;
pub use streams::{Diverted, on_crash};

pub type Stream = UnixStream;

/// A socket, because a read from a pipe cannot be ended while a child of the worker holds it open.
pub type Log = UnixStream;

pub fn spawn(mut command: Command) -> io::Result<(Child, UnixStream, Log)> {
    let ((ours, theirs), (log, stderr)) = (UnixStream::pair()?, UnixStream::pair()?);
    Ok((command.stdin(OwnedFd::from(theirs)).stderr(OwnedFd::from(stderr)).spawn()?, ours, log))
}

/// Wakes whoever is reading from a worker that has been killed, or writing to it.
pub fn close(stream: &Stream, log: &Log) {
    let _ = stream.shutdown(Shutdown::Both);
    let _ = log.shutdown(Shutdown::Read);
}

/// What a process crashed of, if it did, and whether that was a kill.
pub fn crash(status: ExitStatus) -> Option<(String, bool)> {
    let signal = status.signal()?;
    let name = signal_hook::low_level::signal_name(signal).unwrap_or("a signal");
    Some((name.into(), signal == signal_hook::consts::SIGKILL))
}

/// Without exit handlers, which crash if a driver is compiling or running a kernel.
pub fn exit_now(status: i32) -> ! {
    signal_hook::low_level::exit(status)
}

/// In the worker. Neither the script nor its children can reach the socket afterwards.
pub fn connect() -> io::Result<UnixStream> {
    let stream = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    stream.local_addr()?;
    rustix::stdio::dup2_stdin(std::fs::File::open("/dev/null")?)?;
    Ok(stream)
}

pub fn this_library() -> Option<PathBuf> {
    // SAFETY: the struct is only pointers, and after success its name is a string that lives as long as this code.
    unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        (libc::dladdr(this_library as *const _, &raw mut info) != 0 && !info.dli_fname.is_null()).then_some(())?;
        // For a program this is its `argv[0]`, which may name no file.
        std::fs::canonicalize(OsStr::from_bytes(CStr::from_ptr(info.dli_fname).to_bytes())).ok()
    }
}
