//! What a program's own types are, as the device has them.
//!
//! Drivers list a typedef, enum or struct by its bare name. So the source is read for the names of members,
//! and a probe kernel, appended to the same source, reports each one's size, offset and built-in type.

use std::{collections::BTreeMap, fmt::Write};

use serde::{Deserialize, Serialize};

use super::{
    Program, Programs,
    build::Unit,
    cache::cache_key,
    source::{Declarations, Declared, Facts, Preprocessor, Questions},
};
use crate::{
    compute::device::Device,
    data::{Digest, Field, Scalar, Type},
    driver::{self, DeviceInfo, Grid, HostMemory, Mem, Place},
    error::{Error, Result, code, sized},
};

const MOST_MEMBERS: usize = 10_000;
/// Our reading of a source has no scopes, so to it a struct can seem to contain itself.
const DEEPEST_MEMBER: usize = 64;
/// One element is handled whole on the host, and each of its scalars is listed.
const LARGEST_ELEMENT: usize = 64 << 20;

/// The declarations of a program, and the macros that a probe must not trip over.
pub(super) struct Outline {
    declarations: Declarations,
    macros: Vec<String>,
}

/// What a type name turned out to be.
#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Resolved {
    Data(Type),
    /// A typedef of a pointer, and what it points to unless that is `void` or incomplete.
    Pointer(Option<Type>),
    /// A type with no layout: `void`, an incomplete struct, or a typedef of an image or sampler, by its real name.
    Opaque(String),
}

impl Programs {
    /// A type by its name in a program.
    pub fn named_type(&self, program: &Program, name: &str) -> Result<Type> {
        let unit = &program.unit;
        if let Some(ty) = Type::builtin(name) {
            return Ok(ty);
        }
        let declarations = &self.outline(unit).declarations;
        let mut preprocessor = Preprocessor::new(&unit.options, &Facts::new());
        let spelling = if declarations.find(name).is_some() {
            name.to_owned()
        } else {
            preprocessor.run(&unit.text);
            preprocessor.expand_text(name)
        };
        if spelling == name && declarations.find(name).is_none() {
            return Err(Error::unknown("the program", "type", name, declarations.names()));
        }
        match self.interrupt.untimed(|| self.resolve(unit, &[&spelling])).remove(0)? {
            Resolved::Data(ty) if ty.size() > LARGEST_ELEMENT => {
                let (size, most) = (sized(ty.size()), sized(LARGEST_ELEMENT));
                Err(Error::invalid(format!("{name} takes {size}, and an element may take up to {most}")))
            }
            Resolved::Data(ty) => Ok(ty),
            _ => Err(Error::invalid(format!("{name} is a pointer or has no layout, so no buffer can hold it"))
                .with_note(format!(
                    "a struct has none if it holds a pointer, nests {DEEPEST_MEMBER} deep, or has over {} members",
                    MOST_MEMBERS / 3
                ))),
        }
    }

    /// Resolves type names, with one probe for all that are not in the cache.
    pub(super) fn resolve(&self, unit: &Unit, names: &[&str]) -> Vec<Result<Resolved>> {
        if names.is_empty() {
            return Vec::new();
        }
        let outline = self.outline(unit);
        let key = |name: &str| -> Digest {
            cache_key(
                unit.device.info(),
                &[b"type", unit.options.as_bytes(), &outline.declarations.digest, name.as_bytes()],
            )
        };
        let mut known: BTreeMap<&str, Result<Resolved>> = BTreeMap::new();
        known.extend(names.iter().filter_map(|&name| Some((name, Ok(self.recall(&key(name))?)))));
        let missing: Vec<&str> = names.iter().copied().filter(|name| !known.contains_key(name)).collect();
        // One type that cannot be probed must not take the others with it.
        let probed = match probe(unit, outline, &missing) {
            Ok(all) => all.into_iter().map(Ok).collect(),
            Err(error) if missing.len() == 1 => vec![Err(error)],
            Err(_) => missing.iter().map(|name| Ok(probe(unit, outline, &[name])?.remove(0))).collect::<Vec<_>>(),
        };
        for (name, result) in missing.into_iter().zip(probed) {
            if let Ok(resolved) = &result {
                self.remember(key(name), resolved);
            }
            known.insert(name, result);
        }
        names.iter().map(|name| known[name].clone()).collect()
    }

