//! A kernel with a range and arguments that suit it.

use std::rc::Rc;

use smallvec::SmallVec;

use super::{
    Argument, Mode, Range, Use,
    argument::{Bound, ValueBytes, bind},
    range::group_too_large,
};
use crate::{
    compute::{
        memory::Memory,
        program::{Kernel, ParameterKind},
        schedule::{Sent, Turn},
    },
    data::Shape,
    driver::{self, Grid},
    error::{Error, Result, code},
};

pub struct Launch<'a> {
    kernel: &'a Kernel,
    grid: Grid,
    is_empty: bool,
    arguments: SmallVec<[Bound; 8]>,
    values: ValueBytes,
    /// Whether the script will be given the event.
    is_watched: bool,
}

/// What a kernel's arguments refer to, and the driver does not hold for it.
#[derive(Default)]
struct Held {
    samplers: Vec<Rc<driver::Sampler>>,
    /// Until the launch is queued: making one sub-buffer can release the others of its buffer.
    sub_buffers: Vec<Rc<driver::SubBuffer>>,
}

impl<'a> Launch<'a> {
    /// Makes every check of a launch, and changes nothing.
    #[inline]
    pub fn new(kernel: &'a Kernel, range: &Range, args: &[impl Argument], is_watched: bool) -> Result<Self> {
        kernel.check_count(args.len())?;
        let (mut arguments, mut values) = (SmallVec::new(), ValueBytes::new());
        for (index, (parameter, arg)) in kernel.parameters().iter().zip(args).enumerate() {
            let bound = bind(kernel.device(), parameter.kind(), arg, &mut values);
            arguments.push(bound.map_err(|error| kernel.blame_argument(index, error))?);
        }
        check_local_memory(kernel, &arguments)?;
        let (grid, is_empty) = (range.grid(kernel)?, range.shape.count() == 0);
        Ok(Self { kernel, grid, is_empty, arguments, values, is_watched })
    }

    #[inline]
    pub fn kernel(&self) -> &'a Kernel {
        self.kernel
    }

    /// Whether its range has no work-items.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.is_empty
    }

    /// Its buffers and images, each with the index of its argument.
    #[inline]
    pub(in crate::compute) fn memories(&self) -> impl Iterator<Item = (usize, Use<'_>)> {
        self.arguments.iter().enumerate().filter_map(|(index, argument)| match argument {
            Bound::Memory { memory, writes } => Some((index, (&**memory, Mode::writing_if(*writes)))),
            _ => None,
        })
    }

    /// Its range and its plain arguments, each by its name and as text.
    pub(in crate::compute) fn values(&self) -> Vec<(String, String)> {
        let sides = |sides: [usize; 3]| sides.map(|side| side.to_string())[..self.grid.rank].join(" × ");
        let grid = [("range", Some(self.grid.global)), ("group", self.grid.group), ("offset", self.grid.offset)];
        let mut values: Vec<_> =
            grid.into_iter().filter_map(|(name, it)| Some((format!("({name})"), sides(it?)))).collect();
        for (parameter, argument) in self.kernel.parameters().iter().zip(&self.arguments) {
            let value = match (argument, parameter.kind()) {
                (&Bound::Value(start, end), ParameterKind::Value(ty)) => ty.spell(&self.values[start..end]),
                (Bound::Local(bytes), _) => format!("{bytes} bytes of local memory"),
                (Bound::Null, _) => "null".into(),
                _ => continue,
            };
            values.push((parameter.name().into(), value));
        }
        values
    }

    /// Passes a copy in place of the buffer at `index`.
    pub(in crate::compute) fn substitute(&mut self, index: usize, copy: Memory, writes: bool) {
        self.arguments[index] = Bound::Memory { memory: Rc::new(copy), writes };
        self.is_watched = true;
    }

    #[inline]
    pub(super) fn send(&self, turn: &Turn<'_>) -> Result<Sent> {
        let mut held = Held::default();
        let event = self.kernel.with_driver_kernel(|raw| {
            for (index, argument) in self.arguments.iter().enumerate() {
                let set = self.set_argument(raw, index, argument, &mut held);
                set.map_err(|error| self.kernel.blame_argument(index, error))?;
            }
            let wants_event = self.is_watched || turn.needs_event();
            turn.queue().launch(raw, &self.grid, turn.waits(), wants_event).map_err(|error| self.explain_refusal(error))
        })?;
        Ok(Sent::new(event).launching(held.samplers, self.kernel.may_print()))
    }

    #[inline]
    fn set_argument(&self, raw: &mut driver::Kernel, index: usize, argument: &Bound, held: &mut Held) -> Result<()> {
        match argument {
            &Bound::Value(start, end) => raw.set_bytes(index, &self.values[start..end]).or_else(|refusal| {
                // rusticl leaves a struct's last padding out of its size.
                let mut shorter = (start + 1..end).rev().take_while(|&cut| self.values[cut] == 0);
                shorter.find_map(|cut| raw.set_bytes(index, &self.values[start..cut]).ok()).ok_or(refusal)
            }),
            Bound::Memory { memory, .. } => {
                let storage = memory.allocation().storage();
                match memory.bytes() {
                    bytes if bytes == storage.bytes() => raw.set_mem(index, Some(storage.mem())),
                    0 => raw.set_mem(index, None),
                    _ if memory.offset() == 0 && memory.device().quirks().fragile_sub_buffers => {
                        raw.set_mem(index, Some(storage.mem()))
                    }
                    bytes => raw.set_mem(
                        index,
                        Some(&held.sub_buffers.push_mut(storage.sub_buffer(memory.offset(), bytes)?).mem),
                    ),
                }
            }
            Bound::Sampler(sampler) => raw.set_sampler(index, held.samplers.push_mut(sampler.raw().clone())),
            Bound::Null => raw.set_mem(index, None),
            Bound::Local(bytes) => raw.set_local(index, *bytes),
        }
    }

    #[cold]
    fn explain_refusal(&self, error: Error) -> Error {
        let most = self.kernel.largest_group();
        let group = self.grid.group.and_then(|group| Shape::new(&group[..self.grid.rank]).ok());
        let error = match group.filter(|group| group.count() > most) {
            // Only the driver knows whether a large group's registers fit.
            Some(group) => group_too_large(group, most).with_cause(error),
            None => error,
        };
        error.within(format_args!("kernel '{}'", self.kernel.name()))
    }
}

/// PoCL aborts the process when there is too much.
#[inline]
fn check_local_memory(kernel: &Kernel, arguments: &[Bound]) -> Result<()> {
    let bytes = |argument: &Bound| if let Bound::Local(bytes) = argument { *bytes } else { 0 };
    let passed = arguments.iter().map(bytes).fold(0, usize::saturating_add);
    let (own, most) = (kernel.limits().local_memory, kernel.device().info().local_memory);
    let needed = passed.saturating_add(own);
    if needed <= most {
        return Ok(());
    }
    let message = format!("kernel '{}' needs {needed} bytes of local memory; the device has {most}", kernel.name());
    Err(Error::coded(code::OUT_OF_RESOURCES, message)
        .with_note(format!("{passed} are in its arguments, and {own} in its own variables"))
        .with_note("use smaller local arrays, or global memory"))
}
