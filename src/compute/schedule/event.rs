//! Events: the places in time of commands, and of the user's own.

use std::{
    cell::{Cell, OnceCell, RefCell},
    fmt,
    rc::Rc,
    sync::Arc,
};

use super::{
    failure::{Failure, Verdict, failures_reaching},
    upstream::Upstream,
};
use crate::{
    data::{Array, Graph, Shape, Type, copied},
    driver::{self, EventHandle, HostMemory, Transfer},
    error::{Error, Result, code},
};

/// The queue number of a user event, which is in no queue.
pub(super) const NO_QUEUE: u64 = 0;

/// What messages call a command.
#[derive(Clone)]
pub enum CommandName {
    Plain(&'static str),
    Kernel(Rc<str>),
    Native(Rc<str>),
}

impl fmt::Display for CommandName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Plain(kind) => f.write_str(kind),
            Self::Kernel(name) => write!(f, "kernel '{name}'"),
            Self::Native(name) => write!(f, "native kernel '{name}'"),
        }
    }
}

/// A command's place in time. Clones are the same event.
#[derive(Clone)]
pub struct Event(pub(super) Rc<Details>);

pub(super) struct Details {
    /// Empty for a launch or a fill whose event no script holds; see [`Scheduler::driver_event`](super::Scheduler::driver_event).
    pub raw: OnceCell<driver::Event>,
    /// Its place in program order.
    pub number: u64,
    pub queue: u64,
    pub device: usize,
    /// Its device's clock, if its queue is a profiling one.
    pub clock: Option<driver::Clock>,
    pub name: CommandName,
    pub done: Cell<bool>,
    pub upstream: Upstream,
    pub extra: RefCell<Option<Box<Extra>>>,
}

/// What few events have, kept out of the way of a launch.
#[derive(Default)]
pub(super) struct Extra {
    pub transfer: Option<Transfer>,
    /// For a read: what its bytes are, and the bytes once they have arrived.
    pub reading: Option<(Type, Shape)>,
    pub arrived: Option<HostMemory>,
    /// For a step or a user event.
    pub verdict: Option<Arc<Verdict>>,
    /// For an emulated step: the command at whose end it starts.
    pub begins_after: Option<driver::Event>,
    pub callbacks: Vec<super::callbacks::ScriptCallback>,
    pub fault: Option<Error>,
    pub samplers: Vec<Rc<driver::Sampler>>,
}

/// What the driver gave for a command, and what has to stay with its event.
pub struct Sent {
    pub(super) raw: Option<driver::Event>,
    pub(super) extra: Option<Box<Extra>>,
    pub(super) may_print: bool,
}

impl Sent {
    /// Only a launch or a fill may be without an event of the driver's.
    #[inline]
    pub fn new(raw: impl Into<Option<driver::Event>>) -> Self {
        Self { raw: raw.into(), extra: None, may_print: false }
    }

    fn with(mut self, change: impl FnOnce(&mut Extra)) -> Self {
        change(self.extra.get_or_insert_default());
        self
    }

    /// The command uses this host memory until it is over.
    pub fn holding(self, transfer: Transfer) -> Self {
        self.with(|extra| extra.transfer = Some(transfer))
    }

    /// The host memory will be an array of this type and shape, which is the event's outcome.
    pub fn reading(self, ty: Type, shape: Shape) -> Self {
        self.with(|extra| extra.reading = Some((ty, shape)))
    }

    /// The command is an emulated step, which starts when `ready` is over.
    pub fn beginning_after(self, ready: driver::Event) -> Self {
        self.with(|extra| extra.begins_after = Some(ready))
    }

    /// The command is a launch. Not every driver holds a queued launch's samplers, so its event does.
    #[inline]
    pub fn launching(self, samplers: Vec<Rc<driver::Sampler>>, may_print: bool) -> Self {
        let sent = Self { may_print, ..self };
        if samplers.is_empty() { sent } else { sent.with(|extra| extra.samplers = samplers) }
    }
}

