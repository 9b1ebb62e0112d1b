//! A worker's stdin tells it which of its handles are pipes to its client.

mod pipe;
mod segment;
mod stream;

use std::{
    ffi::OsString,
    io::{self, IsTerminal, Write},
    os::windows::{ffi::OsStringExt, process::CommandExt},
    path::PathBuf,
    process::{Child, Command, ExitStatus, Stdio},
    sync::OnceLock,
};

pub use pipe::Log;
pub use segment::Segment;
pub use stream::Stream;
use windows_sys::{
    Win32::{
        Foundation as status,
        System::{
            Console::{CTRL_CLOSE_EVENT, GetConsoleCP, SetConsoleCtrlHandler},
            Diagnostics::Debug::{
                EXCEPTION_CONTINUE_SEARCH, EXCEPTION_POINTERS, SEM_FAILCRITICALERRORS, SEM_NOGPFAULTERRORBOX,
                SetErrorMode, SetUnhandledExceptionFilter,
            },
            LibraryLoader::{
                GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS, GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT,
                GetModuleFileNameW, GetModuleHandleExW,
            },
            Threading::{CREATE_NO_WINDOW, GetCurrentProcess, TerminateProcess},
        },
    },
    core::BOOL,
};

fn succeeded(result: BOOL) -> io::Result<()> {
    if result == 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

pub fn spawn(mut command: Command) -> io::Result<(Child, Stream, Log)> {
    // The worker of a program that has no console would open a window for one.
    // SAFETY: it takes nothing, and gives 0 if there is no console.
    if unsafe { GetConsoleCP() } == 0 {
        command.creation_flags(CREATE_NO_WINDOW);
    }
    let (log, stderr) = pipe::pipe()?;
    let mut child = command.stdin(Stdio::piped()).stderr(stderr).spawn()?;
    match Stream::invite(&mut child) {
        Ok(stream) => Ok((child, stream, Log::new(log))),
        Err(error) => {
            let _ = child.kill();
            Err(error)
        }
    }
}

/// Wakes whoever is reading from a worker that has been killed, or writing to it. The stream breaks by itself.
pub fn close(_: &Stream, log: &Log) {
    log.close();
}

/// In the worker. The script's children do not inherit the stream.
pub fn connect() -> io::Result<Stream> {
    if io::stdin().is_terminal() {
        return Err(io::Error::other("stdin is a terminal"));
    }
    // A crash has to end the process, and not wait behind a dialog for someone to close it.
    // SAFETY: it only sets flags.
    unsafe { SetErrorMode(SEM_FAILCRITICALERRORS | SEM_NOGPFAULTERRORBOX) };
    Stream::accept(io::stdin())
}

/// In the worker. Closing a console's window ends all of its processes, with no time for one to see another go.
pub fn remove_when_console_closes(folder: PathBuf) {
    static FOLDER: OnceLock<PathBuf> = OnceLock::new();
    extern "system" fn hear(event: u32) -> BOOL {
        if let Some(folder) = FOLDER.get().filter(|_| event == CTRL_CLOSE_EVENT) {
            let _ = std::fs::remove_dir_all(folder);
        }
        // The other handlers are to hear of it too.
        0
    }
    FOLDER.get_or_init(|| folder);
    // SAFETY: the handler may run on any thread, at any time.
    unsafe { SetConsoleCtrlHandler(Some(hear), 1) };
}

/// A driver has a C library of its own, whose stdout cannot be changed once it has loaded. So there is no such value.
pub enum Diverted {}

impl Diverted {
    pub fn stdout() -> io::Result<Self> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn wait(&self) {
        match *self {}
    }

    pub fn take(&self, _most: u64) -> Vec<u8> {
        match *self {}
    }
}

pub fn on_crash() {
    unsafe extern "system" fn hear(_: *const EXCEPTION_POINTERS) -> i32 {
        super::last_words::speak(|text| drop(io::stderr().write_all(text.as_bytes())));
        EXCEPTION_CONTINUE_SEARCH
    }
    // SAFETY: the handler may run on any thread, at any time.
    unsafe { SetUnhandledExceptionFilter(Some(hear)) };
}

/// What a process crashed of, if it did, and whether that was a kill. Windows shows a kill as an ordinary end.
pub fn crash(ending: ExitStatus) -> Option<(String, bool)> {
    let name = match ending.code()? {
        status::STATUS_ACCESS_VIOLATION => "access violation",
        status::STATUS_STACK_OVERFLOW => "stack overflow",
        status::STATUS_HEAP_CORRUPTION => "heap corruption",
        status::STATUS_INTEGER_DIVIDE_BY_ZERO => "integer division by zero",
        status::STATUS_ILLEGAL_INSTRUCTION | status::STATUS_PRIVILEGED_INSTRUCTION => "illegal instruction",
        status::STATUS_BREAKPOINT => "breakpoint",
        status::STATUS_NO_MEMORY => "out of memory",
        // Whatever its name says, this is how Rust and the C library abort.
        status::STATUS_STACK_BUFFER_OVERRUN => "aborted",
        // The top bit marks an exception, but for the small negative numbers that programs exit with.
        code if code < -0xffff => return Some((format!("exception {code:#x}"), false)),
        _ => return None,
    };
    Some((name.into(), false))
}

/// Without telling the DLLs, which crash or hang if a driver is compiling or running a kernel.
pub fn exit_now(status: i32) -> ! {
    // SAFETY: a process may always end itself.
    unsafe { TerminateProcess(GetCurrentProcess(), status as u32) };
    std::process::abort()
}

pub fn this_library() -> Option<PathBuf> {
    let (mut module, mut name) = (std::ptr::null_mut(), vec![0; 1 << 15]);
    let flags = GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT;
    // SAFETY: the address is in this library, and the size is the buffer's.
    let length = unsafe {
        succeeded(GetModuleHandleExW(flags, this_library as *const _, &raw mut module)).ok()?;
        GetModuleFileNameW(module, name.as_mut_ptr(), name.len() as u32)
    };
    Some(OsString::from_wide(&name[..length as usize]).into())
}
