//! The inputs that a client supplies.

use std::{
    collections::BTreeMap,
    path::PathBuf,
    sync::{Arc, OnceLock},
};

use parking_lot::{RwLock, RwLockReadGuard};
use serde::{Deserialize, Serialize};

use super::{Pipeline, Setting};
use crate::{
    data::{Array, BorrowedArray, Bytes, Digest, Scalar, Shape, Strides, Type, Value, digest},
    driver::DeviceArray,
    error::{Error, Result},
    formats::{Hints, Meaning},
    watch::normalize,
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
    /// See [`Input::file_with`].
    #[non_exhaustive]
    FileWith {
        /// The file.
        #[serde(with = "crate::any_path")]
        path: PathBuf,
        /// How to read it.
        options: BTreeMap<String, String>,
    },
    /// Plain data. If the script asks for a type, it has to be a list of such elements.
    Value(Value),
    /// Named inputs, which the script gets as one table. A name such as `faces/part` is in a table within that.
    Record(BTreeMap<String, Input>),
    /// See [`Input::npy`].
    #[non_exhaustive]
    Npy(BorrowedArray),
}

/// All of an [`Input`] but its bytes, which cross to another process in shared memory.
#[derive(Clone, Serialize, Deserialize)]
pub enum InputForm {
    /// One that has no bytes: a file, or plain data.
    Whole(Box<Input>),
    Array(Type, Shape),
    Borrowed(Type, Shape, Strides),
    WithMeaning(Box<InputForm>, Meaning),
    Record(BTreeMap<String, InputForm>),
    Npy,
}

impl Input {
    /// A file, with what it cannot say of itself: any of the [options](Self::is_file_option) that `cl.load` has for
    /// that, each as a person would type it. They take the place of the script's own, but for its `shape`.
    pub fn file_with(path: impl Into<PathBuf>, options: BTreeMap<String, String>) -> Self {
        if options.is_empty() { Self::File(path.into()) } else { Self::FileWith { path: path.into(), options } }
    }

    /// Whether [`file_with`](Self::file_with) has an option of this name, such as `separator`, `bits` or `shape`.
    pub fn is_file_option(name: &str) -> bool {
        name == "shape" || Hints::NAMES.contains(&name)
    }

    /// An array as NumPy saves it: the contents of a `.npy` file, which are borrowed and read on the host's thread.
    /// The type that the script asks for decides whether its last axis is lanes. It then converts as an array does.
    pub fn npy(contents: impl AsRef<[u8]> + Send + Sync + 'static) -> Result<Self> {
        let length = contents.as_ref().len();
        BorrowedArray::new(contents, Scalar::UChar.into(), length.into(), Strides::default()).map(Self::Npy)
    }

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
        match self.without_meaning().0 {
            Self::Record(members) => members.values().any(Self::is_on_device),
            input => matches!(input, Self::Device(_)),
        }
    }

    fn with_full_path(self) -> Self {
        let full = |path: PathBuf| normalize(&std::path::absolute(&path).unwrap_or(path));
        match self {
            Self::File(path) => Self::File(full(path)),
            Self::FileWith { path, options } => Self::FileWith { path: full(path), options },
            Self::WithMeaning(input, meaning) => input.with_full_path().with_meaning(meaning),
            Self::Record(members) => {
                Self::Record(members.into_iter().map(|(name, it)| (name, it.with_full_path())).collect())
            }
            other => other,
        }
    }

    /// Its form, and the bytes of each of its arrays. `None` for one that cannot leave this process.
    pub(crate) fn to_parts(&self) -> Option<(InputForm, Vec<&[u8]>)> {
        match self {
            Self::File(_) | Self::FileWith { .. } | Self::Value(_) => {
                Some((InputForm::Whole(self.clone().into()), vec![]))
            }
            Self::Array(array) => Some((InputForm::Array(array.ty().clone(), array.shape()), vec![array.bytes()])),
            Self::Device(_) => None,
            Self::Borrowed(array) => {
                let (ty, shape, strides, bytes) = array.parts();
                Some((InputForm::Borrowed(ty.clone(), shape, strides), vec![bytes]))
            }
            Self::Npy(contents) => Some((InputForm::Npy, vec![contents.parts().3])),
            Self::WithMeaning(input, meaning) => {
                input.to_parts().map(|(form, bytes)| (InputForm::WithMeaning(form.into(), *meaning), bytes))
            }
            Self::Record(members) => {
                let (mut forms, mut all) = (BTreeMap::new(), Vec::new());
                for (name, member) in members {
                    let (form, bytes) = member.to_parts()?;
                    forms.insert(name.clone(), form);
                    all.extend(bytes);
                }
                Some((InputForm::Record(forms), all))
            }
        }
    }

    /// The reverse of `to_parts`, over copies of the bytes.
    pub(crate) fn from_parts(form: InputForm, bytes: &mut dyn Iterator<Item = Bytes>) -> Result<Self> {
        let mut next = || bytes.next().ok_or_else(|| Error::new("an input has lost its bytes"));
        match form {
            InputForm::Whole(input) => Ok(*input),
            InputForm::Array(ty, shape) => Array::over(ty, shape, next()?).map(Self::Array),
            InputForm::Borrowed(ty, shape, strides) => {
                BorrowedArray::over(ty, shape, strides, next()?).map(Self::Borrowed)
            }
            InputForm::Npy => {
                let contents = next()?;
                BorrowedArray::over(Scalar::UChar.into(), contents.len().into(), Strides::default(), contents)
                    .map(Self::Npy)
            }
            InputForm::WithMeaning(form, meaning) => Ok(Self::from_parts(*form, bytes)?.with_meaning(meaning)),
            InputForm::Record(forms) => {
                let members = forms.into_iter().map(|(name, form)| Ok((name, Self::from_parts(form, bytes)?)));
                members.collect::<Result<_>>().map(Self::Record)
            }
        }
    }

    /// Stands for the contents of one in host memory.
    fn digest(&self) -> Digest {
        let Some((form, bytes)) = self.to_parts() else { return Digest::default() };
        digest(&[&[&serde_json::to_vec(&form).unwrap_or_default()[..]], &bytes[..]].concat())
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

    pub(super) fn contents(&self, input: &Input) -> Digest {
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
    /// Whether it is a mesh: a file of one, or an [`Input::Record`] with `positions`. It then has no `ty`.
    #[serde(default)]
    pub is_mesh: bool,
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
        let crossed = Input::from_parts(form, &mut bytes.into_iter().map(|it| Bytes::Own(it.into()))).unwrap();
        let (Input::Borrowed(array), Some(Meaning::Numbers)) = crossed.without_meaning() else { panic!("{crossed:?}") };
        assert_eq!(array.gather().unwrap().bytes(), [3, 4, 1, 2]);
    }
}
