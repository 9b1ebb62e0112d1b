//! Completion and release callbacks. They fall due here, and run on the script's thread, one at a time.

use std::{
    any::Any,
    cell::{Cell, OnceCell, RefCell},
    collections::VecDeque,
    ffi::c_void,
    rc::{Rc, Weak},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    time::{Duration, Instant},
};

use parking_lot::Mutex;

use super::{Event, Scheduler};
use crate::{
    driver::{Mem, MemDestructor},
    error::{Location, Result},
};

/// How long after its work is done a driver gets to free released memory, before a wait stops expecting it.
const DESTRUCTOR_PATIENCE: Duration = Duration::from_millis(500);

/// How much of a script's memory to look through for garbage.
#[derive(Clone, Copy)]
pub enum Collection {
    /// What it has made lately, which takes microseconds.
    Young,
    Full,
}

/// The version of a script that is running.
pub trait RunningScript {
    /// Tells versions apart: each gets only its own callbacks.
    fn version(&self) -> u64;
    /// Runs the callback that was registered under `key`.
    fn call(&self, key: i64) -> Result<()>;
    /// Frees what the script can no longer reach.
    fn collect(&self, collection: Collection);
    /// The line that is running.
    fn place(&self) -> Option<Location>;
    /// The function of the standard library that is running for that line, if any is.
    fn library_call(&self) -> Option<String>;
}

#[derive(Clone, Copy)]
pub(super) struct ScriptCallback {
    version: u64,
    key: i64,
}

/// What to call when memory has been freed.
pub enum Destructor {
    /// The running script's callback with this key.
    Script(i64),
    /// Rust or C code, and its user data.
    Native(MemDestructor, usize),
}

enum Due {
    Script(ScriptCallback),
    Native { destructor: MemDestructor, handle: usize, user_data: usize },
}

/// A destructor that the driver has been given.
struct Registered {
    /// Whatever holds the memory on the host's side.
    holder: Weak<dyn Any>,
    has_fired: Arc<AtomicBool>,
}

impl Registered {
    /// Whether the host has let go of the memory, so that it is up to the driver when the destructor fires.
    fn is_released(&self) -> bool {
        self.holder.upgrade().is_none()
    }
}

#[derive(Default)]
pub(super) struct Callbacks {
    script: RefCell<Option<Rc<dyn RunningScript>>>,
    /// A version that is not running but may run again. Its callbacks are kept for it.
    resting: Cell<Option<u64>>,
    due: RefCell<VecDeque<Due>>,
    /// Where driver threads leave what has fallen due.
    posted: Arc<Mutex<Vec<Due>>>,
    destructors: RefCell<Vec<Registered>>,
    /// The number of `on_complete` callbacks whose events are not yet over.
    waiting: Cell<usize>,
    is_dispatching: Cell<bool>,
    errand: OnceCell<Errand>,
    frame: Cell<Option<u64>>,
}

/// Work of the host's own, for the time that the script's thread spends waiting for the event that it is given.
type Errand = Box<dyn Fn(&Event)>;

impl Callbacks {
    fn script(&self) -> Option<Rc<dyn RunningScript>> {
        self.script.borrow().clone()
    }

    fn of_running_script(&self, key: i64) -> ScriptCallback {
        ScriptCallback { version: self.script().map_or(0, |script| script.version()), key }
    }

    pub fn fall_due(&self, callbacks: Vec<ScriptCallback>) {
        self.waiting.set(self.waiting.get() - callbacks.len());
        self.due.borrow_mut().extend(callbacks.into_iter().map(Due::Script));
    }

    /// Whether an event that is not yet over has a callback.
    pub fn are_waiting(&self) -> bool {
        self.waiting.get() > 0
    }

    fn are_due(&self) -> bool {
        !self.due.borrow().is_empty() || !self.posted.lock().is_empty()
    }

    /// The next thing to run. Callbacks of versions that are gone are dropped on the way.
    fn next(&self, running: Option<u64>) -> Option<Due> {
        let mut due = self.due.borrow_mut();
        due.extend(self.posted.lock().drain(..));
        loop {
            let is_resting = |due: &Due| matches!(due, Due::Script(own) if Some(own.version) == self.resting.get());
            let index = due.iter().position(|due| !is_resting(due))?;
            match due.remove(index)? {
                Due::Script(callback) if Some(callback.version) != running => {}
                next => return Some(next),
            }
        }
    }
}

impl Scheduler {
    /// Sets whose callbacks run, and the version whose callbacks are kept for later.
    pub fn set_script(&self, script: Option<Rc<dyn RunningScript>>, resting: Option<u64>) {
        self.callbacks.resting.set(resting);
        self.callbacks.script.replace(script);
    }

    /// Has the running script free what it can no longer reach.
    pub fn collect_garbage(&self, collection: Collection) {
        if let Some(script) = self.callbacks.script() {
            script.collect(collection);
        }
    }

    /// Has `errand` called again and again during every wait that can be interrupted. It may queue commands, but must
    /// write to none of the script's memory. A host has only one.
    pub fn while_waiting(&self, errand: impl Fn(&Event) + 'static) {
        self.callbacks.errand.get_or_init(|| Box::new(errand));
    }

