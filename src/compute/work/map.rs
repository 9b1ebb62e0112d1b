//! Lending buffers' memory to the script's own thread.

use crate::compute::{Compute, Memory, event::What, gate::Command};
use crate::{
    driver::{self, View, Window},
    error::Result,
};

impl Compute {
    /// Lends a buffer's memory to `borrow`, after the work before it. `borrow` says whether it wrote.
    pub fn map(&self, memory: &Memory, borrow: impl FnOnce(View<'_>) -> bool) -> Result<()> {
        let writable = !memory.read_only;
        let spans = if memory.bytes() == 0 { vec![] } else { vec![(memory.clone(), writable)] };
        let (wrote, version) = self.map_all(&spans, |windows| {
            let window = windows.first().copied().unwrap_or(Window::empty());
            (borrow(window.view(0, memory.ty.clone(), memory.shape, writable)), memory.version())
        })?;
        if !wrote {
            memory.root.version.set(version);
        }
        Ok(())
    }

    /// Lends spans that are not empty and do not overlap, each writable or not.
    pub(in crate::compute) fn map_all<T>(
        &self,
        spans: &[(Memory, bool)],
        borrow: impl FnOnce(&[Window<'_>]) -> T,
    ) -> Result<T> {
        let queues = spans.iter().map(|(memory, _)| self.queue_for(&memory.device())).collect::<Result<Vec<_>>>()?;
        let each = || spans.iter().zip(&queues).map(|((memory, writable), queue)| (memory, *writable, queue));
        // Mapping blocks in the driver, so there must be nothing to wait for; but callbacks that run in
        // the waits here can queue more.
        let is_ready = |(memory, writable, queue): (&Memory, bool, &std::rc::Rc<crate::compute::Queue>)| {
            let untouched = memory.root.storage().access.borrow().pending().next().is_none();
            queue.last().is_none() && (!writable || (untouched && !memory.root.is_shared()))
        };
        loop {
            for (memory, writable, queue) in each() {
                let (version, uses) = (memory.version(), [(&memory.root, writable)]);
                let ready =
                    self.submit(Command::new(queue, What::Plain("map"), &uses), |call| queue.raw.marker(call.waits))?;
                memory.root.version.set(version);
                self.wait(&ready, None)?;
            }
            if each().all(is_ready) {
                break;
            }
        }

        let mut mappings = Vec::new();
        for (memory, writable, queue) in each() {
            mappings.push(queue.raw.map_now(&memory.root.storage().mem, memory.offset, memory.bytes(), writable)?);
        }
        spans.iter().for_each(|(memory, _)| memory.root.is_mapped.set(true));
        let result = borrow(&mappings.iter().map(|mapping| mapping.window()).collect::<Vec<_>>());
        spans.iter().for_each(|(memory, _)| memory.root.is_mapped.set(false));
        for ((memory, writable, queue), mapping) in each().zip(mappings) {
            let uses = [(&memory.root, writable)];
            self.submit(Command::new(queue, What::Plain("map"), &uses).moving(memory.bytes()), |call| {
                driver::Queue::unmap(mapping, call.waits)
            })?;
        }
        Ok(result)
    }
}
