//! `clhost SCRIPT --watch`: runs the script in a child process, shows what happens, and replaces a child
//! that has crashed or hung. This process never loads a driver, so no kernel can take it down.

use std::{
    collections::BTreeSet,
    io::{BufRead, BufReader, IsTerminal, Write},
    path::PathBuf,
    process::{Child, ChildStdin, ExitStatus, Stdio},
    sync::mpsc::{self, RecvTimeoutError},
    time::{Duration, Instant, SystemTime},
};

use anyhow::Context;
use clhost::{Command, ErrorKind, Host, Notice, Recovery};

use super::{
    INTERRUPTED,
    args::Run,
    child::{self, Briefing},
    keys::Keys,
    screen,
};

/// How long a version on trial has to give way to a newer save. Ending it loses nothing: its checkpoint is fresh.
const TRIAL_PATIENCE: Duration = Duration::from_millis(1500);
/// When a launch is first said to be slow.
const SLOW: f64 = 2.0;
/// How long Ctrl-C waits for the child to leave by itself.
const INTERRUPT_PATIENCE: Duration = Duration::from_millis(600);
const TERMINATED: u8 = 143;

enum Event {
    /// From the child with this number.
    Notice(u64, Notice),
    Noise(String),
    Gone(u64),
    Key(char),
    Signal(u8),
}

/// One child.
struct Ward {
    number: u64,
    process: Child,
    commands: Option<ChildStdin>,
    known: Known,
}

/// What a child has said of itself.
#[derive(Default)]
struct Known {
    on_trial: bool,
    /// Whether ending it during its trial would lose kept state.
    at_risk: bool,
    /// When it last said that the device was finishing nothing.
    last_stall: Option<Instant>,
    /// Whether a version has passed its trial in it.
    has_version: bool,
    /// Whether the last version that it began is the checkpoint's.
    restored: bool,
    in_flight: Vec<String>,
    last_launched: Vec<String>,
    /// When it was told of a change that it has yet to begin on.
    changed_at: Option<Instant>,
    /// When the device last finished anything, once that is said to be slow.
    stalled_at: Option<Instant>,
}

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
}

