//! The host's own hold on an object that it also hands out.

use std::{ops::Deref, rc::Rc};

/// Keeps an object alive after its users have let go of it, and can tell when they have.
/// It cannot be cloned, so every other reference is a user's.
pub struct Retained<T>(Rc<T>);

impl<T> Retained<T> {
    pub fn new(object: T) -> Self {
        Self(Rc::new(object))
    }

    /// A reference for a user.
    #[inline]
    pub fn hand_out(&self) -> Rc<T> {
        self.0.clone()
    }

    pub fn is_in_use(&self) -> bool {
        Rc::strong_count(&self.0) > 1
    }
}

impl<T> Deref for Retained<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        &self.0
    }
}
