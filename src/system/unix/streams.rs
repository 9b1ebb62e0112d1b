//! Taking what drivers write to stdout, and the last words of a crash.

use std::{
    io::{self, Read},
    os::{fd::AsRawFd, unix::net::UnixStream},
    sync::OnceLock,
};

/// What has been written to this process's stdout since it was diverted.
pub struct Diverted(UnixStream);

impl Diverted {
    pub fn stdout() -> io::Result<Self> {
        let (reader, writer) = UnixStream::pair()?;
        reader.set_nonblocking(true)?;
        rustix::stdio::dup2_stdout(writer)?;
        Ok(Self(reader))
    }

    /// Blocks until there may be something to take.
    pub fn wait(&self) {
        let mut wanted = libc::pollfd { fd: self.0.as_raw_fd(), events: libc::POLLIN, revents: 0 };
        // SAFETY: it is given one entry, and told so.
        unsafe { libc::poll(&raw mut wanted, 1, -1) };
    }

    pub fn take(&self, most: u64) -> Vec<u8> {
        let mut bytes = Vec::new();
        // It ends with an error when there is no more just now.
        let _ = (&self.0).take(most).read_to_end(&mut bytes);
        bytes
    }
}

pub fn on_crash() {
    const SIGNALS: [i32; 3] = [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL];
    static EARLIER: OnceLock<[libc::sigaction; 3]> = OnceLock::new();
    extern "C" fn hear(signal: i32) {
        // SAFETY: the pointer and the length are those of a string.
        let write = |text: &str| _ = unsafe { libc::write(libc::STDERR_FILENO, text.as_ptr().cast(), text.len()) };
        super::super::last_words::speak(write);
        // On returning, the fault happens again, and goes to the handler that was there before: Rust's, which knows
        // a stack overflow, or none.
        for (_, earlier) in SIGNALS.iter().zip(EARLIER.get().into_iter().flatten()).filter(|(it, _)| **it == signal) {
            // SAFETY: it is what `sigaction` gave.
            unsafe { libc::sigaction(signal, earlier, std::ptr::null_mut()) };
        }
    }
    // SAFETY: the struct is valid as zeros, and the handler neither allocates nor waits for a lock.
    EARLIER.get_or_init(|| unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        (action.sa_sigaction, action.sa_flags) = (hear as *const () as usize, libc::SA_ONSTACK);
        SIGNALS.map(|signal| {
            let mut earlier = std::mem::zeroed();
            libc::sigaction(signal, &raw const action, &raw mut earlier);
            earlier
        })
    });
}
