//! Tells which launches are in flight, so that they can be named after a crash or in a hang.

use std::{
    cell::{Cell, RefCell},
    rc::Rc,
};

use crate::{
    compute::{
        command::Command,
        gate::Observer,
        report::{Report, Reporter},
        schedule::{Event, Listener, Queue, Scheduler},
    },
    system,
};

pub struct Journal {
    /// One entry for each kernel with a launch in flight, so that a loop of launches is one report.
    entries: RefCell<Vec<Entry>>,
    /// The entry of the command that is being sent, if that is a launch.
    sending: Cell<Option<usize>>,
    /// Whether it is being kept. An embedded script's single run spares its launches the cost.
    is_open: Cell<bool>,
    /// Whether it is kept only for what this process says if it crashes.
    is_for_last_words: Cell<bool>,
    reporter: Reporter,
}

struct Entry {
    kernel: u64,
    name: Rc<str>,
    /// With its line. Finding that takes a while, so it is left out of the last words of a plain run.
    text: String,
    last_launch: Option<Event>,
}

impl Journal {
    pub fn new(reporter: Reporter) -> Self {
        let is_open = Cell::new(system::is_explaining_crashes());
        Self {
            entries: RefCell::default(),
            sending: Cell::default(),
            is_for_last_words: is_open.clone(),
            is_open,
            reporter,
        }
    }

    pub fn open(&self) {
        self.is_open.set(true);
        self.is_for_last_words.set(false);
    }

    /// Leaves out the launches that `run` queues.
    pub fn closed_for<T>(&self, run: impl FnOnce() -> T) -> T {
        let was_open = self.is_open.replace(false);
        let result = run();
        self.is_open.set(was_open);
        result
    }

    fn report(&self, entries: &[Entry]) {
        if self.is_for_last_words.get() {
            return system::note_in_flight(entries.iter().map(|entry| &*entry.name));
        }
        self.reporter.tell(Report::InFlight(entries.iter().map(|entry| entry.text.clone()).collect()));
    }
}

impl Observer for Journal {
    fn sending(&self, scheduler: &Scheduler, _: &Queue, command: &Command<'_>) {
        let (true, Command::Launch(launch)) = (self.is_open.get(), command) else { return self.sending.set(None) };
        let (kernel, mut entries) = (launch.kernel(), self.entries.borrow_mut());
        let known = entries.iter().position(|entry| entry.kernel == kernel.number());
        self.sending.set(known.or(Some(entries.len())));
        if known.is_none() {
            let place = || scheduler.place().map(|place| format!(" ({place})")).unwrap_or_default();
            let text =
                if self.is_for_last_words.get() { String::new() } else { format!("{}{}", command.name(), place()) };
            entries.push(Entry { kernel: kernel.number(), name: kernel.name().clone(), text, last_launch: None });
            self.report(&entries);
        }
    }

    fn sent(&self, event: &Event) {
        if let Some(index) = self.sending.take() {
            self.entries.borrow_mut()[index].last_launch = Some(event.clone());
        }
    }
}

impl Listener for Journal {
    fn progressed(&self) {
        let mut entries = self.entries.borrow_mut();
        if entries.extract_if(.., |entry| entry.last_launch.as_ref().is_none_or(Event::is_done)).count() > 0 {
            self.report(&entries);
        }
    }

    fn stalled(&self, seconds: f64) {
        if self.is_open.get() && !self.is_for_last_words.get() {
            self.reporter.tell(Report::Stalled(seconds));
        }
    }
}
