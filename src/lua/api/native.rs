//! Native kernels, and `cl.const`, as a script sees them.

use std::{path::PathBuf, rc::Rc, sync::Arc};

use mlua::{AnyUserData, Function, Lua, MetaMethod, MultiValue, Value};

use super::{Api, buffer, token::Token};
use crate::{
    compute::{BufferArgument, Memory, Native, NativeBody},
    data::{Digest, Graph},
    driver::NativeKernel,
    error::{Error, code},
    lua::{
        binding::{Class, Env, Object, Of, This, unwrap, wrap},
        capture::{
            DetachedFunction, Digester, Purpose,
            graph::{self, Treat},
        },
        runtime::{
            convert::{arg, expected},
            modules,
        },
    },
};

#[derive(Clone)]
struct NativeObject {
    native: Rc<Native>,
    /// For a Lua function that reaches nothing outside itself: the function, and its digest when it was made.
    /// A stage that can reach any other native kernel always runs.
    self_contained: Option<(Arc<DetachedFunction>, Digest)>,
}

impl Object for NativeObject {
    const NOUN: &str = "a native kernel";
    const RELEASED: Option<i32> = Some(code::INVALID_KERNEL);
    const TEXT_REPEATS: bool = false;

    fn same(&self, other: &Self) -> bool {
        match (self.native.body(), other.native.body()) {
            (NativeBody::Foreign(a), NativeBody::Foreign(b)) => a == b,
            _ => Rc::ptr_eq(&self.native, &other.native),
        }
    }

    fn text(&self, _: Option<&str>) -> String {
        format!("native kernel '{}'", self.native.name())
    }

    fn relabel(&mut self, label: Option<&Rc<str>>) {
        if let Some(label) = label {
            self.native.rename(label.clone());
        }
    }

    fn members(class: &mut Class<'_, Self>) {
        class.field("address", |this| {
            Ok(if let NativeBody::Foreign(kernel) = this.object.native.body() { kernel.address() as i64 } else { 0 })
        });
        class.meta(MetaMethod::Call, |this, args| {
            let native = &this.object.native;
            wrap(this.lua, this.env.work().enqueue_native(native, &arguments(this.lua, native, args)?)?)
        });
        class.method("invoke", |this, args| invoke(this.lua, this.env, &this.object.native, args));
    }

    fn fingerprint(this: This<'_, Self>, digester: &mut Digester) -> mlua::Result<()> {
        let digest = match &this.object.self_contained {
            Some((function, _)) if digester.purpose() == Purpose::Stage => present_state(this.env, function)?,
            Some((_, digest)) => Some(*digest),
            None => None,
        };
        match digest {
            Some(digest) => digester.put(b'n', &digest),
            None => digester.doubt(&format!("a {}", this.object.text(None))),
        }
        Ok(())
    }
}

/// A Lua kernel keeps what it captures from call to call, so it is known only once its queued calls are over.
fn present_state(env: &Env, function: &DetachedFunction) -> crate::Result<Option<Digest>> {
    let scheduler = env.scheduler();
    if scheduler.is_at_risk() {
        scheduler.catch_up_everywhere()?;
    }
    if scheduler.is_at_risk() { Ok(None) } else { function.present_state() }
}

impl Object for BufferArgument {
    const NOUN: &str = "a constant buffer";

    fn same(&self, other: &Self) -> bool {
        self.memory() == other.memory()
    }

    fn text(&self, _: Option<&str>) -> String {
        format!("cl.const({})", self.memory())
    }

    fn fingerprint(this: This<'_, Self>, digester: &mut Digester) -> mlua::Result<()> {
        digester.put(b'C', &[]);
        buffer::fingerprint(this.env, this.object.memory(), digester)
    }
}

fn arguments(lua: &Lua, native: &Native, args: MultiValue) -> mlua::Result<Graph<BufferArgument>> {
    let is_foreign = matches!(native.body(), NativeBody::Foreign(_));
    let null_as_nil =
        |value| if is_foreign && matches!(unwrap(&value), Some(Ok(Token::Null))) { Value::Nil } else { value };
    let mut treat = |value: &Value| {
        let writable = unwrap::<Rc<Memory>>(value).map(|memory| memory.map(BufferArgument::writable));
        Ok(writable.or_else(|| unwrap(value)).transpose()?.map_or_else(|| Treat::plain(value), Treat::Object))
    };
    let args: Vec<_> = args.into_iter().map(null_as_nil).collect();
    let (graph, refused) = graph::capture(lua, &args, &|index| format!("argument {}", index + 1), &mut treat)?;
    let checked = graph::refuse_any(&refused, "a native kernel takes plain data and buffers");
    checked.map_err(|error| {
        error.within(format_args!("native kernel '{}'", native.name())).with_code(code::INVALID_ARG_VALUE)
    })?;
    Ok(graph)
}

