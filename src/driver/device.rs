//! Finding devices, what they say of themselves, and their contexts.

use std::{collections::BTreeMap, fmt, ptr};

use opencl3::{context::context, device as cl, platform::platform};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::{Quirks, advice::missing, failed, handle, number, quirks::Signs, sizes, text};
use crate::{data::Value, error::Result};

/// What kind of processor a device is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum DeviceKind {
    /// A graphics processor.
    Gpu,
    /// The host's processor, or software that runs on it.
    Cpu,
    /// Anything else.
    Accelerator,
}

impl fmt::Display for DeviceKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Gpu => "gpu",
            Self::Cpu => "cpu",
            Self::Accelerator => "accelerator",
        })
    }
}

/// What a driver says of a device.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct DeviceInfo {
    /// The device's name.
    pub name: String,
    /// Who made it.
    pub vendor: String,
    /// The name of its OpenCL platform.
    pub platform: String,
    /// GPU or CPU.
    pub kind: DeviceKind,
    /// The OpenCL version that it supports.
    pub version: String,
    /// The driver's version.
    pub driver: String,
    /// Global memory, in bytes.
    pub memory: u64,
    /// The number of compute units.
    pub compute_units: u32,
    /// The most work-items in a group.
    pub max_group: usize,
    pub(crate) platform_version: String,
    pub(crate) extensions: String,
    pub(crate) max_group_sizes: [usize; 3],
    pub(crate) max_allocation: usize,
    pub(crate) max_constant: usize,
    pub(crate) local_memory: usize,
    pub(crate) max_image_2d: [usize; 3],
    pub(crate) max_image_3d: [usize; 3],
    pub(crate) alignment: usize,
    pub(crate) address_bits: u32,
    pub(crate) images: bool,
    pub(crate) native_kernels: bool,
    pub(crate) shares_host_memory: bool,
    pub(crate) quirks: Quirks,
}

#[derive(Clone, Copy)]
pub struct DeviceId(pub(super) cl::cl_device_id);

// SAFETY: a root device's id is a constant of the driver.
unsafe impl Send for DeviceId {}
// SAFETY: as above.
unsafe impl Sync for DeviceId {}

pub(super) fn load_library() -> Result<()> {
    loader_variable();
    if cl3::is_opencl_runtime_available() { Ok(()) } else { Err(missing("no OpenCL library is installed")) }
}

/// Every device of every platform that answers. An error says what to install.
pub fn list_devices() -> Result<Vec<(DeviceId, DeviceInfo)>> {
    // Loaders and drivers set themselves up in these calls, and not all of them do so under a lock.
    static SETUP: Mutex<()> = Mutex::new(());
    let _one_at_a_time = SETUP.lock();
    load_library()?;
    let mut found = Vec::new();
    for platform in platform::get_platform_ids().unwrap_or_default() {
        for id in cl::get_device_ids(platform, cl::CL_DEVICE_TYPE_ALL).unwrap_or_default() {
            found.push((DeviceId(id), describe(platform, id)));
        }
    }
    if found.is_empty() { Err(missing("no OpenCL driver offers a device")) } else { Ok(found) }
}

/// The loader's list of drivers, as it was before the host loaded any. The Khronos loader cuts the variable short at
/// its first separator as it reads it, which would leave a child process only the first driver.
pub fn loader_variable() -> Option<(&'static str, &'static std::ffi::OsString)> {
    const NAME: &str = "OCL_ICD_FILENAMES";
    static VALUE: std::sync::OnceLock<Option<std::ffi::OsString>> = std::sync::OnceLock::new();
    Some((NAME, VALUE.get_or_init(|| std::env::var_os(NAME)).as_ref()?))
}

