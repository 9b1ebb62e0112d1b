//! Kernels, with their signatures resolved to real types.

use std::{cell::RefCell, collections::BTreeMap, rc::Rc};

use serde::{Deserialize, Serialize};

use super::{Programs, build::Unit, layout::Resolved, source::DUMMY_PARAMETER};
use crate::{
    compute::{device::Device, report::Report},
    data::{Digest, Type, Value},
    driver::{self, ArgInfo, KernelLimits, Space},
    error::{Error, Location, Result, code},
};

/// A kernel as the driver lists it.
#[derive(Serialize, Deserialize)]
pub(super) struct Listed {
    pub symbol: String,
    args: Vec<ArgInfo>,
    limits: KernelLimits,
}

impl Listed {
    pub fn new(program: &driver::Program, device: &Device, symbol: String) -> Result<Self> {
        let kernel = program.kernel(&symbol)?;
        Ok(Self { symbol, args: kernel.args()?, limits: kernel.limits(device.id()) })
    }
}

pub struct Kernel {
    name: Rc<str>,
    parameters: Vec<Parameter>,
    device: Rc<Device>,
    program_key: Digest,
    number: u64,
    limits: KernelLimits,
    may_print: bool,
    lines: Rc<[Location]>,
    raw: RefCell<driver::Kernel>,
    symbol: String,
    program: Rc<driver::Program>,
}

pub struct Parameter {
    name: String,
    /// As a person would write it: `global const float *src`.
    declaration: String,
    kind: ParameterKind,
    info: ArgInfo,
}

pub enum ParameterKind {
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

/// A parameter's type as a driver names it, taken apart.
struct TypeName<'a> {
    /// The type itself, or the innermost one that it points to.
    base: &'a str,
    is_pointer: bool,
    /// For a pointer to arrays, such as `float (*m)[2][3]`: their lengths, outermost first.
    lengths: Vec<usize>,
}

impl<'a> TypeName<'a> {
    fn of(arg: &'a ArgInfo) -> Self {
        let name = arg.type_name.trim();
        let Some((element, lengths)) = name.split_once('[') else {
            let base = source_name(name.strip_suffix('*').unwrap_or(name).trim_end());
            return Self { base, is_pointer: name.ends_with('*'), lengths: Vec::new() };
        };
        // Here drivers give the compiler's own spelling, with its qualifiers: `const __global float[2][3]*`.
        let mut base = element.trim_end_matches([' ', '(', '*', ')']);
        while let Some((word, rest)) = base.split_once(' ')
            && (word.starts_with("__") || word == "const" || word == "volatile")
        {
            base = rest;
        }
        let lengths = lengths.split(['[', ']']).filter_map(|length| length.parse().ok()).collect();
        Self { base: source_name(base), is_pointer: true, lengths }
    }

    /// What it points to, given the type of its base.
    fn pointee(&self, base: Type) -> Type {
        self.lengths.iter().rev().fold(base, |element, &length| Type::array(element, length))
    }
}

fn known_type(name: &str) -> Option<Resolved> {
    let opaque = matches!(name, "void" | "sampler_t" | "image2d_t" | "image3d_t");
    Type::builtin(&name.replace("unsigned ", "u"))
        .map(Resolved::Data)
        .or_else(|| opaque.then(|| Resolved::Opaque(name.into())))
}

impl Parameter {
    fn new(arg: &ArgInfo, resolved: Result<Resolved>) -> Self {
        let name = TypeName::of(arg);
        let (base, starred) = (name.base, name.is_pointer);
        let pointer = |pointee| match arg.space {
            Space::Local => ParameterKind::Local { element: pointee },
            space => ParameterKind::Pointer { pointee, writes: !arg.read_only, constant: space == Space::Constant },
        };
        let kind = match resolved {
            Ok(Resolved::Data(ty)) if starred => pointer(Some(name.pointee(ty))),
            _ if starred => pointer(None),
            Ok(Resolved::Data(ty)) => ParameterKind::Value(ty),
            Ok(Resolved::Pointer(pointee)) => pointer(pointee),
            // Drivers know images and samplers by their spelling, and PoCL crashes on any other.
            Ok(Resolved::Opaque(name)) if name != base && name != "void" => ParameterKind::Unusable(Error::new(
                format!("drivers cannot take a typedef of {name}; declare it as {name}"),
            )),
            Ok(Resolved::Opaque(name)) => match name.as_str() {
                "sampler_t" => ParameterKind::Sampler,
                "image2d_t" => ParameterKind::Image { rank: 2, writes: !arg.read_only },
                "image3d_t" => ParameterKind::Image { rank: 3, writes: !arg.read_only },
                _ => ParameterKind::Unusable(Error::new(format!("clhost has nothing to pass for a {base}"))),
            },
            Err(error) => ParameterKind::Unusable(error),
        };
        let spelling = match (&kind, arg.space) {
            (ParameterKind::Image { writes, .. }, _) => {
                format!("{} {base}", if *writes { "write_only" } else { "read_only" })
            }
            _ if !starred => base.into(),
            (_, Space::Local) => format!("local {base} *"),
            (_, Space::Constant) => format!("constant {base} *"),
            _ => format!("global {}{base} *", if arg.read_only { "const " } else { "" }),
        };
        let own_name = source_name(&arg.name);
        let declaration = match spelling.strip_suffix('*') {
            None => format!("{spelling} {own_name}"),
            Some(_) if name.lengths.is_empty() => format!("{spelling}{own_name}"),
            Some(element) => {
                name.lengths.iter().fold(format!("{element}(*{own_name})"), |text, n| format!("{text}[{n}]"))
            }
        };
        Self { name: own_name.into(), declaration, kind, info: arg.clone() }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    #[inline]
    pub fn kind(&self) -> &ParameterKind {
        &self.kind
    }

    pub fn takes_value(&self) -> bool {
        matches!(self.kind, ParameterKind::Value(_))
    }
}

impl Kernel {
    #[inline]
    pub fn name(&self) -> &Rc<str> {
        &self.name
    }

