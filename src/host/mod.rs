//! The host: a script on a thread or in a process of its own, and the handle by which a client drives it.
//!
//! A client's commands go to the [`coordinator`], which holds the [`model`]. Its orders go through a [`mailbox`] to the
//! [`executor`], which runs the script and answers with events. With [`isolation`], the executor is in a worker process.

mod builder;
mod coordinator;
mod executor;
mod isolation;
pub mod looking;
mod mailbox;
mod messages;
mod model;
mod protocol;
mod readback;
mod remote;
mod requests;
mod state;
mod update;

use std::{
    path::PathBuf,
    sync::{Arc, mpsc},
    thread::JoinHandle,
    time::{Duration, Instant},
};

pub use builder::HostBuilder;
use coordinator::Coordinator;
use isolation::Isolation;
pub use isolation::serve_as_worker;
use mailbox::MOST_UNREAD;
pub use messages::{Command, Delivery, Notice, Recovery, Status};
use model::Model;
use protocol::Order;
pub use readback::Readback;
pub use remote::Remote;
pub use state::{Activity, OutputSet, State};
pub use update::Update;

use crate::{
    compute::choose_device,
    driver::{DeviceInfo, list_devices},
    error::{Error, ErrorKind, Result},
    pipeline::{Input, Output, Schema, Selection, Setting},
};

/// How often a blocking run passes its notices on.
const NOTICE_INTERVAL: Duration = Duration::from_millis(20);

/// Every OpenCL device, in the order of their indices. With none, the error says what to install.
pub fn devices() -> Result<Vec<DeviceInfo>> {
    Ok(list_devices()?.into_iter().map(|(_, info)| info).collect())
}

/// The index of the device that a host uses unless it is told otherwise.
pub fn default_device(devices: &[DeviceInfo]) -> Result<usize> {
    choose_device(&devices.iter().collect::<Vec<_>>(), builder::default_selector().as_deref())
}

/// Runs one script. Dropping it cancels what is running, and waits for the device to finish what it has begun.
/// An [isolated](HostBuilder::isolated) one ends its worker instead, and waits only for the tool's own callbacks.
pub struct Host {
    coordinator: Arc<Coordinator>,
    notices: mpsc::Receiver<Notice>,
    recovery: Option<Recovery>,
    runner: Option<Runner>,
}

/// Where the executor is.
enum Runner {
    Thread(JoinHandle<()>),
    Worker(Isolation),
}

impl Host {
    /// Begins to set up a host for the script in a file.
    pub fn builder(script: impl Into<PathBuf>) -> HostBuilder {
        HostBuilder::new(script.into())
    }

    fn spawn(mut config: HostBuilder) -> Result<Self> {
        let (sender, notices) = mpsc::channel();
        let listener = config.listener.take();
        let role = executor::Role { queues_notices: listener.is_none(), ..executor::Role::default() };
        let listener = listener.unwrap_or_else(|| Arc::new(move |notice| drop(sender.send(notice))));
        let (coordinator, recovery) = (Arc::new(Coordinator::new(&config, listener)), config.recovery.take());
        let runner = if config.isolation.is_on {
            Runner::Worker(Isolation::start(config, role, coordinator.clone())?)
        } else {
            Runner::Thread(executor::spawn(config, role, coordinator.mailbox().clone(), coordinator.clone())?)
        };
        Ok(Self { coordinator, notices, recovery, runner: Some(runner) })
    }

    fn ask(&self, sought: Option<Vec<String>>, mut meanwhile: impl FnMut()) -> Result<()> {
        let answer = self.coordinator.run(sought)?;
        loop {
            let answer = answer.recv_timeout(NOTICE_INTERVAL);
            meanwhile();
            match answer {
                Ok(result) => return result,
                Err(mpsc::RecvTimeoutError::Timeout) => {}
                Err(mpsc::RecvTimeoutError::Disconnected) => return Err(Error::new("the script's thread has stopped")),
            }
        }
    }

    /// Runs the script to its end: the top level, its frames, then the actions that have been sent.
    /// Each call starts with no kept state, and with the results of the last one's stages.
    pub fn run(&mut self) -> Result<()> {
        self.ask(None, || {})
    }

    /// As [`run`](Self::run), giving each notice to `listener` on this thread as the run goes on.
    pub fn run_with(&mut self, mut listener: impl FnMut(Notice)) -> Result<()> {
        self.ask(None, || self.notices.try_iter().for_each(&mut listener))
    }

    /// Runs the top level only to learn the [`schema`](Self::schema), which holds what it had declared even if it fails.
    /// It prints and saves nothing, and missing inputs are blank.
    pub fn describe(&mut self) -> Result<()> {
        self.describe_until(&[])
    }

    /// The same, but it stops as soon as the script has declared all these params and inputs, if any are named.
    /// Most scripts do that before their work.
    pub fn describe_until(&mut self, names: &[&str]) -> Result<()> {
        match self.ask(Some(names.iter().map(|name| name.to_string()).collect()), || {}) {
            Err(error) if error.kind() == ErrorKind::Exit(0) && !names.is_empty() => Ok(()),
            result => result,
        }
    }

