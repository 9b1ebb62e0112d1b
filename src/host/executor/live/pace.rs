//! When the next frame runs, and how long it is told that it lasts: by the host's own beat, or by a client's ticks.

use std::time::{Duration, Instant};

/// A frame is not told of longer gaps than this, which would throw a simulation.
const LONGEST_DT: Duration = Duration::from_millis(100);

pub enum Pace {
    Beat {
        period: Duration,
        due: Instant,
        last: Option<Instant>,
    },
    /// With the time that the ticks since the last frame add up to, if there were any.
    Ticks(Option<Duration>),
}

impl Pace {
    /// Without a period, frames follow ticks.
    pub fn new(period: Option<Duration>) -> Self {
        period.map_or(Self::Ticks(None), |period| Self::Beat { period, due: Instant::now(), last: None })
    }

    pub fn tick(&mut self, dt: Duration) {
        if let Self::Ticks(owed) = self {
            *owed = Some(owed.unwrap_or_default().saturating_add(dt).min(LONGEST_DT.max(dt)));
        }
    }

    /// How long until a frame is due, if time alone can bring one. A single step needs no tick.
    pub fn wait(&self, stepping: bool) -> Option<Duration> {
        match self {
            Self::Beat { due, .. } => Some(due.saturating_duration_since(Instant::now())),
            Self::Ticks(owed) => (owed.is_some() || stepping).then_some(Duration::ZERO),
        }
    }

    /// The time since the last frame, unless this is the first of a sequence.
    pub fn begin_frame(&mut self) -> Option<Duration> {
        match self {
            Self::Beat { period, due, last } => {
                let now = Instant::now();
                // Frames keep to their beat, but do not hurry to catch up on ones that were missed.
                *due = if now < *due + *period { now.min(*due) } else { now } + *period;
                last.replace(now).map(|last| (now - last).min(LONGEST_DT))
            }
            Self::Ticks(owed) => owed.take(),
        }
    }

    /// Ends the sequence: the time until the next frame does not count.
    pub fn rest(&mut self) {
        match self {
            Self::Beat { last, .. } => *last = None,
            Self::Ticks(owed) => *owed = None,
        }
    }
}
