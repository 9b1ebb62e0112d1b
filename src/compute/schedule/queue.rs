//! Queues, which of them is current, and how their commands are known to be over.

use std::{
    cell::{Cell, OnceCell, RefCell},
    collections::VecDeque,
    rc::Rc,
};

use crate::compute::{Compute, Device, Event, event::What, failure::Risks, gate::Command};
use crate::{
    driver::{self, Emulator, HostMemory, Status},
    error::{Error, ErrorKind, Result, code},
};

pub struct Queue {
    pub(in crate::compute) id: u64,
    /// A device's default queue lives as long as the host.
    is_default: bool,
    pub(in crate::compute) profile: bool,
    pub(in crate::compute) in_flight: RefCell<VecDeque<Event>>,
    /// What the next command will depend on.
    pub(in crate::compute) risks: RefCell<Risks>,
    /// Host memory that the commands in flight hold.
    pub(in crate::compute) held: Cell<usize>,
    pub(in crate::compute) unflushed: Cell<bool>,
    emulator: OnceCell<Emulator>,
    pub(in crate::compute) raw: driver::Queue,
    pub device: Rc<Device>,
}

impl Queue {
    pub fn handle(&self) -> usize {
        self.raw.address()
    }

    pub(in crate::compute) fn emulator(&self) -> Result<&Emulator> {
        if let Some(emulator) = self.emulator.get() {
            return Ok(emulator);
        }
        let emulator = Emulator::new(&self.device.info)?;
        Ok(self.emulator.get_or_init(|| emulator))
    }

    pub(in crate::compute) fn first(&self) -> Option<Event> {
        self.in_flight.borrow().front().cloned()
    }

    pub(in crate::compute) fn last(&self) -> Option<Event> {
        self.in_flight.borrow().back().cloned()
    }

    pub(in crate::compute) fn flush(&self) {
        if self.unflushed.replace(false) && !self.device.info.quirks.runs_on_caller {
            self.raw.flush();
        }
    }
}

impl Compute {
    /// A further queue on the current device.
    pub fn new_queue(&self, profile: bool) -> Result<Rc<Queue>> {
        self.add_queue(self.device()?, profile, false)
    }

    fn add_queue(&self, device: Rc<Device>, profile: bool, is_default: bool) -> Result<Rc<Queue>> {
        self.drop_unused_queues();
        let create = |profile| Ok::<_, Error>((driver::Queue::new(device.context()?, device.id, profile)?, profile));
        // A driver that cannot time its commands can still have them counted.
        let (raw, profile) = create(profile || self.settings.profile).or_else(|_| create(profile))?;
        let (in_flight, risks, held, unflushed, emulator) = Default::default();
        let id = self.tick();
        let queue =
            Rc::new(Queue { id, is_default, profile, in_flight, risks, held, unflushed, emulator, raw, device });
        self.queues.borrow_mut().push(queue.clone());
        Ok(queue)
    }

    /// A queue that the script has let go stays until its work is done and its failures are told.
    pub(in crate::compute) fn drop_unused_queues(&self) {
        self.queues.borrow_mut().retain(|queue| {
            let idle = queue.in_flight.borrow().is_empty() && !queue.risks.borrow().is_live();
            // Guard bands are made of sub-buffers, which may still refer to the queue.
            let is_referred_to = self.settings.check && queue.device.info.quirks.fragile_sub_buffers;
            queue.is_default || Rc::strong_count(queue) > 1 || !idle || is_referred_to
        });
    }

    pub(in crate::compute) fn all_queues(&self) -> smallvec::SmallVec<[Rc<Queue>; 4]> {
        self.queues.borrow().iter().cloned().collect()
    }

    pub(in crate::compute) fn queue_of(&self, event: &Event) -> Option<Rc<Queue>> {
        self.queues.borrow().iter().find(|queue| queue.id == event.0.queue).cloned()
    }

    pub fn default_queue(&self, device: &Rc<Device>) -> Result<Rc<Queue>> {
        let is_it = |queue: &&Rc<Queue>| queue.is_default && queue.device.index == device.index;
        let found = self.queues.borrow().iter().find(is_it).cloned();
        found.map_or_else(|| self.add_queue(device.clone(), false, true), Ok)
    }

    /// The current queue.
    #[inline]
    pub fn queue(&self) -> Result<Rc<Queue>> {
        if let Some(queue) = &*self.current.borrow() {
            return Ok(queue.clone());
        }
        let queue = self.default_queue(&self.device()?)?;
        self.current.replace(Some(queue.clone()));
        Ok(queue)
    }

    /// The queue for work on `device`: the current one if it is there, else that device's default.
    #[inline]
    pub(in crate::compute) fn queue_for(&self, device: &Rc<Device>) -> Result<Rc<Queue>> {
        let current = self.current.borrow().clone().filter(|queue| queue.device.index == device.index);
        current.map_or_else(|| self.default_queue(device), Ok)
    }

    /// Makes `queue` current, or the default with `None`, and gives what was.
    pub fn switch(&self, queue: Option<Rc<Queue>>) -> Option<Rc<Queue>> {
        self.current.replace(queue)
    }

    /// An event for all work so far on the current queue.
    pub fn marker(&self) -> Result<Event> {
        self.mark(&*self.queue()?, What::Plain("marker"), &[])
    }

    pub(in crate::compute) fn mark(&self, queue: &Queue, what: What, after: &[Event]) -> Result<Event> {
        self.submit(Command { after, ..Command::new(queue, what, &[]) }, |call| queue.raw.marker(call.waits))
    }

