//! Host objects as a script holds them.

use std::{cell::RefCell, rc::Rc};

use mlua::{AnyUserData, Lua, Value};

use super::{Class, Env};
use crate::{
    error::{Error, Result, code},
    lua::{
        capture::Digester,
        runtime::convert::{Strict, describe, expected},
    },
    pipeline::Portable,
};

/// A host object that a script can hold. Clones are the same object.
///
/// This is all that the rest of the host asks of a userdata type. Each method that has a default gives the safe answer.
pub trait Object: Clone + 'static {
    /// With its article: "a buffer".
    const NOUN: &str;
    /// The code for using one after its release, or `None` if it cannot be released and has no label.
    const RELEASED: Option<i32> = None;
    /// False if its text has an address or a line number in it, which no fingerprint covers.
    const TEXT_REPEATS: bool = true;

    fn same(&self, other: &Self) -> bool;

    /// Without an article: "buffer 'x' of float [8]".
    fn text(&self, label: Option<&str>) -> String;

    /// Adds its fields and methods.
    fn members(_class: &mut Class<'_, Self>) {}

    /// For objects that name themselves in messages.
    fn relabel(&mut self, _label: Option<&Rc<str>>) {}

    /// Makes the userdata for an object that the script may have met before, or that the host has to keep track of.
    fn into_userdata(self, lua: &Lua, _env: &Env) -> mlua::Result<AnyUserData> {
        wrap(lua, self)
    }

    /// Describes all that a script could learn from the object. Without this, a stage that can reach one always runs.
    fn fingerprint(this: This<'_, Self>, digester: &mut Digester) -> mlua::Result<()> {
        digester.doubt(&describe(this.value));
        Ok(())
    }

    /// What `cl.info` gives for it, if anything.
    fn info(_this: This<'_, Self>) -> mlua::Result<Option<Value>> {
        Ok(None)
    }

    /// Its form between versions of the script. Without this, it can be neither kept nor a stage's result.
    fn to_portable(&self) -> Option<Portable> {
        None
    }

    /// The reverse of `to_portable`; `None` for an object of another type.
    fn from_portable(_portable: &Portable) -> Option<Self> {
        None
    }
}

/// A script's hold on an object.
pub struct Held<T> {
    object: RefCell<Option<T>>,
    label: RefCell<Option<Rc<str>>>,
}

impl<T: Object> Held<T> {
    #[inline]
    pub fn get(&self) -> Result<T> {
        self.object.borrow().clone().ok_or_else(|| {
            Error::coded(
                T::RELEASED.unwrap_or(code::INVALID_VALUE),
                format!("{} is used after its release", self.named()),
            )
        })
    }

    pub fn release(&self) {
        self.object.take();
    }

    pub(super) fn label(&self) -> Option<String> {
        self.label.borrow().as_deref().map(String::from)
    }

    pub(super) fn set_label(&self, label: Option<Rc<str>>) {
        if let Some(object) = &mut *self.object.borrow_mut() {
            object.relabel(label.as_ref());
        }
        self.label.replace(label);
    }

    fn named(&self) -> String {
        let noun = T::NOUN.split_once(' ').map_or(T::NOUN, |split| split.1);
        self.label.borrow().as_ref().map_or_else(|| format!("this {noun}"), |label| format!("{noun} '{label}'"))
    }

    pub(super) fn text(&self) -> String {
        match &*self.object.borrow() {
            Some(object) => object.text(self.label.borrow().as_deref()),
            None => format!("released {}", self.named().trim_start_matches("this ")),
        }
    }
}

/// Hands an object to the script.
#[inline]
pub fn wrap<T: Object>(lua: &Lua, object: T) -> mlua::Result<AnyUserData> {
    lua.create_any_userdata(Held { object: RefCell::new(Some(object)), label: RefCell::new(None) })
}

pub fn wrap_labelled<T: Object>(lua: &Lua, mut object: T, label: Option<Rc<str>>) -> mlua::Result<AnyUserData> {
    object.relabel(label.as_ref());
    lua.create_any_userdata(Held { object: RefCell::new(Some(object)), label: RefCell::new(label) })
}

/// The object that a value holds, if it is of this type; an error if that was released.
#[inline]
pub fn unwrap<T: Object>(value: &Value) -> Option<Result<T>> {
    value.as_userdata()?.borrow_scoped(Held::<T>::get).ok()
}

/// "kind 'label'"
pub fn labelled(kind: &str, label: Option<&str>) -> String {
    label.map_or_else(|| kind.to_owned(), |label| format!("{kind} '{label}'"))
}

/// An object as an argument.
pub struct Of<T>(pub T);

impl<T: Object> Strict for Of<T> {
    #[inline]
    fn take(value: &Value) -> Result<Self> {
        unwrap(value).unwrap_or_else(|| Err(expected(T::NOUN, value))).map(Self)
    }
}

/// The object that a method is called on.
pub struct This<'a, T> {
    pub lua: &'a Lua,
    pub env: &'a Env,
    pub object: T,
    pub value: &'a Value,
}