/// What an event has to give once it is complete.
pub enum Outcome {
    Data(Array),
    Values(Graph<()>),
}

impl Event {
    pub fn handle(&self) -> EventHandle {
        self.0.raw.get().map(driver::Event::handle).unwrap_or_default()
    }

    pub fn name(&self) -> &CommandName {
        &self.0.name
    }

    /// Its place in program order.
    pub fn number(&self) -> u64 {
        self.0.number
    }

    /// The [number](super::Queue::number) of its queue.
    #[inline]
    pub fn queue(&self) -> u64 {
        self.0.queue
    }

    /// Whether it is known to be over; the driver is not asked.
    #[inline]
    pub fn is_done(&self) -> bool {
        self.0.done.get()
    }

    /// Whether it is, or comes after, a step or a user event, whose failure it would pass on.
    #[inline]
    pub fn may_fail(&self) -> bool {
        !self.0.upstream.is_empty()
    }

    /// Whether it cannot finish until the script completes a user event.
    pub fn is_behind_user_event(&self) -> bool {
        self.0.upstream.has_open_user_event()
    }

    pub(super) fn extra<T>(&self, change: impl FnOnce(&mut Extra) -> T) -> T {
        change(self.0.extra.borrow_mut().get_or_insert_default())
    }

    pub(super) fn peek<T>(&self, look: impl FnOnce(&Extra) -> Option<T>) -> Option<T> {
        self.0.extra.borrow().as_deref().and_then(look)
    }

    pub(super) fn failures(&self) -> Vec<Arc<Failure>> {
        failures_reaching(self.0.upstream.verdicts(), self.0.number)
    }

    /// Why a finished event failed.
    pub fn error(&self) -> Option<Error> {
        if let Some(fault) = self.peek(|extra| extra.fault.clone()) {
            return Some(fault);
        }
        let failure = self.failures().into_iter().next()?;
        Some(if failure.origin() == self.0.number || failure.error().stands_alone() {
            failure.error().clone()
        } else {
            let error = Error::new(format!("the {} comes after work that failed", self.0.name));
            error.with_code(code::EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST).with_cause(failure.error().clone())
        })
    }

    /// The result of an event that has been waited for.
    pub fn outcome(&self) -> Result<Outcome> {
        let data = self.peek(|extra| Some((extra.reading.clone()?, copied(extra.arrived.as_deref()?))));
        if let Some(((ty, shape), bytes)) = data {
            return Array::from_bytes(ty, shape, bytes?).map(Outcome::Data);
        }
        Ok(Outcome::Values(self.peek(|extra| extra.verdict.as_ref()?.returned().cloned()).unwrap_or_default()))
    }

    /// Takes the host memory of a finished read.
    pub fn take_arrived(&self) -> Result<HostMemory> {
        self.extra(|extra| extra.arrived.take())
            .ok_or_else(|| Error::coded(code::INVALID_EVENT, "the driver did not finish a transfer"))
    }

    /// When a finished command was queued, submitted, started and finished, in nanoseconds.
    pub fn times(&self) -> Result<[u64; 4]> {
        let Some((raw, clock)) = self.0.raw.get().zip(self.0.clock) else {
            return Err(Error::coded(
                code::PROFILING_INFO_NOT_AVAILABLE,
                format!("the {} was not on a profiling queue", self.0.name),
            )
            .with_note("run it inside cl.with(cl.queue{profile = true}, function() ... end)"));
        };
        match self.peek(|extra| extra.begins_after.clone()) {
            None => raw.times(clock),
            Some(ready) => ready.times(clock).and_then(|[queued, submitted, _, started]| {
                Ok([queued, submitted, started, raw.times(clock)?[3].max(started)])
            }),
        }
    }
}

impl PartialEq for Event {
    fn eq(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.0, &other.0)
    }
}