    pub(super) fn run_errand(&self, awaited: &Event) {
        if let Some(errand) = self.callbacks.errand.get() {
            errand(awaited);
        }
    }

    /// The script's line that is running.
    pub fn place(&self) -> Option<Location> {
        self.callbacks.script()?.place()
    }

    pub fn library_call(&self) -> Option<String> {
        self.callbacks.script()?.library_call()
    }

    /// The index of the frame that is running.
    pub fn frame(&self) -> Option<u64> {
        self.callbacks.frame.get()
    }

    pub fn set_frame(&self, index: Option<u64>) {
        self.callbacks.frame.set(index);
    }

    pub fn on_complete(&self, event: &Event, key: i64) {
        let callback = self.callbacks.of_running_script(key);
        self.callbacks.waiting.set(self.callbacks.waiting.get() + 1);
        if event.is_done() {
            self.callbacks.fall_due(vec![callback]);
        } else {
            event.extra(|extra| extra.callbacks.push(callback));
        }
    }

    /// Makes a destructor due when the driver frees `mem`, which `holder` keeps alive. It is given `handle`.
    pub fn on_free(&self, mem: &Mem, holder: Weak<dyn Any>, handle: usize, destructor: Destructor) -> Result<()> {
        let due = match destructor {
            Destructor::Script(key) => Due::Script(self.callbacks.of_running_script(key)),
            Destructor::Native(destructor, user_data) => Due::Native { destructor, handle, user_data },
        };
        let has_fired = Arc::new(AtomicBool::new(false));
        let (posted, signal, flag) =
            (self.callbacks.posted.clone(), self.interrupt.signal().clone(), has_fired.clone());
        mem.on_destroy(move || {
            posted.lock().push(due);
            flag.store(true, SeqCst);
            signal.raise();
        })?;
        self.callbacks.destructors.borrow_mut().push(Registered { holder, has_fired });
        Ok(())
    }

    /// Whether the next wait may run a callback, even if the script releases nothing more.
    pub fn expects_callbacks(&self) -> bool {
        let callbacks = &self.callbacks;
        let is_imminent = |destructor: &Registered| !destructor.has_fired.load(SeqCst) && destructor.is_released();
        // In this order, because a destructor is posted before it is marked as fired.
        callbacks.destructors.borrow().iter().any(is_imminent) || callbacks.are_waiting() || callbacks.are_due()
    }

    /// Runs the callbacks that are due, unless one is running. Says whether any ran.
    pub fn dispatch(&self) -> Result<bool> {
        let callbacks = &self.callbacks;
        let may_fall_due = callbacks.are_waiting() || !callbacks.destructors.borrow().is_empty();
        if (!may_fall_due && !callbacks.are_due()) || callbacks.is_dispatching.replace(true) {
            return Ok(false);
        }
        if may_fall_due {
            self.queues.flush();
            self.poll_all();
            self.tell(|listener| listener.drop_finished_events());
        }
        // A callback belongs to no `cl.with`, whichever one it happens to interrupt.
        let (script, interrupted) = (callbacks.script(), self.switch(None));
        let mut result = Ok(false);
        while result.is_ok()
            && let Some(next) = callbacks.next(script.as_ref().map(|script| script.version()))
        {
            let called = match next {
                Due::Script(callback) => script.as_ref().map_or(Ok(()), |script| script.call(callback.key)),
                Due::Native { destructor, handle, user_data } => {
                    destructor.invoke(handle as *mut c_void, user_data as *mut c_void)
                }
            };
            result = called.map(|()| true);
        }
        self.switch(interrupted);
        callbacks.is_dispatching.set(false);
        result
    }

    /// Waits for the destructors of released memory: drivers free it on their own threads, a moment after its
    /// last command. Call when no command can run.
    pub(super) fn await_destructors(&self) {
        if self.callbacks.destructors.borrow().is_empty() {
            return;
        }
        let is_busy = self.queues.find(|queue| !queue.is_idle()).is_some();
        self.tell(|listener| listener.drop_finished_events());
        let mut destructors = self.callbacks.destructors.borrow_mut();
        let started = Instant::now();
        loop {
            destructors.retain(|destructor| !destructor.has_fired.load(SeqCst));
            if !destructors.iter().any(Registered::is_released) {
                return;
            }
            if started.elapsed() > if is_busy { DESTRUCTOR_PATIENCE / 50 } else { DESTRUCTOR_PATIENCE } {
                return destructors.retain(|destructor| is_busy || !destructor.is_released());
            }
            // A queue of rusticl's holds its last command, and that holds its buffers.
            for queue in self.queues.all().iter().filter(|_| !is_busy) {
                let _ = queue.raw().marker(&[]).and_then(|_| queue.raw().finish());
            }
            self.interrupt.signal().sleep(Duration::from_millis(1));
        }
    }

    /// Runs the destructors that are left for Rust and C code, once no script is running.
    pub fn run_last_destructors(&self) {
        self.set_script(None, None);
        self.await_destructors();
        while self.dispatch().is_err() {}
    }
}
