//! `clhost SCRIPT --watch` and `--preview`: the client of an isolated host that shows it in the terminal and the page.
//! This process never loads a driver, so no kernel can take it down.

use std::{
    io::IsTerminal,
    sync::{Arc, mpsc},
    time::Duration,
};

use anyhow::Context;
use clhost::{Activity, Command, Delivery, ErrorKind, Host, Notice, snapshot::Recipe};

use super::{FAILED, INTERRUPTED, args::Run, browser, keys::Keys, profile::Profile, saver::Saver, screen};
use crate::preview::{Preview, Request};

/// How long Ctrl-C waits for the script to end in order.
const INTERRUPT_PATIENCE: Duration = Duration::from_millis(600);
/// How often files are looked at under `--poll`.
const POLL: Duration = Duration::from_millis(100);
/// How often the host's state is looked at when there is no news.
const HEARTBEAT: Duration = Duration::from_millis(100);
/// The page is brought up to date at least once in this many pieces of news.
const MOST_AT_ONCE: usize = 256;

enum Event {
    Notice(Notice),
    Key(char),
    Page(Request),
    /// End at once, with this status.
    Leave(u8),
    /// The host has ended, with these outputs.
    Ended(Vec<Arc<clhost::Output>>),
}

struct Watch {
    host: Host,
    preview: Option<Preview>,
    saver: Saver,
    /// Those of `--do`, until a version has passed its trial.
    actions: Vec<String>,
    /// Whether the version on trial is one that a crash has lost, if any is on trial.
    trial_restores: Option<bool>,
    has_version: bool,
    has_crashed: bool,
    said_stalled: bool,
}

pub fn run(run: &Run) -> anyhow::Result<()> {
    let (events, inbox) = mpsc::channel();
    listen_for_signals(&events)?;
    let profile = Arc::new(Profile::new(run));
    let recipe = run.recipe()?;
    let host = build_host(run, recipe.clone(), events.clone(), profile.clone())?;
    let on_request = {
        let events = events.clone();
        move |request| drop(events.send(Event::Page(request)))
    };
    let own_inputs: Vec<_> = run.given.input.iter().map(|(name, _)| name.as_str()).collect();
    let start = || Preview::start(run.port, host.remote(), (recipe, &own_inputs), run.device.clone(), on_request);
    let preview = run.preview.then(start).transpose()?;
    let keys = Keys::listen({
        let events = events.clone();
        move |key| drop(events.send(Event::Key(key)))
    });
    let hint = if std::io::stdin().is_terminal() { " (space: pause, s: step, r: reset, q: quit)" } else { "" };
    screen::say(&format!("watching {}{hint}", run.script().display()));
    preview.iter().for_each(|preview| browser::invite(&preview.url(), preview.port(), !run.no_open));

    let (saver, actions) = (Saver::new(run.out.clone(), run.preview), run.given.actions.clone());
    let (trial_restores, has_version, has_crashed, said_stalled) = Default::default();
    let mut watch = Watch { host, preview, saver, actions, trial_restores, has_version, has_crashed, said_stalled };
    watch.host.start();
    let asked = watch.serve(&inbox)?;
    let status = watch.end(asked, events, &inbox);
    screen::end_progress();
    #[cfg_attr(not(unix), allow(clippy::drop_non_drop, reason = "only Unix has a terminal mode to put back"))]
    drop(keys);
    profile.report(run)?;
    if status != 0 {
        super::exit_now(status);
    }
    Ok(())
}

fn build_host(
    run: &Run,
    mut recipe: Recipe,
    events: mpsc::Sender<Event>,
    profile: Arc<Profile>,
) -> anyhow::Result<Host> {
    let has_page = run.preview;
    let on_notice = move |notice| {
        let event = match notice {
            // Here, so that the script waits for it.
            Notice::Printed(ref text) => match screen::try_print(text) {
                Ok(()) => has_page.then_some(Event::Notice(notice)),
                Err(status) => Some(Event::Leave(status)),
            },
            Notice::Timed(sample) => return profile.add(sample),
            notice => Some(Event::Notice(notice)),
        };
        event.into_iter().for_each(|event| drop(events.send(event)));
    };
    let worker = std::env::current_exe().context("cannot find clhost's own program")?;
    recipe.actions.clear();
    Ok(recipe.host(|builder| {
        let builder = run.adjust(builder).watch(true).frame_time(run.fps).on_notice(on_notice);
        let builder = builder.isolated(true).worker(worker).hang_timeout(run.hang_timeout);
        let builder = builder.keep_limit(run.keep_limit.saturating_mul(1 << 20));
        let builder = builder.history_limit(run.history_limit.saturating_mul(1 << 20));
        let builder = if run.preview { builder.delivery(Delivery::OnRequest).time_stages(true) } else { builder };
        if run.poll { builder.poll(POLL) } else { builder }
    })?)
}

fn listen_for_signals(events: &mpsc::Sender<Event>) -> anyhow::Result<()> {
    let on_interrupt = events.clone();
    ctrlc::set_handler(move || drop(on_interrupt.send(Event::Leave(INTERRUPTED))))?;
    #[cfg(unix)]
    {
        use signal_hook::consts::{SIGHUP, SIGTERM};
        let (mut signals, events) = (signal_hook::iterator::Signals::new([SIGHUP, SIGTERM])?, events.clone());
        let leave = move |signal| drop(events.send(Event::Leave(128 + signal as u8)));
        std::thread::spawn(move || signals.forever().for_each(leave));
    }
    Ok(())
}

