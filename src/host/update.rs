//! Several changes as one.

use std::{collections::BTreeMap, path::PathBuf};

use serde::{Deserialize, Serialize};

use crate::pipeline::{Input, Setting};

/// Changes to params, inputs and files that the script sees all together, or not at all.
///
/// ```
/// # use clhost::{Array, Update};
/// let positions = Array::new(&[[0.0f32; 4]; 3], &[3])?;
/// let normals = Array::new(&[[0.0f32, 0.0, 1.0, 0.0]; 3], &[3])?;
/// let update = Update::new().input("positions", positions).input("normals", normals).param("smooth", true);
/// # Ok::<(), clhost::Error>(())
/// ```
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[must_use]
pub struct Update {
    pub(super) params: BTreeMap<String, Option<Setting>>,
    pub(super) inputs: BTreeMap<String, Option<Input>>,
    pub(super) files: BTreeMap<PathBuf, Option<Vec<u8>>>,
}

impl Update {
    /// An update that changes nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets a param.
    pub fn param(mut self, name: impl Into<String>, value: impl Into<Setting>) -> Self {
        self.params.insert(name.into(), Some(value.into()));
        self
    }

    /// Lets a param follow the script's default again.
    pub fn unset_param(mut self, name: impl Into<String>) -> Self {
        self.params.insert(name.into(), None);
        self
    }

    /// Supplies an input.
    pub fn input(mut self, name: impl Into<String>, input: impl Into<Input>) -> Self {
        self.inputs.insert(name.into(), Some(input.into()));
        self
    }

    /// Takes an input back, so that the script has its own default again.
    pub fn unset_input(mut self, name: impl Into<String>) -> Self {
        self.inputs.insert(name.into(), None);
        self
    }

    /// Gives new contents to a [file in memory](super::HostBuilder::file).
    pub fn file(mut self, name: impl Into<PathBuf>, contents: impl Into<Vec<u8>>) -> Self {
        self.files.insert(name.into(), Some(contents.into()));
        self
    }

    /// Leaves a file that was in memory to the disk again.
    pub fn unset_file(mut self, name: impl Into<PathBuf>) -> Self {
        self.files.insert(name.into(), None);
        self
    }
}
