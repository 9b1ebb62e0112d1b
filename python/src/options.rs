//! A host's options, with the Python functions among them.

use std::{collections::BTreeMap, path::PathBuf, time::Duration};

use anyhow::{Context, anyhow};
use clhost::{Arg, HostBuilder, NativeKernel, Value};
use pyo3::{
    IntoPyObjectExt,
    exceptions::{PyTypeError, PyValueError},
    prelude::*,
    pybacked::PyBackedBytes,
    types::{PyByteArray, PyBytes, PyDict},
};

use crate::{
    output::{Output, layout},
    value,
};

/// One option, ready to be applied on any thread.
type Choice = Box<dyn FnOnce(HostBuilder) -> HostBuilder + Send>;

type Callables = BTreeMap<String, Py<PyAny>>;

pub struct Options(Vec<Choice>);

impl Options {
    /// An option that is `None` keeps its default.
    pub fn new(given: &Bound<'_, PyDict>) -> PyResult<Self> {
        let parse = |(name, value): (Bound<'_, PyAny>, _)| {
            choice(&name.to_string(), &value).map_err(|error| {
                let py = given.py();
                PyErr::from_type(error.get_type(py), format!("option '{name}': {}", error.value(py)))
            })
        };
        given.iter().filter(|(_, value)| !value.is_none()).map(parse).collect::<PyResult<_>>().map(Self)
    }

    pub fn apply(self, builder: HostBuilder) -> HostBuilder {
        self.0.into_iter().fold(builder, |builder, choice| choice(builder))
    }
}

pub fn duration(seconds: f64) -> PyResult<Duration> {
    Duration::try_from_secs_f64(seconds)
        .map_err(|_| PyValueError::new_err(format!("{seconds} is not a time in seconds")))
}

fn with<T: Send + 'static>(value: T, set: fn(HostBuilder, T) -> HostBuilder) -> Choice {
    Box::new(move |builder| set(builder, value))
}

fn with_each<T: Send + 'static>(all: BTreeMap<String, T>, set: fn(HostBuilder, String, T) -> HostBuilder) -> Choice {
    Box::new(move |builder| all.into_iter().fold(builder, |builder, (name, it)| set(builder, name, it)))
}

fn choice(name: &str, value: &Bound<'_, PyAny>) -> PyResult<Choice> {
    Ok(match name {
        "args" => with(value.extract::<Vec<String>>()?, HostBuilder::args),
        "check" => with(value.extract()?, HostBuilder::check),
        "device" => with(value.to_string(), HostBuilder::device),
        "device_memory_limit" => with(value.extract()?, HostBuilder::device_memory_limit),
        "files" => with_each::<PyBackedBytes>(value.extract()?, HostBuilder::file),
        "frames" => with(value.extract()?, HostBuilder::frames),
        "functions" => with_each(value.extract()?, |builder, module, functions: Callables| {
            functions.into_iter().fold(builder, |builder, (name, it)| builder.function(&module, name, kernel(it)))
        }),
        "hang_timeout" => with(duration(value.extract()?)?, HostBuilder::hang_timeout),
        "isolated" => with(value.extract()?, HostBuilder::isolated),
        "lua_memory_limit" => with(value.extract()?, HostBuilder::lua_memory_limit),
        "natives" => with_each(value.extract()?, |builder, name, it| builder.native(name, kernel(it))),
        "on_sequence" => with(value.clone().unbind(), |builder, take| {
            builder.on_sequence(move |frame| in_python(|py| take.call1(py, (Output(frame),)).map(drop)))
        }),
        "poll" => with(duration(value.extract()?)?, HostBuilder::poll),
        "restrict" => with(value.extract::<PathBuf>()?, HostBuilder::restrict),
        "time_limit" => with(duration(value.extract()?)?, HostBuilder::time_limit),
        "watch" => with(value.extract()?, HostBuilder::watch),
        "worker" => with(value.extract::<PathBuf>()?, HostBuilder::worker),
        _ => return Err(PyTypeError::new_err("a host has no such option")),
    })
}

/// From one of the host's threads. An exception becomes its text, which the package knows again in the script's error.
fn in_python<T>(work: impl FnOnce(Python<'_>) -> PyResult<T>) -> anyhow::Result<T> {
    Python::try_attach(|py| work(py).map_err(|error| anyhow!("{}", error.value(py)))).context("Python is ending")?
}

/// A buffer is passed as a tuple of its bytes and their layout. The bytes are a copy, since Python may hold on to them.
fn kernel(function: Py<PyAny>) -> NativeKernel {
    NativeKernel::new(move |args| -> anyhow::Result<Value> {
        in_python(|py| {
            let mut copies = Vec::new();
            let pass = |arg: &Arg<'_>| match arg {
                Arg::Value(it) => value::to_python(py, it),
                Arg::View(view) if view.is_writable() => {
                    let copy = copies.push_mut(PyByteArray::new(py, view.bytes()));
                    (&*copy, layout(view.ty(), view.shape())).into_bound_py_any(py)
                }
                Arg::View(view) => {
                    (PyBytes::new(py, view.bytes()), layout(view.ty(), view.shape())).into_bound_py_any(py)
                }
                _ => Err(PyTypeError::new_err("the script passed what Python has no type for")),
            };
            let passed = args.iter().map(pass).collect::<PyResult<Vec<_>>>()?;
            let result = value::from_python(function.call1(py, (passed,))?.bind(py))?;
            let written =
                args.iter_mut().filter_map(|arg| if let Arg::View(view) = arg { view.bytes_mut().ok() } else { None });
            for (bytes, copy) in written.zip(copies) {
                bytes.copy_from_slice(&copy.to_vec());
            }
            Ok(result)
        })
    })
}
