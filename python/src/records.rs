//! Makes the objects of `clhost._records` from the Rust API's.

use std::collections::BTreeMap;

use clhost::{
    Activity, DeviceInfo, Diagnostic, Error, ErrorKind, InputInfo, Location, Notice, OutputOptions, Param, Schema,
    Setting, State, Value,
};
use pyo3::{prelude::*, types::PyDict};

use crate::value::to_python;

type Made<'py> = PyResult<Bound<'py, PyAny>>;

/// Calls a class with keyword arguments.
macro_rules! record {
    ($py:expr, $class:ident { $($name:ident: $value:expr),* $(,)? }) => {{
        let fields = PyDict::new($py);
        $(fields.set_item(stringify!($name), $value)?;)*
        $py.import("clhost._records")?.getattr(stringify!($class))?.call((), Some(&fields))
    }};
}

fn each<'py, T>(
    py: Python<'py>,
    items: &[T],
    make: fn(Python<'py>, &T) -> Made<'py>,
) -> PyResult<Vec<Bound<'py, PyAny>>> {
    items.iter().map(|item| make(py, item)).collect()
}

/// Makes a failure of the Rust API a `clhost.Error`.
pub trait OrRaise<T> {
    fn or_raise(self, py: Python<'_>) -> PyResult<T>;
}

impl<T> OrRaise<T> for clhost::Result<T> {
    fn or_raise(self, py: Python<'_>) -> PyResult<T> {
        self.map_err(|failure| error(py, &failure).map_or_else(|other| other, PyErr::from_value))
    }
}

/// A `clhost.Error` for a call that came at the wrong time.
pub fn misuse(py: Python<'_>, message: &str) -> PyErr {
    let make = || record!(py, Error { message: message, kind: "usage" });
    make().map_or_else(|other| other, PyErr::from_value)
}

fn error<'py>(py: Python<'py>, failure: &Error) -> Made<'py> {
    let kind = match failure.kind() {
        ErrorKind::Usage => "usage",
        ErrorKind::Cancelled => "cancelled",
        ErrorKind::DeviceLost => "device_lost",
        ErrorKind::Exit(_) => "exit",
        ErrorKind::Limit => "limit",
        ErrorKind::Crashed => "crashed",
        _ => "failed",
    };
    let made = record!(
        py,
        Error {
            message: failure.message(),
            kind: kind,
            code: std::iter::successors(Some(failure), |it| it.cause()).find_map(Error::code),
            report: failure.report(false),
            location: failure.origin().map(|it| location(py, it)).transpose()?,
            diagnostics: each(py, failure.diagnostics(), diagnostic)?,
        }
    )?;
    if let Some(cause) = failure.cause() {
        made.setattr("__cause__", error(py, cause)?)?;
    }
    Ok(made)
}

fn location<'py>(py: Python<'py>, it: &Location) -> Made<'py> {
    record!(py, Location { file: &it.file, line: it.line, column: it.column, path: &it.path, text: &it.text })
}

fn diagnostic<'py>(py: Python<'py>, it: &Diagnostic) -> Made<'py> {
    let place = it.location.as_ref().map(|it| location(py, it)).transpose()?;
    let severity = format!("{:?}", it.severity).to_lowercase();
    record!(py, Diagnostic { severity: severity, message: &it.message, location: place })
}

pub fn device<'py>(py: Python<'py>, index: usize, it: &DeviceInfo, is_default: bool) -> Made<'py> {
    record!(
        py,
        Device {
            index: index,
            name: &it.name,
            kind: format!("{:?}", it.kind).to_lowercase(),
            vendor: &it.vendor,
            platform: &it.platform,
            version: &it.version,
            driver: &it.driver,
            memory: it.memory,
            compute_units: it.compute_units,
            is_default: is_default,
        }
    )
}

/// Leaves out those that only a supervisor or a profiler asks for.
pub fn notices<'py>(py: Python<'py>, all: &[Notice]) -> PyResult<Vec<Bound<'py, PyAny>>> {
    all.iter().filter_map(|it| notice(py, it).transpose()).collect()
}

