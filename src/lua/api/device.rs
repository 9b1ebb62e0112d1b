//! Devices.

use std::rc::Rc;

use mlua::Value;

use super::Api;
use crate::{
    compute::Device,
    data,
    lua::{
        binding::{Class, Object, This},
        capture::Digester,
        runtime::{convert::arg, elements},
    },
};

impl Object for Rc<Device> {
    const NOUN: &str = "a device";

    fn same(&self, other: &Self) -> bool {
        self.index() == other.index()
    }

    fn text(&self, _: Option<&str>) -> String {
        format!("device {} ({})", self.index(), self.info().name)
    }

    fn members(class: &mut Class<'_, Self>) {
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
    }

    fn fingerprint(this: This<'_, Self>, digester: &mut Digester) -> mlua::Result<()> {
        digester.put_text(this.value)
    }

    fn info(this: This<'_, Self>) -> mlua::Result<Option<Value>> {
        elements::plain(this.lua, &data::Value::Map(this.object.report())).map(Some)
    }
}

pub(super) fn install(api: &Api<'_>) -> mlua::Result<()> {
    api.register::<Rc<Device>>()?;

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
    })
}
