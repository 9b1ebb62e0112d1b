//! Events, and the signal by which driver threads wake ours.

use std::{ffi::c_void, fmt, ptr, sync::Arc, time::Duration};

use opencl3::event as cl;
use parking_lot::{Condvar, Mutex};

use super::{Context, Quirks, failed, handle, number};
use crate::error::Result;

/// A `cl_event` as a plain value. It owns nothing, so it means something only while the event is held.
///
/// ```
/// use clhost::EventHandle;
/// let handle = EventHandle::from(0x2a00usize);
/// assert_eq!(EventHandle::from(handle.as_ptr()), handle);
/// assert_eq!(handle.to_string(), "0x2a00");
/// ```
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct EventHandle(usize);

impl EventHandle {
    /// The `cl_event`.
    pub fn as_ptr(self) -> *mut c_void {
        self.0 as *mut c_void
    }

    /// Whether this is the null handle, which stands for no event.
    pub fn is_null(self) -> bool {
        self.0 == 0
    }
}

impl From<usize> for EventHandle {
    fn from(address: usize) -> Self {
        Self(address)
    }
}

impl From<EventHandle> for usize {
    fn from(handle: EventHandle) -> Self {
        handle.0
    }
}

impl From<*mut c_void> for EventHandle {
    fn from(event: *mut c_void) -> Self {
        Self(event as usize)
    }
}

impl From<EventHandle> for *mut c_void {
    fn from(handle: EventHandle) -> Self {
        handle.as_ptr()
    }
}

impl fmt::Display for EventHandle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#x}", self.0)
    }
}

impl fmt::Debug for EventHandle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "EventHandle({self})")
    }
}

/// A flag that one thread sleeps on and any thread raises. A raise before the sleep is not lost.
#[derive(Default)]
pub struct Signal {
    raised: Mutex<bool>,
    changed: Condvar,
}

impl Signal {
    pub fn raise(&self) {
        *self.raised.lock() = true;
        self.changed.notify_one();
    }

    pub fn sleep(&self, longest: Duration) {
        let mut raised = self.raised.lock();
        if !*raised {
            self.changed.wait_for(&mut raised, longest);
        }
        *raised = false;
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Queued,
    Submitted,
    Running,
    Complete,
    Failed(i32),
}

impl Status {
    pub fn is_over(self) -> bool {
        matches!(self, Self::Complete | Self::Failed(_))
    }
}

/// What a device counts the times of its events in.
#[derive(Clone, Copy)]
pub enum Clock {
    Nanoseconds,
    Ticks,
}

impl Clock {
    pub fn of(quirks: &Quirks) -> Self {
        if quirks.counts_ticks { Self::Ticks } else { Self::Nanoseconds }
    }

    fn nanoseconds(self, time: u64) -> u64 {
        match self {
            Self::Nanoseconds => time,
            // Only differences matter, and they survive wrapping.
            Self::Ticks => (u128::from(time) * 125 / 3) as u64,
        }
    }
}

handle!(Event, cl::release_event, cl::retain_event);

impl Event {
    pub fn handle(&self) -> EventHandle {
        self.address().into()
    }

    pub fn status(&self) -> Status {
        match cl::get_event_info(self.0, cl::CL_EVENT_COMMAND_EXECUTION_STATUS).map_or_else(|code| code, i32::from) {
            cl::CL_COMPLETE => Status::Complete,
            cl::CL_RUNNING => Status::Running,
            cl::CL_SUBMITTED => Status::Submitted,
            code if code < 0 => Status::Failed(code),
            _ => Status::Queued,
        }
    }

    /// Blocks in the driver, where nothing can interrupt it. The outcome is in `status`.
    pub fn block(&self) {
        let _ = cl::wait_for_events(&[self.0]);
    }

    /// Asks for `signal` to be raised on completion. Drivers skip this for failed events, and Oclgrind
    /// for finished ones, so a sleeper also looks at `status` now and then.
    pub fn raise_when_complete(&self, signal: &Arc<Signal>) {
        extern "C" fn completed(_: cl::cl_event, _: i32, signal: *mut c_void) {
            // SAFETY: this is the reference that was given up below, and the callback runs at most once.
            unsafe { Arc::from_raw(signal.cast::<Signal>()) }.raise();
        }
        let signal = Arc::into_raw(signal.clone());
        if cl::set_event_callback(self.0, cl::CL_COMPLETE, completed, signal.cast_mut().cast()).is_err() {
            // SAFETY: the driver did not take the reference.
            drop(unsafe { Arc::from_raw(signal) });
        }
    }

    /// When the command was queued, submitted, started and finished, in nanoseconds of the device's clock.
    pub fn times(&self, clock: Clock) -> Result<[u64; 4]> {
        let ask = |what| cl::get_event_profiling_data(self.0, what).map_err(failed("time the event"));
        let at = |what| ask(what).map(|bytes| clock.nanoseconds(number(Ok(bytes))));
        Ok([
            at(cl::CL_PROFILING_COMMAND_QUEUED)?,
            at(cl::CL_PROFILING_COMMAND_SUBMIT)?,
            at(cl::CL_PROFILING_COMMAND_START)?,
            at(cl::CL_PROFILING_COMMAND_END)?,
        ])
    }

    /// A wait list as the driver takes it.
    #[inline]
    pub(super) fn list(events: &[Self]) -> (u32, *const cl::cl_event) {
        (events.len() as u32, if events.is_empty() { ptr::null() } else { events.as_ptr().cast() })
    }
}

/// A user event, which completes when it is dropped and can do nothing else.
pub struct UserEvent(Event);

impl UserEvent {
    pub fn new(context: &Context) -> Result<Self> {
        cl::create_user_event(context.0).map(|raw| Self(Event(raw))).map_err(failed("make a user event"))
    }

    pub fn event(&self) -> &Event {
        &self.0
    }
}

impl Drop for UserEvent {
    fn drop(&mut self) {
        // Native code may have completed it through its handle.
        if !self.0.status().is_over() {
            let _ = cl::set_user_event_status(self.0.0, cl::CL_COMPLETE);
        }
    }
}