fn foreign(lua: &Lua, kernel: NativeKernel, name: &str) -> mlua::Result<AnyUserData> {
    wrap(lua, NativeObject { native: Rc::new(Native::new(NativeBody::Foreign(kernel), name)), self_contained: None })
}

fn lua_kernel(lua: &Lua, env: &Env, function: &Function) -> mlua::Result<AnyUserData> {
    let (detached, info) = (Arc::new(DetachedFunction::new(lua, env.runtime(), function)?), function.info());
    let name = format!("{}:{}", info.short_src.unwrap_or_default(), info.line_defined.unwrap_or(0));
    let print = env.fingerprint(lua, Purpose::Keys, &[Value::Function(function.clone())])?;
    // What it requires is loaded in its own state, where no stage sees the lookup.
    let requires = print.position(&lua.globals().raw_get("require")?).is_some();
    let self_contained = (!print.is_in_doubt() && !requires).then(|| (detached.clone(), print.digest()));
    if self_contained.is_none() {
        env.effects().note();
    }
    wrap(lua, NativeObject { native: Rc::new(Native::new(NativeBody::Script(detached), &name)), self_contained })
}

fn invoke(lua: &Lua, env: &Env, native: &Native, args: MultiValue) -> mlua::Result<MultiValue> {
    graph::restore_plain(lua, &env.work().invoke_native(native, &arguments(lua, native, args)?)?)
}

/// Makes the tool's functions into modules for `require`.
fn preload_functions(api: &Api<'_>) -> mlua::Result<()> {
    for (module, functions) in &api.env.services().functions {
        let table = api.lua.create_table()?;
        for (name, function) in functions {
            let native = Native::new(NativeBody::Foreign(function.clone()), &format!("{module}.{name}"));
            table.raw_set(name.as_str(), api.function(move |lua, env, args| invoke(lua, env, &native, args))?)?;
        }
        let (owner, names) = (format!("the module '{module}'"), functions.keys().cloned().collect::<Vec<_>>());
        let unknown = api.function(move |_, _, (_, name): (Value, Value)| -> mlua::Result<()> {
            Err(Error::unknown(&owner, "function", &name.to_string()?, &names).into())
        })?;
        table.set_metatable(Some(api.lua.create_table_from([("__index", unknown)])?))?;
        api.lua.preload_module(module, api.lua.create_function(move |_, ()| Ok(table.clone()))?)?;
    }
    Ok(())
}

pub(super) fn install(api: &Api<'_>) -> mlua::Result<()> {
    api.register::<NativeObject>()?;
    api.register::<BufferArgument>()?;
    preload_functions(api)?;

    api.pure("const", |lua, _, buffer: Value| {
        wrap(lua, BufferArgument::constant(arg::<Of<_>>(&buffer, "cl.const")?.0))
    })?;
    api.pure("native", |lua, env, body: Value| match &body {
        Value::Function(function) => lua_kernel(lua, env, function),
        Value::String(name) => {
            env.effects().note();
            let (name, natives) = (name.to_string_lossy(), &env.services().natives);
            let kernel =
                natives.get(&name).ok_or_else(|| Error::unknown("the host", "native kernel", &name, natives.keys()))?;
            foreign(lua, kernel.clone(), &name)
        }
        other => {
            Err(expected("a function, or the name of one that the host registered", other).within("cl.native").into())
        }
    })?;
    api.effect("native_from_pointer", |lua, env, (address, types): (Value, Value)| {
        env.services().admit_address("cl.native_from_pointer")?;
        let address = arg::<i64>(&address, "cl.native_from_pointer's address")? as usize;
        let types = arg::<Option<Vec<String>>>(&types, "cl.native_from_pointer's types")?.unwrap_or_default();
        let kernel = NativeKernel::from_script_address(address, &types.iter().map(String::as_str).collect::<Vec<_>>())?;
        kernel.map(|kernel| foreign(lua, kernel, &format!("{address:#x}"))).transpose()
    })?;
    api.effect("native_from_library", |lua, env, (path, symbol, types): (Value, Value, Value)| {
        let (name, symbol): (PathBuf, String) =
            (arg(&path, "the library's path")?, arg(&symbol, "the function's name")?);
        let types = arg::<Option<Vec<String>>>(&types, "cl.native_from_library's types")?.unwrap_or_default();
        // A bare name that is not beside the script is left to the system's search.
        let path = modules::code_paths(lua, env.files(), &name).into_iter().find(|path| path.is_file()).unwrap_or(name);
        let kernel =
            NativeKernel::from_script_library(&path, &symbol, &types.iter().map(String::as_str).collect::<Vec<_>>())?;
        foreign(lua, kernel, &symbol)
    })
}
