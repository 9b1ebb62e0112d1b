//! What a client and its worker say to each other.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    time::Duration,
};

use serde::{Deserialize, Serialize};

use super::{
    calls::{Answer, Call},
    wire::Blob,
};
use crate::{
    compute::Settings,
    data::{Shape, Type},
    host::{
        Delivery, HostBuilder,
        executor::Role,
        protocol::{Event, Order},
    },
    pipeline::{Excerpt, InputForm, Output},
    watch::{Sources, Store},
};

/// Tells two builds of one version apart, if they differ in what they send.
const PROTOCOL: u32 = checksum(&[
    include_bytes!("messages.rs"),
    include_bytes!("calls.rs"),
    include_bytes!("wire.rs"),
    include_bytes!("../protocol.rs"),
    include_bytes!("../messages.rs"),
    include_bytes!("../looking.rs"),
]);

/// Whichever way git has checked their lines' ends out.
const fn checksum(files: &[&[u8]]) -> u32 {
    let [file, rest @ ..] = files else { return 0 };
    let (mut sum, mut at) = (checksum(rest), 0);
    while at < file.len() {
        if file[at] != b'\r' {
            sum = sum.wrapping_mul(31).wrapping_add(file[at] as u32);
        }
        at += 1;
    }
    sum
}

/// The line with which a worker begins.
pub fn greeting() -> String {
    format!("clhost {} (protocol {PROTOCOL:08x})\n", env!("CARGO_PKG_VERSION"))
}

/// An input, with its revision and the bytes of each of its arrays.
pub type PackedInput = (u64, InputForm, Vec<Blob>);

/// What a worker hears after its [`Setup`].
#[derive(Serialize, Deserialize)]
pub enum ToWorker {
    /// Orders with their serials, to be taken all at once. An order that has inputs comes with those that the last
    /// such order did not have.
    Orders(Vec<(u64, Order, Vec<PackedInput>)>),
    Answer(u64, Answer),
    /// The client has let go of the outputs in these segments.
    Returned(Vec<u64>),
}

#[derive(Serialize, Deserialize)]
pub enum ToClient {
    Event(Event),
    /// An [`Event::Outputs`], with the arrays taken out. The segments in `freed` will not be used again.
    Outputs {
        frame: u64,
        outputs: Vec<(Output, u64, Vec<Contents>)>,
        freed: Vec<u64>,
    },
    /// The same for an [`Event::ReadBack`] that has succeeded.
    Excerpts {
        number: u64,
        excerpts: Vec<(Excerpt, Vec<Contents>)>,
        freed: Vec<u64>,
    },
    Call(u64, Call),
}

/// The array of an output, or one of those of a record.
#[derive(Serialize, Deserialize)]
pub struct Contents {
    pub member: Option<String>,
    pub ty: Type,
    pub shape: Shape,
    pub place: Place,
}

#[derive(Serialize, Deserialize)]
pub enum Place {
    Here(Blob),
    /// At the start of one of the worker's segments, which is attached the first time that it is used.
    Lent {
        segment: u64,
        attachment: Option<usize>,
    },
}

/// A [`HostBuilder`], with names in place of the tool's code.
#[derive(Serialize, Deserialize)]
pub struct Setup {
    pub role: Role,
    /// For checkpoints.
    #[serde(with = "crate::any_path")]
    pub folder: PathBuf,
    pub natives: Vec<String>,
    pub destructors: Vec<String>,
    pub functions: BTreeMap<String, Vec<String>>,
    pub has_assets: bool,
    pub wants_sequences: bool,
    pub standard_streams: bool,
    #[serde(with = "crate::any_path")]
    script: PathBuf,
    args: Vec<String>,
    #[serde(with = "crate::any_path")]
    store_base: PathBuf,
    #[serde(with = "crate::any_path")]
    files_in_memory: Sources,
    #[serde(with = "crate::any_path")]
    project: Option<PathBuf>,
    compute: Settings,
    time_limit: Option<Duration>,
    lua_memory_limit: Option<usize>,
    keep_limit: usize,
    watch: bool,
    poll: Option<Duration>,
    frames: Option<u64>,
    frame_time: Duration,
    interruptible: bool,
    delivery: Delivery,
}

impl Setup {
    /// `store` has the files in memory as they are now.
    pub fn new(config: &HostBuilder, store: &Store, role: Role, folder: &Path) -> Self {
        let (functions, (store_base, files_in_memory)) = (config.functions.iter(), store.parts());
        Self {
            role,
            folder: folder.into(),
            natives: config.natives.keys().cloned().collect(),
            destructors: config.destructors.keys().cloned().collect(),
            functions: functions.map(|(module, all)| (module.clone(), all.keys().cloned().collect())).collect(),
            wants_sequences: config.on_sequence.is_some(),
            has_assets: config.store.assets.is_some(),
            standard_streams: config.standard_streams,
            script: config.script.clone(),
            args: config.args.clone(),
            store_base,
            files_in_memory,
            project: config.store.project.clone(),
            compute: config.compute.clone(),
            time_limit: config.time_limit,
            lua_memory_limit: config.lua_memory_limit,
            keep_limit: config.isolation.keep_limit,
            watch: config.watch,
            poll: config.poll,
            frames: config.frames,
            frame_time: config.frame_time,
            interruptible: config.interruptible,
            delivery: config.delivery,
        }
    }

    /// The worker's own settings, less the tool's code.
    pub fn to_config(&self) -> HostBuilder {
        let mut config = HostBuilder::new(self.script.clone()).args(&self.args);
        config.store = Store::from_parts((self.store_base.clone(), self.files_in_memory.clone()));
        (config.store.project, config.compute) = (self.project.clone(), self.compute.clone());
        (config.time_limit, config.lua_memory_limit) = (self.time_limit, self.lua_memory_limit);
        (config.poll, config.frames) = (self.poll, self.frames);
        (config.watch(self.watch).frame_time(self.frame_time).interruptible(self.interruptible))
            .standard_streams(self.standard_streams)
            .delivery(self.delivery)
            .checkpoints(self.folder.join("checkpoint"), self.keep_limit)
    }
}
