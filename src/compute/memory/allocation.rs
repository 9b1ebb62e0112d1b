//! An allocation as a script knows it: contents with a version, in storage that it may share or leave.

use std::{
    cell::{Cell, RefCell},
    rc::{Rc, Weak},
};

use super::{
    ownership::{Mover, Ownership, Sharer},
    storage::Storage,
};
use crate::data::Digest;

pub struct Allocation {
    storage: RefCell<Rc<Storage>>,
    ownership: RefCell<Ownership>,
    /// Two allocations have the same version only if one is an unwritten snapshot of the other.
    version: Cell<u64>,
    /// Its first version, if it was made with nothing in it.
    unset_version: Option<u64>,
}

impl Allocation {
    pub(super) fn new(storage: Rc<Storage>, ownership: Ownership, version: u64) -> Rc<Self> {
        let unset_version = (ownership == Ownership::Sole).then_some(version);
        let this = Rc::new(Self {
            storage: storage.into(),
            ownership: ownership.into(),
            version: version.into(),
            unset_version,
        });
        this.storage().holders.borrow_mut().push(Rc::downgrade(&this));
        this
    }

    /// Where the contents are now. A write can move them.
    #[inline]
    pub fn storage(&self) -> Rc<Storage> {
        self.storage.borrow().clone()
    }

    /// Changes whenever a command may have written to it.
    pub fn version(&self) -> u64 {
        self.version.get()
    }

    /// Whether nothing can have written to it since it was made.
    pub fn is_unset(&self) -> bool {
        self.unset_version == Some(self.version()) && !self.is_pinned()
    }

    /// Notes a write. `version` must be a number that has never been used.
    #[inline]
    pub fn mark_written(&self, version: u64) {
        self.version.set(version);
    }

    /// What is known to stand for the present contents. Nothing is known of pinned memory.
    pub fn identity(&self) -> Option<Digest> {
        let (version, identity) = self.storage().identity.get()?;
        (version == self.version() && !self.is_pinned()).then_some(identity)
    }

    /// Says what stands for the contents that it had at `version`.
    pub fn set_identity(&self, version: u64, identity: Digest) {
        if version == self.version() {
            self.storage().identity.set(Some((version, identity)));
        }
    }

    #[inline]
    pub fn is_lent(&self) -> bool {
        self.ownership.borrow().is_lent()
    }

    pub fn is_pinned(&self) -> bool {
        self.ownership.borrow().is_pinned()
    }

    /// Whether a write where it is would be seen by another allocation, or by the tool.
    #[inline]
    pub fn is_shared(&self) -> bool {
        self.who_moves().is_some()
    }

    /// Whether it shares its storage with a pinned allocation.
    pub fn shares_with_pinned(&self) -> bool {
        self.others().iter().any(|other| other.is_pinned())
    }

    #[inline]
    fn who_moves(&self) -> Option<Mover> {
        self.ownership.borrow().who_moves(|| self.storage.borrow().holders.borrow().len() > 1)
    }

    /// The other allocations that use its storage.
    fn others(&self) -> Vec<Rc<Self>> {
        let storage = self.storage.borrow();
        let holders = storage.holders.borrow();
        holders.iter().filter(|holder| !std::ptr::eq(holder.as_ptr(), self)).filter_map(Weak::upgrade).collect()
    }

    /// Another allocation with the same contents, and for now the same storage.
    /// `None` if this one can be written without the host's knowing.
    pub(super) fn share(&self, sharer: Sharer) -> Option<Rc<Self>> {
        let mut ownership = self.ownership.borrow_mut();
        ownership.admits(sharer).then(|| Self::new(self.storage(), ownership.share(sharer), self.version()))
    }

    /// Ends the sharing. `copy` is a new allocation with the same contents, whose storage goes to whichever side moves.
    pub fn separate(self: &Rc<Self>, copy: &Self) {
        let (others, storage) = (self.others(), copy.storage());
        storage.identity.set(self.storage().identity.get());
        // A view points into the storage, so an allocation that is lent to one must not see it written.
        let others_can_move = !others.iter().any(|other| other.is_lent());
        let movers =
            if self.who_moves() == Some(Mover::Others) && others_can_move { others } else { vec![self.clone()] };
        for mover in movers {
            mover.move_to(storage.clone(), copy.ownership.borrow_mut().share(Sharer::Snapshot));
        }
    }

    /// Takes the contents and version of a snapshot, by sharing its storage. It must not be pinned.
    pub(super) fn revert_to(self: &Rc<Self>, snapshot: &Self) {
        if !Rc::ptr_eq(&self.storage(), &snapshot.storage()) {
            let state = snapshot.ownership.borrow_mut().share(Sharer::Snapshot);
            self.move_to(snapshot.storage(), state);
            self.version.set(snapshot.version());
        }
    }

    fn move_to(self: &Rc<Self>, storage: Rc<Storage>, state: Ownership) {
        self.leave_storage();
        storage.holders.borrow_mut().push(Rc::downgrade(self));
        self.ownership.borrow_mut().move_in(state);
        self.storage.replace(storage);
    }

    fn leave_storage(&self) {
        let storage = self.storage.borrow();
        let mut holders = storage.holders.borrow_mut();
        holders.retain(|holder| !std::ptr::eq(holder.as_ptr(), self));
        if let [last] = &holders[..]
            && let Some(last) = last.upgrade()
        {
            last.ownership.borrow_mut().be_left_alone();
        }
    }

    /// Whether it can be pinned where it is: none but outputs for the tool would see a write through its handle.
    pub fn can_be_pinned(&self) -> bool {
        let is_output = |other: &Rc<Self>| *other.ownership.borrow() == Ownership::Sharing(Sharer::DeviceOutput);
        self.who_moves() != Some(Mover::Writer) && self.others().iter().all(is_output)
    }

    /// From now on its `cl_mem` stays the same.
    pub fn pin(&self) {
        self.ownership.borrow_mut().pin();
        self.storage().never_reuse();
    }

    /// Gives its storage to the tool. No allocation that uses the storage may be pinned.
    pub fn freeze(&self) {
        for holder in self.others().iter().map(Rc::as_ref).chain([self]) {
            holder.ownership.borrow_mut().freeze();
        }
        self.storage().never_reuse();
    }

    /// Keeps commands away from it until the result is dropped.
    pub fn lend(&self) -> impl Drop {
        struct Loan<'a>(&'a RefCell<Ownership>);
        impl Drop for Loan<'_> {
            fn drop(&mut self) {
                self.0.borrow_mut().take_back();
            }
        }
        self.ownership.borrow_mut().lend();
        Loan(&self.ownership)
    }

    /// Runs `read`, whose commands may use the allocation even if it is lent.
    pub fn despite_loan<T>(&self, read: impl FnOnce() -> T) -> T {
        let was_lent = self.is_lent();
        self.ownership.borrow_mut().take_back();
        let result = read();
        if was_lent {
            self.ownership.borrow_mut().lend();
        }
        result
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        self.leave_storage();
    }
}
