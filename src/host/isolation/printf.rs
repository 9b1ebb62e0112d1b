//! Passing on what kernels print. Drivers write that to the worker's stdout, where no page would see it.

use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use crate::system::Diverted;

/// The most bytes that are passed on at once.
const PIECE: u64 = 1 << 20;

#[derive(Default)]
pub struct Printf {
    stdout: OnceLock<Option<Diverted>>,
    /// Held from taking some text until it has been passed on, so that nothing overtakes it.
    passing: Mutex<()>,
}

impl Printf {
    /// Diverts stdout, unless that has been done. `pass_on` is then called on a thread of its own.
    pub fn start(self: &Arc<Self>, pass_on: impl Fn(String) + Send + 'static) {
        if self.stdout.get().is_none() && self.stdout.get_or_init(|| Diverted::stdout().ok()).is_some() {
            let this = self.clone();
            std::thread::spawn(move || {
                while let Some(Some(stdout)) = this.stdout.get() {
                    stdout.wait();
                    this.drain(&pass_on);
                }
            });
        }
    }

    /// Passes on what has been written so far.
    pub fn drain(&self, pass_on: impl Fn(String)) {
        let Some(Some(stdout)) = self.stdout.get() else { return };
        let _passing = self.passing.lock();
        for line in String::from_utf8_lossy(&stdout.take(PIECE)).split_inclusive('\n') {
            pass_on(line.into());
        }
    }
}
