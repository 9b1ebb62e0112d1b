//! Memory on a device, and who may write to it.
//!
//! A script holds a [`Memory`], which is a typed view of an [`Allocation`](allocation::Allocation). An allocation's
//! bytes are in a [`Storage`](storage::Storage), which several allocations can share until one of them is written. That is why a
//! [`Savepoint`] costs nothing unless the two come to differ. [`Ownership`](ownership::Ownership) says, for each
//! allocation, what has to happen before a write.

mod allocation;
mod allocator;
mod input_default;
mod ownership;
mod pool;
mod sampler;
mod savepoint;
mod storage;
mod view;

pub use allocator::Allocator;
pub use input_default::InputDefault;
pub use ownership::Sharer;
pub use pool::Pools;
pub use sampler::Sampler;
pub use savepoint::Savepoint;
pub use view::Memory;
