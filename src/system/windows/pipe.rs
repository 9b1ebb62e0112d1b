//! Pipes that have no name, and reads from them that can be given up.

use std::{
    io::{self, PipeReader, PipeWriter, Read},
    os::windows::io::{AsRawHandle, FromRawHandle},
    ptr,
    sync::atomic::{AtomicBool, Ordering::SeqCst},
    time::Duration,
};

use windows_sys::Win32::System::Pipes::{CreatePipe, PeekNamedPipe};

use super::succeeded;

/// About what a socket holds on Unix. The default is 4 KiB, and a writer waits whenever it is full.
const CAPACITY: u32 = 256 << 10;
const LOOK_AT_LOG_EVERY: Duration = Duration::from_millis(20);

/// No child inherits either end.
pub fn pipe() -> io::Result<(PipeReader, PipeWriter)> {
    let (mut reader, mut writer) = (ptr::null_mut(), ptr::null_mut());
    // SAFETY: after success both handles are new.
    unsafe {
        succeeded(CreatePipe(&mut reader, &mut writer, ptr::null(), CAPACITY))?;
        Ok((PipeReader::from_raw_handle(reader), PipeWriter::from_raw_handle(writer)))
    }
}

/// Whether a read would block. At the pipe's end it would not.
pub fn is_silent(pipe: &PipeReader) -> bool {
    let (mut waiting, none) = (0, ptr::null_mut());
    // SAFETY: the handle is open, and all of the pointers may be null.
    let is_open = unsafe { PeekNamedPipe(pipe.as_raw_handle(), ptr::null_mut(), 0, none, &mut waiting, none) } != 0;
    is_open && waiting == 0
}

/// A worker's stderr. It is polled, because a blocking read would not end while a child of the worker holds it open.
pub struct Log {
    pipe: PipeReader,
    is_closed: AtomicBool,
}

impl Log {
    pub(super) fn new(pipe: PipeReader) -> Self {
        Self { pipe, is_closed: false.into() }
    }

    /// What has been written can still be read.
    pub(super) fn close(&self) {
        self.is_closed.store(true, SeqCst);
    }
}

impl Read for &Log {
    fn read(&mut self, room: &mut [u8]) -> io::Result<usize> {
        loop {
            match (self.is_closed.load(SeqCst), is_silent(&self.pipe)) {
                (_, false) => return (&self.pipe).read(room),
                (true, true) => return Ok(0),
                (false, true) => std::thread::sleep(LOOK_AT_LOG_EVERY),
            }
        }
    }
}
