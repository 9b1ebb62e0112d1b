//! The commands of a frame or a run, with their memory as it was before and after each, for the preview's inspector.
//!
//! Unlike an observer it has an effect: the memory that it keeps is shared, so the gate copies that before each write.

use std::{
    cell::{Cell, RefCell},
    collections::HashMap,
};

use super::{
    command::{Command, Mode},
    memory::{Memory, Savepoint, Sharer},
    schedule::{Event, Scheduler},
};
use crate::error::{Error, Location};

/// A page could not list more.
const MOST_COMMANDS: usize = 20_000;

#[derive(Default)]
pub struct Recorder {
    is_on: Cell<bool>,
    recording: RefCell<Recording>,
    /// The stages that are running, outermost first.
    stages: RefCell<Vec<String>>,
}

#[derive(Default)]
pub struct Recording {
    commands: Vec<Recorded>,
    /// All of an allocation as it was, by its version then.
    snapshots: HashMap<u64, Memory>,
    /// How many more bytes those may take.
    room: usize,
    /// How many commands came after the last that there was room for.
    left_out: usize,
}

pub struct Recorded {
    pub name: String,
    pub place: Option<Location>,
    pub stage: Option<String>,
    /// The function of the standard library that queued it.
    pub library_call: Option<String>,
    /// A launch's range and plain arguments, each by its name.
    pub values: Vec<(String, String)>,
    pub buffers: Vec<Touched>,
    pub event: Option<Event>,
}

/// A buffer or an image that a command has used.
pub struct Touched {
    pub name: String,
    pub description: String,
    /// Of its allocation, before and after.
    pub versions: [u64; 2],
    /// Its contents before and after, unless there was no room, or they can change without the host's knowing.
    pub contents: [Option<Memory>; 2],
}

impl Touched {
    pub fn is_written(&self) -> bool {
        self.versions[0] != self.versions[1]
    }
}

impl Recording {
    pub fn commands(&self) -> &[Recorded] {
        &self.commands
    }

    pub fn left_out(&self) -> usize {
        self.left_out
    }

    /// All of the allocation that had this version.
    pub fn snapshot(&self, version: u64) -> Option<&Memory> {
        self.snapshots.get(&version)
    }

    /// `memory` as it is now. With `only_if_kept`, no new snapshot is made for it.
    fn keep(&mut self, memory: &Memory, only_if_kept: bool) -> Option<Memory> {
        let (version, whole) = (memory.version(), memory.whole());
        if !self.snapshots.contains_key(&version) && !only_if_kept && whole.bytes() <= self.room {
            let saved = Savepoint::take([&whole], Sharer::Snapshot, |_| Err(Error::default())).ok()?;
            self.room -= whole.bytes();
            self.snapshots.insert(version, saved.views()[0].clone());
        }
        Some(self.snapshots.get(&version)?.reshaped(memory.offset(), memory.ty().clone(), memory.shape()))
    }
}

impl Recorder {
    #[inline]
    pub fn is_on(&self) -> bool {
        self.is_on.get()
    }

    /// Keeps up to `budget` bytes of memory.
    pub fn start(&self, budget: usize) {
        self.recording.replace(Recording { room: budget, ..Recording::default() });
        self.is_on.set(true);
    }

    pub fn stop(&self) -> Recording {
        self.is_on.set(false);
        self.recording.take()
    }

    /// Leaves out the commands that `run` queues.
    pub fn paused<T>(&self, run: impl FnOnce() -> T) -> T {
        let was_on = self.is_on.replace(false);
        let result = run();
        self.is_on.set(was_on);
        result
    }

    /// Runs a stage's function, and puts the commands that it queues down to it.
    pub fn in_stage<T>(&self, name: &str, run: impl FnOnce() -> T) -> T {
        self.stages.borrow_mut().push(name.into());
        let result = run();
        self.stages.borrow_mut().pop();
        result
    }

    /// What there is to know of a command before it is sent, unless it is not to be listed.
    pub(super) fn before(&self, scheduler: &Scheduler, command: &Command<'_>) -> Option<Recorded> {
        let (mut recording, uses) = (self.recording.borrow_mut(), command.uses());
        if recording.commands.len() >= MOST_COMMANDS {
            recording.left_out += usize::from(!matches!(command, Command::Marker { .. }));
            return None;
        }
        // By the end of a mapping its writes have happened. The marker that came before it saw the memory as it was.
        let is_too_late = matches!(command, Command::Unmap { of: (_, Mode::Write), .. });
        let touch = |(&(memory, _), name): (&(&Memory, Mode), String)| Touched {
            name,
            description: memory.to_string(),
            versions: [memory.version(); 2],
            contents: [recording.keep(memory, is_too_late), None],
        };
        let buffers = uses.iter().zip(command.names_of_uses()).map(touch).collect();
        (!matches!(command, Command::Marker { .. })).then(|| Recorded {
            name: command.name().to_string(),
            place: scheduler.place(),
            stage: self.stages.borrow().last().cloned(),
            library_call: scheduler.library_call(),
            values: if let Command::Launch(launch) = command { launch.values() } else { Vec::new() },
            buffers,
            event: None,
        })
    }

    /// `memories` are those of the command's uses.
    pub(super) fn after<'a>(&self, mut recorded: Recorded, memories: impl Iterator<Item = &'a Memory>, event: &Event) {
        let mut recording = self.recording.borrow_mut();
        for (touched, memory) in recorded.buffers.iter_mut().zip(memories) {
            (touched.versions[1], touched.contents[1]) = (memory.version(), recording.keep(memory, false));
        }
        recording.commands.push(Recorded { event: Some(event.clone()), ..recorded });
    }
}
