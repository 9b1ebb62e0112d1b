//! The tool's functions, native kernels, destructors, assets and listener for sequences, called from the worker.
//! A buffer is copied to the tool, and back if it has been written.

use std::{
    io,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
};

use serde::{Deserialize, Serialize};

use super::{
    messages::Setup,
    wire::{Attachments, Blob, garbled},
};
use crate::{
    data::{Array, Shape, Type, Value},
    driver::{Arg, MemDestructor, NativeKernel, View},
    error::{Error, Result},
    host::HostBuilder,
    pipeline::Output,
};

#[derive(Serialize, Deserialize)]
pub enum Call {
    /// A function of a module, or with none a native kernel.
    Kernel {
        module: Option<String>,
        name: String,
        args: Vec<Argument>,
    },
    Destructor {
        name: String,
        mem: usize,
        user_data: usize,
    },
    Asset(String),
    /// A frame of a sequence, with its arrays taken out.
    Frame(Box<Output>, Vec<(Option<String>, Type, Shape, Blob)>),
    /// Text that has to be out before the script goes on, because its other output shares the stream.
    Print(String),
}

#[derive(Serialize, Deserialize)]
pub enum Argument {
    Value(Value),
    View { ty: Type, shape: Shape, writable: bool, bytes: Blob },
}

#[derive(Serialize, Deserialize)]
pub struct Answer {
    result: Result<Value>,
    /// An asset's contents; or for each argument of a kernel, its bytes if they have been written.
    blobs: Vec<Option<Blob>>,
}

impl From<Result<Value>> for Answer {
    fn from(result: Result<Value>) -> Self {
        Self { result, blobs: Vec::new() }
    }
}

/// Makes a call, and waits for its answer.
pub type Caller = Arc<dyn Fn(Call, Attachments) -> (Answer, Attachments) + Send + Sync>;

/// In the worker: gives the settings a stand-in for each piece of the tool's code.
pub fn add_stand_ins(config: &mut HostBuilder, setup: &Setup, caller: &Caller) {
    let kernel = |module: Option<&String>, name: &String| {
        let (caller, module, called) = (caller.clone(), module.cloned(), name.clone());
        (name.clone(), NativeKernel::new(move |args| Ok(call_kernel(&caller, module.clone(), called.clone(), args)?)))
    };
    config.natives = setup.natives.iter().map(|name| kernel(None, name)).collect();
    for (module, names) in &setup.functions {
        config.functions.insert(module.clone(), names.iter().map(|name| kernel(Some(module), name)).collect());
    }
    for name in &setup.destructors {
        let (caller, called) = (caller.clone(), name.clone());
        let destructor = MemDestructor::new(move |mem, user_data| {
            let call = Call::Destructor { name: called.clone(), mem: mem as usize, user_data: user_data as usize };
            caller(call, Attachments::default());
        });
        config.destructors.insert(name.clone(), destructor);
    }
    if setup.wants_sequences {
        let caller = caller.clone();
        config.on_sequence = Some(Arc::new(move |frame| {
            let (mut frame, mut attachments) = (Arc::unwrap_or_clone(frame), Attachments::default());
            let pack = |(member, array): (_, Array)| {
                (member, array.ty().clone(), array.shape(), attachments.pack(array.bytes()))
            };
            let arrays = frame.take_arrays().into_iter().map(pack).collect();
            caller(Call::Frame(frame.into(), arrays), attachments).0.result.map(drop)
        }));
    }
    if setup.has_assets {
        let caller = caller.clone();
        config.store.assets = Some(Box::new(move |name| {
            let (Answer { result, mut blobs }, attachments) = caller(Call::Asset(name.into()), Attachments::default());
            result.map_err(io::Error::other)?;
            blobs.pop().flatten().map(|blob| Ok(attachments.unpack(blob)?.into_vec())).transpose()
        }));
    }
}

