//! The orders that wait for the script's thread, or to be sent to a worker. No lock is held for more than a few stores.

use std::{
    collections::VecDeque,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
    },
    time::Duration,
};

use parking_lot::Mutex;

use super::protocol::Order;
use crate::{compute::Interrupt, pipeline::Supplied};

/// A script that prints waits while this many prints are unread, as it would at a full pipe.
pub const MOST_UNREAD: usize = 500;

/// An order on its way.
pub struct Letter {
    pub serial: u64,
    pub order: Order,
    /// The data of the order's inputs, in the order of their names.
    pub inputs: Vec<Arc<Supplied>>,
}

impl Letter {
    /// Takes the place of a waiting letter that it makes pointless, and gives that.
    fn supersede(mut self, waiting: &mut VecDeque<Self>) -> Option<Self> {
        let can_overtake = |older: &&mut Self| {
            !older.order.is_work() || matches!(older.order, Order::Try(_) | Order::Adjust { .. } | Order::File(..))
        };
        let is_outdated = |older: &&mut Self| {
            matches!(
                (&self.order, &older.order),
                (Order::Try(_), Order::Try(_)) | (Order::Adjust { .. }, Order::Adjust { .. })
            )
        };
        let can_replace = matches!(self.order, Order::Try(_) | Order::Adjust { .. });
        let mut candidates = waiting.iter_mut().rev().take_while(|older| can_replace && can_overtake(older));
        let Some(older) = candidates.find(is_outdated) else {
            waiting.push_back(self);
            return None;
        };
        if let (Order::Try(newer), Order::Try(older)) = (&mut self.order, &older.order) {
            newer.replace(older);
        }
        Some(std::mem::replace(older, self))
    }
}

#[derive(Default)]
pub struct Mailbox {
    letters: Mutex<VecDeque<Letter>>,
    /// Whether the reader is waiting for one. It is set under their lock.
    is_idle: AtomicBool,
    /// Whether letters that are no work, such as ticks, wait without waking the reader.
    is_holding: AtomicBool,
    /// Whether a letter about a readback may be waiting. It is set under their lock.
    has_readbacks: AtomicBool,
    /// Prints that the client has had no chance to take.
    unread: AtomicUsize,
    /// Whether the client has been in `wait` since its last tick. It cannot take prints there.
    is_awaited: AtomicBool,
    interrupt: Arc<Interrupt>,
}

impl Mailbox {
    pub fn interrupt(&self) -> &Arc<Interrupt> {
        &self.interrupt
    }

    /// Posts letters all at once, and gives back the ones that they have made pointless. Dropping those may call the
    /// tool's code. Interrupts are raised and cleared under the lock, so that none outlives its order.
    pub fn post(&self, letters: impl IntoIterator<Item = Letter>) -> Vec<Letter> {
        let (mut waiting, mut outdated, mut is_due) = (self.letters.lock(), Vec::new(), false);
        let mut has_readback = false;
        for letter in letters {
            has_readback |= letter.order.is_about_readback();
            is_due |= !self.is_holding.load(SeqCst) || letter.order.is_work() || matches!(letter.order, Order::Await);
            match &letter.order {
                Order::Try(trial) if !trial.is_urgent => self.interrupt.request_patiently(),
                Order::Try(_) | Order::Cancel(_) | Order::Quit => self.interrupt.request(),
                Order::Tick(_) => {
                    self.unread.store(0, SeqCst);
                    self.is_awaited.store(false, SeqCst);
                }
                Order::Await => self.is_awaited.store(true, SeqCst),
                _ => {}
            }
            outdated.extend(letter.supersede(&mut waiting));
        }
        self.has_readbacks.fetch_or(has_readback, SeqCst);
        // Waking a thread that is only waiting for the device can cost the caller its turn on a busy processor.
        let needs_waking = has_readback || (is_due && self.is_idle.load(SeqCst));
        drop(waiting);
        if needs_waking {
            self.interrupt.signal().raise();
        }
        outdated
    }

    /// For a reader that only passes letters on, to an executor that is or is not too busy to look at them.
    /// Waking the reader for each tick would cost the client its turn on a processor that kernels are keeping busy.
    pub fn hold_ticks(&self, is_holding: bool) {
        let letters = self.letters.lock();
        let needs_waking = self.is_holding.swap(is_holding, SeqCst) && !is_holding && !letters.is_empty();
        drop(letters);
        if needs_waking {
            self.interrupt.signal().raise();
        }
    }

    /// Sleeps until there is a letter, or a driver has news.
    pub fn idle(&self, longest: Duration) {
        let letters = self.letters.lock();
        if letters.is_empty() {
            self.is_idle.store(true, SeqCst);
            drop(letters);
            self.interrupt.signal().sleep(longest);
            self.is_idle.store(false, SeqCst);
        }
    }

    /// The waiting letters up to and including the first that runs the script: what follows that may interrupt it.
    pub fn take(&self) -> Vec<Letter> {
        let mut letters = self.letters.lock();
        let first_run = letters.iter().position(|letter| matches!(letter.order, Order::Run { .. }));
        let count = first_run.map_or(letters.len(), |at| at + 1);
        let taken = letters.drain(..count).collect();
        if letters.is_empty() {
            self.interrupt.clear();
        }
        taken
    }

    /// The waiting letters that are about readbacks, ahead of any others.
    pub fn take_readbacks(&self) -> Vec<Letter> {
        if !self.has_readbacks.load(SeqCst) {
            return Vec::new();
        }
        let mut letters = self.letters.lock();
        self.has_readbacks.store(false, SeqCst);
        let (taken, others): (Vec<_>, Vec<_>) = letters.drain(..).partition(|letter| letter.order.is_about_readback());
        letters.extend(others);
        taken
    }

    /// Counts a print for a client that takes them at its ticks, and first waits if it is far behind.
    pub fn pace_print(&self) {
        let is_full = || self.unread.load(SeqCst) >= MOST_UNREAD && !self.is_awaited.load(SeqCst);
        if is_full() {
            self.interrupt.untimed(|| {
                while is_full() && self.interrupt.check().is_ok() {
                    std::thread::sleep(Duration::from_millis(1));
                }
            });
        }
        self.unread.fetch_add(1, SeqCst);
    }
}
