//! A client's handle on the parts of outputs that it has asked for.

use std::{
    pin::Pin,
    sync::{Arc, Weak},
    task::{Context, Poll, Waker},
    time::Duration,
};

use parking_lot::{Condvar, Mutex};

use super::coordinator::Coordinator;
use crate::{
    error::{Error, ErrorKind, Result},
    pipeline::Excerpt,
};

/// What [`Host::read_back`](super::Host::read_back) is fetching: an excerpt for each selection, in their order.
/// Poll it, wait for it or `await` it, on any thread. Dropping it withdraws the request.
#[must_use = "dropping it withdraws the request"]
pub struct Readback {
    pub(super) number: u64,
    pub(super) answer: Arc<Answer>,
    pub(super) coordinator: Weak<Coordinator>,
}

/// Where the answer to a readback is left.
#[derive(Default)]
pub struct Answer {
    slot: Mutex<Slot>,
    arrived: Condvar,
}

#[derive(Default)]
struct Slot {
    excerpts: Option<Result<Vec<Excerpt>>>,
    waker: Option<Waker>,
}

impl Answer {
    /// This calls the client's waker, so no lock may be held.
    pub fn give(&self, excerpts: Result<Vec<Excerpt>>) {
        let last = std::mem::replace(&mut *self.slot.lock(), Slot { excerpts: Some(excerpts), waker: None });
        self.arrived.notify_all();
        if let Some(waker) = last.waker {
            waker.wake();
        }
    }
}

impl Readback {
    /// The answer of a host that is no more.
    pub(super) fn ended() -> Error {
        Error::new("the host ended before it could read the outputs back").with_kind(ErrorKind::Cancelled)
    }

    /// The excerpts, or `None` if they have not arrived within `timeout`. With zero it never blocks.
    pub fn wait(&self, timeout: Duration) -> Option<Result<Vec<Excerpt>>> {
        let mut slot = self.answer.slot.lock();
        if !timeout.is_zero() {
            self.answer.arrived.wait_while_for(&mut slot, |slot| slot.excerpts.is_none(), timeout);
        }
        slot.excerpts.clone()
    }
}

impl Future for Readback {
    type Output = Result<Vec<Excerpt>>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let mut slot = self.answer.slot.lock();
        if let Some(excerpts) = &slot.excerpts {
            return Poll::Ready(excerpts.clone());
        }
        slot.waker = Some(context.waker().clone());
        Poll::Pending
    }
}

impl Drop for Readback {
    fn drop(&mut self) {
        let is_answered = self.answer.slot.lock().excerpts.is_some();
        if let Some(coordinator) = self.coordinator.upgrade().filter(|_| !is_answered) {
            coordinator.withdraw(self.number);
        }
    }
}