fn call_kernel(caller: &Caller, module: Option<String>, name: String, args: &mut [Arg<'_>]) -> Result<Value> {
    let mut attachments = Attachments::default();
    let pack = |arg: &Arg<'_>| match arg {
        Arg::Value(value) => Argument::Value(value.clone()),
        Arg::View(view) => {
            let (ty, shape, writable) = (view.ty().clone(), view.shape(), view.is_writable());
            Argument::View { ty, shape, writable, bytes: attachments.pack(view.bytes()) }
        }
    };
    let call = Call::Kernel { module, name, args: args.iter().map(pack).collect() };
    let (Answer { result, blobs }, attachments) = caller(call, attachments);
    for (arg, blob) in args.iter_mut().zip(blobs) {
        if let (Arg::View(view), Some(blob)) = (arg, blob) {
            view.bytes_mut()?.copy_from_slice(&attachments.unpack(blob).map_err(Error::from_cause)?);
        }
    }
    result
}

/// In the client: carries a call out.
pub fn answer(config: &HostBuilder, call: Call, given: &Attachments) -> (Answer, Attachments) {
    let mut attachments = Attachments::default();
    let unknown = || Error::from_cause(garbled());
    let answer = match call {
        Call::Kernel { module, name, args } => {
            let kernels = module.map_or(Some(&config.natives), |module| config.functions.get(&module));
            let kernel = kernels.and_then(|kernels| kernels.get(&name)).ok_or_else(unknown);
            kernel.and_then(|kernel| run_kernel(kernel, args, given, &mut attachments))
        }
        Call::Destructor { name, mem, user_data } => (config.destructors.get(&name).ok_or_else(unknown))
            .and_then(|destructor| destructor.invoke(mem as *mut _, user_data as *mut _))
            .map(|()| Ok(Value::Nil).into()),
        Call::Asset(name) => (config.store.assets.as_ref().ok_or_else(unknown))
            .and_then(|read| catch_unwind(AssertUnwindSafe(|| read(&name))).map_err(|panic| Error::from_panic(&*panic)))
            .and_then(|read| read.map_err(|error| Error::copy_of(&error)))
            .map(|bytes| Answer { result: Ok(Value::Nil), blobs: vec![bytes.map(|bytes| attachments.pack(&bytes))] }),
        Call::Frame(mut frame, arrays) => (arrays.into_iter())
            .try_for_each(|(member, ty, shape, blob)| {
                let array = Array::over(ty, shape, given.unpack(blob).map_err(Error::from_cause)?);
                array.map(|array| frame.put_array(member, array))
            })
            .and_then(|()| config.on_sequence.as_ref().ok_or_else(unknown)?(frame.into()))
            .map(|()| Ok(Value::Nil).into()),
        Call::Print(_) => Ok(Ok(Value::Nil).into()),
    };
    (answer.unwrap_or_else(|error| Err(error).into()), attachments)
}

/// Room for a buffer, which can be aligned as the widest OpenCL type is.
struct Room {
    bytes: Vec<u8>,
    length: usize,
}

impl Room {
    const ALIGNMENT: usize = 128;

    fn with_copy_of(contents: &[u8]) -> Result<Self> {
        let mut room = Self { bytes: crate::data::zeroed(contents.len() + Self::ALIGNMENT)?, length: contents.len() };
        room.aligned().copy_from_slice(contents);
        Ok(room)
    }

    fn aligned(&mut self) -> &mut [u8] {
        let start = self.bytes.as_ptr().align_offset(Self::ALIGNMENT);
        &mut self.bytes[start..][..self.length]
    }
}

fn run_kernel(
    kernel: &NativeKernel,
    args: Vec<Argument>,
    given: &Attachments,
    back: &mut Attachments,
) -> Result<Answer> {
    let mut rooms: Vec<Option<Room>> = args.iter().map(|_| None).collect();
    let mut unpacked = Vec::new();
    for (arg, room) in args.into_iter().zip(&mut rooms) {
        unpacked.push(match arg {
            Argument::Value(value) => Arg::Value(value),
            Argument::View { ty, shape, writable, bytes } => {
                let room = room.insert(Room::with_copy_of(&given.unpack(bytes).map_err(Error::from_cause)?)?);
                Arg::View(View::over(room.aligned(), ty, shape, writable)?)
            }
        });
    }
    let result = kernel.invoke(&mut unpacked);
    let written = |arg: &Arg<'_>| match arg {
        Arg::View(view) if view.was_written() => Some(back.pack(view.bytes())),
        _ => None,
    };
    Ok(Answer { result, blobs: unpacked.iter().map(written).collect() })
}
