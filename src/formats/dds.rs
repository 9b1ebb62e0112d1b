//! DDS: textures as a GPU takes them, with mips and block compression.

use std::io::{BufRead, Seek, Write};

use dds::{
    ColorFormat, CompressionQuality, DecodeOptions, Decoder, EncodeOptions, Format as Texel, ImageView, ImageViewMut,
    Precision, Size,
    header::{Caps, Header, ParseOptions},
};

use super::{
    Channels, Compression, Doubts, Encoding, LoadOptions, Plan, Srgb,
    convert::spread,
    develop::Developer,
    io_error, mips,
    picture::{check_claim, cut_short, read_error},
};
use crate::{
    data::{Array, Scalar, Shape, Type, zeroed},
    error::{Error, Result},
    parallel,
};

/// A level with more pixels than this gets BC7's quick search, which takes 0.4 of the time and loses about 1 dB.
/// Such a level has the least detail in each block.
const MOST_FOR_FULL_SEARCH: usize = 2 << 20;
/// About how many pixels one thread compresses at a time.
const BAND: usize = 1 << 14;

fn blocks_of(compression: Compression) -> Texel {
    [Texel::BC1_UNORM, Texel::BC3_UNORM, Texel::BC4_UNORM, Texel::BC5_UNORM, Texel::BC7_UNORM][compression as usize]
}

fn texel((scalar, lanes): (Scalar, usize), compression: Option<Compression>) -> Texel {
    let by_lanes = match scalar {
        Scalar::UChar => [Texel::R8_UNORM, Texel::R8G8_UNORM, Texel::R8G8B8A8_UNORM],
        Scalar::UShort => [Texel::R16_UNORM, Texel::R16G16_UNORM, Texel::R16G16B16A16_UNORM],
        Scalar::Half => [Texel::R16_FLOAT, Texel::R16G16_FLOAT, Texel::R16G16B16A16_FLOAT],
        _ => [Texel::R32_FLOAT, Texel::R32G32_FLOAT, Texel::R32G32B32A32_FLOAT],
    };
    compression.map_or(by_lanes[lanes / 2], blocks_of)
}

fn header(shape: Shape, pixel: (Scalar, usize), encoding: &Encoding) -> Header {
    let ([width, height, depth], texel) = (shape.padded().map(|side| side as u32), texel(pixel, encoding.compress));
    let header = match shape.extents().len() {
        3 => Header::new_volume(width, height, depth, texel),
        _ => Header::new_image(width, height, texel),
    };
    match if encoding.mips.is_some() { header.with_mipmaps() } else { header } {
        Header::Dx10(newer) if encoding.srgb != Srgb::No => {
            let format = newer.dxgi_format.to_srgb();
            newer.with_dxgi_format(format).into()
        }
        // OpenImageIO 2.4 never returns from the older header's form of these, which has no mask for blue.
        header if pixel.1 == 2 => header,
        // More programs read the older header, where that can say as much.
        header => header.to_dx9().map_or(header, Header::Dx9),
    }
}

pub fn write(out: &mut impl Write, top: &Array, developer: &Developer, encoding: &Encoding) -> Result<()> {
    let pixel = developer.pixel();
    let mut fields = header(top.shape(), pixel, encoding).to_raw();
    if top.shape().extents().len() == 3 {
        // The reference asks for this only with mips, but OpenImageIO takes any volume without it for damaged.
        fields.caps |= Caps::COMPLEX;
    }
    out.write_all(&Header::MAGIC).and_then(|()| fields.write(out)).map_err(io_error)?;
    let mut write_level = |level: &Array, developer: &Developer| {
        let take = |bytes: Vec<u8>| out.write_all(&bytes).map_err(io_error);
        encode(level, developer, encoding.compress, level.shape(), take)
    };
    write_level(top, developer)?;
    let Some(mips) = encoding.mips else { return Ok(()) };
    let srgb = if encoding.srgb == Srgb::No { Srgb::No } else { Srgb::Encode };
    let of_levels = Encoding { srgb, channels: Some(Channels::RedGreen), ..Encoding::default() };
    mips::each_level(top, encoding, (mips, pixel.0), |level| {
        write_level(level, &Developer::new((level.ty(), level.shape().count()), pixel, &of_levels)?)
    })
}

