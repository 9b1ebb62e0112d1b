//! Allocations and the pool.

pub(super) mod pool;
pub(super) mod storage;
pub(super) mod view;