pub fn run(run: &Run) -> anyhow::Result<()> {
    // Refuses a missing script here, where the status can say so.
    drop(Host::builder(run.script()).build()?);
    let (events, inbox) = mpsc::channel();
    listen_for_signals(&events)?;
    let keys = Keys::listen({
        let events = events.clone();
        move |key| drop(events.send(Event::Key(key)))
    });
    let hint = if std::io::stdin().is_terminal() { " (space: pause, s: step, r: reset, q: quit)" } else { "" };
    screen::say(&format!("watching {}{hint}", run.script().display()));
    let folder =
        tempfile::Builder::new().prefix("clhost-").tempdir().context("cannot make a folder for checkpoints")?;
    let (files, tried_at, actions) = (BTreeSet::new(), SystemTime::now(), run.given.actions.clone());
    let status =
        Supervisor { run, folder, events, files, tried_at, deaths: 0, paused: false, actions }.supervise(&inbox)?;
    screen::end_progress();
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
            let event = match self.deadline(&ward) {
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
                Ok(Event::Noise(line)) => screen::say(&line),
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

    /// When to give up on the child. One whose version has passed its trial has state to lose, and gets longer.
    fn deadline(&self, ward: &Ward) -> Option<Instant> {
        let hung_at = |since: Instant| since.checked_add(self.run.hang_timeout);
        // Launches that are still finishing will be done soon, and waiting for them keeps the stages' results.
        let is_draining = !ward.known.in_flight.is_empty()
            && ward.known.last_stall.is_none_or(|said| said.elapsed() > TRIAL_PATIENCE);
        match (ward.known.changed_at, ward.known.stalled_at) {
            (Some(changed), _) if ward.known.on_trial && !ward.known.at_risk && !is_draining => {
                Some(changed + TRIAL_PATIENCE)
            }
            (Some(changed), stalled) => {
                hung_at(stalled.unwrap_or(changed)).map(|hung| hung.max(changed + TRIAL_PATIENCE))
            }
            // With no good version to go back to, a slow kernel may as well finish.
            (None, Some(stalled)) if ward.known.on_trial && ward.known.has_version && !ward.known.at_risk => {
                hung_at(stalled)
            }
            (None, _) => None,
        }
    }

    fn spawn(&mut self, number: u64, recovery: Option<Recovery>) -> anyhow::Result<Ward> {
        let mut command = std::process::Command::new(std::env::current_exe()?);
        command
            .args(std::env::args_os().skip(1))
            .env(child::BRIEFING, "1")
            .stdin(Stdio::piped())
            .stderr(Stdio::piped());
        let mut process = command.spawn().context("cannot start a process for the script")?;
        let (mut commands, notices) = (process.stdin.take(), process.stderr.take().context("the child has no stderr")?);
        let briefing = serde_json::to_string(&Briefing { folder: self.folder.path().into(), recovery })?;
        commands.iter_mut().try_for_each(|commands| writeln!(commands, "{briefing}"))?;
        let events = self.events.clone();
        std::thread::spawn(move || {
            for line in BufReader::new(notices).split(b'\n').map_while(Result::ok) {
                let line = String::from_utf8_lossy(&line);
                let (noise, notice) = line.split_once(child::MARK).unwrap_or((&line, ""));
                // The compiler counts its complaints aloud.
                let noise = Some(noise).filter(|noise| !noise.is_empty() && !noise.ends_with(" generated."));
                let notice = serde_json::from_str(notice).ok().map(|notice| Event::Notice(number, notice));
                noise
                    .map(|noise| Event::Noise(noise.into()))
                    .into_iter()
                    .chain(notice)
                    .for_each(|event| drop(events.send(event)));
            }
            let _ = events.send(Event::Gone(number));
        });
        let mut ward = Ward { number, process, commands, known: Known::default() };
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
        let run_last_good =
            !restored && Briefing { folder: self.folder.path().into(), recovery: None }.checkpoint().exists();
        let next = match run_last_good {
            _ if edited => "trying the change, with the kept state from before the last edit",
            true => "going back to the last good version, with the kept state from before the edit",
            false => "waiting for an edit",
        };
        screen::end_progress();
        screen::say(&format!("\x1b[1;91merror\x1b[0m: {why}{suspects}\n{next}"));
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
            ' ' | 'p' => {
                self.paused = !self.paused;
                ward.send(&Command::Pause(self.paused));
            }
            's' | '.' => {
                self.paused = true;
                ward.send(&Command::Step);
            }
            'r' => ward.send(&Command::Reset),
            _ => {}
        }
    }

    fn hear(&mut self, ward: &mut Ward, notice: Notice) -> anyhow::Result<()> {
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
                screen::say(&summary(ward, &cause, seconds, &stages, spared));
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
                    screen::say(&format!("still running after {seconds:.0} s: {}", ward.known.in_flight.join(", ")));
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

fn fate(status: ExitStatus) -> String {
    #[cfg(unix)]
    if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
        return format!("crashed ({})", signal_hook::low_level::signal_name(signal).unwrap_or("a signal"));
    }
    format!("ended ({status})")
}

impl Ward {
    /// A child that cannot be written to is about to be reported as gone.
    fn send(&mut self, command: &Command) {
        if let (Some(commands), Ok(json)) = (&mut self.commands, serde_json::to_string(command)) {
            let _ = writeln!(commands, "{json}");
        }
    }

    /// Asks the child to leave, and waits a while for it. Gives the status of a signal that cut that short.
    fn dismiss(mut self, inbox: &mpsc::Receiver<Event>, patience: Duration) -> Option<u8> {
        self.commands = None;
        let deadline = Instant::now() + patience;
        loop {
            match inbox.recv_timeout(deadline.saturating_duration_since(Instant::now())).ok()? {
                Event::Gone(number) if number == self.number => return None,
                Event::Signal(status) => return Some(status),
                Event::Notice(_, Notice::Warning(text)) | Event::Noise(text) => screen::say(&text),
                Event::Notice(_, Notice::Failed { error, .. }) => screen::error(&error),
                _ => {}
            }
        }
    }
}

impl Drop for Ward {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
