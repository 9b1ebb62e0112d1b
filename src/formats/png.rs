//! PNG. It is written on all cores: each strip of rows is compressed by itself, and the strips are joined into one
//! stream. Such a stream can be read only from its start, so on one core.

use std::io::{BufRead, Seek, Write};

use png::{BitDepth, ColorType, Transformations, chunk::IDAT};

use super::{
    Format, Incoming, LoadOptions, Outgoing,
    convert::spread,
    develop::{self, Developer, each_strip},
    io_error, picture,
};
use crate::{
    data::{Scalar, Shape, Type},
    error::{Error, Result},
};

const ZLIB_HEADER: [u8; 2] = [0x78, 0x01];
/// What follows the three header bits of a stored block with nothing in it, from the next whole byte.
const NO_BYTES: [u8; 4] = [0, 0, 0xFF, 0xFF];

pub fn read<'a>(mut file: impl BufRead + Seek + 'a, size: u64, options: &LoadOptions) -> Result<Incoming<'a>> {
    let failed = |error: png::DecodingError| match error {
        png::DecodingError::IoError(error) => picture::read_error(error),
        other => Error::new(other.to_string()),
    };
    // The rows of one that is interlaced, or is to be turned, do not come in their order.
    let is_in_order = |header: png::Reader<_>| !header.info().interlaced && header.info().exif_metadata.is_none();
    let comes_in_order = png::Decoder::new(&mut file).read_info().is_ok_and(is_in_order);
    file.rewind().map_err(io_error)?;
    if !comes_in_order {
        return picture::read(file, size, Format::Png, options).map(Incoming::from);
    }
    let mut decoder = png::Decoder::new(file);
    decoder.set_transformations(Transformations::EXPAND);
    let mut reader = decoder.read_info().map_err(failed)?;
    let ((colour, depth), (width, height)) = (reader.output_color_type(), reader.info().size());
    let scalar = if depth == BitDepth::Sixteen { Scalar::UShort } else { Scalar::UChar };
    let (ty, sides) = (Type::vector(scalar, colour.samples() as u8), [width as usize, height as usize]);
    picture::check_claim(sides, ty.size(), size.saturating_mul(picture::DENSEST))?;
    let shape = Shape::new(&sides)?;
    options.admit(&ty, shape)?;
    let (packed, mut rows_left) = (sides[0] * colour.samples() * scalar.size(), sides[1]);
    Ok(Incoming::in_pieces(ty.clone(), shape, move |rows| {
        for row in rows.chunks_exact_mut(sides[0] * ty.size()) {
            reader.read_row(&mut row[..packed]).map_err(failed)?.ok_or_else(picture::cut_short)?;
            if scalar == Scalar::UShort {
                swap_big_endian(&mut row[..packed]);
            }
            spread(&ty, row);
            rows_left -= 1;
        }
        // Asking for one more row has the last checksum checked.
        if rows_left == 0 { reader.next_row().map(drop).map_err(failed) } else { Ok(()) }
    }))
}

/// To or from the byte order of PNG's 16-bit values.
fn swap_big_endian(row: &mut [u8]) {
    for pair in row.as_chunks_mut().0 {
        *pair = u16::from_ne_bytes(*pair).to_be_bytes();
    }
}

pub fn write(out: &mut impl Write, array: &dyn Outgoing, developer: &Developer) -> Result<()> {
    use ColorType::{Grayscale, GrayscaleAlpha, Rgb, Rgba};
    let ([width, height, _], (scalar, lanes)) = (array.shape().padded(), developer.pixel());
    let mut encoder = png::Encoder::new(out, width as u32, height as u32);
    encoder.set_color([Grayscale, GrayscaleAlpha, Rgb, Rgba][lanes - 1]);
    encoder.set_depth(if scalar == Scalar::UChar { BitDepth::Eight } else { BitDepth::Sixteen });

    let pack = |strip: develop::Strip<'_>| {
        let stored = |elements| {
            let mut row = developer.pixels(elements);
            if scalar == Scalar::UShort {
                swap_big_endian(row.to_mut());
            }
            row
        };
        let pixel = lanes * scalar.size();
        let mut above = strip.above.map_or_else(|| vec![0; width * pixel].into(), stored);
        let (mut filtered, mut filter) = (vec![0; strip.rows().len() * (above.len() + 1)], 0);
        for ((y, elements), out) in strip.rows().zip(filtered.chunks_mut(above.len() + 1)) {
            let own = stored(elements);
            if filter == 0 || y % ROWS_PER_CHOICE == 1 {
                filter = best_filter(pixel, &own, &above, &mut out[1..]);
            }
            out[0] = filter;
            apply_filter(filter, pixel, &own, &above, &mut out[1..]);
            above = own;
        }
        Strip::compress(&filtered)
    };

    let failed = |error: png::EncodingError| Error::new(error.to_string());
    let (mut writer, mut checksum) = (encoder.write_header().map_err(failed)?, Adler32::OF_NOTHING);
    writer.write_chunk(IDAT, &ZLIB_HEADER).map_err(failed)?;
    each_strip(array, pack, |strip| {
        checksum = checksum.followed_by(strip.checksum, strip.length);
        writer.write_chunk(IDAT, &strip.stream[ZLIB_HEADER.len()..]).map_err(failed)
    })?;
    let last_block = [&[1], &NO_BYTES[..], &checksum.0.to_be_bytes()].concat();
    writer.write_chunk(IDAT, &last_block).and_then(|()| writer.finish()).map_err(failed)
}

