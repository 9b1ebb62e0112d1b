//! The version of the header, and of the library.

use std::ffi::c_char;

/// This header's version: the first of its three numbers,
pub const CLHOST_VERSION_MAJOR: u32 = 0;
/// the second,
pub const CLHOST_VERSION_MINOR: u32 = 1;
/// and the third.
pub const CLHOST_VERSION_PATCH: u32 = 0;
/// All three as one number, which grows with every release: 1.2.3 is 1002003.
pub const CLHOST_VERSION: u32 = CLHOST_VERSION_MAJOR * 1000000 + CLHOST_VERSION_MINOR * 1000 + CLHOST_VERSION_PATCH;

// The header needs the numbers spelt out, so the build checks them against Cargo.toml.
const _: () = assert!(
    matches!(u32::from_str_radix(env!("CARGO_PKG_VERSION_MAJOR"), 10), Ok(CLHOST_VERSION_MAJOR))
        && matches!(u32::from_str_radix(env!("CARGO_PKG_VERSION_MINOR"), 10), Ok(CLHOST_VERSION_MINOR))
        && matches!(u32::from_str_radix(env!("CARGO_PKG_VERSION_PATCH"), 10), Ok(CLHOST_VERSION_PATCH)),
    "the CLHOST_VERSION_ constants are not the package's version"
);

/// The library's version, such as "0.1.0".
#[unsafe(no_mangle)]
pub extern "C" fn clhost_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

/// The library's version in the form of CLHOST_VERSION. If it is less, the library is older than your header.
#[unsafe(no_mangle)]
pub extern "C" fn clhost_version_number() -> u32 {
    CLHOST_VERSION
}