/// Gives `take` the bytes of one level in order, or of a part of a level that has the shape `whole`.
fn encode(
    level: &Array,
    developer: &Developer,
    compression: Option<Compression>,
    whole: Shape,
    mut take: impl FnMut(Vec<u8>) -> Result<()>,
) -> Result<()> {
    let ([width, height, _], mut options) = (level.shape().padded(), EncodeOptions::default());
    if whole.count() > MOST_FOR_FULL_SEARCH && compression == Some(Compression::Bc7) {
        options.quality = CompressionQuality::Fast;
    }
    let row_size = width * level.ty().size();
    let band = BAND.div_ceil(width).next_multiple_of(4) * row_size;
    let bands: Vec<_> = level.bytes().chunks(height * row_size).flat_map(|slice| slice.chunks(band)).collect();
    let colour = if developer.pixel().1 == 1 { ColorFormat::GRAYSCALE_U8 } else { ColorFormat::RGBA_U8 };
    let compress = |elements: &[u8]| {
        let (pixels, mut blocks) = (developer.pixels(elements), Vec::new());
        let Some(compression) = compression else { return Ok(pixels.into_owned()) };
        let view = ImageView::new(&pixels, Size::new(width as u32, (elements.len() / row_size) as u32), colour);
        let view = view.ok_or_else(|| Error::new("the texture is too wide"))?;
        let encoded = dds::encode(&mut blocks, view, blocks_of(compression), None, &options);
        encoded.map(|()| blocks).map_err(|error| Error::new(error.to_string()))
    };
    parallel::in_order(bands.into_iter(), compress, |bytes| take(bytes?))
}

/// The RGBA bytes that a GPU would get from a block-compressed file, for a part of a texture of the shape `whole`.
/// The part begins and ends with whole blocks. `None` if the plan compresses nothing.
pub fn compress_and_expand(part: &Array, whole: Shape, plan: &Plan) -> Result<Option<Vec<u8>>> {
    let Some((compression, developer)) = plan.encoding.compress.zip(plan.developer(part)?) else { return Ok(None) };
    let (mut blocks, mut pixels) = (Vec::new(), zeroed(part.shape().bytes(4)?)?);
    encode(part, &developer, Some(compression), whole, |bytes| blocks.write_all(&bytes).map_err(io_error))?;
    let [width, height, _] = part.shape().padded().map(|side| side as u32);
    let view = ImageViewMut::new(&mut pixels, Size::new(width, height), ColorFormat::RGBA_U8).ok_or_else(cut_short)?;
    dds::decode(&mut &blocks[..], view, blocks_of(compression), &DecodeOptions::default()).map_err(codec)?;
    Ok(Some(pixels))
}

fn codec(error: dds::DecodingError) -> Error {
    match error {
        dds::DecodingError::Io(error) => read_error(error),
        other => Error::new(other.to_string()),
    }
}

/// The top level of a texture or a volume.
pub fn read(file: impl BufRead + Seek, size: u64, options: &LoadOptions, doubts: &mut Doubts) -> Result<Array> {
    let mut decoder = Decoder::new_with_options(file, &ParseOptions::new_permissive(Some(size))).map_err(codec)?;
    let (native, Size { width, height }, depth) =
        (decoder.native_color(), decoder.main_size(), decoder.header().depth());
    let scalar = match native.precision {
        Precision::U8 => Scalar::UChar,
        Precision::U16 => Scalar::UShort,
        Precision::F32 => Scalar::Float,
    };
    let (ty, sides) = (Type::vector(scalar, native.channels.count()), [width as usize, height as usize]);
    let depth = depth.filter(|_| decoder.layout().is_volume()).map(|depth| depth as usize);
    // The densest blocks hold 144 pixels in 16 bytes.
    check_claim(sides, ty.size() * depth.unwrap_or(1), size.saturating_mul(9) / depth.unwrap_or(1).max(1) as u64)?;
    let shape = Shape::new(&sides.into_iter().chain(depth).collect::<Vec<_>>())?;
    let (mut bytes, slice) =
        (options.room_for(&ty, shape)?, sides[0] * sides[1] * usize::from(native.bytes_per_pixel()));
    for pixels in bytes.chunks_mut(slice.max(1)).take(depth.unwrap_or(1)) {
        let view = ImageViewMut::new(pixels, decoder.main_size(), native).ok_or_else(cut_short)?;
        decoder.read_surface(view).map_err(codec)?;
    }
    spread(&ty, &mut bytes);
    if decoder.layout().is_texture_array() {
        let parts = if decoder.layout().is_cube_map() { "faces" } else { "layers" };
        doubts.push(format!("only the first of its {parts} is read"));
    }
    Array::from_bytes(ty, shape, bytes)
}
