//! Programs, kernels, and what a driver says of their arguments.

use std::{
    ffi::{CString, c_void},
    ptr,
};

use opencl3::{kernel, program};
use serde::{Deserialize, Serialize};

use super::{Context, DeviceId, Mem, Sampler, failed, handle, number, sizes, text};
use crate::error::{Error, Result, code};

handle!(Program, program::release_program, program::retain_program);

impl Program {
    pub fn from_source(context: &Context, source: &str) -> Result<Self> {
        // `cl3` crashes on an empty source and on two of them.
        let source = format!("{source}\n");
        program::create_program_with_source(context.0, &[&source]).map(Self).map_err(failed("take the source"))
    }

    /// Drivers trust a binary blindly: it must be one that `binary` gave, undamaged.
    pub fn from_binary(context: &Context, device: DeviceId, binary: &[u8]) -> Result<Self> {
        // SAFETY: the context was made for this device, and there is one binary for it.
        let created = unsafe { program::create_program_with_binary(context.0, &[device.0], &[binary]) };
        created.map(Self).map_err(failed("load a built program"))
    }

    pub fn build(&self, device: DeviceId, options: &str) -> Result<()> {
        let options = CString::new(options)
            .map_err(|_| Error::coded(code::INVALID_BUILD_OPTIONS, "the build options contain a NUL character"))?;
        program::build_program(self.0, &[device.0], &options, None, ptr::null_mut())
            .map_err(failed("build the program"))
    }

    pub fn log(&self, device: DeviceId) -> String {
        text(program::get_program_build_data(self.0, device.0, program::CL_PROGRAM_BUILD_LOG))
    }

    /// None in a tool's context of several devices, where the others have no binaries to fetch.
    pub fn binary(&self, device: DeviceId) -> Option<Vec<u8>> {
        let devices = program::get_program_data(self.0, program::CL_PROGRAM_DEVICES).ok()?;
        (bytemuck::pod_collect_to_vec::<u8, usize>(&devices) == [device.0 as usize]).then_some(())?;
        let binaries = program::get_program_info(self.0, program::CL_PROGRAM_BINARIES).ok()?;
        binaries.to_vec_vec_uchar().pop().filter(|binary| !binary.is_empty())
    }

    pub fn kernel_names(&self) -> Vec<String> {
        // With no kernels, PoCL's list is whatever was in memory, and NVIDIA crashes making it.
        if number(program::get_program_data(self.0, program::CL_PROGRAM_NUM_KERNELS)) == 0 {
            return Vec::new();
        }
        let names = text(program::get_program_data(self.0, program::CL_PROGRAM_KERNEL_NAMES));
        names.split(';').filter(|name| !name.is_empty()).map(String::from).collect()
    }

    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        let name = CString::new(name).map_err(|_| failed("find the kernel")(code::INVALID_KERNEL_NAME))?;
        kernel::create_kernel(self.0, &name).map(Kernel).map_err(failed("find the kernel"))
    }
}

/// An address space.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Space {
    Private,
    Global,
    Constant,
    Local,
}

/// A kernel's parameter as the driver lists it. Typedefs, enums and structs are bare names.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ArgInfo {
    pub name: String,
    pub type_name: String,
    pub space: Space,
    /// A pointer to `const`, or a `read_only` image.
    pub read_only: bool,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct KernelLimits {
    pub max_group: usize,
    pub required_group: Option<[usize; 3]>,
    pub group_multiple: usize,
    pub local_memory: usize,
    pub private_memory: usize,
}

handle!(Kernel, kernel::release_kernel);

impl Kernel {
    pub fn args(&self) -> Result<Vec<ArgInfo>> {
        let describe = |index| {
            let ask = |what| kernel::get_kernel_arg_data(self.0, index, what);
            let name = ask(kernel::CL_KERNEL_ARG_NAME).map_err(failed("list a kernel's parameters"))?;
            let space = match number(ask(kernel::CL_KERNEL_ARG_ADDRESS_QUALIFIER)) as u32 {
                kernel::CL_KERNEL_ARG_ADDRESS_GLOBAL => Space::Global,
                kernel::CL_KERNEL_ARG_ADDRESS_CONSTANT => Space::Constant,
                kernel::CL_KERNEL_ARG_ADDRESS_LOCAL => Space::Local,
                _ => Space::Private,
            };
            let read_only = space == Space::Constant
                || number(ask(kernel::CL_KERNEL_ARG_TYPE_QUALIFIER)) & u64::from(kernel::CL_KERNEL_ARG_TYPE_CONST) != 0
                || number(ask(kernel::CL_KERNEL_ARG_ACCESS_QUALIFIER)) as u32 == kernel::CL_KERNEL_ARG_ACCESS_READ_ONLY;
            Ok(ArgInfo {
                name: text(Ok(name)),
                type_name: text(ask(kernel::CL_KERNEL_ARG_TYPE_NAME)),
                space,
                read_only,
            })
        };
        (0..number(kernel::get_kernel_data(self.0, kernel::CL_KERNEL_NUM_ARGS)) as u32).map(describe).collect()
    }

    /// Ask before setting any argument: `local` ones count towards the memory.
    pub fn limits(&self, device: DeviceId) -> KernelLimits {
        let ask = |what| kernel::get_kernel_work_group_data(self.0, device.0, what);
        KernelLimits {
            max_group: number(ask(kernel::CL_KERNEL_WORK_GROUP_SIZE)) as usize,
            required_group: Some(sizes(ask(kernel::CL_KERNEL_COMPILE_WORK_GROUP_SIZE))).filter(|group| group[0] != 0),
            group_multiple: number(ask(kernel::CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE)) as usize,
            local_memory: number(ask(kernel::CL_KERNEL_LOCAL_MEM_SIZE)) as usize,
            private_memory: number(ask(kernel::CL_KERNEL_PRIVATE_MEM_SIZE)) as usize,
        }
    }

    #[inline]
    pub fn set_bytes(&mut self, index: usize, bytes: &[u8]) -> Result<()> {
        self.set(index, bytes.len(), bytes.as_ptr().cast())
    }

    #[inline]
    pub fn set_mem(&mut self, index: usize, mem: Option<&Mem>) -> Result<()> {
        let raw = mem.map_or(ptr::null_mut(), |mem| mem.0);
        self.set(index, size_of_val(&raw), (&raw const raw).cast())
    }

    pub fn set_sampler(&mut self, index: usize, sampler: &Sampler) -> Result<()> {
        self.set(index, size_of_val(&sampler.0), (&raw const sampler.0).cast())
    }

    pub fn set_local(&mut self, index: usize, bytes: usize) -> Result<()> {
        self.set(index, bytes, ptr::null())
    }

    #[inline]
    fn set(&mut self, index: usize, size: usize, value: *const c_void) -> Result<()> {
        // SAFETY: `value` is null or has `size` bytes, which the driver copies. The layer above has matched
        // the kind of value to the parameter.
        unsafe { kernel::set_kernel_arg(self.0, index as u32, size, value) }.map_err(failed("set an argument"))
    }
}
