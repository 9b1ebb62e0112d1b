//! Data on its way in: inputs from the client, and files that a script loads.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
};

use parking_lot::{RwLock, RwLockReadGuard};
use serde::{Deserialize, Serialize};

use super::{Pipeline, Setting, meaning::convert};
use crate::{
    compute::{Memory, Savepoint},
    data::{Array, BorrowedArray, Bytes, Digest, Number, Part, Shape, Strides, Type, digest},
    driver::{DeviceArray, ImageFormat},
    error::{Error, Result, code},
    formats::{self, LoadOptions, Meaning},
    watch::{Files, normalize},
};

/// A script may hold an input for a frame or two after it has been replaced, as "the one before".
const COLLECTIONS_PER_LOAN: u8 = 3;

/// What a client supplies for `cl.input`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Input {
    /// A file, read as by `cl.load` and watched like one.
    File(#[serde(with = "crate::any_path")] PathBuf),
    /// Data. Unless it is given a [`Meaning`], it converts as pixels do if it is 2D and of `uchar` or `ushort`, and
    /// otherwise exactly.
    Array(Array),
    /// Memory in the tool's [context](crate::HostBuilder::context). The script reads it in place if it is
    /// what the script asks for; otherwise it is converted as an array is, by way of host memory.
    #[serde(skip)]
    Device(DeviceArray),
    /// Data in the tool's memory, which is read on the host's thread and converted as an array is.
    Borrowed(BorrowedArray),
    /// See [`Input::with_meaning`].
    #[non_exhaustive]
    WithMeaning(Box<Input>, Meaning),
}

/// All of an [`Input`] but its bytes, which cross to another process in shared memory.
#[derive(Clone, Serialize, Deserialize)]
pub enum InputForm {
    File(#[serde(with = "crate::any_path")] PathBuf),
    Array(Type, Shape),
    Borrowed(Type, Shape, Strides),
    WithMeaning(Box<InputForm>, Meaning),
}

impl Input {
    /// Says whether it holds pixels or numbers. A script that says so itself has the last word.
    #[must_use]
    pub fn with_meaning(self, meaning: Meaning) -> Self {
        match self {
            Self::WithMeaning(input, _) => Self::WithMeaning(input, meaning),
            input => Self::WithMeaning(input.into(), meaning),
        }
    }

    /// The file or the data itself, and what the client has said of it.
    pub(crate) fn without_meaning(&self) -> (&Self, Option<Meaning>) {
        match self {
            Self::WithMeaning(input, meaning) => (input.without_meaning().0, Some(*meaning)),
            input => (input, None),
        }
    }

    fn is_on_device(&self) -> bool {
        matches!(self.without_meaning().0, Self::Device(_))
    }

    fn with_full_path(self) -> Self {
        match self {
            Self::File(path) => Self::File(normalize(&std::path::absolute(&path).unwrap_or(path))),
            Self::WithMeaning(input, meaning) => input.with_full_path().with_meaning(meaning),
            other => other,
        }
    }

    /// `None` for one that cannot leave this process.
    pub(crate) fn to_parts(&self) -> Option<(InputForm, &[u8])> {
        match self {
            Self::File(path) => Some((InputForm::File(path.clone()), &[])),
            Self::Array(array) => Some((InputForm::Array(array.ty().clone(), array.shape()), array.bytes())),
            Self::Device(_) => None,
            Self::Borrowed(array) => {
                let (ty, shape, strides, bytes) = array.parts();
                Some((InputForm::Borrowed(ty.clone(), shape, strides), bytes))
            }
            Self::WithMeaning(input, meaning) => {
                input.to_parts().map(|(form, bytes)| (InputForm::WithMeaning(form.into(), *meaning), bytes))
            }
        }
    }

    /// The reverse of `to_parts`, over a copy of the bytes.
    pub(crate) fn from_parts(form: InputForm, bytes: Bytes) -> Result<Self> {
        match form {
            InputForm::File(path) => Ok(Self::File(path)),
            InputForm::Array(ty, shape) => Array::over(ty, shape, bytes).map(Self::Array),
            InputForm::Borrowed(ty, shape, strides) => {
                BorrowedArray::over(ty, shape, strides, bytes).map(Self::Borrowed)
            }
            InputForm::WithMeaning(form, meaning) => Ok(Self::from_parts(*form, bytes)?.with_meaning(meaning)),
        }
    }

