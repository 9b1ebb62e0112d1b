//! Outputs: as a script publishes them, and as a client gets them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Payload;
use crate::{
    compute::{Memory, Savepoint},
    data::{Array, Element, Shape, Type, Value},
    driver::DeviceArray,
    error::{Error, ErrorKind, Result},
    formats::{Encoding, Range, Srgb},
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
    /// How its files are written. A range of one pair is in `range`, where a client can change it.
    #[serde(default)]
    encoding: Encoding,
}

impl OutputOptions {
    pub(crate) fn new(tolerance: Option<Tolerance>, view: Option<String>, mut encoding: Encoding) -> Self {
        let range = if let Some(Range::Colours(range)) = encoding.range { Some(range) } else { None };
        encoding.range.take_if(|_| range.is_some());
        Self { tolerance, range, view, encoding }
    }

    /// Whether each of its frames is wanted, and not only the last.
    pub fn is_sequence(&self) -> bool {
        self.encoding.sequence.is_some()
    }

    /// Whether the script says that it holds linear colours, by `srgb = true`.
    pub fn is_linear(&self) -> bool {
        self.encoding.srgb == Srgb::Encode
    }

    /// Whether the script says that it holds sRGB colours, by `srgb = "already"`.
    pub fn is_srgb(&self) -> bool {
        self.encoding.srgb == Srgb::Already
    }

    /// The values that are black and white in each lane, alpha too, if the script gives its `range` so.
    pub fn lane_ranges(&self) -> Option<&[[f64; 2]]> {
        if let Some(Range::Lanes(ranges)) = &self.encoding.range { Some(ranges) } else { None }
    }

    /// Whether its least and greatest finite colours are black and white, by `range = "auto"`.
    pub fn has_auto_range(&self) -> bool {
        self.encoding.range == Some(Range::Auto)
    }

    pub(crate) fn encoding(&self) -> Encoding {
        let range = self.range.map(Range::Colours).or_else(|| self.encoding.range.clone());
        Encoding { range, ..self.encoding.clone() }
    }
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
    /// From a table with buffers in it, by the members' paths: `positions`, or `faces/part` for one in a table within.
    /// None is a record itself.
    Record(BTreeMap<String, OutputData>),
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
    /// Its place from 0 in its sequence, if it comes from [`HostBuilder::on_sequence`](crate::HostBuilder::on_sequence).
    #[serde(default)]
    pub sequence_index: Option<usize>,
}

/// An output that is still on the device: each buffer or image is a savepoint of one view.
pub type Published = Payload<Savepoint>;

pub type Pending = BTreeMap<String, (Published, OutputOptions)>;

impl Published {
    /// Its contents for a client, with what `fetch` makes of each buffer or image.
    pub fn to_data(&self, fetch: &mut impl FnMut(&Memory) -> Result<OutputData>) -> Result<OutputData> {
        match self {
            Self::Memory(saved) => fetch(&saved.views()[0]),
            Self::Value(value) => Ok(OutputData::Value(value.clone())),
            Self::Record(members) => {
                let members = members.iter().map(|(path, member)| Ok((path.clone(), member.to_data(fetch)?)));
                members.collect::<Result<_>>().map(OutputData::Record)
            }
        }
    }
}

impl OutputData {
    pub(super) fn layout(&self) -> Option<(&Type, Shape)> {
        match self {
            Self::Array(array) => Some((array.ty(), array.shape())),
            Self::Device(array) => Some((array.ty(), array.shape())),
            Self::Held { ty, shape } => Some((ty, *shape)),
            Self::Value(_) | Self::Record(_) => None,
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
        self.data.layout()
    }

    /// One member of a record, as an output of its own with a name such as `rock/positions`.
    /// A [`Selection`](crate::Selection) can have that name too.
    pub fn member(&self, path: &str) -> Option<Self> {
        let OutputData::Record(members) = &self.data else { return None };
        Some(Self { name: format!("{}/{path}", self.name), ..self.with_data(members.get(path)?.clone()) })
    }

    /// Takes out the arrays that are in host memory, each with its path if it is a member of a record.
    pub(crate) fn take_arrays(&mut self) -> Vec<(Option<String>, Array)> {
        let places = match &mut self.data {
            OutputData::Record(members) => members.iter_mut().map(|(path, data)| (Some(path.clone()), data)).collect(),
            data => vec![(None, data)],
        };
        let take = |(path, data): (_, &mut OutputData)| match std::mem::replace(data, OutputData::Value(Value::Nil)) {
            OutputData::Array(array) => Some((path, array)),
            other => {
                *data = other;
                None
            }
        };
        places.into_iter().filter_map(take).collect()
    }

    /// The reverse of `take_arrays`, for one.
    pub(crate) fn put_array(&mut self, path: Option<String>, array: Array) {
        match (&mut self.data, path) {
            (OutputData::Record(members), Some(path)) => drop(members.insert(path, OutputData::Array(array))),
            (data, _) => *data = OutputData::Array(array),
        }
    }

    /// The same version, with its contents in another form.
    pub(crate) fn with_data(&self, data: OutputData) -> Self {
        Self {
            name: self.name.clone(),
            version: self.version,
            data,
            options: self.options.clone(),
            sequence_index: self.sequence_index,
        }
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

    pub(crate) fn refusal(&self, why: &str) -> Error {
        Error::invalid(format!("output '{}': {why}", self.name)).with_kind(ErrorKind::Usage)
    }
}
