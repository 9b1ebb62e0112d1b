//! Arrays to and from files.

mod convert;
mod csv;
mod exr;
mod npy;
mod picture;

use std::{
    fs::File,
    io::{BufRead, BufReader, BufWriter, Cursor, Read, Seek, Write},
    path::Path,
};

pub(crate) use convert::{Meaning, convert};
pub(crate) use npy::{data as npy_data, write as write_npy};

use crate::{
    data::{Array, Scalar, Shape, Type, Value},
    error::{Error, Result},
};

const EXTENSIONS: &str = "npy, png, jpg, exr, hdr, tga, csv, raw, r16 and r32";

/// How to read a file.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct LoadOptions {
    pub ty: Option<Type>,
    pub shape: Option<Shape>,
    /// The file's colours are sRGB, and are wanted linear.
    pub srgb: bool,
}

/// How to write a picture.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct SaveOptions {
    pub bits: Option<usize>,
    /// The values that become black and white.
    pub range: Option<[f64; 2]>,
    /// The colours are linear, and are to be stored as sRGB.
    pub srgb: bool,
}

fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

fn io_error(error: std::io::Error) -> Error {
    let text = error.to_string();
    Error::new(text.split(" (os error").next().unwrap_or_default())
}

/// Reads a file. Its first bytes decide what it is; the extension matters only where they do not.
pub(crate) fn load(path: &Path, options: &LoadOptions) -> Result<Array> {
    let file = File::open(path).map_err(io_error)?;
    let size = file.metadata().map_err(io_error)?.len();
    read(path, BufReader::new(file), size, options)
}

/// As [`load`], for a file that is already in memory. `path` gives only the extension.
pub(crate) fn load_bytes(path: &Path, bytes: &[u8], options: &LoadOptions) -> Result<Array> {
    read(path, Cursor::new(bytes), bytes.len() as u64, options)
}

fn read(path: &Path, mut reader: impl BufRead + Seek, size: u64, options: &LoadOptions) -> Result<Array> {
    let start = reader.fill_buf().map_err(io_error)?;
    let (array, meaning) = match extension(path).as_str() {
        // Raw data can begin with any bytes.
        "raw" | "bin" => (raw(reader, size, options.ty.clone())?, Meaning::Numbers),
        "r16" => (heightmap(reader, size, Scalar::UShort, options)?, Meaning::Pixels),
        "r32" => (heightmap(reader, size, Scalar::Float, options)?, Meaning::Pixels),
        _ if start.starts_with(npy::MAGIC) => (npy::read(reader, size, options.ty.as_ref())?, Meaning::Numbers),
        _ if start.starts_with(exr::MAGIC) => (exr::read(reader)?, Meaning::Pixels),
        "csv" | "tsv" | "txt" => (csv::read(&all(reader, size)?, options.ty.as_ref())?, Meaning::Numbers),
        _ if size == 0 => return Err(Error::new("the file is empty")),
        other => match image::guess_format(start).ok().or((other == "tga").then_some(image::ImageFormat::Tga)) {
            Some(format) => (picture::read(reader, format)?, Meaning::Pixels),
            None => {
                return Err(
                    Error::new("its contents are in no known format").with_note(format!("clhost reads {EXTENSIONS}"))
                );
            }
        },
    };
    let array = convert(array, meaning, options.ty.as_ref(), options.srgb)?;
    options.shape.into_iter().try_fold(array, Array::reshaped)
}

fn all(mut reader: impl Read, size: u64) -> Result<Vec<u8>> {
    let mut bytes = crate::data::zeroed(usize::try_from(size).unwrap_or(usize::MAX))?;
    reader.read_exact(&mut bytes).map_err(io_error)?;
    Ok(bytes)
}

fn raw(reader: impl Read, size: u64, ty: Option<Type>) -> Result<Array> {
    let ty = ty.unwrap_or(Scalar::UChar.into());
    if !size.is_multiple_of(ty.size() as u64) || ty.size() == 0 {
        return Err(Error::invalid(format!("its {size} bytes are not a whole number of {ty}")));
    }
    let bytes = all(reader, size)?;
    Array::from_bytes(ty.clone(), (bytes.len() / ty.size()).into(), bytes)
}

/// Terrain tools write these with no header, and square unless they are told otherwise.
fn heightmap(reader: impl Read, size: u64, scalar: Scalar, options: &LoadOptions) -> Result<Array> {
    let array = raw(reader, size, Some(scalar.into()))?;
    let (count, side) = (array.shape().count(), array.shape().count().isqrt());
    match options.shape {
        Some(shape) => array.reshaped(shape),
        None if side * side == count => array.reshaped(Shape::new(&[side, side])?),
        None => Err(Error::invalid(format!("its {count} heights are not a square; give shape = {{width, height}}"))),
    }
}

/// Writes an array in the format that the extension names.
pub(crate) fn save(path: &Path, array: &Array, options: SaveOptions) -> Result<()> {
    let kind = extension(path);
    let is_picture = matches!(kind.as_str(), "png" | "jpg" | "jpeg" | "tga" | "hdr" | "exr" | "r16" | "r32");
    if !is_picture && (options.bits.is_some() || options.range.is_some() || options.srgb) {
        return Err(Error::invalid(
            "bits, range and srgb are for pictures; other formats store the values as they are",
        ));
    }
    write_atomically(path, |out| match kind.as_str() {
        "npy" => npy::write(out, array),
        "raw" | "bin" => out.write_all(array.bytes()).map_err(io_error),
        "csv" => csv::write(out, array, b','),
        "tsv" => csv::write(out, array, b'\t'),
        "json" => write_json(out, &Value::List((0..).map_while(|i| array.get(i)).collect())),
        "exr" => exr::write(out, array, options),
        _ if is_picture => picture::write(out, array, &kind, options),
        _ => Err(Error::invalid("the extension names no known format")
            .with_note(format!("clhost writes json, {EXTENSIONS}"))),
    })
}

/// Writes plain data: anything as JSON, or a string as it is.
pub(crate) fn save_value(path: &Path, value: &Value) -> Result<()> {
    write_atomically(path, |out| match value {
        _ if extension(path) == "json" => write_json(out, value),
        Value::Text(text) => out.write_all(text.as_bytes()).map_err(io_error),
        _ => {
            Err(Error::invalid("plain data can be saved only as .json")
                .with_note("cl.upload makes a buffer of a table"))
        }
    })
}

fn write_json(out: &mut impl Write, value: &Value) -> Result<()> {
    writeln!(out, "{:#}", value.to_json()).map_err(io_error)
}

/// Makes the folders, and replaces `path` only once all is written: a failure or a kill leaves the old file.
pub(crate) fn write_atomically(path: &Path, write: impl FnOnce(&mut BufWriter<&File>) -> Result<()>) -> Result<()> {
    let path = path.canonicalize().unwrap_or_else(|_| path.into());
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    std::fs::create_dir_all(folder).map_err(io_error)?;
    // Opened by hand so that it has a new file's usual permissions, and not a temporary one's.
    let create = |path: &Path| File::options().write(true).create_new(true).open(path);
    let file = tempfile::Builder::new().prefix(".clhost-").make_in(folder, create).map_err(io_error)?;
    let mut out = BufWriter::new(file.as_file());
    write(&mut out)?;
    out.flush().map_err(io_error)?;
    drop(out);
    file.persist(&path).map(drop).map_err(|failure| io_error(failure.error))
}
