//! Buffers and images, which share one userdata.

use std::{borrow::Cow, rc::Rc};

use mlua::{AnyUserData, Function, Lua, MetaMethod, Value, Variadic};

use super::{Api, fields_of, types};
use crate::{
    compute::{Destructor, Memory, Work},
    data::{Part, Shape, Type, decode},
    driver::{ImageFormat, MemDestructor, View},
    error::{Error, Result, code},
    lua::{
        binding::{Class, Env, Object, Of, This, unwrap, wrap, wrap_labelled},
        capture::{Digester, Purpose},
        runtime::{
            convert::{Options, arg, expected},
            elements, errors, view,
        },
    },
    pipeline::Portable,
};

impl Object for Rc<Memory> {
    const NOUN: &str = "a buffer";
    const RELEASED: Option<i32> = Some(code::INVALID_MEM_OBJECT);

    fn same(&self, other: &Self) -> bool {
        self == other
    }

    fn text(&self, _: Option<&str>) -> String {
        self.to_string()
    }

    fn relabel(&mut self, label: Option<&Rc<str>>) {
        if self.label() != label {
            *self = Self::new((**self).clone().labelled(label.cloned()));
        }
    }

    fn members(class: &mut Class<'_, Self>) {
        fields(class);
        transfers(class);
        views(class);
    }

    fn into_userdata(self, lua: &Lua, env: &Env) -> mlua::Result<AnyUserData> {
        let label = self.label().cloned();
        let userdata = wrap_labelled(lua, self, label)?;
        env.track_memory(lua, &userdata).map(|()| userdata)
    }

    fn fingerprint(this: This<'_, Self>, digester: &mut Digester) -> mlua::Result<()> {
        fingerprint(this.env, &this.object, digester)
    }

    fn info(this: This<'_, Self>) -> mlua::Result<Option<Value>> {
        let table = fields_of(this.lua, this.value, &["type", "format", "shape", "bytes", "device", "label"])?;
        table.set("offset", this.object.offset())?;
        table.set("allocated", this.object.allocated())?;
        table.set("read_only", this.object.is_read_only())?;
        Ok(Some(Value::Table(table)))
    }

    fn to_portable(&self) -> Option<Portable> {
        Some(Portable::Memory(self.as_input_default(None)))
    }

    fn from_portable(portable: &Portable) -> Option<Self> {
        if let Portable::Memory(object) = portable { Some(Self::new(object.clone())) } else { None }
    }
}

/// Describes a view, which other views it shares its allocation with, and the contents of that.
pub(super) fn fingerprint(env: &Env, memory: &Memory, digester: &mut Digester) -> mlua::Result<()> {
    let (ty, read_only, offset) = (memory.ty(), memory.is_read_only(), memory.offset());
    let (allocation, device) = (digester.number_allocation(memory.allocation_id()), memory.device().index());
    digester.put(b'm', format!("{memory} {ty:#} {read_only} {offset} {allocation} {device}").as_bytes());
    let contents = if digester.purpose() == Purpose::Comparison { Work::hash_values } else { Work::identity };
    digester.put(b'c', &contents(env.work(), memory)?);
    Ok(())
}

/// Hands a buffer or an image to the script.
pub(super) fn hand_over(lua: &Lua, env: &Env, memory: Memory) -> mlua::Result<AnyUserData> {
    Rc::new(memory).into_userdata(lua, env)
}

/// Hands over new memory with the label among its options.
pub(super) fn with_label(lua: &Lua, env: &Env, memory: Memory, options: &Options<'_>) -> mlua::Result<AnyUserData> {
    hand_over(lua, env, memory.labelled(options.get::<String>("label")?.map(Into::into)))
}

pub(super) fn install(api: &Api<'_>) -> mlua::Result<()> {
    api.register::<Rc<Memory>>()?;
    api.pure("buffer", |lua, env, (ty, shape, options): (Value, Value, Value)| {
        let options = Options::new(&options, "cl.buffer", &["label", "zero"])?;
        let make = if options.get("zero")?.unwrap_or(true) { Work::buffer } else { Work::unfilled };
        with_label(
            lua,
            env,
            make(env.work(), arg(&ty, "cl.buffer's type")?, arg(&shape, "cl.buffer's shape")?)?,
            &options,
        )
    })?;
    api.pure("image", |lua, env, (format, shape, options): (Value, Value, Value)| {
        let options = Options::new(&options, "cl.image", &["label"])?;
        let format = ImageFormat::parse(&arg::<String>(&format, "cl.image's format")?)?;
        with_label(lua, env, env.work().image(format, arg(&shape, "cl.image's shape")?)?, &options)
    })?;
    api.pure("upload", |lua, env, (ty, data, options): (Value, Value, Value)| {
        let options = Options::new(&options, "cl.upload", &["shape", "label"])?;
        let (ty, shape): (Type, Option<Shape>) = (arg(&ty, "cl.upload's type")?, options.get("shape")?);
        let memory = elements::with_bytes(lua, &ty, &data, |bytes| {
            let count = bytes.len() / ty.size().max(1);
            let memory = env.work().unfilled(ty.clone(), shape.unwrap_or(count.into()).holding(count)?)?;
            env.work().write(&memory, bytes, Part::Whole).map(|_| memory)
        })?;
        with_label(lua, env, memory, &options)
    })
}

