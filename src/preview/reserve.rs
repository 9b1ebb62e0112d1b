//! Reading whole outputs back while the script is at rest, so that a crash does not take them from the page.
//!
//! The host keeps the last whole copy of each output, and answers from that once its worker has died.

use std::{
    collections::BTreeMap,
    sync::Arc,
    time::{Duration, Instant},
};

use clhost::{Host, Output, OutputData, Readback, Selection};

/// How long the outputs have to stay as they are. The runs of a slider's drag follow each other sooner than this.
const REST: Duration = Duration::from_millis(500);
/// A larger volume is only ever read by the slice.
const LARGEST_VOLUME: usize = 16 << 20;
/// The most bytes of all the copies.
const MOST_BYTES: usize = 1 << 30;

#[derive(Default)]
pub struct Reserve {
    /// The latest version of any output, and since when the script has been at rest with that.
    resting: Option<(u64, Instant)>,
    /// The version of each output that was last asked for. Dropping its readback would withdraw that.
    asked: BTreeMap<String, (u64, Readback)>,
}

impl Reserve {
    pub fn renew(&mut self, host: &Host, outputs: &[Arc<Output>], is_wanted: bool) {
        let latest = outputs.iter().map(|output| output.version).max().unwrap_or(0);
        self.resting.take_if(|(version, _)| !is_wanted || *version != latest);
        if !is_wanted || self.resting.get_or_insert((latest, Instant::now())).1.elapsed() < REST {
            return;
        }
        let mut room = MOST_BYTES;
        for output in outputs {
            let OutputData::Held { ty, shape, .. } = &output.data else { continue };
            let bytes = ty.size() * shape.count();
            if bytes > room || (shape.extents().len() == 3 && bytes > LARGEST_VOLUME) {
                continue;
            }
            room -= bytes;
            if self.asked.get(&output.name).is_none_or(|(version, _)| *version != output.version) {
                self.asked
                    .insert(output.name.clone(), (output.version, host.read_back([Selection::new(&output.name)])));
            }
        }
    }
}