    /// Stands for the contents of one in host memory.
    fn digest(&self) -> Digest {
        let Some((form, bytes)) = self.to_parts() else { return Digest::default() };
        digest(&[&serde_json::to_vec(&form).unwrap_or_default(), bytes])
    }
}

impl From<Array> for Input {
    fn from(array: Array) -> Self {
        Self::Array(array)
    }
}

impl From<BorrowedArray> for Input {
    fn from(array: BorrowedArray) -> Self {
        Self::Borrowed(array)
    }
}

impl From<DeviceArray> for Input {
    fn from(array: DeviceArray) -> Self {
        Self::Device(array)
    }
}

/// One input that a client has supplied.
pub struct Supplied {
    input: RwLock<Input>,
    /// Tells it from all others that the host has been given.
    revision: u64,
    /// Found on the script's thread, when it is first needed.
    contents: OnceLock<Digest>,
}

impl Supplied {
    pub fn new(input: Input, revision: u64) -> Self {
        Self { input: input.with_full_path().into(), revision, contents: OnceLock::new() }
    }

    pub fn revision(&self) -> u64 {
        self.revision
    }

    pub fn input(&self) -> RwLockReadGuard<'_, Input> {
        self.input.read_recursive()
    }

    /// Puts a copy in the place of the input, and gives that, for the caller to let go of.
    pub fn exchange(&self, copy: Input) -> Input {
        std::mem::replace(&mut self.input.write(), copy)
    }

    fn contents(&self, input: &Input) -> Digest {
        *self.contents.get_or_init(|| {
            // The same device memory may well have new contents.
            if input.is_on_device() { digest(&[b"loan", &self.revision.to_le_bytes()]) } else { input.digest() }
        })
    }
}

/// An input as the script declared it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct InputInfo {
    /// Its name.
    pub name: String,
    /// The type that it is converted to.
    pub ty: Option<Type>,
    /// Whether the script has no default for it.
    pub required: bool,
}

/// Data that has been put on a device, kept so that the next version of the script finds it there.
pub struct Loaded {
    key: Digest,
    /// A savepoint of one view.
    saved: Savepoint,
    bytes: usize,
    pub version: u64,
}

impl Pipeline {
    /// Sets what `cl.param` and `cl.input` give from now on.
    pub fn give(&self, params: BTreeMap<String, Setting>, inputs: BTreeMap<String, Arc<Supplied>>) {
        self.settings.replace(params);
        let replaced = self.inputs.replace(inputs);
        let is_gone = |name: &String, old: &Arc<Supplied>| {
            self.inputs.borrow().get(name).is_none_or(|new| !Arc::ptr_eq(old, new))
        };
        if replaced.iter().any(|(name, old)| old.input().is_on_device() && is_gone(name, old)) {
            self.collections_owed.set(COLLECTIONS_PER_LOAN);
        }
    }

    /// Call after a run, frame or action: memory that the tool has replaced goes back without waiting for Lua's collector.
    pub fn return_loans(&self) {
        if let Some(owed) = self.collections_owed.get().checked_sub(1) {
            self.collections_owed.set(owed);
            self.compute.work().return_loans();
        }
    }

    /// The input that the client has supplied under `name`, on the current device.
    pub fn input(&self, files: &Files, name: &str, options: &LoadOptions, as_image: bool) -> Result<Option<Memory>> {
        let Some(supplied) = self.inputs.borrow().get(name).cloned() else { return Ok(None) };
        let input = supplied.input();
        let contents = supplied.contents(&input);
        let memory = self.put_on_device(files, name, (&input, contents), options, as_image);
        memory.map(Some).map_err(|error| error.within(format_args!("input '{name}'")))
    }

    fn put_on_device(
        &self,
        files: &Files,
        name: &str,
        (input, contents): (&Input, Digest),
        options: &LoadOptions,
        as_image: bool,
    ) -> Result<Memory> {
        let converted = |read: &dyn Fn() -> Result<Array>| {
            let read = || convert(read()?, options);
            self.memoized(Path::new(name), Some(contents), files.version(), options, as_image, read)
        };
        match input {
            Input::File(path) => self.load_from_disk(files, path, options, as_image),
            Input::Array(array) => converted(&|| Ok(array.clone())),
            Input::Borrowed(array) => converted(&|| array.gather()),
            Input::Device(array) => {
                let memory = self.compute.work().adopt(array)?;
                let is_as_wanted = options.ty.as_ref().is_none_or(|ty| ty == array.ty()) && !options.srgb;
                if is_as_wanted && array.is_image() == as_image {
                    memory.set_identity(contents);
                    return Ok(memory);
                }
                converted(&|| self.compute.work().read(&memory, Part::Whole))
            }
            Input::WithMeaning(input, meaning) => {
                let options = LoadOptions { meaning: options.meaning.or(Some(*meaning)), ..options.clone() };
                self.put_on_device(files, name, (input, contents), &options, as_image)
            }
        }
    }

