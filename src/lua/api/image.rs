//! Making images and samplers.

use std::rc::Rc;

use mlua::Value;

use crate::lua::{
    buffer::with_label,
    class::{self, Object},
    convert::{Options, arg},
    env::Api,
};
use crate::{
    compute::Sampler,
    driver::{ImageFormat, SamplerOptions},
    error::code,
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
        format!(
            "{} ({filter}, {address}{})",
            class::labelled("sampler", label),
            if normalized { ", normalized" } else { "" }
        )
    }
}

pub fn install(api: &Api<'_>) -> mlua::Result<()> {
    class::register::<Rc<Sampler>>(api.lua, api.env, |class| {
        class.field("handle", |this| Ok(this.object.handle() as i64));
        class.field("device", |this| this.env.intern(this.lua, this.object.device().clone()));
    })?;
    api.pure("image", |lua, env, (format, shape, options): (Value, Value, Value)| {
        let options = Options::new(&options, "cl.image", &["label"])?;
        let format = ImageFormat::parse(&arg::<String>(&format, "cl.image's format")?)?;
        with_label(lua, env, env.work().image(format, arg(&shape, "cl.image's shape")?)?, &options)
    })?;
    api.pure("sampler", |lua, env, options: Value| {
        let options = Options::new(&options, "cl.sampler", &["filter", "address", "normalized", "label"])?;
        let address = options.choice("address", &SamplerOptions::ADDRESSES)?.unwrap_or(1);
        let wraps = matches!(SamplerOptions::ADDRESSES[address], "repeat" | "mirror");
        let filter = options.choice("filter", &SamplerOptions::FILTERS)?.unwrap_or(0);
        let chosen = SamplerOptions { filter, address, normalized: options.get("normalized")?.unwrap_or(wraps) };
        let sampler = Sampler::new(chosen, env.scheduler().device()?)?;
        class::wrap_labelled(lua, Rc::new(sampler), options.get::<String>("label")?.map(Into::into))
    })
}
