//! A recorded case: `NAME.case`, a TOML file, and its arrays as `.npy` files in `NAME.data`.
//!
//! A data file's name holds its checksum. So an update adds the new files, replaces the case in one step, and only
//! then removes the old: wherever it is cut short, the case on disk is whole.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    path::{Path, PathBuf},
    sync::Arc,
};

use serde::{Deserialize, Serialize};

use super::{
    Difference, Recipe,
    recipe::{absolute, relative},
    recorded::{self, Mismatch, Recorded, checksum, read, write},
};
use crate::{
    Error, Host, Output, OutputData, Result,
    data::lossy_text,
    formats::{self, UNFINISHED, folder_of},
};

/// The newest. A case is written in format 1 unless it has a record, a sequence or an input with options.
const FORMAT: u32 = 2;
const HEADING: &str = "# Recorded by `clhost test --update`, and replayed by `clhost test`.\n";
/// The last line: a checksum of the rest, with line ends as `\n`.
const SEAL: &str = "# checksum ";

#[derive(Serialize, Deserialize)]
struct Contents {
    format: u32,
    #[serde(flatten)]
    recipe: Recipe,
    #[serde(default)]
    outputs: BTreeMap<String, Recorded>,
}

/// The outputs that a script once gave, and how it was run.
pub struct Case {
    path: PathBuf,
    contents: Contents,
    /// Why its outputs cannot be trusted, though its recipe can be used to record them again.
    damage: Option<&'static str>,
}

/// An output that is not as it was recorded.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Failure {
    /// The output's name.
    pub output: String,
    /// How it differs, or that it is missing or new.
    pub difference: Difference,
    /// The actual data and a picture of the difference, if they were asked for.
    pub files: Vec<PathBuf>,
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "output '{}': {}", self.output, self.difference)?;
        self.files.iter().try_for_each(|file| write!(f, "\n  see {}", file.display()))
    }
}

impl Case {
    /// Reads a case's file. Its data is read when it is checked.
    pub fn open(path: &Path) -> Result<Self> {
        Self::parse(path, &read(path)?)
    }

    pub(crate) fn parse(path: &Path, bytes: &[u8]) -> Result<Self> {
        let refuse = |why: String| Error::new(format!("{}: {why}", path.display()));
        let text = lossy_text(bytes).replace("\r\n", "\n");
        // Before any parsing: a newer format need not be TOML, but it keeps this line.
        let format = text.lines().find_map(|line| line.strip_prefix("format = ")?.trim().parse::<u64>().ok());
        if let Some(format) = format.filter(|&format| format > FORMAT.into()) {
            return Err(refuse(format!(
                "it is in format {format}, from a newer clhost; this one reads up to {FORMAT}"
            )));
        }
        let damage = match text.trim_end().rsplit_once(SEAL) {
            Some((body, seal)) if seal == checksum(body.as_bytes()) => None,
            Some((_, seal)) if seal.len() >= 8 => Some("it has been edited since it was recorded"),
            _ => Some("it is cut short"),
        };
        let mut contents: Contents = toml::from_str(&text).map_err(|error| {
            let line = error
                .span()
                .map_or(0, |span| text.as_bytes()[..span.start].iter().filter(|&&byte| byte == b'\n').count());
            refuse(format!("{} (line {}: {})", damage.unwrap_or("it is damaged"), line + 1, error.message()))
        })?;
        let mut files = contents.outputs.values().flat_map(Recorded::files);
        if let Some(data) = files.find(|data| Path::new(data).file_name() != Some(data.as_ref())) {
            return Err(refuse(format!("it is damaged ('{data}' is not the name of a file among its data)")));
        }
        contents.recipe = contents.recipe.with_paths(|stored| absolute(&folder_of(path).join(stored)));
        Ok(Self { path: path.into(), contents, damage })
    }

    /// How to make its outputs.
    pub fn recipe(&self) -> &Recipe {
        &self.contents.recipe
    }

    /// Records the outputs of a host that has run `recipe`, in place of any case at `path`.
    pub fn record(path: &Path, recipe: &Recipe, host: &Host) -> Result<()> {
        Self::record_with_frames(path, recipe, host, &[])
    }

