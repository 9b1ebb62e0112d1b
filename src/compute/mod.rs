//! Devices, memory, programs, launches, events and native kernels, with all validation. Knows no Lua.
//!
//! Everything here lives on the script's thread. Each part keeps its state behind private fields, and imports only
//! from the parts above it in this list:
//!
//! | | |
//! |---|---|
//! | `settings`, `report`, `interrupt`, `retained`, `device` | What all the others share. |
//! | `program` | Sources, builds, the cache, signatures and layouts. |
//! | `schedule` | Queues, events, waits, failure and callbacks. It knows nothing of memory. |
//! | `memory` | Allocations, who owns them, their versions, the pool, and savepoints. |
//! | `command` | Validated values that name the memory that they read and write. |
//! | `recorder` | The commands of a capture, with their memory before and after. |
//! | `gate` | The one way by which a command reaches a queue. |
//! | `work` | What a script asks for, carried out as one command or several. |
//! | `observe` | `--check` and `--check=deep`, the profile and the journal. They see commands, and nothing sees them. |

mod command;
mod device;
mod gate;
mod interrupt;
mod memory;
mod observe;
mod program;
mod recorder;
mod report;
mod retained;
mod schedule;
mod settings;
mod work;

use std::{rc::Rc, sync::Arc};

pub use command::{Argument, BufferArgument, Launch, Native, NativeBody, ObjectArgument, Range, ScriptFunction};
pub use device::{Device, Devices, choose_device};
pub use interrupt::Interrupt;
pub use memory::{InputDefault, Memory, Sampler, Savepoint};
pub use observe::first_non_finite;
pub use program::{BuildRequest, Kernel, Origin, Program, Programs, fill_cache_if_asked};
pub use recorder::{Recorded, Recording, Touched};
pub use report::{Report, Reporter, Sample, SampleKind};
pub use schedule::{Collection, Destructor, Event, Outcome, Queue, RunningScript, Scheduler};
pub use settings::Settings;
pub use work::{HostPool, Parcel, Readbacks, Room, Summaries, Work};

use self::{
    gate::{Gate, Observer},
    memory::{Allocator, Pools},
    observe::{Check, Journal, Profile, Simulator, StageTimer},
    recorder::Recorder,
    schedule::Listener,
    work::Inspector,
};
use crate::error::Result;

/// The OpenCL side of one host. It joins the parts together, and takes them down in the order that drivers need.
pub struct Compute {
    work: Work,
    recorder: Rc<Recorder>,
    journal: Rc<Journal>,
    programs: Programs,
    scheduler: Rc<Scheduler>,
    pools: Rc<Pools>,
    devices: Rc<Devices>,
    stage_timer: StageTimer,
    reporter: Reporter,
}

impl Compute {
    pub fn new(settings: &Settings, interrupt: Arc<Interrupt>, reporter: Reporter) -> Self {
        let (devices, pools) = (Rc::new(Devices::new(settings)), Rc::new(Pools::default()));
        let profile = settings.profile.then(|| Rc::new(Profile::new(reporter.clone())));
        let journal = Rc::new(Journal::new(reporter.clone()));
        let mut observers: Vec<Rc<dyn Observer>> = Vec::new();
        observers.extend(profile.clone().map(|profile| profile as _));
        observers.push(journal.clone());
        observers.extend(settings.oclgrind_log.clone().map(|log| Rc::new(Simulator::new(log, reporter.clone())) as _));
        let mut listeners: Vec<Rc<dyn Listener>> = vec![pools.clone()];
        listeners.extend(observers.iter().map(|observer| observer.clone() as _));

        let scheduler = Rc::new(Scheduler::new(settings, devices.clone(), interrupt.clone(), listeners));
        let allocator = Allocator::new(scheduler.clone(), pools.clone(), settings.memory_limit);
        let recorder = Rc::new(Recorder::default());
        let gate = Gate::new(scheduler.clone(), allocator, observers, recorder.clone());
        let inspector = settings.check.then(|| Box::new(Check) as Box<dyn Inspector>);
        Self {
            work: Work::new(gate, inspector, settings.device_outputs),
            programs: Programs::new(settings, interrupt, reporter.clone()),
            stage_timer: StageTimer::new(profile, settings.time_stages.then(|| reporter.clone())),
            recorder,
            journal,
            scheduler,
            pools,
            devices,
            reporter,
        }
    }

    /// From now on, reports which launches are in flight, and when nothing finishes.
    pub fn keep_journal(&self) {
        self.journal.open();
    }

    /// Queues launches of the host's own, which a crash or a hang is not to be blamed on.
    pub fn unrecorded<T>(&self, run: impl FnOnce() -> T) -> T {
        self.recorder.paused(|| self.journal.closed_for(run))
    }

    /// Records commands from now on, on queues that time them. No work may be in flight.
    pub fn start_recording(&self, budget: usize) {
        self.scheduler.use_timed_queues(true);
        self.recorder.start(budget);
    }

    pub fn stop_recording(&self) -> Recording {
        self.scheduler.use_timed_queues(false);
        self.recorder.stop()
    }

    pub fn devices(&self) -> &Devices {
        &self.devices
    }

    pub fn programs(&self) -> &Programs {
        &self.programs
    }

    #[inline]
    pub fn scheduler(&self) -> &Scheduler {
        &self.scheduler
    }

    #[inline]
    pub fn work(&self) -> &Work {
        &self.work
    }

    pub fn reporter(&self) -> &Reporter {
        &self.reporter
    }

    /// Runs a stage's function, timing it if the settings ask for that.
    pub fn in_stage<T>(&self, name: &str, run: impl FnOnce() -> Result<T>) -> Result<T> {
        self.recorder.in_stage(name, || self.stage_timer.time(&self.scheduler, name, run))
    }
}

/// Drivers hang or crash unless user events are completed and queues finished before anything is released.
impl Drop for Compute {
    fn drop(&mut self) {
        // Held until the end, because memory must be released before the queues that have used it.
        let _queues = self.scheduler.shut_down();
        self.pools.release_all();
        if !self.scheduler.has_lost_a_device() {
            self.programs.store_binaries();
        }
        self.scheduler.run_last_destructors();
    }
}
