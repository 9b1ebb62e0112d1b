//! All that is needed to bring a running script back in another process.

use std::{
    collections::{BTreeMap, HashMap},
    io::{BufRead, BufReader, Read, Seek, SeekFrom, Write},
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use super::{
    Kept, Pipeline, Portable, Setting,
    checkpoint_file::{Layout, VERSION_LINE},
};
use crate::{
    compute::{Memory, Sampler, Savepoint},
    data::{Array, Digest, Graph, Part, Shape, Type, zeroed},
    driver::{ImageFormat, SamplerOptions},
    error::{Error, Result},
    watch::Sources,
};

/// After these comes the index, and then each allocation and each source in the order listed. Version 1 differs from 2
/// only in having no long strings apart from its tables, so it is read the same way.
const OLDER_VERSION_LINES: [&str; 2] = ["clhost checkpoint 1\n", "clhost checkpoint 2\n"];

/// The sources, params and kept state of a script that was running well.
pub struct Checkpoint {
    index: Index,
    allocations: Vec<Array>,
    pub(crate) sources: Sources,
    /// Of its file, unless that has an older format.
    layout: Option<Layout>,
}

#[derive(Serialize, Deserialize)]
struct Index {
    settings: BTreeMap<String, Setting>,
    /// The next frame's index and time.
    clock: (u64, f64),
    names: Vec<(String, Digest)>,
    graph: Graph<Stored>,
    allocations: Vec<Allocation>,
    /// Where each of those is in the file. Older formats do not say.
    #[serde(default)]
    offsets: Vec<u64>,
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
        let mut index = Index {
            settings: settings.clone(),
            clock,
            names: kept.names.clone(),
            graph,
            allocations: saved.allocations().map(describe).collect(),
            offsets: Vec::new(),
            sources: sources.iter().map(|(path, text)| (path.clone(), text.len())).collect(),
        };
        let memories: Vec<_> = saved.allocations().collect();
        let write_allocation = |place: usize, out: &mut dyn Write| {
            let (memory, mut put) = (memories[place], |bytes: &[u8]| out.write_all(bytes).map_err(Error::from_cause));
            match memory.format() {
                Some(_) => put(self.compute.work().read(memory, Part::Whole)?.bytes()),
                None => self.compute.work().map(&memory.clone().read_only(), |view| put(view.bytes()))?,
            }
        };
        let index_and_sources = |offsets| {
            index.offsets = offsets;
            let mut bytes = serde_json::to_vec(&index).map_err(Error::from_cause)?;
            bytes.push(b'\n');
            bytes.extend(sources.values().flat_map(|text| text.iter()));
            Ok(bytes)
        };
        let sizes: Vec<_> = memories.iter().map(|memory| (memory.version(), memory.bytes())).collect();
        let layout = self.last_checkpoint.borrow().write_next(path, &sizes, &write_allocation, index_and_sources)?;
        self.last_checkpoint.replace(layout);
        Ok(())
    }

    /// Puts a checkpoint's state on the devices, and gives it with its frame clock.
    pub fn restore(&self, checkpoint: Checkpoint) -> Result<(Kept, (u64, f64))> {
        let Checkpoint { index, allocations, layout, .. } = checkpoint;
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
        if let Some(mut layout) = layout {
            for (memory, &offset) in memories.iter().zip(&index.offsets) {
                layout.add(memory.version(), offset..offset + memory.bytes() as u64);
            }
            self.last_checkpoint.replace(layout);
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

    /// Reads what `write_checkpoint` wrote, in this release or an earlier one.
    pub fn read(path: &Path) -> Result<Self> {
        let unreadable = |cause| Error::new(format!("cannot read the checkpoint {}", path.display())).with_cause(cause);
        Self::read_file(path).map_err(unreadable)
    }

    fn read_file(path: &Path) -> Result<Self, Box<dyn std::error::Error + Send + Sync>> {
        let mut reader = BufReader::new(std::fs::File::open(path)?);
        let (mut head, mut index) = (String::new(), String::new());
        reader.read_line(&mut head)?;
        let is_older = OLDER_VERSION_LINES.contains(&head.as_str());
        if head == VERSION_LINE {
            reader.read_line(&mut head)?;
            let offset = head[VERSION_LINE.len()..].split(' ').next().unwrap_or_default();
            reader.seek(SeekFrom::Start(offset.parse().map_err(|_| "it is damaged")?))?;
        } else if !is_older {
            return Err("it is not a checkpoint of this version of clhost".into());
        }
        let index_start = reader.stream_position()?;
        reader.read_line(&mut index)?;
        let (index, sources_start): (Index, _) = (serde_json::from_str(&index)?, reader.stream_position()?);
        if index.offsets.len() != if is_older { 0 } else { index.allocations.len() } {
            return Err("it is damaged".into());
        }

        let mut allocations = Vec::new();
        for (place, Allocation { ty, shape, .. }) in index.allocations.iter().enumerate() {
            if let Some(&offset) = index.offsets.get(place) {
                reader.seek(SeekFrom::Start(offset))?;
            }
            allocations.push(Array::from_bytes(ty.clone(), *shape, take(&mut reader, shape.bytes(ty.size())?)?)?);
        }
        if !is_older {
            reader.seek(SeekFrom::Start(sources_start))?;
        }
        let sources = index.sources.iter().map(|(path, size)| Ok((path.clone(), take(&mut reader, *size)?.into())));
        let (sources, sources_end) = (sources.collect::<Result<_>>()?, reader.stream_position()?);
        let layout = (!is_older).then(|| Layout::new(head, index_start..sources_end));
        Ok(Self { index, allocations, sources, layout })
    }
}

fn take(reader: &mut impl Read, size: usize) -> Result<Vec<u8>> {
    let mut bytes = zeroed(size)?;
    reader.read_exact(&mut bytes).map_err(Error::from_cause)?;
    Ok(bytes)
}
