//! The steps and user events that a command comes after.
//!
//! Each command has those of the one before it and perhaps a few more, so they are kept in lists that share their tails.
//! A verdict that can no longer matter does no harm in a list, and is taken out only when that is cheap.

use std::{cell::Cell, collections::HashSet, rc::Rc, sync::Arc};

use super::Verdict;

/// A list may grow to this length before it is first tidied.
const SHORT: usize = 8;

/// The verdicts that a command depends on, newest first. Nearly always there are none, and that costs nothing.
#[derive(Clone, Default)]
pub struct Upstream(Option<Rc<Link>>);

struct Link {
    verdict: Arc<Verdict>,
    rest: Upstream,
    /// How many more links may go before this one until the list is tidied.
    allowance: usize,
    /// This verdict and the rest have all been seen to succeed.
    is_spent: Cell<bool>,
}

impl Upstream {
    /// They may include repeats, and leave out some that have succeeded.
    pub fn verdicts(&self) -> impl Iterator<Item = &Arc<Verdict>> {
        let links = std::iter::successors(self.0.as_deref(), |link| link.rest.0.as_deref());
        links.take_while(|link| !link.is_spent.get()).map(|link| &link.verdict)
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    /// Whether any can still matter to a command queued from now on.
    pub fn is_live(&self) -> bool {
        self.any(Verdict::is_live)
    }

    pub fn has_open_user_event(&self) -> bool {
        self.any(Verdict::is_open_user_event)
    }

    /// `is_wanted` is false for a verdict that has succeeded.
    fn any(&self, is_wanted: fn(&Verdict) -> bool) -> bool {
        let Some(first) = &self.0 else { return false };
        let mut unspent = self.verdicts().filter(|verdict| !verdict.has_succeeded()).peekable();
        if unspent.peek().is_none() {
            first.is_spent.set(true);
        }
        unspent.any(|verdict| is_wanted(verdict))
    }

    /// Drops the newest verdicts, as far as they can no longer matter.
    #[inline]
    pub fn trim(&mut self) {
        while let Some(first) = self.0.as_deref().filter(|first| !first.verdict.is_live()) {
            *self = if first.is_spent.get() { Self::default() } else { first.rest.clone() };
        }
    }

    /// Adds what can still matter of `other`.
    pub fn absorb(&mut self, other: &Self) {
        if self.is_empty() {
            self.clone_from(other);
            return self.trim();
        }
        for verdict in other.verdicts().filter(|verdict| verdict.is_live()) {
            self.add(verdict);
        }
    }

    /// What lies upstream of the commands after a step. Its own verdict inherits these failures, and so stands
    /// for all but the open user events.
    pub fn behind(&self, verdict: &Arc<Verdict>) -> Self {
        let mut list = self.keeping(Verdict::is_open_user_event);
        list.add(verdict);
        list
    }

    fn add(&mut self, verdict: &Arc<Verdict>) {
        if self.0.as_ref().is_some_and(|first| first.allowance == 0) {
            *self = self.keeping(Verdict::is_live);
        }
        self.prepend(verdict, self.0.as_ref().map_or(SHORT, |first| first.allowance - 1));
    }

    fn prepend(&mut self, verdict: &Arc<Verdict>, allowance: usize) {
        let (verdict, rest) = (verdict.clone(), std::mem::take(self));
        self.0 = Some(Rc::new(Link { verdict, rest, allowance, is_spent: Cell::new(false) }));
    }

    /// A list without repeats, which may double before it is tidied.
    fn keeping(&self, is_kept: fn(&Verdict) -> bool) -> Self {
        let (mut seen, mut list) = (HashSet::new(), Self::default());
        let kept: Vec<_> = self.verdicts().filter(|one| is_kept(one) && seen.insert(Arc::as_ptr(one))).collect();
        for verdict in kept.iter().rev() {
            list.prepend(verdict, kept.len().max(SHORT));
        }
        list
    }
}

/// One link at a time, since dropping a long list by recursion would overflow the stack.
impl Drop for Link {
    fn drop(&mut self) {
        while let Some(mut next) = self.rest.0.take().and_then(Rc::into_inner) {
            self.rest.0 = next.rest.0.take();
        }
    }
}
