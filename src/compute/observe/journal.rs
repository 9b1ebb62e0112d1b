//! Tells a supervisor which launches are in flight, so that it can name them after a crash.

use std::cell::RefCell;

use crate::compute::{Compute, Event, Kernel, Report};

/// One entry for each kernel with a launch in flight, so that a loop of launches is one report.
#[derive(Default)]
pub struct Journal(RefCell<Vec<Entry>>);

struct Entry {
    kernel: u64,
    text: String,
    last: Option<Event>,
}

impl Compute {
    /// Call before the driver has the launch, which may crash at once.
    pub(in crate::compute) fn announce(&self, kernel: &Kernel) {
        if self.journal.0.borrow().iter().all(|entry| entry.kernel != kernel.id) {
            let place = self.callbacks.place().map(|place| format!(" ({place})")).unwrap_or_default();
            let text = format!("kernel '{}'{place}", kernel.name);
            self.journal.0.borrow_mut().push(Entry { kernel: kernel.id, text, last: None });
            self.report_journal();
        }
    }

    pub(in crate::compute) fn launched(&self, kernel: &Kernel, event: &Event) {
        if let Some(entry) = self.journal.0.borrow_mut().iter_mut().find(|entry| entry.kernel == kernel.id) {
            entry.last = Some(event.clone());
        }
    }

    pub(in crate::compute) fn update_journal(&self) {
        let is_over = |entry: &mut Entry| entry.last.as_ref().is_none_or(Event::is_done);
        if self.journal.0.borrow_mut().extract_if(.., is_over).count() > 0 {
            self.report_journal();
        }
    }

    fn report_journal(&self) {
        (self.report)(Report::InFlight(self.journal.0.borrow().iter().map(|entry| entry.text.clone()).collect()));
    }
}
