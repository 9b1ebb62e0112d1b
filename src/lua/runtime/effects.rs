//! Noticing when a script does something that a remembered result could not stand for.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

/// Counts what one version of a script has done to the outside, and its looks at whatever no fingerprint covers.
/// A stage during which the count moves is not remembered. The version's native kernels count here too.
#[derive(Default)]
pub struct Effects(AtomicU64);

impl Effects {
    pub fn note(&self) {
        self.0.fetch_add(1, SeqCst);
    }

    pub fn count(&self) -> u64 {
        self.0.load(SeqCst)
    }
}
