//! Keeps the DLL loaded after `FreeLibrary`: a driver may call back into it after the last host has gone.
//! On Linux, the linker is told the same.

use std::ffi::c_void;

const PIN_FROM_ADDRESS: u32 = 1 | 4;

#[link(name = "kernel32")]
unsafe extern "system" {
    fn GetModuleHandleExW(flags: u32, address: *const c_void, module: *mut *mut c_void) -> i32;
}

pub(crate) fn pin_this_library() {
    // SAFETY: the address is in this library.
    unsafe { GetModuleHandleExW(PIN_FROM_ADDRESS, pin_this_library as *const c_void, &mut std::ptr::null_mut()) };
}
