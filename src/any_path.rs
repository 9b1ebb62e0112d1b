//! For `#[serde(with = "crate::any_path")]`: serialises paths that are not Unicode, which serde refuses.
//! One that is Unicode is a plain string, as it is to serde.

use std::{collections::BTreeMap, ffi::OsString, path::PathBuf};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de::DeserializeOwned};

pub fn serialize<S: Serializer>(value: &impl HoldsPaths, serializer: S) -> Result<S::Ok, S::Error> {
    value.clone().pack().serialize(serializer)
}

pub fn deserialize<'de, D: Deserializer<'de>, T: HoldsPaths>(deserializer: D) -> Result<T, D::Error> {
    T::Packed::deserialize(deserializer).map(T::unpack)
}

/// A path, or a container of paths.
pub trait HoldsPaths: Clone {
    type Packed: Serialize + DeserializeOwned;
    fn pack(self) -> Self::Packed;
    fn unpack(packed: Self::Packed) -> Self;
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
pub enum PackedPath {
    Unicode(String),
    Other(OsString),
}

impl HoldsPaths for PathBuf {
    type Packed = PackedPath;

    fn pack(self) -> PackedPath {
        self.into_os_string().into_string().map_or_else(PackedPath::Other, PackedPath::Unicode)
    }

    fn unpack(packed: PackedPath) -> Self {
        match packed {
            PackedPath::Unicode(text) => text.into(),
            PackedPath::Other(name) => name.into(),
        }
    }
}

impl<T: HoldsPaths> HoldsPaths for Option<T> {
    type Packed = Option<T::Packed>;

    fn pack(self) -> Self::Packed {
        self.map(T::pack)
    }

    fn unpack(packed: Self::Packed) -> Self {
        packed.map(T::unpack)
    }
}

impl<T: HoldsPaths> HoldsPaths for Vec<T> {
    type Packed = Vec<T::Packed>;

    fn pack(self) -> Self::Packed {
        self.into_iter().map(T::pack).collect()
    }

    fn unpack(packed: Self::Packed) -> Self {
        packed.into_iter().map(T::unpack).collect()
    }
}

/// The paths are in the first of the pair.
impl<T: HoldsPaths, Rest: Clone + Serialize + DeserializeOwned> HoldsPaths for (T, Rest) {
    type Packed = (T::Packed, Rest);

    fn pack(self) -> Self::Packed {
        (self.0.pack(), self.1)
    }

    fn unpack((first, rest): Self::Packed) -> Self {
        (T::unpack(first), rest)
    }
}

impl<T: Clone + Serialize + DeserializeOwned> HoldsPaths for BTreeMap<PathBuf, T> {
    type Packed = Vec<(PackedPath, T)>;

    fn pack(self) -> Self::Packed {
        self.into_iter().map(HoldsPaths::pack).collect()
    }

    fn unpack(packed: Self::Packed) -> Self {
        packed.into_iter().map(HoldsPaths::unpack).collect()
    }
}
