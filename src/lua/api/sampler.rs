//! Samplers.

use std::rc::Rc;

use mlua::{AnyUserData, Lua, Value};

use super::Api;
use crate::{
    compute::Sampler,
    driver::SamplerOptions,
    error::code,
    lua::{
        binding::{Class, Env, Object, This, labelled, wrap_labelled},
        capture::Digester,
        runtime::convert::Options,
    },
    pipeline::Portable,
};

impl Object for Rc<Sampler> {
    const NOUN: &str = "a sampler";
    const RELEASED: Option<i32> = Some(code::INVALID_SAMPLER);

    fn same(&self, other: &Self) -> bool {
        self.handle() == other.handle()
    }

    fn text(&self, label: Option<&str>) -> String {
        let SamplerOptions { filter, address, normalized } = self.options();
        let (filter, address) = (SamplerOptions::FILTERS[filter], SamplerOptions::ADDRESSES[address]);
        format!("{} ({filter}, {address}{})", labelled("sampler", label), if normalized { ", normalized" } else { "" })
    }

    fn relabel(&mut self, label: Option<&Rc<str>>) {
        *self = Self::new((**self).clone().labelled(label.cloned()));
    }

    fn into_userdata(self, lua: &Lua, _: &Env) -> mlua::Result<AnyUserData> {
        let label = self.label().cloned();
        wrap_labelled(lua, self, label)
    }

    fn members(class: &mut Class<'_, Self>) {
        class.unrepeatable_field("handle", |this| Ok(this.object.handle() as i64));
        class.field("device", |this| this.env.intern(this.lua, this.object.device().clone()));
    }

    fn fingerprint(this: This<'_, Self>, digester: &mut Digester) -> mlua::Result<()> {
        digester.put_text(this.value)
    }

    fn to_portable(&self) -> Option<Portable> {
        Some(Portable::Sampler((**self).clone()))
    }

    fn from_portable(portable: &Portable) -> Option<Self> {
        if let Portable::Sampler(object) = portable { Some(Self::new(object.clone())) } else { None }
    }
}

pub(super) fn install(api: &Api<'_>) -> mlua::Result<()> {
    api.register::<Rc<Sampler>>()?;
    api.pure("sampler", |lua, env, options: Value| {
        let options = Options::new(&options, "cl.sampler", &["filter", "address", "normalized", "label"])?;
        let address = options.choice("address", &SamplerOptions::ADDRESSES)?.unwrap_or(1);
        let wraps = matches!(SamplerOptions::ADDRESSES[address], "repeat" | "mirror");
        let filter = options.choice("filter", &SamplerOptions::FILTERS)?.unwrap_or(0);
        let chosen = SamplerOptions { filter, address, normalized: options.get("normalized")?.unwrap_or(wraps) };
        let sampler = Sampler::new(chosen, env.scheduler().device()?)?;
        wrap_labelled(lua, Rc::new(sampler), options.get::<String>("label")?.map(Into::into))
    })
}
