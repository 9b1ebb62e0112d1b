//! The host's params, as the page and the copied command show them.

use std::collections::BTreeMap;

use clhost::{Param, Setting, Value};
use serde_json::json;

/// The params that the script declares, with the settings that are wanted for them.
pub struct Params<'a> {
    pub declared: &'a [Param],
    pub wanted: &'a BTreeMap<String, Setting>,
}

fn as_typed(setting: &Setting) -> String {
    match setting {
        Setting::Typed(text) => text.clone(),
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
        departing.map(|(name, setting)| (name.clone(), as_typed(setting))).collect()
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
