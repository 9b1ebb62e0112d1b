//! Arrays to and from files: which format a file is in, and the options that all formats share.

mod atomic;
mod convert;
mod csv;
mod develop;
mod exr;
mod json;
mod npy;
mod picture;
mod png;
mod raw;

use std::{
    fs::File,
    io::{BufRead, BufReader, Cursor, Seek, Write},
    path::Path,
};

pub(crate) use atomic::{UNFINISHED, folder_of, write_atomically};
pub use convert::Meaning;
pub(crate) use convert::convert;
use image::ImageFormat;
pub(crate) use npy::{data as npy_data, write as write_npy};

use crate::{
    data::{Array, Scalar, Shape, Type, Value, zeroed},
    error::{Error, Result, code, sized},
};

const EXTENSIONS: &str = "npy, png, jpg, exr, hdr, tga, csv, tsv, raw, r16, r32 and bin";

/// How to read a file.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct LoadOptions {
    pub ty: Option<Type>,
    pub shape: Option<Shape>,
    /// The file's colours are sRGB, and are wanted linear.
    pub srgb: bool,
    /// How to convert it, in place of what its format suggests.
    pub meaning: Option<Meaning>,
    /// Which of an EXR file's layers or channels.
    pub layer: Option<String>,
    /// For a file with no header to say so.
    pub big_endian: bool,
    /// The most bytes that the device takes in one piece.
    pub largest: Option<usize>,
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

impl LoadOptions {
    /// Memory for what a file holds, unless that will be too much for the device once it is converted.
    fn room_for(&self, stored: &Type, shape: Shape) -> Result<Vec<u8>> {
        let floats = Type::vector(Scalar::Float, stored.lanes() as u8);
        let ty = self.ty.as_ref().unwrap_or(if self.srgb { &floats } else { stored });
        let bytes = shape.bytes(ty.size())?;
        if let Some(most) = self.largest.filter(|&most| bytes > most) {
            let (bytes, most) = (sized(bytes), sized(most));
            let message =
                format!("{shape} of {ty} takes {bytes}, more than the {most} that the device allows in one piece");
            return Err(Error::coded(code::INVALID_BUFFER_SIZE, message));
        }
        zeroed(shape.bytes(stored.size())?)
    }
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
    // Before it is opened, which for a pipe would wait.
    let metadata = path.metadata().map_err(io_error)?;
    if !metadata.is_file() {
        return Err(Error::new(if metadata.is_dir() {
            "it is a folder"
        } else {
            "it is a pipe or a device, not a file"
        }));
    }
    let file = File::open(path).map_err(io_error)?;
    let size = file.metadata().map_err(io_error)?.len();
    read(path, BufReader::with_capacity(1 << 16, file), size, options)
}

/// As [`load`], for a file that is already in memory. `path` gives only the extension.
pub(crate) fn load_bytes(path: &Path, bytes: &[u8], options: &LoadOptions) -> Result<Array> {
    read(path, Cursor::new(bytes), bytes.len() as u64, options)
}

enum Format {
    Npy,
    Exr,
    Picture(ImageFormat),
    Csv,
    Raw,
}

fn identify(start: &[u8], extension: &str, options: &LoadOptions) -> Result<Format> {
    let refuse = |why: &str| Err(Error::new(why).with_note(format!("clhost reads {EXTENSIONS}")));
    let picture = image::guess_format(start).ok();
    Ok(match extension {
        _ if start.starts_with(b"version https://git-lfs") => {
            return Err(Error::new("it is a Git LFS pointer").with_note("`git lfs pull` fetches the file itself"));
        }
        // Plain bytes can begin with anything.
        "bin" => Format::Raw,
        "raw" if options.ty == Some(Scalar::UChar.into()) => Format::Raw,
        _ if start.starts_with(npy::MAGIC) => Format::Npy,
        _ if picture == Some(ImageFormat::Png) => Format::Picture(ImageFormat::Png),
        // The other formats' signatures are short enough to be heights.
        "raw" | "r16" | "r32" => Format::Raw,
        _ if start.starts_with(exr::MAGIC) => Format::Exr,
        _ if picture == Some(ImageFormat::Jpeg) => Format::Picture(ImageFormat::Jpeg),
        _ if start.starts_with(b"#?RADIANCE") || start.starts_with(b"#?RGBE") => Format::Picture(ImageFormat::Hdr),
        _ if start.starts_with(b"PK\x03\x04") => return refuse("it is a zip archive, as .npz and .xlsx files are"),
        _ if start.is_empty() => return Err(Error::new("the file is empty")),
        "csv" | "tsv" | "txt" => Format::Csv,
        _ => match picture {
            Some(other) if extension != "tga" || !matches!(other, ImageFormat::Ico) => {
                return refuse(&format!("it is a picture in {} format", format!("{other:?}").to_uppercase()));
            }
            _ if extension == "tga" => Format::Picture(ImageFormat::Tga),
            _ => return refuse("its contents are in no known format"),
        },
    })
}

