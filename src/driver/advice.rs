//! What to install where there is no OpenCL device.

use crate::error::{Error, code};

const ON_WINDOWS: &[&str] = &[
    "install the current graphics driver from NVIDIA, AMD or Intel; the one from Windows Update may lack OpenCL",
    "to run with no GPU, install the Intel CPU Runtime for OpenCL Applications",
];

const ON_MACOS: &[&str] = &[
    "OpenCL is part of macOS, but a virtual machine may be given no device",
    "to run with no GPU: `brew install pocl`, and set OPENCL_DYLIB_PATH to the libOpenCL.dylib that it uses",
];

const ON_LINUX: &[&str] = &[
    "for a GPU, install its maker's OpenCL driver: on Debian, nvidia-opencl-icd or intel-opencl-icd; for AMD, ROCm's",
    "to run with no GPU: `apt install pocl-opencl-icd ocl-icd-libopencl1`, `dnf install pocl ocl-icd` \
     or `pacman -S pocl ocl-icd`",
];

/// The loader's variables that hide the drivers that are installed.
const HIDING: [&str; 2] = ["OCL_ICD_VENDORS", "OPENCL_DYLIB_PATH"];

/// An error that says `what` is missing, and how to get it on this system.
pub(super) fn missing(what: &str) -> Error {
    let advice = match std::env::consts::OS {
        "windows" => ON_WINDOWS,
        "macos" => ON_MACOS,
        _ => ON_LINUX,
    };
    let set = HIDING.iter().filter_map(|name| Some((name, std::env::var_os(name)?)));
    let hints = set.map(|(name, value)| format!("{name} is set to '{}', which may hide a driver", value.display()));
    let notes = hints.chain(advice.iter().map(ToString::to_string));
    notes.fold(Error::coded(code::PLATFORM_NOT_FOUND_KHR, what), Error::with_note)
}
