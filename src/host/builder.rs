//! Setting a host up.

use std::{
    collections::BTreeMap,
    io,
    panic::{AssertUnwindSafe, catch_unwind},
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use etcetera::BaseStrategy;

use super::{Delivery, Host, Notice, Recovery};
use crate::{
    compute::Settings,
    driver::{MemDestructor, NativeKernel, SharedContext},
    error::{Error, ErrorKind, Result},
    pipeline::Output,
    watch::Store,
};

/// The settings of a [`Host`] that is yet to be built.
#[must_use]
pub struct HostBuilder {
    pub(super) script: PathBuf,
    pub(super) compute: Settings,
    pub(super) args: Vec<String>,
    pub(super) natives: BTreeMap<String, NativeKernel>,
    pub(super) destructors: BTreeMap<String, MemDestructor>,
    pub(super) functions: BTreeMap<String, BTreeMap<String, NativeKernel>>,
    modules: BTreeMap<String, Vec<u8>>,
    pub(super) store: Store,
    pub(super) time_limit: Option<Duration>,
    pub(super) lua_memory_limit: Option<usize>,
    pub(super) standard_streams: bool,
    pub(super) watch: bool,
    pub(super) poll: Option<Duration>,
    pub(super) frames: Option<u64>,
    pub(super) frame_time: Duration,
    pub(super) interruptible: bool,
    pub(super) delivery: Delivery,
    pub(super) listener: Option<Arc<dyn Fn(Notice) + Send + Sync>>,
    pub(super) on_sequence: Option<SequenceListener>,
    pub(super) checkpoints: Option<(PathBuf, usize)>,
    pub(super) recovery: Option<Recovery>,
    pub(super) isolation: IsolationSettings,
}

pub(super) type SequenceListener = Arc<dyn Fn(Arc<Output>) -> Result<()> + Send + Sync>;

/// What matters only to an isolated host.
pub(super) struct IsolationSettings {
    pub is_on: bool,
    pub worker: Option<PathBuf>,
    pub hang_timeout: Duration,
    pub keep_limit: usize,
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// `CLHOST_DEVICE`.
pub(super) fn default_selector() -> Option<String> {
    variable("CLHOST_DEVICE")
}

impl HostBuilder {
    pub(super) fn new(script: PathBuf) -> Self {
        let usual_cache = || Some(etcetera::choose_base_strategy().ok()?.cache_dir().join("clhost"));
        Self {
            store: Store::new(&script),
            script,
            compute: Settings {
                selector: default_selector(),
                emulate_native: variable("CLHOST_NATIVE").is_some_and(|how| how == "emulate"),
                cache: variable("CLHOST_CACHE").map(PathBuf::from).or_else(usual_cache),
                oclgrind_log: variable("CLHOST_OCLGRIND_LOG").map(PathBuf::from),
                ..Settings::default()
            },
            args: Vec::new(),
            natives: BTreeMap::new(),
            destructors: BTreeMap::new(),
            functions: BTreeMap::new(),
            modules: BTreeMap::new(),
            time_limit: None,
            lua_memory_limit: None,
            standard_streams: false,
            watch: false,
            poll: None,
            frames: None,
            frame_time: Duration::from_secs(1) / 60,
            interruptible: true,
            delivery: Delivery::default(),
            listener: None,
            on_sequence: None,
            checkpoints: None,
            recovery: None,
            isolation: IsolationSettings {
                is_on: false,
                worker: None,
                hang_timeout: Duration::from_secs(10),
                keep_limit: 1 << 30,
            },
        }
    }

    /// Chooses the device: an index, `"gpu"`, `"cpu"` or part of a name. The default is `CLHOST_DEVICE`, else the best.
    pub fn device(mut self, selector: impl Into<String>) -> Self {
        self.compute.selector = Some(selector.into());
        self
    }

    /// Works in the tool's own context, whose device is then the only one that the script sees.
    pub fn context(mut self, context: SharedContext) -> Self {
        self.compute.context = Some(context);
        self
    }

    /// Puts a script, kernel, header or data file in memory, where it hides any on disk. The main script can be one.
    ///
    /// If the main script's path is relative, `name` is in the same style: beside `fx/main.lua` is `fx/blur.cl`.
    /// Otherwise it is relative to the main script's folder.
    pub fn file(self, name: impl AsRef<Path>, contents: impl AsRef<[u8]>) -> Self {
        self.store.set(name.as_ref(), Some(contents.as_ref().into()));
        self
    }

    /// Asks the tool for each file that is not in memory, on any thread. `read` gets a name as for
    /// [`file`](Self::file), with `/` on every system, and gives `None` to leave it to the disk.
    /// Send [`Command::Reload`](super::Command::Reload) when an asset changes.
    pub fn assets(mut self, read: impl Fn(&str) -> io::Result<Option<Vec<u8>>> + Send + Sync + 'static) -> Self {
        self.store.assets = Some(Box::new(read));
        self
    }

    /// Offers Lua source as `require(name)`, ahead of any file of that name.
    pub fn module(mut self, name: impl Into<String>, source: impl Into<Vec<u8>>) -> Self {
        self.modules.insert(name.into(), source.into());
        self
    }

    /// Offers a function as `require(module).name`. Unlike a native kernel it runs at once, on the script's thread.
    pub fn function(mut self, module: impl Into<String>, name: impl Into<String>, function: NativeKernel) -> Self {
        self.functions.entry(module.into()).or_default().insert(name.into(), function);
        self
    }

    /// Takes away `io`, `os`, `debug`, native pointers and libraries, and every file on disk outside `project`.
    /// This guards against accidents, not attacks: kernels are native code.
    pub fn restrict(mut self, project: impl Into<PathBuf>) -> Self {
        self.store.project = Some(project.into());
        self
    }

    /// The longest that the top level, a frame or an action may take, with its work on the device but not its builds.
    /// A kernel that has begun cannot be stopped, so the error waits for it.
    pub fn time_limit(mut self, limit: Duration) -> Self {
        self.time_limit = Some(limit);
        self
    }

    /// The most bytes that a Lua state may hold. Each version of the script has one, as has each Lua native kernel.
    pub fn lua_memory_limit(mut self, bytes: usize) -> Self {
        self.lua_memory_limit = Some(bytes);
        self
    }

    /// The most bytes that the script's buffers and images may take. A version on trial may take as much again.
    pub fn device_memory_limit(mut self, bytes: usize) -> Self {
        self.compute.memory_limit = Some(bytes);
        self
    }

    /// Whether `io` reaches the process's standard streams and `os` its locale. By default it does not:
    /// what a script writes there is a [`Notice::Printed`], and there is nothing to read.
    pub fn standard_streams(mut self, shared: bool) -> Self {
        self.standard_streams = shared;
        self
    }

    /// The script's own arguments, its `...` and `arg`.
    pub fn args(mut self, args: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.args = args.into_iter().map(Into::into).collect();
        self
    }

    /// Offers a native kernel as `cl.native(name)`.
    pub fn native(mut self, name: impl Into<String>, kernel: NativeKernel) -> Self {
        self.natives.insert(name.into(), kernel);
        self
    }

    /// Offers a destructor as `cl.destructor(name)`.
    pub fn destructor(mut self, name: impl Into<String>, destructor: MemDestructor) -> Self {
        self.destructors.insert(name.into(), destructor);
        self
    }

    /// Emulates native kernels even where the driver has them, as `CLHOST_NATIVE=emulate` does.
    pub fn emulate_native(mut self, emulate: bool) -> Self {
        self.compute.emulate_native = emulate;
        self
    }

    /// Where built programs are kept between runs, if anywhere. The default is `CLHOST_CACHE`, else the user's cache.
    pub fn cache(mut self, folder: Option<PathBuf>) -> Self {
        self.compute.cache = folder;
        self
    }

    /// Whether each launch is checked for writes just outside its buffers, and for new NaNs and infinities.
    /// A finding fails the work behind it. This copies every buffer that a kernel writes, so it is slow.
    pub fn check(mut self, check: bool) -> Self {
        self.compute.check = check;
        self
    }

    /// For the preview, and no part of the API: the most bytes that rewind keeps, and that a capture does.
    #[doc(hidden)]
    pub fn history_limit(mut self, bytes: usize) -> Self {
        self.compute.history_limit = bytes;
        self
    }

    /// Whether every command and stage is timed, and told as [`Notice::Timed`].
    pub fn profile(mut self, profile: bool) -> Self {
        self.compute.profile = profile;
        self
    }

    /// Whether each stage that runs is told as [`Notice::Staged`]. The script then waits for the device around it.
    pub fn time_stages(mut self, time: bool) -> Self {
        self.compute.time_stages = time;
        self
    }

    /// Whether a live host reloads when a file that the script uses is edited.
    pub fn watch(mut self, watch: bool) -> Self {
        self.watch = watch;
        self
    }

    /// Looks at the watched files on a timer, for mounts that send no events.
    pub fn poll(mut self, interval: Duration) -> Self {
        self.poll = Some(interval.max(Duration::from_millis(1)));
        self
    }

    /// How many frames to run, in place of the script's own number.
    pub fn frames(mut self, frames: u64) -> Self {
        self.frames = Some(frames);
        self
    }

    /// The least time between a live host's frames. The default is a sixtieth of a second.
    pub fn frame_time(mut self, time: Duration) -> Self {
        self.frame_time = time;
        self
    }

    /// With `false`, tight Lua loops run up to 2.5 times as fast, but one that calls nothing in `cl` cannot be cancelled.
    pub fn interruptible(mut self, interruptible: bool) -> Self {
        self.interruptible = interruptible;
        self
    }

    /// When outputs are read back from the device.
    pub fn delivery(mut self, delivery: Delivery) -> Self {
        self.delivery = delivery;
        self
    }

    /// Gives each notice to `listener` as it happens, on one of the host's threads, and not to [`Host::notices`].
    pub fn on_notice(mut self, listener: impl Fn(Notice) + Send + Sync + 'static) -> Self {
        self.listener = Some(Arc::new(listener));
        self
    }

    /// In a blocking run, gives `take` each frame of every output that is a `sequence`, as it comes and on one of the
    /// host's threads. The script waits meanwhile, and an error fails the run. Without this, only the last is delivered.
    pub fn on_sequence(mut self, take: impl Fn(Arc<Output>) -> anyhow::Result<()> + Send + Sync + 'static) -> Self {
        let guarded = move |frame| match catch_unwind(AssertUnwindSafe(|| take(frame))) {
            Ok(result) => result.map_err(|error| error.downcast().unwrap_or_else(Error::from_cause)),
            Err(panic) => Err(Error::from_panic(&*panic)),
        };
        self.on_sequence = Some(Arc::new(guarded));
        self
    }

    /// Runs the script in a worker process, so that no crash or hang of its own can reach this one. The last good
    /// version then comes back with its kept state. Functions, native kernels and assets are still called here.
    /// [`build`](Self::build) refuses what cannot cross a process: a shared context, and outputs on the device.
    pub fn isolated(mut self, isolated: bool) -> Self {
        self.isolation.is_on = isolated;
        self
    }

    /// The `clhost` program, of this library's version, that an isolated host runs as its worker.
    /// By default it is looked for beside the library, in `../bin` from there, beside this program, and on `PATH`.
    ///
    /// On PoCL, a host that is given one leaves it to fill the build cache in the background, and so is quicker to drop.
    pub fn worker(mut self, program: impl Into<PathBuf>) -> Self {
        self.isolation.worker = Some(program.into());
        self.compute.cache_filler.clone_from(&self.isolation.worker);
        self
    }

    /// How long an isolated script's device may finish nothing before it counts as hung. The default is 10 seconds.
    pub fn hang_timeout(mut self, timeout: Duration) -> Self {
        self.isolation.hang_timeout = timeout;
        self
    }

    /// The most bytes of kept state that an isolated host holds against a crash. The default is 1 GiB.
    pub fn keep_limit(mut self, bytes: usize) -> Self {
        self.isolation.keep_limit = bytes;
        self
    }

    /// For a host under a supervisor of your own, in place of [`isolated`](Self::isolated). Before each reload it writes the running version's sources, params
    /// and kept state to `file`, leaving out kept state of over `limit` bytes, and it says what it has in flight.
    pub fn checkpoints(mut self, file: impl Into<PathBuf>, limit: usize) -> Self {
        self.checkpoints = Some((file.into(), limit));
        self
    }

    /// Starts from the file given to [`checkpoints`](Self::checkpoints), if there is one.
    pub fn recover(mut self, recovery: Recovery) -> Self {
        self.recovery = Some(recovery);
        self
    }

    /// Starts the host's thread, or its worker. The script does not run until [`Host::run`], [`Host::tick`] or [`Host::start`].
    pub fn build(mut self) -> Result<Host> {
        self.resolve().map_err(|error| error.with_kind(ErrorKind::Usage))?;
        Host::spawn(self)
    }

    fn refuse_what_cannot_be_isolated(&self) -> Result<()> {
        let choices = [
            (self.compute.context.is_some(), "a shared context", "it cannot cross to another process"),
            (self.delivery == Delivery::OnDevice, "outputs on the device", "they cannot cross to another process"),
            (self.checkpoints.is_some() || self.recovery.is_some(), "checkpoints or a recovery", "it keeps its own"),
        ];
        match choices.into_iter().find(|choice| choice.0 && self.isolation.is_on) {
            Some((_, what, why)) => Err(Error::new(format!("an isolated host cannot have {what}: {why}"))),
            None => Ok(()),
        }
    }

    fn resolve(&mut self) -> Result<()> {
        let path = self.store.path(&self.script);
        let stored = self.store.read(&path).map_err(|cause| Error::new("cannot read the script").with_cause(cause))?;
        // A host that is recovering may come upon the script in the middle of a save.
        if stored.is_none() && !path.is_file() && self.recovery.is_none() {
            return Err(Error::new(format!("there is no script {}", self.script.display())));
        }
        if let Some(project) = &mut self.store.project {
            let real = project.canonicalize().ok().filter(|real| real.is_dir());
            *project =
                real.ok_or_else(|| Error::new(format!("there is no folder {} to restrict to", project.display())))?;
        }
        for (name, source) in std::mem::take(&mut self.modules) {
            if self.functions.contains_key(&name) {
                return Err(Error::new(format!("the module '{name}' is given both as Lua source and as functions")));
            }
            self.store.set(&Store::module_path(path.parent().unwrap_or(&path), &name), Some(source.into()));
        }
        self.script = path;
        self.refuse_what_cannot_be_isolated()?;
        self.compute.selector.take_if(|_| self.compute.context.is_some());
        self.compute.device_outputs = self.delivery == Delivery::OnDevice;
        self.interruptible |= self.time_limit.is_some();
        Ok(())
    }
}
