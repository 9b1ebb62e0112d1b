//! Giving a command its place: in its queue, after the events that it must follow, and behind their failures.

use std::{
    cell::{Cell, OnceCell, RefCell},
    rc::Rc,
    sync::Arc,
};

use smallvec::SmallVec;

use super::{CommandName, Event, Queue, Scheduler, Sent, Verdict, event::Details, upstream::Upstream};
use crate::{
    compute::device::Device,
    driver::{self, Emulator, Mapping, Mem, Transfer},
    error::{Error, Result, code},
};

/// A script waits when a queue has this many commands in flight, until half are done,
const MOST_IN_FLIGHT: usize = 256;
/// or when they hold this much host memory.
const MOST_HELD: usize = 128 << 20;
/// Where launches go without events, one in this many gets one anyway, for those waits to go by.
const EVENT_EVERY: usize = 32;

/// A command's turn to call the driver. There is no other way to a script's queue from outside this folder.
pub struct Turn<'a> {
    queue: &'a Queue,
    waits: &'a [driver::Event],
    number: u64,
    upstream: &'a Upstream,
}

impl Turn<'_> {
    #[inline]
    pub fn queue(&self) -> &driver::Queue {
        self.queue.raw()
    }

    pub fn device(&self) -> &Device {
        self.queue.device()
    }

    /// What runs the queue's steps when the driver does not.
    pub fn emulator(&self) -> Result<&Emulator> {
        self.queue.emulator()
    }

    /// The events of other queues that the command must wait for.
    #[inline]
    pub fn waits(&self) -> &[driver::Event] {
        self.waits
    }

    /// The command's place in program order.
    pub fn number(&self) -> u64 {
        self.number
    }

    /// The verdicts of the steps and user events that the command comes after.
    pub fn upstream(&self) -> Vec<Arc<Verdict>> {
        self.upstream.verdicts().cloned().collect()
    }

    /// Whether the scheduler needs an event for a launch, even if the script does not.
    #[inline]
    pub fn needs_event(&self) -> bool {
        !self.queue.device().quirks().costly_events
            || self.queue.clock().is_some()
            || !self.waits.is_empty()
            || self.queue.in_flight.borrow().len().is_multiple_of(EVENT_EVERY)
    }
}

impl Scheduler {
    /// Queues a command after the events in `earlier`. A step has a `verdict`. Only the gate calls this.
    #[inline]
    pub fn enqueue(
        &self,
        queue: &Queue,
        name: CommandName,
        earlier: &[Event],
        verdict: Option<Arc<Verdict>>,
        send: impl FnOnce(Turn<'_>) -> Result<Sent>,
    ) -> Result<Event> {
        let mut upstream = queue.upstream.borrow().clone();
        upstream.trim();
        let mut waits = SmallVec::<[driver::Event; 4]>::new();
        for event in earlier {
            upstream.absorb(&event.0.upstream);
            if !event.is_done() {
                waits.push(self.wait_list_entry(queue, event)?);
            }
        }
        if !waits.is_empty() || verdict.is_some() {
            self.prepare_for_stall(queue, !waits.is_empty())?;
        }
        let number = self.next_number();
        let Sent { raw, mut extra, may_print } = send(Turn { queue, waits: &waits, number, upstream: &upstream })
            .map_err(|error| self.lost.get().cloned().unwrap_or(error))?;
        if let Some(verdict) = verdict {
            upstream = upstream.behind(&verdict);
            extra.get_or_insert_default().verdict = Some(verdict);
        }
        let held = extra.as_ref().and_then(|extra| extra.transfer.as_ref()).map_or(0, Transfer::bytes);
        let event = Event(Rc::new(Details {
            raw: raw.map_or_else(OnceCell::new, OnceCell::from),
            number,
            queue: queue.number(),
            device: queue.device().index(),
            clock: queue.clock(),
            name,
            done: Cell::new(false),
            upstream: upstream.clone(),
            extra: RefCell::new(extra),
        }));
        queue.upstream.replace(upstream);
        queue.in_flight.borrow_mut().push_back(event.clone());
        queue.held.set(queue.held.get() + held);
        queue.needs_flush.set(true);
        if may_print {
            self.printing.replace(Some(event.clone()));
        }
        Ok(event)
    }

    /// What a command on `queue` gives the driver in order to wait for `event`.
    fn wait_list_entry(&self, queue: &Queue, event: &Event) -> Result<driver::Event> {
        // Flush the other queue: OpenCL need not start its work just because this queue waits on its event.
        if let Some(other) = self.queues.of(event) {
            other.flush();
        }
        let raw = self.driver_event(event)?;
        if event.0.device == queue.device().index() {
            return Ok(raw);
        }
        // Each device has its own context, and an event cannot be waited for in another.
        queue.emulator()?.relay(queue.device().context()?, &raw)
    }

    /// The next command may stall, and must not keep the host from learning that those before it are done.
    fn prepare_for_stall(&self, queue: &Queue, has_waits: bool) -> Result<()> {
        // A launch with no event is known to be done only by a later one's.
        if let Some(last) = queue.last().filter(|last| last.0.raw.get().is_none()) {
            self.driver_event(&last)?;
        }
        // rusticl completes the commands of one flush together.
        if has_waits {
            queue.flush();
        }
        Ok(())
    }

    /// A driver's event that completes no sooner than `event`, which is in flight. For a launch that has none
    /// it is the next in its queue, or else a new marker; neither waits for anything outside the queue.
    pub fn driver_event(&self, event: &Event) -> Result<driver::Event> {
        if let Some(raw) = event.0.raw.get() {
            return Ok(raw.clone());
        }
        let queue = self.queues.of(event).ok_or_else(|| Error::from_code(code::INVALID_COMMAND_QUEUE))?;
        let in_flight = queue.in_flight.borrow();
        let from = in_flight.partition_point(|other| other.number() < event.number());
        if let Some(raw) = in_flight.range(from..).find_map(|later| later.0.raw.get()) {
            return Ok(raw.clone());
        }
        let marker = queue.raw().marker(&[])?;
        queue.raw().flush();
        queue.needs_flush.set(false);
        Ok(in_flight.back().unwrap_or(event).0.raw.get_or_init(|| marker).clone())
    }

    /// Waits while `queue` is full. Nothing in a driver stops a script from queueing minutes of work and gigabytes of data.
    #[inline]
    pub fn hold_back(&self, queue: &Queue) -> Result<()> {
        let in_flight = queue.in_flight.borrow();
        if in_flight.len() < MOST_IN_FLIGHT && (queue.held.get() < MOST_HELD || in_flight.is_empty()) {
            return Ok(());
        }
        let middle = in_flight[in_flight.len() / 2].clone();
        drop(in_flight);
        self.pace(&middle)
    }
}

impl Queue {
    /// Maps bytes of a buffer. It blocks in the driver, so the queue must be idle. Its end is a command like any other.
    pub fn map_now(&self, mem: &Mem, offset: usize, bytes: usize, writable: bool) -> Result<Mapping> {
        self.raw().map_now(mem, offset, bytes, writable)
    }
}