    /// A file that the script names, as a buffer or an image on the current device.
    pub fn load(&self, files: &Files, path: &Path, options: &LoadOptions, as_image: bool) -> Result<Memory> {
        let blame = |error: Error| error.within(format_args!("cannot load {}", files.name(path)));
        let Some(bytes) = files.store.read(path).map_err(|cause| blame(Error::copy_of(&cause)))? else {
            files.store.admit(path)?;
            return self.load_from_disk(files, path, options, as_image);
        };
        let read = || formats::load_bytes(path, &bytes, &self.bounded(options)?);
        self.memoized(path, Some(digest(&[&bytes])), files.version(), options, as_image, read).map_err(blame)
    }

    fn load_from_disk(&self, files: &Files, path: &Path, options: &LoadOptions, as_image: bool) -> Result<Memory> {
        let read = || formats::load(path, &self.bounded(options)?);
        let loaded = self.memoized(path, files.track(path), files.version(), options, as_image, read);
        loaded.map_err(|error| error.within(format_args!("cannot load {}", files.name(path))))
    }

    /// So that a file which the device could not hold is refused before it is read.
    fn bounded(&self, options: &LoadOptions) -> Result<LoadOptions> {
        Ok(LoadOptions { largest: Some(self.compute.scheduler().device()?.info().max_allocation), ..options.clone() })
    }

    fn memoized(
        &self,
        name: &Path,
        contents: Option<Digest>,
        version: u64,
        options: &LoadOptions,
        as_image: bool,
        read: impl FnOnce() -> Result<Array>,
    ) -> Result<Memory> {
        let upload = || {
            let array = read()?;
            let (array, format) = if as_image { as_pixels(array).map(|(a, f)| (a, Some(f)))? } else { (array, None) };
            self.compute.work().upload(array, format)
        };
        let Some(contents) = contents.filter(|_| self.is_live.get()) else { return upload() };
        let how = format!("{options:?} {as_image} {}", self.compute.scheduler().device()?.index());
        let key = digest(&[&contents, how.as_bytes()]);
        if let Some(loaded) = self.loads.borrow_mut().get_mut(name).into_iter().flatten().find(|known| known.key == key)
        {
            loaded.version = loaded.version.max(version);
            return Ok(loaded.saved.copies().remove(0));
        }
        let memory = upload()?;
        memory.set_identity(key);
        let mut loads = self.loads.borrow_mut();
        // Frames that load a file each, or an input that changes with every stroke, must not pile up.
        let kept_bytes: usize = loads.values().flatten().map(|loaded| loaded.bytes).sum();
        let known = loads.entry(name.into()).or_default();
        known.drain(..known.len().saturating_sub(1));
        if (kept_bytes + memory.bytes()) as u64 <= (memory.device().info().memory / 8).min(1 << 30) {
            known.push(Loaded { key, saved: self.compute.work().save([&memory])?, bytes: memory.bytes(), version });
        }
        Ok(memory)
    }
}

/// Images have no three-lane formats, so RGB gets an opaque alpha.
fn as_pixels(array: Array) -> Result<(Array, ImageFormat)> {
    let (mut ty, shape) = (array.ty().clone(), array.shape());
    let mut bytes = array.into_bytes();
    if let (Some(scalar), 3) = (ty.scalar(), ty.lanes()) {
        ty = Type::vector(scalar, 4);
        let opaque = if scalar.is_float() { 1 } else { scalar.limits().1 as i64 };
        for pixel in bytes.chunks_exact_mut(ty.size()) {
            scalar.put(Number::Int(opaque), &mut pixel[3 * scalar.size()..]);
        }
    }
    let format = ImageFormat::holding(&ty)
        .ok_or_else(|| Error::coded(code::IMAGE_FORMAT_NOT_SUPPORTED, format!("no image format holds {ty}")))?;
    Ok((Array::from_bytes(ty, shape, bytes)?, format))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_borrowed_input_with_a_meaning_crosses_in_parts() {
        let (ty, shape) = (Type::parse("uchar").unwrap(), Shape::new(&[2, 2]).unwrap());
        let array = BorrowedArray::new(vec![1u8, 2, 0, 3, 4], ty, shape, Strides::default().offset(3).row(-3));
        let input = Input::from(array.unwrap()).with_meaning(Meaning::Numbers);
        let (form, bytes) = input.to_parts().unwrap();
        let form = serde_json::from_str(&serde_json::to_string(&form).unwrap()).unwrap();
        let crossed = Input::from_parts(form, Bytes::Own(bytes.into())).unwrap();
        let (Input::Borrowed(array), Some(Meaning::Numbers)) = crossed.without_meaning() else { panic!("{crossed:?}") };
        assert_eq!(array.gather().unwrap().bytes(), [3, 4, 1, 2]);
    }
}
