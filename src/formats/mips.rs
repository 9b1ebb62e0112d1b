//! A texture's smaller levels. Each pixel is the average, in linear light, of the area that it covers in the level above.

use parking_lot::Mutex;

use super::{
    Encoding, Mips, Srgb,
    convert::{Gamma, white},
    develop::Developer,
};
use crate::{
    data::{Array, Scalar, Shape, Type},
    error::Result,
    parallel,
};

/// Red, green, blue and alpha, which is not multiplied in.
type Pixel = [f32; 4];

/// Gives the pixels of a row by its number, counted through all the slices.
type Rows<'a> = &'a (dyn Fn(usize) -> Vec<Pixel> + Sync);

/// Gives `take` each level below the top, as linear `float4`s that are 0 to 1 where the file's `stored` scalar is an
/// integer.
pub fn each_level(
    top: &Array,
    encoding: &Encoding,
    (mips, stored): (Mips, Scalar),
    mut take: impl FnMut(&Array) -> Result<()>,
) -> Result<()> {
    let gamma = if encoding.srgb == Srgb::Already { Gamma::ToLinear } else { Gamma::Keep };
    let form = (top.ty(), top.shape().count());
    let developer = Developer::with_gamma(form, (Scalar::Float, 4), white(stored), encoding, gamma)?;
    // Floats that nothing has mapped hold a normal as it is. Anything else holds half of it, plus a half.
    let is_signed = stored.is_float() && encoding.range.is_none() && top.ty().scalar().is_some_and(Scalar::is_float);
    let normals = mips.normal.then_some(Normals { is_signed, has_z: top.ty().lanes() > 2 });
    let (mut size, mut above) = (top.shape().padded(), Vec::<Pixel>::new());
    let row_size = size[0] * top.ty().size();
    let top_row = |y: usize| {
        let mut row: Vec<Pixel> =
            bytemuck::pod_collect_to_vec(&developer.pixels(&top.bytes()[y * row_size..][..row_size]));
        for pixel in &mut row {
            // What the top level loses by being stored is not to show in the others.
            *pixel = pixel.map(|value| {
                if value.is_nan() {
                    0.0
                } else if stored.is_float() {
                    value
                } else {
                    value.clamp(0.0, 1.0)
                }
            });
            *pixel = normals.map_or(*pixel, |normals| normals.unpack(*pixel));
        }
        row
    };
    let cut_out = mips.coverage.map(|cut| (cut as f32, solid_share(&top_row, size, cut as f32)));
    while size != [1; 3] {
        let (width, smaller) = (size[0], size.map(|side| (side / 2).max(1)));
        let row_above = |y: usize| above[y * width..][..width].to_vec();
        let level = shrink(if above.is_empty() { &top_row } else { &row_above }, size, smaller, mips.weighted);
        let gain = cut_out.map_or(1.0, |(cut, share)| alpha_gain(&level, cut, share));
        let shown = level.iter().map(|&[red, green, blue, alpha]| {
            let pixel = [red, green, blue, if gain > 1.0 { (alpha * gain).min(1.0) } else { alpha }];
            normals.map_or(pixel, |normals| normals.pack(pixel))
        });
        let bytes = shown.flatten().flat_map(f32::to_ne_bytes).collect();
        take(&Array::from_bytes(Type::vector(Scalar::Float, 4), Shape::new(&smaller)?, bytes)?)?;
        (above, size) = (level, smaller);
    }
    Ok(())
}

/// For each of `to` cells, those of `from` that it covers, and what share of it each is.
fn shares(from: usize, to: usize) -> Vec<Vec<(usize, f32)>> {
    // In units of which a cell of `from` has `to`, and one of `to` has `from`.
    let covered = |cell: usize| {
        let (start, end) = (cell * from, (cell + 1) * from);
        let overlap = |other: usize| end.min((other + 1) * to) - start.max(other * to);
        (start / to..end.div_ceil(to)).map(|other| (other, overlap(other) as f32 / from as f32)).collect()
    };
    (0..to).map(covered).collect()
}

