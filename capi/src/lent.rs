//! Memory that C is given: a struct, and all that its pointers lead to.

use std::{any::Any, ffi::c_char, ptr, rc::Rc};

/// Keeps things at fixed addresses until it is dropped. Nothing else shares them, so any thread may do that.
#[derive(Default)]
pub(crate) struct Arena(Vec<Rc<dyn Any>>);

impl Arena {
    pub fn keep<T: 'static>(&mut self, value: T) -> *const T {
        let kept = Rc::new(value);
        self.0.push(kept.clone());
        Rc::as_ptr(&kept)
    }

    pub fn slice<T: 'static>(&mut self, items: Vec<T>) -> *const T {
        let start = items.as_ptr();
        self.keep(items);
        start
    }

    pub fn text(&mut self, text: &str) -> *const c_char {
        self.slice([text.as_bytes(), &[0]].concat()).cast()
    }

    pub fn optional_text(&mut self, text: Option<&str>) -> *const c_char {
        text.map_or(ptr::null(), |text| self.text(text))
    }

    /// A list of pointers to what `convert` makes of each item.
    pub fn list<I, T: 'static>(
        &mut self,
        items: impl IntoIterator<Item = I>,
        mut convert: impl FnMut(&mut Self, I) -> *const T,
    ) -> *const *const T {
        let pointers = items.into_iter().map(|item| convert(self, item)).collect();
        self.slice(pointers)
    }
}

/// The struct is first, so that C's pointer to it is a pointer to the whole.
#[repr(C)]
struct Owned<T>(T, Arena);

/// Makes a struct that C has to pass to [`free`].
pub(crate) fn give<T>(make: impl FnOnce(&mut Arena) -> T) -> *mut T {
    let mut arena = Arena::default();
    Box::into_raw(Box::new(Owned(make(&mut arena), arena))).cast()
}

/// # Safety
/// `given` is null, or came from [`give`] and is not used again.
pub(crate) unsafe fn free<T>(given: *mut T) {
    if !given.is_null() {
        // SAFETY: the caller's promise.
        drop(unsafe { Box::from_raw(given.cast::<Owned<T>>()) });
    }
}
