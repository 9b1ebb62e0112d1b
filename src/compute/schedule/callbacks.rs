//! Completion and release callbacks. They fall due here, and run on the script's thread, one at a time.

use std::{
    cell::{Cell, RefCell},
    collections::VecDeque,
    ffi::c_void,
    rc::{Rc, Weak},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    time::{Duration, Instant},
};

use parking_lot::Mutex;

use crate::compute::{Compute, Event, Memory, storage::Storage};
use crate::{
    driver::MemDestructor,
    error::{Location, Result},
};

/// How long after its work is done a driver gets to free released memory, before a wait stops expecting it.
const DESTRUCTOR_PATIENCE: Duration = Duration::from_millis(500);

/// The version of a script that is running.
pub trait Client {
    /// Tells versions apart: each gets only its own callbacks.
    fn version(&self) -> u64;
    /// Runs the callback that was registered under `key`.
    fn call(&self, key: i64) -> Result<()>;
    /// Frees what the script can no longer reach.
    fn collect(&self);
    /// The line that is running.
    fn place(&self) -> Option<Location>;
}

/// A script's callback.
#[derive(Clone, Copy)]
pub struct Ticket {
    version: u64,
    key: i64,
}

/// What to call when memory has been freed.
pub enum Hook {
    /// The running script's callback with this key.
    Script(i64),
    Native(MemDestructor, usize),
}

enum Due {
    Script(Ticket),
    Destructor { destructor: MemDestructor, handle: usize, user_data: usize },
}

/// Memory with destructors that have not all fired.
struct Doomed {
    storage: Weak<Storage>,
    unfired: Arc<AtomicUsize>,
}

#[derive(Default)]
pub struct Callbacks {
    client: RefCell<Option<Rc<dyn Client>>>,
    due: RefCell<VecDeque<Due>>,
    /// Where driver threads leave what has fallen due.
    posted: Arc<Mutex<Vec<Due>>>,
    doomed: RefCell<Vec<Doomed>>,
    /// The number of `on_complete` callbacks whose events are not yet over.
    waiting: Cell<usize>,
    dispatching: Cell<bool>,
    /// A version that is not running but may run again.
    resting: Cell<Option<u64>>,
}

impl Callbacks {
    fn client(&self) -> Option<Rc<dyn Client>> {
        self.client.borrow().clone()
    }

    fn ticket(&self, key: i64) -> Ticket {
        Ticket { version: self.client().map_or(0, |client| client.version()), key }
    }

    pub fn collect(&self) {
        self.client().inspect(|client| client.collect());
    }

    pub fn place(&self) -> Option<Location> {
        self.client()?.place()
    }

    pub fn fall_due(&self, tickets: Vec<Ticket>) {
        self.waiting.set(self.waiting.get() - tickets.len());
        self.due.borrow_mut().extend(tickets.into_iter().map(Due::Script));
    }

    pub fn are_pending(&self) -> bool {
        self.waiting.get() > 0
    }

    /// The next thing to run. Callbacks of versions that are gone are dropped on the way.
    fn next(&self, running: Option<u64>) -> Option<Due> {
        let mut due = self.due.borrow_mut();
        due.extend(self.posted.lock().drain(..));
        loop {
            let is_resting = |due: &Due| matches!(due, Due::Script(t) if Some(t.version) == self.resting.get());
            let index = due.iter().position(|due| !is_resting(due))?;
            match due.remove(index)? {
                Due::Script(ticket) if Some(ticket.version) != running => {}
                next => return Some(next),
            }
        }
    }
}

impl Compute {
    /// Sets whose callbacks run, and whose are kept for later.
    pub fn set_client(&self, client: Option<Rc<dyn Client>>, resting: Option<u64>) {
        self.callbacks.resting.set(resting);
        self.callbacks.client.replace(client);
    }

