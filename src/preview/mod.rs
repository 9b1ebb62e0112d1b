//! `--preview`: one page that shows a live script, and steers it.
//!
//! It shows the host's own state, and keeps none of its own about the script. Nothing here waits for a browser:
//! news is posted on a [`board::Board`], and each page takes the latest when it is ready for more.
//! Outputs stay on the device, and a page [orders](order) the part that it shows.

mod board;
mod clock;
mod command_line;
mod downloads;
mod http;
mod mesh;
mod order;
mod packet;
mod params;
mod presets;
mod request;
mod reserve;
mod server;
mod settings;
mod socket;

use std::sync::Arc;

use board::Board;
use clhost::{
    Activity, Command, Host, Notice, Remote, Schema, Setting, State, Update,
    looking::{Look, Sight},
    snapshot::Recipe,
};
use clock::Clock;
use params::Params;
use presets::Presets;
pub use request::Request;
use reserve::Reserve;
use serde::Serialize;
use serde_json::json;
use server::Server;

#[derive(Clone, Serialize)]
struct Stage {
    name: String,
    seconds: f64,
    /// Whether the present version had to run it.
    ran: bool,
}

pub struct Preview {
    board: Arc<Board>,
    server: Arc<Server>,
    /// A param, and why the last thing typed for it was refused.
    refused: Option<(String, String)>,
    clock: Clock,
    reserve: Reserve,
    stages: Vec<Stage>,
    recipe: Recipe,
    device: Option<String>,
    saved: settings::Saved,
    presets: Presets,
    /// Whether the user has turned rewind on, which a new worker has to be told.
    keeps_history: bool,
    /// How many versions have loaded, by which the page knows that a capture is of an earlier one.
    loads: u64,
}

impl Preview {
    /// Listens on `port`, or any free one. `on_request` is called on the server's threads.
    /// `own_inputs` names those of the recipe's inputs that no preset has given.
    pub fn start(
        port: Option<u16>,
        host: Remote,
        (recipe, own_inputs): (Recipe, &[&str]),
        device: Option<String>,
        on_request: impl Fn(Request) + Send + Sync + 'static,
    ) -> anyhow::Result<Self> {
        let board = Arc::new(Board::default());
        let server = Server::start(port.unwrap_or(0), board.clone(), host, Box::new(on_request))?;
        board.post("script", &recipe.script.display().to_string());
        let log = board.clone();
        let saved = settings::Saved::load(&recipe.script, move |text| log.log("warning", text));
        let (clock, reserve) = Default::default();
        let presets = Presets::new(recipe.clone(), own_inputs);
        Ok(Self {
            board,
            server,
            refused: None,
            clock,
            reserve,
            stages: vec![],
            recipe,
            device,
            saved,
            presets,
            keeps_history: false,
            loads: 0,
        })
    }

    pub fn url(&self) -> String {
        self.server.url()
    }

    pub fn port(&self) -> u16 {
        self.server.port
    }

    /// Adds a line to the page's log: of the `"host"`, or a `"warning"`.
    pub fn log(&self, kind: &str, text: &str) {
        self.board.log(kind, text);
    }

    /// Takes in what the host's state does not hold.
    pub fn hear(&mut self, notice: &Notice, host: &Host) {
        match notice {
            Notice::Printed(text) => self.board.log("print", text),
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
            Notice::Loaded { schema, stages, spared, .. } => {
                self.stages.iter_mut().for_each(|stage| stage.ran = stages.contains(&stage.name));
                self.stages.retain(|stage| stage.ran || *spared > 0);
                self.board.post("stages", &self.stages);
                self.board.post("saved", &self.saved.offer(&schema.params));
                self.board.post("progress", &());
                self.loads += 1;
                self.board.post("loads", &self.loads);
            }
            Notice::Seen(Sight::News(topic, item)) => {
                Sight::TOPICS.iter().filter(|known| *known == topic).for_each(|topic| self.board.post(topic, item));
            }
            Notice::Seen(Sight::Buffer(buffer)) => {
                self.board.publish(buffer);
                self.board.list_outputs();
            }
            Notice::Crashed { .. } => {
                // The capture and the earlier states have gone with the process.
                Sight::TOPICS.iter().chain(&["progress"]).for_each(|topic| self.board.post(topic, &()));
                if self.keeps_history {
                    host.send(Command::Look(Look::KeepHistory(true)));
                }
            }
            Notice::Failed { .. } | Notice::Acted { .. } => self.board.post("progress", &()),
            _ => {}
        }
    }