    fn outline<'a>(&self, unit: &'a Unit) -> &'a Outline {
        unit.outline.get_or_init(|| {
            let mut facts = Facts::new();
            loop {
                let mut preprocessor = Preprocessor::new(&unit.options, &facts);
                unit.guards.iter().for_each(|guard| preprocessor.claim(guard));
                let (tokens, pragmas) = preprocessor.run(&unit.text);
                if !self.learn(&unit.device, &unit.options, &preprocessor.questions, &mut facts) {
                    let declarations = Declarations::parse(&tokens, &pragmas);
                    return Outline { declarations, macros: preprocessor.macro_names() };
                }
            }
        })
    }

    /// Asks the driver which of `questions` it predefines. Says whether that added to `facts`.
    pub(super) fn learn(&self, device: &Device, options: &str, questions: &Questions, facts: &mut Facts) -> bool {
        if questions.keys().all(|name| facts.contains_key(name)) {
            return false;
        }
        let mut source = String::from("kernel void clhost_probe(global long *out) {\n");
        for (i, (name, needs_value)) in questions.iter().enumerate() {
            let value = if *needs_value { name.as_str() } else { "1" };
            let (flag, slot) = (2 * i, 2 * i + 1);
            let _ = writeln!(
                source,
                "#ifdef {name}\nout[{flag}] = 1; out[{slot}] = {value} + 0;\n#else\nout[{flag}] = 0;\n#endif"
            );
        }
        source.push('}');
        let key = cache_key(device.info(), &[b"facts", options.as_bytes(), source.as_bytes()]);
        let answers = self.recall(&key).or_else(|| {
            run_probe(device, &source, options, 2 * questions.len()).ok().inspect(|all| self.remember(key, all))
        });
        // If the options themselves are wrong, the real build says so.
        let answers: Vec<i64> = answers.unwrap_or_else(|| vec![0; 2 * questions.len()]);
        let answers = answers.as_chunks().0.iter().map(|&[defined, value]| (defined == 1).then_some(value));
        facts.extend(questions.keys().cloned().zip(answers));
        true
    }
}

/// The built-in types that a probe tells apart, by spelling.
fn candidates(info: &DeviceInfo) -> Vec<(String, Type)> {
    let exists = |ty: &Type| match ty.scalar() {
        Some(Scalar::Double) => info.has("cl_khr_fp64"),
        Some(Scalar::Half) => ty.lanes() == 1 || info.has("cl_khr_fp16"),
        _ => true,
    };
    let aliases = [("signed char".into(), Scalar::Char.into()), ("bool".into(), Scalar::UChar.into())];
    Type::builtins().filter(exists).map(|ty| (ty.to_string(), ty)).chain(aliases).collect()
}

/// The questions of one probe. Each step of a plan holds the index of its first answer.
struct Probe<'a> {
    declarations: &'a Declarations,
    asked: Vec<String>,
}

enum Plan {
    /// Size, then which built-in.
    Leaf(usize),
    /// Size.
    Array(usize, Box<Plan>),
    /// Size; and for each member, its offset.
    Record(usize, String, Vec<(String, usize, Plan)>),
}

impl Probe<'_> {
    fn ask(&mut self, expression: String) -> usize {
        self.asked.push(expression);
        self.asked.len() - 1
    }

    /// Plans for the type of `value`, a C expression. `None` if it has no layout.
    fn plan(&mut self, value: &str, declared: &Declared, depth: usize) -> Option<Plan> {
        let is_modest = self.asked.len() < MOST_MEMBERS && depth < DEEPEST_MEMBER;
        let declared = self.declarations.complete(declared).filter(|_| is_modest)?;
        if matches!(&declared, Declared::Leaf(name) if is_opaque(name)) {
            return None;
        }
        let size = self.ask(format!("sizeof({value})"));
        Some(match declared {
            Declared::Array(element) => {
                Plan::Array(size, Box::new(self.plan(&format!("{value}[0]"), &element, depth + 1)?))
            }
            Declared::Record { name, members } => {
                let member = |(name, declared): &(String, Declared)| {
                    let offset = self.ask(format!("__builtin_offsetof(__typeof__({value}), {name})"));
                    Some((name.clone(), offset, self.plan(&format!("{value}.{name}"), declared, depth + 1)?))
                };
                Plan::Record(size, name, members.iter().map(member).collect::<Option<_>>()?)
            }
            _ => {
                self.ask(format!("CLHOST_KIND(__typeof__({value}))"));
                Plan::Leaf(size)
            }
        })
    }
}

#[cfg(fuzzing)]
impl super::BuildRequest {
    /// Plans a probe of every type in the source, and gives the number of its questions.
    pub fn plan_every_type(&self) -> usize {
        let (tokens, pragmas) = Preprocessor::new(&self.options, &Facts::new()).run(&self.text);
        let declarations = &Declarations::parse(&tokens, &pragmas);
        let mut probe = Probe { declarations, asked: Vec::new() };
        for (spelling, declared) in declarations.names().into_iter().filter_map(|name| declarations.find(name)) {
            probe.plan(&spelling, &declared, 0);
        }
        probe.asked.len()
    }
}

fn is_opaque(name: &str) -> bool {
    name == "void" || name == "sampler_t" || name == "queue_t" || (name.starts_with("image") && name.ends_with("_t"))
}

