//! TIFF: grey or RGB, with or without alpha, in any type of number.

use std::io::{self, BufRead, Cursor, Seek, Write};

use image::metadata::Orientation;
use tiff::{
    ColorType, TiffError,
    decoder::{Decoder, DecodingSampleType as Sample, Limits},
    encoder::{Rational, TiffEncoder, TiffKind},
    tags::{CompressionMethod, ExtraSamples, PhotometricInterpretation, Predictor, ResolutionUnit, SampleFormat, Tag},
};

use super::{
    Doubts, LoadOptions, Outgoing,
    convert::spread,
    develop::{Developer, Strip, each_strip},
    io_error,
    picture::{DENSEST, check_claim, read_error, upright},
};
use crate::{
    data::{Array, Scalar, Shape, Type, zeroed},
    error::{Error, Result},
};

/// A plain TIFF file cannot pass 4 GiB, and some readers take its offsets as signed.
const LARGEST_PLAIN: usize = 2 << 30;

fn codec(error: TiffError) -> Error {
    match error {
        TiffError::IoError(error) => read_error(error),
        TiffError::UnsupportedError(what) => unsupported(what),
        other => Error::new(other.to_string()),
    }
}

fn unsupported(what: impl std::fmt::Display) -> Error {
    Error::invalid(format!("it is a kind of TIFF that clhost cannot read: {what}"))
        .with_note("save it as grey or RGB, with 8, 16 or 32 bits, and with LZW, ZIP or no compression")
}

fn scalar_of(sample: Sample) -> Scalar {
    match sample {
        Sample::I8 => Scalar::Char,
        Sample::U8 => Scalar::UChar,
        Sample::I16 => Scalar::Short,
        Sample::U16 => Scalar::UShort,
        Sample::I32 => Scalar::Int,
        Sample::U32 => Scalar::UInt,
        Sample::I64 => Scalar::Long,
        Sample::U64 => Scalar::ULong,
        Sample::F16 => Scalar::Half,
        Sample::F32 => Scalar::Float,
        Sample::F64 => Scalar::Double,
    }
}

pub fn read(file: impl BufRead + Seek, size: u64, options: &LoadOptions, doubts: &mut Doubts) -> Result<Array> {
    let mut limits = Limits::default();
    // The picture's own size is checked below, and a strip may be all of it.
    limits.intermediate_buffer_size = usize::try_from(size).unwrap_or(usize::MAX).max(limits.intermediate_buffer_size);
    let mut decoder = Decoder::new(file).map_err(codec)?.with_limits(limits);
    let (bits, lanes) = match decoder.colortype().map_err(codec)? {
        ColorType::Gray(bits) => (bits, 1),
        ColorType::RGB(bits) => (bits, 3),
        ColorType::RGBA(bits) => (bits, 4),
        ColorType::Multiband { bit_depth, num_samples: lanes @ 1..=4 } => (bit_depth, lanes as u8),
        other => return Err(unsupported(format_args!("its pixels are {other:?}"))),
    };
    let (dimensions, layout) = (decoder.dimensions().map_err(codec)?, decoder.image_buffer_layout().map_err(codec)?);
    let scalar = layout.sample_type.map(scalar_of).filter(|scalar| 8 * scalar.size() == usize::from(bits));
    let scalar = scalar.ok_or_else(|| unsupported(format_args!("its values have {bits} bits")))?;
    let (ty, sides) = (Type::vector(scalar, lanes), [dimensions.0 as usize, dimensions.1 as usize]);
    check_claim(sides, ty.size(), size.saturating_mul(DENSEST))?;
    let shape = Shape::new(&sides)?;
    let (mut bytes, plane) = (options.room_for(&ty, shape)?, shape.count() * scalar.size());
    let packed = plane * ty.lanes();
    if layout.planes > 1 {
        let mut planes = zeroed(packed)?;
        decoder.read_image_bytes(&mut planes).map_err(codec)?;
        for (lane, plane) in planes.chunks_exact(plane.max(1)).enumerate() {
            for (value, pixel) in plane.chunks_exact(scalar.size()).zip(bytes.chunks_exact_mut(ty.size())) {
                pixel[lane * scalar.size()..][..scalar.size()].copy_from_slice(value);
            }
        }
    } else {
        decoder.read_image_bytes(&mut bytes[..packed]).map_err(codec)?;
        spread(&ty, &mut bytes);
    }
    let orientation = decoder.find_tag_unsigned(Tag::Orientation).ok().flatten().and_then(Orientation::from_exif);
    // Smaller pictures after the first are its thumbnail, or its mips.
    if decoder.more_images() && decoder.next_image().is_ok() && decoder.dimensions().ok() == Some(dimensions) {
        doubts.push("only the first of its pages is read".into());
    }
    upright(Array::from_bytes(ty, shape, bytes)?, orientation.unwrap_or(Orientation::NoTransforms))
}