    /// The same, with the frames that [`HostBuilder::on_sequence`](crate::HostBuilder::on_sequence) has given.
    pub fn record_with_frames(path: &Path, recipe: &Recipe, host: &Host, frames: &[Arc<Output>]) -> Result<()> {
        let (data, mut outputs) = (path.with_extension("data"), BTreeMap::new());
        for output in host.outputs() {
            let frames = frames_of(&output, frames).into_iter().map(|frame| Recorded::new(frame, &data));
            let recorded = match frames.collect::<Result<Vec<_>>>()? {
                frames if frames.is_empty() => Recorded::new(&output, &data)?,
                frames => Recorded::Sequence { frames },
            };
            outputs.insert(output.name.clone(), recorded);
        }
        if outputs.is_empty() {
            return Err(
                Error::new("the script has no outputs to record").with_note("cl.output(name, value) publishes one")
            );
        }
        let recipe = recipe.clone().sorted(host).with_paths(|given| relative(given, folder_of(path)));
        let fits_format_1 = recipe.input_options.is_empty() && outputs.values().all(Recorded::fits_format_1);
        let contents = Contents { format: if fits_format_1 { 1 } else { FORMAT }, recipe, outputs };
        let body = format!("{HEADING}{}\n", toml::to_string(&contents).map_err(Error::from_cause)?);
        write(path, format!("{body}{SEAL}{}\n", checksum(body.as_bytes())).as_bytes())?;

        let used: BTreeSet<_> = contents.outputs.values().flat_map(Recorded::files).collect();
        for entry in std::fs::read_dir(&data).into_iter().flatten().flatten() {
            let name = entry.file_name().display().to_string();
            if !used.contains(name.as_str()) && (name.ends_with(".npy") || name.starts_with(UNFINISHED)) {
                let _ = std::fs::remove_file(entry.path());
            }
        }
        Ok(())
    }

    /// Compares outputs with the recorded ones, each within the tolerance that the script now gives it.
    /// What differs is written into `evidence`. An error means that the recording itself is damaged.
    ///
    /// The frames of sequences may be among `outputs`. Of a sequence that has none there, only the last is compared.
    pub fn check(&self, outputs: &[Arc<Output>], evidence: Option<&Path>) -> Result<Vec<Failure>> {
        if let Some(damage) = self.damage {
            let error = Error::new(format!("{}: {damage}", self.path.display()));
            return Err(error.with_note("restore it, or record it again with `clhost test --update`"));
        }
        let gone = self.contents.outputs.keys().filter(|name| outputs.iter().all(|output| output.name != **name));
        let missing = |name: &String| Failure {
            output: name.clone(),
            difference: Difference::whole("it was recorded, but the script no longer publishes it"),
            files: vec![],
        };
        let mut failures: Vec<_> = gone.map(missing).collect();
        for output in outputs.iter().filter(|output| output.sequence_index.is_none()) {
            let mismatch = match self.contents.outputs.get(&output.name) {
                Some(recorded) => {
                    recorded.check_frames(output, &frames_of(output, outputs), &self.path, evidence.is_some())?
                }
                None => {
                    let difference = Difference::whole("the script publishes it, but it is not recorded");
                    Some(Mismatch { difference, actual: Output::clone(output), picture: None })
                }
            };
            let Some(mismatch) = mismatch else { continue };
            let files = evidence.map(|folder| {
                write_evidence(&mismatch, folder)
                    .map_err(|error| error.within(format_args!("cannot write into {}", folder.display())))
            });
            let files = files.transpose()?.unwrap_or_default();
            failures.push(Failure { output: output.name.clone(), difference: mismatch.difference, files });
        }
        Ok(failures)
    }
}

fn frames_of<'a>(output: &Output, all: &'a [Arc<Output>]) -> Vec<&'a Output> {
    all.iter().filter(|frame| frame.sequence_index.is_some() && frame.name == output.name).map(Arc::as_ref).collect()
}

fn write_evidence(Mismatch { actual, picture, .. }: &Mismatch, folder: &Path) -> Result<Vec<PathBuf>> {
    let (mut files, path) =
        (Vec::new(), |suffix: &str| folder.join(recorded::file_stem(actual).with_added_extension(suffix)));
    match &actual.data {
        OutputData::Array(array) => formats::save_array(files.push_mut(path("actual.npy")), array)?,
        OutputData::Value(value) => formats::save_value(files.push_mut(path("actual.json")), value)?,
        _ => {}
    }
    if let Some(picture) = picture {
        formats::save_array(files.push_mut(path("png")), picture)?;
    }
    Ok(files)
}
