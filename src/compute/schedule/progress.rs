//! Learning from the driver which commands are over.

use super::{Event, Queue, Scheduler, event::NO_QUEUE};
use crate::{
    driver::{DeviceKind, Status},
    error::{Error, ErrorKind, code},
};

impl Scheduler {
    /// The status by name, and the error of a failed event.
    pub fn status(&self, event: &Event) -> (&'static str, Option<Error>) {
        self.queues.flush();
        if self.poll(event) {
            let error = event.error();
            return (if error.is_some() { "failed" } else { "complete" }, error);
        }
        let has_started = event.peek(|extra| Some(extra.verdict.as_ref()?.has_started()));
        let name = match self.driver_status(event) {
            _ if has_started == Some(true) => "running",
            Status::Queued => "queued",
            Status::Submitted => "submitted",
            _ => "running",
        };
        (name, None)
    }

    fn driver_status(&self, event: &Event) -> Status {
        let status = match event.0.raw.get() {
            Some(raw) => Ok(raw.status()),
            None => self.driver_event(event).map(|raw| raw.status()),
        };
        status.unwrap_or_else(|error| Status::Failed(error.code().unwrap_or(code::INVALID_EVENT)))
    }

    /// Asks the driver whether `event` is over, and if so retires it and all before it in its queue.
    pub(super) fn poll(&self, event: &Event) -> bool {
        if event.is_done() {
            return true;
        }
        if event.queue() == NO_QUEUE {
            // Native code can complete a user event through its handle.
            return self.driver_status(event).is_over() && self.decide(event, None).is_ok();
        }
        self.drive(event.number());
        let status = self.driver_status(event);
        if status.is_over()
            && let Some(queue) = self.queues.of(event)
        {
            let fault = if let Status::Failed(code) = status { Some(self.fault(&queue, code)) } else { None };
            while let Some(first) = queue.in_flight.borrow_mut().pop_front_if(|first| first.number() <= event.number())
            {
                if let Some(fault) = &fault {
                    first.extra(|extra| extra.fault = Some(fault.clone()));
                }
                self.retire(&first);
                release_host_memory(&queue, &first);
            }
        }
        event.is_done()
    }

    /// Retires whatever is over, in every queue. Says whether anything was.
    pub fn poll_all(&self) -> bool {
        let mut any = false;
        for queue in self.queues.all() {
            while queue.first().is_some_and(|first| self.poll(&first)) {
                any = true;
            }
        }
        any
    }

    /// Marks an event as over, which makes its callbacks due.
    pub(super) fn retire(&self, event: &Event) {
        event.0.done.set(true);
        self.tell(|listener| listener.finished(event));
        if let Some(extra) = event.0.extra.borrow_mut().as_deref_mut() {
            self.callbacks.fall_due(std::mem::take(&mut extra.callbacks));
        }
    }

    /// Runs, one at a time and in program order, what a driver with no thread of its own can run.
    fn drive(&self, up_to: u64) {
        let runs_on_caller = |queue: &Queue| queue.device().quirks().runs_on_caller;
        if self.queues.find(runs_on_caller).is_none() {
            return;
        }
        let mut runnable = Vec::new();
        for queue in self.queues.all().iter().filter(|queue| runs_on_caller(queue)) {
            let can_run = |event: &&Event| event.number() <= up_to && !event.is_behind_user_event();
            runnable.extend(queue.in_flight.borrow().iter().take_while(can_run).cloned());
        }
        runnable.sort_by_key(Event::number);
        for event in runnable.iter().filter(|event| !self.driver_status(event).is_over()) {
            if let Some(ready) = event.peek(|extra| extra.begins_after.clone()) {
                ready.block();
            }
            if let Some(raw) = event.0.raw.get() {
                raw.block();
            }
        }
    }

    /// The error for a command that the driver itself has failed. The first such error stands for all that follow.
    fn fault(&self, queue: &Queue, code: i32) -> Error {
        let mut suspects: Vec<String> = Vec::new();
        for name in queue.in_flight.borrow().iter().map(|event| event.name().to_string()) {
            if !suspects.contains(&name) {
                suspects.push(name);
            }
        }
        let name = code::name(code).map_or_else(|| format!("error {code}"), String::from);
        let error = Error::coded(code, format!("{} reported a fault ({name})", queue.device().info().name))
            .with_kind(ErrorKind::DeviceLost)
            .with_note(format!("in flight: {}", suspects.join(", ")));
        let notes: &[&str] = if cfg!(windows) && queue.device().info().kind == DeviceKind::Gpu {
            &[
                "Windows resets a GPU that one launch keeps busy for 2 s (TDR): split long work into several launches",
                "the other usual cause is a kernel that reads or writes outside its buffers",
            ]
        } else {
            &["a kernel that reads or writes outside its buffers is the usual cause"]
        };
        let error = notes.iter().copied().fold(error, Error::with_note);
        self.lost.get_or_init(|| error).clone()
    }
}

/// Takes back the host memory of a command that is over. What a read has filled stays with its event.
fn release_host_memory(queue: &Queue, event: &Event) {
    let mut extra = event.0.extra.borrow_mut();
    let Some(extra) = extra.as_deref_mut() else { return };
    let Some(transfer) = extra.transfer.take() else { return };
    queue.held.set(queue.held.get() - transfer.bytes());
    let mut pieces = transfer.finish(extra.fault.is_none());
    extra.arrived = pieces.pop_if(|_| extra.reading.is_some());
    for piece in pieces {
        queue.device().recycle(piece);
    }
}