fn shrink(rows: Rows<'_>, from: [usize; 3], to: [usize; 3], is_weighted: bool) -> Vec<Pixel> {
    let [across, down, deep] = [0, 1, 2].map(|axis| shares(from[axis], to[axis]));
    let mut level = vec![[0.0; 4]; to.iter().product()];
    parallel::each(threads_for(from), level.chunks_mut(to[0]).enumerate(), |(number, plain)| {
        let mut weighted = vec![[0.0; 3]; to[0]];
        for (&(z, z_share), &(y, y_share)) in
            deep[number / to[1]].iter().flat_map(|z| down[number % to[1]].iter().map(move |y| (z, y)))
        {
            let row = rows(z * from[1] + y);
            for ((plain, weighted), columns) in plain.iter_mut().zip(&mut weighted).zip(&across) {
                for &(x, x_share) in columns {
                    let (pixel, share) = (row[x], x_share * y_share * z_share);
                    (0..4).for_each(|lane| plain[lane] += share * pixel[lane]);
                    (0..3).for_each(|lane| weighted[lane] += share * pixel[3] * pixel[lane]);
                }
            }
        }
        // Where all is clear the plain average stands, so that a cut-out's edge is not filtered toward black.
        for (pixel, weighted) in plain.iter_mut().zip(weighted).filter(|(pixel, _)| is_weighted && pixel[3] > 0.0) {
            (0..3).for_each(|lane| pixel[lane] = weighted[lane] / pixel[3]);
        }
    });
    level
}

fn threads_for(size: [usize; 3]) -> usize {
    (size.iter().product::<usize>() * size_of::<Pixel>()).div_ceil(parallel::SHARE).min(parallel::cores())
}

/// The share of the pixels whose alpha is above `cut`.
fn solid_share(rows: Rows<'_>, size @ [width, height, depth]: [usize; 3], cut: f32) -> f64 {
    let solid = Mutex::new(0);
    parallel::each(threads_for(size), 0..height * depth, |y| {
        let count = rows(y).iter().filter(|pixel| pixel[3] > cut).count();
        *solid.lock() += count;
    });
    solid.into_inner() as f64 / (width * height * depth) as f64
}

/// What to multiply alpha by, so that at least this share of a level is above `cut`.
fn alpha_gain(level: &[Pixel], cut: f32, share: f64) -> f32 {
    let Some(last_solid) = ((share * level.len() as f64).round() as usize).checked_sub(1) else { return 1.0 };
    let mut alphas: Vec<f32> = level.iter().map(|pixel| pixel[3]).collect();
    let faintest = *alphas.select_nth_unstable_by(last_solid, |a, b| b.total_cmp(a)).1;
    // A step of 8 bits past the cut, so that rounding does not take it back.
    if faintest > 0.0 { (cut + 1.0 / 255.0) / faintest } else { 1.0 }
}

/// How a normal map's colours stand for vectors.
#[derive(Clone, Copy)]
struct Normals {
    is_signed: bool,
    has_z: bool,
}

impl Normals {
    fn unpack(self, [red, green, blue, alpha]: Pixel) -> Pixel {
        let [x, y, z] = [red, green, blue].map(|value| if self.is_signed { value } else { 2.0 * value - 1.0 });
        [x, y, if self.has_z { z } else { (1.0 - x * x - y * y).max(0.0).sqrt() }, alpha]
    }

    /// Gives the vector a length of 1.
    fn pack(self, [x, y, z, alpha]: Pixel) -> Pixel {
        let length = (x * x + y * y + z * z).sqrt();
        let unit = if length > 1e-6 { [x, y, z].map(|part| part / length) } else { [0.0, 0.0, 1.0] };
        let [red, green, blue] = unit.map(|part| if self.is_signed { part } else { 0.5 * part + 0.5 });
        [red, green, blue, alpha]
    }
}
