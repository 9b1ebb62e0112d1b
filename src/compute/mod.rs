//! Devices, memory, programs, launches, events and native kernels, with all validation. Knows no Lua.
//!
//! Everything here lives on the script's thread. Every command passes through [`Compute::submit`], which
//! orders queues by the memory that they touch, counts versions and takes a trial's backups.

mod command;
mod device;
mod gate;
mod interrupt;
mod memory;
mod observe;
mod program;
mod schedule;
mod work;

use std::{
    cell::{Cell, OnceCell, RefCell},
    collections::BTreeMap,
    rc::Rc,
    sync::Arc,
};

pub use build::Program;
pub use callbacks::{Client, Hook};
pub use device::{Device, choose_device};
pub use event::{Event, Outcome};
pub use interrupt::Interrupt;
pub use kernel::Kernel;
pub use launch::{Argument, Object};
pub use memory::view::{Memory, Sampler};
pub use native::{Body, Lent, Native, Step};
pub use profile::{Sample, SampleKind};
pub use queue::Queue;
pub use range::Range;
pub use source::{Origin, Request};

use self::{
    command::{launch, range},
    memory::{pool, storage},
    observe::{journal, profile},
    program::{build, cache, kernel, layout, source},
    schedule::{callbacks, event, failure, queue},
    work::{native, staging, transfer},
};
use crate::{
    driver::{SharedContext, Signal, UserEvent},
    error::{Error, Result},
};

/// How a [`Compute`] is set up.
#[derive(Clone, Default)]
pub struct Settings {
    /// Which device is current at first.
    pub selector: Option<String>,
    /// Emulate native kernels even where the driver has them.
    pub emulate_native: bool,
    pub cache: Option<std::path::PathBuf>,
    /// Report which launches are in flight.
    pub journal: bool,
    /// Look for overruns, NaN and infinity after each launch.
    pub check: bool,
    /// Time every command.
    pub profile: bool,
    /// Time each stage, which waits for the device before and after it.
    pub time_stages: bool,
    /// The tool's context, whose device is then the only one.
    pub context: Option<SharedContext>,
    /// Outputs go to the tool as device memory.
    pub device_outputs: bool,
    /// The most bytes that buffers and images may take.
    pub memory_limit: Option<usize>,
}

/// What [`Compute`] has to say to the user.
pub enum Report {
    /// Text that already begins with "warning".
    Warning(String),
    InFlight(Vec<String>),
    /// A wait has seen no command finish for this long.
    Stalled(f64),
    Timed(Sample),
    /// A stage ran, and took the device this many seconds.
    Staged(String, f64),
}

/// The OpenCL side of one host.
pub struct Compute {
    settings: Settings,
    pub interrupt: Arc<Interrupt>,
    /// Wakes the script's thread from any wait.
    signal: Arc<Signal>,
    report: Box<dyn Fn(Report)>,
    /// Numbers commands in program order, across all queues.
    clock: Cell<u64>,
    devices: OnceCell<Result<Vec<Rc<Device>>>>,
    queues: RefCell<Vec<Rc<Queue>>>,
    current: RefCell<Option<Rc<Queue>>>,
    /// User events that are not yet complete, by their number.
    open: RefCell<BTreeMap<u64, (Event, UserEvent)>>,
    /// Failed user events, in case no wait comes across them.
    orphans: RefCell<Vec<Arc<failure::Failure>>>,
    callbacks: callbacks::Callbacks,
    trial: RefCell<Option<gate::Trial>>,
    /// Putting kept state back may not fail for a limit's sake.
    is_rolling_back: Cell<bool>,
    builds: build::Builds,
    journal: journal::Journal,
    profile: Option<profile::Profile>,
    /// The last launch of a kernel that calls `printf`, until its output is out.
    printing: RefCell<Option<Event>>,
    /// Device bytes allocated since the last collection.
    debt: Cell<usize>,
    /// The first fault that the driver reported.
    lost: OnceCell<Error>,
}

impl Compute {
    pub fn new(settings: Settings, interrupt: Arc<Interrupt>, report: impl Fn(Report) + 'static) -> Self {
        Self {
            builds: build::Builds::new(settings.cache.clone()),
            profile: settings.profile.then(profile::Profile::new),
            settings,
            signal: interrupt.signal.clone(),
            interrupt,
            report: Box::new(report),
            clock: Cell::default(),
            devices: OnceCell::new(),
            queues: RefCell::default(),
            current: RefCell::default(),
            open: RefCell::default(),
            orphans: RefCell::default(),
            callbacks: callbacks::Callbacks::default(),
            trial: RefCell::default(),
            is_rolling_back: Cell::default(),
            journal: journal::Journal::default(),
            printing: RefCell::default(),
            debt: Cell::default(),
            lost: OnceCell::new(),
        }
    }

    pub fn warn(&self, text: String) {
        (self.report)(Report::Warning(text));
    }

    #[inline]
    fn tick(&self) -> u64 {
        self.clock.set(self.clock.get() + 1);
        self.clock.get()
    }
}

/// Drivers hang or crash unless user events are completed and queues finished before anything is released.
impl Drop for Compute {
    fn drop(&mut self) {
        let queues = self.all_queues();
        self.abandon();
        for queue in &queues {
            let _ = queue.raw.finish();
        }
        // Memory goes before the queues that have used it.
        for queue in &queues {
            let mut pool = queue.device.pool.borrow_mut();
            pool.trim(0);
            pool.sweep();
        }
        if self.lost.get().is_none() {
            self.builds.store_binaries();
        }
        self.run_destructors();
    }
}
