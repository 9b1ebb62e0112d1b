//! The supervisor's hold on one child: starting it, hearing it, knowing when it is stuck, and ending it.

use std::{
    io::{BufRead, BufReader, Write},
    process::{Child, ChildStdin, ExitStatus, Stdio},
    sync::mpsc,
    time::{Duration, Instant},
};

use anyhow::Context;
use clhost::{Command, Notice};

use super::{
    child::{self, Briefing},
    panics, screen,
};
use crate::preview::Request;

/// How long a version on trial has to give way to a newer save. Ending it loses nothing: its checkpoint is fresh.
const TRIAL_PATIENCE: Duration = Duration::from_millis(1500);

/// What the supervisor waits for.
pub enum Event {
    /// From the child with this number.
    Notice(u64, Notice),
    Noise(String),
    Gone(u64),
    Key(char),
    Page(Request),
    Signal(u8),
}

/// One child.
pub struct Ward {
    pub number: u64,
    pub process: Child,
    commands: Option<ChildStdin>,
    pub known: Known,
}

/// What a child has said of itself.
#[derive(Default)]
pub struct Known {
    pub on_trial: bool,
    /// Whether ending it during its trial would lose kept state.
    pub at_risk: bool,
    /// When it last said that the device was finishing nothing.
    pub last_stall: Option<Instant>,
    /// Whether a version has passed its trial in it.
    pub has_version: bool,
    /// Whether the last version that it began is the checkpoint's.
    pub restored: bool,
    pub in_flight: Vec<String>,
    pub last_launched: Vec<String>,
    /// When it was told of a change that it has yet to begin on.
    pub changed_at: Option<Instant>,
    /// When the device last finished anything, once that is said to be slow.
    pub stalled_at: Option<Instant>,
}

impl Ward {
    pub fn spawn(number: u64, briefing: &Briefing, events: mpsc::Sender<Event>) -> anyhow::Result<Self> {
        let mut command = std::process::Command::new(std::env::current_exe()?);
        command
            .args(std::env::args_os().skip(1))
            .env(child::BRIEFING, "1")
            .stdin(Stdio::piped())
            .stderr(Stdio::piped());
        let mut process = command.spawn().context("cannot start a process for the script")?;
        let (mut commands, notices) = (process.stdin.take(), process.stderr.take().context("the child has no stderr")?);
        let briefing = serde_json::to_string(briefing)?;
        commands.iter_mut().try_for_each(|commands| writeln!(commands, "{briefing}"))?;
        std::thread::spawn(move || {
            for line in BufReader::new(notices).split(b'\n').map_while(Result::ok) {
                let line = String::from_utf8_lossy(&line);
                let (noise, notice) = line.split_once(child::MARK).unwrap_or((&line, ""));
                panics::remember(noise);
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
        Ok(Self { number, process, commands, known: Known::default() })
    }

    /// When to give up on the child. One whose version has passed its trial has state to lose, and gets longer.
    pub fn deadline(&self, hang_timeout: Duration) -> Option<Instant> {
        let hung_at = |since: Instant| since.checked_add(hang_timeout);
        // Launches that are still finishing will be done soon, and waiting for them keeps the stages' results.
        let is_draining = !self.known.in_flight.is_empty()
            && self.known.last_stall.is_none_or(|said| said.elapsed() > TRIAL_PATIENCE);
        match (self.known.changed_at, self.known.stalled_at) {
            (Some(changed), _) if self.known.on_trial && !self.known.at_risk && !is_draining => {
                Some(changed + TRIAL_PATIENCE)
            }
            (Some(changed), stalled) => {
                hung_at(stalled.unwrap_or(changed)).map(|hung| hung.max(changed + TRIAL_PATIENCE))
            }
            // With no good version to go back to, a slow kernel may as well finish.
            (None, Some(stalled)) if self.known.on_trial && self.known.has_version && !self.known.at_risk => {
                hung_at(stalled)
            }
            (None, _) => None,
        }
    }

    /// A child that cannot be written to is about to be reported as gone.
    pub fn send(&mut self, command: &Command) {
        if let (Some(commands), Ok(json)) = (&mut self.commands, serde_json::to_string(command)) {
            let _ = writeln!(commands, "{json}");
        }
    }

    /// Asks the child to leave, and waits a while for it. Gives the status of a signal that cut that short.
    pub fn dismiss(mut self, inbox: &mpsc::Receiver<Event>, patience: Duration) -> Option<u8> {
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

pub fn fate(status: ExitStatus) -> String {
    #[cfg(unix)]
    if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
        return format!("crashed ({})", signal_hook::low_level::signal_name(signal).unwrap_or("a signal"));
    }
    format!("ended ({status})")
}
