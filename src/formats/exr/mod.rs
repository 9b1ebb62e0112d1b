//! OpenEXR: the colour channels of one layer, or its only channel.

mod layers;

use std::io::{BufRead, Seek, Write};

use exr::{
    block::{
        BlockIndex, UncompressedBlock,
        chunk::{Chunk, CompressedBlock},
        reader::ChunksReader,
        writer::ChunksWriter,
    },
    meta::{BlockDescription, header::Header},
    prelude::{ChannelDescription, Compression, LineOrder, SampleType},
};

use super::{
    Doubts, LoadOptions, Outgoing,
    develop::{Developer, Strip, each_strip},
    picture::{check_claim, cut_short},
};
use crate::{
    data::{Array, Scalar, Shape, Type},
    error::{Error, Result},
    parallel,
};

pub const MAGIC: &[u8] = b"\x76\x2f\x31\x01";
/// By the number of lanes.
const WRITTEN: [&str; 4] = ["Y", "YA", "RGB", "RGBA"];
/// The most pixels that a byte can stand for, in the lossy compressions.
const DENSEST: u64 = 1 << 15;

fn codec(error: exr::error::Error) -> Error {
    match error {
        exr::error::Error::Io(error) if error.kind() == std::io::ErrorKind::UnexpectedEof => cut_short(),
        exr::error::Error::Invalid(what) if what.contains("missing bytes") => cut_short(),
        other => Error::new(other.to_string()),
    }
}

fn scalar_of(sample: SampleType) -> Scalar {
    match sample {
        SampleType::F16 => Scalar::Half,
        SampleType::F32 => Scalar::Float,
        SampleType::U32 => Scalar::UInt,
    }
}

pub fn read(reader: impl BufRead + Seek, size: u64, options: &LoadOptions, doubts: &mut Doubts) -> Result<Array> {
    let reader = exr::block::read(reader, false).map_err(codec)?;
    for header in reader.headers() {
        // Also of the parts that are not wanted, whose tables of blocks are read.
        let most = size.saturating_mul(DENSEST) / header.channels.list.len().max(1) as u64;
        check_claim([header.layer_size.width(), header.layer_size.height()], 1, most)?;
    }
    let (part, lanes) = layers::choose(reader.headers(), options.hints.layer.as_deref(), doubts)?;
    let header = reader.headers()[part].clone();
    if header.deep {
        return Err(Error::invalid("it has deep data, with many samples a pixel; flatten it first"));
    }
    if matches!(header.compression, Compression::HTJ2K32 | Compression::HTJ2K256) {
        return Err(Error::invalid("it is compressed with HTJ2K, which clhost cannot read; save it with ZIP or PIZ"));
    }
    if header.channels.list.iter().any(|channel| channel.sampling != (1, 1).into()) {
        return Err(Error::invalid("its channels are subsampled; save it as RGB"));
    }
    let stored: Vec<_> = header.channels.list.iter().map(|channel| scalar_of(channel.sample_type)).collect();
    let scalar =
        if lanes.iter().all(|&lane| stored[lane] == stored[lanes[0]]) { stored[lanes[0]] } else { Scalar::Float };
    let (ty, sides) =
        (Type::vector(scalar, lanes.len() as u8), [header.layer_size.width(), header.layer_size.height()]);
    check_claim(sides, ty.size(), u64::MAX)?;
    let shape = Shape::new(&sides)?;
    let (mut bytes, mut samples) = (options.room_for(&ty, shape)?, 0);

    let full_size = |_: &_, _, block: BlockIndex| block.layer == part && block.level == (0, 0).into();
    let mut copy = |block: UncompressedBlock| {
        for line in block.lines(&header.channels) {
            let Some(lane) = lanes.iter().position(|&channel| channel == line.location.channel) else { continue };
            let (from, at) = (stored[line.location.channel], line.location.position);
            samples += line.location.sample_count;
            if lanes.len() == 1 {
                bytes[(at.y() * sides[0] + at.x()) * ty.size()..][..line.value.len()].copy_from_slice(line.value);
                continue;
            }
            let pixels = bytes.chunks_exact_mut(ty.size()).skip(at.y() * sides[0] + at.x());
            for (sample, pixel) in line.value.chunks_exact(from.size()).zip(pixels) {
                let to = &mut pixel[lane * scalar.size()..][..scalar.size()];
                // As bytes where that will do, which keeps every bit of a NaN.
                if from == scalar { to.copy_from_slice(sample) } else { _ = scalar.put(from.get(sample), to) }
            }
        }
    };
    let mut chunks = reader.filter_chunks(false, full_size).map_err(codec)?;
    let (meta, per_share) = (chunks.meta_data().clone(), parallel::SHARE.div_ceil(header.max_block_byte_size().max(1)));
    let decompress = |share: Vec<Chunk>| {
        let one = |chunk| {
            check_lossy_block(&chunk, &header).and_then(|()| UncompressedBlock::decompress_chunk(chunk, &meta, false))
        };
        share.into_iter().map(one).collect::<exr::error::Result<Vec<_>>>()
    };
    while chunks.len() > 0 {
        let shares = (0..chunks.len().div_ceil(per_share).min(4 * parallel::cores()))
            .map(|_| chunks.by_ref().take(per_share).collect());
        let shares: Vec<Vec<Chunk>> = shares.collect::<exr::error::Result<_>>().map_err(codec)?;
        parallel::in_order(shares.into_iter(), decompress, |blocks| {
            blocks.map_err(codec)?.into_iter().for_each(&mut copy);
            Ok(())
        })?;
    }
    if samples != shape.count() * lanes.len() {
        return Err(cut_short());
    }
    in_window(Array::from_bytes(ty, shape, bytes)?, &header, options, doubts)
}

