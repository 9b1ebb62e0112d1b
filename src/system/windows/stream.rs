//! The pipes between a client and its worker, and how segments cross.
//!
//! Only those two processes hold the pipes, so each sees them break when the other ends, however it ends.
//! The client makes every copy of a handle, in either direction. One that is on its way is then always in the worker,
//! and cannot be left in the client by a crash.

use std::{
    io::{self, PipeReader, PipeWriter, Read, Write},
    os::windows::io::{AsHandle, AsRawHandle, BorrowedHandle, FromRawHandle, OwnedHandle, RawHandle},
    process::Child,
    ptr,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use windows_sys::Win32::{
    Foundation::{DUPLICATE_SAME_ACCESS, DuplicateHandle, WAIT_OBJECT_0},
    System::Threading::{GetCurrentProcess, WaitForSingleObject},
};

use super::{
    Segment,
    pipe::{is_silent, pipe},
    succeeded,
};

/// A process refuses handles from the moment that it starts to end. This is how long the rest may take.
const MILLISECONDS_TO_END: u32 = 5000;

pub struct Stream {
    incoming: PipeReader,
    outgoing: PipeWriter,
    read_timeout: Mutex<Option<Duration>>,
    side: Side,
}

/// The client sends a byte as a receipt for each segment, which the worker holds until then.
enum Side {
    Client { worker: Worker, receipts: PipeWriter },
    Worker { receipts: PipeReader },
}

struct Worker(OwnedHandle);

impl Worker {
    /// Gives the worker a copy of a handle, and says what its number is there.
    fn give(&self, handle: BorrowedHandle<'_>) -> io::Result<u64> {
        // SAFETY: it takes nothing, and cannot fail.
        let this = unsafe { GetCurrentProcess() };
        self.copy(this, handle.as_raw_handle(), self.0.as_raw_handle()).map(|copy| copy as u64)
    }

    /// A copy of one of the worker's handles.
    fn take(&self, number: u64) -> io::Result<OwnedHandle> {
        // SAFETY: the copy is new, and is in this process.
        unsafe {
            let copy = self.copy(self.0.as_raw_handle(), number as RawHandle, GetCurrentProcess())?;
            Ok(OwnedHandle::from_raw_handle(copy))
        }
    }

    /// Fails as a broken pipe does if the worker has ended.
    fn copy(&self, from: RawHandle, handle: RawHandle, to: RawHandle) -> io::Result<RawHandle> {
        let mut copy = ptr::null_mut();
        // SAFETY: the system checks the handles, and closes none.
        let copied = succeeded(unsafe { DuplicateHandle(from, handle, to, &mut copy, 0, 0, DUPLICATE_SAME_ACCESS) });
        copied.map(|()| copy).map_err(|cause| {
            // SAFETY: the handle is open.
            let has_ended =
                unsafe { WaitForSingleObject(self.0.as_raw_handle(), MILLISECONDS_TO_END) } == WAIT_OBJECT_0;
            io::Error::new(if has_ended { io::ErrorKind::BrokenPipe } else { io::ErrorKind::InvalidData }, cause)
        })
    }
}

fn write_numbers<const N: usize>(mut to: impl Write, numbers: [u64; N]) -> io::Result<()> {
    to.write_all(bytemuck::cast_slice(&numbers))
}

fn read_numbers<const N: usize>(mut from: impl Read) -> io::Result<[u64; N]> {
    let mut numbers = [0; N];
    from.read_exact(bytemuck::cast_slice_mut(&mut numbers)).map(|()| numbers)
}

impl Stream {
    /// Puts the far ends of new pipes into a worker, and tells it their numbers on its stdin.
    pub(super) fn invite(child: &mut Child) -> io::Result<Self> {
        let (worker, id) = (Worker(child.as_handle().try_clone_to_owned()?), child.id().into());
        let ((incoming, its_outgoing), (its_incoming, outgoing), (its_receipts, receipts)) =
            (pipe()?, pipe()?, pipe()?);
        let send = |stdin| {
            let ends = [its_incoming.as_handle(), its_outgoing.as_handle(), its_receipts.as_handle()];
            write_numbers(stdin, [id, worker.give(ends[0])?, worker.give(ends[1])?, worker.give(ends[2])?])
        };
        match child.stdin.take().map(send) {
            // A program that has ended already is found out by its silence.
            Some(Err(error)) if error.kind() != io::ErrorKind::BrokenPipe => Err(error),
            _ => Ok(Self { incoming, outgoing, read_timeout: None.into(), side: Side::Client { worker, receipts } }),
        }
    }

    /// The worker's end. Call it once.
    pub(super) fn accept(invitation: impl Read) -> io::Result<Self> {
        let [id, ends @ ..] = read_numbers::<4>(invitation)?;
        if id != u64::from(std::process::id()) {
            return Err(io::Error::other("this process was not started by one directly"));
        }
        // SAFETY: the invitation is for this process, so the client has made these handles for it to own.
        let [incoming, outgoing, receipts] = ends.map(|end| unsafe { OwnedHandle::from_raw_handle(end as RawHandle) });
        let side = Side::Worker { receipts: receipts.into() };
        Ok(Self { incoming: incoming.into(), outgoing: outgoing.into(), read_timeout: None.into(), side })
    }

    /// As a socket's.
    pub fn set_read_timeout(&self, timeout: Option<Duration>) -> io::Result<()> {
        *self.read_timeout.lock() = timeout;
        Ok(())
    }

    /// A segment can be sent once, by the process that made it.
    pub fn send_segment(&self, segment: &Segment) -> io::Result<()> {
        let (section, length) =
            (segment.take_section().ok_or(io::ErrorKind::InvalidData)?, segment.bytes().len() as u64);
        match &self.side {
            Side::Client { worker, .. } => write_numbers(self, [worker.give(section.as_handle())?, length]),
            Side::Worker { receipts } => {
                write_numbers(self, [section.as_raw_handle() as u64, length])?;
                (&*receipts).read_exact(&mut [0])
            }
        }
    }

    pub fn receive_segment(&self) -> io::Result<Segment> {
        let [number, length] = read_numbers(self)?;
        let section = match &self.side {
            Side::Client { worker, receipts } => {
                let section = worker.take(number)?;
                (&*receipts).write_all(&[0])?;
                section
            }
            // SAFETY: the client has made this handle for the worker to own.
            Side::Worker { .. } => unsafe { OwnedHandle::from_raw_handle(number as RawHandle) },
        };
        Segment::open(&section, length as usize).map_err(|cause| io::Error::new(io::ErrorKind::InvalidData, cause))
    }
}

impl Read for &Stream {
    fn read(&mut self, room: &mut [u8]) -> io::Result<usize> {
        let deadline = self.read_timeout.lock().map(|timeout| Instant::now() + timeout);
        while let Some(deadline) = deadline.filter(|_| is_silent(&self.incoming)) {
            if Instant::now() > deadline {
                return Err(io::ErrorKind::TimedOut.into());
            }
            std::thread::sleep(Duration::from_millis(2));
        }
        (&self.incoming).read(room)
    }
}

impl Write for &Stream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        (&self.outgoing).write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