/// Neighbouring rows nearly always suit the same filter.
const ROWS_PER_CHOICE: usize = 16;

/// The filter that leaves the smallest differences in a row.
fn best_filter(pixel: usize, row: &[u8], above: &[u8], scratch: &mut [u8]) -> u8 {
    let cost = |&filter: &u8| {
        apply_filter(filter, pixel, row, above, scratch);
        scratch.iter().map(|&byte| u64::from(byte.cast_signed().unsigned_abs())).sum::<u64>()
    };
    (1..=4).min_by_key(cost).unwrap_or(1)
}

/// PNG's filters 1 to 4 each store a byte's difference from a guess at it.
fn apply_filter(filter: u8, pixel: usize, row: &[u8], above: &[u8], out: &mut [u8]) {
    fn subtract(pixel: usize, row: &[u8], above: &[u8], out: &mut [u8], guess: impl Fn(i16, i16, i16) -> i16) {
        for at in 0..pixel {
            out[at] = row[at].wrapping_sub(guess(0, above[at].into(), 0) as u8);
        }
        // Slices of one length, so that the compiler can use vector instructions.
        let count = row.len() - pixel;
        let (own, left, out) = (&row[pixel..][..count], &row[..count], &mut out[pixel..][..count]);
        let (up, corner) = (&above[pixel..][..count], &above[..count]);
        for at in 0..count {
            out[at] = own[at].wrapping_sub(guess(left[at] as i16, up[at] as i16, corner[at] as i16) as u8);
        }
    }
    match filter {
        1 => subtract(pixel, row, above, out, |left, _, _| left),
        2 => subtract(pixel, row, above, out, |_, up, _| up),
        3 => subtract(pixel, row, above, out, |left, up, _| (left + up) / 2),
        _ => subtract(pixel, row, above, out, |left, up, corner| {
            let (left_error, up_error) = ((up - corner).abs(), (left - corner).abs());
            let nearer = if left_error <= up_error { left } else { up };
            if left_error.min(up_error) <= (left + up - 2 * corner).abs() { nearer } else { corner }
        }),
    }
}

/// Compressed rows that more can follow.
struct Strip {
    /// A zlib header, then deflate blocks that end on a whole byte and of which none is marked as the last.
    stream: Vec<u8>,
    /// Of the bytes before they were compressed.
    checksum: Adler32,
    length: usize,
}

impl Strip {
    /// `fdeflate` is several times as fast as the compressors that can leave a stream open, so this opens its finished
    /// one again. That is a header, one block whose last bit is 1, zeros up to a whole byte, and a checksum.
    fn compress(bytes: &[u8]) -> Self {
        let mut stream = fdeflate::compress_to_vec(bytes);
        let checksum = stream.drain(stream.len() - 4..).fold(0, |sum, byte| sum << 8 | u32::from(byte));
        stream[ZLIB_HEADER.len()] &= !1;
        // An empty stored block reaches a whole byte. Its header is three zero bits, which the padding may already have.
        if stream[stream.len() - 1].leading_zeros() < 3 {
            stream.push(0);
        }
        stream.extend(NO_BYTES);
        Self { stream, checksum: Adler32(checksum), length: bytes.len() }
    }
}

/// The checksum of a zlib stream.
#[derive(Clone, Copy)]
struct Adler32(u32);

impl Adler32 {
    const OF_NOTHING: Self = Self(1);

    /// The checksum of these bytes and then `length` more, whose own is `next`.
    fn followed_by(self, next: Self, length: usize) -> Self {
        const MODULUS: u64 = 65521;
        let [(sum, sum_of_sums), (next_sum, next_sum_of_sums)] =
            [self, next].map(|Self(both)| (u64::from(both & 0xFFFF), u64::from(both >> 16)));
        // Each sum starts from 1, which must count only once.
        let carried = sum + MODULUS - 1;
        let high = (sum_of_sums + next_sum_of_sums + length as u64 % MODULUS * carried) % MODULUS;
        Self(((high << 16) | ((carried + next_sum) % MODULUS)) as u32)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn strips_that_end_at_any_bit_join_into_a_stream_with_the_right_checksum() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut whole, mut stream, mut checksum) = (Vec::new(), ZLIB_HEADER.to_vec(), Adler32::OF_NOTHING);
        for length in (0..200).chain([70_000]) {
            let bytes: Vec<u8> = (0..length).map(|_| random.u8(..) >> random.u8(..8)).collect();
            let strip = Strip::compress(&bytes);
            stream.extend(&strip.stream[ZLIB_HEADER.len()..]);
            checksum = checksum.followed_by(strip.checksum, strip.length);
            whole.extend(bytes);
        }
        stream.extend([&[1], &NO_BYTES[..], &checksum.0.to_be_bytes()].concat());
        assert_eq!(fdeflate::decompress_to_vec(&stream).unwrap(), whole);
    }
}