fn notice<'py>(py: Python<'py>, it: &Notice) -> PyResult<Option<Bound<'py, PyAny>>> {
    match it {
        Notice::Printed(text) => record!(py, Notice { kind: "printed", text: text }),
        Notice::Warning(text) => record!(py, Notice { kind: "warning", text: text }),
        Notice::Logged(text) => record!(py, Notice { kind: "logged", text: text }),
        Notice::Progress { done, total, label, .. } => {
            record!(py, Notice { kind: "progress", text: label.as_deref().unwrap_or(""), done: done, total: total })
        }
        Notice::Loading { .. } => record!(py, Notice { kind: "loading" }),
        Notice::Loaded { cause, seconds, .. } => record!(py, Notice { kind: "loaded", names: cause, seconds: seconds }),
        Notice::Failed { error: failure, halted, .. } => {
            record!(py, Notice { kind: if *halted { "halted" } else { "failed" }, error: error(py, failure)? })
        }
        Notice::Crashed { error: failure, .. } => record!(py, Notice { kind: "crashed", error: error(py, failure)? }),
        Notice::Published(names) => record!(py, Notice { kind: "published", names: names }),
        Notice::Paused(_) => record!(py, Notice { kind: "paused" }),
        Notice::Resumed => record!(py, Notice { kind: "resumed" }),
        Notice::Stalled(seconds) => record!(py, Notice { kind: "stalled", seconds: seconds }),
        Notice::Acted { name, succeeded, .. } => {
            record!(py, Notice { kind: "acted", text: name, succeeded: succeeded })
        }
        Notice::Cancelled => record!(py, Notice { kind: "cancelled" }),
        Notice::Diagnostics(all) => {
            record!(py, Notice { kind: "diagnostics", diagnostics: each(py, all, diagnostic)? })
        }
        _ => return Ok(None),
    }
    .map(Some)
}

pub fn schema<'py>(py: Python<'py>, it: &Schema) -> Made<'py> {
    let by_name = |names: Vec<&String>, made: Vec<_>| -> PyResult<_> {
        let dict = PyDict::new(py);
        for (name, record) in names.into_iter().zip(made) {
            dict.set_item(name, record)?;
        }
        Ok(dict)
    };
    record!(
        py,
        Schema {
            params: by_name(it.params.iter().map(|it| &it.name).collect(), each(py, &it.params, param)?)?,
            inputs: by_name(it.inputs.iter().map(|it| &it.name).collect(), each(py, &it.inputs, input)?)?,
            actions: &it.actions,
            has_frames: it.has_frames,
            warmup: it.warmup,
        }
    )
}

fn param<'py>(py: Python<'py>, it: &Param) -> Made<'py> {
    record!(
        py,
        Param {
            name: &it.name,
            kind: it.kind.name(),
            default: to_python(py, &it.default)?,
            value: to_python(py, &it.value)?,
            min: it.min,
            max: it.max,
            step: it.step,
            choices: each(py, &it.choices, to_python)?,
            help: &it.help,
            live: it.live,
        }
    )
}

fn input<'py>(py: Python<'py>, it: &InputInfo) -> Made<'py> {
    let ty = if it.is_mesh { Some("mesh".into()) } else { it.ty.as_ref().map(ToString::to_string) };
    record!(py, InputInfo { name: &it.name, type: ty, required: it.required })
}

pub fn output_info<'py>(py: Python<'py>, output: &clhost::Output) -> Made<'py> {
    let options @ OutputOptions { range, view, .. } = &output.options;
    let pair = |&[low, high]: &[f64; 2]| (low, high);
    record!(
        py,
        OutputInfo {
            version: output.version,
            type: output.layout().map(|(ty, _)| ty.to_string()),
            range: range.as_ref().map(pair),
            lane_ranges: options.lane_ranges().map(|ranges| ranges.iter().map(pair).collect::<Vec<_>>()),
            has_auto_range: options.has_auto_range(),
            view: view,
            color_space: options.is_linear().then_some("linear").or(options.is_srgb().then_some("srgb")),
        }
    )
}

/// The values that settings come to. One from a preset stays text until the script has declared its param.
pub fn settings<'py>(py: Python<'py>, all: &BTreeMap<String, Setting>, schema: Option<&Schema>) -> Made<'py> {
    let value = |name: &String, setting: &Setting| match setting {
        Setting::Value(value) => value.clone(),
        Setting::Typed(text) | Setting::TypedIn { text, .. } => {
            let param = schema.and_then(|schema| schema.params.iter().find(|param| param.name == *name));
            param.and_then(|param| param.accept(setting).ok()).unwrap_or_else(|| text.as_str().into())
        }
        _ => Value::Nil,
    };
    to_python(py, &Value::Map(all.iter().map(|(name, setting)| (name.clone(), value(name, setting))).collect()))
}

pub fn state<'py>(py: Python<'py>, it: &State, schema: Option<&Schema>) -> Made<'py> {
    let (activity, detail) = match &it.activity {
        Activity::Running => ("running", String::new()),
        Activity::Paused => ("paused", String::new()),
        Activity::Trying => ("trying", String::new()),
        Activity::Busy(action) => ("busy", action.clone()),
        Activity::Stalled { launches, .. } => ("stalled", launches.join(", ")),
        Activity::Halted => ("halted", String::new()),
        _ => ("stopped", String::new()),
    };
    record!(
        py,
        State {
            activity: activity,
            detail: detail,
            error: it.error.as_ref().map(|it| error(py, it)).transpose()?,
            frame: it.frame,
            paused: it.paused,
            params: settings(py, &it.params, schema)?,
            unused_params: &it.unused_params,
            unused_inputs: &it.unused_inputs,
        }
    )
}