    pub fn on_complete(&self, event: &Event, key: i64) {
        let ticket = self.callbacks.ticket(key);
        self.callbacks.waiting.set(self.callbacks.waiting.get() + 1);
        if event.is_done() {
            self.callbacks.fall_due(vec![ticket]);
        } else {
            event.extra(|extra| extra.tickets.push(ticket));
        }
    }

    /// Adds a destructor to the whole allocation that `memory` is part of.
    pub fn on_release(&self, memory: &Memory, hook: Hook) -> Result<()> {
        let (handle, storage) = (self.handle(memory)?, memory.root.storage());
        let due = match hook {
            Hook::Script(key) => Due::Script(self.callbacks.ticket(key)),
            Hook::Native(destructor, user_data) => Due::Destructor { destructor, handle, user_data },
        };
        let unfired = Arc::new(AtomicUsize::new(1));
        let (posted, signal, count) = (self.callbacks.posted.clone(), self.signal.clone(), unfired.clone());
        storage.mem.on_destroy(move || {
            posted.lock().push(due);
            count.fetch_sub(1, SeqCst);
            signal.raise();
        })?;
        self.callbacks.doomed.borrow_mut().push(Doomed { storage: Rc::downgrade(&storage), unfired });
        Ok(())
    }

    /// Runs the callbacks that are due, unless one is running. Says whether any ran.
    pub fn dispatch(&self) -> Result<bool> {
        let callbacks = &self.callbacks;
        let idle =
            !callbacks.are_pending() && callbacks.doomed.borrow().is_empty() && callbacks.due.borrow().is_empty();
        if (idle && callbacks.posted.lock().is_empty()) || callbacks.dispatching.replace(true) {
            return Ok(false);
        }
        if callbacks.are_pending() || !callbacks.doomed.borrow().is_empty() {
            self.flush();
            self.poll_all();
            self.sweep();
        }
        // A callback belongs to no `cl.with`, whichever one it happens to interrupt.
        let (client, interrupted) = (callbacks.client(), self.switch(None));
        let mut result = Ok(false);
        while result.is_ok()
            && let Some(next) = callbacks.next(client.as_ref().map(|client| client.version()))
        {
            let called = match next {
                Due::Script(ticket) => client.as_ref().map_or(Ok(()), |client| client.call(ticket.key)),
                Due::Destructor { destructor, handle, user_data } => {
                    destructor.invoke(handle as *mut c_void, user_data as *mut c_void)
                }
            };
            result = called.map(|()| true);
        }
        self.switch(interrupted);
        callbacks.dispatching.set(false);
        result
    }

    fn sweep(&self) {
        self.all_queues().iter().for_each(|queue| queue.device.pool.borrow_mut().sweep_all());
    }

    /// Drivers free memory on their own threads, a moment after its last command. Call when nothing can run.
    pub(in crate::compute) fn await_destructors(&self) {
        let busy = self.all_queues().iter().any(|queue| queue.last().is_some());
        if self.callbacks.doomed.borrow().is_empty() {
            return;
        }
        self.sweep();
        let mut doomed = self.callbacks.doomed.borrow_mut();
        let started = Instant::now();
        loop {
            doomed.retain(|doomed| doomed.unfired.load(SeqCst) > 0);
            if doomed.iter().all(|doomed| doomed.storage.strong_count() > 0) {
                return;
            }
            if started.elapsed() > if busy { DESTRUCTOR_PATIENCE / 50 } else { DESTRUCTOR_PATIENCE } {
                return doomed.retain(|doomed| busy || doomed.storage.strong_count() > 0);
            }
            // A queue of rusticl's holds its last command, and that holds its buffers.
            for queue in self.all_queues().iter().filter(|_| !busy) {
                let _ = queue.raw.marker(&[]).and_then(|_| queue.raw.finish());
            }
            self.signal.sleep(Duration::from_millis(1));
        }
    }

    /// Runs what is left for Rust and C code once no script is.
    pub(in crate::compute) fn run_destructors(&self) {
        self.set_client(None, None);
        self.await_destructors();
        while self.dispatch().is_err() {}
    }
}