    /// Makes later work on the current queue wait for `events`.
    pub fn after(&self, events: &[Event]) -> Result<Event> {
        let queue = self.queue()?;
        self.mark(&queue, What::Plain("marker"), events)
    }

    pub(in crate::compute) fn flush(&self) {
        self.queues.borrow().iter().for_each(|queue| queue.flush());
    }

    /// A driver's event that completes no sooner than `event`, which is in flight. For a launch that has none
    /// it is the next in its queue, or else a new marker; neither waits for anything outside the queue.
    pub(in crate::compute) fn anchor(&self, event: &Event) -> Result<driver::Event> {
        if let Some(raw) = event.0.raw.get() {
            return Ok(raw.clone());
        }
        let queue = self.queue_of(event).ok_or_else(|| Error::from_code(code::INVALID_COMMAND_QUEUE))?;
        let in_flight = queue.in_flight.borrow();
        let from = in_flight.partition_point(|other| other.0.number < event.0.number);
        if let Some(raw) = in_flight.range(from..).find_map(|later| later.0.raw.get()) {
            return Ok(raw.clone());
        }
        let marker = queue.raw.marker(&[])?;
        queue.raw.flush();
        Ok(in_flight.back().unwrap_or(event).0.raw.get_or_init(|| marker).clone())
    }

    pub(in crate::compute) fn driver_status(&self, event: &Event) -> Status {
        let status =
            event.0.raw.get().map_or_else(|| self.anchor(event).map(|raw| raw.status()), |raw| Ok(raw.status()));
        status.unwrap_or_else(|error| Status::Failed(error.code().unwrap_or(code::INVALID_EVENT)))
    }

    /// Asks the driver whether `event` is over, and if so retires it and all before it in its queue.
    pub(in crate::compute) fn poll(&self, event: &Event) -> bool {
        if event.is_done() {
            return true;
        }
        if event.0.queue == 0 {
            // Native code can complete a user event through its handle.
            return self.driver_status(event).is_over() && self.decide(event, None).is_ok();
        }
        self.drive(event.0.number);
        let status = self.driver_status(event);
        if status.is_over()
            && let Some(queue) = self.queue_of(event)
        {
            let fault = if let Status::Failed(code) = status { Some(self.fault(&queue, code)) } else { None };
            while let Some(first) = queue.in_flight.borrow_mut().pop_front_if(|first| first.0.number <= event.0.number)
            {
                if let Some(fault) = &fault {
                    first.extra(|extra| extra.fault = Some(fault.clone()));
                }
                queue.held.set(queue.held.get() - self.retire(&first));
            }
        }
        event.is_done()
    }

    /// Retires whatever is over, in every queue. Says whether anything was.
    pub(in crate::compute) fn poll_all(&self) -> bool {
        let mut any = false;
        for queue in self.all_queues() {
            while queue.first().is_some_and(|first| self.poll(&first)) {
                any = true;
            }
        }
        any
    }

    /// Marks an event as over, and gives the size of the host memory that it held.
    pub(in crate::compute) fn retire(&self, event: &Event) -> usize {
        event.0.done.set(true);
        self.time(event);
        let mut extra = event.0.extra.borrow_mut();
        let Some(extra) = extra.as_deref_mut() else { return 0 };

        self.callbacks.fall_due(std::mem::take(&mut extra.tickets));
        let Some(transfer) = extra.transfer.take() else { return 0 };
        let bytes = transfer.bytes();
        let mut memory = transfer.finish();
        extra.arrived = memory.pop_if(|_| extra.reading.is_some());
        memory.retain(|memory| matches!(memory, HostMemory::Pinned(..)));
        if let Ok(devices) = self.devices() {
            devices[event.0.device].spare_pinned.borrow_mut().append(&mut memory);
        }
        bytes
    }

    /// Runs, one at a time and in program order, what a driver with no thread of its own can run.
    fn drive(&self, up_to: u64) {
        if !self.queues.borrow().iter().any(|queue| queue.device.info.quirks.runs_on_caller) {
            return;
        }
        let mut runnable = Vec::new();
        for queue in self.all_queues().iter().filter(|queue| queue.device.info.quirks.runs_on_caller) {
            let can_run = |event: &&Event| event.0.number <= up_to && !event.0.risks.is_gated();
            runnable.extend(queue.in_flight.borrow().iter().take_while(can_run).cloned());
        }
        runnable.sort_by_key(|event| event.0.number);
        for event in runnable.iter().filter(|event| !self.driver_status(event).is_over()) {
            if let Some(ready) = event.extra(|extra| extra.begins_after.clone()) {
                ready.block();
            }
            event.0.raw.get().inspect(|raw| raw.block());
        }
    }

    fn fault(&self, queue: &Queue, code: i32) -> Error {
        let mut suspects: Vec<String> = Vec::new();
        for what in queue.in_flight.borrow().iter().map(Event::what) {
            if !suspects.contains(&what) {
                suspects.push(what);
            }
        }
        let name = code::name(code).map_or_else(|| format!("error {code}"), String::from);
        let error = Error::coded(code, format!("{} reported a fault ({name})", queue.device.info.name))
            .with_kind(ErrorKind::DeviceLost)
            .with_note(format!("in flight: {}", suspects.join(", ")))
            .with_note("a kernel that reads or writes outside its buffers is the usual cause");
        self.lost.get_or_init(|| error).clone()
    }
}
