//! A worker's stdin is a socket to its client.

use std::{
    ffi::{CStr, OsStr},
    io,
    os::{
        fd::{AsFd, OwnedFd},
        unix::{ffi::OsStrExt, net::UnixStream},
    },
    path::PathBuf,
    process::{Child, Command},
    time::Duration,
};

pub type Stream = UnixStream;

/// A socket, because a read from a pipe cannot be ended while a child of the worker holds it open.
pub type Log = UnixStream;

pub fn spawn(mut command: Command, _: Duration) -> io::Result<(Child, UnixStream, Log)> {
    let ((ours, theirs), (log, stderr)) = (UnixStream::pair()?, UnixStream::pair()?);
    Ok((command.stdin(OwnedFd::from(theirs)).stderr(OwnedFd::from(stderr)).spawn()?, ours, log))
}

pub fn close_log(log: &Log) {
    let _ = log.shutdown(std::net::Shutdown::Read);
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
