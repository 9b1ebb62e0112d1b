//! Calling a kernel.

use std::rc::Rc;

use mlua::{Value, Variadic};
use smallvec::SmallVec;

use super::{Api, token::Token};
use crate::{
    compute::{Argument, Event, Kernel, Launch, Memory, ObjectArgument, Program, Range, Sampler},
    data::{self, Number, Peek, Shape, Source},
    error::{Error, Result, code},
    lua::{
        binding::{Class, Env, Held, Object, This, unwrap, wrap},
        capture::Digester,
        raw::{Known, Slot},
        runtime::{
            convert::{Options, Strict, expected},
            elements,
        },
    },
};

impl Object for Rc<Kernel> {
    const NOUN: &str = "a kernel";

    fn same(&self, other: &Self) -> bool {
        Self::ptr_eq(self, other)
    }

    fn text(&self, _: Option<&str>) -> String {
        format!("kernel {}", self.signature())
    }

    fn members(class: &mut Class<'_, Self>) {
        class.field("name", |this| Ok(this.object.name().to_string()));
        let quick = Rc::new(QuickLaunch { env: class.env().clone(), kernels: Known::new() });
        let learner = quick.clone();
        class.quick_call(
            move |slots, is_watched| quick.attempt(slots, is_watched),
            move |this, args: Variadic<Value>| {
                let is_by_name = |arg: &Value| arg.as_table().is_some_and(|table| table.raw_len() == 0);
                if let Some(kernel) = this.value.as_userdata().filter(|_| !args.iter().any(is_by_name)) {
                    learner.kernels.learn(this.lua, kernel)?;
                }
                wrap(this.lua, launch(this.env, &this.object, &args)?)
            },
        );
    }

    fn fingerprint(this: This<'_, Self>, digester: &mut Digester) -> mlua::Result<()> {
        digester.put(b'k', &[this.object.program_key(), this.object.name().as_bytes()].concat());
        Ok(())
    }

    fn info(this: This<'_, Self>) -> mlua::Result<Option<Value>> {
        elements::plain(this.lua, &data::Value::Map(this.object.report())).map(Some)
    }
}