    /// Posts how the host stands now. What has not changed is no news to a page.
    pub fn refresh(&mut self, host: &Host) {
        let (state, schema, outputs) = (host.state(), host.schema().unwrap_or_default(), host.output_set());
        let (mut shown, mut current) = (Vec::new(), Vec::new());
        for output in &outputs.outputs {
            let parts = self.board.publish(output);
            current
                .extend(parts.iter().filter(|_| !outputs.stale.contains(&output.name)).map(|part| part.name.clone()));
            shown.extend(parts);
        }
        self.board.list_outputs();
        let is_still = matches!(state.activity, Activity::Paused | Activity::Stopped | Activity::Halted);
        let has_page = self.board.read().pages > 0;
        self.reserve.renew(host, &shown, is_still && has_page);
        self.board.post("current", &current);
        if let Some(reading) = self.clock.read(state.frame, state.activity == Activity::Running) {
            self.board.post("clock", &reading);
        }
        self.board.post("activity", &describe_activity(&state, &schema));
        self.board.post("error", &state.error.as_ref().map(|error| error.report(false)));
        self.board.post("actions", &schema.actions);
        let params = Params { declared: &schema.params, wanted: &state.params };
        let departures = params.departures();
        let settings = departures.iter().collect();
        self.board.post("command", &command_line::write(&self.recipe, &settings, self.device.as_deref()));
        self.board.post("presets", &self.presets.describe(&schema, &params, &self.recipe.inputs));
        // After the command: the page takes this as the answer to a change, and may copy the command at once.
        self.board.post("params", &params.describe(self.refused.as_ref()));
    }

    pub fn obey(&mut self, request: &Request, host: &Host) {
        match request {
            Request::Set { name, text, dragging } => {
                let refusal = host.set_param(name, Setting::Typed(text.clone())).err();
                self.refused = refusal.map(|error| (name.clone(), error.message().into()));
                if !dragging {
                    self.save_settings(host);
                }
            }
            Request::Restore { params } => {
                let add =
                    |update: Update, (name, text): (&String, &String)| update.param(name, Setting::Typed(text.clone()));
                host.send(Command::Update(params.iter().fold(Update::new(), add)));
                self.save_settings(host);
            }
            Request::Unset { name } => {
                self.refused = None;
                host.send(Command::UnsetParam(name.clone()));
                self.save_settings(host);
            }
            Request::Preset { name } => {
                self.refused = None;
                self.presets.choose(name.as_deref(), host, &mut self.recipe);
                self.save_settings(host);
            }
            Request::SavePreset { name } => {
                if let Some(path) = self.presets.save(name, host, &self.recipe) {
                    self.log("host", &format!("saved the preset {}", path.display()));
                }
            }
            Request::Action { name } => host.send(Command::Action(name.clone())),
            Request::Pause { paused } => host.send(Command::Pause(*paused)),
            Request::Step => host.send(Command::Step),
            Request::Reset => host.send(Command::Reset),
            Request::Look { what } => {
                if let Look::KeepHistory(is_wanted) = what {
                    self.keeps_history = *is_wanted;
                }
                host.send(Command::Look(what.clone()));
            }
            Request::Mouse(pointer) => host.send(Command::Mouse((*pointer).into())),
            Request::Keys { down } => host.send(Command::Keys(down.clone())),
        }
    }

    fn save_settings(&mut self, host: &Host) {
        let (schema, state) = (host.schema().unwrap_or_default(), host.state());
        self.saved.save(&Params { declared: &schema.params, wanted: &state.params }.departures());
    }
}

/// What the page's buttons and lamp show.
fn describe_activity(state: &State, schema: &Schema) -> serde_json::Value {
    let (word, detail) = match &state.activity {
        Activity::Running => ("running", None),
        Activity::Paused => ("paused", None),
        Activity::Trying => ("trying", None),
        Activity::Halted => ("halted", None),
        Activity::Busy(action) => ("busy", Some(action.clone())),
        Activity::Stalled { launches, seconds, .. } => {
            let what = if launches.is_empty() { "the frame's Lua".into() } else { launches.join(", ") };
            ("stalled", Some(format!("{what}, for {seconds:.0} s")))
        }
        _ => ("stopped", None),
    };
    let is_trying = state.activity == Activity::Trying;
    json!({
        "activity": word,
        "detail": detail,
        "loading": is_trying,
        "has_frames": schema.has_frames,
        "warmup": schema.warmup,
        "paused": state.paused,
        "still": state.activity != Activity::Running,
        // A value that is on trial is not marked, or the mark would flicker all through a drag.
        "unused": if is_trying && state.error.is_none() { &[] } else { &state.unused_params[..] },
    })
}