impl Watch {
    /// Runs until the user quits, and gives the status that they have asked for.
    fn serve(&mut self, inbox: &mpsc::Receiver<Event>) -> anyhow::Result<u8> {
        loop {
            for event in inbox.recv_timeout(HEARTBEAT).into_iter().chain(inbox.try_iter().take(MOST_AT_ONCE)) {
                match event {
                    Event::Notice(notice) => self.hear(notice)?,
                    Event::Page(request) => self.preview.iter_mut().for_each(|page| page.obey(&request, &self.host)),
                    Event::Key('q' | 'Q') => return Ok(0),
                    Event::Key(key) => self.press(key),
                    Event::Leave(status) => return Ok(status),
                    Event::Ended(_) => {}
                }
            }
            let activity = self.host.state().activity;
            self.tell_of_stall(&activity);
            self.preview.iter_mut().for_each(|preview| preview.refresh(&self.host));
            for warning in self.saver.save_if_due(&self.host, &activity) {
                self.warn(&warning);
            }
        }
    }

    /// Ends the host and saves its last outputs. Gives the status to exit with.
    fn end(self, asked: u8, events: mpsc::Sender<Event>, inbox: &mpsc::Receiver<Event>) -> u8 {
        let (Self { host, mut saver, .. }, mut status) = (self, asked);
        let ended = events.clone();
        let (finish, remote) = (saver.finisher(), host.remote());
        std::thread::spawn(move || drop(ended.send(Event::Ended(finish(host)))));
        if asked != 0 {
            std::thread::spawn(move || {
                std::thread::sleep(INTERRUPT_PATIENCE);
                let _ = events.send(Event::Leave(asked));
            });
        }
        for event in inbox {
            match event {
                Event::Ended(outputs) => {
                    for warning in saver.save(&outputs, &remote) {
                        screen::say(&warning);
                    }
                    break;
                }
                Event::Leave(now) => {
                    status = now;
                    break;
                }
                Event::Notice(Notice::Warning(text) | Notice::Logged(text)) => screen::say(&text),
                Event::Notice(Notice::Failed { error, .. }) => screen::error(&error),
                _ => {}
            }
        }
        if status == 0 && saver.has_failed() { FAILED } else { status }
    }

    fn press(&self, key: char) {
        match key.to_ascii_lowercase() {
            ' ' | 'p' => self.host.send(Command::Pause(!self.host.state().paused)),
            's' | '.' => self.host.send(Command::Step),
            'r' => self.host.send(Command::Reset),
            _ => {}
        }
    }

    /// In the terminal and in the page.
    fn say(&self, text: &str) {
        screen::say(text);
        self.preview.iter().for_each(|preview| preview.log("host", text));
    }

    fn warn(&self, text: &str) {
        screen::say(text);
        self.preview.iter().for_each(|preview| preview.log("warning", text));
    }

    fn tell_of_stall(&mut self, activity: &Activity) {
        let Activity::Stalled { launches, seconds, .. } = activity else { return self.said_stalled = false };
        if !launches.is_empty() && !std::mem::replace(&mut self.said_stalled, true) {
            self.say(&format!("still running after {seconds:.0} s: {}", launches.join(", ")));
        }
    }

    fn hear(&mut self, notice: Notice) -> anyhow::Result<()> {
        self.preview.iter_mut().for_each(|preview| preview.hear(&notice, &self.host));
        match notice {
            Notice::Warning(text) => self.warn(&text),
            Notice::Logged(line) => screen::pass_on(&line).into_iter().for_each(|line| self.say(line)),
            Notice::Progress { done, total, label, .. } => screen::progress(done, total, label),
            Notice::Loading { restored, .. } => self.trial_restores = Some(restored),
            Notice::Loaded { cause, seconds, stages, spared, .. } => {
                screen::end_progress();
                let restored = self.trial_restores.take() == Some(true);
                self.say(&summary(restored, &cause, seconds, &stages, spared));
                self.has_version = true;
                self.saver.note_loaded();
                self.actions.drain(..).for_each(|action| self.host.send(Command::Action(action)));
            }
            // No edit cures a device that is not there.
            Notice::Failed { error, .. }
                if error.kind() == ErrorKind::Usage && !self.has_version && !self.has_crashed =>
            {
                return Err(error.into());
            }
            Notice::Failed { error, halted, .. } => {
                screen::error(&error);
                match (halted, self.has_version, self.trial_restores.take()) {
                    _ if error.kind() == ErrorKind::DeviceLost => {}
                    (true, _, _) => screen::say("the frames wait for the next edit"),
                    (false, true, Some(false)) => screen::say("the last good version is still running"),
                    _ => {}
                }
            }
            Notice::Crashed { error, .. } => {
                (self.has_version, self.has_crashed, self.trial_restores) = (false, true, None);
                screen::error(&error);
            }
            Notice::Paused(frame) if self.host.state().paused => screen::say(&format!("paused before frame {frame}")),
            Notice::Paused(frame) => screen::say(&format!("stopped before frame {frame}")),
            Notice::Resumed => screen::say("running"),
            _ => {}
        }
        Ok(())
    }
}

/// "reloaded erode.cl in 120 ms; ran erode, shade (2 unchanged)"
fn summary(restored: bool, cause: &[String], seconds: f64, stages: &[String], spared: usize) -> String {
    let what = match cause {
        _ if restored => "restored the last good version".into(),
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
