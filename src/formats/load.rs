//! Reading a file, whatever its format.

use std::{
    collections::BTreeMap,
    fs::File,
    io::{BufRead, BufReader, Cursor, Seek},
    path::Path,
};

use super::{Format, Hints, Incoming, Meaning, csv, exr, hdr, io_error, json, mesh, npy, picture, png, raw, tga};
use crate::{
    data::{Scalar, Shape, Type, Value, zeroed},
    error::{Error, Result, code, sized},
};

/// How to read a file.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct LoadOptions {
    pub ty: Option<Type>,
    pub shape: Option<Shape>,
    /// The file's colours are sRGB, and are wanted linear.
    pub srgb: bool,
    /// How to convert it, in place of what its format suggests.
    pub meaning: Option<Meaning>,
    pub hints: Hints,
    /// It is to become an image on the device.
    pub as_image: bool,
    /// It has to be a mesh.
    pub as_mesh: bool,
    /// It is in a record that a tool has supplied.
    pub is_member: bool,
    /// The most bytes that the device takes in one piece.
    pub largest: Option<usize>,
}

/// What a file holds.
pub enum Contents<'a> {
    Array(Incoming<'a>),
    Value(Value),
    /// By the members' paths, such as `faces/part`. None is a record itself.
    Record(BTreeMap<String, Contents<'a>>),
}

/// What a reader has skipped or assumed that its user may not expect. Each names the option that settles it.
pub type Doubts = Vec<String>;

/// Gives the contents of a file that another names, by its path from that one's folder.
pub type SideFiles<'a> = &'a dyn Fn(&str) -> Result<Vec<u8>>;

impl LoadOptions {
    /// Whether they make sense only for a mesh.
    pub fn wants_a_mesh(&self) -> bool {
        self.as_mesh || self.hints.part.is_some() || self.hints.tangents
    }

    /// Whether they make sense only for one array.
    pub fn wants_an_array(&self) -> bool {
        self.ty.is_some() || self.shape.is_some() || self.srgb || self.as_image
    }

    /// Refuses what a file holds, if that will be too much for the device once it is converted.
    pub(super) fn admit(&self, stored: &Type, shape: Shape) -> Result<()> {
        let floats = Type::vector(Scalar::Float, stored.lanes() as u8);
        let ty = self.ty.as_ref().unwrap_or(if self.srgb { &floats } else { stored });
        let bytes = shape.bytes(ty.size())?;
        let Some(most) = self.largest.filter(|&most| bytes > most) else { return Ok(()) };
        let (bytes, most) = (sized(bytes), sized(most));
        let message =
            format!("{shape} of {ty} takes {bytes}, more than the {most} that the device allows in one piece");
        Err(Error::coded(code::INVALID_BUFFER_SIZE, message))
    }

    /// Memory for what a file holds, if that is admitted.
    pub(super) fn room_for(&self, stored: &Type, shape: Shape) -> Result<Vec<u8>> {
        self.admit(stored, shape)?;
        zeroed(shape.bytes(stored.size())?)
    }
}

/// A reader, and the file's size.
fn open(path: &Path) -> Result<(BufReader<File>, u64)> {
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
    Ok((BufReader::with_capacity(1 << 16, file), size))
}

pub fn whole_file(path: &Path) -> Result<Vec<u8>> {
    open(path).and_then(|(reader, size)| all_of(reader, size))
}

pub fn load(
    path: &Path,
    options: &LoadOptions,
    side_files: SideFiles<'_>,
    doubts: &mut Doubts,
) -> Result<Contents<'static>> {
    read(path, open(path)?, options, side_files, doubts)
}

/// As [`load`], for a file that is already in memory. `path` gives only the extension.
pub fn load_bytes<'a>(
    path: &Path,
    bytes: &'a [u8],
    options: &LoadOptions,
    side_files: SideFiles<'_>,
    doubts: &mut Doubts,
) -> Result<Contents<'a>> {
    read(path, (Cursor::new(bytes), bytes.len() as u64), options, side_files, doubts)
}

pub(super) fn all_of(mut reader: impl BufRead, size: u64) -> Result<Vec<u8>> {
    let mut bytes = zeroed(usize::try_from(size).unwrap_or(usize::MAX))?;
    reader.read_exact(&mut bytes).map(|()| bytes).map_err(io_error)
}

fn read<'a>(
    path: &Path,
    (mut reader, size): (impl BufRead + Seek + 'a, u64),
    options: &LoadOptions,
    side_files: SideFiles<'_>,
    doubts: &mut Doubts,
) -> Result<Contents<'a>> {
    let format = Format::identify(reader.fill_buf().map_err(io_error)?, path, options)?;
    if options.as_mesh && !format.is_mesh() && format != Format::Npz {
        let error = Error::invalid(format!("the script asks for a mesh, and this is a {} file", format.name()));
        return Err(error.with_note("meshes are read from glb, gltf, obj, ply, stl and npz files"));
    }
    options.hints.check(format)?;
    if format.is_mesh() {
        return mesh::read(format, &all_of(reader, size)?, options, side_files, doubts);
    }
    let pixels = |array| (Contents::Array(Incoming::from(array)), Meaning::Pixels);
    let (contents, meaning) = match format {
        Format::Npy => (Contents::Array(npy::read(reader, size, options, doubts)?), Meaning::Numbers),
        #[cfg(feature = "npz")]
        Format::Npz => (super::npz::read(reader, size, options, doubts)?, Meaning::Numbers),
        Format::Json => (json::read(&all_of(reader, size)?, options)?, Meaning::Numbers),
        Format::Csv | Format::Tsv => {
            (Contents::Array(csv::read(&all_of(reader, size)?, options, doubts)?.into()), Meaning::Numbers)
        }
        Format::Raw | Format::R16 | Format::R32 | Format::Bin => {
            let (array, meaning) = raw::read(reader, size, format, options, doubts)?;
            (Contents::Array(array), meaning)
        }
        Format::Png => (Contents::Array(png::read(reader, size, options)?), Meaning::Pixels),
        Format::Exr => pixels(exr::read(reader, size, options, doubts)?),
        Format::Hdr => pixels(hdr::read(&all_of(reader, size)?, options)?),
        Format::Tga => pixels(tga::read(reader, size, options, doubts)?),
        #[cfg(feature = "tiff")]
        Format::Tiff => pixels(super::tiff::read(reader, size, options, doubts)?),
        #[cfg(feature = "dds")]
        Format::Dds => pixels(super::dds::read(reader, size, options, doubts)?),
        _ => pixels(picture::read(reader, size, format, options)?),
    };
    let array = match contents {
        Contents::Record(members) if options.wants_a_mesh() => return mesh::from_record(members, options),
        Contents::Array(array) => array,
        other => return Ok(other),
    };
    let array = array.converted(options.meaning.unwrap_or(meaning), options.ty.clone(), options.srgb)?;
    options.shape.into_iter().try_fold(array, Incoming::reshaped).map(Contents::Array)
}
