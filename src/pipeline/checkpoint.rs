//! All that is needed to bring a running script back in another process.
//!
//! The bytes are a version line, a line of JSON, and then each allocation and each source in the order listed.

use std::{
    collections::{BTreeMap, HashMap},
    io::{BufRead, BufReader, Write},
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use super::{Kept, Pipeline, Setting, Thing};
use crate::{
    compute::Memory,
    data::{Array, Digest, Graph, Part, Shape, Type, zeroed},
    driver::{ImageFormat, SamplerOptions},
    error::{Error, Result},
    formats::write_atomically,
    watch::Sources,
};

const HEADER: &str = "clhost checkpoint 1\n";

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

impl Kept {
    /// Each allocation once, and where to find it by [`Memory::allocation`].
    fn allocations(&self) -> (Vec<Memory>, HashMap<usize, usize>) {
        let (mut all, mut places) = (Vec::new(), HashMap::new());
        for thing in &self.graph.objects {
            if let Thing::Memory(memory) = thing {
                places.entry(memory.allocation()).or_insert_with(|| {
                    all.push(memory.whole());
                    all.len() - 1
                });
            }
        }
        (all, places)
    }

    /// The device memory that it holds.
    pub fn bytes(&self) -> usize {
        self.allocations().0.iter().map(Memory::bytes).sum()
    }
}

impl Pipeline {
    /// Writes a checkpoint. `settings` are those that the sources ran with.
    pub fn write_checkpoint(
        &self,
        path: &Path,
        (sources, settings): (&Sources, &BTreeMap<String, Setting>),
        kept: &Kept,
        clock: (u64, f64),
    ) -> Result<()> {
        let (memories, places) = kept.allocations();
        let graph = kept.graph.with_objects(|thing| {
            Ok(match thing {
                Thing::Memory(memory) => Stored::Memory {
                    allocation: places[&memory.allocation()],
                    offset: memory.offset(),
                    ty: memory.ty.clone(),
                    shape: memory.shape,
                    read_only: memory.read_only,
                    label: memory.label.as_deref().map(Into::into),
                },
                Thing::Sampler(sampler) => {
                    let SamplerOptions { filter, address, normalized } = sampler.options;
                    Stored::Sampler { device: sampler.device.index, filter, address, normalized }
                }
                Thing::Type(ty) => Stored::Type(ty.clone()),
            })
        })?;
        let describe =
            |m: &Memory| Allocation { device: m.device().index, format: m.format, ty: m.ty.clone(), shape: m.shape };
        let index = Index {
            settings: settings.clone(),
            clock,
            names: kept.names.clone(),
            graph,
            allocations: memories.iter().map(describe).collect(),
            sources: sources.iter().map(|(path, text)| (path.clone(), text.len())).collect(),
        };
        let index = serde_json::to_vec(&index).map_err(Error::from_cause)?;
        write_atomically(path, |out| {
            let mut put = |bytes: &[u8]| out.write_all(bytes).map_err(Error::from_cause);
            [HEADER.as_bytes(), &index, b"\n"].into_iter().try_for_each(&mut put)?;
            for memory in &memories {
                if memory.format.is_some() {
                    put(self.compute.read(memory, Part::Whole)?.bytes())?;
                    continue;
                }
                let (mut read_only, mut written) = (memory.clone(), Ok(()));
                read_only.read_only = true;
                self.compute.map(&read_only, |view| {
                    written = put(view.bytes());
                    false
                })?;
                written?;
            }
            sources.values().try_for_each(|text| put(text))
        })
    }

    /// Puts a checkpoint's state on the devices, and gives it with its frame clock.
    pub fn restore(&self, checkpoint: Checkpoint) -> Result<(Kept, (u64, f64))> {
        let Checkpoint { index, allocations, .. } = checkpoint;
        let device = |index: usize| self.compute.select(Some(&index.to_string()));
        let mut memories = Vec::new();
        for (allocation, array) in index.allocations.iter().zip(allocations) {
            let before = self.compute.switch(Some(self.compute.default_queue(&device(allocation.device)?)?));
            let memory = self.compute.upload(array, allocation.format);
            self.compute.switch(before);
            memories.push(memory?);
        }
        let graph = index.graph.with_objects(|stored| {
            Ok(match stored {
                Stored::Memory { allocation, offset, ty, shape, read_only, label } => {
                    let whole = memories.get(*allocation).ok_or_else(|| Error::new("the checkpoint is damaged"))?;
                    let mut memory = whole.reshaped(*offset, ty.clone(), *shape);
                    (memory.read_only, memory.label) = (*read_only, label.as_deref().map(Into::into));
                    Thing::Memory(memory)
                }
                &Stored::Sampler { device: index, filter, address, normalized } => Thing::Sampler(
                    self.compute.sampler(SamplerOptions { filter, address, normalized }, device(index)?)?,
                ),
                Stored::Type(ty) => Thing::Type(ty.clone()),
            })
        })?;
        self.settings.replace(index.settings);
        Ok((Kept { names: index.names, graph }, index.clock))
    }
}

impl Checkpoint {
    /// Reads what `write_checkpoint` wrote.
    pub fn read(path: &Path) -> Result<Self> {
        let read = || -> Result<Self, Box<dyn std::error::Error + Send + Sync>> {
            let mut reader = BufReader::new(std::fs::File::open(path)?);
            let (mut header, mut index) = (String::new(), String::new());
            reader.read_line(&mut header)?;
            if header != HEADER {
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
