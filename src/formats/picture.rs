//! PNG, JPEG, TGA, Radiance HDR and raw heightmaps.

use std::io::{BufRead, Seek, Write};

use image::{
    DynamicImage, ExtendedColorType as Color, ImageDecoder, ImageEncoder, ImageFormat, ImageReader,
    codecs::{hdr::HdrEncoder, jpeg::JpegEncoder, png::PngEncoder, tga::TgaEncoder},
};

use super::{
    SaveOptions,
    convert::{packed, padded, repaint, to_srgb, white},
    io_error,
};
use crate::{
    data::{Array, Scalar, Shape, Type},
    error::{Error, Result},
};

/// The most that a picture may take once it is decoded. A header can claim anything.
pub const LARGEST_PICTURE: u64 = 8 << 30;
const JPEG_QUALITY: u8 = 92;

fn codec(error: image::ImageError) -> Error {
    match error {
        image::ImageError::IoError(error) if error.kind() == std::io::ErrorKind::UnexpectedEof => {
            Error::new("the file is cut short")
        }
        image::ImageError::IoError(error) => io_error(error),
        other => Error::new(other.to_string()),
    }
}

pub fn check_size(width: u64, height: u64, bytes: u64) -> Result<()> {
    if bytes <= LARGEST_PICTURE {
        return Ok(());
    }
    Err(Error::invalid(format!("a picture of {width} x {height} is over the limit of {} GiB", LARGEST_PICTURE >> 30)))
}

pub fn read(reader: impl BufRead + Seek, format: ImageFormat) -> Result<Array> {
    let mut reader = ImageReader::with_format(reader, format);
    let mut limits = image::Limits::default();
    limits.max_alloc = Some(LARGEST_PICTURE);
    reader.limits(limits);
    let mut decoder = reader.into_decoder().map_err(codec)?;
    let (width, height) = decoder.dimensions();
    check_size(width.into(), height.into(), decoder.total_bytes())?;
    let orientation = decoder.orientation().map_err(codec)?;
    let mut picture = DynamicImage::from_decoder(decoder).map_err(codec)?;
    picture.apply_orientation(orientation);

    let (color, shape) = (picture.color(), Shape::new(&[picture.width() as usize, picture.height() as usize])?);
    let scalar = match color.bytes_per_pixel() / color.channel_count() {
        1 => Scalar::UChar,
        2 => Scalar::UShort,
        _ => Scalar::Float,
    };
    let ty = Type::vector(scalar, color.channel_count());
    Array::from_bytes(ty.clone(), shape, padded(&ty, picture.into_bytes())?)
}

/// The width and height of an array that can be a picture.
pub fn extents(array: &Array) -> Result<[u32; 2]> {
    let side = |extent: usize| u32::try_from(extent).ok().filter(|&side| side > 0);
    match (array.shape().padded(), array.ty().scalar(), array.ty().lanes()) {
        ([width, height, 1], Some(_), 1..=4) if array.shape().extents().len() > 1 => side(width).zip(side(height)),
        _ => None,
    }
    .map(Into::into)
    .ok_or_else(|| {
        Error::invalid(format!(
            "a picture is 2D, not empty, with 1 to 4 lanes; this is {} of {}",
            array.shape(),
            array.ty()
        ))
        .with_note("buffer:as(type, shape) gives another shape, and .npy holds anything")
    })
}

/// The pixels as `scalar`s with `lanes` lanes, after `range` and `srgb`.
pub fn developed(array: &Array, scalar: Scalar, lanes: usize, options: SaveOptions) -> Result<Array> {
    let (own, ty) = (array.ty().scalar().unwrap_or(scalar), Type::vector(scalar, lanes as u8));
    if *array.ty() == ty && options.range.is_none() && !options.srgb {
        return Ok(array.clone());
    }
    // Integers of other sizes have no usual white: they are stored as they are.
    let top = if own.is_float() || white(own) > 1.0 { white(own) } else { white(scalar) };
    let [low, high] = options.range.unwrap_or([0.0, top]);
    repaint(array, ty, 1.0 / top, white(scalar), |value| {
        let value = (value - low) / (high - low);
        if options.srgb { to_srgb(value) } else { value }
    })
}

pub fn write(out: &mut impl Write, array: &Array, kind: &str, options: SaveOptions) -> Result<()> {
    let ([width, height], own_lanes) = (extents(array)?, array.ty().lanes());
    let deep = array.ty().scalar() == Some(Scalar::UShort);
    let (depths, lanes): (&[usize], usize) = match kind {
        "png" => (if deep { &[16, 8] } else { &[8, 16] }, own_lanes),
        "tga" => (&[8], own_lanes),
        "hdr" => (&[32], 3),
        "r16" => (&[16], 1),
        "r32" => (&[32], 1),
        _ => (&[8], if own_lanes > 2 { 3 } else { 1 }),
    };
    let bits = options.bits.unwrap_or(depths[0]);
    if !depths.contains(&bits) {
        let depths: Vec<_> = depths.iter().map(usize::to_string).collect();
        return Err(Error::invalid(format!("{kind} files have {} bits, not {bits}", depths.join(" or "))));
    }
    let (scalar, color) = match bits {
        8 => (Scalar::UChar, [Color::L8, Color::La8, Color::Rgb8, Color::Rgba8][lanes - 1]),
        16 => (Scalar::UShort, [Color::L16, Color::La16, Color::Rgb16, Color::Rgba16][lanes - 1]),
        _ => (Scalar::Float, Color::Rgb32F),
    };
    let pixels = developed(array, scalar, lanes, options)?;
    let bytes = packed(&pixels);
    match kind {
        "png" => PngEncoder::new(out).write_image(&bytes, width, height, color).map_err(codec),
        "tga" => TgaEncoder::new(out).write_image(&bytes, width, height, color).map_err(codec),
        "hdr" => HdrEncoder::new(out).write_image(&bytes, width, height, color).map_err(codec),
        "r16" | "r32" => out.write_all(&bytes).map_err(io_error),
        _ => JpegEncoder::new_with_quality(out, JPEG_QUALITY).write_image(&bytes, width, height, color).map_err(codec),
    }
}
