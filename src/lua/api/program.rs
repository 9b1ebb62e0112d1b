//! Programs: `cl.program` and `cl.source`.

use std::{path::PathBuf, rc::Rc};

use mlua::{Lua, MetaMethod, Value};

use super::Api;
use crate::{
    compute::{BuildRequest, Origin, Program},
    data::{Source, Type},
    error::{Error, Result, code},
    lua::{
        binding::{Class, Env, Object, This, unwrap},
        capture::Digester,
        runtime::{
            convert::{Options, Strict, arg, expected},
            errors, modules,
        },
    },
    pipeline::Portable,
};

impl Object for Rc<Program> {
    const NOUN: &str = "a program";

    fn same(&self, other: &Self) -> bool {
        Self::ptr_eq(self, other)
    }

    fn text(&self, _: Option<&str>) -> String {
        format!("program ({})", self.kernels().iter().map(|kernel| &**kernel.name()).collect::<Vec<_>>().join(", "))
    }

    fn members(class: &mut Class<'_, Self>) {
        class.meta(MetaMethod::Index, |this, name: Value| {
            let (name, kernels) = (name.to_string()?, this.object.kernels());
            match kernels.iter().find(|kernel| **kernel.name() == name) {
                Some(kernel) => this.env.intern(this.lua, kernel.clone()),
                None => {
                    let error =
                        Error::unknown("the program", "kernel", &name, kernels.iter().map(|kernel| kernel.name()));
                    Err(error.with_code(code::INVALID_KERNEL_NAME).into())
                }
            }
        });
        class.meta(MetaMethod::Pairs, |this, ()| {
            let mut kernels = Vec::new();
            for kernel in this.object.kernels().iter().rev() {
                kernels.push((kernel.name().to_string(), this.env.intern(this.lua, kernel.clone())?));
            }
            this.lua.create_function_mut(move |_, ()| Ok(kernels.pop().unzip()))
        });
    }

    fn into_userdata(self, lua: &Lua, env: &Env) -> mlua::Result<mlua::AnyUserData> {
        env.intern(lua, self)
    }

    fn fingerprint(this: This<'_, Self>, digester: &mut Digester) -> mlua::Result<()> {
        digester.put(b'p', this.object.key());
        Ok(())
    }

    fn info(this: This<'_, Self>) -> mlua::Result<Option<Value>> {
        let program = &this.object;
        let texts = [("log", program.log()), ("source", program.source()), ("options", program.options())];
        let table = this.lua.create_table_from(texts)?;
        table.set("kernels", program.kernels().iter().map(|kernel| &**kernel.name()).collect::<Vec<_>>())?;
        table.set("device", this.env.intern(this.lua, program.device().clone())?)?;
        Ok(Some(Value::Table(table)))
    }

    fn to_portable(&self) -> Option<Portable> {
        Some(Portable::Program(self.clone()))
    }

    fn from_portable(portable: &Portable) -> Option<Self> {
        if let Portable::Program(object) = portable { Some(object.clone()) } else { None }
    }
}

pub(super) fn install(api: &Api<'_>) -> mlua::Result<()> {
    api.register::<Rc<Program>>()?;
    api.lookup("program", |lua, env, (path, options): (Value, Value)| {
        let (name, files) = (arg::<PathBuf>(&path, "cl.program's path")?, env.files());
        if name.to_string_lossy().contains(['\n', '{']) {
            return Err(Error::invalid("cl.program takes a file's path")
                .with_note("cl.source builds from text")
                .into());
        }
        let tried = modules::code_paths(lua, files, &name);
        let (path, text) =
            files.find_source(&tried)?.ok_or_else(|| modules::not_found(files, &format!("{name:?}"), &tried))?;
        build(lua, env, Origin::File(path), String::from_utf8_lossy(&text).into_owned(), (&options, "cl.program"))
    })?;
    api.lookup("source", |lua, env, (text, options): (Value, Value)| {
        let (text, files) = (arg::<String>(&text, "cl.source's text")?, env.files());
        let caller = modules::caller(lua, files);
        let call = errors::call_stack(lua, files).next().filter(|call| call.path == caller);
        let origin = Origin::Inline(call.or_else(|| Some(files.locate(&caller?, 1))));
        build(lua, env, origin, text.trim_start_matches('\u{feff}').into(), (&options, "cl.source"))
    })
}

