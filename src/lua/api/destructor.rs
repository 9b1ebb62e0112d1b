//! Destructors in Rust or C, for `buffer:on_release`.

use mlua::Value;

use super::Api;
use crate::{
    driver::MemDestructor,
    error::Error,
    lua::{
        binding::{Class, Object, wrap},
        runtime::convert::arg,
    },
};

impl Object for MemDestructor {
    const NOUN: &str = "a destructor";

    fn same(&self, other: &Self) -> bool {
        self == other
    }

    fn text(&self, _: Option<&str>) -> String {
        format!("destructor {:#x}", self.address())
    }

    fn members(class: &mut Class<'_, Self>) {
        class.field("address", |this| Ok(this.object.address() as i64));
    }
}

pub(super) fn install(api: &Api<'_>) -> mlua::Result<()> {
    api.register::<MemDestructor>()?;
    api.effect("destructor", |lua, env, name: Value| {
        let (name, known) = (arg::<String>(&name, "cl.destructor's name")?, &env.services().destructors);
        wrap(
            lua,
            known.get(&name).ok_or_else(|| Error::unknown("the host", "destructor", &name, known.keys()))?.clone(),
        )
    })?;
    api.effect("destructor_from_pointer", |lua, env, address: Value| {
        env.services().admit_address("cl.destructor_from_pointer")?;
        let destructor =
            MemDestructor::from_script_address(arg::<i64>(&address, "cl.destructor_from_pointer")? as usize);
        destructor.map(|destructor| wrap(lua, destructor)).transpose()
    })
}
