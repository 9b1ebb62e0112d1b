//! Bytes that are the host's own, or that something else keeps in place.

use std::{
    any::Any,
    ops::Deref,
    panic::{RefUnwindSafe, UnwindSafe},
    sync::Arc,
};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// Memory that stays as it is until this is dropped, such as a mapping that is shared with another process.
pub trait Backing: Any + Send + Sync + UnwindSafe + RefUnwindSafe {
    fn bytes(&self) -> &[u8];
}

/// Bytes that never change. A clone of foreign ones shares them.
#[derive(Clone)]
pub enum Bytes {
    Own(Vec<u8>),
    Foreign(Arc<dyn Backing>),
}

impl Bytes {
    /// Copies only foreign bytes.
    pub fn into_vec(self) -> Vec<u8> {
        match self {
            Self::Own(bytes) => bytes,
            Self::Foreign(backing) => backing.bytes().to_vec(),
        }
    }

    /// What keeps them in place, if that is a `T`.
    pub fn backing<T: Backing>(&self) -> Option<&T> {
        if let Self::Foreign(backing) = self { (&**backing as &dyn Any).downcast_ref() } else { None }
    }
}

impl Deref for Bytes {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        match self {
            Self::Own(bytes) => bytes,
            Self::Foreign(backing) => backing.bytes(),
        }
    }
}

impl PartialEq for Bytes {
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}

impl Serialize for Bytes {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (**self).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Bytes {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Vec::deserialize(deserializer).map(Self::Own)
    }
}
