//! A host, and the ways to run it.

use std::{
    ffi::{c_int, c_void},
    sync::{
        Mutex, PoisonError,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
};

use host::{Host, Remote};

use crate::{
    error::{Result, attempt, clhost_error, guard, misuse},
    given,
    notice::{self, clhost_notice_fn},
};

/// Runs one script, on a thread or in a process of its own.
pub struct clhost_host {
    pub(crate) remote: Remote,
    host: Mutex<Host>,
    /// Whether the lock is held for a whole run, which nothing may wait for: a callback would wait for ever.
    is_running: AtomicBool,
}

impl clhost_host {
    pub(crate) fn new(host: Host) -> Self {
        Self { remote: host.remote(), host: host.into(), is_running: false.into() }
    }

    /// For a call that is over at once.
    pub(crate) fn with<T>(&self, call: impl FnOnce(&mut Host) -> T) -> Result<T> {
        loop {
            if self.is_running.load(SeqCst) {
                return Err(misuse("the host is in clhost_run or clhost_describe"));
            }
            match self.host.try_lock() {
                Ok(mut host) => return Ok(call(&mut host)),
                Err(std::sync::TryLockError::Poisoned(host)) => return Ok(call(&mut host.into_inner())),
                Err(std::sync::TryLockError::WouldBlock) => std::thread::yield_now(),
            }
        }
    }

    fn run(&self, run: impl FnOnce(&mut Host) -> host::Result<()>) -> Result<()> {
        if self.is_running.swap(true, SeqCst) {
            return Err(misuse("the host is already in clhost_run or clhost_describe"));
        }
        let result = attempt(|| Ok(run(&mut self.host.lock().unwrap_or_else(PoisonError::into_inner))?));
        self.is_running.store(false, SeqCst);
        result
    }
}

/// Runs the script to its end: the top level, its frames, then the actions that have been sent. Each run starts with
/// no kept state. `on_notice` may be NULL. A host that has ticked cannot be run.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clhost_run(
    host: *mut clhost_host,
    on_notice: clhost_notice_fn,
    user_data: *mut c_void,
) -> *mut clhost_error {
    // SAFETY: the crate's contract.
    guard(|| unsafe {
        given::object(host, "the host")?.run(|host| host.run_with(|notice| notice::tell(&notice, on_notice, user_data)))
    })
}

/// Runs the top level only to learn the schema. It prints and saves nothing, and missing inputs are blank.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clhost_describe(host: *mut clhost_host) -> *mut clhost_error {
    // SAFETY: the crate's contract.
    guard(|| unsafe { given::object(host, "the host") }?.run(Host::describe))
}

/// Call once in each of your frames, with the seconds since the last. It never blocks, and passes what has happened to
/// `on_notice`, which may be NULL. The first call starts the script, and each lets it run one frame; ticks that come
/// while it is busy make one longer frame. A script's failure is a notice, not this function's error.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clhost_tick(
    host: *mut clhost_host,
    seconds: f64,
    on_notice: clhost_notice_fn,
    user_data: *mut c_void,
) -> *mut clhost_error {
    // SAFETY: the crate's contract.
    guard(|| unsafe {
        let (host, dt) = (given::object(host, "the host")?, given::seconds(seconds, "a tick")?);
        host.with(|host| host.tick(dt))?.iter().for_each(|notice| notice::tell(notice, on_notice, user_data));
        Ok(())
    })
}

/// Blocks for up to `seconds`, until a ticking host has done all that it has been asked, the frame of the last tick
/// included. `done`, which may be NULL, is set to 0 if the time ran out first. Whether it went well is in the state.
/// Other threads may use the host meanwhile. Any time.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clhost_wait(host: *mut clhost_host, seconds: f64, done: *mut c_int) -> *mut clhost_error {
    // SAFETY: the crate's contract.
    guard(|| unsafe {
        let is_done = given::object(host, "the host")?.remote.wait(given::seconds(seconds, "a wait")?);
        if !done.is_null() {
            done.write(is_done.into());
        }
        Ok(())
    })
}

/// Cancels the script, waits for the work that the device has begun, and frees the host. An isolated host ends its
/// worker instead, even in a kernel that never ends, and waits only for callbacks of yours that are under way.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clhost_free(host: *mut clhost_host) {
    // SAFETY: the crate's contract.
    let _ = attempt(|| Ok((!host.is_null()).then(|| drop(unsafe { Box::from_raw(host) }))));
}
