//! Queues, and `cl.with`.

use std::rc::Rc;

use mlua::{Function, MetaMethod, Value};

use super::Api;
use crate::{
    compute::{Device, Queue},
    error::code,
    lua::{
        binding::{Class, Object, This, labelled, unwrap, wrap, wrap_labelled},
        capture::Digester,
        raw,
        runtime::convert::{Options, arg, expected},
    },
};

impl Object for Rc<Queue> {
    const NOUN: &str = "a queue";
    const RELEASED: Option<i32> = Some(code::INVALID_COMMAND_QUEUE);

    fn same(&self, other: &Self) -> bool {
        Self::ptr_eq(self, other)
    }

    fn text(&self, label: Option<&str>) -> String {
        format!("{} on {}", labelled("queue", label), self.device().info().name)
    }

    fn members(class: &mut Class<'_, Self>) {
        class.field("device", |this| this.env.intern(this.lua, this.object.device().clone()));
        class.unrepeatable_field("handle", |this| Ok(this.object.handle() as i64));
        class.method("finish", |this, ()| Ok(this.env.scheduler().finish(Some(&this.object))?));
    }

    fn fingerprint(this: This<'_, Self>, digester: &mut Digester) -> mlua::Result<()> {
        digester.put_text(this.value)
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

    fn members(class: &mut Class<'_, Self>) {
        class.meta(MetaMethod::Close, |this, ()| {
            this.env.scheduler().switch(this.object.0);
            Ok(())
        });
    }
}

/// In Lua, so that whatever the function raises passes through as it is.
const WITH: &str = "local enter, barrier = ...
return function(target, body, ...)
  local scope <close> = enter(target, body)
  return barrier(body, ...)
end";

pub(super) fn install(api: &Api<'_>) -> mlua::Result<()> {
    api.register::<Rc<Queue>>()?;
    api.register::<Scope>()?;
    api.pure("queue", |lua, env, options: Value| {
        let options = Options::new(&options, "cl.queue", &["profile", "label"])?;
        let label = options.get::<String>("label")?.map(Into::into);
        wrap_labelled(lua, env.scheduler().new_queue(options.flag("profile")?)?, label)
    })?;
    let enter = api.function(|lua, env, (target, body): (Value, Value)| {
        let queue = match (unwrap::<Rc<Queue>>(&target), unwrap::<Rc<Device>>(&target)) {
            (Some(queue), _) => queue?,
            (_, Some(device)) => env.scheduler().default_queue(&device?)?,
            _ => return Err(expected("a queue or a device", &target).within("cl.with").into()),
        };
        if !body.is_userdata() {
            arg::<Function>(&body, "cl.with's second argument")?;
        }
        wrap(lua, Scope(env.scheduler().switch(Some(queue))))
    })?;
    api.cl.set("with", api.lua.load(WITH).set_name("=clhost").call::<Function>((enter, raw::barrier(api.lua)?))?)?;
    api.pure("finish", |_, env, ()| Ok(env.scheduler().finish(None)?))
}
