//! Writing GIF: one picture, or an animation that loops. Each frame has a palette of its own.

use std::io::Write;

use gif::{DisposalMethod, Encoder, Frame, Repeat};

use super::{Outgoing, develop::Developer};
use crate::{
    data::Shape,
    error::{Error, Result},
};

/// The palette is learnt from one pixel in this many.
const SAMPLING: i32 = 10;
/// In hundredths of a second. Browsers slow anything shorter down to a tenth.
const LEAST_DELAY: u16 = 2;

pub struct Animation<W: Write> {
    encoder: Encoder<W>,
    sides: [u16; 2],
    /// Hundredths of a second for each frame, and how many of those have been given out or owed so far.
    frame_time: f64,
    clock: f64,
}

fn codec(error: gif::EncodingError) -> Error {
    Error::new(error.to_string())
}

impl<W: Write> Animation<W> {
    /// `frame_time` is in seconds, and `None` for a still picture.
    pub fn new(out: W, shape: Shape, frame_time: Option<f64>) -> Result<Self> {
        let [width, height, _] = shape.padded().map(|side| side as u16);
        let mut encoder = Encoder::new(out, width, height, &[]).map_err(codec)?;
        if frame_time.is_some() {
            encoder.set_repeat(Repeat::Infinite).map_err(codec)?;
        }
        Ok(Self { encoder, sides: [width, height], frame_time: 100.0 * frame_time.unwrap_or(0.0), clock: 0.0 })
    }

    pub fn add(&mut self, array: &dyn Outgoing, developer: &Developer) -> Result<()> {
        let mut pixels = developer.whole(array)?;
        for pixel in pixels.as_chunks_mut().0 {
            let [red, green, blue, alpha] = *pixel;
            *pixel = if alpha < 128 { [0; 4] } else { [red, green, blue, u8::MAX] };
        }
        let mut frame = Frame::from_rgba_speed(self.sides[0], self.sides[1], &mut pixels, SAMPLING);
        // Rounding the clock, and not each delay, keeps 30 frames to a second.
        let began = self.clock.round();
        self.clock += self.frame_time;
        (frame.delay, frame.dispose) =
            (((self.clock.round() - began) as u16).max(LEAST_DELAY), DisposalMethod::Background);
        self.encoder.write_frame(&frame).map_err(codec)
    }

    pub fn finish(self) -> Result<W> {
        self.encoder.into_inner().map_err(codec)
    }
}
