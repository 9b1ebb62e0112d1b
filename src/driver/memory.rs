//! Buffers, images and samplers.

use std::{ffi::c_void, ptr};

use cl3::sampler;
use opencl3::memory as cl;

use super::{Context, ImageFormat, failed, handle, number};
use crate::{data::Shape, error::Result};

handle!(Mem, cl::release_mem_object, cl::retain_mem_object);

/// Part of a buffer, which it holds so that it is released first.
pub struct SubBuffer {
    pub mem: Mem,
    _parent: Mem,
}

fn image_type(shape: Shape) -> u32 {
    if shape.extents().len() == 3 { cl::CL_MEM_OBJECT_IMAGE3D } else { cl::CL_MEM_OBJECT_IMAGE2D }
}

impl Mem {
    /// A buffer with undefined contents.
    pub fn buffer(context: &Context, bytes: usize) -> Result<Self> {
        Self::with_flags(context, bytes, cl::CL_MEM_READ_WRITE)
    }

    pub(super) fn with_flags(context: &Context, bytes: usize, flags: u64) -> Result<Self> {
        // SAFETY: no host pointer is given.
        let created = unsafe { cl::create_buffer(context.0, flags, bytes, ptr::null_mut()) };
        created.map(Self).map_err(failed("allocate memory"))
    }

    /// An image with undefined contents.
    pub fn image(context: &Context, format: ImageFormat, shape: Shape) -> Result<Self> {
        // SAFETY: the descriptor is plain C data, for which zero is the default of every field.
        let mut description: cl::cl_image_desc = unsafe { std::mem::zeroed() };
        description.image_type = image_type(shape);
        [description.image_width, description.image_height, description.image_depth] = shape.padded();
        // SAFETY: both descriptors outlive the call, and no host pointer is given.
        let created =
            unsafe { cl::create_image(context.0, cl::CL_MEM_READ_WRITE, &format.raw(), &description, ptr::null_mut()) };
        created.map(Self).map_err(failed("allocate an image"))
    }

    /// The formats that images of this rank can have.
    pub fn image_formats(context: &Context, shape: Shape) -> Vec<ImageFormat> {
        let key = |raw: cl::cl_image_format| (raw.image_channel_order, raw.image_channel_data_type);
        let listed = cl::get_supported_image_formats(context.0, cl::CL_MEM_READ_WRITE, image_type(shape));
        let listed: Vec<_> = listed.unwrap_or_default().into_iter().map(key).collect();
        ImageFormat::all().filter(|format| listed.contains(&key(format.raw()))).collect()
    }

    /// A sub-buffer. It must be aligned and not empty.
    pub fn part(&self, origin: usize, size: usize) -> Result<SubBuffer> {
        let region = cl::cl_buffer_region { origin, size };
        // SAFETY: the region outlives the call, and the driver checks its bounds.
        let created =
            unsafe { cl::create_sub_buffer(self.0, 0, cl::CL_BUFFER_CREATE_TYPE_REGION, (&raw const region).cast()) };
        Ok(SubBuffer { mem: created.map(Self).map_err(failed("make a sub-buffer"))?, _parent: self.clone() })
    }

    pub fn size(&self) -> usize {
        number(cl::get_mem_object_data(self.0, cl::CL_MEM_SIZE)) as usize
    }

    /// Calls `notify` once the driver has freed the memory, last added first. It may only signal.
    pub fn on_destroy(&self, notify: impl FnOnce() + Send + 'static) -> Result<()> {
        type Notify = Box<dyn FnOnce() + Send>;
        extern "C" fn destroyed(_: cl::cl_mem, notify: *mut c_void) {
            // SAFETY: this is the box that was given up below, and the callback runs once.
            (unsafe { Box::from_raw(notify.cast::<Notify>()) })();
        }
        let notify = Box::into_raw(Box::new(Box::new(notify) as Notify));
        // SAFETY: `destroyed` takes exactly this pointer.
        unsafe { cl::set_mem_object_destructor_callback(self.0, destroyed, notify.cast()) }.map_err(|code| {
            // SAFETY: the driver did not take the box.
            drop(unsafe { Box::from_raw(notify) });
            failed("set a destructor callback")(code)
        })
    }
}

/// How a sampler reads: indices into the name lists here.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SamplerOptions {
    pub filter: usize,
    pub address: usize,
    pub normalized: bool,
}

impl SamplerOptions {
    pub const FILTERS: [&str; 2] = ["nearest", "linear"];
    pub const ADDRESSES: [&str; 5] = ["none", "edge", "border", "repeat", "mirror"];
}

handle!(Sampler, sampler::release_sampler, sampler::retain_sampler);

impl Sampler {
    pub fn new(context: &Context, options: SamplerOptions) -> Result<Self> {
        let filter = [cl::CL_FILTER_NEAREST, cl::CL_FILTER_LINEAR][options.filter];
        let address = [
            cl::CL_ADDRESS_NONE,
            cl::CL_ADDRESS_CLAMP_TO_EDGE,
            cl::CL_ADDRESS_CLAMP,
            cl::CL_ADDRESS_REPEAT,
            cl::CL_ADDRESS_MIRRORED_REPEAT,
        ][options.address];
        let created = sampler::create_sampler(context.0, options.normalized.into(), address, filter);
        created.map(Self).map_err(failed("make a sampler"))
    }
}
