//! Launching on copies of the arguments: slices that the driver cannot align, and under `--check` all that is written.

use std::rc::Rc;

use crate::compute::{
    Compute, Event, Kernel, Memory, Queue,
    launch::{Bound, blame},
};
use crate::{
    data::Region,
    driver::Grid,
    error::{Error, Result, code},
};

struct Copy {
    /// The argument that it stands in for; of several, one that is written.
    index: usize,
    original: Rc<Memory>,
    copy: Memory,
    is_written: bool,
}

fn same_bytes(a: &Memory, b: &Memory) -> bool {
    a.overlaps(b) && (a.offset, a.bytes()) == (b.offset, b.bytes())
}

impl Compute {
    #[cold]
    pub(in crate::compute) fn launch_on_copies(
        &self,
        queue: &Queue,
        kernel: &Kernel,
        grid: &Grid,
        bound: &mut [Bound],
        values: &[u8],
    ) -> Result<Event> {
        let mut buffers = Vec::new();
        for (index, arg) in bound.iter().enumerate() {
            match arg {
                Bound::Memory { memory, writes } if memory.format.is_none() && memory.bytes() > 0 => {
                    buffers.push((index, memory.clone(), *writes))
                }
                _ => {}
            }
        }
        let uses = bound.iter().filter_map(|arg| match arg {
            Bound::Memory { memory, writes } => Some((&memory.root, *writes)),
            _ => None,
        });
        self.follow_conflicts(queue, &uses.collect::<Vec<_>>())?;
        let mut copies: Vec<Copy> = Vec::new();
        for (index, memory, _) in &buffers {
            let is_written = buffers.iter().any(|(_, other, writes)| *writes && same_bytes(memory, other));
            // Writing one copy back would undo what was written through another.
            let clash = buffers.iter().find(|(_, other, writes)| {
                is_written && *writes && memory.overlaps(other) && !same_bytes(memory, other)
            });
            let is_checked = self.settings.check && is_written && clash.is_none();
            if memory.is_aligned(&kernel.device) && !is_checked {
                continue;
            }
            if let Some((other, _, _)) = clash {
                let other = &kernel.parameters[*other].name;
                let error = Error::coded(
                    code::MISALIGNED_SUB_BUFFER_OFFSET,
                    format!("it overlaps '{other}', and both are written"),
                )
                .with_note("this driver gets a slice at this offset as a copy")
                .with_note("declare one of them const, or pass the whole buffer and an offset");
                return Err(blame(kernel, *index, error));
            }
            let at = copies.iter().position(|copy| same_bytes(&copy.original, memory)).unwrap_or(copies.len());
            if at == copies.len() {
                let copy = if is_checked { self.guarded_copy(queue, memory)? } else { self.duplicate(memory)? };
                let writer = buffers.iter().find(|(_, other, writes)| *writes && same_bytes(memory, other));
                copies.push(Copy {
                    index: writer.map_or(*index, |writer| writer.0),
                    original: memory.clone(),
                    copy,
                    is_written,
                });
            }
            bound[*index] = Bound::Memory { memory: Rc::new(copies[at].copy.clone()), writes: is_written };
        }
        let mut event = self.launch_bound(queue, kernel, grid, (bound, values), true)?;
        for Copy { index, original, copy, .. } in copies.iter().filter(|copy| copy.is_written) {
            if self.settings.check {
                self.inspect(kernel, *index, original, copy)?;
            }
            event = self.copy_within(queue, original, copy, Region::whole(original.shape))?;
        }
        Ok(event)
    }
}
