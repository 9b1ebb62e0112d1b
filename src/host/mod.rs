//! The host: a script on a thread of its own, and the handle by which a client drives it.

mod batch;
mod builder;
mod live;
mod mailbox;
mod messages;
mod worker;

use std::{
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
        mpsc,
    },
    thread::JoinHandle,
    time::Duration,
};

pub use builder::HostBuilder;
pub use mailbox::Remote;
use mailbox::{MOST_UNREAD, Request, Shared};
pub use messages::{Command, Delivery, Notice, Recovery, Status};

use crate::{
    compute::choose_device,
    driver::{DeviceInfo, list_devices},
    error::{Error, ErrorKind, Result},
    pipeline::{Input, Output, Schema, Setting},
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
pub struct Host {
    shared: Arc<Shared>,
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
        let unread = Arc::new(AtomicUsize::new(0));
        let count = unread.clone();
        let enqueue = move |notice| {
            count.fetch_add(1, SeqCst);
            let _ = sender.send(notice);
        };
        let shared = Arc::new(Shared::new(config.listener.take().unwrap_or_else(|| Arc::new(enqueue)), unread));
        // Drivers run their compilers on the calling thread.
        let thread = std::thread::Builder::new().name("clhost-script".into()).stack_size(16 << 20).spawn({
            let shared = shared.clone();
            move || worker::serve(config, &shared)
        });
        let thread = thread.map_err(|cause| Error::new("cannot start the script's thread").with_cause(cause))?;
        Ok(Self { shared, notices, thread: Some(thread) })
    }

    fn ask(&self, request: fn(mpsc::Sender<Result<()>>) -> Request, mut meanwhile: impl FnMut()) -> Result<()> {
        if self.shared.is_live.load(SeqCst) {
            let message =
                "the host is live, and keeps its schema up to date; to run the script again, send it a reload";
            return Err(Error::new(message).with_kind(ErrorKind::Usage));
        }
        let (reply, answer) = mpsc::channel();
        self.shared.post(request(reply), false);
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
    /// Each call starts with no kept state.
    pub fn run(&mut self) -> Result<()> {
        self.ask(Request::Run, || {})
    }

    /// As [`run`](Self::run), giving each notice to `listener` on this thread as the run goes on.
    pub fn run_with(&mut self, mut listener: impl FnMut(Notice)) -> Result<()> {
        self.ask(Request::Run, || self.notices.try_iter().for_each(&mut listener))
    }

    /// Runs the top level only to learn the [`schema`](Self::schema), which holds what it had declared even if it fails.
    /// It prints and saves nothing, and missing inputs are blank.
    pub fn describe(&mut self) -> Result<()> {
        self.ask(Request::Describe, || {})
    }

    /// Makes the host live, and returns at once. From now on it runs frames by itself, and the script again on any change.
    pub fn start(&mut self) {
        self.go_live(false);
    }

    fn go_live(&self, ticked: bool) {
        if !self.shared.is_live.swap(true, SeqCst) {
            self.shared.is_ticked.store(ticked, SeqCst);
            self.shared.post(Request::Start { ticked }, false);
        }
    }

    /// Call once in each of the tool's frames, with the time since the last. It never blocks, and gives what has
    /// happened since.
    ///
    /// The first call makes the host live, and each lets the script run one frame. Ticks that come while the script
    /// is busy make one longer frame, of up to a tenth of a second. After [`start`](Self::start), frames keep their
    /// own pace, and this only collects the notices.
    pub fn tick(&mut self, dt: Duration) -> Vec<Notice> {
        self.go_live(true);
        if self.shared.is_ticked.load(SeqCst) {
            self.shared.post(Request::Tick(dt), false);
        }
        self.shared.unread.store(0, SeqCst);
        self.notices.try_iter().take(4 * MOST_UNREAD).collect()
    }

    /// How a live host stands.
    pub fn status(&self) -> Status {
        *self.shared.status.lock()
    }

    /// Sets a param to a value, or to a [`Setting::Typed`]. Once the script has run, a wrong name or value is refused here; before, when it runs.
    pub fn set_param(&self, name: &str, value: impl Into<Setting>) -> Result<()> {
        let setting = value.into();
        if let Some(Schema { params, .. }) = &*self.shared.schema.lock() {
            let unknown = || Error::unknown("the script", "param", name, params.iter().map(|param| &param.name));
            let accepted =
                params.iter().find(|param| param.name == name).ok_or_else(unknown).and_then(|p| p.accept(&setting));
            accepted.map_err(|error| error.with_kind(ErrorKind::Usage))?;
        }
        self.send(Command::SetParam(name.into(), setting));
        Ok(())
    }

    /// Supplies an input: an [`Array`](crate::Array), a [`DeviceArray`](crate::DeviceArray) or an [`Input::File`].
    /// If the script has yet to take up the last one of this name, that is dropped.
    pub fn set_input(&self, name: &str, input: impl Into<Input>) {
        self.send(Command::SetInput(name.into(), input.into()));
    }

    /// See [`Remote::send`].
    pub fn send(&self, command: Command) {
        self.remote().send(command);
    }

    /// A handle for other threads.
    pub fn remote(&self) -> Remote {
        Remote { shared: Arc::downgrade(&self.shared) }
    }

    /// What has happened, unless [`tick`](Self::tick) or [`HostBuilder::on_notice`] takes it. `try_iter` never blocks.
    pub fn notices(&self) -> &mpsc::Receiver<Notice> {
        &self.notices
    }

    /// What the script declares, once it has run.
    pub fn schema(&self) -> Option<Schema> {
        self.shared.schema.lock().clone()
    }

    /// The last finished version of an output.
    pub fn output(&self, name: &str) -> Option<Arc<Output>> {
        self.shared.outputs.lock().get(name).cloned()
    }

    /// The last finished version of every output, by name.
    pub fn outputs(&self) -> Vec<Arc<Output>> {
        self.shared.outputs.lock().values().cloned().collect()
    }

    /// Ends the host as dropping it does, and gives its outputs as they finally were.
    pub fn finish(self) -> Vec<Arc<Output>> {
        let shared = self.shared.clone();
        drop(self);
        std::mem::take(&mut *shared.outputs.lock()).into_values().collect()
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        self.shared.post(Request::Quit, true);
        if let Some(thread) = self.thread.take() {
            let _ = thread.join();
        }
    }
}
