//! The executor in a worker process, where no crash or hang of a script can reach the client.
//!
//! | | |
//! |---|---|
//! | this file | Keeps a worker going: ends one that hangs, and starts the next. |
//! | `process` | Finding, starting and ending the `clhost` program. |
//! | `session` | The client's side of the talk with one worker. |
//! | `worker` | The worker's side. |
//! | `pool` | The shared memory that the worker reads outputs into. |
//! | `calls` | The tool's functions, native kernels, destructors and assets, called from the worker. |
//! | `printf` | What kernels print, for the preview. |
//! | `messages` | What the two say. |
//! | `wire` | How it travels. |

mod calls;
mod messages;
mod pool;
mod printf;
mod process;
mod session;
mod wire;
mod worker;

use std::{
    collections::BTreeSet,
    path::PathBuf,
    sync::Arc,
    thread::JoinHandle,
    time::{Duration, Instant, SystemTime},
};

use messages::Setup;
use parking_lot::{Condvar, Mutex};
use process::Process;
pub use worker::serve_as_worker;

use super::{
    HostBuilder, Notice, Recovery,
    coordinator::Coordinator,
    executor::Role,
    model::{Death, Hang},
    protocol::Event,
};
use crate::error::{Error, Result};

/// How long a worker has to end in order, when that is wanted.
pub const TIME_TO_LEAVE: Duration = Duration::from_secs(5);
/// How often a worker is looked at for a hang.
const WATCH_INTERVAL: Duration = Duration::from_millis(100);
/// After this many deaths with no edit between them, only saves after the death count: a script that writes
/// one of its own inputs and then crashes looks edited every time.
const MOST_DEATHS_BY_DATE: usize = 3;
/// The wait before the next worker, when the last died before it had got anywhere.
const RESPITE: Duration = Duration::from_secs(1);

/// A host's hold on its workers.
pub struct Isolation {
    control: Arc<Control>,
    thread: JoinHandle<()>,
}

#[derive(Default)]
struct Control {
    /// When the worker is to be ended for good, once that is decided.
    end: Mutex<Option<Instant>>,
    changed: Condvar,
}

impl Control {
    fn is_ending(&self) -> bool {
        self.end.lock().is_some()
    }

    /// Sleeps, unless `is_over` or the worker's time is up. Says whether its time is.
    fn nap(&self, longest: Duration, is_over: impl FnOnce() -> bool) -> bool {
        let (mut end, latest) = (self.end.lock(), Instant::now() + longest);
        if !is_over() {
            let until = end.map_or(latest, |end| end.min(latest));
            self.changed.wait_until(&mut end, until);
        }
        end.is_some_and(|end| end <= Instant::now())
    }

    /// Under the lock, so that a nap that is about to begin cannot miss it.
    fn wake(&self) {
        let _end = self.end.lock();
        self.changed.notify_all();
    }
}

/// What one worker has to know of those before it.
struct History {
    files: BTreeSet<PathBuf>,
    /// When the files on disk were last tried.
    tried_at: SystemTime,
    /// Workers that have died since the last edit.
    deaths: usize,
    /// Whether the present one has got as far as running the script.
    has_started: bool,
    publications: u64,
}

impl History {
    fn note(&mut self, event: &Event) {
        match event {
            Event::Notice(Notice::Using(path)) => drop(self.files.insert(path.clone())),
            Event::Notice(Notice::Loading { restored: false, .. }) => self.tried_at = SystemTime::now(),
            Event::Edited(_) => self.deaths = 0,
            Event::Recovered { .. } | Event::Began { .. } | Event::Finished { .. } => self.has_started = true,
            Event::Outputs { outputs, .. } => {
                self.publications = outputs.iter().map(|(output, _)| output.version).fold(self.publications, u64::max);
            }
            _ => {}
        }
    }

    fn recovery(&mut self) -> Recovery {
        self.deaths += 1;
        let mut since = self.tried_at;
        if self.deaths > MOST_DEATHS_BY_DATE {
            // Not the time now: a file system's clock lags, and would date the next save before it.
            let dates = self.files.iter().filter_map(|file| file.metadata().and_then(|it| it.modified()).ok());
            since = dates.filter(|date| *date <= SystemTime::now()).fold(since, SystemTime::max);
        }
        Recovery::new(self.files.iter().cloned().collect(), since, false)
    }
}

