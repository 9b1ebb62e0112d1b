//! The readbacks that have no answer yet, and who is to answer each.
//!
//! That is the executor, unless the outputs are plain data, or were on the device of a worker that has died. For those
//! the last copy that was read back whole stands in, until they are published again.

use std::{collections::BTreeMap, sync::Arc};

use super::{model::Model, protocol::Order, readback::Answer};
use crate::{
    error::{Error, ErrorKind, Result},
    pipeline::{Excerpt, Output, Selection},
};

/// The latest version of each output, with the number of the trial or run that published it.
pub type Outputs = BTreeMap<String, (Arc<Output>, u64)>;

#[derive(Default)]
pub struct Requests {
    last_number: u64,
    pending: BTreeMap<u64, Request>,
    /// The last version of each array that was read back whole, where a worker can die.
    copies: BTreeMap<String, Arc<Output>>,
    /// Versions up to this one have gone with a worker.
    last_lost: u64,
    replies: Vec<Reply>,
}

struct Request {
    selections: Vec<Selection>,
    answer: Arc<Answer>,
    /// Once the executor has been asked: for each selection, the output here that stands in for its answer.
    stand_ins: Option<Vec<Option<Arc<Output>>>>,
}

/// A request, and the executor's share of its answer.
pub struct Reply(Request, Result<Vec<Excerpt>>);

/// Where one selection can be answered.
enum Source {
    Executor,
    Here(Arc<Output>),
    Nowhere(Error),
    /// That depends on what the script is about to publish.
    Undecided,
}

impl Reply {
    /// Gives the answer to the client. No lock may be held.
    pub fn send(self) {
        let Self(Request { selections, answer, stand_ins }, excerpts) = self;
        let stand_ins = stand_ins.unwrap_or_default();
        let is_slow = stand_ins.iter().flatten().any(|output| output.array().is_some());
        let join = move || {
            let mut excerpts = excerpts?.into_iter();
            let choose = |(selection, stand_in): (&Selection, &Option<_>)| match stand_in {
                Some(output) => selection.cut(output),
                None => excerpts.next().ok_or_else(|| Error::new("the script's process left out part of a readback")),
            };
            selections.iter().zip(&stand_ins).map(choose).collect()
        };
        if !is_slow {
            return answer.give(join());
        }
        // This may be a client's thread, which must not block.
        let (thread, late) = (std::thread::Builder::new().name("clhost-readback".into()), answer.clone());
        if let Err(cause) = thread.spawn(move || late.give(join())) {
            answer.give(Err(Error::new("cannot start a thread for a readback").with_cause(cause)));
        }
    }
}

impl Requests {
    /// Gives its number.
    pub fn add(&mut self, selections: Vec<Selection>, answer: Arc<Answer>) -> u64 {
        self.last_number += 1;
        self.pending.insert(self.last_number, Request { selections, answer, stand_ins: None });
        self.last_number
    }

    /// Gives its answer's slot, which may hold a waker of the client's, to be dropped outside the lock.
    pub fn withdraw(&mut self, number: u64, model: &mut Model) -> Option<Arc<Answer>> {
        let request = self.pending.remove(&number)?;
        if request.stand_ins.is_some() {
            model.order(Order::Withdraw(number));
        }
        Some(request.answer)
    }

    /// Takes in the executor's answer.
    pub fn hear(&mut self, number: u64, excerpts: Result<Vec<Excerpt>>, keeps_copies: bool) {
        for whole in excerpts.iter().flatten().filter(|excerpt| keeps_copies && excerpt.is_whole_array()) {
            self.copies.insert(whole.output.name.clone(), whole.output.clone());
        }
        self.replies.extend(self.pending.remove(&number).map(|request| Reply(request, excerpts)));
    }

    /// Takes in the end of a worker, which has answered nothing that is still pending.
    pub fn lose_worker(&mut self, outputs: &Outputs) {
        self.last_lost = outputs.values().map(|(output, _)| output.version).fold(self.last_lost, u64::max);
        for request in self.pending.values_mut() {
            request.stand_ins = None;
        }
    }

