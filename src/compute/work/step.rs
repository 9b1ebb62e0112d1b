//! Running a native kernel: in a queue, or at once.

use super::Work;
use crate::{
    compute::{
        command::{BufferArgument, Command, Native, NativeCall, Step},
        schedule::Event,
    },
    data::Graph,
    error::Result,
};

impl Work {
    /// Queues a step. Its event's outcome is what it returned.
    pub fn enqueue_native(&self, native: &Native, args: &Graph<BufferArgument>) -> Result<Event> {
        let scheduler = self.scheduler();
        let queue = match args.objects.first() {
            Some(first) => scheduler.queue_for(first.memory().device())?,
            None => scheduler.queue()?,
        };
        let (call, spans) = NativeCall::new(native, args, scheduler.place())?;
        for (memory, _) in &spans {
            queue.device().check_same(memory.device(), &format_args!("the {memory}"))?;
        }
        self.gate.submit(&queue, Command::Step(Step::new(native, call, &spans, scheduler.interrupt().clone())))
    }

    /// Runs a native kernel now, on this thread, once the work on its buffers is done.
    pub fn invoke_native(&self, native: &Native, args: &Graph<BufferArgument>) -> Result<Graph<()>> {
        let (call, spans) = NativeCall::new(native, args, self.scheduler().place())?;
        self.map_all(&spans, |windows| (call.run(windows), true))?
    }
}