fn fields(class: &mut Class<'_, Rc<Memory>>) {
    class.field("type", |this| types::to_lua(this.lua, this.object.ty()));
    class.field("format", |this| Ok(this.object.format().map(String::from)));
    class.field("shape", |this| elements::shape_table(this.lua, this.object.shape()));
    class.field("bytes", |this| Ok(this.object.bytes()));
    class.field("device", |this| this.env.intern(this.lua, this.object.device().clone()));
    class.unrepeatable_field("handle", |this| Ok(this.env.work().handle(&this.object)? as i64));
    class.meta(MetaMethod::Len, |this, ()| Ok(this.object.shape().count()));
    class.method("on_release", |this, (function, user_data): (Value, Value)| {
        let (env, memory) = (this.env, &this.object);
        let destructor = match (&function, unwrap::<MemDestructor>(&function)) {
            (_, Some(destructor)) => Destructor::Native(
                destructor?,
                arg::<Option<i64>>(&user_data, "a C destructor's user data")?.unwrap_or(0) as usize,
            ),
            (Value::Function(function), _) => {
                let handle = Value::Integer(env.work().handle(memory)? as i64);

                Destructor::Script(env.defer(this.lua, function.clone(), [handle, user_data])?)
            }
            _ => return Err(expected("a function or a destructor", &function).within("on_release").into()),
        };
        env.note_destructor();
        Ok(env.work().on_release(memory, destructor)?)
    });
}

fn part(value: &Value) -> Result<Part> {
    arg(value, "the part")
}

fn one_element(shape: Shape, coordinates: &[Value]) -> Result<Part> {
    Ok(Part::Span { offset: elements::index(shape, coordinates)?, count: Some(1) })
}

fn transfers(class: &mut Class<'_, Rc<Memory>>) {
    class.method("read", |this, at: Value| {
        let array = this.env.work().read(&this.object, part(&at)?)?;
        elements::to_lua(this.lua, array.ty(), array.bytes())
    });
    class.method("read_bytes", |this, at: Value| {
        this.lua.create_string(this.env.work().read(&this.object, part(&at)?)?.bytes())
    });
    class.method("read_async", |this, at: Value| wrap(this.lua, this.env.work().read_async(&this.object, part(&at)?)?));
    class.method("write", |this, (data, at): (Value, Value)| {
        let write = |bytes: Cow<'_, [u8]>| this.env.work().write(&this.object, bytes, part(&at)?);
        wrap(this.lua, elements::with_bytes(this.lua, this.object.ty(), &data, write)?)
    });
    class.method("fill", |this, (value, at): (Value, Value)| {
        let element = elements::one(this.object.ty(), &value)?;
        wrap(this.lua, this.env.work().fill(&this.object, &element, part(&at)?)?)
    });
    class.method("copy_from", |this, (source, at): (Value, Value)| {
        let Of::<Rc<Memory>>(source) = arg(&source, "copy_from's source")?;
        wrap(this.lua, this.env.work().copy(&this.object, &source, part(&at)?)?)
    });
    class.method("get", |this, at: Variadic<Value>| {
        let array = this.env.work().read(&this.object, one_element(this.object.shape(), &at)?)?;
        elements::plain(this.lua, &decode(array.ty(), array.bytes()))
    });
    class.method("set", |this, mut rest: Variadic<Value>| {
        let (value, memory) = (rest.pop().unwrap_or_default(), &this.object);
        let at = one_element(memory.shape(), &rest)?;

        wrap(this.lua, this.env.work().write(memory, elements::one(memory.ty(), &value)?.into(), at)?)
    });
    class.method("clone", |this, at: Value| {
        hand_over(this.lua, this.env, this.env.work().duplicate_part(&this.object, part(&at)?)?)
    });
}

fn only_buffers<'a>(this: &'a This<'_, Rc<Memory>>, method: &str) -> Result<&'a Memory> {
    if this.object.format().is_none() {
        return Ok(&this.object);
    }
    Err(Error::coded(code::INVALID_MEM_OBJECT, format!("{method} is for buffers, not for an {}", this.object))
        .with_note("buffer:copy_from(image) gives the pixels as a buffer"))
}

fn views(class: &mut Class<'_, Rc<Memory>>) {
    class.method("slice", |this, (offset, count): (Value, Value)| {
        let slice =
            only_buffers(&this, "slice")?.slice(arg(&offset, "slice's offset")?, arg(&count, "slice's count")?)?;
        hand_over(this.lua, this.env, slice)
    });
    class.method("as", |this, (ty, shape): (Value, Value)| {
        let seen = only_buffers(&this, "as")?.reinterpret(arg::<Type>(&ty, "the type")?, arg(&shape, "the shape")?)?;
        hand_over(this.lua, this.env, seen)
    });
    class.method("map", |this, function: Value| {
        let (function, lua): (Function, _) = (arg(&function, "map's argument")?, this.lua);
        let call = |views: &[Value]| errors::call(lua, &function, &views[0]);
        let borrow = |view: &mut View<'_>| view::lend(lua, std::slice::from_mut(view), call);
        Ok(this.env.work().map(only_buffers(&this, "map")?, borrow)???)
    });
}