    /// Makes the host live, and returns at once. From now on it runs frames by itself, and the script again on any change.
    pub fn start(&mut self) {
        self.coordinator.steer(|model, now| model.start(false, self.recovery.take(), now));
    }

    /// Call once in each of the tool's frames, with the time since the last. It never blocks, and gives what has
    /// happened since.
    ///
    /// The first call makes the host live, and each lets the script run one frame. Ticks that come while the script
    /// is busy make one longer frame, of up to a tenth of a second. After [`start`](Self::start), frames keep their
    /// own pace, and this only collects the notices.
    pub fn tick(&mut self, dt: Duration) -> Vec<Notice> {
        self.coordinator.steer(|model, now| {
            model.start(true, self.recovery.take(), now);
            model.tick(dt);
        });
        self.notices.try_iter().take(4 * MOST_UNREAD).collect()
    }

    /// Blocks until a live host has done all that it has been asked, the frame of the last tick included.
    /// False if the time ran out first. Whether it went well is in the [`state`](Self::state).
    pub fn wait(&self, timeout: Duration) -> bool {
        self.coordinator.wait(timeout)
    }

    /// How a live host stands, in brief.
    pub fn status(&self) -> Status {
        self.coordinator.view(Model::status)
    }

    /// What the host is doing, its error, and the params that are wanted.
    pub fn state(&self) -> State {
        self.coordinator.view(|model| model.state(Instant::now()))
    }

    /// Sets a param to a value, or to a [`Setting::Typed`]. Once the script has run, a wrong name or value is refused here; before, when it runs.
    pub fn set_param(&self, name: &str, value: impl Into<Setting>) -> Result<()> {
        self.update(Update::new().param(name, value))
    }

    /// Makes several changes at once, or if one is refused, none. Params are checked as by
    /// [`set_param`](Self::set_param), unless files come with them.
    pub fn update(&self, update: Update) -> Result<()> {
        self.coordinator.update(update, true)
    }

    /// Supplies an input: an [`Array`](crate::Array), a [`DeviceArray`](crate::DeviceArray) or an [`Input::File`].
    /// If the script has yet to take up the last one of this name, that is dropped.
    pub fn set_input(&self, name: &str, input: impl Into<Input>) {
        self.send(Command::SetInput(name.into(), input.into()));
    }

    /// See [`Remote::send`].
    pub fn send(&self, command: Command) {
        self.coordinator.send(command);
    }

    /// A handle for other threads.
    pub fn remote(&self) -> Remote {
        Remote { coordinator: Arc::downgrade(&self.coordinator) }
    }

    /// What has happened, unless [`tick`](Self::tick) or [`HostBuilder::on_notice`] takes it. `try_iter` never blocks.
    pub fn notices(&self) -> &mpsc::Receiver<Notice> {
        &self.notices
    }

    /// What the script declares, once it has run. After a failed trial, also what that had declared.
    pub fn schema(&self) -> Option<Schema> {
        self.coordinator.view(Model::schema)
    }

    /// The last finished version of an output.
    pub fn output(&self, name: &str) -> Option<Arc<Output>> {
        self.coordinator.output(name)
    }

    /// The last finished version of every output, by name.
    pub fn outputs(&self) -> Vec<Arc<Output>> {
        self.output_set().outputs
    }

    /// The same, with their frame and which of them are stale. Two calls of [`output`](Self::output) may see two frames.
    pub fn output_set(&self) -> OutputSet {
        self.coordinator.output_set()
    }

    /// Under [`Delivery::OnRequest`], begins to fetch parts of outputs. Neither the caller nor the script waits.
    ///
    /// All come from one moment: the last run, frame or action that had finished when the script's thread took the
    /// request, which may be ahead of commands that were sent before it. An output that the script does not have is an
    /// error once no trial or action is left to publish it, unless the selection [waits](Selection::after).
    pub fn read_back(&self, selections: impl IntoIterator<Item = Selection>) -> Readback {
        self.coordinator.read_back(selections.into_iter().collect())
    }

    /// Ends the host, and gives its outputs as they finally were. An isolated script has five seconds to end in order.
    /// The readbacks that were waiting for no later version are answered first.
    pub fn finish(mut self) -> Vec<Arc<Output>> {
        self.end(isolation::TIME_TO_LEAVE);
        self.outputs()
    }

    fn end(&mut self, time_to_leave: Duration) {
        let Some(runner) = self.runner.take() else { return };
        let quit = || self.coordinator.steer(|model, _| model.order(Order::Quit));
        match runner {
            Runner::Thread(thread) => {
                quit();
                let _ = thread.join();
            }
            Runner::Worker(isolation) => isolation.end(time_to_leave, quit),
        }
        self.coordinator.close();
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        self.end(Duration::ZERO);
    }
}
