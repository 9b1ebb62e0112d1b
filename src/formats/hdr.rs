//! Reading Radiance HDR, whose rows may run in any of eight directions. The decoder knows only the usual one.

use std::io::Read;

use image::{codecs::hdr::HdrDecoder, metadata::Orientation};

use super::{
    LoadOptions,
    picture::{DENSEST, codec, decode, upright},
};
use crate::{data::Array, error::Result};

pub fn read(file: &[u8], options: &LoadOptions) -> Result<Array> {
    let (before, sizes, pixels, orientation) =
        as_usual(file).unwrap_or((file, String::new(), &[], Orientation::NoTransforms));
    // The strict decoder knows only one of the first lines that programs write.
    let decoder = HdrDecoder::new_nonstrict(before.chain(sizes.as_bytes()).chain(pixels)).map_err(codec)?;
    upright(decode(decoder, (file.len() as u64).saturating_mul(DENSEST), options)?, orientation)
}

/// The file's header, its line of sizes as if the rows ran the usual way, its pixels, and how to turn those.
fn as_usual(file: &[u8]) -> Option<(&[u8], String, &[u8], Orientation)> {
    let (before, rest) = file.split_at(file.windows(2).position(|pair| pair == b"\n\n")? + 2);
    let (line, pixels) = rest.split_at(rest.iter().position(|&byte| byte == b'\n')?);
    let words: Vec<_> = str::from_utf8(line).ok()?.split_whitespace().collect();
    let [between_rows, rows, along_rows, length] = words[..] else { return None };
    // Y points up.
    let orientation = match (between_rows, along_rows) {
        ("-Y", "-X") => Orientation::FlipHorizontal,
        ("+Y", "+X") => Orientation::FlipVertical,
        ("+Y", "-X") => Orientation::Rotate180,
        ("+X", "-Y") => Orientation::Rotate90FlipH,
        ("-X", "-Y") => Orientation::Rotate90,
        ("+X", "+Y") => Orientation::Rotate270,
        ("-X", "+Y") => Orientation::Rotate270FlipH,
        _ => return None,
    };
    Some((before, format!("-Y {rows} +X {length}"), pixels, orientation))
}
