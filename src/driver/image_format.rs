//! Image formats by their short names, such as `rgba8` and `r32f`.

use std::fmt;

use opencl3::memory as cl;
use serde::{Deserialize, Serialize};

use crate::{
    data::{Scalar, Type},
    error::{Error, Result, code},
};

const ORDERS: [(&str, u8, u32); 3] = [("r", 1, cl::CL_R), ("rg", 2, cl::CL_RG), ("rgba", 4, cl::CL_RGBA)];

/// The first entry for a scalar is the one that a file of that depth becomes.
const CHANNELS: [(&str, Scalar, u32); 12] = [
    ("8", Scalar::UChar, cl::CL_UNORM_INT8),
    ("16", Scalar::UShort, cl::CL_UNORM_INT16),
    ("16f", Scalar::Half, cl::CL_HALF_FLOAT),
    ("32f", Scalar::Float, cl::CL_FLOAT),
    ("8i", Scalar::Char, cl::CL_SIGNED_INT8),
    ("16i", Scalar::Short, cl::CL_SIGNED_INT16),
    ("32i", Scalar::Int, cl::CL_SIGNED_INT32),
    ("8ui", Scalar::UChar, cl::CL_UNSIGNED_INT8),
    ("16ui", Scalar::UShort, cl::CL_UNSIGNED_INT16),
    ("32ui", Scalar::UInt, cl::CL_UNSIGNED_INT32),
    ("8snorm", Scalar::Char, cl::CL_SNORM_INT8),
    ("16snorm", Scalar::Short, cl::CL_SNORM_INT16),
];

/// Stored by name, so that the tables above can change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct ImageFormat {
    order: usize,
    channel: usize,
}

impl ImageFormat {
    pub fn all() -> impl Iterator<Item = Self> {
        (0..ORDERS.len()).flat_map(|order| (0..CHANNELS.len()).map(move |channel| Self { order, channel }))
    }

    pub fn parse(name: &str) -> Result<Self> {
        Self::all().find(|format| format.to_string() == name).ok_or_else(|| {
            Error::unknown("clhost", "image format", name, Self::all().map(String::from))
                .with_code(code::INVALID_IMAGE_FORMAT_DESCRIPTOR)
                .with_note(
                    "a format is r, rg or rgba, then 8, 16, 16f, 32f, 8i, 16i, 32i, 8ui, 16ui, 32ui, 8snorm or 16snorm",
                )
        })
    }

    /// The usual format for pixels of this type.
    pub fn holding(ty: &Type) -> Option<Self> {
        Self::all().find(|format| format.element() == *ty)
    }

    /// A pixel as it is stored, and as the host reads and writes it.
    pub fn element(self) -> Type {
        Type::vector(CHANNELS[self.channel].1, ORDERS[self.order].1)
    }

    pub(super) fn raw(self) -> cl::cl_image_format {
        cl::cl_image_format {
            image_channel_order: ORDERS[self.order].2,
            image_channel_data_type: CHANNELS[self.channel].2,
        }
    }
}

impl fmt::Display for ImageFormat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", ORDERS[self.order].0, CHANNELS[self.channel].0)
    }
}

impl From<ImageFormat> for String {
    fn from(format: ImageFormat) -> Self {
        format.to_string()
    }
}

impl TryFrom<String> for ImageFormat {
    type Error = Error;

    fn try_from(name: String) -> Result<Self> {
        Self::parse(&name)
    }
}
