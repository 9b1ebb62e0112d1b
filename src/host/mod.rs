//! The host: a script on a thread of its own, and the handle by which a client drives it.

mod batch;
mod builder;
mod live;
mod messages;
mod worker;

use std::{
    collections::{BTreeMap, VecDeque},
    path::PathBuf,
    sync::{Arc, mpsc},
    thread::JoinHandle,
};

pub use builder::HostBuilder;
pub use messages::{Command, Delivery, Notice, Recovery};
use parking_lot::Mutex;

use crate::{
    compute::{Interrupt, choose_device},
    data::Value,
    driver::{DeviceInfo, list_devices},
    error::{Error, ErrorKind, Result},
    pipeline::{Input, Output, Schema, Setting},
};

/// Every OpenCL device, in the order of their indices. With none, the error says what to install.
pub fn devices() -> Result<Vec<DeviceInfo>> {
    Ok(list_devices()?.into_iter().map(|(_, info)| info).collect())
}

/// The index of the device that a host uses unless it is told otherwise.
pub fn default_device(devices: &[DeviceInfo]) -> Result<usize> {
    choose_device(&devices.iter().collect::<Vec<_>>(), builder::default_selector().as_deref())
}

enum Request {
    Run(mpsc::Sender<Result<()>>),
    Describe(mpsc::Sender<Result<()>>),
    Start,
    Command(Command),
    Changed(Vec<PathBuf>),
    Quit,
}

/// What the script's thread and the client's share.
struct Shared {
    requests: Mutex<VecDeque<Request>>,
    interrupt: Arc<Interrupt>,
    schema: Mutex<Option<Schema>>,
    outputs: Mutex<BTreeMap<String, Arc<Output>>>,
    notify: Arc<dyn Fn(Notice) + Send + Sync>,
}

impl Shared {
    /// Interrupts are raised and cleared under the lock, so that none outlives its request.
    fn post(&self, request: Request, interrupts: bool) {
        let mut requests = self.requests.lock();
        requests.push_back(request);
        if interrupts {
            self.interrupt.request();
        }
        self.interrupt.signal.raise();
    }

    /// The waiting requests up to and including the first that runs the script: what follows that may interrupt it.
    fn take(&self) -> Vec<Request> {
        let mut requests = self.requests.lock();
        let run = requests.iter().position(|request| matches!(request, Request::Run(_) | Request::Describe(_)));
        let count = run.map_or(requests.len(), |at| at + 1);
        let taken = requests.drain(..count).collect();
        if requests.is_empty() {
            self.interrupt.clear();
        }
        taken
    }
}

/// Sends commands to a [`Host`] from any thread. It does not keep the host alive.
#[derive(Clone)]
pub struct Remote {
    shared: Arc<Shared>,
    is_live: Arc<std::sync::atomic::AtomicBool>,
}

impl Remote {
    /// Never blocks. A command that is refused comes back as [`Notice::Failed`].
    pub fn send(&self, command: Command) {
        let is_live = self.is_live.load(std::sync::atomic::Ordering::SeqCst);
        let interrupts = match &command {
            Command::Cancel => true,
            Command::Reset | Command::Reload => is_live,
            Command::SetParam(name, _) => {
                let schema = self.shared.schema.lock();
                is_live
                    && !schema.iter().flat_map(|schema| &schema.params).any(|param| param.name == *name && param.live)
            }
            _ => false,
        };
        self.shared.post(Request::Command(command), interrupts);
    }
}

/// Runs one script. Dropping it cancels what is running, and waits for the device to finish what it has begun.
pub struct Host {
    remote: Remote,
    notices: mpsc::Receiver<Notice>,
    thread: Option<JoinHandle<()>>,
}

impl Host {
    /// Begins to set up a host for the script in a file.
    pub fn builder(script: impl Into<PathBuf>) -> HostBuilder {
        HostBuilder::new(script.into())
    }

