//! Userdata. Every type gets its label, equality, text, release and member checks from here.

use std::{cell::RefCell, rc::Rc};

use mlua::{
    AnyUserData, FromLuaMulti, IntoLua, IntoLuaMulti, Lua, MetaMethod, ObjectLike, UserDataFields, UserDataMethods,
    UserDataRegistry, Value,
};

use crate::error::{Error, Result, code};
use crate::lua::{
    convert::{Strict, arg, describe, expected},
    env::Env,
    raw::{Slot, quick_call},
};

/// A host object that a script can hold. Clones are the same object.
pub trait Object: Clone + 'static {
    /// With its article: "a buffer".
    const NOUN: &str;
    /// The code for using one after its release, or `None` if it cannot be released and has no label.
    const RELEASED: Option<i32> = None;

    fn same(&self, other: &Self) -> bool;

    /// Without an article: "buffer 'x' of float [8]".
    fn text(&self, label: Option<&str>) -> String;

    /// For objects that name themselves in messages.
    fn relabel(&mut self, _label: Option<&Rc<str>>) {}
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

    pub fn set_label(&self, label: Option<Rc<str>>) {
        if let Some(object) = &mut *self.object.borrow_mut() {
            object.relabel(label.as_ref());
        }
        self.label.replace(label);
    }

    fn named(&self) -> String {
        let noun = T::NOUN.split_once(' ').map_or(T::NOUN, |split| split.1);
        self.label.borrow().as_ref().map_or_else(|| format!("this {noun}"), |label| format!("{noun} '{label}'"))
    }

    fn text(&self) -> String {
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

struct Wrapped<T>(T);

impl<T: Object> IntoLua for Wrapped<T> {
    #[inline]
    fn into_lua(self, lua: &Lua) -> mlua::Result<Value> {
        wrap(lua, self.0).map(Value::UserData)
    }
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

pub fn describe_object(object: &AnyUserData) -> String {
    let text = object.to_string().ok().filter(|text| !text.contains(": 0x") && !text.contains("file ("));
    match text {
        Some(text) if text.starts_with("cl.") => text,
        Some(text) => format!("{} {text}", if text.starts_with(['a', 'e', 'i', 'o']) { "an" } else { "a" }),
        None => "a userdata".into(),
    }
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

/// Builds the metatable of a type.
pub struct Class<'a, T: Object> {
    registry: &'a mut UserDataRegistry<Held<T>>,
    env: &'a Rc<Env>,
    members: Vec<&'static str>,
    indexes_itself: bool,
}

pub fn register<T: Object>(lua: &Lua, env: &Rc<Env>, build: impl FnOnce(&mut Class<'_, T>)) -> mlua::Result<()> {
    lua.register_userdata_type(|registry| {
        let mut class = Class { registry, env, members: Vec::new(), indexes_itself: false };
        build(&mut class);
        class.finish();
    })
}

impl<T: Object> Class<'_, T> {
    fn bind<A, R, F>(
        &self,
        name: &'static str,
        binding: F,
    ) -> impl Fn(&Lua, (Value, A)) -> mlua::Result<R> + use<T, A, R, F>
    where
        F: Fn(This<'_, T>, A) -> mlua::Result<R>,
    {
        let env = self.env.clone();
        self.env.base.located(move |lua, (value, args): (Value, A)| {
            env.check_entry(lua)?;
            let object = unwrap(&value).unwrap_or_else(|| {
                let error = Error::invalid(format!("{name} is called on {}, not on {}", describe(&value), T::NOUN));
                Err(error.with_note(format!("methods take a colon: object:{name}(...)")))
            })?;
            binding(This { lua, env: &env, object, value: &value }, args)
        })
    }

    pub fn method<A: FromLuaMulti + 'static, R: IntoLuaMulti + 'static>(
        &mut self,
        name: &'static str,
        binding: impl Fn(This<'_, T>, A) -> mlua::Result<R> + 'static,
    ) {
        self.members.push(name);
        self.registry.add_function(name, self.bind(name, binding));
    }

    pub fn meta<A: FromLuaMulti + 'static, R: IntoLuaMulti + 'static>(
        &mut self,
        name: MetaMethod,
        binding: impl Fn(This<'_, T>, A) -> mlua::Result<R> + 'static,
    ) {
        self.indexes_itself |= name == MetaMethod::Index;
        self.registry.add_meta_function(name, self.bind(name.name(), binding));
    }

    /// A call whose usual arguments `attempt` takes, and all others `binding`. See [`quick_call`].
    pub fn quick_call<A: FromLuaMulti + 'static, R: IntoLuaMulti + 'static, Q: Object>(
        &mut self,
        attempt: impl Fn(&mut dyn Iterator<Item = Slot<'_>>, bool) -> Option<Q> + 'static,
        binding: impl Fn(This<'_, T>, A) -> mlua::Result<R> + 'static,
    ) {
        let slow = self.bind("a call", binding);
        self.registry.add_meta_field_with(MetaMethod::Call, move |lua| {
            quick_call(lua, move |slots, is_used| attempt(slots, is_used).map(Wrapped), lua.create_function(slow)?)
        });
    }

    pub fn field<R: IntoLua + 'static>(
        &mut self,
        name: &'static str,
        get: impl Fn(This<'_, T>) -> mlua::Result<R> + 'static,
    ) {
        self.members.push(name);
        let get = self.bind(name, move |this, ()| get(this));
        self.registry.add_field_function_get(name, move |lua, this| get(lua, (Value::UserData(this), ())));
    }

    fn finish(mut self) {
        let (base, registry) = (&self.env.base, self.registry);
        let release = |_: &Lua, this: Value| match this.as_userdata().map(|this| this.borrow_scoped(Held::<T>::release))
        {
            Some(Ok(())) => Ok(()),
            _ => Err(expected(T::NOUN, &this).with_note("methods take a colon: object:release()").into()),
        };
        if T::RELEASED.is_some() {
            self.members.extend(["label", "release"]);
            registry.add_function("release", base.located(release));
            registry.add_meta_function(MetaMethod::Close, base.located(release));
            registry.add_field_method_get("label", |_, this| Ok(this.label.borrow().as_deref().map(String::from)));
        }
        registry.add_meta_field(MetaMethod::Type, T::NOUN.split_once(' ').map_or(T::NOUN, |split| split.1));
        registry.add_meta_method(MetaMethod::ToString, |_, this, ()| Ok(this.text()));
        registry.add_meta_function(MetaMethod::Eq, |_, (a, b): (Value, Value)| {
            Ok(matches!((unwrap::<T>(&a), unwrap::<T>(&b)), (Some(Ok(a)), Some(Ok(b))) if a.same(&b)))
        });
        let assign = |_: &Lua, (this, key, value): (AnyUserData, Value, Value)| match key.to_string()?.as_str() {
            "label" if T::RELEASED.is_some() => {
                let label = arg::<Option<String>>(&value, "the label")?;
                this.borrow_scoped(|this: &Held<T>| this.set_label(label.map(Into::into)))
            }
            other => Err(Error::invalid(format!("cannot assign to '{other}' of {}", T::NOUN)).into()),
        };
        registry.add_meta_function(MetaMethod::NewIndex, base.located(assign));
        if !self.indexes_itself {
            let members = self.members;
            let unknown = move |_: &Lua, (_, key): (Value, Value)| -> mlua::Result<()> {
                let error = Error::unknown(T::NOUN, "member", &key.to_string()?, &members);
                let hint = key.is_integer() && members.contains(&"map");
                Err(if hint {
                    error.with_note("use :get(i) for one element, and :read() or :map(fn) for many")
                } else {
                    error
                }
                .into())
            };
            registry.add_meta_function(MetaMethod::Index, base.located(unknown));
        }
    }
}
