//! Outputs: as a script publishes them, and as a client gets them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{
    compute::{Compute, Savepoint},
    data::{Array, Element, Part, Shape, Type, Value},
    driver::DeviceArray,
    error::{Error, ErrorKind, Result},
};

/// How far an output may be from its recording.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tolerance {
    /// The difference allowed in any value.
    pub abs: f64,
    /// The further difference allowed, as a fraction of the expected value.
    pub rel: f64,
    /// How many elements may differ by more: a count, or below 1 a fraction of them.
    pub outliers: f64,
}

/// What a script says about an output.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct OutputOptions {
    /// For comparing with a recording.
    pub tolerance: Option<Tolerance>,
    /// The values that are black and white in a picture of it.
    pub range: Option<[f64; 2]>,
    /// How a viewer should show it.
    pub view: Option<String>,
}

/// The contents of an output.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum OutputData {
    /// From a buffer or an image.
    Array(Array),
    /// From plain data.
    Value(Value),
    /// From a buffer or an image, under [`Delivery::OnDevice`](crate::Delivery::OnDevice).
    #[serde(skip)]
    Device(DeviceArray),
    /// From a buffer or an image, under [`Delivery::OnRequest`](crate::Delivery::OnRequest). The host holds its
    /// elements, for [`Host::read_back`](crate::Host::read_back).
    #[non_exhaustive]
    Held {
        /// The type of the elements.
        ty: Type,
        /// The shape.
        shape: Shape,
    },
}

/// What a script published with `cl.output`, in a run or frame that succeeded.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Output {
    /// Its name.
    pub name: String,
    /// Grows each time that it is published.
    pub version: u64,
    /// Its contents.
    pub data: OutputData,
    /// What the script said about it.
    pub options: OutputOptions,
}

/// An output that may still be on the device.
pub enum Published {
    /// A savepoint of one view.
    Memory(Savepoint),
    Value(Value),
}

pub type Pending = BTreeMap<String, (Published, OutputOptions)>;

impl Published {
    pub fn fetch(&self, compute: &Compute, on_device: bool) -> Result<OutputData> {
        match self {
            Self::Memory(saved) if on_device => compute.work().hand_over(&saved.views()[0]).map(OutputData::Device),
            Self::Memory(saved) => compute.work().read(&saved.views()[0], Part::Whole).map(OutputData::Array),
            Self::Value(value) => Ok(OutputData::Value(value.clone())),
        }
    }
}

impl Output {
    /// The array, if this is one in host memory.
    pub fn array(&self) -> Option<&Array> {
        if let OutputData::Array(array) = &self.data { Some(array) } else { None }
    }

    /// The plain data, if that is what this is.
    pub fn value(&self) -> Option<&Value> {
        if let OutputData::Value(value) = &self.data { Some(value) } else { None }
    }

    /// The device memory, if this was left on the device.
    pub fn device_array(&self) -> Option<&DeviceArray> {
        if let OutputData::Device(array) = &self.data { Some(array) } else { None }
    }

    /// The type and shape of its elements, wherever they are, unless this is plain data.
    pub fn layout(&self) -> Option<(&Type, Shape)> {
        match &self.data {
            OutputData::Array(array) => Some((array.ty(), array.shape())),
            OutputData::Device(array) => Some((array.ty(), array.shape())),
            OutputData::Held { ty, shape } => Some((ty, *shape)),
            OutputData::Value(_) => None,
        }
    }

    /// The same version, with its contents in another form.
    pub(crate) fn with_data(&self, data: OutputData) -> Self {
        Self { name: self.name.clone(), version: self.version, data, options: self.options.clone() }
    }

    /// Copies the array into `elements`, which must have its size. Vectors can be read as their scalars;
    /// 3 lanes take the room of 4.
    pub fn read_into<T: Element>(&self, elements: &mut [T]) -> Result<()> {
        let array = self.array().ok_or_else(|| self.refusal("it is not an array in host memory"))?;
        array.ty().check_seen_as::<T>().map_err(|error| self.refusal(error.message()))?;
        let needed = array.bytes().len() / size_of::<T>();
        if needed != elements.len() {
            let (shape, given) = (array.shape(), elements.len());
            return Err(self.refusal(&format!("{shape} of {} needs room for {needed}, not {given}", array.ty())));
        }
        bytemuck::cast_slice_mut(elements).copy_from_slice(array.bytes());
        Ok(())
    }

    pub(crate) fn left_on_device(&self) -> Error {
        self.refusal("it was left on the device")
    }

    pub(super) fn refusal(&self, why: &str) -> Error {
        Error::invalid(format!("output '{}': {why}", self.name)).with_kind(ErrorKind::Usage)
    }
}
