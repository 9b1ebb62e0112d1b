//! `--out` for a live script: writes the outputs that are new, at the moments when files are wanted.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant},
};

use clhost::{Activity, Export, Host, Output, Remote};

use super::{
    fetcher::{self, Fetcher},
    screen, written,
};

/// The least time before an output that could not be written is tried again.
const RETRY_AFTER: Duration = Duration::from_secs(1);
/// Nothing else is served during a try, so the pause after one is also this many times as long as it took.
const PAUSE_PER_TRY: u32 = 4;

/// The version of each output that was last written, or tried, and why that failed if it did.
type Tried = BTreeMap<String, (u64, Option<String>)>;

/// Asks `is_wanted`, which is told whether the output is new and whether its last try failed.
fn choose(tried: &Tried, output: &Output, is_wanted: impl Fn(bool, bool) -> bool) -> bool {
    let last = tried.get(&output.name);
    // One frame must not take the place of a sheet that a bake has written.
    !output.options.is_sequence()
        && is_wanted(
            last.is_none_or(|(version, _)| *version != output.version),
            last.is_some_and(|(_, why)| why.is_some()),
        )
}

pub struct Saver {
    folder: Option<PathBuf>,
    /// Whether the outputs of every frame arrive, as for the preview. Files are not to be written that often.
    gets_every_frame: bool,
    has_loaded: bool,
    tried: Tried,
    /// When to try the failures again, since another program may have had their files open.
    retry_at: Instant,
    fetcher: Fetcher,
    /// While that is waiting for outputs: whether it is for the new ones, and whether for those that failed.
    fetching: Option<(bool, bool)>,
    /// The outputs that have had their one remark.
    remarked_on: BTreeSet<String>,
}

impl Saver {
    pub fn new(folder: Option<PathBuf>, gets_every_frame: bool) -> Self {
        let (has_loaded, tried, fetcher, fetching, remarked_on) = Default::default();
        Self { folder, gets_every_frame, has_loaded, tried, retry_at: Instant::now(), fetcher, fetching, remarked_on }
    }

    pub fn note_loaded(&mut self) {
        self.has_loaded = true;
    }

    /// Whether some output's last version is not on disk.
    pub fn has_failed(&self) -> bool {
        self.tried.values().any(|(_, failure)| failure.is_some())
    }

    /// Gives a warning for each new failure.
    pub fn save_if_due(&mut self, host: &Host, activity: &Activity) -> Vec<String> {
        let is_still =
            matches!(activity, Activity::Paused | Activity::Stopped | Activity::Halted) && !host.status().busy;
        let (is_due, is_retry_due) = self.fetching.take().unwrap_or_else(|| {
            let is_due = std::mem::take(&mut self.has_loaded) || !self.gets_every_frame || is_still;
            (is_due, self.has_failed() && self.retry_at <= Instant::now())
        });
        if self.folder.is_none() || !(is_due || is_retry_due) {
            return Vec::new();
        }
        let is_wanted = |is_new, has_failed| is_new && is_due || has_failed && is_retry_due;
        let Some(outputs) = self.fetcher.poll(host, |output| choose(&self.tried, output, is_wanted)) else {
            self.fetching = Some((is_due, is_retry_due));
            return Vec::new();
        };
        let before = self.tried.clone();
        let failed = self.write(&outputs, &host.remote(), is_wanted);
        let is_news = |name: &String| {
            let (now, then) = (&self.tried[name], before.get(name));
            then.is_none_or(|then| then.1 != now.1 || is_due && then.0 != now.0)
        };
        self.warnings(failed.into_iter().filter(is_news))
    }

    /// What ends the host, and gives its last outputs for [`save`](Self::save).
    pub fn finisher(&self) -> impl FnOnce(Host) -> Vec<Arc<Output>> + use<> {
        let tried = self.folder.is_some().then(|| self.tried.clone());
        move |host| match tried {
            Some(tried) => {
                fetcher::finish(host, |output| choose(&tried, output, |is_new, has_failed| is_new || has_failed))
            }
            None => host.finish(),
        }
    }

    /// Writes those that are not on disk. Gives a warning for each failure.
    pub fn save(&mut self, outputs: &[Arc<Output>], host: &Remote) -> Vec<String> {
        let failed = self.write(outputs, host, |is_new, has_failed| is_new || has_failed);
        self.warnings(failed.into_iter())
    }

    /// Writes the outputs that `is_wanted`, which is told whether each is new and whether its last try failed.
    /// Gives the names of those that fail.
    fn write(&mut self, outputs: &[Arc<Output>], host: &Remote, is_wanted: impl Fn(bool, bool) -> bool) -> Vec<String> {
        let Some(folder) = &self.folder else { return Vec::new() };
        let (started, mut failed) = (Instant::now(), Vec::new());
        for output in outputs.iter().filter(|output| output.options.is_sequence()) {
            if self.remarked_on.insert(output.name.clone()) {
                let name = &output.name;
                screen::say(&format!("warning: '{name}' is a sequence, which only a run that is not live writes"));
            }
        }
        let wanted: Vec<_> = outputs.iter().filter(|output| choose(&self.tried, output, &is_wanted)).cloned().collect();
        let saved = Export::new(folder).finish(&wanted, host);
        for file in saved.iter().flatten().filter(|file| file.is_stretched) {
            if self.remarked_on.insert(file.output.clone()) {
                written::warnings(std::slice::from_ref(file)).iter().for_each(|warning| screen::say(warning));
            }
        }
        for output in &wanted {
            let has_failed = choose(&self.tried, output, |_, has_failed| has_failed);
            let failure = saved.as_ref().err().map(|error| format!("{error:#}"));
            if failure.is_some() {
                failed.push(output.name.clone());
            } else if has_failed {
                screen::say(&format!("wrote the output '{}' after all", output.name));
            }
            self.tried.insert(output.name.clone(), (output.version, failure));
        }
        if !failed.is_empty() {
            self.retry_at = Instant::now() + RETRY_AFTER.max(started.elapsed() * PAUSE_PER_TRY);
        }
        failed
    }

    fn warnings(&self, names: impl Iterator<Item = String>) -> Vec<String> {
        let failures = names.filter_map(|name| self.tried[&name].1.as_ref());
        let mut warnings: Vec<_> = failures.map(|failure| format!("warning: {failure}")).collect();
        warnings.dedup();
        warnings
    }
}