    /// Answers all that are pending with an error.
    pub fn refuse_all(&mut self, error: &Error) {
        let pending = std::mem::take(&mut self.pending).into_values();
        self.replies.extend(pending.map(|request| Reply(request, Err(error.clone()))));
    }

    /// Passes on, or answers, each request whose sources are now known. Gives the replies that are due.
    pub fn review(&mut self, outputs: &Outputs, model: &mut Model) -> Vec<Reply> {
        let unsent = self.pending.iter().filter(|(_, request)| request.stand_ins.is_none());
        for number in unsent.map(|(number, _)| *number).collect::<Vec<_>>() {
            let Some(mut request) = self.pending.remove(&number) else { continue };
            match self.find_stand_ins(&request.selections, outputs, model.is_at_work()) {
                Err(error) => self.replies.push(Reply(request, Err(error))),
                Ok(Some(stand_ins)) if stand_ins.iter().all(Option::is_some) => {
                    self.replies.push(Reply(Request { stand_ins: Some(stand_ins), ..request }, Ok(Vec::new())));
                }
                Ok(stand_ins) => {
                    if let Some(stand_ins) = &stand_ins {
                        let others = request.selections.iter().zip(stand_ins).filter(|(_, it)| it.is_none());
                        model.order(Order::ReadBack(number, others.map(|(it, _)| it.clone()).collect()));
                    }
                    request.stand_ins = stand_ins;
                    self.pending.insert(number, request);
                }
            }
        }
        std::mem::take(&mut self.replies)
    }

    /// `None` while that is undecided.
    fn find_stand_ins(
        &self,
        selections: &[Selection],
        outputs: &Outputs,
        is_at_work: bool,
    ) -> Result<Option<Vec<Option<Arc<Output>>>>> {
        let (mut stand_ins, mut is_decided) = (Vec::new(), true);
        for selection in selections {
            match self.source(selection, outputs, is_at_work) {
                Source::Executor => stand_ins.push(None),
                Source::Here(output) => stand_ins.push(Some(output)),
                Source::Nowhere(error) => return Err(error),
                Source::Undecided => is_decided = false,
            }
        }
        // Plain data has to be from the same frame as the arrays that it comes with.
        if stand_ins.iter().any(Option::is_none) {
            for stand_in in &mut stand_ins {
                stand_in.take_if(|output| output.version > self.last_lost);
            }
        }
        Ok(is_decided.then_some(stand_ins))
    }

    fn source(&self, selection: &Selection, outputs: &Outputs, is_at_work: bool) -> Source {
        let (name, can_wait) = (&selection.name, selection.after.is_some());
        let found = selection.find(outputs).and_then(|((output, _), member)| match member {
            Some(path) => output.member(path).map(Arc::new),
            None => Some(output.clone()),
        });
        let latest = match found.as_ref().filter(|output| selection.admits(output)) {
            Some(latest) if latest.value().is_some() => return Source::Here(latest.clone()),
            Some(latest) if latest.version <= self.last_lost => latest,
            None if !can_wait && is_at_work => return Source::Undecided,
            None if !can_wait => {
                let error = Error::unknown("the script", "output", name, outputs.keys());
                return Source::Nowhere(error.with_kind(ErrorKind::Usage));
            }
            _ => return Source::Executor,
        };
        match self.copies.get(name).filter(|copy| selection.admits(copy)) {
            Some(copy) if copy.version == latest.version || !is_at_work => Source::Here(copy.clone()),
            _ if is_at_work => Source::Undecided,
            _ if can_wait => Source::Executor,
            _ => Source::Nowhere(
                Error::new(format!(
                    "output '{name}' was lost with the script's process, and has not been published since"
                ))
                .with_kind(ErrorKind::Crashed),
            ),
        }
    }
}
