//! Taking a script's outputs, and reading them back for the client.

use std::sync::Arc;

use super::Executor;
use crate::{
    compute::{Memory, Room},
    data::{Array, Part},
    error::Result,
    host::{
        Delivery,
        protocol::{Event, Order},
    },
    lua::Script,
    pipeline::{Output, OutputData, OutputOptions, Pending, Published},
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
        self.publish(script.declared().take_outputs());
    }

    /// Those that have been taken and not yet delivered.
    pub(super) fn undelivered_outputs(&self) -> Pending {
        self.undelivered.iter().map(|(name, it)| (name.clone(), (it.published.clone(), it.options.clone()))).collect()
    }

    /// Gives each a new version, which is then to be delivered.
    pub(super) fn publish(&mut self, outputs: Pending) {
        for (name, (published, options)) in outputs {
            self.role.publications += 1;
            if self.config.delivery != Delivery::Never {
                let (version, publisher) = (self.role.publications, self.publisher);
                self.undelivered.insert(name, Undelivered { published, options, version, publisher });
            }
        }
    }

    /// Reads the outputs back, unless they are to be held, and shows them to the client together,
    /// as those of the frames before `frame`.
    pub(super) fn deliver(&mut self, frame: u64) -> Result<()> {
        if self.undelivered.is_empty() || self.scheduler().is_at_risk() {
            return Ok(());
        }
        let mut outputs = Vec::new();
        for (name, Undelivered { published, options, version, publisher }) in &self.undelivered {
            let (name, version, options) = (name.clone(), *version, options.clone());
            let data = published.to_data(&mut |memory| self.fetch(memory))?;
            outputs.push((Arc::new(Output { name, version, data, options, sequence_index: None }), *publisher));
        }
        for (undelivered, (output, _)) in std::mem::take(&mut self.undelivered).into_values().zip(&outputs) {
            if let Some(held) = &self.held {
                held.hold(output.clone(), undelivered.published);
            }
        }
        self.tell(Event::Outputs { frame, outputs });
        self.serve_readbacks();
        Ok(())
    }

    /// Begins the readbacks that can be answered now.
    pub(super) fn serve_readbacks(&self) {
        if let Some(held) = &self.held {
            held.serve();
        }
    }

    pub(super) fn take_readback_order(&self, order: Order) {
        if let Some(held) = &self.held {
            held.obey(order);
        }
    }

    pub(super) fn finish_readbacks(&self) {
        if let Some(held) = &self.held {
            held.finish();
        }
    }

    fn fetch(&self, memory: &Memory) -> Result<OutputData> {
        if self.held.is_some() {
            return Ok(OutputData::Held { ty: memory.ty().clone(), shape: memory.shape() });
        }
        if self.config.delivery == Delivery::OnDevice {
            return self.work().hand_over(memory).map(OutputData::Device);
        }
        let fill = &mut |room: &mut Room| self.work().read_to_room(memory, room);
        match (self.overseer.make_room(memory.bytes(), fill), &self.host_pool) {
            (Some(bytes), _) => Array::over(memory.ty().clone(), memory.shape(), bytes?),
            (None, Some(pool)) => self.work().read_pooled(memory, pool),
            (None, None) => self.work().read(memory, Part::Whole),
        }
        .map(OutputData::Array)
    }
}
