//! The only user of `opencl3` and `cl3`: owned handles and thin calls.
//!
//! The contract with the layer above:
//! - Nothing here validates for the user's sake. It only keeps host memory safe, whatever it is asked.
//! - Every handle is owned, and releasing one never panics. That is why the free functions are used
//!   and not `opencl3`'s wrappers, whose `Drop` does.
//! - Host memory that a pending command uses is owned by a [`Transfer`], and leaks rather than dangles.
//! - Driver callbacks run on any thread, even inside the call that sets them, so they only signal.
//! - A user event is only ever completed: a negative status aborts or hangs PoCL.
#![allow(unsafe_code)]

mod advice;
mod callbacks;
mod device;
mod emulate;
mod event;
mod host_memory;
mod image_format;
mod memory;
mod program;
mod queue;
mod quirks;
mod shared;
mod step;
mod view;

pub use callbacks::{DestructorFn, MemDestructor, NativeFn, NativeKernel};
pub(crate) use device::{Context, DeviceId, list_devices, loader_variable};
pub use device::{DeviceInfo, DeviceKind};
pub(crate) use emulate::Emulator;
pub use event::EventHandle;
pub(crate) use event::{Clock, Event, Signal, Status, UserEvent};
pub(crate) use host_memory::{FilledMemory, HostMemory, Mapping, Transfer};
pub(crate) use image_format::ImageFormat;
pub(crate) use memory::{Mem, Sampler, SamplerOptions, SubBuffer};
pub(crate) use program::{ArgInfo, Kernel, KernelLimits, Program, Space};
pub(crate) use queue::{Grid, MOST_ZEROS, Place, Queue};
pub(crate) use quirks::Quirks;
pub use shared::{DeviceArray, SharedContext, SharedEvent};
pub(crate) use step::{Job, Loan, Window};
pub use view::{Arg, View};

use crate::error::{Error, code};

/// Declares an owner of one reference to an OpenCL object.
macro_rules! handle {
    ($(#[$doc:meta])* $name:ident, $release:path $(, $retain:path)?) => {
        $(#[$doc])*
        #[repr(transparent)]
        pub struct $name(pub(super) *mut std::ffi::c_void);

        // SAFETY: OpenCL objects may be used and released on any thread. The exception, setting a
        // kernel's arguments, takes `&mut`.
        unsafe impl Send for $name {}
        // SAFETY: as above.
        unsafe impl Sync for $name {}

        impl $name {
            #[allow(dead_code, reason = "not every kind of handle is shown to scripts")]
            pub fn address(&self) -> usize {
                self.0 as usize
            }
        }

        impl Drop for $name {
            fn drop(&mut self) {
                // SAFETY: this value owns one reference. A lost device fails the call, and nothing can be done.
                let _ = unsafe { $release(self.0) };
            }
        }

        $(impl Clone for $name {
            fn clone(&self) -> Self {
                // SAFETY: the handle is valid while `self` lives.
                let _ = unsafe { $retain(self.0) };
                Self(self.0)
            }
        })?
    };
}
use handle;

/// Turns a driver's code into an error that says what was being done.
fn failed(doing: &'static str) -> impl Fn(i32) -> Error {
    move |code| {
        let name = code::name(code).map_or_else(|| format!("error {code}"), String::from);
        Error::coded(code, format!("the driver could not {doing} ({name})"))
    }
}

/// The text in a driver's reply.
fn text(reply: Result<Vec<u8>, i32>) -> String {
    String::from_utf8_lossy(&reply.unwrap_or_default()).trim_end_matches('\0').trim().into()
}

/// The number in a driver's reply, or 0 if it would not say.
fn number(reply: Result<Vec<u8>, i32>) -> u64 {
    match reply.unwrap_or_default().as_slice() {
        bytes @ [_, _, _, _] => bytemuck::pod_read_unaligned::<u32>(bytes).into(),
        bytes @ [_, _, _, _, _, _, _, _] => bytemuck::pod_read_unaligned(bytes),
        _ => 0,
    }
}

/// The first three sizes in a driver's reply.
fn sizes(reply: Result<Vec<u8>, i32>) -> [usize; 3] {
    let all: Vec<usize> = bytemuck::pod_collect_to_vec(&reply.unwrap_or_default());
    std::array::from_fn(|i| all.get(i).copied().unwrap_or(0))
}

/// Pushes out what kernels have printed, which C's `stdout` holds back when it is a pipe.
pub(crate) fn flush_c_streams() {
    unsafe extern "C" {
        fn fflush(stream: *mut std::ffi::c_void) -> std::ffi::c_int;
    }
    // SAFETY: a null stream means every stream.
    unsafe { fflush(std::ptr::null_mut()) };
}
