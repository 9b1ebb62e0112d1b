//! The formats that the `image` crate reads or writes whole.

use std::io::{BufRead, Seek, Write};

use image::{
    ExtendedColorType as Color, ImageDecoder, ImageEncoder, ImageFormat, ImageReader,
    codecs::{hdr::HdrEncoder, jpeg::JpegEncoder, tga::TgaEncoder},
    metadata::Orientation,
};

use super::{Format, LoadOptions, Outgoing, convert::spread, develop::Developer, io_error};
use crate::{
    data::{Array, Scalar, Shape, Type, zeroed},
    error::{Error, Result},
};

const LONGEST_SIDE: usize = 1 << 20;
/// The most that a picture may take once it is decoded.
const LARGEST_PICTURE: u64 = 8 << 30;
/// The most pixels that a byte can stand for. Deflate packs up to 1,032 bytes into one, and a pixel can be a bit.
pub const DENSEST: u64 = 1032 * 8;
/// In JPEG a block of 8 x 8 takes at least a bit.
const DENSEST_JPEG: u64 = 64 * 8;
const JPEG_QUALITY: u8 = 92;

pub fn cut_short() -> Error {
    Error::new("the file is cut short")
}

pub fn read_error(error: std::io::Error) -> Error {
    if error.kind() == std::io::ErrorKind::UnexpectedEof { cut_short() } else { io_error(error) }
}

pub fn codec(error: image::ImageError) -> Error {
    match error {
        image::ImageError::IoError(error) => read_error(error),
        other => Error::new(other.to_string()),
    }
}

/// A header can claim anything. `pixel` is the bytes of one, and `most` how many the file is large enough to hold.
pub fn check_claim([width, height]: [usize; 2], pixel: usize, most: u64) -> Result<()> {
    let refuse = |why: &str| Err(Error::invalid(format!("a picture of {width} x {height} is {why}")));
    let count = (width as u64).saturating_mul(height as u64);
    if width.max(height) > LONGEST_SIDE {
        refuse(&format!("over the limit of {LONGEST_SIDE} a side"))
    } else if count.saturating_mul(pixel as u64) > LARGEST_PICTURE {
        refuse(&format!("over the limit of {} GiB", LARGEST_PICTURE >> 30))
    } else if count > most {
        refuse("more than the file can hold: it is cut short or damaged")
    } else {
        Ok(())
    }
}

pub fn read(mut reader: impl BufRead + Seek, size: u64, format: Format, options: &LoadOptions) -> Result<Array> {
    let (format, densest) = match format {
        Format::Jpeg => {
            find_jpeg_end(&mut reader).map_err(|_| cut_short())?;
            (ImageFormat::Jpeg, DENSEST_JPEG)
        }
        Format::Bmp => (ImageFormat::Bmp, DENSEST),
        Format::Gif => (ImageFormat::Gif, DENSEST),
        // A picture of one colour takes a few bytes at any size. WebP's own limit is 16,383 a side.
        Format::WebP => (ImageFormat::WebP, u64::MAX),
        _ => (ImageFormat::Png, DENSEST),
    };
    decode(
        ImageReader::with_format(reader, format).into_decoder().map_err(codec)?,
        size.saturating_mul(densest),
        options,
    )
}

/// Rewinds if the marker that ends a JPEG is there. The decoder would paint what is missing grey, and say nothing.
fn find_jpeg_end(reader: &mut (impl BufRead + Seek)) -> std::io::Result<()> {
    loop {
        let mut marker = [0xFF];
        reader.skip_until(0xFF)?;
        while marker == [0xFF] {
            reader.read_exact(&mut marker)?;
        }
        match marker[0] {
            0xD9 => return reader.rewind(),
            0x00 | 0x01 | 0xD0..=0xD8 => {}
            // A segment, which may hold a thumbnail with an end of its own.
            _ => {
                let mut length = [0; 2];
                reader.read_exact(&mut length)?;
                reader.seek_relative(u16::from_be_bytes(length).saturating_sub(2).into())?;
            }
        }
    }
}

/// `most` is how many pixels the file is large enough to hold.
pub fn decode(mut decoder: impl ImageDecoder, most: u64, options: &LoadOptions) -> Result<Array> {
    let (color, (width, height)) = (decoder.color_type(), decoder.dimensions());
    let scalar = match color.bytes_per_pixel() / color.channel_count() {
        1 => Scalar::UChar,
        2 => Scalar::UShort,
        _ => Scalar::Float,
    };
    let (ty, sides) = (Type::vector(scalar, color.channel_count()), [width as usize, height as usize]);
    check_claim(sides, ty.size(), most)?;
    let (shape, orientation) = (Shape::new(&sides)?, decoder.orientation().map_err(codec)?);
    let (mut bytes, packed) = (options.room_for(&ty, shape)?, decoder.total_bytes() as usize);
    decoder.read_image(&mut bytes[..packed]).map_err(codec)?;
    spread(&ty, &mut bytes);
    upright(Array::from_bytes(ty, shape, bytes)?, orientation)
}

/// Turns a picture as its file says that it is to be shown.
pub fn upright(stored: Array, orientation: Orientation) -> Result<Array> {
    let (transposes, flips_x, flips_y) = match orientation {
        Orientation::NoTransforms => return Ok(stored),
        Orientation::FlipHorizontal => (false, true, false),
        Orientation::Rotate180 => (false, true, true),
        Orientation::FlipVertical => (false, false, true),
        Orientation::Rotate90FlipH => (true, false, false),
        Orientation::Rotate90 => (true, false, true),
        Orientation::Rotate270FlipH => (true, true, true),
        Orientation::Rotate270 => (true, true, false),
    };
    let ([width, height, _], size) = (stored.shape().padded(), stored.ty().size());
    let mut bytes = zeroed(stored.bytes().len())?;
    for (y, row) in stored.bytes().chunks_exact((width * size).max(1)).enumerate() {
        for (x, pixel) in row.chunks_exact(size).enumerate() {
            let (x, y) = (if flips_x { width - 1 - x } else { x }, if flips_y { height - 1 - y } else { y });
            let place = if transposes { x * height + y } else { y * width + x };
            bytes[place * size..][..size].copy_from_slice(pixel);
        }
    }
    Array::from_bytes(
        stored.ty().clone(),
        Shape::new(&if transposes { [height, width] } else { [width, height] })?,
        bytes,
    )
}

pub fn write(out: &mut impl Write, array: &dyn Outgoing, developer: &Developer, format: Format) -> Result<()> {
    let ([width, height, _], bytes) = (array.shape().padded().map(|side| side as u32), developer.whole(array)?);
    let color = [Color::L8, Color::La8, Color::Rgb8, Color::Rgba8][developer.pixel().1 - 1];
    match format {
        Format::Tga => TgaEncoder::new(out).write_image(&bytes, width, height, color),
        Format::Hdr => HdrEncoder::new(out).write_image(&bytes, width, height, Color::Rgb32F),
        _ => JpegEncoder::new_with_quality(out, JPEG_QUALITY).write_image(&bytes, width, height, color),
    }
    .map_err(codec)
}
