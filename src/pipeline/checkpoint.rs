//! All that is needed to bring a running script back in another process.
//!
//! The bytes are a version line, a line of JSON, and then each allocation and each source in the order listed.

use std::{
    collections::{BTreeMap, HashMap},
    io::{BufRead, BufReader, Write},
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use super::{Kept, Pipeline, Portable, Setting};
use crate::{
    compute::{Memory, Sampler, Savepoint},
    data::{Array, Digest, Graph, Part, Shape, Type, zeroed},
    driver::{ImageFormat, SamplerOptions},
    error::{Error, Result},
    formats::write_atomically,
    watch::Sources,
};

const HEADER: &str = "clhost checkpoint 2\n";
/// Version 1 differs only in having no long strings apart from its tables, so it is read the same way.
const OLDER_HEADER: &str = "clhost checkpoint 1\n";

/// The sources, params and kept state of a script that was running well.
pub struct Checkpoint {
    index: Index,
    allocations: Vec<Array>,
    pub(crate) sources: Sources,
}

#[derive(Serialize, Deserialize)]
struct Index {
    settings: BTreeMap<String, Setting>,
    /// The next frame's index and time.
    clock: (u64, f64),
    names: Vec<(String, Digest)>,
    graph: Graph<Stored>,
    allocations: Vec<Allocation>,
    #[serde(with = "crate::any_path")]
    sources: Vec<(PathBuf, usize)>,
}

#[derive(Serialize, Deserialize)]
struct Allocation {
    device: usize,
    format: Option<ImageFormat>,
    ty: Type,
    shape: Shape,
}

#[derive(Serialize, Deserialize)]
enum Stored {
    Memory { allocation: usize, offset: usize, ty: Type, shape: Shape, read_only: bool, label: Option<String> },
    Sampler { device: usize, filter: usize, address: usize, normalized: bool },
    Type(Type),
}

impl Pipeline {
    /// Writes a checkpoint. `settings` are those that the sources ran with, and `saved` is of the kept memories.
    pub fn write_checkpoint(
        &self,
        path: &Path,
        (sources, settings): (&Sources, &BTreeMap<String, Setting>),
        (kept, saved): (&Kept, &Savepoint),
        clock: (u64, f64),
    ) -> Result<()> {
        let places: HashMap<usize, usize> = saved.allocations().map(Memory::allocation_id).zip(0..).collect();
        let mut saved_places = saved.views().iter().map(|view| places[&view.allocation_id()]);
        let graph = kept.graph.with_objects(|object| {
            Ok(match object {
                Portable::Memory(memory) => Stored::Memory {
                    allocation: saved_places.next().unwrap_or_default(),
                    offset: memory.offset(),
                    ty: memory.ty().clone(),
                    shape: memory.shape(),
                    read_only: memory.is_read_only(),
                    label: memory.label().map(ToString::to_string),
                },
                Portable::Sampler(sampler) => {
                    let SamplerOptions { filter, address, normalized } = sampler.options();
                    Stored::Sampler { device: sampler.device().index(), filter, address, normalized }
                }
                Portable::Type(ty) => Stored::Type(ty.clone()),
                Portable::Program(_) => return Err(Error::new("a program cannot be kept")),
            })
        })?;
        let describe = |m: &Memory| Allocation {
            device: m.device().index(),
            format: m.format(),
            ty: m.ty().clone(),
            shape: m.shape(),
        };
        let index = Index {
            settings: settings.clone(),
            clock,
            names: kept.names.clone(),
            graph,
            allocations: saved.allocations().map(describe).collect(),
            sources: sources.iter().map(|(path, text)| (path.clone(), text.len())).collect(),
        };
        let index = serde_json::to_vec(&index).map_err(Error::from_cause)?;
        write_atomically(path, |out| {
            let mut put = |bytes: &[u8]| out.write_all(bytes).map_err(Error::from_cause);
            [HEADER.as_bytes(), &index, b"\n"].into_iter().try_for_each(&mut put)?;
            for memory in saved.allocations() {
                if memory.format().is_some() {
                    put(self.compute.work().read(memory, Part::Whole)?.bytes())?;
                    continue;
                }
                self.compute.work().map(&memory.clone().read_only(), |view| put(view.bytes()))??;
            }
            sources.values().try_for_each(|text| put(text))
        })
    }

    /// Puts a checkpoint's state on the devices, and gives it with its frame clock.
    pub fn restore(&self, checkpoint: Checkpoint) -> Result<(Kept, (u64, f64))> {
        let Checkpoint { index, allocations, .. } = checkpoint;
        let device = |index: usize| self.compute.devices().select(Some(&index.to_string()));
        let mut memories = Vec::new();
        for (allocation, array) in index.allocations.iter().zip(allocations) {
            let before = self
                .compute
                .scheduler()
                .switch(Some(self.compute.scheduler().default_queue(&device(allocation.device)?)?));
            let memory = self.compute.work().upload(array, allocation.format);
            self.compute.scheduler().switch(before);
            memories.push(memory?);
        }
        let graph = index.graph.with_objects(|stored| {
            Ok(match stored {
                Stored::Memory { allocation, offset, ty, shape, read_only, label } => {
                    let whole = memories.get(*allocation).ok_or_else(|| Error::new("the checkpoint is damaged"))?;
                    let memory = whole.reshaped(*offset, ty.clone(), *shape).labelled(label.as_deref().map(Into::into));
                    Portable::Memory(if *read_only { memory.read_only() } else { memory })
                }
                &Stored::Sampler { device: index, filter, address, normalized } => {
                    Portable::Sampler(Sampler::new(SamplerOptions { filter, address, normalized }, device(index)?)?)
                }
                Stored::Type(ty) => Portable::Type(ty.clone()),
            })
        })?;
        Ok((Kept { names: index.names, graph }, index.clock))
    }
}

impl Checkpoint {
    /// The params that its sources ran with.
    pub fn settings(&self) -> &BTreeMap<String, Setting> {
        &self.index.settings
    }

    /// Reads what `write_checkpoint` wrote.
    pub fn read(path: &Path) -> Result<Self> {
        let read = || -> Result<Self, Box<dyn std::error::Error + Send + Sync>> {
            let mut reader = BufReader::new(std::fs::File::open(path)?);
            let (mut header, mut index) = (String::new(), String::new());
            reader.read_line(&mut header)?;
            if header != HEADER && header != OLDER_HEADER {
                return Err("it is not a checkpoint of this version of clhost".into());
            }
            reader.read_line(&mut index)?;
            let index: Index = serde_json::from_str(&index)?;
            let mut take = |size: usize| {
                let mut bytes = zeroed(size)?;
                std::io::Read::read_exact(&mut reader, &mut bytes).map_err(Error::from_cause).map(|()| bytes)
            };
            let array = |a: &Allocation| Array::from_bytes(a.ty.clone(), a.shape, take(a.shape.bytes(a.ty.size())?)?);
            let allocations = index.allocations.iter().map(array).collect::<Result<_>>()?;
            let sources = index.sources.iter().map(|(path, size)| Ok((path.clone(), take(*size)?.into())));
            Ok(Self { sources: sources.collect::<Result<_>>()?, allocations, index })
        };
        read().map_err(|cause| Error::new(format!("cannot read the checkpoint {}", path.display())).with_cause(cause))
    }
}
