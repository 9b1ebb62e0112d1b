//! Host-side data with no device and no Lua in it: types, shapes, values and arrays.

mod array;
mod borrowed;
mod bytes;
mod encode;
mod graph;
mod lattice;
mod members;
mod repack;
mod scalar;
mod shape;
mod statistics;
mod strides;
mod text;
mod types;
mod value;

pub use array::{Array, Element};
pub(crate) use array::{copied, zeroed};
pub use borrowed::BorrowedArray;
pub(crate) use bytes::{Backing, Bytes};
pub(crate) use encode::{Peek, Source, decode, encode};
pub(crate) use graph::{Graph, Node, Table};
pub(crate) use lattice::Lattice;
pub(crate) use scalar::Number;
pub use scalar::Scalar;
pub use shape::Shape;
pub(crate) use shape::{Part, Region};
pub use statistics::{Statistics, Summary};
pub use strides::Strides;
pub(crate) use text::{decode_text, lossy_text};
pub(crate) use types::Layout;
pub use types::{Field, Type};
pub use value::Value;

/// A BLAKE3 hash that stands for some content.
pub(crate) type Digest = [u8; 32];

/// Hashes a list of byte strings; where one ends and the next begins is part of the hash.
pub(crate) fn digest(parts: &[&[u8]]) -> Digest {
    let mut hasher = blake3::Hasher::new();
    for part in parts {
        hasher.update(&(part.len() as u64).to_le_bytes()).update(part);
    }
    hasher.finalize().into()
}
