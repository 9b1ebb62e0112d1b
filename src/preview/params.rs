//! The params as the user has set them, kept here so that they outlive the script's process.

use std::collections::{BTreeMap, BTreeSet};

use clhost::{Command, Param, Value};
use serde_json::json;

use super::typed;

#[derive(Default)]
pub struct Params {
    /// As the last good version declared them, with the values that it started with.
    declared: Vec<Param>,
    /// As they were typed, on the command line or in the page.
    settings: BTreeMap<String, String>,
    /// Why the last thing typed for a param was refused.
    refused: Option<(String, String)>,
    /// Whether the present process has run a version, and so has been told all the settings.
    has_host: bool,
    /// Whether it is new, and about to run one by itself. Changes wait for that, lest they repeat a crash.
    is_recovering: bool,
    /// Whether a change has asked for a run that has yet to end.
    is_running: bool,
    /// Whether the last run failed.
    has_failed: bool,
    /// Params that were dragged meanwhile. Each new value would cancel the run, and a slow script never show one.
    held: BTreeSet<String>,
}

impl Params {
    pub fn new(settings: BTreeMap<String, String>) -> Self {
        Self { settings, ..Self::default() }
    }

    fn find(&self, name: &str) -> Option<&Param> {
        self.declared.iter().find(|param| param.name == name)
    }

    pub fn is_live(&self, name: &str) -> bool {
        self.find(name).is_some_and(|param| param.live)
    }

    pub fn has_host(&self) -> bool {
        self.has_host
    }

    fn value(&self, param: &Param) -> Value {
        let set = self.settings.get(&param.name).and_then(|text| param.accept(&typed(text)).ok());
        set.unwrap_or_else(|| param.default.clone())
    }

    fn command(&self, name: &str) -> Command {
        match self.settings.get(name) {
            Some(text) => Command::SetParam(name.into(), typed(text)),
            None => Command::UnsetParam(name.into()),
        }
    }

    /// With no text, the param follows the script's default again.
    pub fn set(&mut self, name: &str, text: Option<String>, dragging: bool) -> Vec<Command> {
        let Some(param) = self.find(name) else { return vec![] };
        let refusal = text.as_deref().and_then(|text| param.accept(&typed(text)).err());
        self.refused = refusal.map(|error| (name.into(), error.message().into()));
        match text {
            _ if self.refused.is_some() => return vec![],
            Some(text) => self.settings.insert(name.into(), text),
            None => self.settings.remove(name),
        };
        if self.has_host && self.is_live(name) {
            return vec![self.command(name)];
        }
        self.held.insert(name.into());
        if self.is_recovering || dragging && self.is_running { vec![] } else { self.release() }
    }

    fn release(&mut self) -> Vec<Command> {
        let held = std::mem::take(&mut self.held);
        if !self.has_host && !held.is_empty() {
            return self.declared.iter().map(|param| self.command(&param.name)).collect();
        }
        let mut commands: Vec<_> = held.iter().map(|name| self.command(name)).collect();
        let differs = held.iter().filter_map(|name| self.find(name)).any(|param| self.value(param) != param.value);
        // A return to the running version's value is no change to the host. But it has to end the run with another
        // value, or the error that came of one.
        if !differs && !held.is_empty() && (self.is_running || self.has_failed) {
            commands.push(Command::Reload);
        }
        self.is_running = differs;
        commands
    }

    /// A version has passed its trial. One that is `restored` after a crash has its old values, and a newer one may be
    /// what crashed: only the live ones, which no checkpoint follows, are set again.
    pub fn loaded(&mut self, declared: &[Param], restored: bool) -> Vec<Command> {
        (self.declared, self.is_running, self.is_recovering, self.has_failed) = (declared.into(), false, false, false);
        if !std::mem::replace(&mut self.has_host, true) {
            for param in declared {
                if self.value(param) == param.value {
                    continue;
                }
                match restored && !param.live && !self.held.contains(&param.name) {
                    true => drop(self.settings.insert(param.name.clone(), param.value.to_string())),
                    false => drop(self.held.insert(param.name.clone())),
                }
            }
        }
        let live: Vec<_> =
            self.held.extract_if(.., |name| declared.iter().any(|p| p.live && p.name == *name)).collect();
        let mut commands: Vec<_> = live.iter().map(|name| self.command(name)).collect();
        commands.extend(self.release());
        commands
    }

    pub fn failed(&mut self) -> Vec<Command> {
        (self.is_running, self.is_recovering, self.has_failed) = (false, false, true);
        self.release()
    }

    pub fn lose_host(&mut self, is_recovering: bool) {
        (self.has_host, self.is_running, self.is_recovering) = (false, false, is_recovering);
        if !is_recovering {
            self.held.clear();
        }
    }

    /// The settings that differ from the script's defaults, or all of them until those are known.
    pub fn departures(&self) -> impl Iterator<Item = (&String, &String)> {
        let departs = |name| self.find(name).is_some_and(|param| self.value(param) != param.default);
        self.settings.iter().filter(move |(name, _)| self.declared.is_empty() || departs(name))
    }

    /// For the page. Values are text, which holds any integer exactly.
    pub fn describe(&self) -> Vec<serde_json::Value> {
        let describe = |param: &Param| {
            json!({
                "name": param.name,
                "kind": param.kind.name(),
                "value": self.value(param).to_string(),
                "default": param.default.to_string(),
                "set": self.settings.contains_key(&param.name),
                "min": param.min,
                "max": param.max,
                "step": param.step,
                "choices": param.choices.iter().map(Value::to_string).collect::<Vec<_>>(),
                "help": param.help,
                "live": param.live,
                "refusal": self.refused.as_ref().filter(|(name, _)| *name == param.name).map(|(_, why)| why),
            })
        };
        self.declared.iter().map(describe).collect()
    }
}
