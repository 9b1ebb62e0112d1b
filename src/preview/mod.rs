//! `--preview`: one page that shows a live script, and steers it.
//!
//! The server runs in the supervisor, so the page outlives the script's process. Nothing here waits for a browser:
//! news is posted on a [`board::Board`], and each page takes the latest when it is ready for more.

mod board;
mod command_line;
pub mod feed;
mod http;
mod packet;
mod params;
mod request;
mod server;
mod settings;
mod socket;

use std::{collections::BTreeMap, sync::Arc};

use board::Board;
use clhost::{Command, Notice, Setting, snapshot::Recipe};
use params::Params;
pub use request::Request;
use serde::Serialize;
use serde_json::json;
use server::Server;

/// What the page's buttons and lamps show.
#[derive(Default, Serialize)]
struct Activity {
    /// A version is on trial.
    loading: bool,
    has_frames: bool,
    /// By the user.
    paused: bool,
    /// The frames are not running, for whatever reason.
    still: bool,
}

/// Why an error is on show, which decides what takes it away.
#[derive(Clone, Copy, PartialEq)]
enum Trouble {
    Trial,
    Frame,
    Crash,
}

#[derive(Clone, Serialize)]
struct Stage {
    name: String,
    seconds: f64,
    /// Whether the present version had to run it.
    ran: bool,
}

/// The supervisor's side of the preview. What its methods give back is for the script's host.
pub struct Preview {
    board: Arc<Board>,
    server: Arc<Server>,
    params: Params,
    activity: Activity,
    trouble: Option<Trouble>,
    /// Whether the last version to begin is the one from before a crash.
    restored: bool,
    stages: Vec<Stage>,
    recipe: Recipe,
    device: Option<String>,
    saved: settings::Saved,
}

impl Preview {
    /// Listens on `port`, or any free one. `on_request` is called on the server's threads.
    pub fn start(
        port: Option<u16>,
        recipe: Recipe,
        device: Option<String>,
        on_request: impl Fn(Request) + Send + Sync + 'static,
    ) -> anyhow::Result<Self> {
        let board = Arc::new(Board::default());
        let server = Server::start(port.unwrap_or(0), board.clone(), Box::new(on_request))?;
        board.post("script", &recipe.script.display().to_string());
        let (params, activity) =
            (Params::new(recipe.params.clone()), Activity { loading: true, ..Activity::default() });
        let log = board.clone();
        let saved = settings::Saved::load(&recipe.script, move |text| log.log("warning", text));
        let preview = Self {
            board,
            server,
            params,
            activity,
            trouble: None,
            restored: false,
            stages: vec![],
            recipe,
            device,
            saved,
        };
        preview.board.post("activity", &preview.activity);
        preview.post_params();
        Ok(preview)
    }

    pub fn url(&self) -> String {
        self.server.url()
    }

    pub fn port(&self) -> u16 {
        self.server.port
    }

    /// Where the script's process is to send its outputs.
    pub fn feed(&self) -> feed::Address {
        self.server.feed()
    }

    pub fn set_paused(&mut self, paused: bool) {
        self.activity.paused = paused;
        self.board.post("activity", &self.activity);
    }

    /// A line of the host's own, for the page's log.
    pub fn say(&self, text: &str) {
        self.board.log("host", text);
    }

    /// The script's process is gone, and another is about to start. Unless it `will_run`, that waits for a change.
    pub fn crashed(&mut self, report: &str, will_run: bool) {
        self.params.lose_host(will_run);
        (self.activity.loading, self.activity.still) = (false, true);
        self.board.post("activity", &self.activity);
        self.board.post("progress", &());
        self.show(Trouble::Crash, report);
    }

    pub fn hear(&mut self, notice: &Notice) -> Vec<Command> {
        let mut commands = Vec::new();
        match notice {
            Notice::Printed(text) => self.board.log("print", text),
            Notice::Warning(text) => self.board.log("warning", text),
            Notice::Progress { done, total, label, .. } => self
                .board
                .post("progress", &(done < total).then(|| json!({ "fraction": done / total, "label": label }))),
            Notice::Staged { name, seconds, .. } => {
                let stage = Stage { name: name.clone(), seconds: *seconds, ran: true };
                match self.stages.iter_mut().find(|known| known.name == *name) {
                    Some(known) => *known = stage,
                    None => self.stages.push(stage),
                }
                self.board.post("stages", &self.stages);
            }
            Notice::Loading { restored, .. } => (self.activity.loading, self.restored) = (true, *restored),
            Notice::Loaded { schema, stages, spared, .. } => {
                self.activity.still &= self.params.has_host();
                (self.activity.loading, self.activity.has_frames) = (false, schema.has_frames);
                // What crashed is still on disk, so its error stays.
                if !self.restored {
                    self.clear();
                }
                self.stages.iter_mut().for_each(|stage| stage.ran = stages.contains(&stage.name));
                self.stages.retain(|stage| stage.ran || *spared > 0);
                commands = self.params.loaded(&schema.params, self.restored);
                self.board.post("stages", &self.stages);
                self.board.post("saved", &self.saved.offer(&schema.params));
                self.board.post("actions", &schema.actions);
                self.board.post("progress", &());
                self.post_params();
            }
            Notice::Failed { error, halted, .. } => {
                if !halted && std::mem::take(&mut self.activity.loading) {
                    commands = self.params.failed();
                }
                self.board.post("progress", &());
                self.show(if *halted { Trouble::Frame } else { Trouble::Trial }, &error.report(false));
            }
            Notice::Paused(_) => self.activity.still = true,
            Notice::Resumed => self.activity.still = false,
            _ => return commands,
        }
        self.board.post("activity", &self.activity);
        commands
    }

    /// Pausing and stepping are the supervisor's to keep track of, and to tell with [`Self::set_paused`].
    pub fn obey(&mut self, request: Request) -> Vec<Command> {
        match request {
            Request::Set { name, text, dragging } => self.set(&name, Some(text), dragging),
            Request::Unset { name } => self.set(&name, None, false),
            Request::Action { name } => vec![Command::Action(name)],
            Request::Pause { paused } => vec![Command::Pause(paused)],
            Request::Step => vec![Command::Step],
            Request::Reset => vec![Command::Reset],
            Request::Mouse(pointer) => vec![Command::Mouse(pointer.into())],
            Request::Keys { down } => vec![Command::Keys(down)],
        }
    }

    fn set(&mut self, name: &str, text: Option<String>, dragging: bool) -> Vec<Command> {
        let commands = self.params.set(name, text, dragging);
        if !dragging {
            self.saved.save(self.params.departures());
        }
        // The host starts halted frames again for a live param, and will say if they still fail.
        if self.trouble == Some(Trouble::Frame) && !commands.is_empty() && self.params.is_live(name) {
            self.clear();
        }
        self.post_params();
        commands
    }

    fn show(&mut self, trouble: Trouble, report: &str) {
        self.trouble = Some(trouble);
        self.board.post("error", &report);
    }

    fn clear(&mut self) {
        self.trouble = None;
        self.board.post("error", &());
    }

    fn post_params(&self) {
        let settings: BTreeMap<_, _> = self.params.departures().collect();
        self.board.post("command", &command_line::write(&self.recipe, &settings, self.device.as_deref()));
        // After the command: the page takes this as the answer to a change, and may copy the command at once.
        self.board.post("params", &self.params.describe());
    }
}

fn typed(text: &str) -> Setting {
    Setting::Typed(text.into())
}
