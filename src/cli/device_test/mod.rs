//! `clhost devices --test`: checks a device against answers computed on the host.
//!
//! The checks are the actions of `checks/main.lua`. They run in isolated hosts, so that a driver that crashes or hangs
//! fails one check, and the report is still written.

mod report;

use std::{
    path::Path,
    sync::Mutex,
    time::{Duration, Instant},
};

use clhost::{Command, Delivery, Error, Host, HostBuilder, Notice};
use report::{Outcome, Report};

use super::{Status, ctrl_c, screen};

macro_rules! checks {
    ($($name:literal),+) => { [$(($name, include_str!(concat!("checks/", $name)))),+] };
}

const FILES: [(&str, &str); 10] = checks![
    "main.lua",
    "compare.lua",
    "basics.lua",
    "basics.cl",
    "images.cl",
    "array.lua",
    "shapes.lua",
    "generators.lua",
    "filter.lua",
    "meshes.lua"
];

/// How long the driver's start, or one check with its builds, may take.
const PATIENCE: Duration = Duration::from_secs(45);
/// Most of the time goes on builds, and a driver compiles on one core. Each host costs a context on the device.
const MOST_HOSTS: usize = 4;
/// The check that is run again on programs from the build cache.
const REBUILT: &str = "structs";

pub fn run(selector: Option<String>) -> anyhow::Result<()> {
    ctrl_c::end_after(|| {})?;
    let selectors = match selector.as_deref() {
        Some("all") => (0..clhost::devices()?.len()).map(|index| Some(index.to_string())).collect(),
        _ => vec![selector],
    };
    let mut has_passed = true;
    for (index, selector) in selectors.iter().enumerate() {
        let report = test(selector.as_deref())?;
        screen::end_progress();
        screen::print(&format!("{}{report}", if index > 0 { "\n" } else { "" }));
        has_passed &= report.has_passed();
    }
    if has_passed { Ok(()) } else { Err(Status::Failed.into()) }
}

fn test(selector: Option<&str>) -> anyhow::Result<Report> {
    let started = Instant::now();
    let mut first = Tester { selector, cache: None, host: None };
    let (host, device) = first.open()?;
    let names = host.schema().unwrap_or_default().actions;
    first.host = Some(host);

    let (waiting, outcomes) = (Mutex::new(names.iter().enumerate()), Mutex::new(Vec::new()));
    let take = || waiting.lock().ok()?.next();
    let work = |mut tester: Tester<'_>| {
        while let Some((place, name)) = take() {
            let outcome = tester.check(name);
            if let Ok(mut outcomes) = outcomes.lock() {
                outcomes.push((place, name.clone(), outcome));
                screen::progress(outcomes.len() as f64, (names.len() + 1) as f64, Some(name.clone()));
            }
        }
    };
    let cache = tempfile::tempdir()?;
    let cached = std::thread::scope(|scope| {
        scope.spawn(|| work(first));
        for _ in 2..std::thread::available_parallelism().map_or(1, usize::from).min(MOST_HOSTS) {
            scope.spawn(|| work(Tester { selector, cache: None, host: None }));
        }
        // The first host fills the cache, and the second builds from it.
        let [_, cached] = [(); 2].map(|()| Tester { selector, cache: Some(cache.path()), host: None }.check(REBUILT));
        work(Tester { selector, cache: None, host: None });
        cached
    });

    let mut outcomes = outcomes.into_inner().unwrap_or_default();
    outcomes.sort_by_key(|(place, ..)| *place);
    let checks = outcomes.into_iter().map(|(_, name, outcome)| (name, outcome));
    Ok(Report { device, checks: checks.chain([("cached builds".into(), cached)]).collect(), took: started.elapsed() })
}

/// Runs checks one after another.
struct Tester<'a> {
    selector: Option<&'a str>,
    cache: Option<&'a Path>,
    host: Option<Host>,
}

impl Tester<'_> {
    /// Gives a host that is ready for checks, and its description of the device.
    fn open(&self) -> clhost::Result<(Host, String)> {
        let builder = FILES.iter().fold(Host::builder(FILES[0].0), |builder, (name, text)| builder.file(name, text));
        let builder = builder.isolated(true).hang_timeout(PATIENCE);
        let builder = std::env::current_exe().into_iter().fold(builder, HostBuilder::worker);
        let builder = builder.cache(self.cache.map(Into::into)).delivery(Delivery::Never).interruptible(false);
        let mut host = self.selector.into_iter().fold(builder, |builder, selector| builder.device(selector)).build()?;
        host.start();
        let device = hear(&host, |notice| matches!(notice, Notice::Loaded { .. }), &mut Vec::new())?;
        Ok((host, device))
    }

    fn check(&mut self, name: &str) -> Outcome {
        let mut remarks = Vec::new();
        let host = self.host.take().map_or_else(|| Ok(self.open()?.0), Ok);
        let printed = host.and_then(|host| {
            host.send(Command::Action(name.into()));
            let printed = hear(&host, |notice| matches!(notice, Notice::Acted { succeeded: true, .. }), &mut remarks)?;
            // After a failure the device may be unusable, so only a host that has passed is used again.
            self.host = Some(host);
            Ok(printed)
        });
        match printed {
            Ok(reason) if reason.is_empty() => Outcome::Passed,
            Ok(reason) => Outcome::Skipped(reason.trim().into()),
            Err(error) => Outcome::Failed(error, remarks),
        }
    }
}

/// Waits for the notice that `is_last`, and gives what was printed before it. `remarks` gains what the driver said.
fn hear(host: &Host, is_last: impl Fn(&Notice) -> bool, remarks: &mut Vec<String>) -> clhost::Result<String> {
    let (deadline, mut printed) = (Instant::now() + PATIENCE, String::new());
    loop {
        match host.notices().recv_timeout(deadline.saturating_duration_since(Instant::now())) {
            Ok(notice) if is_last(&notice) => return Ok(printed),
            Ok(Notice::Printed(text)) => printed += &text,
            Ok(Notice::Warning(text) | Notice::Logged(text)) => remarks.push(text),
            Ok(Notice::Failed { error, .. } | Notice::Crashed { error, .. }) => return Err(error),
            Ok(_) => {}
            Err(_) => return Err(Error::new(format!("the driver gave no answer in {} seconds", PATIENCE.as_secs()))),
        }
    }
}
