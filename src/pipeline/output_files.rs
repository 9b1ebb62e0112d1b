//! The files that an output is written to.

use std::{
    borrow::Cow,
    path::{Path, PathBuf},
};

use parking_lot::Mutex;

use super::{Output, OutputData};
use crate::{
    data::{Array, Scalar, Type, zeroed},
    error::Result,
    formats::{self, SaveOptions},
    parallel,
};

impl Output {
    /// The name as a file's, on any system. Characters that cannot be in one are written as `%XX`.
    pub(crate) fn file_stem(name: &str) -> String {
        let is_device = |stem: &str| {
            let stem = stem.to_uppercase();
            let numbered = stem.len() == 4 && stem.ends_with(|c: char| c.is_ascii_digit());
            ["CON", "PRN", "AUX", "NUL"].contains(&stem.as_str())
                || (numbered && ["COM", "LPT"].iter().any(|p| stem.starts_with(p)))
        };
        let reserved = name.starts_with('.') || is_device(name.split('.').next().unwrap_or_default());
        let escape = |(index, c): (usize, char)| match c {
            c if c.is_ascii_control() || r#"/\:*?"<>|%"#.contains(c) || (reserved && index == 0) => {
                format!("%{:02X}", c as u32)
            }
            c => c.into(),
        };
        name.chars().enumerate().map(escape).collect()
    }

    /// Writes `NAME.npy` into a folder, and `NAME.png` for 2D data; or `NAME.json` for plain data. Gives the paths.
    pub fn save_in(&self, folder: &Path) -> Result<Vec<PathBuf>> {
        let write = |extension: &str, save: &dyn Fn(&Path) -> Result<()>| {
            let path = folder.join(format!("{}.{extension}", Self::file_stem(&self.name)));
            save(&path).map_err(|error| error.within(format_args!("cannot write {}", path.display())))?;
            Ok(path)
        };
        let array = match &self.data {
            OutputData::Device(_) | OutputData::Held { .. } => return Err(self.left_on_device()),
            OutputData::Value(value) => return Ok(vec![write("json", &|path| formats::save_value(path, value))?]),
            OutputData::Array(array) => array,
        };
        let write_numbers = || write("npy", &|path| formats::save(path, array, SaveOptions::default()));
        let write_picture = || {
            let Some((picture, options)) = self.picture(array)? else { return Ok(None) };
            write("png", &|path| formats::save(path, &picture, options)).map(Some)
        };
        // One mostly waits for the disk, and the other for the processor.
        let (numbers, picture) = parallel::both(write_numbers, write_picture);
        Ok([numbers?].into_iter().chain(picture?).collect())
    }

    /// How to show 2D data. Without a range, what does not lie in 0 to 1 is stretched to fit.
    fn picture<'a>(&self, array: &'a Array) -> Result<Option<(Cow<'a, Array>, SaveOptions)>> {
        let (ty, shape) = (array.ty(), array.shape());
        let Some(scalar) = ty.scalar().filter(|_| shape.extents().len() == 2 && shape.count() > 0 && ty.lanes() <= 4)
        else {
            return Ok(None);
        };
        let range = self.options.range.or_else(|| {
            (!matches!(scalar, Scalar::UChar | Scalar::UShort)).then_some(())?;
            let [low, high] = colour_range(array, scalar);
            // Colours that are a little too bright are clipped, not dimmed.
            let fits = low >= 0.0 && (high <= 1.0 || (ty.lanes() > 2 && scalar.is_float()));
            Some(if fits || low >= high { [0.0, 1.0] } else { [low, high] })
        });
        let bits = (ty.lanes() == 1 && scalar.size() > 1).then_some(16);
        // Two lanes are more often a vector than grey and alpha: show them as red and green.
        let picture = match ty.lanes() {
            2 => {
                let mut bytes = zeroed(2 * array.bytes().len())?;
                for (pair, pixel) in array.bytes().chunks(ty.size()).zip(bytes.chunks_mut(2 * ty.size())) {
                    pixel[..pair.len()].copy_from_slice(pair);
                }
                Cow::Owned(Array::from_bytes(Type::vector(scalar, 3), shape, bytes)?)
            }
            _ => Cow::Borrowed(array),
        };
        Ok(Some((picture, SaveOptions { bits, range, srgb: false })))
    }
}

/// The least and the greatest finite value in the first three lanes.
fn colour_range(array: &Array, scalar: Scalar) -> [f64; 2] {
    const EMPTY: [f64; 2] = [f64::MAX, f64::MIN];
    let join = |[low, high]: [f64; 2], [other_low, other_high]: [f64; 2]| [low.min(other_low), high.max(other_high)];
    let (ty, whole) = (array.ty(), Mutex::new(EMPTY));
    parallel::each(parallel::cores(), array.bytes().chunks(parallel::SHARE), |share| {
        let colours =
            share.chunks_exact(ty.size()).flat_map(|pixel| pixel.chunks(scalar.size()).take(ty.lanes().min(3)));
        let values = colours.map(|lane| scalar.get_f64(lane)).filter(|value| value.is_finite());
        let (own, mut whole) = (values.map(|value| [value; 2]).fold(EMPTY, join), whole.lock());
        *whole = join(*whole, own);
    });
    whole.into_inner()
}
