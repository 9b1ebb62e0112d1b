//! `cl.null` and `cl.local_array`.

use mlua::Value;

use super::Api;
use crate::lua::{
    binding::{Object, This, wrap},
    capture::Digester,
    runtime::convert::arg,
};

/// A kernel argument that has no memory behind it.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Token {
    Null,
    Local(usize),
}

impl Object for Token {
    const NOUN: &str = "a kernel argument";

    fn same(&self, other: &Self) -> bool {
        self == other
    }

    fn text(&self, _: Option<&str>) -> String {
        match self {
            Self::Null => "cl.null".into(),
            Self::Local(count) => format!("cl.local_array({count})"),
        }
    }

    fn fingerprint(this: This<'_, Self>, digester: &mut Digester) -> mlua::Result<()> {
        digester.put_text(this.value)
    }
}

pub(super) fn install(api: &Api<'_>) -> mlua::Result<()> {
    api.register::<Token>()?;
    api.cl.set("null", wrap(api.lua, Token::Null)?)?;
    api.pure("local_array", |lua, _, count: Value| wrap(lua, Token::Local(arg(&count, "cl.local_array's count")?)))
}
