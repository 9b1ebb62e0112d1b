//! OpenCL objects that a tool and a host both hold. Each type here owns one reference, so neither side can
//! free an object under the other.

use std::{ffi::c_void, fmt, mem::ManuallyDrop, sync::Arc};

use opencl3::{command_queue, context::context, device, event, memory};

use super::{
    Context, DeviceId, DeviceInfo, Event, EventHandle, ImageFormat, Mem, MemDestructor, Status,
    device::{describe, load_library},
    handle, number,
};
use crate::{
    data::{Shape, Type},
    error::{Error, ErrorKind, Result, code},
};

/// Takes a further reference to one of the tool's objects, through a value that will not release the tool's own.
fn retain<T: Clone>(raw: *mut c_void, wrap: fn(*mut c_void) -> T, name: &str, code: i32) -> Result<T> {
    if raw.is_null() {
        return Err(refusal(code, format!("the {name} is null")));
    }
    load_library()?;
    Ok(T::clone(&ManuallyDrop::new(wrap(raw))))
}

fn refusal(code: i32, message: impl Into<String>) -> Error {
    Error::coded(code, message).with_kind(ErrorKind::Usage)
}

handle!(
    /// Only a sub-device is counted, but any device may be retained.
    Device,
    device::release_device,
    device::retain_device
);

/// A tool's own `cl_context` and one of its devices, for [`HostBuilder::context`](crate::HostBuilder::context).
#[derive(Clone)]
pub struct SharedContext {
    pub(crate) context: Context,
    device: Device,
}

impl SharedContext {
    /// Retains both, so the tool may release its own references at any time.
    ///
    /// # Safety
    /// Each is null or a live object of its kind, from the system's OpenCL library.
    pub unsafe fn new(context: *mut c_void, device: *mut c_void) -> Result<Self> {
        let context = retain(context, Context, "cl_context", code::INVALID_CONTEXT)?;
        let members = context::get_context_data(context.0, context::CL_CONTEXT_DEVICES).unwrap_or_default();
        if !bytemuck::pod_collect_to_vec::<u8, usize>(&members).contains(&(device as usize)) {
            return Err(refusal(code::INVALID_DEVICE, "the cl_device_id is not one of the context's devices"));
        }
        Ok(Self { context, device: retain(device, Device, "cl_device_id", code::INVALID_DEVICE)? })
    }

    pub(crate) fn device(&self) -> (DeviceId, DeviceInfo) {
        let platform = number(device::get_device_data(self.device.0, device::CL_DEVICE_PLATFORM));
        (DeviceId(self.device.0), describe(platform as usize as *mut c_void, self.device.0))
    }
}

/// One reference to a `cl_event`. A clone is another.
#[derive(Clone)]
#[doc(alias = "cl_event")]
pub struct SharedEvent(pub(crate) Event);

impl SharedEvent {
    /// Retains the event, and flushes its queue so that waiting for it can end.
    ///
    /// # Safety
    /// The handle is null or a live event, whose queue has not been released.
    pub unsafe fn retain(handle: EventHandle) -> Result<Self> {
        let event = retain(handle.as_ptr(), Event, "cl_event", code::INVALID_EVENT)?;
        let queue = number(event::get_event_data(event.0, event::CL_EVENT_COMMAND_QUEUE)) as usize;
        if queue != 0 && !event.status().is_over() {
            let _ = command_queue::flush(queue as *mut c_void);
        }
        Ok(Self(event))
    }

    /// The `cl_event`, which is valid while this value lives.
    pub fn handle(&self) -> EventHandle {
        self.0.handle()
    }

    /// Whether its command has finished. An error if that failed.
    pub fn is_complete(&self) -> Result<bool> {
        match self.0.status() {
            Status::Failed(code) => Err(Error::coded(code, format!("the event failed, with status {code}"))),
            status => Ok(status.is_over()),
        }
    }

    /// Blocks until its command has finished.
    pub fn wait(&self) -> Result<()> {
        self.0.block();
        self.is_complete().map(drop)
    }
}

impl PartialEq for SharedEvent {
    fn eq(&self, other: &Self) -> bool {
        self.handle() == other.handle()
    }
}

impl Eq for SharedEvent {}

impl fmt::Debug for SharedEvent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Event({})", self.handle())
    }
}

/// Calls the tool's destructor when it is dropped.
struct Release {
    destructor: MemDestructor,
    mem: usize,
    user_data: usize,
}

impl Drop for Release {
    fn drop(&mut self) {
        // A panic has nowhere to go.
        let _ = self.destructor.invoke(self.mem as *mut c_void, self.user_data as *mut c_void);
    }
}

/// Elements in a `cl_mem`: an input that the tool lends, or an output that was left on the device.
///
/// A host never writes to one. Clones share the memory, and keep it alive.
#[derive(Clone)]
#[doc(alias = "cl_mem")]
pub struct DeviceArray {
    pub(crate) mem: Mem,
    pub(crate) ty: Type,
    pub(crate) shape: Shape,
    pub(crate) format: Option<ImageFormat>,
    pub(crate) ready: Option<SharedEvent>,
    /// After `mem`, so that they are called with our reference gone.
    releases: Vec<Arc<Release>>,
}

