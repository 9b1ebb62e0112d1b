//! The state that `cl.keep` carries from one version of a script to the next.

use crate::{
    compute::{Memory, Sampler},
    data::{Digest, Graph, Type},
};

/// What can pass between versions, besides plain data.
#[derive(Clone)]
pub enum Thing {
    Memory(Memory),
    Sampler(Sampler),
    Type(Type),
}

/// All kept values in one graph, so that what two of them share stays shared.
#[derive(Clone, Default)]
pub struct Kept {
    /// The name of each root, and the digest of its keys.
    pub names: Vec<(String, Digest)>,
    pub graph: Graph<Thing>,
}

impl Kept {
    /// Its buffers and images, in the order of the graph's objects.
    pub fn memories(&self) -> impl Iterator<Item = &Memory> {
        self.graph
            .objects
            .iter()
            .filter_map(|object| if let Thing::Memory(memory) = object { Some(memory) } else { None })
    }
}