impl Plan {
    fn read(&self, answers: &[i64], candidates: &[(String, Type)]) -> Type {
        let at = |index: &usize| answers[*index] as usize;
        match self {
            Self::Leaf(size) => match at(&(size + 1)).checked_sub(1).and_then(|kind| candidates.get(kind)) {
                Some((_, ty)) if ty.size() == at(size) => ty.clone(),
                // A pointer, or a vector of a width that OpenCL has no name for.
                _ if at(size) == 8 => Scalar::ULong.into(),
                _ => Type::array(Scalar::UChar.into(), at(size)),
            },
            Self::Array(size, element) => {
                let element = element.read(answers, candidates);
                let count = at(size).checked_div(element.size()).unwrap_or(0);
                Type::array(element, count)
            }
            Self::Record(size, name, members) => {
                let field = |(name, offset, plan): &(String, usize, Self)| Field {
                    name: name.clone(),
                    ty: plan.read(answers, candidates),
                    offset: at(offset),
                };
                Type::record(name.clone(), at(size), members.iter().map(field).collect())
            }
        }
    }
}

fn probe(unit: &Unit, outline: &Outline, names: &[&str]) -> Result<Vec<Resolved>> {
    let declarations = &outline.declarations;
    let mut probe = Probe { declarations, asked: Vec::new() };
    let mut plans = Vec::new();
    for &name in names {
        let (spelling, declared) = declarations.find(name).unwrap_or_else(|| match name.split_once(' ') {
            Some(("struct" | "union", tag)) => (name.into(), Declared::Tag { tag: name.into(), name: tag.into() }),
            _ => (name.into(), Declared::Leaf(name.into())),
        });
        let asked_before = probe.asked.len();
        let plan = match &declared {
            Declared::Pointer(pointee) => probe.plan(&format!("(*({spelling})0)"), pointee, 0),
            _ => probe.plan(&format!("(*({spelling} *)0)"), &declared, 0),
        };
        // A type that has been given up on can leave thousands of questions, which take rusticl minutes to compile.
        if plan.is_none() {
            probe.asked.truncate(asked_before);
        }
        plans.push((declared, plan));
    }

    let candidates = candidates(unit.device.info());
    let mut source = unit.text.clone();
    for name in &outline.macros {
        let _ = writeln!(source, "#undef {name}");
    }
    for extension in ["cl_khr_fp64", "cl_khr_fp16"].into_iter().filter(|name| unit.device.info().has(name)) {
        let _ = writeln!(source, "#pragma OPENCL EXTENSION {extension} : enable");
    }
    source += "#define CLHOST_KIND(T) (";
    for (index, (name, _)) in candidates.iter().enumerate() {
        let _ = write!(source, "__builtin_types_compatible_p(T, {name}) ? {} : ", index + 1);
    }
    source += "0)\nkernel void clhost_probe(global long *clhost_out) {\n";
    for (index, expression) in probe.asked.iter().enumerate() {
        let _ = writeln!(source, "clhost_out[{index}] = {expression};");
    }
    source.push('}');

    // The program's warnings have been shown, and must not fail a probe under `-Werror`.
    let options = format!("{} -w", unit.options);
    let answers = run_probe(&unit.device, &source, &options, probe.asked.len()).map_err(|cause| {
        let message = format!("the device would not say how {} is laid out", names.join(" or "));
        Error::coded(code::KERNEL_ARG_INFO_NOT_AVAILABLE, message).with_cause(cause)
    })?;
    let resolve =
        |(declared, plan): (Declared, Option<Plan>)| match (declared, plan.map(|p| p.read(&answers, &candidates))) {
            (Declared::Pointer(_), pointee) => Resolved::Pointer(pointee),
            (_, Some(ty)) => Resolved::Data(ty),
            (Declared::Leaf(name), None) => Resolved::Opaque(name),
            (_, None) => Resolved::Opaque("void".into()),
        };
    Ok(plans.into_iter().map(resolve).collect())
}

/// Builds a source with a kernel `clhost_probe(global long *)`, and gives the numbers that it writes.
fn run_probe(device: &Device, source: &str, options: &str, count: usize) -> Result<Vec<i64>> {
    if count == 0 {
        return Ok(Vec::new());
    }
    let (context, queue, bytes) = (device.context()?, device.host_queue()?, count * size_of::<i64>());
    let program = driver::Program::from_source(context, source)?;
    program.build(device.id(), options).map_err(|error| {
        let log = program.log(device.id());
        log.lines().filter(|line| line.contains("error:")).take(2).fold(error, Error::with_note)
    })?;
    let (mut kernel, out) = (program.kernel("clhost_probe")?, Mem::buffer(context, bytes)?);
    kernel.set_mem(0, Some(&out))?;
    let _launch = queue.launch(&kernel, &Grid { rank: 1, global: [1; 3], group: None, offset: None }, &[], true)?;
    let (_, read) = queue.read(&[Place::span(&out, 0, bytes)], HostMemory::Heap(vec![0; bytes]), &[])?;
    queue.finish()?;
    let answers =
        read.finish(true).pop().ok_or_else(|| Error::coded(code::INVALID_EVENT, "the driver did not finish a read"))?;
    Ok(bytemuck::pod_collect_to_vec(&answers))
}
