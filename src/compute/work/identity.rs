//! Telling whether two allocations have the same contents.

use super::Work;
use crate::{
    compute::memory::Memory,
    data::{Digest, Part, digest},
    error::Result,
};

/// Past this size, reading an allocation costs more than most stages, so its version stands for its contents.
const LARGEST_HASHED: usize = 64 << 20;

impl Work {
    /// Something that is equal for two allocations only if their contents are. It may read them back.
    pub fn identity(&self, memory: &Memory) -> Result<Digest> {
        let (whole, allocation) = (memory.whole(), memory.allocation());
        if let Some(known) = allocation.identity() {
            return Ok(known);
        }
        // Taken before the read, because a callback that runs during the wait can write again.
        let version = allocation.version();
        if whole.bytes() > LARGEST_HASHED {
            let version = if allocation.is_pinned() { self.scheduler().next_number() } else { version };
            return Ok(digest(&[b"version", &version.to_le_bytes()]));
        }
        let identity = digest(&[self.read(&whole, Part::Whole)?.bytes()]);
        allocation.set_identity(version, identity);
        Ok(identity)
    }

    /// A hash of the values in a view, whatever its size. Padding is left out, since kernels leave anything there.
    pub fn hash_values(&self, memory: &Memory) -> Result<Digest> {
        let (ty, array) = (memory.ty(), self.read(memory, Part::Whole)?);
        let leaves = ty.leaves();
        if ty.scalar().is_some() && ty.lanes() != 3 {
            return Ok(digest(&[array.bytes()]));
        }
        let mut hasher = blake3::Hasher::new();
        for element in array.bytes().chunks_exact(ty.size()) {
            for (offset, scalar) in &leaves {
                hasher.update(&element[*offset..][..scalar.size()]);
            }
        }
        Ok(hasher.finalize().into())
    }
}
