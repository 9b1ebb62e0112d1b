//! Presets: params and inputs under a name, in a TOML file beside the script.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use toml::{Table, Value as Toml};

use crate::{
    Error, ErrorKind, Input, Output, ParamKind, Result, Setting, Value,
    data::lossy_text,
    formats::{self, folder_of},
    snapshot::{absolute, relative},
};

const FORMAT: i64 = 1;
const FOLDER: &str = "presets";
const LARGEST: u64 = 1 << 20;

/// Settings for a script, as `presets/NAME.toml` holds them.
///
/// ```
/// # let folder = tempfile::tempdir()?;
/// # let script = folder.path().join("terrain.lua");
/// use clhost::Preset;
/// let mut alpine = Preset::default();
/// alpine.params.insert("seed".into(), 7.into());
/// alpine.save(&Preset::path(&script, "alpine"), &[])?;
/// assert_eq!(Preset::names(&script), ["alpine"]);
/// let update = Preset::find(&script, "alpine")?.update();
/// # Ok::<(), anyhow::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Preset {
    /// By name.
    pub params: BTreeMap<String, Setting>,
    /// The file of each input.
    pub inputs: BTreeMap<String, PathBuf>,
    /// For some of those inputs, the options of [`Input::file_with`].
    pub input_options: BTreeMap<String, BTreeMap<String, String>>,
}

impl Preset {
    /// Where a script's preset of this name is kept.
    pub fn path(script: &Path, name: &str) -> PathBuf {
        folder_of(script).join(FOLDER).join(format!("{}.toml", Output::file_stem(name)))
    }

    /// The sorted names of the presets beside a script. Scripts in one folder share them.
    pub fn names(script: &Path) -> Vec<String> {
        let files = std::fs::read_dir(folder_of(script).join(FOLDER)).into_iter().flatten().flatten();
        let name = |path: PathBuf| Some(path.file_name()?.to_str()?.strip_suffix(".toml")?.to_owned());
        let mut names: Vec<_> =
            files.filter_map(|file| name(file.path())).filter(|name| !name.starts_with('.')).collect();
        names.sort_by_key(|name| name.to_lowercase());
        names
    }

    /// Reads a script's preset by its name, or any by its path.
    pub fn find(script: &Path, name: &str) -> Result<Self> {
        let beside = |file: &str| folder_of(script).join(FOLDER).join(file);
        let places = [beside(&format!("{name}.toml")), name.into(), beside(name)];
        match places.iter().find(|path| path.is_file()) {
            Some(path) => Self::open(path),
            None if name.contains(['/', '\\']) => Err(Error::new(format!("there is no preset {name}"))),
            None => Err(Error::unknown(&script.display().to_string(), "preset", name, Self::names(script))
                .with_note(format!("it would be {}", places[0].display()))),
        }
        .map_err(|error| error.with_kind(ErrorKind::Usage))
    }

    /// Reads a file. The paths in it start from its own folder.
    pub fn open(path: &Path) -> Result<Self> {
        let read = || {
            if path.metadata().is_ok_and(|file| file.len() > LARGEST) {
                return Err(Error::new(format!("a preset may take up to {} MiB", LARGEST >> 20)));
            }
            let bytes = std::fs::read(path).map_err(|cause| Error::new("it cannot be read").with_cause(cause))?;
            Self::parse(&lossy_text(&bytes), &absolute(folder_of(path)))
        };
        read().map_err(|error| error.within(path.display()))
    }

