//! How a case's outputs are made.

use std::{
    collections::BTreeMap,
    path::{Component, Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use crate::{
    Command, Host, HostBuilder, Input, ParamKind, Preset, Result, Setting,
    watch::{as_on_disk, normalize},
};

/// A script, and all that is given to it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Recipe {
    /// The Lua file.
    pub script: PathBuf,
    /// How many frames to run, in place of the script's own number.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub frames: Option<u64>,
    /// The actions to run after them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub actions: Vec<String>,
    /// The script's own arguments.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub args: Vec<String>,
    /// Params, as a person types them.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub params: BTreeMap<String, String>,
    /// Params that are paths, which have to move with the project.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub paths: BTreeMap<String, PathBuf>,
    /// Input files.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub inputs: BTreeMap<String, PathBuf>,
    /// For some of those, the options of [`Input::file_with`].
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub input_options: BTreeMap<String, BTreeMap<String, String>>,
    /// The params that a preset has given. Any of the others takes the place of one of these.
    #[serde(skip)]
    preset: BTreeMap<String, Setting>,
}

impl Recipe {
    /// A script with its defaults.
    pub fn new(script: impl Into<PathBuf>) -> Self {
        Self { script: script.into(), ..Self::default() }
    }

    /// Adds a preset's params and inputs, in place of those that it has from an earlier one.
    #[must_use]
    pub fn with_preset(mut self, Preset { params, inputs, input_options }: Preset) -> Self {
        self.input_options.retain(|name, _| !inputs.contains_key(name));
        self.input_options.extend(input_options);
        self.inputs.extend(inputs);
        self.preset.extend(params);
        self
    }

    /// The input that a file stands for under this name.
    pub fn input(&self, name: &str, file: &Path) -> Input {
        Input::file_with(file, self.input_options.get(name).cloned().unwrap_or_default())
    }

    /// A host that is ready to [`run`](Host::run). `adjust` sets what a recipe leaves open, such as the device.
    pub fn host(&self, adjust: impl FnOnce(HostBuilder) -> HostBuilder) -> Result<Host> {
        let builder = self.frames.into_iter().fold(Host::builder(&self.script).args(&self.args), HostBuilder::frames);
        let host = adjust(builder).build()?;
        self.preset.iter().for_each(|(name, setting)| host.send(Command::SetParam(name.clone(), setting.clone())));
        let paths = self.paths.iter().map(|(name, path)| (name, path.display().to_string()));
        for (name, text) in self.params.iter().map(|(name, text)| (name, text.clone())).chain(paths) {
            host.send(Command::SetParam(name.clone(), Setting::Typed(text)));
        }
        self.inputs.iter().for_each(|(name, path)| host.set_input(name, self.input(name, path)));
        self.actions.iter().for_each(|name| host.send(Command::Action(name.clone())));
        Ok(host)
    }

    /// With the params that a host which has run it knows to be paths among `paths`, and with a preset's values
    /// in place of the preset.
    pub(super) fn sorted(mut self, host: &Host) -> Self {
        let params = host.schema().unwrap_or_default().params;
        for (name, setting) in
            std::mem::take(&mut self.preset).into_iter().filter(|(name, _)| !self.paths.contains_key(name))
        {
            let value = params.iter().find(|param| param.name == name).and_then(|param| param.accept(&setting).ok());
            if let Some(value) = value {
                self.params.entry(name).or_insert(value.to_string());
            }
        }
        let (free, chosen): (Vec<_>, Vec<_>) =
            params.iter().filter(|param| param.kind == ParamKind::Path).partition(|param| param.choices.is_empty());
        // A choice moves with the script, as the script spells it.
        for param in chosen {
            if let Some(text) = self.params.get_mut(&param.name) {
                *text = param.value.to_string();
            }
        }
        let is_path =
            |name: &String, text: &mut String| !text.is_empty() && free.iter().any(|param| param.name == *name);
        self.paths.extend(self.params.extract_if(.., is_path).map(|(name, text)| (name, text.into())));
        self
    }

    pub(super) fn with_paths(mut self, change: impl Fn(&Path) -> PathBuf) -> Self {
        for path in self.paths.values_mut().chain(self.inputs.values_mut()).chain([&mut self.script]) {
            *path = change(path);
        }
        self
    }
}

pub fn absolute(path: &Path) -> PathBuf {
    normalize(&std::path::absolute(path).unwrap_or_else(|_| path.into()))
}

/// The way from a folder to a path, with `/` on every system, and in the letter case that Linux will need.
pub fn relative(path: &Path, folder: &Path) -> PathBuf {
    let (path, folder) = (as_on_disk(&absolute(path)), as_on_disk(&absolute(folder)));
    let is_same = |(a, b): &(Component<'_>, Component<'_>)| {
        a == b || matches!(a, Component::Prefix(_)) && a.as_os_str().eq_ignore_ascii_case(b)
    };
    let shared = path.components().zip(folder.components()).take_while(is_same).count();
    // On another drive there is no way.
    if shared == 0 {
        return path;
    }
    let up = folder.components().skip(shared).map(|_| "..".into());
    up.chain(path.components().skip(shared).map(|part| part.as_os_str().to_string_lossy()))
        .collect::<Vec<_>>()
        .join("/")
        .into()
}
