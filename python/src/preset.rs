//! Presets.

use std::{collections::BTreeMap, path::PathBuf};

use clhost::Preset;
use pyo3::prelude::*;

use crate::{
    host::Host,
    records::{self, OrRaise},
    value,
};

/// Each input's file, and the options for reading it.
type Files = BTreeMap<String, (PathBuf, BTreeMap<String, String>)>;

#[pyfunction]
pub fn preset_names(script: PathBuf) -> Vec<String> {
    Preset::names(&script)
}

#[pyfunction]
pub fn read_preset<'py>(
    py: Python<'py>,
    host: &Host,
    script: PathBuf,
    name: &str,
) -> PyResult<(Bound<'py, PyAny>, Files)> {
    let Preset { params, inputs, mut input_options, .. } = Preset::find(&script, name).or_raise(py)?;
    let schema = host.declared(py)?;
    for param in schema.iter().flat_map(|schema| &schema.params) {
        params.get(&param.name).map(|setting| param.accept(setting)).transpose().or_raise(py)?;
    }
    let with_options = |(name, path)| {
        let options = input_options.remove(&name).unwrap_or_default();
        (name, (path, options))
    };
    Ok((records::settings(py, &params, schema.as_ref())?, inputs.into_iter().map(with_options).collect()))
}

#[pyfunction]
pub fn write_preset(
    py: Python<'_>,
    host: &Host,
    script: PathBuf,
    name: &str,
    params: BTreeMap<String, Bound<'_, PyAny>>,
    files: Files,
    replace: bool,
) -> PyResult<PathBuf> {
    let (mut preset, path) = (Preset::default(), Preset::path(&script, name));
    if !replace && path.exists() {
        return Err(records::misuse(py, &format!("there is a preset {} already", path.display())));
    }
    for (name, value) in params {
        preset.params.insert(name, value::from_python(&value)?.into());
    }
    for (name, (path, options)) in files {
        preset.input_options.extend((!options.is_empty()).then(|| (name.clone(), options)));
        preset.inputs.insert(name, path);
    }
    preset.save(&path, &host.declared(py)?.unwrap_or_default().params).or_raise(py)?;
    Ok(path)
}
