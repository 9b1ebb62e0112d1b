//! Queues, events, waits, failure and callbacks.

pub(super) mod callbacks;
pub(super) mod event;
pub(super) mod failure;
pub(super) mod queue;
pub(super) mod wait;
