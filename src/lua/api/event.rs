//! Events.

use std::time::Duration;

use mlua::{Function, IntoLuaMulti, Value, Variadic};

use super::{Api, fields_of};
use crate::{
    compute::{Event, Outcome},
    error::{Error, Result, code},
    lua::{
        binding::{Class, Object, Of, This, labelled, unwrap, wrap},
        capture::graph,
        runtime::{convert::arg, elements, errors},
    },
};

impl Object for Event {
    const NOUN: &str = "an event";
    const RELEASED: Option<i32> = Some(code::INVALID_EVENT);
    const TEXT_REPEATS: bool = false;

    fn same(&self, other: &Self) -> bool {
        self == other
    }

    fn text(&self, label: Option<&str>) -> String {
        format!("{} {} ({})", labelled("event", label), self.handle(), self.name())
    }

    fn members(class: &mut Class<'_, Self>) {
        class.unrepeatable_field("status", |this| Ok(this.env.scheduler().status(&this.object).0));
        class.unrepeatable_field("error", |this| Ok(this.env.scheduler().status(&this.object).1.map(errors::to_value)));
        class.unrepeatable_field("handle", |this| {
            // A handle can come back only if it has been asked for, so no other event pays for this.
            let handle = usize::from(this.object.handle()) as i64;
            this.env.remember_event(handle, this.value).map(|()| handle)
        });
        class.method("wait", |this, seconds: Value| {
            let timeout = arg::<Option<f64>>(&seconds, "wait's seconds")?;
            let timeout = timeout.and_then(|seconds| Duration::try_from_secs_f64(seconds.max(0.0)).ok());
            if timeout.is_some() {
                // Whether the time runs out can differ from run to run.
                this.env.effects().note();
            }
            Ok(this.env.scheduler().wait(&this.object, timeout)?)
        });
        class.method("result", |this, ()| {
            this.env.scheduler().wait(&this.object, None)?;
            match this.object.outcome()? {
                Outcome::Data(array) => elements::to_lua(this.lua, array.ty(), array.bytes())?.into_lua_multi(this.lua),
                Outcome::Values(values) => graph::restore_plain(this.lua, &values),
            }
        });
        class.method("timing", |this, ()| {
            this.env.effects().note();
            this.env.scheduler().wait(&this.object, None)?;
            let times = this.object.times()?;
            // From the moment that it was queued: a device's own clock is too large for a double's precision.
            let seconds = |time: u64| time.saturating_sub(times[0]) as f64 * 1e-9;
            let table = this.lua.create_table_from(
                ["queued", "submitted", "started", "finished"].into_iter().zip(times.map(seconds)),
            )?;
            table.set("duration", seconds(times[3]) - seconds(times[2])).map(|()| table)
        });
        class.method("on_complete", |this, function: Value| {
            let function: Function = arg(&function, "on_complete's argument")?;
            let key = this.env.defer(this.lua, function, [this.value.clone(), Value::Nil])?;
            this.env.scheduler().on_complete(&this.object, key);
            Ok(this.value.clone())
        });
        class.method("complete", |this, ()| Ok(this.env.scheduler().decide(&this.object, None)?));
        class.method("fail", |this, problem: Value| {
            let files = this.env.files();
            let error = match problem {
                Value::Nil => Error::new("a user event failed").at(errors::call_stack(this.lua, files)),
                _ => errors::from_value(this.lua, files, &problem),
            };
            Ok(this.env.scheduler().decide(&this.object, Some(error))?)
        });
    }

    fn info(this: This<'_, Self>) -> mlua::Result<Option<Value>> {
        let table = fields_of(this.lua, this.value, &["status", "error", "handle", "label"])?;
        table.set("command", this.object.name().to_string())?;
        Ok(Some(Value::Table(table)))
    }
}

/// Events as arguments, or in a list.
fn events(values: &[Value], function: &str) -> Result<Vec<Event>> {
    let events: Vec<Of<Event>> = match values {
        [list @ Value::Table(_)] => arg(list, function)?,
        _ => (1..)
            .zip(values)
            .map(|(n, value)| arg(value, format_args!("{function}, argument {n}")))
            .collect::<Result<_>>()?,
    };
    Ok(events.into_iter().map(|event| event.0).collect())
}

pub(super) fn install(api: &Api<'_>) -> mlua::Result<()> {
    api.register::<Event>()?;

    api.pure("marker", |lua, env, ()| wrap(lua, env.work().marker(&[])?))?;
    api.pure("user_event", |lua, env, ()| wrap(lua, env.scheduler().user_event()?))?;
    api.pure("after", |lua, env, values: Variadic<Value>| {
        wrap(lua, env.work().marker(&events(&values, "cl.after")?)?)
    })?;
    api.pure("wait", |_, env, values: Variadic<Value>| {
        Ok(events(&values, "cl.wait")?.iter().try_for_each(|event| env.scheduler().wait(event, None).map(drop))?)
    })?;
    api.effect("event_from_handle", |_, env, handle: Value| {
        let handle: i64 = arg(&handle, "cl.event_from_handle")?;
        let event = env.event_with_handle(handle)?;
        if handle == 0 || matches!(unwrap::<Event>(&event), Some(Ok(_))) {
            return Ok(event);
        }
        Err(Error::coded(
            code::INVALID_EVENT,
            format!("{handle:#x} is not the handle of an event that the script holds"),
        )
        .into())
    })
}
