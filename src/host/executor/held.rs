//! The outputs that stay on the device until a client asks for them, and the readbacks that wait for them.
//!
//! Readbacks are begun between two pieces of work, and also whenever the script is waiting for the device, so a long
//! frame or trial does not hold them up.

use std::{cell::RefCell, collections::BTreeMap, rc::Rc, sync::Arc};

use super::courier::{Courier, Remainder};
use crate::{
    compute::{Readbacks, Savepoint},
    data::{Array, Lattice, Statistics},
    error::{ErrorKind, Result},
    host::{mailbox::Mailbox, protocol::Order},
    pipeline::{Excerpt, Output, Pipeline, Published, Selection},
};

/// An output of up to this size is read whole and cut on the host, which is as quick and needs no build.
const LARGEST_CUT_ON_HOST: usize = 256 << 10;

pub struct Held {
    /// It is borrowed while readbacks are being begun, whose own waits therefore begin no others.
    state: RefCell<State>,
    readbacks: Readbacks,
    mailbox: Arc<Mailbox>,
    pipeline: Rc<Pipeline>,
}

struct State {
    courier: Courier,
    /// Each as the client knows it, and as the script published it.
    outputs: BTreeMap<String, (Arc<Output>, Published)>,
    /// Oldest first, each with its number.
    waiting: Vec<(u64, Vec<Selection>)>,
}

impl State {
    fn obey(&mut self, order: Order) {
        match order {
            Order::ReadBack(number, selections) => self.waiting.push((number, selections)),
            Order::Withdraw(number) => self.waiting.retain(|(other, _)| *other != number),
            _ => {}
        }
    }

    fn find<'a>(&'a self, selection: &'a Selection) -> Option<(Arc<Output>, &'a Published)> {
        match selection.find(&self.outputs).filter(|((output, _), _)| selection.admits(output))? {
            ((output, published), None) => Some((output.clone(), published)),
            ((record, Published::Record(members)), Some(path)) => {
                Some((record.member(path)?.into(), members.get(path)?))
            }
            _ => None,
        }
    }
}

impl Held {
    pub fn new(pipeline: Rc<Pipeline>, mailbox: Arc<Mailbox>, courier: Courier) -> Rc<Self> {
        let state = RefCell::new(State { courier, outputs: BTreeMap::new(), waiting: Vec::new() });
        let this = Rc::new(Self { state, readbacks: Readbacks::default(), mailbox, pipeline });
        let weak = Rc::downgrade(&this);
        this.pipeline.compute.scheduler().while_waiting(move |awaited| {
            // A wait for all queues would never end if each wait for a readback began another.
            if let Some(this) = weak.upgrade().filter(|this| !this.readbacks.has_queued(awaited)) {
                this.serve();
            }
        });
        this
    }

    /// Takes the place of the last version of this output.
    pub fn hold(&self, output: Arc<Output>, published: Published) {
        self.state.borrow_mut().outputs.insert(output.name.clone(), (output, published));
    }

    pub fn release(&self, name: &str) {
        self.state.borrow_mut().outputs.remove(name);
    }

    /// Takes an order about a readback.
    pub fn obey(&self, order: Order) {
        self.state.borrow_mut().obey(order);
    }

    /// Begins the readbacks that can be answered now. Says whether any of those has to wait for room.
    pub fn serve(&self) -> bool {
        let Ok(mut state) = self.state.try_borrow_mut() else { return false };
        let compute = &self.pipeline.compute;
        self.readbacks.sweep(compute.work());
        for letter in self.mailbox.take_readbacks() {
            state.obey(letter.order);
        }
        let is_ready = |state: &State, selection: &Selection| {
            let can_read = |saved: &Savepoint| self.readbacks.can_read(&saved.views()[0]);
            state.find(selection).is_some_and(|(_, published)| published.memories().into_iter().all(can_read))
        };
        while let Some(at) = state.waiting.iter().position(|(_, all)| all.iter().all(|one| is_ready(&state, one))) {
            if !state.courier.has_room() {
                return true;
            }
            let selections = state.waiting[at].1.iter();
            let begin = || selections.filter_map(|it| Some(self.begin(it, state.find(it)?))).collect::<Result<_>>();
            match self.mailbox.interrupt().untimed(|| compute.unrecorded(begin)) {
                // What interrupts the script is not meant for the readback, which is begun again afterwards.
                Err(error) if error.kind() == ErrorKind::Cancelled => break,
                remainders => {
                    let (number, _) = state.waiting.remove(at);
                    state.courier.send(number, remainders);
                }
            }
        }
        false
    }

    /// Answers all the readbacks that can be, before the executor ends.
    pub fn finish(&self) {
        let _uninterrupted = self.mailbox.interrupt().suspend();
        loop {
            let has_more = self.serve();
            self.state.borrow_mut().courier.finish();
            if !has_more {
                return;
            }
        }
    }

    /// Queues the device's part of a selection.
    fn begin(&self, selection: &Selection, (output, published): (Arc<Output>, &Published)) -> Result<Remainder> {
        let memory = match published {
            Published::Memory(saved) => &saved.views()[0],
            Published::Value(_) => return selection.cut(&output).map(Remainder::Nothing),
            Published::Record(members) => {
                let begin = |(path, member): (&String, &Published)| {
                    let own = output.member(path).filter(|own| own.layout().is_some())?;
                    Some(self.begin(&selection.of_member(path), (own.into(), member)).map(|rest| (path.clone(), rest)))
                };
                let members = members.iter().filter_map(begin).collect::<Result<_>>()?;
                return Ok(Remainder::Members(output, members));
            }
        };
        let (work, programs) = (self.pipeline.compute.work(), self.pipeline.compute.programs());
        let (ty, shape) = (memory.ty().clone(), memory.shape());
        let lattice = selection.lattice(&output, (&ty, shape))?;
        let needs_kernel = selection.runs.is_some() || !lattice.is_contiguous();
        Ok(match selection.runs {
            Some(runs) if lattice.count() == 0 => {
                Remainder::Nothing(Excerpt::of_statistics(&output, &ty, &lattice, Statistics::blank(0, runs, 0)))
            }
            None if lattice.count() == 0 => {
                let nothing = Array::from_bytes(ty, lattice.shape()?, Vec::new())?;
                Remainder::Nothing(Excerpt::of_elements(&output, &lattice, nothing))
            }
            _ if needs_kernel && memory.bytes() <= LARGEST_CUT_ON_HOST => {
                let all = Lattice::new(shape, [0; 3], shape.padded(), shape.padded());
                let parcel = self.readbacks.elements(work, programs, memory, &all)?;
                Remainder::Cutting(output, ty, lattice, parcel, selection.clone())
            }
            Some(runs) => {
                let (parcel, summaries) = self.readbacks.statistics(work, programs, (memory, &lattice), runs)?;
                Remainder::Statistics(output, ty, lattice, parcel, summaries)
            }
            None => {
                Remainder::Elements(output, ty, lattice, self.readbacks.elements(work, programs, memory, &lattice)?)
            }
        })
    }
}