    #[inline]
    pub fn parameters(&self) -> &[Parameter] {
        &self.parameters
    }

    #[inline]
    pub fn device(&self) -> &Rc<Device> {
        &self.device
    }

    /// The [key](super::Program::key) of its program.
    pub fn program_key(&self) -> &Digest {
        &self.program_key
    }

    /// Tells a host's kernels apart.
    pub fn number(&self) -> u64 {
        self.number
    }

    #[inline]
    pub fn limits(&self) -> &KernelLimits {
        &self.limits
    }

    /// Whether its program calls `printf`.
    #[inline]
    pub fn may_print(&self) -> bool {
        self.may_print
    }

    /// The user's line for each of its program's. They are kept only for `--check=deep`.
    pub fn lines(&self) -> Rc<[Location]> {
        self.lines.clone()
    }

    /// `blur(global const float *src, int radius)`
    pub fn signature(&self) -> String {
        let parameters: Vec<_> = self.parameters.iter().map(|parameter| parameter.declaration.as_str()).collect();
        format!("{}({})", self.name, parameters.join(", "))
    }

    /// An error about how this kernel was called.
    pub fn misuse(&self, error: Error, code: i32) -> Error {
        error.with_code(code).with_note(format!("kernel void {}", self.signature()))
    }

    /// An error about the argument at `index`.
    #[cold]
    pub fn blame_argument(&self, index: usize, error: Error) -> Error {
        let (code, parameter) = (error.code().unwrap_or(code::INVALID_ARG_VALUE), &self.parameters[index].declaration);
        self.misuse(error.within(format_args!("kernel '{}', argument {} ({parameter})", self.name, index + 1)), code)
    }

    /// Raises unless there is one argument for each parameter.
    #[inline]
    pub fn check_count(&self, given: usize) -> Result<()> {
        if given == self.parameters.len() {
            return Ok(());
        }
        let wanted = crate::error::counted(self.parameters.len(), "argument");
        let missing = self.parameters.get(given).map(|first| format!(": '{}' is missing", first.declaration));
        let message = format!("kernel '{}' takes {wanted} after its range, not {given}", self.name);
        Err(self.misuse(Error::new(message + &missing.unwrap_or_default()), code::INVALID_KERNEL_ARGS))
    }

    /// Gives `launch` the driver's kernel, to set its arguments and queue it.
    #[inline]
    pub(in crate::compute) fn with_driver_kernel<T>(&self, launch: impl FnOnce(&mut driver::Kernel) -> T) -> T {
        let result = launch(&mut self.raw.borrow_mut());
        if self.device.quirks().kernels_hold_arguments {
            // The launch is queued either way. If this fails, its buffers are only freed later.
            let _ = self.forget_arguments();
        }
        result
    }

    /// Lets go of the last launch's arguments, on drivers where a kernel holds them.
    fn forget_arguments(&self) -> Result<()> {
        // An image cannot be set to null; but a new kernel for every launch is slow, and leaks.
        if self.parameters.iter().any(|parameter| matches!(parameter.kind, ParameterKind::Image { .. })) {
            self.raw.replace(self.program.kernel(&self.symbol)?);
        }
        let mut pointers = self
            .parameters
            .iter()
            .enumerate()
            .filter(|(_, parameter)| matches!(parameter.kind, ParameterKind::Pointer { .. }));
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
    pub fn largest_group(&self) -> usize {
        self.limits.max_group.max(1)
    }
}

impl Programs {
    pub(super) fn bind_kernels(
        &self,
        unit: &Unit,
        raw: &Rc<driver::Program>,
        listed: &[Listed],
    ) -> Result<Vec<Rc<Kernel>>> {
        let mut names: Vec<&str> =
            listed.iter().flat_map(|kernel| &kernel.args).map(|arg| TypeName::of(arg).base).collect();
        names.retain(|name| known_type(name).is_none());
        names.sort_unstable();
        names.dedup();
        let resolved: BTreeMap<_, _> = names.iter().copied().zip(self.resolve(unit, &names)).collect();
        for error in resolved.values().filter_map(|result| result.as_ref().err()) {
            self.reporter
                .tell(Report::Warning(format!("warning: {error:#}\npointers to it will take any buffer, unchecked")));
        }
        let parameter = |arg: &ArgInfo| {
            let name = TypeName::of(arg).base;
            Parameter::new(arg, known_type(name).map_or_else(|| resolved[name].clone(), Ok))
        };
        let may_print = unit.text.contains("printf");
        if may_print {
            self.reporter.tell(Report::MayPrint);
        }
        let kernel = |listed: &Listed| {
            let (mut driver_kernel, mut args) = (raw.kernel(&listed.symbol)?, &listed.args[..]);
            if matches!(args, [only] if only.name == DUMMY_PARAMETER) {
                driver_kernel.set_bytes(0, &[0])?;
                args = &[];
            }
            Ok(Rc::new(Kernel {
                name: source_name(&listed.symbol).into(),
                parameters: args.iter().map(parameter).collect(),
                device: unit.device.clone(),
                program_key: unit.key,
                number: self.kernels_made.replace(self.kernels_made.get() + 1),
                limits: listed.limits,
                may_print,
                lines: unit.lines.clone(),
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