impl DeviceArray {
    /// Retains a buffer that begins with `shape` elements of `ty`.
    ///
    /// # Safety
    /// `mem` is null or a live memory object.
    pub unsafe fn buffer(mem: *mut c_void, ty: Type, shape: Shape) -> Result<Self> {
        let mem = readable(mem)?;
        if ask(&mem, memory::CL_MEM_TYPE) as u32 != memory::CL_MEM_OBJECT_BUFFER {
            return Err(refusal(code::INVALID_MEM_OBJECT, "the cl_mem is not a buffer"));
        }
        let (needed, size) = (shape.bytes(ty.size())?, mem.size());
        if needed > size {
            let message = format!("{shape} of {ty} takes {needed} bytes, but the cl_mem has {size}");
            return Err(refusal(code::INVALID_BUFFER_SIZE, message));
        }
        Ok(Self::of(mem, ty, shape, None))
    }

    /// Retains a 2D or 3D image, whose format and shape the driver knows.
    ///
    /// # Safety
    /// `mem` is null or a live memory object.
    pub unsafe fn image(mem: *mut c_void) -> Result<Self> {
        let mem = readable(mem)?;
        let rank = match ask(&mem, memory::CL_MEM_TYPE) as u32 {
            memory::CL_MEM_OBJECT_IMAGE2D => 2,
            memory::CL_MEM_OBJECT_IMAGE3D => 3,
            _ => return Err(refusal(code::INVALID_MEM_OBJECT, "the cl_mem is not a 2D or 3D image")),
        };
        let data = |what| memory::get_image_data(mem.0, what);
        let sizes = [memory::CL_IMAGE_WIDTH, memory::CL_IMAGE_HEIGHT, memory::CL_IMAGE_DEPTH];
        let shape = Shape::new(&sizes.map(|what| number(data(what)) as usize)[..rank])?;
        let given: Vec<u32> = bytemuck::pod_collect_to_vec(&data(memory::CL_IMAGE_FORMAT).unwrap_or_default());
        let is_it =
            |format: &ImageFormat| given == [format.raw().image_channel_order, format.raw().image_channel_data_type];
        let format = ImageFormat::all().find(is_it).ok_or_else(|| {
            refusal(code::IMAGE_FORMAT_NOT_SUPPORTED, "the image's channels are not plain R, RG or RGBA")
        })?;
        Ok(Self::of(mem, format.element(), shape, Some(format)))
    }

    pub(crate) fn of(mem: Mem, ty: Type, shape: Shape, format: Option<ImageFormat>) -> Self {
        Self { mem, ty, shape, format, ready: None, releases: Vec::new() }
    }

    /// Says that the contents are not ready until `event` is complete. The script waits for it; the tool does not.
    #[must_use]
    pub fn after(mut self, event: SharedEvent) -> Self {
        self.ready = Some(event);
        self
    }

    /// Has `destructor` called once, with the `cl_mem` and `user_data`, when every clone is gone and the host's
    /// last command on the memory is over. From then on the tool may write to it. The call can come on any thread.
    #[must_use]
    pub fn on_release(mut self, destructor: MemDestructor, user_data: *mut c_void) -> Self {
        self.releases.push(Arc::new(Release { destructor, mem: self.mem.address(), user_data: user_data as usize }));
        self
    }

    /// Puts off the destructors of `other` until this too is gone.
    pub(crate) fn holding(mut self, other: &Self) -> Self {
        self.releases.extend(other.releases.iter().cloned());
        self
    }

    /// The `cl_mem`. It is valid while this value lives, and for commands that were queued in that time.
    pub fn mem(&self) -> *mut c_void {
        self.mem.0
    }

    /// The event after which the contents are ready.
    pub fn event(&self) -> Option<&SharedEvent> {
        self.ready.as_ref()
    }

    /// The type of the elements, or of an image's pixels as they are stored.
    pub fn ty(&self) -> &Type {
        &self.ty
    }

    /// The shape.
    pub fn shape(&self) -> Shape {
        self.shape
    }

    /// Whether the `cl_mem` is an image.
    pub fn is_image(&self) -> bool {
        self.format.is_some()
    }

    pub(crate) fn is_in(&self, context: &Context) -> bool {
        ask(&self.mem, memory::CL_MEM_CONTEXT) == context.address() as u64
    }

    pub(crate) fn is_sub_buffer(&self) -> bool {
        !self.is_image() && ask(&self.mem, memory::CL_MEM_ASSOCIATED_MEMOBJECT) != 0
    }
}

fn ask(mem: &Mem, what: u32) -> u64 {
    number(memory::get_mem_object_data(mem.0, what))
}

fn readable(mem: *mut c_void) -> Result<Mem> {
    let mem = retain(mem, Mem, "cl_mem", code::INVALID_MEM_OBJECT)?;
    if ask(&mem, memory::CL_MEM_FLAGS) & memory::CL_MEM_WRITE_ONLY != 0 {
        return Err(refusal(code::INVALID_MEM_OBJECT, "the cl_mem is CL_MEM_WRITE_ONLY, so no kernel may read it"));
    }
    Ok(mem)
}

/// Two are equal if they see the same memory in the same way.
impl PartialEq for DeviceArray {
    fn eq(&self, other: &Self) -> bool {
        (self.mem(), &self.ty, self.shape) == (other.mem(), &other.ty, other.shape)
    }
}

impl fmt::Debug for DeviceArray {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "DeviceArray({}, {}, {:?})", self.ty, self.shape, self.mem())
    }
}
