//! Inputs, which the package puts together from the user's objects.

use std::{collections::BTreeMap, path::PathBuf};

use clhost::Meaning;
use pyo3::{prelude::*, pybacked::PyBackedBytes};

use crate::{records::OrRaise, value};

#[pyclass(frozen)]
pub struct Input(pub clhost::Input);

#[pymethods]
impl Input {
    #[staticmethod]
    fn file(path: PathBuf, options: BTreeMap<String, String>) -> Self {
        Self(clhost::Input::file_with(path, options))
    }

    /// Python's `bytes` never change, so the host can read them on its own thread with no copy.
    #[staticmethod]
    fn npy(py: Python<'_>, contents: PyBackedBytes) -> PyResult<Self> {
        clhost::Input::npy(contents).map(Self).or_raise(py)
    }

    #[staticmethod]
    fn value(value: &Bound<'_, PyAny>) -> PyResult<Self> {
        value::from_python(value).map(clhost::Input::Value).map(Self)
    }

    #[staticmethod]
    fn record(members: BTreeMap<String, Py<Self>>) -> Self {
        Self(clhost::Input::Record(members.into_iter().map(|(name, it)| (name, it.get().0.clone())).collect()))
    }

    fn with_meaning(&self, is_pixels: bool) -> Self {
        Self(self.0.clone().with_meaning(if is_pixels { Meaning::Pixels } else { Meaning::Numbers }))
    }
}
