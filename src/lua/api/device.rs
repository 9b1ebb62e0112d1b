//! Devices and queues, and `cl.info`.

use std::{collections::BTreeMap, rc::Rc};

use mlua::{Function, IntoLua, Lua, MetaMethod, ObjectLike, Table, Value};

use crate::lua::{
    class::{self, Object},
    convert::{Options, arg, expected},
    elements,
    env::{Api, Env},
};
use crate::{
    compute::{Device, Event, Kernel, Memory, Program, Queue},
    data,
    error::code,
};

impl Object for Rc<Device> {
    const NOUN: &str = "a device";

    fn same(&self, other: &Self) -> bool {
        self.index() == other.index()
    }

    fn text(&self, _: Option<&str>) -> String {
        format!("device {} ({})", self.index(), self.info().name)
    }
}

impl Object for Rc<Queue> {
    const NOUN: &str = "a queue";
    const RELEASED: Option<i32> = Some(code::INVALID_COMMAND_QUEUE);

    fn same(&self, other: &Self) -> bool {
        Self::ptr_eq(self, other)
    }

    fn text(&self, label: Option<&str>) -> String {
        format!("{} on {}", class::labelled("queue", label), self.device().info().name)
    }
}

/// Makes the queue that it holds current again when it is closed.
#[derive(Clone)]
struct Scope(Option<Rc<Queue>>);

impl Object for Scope {
    const NOUN: &str = "a scope";

    fn same(&self, _: &Self) -> bool {
        false
    }

    fn text(&self, _: Option<&str>) -> String {
        "scope".into()
    }
}

/// In Lua, so that whatever the function raises passes through as it is.
const WITH: &str = "local enter, barrier = ...
return function(target, body, ...)
  local scope <close> = enter(target, body)
  return barrier(body, ...)
end";

pub fn install(api: &Api<'_>) -> mlua::Result<()> {
    class::register::<Rc<Device>>(api.lua, api.env, |class| {
        class.field("index", |this| Ok(this.object.index()));
        class.field("name", |this| Ok(this.object.info().name.clone()));
        class.field("vendor", |this| Ok(this.object.info().vendor.clone()));
        class.field("platform", |this| Ok(this.object.info().platform.clone()));
        class.field("type", |this| Ok(this.object.info().kind.to_string()));
        class.field("version", |this| Ok(this.object.info().version.clone()));
        class.field("memory", |this| Ok(this.object.info().memory as i64));
        class.field("compute_units", |this| Ok(this.object.info().compute_units));
        class.field("max_group", |this| Ok(this.object.info().max_group));
        class.method("has", |this, name: Value| Ok(this.object.info().has(&arg::<String>(&name, "the extension")?)));
    })?;
    class::register::<Rc<Queue>>(api.lua, api.env, |class| {
        class.field("device", |this| this.env.intern(this.lua, this.object.device().clone()));
        class.field("handle", |this| Ok(this.object.handle() as i64));
        class.method("finish", |this, ()| Ok(this.env.scheduler().finish(Some(&this.object))?));
    })?;
    class::register::<Scope>(api.lua, api.env, |class| {
        class.meta(MetaMethod::Close, |this, ()| {
            this.env.scheduler().switch(this.object.0);
            Ok(())
        });
    })?;

    api.pure("devices", |lua, env, ()| {
        env.compute()
            .devices()
            .all()?
            .iter()
            .map(|device| env.intern(lua, device.clone()))
            .collect::<mlua::Result<Vec<_>>>()
    })?;
    api.pure("device", |lua, env, selector: Value| {
        let device = match &selector {
            Value::Nil => env.scheduler().device()?,
            Value::String(_) => env.compute().devices().select(Some(&selector.to_string()?))?,
            _ => env.compute().devices().select(Some(&arg::<usize>(&selector, "cl.device's selector")?.to_string()))?,
        };
        env.intern(lua, device)
    })?;
    api.pure("queue", |lua, env, options: Value| {
        let options = Options::new(&options, "cl.queue", &["profile", "label"])?;
        let label = options.get::<String>("label")?.map(Into::into);
        class::wrap_labelled(lua, env.scheduler().new_queue(options.flag("profile")?)?, label)
    })?;
    let enter = api.make(|lua, env, (target, body): (Value, Value)| {
        let queue = match (class::unwrap::<Rc<Queue>>(&target), class::unwrap::<Rc<Device>>(&target)) {
            (Some(queue), _) => queue?,
            (_, Some(device)) => env.scheduler().default_queue(&device?)?,
            _ => return Err(expected("a queue or a device", &target).within("cl.with").into()),
        };
        if !body.is_userdata() {
            arg::<Function>(&body, "cl.with's second argument")?;
        }
        class::wrap(lua, Scope(env.scheduler().switch(Some(queue))))
    })?;
    let barrier: Function = api.lua.named_registry_value("barrier")?;
    api.cl.set("with", api.lua.load(WITH).set_name("=clhost").call::<Function>((enter, barrier))?)?;
    api.pure("finish", |_, env, ()| Ok(env.scheduler().finish(None)?))?;
    api.pure("info", info)
}

fn info(lua: &Lua, env: &Env, object: Value) -> mlua::Result<Value> {
    let report = |report: BTreeMap<String, data::Value>| elements::plain(lua, &data::Value::Map(report));
    let fields = |names: &[&str]| -> mlua::Result<Table> {
        let field =
            |&name: &&str| Ok((name.to_owned(), object.as_userdata().map(|it| it.get::<Value>(name)).transpose()?));
        lua.create_table_from(names.iter().map(field).collect::<mlua::Result<Vec<_>>>()?)
    };
    if let Some(device) = class::unwrap::<Rc<Device>>(&object) {
        report(device?.report())
    } else if let Some(kernel) = class::unwrap::<Rc<Kernel>>(&object) {
        report(kernel?.report())
    } else if let Some(program) = class::unwrap::<Rc<Program>>(&object) {
        let program = program?;
        let texts = [("log", program.log()), ("source", program.source()), ("options", program.options())];
        let table = lua.create_table_from(texts)?;
        table.set("kernels", program.kernels().iter().map(|kernel| &**kernel.name()).collect::<Vec<_>>())?;
        table.set("device", env.intern(lua, program.device().clone())?)?;
        table.into_lua(lua)
    } else if let Some(memory) = class::unwrap::<Rc<Memory>>(&object) {
        let (memory, table) = (memory?, fields(&["type", "format", "shape", "bytes", "device", "label"])?);
        table.set("offset", memory.offset())?;
        table.set("allocated", memory.allocated())?;
        table.set("read_only", memory.is_read_only())?;
        table.into_lua(lua)
    } else if let Some(event) = class::unwrap::<Event>(&object) {
        let table = fields(&["status", "error", "handle", "label"])?;
        table.set("command", event?.name().to_string())?;
        table.into_lua(lua)
    } else {
        Err(expected("a device, program, kernel, buffer, image or event", &object).within("cl.info").into())
    }
}
