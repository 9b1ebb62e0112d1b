//! The state that `cl.keep` carries from one version of a script to the next.

use std::rc::Rc;

use crate::{
    compute::{Memory, Program, Sampler},
    data::{Digest, Graph, Type},
};

/// An object that can pass from one version of a script to another.
#[derive(Clone)]
pub enum Portable {
    Memory(Memory),
    Sampler(Sampler),
    Type(Type),
    Program(Rc<Program>),
}

impl Portable {
    /// A program can be a stage's result but not kept state, or an edit of its source would never show.
    pub fn can_be_kept(&self) -> bool {
        !matches!(self, Self::Program(_))
    }
}

/// All kept values in one graph, so that what two of them share stays shared.
#[derive(Clone, Default)]
pub struct Kept {
    /// The name of each root, and the digest of its keys.
    pub names: Vec<(String, Digest)>,
    pub graph: Graph<Portable>,
}

impl Kept {
    /// The same values with other buffers and images, in the order of [`memories`](Self::memories).
    pub fn with_memories(&self, memories: Vec<Memory>) -> Self {
        let mut kept = self.clone();
        let places = kept.graph.objects.iter_mut().filter(|object| matches!(object, Portable::Memory(_)));
        for (place, memory) in places.zip(memories) {
            *place = Portable::Memory(memory);
        }
        kept
    }

    /// Its buffers and images, in the order of the graph's objects.
    pub fn memories(&self) -> impl Iterator<Item = &Memory> {
        self.graph
            .objects
            .iter()
            .filter_map(|object| if let Portable::Memory(memory) = object { Some(memory) } else { None })
    }
}
