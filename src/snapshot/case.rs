//! A recorded case: `NAME.case`, a TOML file, and its arrays as `.npy` files in `NAME.data`.
//!
//! A data file's name holds its checksum. So an update adds the new files, replaces the case in one step, and only
//! then removes the old: wherever it is cut short, the case on disk is whole.

use std::{
    collections::BTreeMap,
    fmt,
    io::Write,
    path::{Path, PathBuf},
    sync::Arc,
};

use serde::{Deserialize, Serialize};

use super::{
    Difference, Recipe,
    compare::{compare_bytes, compare_plain},
    picture::comparison,
    plain::PlainData,
    recipe::{absolute, relative},
};
use crate::{
    Array, Error, Host, Output, OutputData, Result, Type,
    data::{Layout, lossy_text},
    formats::{self, SaveOptions, UNFINISHED, folder_of, write_atomically},
};

const FORMAT: u32 = 1;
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

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Recorded {
    Array {
        r#type: String,
        shape: Vec<usize>,
        data: String,
        /// For the reader of a diff; the data decides.
        #[serde(flatten)]
        statistics: BTreeMap<String, toml::Value>,
    },
    Value(PlainData),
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

fn checksum(bytes: &[u8]) -> String {
    format!("{:08x}", crc32fast::hash(bytes))
}

fn read(path: &Path) -> Result<Vec<u8>> {
    std::fs::read(path).map_err(|cause| Error::new(format!("{}: it cannot be read", path.display())).with_cause(cause))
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
        for recorded in contents.outputs.values() {
            if let Recorded::Array { data, .. } = recorded
                && Path::new(data).file_name() != Some(data.as_ref())
            {
                return Err(refuse(format!("it is damaged ('{data}' is not the name of a file among its data)")));
            }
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
        let (data, mut outputs) = (path.with_extension("data"), BTreeMap::new());
        let write = |path: &Path, bytes: &[u8]| {
            let written =
                write_atomically(path, |out| out.write_all(bytes).and_then(|()| out.sync()).map_err(Error::from_cause));
            written.map_err(|error| error.within(format_args!("cannot write {}", path.display())))
        };
        for output in host.outputs() {
            let recorded = match &output.data {
                OutputData::Device(_) | OutputData::Held { .. } => return Err(output.left_on_device()),
                OutputData::Value(value) => Recorded::Value(PlainData::new(value)),
                OutputData::Array(array) => {
                    let mut bytes = Vec::new();
                    formats::write_npy(&mut bytes, &*without_padding(array)?)?;
                    let name = format!("{}.{}.npy", Output::file_stem(&output.name), checksum(&bytes));
                    write(&data.join(&name), &bytes)?;
                    let (r#type, shape) = (layout(array.ty()), array.shape().extents().into());
                    Recorded::Array { r#type, shape, data: name, statistics: statistics(array) }
                }
            };
            outputs.insert(output.name.clone(), recorded);
        }
        if outputs.is_empty() {
            return Err(
                Error::new("the script has no outputs to record").with_note("cl.output(name, value) publishes one")
            );
        }
        let recipe = recipe.clone().sorted(host).with_paths(|given| relative(given, folder_of(path)));
        let contents = Contents { format: FORMAT, recipe, outputs };
        let body = format!("{HEADING}{}\n", toml::to_string(&contents).map_err(Error::from_cause)?);
        write(path, format!("{body}{SEAL}{}\n", checksum(body.as_bytes())).as_bytes())?;

        for entry in std::fs::read_dir(&data).into_iter().flatten().flatten() {
            let name = entry.file_name().display().to_string();
            let is_used =
                contents.outputs.values().any(|output| matches!(output, Recorded::Array { data, .. } if *data == name));
            if !is_used && (name.ends_with(".npy") || name.starts_with(UNFINISHED)) {
                let _ = std::fs::remove_file(entry.path());
            }
        }
        Ok(())
    }

    /// Compares outputs with the recorded ones, each within the tolerance that the script now gives it.
    /// What differs is written into `evidence`. An error means that the recording itself is damaged.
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
        for output in outputs {
            let Some((difference, picture)) = self.check_one(output, evidence.is_some())? else { continue };
            let mut files = Vec::new();
            if let Some(folder) = evidence {
                let path = |suffix: &str| folder.join(format!("{}.{suffix}", Output::file_stem(&output.name)));
                match &output.data {
                    OutputData::Device(_) | OutputData::Held { .. } => Ok(()),
                    OutputData::Array(array) => {
                        formats::save(files.push_mut(path("actual.npy")), array, SaveOptions::default())
                    }
                    OutputData::Value(value) => formats::save_value(files.push_mut(path("actual.json")), value),
                }
                .and_then(|()| {
                    picture.map_or(Ok(()), |picture| {
                        formats::save(files.push_mut(path("png")), &picture, SaveOptions::default())
                    })
                })
                .map_err(|error| error.within(format_args!("cannot write into {}", folder.display())))?;
            }
            failures.push(Failure { output: output.name.clone(), difference, files });
        }
        Ok(failures)
    }

    fn check_one(&self, output: &Output, draws: bool) -> Result<Option<(Difference, Option<Array>)>> {
        let tolerance = output.options.tolerance;
        let form = |shape: &[usize], ty: &str| {
            format!("{} of {ty}", shape.iter().map(usize::to_string).collect::<Vec<_>>().join(" x "))
        };
        let actual =
            output.array().map_or("plain data".into(), |array| form(array.shape().extents(), &layout(array.ty())));
        let difference = match (self.contents.outputs.get(&output.name), &output.data) {
            (Some(Recorded::Value(recorded)), OutputData::Value(value)) => {
                let expected = recorded
                    .expected(value)
                    .map_err(|cause| Error::new(format!("{}: it is damaged", self.path.display())).with_cause(cause))?;
                compare_plain(&expected, value, tolerance).err()
            }
            (Some(Recorded::Array { r#type, shape, data, .. }), OutputData::Array(array))
                if form(shape, r#type) == actual =>
            {
                let path = self.path.with_extension("data").join(data);
                let file = read(&path)?;
                let expected = formats::npy_data(&file, array)
                    .filter(|_| data.ends_with(&format!(".{}.npy", checksum(&file))))
                    .ok_or_else(|| {
                        let why = if formats::npy_data(&file, array).is_none() {
                            "it is cut short, or is not that array"
                        } else {
                            "it has been changed since it was recorded"
                        };
                        Error::new(format!("{}: {why}", path.display()))
                    })?;
                let Err(difference) = compare_bytes(&expected, array, tolerance) else { return Ok(None) };
                return Ok(Some((
                    difference,
                    if draws { comparison(&expected, array, output.options.range)? } else { None },
                )));
            }
            (Some(Recorded::Array { r#type, shape, .. }), _) => Some(Difference::of_form(form(shape, r#type), actual)),
            (Some(Recorded::Value(_)), _) => Some(Difference::of_form("plain data", actual)),
            (None, _) => Some(Difference::whole("the script publishes it, but it is not recorded")),
        };
        Ok(difference.map(|difference| (difference, None)))
    }
}

/// A type as a case spells it. A struct's own name is left out, as it is when types are compared.
fn layout(ty: &Type) -> String {
    match &ty.0 {
        Layout::Vector(scalar, 1) => scalar.name().into(),
        Layout::Vector(scalar, lanes) => format!("{}{lanes}", scalar.name()),
        Layout::Array(element, count) => format!("{}[{count}]", layout(element)),
        Layout::Record(record) => {
            let fields =
                record.fields.iter().map(|field| format!("{} {} @{}; ", layout(&field.ty), field.name, field.offset));
            format!("struct {{ {}}} @{}", fields.collect::<String>(), record.size)
        }
    }
}

/// Kernels leave anything in a struct's padding, which would make each recording a new file.
fn without_padding(array: &Array) -> Result<std::borrow::Cow<'_, Array>> {
    let ty = array.ty();
    if ty.scalar().is_some() {
        return Ok(std::borrow::Cow::Borrowed(array));
    }
    let mut mask = vec![0; ty.size()];
    ty.leaves().into_iter().for_each(|(at, scalar)| mask[at..][..scalar.size()].fill(0xFF));
    let bytes = array.bytes().iter().zip(mask.iter().cycle()).map(|(byte, mask)| byte & mask).collect();
    Array::from_bytes(ty.clone(), array.shape(), bytes).map(std::borrow::Cow::Owned)
}

/// Of all the finite numbers, to six digits; and a count of the others.
fn statistics(array: &Array) -> BTreeMap<String, toml::Value> {
    let (leaves, mut others) = (array.ty().leaves(), 0);
    let (mut least, mut most, mut sum, mut count) = (f64::MAX, f64::MIN, 0.0, 0.0);
    for element in array.bytes().chunks(array.ty().size().max(1)) {
        for value in leaves.iter().map(|&(at, scalar)| scalar.get_f64(&element[at..])) {
            match value.is_finite() {
                true => (least, most, sum, count) = (least.min(value), most.max(value), sum + value, count + 1.0),
                false => others += 1,
            }
        }
    }
    let rounded = |value: f64| toml::Value::Float(format!("{value:.5e}").parse().unwrap_or(value));
    let finite = [("min", least), ("max", most), ("mean", sum / count)].into_iter().filter(|_| count > 0.0);
    let others = (others > 0).then_some(("not_finite".into(), toml::Value::Integer(others)));
    finite.map(|(name, value)| (name.into(), rounded(value))).chain(others).collect()
}
