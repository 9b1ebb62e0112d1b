//! Expected, actual and their difference, side by side.

use super::compare::distance;
use crate::{Array, Result, Scalar};

/// Small outputs are enlarged until their longer side is at least this.
const SMALLEST: usize = 256;
const GAP: usize = 8;

/// RGBA pixels, unless the output is not 2D numbers. `expected` has the type and shape of `actual`.
/// The difference is black where there is none, and from dark red to yellow at the largest.
pub fn comparison(expected: &[u8], actual: &Array, range: Option<[f64; 2]>) -> Result<Option<Array>> {
    let (ty, size) = (actual.ty(), actual.ty().size());
    let (Some(scalar), &[width @ (1..), height @ (1..)]) = (ty.scalar(), actual.shape().extents()) else {
        return Ok(None);
    };
    let lane = |bytes: &'_ [u8], cell: usize, lane: usize| scalar.get_f64(&bytes[cell * size + lane * scalar.size()..]);
    let (cells, colours) = (0..width * height, ty.lanes().min(3));
    let [low, high] =
        range.or((scalar == Scalar::UChar && colours == 3).then_some([0.0, 255.0])).unwrap_or_else(|| {
            let values = cells.clone().flat_map(|cell| (0..colours).map(move |colour| lane(expected, cell, colour)));
            values
                .filter(|value| value.is_finite())
                .fold([f64::MAX, f64::MIN], |[low, high], value| [low.min(value), high.max(value)])
        });
    let shade = |bytes: &[u8], cell: usize| {
        let values =
            [0, 1, 2].map(|colour| if colours == 2 && colour == 2 { low } else { lane(bytes, cell, colour % colours) });
        let [r, g, b] = values.map(|value| {
            ((value - low) / (high - low).abs().max(f64::MIN_POSITIVE) * (high - low).signum() * 255.0) as u8
        });
        if values.iter().any(|value| value.is_nan()) { [255, 0, 255, 255] } else { [r, g, b, 255] }
    };
    let apart = |cell: usize| {
        let starts = (0..ty.lanes()).map(|lane| cell * size + lane * scalar.size());
        starts.map(|at| distance(scalar, &expected[at..], &actual.bytes()[at..])).fold(0.0, f64::max)
    };
    let largest = cells.clone().map(apart).filter(|apart| apart.is_finite()).fold(f64::MIN_POSITIVE, f64::max);
    let heat = |cell: usize| match (apart(cell) / largest).min(1.0) {
        0.0 => [0, 0, 0, 255],
        heat => [(64.0 + 382.0 * heat) as u8, (heat * heat * 255.0) as u8, 0, 255],
    };

    let zoom = SMALLEST.div_ceil(width.max(height));
    let (panel, full) = (width * zoom + GAP, [3 * (width * zoom + GAP) - GAP, height * zoom]);
    let pixel = |at: usize| {
        let (x, y) = (at % full[0], at / full[0]);
        let cell = y / zoom * width + x % panel / zoom;
        match x / panel {
            _ if x % panel >= width * zoom => [128, 128, 128, 255],
            0 => shade(expected, cell),
            1 => shade(actual.bytes(), cell),
            _ => heat(cell),
        }
    };
    Array::new(&(0..full[0] * full[1]).map(pixel).collect::<Vec<[u8; 4]>>(), &full).map(Some)
}
