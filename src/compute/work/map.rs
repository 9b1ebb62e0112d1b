//! Lending buffers' memory to the script's own thread.

use super::Work;
use crate::{
    compute::{
        command::{Command, Mode},
        memory::Memory,
        schedule::Queue,
    },
    driver::{View, Window},
    error::Result,
};

/// A span that is to be mapped, how, and on which queue.
type Target<'a> = (&'a Memory, Mode, std::rc::Rc<Queue>);

impl Work {
    /// Lends a buffer's memory to `borrow`, after the work before it.
    pub fn map<T>(&self, memory: &Memory, borrow: impl FnOnce(&mut View<'_>) -> T) -> Result<T> {
        let is_writable = !memory.is_read_only();
        let spans = if memory.bytes() == 0 { vec![] } else { vec![(memory.clone(), is_writable)] };
        self.map_all(&spans, |windows| {
            let window = windows.first().copied().unwrap_or(Window::empty());
            let mut view = window.view(0, memory.ty().clone(), memory.shape(), is_writable);
            (borrow(&mut view), view.was_written())
        })
    }

    /// Lends spans that are not empty and do not overlap, each writable or not.
    /// `borrow` gives its result, and whether it may have written.
    pub(super) fn map_all<T>(
        &self,
        spans: &[(Memory, bool)],
        borrow: impl FnOnce(&[Window<'_>]) -> (T, bool),
    ) -> Result<T> {
        let mut targets = Vec::new();
        for (memory, is_writable) in spans {
            let mode = if *is_writable { Mode::Reserve } else { Mode::Read };
            targets.push((memory, mode, self.scheduler().queue_for(memory.device())?));
        }
        self.await_mappable(&targets)?;
        let mut mappings = Vec::new();
        for (memory, mode, queue) in &targets {
            let storage = memory.allocation().storage();
            mappings.push(queue.map_now(storage.mem(), memory.offset(), memory.bytes(), mode.is_exclusive())?);
        }
        let loans: Vec<_> = spans.iter().map(|(memory, _)| memory.allocation().lend()).collect();
        let (result, has_written) = borrow(&mappings.iter().map(|mapping| mapping.window()).collect::<Vec<_>>());
        drop(loans);
        // Every mapping is ended through the gate, even if an earlier one could not be.
        let mut ended = Ok(result);
        for ((memory, mode, queue), mapping) in targets.into_iter().zip(mappings) {
            let mode = if has_written && mode.is_exclusive() { Mode::Write } else { mode };
            let unmapped = self.gate.submit(&queue, Command::Unmap { name: "map", of: (memory, mode), mapping });
            ended = ended.and_then(|result| unmapped.map(|_| result));
        }
        ended
    }

    /// Mapping blocks in the driver, so there must be nothing to wait for by then.
    fn await_mappable(&self, targets: &[Target<'_>]) -> Result<()> {
        let is_ready = |(memory, mode, queue): &Target<'_>| {
            let allocation = memory.allocation();
            queue.is_idle() && (!mode.is_exclusive() || (allocation.storage().is_idle() && !allocation.is_shared()))
        };
        // Callbacks that run in these waits can queue more work.
        loop {
            for &(memory, mode, ref queue) in targets {
                let marker = Command::Marker { name: "map", after: &[], uses: &[(memory, mode)] };
                self.scheduler().wait(&self.gate.submit(queue, marker)?, None)?;
            }
            if targets.iter().all(is_ready) {
                return Ok(());
            }
        }
    }
}
