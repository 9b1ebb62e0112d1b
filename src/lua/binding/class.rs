//! The metatables of userdata. Every type gets its label, equality, text, release and member checks from here.

use std::{any::TypeId, marker::PhantomData, rc::Rc};

use mlua::{
    AnyUserData, FromLuaMulti, IntoLua, IntoLuaMulti, Lua, MetaMethod, UserDataFields, UserDataMethods,
    UserDataRegistry, Value,
};

use super::{Env, Held, Object, This, unwrap, wrap};
use crate::{
    error::{Error, Result},
    lua::{
        capture::Digester,
        raw::{Slot, quick_call},
        runtime::convert::{arg, describe, expected},
    },
    pipeline::Portable,
};

/// The methods of [`Object`], for code that has a value and does not know its type.
pub(super) trait AnyClass {
    fn fingerprint(&self, lua: &Lua, env: &Env, value: &Value, digester: &mut Digester) -> Option<mlua::Result<()>>;
    fn info(&self, lua: &Lua, env: &Env, value: &Value) -> mlua::Result<Option<Value>>;
    fn to_portable(&self, value: &Value) -> Option<Portable>;
    fn revive(&self, lua: &Lua, env: &Env, portable: &Portable) -> Option<mlua::Result<AnyUserData>>;
}

impl<T: Object> AnyClass for PhantomData<T> {
    fn fingerprint(&self, lua: &Lua, env: &Env, value: &Value, digester: &mut Digester) -> Option<mlua::Result<()>> {
        Some(T::fingerprint(This { lua, env, object: unwrap(value)?.ok()?, value }, digester))
    }

    fn info(&self, lua: &Lua, env: &Env, value: &Value) -> mlua::Result<Option<Value>> {
        unwrap(value).map_or(Ok(None), |object| T::info(This { lua, env, object: object?, value }))
    }

    fn to_portable(&self, value: &Value) -> Option<Portable> {
        unwrap::<T>(value)?.ok()?.to_portable()
    }

    fn revive(&self, lua: &Lua, env: &Env, portable: &Portable) -> Option<mlua::Result<AnyUserData>> {
        Some(T::from_portable(portable)?.into_userdata(lua, env))
    }
}

struct Wrapped<T>(T);

impl<T: Object> IntoLua for Wrapped<T> {
    #[inline]
    fn into_lua(self, lua: &Lua) -> mlua::Result<Value> {
        wrap(lua, self.0).map(Value::UserData)
    }
}

/// Builds the metatable of a type.
pub struct Class<'a, T: Object> {
    registry: &'a mut UserDataRegistry<Held<T>>,
    env: &'a Rc<Env>,
    members: Vec<&'static str>,
    indexes_itself: bool,
}

/// Makes a type of userdata known to a state.
pub fn register<T: Object>(lua: &Lua, env: &Rc<Env>) -> mlua::Result<()> {
    env.add_class(TypeId::of::<Held<T>>(), Box::new(PhantomData::<T>));
    lua.register_userdata_type(|registry| {
        let mut class = Class { registry, env, members: Vec::new(), indexes_itself: false };
        T::members(&mut class);
        class.finish();
    })
}

impl<T: Object> Class<'_, T> {
    pub fn env(&self) -> &Rc<Env> {
        self.env
    }

    fn bind<A, R, F>(
        &self,
        name: &'static str,
        binding: F,
    ) -> impl Fn(&Lua, (Value, A)) -> mlua::Result<R> + use<T, A, R, F>
    where
        F: Fn(This<'_, T>, A) -> mlua::Result<R>,
    {
        let env = self.env.clone();
        self.env.runtime().located(move |lua, (value, args): (Value, A)| {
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
        attempt: impl Fn(&mut dyn Iterator<Item = Slot<'_>>, bool) -> Option<Result<Q>> + 'static,
        binding: impl Fn(This<'_, T>, A) -> mlua::Result<R> + 'static,
    ) {
        let (slow, env) = (self.bind("a call", binding), self.env.clone());
        let locate = move |error: Error| error.at(env.call_stack()).into();
        self.registry.add_meta_field_with(MetaMethod::Call, move |lua| {
            quick_call(
                lua,
                move |slots, is_used| Some(attempt(slots, is_used)?.map(Wrapped).map_err(&locate)),
                lua.create_function(slow)?,
            )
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

    /// A field that can differ from run to run, so that a stage that reads it always runs.
    pub fn unrepeatable_field<R: IntoLua + 'static>(
        &mut self,
        name: &'static str,
        get: impl Fn(This<'_, T>) -> mlua::Result<R> + 'static,
    ) {
        self.field(name, move |this| {
            this.env.effects().note();
            get(this)
        });
    }

    fn finish(mut self) {
        let (runtime, registry) = (self.env.runtime(), self.registry);
        let release = |_: &Lua, this: Value| match this.as_userdata().map(|this| this.borrow_scoped(Held::<T>::release))
        {
            Some(Ok(())) => Ok(()),
            _ => Err(expected(T::NOUN, &this).with_note("methods take a colon: object:release()").into()),
        };
        if T::RELEASED.is_some() {
            self.members.extend(["label", "release"]);
            registry.add_function("release", runtime.located(release));
            registry.add_meta_function(MetaMethod::Close, runtime.located(release));
            registry.add_field_method_get("label", |_, this| Ok(this.label()));
        }
        registry.add_meta_field(MetaMethod::Type, T::NOUN.split_once(' ').map_or(T::NOUN, |split| split.1));
        let owner = runtime.clone();
        registry.add_meta_method(MetaMethod::ToString, move |_, this, ()| {
            if !T::TEXT_REPEATS {
                owner.effects().note();
            }
            Ok(this.text())
        });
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
        registry.add_meta_function(MetaMethod::NewIndex, runtime.located(assign));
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
            registry.add_meta_function(MetaMethod::Index, runtime.located(unknown));
        }
    }
}
