//! Changing the type of an array: exactly for numbers, by brightness for pixels.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::Channels;
use crate::{
    data::{Array, Number, Scalar, Type, decode, encode, zeroed},
    error::{Error, Result},
    parallel,
};

const PIXELS_PER_SHARE: usize = 1 << 16;

/// Calls a function with a 3-vector's size as a constant, which makes each copy a few instructions.
macro_rules! by_size {
    ($ty:expr, $function:ident($bytes:expr)) => {
        match $ty.size() {
            4 => $function::<4>($bytes),
            8 => $function::<8>($bytes),
            16 => $function::<16>($bytes),
            _ => $function::<32>($bytes),
        }
    };
}

/// What an input's elements stand for, which decides how they convert to the type that the script asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Meaning {
    /// Values, which stay the same. One that an integer type cannot hold is an error.
    Numbers,
    /// Grey, grey and alpha, RGB or RGBA, where `uchar` and `ushort` span 0 to 1.
    Pixels,
}

impl Meaning {
    pub(crate) const ALL: [Self; 2] = [Self::Numbers, Self::Pixels];

    /// The name that a script gives as `meaning`.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Numbers => "numbers",
            Self::Pixels => "pixels",
        }
    }
}

/// The value that is white.
pub fn white(scalar: Scalar) -> f64 {
    match scalar {
        Scalar::UChar => 255.0,
        Scalar::UShort => 65535.0,
        _ => 1.0,
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Gamma {
    Keep,
    ToLinear,
    ToSrgb,
}

/// Takes the values of one lane to 0..1.
#[derive(Clone, Copy)]
pub struct Curve {
    pub low: f64,
    pub span: f64,
    pub gamma: Gamma,
}

impl Curve {
    #[inline]
    fn at(&self, value: f64) -> f64 {
        let value = (value - self.low) / self.span;
        match self.gamma {
            Gamma::Keep => value,
            Gamma::ToLinear if value <= 0.04045 => value / 12.92,
            Gamma::ToLinear => ((value + 0.055) / 1.055).powf(2.4),
            Gamma::ToSrgb => to_srgb(value),
        }
    }
}

#[inline]
pub(super) fn to_srgb(linear: f64) -> f64 {
    if linear <= 0.003_130_8 { linear * 12.92 } else { 1.055 * linear.powf(1.0 / 2.4) - 0.055 }
}

impl Channels {
    /// Whether this lane is alpha, in pixels of so many lanes.
    pub(super) fn is_alpha(self, lane: usize, lanes: usize) -> bool {
        lane == 3 || (lane == 1 && lanes == 2 && self == Self::GreyAlpha)
    }
}

/// `srgb` makes colours linear, and floats unless `ty` says otherwise.
pub fn convert(array: Array, meaning: Meaning, ty: Option<&Type>, srgb: bool) -> Result<Array> {
    convert_from(0, array, meaning, ty, srgb)
}

/// The same for a piece of an array, which begins at the flat index `first`.
pub fn convert_from(first: usize, array: Array, meaning: Meaning, ty: Option<&Type>, srgb: bool) -> Result<Array> {
    let own = array.ty().clone();
    let floats = Type::vector(Scalar::Float, own.lanes() as u8);
    let ty = ty.cloned().unwrap_or_else(|| if srgb { floats } else { own.clone() });
    if ty == own && !srgb {
        return Array::from_bytes(ty, array.shape(), array.into_bytes());
    }
    if meaning == Meaning::Numbers && !srgb {
        return exactly(first, &array, ty);
    }
    // Integers of other sizes have no usual white: they get the stored values.
    let from = own.scalar().map_or(1.0, white);
    let to = ty.scalar().map_or(1.0, |to| if to.is_float() || white(to) > 1.0 { white(to) } else { from });
    let curves = std::array::from_fn(|lane| {
        let is_colour = !Channels::GreyAlpha.is_alpha(lane, own.lanes());
        Curve { low: 0.0, span: from, gamma: if srgb && is_colour { Gamma::ToLinear } else { Gamma::Keep } }
    });
    let painter = Painter::new((&own, array.shape().count()), &ty, to, curves, Channels::GreyAlpha)?;
    let mut bytes = zeroed(array.shape().bytes(ty.size())?)?;
    let shares =
        array.bytes().chunks(PIXELS_PER_SHARE * own.size()).zip(bytes.chunks_mut(PIXELS_PER_SHARE * ty.size()));
    parallel::each(parallel::cores(), shares, |(from, to)| painter.paint(from, to));
    Array::from_bytes(ty, array.shape(), bytes)
}

fn exactly(first: usize, array: &Array, ty: Type) -> Result<Array> {
    let own = array.ty();
    if own.lanes() != ty.lanes() || own.scalar().is_some() != ty.scalar().is_some() {
        return Err(Error::invalid(format!("it holds {own:#}, which does not convert to {ty}")));
    }
    if let Some(missing) = ty.fields().iter().find(|field| own.fields().iter().all(|other| other.name != field.name)) {
        return Err(Error::unknown("it", "field", &missing.name, own.fields().iter().map(|field| &field.name)));
    }
    let mut bytes = zeroed(array.shape().bytes(ty.size())?)?;
    let elements = array.bytes().chunks(own.size().max(1)).zip(bytes.chunks_mut(ty.size().max(1)));
    for (index, (from, to)) in (first..).zip(elements) {
        let fast = own.scalar().zip(ty.scalar()).is_some_and(|(a, b)| {
            let lanes = from.chunks(a.size()).zip(to.chunks_mut(b.size())).take(own.lanes());
            lanes.into_iter().all(|(from, to)| match a.get(from) {
                // The same bits are not the same number, in a file.
                Number::Int(bits) if bits < 0 && (a == Scalar::ULong || b == Scalar::ULong) => {
                    b.put(Number::Float(a.get_f64(from)), to)
                }
                number => b.put(number, to),
            })
        });
        if !fast {
            let value = decode(own, from);
            let fits = encode(&ty, &&value, to).and_then(|()| match own.scalar() {
                Some(_) => Err(Error::invalid(format!("{value} does not fit {ty}"))),
                None => Ok(()),
            });
            fits.map_err(|error| error.within(format_args!("element {index}")))?;
        }
    }
    Array::from_bytes(ty, array.shape(), bytes)
}

/// Converts pixels from one type to another. Integers are clamped and rounded.
pub struct Painter {
    from: (Scalar, usize),
    to: (Scalar, usize),
    white: f64,
    curves: [Curve; 4],
    channels: Channels,
    /// A curve may be a power, which is slow. Small integers have few enough values for a table of each lane's.
    tables: Vec<Vec<f64>>,
}

impl Painter {
    /// For `count` pixels of `own`. `white` is what 1 becomes, and `channels` what two lanes are on either side.
    pub fn new(
        (own, count): (&Type, usize),
        ty: &Type,
        white: f64,
        curves: [Curve; 4],
        channels: Channels,
    ) -> Result<Self> {
        let (Some(from), Some(to), 1..=4, 1..=4) = (own.scalar(), ty.scalar(), own.lanes(), ty.lanes()) else {
            return Err(Error::invalid(format!("pixels have 1 to 4 lanes, so {own} does not convert to {ty}")));
        };
        let is_worthwhile = matches!(from, Scalar::UChar | Scalar::UShort) && count > 1 << 16;
        let table = |curve: &Curve| (0..=from.limits().1).map(|value| curve.at(value as f64)).collect();
        let tables = curves[..if is_worthwhile { own.lanes() } else { 0 }].iter().map(table).collect();
        Ok(Self { from: (from, own.lanes()), to: (to, ty.lanes()), white, curves, channels, tables })
    }

    pub fn paint(&self, pixels: &[u8], out: &mut [u8]) {
        let ((from, lanes_in), (to, lanes_out)) = (self.from, self.to);
        let [size_in, size_out] = [self.from, self.to].map(|(scalar, lanes)| scalar.size() * lanes.next_power_of_two());
        let (least, most) = (to.limits().0 as f64, to.limits().1 as f64);
        let is_colour = |lanes: usize| lanes > 2 || (lanes == 2 && self.channels != Channels::GreyAlpha);
        let (colour_in, colour_out) = (is_colour(lanes_in), is_colour(lanes_out));
        let spare_blue = if self.channels == Channels::Vector { self.curves[2].at(0.0) } else { 0.0 };
        for (pixel, out) in pixels.chunks_exact(size_in).zip(out.chunks_exact_mut(size_out)) {
            let lane = |index: usize| {
                let value = from.get_f64(&pixel[index * from.size()..]);
                self.tables.get(index).map_or_else(|| self.curves[index].at(value), |table| table[value as usize])
            };
            let opacity = if self.channels.is_alpha(lanes_in - 1, lanes_in) { lane(lanes_in - 1) } else { 1.0 };
            let (first, blue) = (lane(0), || if lanes_in > 2 { lane(2) } else { spare_blue });
            let values = match (colour_in, colour_out) {
                (true, true) => [first, lane(1), blue(), opacity],
                (true, false) => [0.2126 * first + 0.7152 * lane(1) + 0.0722 * blue(), opacity, 0.0, 0.0],
                (false, true) => [first, first, first, opacity],
                (false, false) => [first, opacity, 0.0, 0.0],
            };
            for (value, out) in values.iter().zip(out.chunks_exact_mut(to.size())).take(lanes_out) {
                let value = value * self.white;
                // NaN becomes 0.
                let whole = || Number::Int(value.clamp(least, most).round() as i64);
                to.put(if to.is_float() { Number::Float(value) } else { whole() }, out);
            }
        }
    }
}

/// Elements without the fourth lane that pads a 3-vector.
pub fn pack<'a>(ty: &Type, bytes: &'a [u8]) -> Cow<'a, [u8]> {
    if ty.lanes() != 3 {
        return bytes.into();
    }
    let mut packed = bytes.to_vec();
    by_size!(ty, narrow(&mut packed));
    packed.truncate(bytes.len() / 4 * 3);
    packed.into()
}

/// The reverse of [`pack`], in place: `bytes` starts with the packed elements, and has room for the padding.
pub fn spread(ty: &Type, bytes: &mut [u8]) {
    if ty.lanes() == 3 {
        by_size!(ty, widen(bytes));
    }
}

fn narrow<const SIZE: usize>(bytes: &mut [u8]) {
    for index in 0..bytes.len() / SIZE {
        bytes.copy_within(index * SIZE..(index + 1) * SIZE, index * (SIZE / 4 * 3));
    }
}

fn widen<const SIZE: usize>(bytes: &mut [u8]) {
    let packed = SIZE / 4 * 3;
    for index in (0..bytes.len() / SIZE).rev() {
        bytes.copy_within(index * packed..(index + 1) * packed, index * SIZE);
        bytes[index * SIZE + packed..(index + 1) * SIZE].fill(0);
    }
}
