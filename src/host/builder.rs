//! Setting a host up.

use std::{collections::BTreeMap, path::PathBuf, sync::Arc, time::Duration};

use etcetera::BaseStrategy;

use super::{Delivery, Host, Notice, Recovery};
use crate::{
    compute::Settings,
    driver::{MemDestructor, NativeKernel},
    error::{Error, ErrorKind, Result},
    watch::normalize,
};

/// The settings of a [`Host`] that is yet to be built.
#[must_use]
pub struct HostBuilder {
    pub(super) script: PathBuf,
    pub(super) compute: Settings,
    pub(super) args: Vec<String>,
    pub(super) natives: BTreeMap<String, NativeKernel>,
    pub(super) destructors: BTreeMap<String, MemDestructor>,
    pub(super) watch: bool,
    pub(super) poll: Option<Duration>,
    pub(super) frames: Option<u64>,
    pub(super) frame_time: Duration,
    pub(super) interruptible: bool,
    pub(super) delivery: Delivery,
    pub(super) listener: Option<Arc<dyn Fn(Notice) + Send + Sync>>,
    pub(super) checkpoints: Option<(PathBuf, usize)>,
    pub(super) recovery: Option<Recovery>,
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
            script,
            compute: Settings {
                selector: default_selector(),
                emulate_native: variable("CLHOST_NATIVE").is_some_and(|how| how == "emulate"),
                cache: variable("CLHOST_CACHE").map(PathBuf::from).or_else(usual_cache),
                ..Settings::default()
            },
            args: Vec::new(),
            natives: BTreeMap::new(),
            destructors: BTreeMap::new(),
            watch: false,
            poll: None,
            frames: None,
            frame_time: Duration::from_secs(1) / 60,
            interruptible: true,
            delivery: Delivery::default(),
            listener: None,
            checkpoints: None,
            recovery: None,
        }
    }

    /// Chooses the device: an index, `"gpu"`, `"cpu"` or part of a name. The default is `CLHOST_DEVICE`, else the best.
    pub fn device(mut self, selector: impl Into<String>) -> Self {
        self.compute.selector = Some(selector.into());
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

    /// Whether every command and stage is timed, and told as [`Notice::Timed`].
    pub fn profile(mut self, profile: bool) -> Self {
        self.compute.profile = profile;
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

    /// For a host that runs under a supervisor. Before each reload it writes the running version's sources, params
    /// and kept state to `file`, leaving out kept state of over `limit` bytes, and it says what it has in flight.
    pub fn checkpoints(mut self, file: impl Into<PathBuf>, limit: usize) -> Self {
        self.checkpoints = Some((file.into(), limit));
        self.compute.journal = true;
        self
    }

    /// Starts from the file given to [`checkpoints`](Self::checkpoints), if there is one.
    pub fn recover(mut self, recovery: Recovery) -> Self {
        self.recovery = Some(recovery);
        self
    }

    /// Starts the host's thread. The script does not run until [`Host::run`] or [`Host::start`].
    pub fn build(mut self) -> Result<Host> {
        let path = std::path::absolute(&self.script).map(|path| normalize(&path)).ok().filter(|path| path.is_file());
        // A host that is recovering may come upon the script in the middle of a save.
        let path = path.or_else(|| self.recovery.as_ref().and_then(|_| std::path::absolute(&self.script).ok()));
        self.script = path.ok_or_else(|| {
            Error::new(format!("there is no script {}", self.script.display())).with_kind(ErrorKind::Usage)
        })?;
        Host::spawn(self)
    }
}