struct Supervisor {
    program: PathBuf,
    /// For checkpoints. The worker removes it if this process dies first.
    folder: tempfile::TempDir,
    config: HostBuilder,
    role: Role,
    coordinator: Arc<Coordinator>,
    control: Arc<Control>,
}

impl Isolation {
    /// Starts the first worker, and waits for it to show that it is of this version.
    pub fn start(config: HostBuilder, role: Role, coordinator: Arc<Coordinator>) -> Result<Self> {
        let program = process::find(config.isolation.worker.as_deref())?;
        let first = Process::start(&program)?;
        let folder = tempfile::Builder::new().prefix("clhost-").tempdir();
        let folder = folder.map_err(|cause| Error::new("cannot make a folder for checkpoints").with_cause(cause))?;
        // The command line is its own worker, and has no addresses to give a script.
        let is_own_worker = std::env::current_exe().is_ok_and(|own| own == program);
        let role = Role { is_worker: true, is_apart_from_tool: !is_own_worker, ..role };
        let control = Arc::new(Control::default());
        let supervisor = Supervisor { program, folder, config, role, coordinator, control: control.clone() };
        let thread = std::thread::Builder::new().name("clhost-supervise".into()).spawn(|| supervisor.supervise(first));
        let thread = thread.map_err(|cause| Error::new("cannot start a thread for the worker").with_cause(cause))?;
        Ok(Self { control, thread })
    }

    /// Ends the worker, once it has had `time_to_leave` after `ask_to_leave`. No callback is running when this returns.
    pub fn end(self, time_to_leave: Duration, ask_to_leave: impl FnOnce()) {
        *self.control.end.lock() = Some(Instant::now() + time_to_leave);
        self.control.wake();
        if !time_to_leave.is_zero() {
            ask_to_leave();
        }
        let _ = self.thread.join();
    }
}

impl Supervisor {
    fn supervise(self, first: Process) {
        let (files, tried_at) = (BTreeSet::new(), SystemTime::now());
        let mut history = History { files, tried_at, deaths: 0, has_started: false, publications: 0 };
        let mut next = Ok(first);
        loop {
            let (what, is_from_outside) = match next {
                Ok(process) => self.attend(&process, &mut history),
                Err(error) => (format!("{error:#}"), true),
            };
            if self.control.is_ending() {
                return;
            }
            self.coordinator.lose_worker(Death { what, is_from_outside, recovery: history.recovery() });
            if !std::mem::take(&mut history.has_started) {
                self.control.nap(RESPITE, || false);
            }
            if self.control.is_ending() {
                return;
            }
            next = Process::start(&self.program);
        }
    }

    /// Serves one worker until it has gone. Says what became of it, and whether something else killed it.
    fn attend(&self, process: &Process, history: &mut History) -> (String, bool) {
        let role = Role { publications: history.publications, ..self.role };
        let setup = Setup::new(&self.config, self.coordinator.store(), role, self.folder.path());
        let (hang, fault) = std::thread::scope(|scope| {
            let watch = scope.spawn(|| self.watch(process));
            let fault = session::run(process, setup, &self.config, &self.coordinator, &mut |event| history.note(event));
            self.control.wake();
            (watch.join().unwrap_or_default(), fault)
        });
        let (fate, is_killed) = process.fate();
        let what = match (hang, fault) {
            (Some(Hang::WillNotGiveWay), _) => "the script did not give way, so its process was ended".into(),
            (Some(Hang::NothingFinishes), _) => {
                let option = if self.role.is_apart_from_tool { "hang_timeout" } else { "--hang-timeout" };
                let timeout = self.config.isolation.hang_timeout;
                format!("nothing finished in {timeout:?} ({option}), so the script's process was ended")
            }
            (None, Some(fault)) => format!("the talk with the script's process broke down: {fault}"),
            (None, None) => return (format!("the script's process {fate}"), is_killed),
        };
        (what, false)
    }

    /// Ends the worker if it hangs, or the host ends.
    fn watch(&self, process: &Process) -> Option<Hang> {
        while !process.is_ended() {
            let is_time_up = self.control.nap(WATCH_INTERVAL, || process.is_ended());
            let hang = self.coordinator.view(|model| model.hang(self.config.isolation.hang_timeout, Instant::now()));
            if !process.is_ended() && (is_time_up || hang.is_some()) {
                process.end();
                return hang;
            }
        }
        None
    }
}
