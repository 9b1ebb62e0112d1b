//! Changing the type of an array: exactly for numbers, by brightness for pixels.

use crate::{
    data::{Array, Number, Scalar, Type, decode, encode, zeroed},
    error::{Error, Result},
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Meaning {
    Numbers,
    /// Grey, grey and alpha, RGB or RGBA, where `uchar` and `ushort` span 0 to 1.
    Pixels,
}

/// The value that is white.
pub fn white(scalar: Scalar) -> f64 {
    match scalar {
        Scalar::UChar => 255.0,
        Scalar::UShort => 65535.0,
        _ => 1.0,
    }
}

pub fn to_linear(value: f64) -> f64 {
    if value <= 0.04045 { value / 12.92 } else { ((value + 0.055) / 1.055).powf(2.4) }
}

pub fn to_srgb(value: f64) -> f64 {
    if value <= 0.003_130_8 { value * 12.92 } else { 1.055 * value.powf(1.0 / 2.4) - 0.055 }
}

/// `srgb` makes colours linear, and floats unless `ty` says otherwise.
pub fn convert(array: Array, meaning: Meaning, ty: Option<&Type>, srgb: bool) -> Result<Array> {
    let own = array.ty().clone();
    let floats = Type::vector(Scalar::Float, own.lanes() as u8);
    let ty = ty.cloned().unwrap_or_else(|| if srgb { floats } else { own.clone() });
    if ty == own && !srgb {
        return Array::from_bytes(ty, array.shape(), array.into_bytes());
    }
    if meaning == Meaning::Numbers && !srgb {
        return exactly(&array, ty);
    }
    // Integers of other sizes have no usual white: they get the stored values.
    let from = own.scalar().map_or(1.0, white);
    let to = ty.scalar().map_or(1.0, |to| if to.is_float() || white(to) > 1.0 { white(to) } else { from });
    repaint(&array, ty, 1.0 / from, to, |value| if srgb { to_linear(value / from) } else { value / from })
}

fn exactly(array: &Array, ty: Type) -> Result<Array> {
    let (own, mut bytes) = (array.ty(), zeroed(array.shape().bytes(ty.size())?)?);
    if own.lanes() != ty.lanes() || own.scalar().is_some() != ty.scalar().is_some() {
        return Err(Error::invalid(format!("it holds {own:#}, which does not convert to {ty}")));
    }
    if let Some(missing) = ty.fields().iter().find(|field| own.fields().iter().all(|other| other.name != field.name)) {
        return Err(Error::unknown("it", "field", &missing.name, own.fields().iter().map(|field| &field.name)));
    }
    let elements = array.bytes().chunks(own.size().max(1)).zip(bytes.chunks_mut(ty.size().max(1)));
    for (index, (from, to)) in elements.enumerate() {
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

/// Converts pixels. `colour` takes a stored colour value to 0..1, `alpha` scales a stored alpha there,
/// and `white` is what 1 becomes. Integers are clamped and rounded.
pub fn repaint(array: &Array, ty: Type, alpha: f64, white: f64, colour: impl Fn(f64) -> f64) -> Result<Array> {
    let own = array.ty();
    let (Some(from), Some(to), 1..=4, 1..=4) = (own.scalar(), ty.scalar(), own.lanes(), ty.lanes()) else {
        return Err(Error::invalid(format!("pixels have 1 to 4 lanes, so {own} does not convert to {ty}")));
    };
    let (least, most) = (to.limits().0 as f64, to.limits().1 as f64);
    // `colour` may be a power, which is slow; small integers have few enough values for a table.
    let few = matches!(from, Scalar::UChar | Scalar::UShort) && array.shape().count() > 1 << 16;
    let table: Vec<f64> = if few { (0..=from.limits().1).map(|value| colour(value as f64)).collect() } else { vec![] };
    let (lanes_in, lanes_out) = (own.lanes(), ty.lanes());
    let mut bytes = zeroed(array.shape().bytes(ty.size())?)?;
    for (pixel, out) in array.bytes().chunks_exact(own.size()).zip(bytes.chunks_exact_mut(ty.size())) {
        let lane = |index: usize| from.get_f64(&pixel[index * from.size()..]);
        let shade = |index: usize| if few { table[lane(index) as usize] } else { colour(lane(index)) };
        let opacity = if lanes_in % 2 == 0 { lane(lanes_in - 1) * alpha } else { 1.0 };
        let values = match (lanes_in > 2, lanes_out > 2) {
            (true, true) => [shade(0), shade(1), shade(2), opacity],
            (true, false) => [0.2126 * shade(0) + 0.7152 * shade(1) + 0.0722 * shade(2), opacity, 0.0, 0.0],
            (false, true) => [shade(0), shade(0), shade(0), opacity],
            (false, false) => [shade(0), opacity, 0.0, 0.0],
        };
        for (value, out) in values.iter().zip(out.chunks_exact_mut(to.size())).take(lanes_out) {
            let value = value * white;
            // NaN becomes 0.
            to.put(
                if to.is_float() { Number::Float(value) } else { Number::Int(value.clamp(least, most).round() as i64) },
                out,
            );
        }
    }
    Array::from_bytes(ty, array.shape(), bytes)
}

/// Elements without the fourth lane that pads a 3-vector.
pub fn packed(array: &Array) -> std::borrow::Cow<'_, [u8]> {
    let size = array.ty().size();
    match array.ty().lanes() {
        3 => array.bytes().chunks_exact(size).flat_map(|element| &element[..size / 4 * 3]).copied().collect(),
        _ => array.bytes().into(),
    }
}

/// The reverse of [`packed`].
pub fn padded(ty: &Type, bytes: Vec<u8>) -> Result<Vec<u8>> {
    if ty.lanes() != 3 {
        return Ok(bytes);
    }
    let (size, mut out) = (ty.size() / 4 * 3, zeroed(bytes.len() / 3 * 4)?);
    for (from, to) in bytes.chunks_exact(size).zip(out.chunks_exact_mut(ty.size())) {
        to[..size].copy_from_slice(from);
    }
    Ok(out)
}
