//! A worker's stdin tells it a loopback port, and a secret to show there.

use std::{
    ffi::{OsString, c_void},
    io::{self, PipeReader, Read, Write},
    net::{Ipv4Addr, TcpListener, TcpStream},
    os::windows::{ffi::OsStringExt, process::CommandExt},
    path::PathBuf,
    process::{Child, Command, Stdio},
    time::{Duration, Instant},
};

pub type Stream = TcpStream;
pub type Log = PipeReader;

const CREATE_NO_WINDOW: u32 = 0x0800_0000;
const FROM_ADDRESS_WITHOUT_A_REFERENCE: u32 = 4 | 2;

#[link(name = "kernel32")]
unsafe extern "system" {
    fn GetConsoleWindow() -> *mut c_void;
    fn GetModuleHandleExW(flags: u32, address: *const c_void, module: *mut *mut c_void) -> i32;
    fn GetModuleFileNameW(module: *mut c_void, name: *mut u16, size: u32) -> u32;
}

pub fn spawn(mut command: Command, patience: Duration) -> io::Result<(Child, TcpStream, Log)> {
    let (listener, mut secret) = (TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?, [0; 16]);
    getrandom::fill(&mut secret).map_err(|error| io::Error::other(error.to_string()))?;
    let (log, stderr) = io::pipe()?;
    // SAFETY: it takes nothing, and cannot fail.
    if unsafe { GetConsoleWindow() }.is_null() {
        command.creation_flags(CREATE_NO_WINDOW);
    }
    let mut child = command.stdin(Stdio::piped()).stderr(stderr).spawn()?;
    let invitation = [&listener.local_addr()?.port().to_le_bytes()[..], &secret].concat();
    child.stdin.take().map(|mut stdin| stdin.write_all(&invitation));
    listener.set_nonblocking(true)?;
    let deadline = Instant::now() + patience;
    while child.try_wait()?.is_none() && Instant::now() < deadline {
        let Ok((mut stream, _)) = listener.accept() else {
            std::thread::sleep(Duration::from_millis(2));
            continue;
        };
        let mut shown = [0; 16];
        stream.set_nonblocking(false).and(stream.set_nodelay(true))?;
        stream.set_read_timeout(Some(Duration::from_secs(1)))?;
        if stream.read_exact(&mut shown).is_ok() && shown == secret {
            return Ok((child, stream, log));
        }
    }
    let _ = child.kill();
    Err(io::Error::other("it did not answer, so it is an older clhost or another program"))
}

pub fn close_log(_: &Log) {}

pub fn connect() -> io::Result<TcpStream> {
    let mut invitation = [0; 18];
    io::stdin().read_exact(&mut invitation)?;
    let mut stream = TcpStream::connect((Ipv4Addr::LOCALHOST, u16::from_le_bytes([invitation[0], invitation[1]])))?;
    stream.set_nodelay(true)?;
    stream.write_all(&invitation[2..]).map(|()| stream)
}

pub fn this_library() -> Option<PathBuf> {
    let (mut module, mut name) = (std::ptr::null_mut(), vec![0; 1 << 15]);
    // SAFETY: the address is in this library, and the size is the buffer's.
    let length = unsafe {
        let found = GetModuleHandleExW(FROM_ADDRESS_WITHOUT_A_REFERENCE, this_library as *const _, &raw mut module);
        (found != 0).then(|| GetModuleFileNameW(module, name.as_mut_ptr(), name.len() as u32))?
    };
    Some(OsString::from_wide(&name[..length as usize]).into())
}
