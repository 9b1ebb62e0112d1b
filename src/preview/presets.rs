//! The page's menu of presets.

use std::{
    collections::BTreeMap,
    path::PathBuf,
    time::{Duration, Instant},
};

use clhost::{Error, Host, Preset, Schema, Setting, snapshot::Recipe};
use serde_json::{Value as Json, json};

use super::params::Params;

/// How soon a preset that another program has written comes into the menu.
const RELIST_AFTER: Duration = Duration::from_secs(1);

/// A name, with its preset or the reason why that cannot be read.
type Listed = (String, clhost::Result<Preset>);

pub struct Presets {
    /// The inputs of the command line, which stand wherever a preset has none.
    base: Recipe,
    /// With the time at which they were read.
    listed: Option<(Vec<Listed>, Instant)>,
    /// Why the last thing that was asked for has not been done.
    refusal: Option<String>,
}

impl Presets {
    pub fn new(mut base: Recipe, own_inputs: &[&str]) -> Self {
        base.inputs.retain(|name, _| own_inputs.contains(&name.as_str()));
        base.input_options.retain(|name, _| own_inputs.contains(&name.as_str()));
        Self { base, listed: None, refusal: None }
    }

    /// For the page: the names, which of them is in use, and the last refusal.
    pub fn describe(&mut self, schema: &Schema, params: &Params<'_>, inputs: &BTreeMap<String, PathBuf>) -> Json {
        let script = &self.base.script;
        self.listed.take_if(|(_, at)| at.elapsed() > RELIST_AFTER);
        let read = |name: String| (name.clone(), Preset::find(script, &name));
        let (listed, _) =
            self.listed.get_or_insert_with(|| (Preset::names(script).into_iter().map(read).collect(), Instant::now()));
        // Scripts in one folder share its presets, and one that has nothing of this script's is another's.
        let is_ours =
            |preset: &Preset| unknown_names(preset, schema).len() < (preset.params.len() + preset.inputs.len()).max(1);
        let ours: Vec<_> = listed.iter().filter(|(_, preset)| preset.as_ref().map_or(true, is_ours)).collect();
        let departures = params.departures_by_value();
        let is_in_use = |preset: &Preset| {
            let has_inputs = preset.inputs.iter().all(|(name, file)| {
                inputs.get(name).is_some_and(|own| same_file::is_same_file(own, file).unwrap_or(false))
            });
            has_inputs && Params { wanted: &preset.params, ..*params }.departures_by_value() == departures
        };
        let current = ours.iter().find(|(_, preset)| preset.as_ref().is_ok_and(is_in_use)).map(|(name, _)| name);
        json!({
            "names": ours.iter().map(|(name, _)| name).collect::<Vec<_>>(),
            "current": current,
            "is_default": departures.is_empty() && *inputs == self.base.inputs,
            "refusal": self.refusal,
        })
    }

    /// Gives the host a preset's settings in place of all that it has, or with no name the script's own.
    /// `recipe` has the inputs that are in use.
    pub fn choose(&mut self, name: Option<&str>, host: &Host, recipe: &mut Recipe) {
        let chosen = name.map_or_else(|| Ok(Preset::default()), |name| Preset::find(&self.base.script, name)).and_then(
            |preset| {
                if let Some(name) = unknown_names(&preset, &host.schema().unwrap_or_default()).first() {
                    return Err(Error::new(format!("the script has no param or input '{name}'")));
                }
                let next = self.base.clone().with_preset(preset.clone());
                let mut update = preset.update();
                for name in host.state().params.keys().filter(|name| !preset.params.contains_key(*name)) {
                    update = update.unset_param(name);
                }
                for name in recipe.inputs.keys().filter(|name| !preset.inputs.contains_key(*name)) {
                    update = match next.inputs.get(name) {
                        Some(file) if recipe.inputs[name] == *file => update,
                        Some(file) => update.input(name, next.input(name, file)),
                        None => update.unset_input(name),
                    };
                }
                host.update(update).map(|()| *recipe = next)
            },
        );
        self.refusal = chosen.err().map(|error| format!("{error:#}"));
    }

    /// Writes the settings that are in use. Gives the file.
    pub fn save(&mut self, name: &str, host: &Host, recipe: &Recipe) -> Option<PathBuf> {
        let (name, declared, mut preset) = (name.trim(), host.schema().unwrap_or_default().params, Preset::default());
        let departures = Params { declared: &declared, wanted: &host.state().params }.departures();
        preset.params = departures.into_iter().map(|(name, text)| (name, Setting::Typed(text))).collect();
        (preset.inputs, preset.input_options) = (recipe.inputs.clone(), recipe.input_options.clone());
        let path = Preset::path(&recipe.script, name);
        let saved = match path.file_stem().is_some_and(|stem| stem == name) && !name.is_empty() {
            true => preset.save(&path, &declared),
            false => Err(Error::new(format!("\"{name}\" cannot be the name of a file"))),
        };
        (self.listed, self.refusal) = (None, saved.as_ref().err().map(|error| format!("{error:#}")));
        saved.ok().map(|()| path)
    }
}

fn unknown_names<'a>(preset: &'a Preset, schema: &Schema) -> Vec<&'a String> {
    let params = preset.params.keys().filter(|name| schema.params.iter().all(|param| param.name != **name));
    params.chain(preset.inputs.keys().filter(|name| schema.inputs.iter().all(|input| input.name != **name))).collect()
}
