//! The script's own frame rate, whatever a page manages to draw.

use std::time::{Duration, Instant};

use serde::Serialize;

/// The rate is a mean over this long.
const RATE_WINDOW: Duration = Duration::from_millis(500);

#[derive(Serialize)]
pub struct Reading {
    /// The index of the next frame.
    frame: u64,
    rate: Option<f64>,
}

#[derive(Default)]
pub struct Clock {
    since: Option<(Instant, u64)>,
}

impl Clock {
    /// Gives nothing while it is in the middle of measuring.
    pub fn read(&mut self, frame: u64, is_moving: bool) -> Option<Reading> {
        let rate = match self.since.filter(|&(_, first)| is_moving && first <= frame) {
            Some((start, first)) if start.elapsed() < RATE_WINDOW || frame == first => return None,
            Some((start, first)) => Some((frame - first) as f64 / start.elapsed().as_secs_f64()),
            None => None,
        };
        self.since = is_moving.then(|| (Instant::now(), frame));
        Some(Reading { frame, rate })
    }
}