fn read(path: &Path, mut reader: impl BufRead + Seek, size: u64, options: &LoadOptions) -> Result<Array> {
    let kind = extension(path);
    let format = identify(reader.fill_buf().map_err(io_error)?, &kind, options)?;
    if options.layer.is_some() && !matches!(format, Format::Exr) {
        return Err(Error::invalid("layer is for exr files"));
    }
    if options.big_endian && !matches!(format, Format::Raw) {
        return Err(Error::invalid("big_endian is for files with no header: raw, r16, r32 and bin"));
    }
    let (array, meaning) = match format {
        Format::Npy => (npy::read(reader, size, options)?, Meaning::Numbers),
        Format::Exr => (exr::read(reader, size, options)?, Meaning::Pixels),
        Format::Picture(format) => (picture::read(reader, size, format, options)?, Meaning::Pixels),
        Format::Raw => raw::read(reader, size, &kind, options)?,
        Format::Csv => {
            let mut text = zeroed(usize::try_from(size).unwrap_or(usize::MAX))?;
            reader.read_exact(&mut text).map_err(io_error)?;
            (csv::read(&text, options)?, Meaning::Numbers)
        }
    };
    let array = convert(array, options.meaning.unwrap_or(meaning), options.ty.as_ref(), options.srgb)?;
    options.shape.into_iter().try_fold(array, Array::reshaped)
}

/// Writes an array in the format that the extension names.
pub(crate) fn save(path: &Path, array: &Array, options: SaveOptions) -> Result<()> {
    let (kind, develops) = (extension(path), options.bits.is_some() || options.range.is_some() || options.srgb);
    write_atomically(path, |out| match kind.as_str() {
        "png" => png::write(out, array, options),
        "exr" => exr::write(out, array, options),
        "jpg" | "jpeg" | "tga" | "hdr" => picture::write(out, array, &kind, options),
        "raw" if !develops => out.write_all(array.bytes()).map_err(io_error),
        "raw" | "r16" | "r32" => raw::write_heights(out, array, &kind, options),
        "npy" | "bin" | "csv" | "tsv" | "json" if develops => {
            Err(Error::invalid("bits, range and srgb are for pictures; other formats store the values as they are"))
        }
        "npy" => npy::write(out, array),
        "bin" => out.write_all(array.bytes()).map_err(io_error),
        "csv" => csv::write(out, array, b','),
        "tsv" => csv::write(out, array, b'\t'),
        "json" => json::write(out, array),
        _ => Err(Error::invalid("the extension names no known format")
            .with_note(format!("clhost writes json, {EXTENSIONS}"))),
    })
}

/// Writes plain data: anything as JSON, or a string as it is.
pub(crate) fn save_value(path: &Path, value: &Value) -> Result<()> {
    match value {
        _ if extension(path) == "json" => save_bytes(path, format!("{:#}\n", value.to_json()).as_bytes()),
        Value::Text(text) => save_bytes(path, text.as_bytes()),
        _ => {
            Err(Error::invalid("plain data can be saved only as .json")
                .with_note("cl.upload makes a buffer of a table"))
        }
    }
}

pub(crate) fn save_bytes(path: &Path, bytes: &[u8]) -> Result<()> {
    write_atomically(path, |out| out.write_all(bytes).map_err(io_error))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The readers are other crates', and check each checksum.
    #[test]
    fn a_picture_of_several_strips_comes_back_as_it_was() {
        let (folder, mut random) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(2));
        for (name, ty) in
            [("a.png", "uchar4"), ("b.png", "ushort"), ("c.png", "uchar2"), ("d.exr", "half2"), ("e.exr", "uint")]
        {
            let (path, ty) = (folder.path().join(name), Type::parse(ty).unwrap());
            let (row, height) = (1200, 2001);
            // Bands of noise, stripes each way and slopes, which each suit another of PNG's filters.
            let byte = |at: usize| match (at % row, at / row) {
                (x, y) if y % 200 < 50 => (x * x / 7) as u8,
                (_, y) if y % 200 < 100 => (y * y) as u8,
                (x, y) if y % 200 < 150 => (x * x / 7 + y * y) as u8,
                _ => random.u8(..16),
            };
            let shape = Shape::new(&[row / ty.size(), height]).unwrap();
            let array = Array::from_bytes(ty, shape, (0..row * height).map(byte).collect()).unwrap();
            save(&path, &array, SaveOptions::default()).unwrap();
            assert!(load(&path, &LoadOptions::default()).unwrap() == array, "{name}");
        }
    }
}
