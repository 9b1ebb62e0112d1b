//! Launching a kernel: directly, or on copies of the arguments that it cannot be given as they are.

use super::Work;
use crate::{
    compute::{
        command::{Command, Launch, Mode},
        memory::Memory,
        program::Kernel,
        schedule::{Event, Queue},
    },
    data::Region,
    error::{Error, Result, code},
};

/// Something that examines what kernels write. They write to its copies, which are then copied back.
pub trait Inspector {
    /// A copy of `buffer` for a kernel to write to.
    fn stand_in(&self, work: &Work, queue: &Queue, buffer: &Memory) -> Result<Memory>;

    /// Queues the examination of `stand_in`, which the kernel has had as its argument at `index`.
    fn inspect(&self, work: &Work, kernel: &Kernel, index: usize, original: &Memory, stand_in: &Memory) -> Result<()>;
}

/// A buffer among a launch's arguments.
struct BufferUse {
    index: usize,
    memory: Memory,
    writes: bool,
}

/// A copy that a kernel is given in place of a buffer.
struct StandIn<'a> {
    original: &'a Memory,
    copy: Memory,
    /// The first argument by which the kernel may write to it.
    written_by: Option<usize>,
}

fn same_bytes(a: &Memory, b: &Memory) -> bool {
    a.overlaps(b) && (a.offset(), a.bytes()) == (b.offset(), b.bytes())
}

impl Work {
    #[inline]
    pub fn launch(&self, launch: &mut Launch<'_>) -> Result<Event> {
        let queue = self.scheduler().queue_for(launch.kernel().device())?;
        if launch.is_empty() {
            return self.gate.submit(&queue, Command::marker("empty launch"));
        }
        if self.inspector.is_some() || launch.memories().any(|(_, (memory, _))| !memory.is_passable(&queue)) {
            return self.launch_on_copies(&queue, launch);
        }
        self.gate.submit(&queue, Command::Launch(launch))
    }

    /// Copies slices that the driver cannot align, and for an inspector every buffer that is written.
    #[cold]
    fn launch_on_copies(&self, queue: &Queue, launch: &mut Launch<'_>) -> Result<Event> {
        self.gate.follow_conflicts(queue, &Command::Launch(launch).uses())?;
        let buffers: Vec<BufferUse> = (launch.memories())
            .filter(|(_, (memory, _))| memory.format().is_none() && memory.bytes() > 0)
            .map(|(index, (memory, mode))| BufferUse { index, memory: memory.clone(), writes: mode == Mode::Write })
            .collect();
        let (kernel, written) = (launch.kernel(), || buffers.iter().filter(|buffer| buffer.writes));
        let mut stand_ins: Vec<StandIn<'_>> = Vec::new();
        for BufferUse { index, memory, .. } in &buffers {
            let written_by = written().find(|other| same_bytes(memory, &other.memory)).map(|other| other.index);
            // Writing one copy back would undo what was written through another.
            let clash = written().find(|other| {
                written_by.is_some() && memory.overlaps(&other.memory) && !same_bytes(memory, &other.memory)
            });
            let inspector = self.inspector.as_ref().filter(|_| written_by.is_some() && clash.is_none());
            if inspector.is_none() && memory.is_passable(queue) {
                continue;
            }
            if let Some(other) = clash {
                return Err(overlapping_copies(kernel, *index, other.index));
            }
            let copy = match stand_ins.iter().find(|known| same_bytes(known.original, memory)) {
                Some(known) => known.copy.clone(),
                None => {
                    let copy = match inspector {
                        Some(inspector) => inspector.stand_in(self, queue, memory)?,
                        None => self.duplicate(memory)?,
                    };
                    stand_ins.push_mut(StandIn { original: memory, copy, written_by }).copy.clone()
                }
            };
            launch.substitute(*index, copy, written_by.is_some());
        }
        let mut event = self.gate.submit(queue, Command::Launch(launch))?;
        for StandIn { original, copy, written_by } in &stand_ins {
            let Some(index) = *written_by else { continue };
            if let Some(inspector) = &self.inspector {
                inspector.inspect(self, kernel, index, original, copy)?;
            }
            event = self.copy_on(queue, original, copy, Region::whole(original.shape()))?;
        }
        Ok(event)
    }
}

fn overlapping_copies(kernel: &Kernel, index: usize, other: usize) -> Error {
    let message = format!("it overlaps '{}', and both are written", kernel.parameters()[other].name());
    let error = Error::coded(code::MISALIGNED_SUB_BUFFER_OFFSET, message)
        .with_note("this driver gets a slice at this offset as a copy")
        .with_note("declare one of them const, or pass the whole buffer and an offset");
    kernel.blame_argument(index, error)
}
