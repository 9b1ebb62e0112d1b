//! Taking a script's outputs, and reading them back for the client.

use std::sync::Arc;

use super::Executor;
use crate::{
    data::Array,
    error::Result,
    host::{Delivery, protocol::Event},
    lua::Script,
    pipeline::{Output, OutputData, OutputOptions, Published},
};

/// An output that has succeeded, and is not yet read back.
pub struct Undelivered {
    published: Published,
    options: OutputOptions,
    version: u64,
    /// The number of the trial or run that it is from.
    publisher: u64,
}

impl Executor {
    pub(super) fn take_outputs(&mut self, script: &Script) {
        for (name, (published, options)) in script.declared().take_outputs() {
            self.role.publications += 1;
            if self.config.delivery != Delivery::Never {
                let (version, publisher) = (self.role.publications, self.publisher);
                self.undelivered.insert(name, Undelivered { published, options, version, publisher });
            }
        }
    }

    /// Reads the outputs back, and shows them to the client together, as those of the frames before `frame`.
    pub(super) fn deliver(&mut self, frame: u64) -> Result<()> {
        if self.undelivered.is_empty() || self.scheduler().is_at_risk() {
            return Ok(());
        }
        let mut outputs = Vec::new();
        for (name, Undelivered { published, options, version, publisher }) in &self.undelivered {
            let (name, version, options) = (name.clone(), *version, options.clone());
            outputs.push((Arc::new(Output { name, version, data: self.fetch(published)?, options }), *publisher));
        }
        self.undelivered.clear();
        self.tell(Event::Outputs { frame, outputs });
        Ok(())
    }

    fn fetch(&self, published: &Published) -> Result<OutputData> {
        if let Published::Memory(saved) = published {
            let memory = &saved.views()[0];
            let fill = &mut |room: &mut [u8]| self.work().read_into(memory, room);
            if let Some(bytes) = self.overseer.make_room(memory.bytes(), fill) {
                return Array::over(memory.ty().clone(), memory.shape(), bytes?).map(OutputData::Array);
            }
        }
        published.fetch(self.compute(), self.config.delivery == Delivery::OnDevice)
    }
}