fn build(
    lua: &Lua,
    env: &Env,
    origin: Origin,
    text: String,
    (options, owner): (&Value, &str),
) -> mlua::Result<mlua::AnyUserData> {
    let options = Options::new(options, owner, &["defines", "include", "options"])?;
    let mut folders: Vec<PathBuf> = match options.get::<Value>("include")? {
        Some(one @ Value::String(_)) => vec![PathBuf::take(&one)?],
        _ => options.get("include")?.unwrap_or_default(),
    };
    // The host does the including, so it has to know the folders in `-I` flags.
    let flags = take_include_flags(&options.get::<String>("options")?.unwrap_or_default(), &mut folders);
    let include = folders.iter().flat_map(|folder| modules::code_paths(lua, env.files(), folder)).collect();
    let defines = options.get::<Defines>("defines")?.map(|defines| defines.0).unwrap_or_default();
    let request = BuildRequest { origin, text, defines, include, options: flags };
    env.intern(lua, env.compute().programs().build(env.scheduler().device()?, &request, env.files())?)
}

/// Moves the folders of `-I` flags to `folders`, and gives the other flags.
/// A folder may be in quotes. A backslash escapes nothing, since Windows has them in its paths.
fn take_include_flags(mut rest: &str, folders: &mut Vec<PathBuf>) -> String {
    fn first_word(text: &str) -> (&str, &str) {
        let text = text.trim_start();
        let quoted = ['"', '\''].into_iter().find_map(|quote| text.strip_prefix(quote)?.split_once(quote));
        quoted.or_else(|| text.split_once(char::is_whitespace)).unwrap_or((text, ""))
    }
    let mut others = Vec::new();
    while let Some(flag) = rest.split_whitespace().next() {
        rest = rest.trim_start();
        if let Some(after_flag) = rest.strip_prefix("-I") {
            let folder;
            (folder, rest) = first_word(after_flag);
            folders.push(folder.into());
        } else if flag.starts_with("\"-I") {
            let quoted;
            (quoted, rest) = first_word(rest);
            folders.push(quoted.trim_start_matches('"').trim_start_matches("-I").trim_start().into());
        } else {
            others.push(flag);
            rest = &rest[flag.len()..];
        }
    }
    others.join(" ")
}

/// Macros by name, sorted so that the same table is always the same source.
struct Defines(Vec<(String, String)>);

impl Strict for Defines {
    fn take(value: &Value) -> Result<Self> {
        value
            .as_table()
            .filter(|table| table.raw_len() == 0)
            .ok_or_else(|| expected("a table of NAME = value", value))?;
        let mut defines = Vec::new();
        value.each_named(&mut |name, value| {
            let stem = name.split('(').next().unwrap_or_default();
            if stem.is_empty()
                || stem.starts_with(|c: char| c.is_ascii_digit())
                || stem.contains(|c: char| !c.is_ascii_alphanumeric() && c != '_')
            {
                return Err(Error::invalid(format!("{name:?} cannot be the name of a macro")));
            }
            defines.push((name.to_owned(), literal(&value).map_err(|error| error.within(name))?));
            Ok(())
        })?;
        defines.sort();
        Ok(Self(defines))
    }
}

fn literal(value: &Value) -> Result<String> {
    let text = match value {
        Value::Boolean(value) => u8::from(*value).to_string(),
        Value::Integer(i64::MIN) => format!("-{}L - 1", i64::MAX),
        Value::Integer(value) => value.to_string(),
        Value::Number(value) if value.is_nan() => "NAN".into(),
        Value::Number(value) if (*value as f32).is_infinite() => {
            if *value < 0.0 { "-INFINITY" } else { "INFINITY" }.into()
        }
        Value::Number(value) => format!("{:?}f", *value as f32),
        Value::String(text) => return Ok(text.to_string_lossy()),
        other => match unwrap::<Type>(other) {
            Some(ty) => ty?.to_string(),
            None => return Err(expected("a number, boolean, string or type", other)),
        },
    };
    Ok(if text.starts_with('-') { format!("({text})") } else { text })
}
