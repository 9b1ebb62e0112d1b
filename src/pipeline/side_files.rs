//! The files that a loaded file names, as a glTF file does its buffers. They are watched, and restricted, like any other.

use std::{
    cell::RefCell,
    path::{Path, PathBuf},
};

use super::Pipeline;
use crate::{
    data::{Digest, digest},
    error::{Error, Result},
    formats,
    watch::{Files, normalize},
};

/// Those that one load has read, each with something that changes when it does, if that can be had.
#[derive(Default)]
pub(super) struct SideFilesRead(RefCell<Vec<(PathBuf, Option<Digest>)>>);

impl SideFilesRead {
    /// `name` is a path from the folder of `main`.
    pub fn read(&self, pipeline: &Pipeline, files: &Files, main: &Path, name: &str) -> Result<Vec<u8>> {
        let path = normalize(&main.with_file_name(name));
        self.0.borrow_mut().push((path.clone(), stamp(pipeline, files, &path)));
        match files.store.read(&path).map_err(|cause| Error::copy_of(&cause))? {
            Some(bytes) => Ok(bytes.to_vec()),
            None => files.store.admit(&path).and_then(|()| formats::whole_file(&path)),
        }
    }

    /// Stands for them all as they were.
    pub fn digest(&self) -> Option<Digest> {
        let stamps = self.0.borrow().iter().map(|(_, stamp)| *stamp).collect::<Option<Vec<_>>>()?;
        Some(digest(&[stamps.as_flattened()]))
    }

    /// Asking also has them watched for this version of the script.
    pub fn are_unchanged(&self, pipeline: &Pipeline, files: &Files) -> bool {
        self.0.borrow().iter().all(|(path, known)| known.is_some() && stamp(pipeline, files, path) == *known)
    }
}

fn stamp(pipeline: &Pipeline, files: &Files, path: &Path) -> Option<Digest> {
    match files.store.read(path).ok()? {
        Some(bytes) => Some(digest(&[&bytes])),
        None => files.store.admit(path).ok().and_then(|()| pipeline.stamp_on_disk(files, path)),
    }
}
