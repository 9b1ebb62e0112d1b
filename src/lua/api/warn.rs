//! `cl.warn`.

use std::{cell::RefCell, collections::HashSet};

use mlua::Value;

use super::Api;
use crate::{error::Error, lua::runtime::convert::arg};

/// How many different warnings a run remembers. Any further ones are shown each time.
const MOST_REMEMBERED: usize = 10_000;

pub(super) fn install(api: &Api<'_>) -> mlua::Result<()> {
    let shown = RefCell::new(HashSet::new());
    api.pure("warn", move |_, env, message: Value| {
        let warning = Error::new(arg::<String>(&message, "cl.warn's message")?).at(env.call_stack());
        let (key, mut shown) = (format!("{warning:#}"), shown.borrow_mut());
        if !shown.contains(&key) {
            env.compute().reporter().warn(&warning);
            if shown.len() < MOST_REMEMBERED {
                shown.insert(key);
            }
        }
        Ok(())
    })
}
