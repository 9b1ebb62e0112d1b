//! Outputs, whose memory NumPy reads in place.

use std::sync::Arc;

use clhost::{OutputData, Shape, Type};
use pyo3::{IntoPyObjectExt, prelude::*, types::PyDict};

use crate::{records, value::to_python};

/// What NumPy needs to know of an array: its dtype, its axes, the axes of one element, and that element's size.
pub type Layout = (String, Vec<usize>, Vec<usize>, usize);

pub fn layout(ty: &Type, shape: Shape) -> Layout {
    let (dtype, lanes) = ty.numpy_dtype();
    (dtype, shape.extents().iter().rev().copied().collect(), lanes, ty.size())
}

#[pyclass(frozen)]
pub struct Output(pub Arc<clhost::Output>);

#[pymethods]
impl Output {
    #[getter]
    fn name(&self) -> &str {
        &self.0.name
    }

    #[getter]
    fn sequence_index(&self) -> Option<usize> {
        self.0.sequence_index
    }

    fn info<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        records::output_info(py, &self.0)
    }

    /// Each a `Memory` or plain data, by its path in a record. Any other output is one member with no path.
    fn members<'py>(&self, py: Python<'py>) -> PyResult<Vec<(Option<&String>, Bound<'py, PyAny>)>> {
        let members = match &self.0.data {
            OutputData::Record(members) => members.iter().map(|(path, data)| (Some(path), data)).collect(),
            data => vec![(None, data)],
        };
        let contents = |path: Option<&String>, data: &OutputData| match data {
            OutputData::Array(array) => {
                let (bytes, layout) = (array.bytes(), layout(array.ty(), array.shape()));
                let (address, length) = (bytes.as_ptr() as usize, bytes.len());
                Memory { address, length, layout, _owner: self.0.clone() }.into_bound_py_any(py)
            }
            OutputData::Value(value) => to_python(py, value),
            _ => Err(records::misuse(py, &format!("output '{}' ({path:?}) is not in host memory", self.0.name))),
        };
        members.into_iter().map(|(path, data)| Ok((path, contents(path, data)?))).collect()
    }
}

/// The bytes of an array, which stay where they are for as long as NumPy holds this.
#[pyclass(frozen)]
pub struct Memory {
    address: usize,
    length: usize,
    #[pyo3(get)]
    layout: Layout,
    _owner: Arc<clhost::Output>,
}

#[pymethods]
impl Memory {
    /// Not the buffer protocol, which Python's stable ABI has only from 3.11.
    #[getter]
    fn __array_interface__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let (interface, is_read_only) = (PyDict::new(py), true);
        interface.set_item("version", 3)?;
        interface.set_item("typestr", "|u1")?;
        interface.set_item("shape", (self.length,))?;
        interface.set_item("data", (self.address, is_read_only))?;
        Ok(interface)
    }
}
