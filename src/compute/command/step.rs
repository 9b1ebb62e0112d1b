//! A step: a call of a native kernel as a command in a queue.

use std::{
    rc::Rc,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use super::{Mode, Native, NativeCall, Use};
use crate::{
    compute::{
        interrupt::Interrupt,
        memory::Memory,
        schedule::{Failure, Sent, Turn, Verdict, failures_reaching},
    },
    driver::{Job, Loan, Window},
    error::{Error, Result, code},
};

/// A step that last took less than this is waited for, on a GPU, for up to `PATIENCE`; see `Emulator::enqueue`.
const BRIEF: Duration = Duration::from_micros(20);
const PATIENCE: Duration = Duration::from_micros(60);

pub struct Step<'a> {
    native: &'a Native,
    call: Box<NativeCall>,
    spans: &'a [(Memory, bool)],
    verdict: Arc<Verdict>,
    interrupt: Arc<Interrupt>,
}

impl<'a> Step<'a> {
    /// `spans` are those that came with the call.
    pub fn new(native: &'a Native, call: NativeCall, spans: &'a [(Memory, bool)], interrupt: Arc<Interrupt>) -> Self {
        Self { native, call: Box::new(call), spans, verdict: Arc::default(), interrupt }
    }

    pub(super) fn name(&self) -> Rc<str> {
        self.native.name()
    }

    pub(super) fn verdict(&self) -> &Arc<Verdict> {
        &self.verdict
    }

    pub(super) fn uses(&self) -> impl Iterator<Item = Use<'a>> + use<'a> {
        self.spans.iter().map(|(memory, is_writable)| (memory, Mode::writing_if(*is_writable)))
    }

    pub(super) fn send(self, turn: &Turn<'_>) -> Result<Sent> {
        let Self { native, call, spans, verdict, interrupt } = self;
        let loan = |(memory, is_writable): &(Memory, bool)| {
            let (storage, range) = (memory.allocation().storage(), memory.offset()..memory.offset() + memory.bytes());
            Loan { mem: storage.mem().clone(), age: storage.age(), range, writable: *is_writable }
        };
        let (loans, device): (Vec<_>, _) = (spans.iter().map(loan).collect(), turn.device());
        let (number, upstream, was_brief) = (turn.number(), turn.upstream(), native.was_brief.clone());
        let is_likely_soon = device.quirks().late_callbacks && was_brief.load(Relaxed) && upstream.is_empty();
        let queued = Queued { call: Some(call), verdict, number, upstream, interrupt, was_brief };
        let job: Job = Box::new(move |windows| queued.run(windows));
        // The driver's own way needs the age of each buffer, which is not known for the tool's.
        let has_tools_memory = spans.iter().any(|(memory, _)| memory.allocation().storage().lender().is_some());
        if device.runs_native_kernels() && !has_tools_memory {
            return turn.queue().native(&loans, job, turn.waits()).map(Sent::new);
        }
        let patience = if is_likely_soon { PATIENCE } else { Duration::ZERO };
        let (target, pinned) =
            ((device.context()?, turn.queue()), |bytes| device.pinned_for_small_transfer(bytes)?.ok());
        let emulated = turn.emulator()?.enqueue(target, &loans, job, turn.waits(), patience, pinned)?;
        Ok(Sent::new(emulated.done).holding(emulated.staging).beginning_after(emulated.ready))
    }
}

/// A step in the hands of the thread that will run it.
struct Queued {
    call: Option<Box<NativeCall>>,
    verdict: Arc<Verdict>,
    number: u64,
    upstream: Vec<Arc<Verdict>>,
    interrupt: Arc<Interrupt>,
    was_brief: Arc<AtomicBool>,
}

impl Queued {
    fn run(mut self, windows: &[Window<'_>]) {
        let Some(call) = self.call.take() else { return };
        let earlier = failures_reaching(&self.upstream, self.number);
        let outcome = if earlier.is_empty() {
            self.verdict.start();
            let started = Instant::now();
            let result = self.interrupt.check().and_then(|()| call.run(windows));
            self.was_brief.store(started.elapsed() < BRIEF, Relaxed);
            result.map_err(|error| vec![Failure::new(error, self.number)])
        } else {
            Err(earlier)
        };
        // The kernel is let go before the verdict is given, so that whoever has waited finds it released.
        drop(call);
        self.verdict.give(|| outcome);
    }
}

/// Fails a step that is dropped unrun, which happens only when the driver has failed.
impl Drop for Queued {
    fn drop(&mut self) {
        self.verdict.give(|| {
            let message = "the driver did not run a native kernel";
            Err(vec![Failure::new(Error::coded(code::EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST, message), self.number)])
        });
    }
}
