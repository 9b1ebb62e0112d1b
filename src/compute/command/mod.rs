//! Commands: values that have passed their checks, and that name the memory that they read and write.
//!
//! A command does nothing until it is given to the [gate](super::gate), which alone calls [`Command::send`].

mod argument;
mod launch;
mod native;
mod range;
mod step;
mod transfer;

use std::sync::Arc;

pub use argument::{Argument, ObjectArgument};
pub use launch::Launch;
pub use native::{BufferArgument, Native, NativeBody, NativeCall, ScriptFunction};
pub use range::Range;
use smallvec::{SmallVec, smallvec};
pub use step::Step;
pub use transfer::fill_pattern;

use super::{
    memory::Memory,
    schedule::{CommandName, Event, Sent, Turn, Verdict},
};
use crate::{
    data::{Region, Shape},
    driver::{self, HostMemory, Mapping},
    error::Result,
};

/// How a command uses some memory.
#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Read,
    /// As a write in every way, but that the contents and their version stay the same.
    Reserve,
    Write,
}

impl Mode {
    #[inline]
    pub fn writing_if(writes: bool) -> Self {
        if writes { Self::Write } else { Self::Read }
    }

    /// Whether the command needs the memory to itself.
    #[inline]
    pub fn is_exclusive(self) -> bool {
        self != Self::Read
    }
}

pub type Use<'a> = (&'a Memory, Mode);

pub enum Command<'a> {
    Launch(&'a Launch<'a>),
    Step(Step<'a>),
    Write {
        to: &'a Memory,
        region: Region,
        host: HostMemory,
    },
    /// The event's outcome is the elements, in `shape`.
    Read {
        from: &'a Memory,
        region: Region,
        host: HostMemory,
        shape: Shape,
    },
    /// Repeats a pattern from [`fill_pattern`] over all of a buffer.
    Fill {
        to: &'a Memory,
        pattern: &'a [u8],
        /// Whether the script will be given the event.
        is_watched: bool,
    },
    /// All of `from` to a region of `to`, which it does not overlap.
    Copy {
        to: &'a Memory,
        from: &'a Memory,
        region: Region,
    },
    /// A region of `from` to all of another buffer.
    Extract {
        to: &'a Memory,
        from: &'a Memory,
        region: Region,
    },
    /// Ends a mapping of the memory.
    Unmap {
        name: &'static str,
        of: Use<'a>,
        mapping: Mapping,
    },
    /// Does nothing, after these events and after the commands that `uses` conflicts with.
    Marker {
        name: &'static str,
        after: &'a [Event],
        uses: &'a [Use<'a>],
    },
}

impl<'a> Command<'a> {
    /// A marker for the work so far on its queue.
    pub fn marker(name: &'static str) -> Self {
        Self::Marker { name, after: &[], uses: &[] }
    }

    #[inline]
    pub fn name(&self) -> CommandName {
        CommandName::Plain(match self {
            Self::Launch(launch) => return CommandName::Kernel(launch.kernel().name().clone()),
            Self::Step(step) => return CommandName::Native(step.name()),
            Self::Write { .. } => "write",
            Self::Read { .. } => "read",
            Self::Fill { .. } => "fill",
            Self::Copy { .. } | Self::Extract { .. } => "copy",
            Self::Unmap { name, .. } | Self::Marker { name, .. } => name,
        })
    }

    /// All the memory that it touches.
    #[inline]
    pub fn uses(&self) -> SmallVec<[Use<'a>; 8]> {
        match *self {
            Self::Launch(launch) => launch.memories().map(|(_, used)| used).collect(),
            Self::Step(ref step) => step.uses().collect(),
            Self::Write { to, .. } | Self::Fill { to, .. } => smallvec![(to, Mode::Write)],
            Self::Read { from, .. } => smallvec![(from, Mode::Read)],
            Self::Copy { to, from, .. } | Self::Extract { to, from, .. } => {
                smallvec![(from, Mode::Read), (to, Mode::Write)]
            }
            Self::Unmap { of, .. } => smallvec![of],
            Self::Marker { uses, .. } => uses.into(),
        }
    }

    /// What the user calls each of its [`uses`](Self::uses).
    pub fn names_of_uses(&self) -> Vec<String> {
        match self {
            Self::Launch(launch) => {
                launch.memories().map(|(index, _)| launch.kernel().parameters()[index].name().into()).collect()
            }
            Self::Copy { .. } | Self::Extract { .. } => vec!["from".into(), "to".into()],
            _ => self.uses().iter().map(|(memory, _)| memory.label().map_or("buffer", |label| label).into()).collect(),
        }
    }

    /// The events that it has been told to wait for.
    #[inline]
    pub fn after(&self) -> &'a [Event] {
        if let Self::Marker { after, .. } = self { after } else { &[] }
    }

    /// For a command that can fail on the host: where its success or failure will be known.
    #[inline]
    pub fn verdict(&self) -> Option<Arc<Verdict>> {
        if let Self::Step(step) = self { Some(step.verdict().clone()) } else { None }
    }

    /// The bytes that it moves; for a launch or a step, the size of its buffers and images.
    pub fn bytes(&self) -> usize {
        match self {
            Self::Write { host, .. } | Self::Read { host, .. } => host.len(),
            Self::Copy { from: whole, .. } | Self::Extract { to: whole, .. } => whole.bytes(),
            Self::Marker { .. } => 0,
            _ => self.uses().iter().map(|(memory, _)| memory.bytes()).sum(),
        }
    }

    /// Makes the driver's calls. Storage is looked up only now, because the gate may have moved an allocation.
    #[inline]
    pub fn send(self, turn: &Turn<'_>) -> Result<Sent> {
        match self {
            Self::Launch(launch) => launch.send(turn),
            Self::Step(step) => step.send(turn),
            Self::Write { to, region, host } => transfer::move_bytes(turn, driver::Queue::write, to, region, host),
            Self::Read { from, region, host, shape } => {
                let sent = transfer::move_bytes(turn, driver::Queue::read, from, region, host)?;
                Ok(sent.reading(from.ty().clone(), shape))
            }
            Self::Fill { to, pattern, is_watched } => transfer::fill(turn, to, pattern, is_watched),
            Self::Extract { to, from, region } => transfer::extract(turn, to, from, region),
            Self::Copy { to, from, region } => transfer::copy(turn, to, from, region),
            Self::Unmap { mapping, .. } => driver::Queue::unmap(mapping, turn.waits()).map(Sent::new),
            Self::Marker { .. } => turn.queue().marker(turn.waits()).map(Sent::new),
        }
    }
}