    fn spawn(mut config: HostBuilder) -> Result<Self> {
        let (sender, notices) = mpsc::channel();
        let notify = config.listener.take().unwrap_or_else(|| Arc::new(move |notice| drop(sender.send(notice))));
        let (requests, interrupt, schema, outputs) = Default::default();
        let shared = Arc::new(Shared { requests, interrupt, schema, outputs, notify });
        // Drivers run their compilers on the calling thread.
        let thread = std::thread::Builder::new().name("clhost-script".into()).stack_size(16 << 20).spawn({
            let shared = shared.clone();
            move || worker::serve(config, &shared)
        });
        let thread = thread.map_err(|cause| Error::new("cannot start the script's thread").with_cause(cause))?;
        Ok(Self { remote: Remote { shared, is_live: Arc::default() }, notices, thread: Some(thread) })
    }

    fn ask(&self, request: fn(mpsc::Sender<Result<()>>) -> Request) -> Result<()> {
        if self.remote.is_live.load(std::sync::atomic::Ordering::SeqCst) {
            return Err(Error::new("the host is live; use Command::Reload").with_kind(ErrorKind::Usage));
        }
        let (reply, answer) = mpsc::channel();
        self.remote.shared.post(request(reply), false);
        answer.recv().unwrap_or_else(|_| Err(Error::new("the script's thread has stopped")))
    }

    /// Runs the script to its end: the top level, its frames, then the actions that have been sent.
    /// Each call starts with no kept state.
    pub fn run(&mut self) -> Result<()> {
        self.ask(Request::Run)
    }

    /// Runs the top level only to learn the [`schema`](Self::schema), which holds what it had declared even if it fails.
    /// It prints and saves nothing, and missing inputs are blank.
    pub fn describe(&mut self) -> Result<()> {
        self.ask(Request::Describe)
    }

    /// Makes the host live, and returns at once. From now on it runs frames by itself, and the script again on any change.
    pub fn start(&mut self) {
        if !self.remote.is_live.swap(true, std::sync::atomic::Ordering::SeqCst) {
            self.remote.shared.post(Request::Start, false);
        }
    }

    /// Sets a param. Once the script has run, a wrong name or value is refused here; before, when it runs.
    pub fn set_param(&self, name: &str, value: impl Into<Value>) -> Result<()> {
        let setting = Setting::Value(value.into());
        if let Some(Schema { params, .. }) = &*self.remote.shared.schema.lock() {
            let unknown = || Error::unknown("the script", "param", name, params.iter().map(|param| &param.name));
            let accepted =
                params.iter().find(|param| param.name == name).ok_or_else(unknown).and_then(|p| p.accept(&setting));
            accepted.map_err(|error| error.with_kind(ErrorKind::Usage))?;
        }
        self.send(Command::SetParam(name.into(), setting));
        Ok(())
    }

    /// Supplies an input.
    pub fn set_input(&self, name: &str, input: Input) {
        self.send(Command::SetInput(name.into(), input));
    }

    /// See [`Remote::send`].
    pub fn send(&self, command: Command) {
        self.remote.send(command);
    }

    /// A handle for other threads.
    pub fn remote(&self) -> Remote {
        self.remote.clone()
    }

    /// What has happened, unless [`HostBuilder::on_notice`] takes it. `try_iter` never blocks.
    pub fn notices(&self) -> &mpsc::Receiver<Notice> {
        &self.notices
    }

    /// What the script declares, once it has run.
    pub fn schema(&self) -> Option<Schema> {
        self.remote.shared.schema.lock().clone()
    }

    /// The last finished version of an output.
    pub fn output(&self, name: &str) -> Option<Arc<Output>> {
        self.remote.shared.outputs.lock().get(name).cloned()
    }

    /// The last finished version of every output, by name.
    pub fn outputs(&self) -> Vec<Arc<Output>> {
        self.remote.shared.outputs.lock().values().cloned().collect()
    }

    /// Ends the host as dropping it does, and gives its outputs as they finally were.
    pub fn finish(self) -> Vec<Arc<Output>> {
        let shared = self.remote.shared.clone();
        drop(self);
        shared.outputs.lock().values().cloned().collect()
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        self.remote.shared.post(Request::Quit, true);
        if let Some(thread) = self.thread.take() {
            let _ = thread.join();
        }
    }
}
