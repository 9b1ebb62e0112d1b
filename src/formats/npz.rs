//! NumPy's `.npz`: a zip archive with a `.npy` file for each array of a record.
//!
//! What those cannot say is in one more file, `clhost.json`, which is left out when there is nothing to say: the plain
//! members, and the lanes of any array that would be taken for another.

use std::{
    collections::BTreeMap,
    io::{BufRead, Read, Seek, Write},
};

use serde::{Deserialize, Serialize};
use zip::{CompressionMethod, ZipArchive, ZipWriter, result::ZipError, write::SimpleFileOptions};

use super::{
    Contents, Data, Doubts, LoadOptions, io_error, json,
    npy::{self, Layout, Opened, usual_lanes},
    picture::read_error,
};
use crate::{
    data::{Array, Value},
    error::{Error, Result},
};

/// NumPy's name for an array that it is given without one.
pub const LONE_MEMBER: &str = "arr_0";
const NOTES: &str = "clhost.json";
const NOTES_FORMAT: u32 = 1;
/// Deflate packs up to this many bytes into one.
const DENSEST: u64 = 1032;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Notes {
    format: u32,
    lanes: BTreeMap<String, usize>,
    values: BTreeMap<String, serde_json::Value>,
}

fn codec(error: ZipError) -> Error {
    match error {
        ZipError::Io(error) => read_error(error),
        other => Error::new(format!("it is cut short or damaged ({other})")),
    }
}

pub fn read(
    file: impl BufRead + Seek,
    size: u64,
    options: &LoadOptions,
    doubts: &mut Doubts,
) -> Result<Contents<'static>> {
    let mut archive = ZipArchive::new(file).map_err(codec)?;
    let files: Vec<String> =
        archive.file_names().map(|name| name.map(String::from)).collect::<Result<_, _>>().map_err(codec)?;
    let names: Vec<&str> = files.iter().filter_map(|name| name.strip_suffix(".npy")).collect();
    let others: Vec<_> =
        files.iter().filter(|name| !name.ends_with(".npy") && !name.ends_with('/') && *name != NOTES).collect();
    if names.is_empty() && !others.is_empty() {
        let error = Error::new("it is a zip archive with no arrays in it, as .xlsx and .usdz files are");
        return Err(error.with_note("a spreadsheet can be saved as CSV"));
    }
    let notes = if files.iter().any(|name| name == NOTES) { read_notes(&mut archive, size)? } else { Notes::default() };
    let mut member = |name: &str, options: &LoadOptions| {
        let entry = archive.by_name(&format!("{name}.npy")).map_err(codec)?;
        let size = entry.size().min(size.saturating_mul(DENSEST));
        read_member(entry, size, notes.lanes.get(name).copied(), options)
            .map_err(|error| error.within(format_args!("member '{name}'")))
    };
    match (options.hints.member.as_deref(), &names[..]) {
        (Some(wanted), _) if names.contains(&wanted) => member(wanted, options),
        (Some(wanted), _) => Err(Error::unknown("it", "array", wanted, &names)),
        (None, [only]) if options.wants_an_array() => member(only, options),
        (None, _) if options.wants_an_array() => Err(Error::invalid(format!(
            "it has the arrays {}; choose one with member = \"NAME\", or load it with no type as a record",
            names.join(", ")
        ))),
        (None, _) => {
            doubts.extend(others.first().map(|name| format!("its file {name} is not an array, and is left out")));
            let arrays = names.iter().map(|name| Ok((name.to_string(), member(name, options)?)));
            let mut members = arrays.collect::<Result<BTreeMap<_, _>>>()?;
            members
                .extend(notes.values.into_iter().map(|(name, json)| (name, Contents::Value(json::plain(json, false)))));
            Ok(Contents::Record(members))
        }
    }
}

fn read_notes(archive: &mut ZipArchive<impl Read + Seek>, size: u64) -> Result<Notes> {
    let entry = archive.by_name(NOTES).map_err(codec)?.take(size.saturating_mul(DENSEST));
    let notes: Notes = serde_json::from_reader(std::io::BufReader::new(entry))
        .map_err(|error| Error::invalid(format!("its {NOTES} is damaged: {error}")))?;
    if notes.format > NOTES_FORMAT {
        let format = notes.format;
        return Err(Error::invalid(format!(
            "it is in format {format}, from a newer clhost; this one reads {NOTES_FORMAT}"
        )));
    }
    Ok(notes)
}

/// A lone number and any strings are plain data, unless an array is asked for.
fn read_member(
    mut entry: impl Read,
    size: u64,
    lanes: Option<usize>,
    options: &LoadOptions,
) -> Result<Contents<'static>> {
    let mut file = Opened::new(&mut entry, size)?;
    let (is_lone, lanes) = (file.axes().is_empty(), lanes.unwrap_or_else(|| usual_lanes(file.axes())));
    let contents = match if options.wants_an_array() { None } else { file.strings()? } {
        Some(strings) if is_lone => Contents::Value(strings.concat().into()),
        Some(strings) => Contents::Value(strings.into()),
        None => {
            let layout =
                options.ty.as_ref().filter(|ty| !ty.is_scalar() || lanes > 1 || file.axes().last() == Some(&1));
            let array: Array =
                file.elements(Some(layout.map_or(Layout::Lanes(lanes), Layout::Of)), options)?.into_array()?;
            match array.get(0).filter(|_| is_lone && !options.wants_an_array()) {
                Some(number) => Contents::Value(number),
                None => Contents::Array(array.into()),
            }
        }
    };
    // The checksum is checked at the end of the entry.
    std::io::copy(&mut entry.take(1 << 16), &mut std::io::sink()).map_err(io_error)?;
    Ok(contents)
}

pub fn write(out: &mut (impl Write + Seek), members: &[(&str, Data<'_>)]) -> Result<()> {
    let (mut archive, mut notes) = (ZipWriter::new(out), Notes { format: NOTES_FORMAT, ..Notes::default() });
    // As `numpy.savez` does. The date is the archive format's earliest, so that a bake repeats to the byte.
    let stored = SimpleFileOptions::DEFAULT.compression_method(CompressionMethod::Stored).large_file(true);
    for &(name, member) in members {
        match member {
            Data::Array(array) => {
                let (lanes, (_, axes)) = (array.ty().lanes(), npy::form(array.ty(), array.shape()));
                if usual_lanes(&axes) != lanes {
                    notes.lanes.insert(name.into(), lanes);
                }
                archive.start_file(format!("{name}.npy"), stored).map_err(codec)?;
                npy::write(&mut archive, array)?;
            }
            Data::Value(value) => drop(notes.values.insert(name.into(), Value::to_json(value))),
            Data::Record(_) => {}
        }
    }
    if !notes.lanes.is_empty() || !notes.values.is_empty() {
        archive.start_file(NOTES, stored).map_err(codec)?;
        serde_json::to_writer(&mut archive, &notes).map_err(Error::from_cause)?;
    }
    archive.finish().map(drop).map_err(codec)
}
