//! Kernels, with their signatures resolved to real types.

use std::{cell::RefCell, collections::BTreeMap, rc::Rc};

use serde::{Deserialize, Serialize};

use crate::compute::{Compute, Device, Report, build::Unit, layout::Resolved, source::FILLER};
use crate::{
    data::{Digest, Type, Value},
    driver::{self, ArgInfo, KernelLimits, Space},
    error::{Error, Result, code},
};

/// A kernel as the driver lists it.
#[derive(Serialize, Deserialize)]
pub struct Listed {
    pub symbol: String,
    args: Vec<ArgInfo>,
    limits: KernelLimits,
}

impl Listed {
    pub fn new(program: &driver::Program, device: &Device, symbol: String) -> Result<Self> {
        let kernel = program.kernel(&symbol)?;
        Ok(Self { symbol, args: kernel.args()?, limits: kernel.limits(device.id) })
    }
}

pub struct Kernel {
    pub name: Rc<str>,
    pub parameters: Vec<Parameter>,
    pub device: Rc<Device>,
    /// The key of its program.
    pub program_key: Digest,
    pub(in crate::compute) id: u64,
    pub(in crate::compute) limits: KernelLimits,
    pub(in crate::compute) may_print: bool,
    pub(in crate::compute) raw: RefCell<driver::Kernel>,
    symbol: String,
    program: Rc<driver::Program>,
}

pub struct Parameter {
    pub name: String,
    /// As a person would declare it, without the name: `global const float *`.
    pub(in crate::compute) spelling: String,
    pub(in crate::compute) kind: Kind,
    info: ArgInfo,
}

pub enum Kind {
    Value(Type),
    /// `pointee` is `None` for `void`, and for a type with no layout.
    Pointer {
        pointee: Option<Type>,
        writes: bool,
        constant: bool,
    },
    Local {
        element: Option<Type>,
    },
    Image {
        rank: usize,
        writes: bool,
    },
    Sampler,
    /// Nothing can be passed for it, and why.
    Unusable(Error),
}

/// PoCL renames whatever shares a built-in's name: `step` becomes `_cl_step`.
fn source_name(symbol: &str) -> &str {
    symbol.strip_prefix("_cl_").unwrap_or(symbol)
}

/// The name of a parameter's type or of what it points to, and whether a `*` came off.
fn base_type(arg: &ArgInfo) -> (&str, bool) {
    let name = source_name(arg.type_name.trim());
    name.strip_suffix('*').map_or((name, false), |name| (name.trim_end(), true))
}

fn known_type(name: &str) -> Option<Resolved> {
    let opaque = matches!(name, "void" | "sampler_t" | "image2d_t" | "image3d_t");
    Type::builtin(name).map(Resolved::Data).or_else(|| opaque.then(|| Resolved::Opaque(name.into())))
}

impl Parameter {
    fn new(arg: &ArgInfo, resolved: Result<Resolved>) -> Self {
        let (base, starred) = base_type(arg);
        let pointer = |pointee| match arg.space {
            Space::Local => Kind::Local { element: pointee },
            space => Kind::Pointer { pointee, writes: !arg.read_only, constant: space == Space::Constant },
        };
        let kind = match resolved {
            Ok(Resolved::Data(ty)) if starred => pointer(Some(ty)),
            _ if starred => pointer(None),
            Ok(Resolved::Data(ty)) => Kind::Value(ty),
            Ok(Resolved::Pointer(pointee)) => pointer(pointee),
            // Drivers know images and samplers by their spelling, and PoCL crashes on any other.
            Ok(Resolved::Opaque(name)) if name != base && name != "void" => {
                Kind::Unusable(Error::new(format!("drivers cannot take a typedef of {name}; declare it as {name}")))
            }
            Ok(Resolved::Opaque(name)) => match name.as_str() {
                "sampler_t" => Kind::Sampler,
                "image2d_t" => Kind::Image { rank: 2, writes: !arg.read_only },
                "image3d_t" => Kind::Image { rank: 3, writes: !arg.read_only },
                _ => Kind::Unusable(Error::new(format!("clhost has nothing to pass for a {base}"))),
            },
            Err(error) => Kind::Unusable(error),
        };
        let spelling = match (&kind, arg.space) {
            (Kind::Image { writes, .. }, _) => format!("{} {base}", if *writes { "write_only" } else { "read_only" }),
            _ if !starred => base.into(),
            (_, Space::Local) => format!("local {base} *"),
            (_, Space::Constant) => format!("constant {base} *"),
            _ => format!("global {}{base} *", if arg.read_only { "const " } else { "" }),
        };
        Self { name: source_name(&arg.name).into(), spelling, kind, info: arg.clone() }
    }

    pub fn takes_value(&self) -> bool {
        matches!(self.kind, Kind::Value(_))
    }

    /// As a person would declare it.
    pub(in crate::compute) fn declaration(&self) -> String {
        format!("{}{}{}", self.spelling, if self.spelling.ends_with('*') { "" } else { " " }, self.name)
    }
}

