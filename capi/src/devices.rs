//! The machine's OpenCL devices.

use std::ffi::{c_char, c_int};

use host::DeviceInfo;

use crate::{
    error::{clhost_error, guard},
    given,
    lent::{self, Arena},
};

/// What a driver says of a device.
#[repr(C)]
pub struct clhost_device {
    /// Its name.
    pub name: *const c_char,
    /// Who made it.
    pub vendor: *const c_char,
    /// The name of its OpenCL platform.
    pub platform: *const c_char,
    /// "gpu", "cpu" or "accelerator".
    pub kind: *const c_char,
    /// The OpenCL version that it supports.
    pub version: *const c_char,
    /// The driver's version.
    pub driver: *const c_char,
    /// Global memory, in bytes.
    pub memory: u64,
    /// The most work-items in a group.
    pub max_group: usize,
    /// The number of compute units.
    pub compute_units: u32,
    /// Whether a host uses it when its options name no device. None does if CLHOST_DEVICE matches none.
    pub is_default: c_int,
}

/// Every OpenCL device.
#[repr(C)]
pub struct clhost_devices {
    /// An index in this list, as text, is a `device` for clhost_options.
    pub devices: *const *const clhost_device,
    /// How many there are.
    pub device_count: usize,
}

fn lend_device(arena: &mut Arena, device: &DeviceInfo, is_default: bool) -> *const clhost_device {
    let lent = clhost_device {
        name: arena.text(&device.name),
        vendor: arena.text(&device.vendor),
        platform: arena.text(&device.platform),
        kind: arena.text(&device.kind.to_string()),
        version: arena.text(&device.version),
        driver: arena.text(&device.driver),
        memory: device.memory,
        max_group: device.max_group,
        compute_units: device.compute_units,
        is_default: is_default.into(),
    };
    arena.keep(lent)
}

/// Lists the devices, which starts their drivers. With none, the error says what to install.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clhost_get_devices(devices: *mut *mut clhost_devices) -> *mut clhost_error {
    guard(|| {
        // SAFETY: the crate's contract.
        let slot = unsafe { given::slot(devices, "the place for the devices") }?;
        let all = host::devices()?;
        let default = host::default_device(&all).ok();
        *slot = lent::give(|arena| clhost_devices {
            devices: arena.list(all.iter().enumerate(), |arena, (index, device)| {
                lend_device(arena, device, Some(index) == default)
            }),
            device_count: all.len(),
        });
        Ok(())
    })
}

/// Frees a list of devices.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clhost_devices_free(devices: *mut clhost_devices) {
    // SAFETY: the crate's contract.
    unsafe { lent::free(devices) }
}
