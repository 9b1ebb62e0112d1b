//! The standard library's files, which are built in: Lua modules under `cl/`, and OpenCL C under `clhost/`.

use std::{path::Path, sync::Arc};

/// The folder that they appear to be in. It is no real one's name, since the host's own paths are all absolute.
pub const FOLDER: &str = "(stdlib)";

const FILES: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/stdlib.rs"));

/// The file with this name under [`FOLDER`]. `CLHOST_STDLIB` reads them from a checkout, to work on them without a rebuild.
pub fn read(name: &Path) -> Option<Arc<[u8]>> {
    match std::env::var_os("CLHOST_STDLIB") {
        Some(folder) => std::fs::read(Path::new(&folder).join(name)).ok().map(Into::into),
        None => FILES.iter().find(|(known, _)| Path::new(known) == name).map(|(_, text)| (*text).into()),
    }
}