    fn parse(text: &str, folder: &Path) -> Result<Self> {
        let mut file: Table = toml::from_str(text).map_err(|error| {
            let start = error.span().map_or(0, |span| span.start);
            let (number, line) = (text[..start].matches('\n').count(), text[..start].rsplit('\n').next());
            let error = Error::new(format!("line {}: {}", number + 1, error.message()));
            match line.filter(|line| line.contains('\\')) {
                Some(_) => error.with_note(r"write a path with /, or between single quotes: 'C:\maps\a.png'"),
                None if error.message().contains("quoted") => {
                    error.with_note("text and colours go between quotes, as in tint = \"#ff8800\"")
                }
                None => error,
            }
        })?;
        match file.remove("format") {
            None | Some(Toml::Integer(FORMAT)) => {}
            Some(Toml::Integer(newer @ 2..)) => {
                return Err(Error::new(format!(
                    "it is in format {newer}, from a newer clhost; this one reads {FORMAT}"
                )));
            }
            Some(other) => return Err(Error::new(format!("{other} is not a format; a param goes under [params]"))),
        }
        let (mut preset, expected) =
            (Self::default(), |name: &str, wanted| Error::new(format!("{name} must be {wanted}")));
        for (section, entries) in file {
            let Toml::Table(entries) = entries else {
                return Err(Error::new(format!("'{section}' has to come after a line that says [params] or [inputs]")));
            };
            for (name, value) in entries {
                match (section.as_str(), value) {
                    ("params", value) => {
                        let text =
                            typed(&value).ok_or_else(|| expected(&name, "a number, a boolean, text or a list"))?;
                        preset.params.insert(name, Setting::TypedIn { text, folder: folder.into() });
                    }
                    ("inputs", value) => {
                        let wrong = || expected(&name, r#"a path, or a table such as { file = "a.raw", bits = 16 }"#);
                        let mut options =
                            if let Toml::Table(all) = value { all } else { Table::from_iter([("file".into(), value)]) };
                        let Some(Toml::String(file)) = options.remove("file") else { return Err(wrong()) };
                        let options = options.iter().map(|(option, value)| Some((option.clone(), typed(value)?)));
                        let options: BTreeMap<_, _> = options.collect::<Option<_>>().ok_or_else(wrong)?;
                        preset.input_options.extend((!options.is_empty()).then(|| (name.clone(), options)));
                        preset.inputs.insert(name, absolute(&folder.join(file)));
                    }
                    _ => return Err(Error::unknown("a preset", "table", &section, ["params", "inputs"])),
                }
            }
        }
        Ok(preset)
    }

    /// Writes it, whole or not at all. `declared` are the script's params, which say what each setting comes to, and
    /// which are paths that have to move with the project.
    pub fn save(&self, path: &Path, declared: &[crate::Param]) -> Result<()> {
        let from_here = |file: &Path| Toml::String(relative(file, folder_of(path)).display().to_string());
        let mut params = Table::new();
        for (name, setting) in &self.params {
            let param = declared.iter().find(|param| param.name == *name);
            let value = match (param, setting) {
                (Some(param), _) => param.accept(setting)?,
                (None, Setting::Value(value)) => value.clone(),
                (None, Setting::Typed(text) | Setting::TypedIn { text, .. }) => text.as_str().into(),
            };
            // A choice moves with the script, as the script spells it.
            let is_free_path = param.is_some_and(|param| param.kind == ParamKind::Path && param.choices.is_empty());
            let file = value.as_str().filter(|text| is_free_path && !text.is_empty());
            params.insert(name.clone(), file.map_or_else(|| stored(&value), |file| from_here(file.as_ref())));
        }
        let input = |(name, file): (&String, &PathBuf)| {
            let Some(options) = self.input_options.get(name) else { return (name.clone(), from_here(file)) };
            let options = options.iter().map(|(option, text)| (option.clone(), Toml::String(text.clone())));
            (name.clone(), Toml::Table(options.chain([("file".into(), from_here(file))]).collect()))
        };
        let sections = [("params", params), ("inputs", self.inputs.iter().map(input).collect())];
        let mut text = format!("format = {FORMAT}\n");
        for (section, entries) in sections.into_iter().filter(|(_, entries)| !entries.is_empty()) {
            text += &format!("\n{}", Table::from_iter([(section.into(), Toml::Table(entries))]));
        }
        formats::save_bytes(path, text.as_bytes())
            .map_err(|error| error.within(format_args!("cannot write {}", path.display())))
    }

    /// What gives a host its params and inputs.
    pub fn update(&self) -> crate::Update {
        let with_params =
            self.params.iter().fold(crate::Update::new(), |update, (name, it)| update.param(name, it.clone()));
        self.inputs.iter().fold(with_params, |update, (name, path)| {
            update.input(name, Input::file_with(path, self.input_options.get(name).cloned().unwrap_or_default()))
        })
    }
}

/// As a person would type it after `--set NAME=`.
fn typed(value: &Toml) -> Option<String> {
    match value {
        Toml::String(text) => Some(text.clone()),
        Toml::Integer(_) | Toml::Float(_) | Toml::Boolean(_) => Some(value.to_string()),
        Toml::Array(items) => Some(items.iter().map(typed).collect::<Option<Vec<_>>>()?.join(",")),
        Toml::Datetime(_) | Toml::Table(_) => None,
    }
}

fn stored(value: &Value) -> Toml {
    match value {
        Value::Bool(flag) => Toml::Boolean(*flag),
        Value::Int(whole) => Toml::Integer(*whole),
        Value::Float(number) => Toml::Float(*number),
        Value::List(items) => Toml::Array(items.iter().map(stored).collect()),
        other => Toml::String(other.to_string()),
    }
}
