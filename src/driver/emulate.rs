//! Native kernels for drivers that have none.
//!
//! The loans are brought to the host without blocking, a worker thread runs the job when they have arrived,
//! and their way back waits on a user event that the worker then completes. The worker never waits on
//! or flushes the queue, which would deadlock rusticl and Oclgrind.

use std::{
    sync::{Arc, mpsc},
    thread::JoinHandle,
    time::{Duration, Instant},
};

use parking_lot::Mutex;

use super::{
    Context, DeviceInfo, Event, HostMemory, Job, Loan, Place, Queue, Signal, Status, Transfer, UserEvent, Window,
};
use crate::{
    data::zeroed,
    error::{Error, Result},
};

/// How long a worker that serves a GPU polls before it sleeps. Waking a thread costs as much as a short step.
const SPIN: Duration = Duration::from_micros(200);

/// Runs the steps of one queue, in order, on a thread of its own.
pub struct Emulator {
    tasks: Option<mpsc::Sender<Task>>,
    worker: Option<JoinHandle<()>>,
    info: DeviceInfo,
}

struct Task {
    ready: Event,
    /// Addresses and sizes.
    windows: Vec<(usize, usize)>,
    job: Job,
    hold: Arc<Mutex<Hold>>,
}

/// What keeps the queue from going on before the job has run.
enum Hold {
    Undecided,
    By(#[allow(dead_code, reason = "completes when it is dropped")] UserEvent),
    Over,
}

/// An emulated step in a queue.
pub struct Emulated {
    /// The loans are on the host.
    pub ready: Event,
    /// The job has run and the loans are back.
    pub done: Event,
    pub staging: Transfer,
}

impl Emulator {
    pub fn new(info: &DeviceInfo) -> Result<Self> {
        let (tasks, inbox) = mpsc::channel();
        let polls = info.quirks.late_callbacks;
        let worker = std::thread::Builder::new()
            .name("clhost-steps".into())
            .stack_size(8 << 20)
            .spawn(move || serve(&inbox, polls))
            .map_err(|cause| Error::new("cannot start a thread for native kernels").with_cause(cause))?;
        Ok(Self { tasks: Some(tasks), worker: Some(worker), info: info.clone() })
    }

    fn send(&self, task: Task) -> Result<()> {
        let sent = self.tasks.as_ref().and_then(|tasks| tasks.send(task).ok());
        sent.ok_or_else(|| Error::new("the thread for native kernels has stopped"))
    }

    /// An event of `context` that completes when `foreign`, of another context, does.
    pub fn relay(&self, context: &Context, foreign: &Event) -> Result<Event> {
        let user = UserEvent::new(context)?;
        let (event, hold) = (user.event().clone(), Arc::new(Mutex::new(Hold::By(user))));
        self.send(Task { ready: foreign.clone(), windows: Vec::new(), job: Box::new(|_| {}), hold })?;
        Ok(event)
    }

    /// Queues a step. If the job is done within `patience` it needs no user event, which on NVIDIA
    /// costs as much as the rest of a short step. A job that is dropped unrun could not get its loans.
    /// `pinned` offers memory for the loans that are quicker copied than mapped.
    pub fn enqueue(
        &self,
        (context, queue): (&Context, &Queue),
        loans: &[Loan],
        job: Job,
        waits: &[Event],
        patience: Duration,
        pinned: impl Fn(usize) -> Option<HostMemory>,
    ) -> Result<Emulated> {
        let (mut mappings, mut copies) = (Vec::new(), Vec::new());
        let (mut windows, mut ready) = (Vec::new(), None);
        for loan in loans {
            let place = Place::span(&loan.mem, loan.range.start, loan.range.len());
            let pinned = pinned(loan.range.len());
            if pinned.is_none() && self.info.quirks.maps_asynchronously {
                let (mapping, event) = queue.map(&loan.mem, loan.range.clone(), loan.writable, false, waits)?;
                windows.push((mapping.address(), loan.range.len()));
                mappings.push(mapping);
                ready = Some(event);
            } else {
                let mut copy = pinned.map_or_else(|| zeroed(loan.range.len()).map(HostMemory::Heap), Ok)?;
                let address = copy.as_mut_ptr();
                // SAFETY: a `Transfer` owns the copy from here on.
                let event = unsafe { queue.read_to(place, address.cast(), waits) }?;
                windows.push((address as usize, loan.range.len()));
                copies.push((Transfer::new(&event, vec![copy]), loan.writable.then_some((place, address))));
                ready = Some(event);
            }
        }
        let ready = ready.map_or_else(|| queue.marker(waits), Ok)?;
        if !self.info.quirks.runs_on_caller {
            queue.flush();
        }

        let hold = Arc::new(Mutex::new(Hold::Undecided));
        let task = Task { ready: ready.clone(), windows, job, hold: hold.clone() };
        self.send(task)?;
        // The worker may be using the memory from here on, so a failure below must leak it and not free it.
        let mut lent = std::mem::ManuallyDrop::new((mappings, copies));
        let started = Instant::now();
        while hold.try_lock().is_none_or(|hold| !matches!(*hold, Hold::Over)) && started.elapsed() < patience {
            std::hint::spin_loop();
        }
        let gate = match &mut *hold.lock() {
            Hold::Over => None,
            hold => {
                let user = UserEvent::new(context)?;
                let gate = user.event().clone();
                *hold = Hold::By(user);
                Some(gate)
            }
        };

        let mut done = None;
        while let Some(mapping) = lent.0.pop() {
            done = Some(Queue::unmap(mapping, gate.as_slice())?);
        }
        for (place, address) in lent.1.iter().filter_map(|copy| copy.1) {
            // SAFETY: the write starts after the job, and `staging` keeps the copy until `done`.
            done = Some(unsafe { queue.write_from(place, address.cast(), gate.as_slice()) }?);
        }
        let done = done.map_or_else(|| queue.marker(gate.as_slice()), Ok)?;
        let (_, copies) = std::mem::ManuallyDrop::into_inner(lent);
        let staging = Transfer::merged(&done, copies.into_iter().map(|copy| copy.0));
        Ok(Emulated { ready, done, staging })
    }
}

fn serve(inbox: &mpsc::Receiver<Task>, polls: bool) {
    let signal = Arc::new(Signal::default());
    let spin = if polls { SPIN } else { Duration::ZERO };
    loop {
        let idle = Instant::now();
        let early = (0..).take_while(|_: &u64| idle.elapsed() < spin).find_map(|_| inbox.try_recv().ok());
        let Some(task) = early.or_else(|| inbox.recv().ok()) else { return };

        if !polls && !task.ready.status().is_over() {
            task.ready.raise_when_complete(&signal);
        }
        let started = Instant::now();
        while !task.ready.status().is_over() {
            if started.elapsed() >= spin {
                signal.sleep((started.elapsed() / 16).clamp(Duration::from_micros(50), Duration::from_millis(5)));
            }
        }
        if task.ready.status() == Status::Complete {
            // SAFETY: the loans have arrived, and do not go back until the hold is over.
            let window = |&(address, bytes): &(usize, usize)| unsafe { Window::new(address as *mut u8, bytes) };
            (task.job)(&task.windows.iter().map(window).collect::<Vec<_>>());
        } else {
            drop(task.job);
        }
        let hold = std::mem::replace(&mut *task.hold.lock(), Hold::Over);
        drop(hold);
    }
}

/// The owner drains the queue first, so the worker is idle.
impl Drop for Emulator {
    fn drop(&mut self) {
        self.tasks = None;
        if let Some(worker) = self.worker.take() {
            let _ = worker.join();
        }
    }
}
