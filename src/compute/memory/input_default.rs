//! Warning of a write to an input's default, which works only until somebody supplies the input.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::{
    compute::report::Reporter,
    error::{Error, Location},
};

/// Marks the memory that a script has made in place of one input. Any thread may use it.
pub struct InputDefault {
    name: String,
    has_warned: AtomicBool,
    reporter: Reporter,
}

impl InputDefault {
    pub fn new(name: String, reporter: Reporter) -> Self {
        Self { name, has_warned: AtomicBool::new(false), reporter }
    }

    /// Warns, the first time only.
    #[cold]
    pub fn note_write(&self, place: impl FnOnce() -> Option<Location>) {
        if self.has_warned.swap(true, Relaxed) {
            return;
        }
        let name = &self.name;
        let warning =
            Error::new(format!("the default of input '{name}' is written, which a supplied input would refuse"))
                .with_note("inputs are read-only: change a :clone() of it, or pass it as const if it is only read");
        self.reporter.warn(&warning.at(place()));
    }
}
