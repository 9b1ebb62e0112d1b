//! Queues, and which of them is current.

use std::{
    cell::{Cell, OnceCell, RefCell},
    collections::VecDeque,
    rc::Rc,
};

use smallvec::SmallVec;

use super::{Event, Scheduler, upstream::Upstream};
use crate::{
    compute::{device::Device, retained::Retained, settings::Settings},
    driver::{self, Emulator},
    error::{Error, Result},
};

pub struct Queue {
    number: u64,
    /// A device's default queue lives as long as the host.
    is_default: bool,
    /// A device has a second default queue, which is timed, once commands have been recorded on it.
    is_for_recording: bool,
    clock: Option<driver::Clock>,
    pub(super) in_flight: RefCell<VecDeque<Event>>,
    /// What the next command will depend on.
    pub(super) upstream: RefCell<Upstream>,
    /// Bytes of host memory that the commands in flight hold.
    pub(super) held: Cell<usize>,
    pub(super) needs_flush: Cell<bool>,
    emulator: OnceCell<Emulator>,
    raw: driver::Queue,
    device: Rc<Device>,
}

impl Queue {
    /// Tells queues apart.
    #[inline]
    pub fn number(&self) -> u64 {
        self.number
    }

    #[inline]
    pub fn device(&self) -> &Rc<Device> {
        &self.device
    }

    pub fn is_default(&self) -> bool {
        self.is_default
    }

    pub fn handle(&self) -> usize {
        self.raw.address()
    }

    /// Its device's clock, if the driver times its commands.
    #[inline]
    pub fn clock(&self) -> Option<driver::Clock> {
        self.clock
    }

    /// Whether no command is known to be in flight.
    pub fn is_idle(&self) -> bool {
        self.in_flight.borrow().is_empty()
    }

    /// Private to this folder, so that a command can reach the driver only in its [`Turn`](super::Turn).
    #[inline]
    pub(super) fn raw(&self) -> &driver::Queue {
        &self.raw
    }

    pub(super) fn emulator(&self) -> Result<&Emulator> {
        if let Some(emulator) = self.emulator.get() {
            return Ok(emulator);
        }
        let emulator = Emulator::new(self.device.info())?;
        Ok(self.emulator.get_or_init(|| emulator))
    }

    pub(super) fn first(&self) -> Option<Event> {
        self.in_flight.borrow().front().cloned()
    }

    pub(super) fn last(&self) -> Option<Event> {
        self.in_flight.borrow().back().cloned()
    }

    /// Has the driver start on what has been queued.
    pub fn flush(&self) {
        if self.needs_flush.replace(false) && !self.device.quirks().runs_on_caller {
            self.raw.flush();
        }
    }
}

pub(super) struct Queues {
    all: RefCell<Vec<Retained<Queue>>>,
    current: RefCell<Option<Rc<Queue>>>,
    times_every_queue: bool,
    is_recording: Cell<bool>,
    /// `--check` makes sub-buffers even where they are fragile, and those refer to each queue that has used them.
    has_guard_bands: bool,
}

impl Queues {
    pub fn new(settings: &Settings) -> Self {
        let (all, current, is_recording) = Default::default();
        Self { all, current, is_recording, times_every_queue: settings.profile, has_guard_bands: settings.check }
    }

    pub fn all(&self) -> SmallVec<[Rc<Queue>; 4]> {
        self.all.borrow().iter().map(Retained::hand_out).collect()
    }

    pub fn find(&self, is_wanted: impl Fn(&Queue) -> bool) -> Option<Rc<Queue>> {
        self.all.borrow().iter().find(|queue| is_wanted(queue)).map(Retained::hand_out)
    }

    pub fn of(&self, event: &Event) -> Option<Rc<Queue>> {
        self.find(|queue| queue.number == event.queue())
    }

    pub fn flush(&self) {
        for queue in self.all.borrow().iter() {
            queue.flush();
        }
    }

    /// A queue that the script has let go stays until its work is done and its failures are told.
    pub fn drop_unused(&self) {
        self.all.borrow_mut().retain(|queue| {
            let is_busy = !queue.is_idle() || queue.upstream.borrow().is_live();
            let is_referred_to = self.has_guard_bands && queue.device.quirks().fragile_sub_buffers;
            queue.is_default || queue.is_in_use() || is_busy || is_referred_to
        });
    }
}

impl Scheduler {
    /// A further queue on the current device.
    pub fn new_queue(&self, is_timed: bool) -> Result<Rc<Queue>> {
        self.add_queue(self.device()?, is_timed, false)
    }

    fn add_queue(&self, device: Rc<Device>, is_timed: bool, is_default: bool) -> Result<Rc<Queue>> {
        self.queues.drop_unused();
        let create = |timed| Ok::<_, Error>((driver::Queue::new(device.context()?, device.id(), timed)?, timed));
        // A driver that cannot time its commands can still have them counted.
        let is_for_recording = self.queues.is_recording.get();
        let (raw, is_timed) =
            create(is_timed || self.queues.times_every_queue || is_for_recording).or_else(|_| create(is_timed))?;
        let clock = is_timed.then(|| driver::Clock::of(device.quirks()));
        let (number, (in_flight, upstream, held, needs_flush, emulator)) = (self.next_number(), Default::default());
        let queue = Queue {
            number,
            is_default,
            is_for_recording,
            clock,
            in_flight,
            upstream,
            held,
            needs_flush,
            emulator,
            raw,
            device,
        };
        Ok(self.queues.all.borrow_mut().push_mut(Retained::new(queue)).hand_out())
    }

    pub fn default_queue(&self, device: &Rc<Device>) -> Result<Rc<Queue>> {
        let is_in_use = |queue: &Queue| queue.is_default && queue.is_for_recording == self.queues.is_recording.get();
        let found = self.queues.find(|queue| is_in_use(queue) && queue.device.index() == device.index());
        found.map_or_else(|| self.add_queue(device.clone(), false, true), Ok)
    }

    /// Changes which queues are the defaults. Timing costs each launch an event, so the usual ones have none.
    pub fn use_timed_queues(&self, is_timed: bool) {
        self.queues.is_recording.set(is_timed);
        self.switch(None);
    }

    /// The current device.
    pub fn device(&self) -> Result<Rc<Device>> {
        let current = self.queues.current.borrow().as_ref().map(|queue| queue.device.clone());
        current.map_or_else(|| self.devices.initial(), Ok)
    }

    /// The current queue.
    #[inline]
    pub fn queue(&self) -> Result<Rc<Queue>> {
        if let Some(queue) = &*self.queues.current.borrow() {
            return Ok(queue.clone());
        }
        let queue = self.default_queue(&self.device()?)?;
        self.queues.current.replace(Some(queue.clone()));
        Ok(queue)
    }

    /// The queue for work on `device`: the current one if it is there, else that device's default.
    #[inline]
    pub fn queue_for(&self, device: &Rc<Device>) -> Result<Rc<Queue>> {
        let current = self.queues.current.borrow().clone().filter(|queue| queue.device.index() == device.index());
        current.map_or_else(|| self.default_queue(device), Ok)
    }

    /// Makes `queue` current, or the default with `None`, and gives what was.
    pub fn switch(&self, queue: Option<Rc<Queue>>) -> Option<Rc<Queue>> {
        self.queues.current.replace(queue)
    }

    /// The last command on the current queue, if it may still be running.
    pub fn latest(&self) -> Option<Event> {
        self.queues.current.borrow().as_ref()?.last()
    }
}
