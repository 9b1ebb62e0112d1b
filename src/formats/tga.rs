//! Reading TGA, whose writers do not agree on what its header says of alpha.

use std::io::{BufRead, Read, Seek, SeekFrom};

use image::codecs::tga::TgaDecoder;

use super::{
    Doubts, LoadOptions, io_error,
    picture::{DENSEST, codec, decode, read_error},
};
use crate::{
    data::{Array, Scalar, Type},
    error::Result,
};

const HEADER: usize = 18;
/// Places in the header.
const KIND: usize = 2;
const DEPTH: usize = 16;
const DESCRIPTOR: usize = 17;
/// The part of the descriptor that counts the bits of alpha.
const ALPHA_BITS: u8 = 0x0F;

pub fn read(mut file: impl BufRead + Seek, size: u64, options: &LoadOptions, doubts: &mut Doubts) -> Result<Array> {
    let mut header = [0; HEADER];
    file.read_exact(&mut header).map_err(read_error)?;
    let mut decode_as = |header: [u8; HEADER]| {
        file.seek(SeekFrom::Start(HEADER as u64)).map_err(io_error)?;
        decode(
            TgaDecoder::new(header.as_slice().chain(&mut file)).map_err(codec)?,
            size.saturating_mul(DENSEST),
            options,
        )
    };
    let is_true_colour = matches!(header[KIND], 2 | 10);
    if is_true_colour && header[DEPTH] == 24 {
        // Some writers count 8 bits of alpha that they do not store.
        header[DESCRIPTOR] &= !ALPHA_BITS;
    }
    let colours = decode_as(header)?;
    let claims_alpha = header[DESCRIPTOR] & ALPHA_BITS == 1;
    if !is_true_colour || header[DEPTH] != 16 || !options.hints.alpha.unwrap_or(claims_alpha) {
        return Ok(colours);
    }
    // The decoder drops the top bit. Told that the pixels are grey and alpha, it gives their two bytes as they are.
    (header[KIND], header[DESCRIPTOR]) = (header[KIND] + 1, header[DESCRIPTOR] & !ALPHA_BITS | 8);
    let words = decode_as(header)?;
    let is_solid = || words.bytes().chunks_exact(2).map(|word| word[1] >= 0x80);
    if options.hints.alpha.is_none() {
        if is_solid().any(|solid| solid) && !is_solid().all(|solid| solid) {
            doubts.push("its one bit of alpha is left out; alpha = true reads it, and alpha = false does not".into());
        }
        return Ok(colours);
    }
    let (shape, mut bytes) = (colours.shape(), colours.into_bytes());
    for (pixel, solid) in bytes.chunks_exact_mut(4).zip(is_solid()) {
        pixel[3] = if solid { u8::MAX } else { 0 };
    }
    Array::from_bytes(Type::vector(Scalar::UChar, 4), shape, bytes)
}
