//! `clhost SCRIPT --watch`: runs the script in a child process, shows what happens, and replaces a child
//! that has crashed or hung. This process never loads a driver, so no kernel can take it down.

use std::{
    collections::BTreeSet,
    io::IsTerminal,
    path::PathBuf,
    sync::mpsc::{self, RecvTimeoutError},
    time::{Duration, Instant, SystemTime},
};

use anyhow::Context;
use clhost::{Command, ErrorKind, Host, Notice, Recovery};

use super::{
    INTERRUPTED,
    args::Run,
    browser,
    child::{self, Briefing},
    keys::Keys,
    screen,
    ward::{Event, Ward, fate},
};
use crate::preview::{Preview, Request};

/// When a launch is first said to be slow.
const SLOW: f64 = 2.0;
/// How long Ctrl-C waits for the child to leave by itself.
const INTERRUPT_PATIENCE: Duration = Duration::from_millis(600);
#[cfg(unix)]
const TERMINATED: u8 = 143;

struct Supervisor<'a> {
    run: &'a Run,
    folder: tempfile::TempDir,
    events: mpsc::Sender<Event>,
    files: BTreeSet<PathBuf>,
    /// When the sources on disk were last tried.
    tried_at: SystemTime,
    /// Children that have died since the last edit.
    deaths: usize,
    paused: bool,
    actions: Vec<String>,
    preview: Option<Preview>,
}

pub fn run(run: &Run) -> anyhow::Result<()> {
    // Refuses a missing script here, where the status can say so.
    drop(Host::builder(run.script()).build()?);
    let (events, inbox) = mpsc::channel();
    listen_for_signals(&events)?;
    let on_request = {
        let events = events.clone();
        move |request| drop(events.send(Event::Page(request)))
    };
    let start = || Preview::start(run.port, run.given.recipe(run.script()), run.device.clone(), on_request);
    let preview = run.preview.then(start).transpose()?;
    let keys = Keys::listen({
        let events = events.clone();
        move |key| drop(events.send(Event::Key(key)))
    });
    let hint = if std::io::stdin().is_terminal() { " (space: pause, s: step, r: reset, q: quit)" } else { "" };
    screen::say(&format!("watching {}{hint}", run.script().display()));
    preview.iter().for_each(|preview| browser::invite(&preview.url(), preview.port(), !run.no_open));
    let folder =
        tempfile::Builder::new().prefix("clhost-").tempdir().context("cannot make a folder for checkpoints")?;
    let (files, tried_at, actions) = (BTreeSet::new(), SystemTime::now(), run.given.actions.clone());
    let status = Supervisor { run, folder, events, files, tried_at, deaths: 0, paused: false, actions, preview }
        .supervise(&inbox)?;
    screen::end_progress();
    #[cfg_attr(not(unix), allow(clippy::drop_non_drop, reason = "only Unix has a terminal mode to put back"))]
    drop(keys);
    if status != 0 {
        super::exit_now(status);
    }
    Ok(())
}

fn listen_for_signals(events: &mpsc::Sender<Event>) -> anyhow::Result<()> {
    let on_interrupt = events.clone();
    ctrlc::set_handler(move || drop(on_interrupt.send(Event::Signal(INTERRUPTED))))?;
    #[cfg(unix)]
    {
        let (mut signals, events) =
            (signal_hook::iterator::Signals::new([signal_hook::consts::SIGTERM])?, events.clone());
        std::thread::spawn(move || signals.forever().for_each(|_| drop(events.send(Event::Signal(TERMINATED)))));
    }
    Ok(())
}

