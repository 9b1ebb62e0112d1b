//! OpenCL's scalar types, and the exact conversion of numbers to and from their bytes.

use std::fmt;

use half::f16;
use serde::{Deserialize, Serialize};

/// A scalar type of OpenCL C.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[allow(missing_docs, reason = "each is the OpenCL C type of the same name")]
pub enum Scalar {
    Char,
    UChar,
    Short,
    UShort,
    Int,
    UInt,
    Long,
    ULong,
    Half,
    Float,
    Double,
}

/// A number as Lua has them. A `ulong` is the `Int` with the same bits.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    Int(i64),
    Float(f64),
}

impl Number {
    pub fn as_f64(self) -> f64 {
        match self {
            Self::Int(value) => value as f64,
            Self::Float(value) => value,
        }
    }

    /// The integer that this is exactly equal to.
    pub fn as_whole(self) -> Option<i128> {
        match self {
            Self::Int(value) => Some(value.into()),
            Self::Float(value) => (value.fract() == 0.0).then_some(value as i128),
        }
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Int(value) => write!(f, "{value}"),
            Self::Float(value) => write!(f, "{value:?}"),
        }
    }
}

impl Scalar {
    pub(crate) const ALL: [Self; 11] = {
        use Scalar::*;
        [Char, UChar, Short, UShort, Int, UInt, Long, ULong, Half, Float, Double]
    };

    /// The name in OpenCL C.
    pub fn name(self) -> &'static str {
        ["char", "uchar", "short", "ushort", "int", "uint", "long", "ulong", "half", "float", "double"][self as usize]
    }

    /// The size in bytes.
    #[inline]
    pub fn size(self) -> usize {
        [1, 1, 2, 2, 4, 4, 8, 8, 2, 4, 8][self as usize]
    }

    /// Whether this is `half`, `float` or `double`.
    #[inline]
    pub fn is_float(self) -> bool {
        matches!(self, Self::Half | Self::Float | Self::Double)
    }

    /// The least and greatest value of an integer type.
    #[inline]
    pub(crate) fn limits(self) -> (i128, i128) {
        let bits = 8 * self.size();
        match self {
            Self::UChar | Self::UShort | Self::UInt | Self::ULong => (0, (1 << bits) - 1),
            _ => (-(1 << (bits - 1)), (1 << (bits - 1)) - 1),
        }
    }

    /// Writes `number` at the start of `out`. False if an integer type cannot hold it exactly.
    #[inline(always)]
    pub(crate) fn put(self, number: Number, out: &mut [u8]) -> bool {
        fn store<const N: usize>(out: &mut [u8], bytes: Option<[u8; N]>) -> bool {
            bytes.map(|bytes| out[..N].copy_from_slice(&bytes)).is_some()
        }
        macro_rules! whole {
            ($t:ty) => {
                store(out, number.as_whole().and_then(|whole| <$t>::try_from(whole).ok()).map(<$t>::to_ne_bytes))
            };
        }
        match (self, number) {
            (Self::Float, Number::Float(value)) => store(out, Some((value as f32).to_ne_bytes())),
            (Self::Float, Number::Int(value)) => store(out, Some((value as f32).to_ne_bytes())),
            (Self::Double, _) => store(out, Some(number.as_f64().to_ne_bytes())),
            (Self::Half, _) => store(out, Some(nearest_half(number.as_f64()).to_ne_bytes())),
            (Self::Long | Self::ULong, Number::Int(bits)) => store(out, Some(bits.to_ne_bytes())),
            (Self::Char, _) => whole!(i8),
            (Self::UChar, _) => whole!(u8),
            (Self::Short, _) => whole!(i16),
            (Self::UShort, _) => whole!(u16),
            (Self::Int, _) => whole!(i32),
            (Self::UInt, _) => whole!(u32),
            (Self::Long, _) => whole!(i64),
            (Self::ULong, _) => whole!(u64),
        }
    }

    /// Reads the number at the start of `bytes`.
    #[inline(always)]
    pub(crate) fn get(self, bytes: &[u8]) -> Number {
        macro_rules! load {
            ($t:ty) => {
                bytemuck::pod_read_unaligned::<$t>(&bytes[..size_of::<$t>()])
            };
        }
        match self {
            Self::Char => Number::Int(load!(i8).into()),
            Self::UChar => Number::Int(load!(u8).into()),
            Self::Short => Number::Int(load!(i16).into()),
            Self::UShort => Number::Int(load!(u16).into()),
            Self::Int => Number::Int(load!(i32).into()),
            Self::UInt => Number::Int(load!(u32).into()),
            Self::Long | Self::ULong => Number::Int(load!(i64)),
            Self::Half => Number::Float(f16::from_bits(load!(u16)).to_f64()),
            Self::Float => Number::Float(load!(f32).into()),
            Self::Double => Number::Float(load!(f64)),
        }
    }

    /// The shortest text that reads back as the number at the start of `bytes`.
    pub(crate) fn spell(self, bytes: &[u8]) -> String {
        match self.get(bytes) {
            Number::Int(bits) if self == Self::ULong => (bits as u64).to_string(),
            Number::Float(value) if self != Self::Double => format!("{:?}", value as f32),
            number => number.to_string(),
        }
    }

    /// The magnitude at the start of `bytes`, where a `ulong` is never negative.
    #[inline]
    pub(crate) fn get_f64(self, bytes: &[u8]) -> f64 {
        match self.get(bytes) {
            Number::Int(bits) if self == Self::ULong => bits as u64 as f64,
            number => number.as_f64(),
        }
    }
}

/// `f16::from_f64` rounds twice, by way of `f32`. Rounding to odd on the way makes that exact.
fn nearest_half(value: f64) -> f16 {
    let single = value as f32;
    if !single.is_finite() || f64::from(single) == value {
        return f16::from_f32(single);
    }
    let toward_zero = single.to_bits() - u32::from(f64::from(single).abs() > value.abs());
    f16::from_f32(f32::from_bits(toward_zero | 1))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn half_rounds_once() {
        let tie = 1.0 + 2f64.powi(-11);
        assert_eq!(nearest_half(tie).to_f64(), 1.0);
        assert_eq!(nearest_half(tie + 1e-12).to_f64(), 1.0 + 2f64.powi(-10));
        assert_eq!(nearest_half(-tie + 1e-12).to_f64(), -1.0);
    }

    #[test]
    fn integers_hold_exactly_their_range() {
        for scalar in Scalar::ALL.into_iter().filter(|scalar| !scalar.is_float() && scalar.size() < 8) {
            let (least, most) = scalar.limits();
            let mut bytes = [0; 8];
            for value in [least as i64, most as i64] {
                assert!(scalar.put(Number::Float(value as f64), &mut bytes));
                assert_eq!(scalar.get(&bytes), Number::Int(value));
            }
            for bad in [least as f64 - 1.0, most as f64 + 1.0, 0.5, f64::NAN, f64::INFINITY] {
                assert!(!scalar.put(Number::Float(bad), &mut bytes), "{scalar:?} took {bad}");
            }
        }
    }
}
