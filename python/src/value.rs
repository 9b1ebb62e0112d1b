//! Plain data, both ways.

use clhost::Value;
use pyo3::{
    IntoPyObjectExt,
    prelude::*,
    types::{PyBool, PyDict, PyFloat, PyInt, PyList},
};

/// Takes only the built-in types, to which the package has reduced the user's.
pub fn from_python(object: &Bound<'_, PyAny>) -> PyResult<Value> {
    Ok(if object.is_none() {
        Value::Nil
    } else if object.is_instance_of::<PyBool>() {
        Value::Bool(object.extract()?)
    } else if object.is_instance_of::<PyInt>() {
        Value::Int(object.extract()?)
    } else if object.is_instance_of::<PyFloat>() {
        Value::Float(object.extract()?)
    } else if let Ok(items) = object.cast::<PyList>() {
        Value::List(items.iter().map(|item| from_python(&item)).collect::<PyResult<_>>()?)
    } else if let Ok(entries) = object.cast::<PyDict>() {
        let entry = |(key, value): (Bound<'_, PyAny>, _)| Ok((key.extract()?, from_python(&value)?));
        Value::Map(entries.iter().map(entry).collect::<PyResult<_>>()?)
    } else {
        Value::Text(object.extract()?)
    })
}

pub fn to_python<'py>(py: Python<'py>, value: &Value) -> PyResult<Bound<'py, PyAny>> {
    match value {
        Value::Bool(flag) => flag.into_bound_py_any(py),
        Value::Int(whole) => whole.into_bound_py_any(py),
        Value::Float(number) => number.into_bound_py_any(py),
        Value::Text(text) => text.into_bound_py_any(py),
        Value::List(items) => {
            items.iter().map(|item| to_python(py, item)).collect::<PyResult<Vec<_>>>()?.into_bound_py_any(py)
        }
        Value::Map(entries) => {
            let dict = PyDict::new(py);
            for (key, value) in entries {
                dict.set_item(key, to_python(py, value)?)?;
            }
            Ok(dict.into_any())
        }
        _ => Ok(py.None().into_bound(py)),
    }
}