impl Supervisor<'_> {
    /// Gives the status to exit with.
    fn supervise(mut self, inbox: &mpsc::Receiver<Event>) -> anyhow::Result<u8> {
        let mut ward = self.spawn(1, None)?;
        loop {
            let event = match ward.deadline(self.run.hang_timeout) {
                Some(deadline) => inbox.recv_timeout(deadline.saturating_duration_since(Instant::now())),
                None => inbox.recv().map_err(Into::into),
            };
            match event {
                Ok(Event::Notice(number, notice)) if number == ward.number => self.hear(&mut ward, notice)?,
                Ok(Event::Gone(number)) if number == ward.number => {
                    let status = ward.process.wait()?;
                    if let Some(code) = status.code().filter(|&code| code != 0 && self.files.is_empty() || code == 141)
                    {
                        return Ok(code as u8);
                    }
                    ward = self.replace(ward, &format!("the script's process {}", fate(status)))?;
                }
                Ok(Event::Notice(..) | Event::Gone(_)) => {}
                Ok(Event::Noise(line)) => self.say(&line),
                Ok(Event::Page(request)) => self.obey(&mut ward, request),
                Ok(Event::Key('q' | 'Q')) => return Ok(ward.dismiss(inbox, child::PATIENCE).unwrap_or(0)),
                Ok(Event::Key(key)) => self.press(&mut ward, key),
                Ok(Event::Signal(status)) => return Ok(ward.dismiss(inbox, INTERRUPT_PATIENCE).unwrap_or(status)),
                Err(RecvTimeoutError::Timeout) => {
                    let why = match ward.known.changed_at {
                        Some(_) => "the script did not give way to the change, so its process was ended".into(),
                        None => format!(
                            "nothing finished in {:?} (--hang-timeout), so the script's process was ended",
                            self.run.hang_timeout
                        ),
                    };
                    ward = self.replace(ward, &why)?;
                }
                Err(RecvTimeoutError::Disconnected) => return Ok(0),
            }
        }
    }

    fn spawn(&mut self, number: u64, recovery: Option<Recovery>) -> anyhow::Result<Ward> {
        let feed = self.preview.as_ref().map(Preview::feed);
        let briefing = Briefing { folder: self.folder.path().into(), recovery, feed };
        let mut ward = Ward::spawn(number, &briefing, self.events.clone())?;
        if self.paused {
            ward.send(&Command::Pause(true));
        }
        Ok(ward)
    }

    fn replace(&mut self, ward: Ward, why: &str) -> anyhow::Result<Ward> {
        let (number, edited, restored) = (ward.number + 1, ward.known.changed_at.is_some(), ward.known.restored);
        let suspects = match (&ward.known.in_flight[..], &ward.known.last_launched[..]) {
            ([], []) => String::new(),
            ([], last) => format!("\n  no launch was in flight; the last: {}", last.join(", ")),
            (in_flight, _) => format!("\n  in flight: {}", in_flight.join(", ")),
        };
        drop(ward);
        self.deaths += 1;
        let run_last_good = !restored && child::checkpoint(self.folder.path()).exists();
        let next = match run_last_good {
            _ if edited => "trying the change, with the kept state from before the last edit",
            true => "going back to the last good version, with the kept state from before the edit",
            false => "waiting for an edit",
        };
        screen::end_progress();
        screen::say(&format!("\x1b[1;91merror\x1b[0m: {why}{suspects}\n{next}"));
        if let Some(preview) = &mut self.preview {
            preview.crashed(&format!("error: {why}{suspects}\n{next}"), edited || run_last_good);
        }
        // A script that writes one of its own inputs and then crashes looks edited every time.
        let since = match self.deaths {
            _ if edited => SystemTime::UNIX_EPOCH,
            ..4 => self.tried_at,
            _ => SystemTime::now(),
        };
        self.spawn(number, Some(Recovery::new(self.files.iter().cloned().collect(), since, run_last_good)))
    }

    fn press(&mut self, ward: &mut Ward, key: char) {
        match key.to_ascii_lowercase() {
            ' ' | 'p' => self.command(ward, &Command::Pause(!self.paused)),
            's' | '.' => self.command(ward, &Command::Step),
            'r' => self.command(ward, &Command::Reset),
            _ => {}
        }
    }

    fn obey(&mut self, ward: &mut Ward, request: Request) {
        let commands = self.preview.as_mut().map(|preview| preview.obey(request));
        commands.iter().flatten().for_each(|command| self.command(ward, command));
    }

    /// The terminal and the page share one pause.
    fn command(&mut self, ward: &mut Ward, command: &Command) {
        match command {
            Command::Pause(paused) => self.paused = *paused,
            Command::Step => self.paused = true,
            _ => {}
        }
        self.preview.iter_mut().for_each(|preview| preview.set_paused(self.paused));
        ward.send(command);
    }

    /// In the terminal and in the page.
    fn say(&self, text: &str) {
        screen::say(text);
        self.preview.iter().for_each(|preview| preview.say(text));
    }

    fn hear(&mut self, ward: &mut Ward, notice: Notice) -> anyhow::Result<()> {
        self.preview.iter_mut().flat_map(|preview| preview.hear(&notice)).for_each(|command| ward.send(&command));
        if !matches!(notice, Notice::Stalled(_) | Notice::Changed(_) | Notice::Using(_)) {
            ward.known.stalled_at = None;
        }
        match notice {
            Notice::Warning(text) => screen::say(&text),
            Notice::Progress { done, total, label, .. } => screen::progress(done, total, label),
            Notice::Using(path) => drop(self.files.insert(path)),
            Notice::Changed(_) => {
                (self.deaths, ward.known.changed_at) = (0, ward.known.changed_at.or(Some(Instant::now())))
            }
            Notice::Loading { restored, at_risk, .. } => {
                (ward.known.on_trial, ward.known.restored, ward.known.at_risk, ward.known.changed_at) =
                    (true, restored, at_risk, None);
                if !restored {
                    self.tried_at = SystemTime::now();
                }
            }
            Notice::Loaded { cause, seconds, stages, spared, .. } => {
                screen::end_progress();
                self.say(&summary(ward, &cause, seconds, &stages, spared));
                (ward.known.on_trial, ward.known.has_version) = (false, true);
                self.actions.drain(..).for_each(|action| ward.send(&Command::Action(action)));
            }
            // No edit cures a device that is not there.
            Notice::Failed { error, .. }
                if error.kind() == ErrorKind::Usage && !ward.known.has_version && ward.number == 1 =>
            {
                return Err(error.into());
            }
            Notice::Failed { error, halted, .. } => {
                screen::error(&error);
                if error.kind() == ErrorKind::DeviceLost {
                    return Ok(());
                }
                match (halted, ward.known.has_version, std::mem::take(&mut ward.known.on_trial)) {
                    (true, _, _) => screen::say("the frames wait for the next edit"),
                    (false, true, true) => screen::say("the last good version is still running"),
                    _ => {}
                }
            }
            Notice::Paused(frame) if self.paused => screen::say(&format!("paused before frame {frame}")),
            Notice::Paused(frame) => screen::say(&format!("stopped before frame {frame}")),
            Notice::Resumed => screen::say("running"),
            Notice::InFlight(kernels) => {
                let before = std::mem::replace(&mut ward.known.in_flight, kernels);
                if !before.is_empty() {
                    ward.known.last_launched = before;
                }
            }
            Notice::Stalled(seconds) => {
                ward.known.last_stall = Some(Instant::now());
                if seconds >= SLOW.min(self.run.hang_timeout.as_secs_f64())
                    && !ward.known.in_flight.is_empty()
                    && ward.known.stalled_at.is_none()
                {
                    self.say(&format!("still running after {seconds:.0} s: {}", ward.known.in_flight.join(", ")));
                    ward.known.stalled_at = Instant::now().checked_sub(Duration::from_secs_f64(seconds));
                }
                // A count that has started again means that something finished.
                ward.known.stalled_at.take_if(|since| since.elapsed().as_secs_f64() > seconds + 1.0);
            }
            _ => {}
        }
        Ok(())
    }
}

/// "reloaded erode.cl in 120 ms; ran erode, shade (2 unchanged)"
fn summary(ward: &Ward, cause: &[String], seconds: f64, stages: &[String], spared: usize) -> String {
    let what = match cause {
        _ if ward.known.restored => "restored the last good version".into(),
        [only] if only == "reset" => "reset".into(),
        [_, _, _, _, ..] => format!("reloaded {} and {} more", cause[..2].join(", "), cause.len() - 2),
        [_, ..] => format!("reloaded {}", cause.join(", ")),
        [] => "started".into(),
    };
    let time = if seconds < 1.0 { format!("{:.0} ms", seconds * 1e3) } else { format!("{seconds:.1} s") };
    let stages = match (stages, spared) {
        ([], 0) => String::new(),
        ([], _) => "; no stage had to run".into(),
        (ran, 0) => format!("; ran {}", ran.join(", ")),
        (ran, _) => format!("; ran {} ({spared} unchanged)", ran.join(", ")),
    };
    format!("{what} in {time}{stages}")
}