pub(super) fn describe(platform_id: platform::cl_platform_id, id: cl::cl_device_id) -> DeviceInfo {
    let ask = |what| cl::get_device_data(id, what);
    let size = |what| usize::try_from(number(ask(what))).unwrap_or(usize::MAX);
    let platform = text(platform::get_platform_data(platform_id, platform::CL_PLATFORM_NAME));
    let platform_version = text(platform::get_platform_data(platform_id, platform::CL_PLATFORM_VERSION));
    let (name, bits) = (text(ask(cl::CL_DEVICE_NAME)), number(ask(cl::CL_DEVICE_TYPE)));
    // Oclgrind claims every type, and Mesa's and Windows' software renderers are GPUs in name only.
    let is_software = name.contains("llvmpipe") || name == "Microsoft Basic Render Driver";
    let kind = match bits {
        _ if bits & cl::CL_DEVICE_TYPE_CPU != 0 || is_software => DeviceKind::Cpu,
        _ if bits & cl::CL_DEVICE_TYPE_GPU != 0 => DeviceKind::Gpu,
        _ => DeviceKind::Accelerator,
    };
    let shares_host_memory = kind == DeviceKind::Cpu || number(ask(cl::CL_DEVICE_HOST_UNIFIED_MEMORY)) != 0;
    DeviceInfo {
        vendor: text(ask(cl::CL_DEVICE_VENDOR)),
        version: text(ask(cl::CL_DEVICE_VERSION)),
        driver: text(ask(cl::CL_DRIVER_VERSION)),
        memory: number(ask(cl::CL_DEVICE_GLOBAL_MEM_SIZE)),
        compute_units: number(ask(cl::CL_DEVICE_MAX_COMPUTE_UNITS)) as u32,
        max_group: size(cl::CL_DEVICE_MAX_WORK_GROUP_SIZE),
        extensions: text(ask(cl::CL_DEVICE_EXTENSIONS)),
        max_group_sizes: sizes(ask(cl::CL_DEVICE_MAX_WORK_ITEM_SIZES)),
        max_allocation: size(cl::CL_DEVICE_MAX_MEM_ALLOC_SIZE),
        max_constant: size(cl::CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE),
        local_memory: size(cl::CL_DEVICE_LOCAL_MEM_SIZE),
        max_image_2d: [size(cl::CL_DEVICE_IMAGE2D_MAX_WIDTH), size(cl::CL_DEVICE_IMAGE2D_MAX_HEIGHT), 1],
        max_image_3d: [
            cl::CL_DEVICE_IMAGE3D_MAX_WIDTH,
            cl::CL_DEVICE_IMAGE3D_MAX_HEIGHT,
            cl::CL_DEVICE_IMAGE3D_MAX_DEPTH,
        ]
        .map(size),
        alignment: (size(cl::CL_DEVICE_MEM_BASE_ADDR_ALIGN) / 8).max(128),
        address_bits: number(ask(cl::CL_DEVICE_ADDRESS_BITS)) as u32,
        images: number(ask(cl::CL_DEVICE_IMAGE_SUPPORT)) != 0,
        native_kernels: number(ask(cl::CL_DEVICE_EXECUTION_CAPABILITIES)) & cl::CL_EXEC_NATIVE_KERNEL != 0,
        shares_host_memory,
        quirks: Quirks::of(&Signs {
            name: &name,
            platform: &platform,
            platform_version: &platform_version,
            kind,
            shares_host_memory,
        }),
        name,
        platform,
        platform_version,
        kind,
    }
}

impl DeviceInfo {
    /// Whether the device has an extension, such as `cl_khr_fp64`.
    pub fn has(&self, extension: &str) -> bool {
        self.extensions.split_whitespace().any(|name| name == extension)
    }

    /// Everything, as a script sees it.
    pub(crate) fn report(&self, id: DeviceId) -> BTreeMap<String, Value> {
        let ask = |what| cl::get_device_data(id.0, what);
        let int = |value: usize| Value::Int(value as i64);
        let asked = |what| Value::Int(number(ask(what)) as i64);
        [
            ("name", self.name.as_str().into()),
            ("vendor", self.vendor.as_str().into()),
            ("platform", self.platform.as_str().into()),
            ("platform_version", self.platform_version.as_str().into()),
            ("type", self.kind.to_string().into()),
            ("version", self.version.as_str().into()),
            ("driver", self.driver.as_str().into()),
            ("c_version", text(ask(cl::CL_DEVICE_OPENCL_C_VERSION)).into()),
            ("profile", text(ask(cl::CL_DEVICE_PROFILE)).into()),
            ("extensions", self.extensions.split_whitespace().collect::<Vec<_>>().into()),
            ("memory", Value::Int(self.memory as i64)),
            ("compute_units", self.compute_units.into()),
            ("clock_mhz", asked(cl::CL_DEVICE_MAX_CLOCK_FREQUENCY)),
            ("max_group", int(self.max_group)),
            ("max_group_sizes", self.max_group_sizes.map(int).into()),
            ("max_allocation", int(self.max_allocation)),
            ("max_constant", int(self.max_constant)),
            ("max_parameter_bytes", asked(cl::CL_DEVICE_MAX_PARAMETER_SIZE)),
            ("local_memory", int(self.local_memory)),
            ("cache", asked(cl::CL_DEVICE_GLOBAL_MEM_CACHE_SIZE)),
            ("cache_line", asked(cl::CL_DEVICE_GLOBAL_MEM_CACHELINE_SIZE)),
            ("alignment", int(self.alignment)),
            ("address_bits", self.address_bits.into()),
            ("float_vector_width", asked(cl::CL_DEVICE_PREFERRED_VECTOR_WIDTH_FLOAT)),
            ("timer_resolution_ns", asked(cl::CL_DEVICE_PROFILING_TIMER_RESOLUTION)),
            ("images", self.images.into()),
            ("max_image_2d", [int(self.max_image_2d[0]), int(self.max_image_2d[1])].into()),
            ("max_image_3d", self.max_image_3d.map(int).into()),
            ("native_kernels", self.native_kernels.into()),
            ("shares_host_memory", self.shares_host_memory.into()),
        ]
        .into_iter()
        .map(|(key, value)| (key.to_owned(), value))
        .collect()
    }
}

handle!(Context, context::release_context, context::retain_context);

impl Context {
    pub fn new(device: DeviceId) -> Result<Self> {
        let created = context::create_context(&[device.0], ptr::null(), None, ptr::null_mut());
        created.map(Self).map_err(failed("open the device"))
    }
}
