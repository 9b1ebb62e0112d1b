//! Building and launching the kernels of `kernels.cl`.

use std::rc::Rc;

use crate::{
    compute::{
        command::{Argument, Command, Launch, ObjectArgument, Range},
        memory::Memory,
        program::{BuildRequest, Origin, Program, Programs},
        schedule::{Event, Queue},
        work::Work,
    },
    data::{Lattice, Number, Peek, Source, Statistics},
    error::{Error, Result},
    watch::{Files, Sources},
};

/// How many workers' results one work-item merges.
pub const MERGED: usize = 128;

pub fn build(programs: &Programs, queue: &Queue) -> Result<Rc<Program>> {
    let defines =
        [("MOST_PLACES", Statistics::MOST_PLACES), ("MERGED", MERGED), ("SHARE_WORDS", super::summaries::SHARE_WORDS)];
    let request = BuildRequest {
        origin: Origin::Generated("(readback)"),
        text: include_str!("kernels.cl").into(),
        defines: defines.map(|(name, value)| (name.into(), format!("{value}UL"))).into(),
        include: Vec::new(),
        options: String::new(),
    };
    programs.build(queue.device().clone(), &request, &Files::new("".into(), 0, Sources::new(), None))
}

#[derive(Clone)]
pub enum Operand {
    Buffer(Rc<Memory>),
    Number(usize),
}

impl From<&Memory> for Operand {
    fn from(buffer: &Memory) -> Self {
        Self::Buffer(Rc::new(buffer.clone()))
    }
}

impl Source for Operand {
    fn peek(&self) -> Peek {
        if let Self::Number(number) = self { Peek::Number(Number::Int(*number as i64)) } else { Peek::Other }
    }

    fn item(&self, _: usize) -> Result<Self> {
        Err(Error::invalid(format!("{} has no items", self.describe())))
    }

    fn each_named(&self, _: &mut dyn FnMut(&str, Self) -> Result<()>) -> Result<()> {
        Ok(())
    }

    fn describe(&self) -> String {
        match self {
            Self::Buffer(buffer) => buffer.to_string(),
            Self::Number(number) => number.to_string(),
        }
    }
}

impl Argument for Operand {
    fn object(&self) -> Result<Option<ObjectArgument>> {
        Ok(if let Self::Buffer(buffer) = self { Some(ObjectArgument::Memory(buffer.clone())) } else { None })
    }
}

/// The arguments with which a kernel begins: a buffer, a `LATTICE` in it, and the number of its elements.
pub fn lattice_operands(buffer: &Memory, lattice: &Lattice) -> Vec<Operand> {
    let (size, [(columns, across), (rows, down), (_, deep)]) = (buffer.ty().size(), lattice.loops());
    let first = buffer.offset() + lattice.start() * size;
    let numbers = [first, columns, rows, across * size, down * size, deep * size, lattice.count()];
    // The whole allocation, since a slice may lie at an offset that the driver cannot align.
    [(&buffer.whole()).into()].into_iter().chain(numbers.map(Operand::Number)).collect()
}

/// Launches past the inspector, which is for the script's kernels.
pub fn launch(
    (work, queue): (&Work, &Queue),
    (program, name): (&Program, &str),
    items: usize,
    operands: &[Operand],
) -> Result<Event> {
    let kernel = program.kernels().iter().find(|kernel| &**kernel.name() == name);
    let kernel = kernel.ok_or_else(|| Error::new(format!("the driver has lost the kernel '{name}'")))?;
    // One size of group for all launches, because PoCL compiles a kernel again for each.
    let range = Range { shape: items.into(), group: None, offset: None, round_up: true };
    work.gate.submit(queue, Command::Launch(&Launch::new(kernel, &range, operands, true)?))
}
