//! The options that `cl.output` and `cl.save` share: which files to write, and how.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Encoding {
    /// Extensions, as they were spelt. With none, an output gets the files that suit its type.
    pub formats: Vec<String>,
    pub bits: Option<usize>,
    pub range: Option<Range>,
    pub srgb: Srgb,
    pub channels: Option<Channels>,
    pub mips: Option<Mips>,
    pub compress: Option<Compression>,
    /// Columns and rows.
    pub sheet: Option<[usize; 2]>,
    /// For a sequence, the seconds from one frame to the next.
    pub sequence: Option<f64>,
}

/// The values that become black and white.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Range {
    /// For all the colours. Alpha keeps its own.
    Colours([f64; 2]),
    /// For each lane, alpha too.
    Lanes(Vec<[f64; 2]>),
    /// The least and the greatest of the colours.
    Auto,
    /// The same, unless they all lie in 0 to 1.
    AutoIfOutside,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Srgb {
    #[default]
    No,
    /// The colours are linear, and are to be stored as sRGB.
    Encode,
    /// The colours are sRGB as they stand.
    Already,
}

/// What two lanes are.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Channels {
    GreyAlpha,
    /// Blue is black.
    RedGreen,
    /// Red and green, with the blue that a value of 0 would have.
    Vector,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mips {
    /// The alpha above which a cut-out is solid. Each level keeps the top one's share of such pixels.
    pub coverage: Option<f64>,
    /// The colours are unit vectors.
    pub normal: bool,
    /// Whether a pixel counts by its alpha.
    pub weighted: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Compression {
    Bc1,
    Bc3,
    Bc4,
    Bc5,
    Bc7,
}

impl Compression {
    pub const ALL: [Self; 5] = [Self::Bc1, Self::Bc3, Self::Bc4, Self::Bc5, Self::Bc7];

    pub fn name(self) -> &'static str {
        ["bc1", "bc3", "bc4", "bc5", "bc7"][self as usize]
    }
}

impl Encoding {
    /// Whether it asks for pixels that are other than the values.
    pub(super) fn develops(&self) -> bool {
        self.bits.is_some() || self.range.is_some() || self.srgb != Srgb::No
    }

    /// Whether its range depends on the values.
    pub(super) fn needs_extent(&self) -> bool {
        matches!(self.range, Some(Range::Auto | Range::AutoIfOutside))
    }
}