impl Kernel {
    /// `blur(global const float *src, int radius)`
    pub fn signature(&self) -> String {
        let parameters: Vec<_> = self.parameters.iter().map(Parameter::declaration).collect();
        format!("{}({})", self.name, parameters.join(", "))
    }

    /// An error about how this kernel was called.
    pub fn misuse(&self, error: Error, code: i32) -> Error {
        error.with_code(code).with_note(format!("kernel void {}", self.signature()))
    }

    /// Raises unless there is one argument for each parameter.
    #[inline]
    pub(in crate::compute) fn check_count(&self, given: usize) -> Result<()> {
        if given == self.parameters.len() {
            return Ok(());
        }
        let wanted = crate::error::counted(self.parameters.len(), "argument");
        let missing = self.parameters.get(given).map(|first| format!(": '{}' is missing", first.declaration()));
        let message = format!("kernel '{}' takes {wanted} after its range, not {given}", self.name);
        Err(self.misuse(Error::new(message + &missing.unwrap_or_default()), code::INVALID_KERNEL_ARGS))
    }

    /// Lets go of the last launch's arguments, on drivers where a kernel holds them.
    pub(in crate::compute) fn forget_arguments(&self) -> Result<()> {
        // An image cannot be set to null; but a new kernel for every launch is slow, and leaks.
        if self.parameters.iter().any(|parameter| matches!(parameter.kind, Kind::Image { .. })) {
            self.raw.replace(self.program.kernel(&self.symbol)?);
        }
        let mut pointers =
            self.parameters.iter().enumerate().filter(|(_, parameter)| matches!(parameter.kind, Kind::Pointer { .. }));
        pointers.try_for_each(|(index, _)| self.raw.borrow_mut().set_mem(index, None))
    }

    pub fn report(&self) -> BTreeMap<String, Value> {
        let map = |entries: Vec<(&str, Value)>| entries.into_iter().map(|(key, value)| (key.into(), value)).collect();
        let int = |value: usize| Value::Int(value as i64);
        let arg = |parameter: &Parameter| {
            Value::Map(map(vec![
                ("name", parameter.name.as_str().into()),
                ("type", parameter.info.type_name.as_str().into()),
                ("space", format!("{:?}", parameter.info.space).to_lowercase().into()),
                ("const", parameter.info.read_only.into()),
            ]))
        };
        map(vec![
            ("name", (*self.name).into()),
            ("signature", self.signature().into()),
            ("args", Value::List(self.parameters.iter().map(arg).collect())),
            ("max_group", int(self.largest_group())),
            ("group_multiple", int(self.limits.group_multiple)),
            ("required_group", self.limits.required_group.map_or(Value::Nil, |group| group.map(int).into())),
            ("local_memory", int(self.limits.local_memory)),
            ("private_memory", int(self.limits.private_memory)),
        ])
    }

    /// The most work-items in a group that are sure to run.
    pub(in crate::compute) fn largest_group(&self) -> usize {
        self.limits.max_group.max(1)
    }
}

impl Compute {
    pub(in crate::compute) fn bind_kernels(
        &self,
        unit: &Unit,
        raw: &Rc<driver::Program>,
        listed: &[Listed],
    ) -> Result<Vec<Rc<Kernel>>> {
        let mut names: Vec<&str> = listed.iter().flat_map(|kernel| &kernel.args).map(|arg| base_type(arg).0).collect();
        names.retain(|name| known_type(name).is_none());
        names.sort_unstable();
        names.dedup();
        let resolved: BTreeMap<_, _> = names.iter().copied().zip(self.resolve(unit, &names)).collect();
        for error in resolved.values().filter_map(|result| result.as_ref().err()) {
            (self.report)(Report::Warning(format!(
                "warning: {error:#}\npointers to it will take any buffer, unchecked"
            )));
        }
        let parameter = |arg: &ArgInfo| {
            let name = base_type(arg).0;
            Parameter::new(arg, known_type(name).map_or_else(|| resolved[name].clone(), Ok))
        };
        let kernel = |listed: &Listed| {
            let (mut driver_kernel, mut args) = (raw.kernel(&listed.symbol)?, &listed.args[..]);
            if matches!(args, [only] if only.name == FILLER) {
                driver_kernel.set_bytes(0, &[0])?;
                args = &[];
            }
            Ok(Rc::new(Kernel {
                name: source_name(&listed.symbol).into(),
                parameters: args.iter().map(parameter).collect(),
                device: unit.device.clone(),
                program_key: unit.key,
                id: self.tick(),
                limits: listed.limits,
                may_print: unit.text.contains("printf"),
                raw: driver_kernel.into(),
                symbol: listed.symbol.clone(),
                program: raw.clone(),
            }))
        };
        let mut kernels: Vec<_> = listed.iter().map(kernel).collect::<Result<_>>()?;
        kernels.sort_by(|a: &Rc<Kernel>, b| a.name.cmp(&b.name));
        Ok(kernels)
    }
}
