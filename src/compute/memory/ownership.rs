//! Who else has a claim on an allocation's storage, and so what a write has to do first.

/// What an allocation that shares another's storage was made for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sharer {
    /// To keep the contents as they were.
    Snapshot,
    /// The same, for an output that the tool will get as device memory. It may share even pinned storage,
    /// so that a script can publish the very `cl_mem` whose handle it has taken.
    DeviceOutput,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Ownership {
    /// No other allocation uses its storage.
    Sole,
    /// Others have been made to share its storage. When it is written they move to a copy.
    Original,
    /// It has been made to share another's storage. When it is written it moves to a copy.
    Sharing(Sharer),
    /// The script has its handle, or a destructor on it. It never moves, and can be written without the host's knowing.
    Pinned,
    /// The embedding tool holds its storage, which is never written again. When it is written it moves to a copy.
    Frozen,
    /// It is mapped into a view, and no command may use it. Afterwards it is again what it was.
    Lent(Box<Ownership>),
}

/// Which side gets a copy of the storage when an allocation is about to be written.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Mover {
    Writer,
    Others,
}

impl Ownership {
    /// The state apart from any loan to a view.
    #[inline]
    fn at_rest(&self) -> &Self {
        if let Self::Lent(state) = self { state } else { self }
    }

    fn at_rest_mut(&mut self) -> &mut Self {
        if let Self::Lent(state) = self { state } else { self }
    }

    /// `None` if the allocation can be written where it is.
    #[inline]
    pub fn who_moves(&self, has_sharers: impl FnOnce() -> bool) -> Option<Mover> {
        match self.at_rest() {
            Self::Sharing(_) | Self::Frozen => Some(Mover::Writer),
            Self::Original => Some(Mover::Others),
            Self::Pinned => has_sharers().then_some(Mover::Others),
            Self::Sole | Self::Lent(_) => None,
        }
    }

    #[inline]
    pub fn is_lent(&self) -> bool {
        matches!(self, Self::Lent(_))
    }

    pub fn is_pinned(&self) -> bool {
        *self.at_rest() == Self::Pinned
    }

    /// Whether a new sharer would keep the contents as they are now. Writes through a handle or a view pass no gate.
    pub fn admits(&self, sharer: Sharer) -> bool {
        !self.is_lent() && (!self.is_pinned() || sharer == Sharer::DeviceOutput)
    }

    /// Another allocation begins to share the storage. Gives that one's state.
    pub fn share(&mut self, sharer: Sharer) -> Self {
        match self.at_rest_mut() {
            Self::Frozen => return Self::Frozen,
            state @ Self::Sole => *state = Self::Original,
            _ => {}
        }
        Self::Sharing(sharer)
    }

    /// The last other allocation has left the storage.
    pub fn be_left_alone(&mut self) {
        if let state @ (Self::Original | Self::Sharing(_)) = self.at_rest_mut() {
            *state = Self::Sole;
        }
    }

    /// The allocation has moved to other storage, where it is `state`.
    pub fn move_in(&mut self, state: Self) {
        assert!(!self.is_pinned(), "pinned memory never moves");
        *self.at_rest_mut() = state;
    }

    /// The script has been given the handle.
    pub fn pin(&mut self) {
        *self.at_rest_mut() = Self::Pinned;
    }

    /// The tool has been given the storage.
    pub fn freeze(&mut self) {
        self.move_in(Self::Frozen);
    }

    /// A view of the memory begins. One call may be lent several parts of an allocation.
    pub fn lend(&mut self) {
        *self = Self::Lent(Box::new(self.at_rest().clone()));
    }

    /// The view is over.
    pub fn take_back(&mut self) {
        *self = self.at_rest().clone();
    }
}

#[cfg(test)]
mod tests {
    use super::{Ownership::*, *};

    #[test]
    fn sharing_lasts_until_the_other_side_has_gone() {
        let mut original = Sole;
        let mut snapshot = original.share(Sharer::Snapshot);
        assert_eq!(
            [&original, &snapshot].map(|side| side.who_moves(|| true)),
            [Some(Mover::Others), Some(Mover::Writer)]
        );
        for side in [&mut original, &mut snapshot] {
            side.be_left_alone();
            assert_eq!(side.who_moves(|| false), None);
        }
    }

    #[test]
    fn the_tools_storage_is_never_written_even_by_its_last_holder() {
        let mut frozen = Frozen;
        let mut snapshot = frozen.share(Sharer::Snapshot);
        snapshot.be_left_alone();
        assert_eq!([frozen, snapshot].map(|side| side.who_moves(|| false)), [Some(Mover::Writer); 2]);
    }

    #[test]
    fn what_happens_during_a_loan_holds_after_it() {
        let mut state = Original;
        state.lend();
        state.lend();
        assert!(!state.admits(Sharer::DeviceOutput));
        state.be_left_alone();
        state.pin();
        assert!(state.is_lent());
        state.take_back();
        assert_eq!(state, Pinned);
        assert!(state.admits(Sharer::DeviceOutput) && !state.admits(Sharer::Snapshot));
    }
}
