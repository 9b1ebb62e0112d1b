//! Checking one argument against a kernel's parameter.

use std::rc::Rc;

use smallvec::SmallVec;

use crate::{
    compute::{
        device::Device,
        memory::{Memory, Sampler},
        program::ParameterKind,
    },
    data::{Peek, Source, Type, encode},
    error::{Error, Result, code, sized},
};

/// An argument that is not plain data.
pub enum ObjectArgument {
    Memory(Rc<Memory>),
    Sampler(Rc<Sampler>),
    Null,
    /// Room for this many elements in local memory.
    Local(usize),
}

/// What a script can pass to a kernel.
pub trait Argument: Source {
    fn object(&self) -> Result<Option<ObjectArgument>>;
}

/// The bytes of all of a launch's plain arguments.
pub(super) type ValueBytes = SmallVec<[u8; 128]>;

/// An argument that has passed its checks.
pub(super) enum Bound {
    /// Where it starts and ends in the launch's [`ValueBytes`].
    Value(usize, usize),
    Memory {
        memory: Rc<Memory>,
        writes: bool,
    },
    Sampler(Rc<Sampler>),
    Null,
    /// This many bytes of local memory.
    Local(usize),
}

#[inline]
pub(super) fn bind(
    device: &Device,
    kind: &ParameterKind,
    arg: &impl Argument,
    values: &mut ValueBytes,
) -> Result<Bound> {
    if let ParameterKind::Value(ty) = kind {
        let start = values.len();
        values.resize(start + ty.size(), 0);
        encode(ty, arg, &mut values[start..]).map_err(|error| error.with_code(code::INVALID_ARG_VALUE))?;
        return Ok(Bound::Value(start, values.len()));
    }
    let mismatch = |code: i32, wanted: &str| Error::coded(code, format!("expected {wanted}, got {}", arg.describe()));
    let bound_memory = |memory: Rc<Memory>, writes: bool| {
        device.check_same(memory.device(), &format_args!("the {memory}"))?;
        if writes {
            let way_out = "or declare the parameter const, if it is only read";
            memory.check_writable().map_err(|error| error.with_note(way_out))?;
        }
        Ok(Bound::Memory { memory, writes })
    };
    match (kind, arg.object()?) {
        (ParameterKind::Pointer { pointee, writes, constant }, Some(ObjectArgument::Memory(memory)))
            if memory.format().is_none() =>
        {
            if let Some(pointee) = pointee.as_ref().filter(|pointee| !memory.ty().fits_pointer_to(pointee)) {
                return Err(wrong_elements(&memory, pointee));
            }
            if *constant && memory.bytes() > device.info().max_constant {
                let (size, most) = (sized(memory.bytes()), sized(device.info().max_constant));
                let message = format!("{size} is over the {most} of constant memory");
                return Err(Error::coded(code::OUT_OF_RESOURCES, message).with_note("declare it global const instead"));
            }
            bound_memory(memory, *writes)
        }
        (ParameterKind::Pointer { .. }, Some(ObjectArgument::Null)) => Ok(Bound::Null),
        (ParameterKind::Pointer { pointee, .. }, object) => {
            let wanted = pointee.as_ref().map_or("a buffer".into(), |ty| format!("a buffer of {ty}"));
            let error = mismatch(code::INVALID_MEM_OBJECT, &wanted);
            Err(match (object, arg.peek()) {
                (None, Peek::Table(_)) => error.with_note("cl.upload(type, table) makes a buffer of a table"),
                _ => error,
            })
        }
        (ParameterKind::Local { .. }, Some(ObjectArgument::Local(0))) => {
            Err(Error::coded(code::INVALID_ARG_SIZE, "a local array cannot be empty"))
        }
        (ParameterKind::Local { element }, Some(ObjectArgument::Local(count))) => {
            Ok(Bound::Local(count.saturating_mul(element.as_ref().map_or(1, Type::size))))
        }
        (ParameterKind::Local { .. }, _) => Err(mismatch(code::INVALID_ARG_VALUE, "cl.local_array(count)")),
        (ParameterKind::Image { rank, writes }, Some(ObjectArgument::Memory(memory)))
            if memory.format().is_some() && memory.shape().extents().len() == *rank =>
        {
            bound_memory(memory, *writes)
        }
        (ParameterKind::Image { rank, .. }, _) => Err(mismatch(code::INVALID_MEM_OBJECT, &format!("a {rank}D image"))),
        (ParameterKind::Sampler, Some(ObjectArgument::Sampler(sampler))) => {
            device.check_same(sampler.device(), &"the sampler").map(|()| Bound::Sampler(sampler))
        }
        (ParameterKind::Unusable(why), _) => Err(why.clone()),
        _ => Err(mismatch(code::INVALID_SAMPLER, "a sampler")),
    }
}

#[cold]
fn wrong_elements(memory: &Memory, pointee: &Type) -> Error {
    let mut error = Error::coded(code::INVALID_ARG_VALUE, format!("expected a buffer of {pointee}, got a {memory}"));
    if !pointee.fields().is_empty() && !memory.ty().fields().is_empty() {
        error = error.with_note(format!("the kernel has {pointee:#}"));
        error = error.with_note(format!("the buffer has {:#}", memory.ty()));
    }
    error.with_note("buffer:as(type) passes the same bytes as another type")
}
