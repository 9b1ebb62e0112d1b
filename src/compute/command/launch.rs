//! Checking arguments against a kernel's signature, and launching it.

use std::rc::Rc;

use smallvec::SmallVec;

use crate::compute::{
    Compute, Event, Kernel, Memory, Queue, Range, Sampler,
    event::What,
    gate::{Command, Use},
    kernel::{Kind, Parameter},
};
use crate::{
    data::{Shape, Source, Type, encode},
    driver::{self, DeviceKind, Grid},
    error::{Error, Result, code, sized},
};

/// An argument that is not plain data.
pub enum Object {
    Memory(Rc<Memory>),
    Sampler(Rc<Sampler>),
    Null,
    /// Room for this many elements in local memory.
    Local(usize),
}

/// What a script can pass to a kernel.
pub trait Argument: Source {
    fn object(&self) -> Result<Option<Object>>;
}

/// An argument that has passed its checks.
pub(in crate::compute) enum Bound {
    /// A range of the launch's value bytes.
    Value(usize, usize),
    Memory {
        memory: Rc<Memory>,
        writes: bool,
    },
    Sampler(Rc<Sampler>),
    Null,
    Local(usize),
}

const EVENT_EVERY: usize = 32;

type Bytes = SmallVec<[u8; 128]>;

impl Compute {
    /// Unless `is_watched`, the script will not be given the event.
    pub fn launch(&self, kernel: &Kernel, range: &Range, args: &[impl Argument], is_watched: bool) -> Result<Event> {
        kernel.check_count(args.len())?;
        let (mut bound, mut values) = (SmallVec::<[Bound; 8]>::new(), Bytes::new());
        for (index, (parameter, arg)) in kernel.parameters.iter().zip(args).enumerate() {
            bound.push(bind(kernel, parameter, arg, &mut values).map_err(|error| blame(kernel, index, error))?);
        }
        check_local_memory(kernel, &bound)?;
        let (grid, queue) = (range.grid(kernel)?, self.queue_for(&kernel.device)?);
        if range.shape.count() == 0 {
            return self.mark(&queue, What::Plain("empty launch"), &[]);
        }
        if self.settings.check
            || bound.iter().any(|arg| matches!(arg, Bound::Memory { memory, .. } if !memory.is_aligned(&kernel.device)))
        {
            return self.launch_on_copies(&queue, kernel, &grid, &mut bound, &values);
        }
        self.launch_bound(&queue, kernel, &grid, (&bound, &values), is_watched)
    }

