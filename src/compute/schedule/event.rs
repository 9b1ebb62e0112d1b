//! Events: of commands, and of the user.

use std::{
    cell::{Cell, OnceCell, RefCell},
    rc::Rc,
    sync::{Arc, atomic::Ordering::SeqCst},
};

use crate::compute::{
    Compute,
    callbacks::Ticket,
    failure::{Failure, Fate, Risks, failures_reaching},
};
use crate::{
    data::{Array, Graph, Shape, Type},
    driver::{self, EventHandle, HostMemory, Status, Transfer, UserEvent},
    error::{Error, Result, code},
};

/// What an event stands for.
#[derive(Clone)]
pub enum What {
    Plain(&'static str),
    Kernel(Rc<str>),
    Native(Rc<str>),
}

impl std::fmt::Display for What {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Plain(kind) => f.write_str(kind),
            Self::Kernel(name) => write!(f, "kernel '{name}'"),
            Self::Native(name) => write!(f, "native kernel '{name}'"),
        }
    }
}

/// A command's place in time. Clones are the same event.
#[derive(Clone)]
pub struct Event(pub(in crate::compute) Rc<Details>);

pub(in crate::compute) struct Details {
    /// Empty for a launch that no script holds the event of; see [`Compute::anchor`].
    pub raw: OnceCell<driver::Event>,
    /// Its place in program order.
    pub number: u64,
    /// 0 for a user event, which is in no queue.
    pub queue: u64,
    pub device: usize,
    /// Whether its queue is a profiling one.
    pub is_timed: bool,
    pub what: What,
    pub done: Cell<bool>,
    pub risks: Risks,
    pub extra: RefCell<Option<Box<Extra>>>,
}

/// What few events have, kept out of the way of a launch.
#[derive(Default)]
pub(in crate::compute) struct Extra {
    pub transfer: Option<Transfer>,
    /// For a read: what its bytes are, and the bytes once they have arrived.
    pub reading: Option<(Type, Shape)>,
    pub arrived: Option<HostMemory>,
    /// For a step or a user event.
    pub fate: Option<Arc<Fate>>,
    /// For an emulated step: the command at whose end it starts.
    pub begins_after: Option<driver::Event>,
    pub tickets: Vec<Ticket>,
    pub fault: Option<Error>,
    pub sample: Option<crate::compute::Sample>,
    /// Not every driver holds a queued launch's samplers.
    pub samplers: Vec<Rc<crate::compute::Sampler>>,
}

/// What an event has to give once it is complete.
pub enum Outcome {
    Data(Array),
    Values(Graph<()>),
}

impl Event {
    #[inline]
    pub(in crate::compute) fn new(
        raw: Option<driver::Event>,
        number: u64,
        place: (usize, u64, bool),
        what: What,
        risks: Risks,
    ) -> Self {
        let (device, queue, is_timed) = place;
        Self(Rc::new(Details {
            raw: raw.map_or_else(OnceCell::new, OnceCell::from),
            number,
            queue,
            device,
            is_timed,
            what,
            done: Cell::new(false),
            risks,
            extra: RefCell::new(None),
        }))
    }

    pub fn handle(&self) -> EventHandle {
        self.0.raw.get().map(driver::Event::handle).unwrap_or_default()
    }

    pub fn what(&self) -> String {
        self.0.what.to_string()
    }

    /// Whether it is known to be over; the driver is not asked.
    #[inline]
    pub(in crate::compute) fn is_done(&self) -> bool {
        self.0.done.get()
    }

    pub(in crate::compute) fn extra<T>(&self, change: impl FnOnce(&mut Extra) -> T) -> T {
        change(self.0.extra.borrow_mut().get_or_insert_default())
    }

    fn peek<T>(&self, look: impl FnOnce(&Extra) -> Option<T>) -> Option<T> {
        self.0.extra.borrow().as_deref().and_then(look)
    }

    pub(in crate::compute) fn failures(&self) -> Vec<Arc<Failure>> {
        failures_reaching(self.0.risks.fates(), self.0.number)
    }

