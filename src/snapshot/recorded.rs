//! One output as a case holds it, and comparing a new one with that.

use std::{
    collections::BTreeMap,
    io::Write,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use super::{
    Difference,
    compare::{compare_bytes, compare_plain},
    picture::comparison,
    plain::PlainData,
};
use crate::{
    Array, Error, Output, OutputData, Result, Type,
    data::Layout,
    formats::{self, write_atomically},
};

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
pub enum Recorded {
    Array {
        r#type: String,
        shape: Vec<usize>,
        data: String,
        /// For the reader of a diff; the data decides.
        #[serde(flatten)]
        statistics: BTreeMap<String, toml::Value>,
    },
    Value(PlainData),
    Record {
        members: BTreeMap<String, Recorded>,
    },
    Sequence {
        frames: Vec<Recorded>,
    },
}

/// An array or plain data that is not as it was recorded.
pub struct Mismatch {
    pub difference: Difference,
    /// What there is now. It is one member, if the output is a record.
    pub actual: Output,
    pub picture: Option<Array>,
}

pub fn checksum(bytes: &[u8]) -> String {
    format!("{:08x}", crc32fast::hash(bytes))
}

pub fn read(path: &Path) -> Result<Vec<u8>> {
    std::fs::read(path).map_err(|cause| Error::new(format!("{}: it cannot be read", path.display())).with_cause(cause))
}

pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    let written =
        write_atomically(path, |out| out.write_all(bytes).and_then(|()| out.sync()).map_err(Error::from_cause));
    written.map_err(|error| error.within(format_args!("cannot write {}", path.display())))
}

/// The name of the files of an output or a member, which has its number if it is a frame.
pub fn file_stem(output: &Output) -> PathBuf {
    let number = output.sequence_index.map(|index| format!(".{index:04}")).unwrap_or_default();
    (Output::file_stem(&output.name) + &number).into()
}

impl Recorded {
    /// Writes its arrays into `folder`.
    pub fn new(output: &Output, folder: &Path) -> Result<Self> {
        match &output.data {
            OutputData::Device(_) | OutputData::Held { .. } => Err(output.left_on_device()),
            OutputData::Value(value) => Ok(Self::Value(PlainData::new(value))),
            OutputData::Array(array) => {
                let mut bytes = Vec::new();
                formats::write_npy(&mut bytes, &*without_padding(array)?)?;
                let name = format!("{}.{}.npy", file_stem(output).display(), checksum(&bytes));
                write(&folder.join(&name), &bytes)?;
                let (r#type, shape) = (layout(array.ty()), array.shape().extents().into());
                Ok(Self::Array { r#type, shape, data: name, statistics: statistics(array) })
            }
            OutputData::Record(members) => {
                let record =
                    |path: &String| Some(Self::new(&output.member(path)?, folder).map(|it| (path.clone(), it)));
                Ok(Self::Record { members: members.keys().filter_map(record).collect::<Result<_>>()? })
            }
        }
    }

    /// The names of its data files.
    pub fn files(&self) -> Vec<&str> {
        match self {
            Self::Array { data, .. } => vec![data],
            Self::Value(_) => Vec::new(),
            Self::Record { members } => members.values().flat_map(Self::files).collect(),
            Self::Sequence { frames } => frames.iter().flat_map(Self::files).collect(),
        }
    }

    pub fn fits_format_1(&self) -> bool {
        matches!(self, Self::Array { .. } | Self::Value(_))
    }

    fn form(&self) -> String {
        match self {
            Self::Array { r#type, shape, .. } => form(shape, r#type),
            Self::Value(_) => "plain data".into(),
            Self::Record { members } => record_form(members.keys()),
            Self::Sequence { .. } => "a sequence".into(),
        }
    }

    /// The first part of `output` that differs. `case` is the case's file, and `draws` asks for a picture.
    pub fn check(&self, output: &Output, case: &Path, draws: bool) -> Result<Option<Mismatch>> {
        let actual = match &output.data {
            OutputData::Array(array) => form(array.shape().extents(), &layout(array.ty())),
            OutputData::Record(members) => record_form(members.keys()),
            _ => "plain data".into(),
        };
        let mismatch = |difference, picture| Mismatch { difference, actual: output.clone(), picture };
        match (self, &output.data) {
            (Self::Value(recorded), OutputData::Value(value)) => {
                let damaged = |cause| Error::new(format!("{}: it is damaged", case.display())).with_cause(cause);
                let difference =
                    compare_plain(&recorded.expected(value).map_err(damaged)?, value, output.options.tolerance);
                Ok(difference.err().map(|difference| mismatch(difference, None)))
            }
            (Self::Array { data, .. }, OutputData::Array(array)) if self.form() == actual => {
                let path = case.with_extension("data").join(data);
                let file = read(&path)?;
                let damaged = |why: &str| Error::new(format!("{}: {why}", path.display()));
                let expected =
                    formats::npy_data(&file, array).ok_or_else(|| damaged("it is cut short, or is not that array"))?;
                if !data.ends_with(&format!(".{}.npy", checksum(&file))) {
                    return Err(damaged("it has been changed since it was recorded"));
                }
                let Err(difference) = compare_bytes(&expected, array, output.options.tolerance) else {
                    return Ok(None);
                };
                Ok(Some(mismatch(
                    difference,
                    if draws { comparison(&expected, array, output.options.range)? } else { None },
                )))
            }
            (Self::Record { members }, OutputData::Record(now)) if members.keys().eq(now.keys()) => {
                let check = |(path, recorded): (&String, &Self)| {
                    let found = recorded.check(&output.member(path)?, case, draws).transpose()?;
                    Some(found.map(|found| Mismatch {
                        difference: found.difference.within(format_args!("member '{path}'")),
                        ..found
                    }))
                };
                members.iter().find_map(check).transpose()
            }
            _ => Ok(Some(mismatch(Difference::of_form(self.form(), actual), None))),
        }
    }

    /// The same for an output with the frames of its sequence, if it is one. Without those, only the last is compared.
    pub fn check_frames(
        &self,
        last: &Output,
        frames: &[&Output],
        case: &Path,
        draws: bool,
    ) -> Result<Option<Mismatch>> {
        let other_form = |actual: &str| Mismatch {
            difference: Difference::of_form(self.form(), actual),
            actual: last.clone(),
            picture: None,
        };
        let recorded = match self {
            Self::Sequence { frames: recorded } if last.options.is_sequence() => recorded,
            _ if frames.is_empty() => return self.check(last, case, draws),
            _ => return Ok(Some(other_form("a sequence"))),
        };
        if let Some(recorded) = recorded.last().filter(|_| frames.is_empty()) {
            return recorded.check(last, case, draws);
        }
        if recorded.len() != frames.len() {
            let difference = Difference::of_form(crate::error::counted(recorded.len(), "frame"), frames.len());
            return Ok(Some(Mismatch { difference, ..other_form("") }));
        }
        let check =
            |(number, (recorded, frame)): (usize, (&Self, &&Output))| {
                let found = recorded.check(frame, case, draws).transpose()?;
                Some(found.map(|found| Mismatch {
                    difference: found.difference.within(format_args!("frame {number}")),
                    ..found
                }))
            };
        recorded.iter().zip(frames).enumerate().find_map(check).transpose()
    }
}

fn form(shape: &[usize], ty: &str) -> String {
    format!("{} of {ty}", shape.iter().map(usize::to_string).collect::<Vec<_>>().join(" x "))
}

fn record_form<'a>(paths: impl Iterator<Item = &'a String>) -> String {
    format!("a record of {}", paths.map(String::as_str).collect::<Vec<_>>().join(", "))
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