pub fn write(out: &mut (impl Write + Seek), array: &dyn Outgoing, developer: &Developer) -> Result<()> {
    let (scalar, lanes) = developer.pixel();
    match array.shape().bytes(lanes * scalar.size())? {
        ..=LARGEST_PLAIN => write_as(TiffEncoder::new(out).map_err(codec)?, array, developer),
        _ => write_as(TiffEncoder::new_big(out).map_err(codec)?, array, developer),
    }
}

/// Each row is a strip of its own, so that all cores can compress them.
fn write_as<K: TiffKind>(
    mut encoder: TiffEncoder<impl Write + Seek, K>,
    array: &dyn Outgoing,
    developer: &Developer,
) -> Result<()> {
    let ([width, height, _], (scalar, lanes)) = (array.shape().padded(), developer.pixel());
    let (mut directory, mut offsets, mut lengths) = (encoder.image_directory().map_err(codec)?, Vec::new(), Vec::new());
    let compress = |strip: Strip<'_>| {
        let row = |(_, elements)| deflate(&differences(developer.pixels(elements).into(), scalar, lanes));
        strip.rows().map(row).collect::<io::Result<Vec<_>>>()
    };
    each_strip(array, compress, |rows| {
        for row in rows.map_err(io_error)? {
            offsets.push(directory.write_data(&row[..]).and_then(K::convert_offset).map_err(codec)?);
            lengths.push(K::convert_offset(row.len() as u64).map_err(codec)?);
        }
        Ok(())
    })?;
    let (format, predictor) = match scalar {
        Scalar::Float => (SampleFormat::IEEEFP, Predictor::FloatingPoint),
        _ => (SampleFormat::Uint, Predictor::Horizontal),
    };
    let colours = if lanes > 2 { PhotometricInterpretation::RGB } else { PhotometricInterpretation::BlackIsZero };
    let describe = || {
        for (tag, value) in [(Tag::ImageWidth, width), (Tag::ImageLength, height), (Tag::RowsPerStrip, 1)] {
            directory.write_tag(tag, value as u32)?;
        }
        for (tag, value) in [
            (Tag::Compression, CompressionMethod::Deflate.to_u16()),
            (Tag::Predictor, predictor.to_u16()),
            (Tag::PhotometricInterpretation, colours.to_u16()),
            (Tag::SamplesPerPixel, lanes as u16),
            (Tag::ResolutionUnit, ResolutionUnit::None.to_u16()),
        ] {
            directory.write_tag(tag, value)?;
        }
        directory.write_tag(Tag::BitsPerSample, &vec![8 * scalar.size() as u16; lanes][..])?;
        directory.write_tag(Tag::SampleFormat, &vec![format.to_u16(); lanes][..])?;
        if lanes % 2 == 0 {
            directory.write_tag(Tag::ExtraSamples, ExtraSamples::UnassociatedAlpha.to_u16())?;
        }
        directory.write_tag(Tag::XResolution, Rational { n: 1, d: 1 })?;
        directory.write_tag(Tag::YResolution, Rational { n: 1, d: 1 })?;
        directory.write_tag(Tag::StripOffsets, K::convert_slice(&offsets))?;
        directory.write_tag(Tag::StripByteCounts, K::convert_slice(&lengths))?;
        directory.finish()
    };
    describe().map_err(codec)
}

/// A row that would grow is stored as it is: OpenImageIO reads a strip that is longer than zlib would make it as black.
fn deflate(row: &[u8]) -> io::Result<Vec<u8>> {
    let compressed = fdeflate::compress_to_vec(row);
    if compressed.len() <= row.len() {
        return Ok(compressed);
    }
    let mut stored = fdeflate::StoredOnlyCompressor::new(Cursor::new(Vec::new()))?;
    stored.write_data(row)?;
    stored.finish().map(Cursor::into_inner)
}

/// TIFF's predictors: each value less the one a pixel to its left. Floats are first split into a run of bytes for each
/// of their four places, the highest first.
fn differences(mut row: Vec<u8>, scalar: Scalar, lanes: usize) -> Vec<u8> {
    if scalar == Scalar::UShort {
        let values = row.as_chunks_mut().0;
        for at in (lanes..values.len()).rev() {
            values[at] =
                u16::from_ne_bytes(values[at]).wrapping_sub(u16::from_ne_bytes(values[at - lanes])).to_ne_bytes();
        }
        return row;
    }
    if scalar == Scalar::Float {
        let floats = row.as_chunks().0.iter().map(|float| u32::from_ne_bytes(*float).to_be_bytes());
        row = (0..4).flat_map(|place| floats.clone().map(move |bytes| bytes[place])).collect();
    }
    for at in (lanes..row.len()).rev() {
        row[at] = row[at].wrapping_sub(row[at - lanes]);
    }
    row
}