impl Argument for Value {
    #[inline]
    fn object(&self) -> Result<Option<ObjectArgument>> {
        let token = |token| match token {
            Token::Null => ObjectArgument::Null,
            Token::Local(count) => ObjectArgument::Local(count),
        };
        (unwrap::<Rc<Memory>>(self).map(|memory| memory.map(ObjectArgument::Memory)))
            .or_else(|| unwrap::<Token>(self).map(|found| found.map(token)))
            .or_else(|| unwrap::<Rc<Sampler>>(self).map(|sampler| sampler.map(ObjectArgument::Sampler)))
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
                let memory =
                    unwrap::<Rc<Memory>>(&value.item(0)?).filter(|_| value.item(1).is_ok_and(|next| next.is_nil()));
                let shape = memory.map_or_else(|| Shape::take(value), |memory| Ok(memory?.shape()))?;
                Ok(Self {
                    shape,
                    group: options.get("group")?,
                    offset: options.get("offset")?,
                    round_up: options.flag("round_up")?,
                })
            }
            _ => {
                match unwrap::<Rc<Memory>>(value) {
                    Some(memory) => Ok(memory?.shape().into()),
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
    let is_lone_value = matches!(kernel.parameters(), [only] if only.takes_value() && !table.contains_key(only.name()).unwrap_or(false));
    table.raw_len() == 0 && !is_lone_value
}

fn by_name(kernel: &Kernel, table: &Value) -> Result<Arguments> {
    let (parameters, owner) = (kernel.parameters(), format_args!("kernel '{}'", kernel.name()));
    let mut args = Arguments::from_elem(Value::Nil, parameters.len());
    table.each_named(&mut |name, value| match parameters.iter().position(|parameter| parameter.name() == name) {
        Some(index) => {
            args[index] = value;
            Ok(())
        }
        None => {
            let error = Error::unknown(
                &owner.to_string(),
                "parameter",
                name,
                parameters.iter().map(|parameter| parameter.name()),
            );
            Err(kernel.misuse(error, code::INVALID_ARG_INDEX))
        }
    })?;
    let missing: Vec<_> =
        parameters.iter().zip(&args).filter(|(_, arg)| arg.is_nil()).map(|(p, _)| format!("'{}'", p.name())).collect();
    if missing.is_empty() {
        return Ok(args);
    }
    Err(kernel
        .misuse(Error::new(format!("{owner} is given nothing for {}", missing.join(", "))), code::INVALID_KERNEL_ARGS))
}

/// A launch with a count, a shape or a buffer for its range, and numbers, vectors and buffers by position: nearly every
/// one in a hot loop.
struct QuickLaunch {
    env: Rc<Env>,
    kernels: Known<Held<Rc<Kernel>>>,
}

enum Quick<'a> {
    Number(Number),
    Memory(Rc<Memory>),
    List(Slot<'a>, usize),
}

impl Quick<'_> {
    #[inline]
    fn range(&self) -> Option<Range> {
        let extent = |number| if let Number::Int(extent) = number { usize::try_from(extent).ok() } else { None };
        match *self {
            Self::Number(count) => Some(Shape::from(extent(count)?).into()),
            Self::Memory(ref memory) => Some(memory.shape().into()),
            Self::List(list, rank) => {
                let mut extents = [0; 3];
                for (axis, side) in extents.get_mut(..rank)?.iter_mut().enumerate() {
                    *side = extent(list.number_in_list(axis)?)?;
                }
                Some(Range { round_up: list.only_flag(c"round_up")?, ..Shape::new(&extents[..rank]).ok()?.into() })
            }
        }
    }
}

impl QuickLaunch {
    #[inline]
    fn read<'a>(&self, slot: Slot<'a>) -> Option<Quick<'a>> {
        (slot.number().map(Quick::Number))
            .or_else(|| self.env.memory_in(slot).map(Quick::Memory))
            .or_else(|| slot.list_length().map(|length| Quick::List(slot, length)))
    }

    /// Declines whatever is unusual or fails its checks, and leaves it to `launch` to do or to explain.
    #[inline]
    fn attempt(&self, slots: &mut dyn Iterator<Item = Slot<'_>>, is_watched: bool) -> Option<Result<Event>> {
        let kernel = slots.next()?.object(&self.kernels)?.get().ok()?;
        let range = self.read(slots.next()?)?.range()?;
        let mut args = SmallVec::<[Quick<'_>; 12]>::new();
        for slot in slots {
            args.push(self.read(slot)?);
        }
        let mut launch = Launch::new(&kernel, &range, &args, is_watched).ok()?;
        if is_watched {
            self.env.expect_event();
        }
        Some(self.env.work().launch(&mut launch))
    }
}

/// Its errors are never shown, so it has nothing to describe.
impl Source for Quick<'_> {
    #[inline]
    fn peek(&self) -> Peek {
        match *self {
            Self::Number(number) => Peek::Number(number),
            Self::List(_, length) => Peek::Table(length),
            Self::Memory(_) => Peek::Other,
        }
    }

    #[inline]
    fn item(&self, index: usize) -> Result<Self> {
        let number = if let Self::List(list, _) = self { list.number_in_list(index) } else { None };
        number.map(Self::Number).ok_or_else(Error::default)
    }

    fn each_named(&self, _: &mut dyn FnMut(&str, Self) -> Result<()>) -> Result<()> {
        Ok(())
    }

    fn describe(&self) -> String {
        String::new()
    }
}

impl Argument for Quick<'_> {
    #[inline]
    fn object(&self) -> Result<Option<ObjectArgument>> {
        Ok(if let Self::Memory(memory) = self { Some(ObjectArgument::Memory(memory.clone())) } else { None })
    }
}

fn launch(env: &Env, kernel: &Kernel, args: &[Value]) -> Result<Event> {
    let (range, mut args) = args.split_first().unwrap_or((&Value::Nil, &[]));
    let range = Range::take(range).map_err(|error| {
        let error = error.within(format_args!("kernel '{}', its range", kernel.name()));
        match unwrap::<Rc<Program>>(range) {
            Some(_) => {
                error.with_note(format!("kernels take a dot, not a colon: program.{}(range, ...)", kernel.name()))
            }
            None => error,
        }
    })?;
    while let [given @ .., Value::Nil] = args {
        args = given;
    }
    match args {
        [value @ Value::Table(table)] if is_by_name(kernel, table) => {
            env.work().launch(&mut Launch::new(kernel, &range, &by_name(kernel, value)?, true)?)
        }
        _ => env.work().launch(&mut Launch::new(kernel, &range, args, true)?),
    }
}

pub(super) fn install(api: &Api<'_>) -> mlua::Result<()> {
    api.register::<Rc<Kernel>>()
}
