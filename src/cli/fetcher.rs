//! Getting whole outputs for `--out` from a host that delivers them on request.

use std::{sync::Arc, time::Duration};

use clhost::{Command, Host, Output, OutputData, OutputSet, Readback, Selection};

use super::screen;

/// How long the frame that is running has to finish, when the user quits. Ctrl-C waits only twice as long in all.
const LAST_FRAME: Duration = Duration::from_millis(300);

/// A set of outputs, some of which are being read back.
struct Batch {
    outputs: Vec<Arc<Output>>,
    readbacks: Vec<Readback>,
}

fn is_held(output: &Output) -> bool {
    let is_held = |data: &OutputData| matches!(data, OutputData::Held { .. });
    if let OutputData::Record(members) = &output.data { members.values().any(is_held) } else { is_held(&output.data) }
}

impl Batch {
    fn begin(host: &Host, is_wanted: impl Fn(&Output) -> bool) -> Self {
        let OutputSet { outputs, stale, .. } = host.output_set();
        let wanted: Vec<_> = outputs.iter().filter(|output| is_wanted(output)).collect();
        // The running version's are all from one frame. Each stale one goes alone, since a crash may have lost it.
        let (stale, current): (Vec<_>, Vec<_>) = wanted.into_iter().partition(|output| stale.contains(&output.name));
        let groups = stale.chunks(1).chain([&current[..]]).filter(|group| group.iter().any(|output| is_held(output)));
        let readbacks = groups.map(|group| host.read_back(group.iter().map(|it| Selection::new(&it.name)))).collect();
        Self { outputs, readbacks }
    }

    fn is_ready(&self) -> bool {
        self.readbacks.iter().all(|readback| readback.wait(Duration::ZERO).is_some())
    }

    /// The outputs, with their elements if they have been read back.
    fn into_outputs(mut self) -> Vec<Arc<Output>> {
        for answer in self.readbacks.iter().filter_map(|readback| readback.wait(Duration::MAX)) {
            for excerpt in answer.inspect_err(|error| screen::say(&format!("warning: {error:#}"))).unwrap_or_default() {
                if let Some(output) = self.outputs.iter_mut().find(|output| output.name == excerpt.output.name) {
                    // After a crash an older copy stands in for the latest version, which is not to be asked for again.
                    let version = output.version.max(excerpt.output.version);
                    *output = excerpt.output;
                    Arc::make_mut(output).version = version;
                }
            }
        }
        self.outputs
    }
}

#[derive(Default)]
pub struct Fetcher(Option<Batch>);

impl Fetcher {
    /// The host's outputs, once those that are wanted have their elements. It never blocks.
    pub fn poll(&mut self, host: &Host, is_wanted: impl Fn(&Output) -> bool) -> Option<Vec<Arc<Output>>> {
        self.0.get_or_insert_with(|| Batch::begin(host, is_wanted));
        self.0.take_if(|batch| batch.is_ready()).map(Batch::into_outputs)
    }
}

/// Ends the host, and gives its last outputs, with the elements of those that are wanted.
pub fn finish(host: Host, is_wanted: impl Fn(&Output) -> bool) -> Vec<Arc<Output>> {
    if !host.outputs().iter().any(|output| is_held(output)) {
        return host.finish();
    }
    host.send(Command::Pause(true));
    host.wait(LAST_FRAME);
    let batch = Batch::begin(&host, is_wanted);
    host.finish();
    batch.into_outputs()
}
