//! Shared memory, as a file that has no name.

use std::{fs::File, io, os::fd::OwnedFd};

use memmap2::{MmapOptions, MmapRaw};
use parking_lot::Mutex;
use rustix::mm::{MprotectFlags, mprotect};

/// Unless it is unprotected, it can be written only inside [`fill`](Self::fill). So a wild write by a kernel on the CPU
/// cannot change an input, or an output that the client is reading.
pub struct Segment {
    mapping: MmapRaw,
    /// Until it has been sent.
    file: Mutex<Option<OwnedFd>>,
}

fn nameless_file() -> io::Result<File> {
    #[cfg(target_os = "linux")]
    return Ok(rustix::fs::memfd_create("clhost", rustix::fs::MemfdFlags::CLOEXEC)?.into());
    #[cfg(not(target_os = "linux"))]
    tempfile::tempfile()
}

impl Segment {
    pub fn new(bytes: usize) -> io::Result<Self> {
        let file = nameless_file()?;
        file.set_len(bytes as u64)?;
        Self::map(file.into(), true)
    }

    pub fn with_contents(bytes: &[u8]) -> io::Result<Self> {
        let mut file = nameless_file()?;
        io::Write::write_all(&mut file, bytes)?;
        Self::map(file.into(), true)
    }

    /// One that the other process has sent.
    pub fn open(file: OwnedFd) -> io::Result<Self> {
        Self::map(file, false)
    }

    fn map(file: OwnedFd, is_to_be_sent: bool) -> io::Result<Self> {
        let mapping = MmapOptions::new().map_raw_read_only(&file)?;
        Ok(Self { mapping, file: is_to_be_sent.then_some(file).into() })
    }

    /// What to send for it, the first time.
    pub fn take_file(&self) -> Option<OwnedFd> {
        self.file.lock().take()
    }

    pub fn bytes(&self) -> &[u8] {
        // SAFETY: the mapping lives as long as `self`, and the protocol keeps the other process from filling it now.
        unsafe { std::slice::from_raw_parts(self.mapping.as_ptr(), self.mapping.len()) }
    }

    /// Makes it writable, and gives its address.
    pub fn unprotect(&mut self) -> io::Result<*mut u8> {
        let start = self.mapping.as_mut_ptr();
        // SAFETY: this is the whole mapping.
        unsafe { mprotect(start.cast(), self.mapping.len(), MprotectFlags::READ | MprotectFlags::WRITE) }?;
        Ok(start)
    }

    /// The other process must have let go of what it held, or it will see that change.
    pub fn fill<T>(&mut self, write: impl FnOnce(&mut [u8]) -> T) -> io::Result<T> {
        let (start, length) = (self.unprotect()?, self.mapping.len());
        // SAFETY: this is the whole mapping, and the borrow makes the slice the only one.
        unsafe {
            let result = write(std::slice::from_raw_parts_mut(start, length));
            mprotect(start.cast(), length, MprotectFlags::READ)?;
            Ok(result)
        }
    }
}
