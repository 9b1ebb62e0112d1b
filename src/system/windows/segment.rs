//! Shared memory, as a section of the paging file that has no name.

use std::{
    io,
    os::windows::io::{AsRawHandle, HandleOrNull, OwnedHandle},
    ptr,
};

use parking_lot::Mutex;
use windows_sys::Win32::{
    Foundation::INVALID_HANDLE_VALUE,
    System::Memory::{
        CreateFileMappingW, FILE_MAP, FILE_MAP_READ, FILE_MAP_WRITE, MEMORY_MAPPED_VIEW_ADDRESS, MapViewOfFile,
        PAGE_PROTECTION_FLAGS, PAGE_READONLY, PAGE_READWRITE, UnmapViewOfFile, VirtualProtect,
    },
};

use super::succeeded;

/// It can be written only inside [`fill`](Self::fill), so a wild write by a kernel cannot change an input, or an
/// output that the client is reading.
pub struct Segment {
    view: MEMORY_MAPPED_VIEW_ADDRESS,
    length: usize,
    /// Until it has been sent. The view alone keeps the memory.
    section: Mutex<Option<OwnedHandle>>,
}

// SAFETY: a view belongs to no thread, and is written only through `&mut`.
unsafe impl Send for Segment {}
// SAFETY: as above.
unsafe impl Sync for Segment {}

impl Segment {
    pub fn new(bytes: usize) -> io::Result<Self> {
        let (high, low) = ((bytes as u64 >> 32) as u32, bytes as u32);
        // SAFETY: the pointers may be null, and the handle is new.
        let section = unsafe {
            let made = CreateFileMappingW(INVALID_HANDLE_VALUE, ptr::null(), PAGE_READWRITE, high, low, ptr::null());
            OwnedHandle::try_from(HandleOrNull::from_raw_handle(made)).map_err(|_| io::Error::last_os_error())?
        };
        let mut segment = Self::map(&section, bytes, FILE_MAP_WRITE)?;
        segment.protect(PAGE_READONLY)?;
        *segment.section.get_mut() = Some(section);
        Ok(segment)
    }

    pub fn with_contents(bytes: &[u8]) -> io::Result<Self> {
        let mut segment = Self::new(bytes.len())?;
        segment.fill(|room| room.copy_from_slice(bytes))?;
        Ok(segment)
    }

    /// One that the other process has sent. It fails if the section is shorter than `length`.
    pub(super) fn open(section: &OwnedHandle, length: usize) -> io::Result<Self> {
        Self::map(section, length, FILE_MAP_READ)
    }

    fn map(section: &OwnedHandle, length: usize, access: FILE_MAP) -> io::Result<Self> {
        // SAFETY: the handle is open, and the system chooses the address.
        let view = unsafe { MapViewOfFile(section.as_raw_handle(), access, 0, 0, length) };
        succeeded((!view.Value.is_null()).into())?;
        Ok(Self { view, length, section: Mutex::default() })
    }

    fn protect(&mut self, protection: PAGE_PROTECTION_FLAGS) -> io::Result<()> {
        // SAFETY: this is the whole view, and nothing borrows it.
        succeeded(unsafe { VirtualProtect(self.view.Value, self.length, protection, &mut 0) })
    }

    /// What to send for it, the first time.
    pub(super) fn take_section(&self) -> Option<OwnedHandle> {
        self.section.lock().take()
    }

    pub fn bytes(&self) -> &[u8] {
        // SAFETY: the view lives as long as `self`, and the protocol keeps the other process from filling it meanwhile.
        unsafe { std::slice::from_raw_parts(self.view.Value.cast(), self.length) }
    }

    /// Makes it writable, and gives its address.
    pub fn unprotect(&mut self) -> io::Result<*mut u8> {
        self.protect(PAGE_READWRITE).map(|()| self.view.Value.cast())
    }

    /// The other process must have let go of what it held, or it will see that change.
    pub fn fill<T>(&mut self, write: impl FnOnce(&mut [u8]) -> T) -> io::Result<T> {
        let start = self.unprotect()?;
        // SAFETY: the view is writable, and the borrow makes the slice the only one.
        let result = write(unsafe { std::slice::from_raw_parts_mut(start, self.length) });
        self.protect(PAGE_READONLY).map(|()| result)
    }
}

impl Drop for Segment {
    fn drop(&mut self) {
        // SAFETY: nothing borrows the view.
        unsafe { UnmapViewOfFile(self.view) };
    }
}
