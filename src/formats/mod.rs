//! Arrays, records and plain data, to and from files.
//!
//! | | |
//! |---|---|
//! | `format` | The formats, and which one a file is in. |
//! | `load`, `hints`, `incoming` | Reading a file; what a file cannot say of itself; and an array that is read in pieces. |
//! | `encoding`, `plan` | The options of a save, and what they come to for one file. |
//! | `save`, `sequence`, `outgoing` | Writing one file; writing frames as they come; and an array that is given in pieces. |
//! | `convert`, `develop`, `mips`, `sheet` | Changing types, and making pictures of values. |
//! | `mesh` | Meshes, and their formats. |
//! | `atomic`, `batch` | Replacing one file, or several, whole or not at all. |
//! | the rest | A format each. |

mod atomic;
mod batch;
mod convert;
mod csv;
#[cfg(feature = "dds")]
mod dds;
mod develop;
mod encoding;
mod exr;
mod format;
#[cfg(feature = "gif")]
mod gif;
mod hdr;
mod hints;
mod incoming;
mod json;
mod load;
mod mesh;
#[cfg(feature = "dds")]
mod mips;
mod npy;
#[cfg(feature = "npz")]
mod npz;
mod outgoing;
mod picture;
mod plan;
mod png;
mod raw;
mod save;
mod sequence;
mod sheet;
mod tga;
#[cfg(feature = "tiff")]
mod tiff;

pub(crate) use atomic::{Replaced, UNFINISHED, folder_of, write_atomically};
pub(crate) use batch::Batch;
pub use convert::Meaning;
pub(crate) use convert::convert;
#[cfg(feature = "dds")]
pub(crate) use dds::compress_and_expand;
pub(crate) use encoding::{Channels, Compression, Encoding, Mips, Range, Srgb};
pub(crate) use format::Format;
pub(crate) use hints::Hints;
pub(crate) use incoming::Incoming;
pub(crate) use json::array as array_of;
pub(crate) use load::{Contents, Doubts, LoadOptions, SideFiles, load, load_bytes, whole_file};
pub(crate) use mesh::{from_record as mesh_of, stand_in as stand_in_mesh};
pub(crate) use npy::{data as npy_data, supplied as supplied_npy, write as write_npy};
pub(crate) use outgoing::{Outgoing, bands};
pub(crate) use plan::{Form, Plan};
pub(crate) use save::{Data, Written, save_array, save_bytes, save_value};
pub(crate) use sequence::Sequence;

use crate::error::Error;

fn io_error(error: std::io::Error) -> Error {
    let text = error.to_string();
    Error::new(text.split(" (os error").next().unwrap_or_default())
}
