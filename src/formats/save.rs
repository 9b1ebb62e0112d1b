//! Writing the file that a [`Plan`] describes.

use std::{
    io::Write,
    path::{Path, PathBuf},
};

use super::{
    Batch, Channels, Encoding, Form, Format, Outgoing, Plan, Range,
    atomic::Draft,
    csv,
    develop::{Developer, Extent},
    exr, io_error, json, mesh, npy, picture, png, raw,
    sheet::Sheet,
    write_atomically,
};
use crate::{
    data::{Array, Shape, Type, Value},
    error::{Error, Result},
};

/// What is to be written.
#[derive(Clone, Copy)]
pub enum Data<'a> {
    Array(&'a dyn Outgoing),
    Value(&'a Value),
    /// The members with their paths, such as `faces/part`. None is a record itself.
    Record(&'a [(&'a str, Data<'a>)]),
}

/// What a file holds, for a manifest.
#[derive(Clone, Debug)]
pub struct Written {
    pub path: PathBuf,
    /// Of the array, or of one frame or cell of it.
    pub layout: Option<(Type, Shape)>,
    pub range: Option<Range>,
    /// Whether the values were stretched to that range though nobody asked for it.
    pub is_stretched: bool,
    pub sheet: Option<[usize; 2]>,
    /// Which frames of a sequence it has.
    pub frames: Option<std::ops::Range<usize>>,
}

impl<'a> Data<'a> {
    pub fn form(&self) -> Form<'a> {
        match *self {
            Self::Array(array) => Form::Array(array.ty(), array.shape()),
            Self::Value(_) => Form::Value,
            Self::Record(members) => {
                Form::Record(members.iter().map(|(path, member)| (*path, member.form())).collect())
            }
        }
    }
}

impl Plan {
    /// The file for a path without its extension, and perhaps for one frame of a sequence.
    pub fn path(&self, stem: &Path, frame: Option<usize>) -> PathBuf {
        let mut path = stem.as_os_str().to_owned();
        path.push(frame.map(|frame| format!(".{frame:04}")).unwrap_or_default());
        path.push(format!(".{}", self.extension));
        path.into()
    }

    /// Replaces one file.
    pub fn save(&self, path: &Path, data: Data<'_>) -> Result<Written> {
        write_atomically(path, |out| self.write(out, path, data))
    }

    /// Writes a file that takes its place with the rest of the batch.
    pub fn add_to(&self, batch: &Batch, path: &Path, data: Data<'_>) -> Result<Written> {
        batch.write(path, |out| self.write(out, path, data))
    }

    /// The same plan, with the black and white that an automatic range comes to. Says whether that is a stretch that
    /// nobody asked for.
    pub(super) fn with_extent(&self, extent: Extent, ty: &Type) -> (Self, bool) {
        let range = extent.range(self.encoding.range.as_ref(), ty);
        let is_stretched = self.encoding.range == Some(Range::AutoIfOutside) && range != [0.0, 1.0];
        (
            Self { encoding: Encoding { range: Some(Range::Colours(range)), ..self.encoding.clone() }, ..self.clone() },
            is_stretched,
        )
    }

    pub(super) fn without_sheet(&self) -> Self {
        Self { encoding: Encoding { sheet: None, ..self.encoding.clone() }, ..self.clone() }
    }

    pub(super) fn describe(&self, path: &Path, layout: Option<(Type, Shape)>) -> Written {
        let (range, sheet) = (self.encoding.range.clone(), self.encoding.sheet);
        Written { path: path.into(), layout, range, is_stretched: false, sheet, frames: None }
    }

    fn write(&self, out: &mut Draft, path: &Path, data: Data<'_>) -> Result<Written> {
        let array = match data {
            Data::Array(array) => array,
            Data::Value(value) => return json::write_value(out, value).map(|()| self.describe(path, None)),
            Data::Record(members) if self.format.is_mesh() => {
                return mesh::write(self.format, out, members).map(|()| self.describe(path, None));
            }
            #[cfg(feature = "npz")]
            Data::Record(members) => return super::npz::write(out, members).map(|()| self.describe(path, None)),
            #[cfg(not(feature = "npz"))]
            Data::Record(_members) => return Err(Format::Npz.left_out()),
        };
        if self.encoding.needs_extent() {
            let (plan, is_stretched) = self.with_extent(Extent::of(array, &self.encoding)?, array.ty());
            return Ok(Written { is_stretched, ..plan.write(out, path, data)? });
        }
        match self.encoding.sheet {
            Some(cells) => {
                let mut sheet = Sheet::new(cells, array, false)?;
                sheet.add(array)?;
                self.encode(out, &sheet.finish()?)?;
            }
            None => self.encode(out, array)?,
        }
        Ok(self.describe(path, Some((array.ty().clone(), array.shape()))))
    }

    pub(super) fn developer(&self, array: &dyn Outgoing) -> Result<Option<Developer>> {
        let developer = |pixel| Developer::new((array.ty(), array.shape().count()), pixel, &self.encoding);
        self.pixel.map(developer).transpose()
    }

    fn encode(&self, out: &mut Draft, array: &dyn Outgoing) -> Result<()> {
        let Some(developer) = &self.developer(array)? else {
            return match self.format {
                Format::Npy => npy::write(out, array),
                #[cfg(feature = "npz")]
                Format::Npz => super::npz::write(out, &[(super::npz::LONE_MEMBER, Data::Array(array))]),
                Format::Csv => csv::write(out, &*array.whole()?, b','),
                Format::Tsv => csv::write(out, &*array.whole()?, b'\t'),
                Format::Json => json::write(out, &*array.whole()?),
                _ => array.each_piece(&mut |piece| out.write_all(piece).map_err(io_error)),
            };
        };
        match self.format {
            Format::Png => png::write(out, array, developer),
            Format::Exr => exr::write(out, array, developer),
            Format::Raw | Format::R16 | Format::R32 => raw::write_heights(out, array, developer),
            #[cfg(feature = "tiff")]
            Format::Tiff => super::tiff::write(out, array, developer),
            #[cfg(feature = "dds")]
            Format::Dds => super::dds::write(out, &*array.whole()?, developer, &self.encoding),
            #[cfg(feature = "gif")]
            Format::Gif => {
                let mut picture = super::gif::Animation::new(out, array.shape(), None)?;
                picture.add(array, developer)?;
                picture.finish().map(drop)
            }
            format => picture::write(out, array, developer, format),
        }
    }
}

impl Encoding {
    /// For a save to `path`: that without its extension, and the options with the formats that they then have.
    pub fn for_path(&self, path: &Path) -> Result<(PathBuf, Self)> {
        let extension = path.extension().unwrap_or_default().to_string_lossy().into_owned();
        let (stem, named) = (path.with_extension(""), Format::of_extension(&extension));
        if self.formats.is_empty() {
            let channels = self.channels.or(Some(Channels::GreyAlpha));
            return Ok((stem, Self { formats: vec![extension], channels, ..self.clone() }));
        }
        let mut encoding = self.clone();
        match encoding.formats.iter_mut().find(|listed| Format::of_extension(listed) == named) {
            _ if named.is_none() => return Ok((path.into(), encoding)),
            Some(listed) => *listed = extension,
            None => {
                let formats = self.formats.join(" and ");
                return Err(Error::invalid(format!("its extension is {extension}, and format says {formats}")));
            }
        }
        Ok((stem, encoding))
    }
}

/// Writes an array, with no options, in the format that the extension names.
pub fn save_array(path: &Path, array: &Array) -> Result<()> {
    let (data, (_, encoding)) = (Data::Array(array), Encoding::default().for_path(path)?);
    encoding.plans(&data.form())?.iter().try_for_each(|plan| plan.save(path, data).map(drop))
}

/// Writes plain data as JSON.
pub fn save_value(path: &Path, value: &Value) -> Result<()> {
    write_atomically(path, |out| json::write_value(out, value))
}

pub fn save_bytes(path: &Path, bytes: &[u8]) -> Result<()> {
    write_atomically(path, |out| out.write_all(bytes).map_err(io_error))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::formats::{Contents, LoadOptions, load};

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
            save_array(&path, &array).unwrap();
            let Contents::Array(loaded) =
                load(&path, &LoadOptions::default(), &|_| unreachable!(), &mut vec![]).unwrap()
            else {
                panic!()
            };
            assert!(loaded.into_array().unwrap() == array, "{name}");
        }
    }
}