/// A renderer stores only the pixels that it has drawn, the data window, which may be more or fewer than the picture's.
fn in_window(data: Array, header: &Header, options: &LoadOptions, doubts: &mut Doubts) -> Result<Array> {
    let (stored, shown) = (header.data_window(), header.shared_attributes.display_window);
    let [left, top] = [0, 1].map(|axis| {
        let [stored, shown] = [stored, shown].map(|window| [window.position.x(), window.position.y()]);
        i64::from(stored[axis]) - i64::from(shown[axis])
    });
    let (ty, sides) = (data.ty(), [shown.size.width(), shown.size.height()]);
    if stored == shown || options.hints.display_window != Some(true) {
        doubts.extend((stored != shown && options.hints.display_window.is_none()).then(|| {
            format!(
                "only its data window is read, {} from {left}, {top} in a picture of {} x {}; \
                 window = \"display\" gives the whole picture, and window = \"data\" this part",
                data.shape(),
                sides[0],
                sides[1]
            )
        }));
        return Ok(data);
    }
    check_claim(sides, ty.size(), u64::MAX)?;
    let (shape, width) = (Shape::new(&sides)?, stored.size.width());
    let mut bytes = options.room_for(ty, shape)?;
    let [first, end] = [left, left + width as i64].map(|x| x.clamp(0, sides[0] as i64));
    let length = (end - first) as usize * ty.size();
    for (y, row) in (top..).zip(data.bytes().chunks_exact((width * ty.size()).max(1))) {
        if length > 0 && (0..sides[1] as i64).contains(&y) {
            let (from, to) = ((first - left) as usize, y as usize * sides[0] + first as usize);
            bytes[to * ty.size()..][..length].copy_from_slice(&row[from * ty.size()..][..length]);
        }
    }
    Array::from_bytes(ty.clone(), shape, bytes)
}

/// A DWA block opens with the sizes of its sections. The decoder allocates whatever they say, and aborts if it cannot.
fn check_lossy_block(chunk: &Chunk, header: &Header) -> exr::error::UnitResult {
    let data = match (&chunk.compressed_block, header.compression) {
        (CompressedBlock::ScanLine(block), Compression::DWAA(_) | Compression::DWAB(_)) => &block.compressed_pixels_le,
        (CompressedBlock::Tile(block), Compression::DWAA(_) | Compression::DWAB(_)) => &block.compressed_pixels_le,
        _ => return Ok(()),
    };
    let pixels =
        header.get_absolute_block_pixel_coordinates(header.get_block_data_indices(&chunk.compressed_block)?)?;
    let plain = pixels.size.area() * header.channels.bytes_per_pixel;
    // A lone pixel is padded to 8 x 8. A block that would not shrink is stored plain, with no sizes.
    let is_sane = |size: &[u8; 8]| u64::from_le_bytes(*size) <= 128 * plain as u64 + (1 << 16);
    if data.len() == plain || data.as_chunks().0.iter().take(11).all(is_sane) {
        return Ok(());
    }
    Err(exr::error::Error::Invalid("size of a block's section".into()))
}

pub fn write(out: &mut (impl Write + Seek), array: &dyn Outgoing, developer: &Developer) -> Result<()> {
    let ([width, height, _], (scalar, lanes)) = (array.shape().padded(), developer.pixel());
    let sample = [SampleType::F16, SampleType::U32].into_iter().find(|&sample| scalar_of(sample) == scalar);
    let channel = |name: char| ChannelDescription::named(name.to_string().as_str(), sample.unwrap_or(SampleType::F32));
    // The file has them in the order of their names, which is that of the lanes backwards.
    let mut header = Header::new("".into(), (width, height), WRITTEN[lanes - 1].chars().rev().map(channel).collect())
        .with_encoding(Compression::RLE, BlockDescription::ScanLines, LineOrder::Increasing);
    header.own_attributes.layer_name = None;
    let size = scalar.size();
    // With this compression, a block is a row.
    let compress = |y: usize, elements: &[u8], headers: &[Header]| {
        let (row, mut data) = (developer.pixels(elements), Vec::with_capacity(width * lanes * size));
        for lane in (0..lanes).rev() {
            for pixel in row.chunks_exact(lanes * size) {
                data.extend_from_slice(&pixel[lane * size..][..size]);
            }
        }
        let index =
            BlockIndex { layer: 0, pixel_position: (0, y).into(), pixel_size: (width, 1).into(), level: (0, 0).into() };
        UncompressedBlock { index, data }.compress_to_chunk(headers)
    };
    let mut written = Ok(());
    let closed = exr::block::write(out, [header].into_iter().collect(), true, |meta, chunks| {
        let pack =
            |strip: Strip<'_>| strip.rows().map(|(y, row)| (y, compress(y, row, &meta.headers))).collect::<Vec<_>>();
        written = each_strip(array, pack, |strip| {
            strip.into_iter().try_for_each(|(y, chunk)| chunks.write_chunk(y, chunk?)).map_err(codec)
        });
        Ok(())
    });
    written.and(closed.map_err(codec))
}
