//! The host's params, as the page and the copied command show them.

use std::collections::BTreeMap;

use clhost::{Param, Setting, Value};
use serde_json::json;

/// The params that the script declares, with the settings that are wanted for them.
#[derive(Clone, Copy)]
pub struct Params<'a> {
    pub declared: &'a [Param],
    pub wanted: &'a BTreeMap<String, Setting>,
}

fn as_typed(setting: &Setting) -> String {
    match setting {
        Setting::Typed(text) | Setting::TypedIn { text, .. } => text.clone(),
        Setting::Value(value) => value.to_string(),
        _ => String::new(),
    }
}

impl Params<'_> {
    /// The wanted value. One that the param refuses is shown as it was typed, so that it can be mended.
    fn text(&self, param: &Param) -> String {
        let text = |setting| param.accept(setting).map_or_else(|_| as_typed(setting), |value| value.to_string());
        self.wanted.get(&param.name).map_or_else(|| param.default.to_string(), text)
    }

    /// The settings that differ from the script's defaults, or all of them until those are known.
    pub fn departures(&self) -> BTreeMap<String, String> {
        let departs = |name: &String| {
            self.declared.iter().any(|param| param.name == *name && self.text(param) != param.default.to_string())
        };
        let departing = self.wanted.iter().filter(|(name, _)| self.declared.is_empty() || departs(name));
        let typed = |name: &String, setting: &Setting| match self.declared.iter().find(|param| param.name == *name) {
            // A preset's path starts from another folder than a typed one.
            Some(param) if matches!(setting, Setting::TypedIn { .. }) => self.text(param),
            _ => as_typed(setting),
        };
        departing.map(|(name, setting)| (name.clone(), typed(name, setting))).collect()
    }

    /// The same for the declared params, spelt so that equal values are equal texts.
    pub fn departures_by_value(&self) -> BTreeMap<&str, String> {
        let values = self.declared.iter().map(|param| (param, self.text(param)));
        values
            .filter(|(param, text)| *text != param.default.to_string())
            .map(|(param, text)| (param.name.as_str(), text))
            .collect()
    }

    /// For the page, with why the last thing typed for a param was `refused`. Values are text, which holds any
    /// integer exactly.
    pub fn describe(&self, refused: Option<&(String, String)>) -> Vec<serde_json::Value> {
        let describe = |param: &Param| {
            json!({
                "name": param.name,
                "kind": param.kind.name(),
                "value": self.text(param),
                "default": param.default.to_string(),
                "set": self.wanted.contains_key(&param.name),
                "min": param.min,
                "max": param.max,
                "step": param.step,
                "choices": param.choices.iter().map(Value::to_string).collect::<Vec<_>>(),
                "help": param.help,
                "live": param.live,
                "refusal": refused.filter(|(name, _)| *name == param.name).map(|(_, why)| why),
            })
        };
        self.declared.iter().map(describe).collect()
    }
}