    /// Why a finished event failed.
    pub(in crate::compute) fn error(&self) -> Option<Error> {
        if let Some(fault) = self.peek(|extra| extra.fault.clone()) {
            return Some(fault);
        }
        let failure = self.failures().into_iter().next()?;
        Some(if failure.origin == self.0.number {
            failure.error.clone()
        } else {
            let error = Error::new(format!("the {} comes after work that failed", self.0.what));
            error.with_code(code::EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST).with_cause(failure.error.clone())
        })
    }

    /// The result of an event that has been waited for.
    pub fn outcome(&self) -> Result<Outcome> {
        let data = self.peek(|extra| Some((extra.reading.clone()?, extra.arrived.as_deref()?.to_vec())));
        if let Some(((ty, shape), bytes)) = data {
            return Array::from_bytes(ty, shape, bytes).map(Outcome::Data);
        }
        let values = self.peek(|extra| extra.fate.as_ref()?.outcome.get()?.as_ref().ok().cloned());
        Ok(Outcome::Values(values.unwrap_or_default()))
    }

    /// When a finished command was queued, submitted, started and finished, in nanoseconds.
    pub fn times(&self) -> Result<[u64; 4]> {
        let Some(raw) = self.0.raw.get().filter(|_| self.0.is_timed) else {
            return Err(Error::coded(
                code::PROFILING_INFO_NOT_AVAILABLE,
                format!("the {} was not on a profiling queue", self.0.what),
            )
            .with_note("run it inside cl.with(cl.queue{profile = true}, function() ... end)"));
        };
        match self.peek(|extra| extra.begins_after.clone()) {
            None => raw.times(),
            Some(ready) => ready.times().and_then(|[queued, submitted, _, started]| {
                Ok([queued, submitted, started, raw.times()?[3].max(started)])
            }),
        }
    }
}

impl PartialEq for Event {
    fn eq(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.0, &other.0)
    }
}

impl Compute {
    /// The status by name, and the error of a failed event.
    pub fn status(&self, event: &Event) -> (&'static str, Option<Error>) {
        self.flush();
        if self.poll(event) {
            let error = event.error();
            return (if error.is_some() { "failed" } else { "complete" }, error);
        }
        let started = event.peek(|extra| Some(extra.fate.as_ref()?.started.load(SeqCst)));
        let name = match self.driver_status(event) {
            _ if started == Some(true) => "running",
            Status::Queued => "queued",
            Status::Submitted => "submitted",
            _ => "running",
        };
        (name, None)
    }

    pub fn user_event(&self) -> Result<Event> {
        let device = self.device()?;
        let user = UserEvent::new(device.context()?)?;
        let fate = Arc::new(Fate { is_gate: true, ..Fate::default() });
        let (number, risks) = (self.tick(), Risks::default().behind(&fate));
        let event =
            Event::new(Some(user.event().clone()), number, (device.index, 0, false), What::Plain("user event"), risks);
        event.extra(|extra| extra.fate = Some(fate));
        self.open.borrow_mut().insert(number, (event.clone(), user));
        Ok(event)
    }

    /// Completes a user event, or fails it.
    pub fn decide(&self, event: &Event, error: Option<Error>) -> Result<()> {
        let Some((_, user)) = self.open.borrow_mut().remove(&event.0.number) else {
            return Err(match event.0.queue {
                0 => Error::coded(code::INVALID_OPERATION, "this user event is already complete or failed"),
                _ => Error::coded(code::INVALID_EVENT, format!("the event of a {} is not a user event", event.0.what)),
            });
        };
        let failure = error.map(|error| Failure::new(error, event.0.number));
        let mut orphans = self.orphans.borrow_mut();
        orphans.retain(|failure| !failure.is_reported());
        orphans.extend(failure.clone());
        // The outcome is set first: steps behind the event read it the moment that the driver lets them go.
        let _ = event.0.risks.fates()[0].outcome.set(failure.map_or_else(|| Ok(Graph::default()), |f| Err(vec![f])));
        drop(user);
        self.retire(event);
        Ok(())
    }
}
