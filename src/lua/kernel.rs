//! Calling a kernel.

use std::rc::Rc;

use mlua::{MetaMethod, MultiValue, Value};
use smallvec::SmallVec;

use super::{
    class,
    convert::{Options, Strict, arg, expected},
    env::Api,
};
use crate::{
    compute::{Argument, Kernel, Memory, Object, Range, Sampler},
    data::{Shape, Source},
    error::{Error, Result, code},
};

impl class::Object for Rc<Kernel> {
    const NOUN: &str = "a kernel";

    fn same(&self, other: &Self) -> bool {
        Self::ptr_eq(self, other)
    }

    fn text(&self, _: Option<&str>) -> String {
        format!("kernel {}", self.signature())
    }
}

/// An argument that is only a word to the host.
#[derive(Clone, Copy, PartialEq)]
pub enum Token {
    Null,
    Local(usize),
}

impl class::Object for Token {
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
}

impl Argument for Value {
    #[inline]
    fn object(&self) -> Result<Option<Object>> {
        let token = |token| match token {
            Token::Null => Object::Null,
            Token::Local(count) => Object::Local(count),
        };
        (class::unwrap::<Rc<Memory>>(self).map(|memory| memory.map(Object::Memory)))
            .or_else(|| class::unwrap::<Token>(self).map(|found| found.map(token)))
            .or_else(|| class::unwrap::<Rc<Sampler>>(self).map(|sampler| sampler.map(Object::Sampler)))
            .transpose()
    }
}

impl Strict for Range {
    #[inline]
    fn take(value: &Value) -> Result<Self> {
        match value {
            Value::Integer(_) | Value::Number(_) => Shape::take(value).map(Self::from),
            Value::Table(_) => {
                let options = Options::beside_list(value, "a range", &["group", "offset", "round_up"])?;
                // `{buffer, group = ...}` is a buffer's shape with options.
                let memory = class::unwrap::<Rc<Memory>>(&value.item(0)?)
                    .filter(|_| value.item(1).is_ok_and(|next| next.is_nil()));
                let shape = memory.map_or_else(|| Shape::take(value), |memory| Ok(memory?.shape))?;
                Ok(Self {
                    shape,
                    group: options.get("group")?,
                    offset: options.get("offset")?,
                    round_up: options.flag("round_up")?,
                })
            }
            _ => {
                match class::unwrap::<Rc<Memory>>(value) {
                    Some(memory) => Ok(memory?.shape.into()),
                    None => Err(expected("a count, a shape, a buffer or an image", value)
                        .with_code(code::INVALID_GLOBAL_WORK_SIZE)),
                }
            }
        }
    }
}

type Arguments = SmallVec<[Value; 8]>;

/// Whether the one table given is the arguments by name, and not the value of a lone struct parameter.
fn is_by_name(kernel: &Kernel, table: &mlua::Table) -> bool {
    let is_lone_value = matches!(&kernel.parameters[..], [only] if only.takes_value() && !table.contains_key(&*only.name).unwrap_or(false));
    table.raw_len() == 0 && !is_lone_value
}

fn by_name(kernel: &Kernel, table: &Value) -> Result<Arguments> {
    let (parameters, owner) = (&kernel.parameters, format_args!("kernel '{}'", kernel.name));
    let mut args = Arguments::from_elem(Value::Nil, parameters.len());
    table.each_named(&mut |name, value| match parameters.iter().position(|parameter| parameter.name == name) {
        Some(index) => Ok(args[index] = value),
        None => {
            let error = Error::unknown(
                &owner.to_string(),
                "parameter",
                name,
                parameters.iter().map(|parameter| &parameter.name),
            );
            Err(kernel.misuse(error, code::INVALID_ARG_INDEX))
        }
    })?;
    let missing: Vec<_> =
        parameters.iter().zip(&args).filter(|(_, arg)| arg.is_nil()).map(|(p, _)| format!("'{}'", p.name)).collect();
    if missing.is_empty() {
        return Ok(args);
    }
    Err(kernel
        .misuse(Error::new(format!("{owner} is given nothing for {}", missing.join(", "))), code::INVALID_KERNEL_ARGS))
}

pub fn install(api: &Api<'_>) -> mlua::Result<()> {
    // A tuple is taken off the stack in under half the time of a `MultiValue`, so the usual few come that way.
    type Call = (Value, Value, Value, Value, Value, Value, Value, MultiValue);
    class::register::<Rc<Kernel>>(api.lua, api.env, |class| {
        class.field("name", |this| Ok(this.object.name.to_string()));
        class.meta(MetaMethod::Call, |this, (range, a, b, c, d, e, f, rest): Call| {
            let kernel = &*this.object;
            let range = Range::take(&range).map_err(|error| {
                let error = error.within(format_args!("kernel '{}', its range", kernel.name));
                match class::unwrap::<Rc<crate::compute::Program>>(&range) {
                    Some(_) => {
                        error.with_note(format!("kernels take a dot, not a colon: program.{}(range, ...)", kernel.name))
                    }
                    None => error,
                }
            })?;
            let (few, many, named): (_, Vec<Value>, _);
            let mut args: &[Value] = if rest.is_empty() {
                few = [a, b, c, d, e, f];
                &few
            } else {
                many = [a, b, c, d, e, f].into_iter().chain(rest).collect();
                &many
            };
            while let [given @ .., Value::Nil] = args {
                args = given;
            }
            if let [value @ Value::Table(table)] = args
                && is_by_name(kernel, table)
            {
                named = by_name(kernel, value)?;
                args = &named;
            }
            class::wrap(this.lua, this.env.compute().launch(kernel, &range, args)?)
        });
    })?;
    class::register::<Token>(api.lua, api.env, |_| {})?;
    api.cl.set("null", class::wrap(api.lua, Token::Null)?)?;
    api.pure("local_array", |lua, _, count: Value| {
        class::wrap(lua, Token::Local(arg(&count, "cl.local_array's count")?))
    })
}