    #[inline]
    pub(in crate::compute) fn launch_bound(
        &self,
        queue: &Queue,
        kernel: &Kernel,
        grid: &Grid,
        (bound, values): (&[Bound], &[u8]),
        is_watched: bool,
    ) -> Result<Event> {
        let (mut uses, mut bytes) = (SmallVec::<[Use<'_>; 8]>::new(), 0);
        for arg in bound {
            if let Bound::Memory { memory, writes } = arg {
                uses.push((&memory.root, *writes));
                bytes += memory.bytes();
            }
        }
        let command = Command::new(queue, What::Kernel(kernel.name.clone()), &uses).moving(bytes);
        let mut held = Vec::new();
        let event = self.submit(command, |call| {
            if self.settings.journal {
                self.announce(kernel);
            }
            let mut raw = kernel.raw.borrow_mut();

            for (index, arg) in bound.iter().enumerate() {
                set(&mut raw, index, arg, values, &mut held).map_err(|error| blame(kernel, index, error))?;
            }
            // On a GPU an event is a quarter of a launch's cost. Every so often one is had anyway, to pace the script by.
            let can_do_without = kernel.device.info.kind == DeviceKind::Gpu && !queue.profile && call.waits.is_empty();
            let wants_event =
                is_watched || !can_do_without || queue.in_flight.borrow().len().is_multiple_of(EVENT_EVERY);
            queue.raw.launch(&raw, grid, call.waits, wants_event).map_err(|error| explain_refusal(kernel, grid, error))
        })?;
        if self.settings.journal {
            self.launched(kernel, &event);
        }
        if !held.is_empty() {
            event.extra(|extra| extra.samplers = held);
        }
        if kernel.may_print {
            self.printing.replace(Some(event.clone()));
        }
        if kernel.device.info.quirks.kernels_hold_arguments {
            kernel.forget_arguments()?;
        }
        Ok(event)
    }
}

#[inline]
fn bind(kernel: &Kernel, parameter: &Parameter, arg: &impl Argument, values: &mut Bytes) -> Result<Bound> {
    if let Kind::Value(ty) = &parameter.kind {
        let start = values.len();
        values.resize(start + ty.size(), 0);
        encode(ty, arg, &mut values[start..]).map_err(|error| error.with_code(code::INVALID_ARG_VALUE))?;
        return Ok(Bound::Value(start, values.len()));
    }
    let device = &kernel.device;
    let mismatch = |code: i32, wanted: &str| Error::coded(code, format!("expected {wanted}, got {}", arg.describe()));
    let bound_memory = |memory: Rc<Memory>, writes: bool| {
        device.check_same(&memory.root.device(), &format_args!("the {memory}"))?;
        if writes && memory.read_only {
            memory
                .check_writable()
                .map_err(|error| error.with_note("or declare the parameter const, if it is only read"))?;
        }
        Ok(Bound::Memory { memory, writes })
    };
    match (&parameter.kind, arg.object()?) {
        (Kind::Pointer { pointee, writes, constant }, Some(Object::Memory(memory))) if memory.format.is_none() => {
            if let Some(pointee) = pointee.as_ref().filter(|pointee| !memory.ty.fits_pointer_to(pointee)) {
                return Err(wrong_elements(&memory, pointee));
            }
            if *constant && memory.bytes() > device.info.max_constant {
                let (size, most) = (sized(memory.bytes()), sized(device.info.max_constant));
                return Err(Error::coded(
                    code::OUT_OF_RESOURCES,
                    format!("{size} is over the {most} of constant memory"),
                )
                .with_note("declare it global const instead"));
            }
            bound_memory(memory, *writes)
        }
        (Kind::Pointer { .. }, Some(Object::Null)) => Ok(Bound::Null),
        (Kind::Pointer { pointee, .. }, object) => {
            let wanted = pointee.as_ref().map_or("a buffer".into(), |ty| format!("a buffer of {ty}"));
            let error = mismatch(code::INVALID_MEM_OBJECT, &wanted);
            Err(match (object, arg.peek()) {
                (None, crate::data::Peek::Table(_)) => {
                    error.with_note("cl.upload(type, table) makes a buffer of a table")
                }
                _ => error,
            })
        }
        (Kind::Local { .. }, Some(Object::Local(0))) => {
            Err(Error::coded(code::INVALID_ARG_SIZE, "a local array cannot be empty"))
        }
        (Kind::Local { element }, Some(Object::Local(count))) => {
            Ok(Bound::Local(count.saturating_mul(element.as_ref().map_or(1, Type::size))))
        }
        (Kind::Local { .. }, _) => Err(mismatch(code::INVALID_ARG_VALUE, "cl.local_array(count)")),
        (Kind::Image { rank, writes }, Some(Object::Memory(memory)))
            if memory.format.is_some() && memory.shape.extents().len() == *rank =>
        {
            bound_memory(memory, *writes)
        }
        (Kind::Image { rank, .. }, _) => Err(mismatch(code::INVALID_MEM_OBJECT, &format!("a {rank}D image"))),
        (Kind::Sampler, Some(Object::Sampler(sampler))) => {
            device.check_same(&sampler.device, &"the sampler").map(|()| Bound::Sampler(sampler))
        }
        (Kind::Unusable(why), _) => Err(why.clone()),
        _ => Err(mismatch(code::INVALID_SAMPLER, "a sampler")),
    }
}

#[cold]
fn wrong_elements(memory: &Memory, pointee: &Type) -> Error {
    let mut error = Error::coded(code::INVALID_ARG_VALUE, format!("expected a buffer of {pointee}, got a {memory}"));
    if !pointee.fields().is_empty() && !memory.ty.fields().is_empty() {
        error =
            error.with_note(format!("the kernel has {pointee:#}")).with_note(format!("the buffer has {:#}", memory.ty));
    }
    error.with_note("buffer:as(type) passes the same bytes as another type")
}

#[cold]
pub(in crate::compute) fn blame(kernel: &Kernel, index: usize, error: Error) -> Error {
    let code = error.code().unwrap_or(code::INVALID_ARG_VALUE);
    let parameter = kernel.parameters[index].declaration();
    kernel.misuse(error.within(format_args!("kernel '{}', argument {} ({parameter})", kernel.name, index + 1)), code)
}

/// PoCL aborts the process when there is too much.
#[inline]
fn check_local_memory(kernel: &Kernel, bound: &[Bound]) -> Result<()> {
    let passed = bound
        .iter()
        .fold(0usize, |sum, arg| if let Bound::Local(bytes) = arg { sum.saturating_add(*bytes) } else { sum });
    let (own, most) = (kernel.limits.local_memory, kernel.device.info.local_memory);
    if passed.saturating_add(own) <= most {
        return Ok(());
    }
    let message = format!(
        "kernel '{}' needs {} bytes of local memory; the device has {most}",
        kernel.name,
        passed.saturating_add(own)
    );
    Err(Error::coded(code::OUT_OF_RESOURCES, message)
        .with_note(format!("{passed} are in its arguments, and {own} in its own variables"))
        .with_note("use smaller local arrays, or global memory"))
}

#[inline]
fn set(raw: &mut driver::Kernel, index: usize, arg: &Bound, values: &[u8], held: &mut Vec<Rc<Sampler>>) -> Result<()> {
    match arg {
        Bound::Value(start, end) => raw.set_bytes(index, &values[*start..*end]).or_else(|refusal| {
            // rusticl leaves a struct's last padding out of its size.
            let mut shorter = (*start + 1..*end).rev().take_while(|&cut| values[cut] == 0);
            shorter.find_map(|cut| raw.set_bytes(index, &values[*start..cut]).ok()).ok_or(refusal)
        }),
        Bound::Memory { memory, .. } => {
            let storage = memory.root.storage();
            match memory.bytes() {
                bytes if bytes == storage.recipe.bytes => raw.set_mem(index, Some(&storage.mem)),
                0 => raw.set_mem(index, None),
                _ if memory.offset == 0 && memory.root.device().info.quirks.fragile_sub_buffers => {
                    raw.set_mem(index, Some(&storage.mem))
                }
                bytes => raw.set_mem(index, Some(&storage.part(memory.offset, bytes)?.mem)),
            }
        }
        Bound::Sampler(sampler) => {
            held.push(sampler.clone());
            raw.set_sampler(index, &sampler.raw)
        }
        Bound::Null => raw.set_mem(index, None),
        Bound::Local(bytes) => raw.set_local(index, *bytes),
    }
}

#[cold]
fn explain_refusal(kernel: &Kernel, grid: &Grid, error: Error) -> Error {
    let group = grid.group.and_then(|group| Shape::new(&group[..grid.rank]).ok());
    let error = match group.filter(|group| group.count() > kernel.largest_group()) {
        // Only the driver knows whether a large group's registers fit.
        Some(group) => kernel.group_too_large(group, kernel.largest_group()).with_cause(error),
        None => error,
    };
    error.within(format_args!("kernel '{}'", kernel.name))
}
