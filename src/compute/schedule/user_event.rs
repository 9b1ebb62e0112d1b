//! User events, which the script completes or fails itself.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeMap,
    rc::Rc,
    sync::Arc,
};

use super::{
    CommandName, Event, Failure, Scheduler, Verdict,
    event::{Details, NO_QUEUE},
    upstream::Upstream,
};
use crate::{
    data::Graph,
    driver::UserEvent,
    error::{Error, Result, code},
};

#[derive(Default)]
pub(super) struct UserEvents {
    /// Those that are not yet complete, by their number.
    open: RefCell<BTreeMap<u64, (Event, UserEvent)>>,
    /// Those that have failed, in case no wait comes across them.
    failed: RefCell<Vec<Arc<Failure>>>,
}

impl UserEvents {
    pub fn open(&self) -> Vec<Event> {
        self.open.borrow().values().map(|(event, _)| event.clone()).collect()
    }

    pub fn take_failures(&self) -> Vec<Arc<Failure>> {
        self.failed.take()
    }
}

impl Scheduler {
    pub fn user_event(&self) -> Result<Event> {
        let device = self.device()?;
        let (user, verdict) = (UserEvent::new(device.context()?)?, Arc::new(Verdict::of_user_event()));
        let event = Event(Rc::new(Details {
            raw: user.event().clone().into(),
            number: self.next_number(),
            queue: NO_QUEUE,
            device: device.index(),
            clock: None,
            name: CommandName::Plain("user event"),
            done: Cell::new(false),
            upstream: Upstream::default().behind(&verdict),
            extra: RefCell::new(None),
        }));
        event.extra(|extra| extra.verdict = Some(verdict));
        self.user_events.open.borrow_mut().insert(event.number(), (event.clone(), user));
        Ok(event)
    }

    /// Completes a user event, or fails it.
    pub fn decide(&self, event: &Event, error: Option<Error>) -> Result<()> {
        let Some((_, user)) = self.user_events.open.borrow_mut().remove(&event.number()) else {
            return Err(match event.queue() {
                NO_QUEUE => Error::coded(code::INVALID_OPERATION, "this user event is already complete or failed"),
                _ => Error::coded(code::INVALID_EVENT, format!("the event of a {} is not a user event", event.name())),
            });
        };
        let failure = error.map(|error| Failure::new(error, event.number()));
        let mut failed = self.user_events.failed.borrow_mut();
        failed.retain(|failure| !failure.is_reported());
        failed.extend(failure.clone());
        // The verdict comes first: steps behind the event read it the moment that the driver lets them go.
        if let Some(verdict) = event.peek(|extra| extra.verdict.clone()) {
            verdict.give(|| failure.map_or_else(|| Ok(Graph::default()), |own| Err(vec![own])));
        }
        drop(user);
        self.retire(event);
        Ok(())
    }
}
