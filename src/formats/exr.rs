//! OpenEXR: the first layer's colour channels, or its only one.

use std::io::{BufRead, Seek, Write};

use exr::prelude::{
    AnyChannel, AnyChannels, FlatSamples, Image, MetaData, ReadChannels, ReadLayers, WritableImage, f16,
};

use super::{
    SaveOptions, io_error,
    picture::{check_size, developed, extents},
};
use crate::{
    data::{Array, Number, Scalar, Shape, Type, zeroed},
    error::{Error, Result},
};

pub const MAGIC: &[u8] = b"\x76\x2f\x31\x01";
const CHANNELS: [&[&str]; 4] = [&["Y"], &["Y", "A"], &["R", "G", "B"], &["R", "G", "B", "A"]];

fn codec(error: exr::error::Error) -> Error {
    Error::new(error.to_string())
}

pub fn read(mut reader: impl BufRead + Seek) -> Result<Array> {
    for header in MetaData::read_from_buffered(&mut reader, false).map_err(codec)?.headers {
        let [width, height] = [header.layer_size.width(), header.layer_size.height()].map(|side| side as u64);
        check_size(width, height, (width * height).saturating_mul(header.channels.bytes_per_pixel as u64))?;
    }
    reader.rewind().map_err(io_error)?;
    let request = exr::prelude::read().no_deep_data().largest_resolution_level().all_channels().first_valid_layer();
    let layer = request.all_attributes().from_buffered(reader).map_err(codec)?.layer_data;

    let all = &layer.channel_data.list;
    let named = |name: &&str| all.iter().find(|channel| channel.name.to_string().rsplit('.').next() == Some(name));
    let usual = CHANNELS.iter().rev().chain(&[&["R", "G"][..]]).find_map(|names| names.iter().map(named).collect());
    let channels: Vec<_> = usual.or_else(|| (all.len() == 1).then(|| vec![&all[0]])).ok_or_else(|| {
        let names: Vec<_> = all.iter().map(|channel| channel.name.to_string()).collect();
        Error::invalid(format!("its channels ({}) are neither RGB nor a single one", names.join(", ")))
    })?;
    let scalar = match &channels[..] {
        all if all.iter().all(|channel| matches!(channel.sample_data, FlatSamples::F16(_))) => Scalar::Half,
        all if all.iter().all(|channel| matches!(channel.sample_data, FlatSamples::U32(_))) => Scalar::UInt,
        _ => Scalar::Float,
    };
    let (ty, shape) =
        (Type::vector(scalar, channels.len() as u8), Shape::new(&[layer.size.width(), layer.size.height()])?);
    let mut bytes = zeroed(shape.bytes(ty.size())?)?;
    for (lane, channel) in channels.iter().enumerate() {
        for (sample, out) in channel.sample_data.values().zip(bytes.chunks_exact_mut(ty.size())) {
            let number = if scalar.is_float() {
                Number::Float(sample.to_f32().into())
            } else {
                Number::Int(sample.to_u32().into())
            };
            scalar.put(number, &mut out[lane * scalar.size()..]);
        }
    }
    Array::from_bytes(ty, shape, bytes)
}

pub fn write(out: &mut (impl Write + Seek), array: &Array, options: SaveOptions) -> Result<()> {
    let ([width, height], lanes) = (extents(array)?, array.ty().lanes());
    let scalar = match options.bits.unwrap_or(if array.ty().scalar() == Some(Scalar::Half) { 16 } else { 32 }) {
        16 => Scalar::Half,
        32 => Scalar::Float,
        bits => return Err(Error::invalid(format!("exr files have 16 or 32 bits, not {bits}"))),
    };
    let pixels = developed(array, scalar, lanes, options)?;
    let channel = |(lane, name): (usize, &&str)| {
        let values =
            pixels.bytes().chunks_exact(pixels.ty().size()).map(|pixel| scalar.get_f64(&pixel[lane * scalar.size()..]));
        let samples = match scalar {
            Scalar::Half => FlatSamples::F16(values.map(f16::from_f64).collect()),
            _ => FlatSamples::F32(values.map(|value| value as f32).collect()),
        };
        AnyChannel::new(*name, samples)
    };
    let channels = AnyChannels::sort(CHANNELS[lanes - 1].iter().enumerate().map(channel).collect());
    Image::from_channels((width as usize, height as usize), channels).write().to_buffered(out).map_err(codec)
}
