//! `clhost._native`, the part of the Python package that calls the Rust API.
//!
//! It only converts and calls. The package's own API, with its checks and its documentation, is in `../clhost`, where
//! `_native.pyi` gives the types of all that is here.

mod host;
mod input;
mod options;
mod output;
mod preset;
mod records;
mod task;
mod value;

use pyo3::prelude::*;

use records::OrRaise;

#[pyfunction]
fn devices(py: Python<'_>) -> PyResult<Vec<Bound<'_, PyAny>>> {
    let all = py.detach(clhost::devices).or_raise(py)?;
    let default = clhost::default_device(&all).ok();
    all.iter().enumerate().map(|(index, info)| records::device(py, index, info, default == Some(index))).collect()
}

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::{
        devices,
        host::{Case, Host},
        input::Input,
        output::{Memory, Output},
        preset::{preset_names, read_preset, write_preset},
        task::Task,
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
